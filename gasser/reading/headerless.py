"""What else a table without the usual header may be, other than a row for each edge with its ends first."""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.header import END_NAMES, MATRIX_ADVICE, NUMBER, Wanted
from gasser.reading.keys import Keys
from gasser.reading.table import Table, among, as_text, blank, matches
from gasser.reading.totals import TOTAL

log = logging.getLogger(__name__)

NEIGHBOURS_ADVICE = "If a row lists a node's neighbours, set dataset.layout=adjacency_list."

LIKE_A_HEADING = (
    r"^(.*[ _.]id|id|name|(id|node)[ _]?[12ab]?|(user|item)[12]?|friend|follow(er|ee)|sender|receiver|calle[re])$"
)
_NUMBER = f"^{NUMBER.pattern}$"
_SERIAL = r"[\da-fA-F-]{8,}|\d+"  # the part of an id that is a hash or a number
_TYPED_ROWS = 10  # so few rows were not written by a program


def as_matrix(table: Table, keys: Keys) -> tuple[np.ndarray, pa.Array | None] | None:
    """An adjacency matrix, and the ids if its first row and column hold them. None for any other table."""
    names, certain = list(table.columns), keys.layout == "matrix"
    square = len(names) >= 3 and len(table) == len(names) - int(table.has_header)
    if not certain and not (square and keys.layout == "auto" and Wanted.edges(keys).default_ends):
        return None
    left = as_text(table.columns[names[0]]).to_pylist()
    top = names[1:] if table.has_header else [table.cell(name, 0) for name in names[1:]]
    has_ids = top == left if table.has_header else top == left[1:] and not NUMBER.fullmatch(left[0])
    ids = None
    if has_ids and (certain or len(top) > 2):
        names, ids, certain = names[1:], pa.array(top), True
        table = table if table.has_header else table.without([0])
    columns = [Cells(table, name) for name in names]
    for cells in columns if certain else ():
        cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.")
    values = np.stack([np.where(cells.gaps, 0, cells.numbers) for cells in columns], 1)
    if not certain and (table.has_header or np.isnan(values).any() or not _like_a_matrix(table.name, values)):
        return None
    log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
    if ids is not None and _ends_with_totals(values, top[-1]):
        log.warning("%s: left out the row and the column %r, which hold totals.", table.name, top[-1])
        return values[:-1, :-1], ids[:-1]
    return values, ids


def _ends_with_totals(values: np.ndarray, last_id: str) -> bool:
    if values.shape[0] != values.shape[1] or not (values[-1, -1] or re.match(TOTAL, last_id, re.IGNORECASE)):
        return False
    return all(np.allclose(side[:-1, :-1].sum(0), side[-1, :-1], rtol=1e-2) for side in (values, values.T))


def _like_a_matrix(name: str, values: np.ndarray) -> bool:
    """Of a square table. Stops where it could be either."""
    n, no_loops = len(values), not values.diagonal().any()
    sparse_or_symmetric = 2 * np.count_nonzero(values) < values.size or (values == values.T).all()
    if np.isin(values, (0, 1)).all() or (n > 3 and no_loops) or (n > 4 and sparse_or_symmetric):
        return True
    if n > 4 or no_loops:
        raise GasserError(f"{name} is square. Say what it is: dataset.layout=matrix or dataset.layout=edges.")
    return False


def check_first_row(table: Table, ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None, wanted: Wanted) -> None:
    """Refuses one that may be a header or a line of counts."""
    row = [table.cell(name, 0) for name in table.columns]
    first = ids.take(ends[:, 0])
    numeric, numeric_others = matches(first, _NUMBER).all(), np.delete(matches(ids, _NUMBER), ends[:, 0])
    known = node_ids is not None and among(first, node_ids).all()
    if {cell.casefold() for cell in first.tolist()} & {*END_NAMES} or (row[0] == "" and len(row) > 2):
        raise wanted.not_found(table.name, [row])
    if numeric and (_are_counts(row, len(table) - 1, len(ids)) or (not known and _numbers_columns(table, row, ends))):
        raise GasserError(
            f"{table.name} starts with {' '.join(row)!r}. If that counts the nodes and edges, or numbers the columns "
            "as pandas does, set dataset.header=true; if it is an edge, dataset.header=false."
        )
    other_edges = ends[:, (ends != ends[:, :1]).any(0)]  # each of several joined files has the header
    if known or np.isin(other_edges, ends[:, 0]).any():
        return
    if numeric:
        is_edge = first.tolist() != ["0", "1"] or not len(numeric_others) or numeric_others.any()
    elif matches(first, LIKE_A_HEADING).any() or (len(numeric_others) and numeric_others.all()):
        is_edge = False
    else:  # a header has no weight in it
        alone = len(table) == 1 and not table.from_spreadsheet
        is_edge = alone or any(map(NUMBER.fullmatch, row[2:])) or _numbered_alike(ids, ends)
    if not is_edge:
        raise wanted.not_found(table.name, [row])


def _numbered_alike(ids: pa.Array, ends: np.ndarray) -> bool:
    """Whether the first row's names are numbered as the other ids are. P1,P2 may also number the columns."""
    first, others = ids.take(ends[:, 0]), ids.take(np.delete(np.arange(len(ids)), ends[:, 0]))
    if matches(first[:1], r"\D1$").all() and matches(first[1:], r"\D2$").all():
        is_padded = matches(others, r"\D0\d").any()
        if is_padded or ends.shape[1] > _TYPED_ROWS:
            return False
    first_stems, other_stems = (pc.replace_substring_regex(names, _SERIAL, "0") for names in (first, others))
    return bool(among(other_stems, first_stems).any())


def _are_counts(row: list[str], edges: int, nodes: int) -> bool:
    """`nodes` may include the two counts."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    return len(counts) > 1 and counts[0] >= max(nodes - 2, 3) and edges in (counts[-1], 2 * counts[-1], counts[-1] / 2)


def _numbers_columns(table: Table, row: list[str], ends: np.ndarray) -> bool:
    """As pandas' header does, above rows that have no node 0."""
    counts_up = row == [str(place) for place in range(len(row))]
    return counts_up and table.from_spreadsheet and len(table) > _TYPED_ROWS and np.sum(ends == ends[0, 0]) == 1


def check_other_columns(table: Table, names: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Refuses to take the first two columns for the ends where others could be."""
    others = [name for name in table.filled() if name not in (*names, *table.unnamed)]
    if not others:
        return
    if len(others) > 3 and abs(len(table) - len(table.columns)) <= 1:
        raise GasserError(f"{table.name} is about square. {MATRIX_ADVICE} If it lists edges, set dataset.layout=edges.")
    third = as_text(table.columns[others[0]])
    known = among(third, ids)
    one_row_each = len(table) > 1 and np.bincount(ends[0]).max() == 1
    first = Cells(table, names[0]).numbers if one_row_each else np.array([np.nan])
    is_index = first[0] in (0, 1) and (np.diff(first) > 0).all() and not matches(third, r"^\d*[.,]\d*[1-9]").any()
    are_neighbours = one_row_each and (known | blank(third)).mean() > 0.5
    shared_nodes = np.isin(ends[0, :10_000], ends[1]).any()
    # As in "1 cites 2": the middle has few values, and the third column has the first one's.
    are_triples = not shared_nodes and known.mean() > 0.5 and len(np.unique(ends[1])) < len(third.unique())
    has_words = not (table.has_header and shared_nodes) and any(_holds_words(table, name) for name in others)
    if is_index or are_neighbours or are_triples or has_words:
        row = [table.cell(name, 0) for name in table.columns]
        hint = f" {NEIGHBOURS_ADVICE}" if one_row_each and (len(row) > 3 or not has_words) else ""
        raise GasserError(
            f"{table.name}: which two of {row[:10]} are an edge's ends? Give their positions from 0, as in "
            f"dataset.source={int(is_index)} dataset.target=2. If the first two, set dataset.layout=edges.{hint}"
        )


def weight_column(table: Table, ends: tuple[str, str]) -> str | None:
    """The column of numbers after the ends. KONECT's files have a time after it."""
    names = list(table.columns)
    place = max(map(names.index, ends)) + 1
    following = [name for name in table.filled() if name in names[place:]]
    if not following or following[0] != names[place] or _holds_words(table, names[place]):
        return None
    if place > 2 and len(following) > 1:
        return None
    values = Cells(table, names[place]).numbers
    least, most = values.min(), values.max()
    are_times = least >= 1e8 or (least >= 19000101 and most <= 21000101) or (least >= 1900 and most <= 2100)
    if are_times or len(following) > 2:
        raise GasserError(
            f"{table.name} has no header, and the numbers after the ends may be times or the like. Give the weights' "
            f"position from 0, as in dataset.weight={place}, or set dataset.weight=null."
        )
    return names[place]


def _holds_words(table: Table, name: str) -> bool:
    cells = as_text(table.columns[name][:1000])
    words = matches(cells, r"\pL") & ~matches(cells, rf"{_NUMBER}|^\d{{4}}-\d\d-\d\dT")
    return 2 * words.sum() > (~blank(cells)).sum()
