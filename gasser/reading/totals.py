"""Finds the rows of a table that hold totals of the other rows, or a closing note.

A total row usually has a caption, such as "Total" or "Mean". One without a caption is recognised by its sums alone.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gasser.reading.columns.cells import Cells
from gasser.reading.table import Table, as_text, blank, matches

_AVERAGES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_TOTAL_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_AVERAGES})"
_TOTAL_ALONE = rf"^{_TOTAL_WORDS}( \(.*\))?:?$"  # "Total" or "Sum (EUR):"
_TOTAL_LAST = r"^.* (sub)?total:?$"  # "North total"
_TOTAL_FIRST = r"^total \w+:?$"  # "Total sales"
TOTAL = f"{_TOTAL_ALONE}|{_TOTAL_LAST}|{_TOTAL_FIRST}"
_STARTS_WITH_TOTAL_WORD = rf"^{_TOTAL_WORDS} .*"  # "Sum of all payments"
_SUBTOTAL = rf"^(sub[ -]?)?({_SUMS}):?$"  # the target in a pivot table's row "ann,Total,3"
_STANDARD_DEVIATION = r"st(andard|d)?\.? ?dev\w*|std"
# The caption of any summary row. `non_data_rows` uses it to find ids that are unlike the others.
STATISTIC = rf"^({_TOTAL_WORDS}|min(imum)?|max(imum)?|{_STANDARD_DEVIATION})\b"
_CLOSING_LINE = r"[-=_*`]{3}|\(\d+ rows?\)"  # "---", or the "(12 rows)" that a database prints
_LAST_ROWS = 5  # closing notes and totals without a caption are searched for in this many final rows
_MAX_CANDIDATES = 1000  # rows that are tested; the last ones, since totals follow their data
_SAMPLE_ROWS = 100
_MAX_WORDS_IN_ID = 3
_MAX_SHARE_WITH_SPACES = 0.1  # if at most this share of ids contain a space, a cell of several words is a note
_MIN_SUM_RATIO = 2  # a total without a caption must be more than this many times the largest of its terms
_MIN_TERMS = 3  # a sum or a count of fewer values would match too often by chance
_SUM_TOLERANCE = 1e-3  # relative, since a file's numbers may be rounded
_AVERAGE_TOLERANCE = 0.01


def totals_and_notes(
    table: Table, id_columns: list[str], suspect_rows: np.ndarray, boundary_rows: np.ndarray
) -> list[int]:
    """Returns the rows that hold totals or a note.

    Only the `suspect_rows` are tested: rows whose ids suggest that they are not part of the graph. `boundary_rows`
    are those of them near the start or end of a file.
    """
    # In a node table, which has one id column, the sources and the targets are the same.
    source_ids = as_text(table.columns[id_columns[0]].take(suspect_rows))
    target_ids = as_text(table.columns[id_columns[-1]].take(suspect_rows))
    lacks_an_id = blank(source_ids) | blank(target_ids)
    possible_totals = suspect_rows[lacks_an_id | matches(source_ids, TOTAL)]
    candidates = np.union1d(possible_totals, boundary_rows)[-_MAX_CANDIDATES:].tolist()
    dropped = _captioned_totals(table, candidates, id_columns)
    tail_start = max(len(table) - _LAST_ROWS, 1)  # the first row is never a closing note
    last_rows = [row for row in candidates if row >= tail_start and row not in dropped]
    for row in last_rows:
        if _is_note(table, row, id_columns[0]) or _sums_all_above(table, row, id_columns):
            dropped.append(row)
    return dropped


def _captioned_totals(table: Table, candidates: list[int], id_columns: list[str]) -> list[int]:
    """Returns the candidates that have a total's caption, and either lack an id or have numbers that add up."""
    certain, uncertain = [], []
    for row in candidates:
        ids = [table.cell(name, row) for name in id_columns]
        first_cell = _filled_cells(table, row)[0]
        if not all(ids) and re.match(f"{TOTAL}|{_STARTS_WITH_TOTAL_WORD}", first_cell, re.IGNORECASE):
            certain.append(row)
        elif re.match(TOTAL, ids[0], re.IGNORECASE):
            uncertain.append(row)  # "Total" may also be a node's name, so the numbers must confirm it
    return certain + [row for row in uncertain if _holds_totals(table, row, id_columns, certain + uncertain)]


def subtotals(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> tuple[list[int], list[int]]:
    """Finds a pivot table's rows such as `ann,Total,3`. `ends` is (2, rows), with indices into `ids`.

    Returns the rows as (certain, doubtful):
    - They are certain if each holds the sum of its source's other rows.
    - They are doubtful if the sums do not match, but most sources have such a row.
    - In any other case, "Total" is a node, and both lists are empty.
    """
    sources, targets = ends
    is_total = matches(ids, _SUBTOTAL)[targets]
    rows = np.flatnonzero(is_total)
    if not len(rows):
        return [], []
    for values in _number_columns(table, int(rows[0]), end_columns):
        sums = np.bincount(sources[~is_total], np.nan_to_num(values[~is_total]), minlength=len(ids))
        is_constant = np.all(values == values[0])  # a source's only edge would then equal its sum by chance
        if not is_constant and np.allclose(sums[sources[rows]], values[rows], rtol=_SUM_TOLERANCE):
            return rows.tolist(), []
    most_sources_have_one = len(rows) > max(1, len(np.unique(sources)) / 2)
    doubtful = rows.tolist() if most_sources_have_one else []
    return [], doubtful


def _filled_cells(table: Table, row: int) -> list[str]:
    return [cell for cell in table.row(row) if cell] or [""]


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """Whether the row is a closing line such as ---, or its only cell is a phrase that is unlike an id."""
    if len(table.columns) < 2:
        return False
    cells = _filled_cells(table, row)
    text = " ".join(cells)
    if len(cells) > 1:  # a space-separated file splits "(12 rows)" into two cells
        return text.startswith("(") and bool(re.match(_CLOSING_LINE, text))
    if " " not in text:
        return bool(re.match(_CLOSING_LINE, text))
    ids_above = as_text(table.columns[id_column][: min(row, _SAMPLE_ROWS)])
    ids_rarely_have_spaces = matches(ids_above, " ").mean() <= _MAX_SHARE_WITH_SPACES
    return ids_rarely_have_spaces or len(text.split()) > _MAX_WORDS_IN_ID


def _number_columns(table: Table, row: int, id_columns: list[str]) -> Iterator[np.ndarray]:
    """Yields the values of each named column, other than the `id_columns`, in which this row has a number."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if name not in (*id_columns, *table.unnamed) and re.search(r"\d", cell):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, id_columns: list[str], total_rows: list[int]) -> bool:
    """Whether the cells of a row with a caption such as "Total" confirm that the row is a total.

    Most of its numbers must equal the sum, count or average of their column: either of all data rows (a grand total),
    or of the rows since the previous total (a subtotal). `total_rows` are all rows with such a caption.
    """
    # Only the first id column holds the caption. A second one may hold a count of the rows.
    columns = list(_number_columns(table, row, id_columns[:1]))
    if not columns:
        return _is_empty_total(table, row, id_columns)
    caption = table.cell(id_columns[0], row)
    section_start = max((other + 1 for other in total_rows if other < row), default=0)
    # A single number can match a mean or median by chance. So an average needs its caption, or several numbers.
    may_be_average = bool(re.match(_AVERAGES, caption, re.IGNORECASE)) or len(columns) > 1
    is_aggregate = []
    for values in columns:
        is_grand_total = _is_aggregate(values[row], np.delete(values, total_rows), may_be_average)
        is_subtotal = _is_aggregate(values[row], values[section_start:row], may_be_average)
        is_aggregate.append(is_grand_total or is_subtotal)
    return sum(is_aggregate) > len(columns) / 2


def _is_empty_total(table: Table, row: int, id_columns: list[str]) -> bool:
    """Whether the row holds only a caption such as "Total", as happens when its formulas were never computed."""
    caption = table.cell(id_columns[0], row)
    has_other_text = any(re.search(r"\w", cell) for cell in _filled_cells(table, row) if cell != caption)
    if has_other_text:
        return False
    has_uncomputed_formulas = any(table.lines[row] in lines for lines in table.uncomputed.values())
    # In a node table of one or two columns, an empty row may well be a node named "Total".
    is_narrow_node_table = len(id_columns) == 1 and len(table.columns) <= 2
    return has_uncomputed_formulas or not is_narrow_node_table


def _is_aggregate(number: float, values: np.ndarray, may_be_average: bool) -> bool:
    """Whether the number is the values' count or sum, or with `may_be_average` their mean or median."""
    observed = values[~np.isnan(values)]
    is_count = number >= _MIN_TERMS and number in (len(values), len(observed))
    if is_count:
        return True
    if not len(observed):
        return False
    if np.isclose(observed.sum(), number, rtol=_SUM_TOLERANCE):
        return True
    if not may_be_average:
        return False
    return bool(np.isclose([observed.mean(), np.median(observed)], number, rtol=_AVERAGE_TOLERANCE).any())


def _sums_all_above(table: Table, row: int, id_columns: list[str]) -> bool:
    """Whether each of the row's numbers is the sum of the cells above it. One sum must be too large for chance."""
    has_clear_sum = False
    for values in _number_columns(table, row, id_columns):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=_SUM_TOLERANCE):
            return False
        is_far_larger_than_each = abs(values[row]) > _MIN_SUM_RATIO * np.abs(above).max()
        if is_far_larger_than_each and np.count_nonzero(above) >= _MIN_TERMS:
            has_clear_sum = True
    return has_clear_sum
