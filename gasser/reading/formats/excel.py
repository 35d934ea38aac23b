"""Workbooks, through calamine."""

import logging
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.columns.numbers import GAPS, table_decimal
from gasser.reading.formats.header import HEADER_WITHIN, SAMPLED_ROWS
from gasser.reading.keys import Keys
from gasser.reading.table import Table, folded, listed
from gasser.reading.wanted import Wanted

log = logging.getLogger(__name__)

Rows = list[list[Any]]


def read_excel(path: Path, wanted: Wanted, keys: Keys) -> Table:
    """Of several sheets, the one that has the wanted columns."""
    sheets = _sheets(path, keys)
    fitting = [name for name, rows in sheets.items() if _header_row(rows, wanted) is not None]
    candidates = fitting or list(sheets)
    if len(candidates) > 1 and not keys.sheet:
        raise GasserError(
            f"The table could be any of {listed(candidates)}: name its sheet with 'dataset.sheet=[NAME]'."
        )
    name = candidates[0]
    if len(sheets) > 1:
        log.info("Read %s, of %d sheets.", name, len(sheets))
    return _table(name, sheets[name], wanted, keys)


def _sheets(path: Path, keys: Keys) -> dict[str, Rows]:
    """Those that `keys` names, or else the visible ones."""
    _check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    several = len(book.sheet_names) > 1
    names = [name for name in book.sheet_names if folded(name) in map(folded, keys.sheet)]
    if keys.sheet and several and not names:
        raise GasserError(f"{path} has no sheet {listed(keys.sheet)}: set dataset.sheet to {listed(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {}
    for name in names or visible:
        sheet = book.get_sheet_by_name(name)
        if sheet.start is not None:
            rows_above: Rows = [[""] * sheet.width] * sheet.start[0]  # so that a row's place is its number
            sheets[f"{path} [{name}]" if several else str(path)] = rows_above + sheet.to_python()
    if not sheets:
        raise GasserError(f"{path} has no rows: fill in a sheet, or name a hidden one with 'dataset.sheet=[NAME]'.")
    return sheets


def _check_size(path: Path) -> None:
    """Before calamine, which holds the empty cells between the filled ones too."""
    limits.check_archive(path, document=True)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            # Cells that are only formatted, and so closed at once, take no room.
            letters, rows = b"", 0
            for cell in re.finditer(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', archive.read(name)):
                letters = max(letters, cell[1].rjust(3, b"@"))
                rows = max(rows, int(cell[2]))
            width = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
            if width * rows > limits.MAX_SHEET_CELLS:
                raise GasserError(
                    f"{path} spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells: clear stray ones, or "
                    "save it as CSV."
                )


def _header_row(rows: Rows, wanted: Wanted) -> int | None:
    """The first that has the wanted names, which may be below a title."""
    if wanted.header is False:
        return None
    only_titles_above = True
    for place, row in enumerate(rows[:HEADER_WITHIN]):
        cells = [_text(cell) for cell in row if cell != ""]
        if wanted.is_named_by(cells) or (only_titles_above and wanted.usual_ends(cells)):
            return place
        if len(cells) > 1:
            only_titles_above = False
    return None


def _table(name: str, rows: Rows, wanted: Wanted, keys: Keys) -> Table:
    place = _header_row(rows, wanted)
    if place is not None:
        names, start, has_header = list(map(_text, rows[place])), place + 1, True
    else:
        filled = [place for place, row in enumerate(rows[:HEADER_WITHIN]) if any(map(_text, row))]
        sample = [list(map(_text, rows[place])) for place in filled[:SAMPLED_ROWS]]
        names, skipped, has_header = wanted.header_of(name, sample)
        start = filled[0] + skipped
    body = rows[start:]
    wanted.check_size(len(body), names)
    textual = wanted.text_places(names)
    columns = []
    for place in range(len(names)):
        cells = [row[place] if place < len(row) else "" for row in body]
        columns.append(_column(cells, gaps=("",) if place in textual else GAPS))
    values = [column for place, column in enumerate(columns) if place not in textual]
    decimal = table_decimal(values, keys.decimal)
    lines = np.arange(start + 1, len(rows) + 1)
    return Table.of(
        name, names, columns, lines, unit="row", has_header=has_header, from_spreadsheet=True, decimal=decimal
    )


def _column(cells: list[Any], gaps: Sequence[str]) -> pa.ChunkedArray:
    """Numbers and truths keep their type. A date is written year first, which has only one reading."""
    values = [None if isinstance(cell, str) and cell.strip() in gaps else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if types == {bool}:
        return pa.chunked_array([values], pa.bool_())
    if types and types <= {int, float}:
        return pa.chunked_array([np.array(values, float)])
    return pa.chunked_array([list(map(_text, cells))], pa.string())


def _text(cell: Any) -> str:
    """Excel stores the id 7 as 7.0."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        cell = int(cell)
    return " ".join(str(cell).splitlines()).strip()
