"""Rows that a spreadsheet has beside its data: totals, a closing note, and a header that comes again."""

import logging
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading.columns.cells import Cells
from gasser.reading.table import Table, as_text, blank, folded, listed, mask, matches

log = logging.getLogger(__name__)

_MIDDLES = "average|avg|mean|median"
_SUMS = "totals?|sum|count|summe|gesamt|gesamtergebnis|totale|totaal|合計|合计|итого"
_WORDS = rf"(grand |sub[ -]?)?({_SUMS}|{_MIDDLES})"
_TOTAL = rf"^{_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$"
_PHRASE, _CLOSING_LINE = r"\S \S", r"[-=_*`]{3}"
_RULER = r"^:?[-=]{3,}:?$"  # below the header of a Markdown table
_ROW_COUNT = r"\(\d+ rows?\)"  # below what a database prints
_BYTE_ORDER_MARK = "\ufeff"  # starts the header of each of several joined files
_LAST_ROWS = 5
_MOST_ROWS, _MOST_COLUMNS = 1000, 100  # that are looked at


def without_edge_totals(table: Table, ends: list[str]) -> Table:
    """Such a row lacks an end, or has one that is no node of any other row."""
    sources, targets = (table.columns[name] for name in ends)
    rows = set()
    for row in np.flatnonzero(blank(sources) | blank(targets))[-_MOST_ROWS:].tolist():
        closing = row >= max(len(table) - _LAST_ROWS, 1)
        nameless = not any(table.cell(name, row) for name in ends)
        is_footer = closing and (_is_note(table, row, ends[0]) or (nameless and _sums_all_above(table, row)))
        if is_footer or _starts_with_total(table, row):
            rows.add(row)
    for row in range(max(len(table) - _LAST_ROWS, 2), len(table)):
        if _counts_the_edges(table, row, ends):
            rows.add(row)
    if table.has_header and all(re.fullmatch(_RULER, table.cell(name, 0)) for name in ends):
        rows.add(0)
    if table.has_header and pa.types.is_string(sources.type):
        for row in np.flatnonzero(mask(pc.is_in(sources, _spellings(ends[0])))).tolist():
            if folded(table.cell(ends[1], row)) == folded(ends[1]):
                rows.add(row)
    return _without(table, sorted(rows))


def without_node_totals(table: Table, id_column: str, unlinked: np.ndarray) -> Table:
    """Only of the rows that no edge names, `unlinked`."""
    ids = as_text(table.columns[id_column].take(unlinked))
    headers = matches(ids, _RULER) | mask(pc.is_in(ids, _spellings(id_column)))
    rows = set(unlinked[headers].tolist())
    rows.update(row for row in unlinked[blank(ids)][:_MOST_ROWS].tolist() if _starts_with_total(table, row))
    named = unlinked[matches(ids, _TOTAL)][:_MOST_ROWS].tolist()
    rows.update(row for row in named if _holds_totals(table, row, id_column, [*named, *rows]))
    for row in unlinked[unlinked >= max(len(table) - _LAST_ROWS, 2)].tolist():
        if _is_note(table, row, id_column) or _sums_all_above(table, row, id_column):
            rows.add(row)
    return _without(table, sorted(rows))


def _spellings(name: str) -> pa.Array:
    cases = [name, name.lower(), name.upper(), name.title()]
    return pa.array([*cases, *(_BYTE_ORDER_MARK + case for case in cases)])


def _counts_the_edges(table: Table, row: int, ends: list[str]) -> bool:
    """For a closing row with both ends filled, such as "Total,60" or "Total,-"."""
    source, target = (table.cell(name, row) for name in ends)
    if re.fullmatch(_ROW_COUNT, f"{source} {target}"):
        return True
    if not re.match(_TOTAL, source, re.IGNORECASE):
        return False
    if any(mask(pc.equal(as_text(table.columns[name][:row]), source)).any() for name in ends):
        return False
    is_count = target.isdecimal() and row - _LAST_ROWS < int(target) <= row
    return is_count or target == source or not re.search(r"\w", target)


def _filled(table: Table, row: int) -> list[str]:
    cells = [table.cell(name, row) for name in list(table.columns)[:_MOST_COLUMNS]]
    return [cell for cell in cells if cell]


def _starts_with_total(table: Table, row: int) -> bool:
    cells = _filled(table, row)
    return bool(cells and re.match(rf"{_TOTAL}|{_WORDS} ", cells[0], re.IGNORECASE))


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """A lone phrase below ids that are no phrases, or a line such as ---."""
    cells = _filled(table, row)
    if len(cells) != 1 or len(table.columns) < 2:
        return False
    if not re.search(_PHRASE, cells[0]):
        return bool(re.match(_CLOSING_LINE, cells[0]))
    ids = as_text(table.columns[id_column][: min(row, 100)])
    return len(cells[0].split()) > 3 or matches(ids, _PHRASE).mean() <= 0.1


def _number_columns(table: Table, row: int, id_column: str) -> Iterator[np.ndarray]:
    """Those in which this row has a number."""
    for name in list(table.columns)[:_MOST_COLUMNS]:
        if name not in (id_column, *table.unnamed) and re.search(r"\d", table.cell(name, row)):
            values = Cells(table, name).numbers
            if not np.isnan(values[row]):
                yield values


def _holds_totals(table: Table, row: int, id_column: str, total_rows: list[int]) -> bool:
    """For a row named like a total, which a node may be too: most of its numbers must sum up their columns."""
    columns = list(_number_columns(table, row, id_column))
    if not columns:  # formulas that were never computed leave it empty
        return len(_filled(table, row)) == 1 and len(table.columns) > 2
    section_start = max((other + 1 for other in total_rows if other < row), default=0)
    may_be_middle = bool(re.match(_MIDDLES, table.cell(id_column, row), re.IGNORECASE)) or len(columns) > 1
    fitting = 0
    for values in columns:
        whole, section = np.delete(values, total_rows), values[section_start:row]
        if _sums_up(values[row], whole, may_be_middle) or _sums_up(values[row], section, may_be_middle):
            fitting += 1
    return 2 * fitting > len(columns)


def _sums_up(number: float, values: np.ndarray, may_be_middle: bool) -> bool:
    """Whether it is their count or their sum, or else their mean or median."""
    known = values[~np.isnan(values)]
    if number > 2 and number in (len(values), len(known)):
        return True
    if not len(known):
        return False
    if np.isclose(known.sum(), number, rtol=1e-3):
        return True
    return may_be_middle and bool(np.isclose([known.mean(), np.median(known)], number, rtol=0.01).any())


def _sums_all_above(table: Table, row: int, id_column: str = "") -> bool:
    """Whether each of its numbers is the sum of those above, and one of them is too large for a coincidence."""
    telling = False
    for values in _number_columns(table, row, id_column):
        above = np.nan_to_num(values[:row])
        if not np.isclose(above.sum(dtype=np.float64), values[row], rtol=1e-3):
            return False
        if np.count_nonzero(above) > 2 and abs(values[row]) > 2 * np.abs(above).max():
            telling = True
    return telling


def _without(table: Table, rows: list[int]) -> Table:
    if rows:
        shown = listed([f"{table.unit} {table.lines[row]}: {', '.join(_filled(table, row))[:40]}" for row in rows], 3)
        log.warning("%s: left out what reads as totals, a note or a second header: %s.", table.name, shown)
    return table.without(rows)
