"""Rows that a spreadsheet has beside its data: totals, a closing note, and a header that comes again."""

import logging
import re
from collections.abc import Iterator

import numpy as np

from gasser.reading.columns.cells import Cells
from gasser.reading.keys import listed
from gasser.reading.table import Table, as_text, blank, matches

log = logging.getLogger(__name__)

_MIDDLES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_MIDDLES})"
_TOTAL = rf"^{_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$"
_CLOSING_LINE = r"[-=_*`]{3}|\(\d+ rows?\)"  # the latter below what a database prints
_LAST_ROWS = 5
_MOST_ROWS, _MOST_COLUMNS = 1000, 100  # that are looked at


def without_edge_totals(table: Table, ends: list[str]) -> Table:
    """Such a row lacks an end, or has a source that no row above names."""
    sources, targets = (as_text(table.columns[name]) for name in ends)
    loose = blank(sources) | blank(targets) | matches(sources, _heading(ends[0]))
    for row in range(max(len(table) - _LAST_ROWS, 2), len(table)):
        if re.match(rf"{_TOTAL}|\(\d+$", sources[row].as_py(), re.IGNORECASE):
            loose[row] |= all(column[:row].index(sources[row]).as_py() < 0 for column in (sources, targets))
    return _without_totals(table, ends, np.flatnonzero(loose))


def without_node_totals(table: Table, id_column: str, unlinked: np.ndarray) -> Table:
    """Only of the rows that no edge names, `unlinked`."""
    odd = matches(as_text(table.columns[id_column].take(unlinked)), f"^$|{_TOTAL}|{_heading(id_column)}")
    return _without_totals(table, [id_column], unlinked[odd | (unlinked >= len(table) - _LAST_ROWS)])


def _heading(name: str) -> str:
    """A column's name, as each of several joined files starts with it, or the ruler below it in Markdown."""
    return f"^\ufeff?{re.escape(name)}$|^:?[-=]{{3,}}:?$"


def _without_totals(table: Table, ids: list[str], suspects: np.ndarray) -> Table:
    cells = {row: [table.cell(name, row) for name in ids] for row in suspects[-_MOST_ROWS:].tolist()}
    rows = []
    for row, own in cells.items():
        is_header = all(re.match(_heading(name), cell, re.IGNORECASE) for name, cell in zip(ids, own, strict=True))
        if is_header or ("" in own and re.match(rf"{_TOTAL}|{_WORDS} ", _filled(table, row)[0], re.IGNORECASE)):
            rows.append(row)
    named = [row for row, own in cells.items() if re.match(_TOTAL, own[0], re.IGNORECASE) and row not in rows]
    rows += [row for row in named if _holds_totals(table, row, ids, [*named, *rows])]
    closing = [row for row in cells if row >= max(len(table) - _LAST_ROWS, 1) and row not in rows]
    rows += [row for row in closing if _is_note(table, row, ids[0]) or _sums_all_above(table, row, ids[0])]
    if rows:
        shown = listed([f"{table.unit} {table.lines[row]}: {', '.join(_filled(table, row))[:40]}" for row in rows], 3)
        log.warning("%s: left out totals, a note or a second header: %s.", table.name, shown)
    return table.without(rows)


def _filled(table: Table, row: int) -> list[str]:
    cells = [table.cell(name, row) for name in list(table.columns)[:_MOST_COLUMNS]]
    return [cell for cell in cells if cell] or [""]


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """A lone phrase below ids that are no phrases, or a line such as ---."""
    note, *others = _filled(table, row)
    if len(table.columns) < 2 or (others and note[0] != "("):
        return False
    if others or " " not in note:
        return bool(re.match(_CLOSING_LINE, " ".join([note, *others])))
    return len(note.split()) > 3 or matches(as_text(table.columns[id_column][: min(row, 100)]), " ").mean() <= 0.1


def _number_columns(table: Table, row: int, id_column: str) -> Iterator[np.ndarray]:
    """Those in which this row has a number."""
    for name in list(table.columns)[:_MOST_COLUMNS]:
        if name not in (id_column, *table.unnamed) and re.search(r"\d", table.cell(name, row)):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, ids: list[str], total_rows: list[int]) -> bool:
    """For a row named like a total, which a node may be too: most of its numbers must sum up their columns."""
    name = table.cell(ids[0], row)
    columns = list(_number_columns(table, row, ids[0]))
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


def _sums_all_above(table: Table, row: int, id_column: str) -> bool:
    """Whether each of its numbers is the sum of those above, and one of them is too large for a coincidence."""
    telling = False
    for values in _number_columns(table, row, id_column):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=1e-3):
            return False
        if np.count_nonzero(above) > 2 and abs(values[row]) > 2 * np.abs(above).max():
            telling = True
    return telling
