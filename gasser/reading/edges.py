"""From an edge table or a matrix to edges between named nodes."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from gasser.errors import GasserError
from gasser.hetero import ONE_KIND
from gasser.reading import asides, headerless, limits
from gasser.reading.build import Schema, is_signed
from gasser.reading.columns.cells import Cells
from gasser.reading.edge_columns import LIKE_A_TIME
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.table import Table, as_text, blank, distinct, matches

log = logging.getLogger(__name__)

_WEIGHT_NAMES = r".*weight.*|w|wt"
_AMOUNT_NAMES = r"value|amount|count|strength|score|rating|similarity|freq(uency)?"
NO_END = re.compile(f"{_WEIGHT_NAMES}|{_AMOUNT_NAMES}|{LIKE_A_TIME.pattern}")  # names of columns that hold no nodes
_DATE_OR_YEAR = r"^$|^(19|20)\d\d($|[-/.])|^\d\d?[-/.]\d\d?[-/.]\d{2,4}($| )"


@dataclass(frozen=True)
class Edges:
    name: str
    ids: pa.Array  # different from each other
    ends: np.ndarray  # (2, m): places among the ids
    values: np.ndarray | None = None  # (m,): a matrix's entries
    table: Table | None = None  # a row for each edge, with all its columns
    end_columns: tuple[str, str] = ("source", "target")
    nodes_in_order: bool = True  # otherwise the ids came in the order of the rows that name them
    kinds: tuple[str, str] = (ONE_KIND, ONE_KIND)  # of the sources and of the targets

    @classmethod
    def none(cls, name: str) -> "Edges":
        return cls(name, numbered_ids(0), np.zeros((2, 0), np.int64))

    def each_end(self) -> list["Edges"]:
        """The sources alone and the targets alone: each with only its own ids, and with `ends` of (1, m)."""
        sides = []
        for places in self.ends:
            used = np.zeros(len(self.ids), bool)
            used[places] = True
            new_places = used.cumsum(dtype=np.int32) - 1
            renumbered = new_places[places].reshape(1, -1)
            sides.append(replace(self, ids=self.ids.filter(used), ends=renumbered, kinds=(ONE_KIND, ONE_KIND)))
        return sides

    @property
    def sides(self) -> tuple[str, str]:
        """What the sources and the targets are called."""
        return self.end_columns if self.table is not None and self.table.has_header else ("source", "target")


def numbered_ids(count: int, first: int = 0) -> pa.Array:
    limits.check_shape(count)
    return pa.array(first + np.arange(count)).cast("string")


def edges_of_matrix(name: str, matrix: Any, keys: Keys, ids: pa.Array | None = None) -> Edges:
    """`ids` name the rows, and the columns too. By default they count from 0."""
    rows, columns = matrix.shape
    if rows != columns and not keys.bipartite:
        raise GasserError(
            f"{name} has {rows:,} rows and {columns:,} columns, so it is no adjacency matrix. "
            "If they are two kinds of node, set dataset.bipartite=true."
        )
    entries = scipy.sparse.coo_array(matrix)
    if entries.dtype.kind == "c" and keys.weight is not None:
        raise GasserError(f"{name} has complex entries: give real weights, or set dataset.weight=null.")
    limits.check_shape(max(rows, columns), edges=entries.nnz)
    kept = entries.data != 0
    ends = np.stack([entries.row[kept], entries.col[kept]])
    return Edges(name, numbered_ids(max(rows, columns)) if ids is None else ids, ends, entries.data[kept])


def edges_of_table(table: Table, keys: Keys, node_ids: pa.Array | None) -> Edges:
    wanted = Wanted.edges(keys)
    matrix = headerless.as_matrix(table, keys) if len(table) else None
    if matrix is not None:
        values, ids = matrix
        return edges_of_matrix(table.name, values, keys, ids)
    names, by_place = _end_columns(table, wanted)
    _check_one_graph(table, names, keys)
    ids, ends = _coded(table, names)
    left_out = asides.of_edges(table, names, ids, ends, keys, node_ids)
    if left_out:
        table = table.without(left_out)
        ids, ends = _coded(table, names)
    if not len(table):
        return Edges.none(table.name)
    if not table.has_header and blank(ids)[ends[1]].all():
        raise GasserError(f"{table.name} has one column: part the ends with a comma, a semicolon, a tab or a space.")
    if table.may_start_with_header and keys.header is None:
        headerless.check_first_row(table, ids, ends, node_ids, wanted)
    if by_place and keys.layout == "auto":
        headerless.check_other_columns(table, names, ids, ends)
    table.check_complete(names, "" if table.has_header else f" {headerless.NEIGHBOURS_ADVICE}")
    # The ends are the largest columns, and as codes they take no further room.
    coded = {name: pa.DictionaryArray.from_arrays(end, ids) for name, end in zip(names, ends, strict=True)}
    table = replace(table, columns=table.columns | {name: pa.chunked_array([end]) for name, end in coded.items()})
    return Edges(table.name, ids, ends, table=table, end_columns=(names[0], names[1]), nodes_in_order=False)


def _check_one_graph(table: Table, ends: list[str], keys: Keys) -> None:
    settled = table.named(*ends, *keys.ignore, *keys.keep, *keys.categories, keys.relation, keys.time)
    for name in table.named("graph", "graph_id"):
        if name not in settled:
            raise GasserError(
                f"{table.name} has a column {name!r}. If it divides the rows into a set of graphs, set "
                f"dataset.graph={name}; if they are one graph, 'dataset.ignore=[{name}]'."
            )


def _coded(table: Table, names: list[str]) -> tuple[pa.Array, np.ndarray]:
    """The different ids in these two columns, and each end's place among them."""
    sources, targets = (table.columns[name] for name in names)
    if sources.type != targets.type:
        sources, targets = as_text(sources), as_text(targets)
    ids, codes = distinct(pa.chunked_array([*sources.chunks, *targets.chunks], sources.type))
    return ids, codes.reshape(2, -1)


def _end_columns(table: Table, wanted: Wanted) -> tuple[list[str], bool]:
    """The columns of the sources and the targets, and whether they were taken only for being the first two of more."""
    names = list(table.columns)
    found = [table.find(key) for key in wanted.required]
    if None in found and wanted.default_ends:
        usual = wanted.usual_ends(names)
        # Beside two other columns, "from" and "to" may be the dates between which an edge held.
        if usual and (len(names) < 4 or not matches(as_text(table.columns[usual[0]][:100]), _DATE_OR_YEAR).all()):
            log.info("%s: the edges run between %s; `source` and `target` name others.", table.name, listed(usual))
            return usual, False
        others = [name for name in names if name not in table.unnamed and not NO_END.fullmatch(folded(name))]
        by_place = len(others) == 2 or (len(others) > 2 and (wanted.header or not table.has_header))
        if by_place and table.find("smiles") is None:
            return others[:2], len(others) > 2
    elif None in found and not wanted.needs_names:
        found = [name or table.find(place) for place, name in enumerate(found)]
    ends = [name for name in found if name is not None]
    if len(set(ends)) < 2:
        raise wanted.not_found(table.name, [names])
    return ends, False


def edge_weights(edges: Edges, keys: Keys, schema: Schema | None) -> tuple[np.ndarray | None, list[str]]:
    """The weights, if any, and the names of the table's further columns. `schema` is that of a trained model."""
    table = edges.table
    if table is None:
        return (None if keys.weight is None else edges.values), []
    asked_for = table.named(keys.time, *keys.keep, *keys.categories, *keys.dates)
    others = [name for name in table.filled() if name not in edges.end_columns]
    # Nothing tells what a column without a name holds.
    further = [name for name in others if name in asked_for or (table.has_header and name not in table.unnamed)]
    weight = _weight_column(edges, table, keys)
    if weight is None:
        further = [name for name in further if folded(name) != "weight" or name in asked_for]
        if keys.weight is not None and schema is None:  # a later file is read as the first one was
            settled = asked_for + table.named(*keys.ignore)
            _check_no_weight(table, [name for name in further if name not in settled])
        return edges.values, further
    fix = "Give weights from 0 up, or leave them out with dataset.weight=null."
    table.check_computed(weight, "dataset.weight=null")
    further = [name for name in further if name != weight]
    weights = Cells(table, weight).checked_numbers(fix, allow_gaps=False)
    if weight in table.named(*keys.keep) or is_signed(weight, weights, schema):
        return None, [weight, *further]
    negative = np.flatnonzero(weights < 0)
    if len(negative):
        if schema is None:
            fix += f" If they are ratings, set 'dataset.keep=[{as_values(*keys.keep, weight)}]'."
        raise table.fault(negative, f"the weight {weights[negative[0]]:g} is negative. {fix}")
    return weights, further


def _weight_column(edges: Edges, table: Table, keys: Keys) -> str | None:
    if keys.weight is None:
        return None
    if table.has_header or isinstance(keys.weight, int):
        return next(iter(table.asked("weight", keys.weight)), None)
    untimed = {name: column for name, column in table.columns.items() if name != table.find(keys.time)}
    return headerless.weight_column(replace(table, columns=untimed), edges.end_columns)


def _check_no_weight(table: Table, names: list[str]) -> None:
    """Stops at a column of numbers that is named like a weight, such as edge_weight, and was not taken for one."""
    for name in names:
        if re.fullmatch(_WEIGHT_NAMES, folded(name)) and not np.isnan(Cells(table, name).numbers).all():
            raise GasserError(
                f"{table.name}: is {name!r} the edges' weight? If so, set 'dataset.weight={as_values(name)}'; "
                "if not, dataset.weight=null."
            )
