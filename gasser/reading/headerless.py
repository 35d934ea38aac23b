"""Checks how to read a table that lacks the usual `source` and `target` header.

It may be an adjacency matrix, start with an unrecognised header, or have its ends in columns other than the first two.
`ids` are the table's distinct node ids, and `ends` is (2, rows): the index in `ids` of each row's source and target.
"""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.header import END_NAMES, MATRIX_ADVICE, NUMBER, TableSpec
from gasser.reading.keys import Keys
from gasser.reading.table import Table, among, as_text, blank, matches
from gasser.reading.totals import TOTAL

log = logging.getLogger(__name__)

NEIGHBOURS_ADVICE = "If a row lists a node's neighbours, set dataset.layout=adjacency_list."

COMMON_HEADING = (
    r"^(.*[ _.]id|id|name|(id|node)[ _]?[12ab]?|(user|item)[12]?|friend|follow(er|ee)|sender|receiver|calle[re])$"
)
_NUMBER = f"^{NUMBER.pattern}$"
_SERIAL = r"[\da-fA-F-]{8,}|\d+"  # the part of an id that is a hash or a number
_HAND_TYPED_ROWS = 10  # a table with at most this many rows is assumed to be typed by hand, and not exported
_FRACTION = r"^\d*[.,]\d*[1-9]"
_ISO_TIME = r"^\d{4}-\d\d-\d\dT"


def as_matrix(table: Table, keys: Keys) -> tuple[np.ndarray, pa.Array | None] | None:
    """Returns the table as an adjacency matrix, with the ids in its first row and column if any, or else None."""
    height = len(table) + 1 if table.has_header else len(table)
    is_square = height == len(table.columns)
    may_be_matrix = is_square and height >= 3 and keys.layout == "auto" and TableSpec.edges(keys).has_default_ends
    if keys.layout != "matrix" and not may_be_matrix:
        return None
    ids = _matrix_ids(table, min_ids=0 if keys.layout == "matrix" else 3)
    if ids is not None:
        table = table if table.has_header else table.without([0])
    value_names = list(table.columns) if ids is None else list(table.columns)[1:]
    columns = [Cells(table, name) for name in value_names]
    is_surely_matrix = keys.layout == "matrix" or ids is not None
    if is_surely_matrix:
        for cells in columns:
            cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.")
    values = np.stack([np.where(cells.is_missing, 0, cells.numbers) for cells in columns], 1)
    is_bare_numbers = not table.has_header and not np.isnan(values).any()
    if not (is_surely_matrix or (is_bare_numbers and _looks_like_matrix(table.name, values))):
        return None
    log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
    if ids is not None and _ends_with_totals(values, ids[-1].as_py()):
        log.warning("%s: left out the row and the column %r, which hold totals.", table.name, ids[-1].as_py())
        return values[:-1, :-1], ids[:-1]
    return values, ids


def _matrix_ids(table: Table, min_ids: int) -> pa.Array | None:
    """Returns the node ids, if the first row and the first column list the same ones after their corner cell."""
    first_name, *other_names = table.columns
    row_ids = as_text(table.columns[first_name]).to_pylist()
    if table.has_header:
        column_ids = other_names
        has_ids = column_ids == row_ids
    else:
        column_ids = [table.cell(name, 0) for name in other_names]
        has_ids = column_ids == row_ids[1:] and not NUMBER.fullmatch(row_ids[0])
    return pa.array(column_ids) if has_ids and len(column_ids) >= min_ids else None


def _ends_with_totals(values: np.ndarray, last_id: str) -> bool:
    may_be_totals = values[-1, -1] != 0 or re.match(TOTAL, last_id, re.IGNORECASE)
    if values.shape[0] != values.shape[1] or not may_be_totals:
        return False
    body = values[:-1, :-1]
    ends_with_column_sums = np.allclose(body.sum(0), values[-1, :-1], rtol=1e-2)
    return ends_with_column_sums and np.allclose(body.sum(1), values[:-1, -1], rtol=1e-2)


def _looks_like_matrix(name: str, values: np.ndarray) -> bool:
    """Whether a square table of numbers is a matrix rather than an edge list. Raises if it could be either."""
    n = len(values)
    has_zero_diagonal = not values.diagonal().any()
    is_sparse_or_symmetric = np.count_nonzero(values) < values.size / 2 or (values == values.T).all()
    # An edge list has few columns, so the smaller the table, the more evidence of a matrix it needs.
    if np.isin(values, (0, 1)).all() or (n > 3 and has_zero_diagonal) or (n > 4 and is_sparse_or_symmetric):
        return True
    if n > 4 or has_zero_diagonal:
        raise GasserError(f"{name} is square. Say what it is: dataset.layout=matrix or dataset.layout=edges.")
    return False


def check_first_row(table: Table, ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None, spec: TableSpec) -> None:
    """Raises if the first row may not be an edge, but a header or the numbers of nodes and edges."""
    row = [table.cell(name, 0) for name in table.columns]
    first_ids = ids.take(ends[:, 0])
    names_an_end = any(cell.casefold() in END_NAMES for cell in first_ids.tolist())
    if names_an_end or (row[0] == "" and len(row) > 2):
        raise spec.not_found(table.name, [row])
    are_nodes = node_ids is not None and among(first_ids, node_ids).all()
    is_pandas_header = not are_nodes and _is_pandas_header(table, row, ends)
    is_counts_row = _is_counts_row(row, num_edges=len(table) - 1, num_ids=len(ids))
    if matches(first_ids, _NUMBER).all() and (is_pandas_header or is_counts_row):
        advice = "If that counts the nodes and edges, or numbers the columns as pandas does, set dataset.header=true"
        raise GasserError(f"{table.name} starts with {' '.join(row)!r}. {advice}; if an edge, dataset.header=false.")
    if are_nodes or _first_ids_recur(ends):
        return
    other_ids = ids.take(np.delete(np.arange(len(ids)), ends[:, 0]))
    if not _first_row_looks_like_edge(table, row, first_ids, other_ids):
        raise spec.not_found(table.name, [row])


def _first_ids_recur(ends: np.ndarray) -> bool:
    # Copies of the first row are ignored, since concatenated files repeat their header.
    differs_from_first = (ends != ends[:, :1]).any(0)
    return bool(np.isin(ends[:, differs_from_first], ends[:, 0]).any())


def _first_row_looks_like_edge(table: Table, row: list[str], first_ids: pa.Array, other_ids: pa.Array) -> bool:
    other_is_number = matches(other_ids, _NUMBER)
    has_others = len(other_ids) > 0
    if matches(first_ids, _NUMBER).all():
        is_above_words = has_others and not other_is_number.any()
        return not (first_ids.tolist() == ["0", "1"] and is_above_words)  # that would be pandas's default header
    if matches(first_ids, COMMON_HEADING).any() or (has_others and other_is_number.all()):
        return False
    is_only_row = len(table) == 1 and not table.from_spreadsheet
    has_weight = any(map(NUMBER.fullmatch, row[2:]))
    return is_only_row or has_weight or _share_a_stem(first_ids, other_ids, len(table))


def _share_a_stem(first_ids: pa.Array, other_ids: pa.Array, num_rows: int) -> bool:
    """Whether the first row's ids differ from other ids only in a number, as u7 does from u12."""
    # A first row such as P1,P2 is taken for a header if the table is long or its ids are zero-padded.
    if matches(first_ids[:1], r"\D1$").all() and matches(first_ids[1:], r"\D2$").all():
        is_padded = matches(other_ids, r"\D0\d").any()  # as in P01
        if is_padded or num_rows > _HAND_TYPED_ROWS:
            return False
    first_stems = pc.replace_substring_regex(first_ids, _SERIAL, "0")
    other_stems = pc.replace_substring_regex(other_ids, _SERIAL, "0")
    return bool(among(other_stems, first_stems).any())


def _is_counts_row(row: list[str], num_edges: int, num_ids: int) -> bool:
    """Whether the row holds the number of nodes and then of edges, with each edge counted once or twice."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    min_nodes = max(num_ids - 2, 3)  # the two counts may have been taken for ids
    if len(counts) < 2 or counts[0] < min_nodes:
        return False
    return counts[-1] in (num_edges, num_edges / 2, 2 * num_edges)


def _is_pandas_header(table: Table, row: list[str], ends: np.ndarray) -> bool:
    """Whether the first row is the 0,1,2 that pandas writes for unnamed columns, above rows that have no node 0."""
    is_0_1_2 = row == [str(position) for position in range(len(row))]
    may_be_exported = table.from_spreadsheet and len(table) > _HAND_TYPED_ROWS
    return is_0_1_2 and may_be_exported and np.sum(ends == ends[0, 0]) == 1


def check_other_columns(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Raises if the first two columns were assumed to be the ends, but other columns could be the ends instead."""
    others = [name for name in table.nonempty_columns() if name not in (*end_columns, *table.unnamed)]
    if not others:
        return
    if len(others) > 3 and abs(len(table) - len(table.columns)) <= 1:
        raise GasserError(f"{table.name} is about square. {MATRIX_ADVICE} If it lists edges, set dataset.layout=edges.")
    third_column = as_text(table.columns[others[0]])
    third_is_id = among(third_column, ids)
    has_unique_sources = len(table) > 1 and np.bincount(ends[0]).max() == 1
    first_is_index = has_unique_sources and _is_row_index(Cells(table, end_columns[0]).numbers)
    starts_with_index = first_is_index and not matches(third_column, _FRACTION).any()  # fractions would be weights
    is_adjacency_list = has_unique_sources and (third_is_id | blank(third_column)).mean() > 0.5
    ends_share_ids = np.isin(ends[0, :10_000], ends[1]).any()
    # In triples such as "1 cites 2", the second column has few values, and the third holds ids like the first.
    third_holds_ids = not ends_share_ids and third_is_id.mean() > 0.5
    are_triples = third_holds_ids and len(np.unique(ends[1])) < len(third_column.unique())
    has_words = not (table.has_header and ends_share_ids) and any(_holds_words(table, name) for name in others)
    if starts_with_index or is_adjacency_list or are_triples or has_words:
        row = [table.cell(name, 0) for name in table.columns]
        advice = f"Give their positions from 0, as in dataset.source={1 if starts_with_index else 0} dataset.target=2."
        advice += " If the first two, set dataset.layout=edges."
        if has_unique_sources and (len(row) > 3 or not has_words):
            advice += f" {NEIGHBOURS_ADVICE}"
        raise GasserError(f"{table.name}: which two of {row[:10]} are an edge's ends? {advice}")


def _is_row_index(numbers: np.ndarray) -> bool:
    return numbers[0] in (0, 1) and bool((np.diff(numbers) > 0).all())


def weight_column(table: Table, end_columns: tuple[str, str]) -> str | None:
    """Returns the numeric column directly after the ends, or None. Raises if it may hold times instead.

    One more column may follow it, as the time does in KONECT's files.
    """
    names = list(table.columns)
    position = max(map(names.index, end_columns)) + 1
    following = [name for name in table.nonempty_columns() if name in names[position:]]
    if not following or following[0] != names[position] or _holds_words(table, names[position]):
        return None
    if position > 2 and len(following) > 1:  # an unusual layout, in which any of several columns could be the weight
        return None
    values = Cells(table, names[position]).numbers
    smallest, largest = values.min(), values.max()
    are_unix_times = smallest >= 1e8
    are_dates = smallest >= 1900_01_01 and largest <= 2100_01_01  # as YYYYMMDD
    are_years = smallest >= 1900 and largest <= 2100
    if are_unix_times or are_dates or are_years or len(following) > 2:
        advice = f"Give the weights' position from 0, as in dataset.weight={position}, or set dataset.weight=null."
        raise GasserError(f"{table.name} has no header, and the numbers after the ends may not be weights. {advice}")
    return names[position]


def _holds_words(table: Table, name: str) -> bool:
    cells = as_text(table.columns[name][:1000])
    is_word = matches(cells, r"\pL") & ~matches(cells, f"{_NUMBER}|{_ISO_TIME}")
    return is_word.sum() > (~blank(cells)).sum() / 2
