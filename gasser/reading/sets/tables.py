"""A set whose nodes, edges and graphs are rows of tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.arrays import check_no_copy
from gasser.reading.build import Schema
from gasser.reading.columns import leaks
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import features_like, learn_features
from gasser.reading.columns.labels import later_labels, read_labels, read_split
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
    table: Table
    names: list[str]
    keys: Keys

    @classmethod
    def of(cls, table: Table, others: list[str], keys: Keys) -> "TableColumns":
        """All but the `others` and the ignored ones. A node's or an edge's label is a category, even as a number."""
        keys = keys.for_edges()
        left_out = {*others, *table.named(*keys.ignore), *table.unnamed}
        names = [name for name in table.columns if name not in left_out]
        return cls(table, names, replace(keys, categories=(*keys.categories, "label")))

    def only(self, rows: np.ndarray) -> "TableColumns":
        return replace(self, table=self.table.only(rows))

    def learn(self) -> Schema:
        names = leaks.without_row_numbers(self.table, self.names, self.keys)
        nodes = learn_features(self.table, names, self.keys, Labels())
        return {"width": 0} if nodes.features is None else nodes.schema | {"width": nodes.features.shape[1]}

    def encode(self, learned: Schema) -> scipy.sparse.csr_array:
        if "columns" not in learned:
            return self._as_numbers(learned)
        features = features_like(self.table, learned, self.keys).features
        assert features is not None
        return as_csr(features)

    def summary(self, learned: Schema) -> dict[str, Summary]:
        if "columns" not in learned:
            return {}
        return features_like(self.table, learned, self.keys).summary["columns"]

    def _as_numbers(self, learned: Schema) -> scipy.sparse.csr_array:
        """Encodes the columns in their order, for a model that was trained on arrays and so has no names to match."""
        if not self.names:
            raise GasserError("The model was trained on graphs with labels or attributes: give them here.")
        fix = "The model was trained on arrays: give its columns as numbers, in their order."
        columns = [Cells(self.table, name).checked_numbers(fix, allow_gaps=False) for name in self.names]
        return ArrayColumns(self.table.name, np.column_stack(columns)).encode(learned)


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSet(GraphSet):
    graphs: Table  # a row for each, with any split, and with the labels unless `labels` has them
    smiles: Sequence[str] | None = None

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        if schema is not None:
            return GraphSet.graph(replace(self, labels=self.labels or later_labels(self.graphs, self.keys)), schema)
        self._check_names()
        labels = self.labels or read_labels(self.graphs, self.keys)
        splits = (read_split(self.graphs, self.keys) or self.splits) if labels else ()
        graph = GraphSet.graph(replace(self, labels=labels, splits=splits), known=known)
        self._check_leaks(labels, graph.schema["set"])
        if self.smiles is None or known is not None or splits or not (labels and self.keys.scaffolds):
            return graph
        log.info("The molecules are split 80:10:10 by scaffold; dataset.scaffolds=false gives ten folds instead.")
        split = scaffold_split(self.smiles, graph)
        return replace(graph, splits=(split,), summary=graph.summary | {"split": "scaffold"})

    def _check_names(self) -> None:
        tables = [part.table for part in (self.node_columns, self.edge_columns) if isinstance(part, TableColumns)]
        tables.append(self.graphs)
        for setting in COLUMN_LISTS:
            for key in self.keys.columns(setting):
                is_found = isinstance(key, str) and any(table.matching(key) for table in tables)
                if not is_found and (setting, key) != ("keep", "x"):  # an array
                    known = listed([name for table in tables for name in table.columns])
                    raise GasserError(f"No table has a column {key!r}: set dataset.{setting} to some of {known}.")

    def _check_leaks(self, labels: Labels, learned: Schema) -> None:
        graph_of = np.arange(len(self.sizes)).repeat(self.sizes)
        parts = [(self.node_columns, "nodes", graph_of), (self.edge_columns, "edges", graph_of[self.ends[0]])]
        for columns, owners, graphs in parts:
            if isinstance(columns, TableColumns) and learned[owners]["width"]:
                leaks.check(columns.table, learned[owners]["columns"], labels.only(graphs), self.keys)
        nodes = self.node_columns
        if labels and isinstance(nodes, ArrayColumns) and nodes.name == "x" and not self.keys.keep:
            check_no_copy(SparseMatrix.from_scipy(scipy.sparse.csr_array(nodes.values)), labels.only(graph_of))


def weights_of(edges: Table, keys: Keys) -> tuple[np.ndarray | None, list[str]]:
    """The weights, if any, and a list with their column, which is no feature even where they are switched off."""
    names = edges.asked("weight", "weight" if keys.weight is None else keys.weight) if len(edges) else []
    if keys.weight is None or not names:
        return None, [name for name in names if name not in edges.named(*keys.keep)]
    fix = "Give weights from 0 up, or set dataset.weight=null, and name a column to keep in dataset.keep."
    cells = Cells(edges, names[0])
    cells.check(np.where(cells.numbers < 0, np.nan, cells.numbers), "a weight", fix, allow_gaps=False)
    return cells.checked_numbers(fix).astype(np.float32), names


def ids_in(graphs: Table, column: Column) -> tuple[str, ...]:
    """The graphs' ids, or none if the table has no such column."""
    names = graphs.asked("id", column)
    if not names:
        return ()
    graphs.check_complete(names)
    ids = as_text(graphs.columns[names[0]]).combine_chunks()
    check_unique(graphs, ids)
    return tuple(ids.tolist())
