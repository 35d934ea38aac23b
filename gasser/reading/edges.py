"""Reads an edge table or an adjacency matrix as `Edges`.

An edge's "ends" are its source and its target. `keys` are the user's `dataset.*` settings.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from gasser.errors import GasserError
from gasser.hetero import ONE_KIND
from gasser.reading import headerless, limits, non_data_rows, square_tables
from gasser.reading.edge_columns import TIME_COLUMN_NAME
from gasser.reading.header import END_NAMES, TableSpec
from gasser.reading.keys import Column, Keys, as_values, folded, listed
from gasser.reading.table import Table, as_text, blank, distinct, is_in, matches

log = logging.getLogger(__name__)

WEIGHT_NAMES = r".*weight.*|w|wt"
_AMOUNT_NAMES = r"value|amount|count|strength|score|rating|similarity|freq(uency)?"
# A column with such a name is never guessed to hold the sources or the targets.
ATTRIBUTE_NAME = re.compile(f"{WEIGHT_NAMES}|{_AMOUNT_NAMES}|{TIME_COLUMN_NAME.pattern}")
# Matches an empty cell, 2024, 2024-01-31, 31/01/24 or 9:30.
_DATE_OR_TIME = r"^$|^(19|20)\d\d($|[-/.])|^\d\d?[-/.]\d\d?[-/.]\d{2,4}($| )|^\d\d?:\d\d(:\d\d)?( ?[ap]m)?$"
_DATE_SAMPLE_ROWS = 100
# An end column may hold something else than nodes if it has few distinct values, while the other end has many.
_FEW_VALUES = 20
_MANY_VALUES = 30
_MIN_OVERLAP = 0.1  # between two columns' distinct values, for both to hold nodes


@dataclass(frozen=True)
class Edges:
    """The m edges of one file, between ids that are not yet matched with a node table."""

    name: str  # of the file, for messages
    ids: pa.Array  # the distinct node ids, as text
    ends: np.ndarray  # (2, m): the index in `ids` of each edge's source and target
    values: np.ndarray | None = None  # (m,): the entries, if the file is a matrix
    table: Table | None = None  # a row for each edge, if the file is a table
    end_columns: tuple[str, str] = ("source", "target")
    nodes_in_order: bool = True  # whether `ids` has the file's own node order, and not the order of first appearance
    kinds: tuple[str, str] = (ONE_KIND, ONE_KIND)  # of the sources and of the targets

    @classmethod
    def none(cls, name: str) -> "Edges":
        return cls(name, numbered_ids(0), np.zeros((2, 0), np.int64))

    def split_by_side(self) -> list["Edges"]:
        """Returns [sources, targets]. Each has only the ids that occur on that side, and `ends` of shape (1, m)."""
        sides = []
        for indices in self.ends:
            is_used = np.zeros(len(self.ids), bool)
            is_used[indices] = True
            new_indices = is_used.cumsum(dtype=np.int32) - 1
            ends = new_indices[indices].reshape(1, -1)
            sides.append(replace(self, ids=self.ids.filter(is_used), ends=ends, kinds=(ONE_KIND, ONE_KIND)))
        return sides

    @property
    def side_names(self) -> tuple[str, str]:
        """The headings of the source and target columns, or ("source", "target") without a header."""
        return self.end_columns if self.table is not None and self.table.has_header else ("source", "target")


class _EndColumns(NamedTuple):
    names: list[str]  # of the source column and the target column
    has_other_candidates: bool = False  # whether these are merely the first two of several that could hold nodes


def numbered_ids(count: int, first: int = 0) -> pa.Array:
    limits.check_shape(count)
    return pa.array(first + np.arange(count)).cast("string")


def edges_of_matrix(name: str, matrix: Any, keys: Keys, ids: pa.Array | None = None) -> Edges:
    """Returns an edge for each non-zero entry. `ids` name both the rows and the columns, and default to 0, 1, 2..."""
    rows, columns = matrix.shape
    if rows != columns and not keys.bipartite:
        advice = "If they are two kinds of node, set dataset.bipartite=true."
        raise GasserError(f"{name} has {rows:,} rows and {columns:,} columns, so it is no adjacency matrix. {advice}")
    entries = scipy.sparse.coo_array(matrix)
    if entries.dtype.kind == "c" and keys.weight is not None:
        raise GasserError(f"{name} has complex entries: give real weights, or set dataset.weight=null.")
    limits.check_shape(max(rows, columns), edges=entries.nnz)
    is_nonzero = entries.data != 0
    ends = np.stack([entries.row[is_nonzero], entries.col[is_nonzero]])
    return Edges(name, numbered_ids(max(rows, columns)) if ids is None else ids, ends, entries.data[is_nonzero])


def edges_of_table(table: Table, keys: Keys, node_ids: pa.Array | None) -> Edges:
    """Reads a table as an adjacency matrix or as an edge list. `node_ids` are the node table's ids, if any."""
    matrix = square_tables.as_matrix(table, keys) if len(table) else None
    if matrix is not None:
        log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
        return edges_of_matrix(table.name, matrix.values, keys, matrix.ids)

    spec = TableSpec.edges(keys)
    end_columns, has_other_candidates = _end_columns(table, spec)
    _check_one_graph(table, end_columns, keys)
    ids, ends = _encode_ends(table, end_columns)
    dropped_rows = non_data_rows.find_in_edge_table(table, end_columns, ids, ends, keys, node_ids)
    if dropped_rows:
        table = table.drop_rows(dropped_rows)
        ids, ends = _encode_ends(table, end_columns)
    if not len(table):
        return Edges.none(table.name)

    _, targets = ends
    if not table.has_header and blank(ids)[targets].all():
        advice = "separate the source and the target with a comma, a semicolon, a tab or a space"
        raise GasserError(f"{table.name} has one column: {advice}.")
    if table.may_start_with_header and keys.header is None:
        headerless.check_first_row(table, ids, ends, node_ids, spec)
    if has_other_candidates and keys.layout == "auto":
        headerless.check_other_columns(table, end_columns, ids, ends)
    if spec.has_default_ends and keys.layout == "auto" and table.has_header:
        _check_both_ends_hold_nodes(table, end_columns, ids, ends)
    if spec.has_default_ends and table.has_header and keys.header is None:
        _check_headings_are_no_nodes(table, end_columns, ids)
    short_row_advice = "" if table.has_header else f" {headerless.NEIGHBOURS_ADVICE}"
    table.check_complete(end_columns, short_row_advice)

    # To save memory, the two text columns are replaced by dictionary-encoded views of `ends`.
    columns = dict(table.columns)
    for name, indices in zip(end_columns, ends, strict=True):
        columns[name] = pa.chunked_array([pa.DictionaryArray.from_arrays(indices, ids)])
    table = replace(table, columns=columns)
    source, target = end_columns
    return Edges(table.name, ids, ends, table=table, end_columns=(source, target), nodes_in_order=False)


def _check_one_graph(table: Table, end_columns: list[str], keys: Keys) -> None:
    """Raises if a column named `graph` or `graph_id` suggests that the table holds a set of graphs."""
    configured_names = table.find_all(
        *end_columns, *keys.ignore, *keys.keep, *keys.categories, keys.relation, keys.time
    )
    for name in table.find_all("graph", "graph_id"):
        if name not in configured_names:
            raise GasserError(
                f"{table.name} has a column {name!r}. If it divides the rows into a set of graphs, set "
                f"dataset.graph={name}; if they are one graph, 'dataset.ignore=[{name}]'."
            )


def _check_both_ends_hold_nodes(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Raises if `source` may name the database that gave each row, or `target` may be a label to predict.

    The signs are that this column has few values, and that a third column shares more ids with the other end.
    """
    other_names = [name for name in _candidate_end_columns(table) if name not in end_columns]
    if not other_names:
        return
    sources, targets = headerless.ids_by_side(ids, ends)
    if len(sources) <= _FEW_VALUES and len(targets) >= _MANY_VALUES:
        doubtful_key, doubtful_column, nodes = "source", end_columns[0], targets
    elif len(targets) <= _FEW_VALUES and len(sources) >= _MANY_VALUES:
        doubtful_key, doubtful_column, nodes = "target", end_columns[1], sources
    else:
        return
    min_overlap = max(_MIN_OVERLAP, 2 * headerless.jaccard(sources, targets))
    for name in other_names:
        values, _ = distinct(table.columns[name])
        if len(values) > _FEW_VALUES and headerless.jaccard(values, nodes) > min_overlap:
            raise GasserError(
                f"{table.name}: {doubtful_column!r} has few values. Is {name!r} the edges' {doubtful_key}? If so, set "
                f"'dataset.{doubtful_key}={as_values(name)}'; if not, dataset.layout=edges."
            )


def _check_headings_are_no_nodes(table: Table, end_columns: list[str], ids: pa.Array) -> None:
    """Raises if the header may be the first edge, as pandas takes it from a file that has no header."""
    headings = pa.array([name for name in end_columns if folded(name) not in END_NAMES], pa.string())
    if is_in(headings, ids).any():
        advice = "If so, read the file again with no header; if it is a header, set dataset.header=true."
        raise GasserError(f"{table.name}: is the header {listed(end_columns)} an edge? {advice}")


def _candidate_end_columns(table: Table) -> list[str]:
    return [name for name in table.columns if name not in table.unnamed and not ATTRIBUTE_NAME.fullmatch(folded(name))]


def _encode_ends(table: Table, names: list[str]) -> tuple[pa.Array, np.ndarray]:
    """Returns the distinct ids in the two columns, and the (2, rows) index of each source and target among them."""
    sources, targets = (table.columns[name] for name in names)
    if sources.type != targets.type:
        sources, targets = as_text(sources), as_text(targets)
    ids, codes = distinct(pa.chunked_array([*sources.chunks, *targets.chunks], sources.type))
    return ids, codes.reshape(2, -1)


def _end_columns(table: Table, spec: TableSpec) -> _EndColumns:
    source, target = (table.find(key) for key in spec.required)
    if spec.has_default_ends and (source is None or target is None):
        return _guess_end_columns(table, spec)
    if not spec.needs_names:  # a column that is not found by name defaults to the first or the second
        source = source or table.find(0)
        target = target or table.find(1)
    if source is None or target is None or source == target:
        raise spec.missing_columns_error(table.name, [list(table.columns)])
    _check_not_ambiguous(table, spec.required, [source, target])
    return _EndColumns([source, target])


def _check_not_ambiguous(table: Table, requested: Sequence[Column], by_name: list[str]) -> None:
    """Raises if source=1 and target=2 could mean the columns named "1" and "2", or other columns at those positions."""
    names = list(table.columns)
    positions = [column for column in requested if isinstance(column, int) and 0 <= column < len(names)]
    by_position = [names[position] for position in positions]
    includes_unnamed_index = any(name in table.unnamed for name in by_position)
    if len(by_position) == 2 and by_position != by_name and not includes_unnamed_index:
        raise GasserError(
            f"{table.name}: dataset.source and dataset.target may be the columns named {listed(by_name)}, or by "
            f"position {listed(by_position)}. Give the names in quotes, as in \"dataset.source='{by_position[0]}'\"."
        )


def _guess_end_columns(table: Table, spec: TableSpec) -> _EndColumns:
    """Takes a pair such as `from` and `to`. Without one, takes the first two columns not named like attributes."""
    names = list(table.columns)
    aliases = spec.find_end_aliases(names)
    if aliases and not _is_date_range(table, aliases[0]):
        message = "%s: the edges run between %s. To use other columns, set dataset.source and dataset.target."
        log.info(message, table.name, listed(aliases))
        return _EndColumns(aliases)
    candidates = _candidate_end_columns(table)
    is_molecule_table = table.find("smiles") is not None  # its rows are graphs, not edges
    if len(candidates) < 2 or is_molecule_table:
        raise spec.missing_columns_error(table.name, [names])
    has_other_candidates = len(candidates) > 2
    # Among several named columns, the first two are taken only if the user has set dataset.header=true.
    if has_other_candidates and table.has_header and not spec.header:
        raise spec.missing_columns_error(table.name, [names])
    return _EndColumns(candidates[:2], has_other_candidates)


def _is_date_range(table: Table, from_column: str) -> bool:
    """Whether "from" and "to" hold the dates between which an edge existed, beside two other columns for its nodes."""
    first_cells = as_text(table.columns[from_column][:_DATE_SAMPLE_ROWS])
    num_other_columns = len(table.columns) - 2  # besides "from" and "to"
    return num_other_columns >= 2 and bool(matches(first_cells, _DATE_OR_TIME).all())
