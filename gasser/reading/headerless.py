"""A table without the usual header may not list edges with their ends first. This finds what else it may be."""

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
_HAND_TYPED_ROWS = 10  # so few rows were not written by a program
_FRACTION = r"^\d*[.,]\d*[1-9]"
_ISO_TIME = r"^\d{4}-\d\d-\d\dT"


def as_matrix(table: Table, keys: Keys) -> tuple[np.ndarray, pa.Array | None] | None:
    """The table as an adjacency matrix, and the ids if its first row and column hold them. None if it is no matrix."""
    names = list(table.columns)
    height = len(table) + 1 if table.has_header else len(table)
    may_be_matrix = height == len(names) >= 3 and keys.layout == "auto" and Wanted.edges(keys).default_ends
    is_certain = keys.layout == "matrix"
    if not is_certain and not may_be_matrix:
        return None
    left = as_text(table.columns[names[0]]).to_pylist()
    if table.has_header:
        top = names[1:]
        has_ids = top == left
    else:
        top = [table.cell(name, 0) for name in names[1:]]
        has_ids = top == left[1:] and not NUMBER.fullmatch(left[0])
    ids = None
    if has_ids and (is_certain or len(top) > 2):
        is_certain = True
        ids = pa.array(top)
        names = names[1:]
        table = table if table.has_header else table.without([0])
    columns = [Cells(table, name) for name in names]
    if is_certain:
        for cells in columns:
            cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.")
    values = np.stack([np.where(cells.gaps, 0, cells.numbers) for cells in columns], 1)
    if not is_certain and (table.has_header or np.isnan(values).any() or not _like_a_matrix(table.name, values)):
        return None
    log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
    if ids is not None and _ends_with_totals(values, top[-1]):
        log.warning("%s: left out the row and the column %r, which hold totals.", table.name, top[-1])
        return values[:-1, :-1], ids[:-1]
    return values, ids


def _ends_with_totals(values: np.ndarray, last_id: str) -> bool:
    """Whether a matrix's last row and last column hold the sums of the others."""
    may_be_totals = values[-1, -1] != 0 or re.match(TOTAL, last_id, re.IGNORECASE)
    if values.shape[0] != values.shape[1] or not may_be_totals:
        return False
    return all(np.allclose(side[:-1, :-1].sum(0), side[-1, :-1], rtol=1e-2) for side in (values, values.T))


def _like_a_matrix(name: str, values: np.ndarray) -> bool:
    """Whether a square table of numbers is a matrix, and no list of edges. Stops where it could be either."""
    n = len(values)
    no_loops = not values.diagonal().any()
    sparse_or_symmetric = np.count_nonzero(values) < values.size / 2 or (values == values.T).all()
    if np.isin(values, (0, 1)).all() or (n > 3 and no_loops) or (n > 4 and sparse_or_symmetric):
        return True
    if n > 4 or no_loops:
        raise GasserError(f"{name} is square. Say what it is: dataset.layout=matrix or dataset.layout=edges.")
    return False


def check_first_row(table: Table, ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None, wanted: Wanted) -> None:
    """Stops at a first row that may be no edge, but a header or the counts of nodes and edges."""
    row = [table.cell(name, 0) for name in table.columns]
    first_ids = ids.take(ends[:, 0])
    names_an_end = any(cell.casefold() in END_NAMES for cell in first_ids.tolist())
    if names_an_end or (row[0] == "" and len(row) > 2):
        raise wanted.not_found(table.name, [row])
    are_nodes = node_ids is not None and among(first_ids, node_ids).all()
    is_pandas_header = not are_nodes and _is_pandas_header(table, row, ends)
    if matches(first_ids, _NUMBER).all() and (is_pandas_header or _are_counts(row, len(table) - 1, len(ids))):
        raise GasserError(
            f"{table.name} starts with {' '.join(row)!r}. If that counts the nodes and edges, or numbers the columns "
            "as pandas does, set dataset.header=true; if it is an edge, dataset.header=false."
        )
    other_edges = ends[:, (ends != ends[:, :1]).any(0)]  # without its copies, since each joined file has the header
    if not (are_nodes or np.isin(other_edges, ends[:, 0]).any() or _starts_like_an_edge(table, row, ids, ends)):
        raise wanted.not_found(table.name, [row])


def _starts_like_an_edge(table: Table, row: list[str], ids: pa.Array, ends: np.ndarray) -> bool:
    """Whether the first `row` looks like the other edges, although none of them has its ids."""
    first_ids = ids.take(ends[:, 0])
    other_is_number = np.delete(matches(ids, _NUMBER), ends[:, 0])
    has_others = len(other_is_number) > 0
    if matches(first_ids, _NUMBER).all():
        is_above_words = has_others and not other_is_number.any()
        return not (first_ids.tolist() == ["0", "1"] and is_above_words)
    if matches(first_ids, LIKE_A_HEADING).any() or (has_others and other_is_number.all()):
        return False
    is_alone = len(table) == 1 and not table.from_spreadsheet
    has_weight = any(map(NUMBER.fullmatch, row[2:]))
    return is_alone or has_weight or _numbered_alike(ids, ends)


def _numbered_alike(ids: pa.Array, ends: np.ndarray) -> bool:
    """Whether the first row's ids differ from others only in a number, as u7 from u12. P1,P2 may still be a header."""
    first = ids.take(ends[:, 0])
    others = ids.take(np.delete(np.arange(len(ids)), ends[:, 0]))
    if matches(first[:1], r"\D1$").all() and matches(first[1:], r"\D2$").all():
        is_padded = matches(others, r"\D0\d").any()  # as in P01
        if is_padded or ends.shape[1] > _HAND_TYPED_ROWS:
            return False
    first_stems, other_stems = (pc.replace_substring_regex(names, _SERIAL, "0") for names in (first, others))
    return bool(among(other_stems, first_stems).any())


def _are_counts(row: list[str], edges: int, ids: int) -> bool:
    """Whether the row counts the nodes, and then the edges, which may be stored once or in both directions."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    least_nodes = max(ids - 2, 3)  # the two counts may have been taken for ids
    return len(counts) > 1 and counts[0] >= least_nodes and edges in (counts[-1], 2 * counts[-1], counts[-1] / 2)


def _is_pandas_header(table: Table, row: list[str], ends: np.ndarray) -> bool:
    """Whether the first row is the 0,1,2 that pandas writes for unnamed columns, above rows that have no node 0."""
    counts_up = row == [str(place) for place in range(len(row))]
    may_be_exported = table.from_spreadsheet and len(table) > _HAND_TYPED_ROWS
    return counts_up and may_be_exported and np.sum(ends == ends[0, 0]) == 1


def check_other_columns(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Stops where the first two columns were taken for the ends, and other columns could be the ends too."""
    others = [name for name in table.filled() if name not in (*end_columns, *table.unnamed)]
    if not others:
        return
    if len(others) > 3 and abs(len(table) - len(table.columns)) <= 1:
        raise GasserError(f"{table.name} is about square. {MATRIX_ADVICE} If it lists edges, set dataset.layout=edges.")
    third = as_text(table.columns[others[0]])
    third_is_id = among(third, ids)
    one_row_each = len(table) > 1 and np.bincount(ends[0]).max() == 1  # no source comes twice
    is_index = one_row_each and _counts_up(Cells(table, end_columns[0]).numbers) and not matches(third, _FRACTION).any()
    are_neighbours = one_row_each and (third_is_id | blank(third)).mean() > 0.5
    share_ids = np.isin(ends[0, :10_000], ends[1]).any()
    # As in "1 cites 2": the second column has few values, and the third has those of the first.
    are_triples = not share_ids and third_is_id.mean() > 0.5 and len(np.unique(ends[1])) < len(third.unique())
    has_words = not (table.has_header and share_ids) and any(_holds_words(table, name) for name in others)
    if is_index or are_neighbours or are_triples or has_words:
        row = [table.cell(name, 0) for name in table.columns]
        hint = f" {NEIGHBOURS_ADVICE}" if one_row_each and (len(row) > 3 or not has_words) else ""
        raise GasserError(
            f"{table.name}: which two of {row[:10]} are an edge's ends? Give their positions from 0, as in "
            f"dataset.source={1 if is_index else 0} dataset.target=2. If the first two, set dataset.layout=edges.{hint}"
        )


def _counts_up(numbers: np.ndarray) -> bool:
    return numbers[0] in (0, 1) and bool((np.diff(numbers) > 0).all())


def weight_column(table: Table, ends: tuple[str, str]) -> str | None:
    """The column of numbers right after the ends, if any. One more may follow it, as a time does in KONECT's files."""
    names = list(table.columns)
    place = max(map(names.index, ends)) + 1
    following = [name for name in table.filled() if name in names[place:]]
    if not following or following[0] != names[place] or _holds_words(table, names[place]):
        return None
    if place > 2 and len(following) > 1:
        return None
    values = Cells(table, names[place]).numbers
    least, most = values.min(), values.max()
    are_unix_times = least >= 1e8
    are_dates = least >= 1900_01_01 and most <= 2100_01_01
    are_years = least >= 1900 and most <= 2100
    if are_unix_times or are_dates or are_years or len(following) > 2:
        raise GasserError(
            f"{table.name} has no header, and the numbers after the ends may be times or the like. Give the weights' "
            f"position from 0, as in dataset.weight={place}, or set dataset.weight=null."
        )
    return names[place]


def _holds_words(table: Table, name: str) -> bool:
    cells = as_text(table.columns[name][:1000])
    is_word = matches(cells, r"\pL") & ~matches(cells, f"{_NUMBER}|{_ISO_TIME}")
    return is_word.sum() > (~blank(cells)).sum() / 2
