"""From an edge table, a matrix or a list of neighbours to edges between named nodes."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import headerless, limits, totals
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys
from gasser.reading.table import Table, Wanted, as_text, as_value, blank, distinct, folded, listed, raise_all

log = logging.getLogger(__name__)

_LIKE_A_WEIGHT = re.compile(r".*weight.*|w|wt|value|amount|count|strength|score|rating|similarity|freq(uency)?")


@dataclass(frozen=True)
class Edges:
    name: str
    ids: pa.Array  # different from each other
    ends: np.ndarray  # (2, m): places among the ids
    weights: np.ndarray | None = None
    sides: tuple[str, str] = ("source", "target")
    rows: Table | None = None  # without its columns: it only places an error. None if the nodes came in an order.


def wanted_edges(keys: Keys) -> Wanted:
    ends = (keys.source, keys.target)
    advice = (
        "Name them with dataset.source=NAME dataset.target=NAME. dataset.header=true takes the first two columns, "
        "and dataset.header=false says that this row is an edge."
    )
    by_place = keys.header is False or ends == ("source", "target") or all(isinstance(end, int) for end in ends)
    places = [end if isinstance(end, int) else place for place, end in enumerate(ends)] if by_place else []
    return Wanted(ends, ends, advice, keys.header, places)


def edges_of_table(table: Table, keys: Keys, node_ids: pa.Array | None, problems: list[str]) -> Edges:
    if not len(table):
        raise GasserError(f"{table.name} has no edges: give a row for each.")
    if keys.layout in ("auto", "matrix") and (found := headerless.as_matrix(table, keys, problems)) is not None:
        return edges_of_matrix(table.name, *found, keys)
    ends, weight = _columns(table, keys, problems)
    table = totals.without_edge_totals(table, ends)
    columns = [table.columns[name] for name in ends]
    if columns[0].type != columns[1].type:
        columns = [as_text(column) for column in columns]
    ids, codes = distinct(pa.chunked_array([*columns[0].chunks, *columns[1].chunks], columns[0].type))
    codes = codes.reshape(2, -1)
    if not table.has_header:
        headerless.check_rows(table, ends, ids, codes, node_ids, keys, wanted_edges(keys))
    for gap in np.flatnonzero(blank(ids)):
        for name, end in zip(ends, codes, strict=True):
            if len(rows := np.flatnonzero(end == gap)):
                problems.append(
                    table.at(rows[0], f"column {name!r} is empty. Fill it in, or remove the row.", len(rows))
                )
    weights = read_weights(table, weight, ends, keys, problems)
    sides = (ends[0], ends[1]) if table.has_header else ("source", "target")
    return Edges(table.name, ids, codes, weights, sides, replace(table, columns={}))


def edges_of_matrix(name: str, matrix: Any, ids: pa.Array, keys: Keys) -> Edges:
    """`ids` name the rows, and the columns too."""
    rows, columns = matrix.shape
    if rows != columns and not keys.bipartite:
        raise GasserError(
            f"{name} has {rows:,} rows and {columns:,} columns, so it is no adjacency matrix. "
            "If they are two kinds of node, set dataset.bipartite=true."
        )
    entries = scipy.sparse.coo_array(matrix)
    limits.check_shape(max(rows, columns), edges=entries.nnz)
    kept = entries.data != 0
    ends, values = np.stack([entries.row[kept], entries.col[kept]]), entries.data[kept]
    if keys.weight is not None and (values.dtype.kind == "c" or not (values >= 0).all()):
        raise GasserError(
            f"{name} has entries that are negative, complex or NaN. dataset.weight=null counts each as 1."
        )
    return Edges(name, ids, ends, None if keys.weight is None else values)


def read_weights(table: Table, name: str | None, ends: list[str], keys: Keys, problems: list[str]) -> np.ndarray | None:
    if name is not None and len(table.empty_rows([name])) == len(table):
        if table.has_header and len(table):
            log.warning("%s: %r is empty, so every edge has weight 1.", table.name, name)
        name = None
    if unused := [each for each in table.columns if each not in (*ends, name) and not blank(table.columns[each]).all()]:
        log.info("%s: left out the edges' %s.", table.name, listed(unused))
    if name is None:
        for each in unused:
            if keys.weight is not None and _LIKE_A_WEIGHT.fullmatch(folded(each)):
                message = "%s: %r is not read. If it is the edges' weight, set 'dataset.weight=%s'; if not, null."
                log.warning(message, table.name, each, as_value(each))
        return None
    fix = "Give weights from 0 up, or leave them out with dataset.weight=null."
    fix += " If a row lists a node's neighbours, set dataset.layout=adjacency_list." * (not table.has_header)
    weights = Cells(table, name).checked_numbers(fix, problems, gaps=False)
    if len(rows := np.flatnonzero(weights < 0)):
        problems.append(table.at(rows[0], f"the weight {weights[rows[0]]:g} is negative. {fix}", len(rows)))
    if not table.has_header and keys.weight == "weight":
        headerless.check_no_times(table, weights)
    return weights


def _likeliest_ends(table: Table, names: list[str]) -> list[str]:
    for pair in (("from", "to"), ("src", "dst"), ("head", "tail")):
        if len(found := [name for key in pair if (name := table.find(key))]) == 2:
            return found
    return [name for name in names if not _LIKE_A_WEIGHT.fullmatch(folded(name))]


def _columns(table: Table, keys: Keys, problems: list[str]) -> tuple[list[str], str | None]:
    """Those of the sources and the targets, and that of the weights."""
    names, wanted = list(table.columns), wanted_edges(keys)
    ends = [name for key in wanted.required if (name := table.find(key)) is not None]
    if len(ends) < 2 and wanted.places:
        named = [name for name in names if name not in table.unnamed]
        if table.has_header and not any(isinstance(key, int) for key in wanted.required):
            named = _likeliest_ends(table, named)
        ends = [named[place] for place in wanted.places if -len(named) <= place < len(named)]
        guessed = table.has_header and len(named) > 2 and not keys.header
        if guessed and not all(isinstance(key, int) for key in wanted.required):
            ends = []
        elif table.has_header:
            log.info("%s: the edges run between %s; `source` and `target` name others.", table.name, listed(ends))
    if len(set(ends)) < 2:
        raise_all([*problems, str(wanted.not_found(table.name, ", ".join(names)))])
    if table.has_header or not isinstance(keys.weight, str):
        return ends, next(iter(table.asked("weight", keys.weight, problems)), None)
    return ends, table.find(max(map(names.index, ends)) + 1)
