"""A set of graphs whose nodes, edges and graphs are rows of tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading.array_leaks import check_no_label_copy
from gasser.reading.build import Schema
from gasser.reading.columns import leaks
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import encode_features, learn_features
from gasser.reading.columns.labels import read_labels, read_optional_labels, read_split
from gasser.reading.ids import check_unique
from gasser.reading.keys import COLUMN_LISTS, Column, Keys, listed
from gasser.reading.labels import Labels
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.scaffolds import scaffold_split
from gasser.reading.sets.union import GraphSet
from gasser.reading.shift import Summary
from gasser.reading.table import Table, as_text
from gasser.support.colours import as_csr
from gasser.support.sparse import SparseMatrix

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TableColumns:
    """The columns `names` of a node or edge table, as features. It implements the protocol `Columns`."""

    table: Table
    names: list[str]
    keys: Keys

    @classmethod
    def of(cls, table: Table, excluded: list[str], keys: Keys) -> "TableColumns":
        """Uses all columns but the `excluded`, ignored and unnamed ones."""
        keys = keys.without_column_positions()  # a set's columns are chosen by name
        left_out = {*excluded, *table.find_all(*keys.ignore), *table.unnamed}
        names = [name for name in table.columns if name not in left_out]
        # In a set of graphs, a node's or an edge's `label` is its type, such as an atom's element, and not the target.
        return cls(table, names, replace(keys, categories=(*keys.categories, "label")))

    def take_rows(self, rows: np.ndarray) -> "TableColumns":
        return replace(self, table=self.table.take_rows(rows))

    def fit(self) -> Schema:
        names = leaks.without_row_numbers(self.table, self.names, self.keys)
        encoded = learn_features(self.table, names, self.keys, labels=Labels())
        return {"width": 0} if encoded.features is None else encoded.schema | {"width": encoded.features.shape[1]}

    def encode(self, schema: Schema) -> scipy.sparse.csr_array:
        if "columns" not in schema:  # The model was trained on arrays.
            return self._encode_by_position(schema)
        features = encode_features(self.table, schema, self.keys).features
        assert features is not None
        return as_csr(features)

    def summary(self, schema: Schema) -> dict[str, Summary]:
        if "columns" not in schema:
            return {}
        return encode_features(self.table, schema, self.keys).summary["columns"]

    def _encode_by_position(self, schema: Schema) -> scipy.sparse.csr_array:
        """Encodes the columns in their order, for a model that was trained on arrays and has no column names."""
        if not self.names:
            raise GasserError("The model was trained on graphs with labels or attributes: give them here.")
        advice = "The model was trained on arrays: give its columns as numbers, in their order."
        columns = [Cells(self.table, name).checked_numbers(advice, allow_missing=False) for name in self.names]
        return ArrayColumns(self.table.name, np.column_stack(columns)).encode(schema)


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSet(GraphSet):
    """A `GraphSet` with a table of its graphs, from which any labels and split are read."""

    graphs: Table  # One row per graph. Its labels are used only if the field `labels` is empty.
    smiles: Sequence[str] | None = None

    def graph(self, schema: Schema | None = None, fit_indices: np.ndarray | None = None) -> Graph:
        """Reads the labels and the split, and builds the `disjoint_union`.

        `schema` is a trained model's, if this is new data. `fit_indices` are the training graphs of an inductive task.
        """
        if schema is not None:
            labels = self.labels or read_optional_labels(self.graphs, self.keys)
            return replace(self, labels=labels).disjoint_union(schema)
        self._check_named_columns()
        labels = self.labels or read_labels(self.graphs, self.keys)
        splits: tuple[Split, ...] = ()
        if labels:
            splits = read_split(self.graphs, self.keys) or self.splits
        graph = replace(self, labels=labels, splits=splits).disjoint_union(train_graphs=fit_indices)
        self._check_leaks(labels, graph.schema["set"])
        needs_split = bool(labels) and not splits and fit_indices is None
        if needs_split and self.keys.scaffolds and self.smiles is not None:
            return _with_scaffold_split(graph, self.smiles)
        return graph

    def _check_named_columns(self) -> None:
        """Raises if a setting such as `dataset.ignore` names a column that none of the tables has."""
        attributes = (self.node_columns, self.edge_columns)
        tables = [columns.table for columns in attributes if isinstance(columns, TableColumns)]
        tables.append(self.graphs)
        for setting in COLUMN_LISTS:
            for key in self.keys.columns(setting):
                is_found = isinstance(key, str) and any(table.find_all(key) for table in tables)
                # dataset.keep=[x] names no column: it turns off the label-leak check of PyG's feature matrix.
                is_pyg_features = setting == "keep" and key == "x"
                if not is_found and not is_pyg_features:
                    choices = listed([name for table in tables for name in table.columns])
                    raise GasserError(f"No table has a column {key!r}: set dataset.{setting} to some of {choices}.")

    def _check_leaks(self, labels: Labels, set_schema: Schema) -> None:
        """Raises if a column of the nodes or the edges copies the label of their graph."""
        graph_of_node = np.arange(len(self.sizes)).repeat(self.sizes)
        graph_of_edge = graph_of_node[self.edge_index[0]]
        attributes = [(self.node_columns, "nodes", graph_of_node), (self.edge_columns, "edges", graph_of_edge)]
        for columns, unit, graph_of_row in attributes:
            if isinstance(columns, TableColumns) and set_schema[unit]["width"]:
                row_labels = labels.take_rows(graph_of_row)
                leaks.check_features(columns.table, set_schema[unit]["columns"], row_labels, self.keys)
        user_waived_matrix_check = bool(self.keys.keep)  # A matrix has no column names, so any `dataset.keep` counts.
        if not labels or user_waived_matrix_check:
            return
        if isinstance(self.node_columns, ArrayColumns) and self.node_columns.name == "x":  # PyG's feature matrix
            node_features = SparseMatrix.from_scipy(scipy.sparse.csr_array(self.node_columns.values))
            node_labels = labels.take_rows(graph_of_node)
            check_no_label_copy(node_features, node_labels)


def _with_scaffold_split(graph: Graph, smiles: Sequence[str]) -> Graph:
    log.info("The molecules are split 80:10:10 by scaffold; dataset.scaffolds=false gives ten folds instead.")
    split = scaffold_split(smiles, graph)
    return replace(graph, splits=(split,), summary=graph.summary | {"split": "scaffold"})


def read_weights(edges: Table, keys: Keys) -> tuple[np.ndarray | None, list[str]]:
    """Returns the edge weights or None, and the names of the columns to exclude from the edge features."""
    if not len(edges):
        return None, []
    if keys.weight is None:  # A column called `weight` is still no feature, unless `dataset.keep` names it.
        kept = edges.find_all(*keys.keep)
        return None, [name for name in edges.find_all("weight") if name not in kept]
    names = edges.require("weight", keys.weight)
    if not names:  # The setting has its default value, and the table has no such column.
        return None, []
    advice = "Give weights from 0 up, or set dataset.weight=null, and name a column to keep in dataset.keep."
    cells = Cells(edges, names[0])
    valid_or_nan = np.where(cells.numbers >= 0, cells.numbers, np.nan)
    cells.check(valid_or_nan, "a weight", advice, allow_missing=False)  # raises at the first NaN
    return cells.checked_numbers(advice).astype(np.float32), names


def read_graph_ids(graphs: Table, column: Column) -> tuple[str, ...]:
    """The graphs' ids, or an empty tuple if the table has no such column."""
    names = graphs.require("id", column)
    if not names:
        return ()
    graphs.check_complete(names)
    ids = as_text(graphs.columns[names[0]]).combine_chunks()
    check_unique(graphs, ids)
    return tuple(ids.tolist())
