"""Finds the rows of a table that are not data: repeated headers, totals and notes.

For an edge table, `ids` are its distinct node ids, and `ends` is (2, rows): the index in `ids` of each row's source
and target. A heading is one cell of a header.

- Always dropped: repeats of the header in concatenated files, and the totals and closing notes that `totals` finds.
- Ambiguous rows could be data, so `dataset.comments` decides. Examples are `#ann,bob`, the header of a second table,
  and an outlier at a boundary, such as a title.

A suspect row is examined further, since its ids seem not to belong to the graph. It is an isolated node, or an edge
whose ids are missing or unconnected. A boundary is the start or end of a file, or a repeated header.
"""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading import totals
from gasser.reading.header import END_NAMES, NUMBER
from gasser.reading.headerless import COMMON_HEADING
from gasser.reading.keys import Keys, folded, listed
from gasser.reading.table import Table, as_text, blank, is_in, matches

log = logging.getLogger(__name__)

_LETTER = r"\pL"
_CAPITALISED = r"^(?-i:\p{Lu})"  # `matches` ignores letter case, and (?-i:) turns that off
# An id is an outlier if it is the only one that matches one of these patterns, or the only one that does not.
_ID_PATTERNS = (r"\d", _LETTER, " ", ":", _CAPITALISED, totals.STATISTIC)
_STARTS_WITH_HASH = r"^#[^!?/]*$"  # excludes Excel's errors, such as #REF!
_BOUNDARY_ROWS = 5  # titles and notes are searched for within this many rows of a file's start or end
_SAMPLE_SIZE = 1000  # rows that a suspect row is compared with
_MAX_HEADINGS = 10  # among ids with digits, up to this many ids without digits may be headings
_MAX_SHOWN_CHARACTERS = 40  # of a row, in a message


def find_in_edge_table(
    table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray, keys: Keys, node_ids: pa.Array | None
) -> list[int]:
    """Returns the rows to drop from an edge table. `node_ids` are the node table's ids, if there is one."""
    is_column_name = _is_column_name(ids, [*table.columns, *END_NAMES])
    column_name_rows = _rows_of_two_headings(is_column_name, ends).tolist()
    if not table.has_header:  # `headerless.check_first_row` decides about row 0
        column_name_rows = [row for row in column_name_rows if row > 0]

    subtotals, possible_subtotals = totals.subtotals(table, end_columns, ids, ends)
    if subtotals:
        log.warning("%s: left out subtotals, such as %r.", table.name, _format_row(table, subtotals[0]))

    commented_rows = _commented_edges(ids, ends, node_ids)
    # A second table may have been pasted below the first, under other column names.
    heading_like_rows = _rows_of_two_headings(_looks_like_heading(ids), ends)
    second_table_headers = _second_table_headers(table, heading_like_rows)
    ambiguous_rows = commented_rows + second_table_headers + possible_subtotals

    suspect_rows = np.setdiff1d(_suspect_edge_rows(ids, ends), subtotals)
    return subtotals + _rows_to_drop(table, end_columns, suspect_rows, column_name_rows, ambiguous_rows, keys)


def find_in_node_table(table: Table, id_column: str, isolated_rows: np.ndarray, keys: Keys) -> list[int]:
    """Returns the rows to drop from a node table. `isolated_rows` are the rows whose id occurs in no edge."""
    if not len(isolated_rows):
        return []
    if 0 in isolated_rows and table.may_start_with_header and keys.nodes_header is None:
        _check_first_row_is_a_node(table, id_column)
    ids = as_text(table.columns[id_column])
    is_column_name = _is_column_name(ids.take(isolated_rows), list(table.columns))
    # A node may happen to be named like a column, but a header would also contain the id column's heading.
    column_name_rows = [row for row in isolated_rows[is_column_name].tolist() if _has_cell(table, row, id_column)]
    looks_like_heading = _looks_like_heading(ids)[isolated_rows]
    ambiguous_rows = _second_table_headers(table, isolated_rows[looks_like_heading])
    ambiguous_rows += _ambiguous_node_rows(table, id_column, ids, isolated_rows)
    return _rows_to_drop(table, [id_column], isolated_rows, column_name_rows, ambiguous_rows, keys)


def _has_cell(table: Table, row: int, text: str) -> bool:
    return folded(text) in map(folded, table.row(row))


def _check_first_row_is_a_node(table: Table, id_column: str) -> None:
    """Raises if the first row looks like a header."""
    others = table.take_rows(np.arange(1, min(len(table), _SAMPLE_SIZE)))
    if _shares_text(table, 0, others):  # a header's cells would not recur below it
        return
    has_digits = matches(pa.array(table.row(0)), r"\d").any()
    if not has_digits or _has_outlier_id(table, 0, [id_column], others):
        advice = "If so, set dataset.nodes_header=true; if it is a node, dataset.nodes_header=false."
        raise table.error_at(np.array([0]), f"is {_format_row(table, 0)!r} the header? {advice}")


def _suspect_edge_rows(ids: pa.Array, ends: np.ndarray) -> np.ndarray:
    """Returns the rows that lack an id, and the rows with unconnected ids, such as `Exported by,Ann`.

    Such a row's source is text that occurs in no other row. Its target is a number, or also occurs in no other row.
    """
    sources, targets = ends
    row_counts = np.bincount(sources, minlength=len(ids))
    row_counts += np.bincount(targets[sources != targets], minlength=len(ids))
    is_in_one_row = row_counts == 1
    is_text = matches(ids, _LETTER) | matches(ids, r"^\(")  # "(12 rows)" may have been split into "(12" and "rows)"
    source_is_unique_text = (is_text & is_in_one_row)[sources]
    target_is_number_or_unique = (~is_text | is_in_one_row)[targets]
    has_unconnected_ids = source_is_unique_text & target_is_number_or_unique
    lacks_an_id = blank(ids)[ends].any(0)
    return np.flatnonzero(has_unconnected_ids | lacks_an_id)


def _commented_edges(ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None) -> list[int]:
    """Returns the rows that start with #.

    Returns [] if the #s seem to be hashtags: they occur in the node table, as targets, or in half of the rows.
    """
    sources, targets = ends
    has_hash = matches(ids, _STARTS_WITH_HASH)
    rows = np.flatnonzero(has_hash[sources])
    are_nodes = node_ids is not None and is_in(ids.filter(has_hash), node_ids).any()
    are_hashtags = are_nodes or has_hash[targets].any() or len(rows) >= len(sources) / 2
    return [] if are_hashtags else rows.tolist()


def _rows_of_two_headings(is_heading: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the rows in which both ids are headings. An id that has an edge to a non-heading is a node instead."""
    sources, targets = ends
    links_heading_to_node = is_heading[sources] != is_heading[targets]
    is_node = ~is_heading
    is_node[sources[links_heading_to_node]] = True
    is_node[targets[links_heading_to_node]] = True
    return np.flatnonzero(~is_node[sources] & ~is_node[targets])


def _looks_like_heading(ids: pa.Array) -> np.ndarray:
    """True for common column names such as user_id, and for a few ids without digits among many with digits."""
    has_no_digit = ~matches(ids, r"\d")
    are_few = has_no_digit.sum() <= min(_MAX_HEADINGS, len(ids) / 3)
    return matches(ids, COMMON_HEADING) | (has_no_digit & are_few)


def _second_table_headers(table: Table, rows: np.ndarray) -> list[int]:
    """Returns the `rows` that may be the header of a second table, pasted below the first.

    In such a row, no cell is a number, and no text cell recurs in its column.
    """
    if not table.has_header:  # a second table would have no header either
        return []
    others = _sample(table, without=rows)
    without_numbers = [row for row in rows[:_SAMPLE_SIZE].tolist() if not any(map(NUMBER.fullmatch, table.row(row)))]
    return [row for row in without_numbers if not _shares_text(table, row, others)]


def _ambiguous_node_rows(table: Table, id_column: str, ids: pa.Array, isolated_rows: np.ndarray) -> list[int]:
    """Returns the rows that start with #, unless some node that has edges also has an id that starts with #.

    Adds the last row if its id has no digit, and it is the only row whose other cells are all empty.
    """
    has_hash = matches(ids, _STARTS_WITH_HASH)
    real_node_has_hash = np.delete(has_hash, isolated_rows).any()
    rows = [] if real_node_has_hash else np.flatnonzero(has_hash).tolist()
    last = len(table) - 1
    last_id_has_no_digit = not any(map(str.isdigit, table.cell(id_column, last)))
    other_columns = [column for name, column in table.columns.items() if name != id_column]
    if last in isolated_rows and last_id_has_no_digit and len(other_columns) > 1:  # a single empty cell says too little
        has_only_an_id = np.all([blank(column) for column in other_columns], axis=0)
        if has_only_an_id[last] and has_only_an_id.sum() == 1:
            rows.append(last)
    return rows


def _is_column_name(ids: pa.Array, names: list[str]) -> np.ndarray:
    text_names = [name.lower() for name in names if not NUMBER.fullmatch(name)]
    return is_in(pc.utf8_lower(ids), pa.array(text_names, pa.string()))


def _rows_to_drop(
    table: Table,
    id_columns: list[str],
    suspect_rows: np.ndarray,
    column_name_rows: list[int],
    ambiguous_rows: list[int],
    keys: Keys,
) -> list[int]:
    """Returns the rows that are always dropped, and with comments=true the ambiguous rows too.

    `column_name_rows` have column names as their ids. Outliers at a boundary are added to the `ambiguous_rows` here.
    """
    repeated_headers = _repeated_headers(table, column_name_rows, keys)

    suspect_rows = np.setdiff1d(suspect_rows, column_name_rows)
    boundary_rows = np.intersect1d(suspect_rows, _rows_around_boundaries(table, repeated_headers))
    always_dropped = repeated_headers + totals.totals_and_notes(table, id_columns, suspect_rows, boundary_rows)

    is_from_graph_object = table.unit == "node"  # a networkx graph or a `Data`, whose nodes are all real
    if keys.comments is False or is_from_graph_object:
        ambiguous_rows = []
    else:
        outlier_rows = _outlier_rows(table, id_columns, boundary_rows, always_dropped)
        ambiguous_rows = sorted({*ambiguous_rows, *outlier_rows} - set(always_dropped))
    if ambiguous_rows and keys.comments is None:
        problem = f"{_format_row(table, ambiguous_rows[0])!r} is unlike the other rows."
        advice = "If it is data, set dataset.comments=false; if it is a note, dataset.comments=true."
        advice += " If it starts another table, move that to a file or a sheet of its own."
        raise table.error_at(np.array(ambiguous_rows), f"{problem} {advice}")

    dropped = always_dropped + ambiguous_rows
    if dropped:
        shown = listed([f"{table.unit} {table.lines[row]}: {_format_row(table, row)}" for row in dropped], limit=3)
        log.warning("%s: left out totals, a note or a second header: %s.", table.name, shown)
    return dropped


def _rows_around_boundaries(table: Table, repeated_headers: list[int]) -> np.ndarray:
    """Titles and notes occur near a boundary. Row -1 stands for the header, and row len(table) for the file's end."""
    boundaries = [-1, *repeated_headers, len(table)]
    offsets = np.arange(-_BOUNDARY_ROWS, _BOUNDARY_ROWS + 1)
    return np.add.outer(boundaries, offsets).ravel()  # may include rows outside the table


def _repeated_headers(table: Table, column_name_rows: list[int], keys: Keys) -> list[int]:
    """Returns the `column_name_rows` that equal the table's header. Raises if one differs, unless comments=false."""
    names = [name for name in table.columns if name not in table.unnamed]
    repeated = [row for row in column_name_rows if all(folded(table.cell(name, row)) == folded(name) for name in names)]
    differing = np.setdiff1d(column_name_rows, repeated)
    if len(differing) and keys.comments is not False:
        problem = f"the header {_format_row(table, differing[0])!r} differs from the first."
        advice = "Give joined files the same columns in the same order. If it is data, set dataset.comments=false."
        raise table.error_at(differing, f"{problem} {advice}")
    return repeated


def _outlier_rows(table: Table, id_columns: list[str], boundary_rows: np.ndarray, dropped: list[int]) -> list[int]:
    """Returns the `boundary_rows` that are unlike the others, with no data row between them and the boundary."""
    candidates = np.setdiff1d(boundary_rows, dropped)
    others = _sample(table, without=np.union1d(candidates, dropped))
    outliers = {row for row in candidates.tolist() if _has_outlier_id(table, row, id_columns, others)}
    outliers = {row for row in outliers if not _shares_text(table, row, others)}
    # Grow the set of non-data rows from the boundaries, one row a step.
    # Row -1 stands for the header, and row len(table) for the end of the file.
    not_data = {*dropped, len(table)}
    if table.has_header:
        not_data.add(-1)
    for _ in range(_BOUNDARY_ROWS):
        not_data |= {row for row in outliers if row - 1 in not_data or row + 1 in not_data}
    return sorted(outliers & not_data)


def _sample(table: Table, without: np.ndarray) -> Table:
    rows = np.arange(0, len(table), 1 + len(table) // _SAMPLE_SIZE)
    return table.take_rows(np.setdiff1d(rows, without))


def _has_outlier_id(table: Table, row: int, id_columns: list[str], others: Table) -> bool:
    """Whether the row's first id has a letter, and one of its ids is an outlier among the `others`."""
    first_id = table.cell(id_columns[0], row)
    if len(others) < 2 or not _cell_matches(first_id, _LETTER):
        return False
    for name in id_columns:
        row_id = table.cell(name, row)
        if row_id and _is_outlier(row_id, as_text(others.columns[name])):
            return True
    return False


def _is_outlier(row_id: str, other_ids: pa.Array) -> bool:
    for pattern in _ID_PATTERNS:
        differs_from_row = matches(other_ids, pattern) != _cell_matches(row_id, pattern)
        if differs_from_row.all():
            return True
    return False


def _cell_matches(cell: str, pattern: str) -> bool:
    return bool(matches(pa.array([cell]), pattern)[0])


def _shares_text(table: Table, row: int, others: Table) -> bool:
    """Whether one of this row's cells has a letter and recurs in its column, as when nodes share a class or a city."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if any(map(str.isalpha, cell)) and cell in as_text(others.columns[name]).to_pylist():
            return True
    return False


def _format_row(table: Table, row: int) -> str:
    return ", ".join(filter(None, table.row(row)))[:_MAX_SHOWN_CHARACTERS]
