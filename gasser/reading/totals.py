"""Rows that a spreadsheet has beside its data: totals, a closing note, and a header that comes again."""

import logging
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import matches
from gasser.reading.table import Table, as_text, blank, folded, listed, mask

log = logging.getLogger(__name__)

_WORDS = r"(grand |sub[ -]?)?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|average|mean|合計|合计|итого)"
_TOTAL = rf"^{_WORDS}( \(.*\))?:?$|^.* (sub)?total:?$"
_NOTE = r"\S \S|^[-=_*`]{3}"
_RULER = r"^:?[-=]{3,}:?$"  # below the header of a Markdown table
_LAST_ROWS = 5


def without_edge_totals(table: Table, ends: list[str]) -> Table:
    """Such a row lacks an end, so no edge is ever lost."""
    rows = []
    for row in np.flatnonzero(blank(table.columns[ends[0]]) | blank(table.columns[ends[1]]))[-1000:].tolist():
        cells = _filled(table, row)
        closing = row >= len(table) - _LAST_ROWS and row > 0
        nameless = not any(table.cell(name, row) for name in ends)
        if _is_total(cells) or (closing and (_is_note(table, row, ends[0]) or (nameless and _adds_up(table, row)))):
            rows.append(row)
    if table.has_header and all(re.fullmatch(_RULER, table.cell(name, 0)) for name in ends):
        rows.append(0)
    if table.has_header and all(pa.types.is_string(table.columns[name].type) for name in ends):
        again = np.flatnonzero(mask(pc.equal(table.columns[ends[0]], ends[0]))).tolist()
        rows += [row for row in again if [table.cell(name, row) for name in table.columns] == list(table.columns)]
    return _without(table, sorted(set(rows)))


def without_node_totals(table: Table, id_column: str, unlinked: np.ndarray) -> Table:
    """Only of the rows that no edge names, `unlinked`."""
    ids = as_text(table.columns[id_column].take(unlinked))
    named = matches(ids, f"{_TOTAL}|{_RULER}") | mask(pc.equal(pc.utf8_lower(ids), folded(id_column)))
    rows = set(unlinked[named].tolist()) | {
        row for row in unlinked[blank(ids)][:1000] if _is_total(_filled(table, row))
    }
    for row in unlinked[unlinked >= max(len(table) - _LAST_ROWS, 2)].tolist():
        if row not in rows and (_is_note(table, row, id_column) or _adds_up(table, row, id_column)):
            rows.add(row)
    return _without(table, sorted(rows))


def _filled(table: Table, row: int) -> list[str]:
    return [cell for name in list(table.columns)[:100] if (cell := table.cell(name, row))]


def _is_total(cells: list[str]) -> bool:
    return bool(cells and re.match(rf"{_TOTAL}|{_WORDS} ", cells[0], re.IGNORECASE))


def _is_note(table: Table, row: int, id_column: str) -> bool:
    """A lone phrase, below ids that are no phrases."""
    cells = _filled(table, row)
    if len(cells) != 1 or len(table.columns) < 2 or not re.search(_NOTE, cells[0]):
        return False
    return (
        len(cells[0].split()) > 3 or not matches(as_text(table.columns[id_column][: min(row, 100)]), _NOTE).mean() > 0.1
    )


def _adds_up(table: Table, row: int, id_column: str = "") -> bool:
    """Whether each of its numbers is the sum of those above, and one of them is too large for a coincidence."""
    telling = False
    for name in list(table.columns)[:100]:
        if name == id_column or name in table.unnamed or not re.search(r"\d", table.cell(name, row)):
            continue
        values = Cells(table, name).numbers
        if np.isnan(values[row]):
            continue
        if not np.isclose(np.nansum(values[:row], dtype=np.float64), values[row], rtol=1e-3):
            return False
        above = np.abs(np.nan_to_num(values[:row]))
        telling |= bool(np.count_nonzero(above) > 2 and abs(values[row]) > 2 * above.max())
    return telling


def _without(table: Table, rows: list[int]) -> Table:
    if rows:
        shown = listed([f"{table.unit} {table.lines[row]}: {', '.join(_filled(table, row))[:40]}" for row in rows], 3)
        log.warning("%s: left out what reads as totals, a note or a second header: %s.", table.name, shown)
    return table.without(rows)
