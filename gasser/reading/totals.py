"""Whether a row holds the totals of the others, or a closing note."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gasser.reading.columns.cells import Cells
from gasser.reading.table import Table, as_text, blank, matches

_MIDDLES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_MIDDLES})"
TOTAL = rf"^{_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$|^total \w+:?$"
STATISTIC = rf"^({_WORDS}|min(imum)?|max(imum)?|st(andard|d)?\.? ?dev\w*|std)\b"
_CLOSING_LINE = r"[-=_*`]{3}|\(\d+ rows?\)"  # the latter below what a database prints
_LAST_ROWS, _MOST_ROWS = 5, 1000


def totals_and_notes(table: Table, ids: list[str], loose: np.ndarray, near_an_end: np.ndarray) -> list[int]:
    """Of the `loose` rows, which are tied to no others. `ids` are the columns of ids."""
    first, last = (as_text(table.columns[name].take(loose)) for name in (ids[0], ids[-1]))
    suspects = np.union1d(loose[matches(first, f"^$|{TOTAL}") | blank(last)], near_an_end)
    cells = {row: [table.cell(name, row) for name in ids] for row in suspects[-_MOST_ROWS:].tolist()}
    rows = []
    for row, own in cells.items():
        if "" in own and re.match(rf"{TOTAL}|{_WORDS} ", _filled(table, row)[0], re.IGNORECASE):
            rows.append(row)
    named = [row for row, own in cells.items() if re.match(TOTAL, own[0], re.IGNORECASE) and row not in rows]
    rows += [row for row in named if _holds_totals(table, row, ids, [*named, *rows])]
    closing = [row for row in cells if row >= max(len(table) - _LAST_ROWS, 1) and row not in rows]
    return rows + [row for row in closing if _is_note(table, row, ids[0]) or _sums_all_above(table, row, ids)]


def subtotals(ids: pa.Array, ends: np.ndarray) -> np.ndarray:
    """Rows such as a pivot table's `ann,Total,3`, where most sources have one."""
    rows = np.flatnonzero(matches(ids, rf"^(sub[ -]?)?({_SUMS}):?$")[ends[1]])
    return rows if len(rows) > 1 and 2 * len(rows) > len(np.unique(ends[0])) else rows[:0]


def _filled(table: Table, row: int) -> list[str]:
    return [cell for cell in table.row(row) if cell] or [""]


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """A lone phrase below ids that are no phrases, or a line such as ---."""
    note, *others = _filled(table, row)
    if len(table.columns) < 2 or (others and note[0] != "("):
        return False
    if others or " " not in note:
        return bool(re.match(_CLOSING_LINE, " ".join([note, *others])))
    return len(note.split()) > 3 or matches(as_text(table.columns[id_column][: min(row, 100)]), " ").mean() <= 0.1


def _number_columns(table: Table, row: int, ids: list[str]) -> Iterator[np.ndarray]:
    """Those in which this row has a number, other than the `ids`."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if name not in (*ids, *table.unnamed) and re.search(r"\d", cell):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, ids: list[str], total_rows: list[int]) -> bool:
    """For a row named like a total, which a node may be too: most of its numbers must sum up their columns."""
    name = table.cell(ids[0], row)
    columns = list(_number_columns(table, row, ids[:1]))
    if not columns:  # formulas that were never computed leave it empty
        is_empty = not any(re.search(r"\w", cell) for cell in _filled(table, row) if cell != name)
        return is_empty and (len(table.columns) > 2 or len(ids) == 2)
    section_start = max((other + 1 for other in total_rows if other < row), default=0)
    may_be_middle = bool(re.match(_MIDDLES, name, re.IGNORECASE)) or len(columns) > 1
    fitting = 0
    for values in columns:
        parts = (np.delete(values, total_rows), values[section_start:row])
        fitting += any(_sums_up(values[row], part, may_be_middle) for part in parts)
    return 2 * fitting > len(columns)


def _sums_up(number: float, values: np.ndarray, may_be_middle: bool) -> bool:
    """Whether it is their count or their sum, or else their mean or median."""
    known = values[~np.isnan(values)]
    if (number > 2 and number in (len(values), len(known))) or (len(known) and np.isclose(known.sum(), number, 1e-3)):
        return True
    return may_be_middle and len(known) > 0 and bool(np.isclose([known.mean(), np.median(known)], number, 0.01).any())


def _sums_all_above(table: Table, row: int, ids: list[str]) -> bool:
    """Whether each of its numbers is the sum of those above, and one of them is too large for a coincidence."""
    telling = False
    for values in _number_columns(table, row, ids):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=1e-3):
            return False
        if np.count_nonzero(above) > 2 and abs(values[row]) > 2 * np.abs(above).max():
            telling = True
    return telling
