"""Workbooks, through calamine. A sheet is handed on as text, so that it is read exactly as its CSV export is."""

import csv
import io
import logging
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.formats.delimited import read_text
from gasser.reading.formats.streams import Text
from gasser.reading.keys import Keys
from gasser.reading.table import NoSuchColumns, Table, Wanted, folded, listed
from gasser.support.progress import progress

log = logging.getLogger(__name__)

_MOST_CELLS = 50_000_000  # calamine holds the empty cells between the filled ones too


def read_excel(path: Path, wanted: Wanted, keys: Keys) -> Table:
    """The first sheet that has the required columns, or else the first that is filled."""
    sheets = read_sheets(path, keys)
    tables = []
    for text in sheets if len(sheets) > 1 else ():
        with suppress(NoSuchColumns):
            tables.append(read_text(text, replace(wanted, places=()), keys))
    if len(sheets) > 1 and len(tables) != 1 and not keys.sheet:
        names = listed([sheet.name for sheet in tables or sheets])
        raise GasserError(f"The table could be any of {names}: name its sheet, as in 'dataset.sheet=[NAME]'.")
    if len(sheets) > 1:
        log.info("Read %s, of %d sheets.", tables[0].name if tables else sheets[0].name, len(sheets))
    return replace(tables[0] if tables else read_text(sheets[0], wanted, keys), unit="row")


def read_sheets(path: Path, keys: Keys) -> list[Text]:
    _check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    chosen = [name for name in book.sheet_names if folded(name) in map(folded, keys.sheet)]
    if keys.sheet and not chosen and len(book.sheet_names) > 1:
        raise GasserError(f"{path} has no sheet {listed(keys.sheet)}: set dataset.sheet to {listed(book.sheet_names)}.")
    sheets = [book.get_sheet_by_name(name) for name in chosen or book.sheet_names]
    if not (filled := [sheet for sheet in sheets if sheet.start is not None]):
        raise GasserError(f"{path} has no rows: fill in a sheet.")
    return [_text(f"{path} [{sheet.name}]" if len(book.sheet_names) > 1 else str(path), sheet) for sheet in filled]


def _check_size(path: Path) -> None:
    limits.check_archive(path, document=True)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            # Cells that are only formatted, and so closed at once, take no room.
            letters, rows = b"", 0
            for cell in re.finditer(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', archive.read(name)):
                letters, rows = max(letters, cell[1].rjust(3, b"@")), max(rows, int(cell[2]))
            width = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
            if width * rows > _MOST_CELLS:
                raise GasserError(
                    f"{path} spans more than the limit of {_MOST_CELLS:,} cells: clear stray ones, or save it as CSV."
                )


def _text(name: str, sheet: Any) -> Text:
    lines = io.StringIO()
    lines.write("\n" * sheet.start[0])  # so that a line's number is its row's
    rows = progress(sheet.to_python(), "rows")
    csv.writer(lines, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return Text(name, partial(io.BytesIO, lines.getvalue().encode()), "utf-8", sheet.height, True, ",")


def _cell(value: Any) -> Any:
    """Excel stores the id 7 as 7.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return int(value)
    return " ".join(value.splitlines()) if isinstance(value, str) else value
