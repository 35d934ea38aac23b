"""Checks how to read a table that lacks the usual `source` and `target` header.

It may start with an unrecognised header, or have its nodes in columns other than the first two.
`ids` are the table's distinct node ids, and `ends` is (2, rows): the index in `ids` of each row's source and target.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.header import END_NAMES, MATRIX_ADVICE, NUMBER, TableSpec
from gasser.reading.table import Table, as_text, blank, is_in, matches

NEIGHBOURS_ADVICE = "If a row lists a node's neighbours, set dataset.layout=adjacency_list."

# Typical names of a column of nodes, such as user_id, node1 or sender.
COMMON_HEADING = (
    r"^(.*[ _.]id|id|name|label|(id|node)[ _]?[12ab]?|(user|item)[12]?|friend|follow(er|ee)|sender|receiver|calle[re])$"
)
_NUMBER = f"^{NUMBER.pattern}$"
_NUMERIC_HEADING = re.compile(r"0|20\d\d")  # pandas's name for an unnamed column of counts, or a year
_HASH_OR_NUMBER = r"[\da-fA-F-]{8,}|\d+"
_HAND_TYPED_ROWS = 10  # a table with at most this many rows is assumed to be typed by hand, and not exported
_MAX_OTHER_COLUMNS = 3  # besides source and target. With more, a nearly square table may be a matrix.
_MIN_STATED_NODES = 3  # a smaller number in the first row is more likely an id than a count of the nodes
_MAX_COUNT_DIGITS = 19  # those of a 64-bit integer
_MIN_NODES_IN_THIRD_COLUMN = 20  # with fewer distinct values, such as ratings, it may overlap the ids by chance
_MIN_OVERLAP = 0.25  # between two columns' distinct values, for both to hold nodes
_MIN_DISTINCT_TIMES = 20
_MAX_EDGE_INDEX_ROWS = 4  # the columns' numbers, the sources, the targets and the weights
_MIN_EDGE_INDEX_COLUMNS = 10
_SAMPLE_EDGES = 10_000
_SAMPLE_CELLS = 1000
_FRACTION = r"^\d*[.,]\d*[1-9]"
_ISO_TIME = r"^\d{4}-\d\d-\d\dT"


def check_first_row(
    table: Table, ids: pa.Array, ends: np.ndarray, node_table_ids: pa.Array | None, spec: TableSpec
) -> None:
    """Raises if the first row looks like a header, or like the counts of nodes and edges, rather than an edge."""
    row = [table.cell(name, 0) for name in table.columns]
    first_row_ids = ids.take(ends[:, 0])

    # A heading such as "source" shows a header. So does the empty heading of pandas's index column, as in ",a,b".
    has_known_heading = any(cell.casefold() in END_NAMES for cell in first_row_ids.tolist())
    has_index_heading = row[0] == "" and len(row) > 2  # with only two cells, it is an edge that lacks its source
    if has_known_heading or has_index_heading:
        raise spec.missing_columns_error(table.name, [row])

    # A row of numbers may number the columns, or count the nodes and edges.
    may_be_column_numbers = _may_be_column_numbers(table, row, ends)
    is_counts_row = _is_counts_row(row, num_edges=len(table) - 1, num_ids=len(ids))
    if matches(first_row_ids, _NUMBER).all() and (may_be_column_numbers or is_counts_row):
        advice = "If that counts the nodes and edges, or numbers the columns as pandas does, set dataset.header=true"
        raise GasserError(f"{table.name} starts with {' '.join(row)!r}. {advice}; if an edge, dataset.header=false.")

    # The first row is an edge if its ids occur elsewhere. If they do not, it is judged by their spelling.
    are_in_node_table = node_table_ids is not None and is_in(first_row_ids, node_table_ids).all()
    if are_in_node_table or _first_row_ids_recur(ends):
        return
    other_ids = ids.take(np.delete(np.arange(len(ids)), ends[:, 0]))
    if not _first_row_looks_like_edge(table, row, first_row_ids, other_ids):
        raise spec.missing_columns_error(table.name, [row])


def _first_row_ids_recur(ends: np.ndarray) -> bool:
    # Copies of the first row are ignored, since concatenated files repeat their header.
    differs_from_first = (ends != ends[:, :1]).any(0)
    return bool(np.isin(ends[:, differs_from_first], ends[:, 0]).any())


def _first_row_looks_like_edge(table: Table, row: list[str], first_row_ids: pa.Array, other_ids: pa.Array) -> bool:
    other_is_number = matches(other_ids, _NUMBER)
    has_others = len(other_ids) > 0
    if matches(first_row_ids, _NUMBER).all():
        is_pandas_default_header = first_row_ids.tolist() == ["0", "1"] and has_others and not other_is_number.any()
        return not is_pandas_default_header
    is_text_above_numbers = has_others and other_is_number.all()
    if is_text_above_numbers or matches(first_row_ids, COMMON_HEADING).any():
        return False
    # The only row of a CSV or Excel file is more likely a header with no data.
    is_lone_edge = len(table) == 1 and not table.from_spreadsheet
    has_weight = any(NUMBER.fullmatch(cell) and not _NUMERIC_HEADING.fullmatch(cell) for cell in row[2:])
    if is_lone_edge or has_weight:
        return True
    if _are_numbered_headings(first_row_ids, other_ids, len(table)):
        return False
    return _share_a_stem(first_row_ids, other_ids)


def _are_numbered_headings(first_row_ids: pa.Array, other_ids: pa.Array, num_rows: int) -> bool:
    """Whether the first row is a header such as P1,P2. In a short table typed by hand, that may be a real edge."""
    are_numbered_1_and_2 = matches(first_row_ids[:1], r"\D1$").all() and matches(first_row_ids[1:], r"\D2$").all()
    if not are_numbered_1_and_2:
        return False
    is_exported = num_rows > _HAND_TYPED_ROWS
    ids_are_zero_padded = bool(matches(other_ids, r"\D0\d").any())  # the node P1 would then be written P01
    return is_exported or ids_are_zero_padded


def _share_a_stem(first_row_ids: pa.Array, other_ids: pa.Array) -> bool:
    """Whether the first row's ids differ from other ids only in a number, as u7 does from u12."""
    first_stems = pc.replace_substring_regex(first_row_ids, _HASH_OR_NUMBER, "0")
    other_stems = pc.replace_substring_regex(other_ids, _HASH_OR_NUMBER, "0")
    return bool(is_in(other_stems, first_stems).any())


def _is_counts_row(row: list[str], num_edges: int, num_ids: int) -> bool:
    """Whether the row states the graph's size, as "nodes edges" or as a matrix's "rows columns entries"."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) <= _MAX_COUNT_DIGITS]
    if len(counts) < 2:
        return False
    stated_nodes, stated_edges = counts[0], counts[-1]
    num_nodes = num_ids - 2  # the row's own first two cells were read as ids
    if stated_nodes < max(num_nodes, _MIN_STATED_NODES):
        return False
    return stated_edges in (num_edges, num_edges / 2, 2 * num_edges)  # an undirected edge may count once or twice


def _may_be_column_numbers(table: Table, row: list[str], ends: np.ndarray) -> bool:
    """Whether the first row may be the header 0,1 or 0,1,2 that pandas writes, and taking it for an edge matters."""
    is_0_1_2 = row == [str(position) for position in range(len(row))]
    may_be_exported = table.from_spreadsheet and len(table) > _HAND_TYPED_ROWS
    if not (is_0_1_2 and may_be_exported):
        return False
    has_weight = len(row) > 2
    joins_0_and_1 = np.isin(ends, ends[:, 0]).all(0) & (ends[0] != ends[1])
    edge_recurs = np.count_nonzero(joins_0_and_1) > 1  # both readings then give the same edges
    return has_weight or not edge_recurs


def check_other_columns(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Raises if the first two columns were assumed to be source and target, but other columns could be instead."""
    other_names = [name for name in table.nonempty_columns() if name not in (*end_columns, *table.unnamed)]
    if not other_names:
        return
    is_about_square = abs(len(table) - len(table.columns)) <= 1
    if is_about_square and len(other_names) > _MAX_OTHER_COLUMNS:
        raise GasserError(f"{table.name} is about square. {MATRIX_ADVICE} If it lists edges, set dataset.layout=edges.")

    if len(table) <= _MAX_EDGE_INDEX_ROWS and len(table.columns) >= _MIN_EDGE_INDEX_COLUMNS and not table.has_header:
        advice = "If so, transpose it; if each row is an edge, set dataset.layout=edges."
        raise GasserError(f"{table.name}: is each column an edge, as in an edge_index? {advice} {NEIGHBOURS_ADVICE}")

    sources, targets = ends
    third_column = as_text(table.columns[other_names[0]])
    has_unique_sources = len(table) > 1 and np.bincount(sources).max() == 1
    columns_share_ids = np.isin(sources[:_SAMPLE_EDGES], targets).any()
    ends_are_in_doubt = not table.has_header or not columns_share_ids

    # Each of these layouts would put nodes in a later column.
    has_other_text_column = ends_are_in_doubt and any(_is_mostly_text(table, name) for name in other_names)
    has_row_index = has_unique_sources and _starts_with_row_index(table, end_columns[0], third_column)
    lists_neighbours = has_unique_sources and _lists_neighbours(third_column, ids)
    holds_triples = not columns_share_ids and _holds_triples(targets, third_column, ids)
    partner = _partner_of_third_column(third_column, ids, ends)
    if not (has_other_text_column or has_row_index or lists_neighbours or holds_triples or partner is not None):
        return

    likely_source = 1 if has_row_index or partner == 1 else 0
    advice = f"Give their positions from 0, as in dataset.source={likely_source} dataset.target=2."
    advice += " If the first two, set dataset.layout=edges."
    # An adjacency list has one row for each source. But three columns of text are more likely "ann,likes,bob".
    may_be_text_triples = has_other_text_column and len(table.columns) == 3
    if has_unique_sources and not may_be_text_triples:
        advice += f" {NEIGHBOURS_ADVICE}"
    first_row = [table.cell(name, 0) for name in table.columns]
    raise GasserError(f"{table.name}: which two of {first_row[:10]} are an edge's ends? {advice}")


def _starts_with_row_index(table: Table, first_name: str, third_column: pa.Array) -> bool:
    """Whether the rows are like "0,ann,bob" and "1,ann,cy". Fractions in the third column would be weights instead."""
    numbers = Cells(table, first_name).numbers
    counts_up = numbers[0] in (0, 1) and bool((np.diff(numbers) > 0).all())
    return counts_up and not matches(third_column, _FRACTION).any()


def _lists_neighbours(third_column: pa.Array, ids: pa.Array) -> bool:
    """Whether the rows are like "ann,bob,cy": most third cells are either a node or empty."""
    return (is_in(third_column, ids) | blank(third_column)).mean() > 0.5


def _holds_triples(second_column: np.ndarray, third_column: pa.Array, ids: pa.Array) -> bool:
    """Whether the rows are like "1,cites,2": most third cells are nodes, and the second column has fewer values."""
    return is_in(third_column, ids).mean() > 0.5 and len(np.unique(second_column)) < len(third_column.unique())


def _partner_of_third_column(third_column: pa.Array, ids: pa.Array, ends: np.ndarray) -> int | None:
    """Returns 0 or 1 if the third column shares far more ids with that column than the first two do with each other.

    It is 1 for rows like "time,u,v", and 0 for "head,relation,tail".
    """
    if not is_in(third_column[:_SAMPLE_CELLS], ids).any():  # a quick test, which rules out most weights
        return None
    third_values = third_column.unique()
    if len(third_values) < _MIN_NODES_IN_THIRD_COLUMN:
        return None
    first_values, second_values = ids_by_side(ids, ends)
    overlaps = [jaccard(first_values, third_values), jaccard(second_values, third_values)]
    min_overlap = max(_MIN_OVERLAP, 2 * jaccard(first_values, second_values))
    return int(np.argmax(overlaps)) if max(overlaps) > min_overlap else None


def ids_by_side(ids: pa.Array, ends: np.ndarray) -> list[pa.Array]:
    """Returns the distinct sources and the distinct targets."""
    return [ids.take(np.flatnonzero(np.bincount(side))) for side in ends]


def jaccard(first: pa.Array, second: pa.Array) -> float:
    """The size of the intersection of two sets of values, over the size of their union."""
    num_shared = int(is_in(first, second).sum())
    return num_shared / (len(first) + len(second) - num_shared)


def weight_column(table: Table, end_columns: tuple[str, str]) -> str | None:
    """Returns the numeric column directly after the source and target, or None.

    Raises if that column may hold times or codes rather than weights, or if too many columns follow it to be sure.
    """
    names = list(table.columns)
    position = max(map(names.index, end_columns)) + 1
    following = [name for name in table.nonempty_columns() if name in names[position:]]
    if not following or following[0] != names[position] or _is_mostly_text(table, names[position]):
        return None
    num_after_weight = len(following) - 1
    ends_are_first_two = position == 2
    if num_after_weight > 0 and not ends_are_first_two:
        return None  # in such an unusual layout, any column could be the weight, so none is taken
    values = Cells(table, names[position]).numbers
    has_too_many_columns = num_after_weight > 1  # one is allowed, since KONECT's files put a time after the weight
    if _may_be_times_or_codes(values) or has_too_many_columns:
        advice = f"Give the weights' position from 0, as in dataset.weight={position}, or set dataset.weight=null."
        if (values == 0).any():
            advice += " If 0 means that the pair is no edge, give the position: a row of weight 0 is left out."
        raise GasserError(f"{table.name} has no header, and the numbers after the ends may not be weights. {advice}")
    return names[position]


def _may_be_times_or_codes(values: np.ndarray) -> bool:
    # With a missing value, both extremes are NaN, so the result is False. The reader of weights reports the gap.
    smallest, largest = values.min(), values.max()
    are_unix_times = smallest >= 1e8
    are_dates = smallest >= 1900_01_01 and largest <= 2100_01_01  # as YYYYMMDD
    are_years = smallest >= 1900 and largest <= 2100
    are_integers = (values % 1 == 0).all()
    count_from_zero = are_integers and smallest == 0  # as the codes of relations do; a weight of 0 would lose the edge
    steps = np.diff(values)
    increase_like_times = are_integers and (steps >= 0).all() and np.count_nonzero(steps) >= _MIN_DISTINCT_TIMES
    return bool(are_unix_times or are_dates or are_years or count_from_zero or increase_like_times)


def _is_mostly_text(table: Table, name: str) -> bool:
    cells = as_text(table.columns[name][:_SAMPLE_CELLS])
    has_letter = matches(cells, r"\pL")
    is_text = has_letter & ~matches(cells, f"{_NUMBER}|{_ISO_TIME}")
    return is_text.sum() > (~blank(cells)).sum() / 2
