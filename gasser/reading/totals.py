"""Finds the rows that hold the totals of the others, or a closing note."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gasser.reading.columns.cells import Cells
from gasser.reading.table import Table, as_text, blank, matches

_AVERAGES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_AVERAGES})"
TOTAL = rf"^{_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$|^total \w+:?$"  # "Sum (EUR):", "North total" or "Total sales"
STATISTIC = rf"^({_WORDS}|min(imum)?|max(imum)?|st(andard|d)?\.? ?dev\w*|std)\b"
_CLOSING_LINE = r"[-=_*`]{3}|\(\d+ rows?\)"  # "---", or the "(12 rows)" that a database prints
_LAST_ROWS = 5  # in which a closing note, or totals without a name, may stand
_MOST_SUSPECTS = 1000


def totals_and_notes(table: Table, id_columns: list[str], unlinked: np.ndarray, near_an_end: np.ndarray) -> list[int]:
    """Those of the `unlinked` rows that hold totals or a note. `near_an_end` are those near a file's start or end."""
    first_ids = as_text(table.columns[id_columns[0]].take(unlinked))
    last_ids = as_text(table.columns[id_columns[-1]].take(unlinked))
    like_totals = unlinked[matches(first_ids, f"^$|{TOTAL}") | blank(last_ids)]
    suspects = np.union1d(like_totals, near_an_end)[-_MOST_SUSPECTS:].tolist()
    found, named_total = [], []
    for row in suspects:
        ids = [table.cell(name, row) for name in id_columns]
        if "" in ids and re.match(rf"{TOTAL}|{_WORDS} ", _filled_cells(table, row)[0], re.IGNORECASE):
            found.append(row)
        elif re.match(TOTAL, ids[0], re.IGNORECASE):
            named_total.append(row)  # which may also be a node's name
    found += [row for row in named_total if _holds_totals(table, row, id_columns, named_total + found)]
    for row in suspects:
        is_closing = row >= max(len(table) - _LAST_ROWS, 1) and row not in found
        if is_closing and (_is_note(table, row, id_columns[0]) or _sums_all_above(table, row, id_columns)):
            found.append(row)
    return found


def subtotals(ids: pa.Array, ends: np.ndarray) -> list[int]:
    """The rows such as a pivot table's `ann,Total,3`, if most sources have one."""
    sources, targets = ends
    rows = np.flatnonzero(matches(ids, rf"^(sub[ -]?)?({_SUMS}):?$")[targets])
    return rows.tolist() if len(rows) > 1 and len(rows) > len(np.unique(sources)) / 2 else []


def _filled_cells(table: Table, row: int) -> list[str]:
    return [cell for cell in table.row(row) if cell] or [""]


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """Whether the row is a closing line such as ---, or a lone phrase that is long or stands below ids of one word."""
    note, *others = _filled_cells(table, row)
    if len(table.columns) < 2 or (others and not note.startswith("(")):  # a space as separator splits "(12 rows)"
        return False
    if others or " " not in note:
        return bool(re.match(_CLOSING_LINE, " ".join([note, *others])))
    ids_above = as_text(table.columns[id_column][: min(row, 100)])
    return len(note.split()) > 3 or matches(ids_above, " ").mean() <= 0.1


def _number_columns(table: Table, row: int, id_columns: list[str]) -> Iterator[np.ndarray]:
    """The values of each named column in which this row has a number, other than the `id_columns`."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if name not in (*id_columns, *table.unnamed) and re.search(r"\d", cell):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, id_columns: list[str], total_rows: list[int]) -> bool:
    """Whether most of the row's numbers sum up their columns: all the rows, or those since the last of `total_rows`."""
    name = table.cell(id_columns[0], row)
    columns = list(_number_columns(table, row, id_columns[:1]))
    if not columns:  # formulas that were never computed leave the row empty
        is_empty = not any(re.search(r"\w", cell) for cell in _filled_cells(table, row) if cell != name)
        has_formulas = any(table.lines[row] in lines for lines in table.uncomputed.values())
        return is_empty and (has_formulas or len(table.columns) > 2 or len(id_columns) == 2)
    section_start = max((other + 1 for other in total_rows if other < row), default=0)
    may_be_average = bool(re.match(_AVERAGES, name, re.IGNORECASE)) or len(columns) > 1
    fitting = 0
    for values in columns:
        whole = np.delete(values, total_rows)
        section = values[section_start:row]
        if _sums_up(values[row], whole, may_be_average) or _sums_up(values[row], section, may_be_average):
            fitting += 1
    return fitting > len(columns) / 2


def _sums_up(number: float, values: np.ndarray, may_be_average: bool) -> bool:
    """Whether the number is the values' count or sum, or with `may_be_average` their mean or median."""
    known = values[~np.isnan(values)]
    is_count = number > 2 and number in (len(values), len(known))
    if is_count or not len(known):
        return is_count
    if np.isclose(known.sum(), number, rtol=1e-3):
        return True
    return may_be_average and bool(np.isclose([known.mean(), np.median(known)], number, rtol=0.01).any())


def _sums_all_above(table: Table, row: int, id_columns: list[str]) -> bool:
    """Whether each of the row's numbers is the sum of those above, and one is too large for a coincidence."""
    is_no_coincidence = False
    for values in _number_columns(table, row, id_columns):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=1e-3):
            return False
        if np.count_nonzero(above) > 2 and abs(values[row]) > 2 * np.abs(above).max():
            is_no_coincidence = True
    return is_no_coincidence
