"""Finds the rows of a table that hold totals of the other rows, or a closing note."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gasser.reading.columns.cells import Cells
from gasser.reading.table import Table, as_text, blank, matches

_AVERAGES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_TOTAL_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_AVERAGES})"
TOTAL = (
    rf"^{_TOTAL_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$|^total \w+:?$"  # "Sum (EUR):", "North total" or "Total sales"
)
STATISTIC = rf"^({_TOTAL_WORDS}|min(imum)?|max(imum)?|st(andard|d)?\.? ?dev\w*|std)\b"
_CLOSING_LINE = r"[-=_*`]{3}|\(\d+ rows?\)"  # "---", or the "(12 rows)" that a database prints
_LAST_ROWS = 5  # closing notes and unnamed totals are searched for in this many final rows
_MAX_SUSPECTS = 1000


def totals_and_notes(
    table: Table, id_columns: list[str], unlinked: np.ndarray, near_a_boundary: np.ndarray
) -> list[int]:
    """Returns the rows that hold totals or a note.

    Only `unlinked` rows, whose ids take no part in the rest of the graph, are tested. `near_a_boundary` is the subset
    of those near the start or end of a file.
    """
    first_ids = as_text(table.columns[id_columns[0]].take(unlinked))
    last_ids = as_text(table.columns[id_columns[-1]].take(unlinked))
    possible_totals = unlinked[matches(first_ids, f"^$|{TOTAL}") | blank(last_ids)]
    suspects = np.union1d(possible_totals, near_a_boundary)[-_MAX_SUSPECTS:].tolist()
    dropped = _named_totals(table, suspects, id_columns)
    last_rows = [row for row in suspects if row >= max(len(table) - _LAST_ROWS, 1) and row not in dropped]
    for row in last_rows:
        if _is_note(table, row, id_columns[0]) or _sums_all_above(table, row, id_columns):
            dropped.append(row)
    return dropped


def _named_totals(table: Table, suspects: list[int], id_columns: list[str]) -> list[int]:
    certain, uncertain = [], []
    for row in suspects:
        ids = [table.cell(name, row) for name in id_columns]
        if "" in ids and re.match(rf"{TOTAL}|{_TOTAL_WORDS} ", _filled_cells(table, row)[0], re.IGNORECASE):
            certain.append(row)
        elif re.match(TOTAL, ids[0], re.IGNORECASE):
            uncertain.append(row)  # "Total" may also be a node's name, so the numbers must confirm it
    return certain + [row for row in uncertain if _holds_totals(table, row, id_columns, certain + uncertain)]


def subtotals(table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray) -> tuple[list[int], list[int]]:
    """Finds a pivot table's rows such as `ann,Total,3`. `ends` is (2, rows), with indices into `ids`.

    Returns the certain ones, which each sum their source's other rows, and the doubtful ones, which do not although
    most sources have one. Otherwise "Total" is a node.
    """
    sources, targets = ends
    is_total = matches(ids, rf"^(sub[ -]?)?({_SUMS}):?$")[targets]
    rows = np.flatnonzero(is_total)
    if not len(rows):
        return [], []
    for values in _number_columns(table, int(rows[0]), end_columns):
        sums = np.bincount(sources[~is_total], np.nan_to_num(values[~is_total]), minlength=len(ids))
        is_constant = np.all(values == values[0])  # a source's only edge would then equal its sum by chance
        if not is_constant and np.allclose(sums[sources[rows]], values[rows], rtol=1e-3):
            return rows.tolist(), []
    most_sources_have_one = len(rows) > max(1, len(np.unique(sources)) / 2)
    return [], rows.tolist() if most_sources_have_one else []


def _filled_cells(table: Table, row: int) -> list[str]:
    return [cell for cell in table.row(row) if cell] or [""]


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """Whether the row is a closing line such as ---, or a single phrase that is long or follows one-word ids."""
    note, *others = _filled_cells(table, row)
    # A note fills one cell, except that a space-separated file splits "(12 rows)" into two.
    if len(table.columns) < 2 or (others and not note.startswith("(")):
        return False
    if others or " " not in note:
        return bool(re.match(_CLOSING_LINE, " ".join([note, *others])))
    ids_above = as_text(table.columns[id_column][: min(row, 100)])
    return len(note.split()) > 3 or matches(ids_above, " ").mean() <= 0.1


def _number_columns(table: Table, row: int, id_columns: list[str]) -> Iterator[np.ndarray]:
    """Yields the values of each named column, other than the `id_columns`, in which this row has a number."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if name not in (*id_columns, *table.unnamed) and re.search(r"\d", cell):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, id_columns: list[str], total_rows: list[int]) -> bool:
    """Whether most of the row's numbers aggregate their columns, over all rows or since the previous total row."""
    name = table.cell(id_columns[0], row)
    columns = list(_number_columns(table, row, id_columns[:1]))
    if not columns:  # formulas that were never computed leave the row empty
        is_empty = not any(re.search(r"\w", cell) for cell in _filled_cells(table, row) if cell != name)
        has_formulas = any(table.lines[row] in lines for lines in table.uncomputed.values())
        # In a node table of one or two columns, an empty row may well be a node named "Total".
        is_narrow_node_table = len(id_columns) == 1 and len(table.columns) <= 2
        return is_empty and (has_formulas or not is_narrow_node_table)
    section_start = max((other + 1 for other in total_rows if other < row), default=0)
    may_be_average = bool(re.match(_AVERAGES, name, re.IGNORECASE)) or len(columns) > 1
    is_aggregate = []
    for values in columns:
        is_grand_total = _is_aggregate(values[row], np.delete(values, total_rows), may_be_average)
        is_aggregate.append(is_grand_total or _is_aggregate(values[row], values[section_start:row], may_be_average))
    return sum(is_aggregate) > len(columns) / 2


def _is_aggregate(number: float, values: np.ndarray, may_be_average: bool) -> bool:
    """Whether the number is the values' count or sum, or with `may_be_average` their mean or median."""
    observed = values[~np.isnan(values)]
    is_count = number > 2 and number in (len(values), len(observed))  # 1 or 2 would match too often by chance
    if is_count or not len(observed):
        return is_count
    if np.isclose(observed.sum(), number, rtol=1e-3):
        return True
    return may_be_average and bool(np.isclose([observed.mean(), np.median(observed)], number, rtol=0.01).any())


def _sums_all_above(table: Table, row: int, id_columns: list[str]) -> bool:
    """Whether each of the row's numbers is the sum of those above it, and one is too large to be a coincidence."""
    has_clear_sum = False
    for values in _number_columns(table, row, id_columns):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=1e-3):
            return False
        if np.count_nonzero(above) > 2 and abs(values[row]) > 2 * np.abs(above).max():
            has_clear_sum = True
    return has_clear_sum
