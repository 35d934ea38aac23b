"""What calamine does not tell of an .xlsx file: how far a sheet reaches, and which formulas have no value yet."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from gasser.reading import limits

# Such as <c r="B7" t="n">. A cell that is only formatted is closed at once, as in <c r="B7"/>.
_FILLED_CELL = re.compile(rb'<c r="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})"(?P<attributes>[^>/]*)>')
_FORMULA_CELL = re.compile(_FILLED_CELL.pattern + rb"\s*<f\b[^<]*(</f>\s*)?(<v>(?P<value>[^<]*))?")


def check_size(path: Path) -> None:
    """Refuses a sheet that spans too many cells, before calamine makes room for all the empty ones among them."""
    limits.check_file(path, document=True)
    for member in limits.members(path):
        if re.fullmatch(r"xl/worksheets/[^/]*\.xml", member.filename):
            columns, height = set(), 0
            for cell in _FILLED_CELL.finditer(zipfile.Path(path, member.filename).read_bytes()):
                columns.add(cell["column"])
                height = max(height, int(cell["row"]))
            width = max(map(_column_number, columns), default=0)
            limits.check(path, width * height, "cells", limits.MAX_SHEET_CELLS, "clear stray ones, or save it as CSV")


def uncomputed_cells(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The row and column, from 1, of each formula that a program wrote without computing it.

    openpyxl stores no value for those. XlsxWriter stores 0 for all, and asks that they be computed on opening.
    """
    if "xl/workbook.xml" not in [member.filename for member in limits.members(path)]:
        return []
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = _sheet_content(archive, book, sheet)
    zeros_are_stand_ins = any(part.get("fullCalcOnLoad") in ("1", "true") for part in book.iterfind("{*}calcPr"))
    empty, zeros = [], []
    for cell in _FORMULA_CELL.finditer(content):
        place = int(cell["row"]), _column_number(cell["column"])
        if not cell["value"] and b't="str"' not in cell["attributes"]:  # a formula may have given the text ""
            empty.append(place)
        elif cell["value"] != b"0":
            zeros_are_stand_ins = False
        elif zeros_are_stand_ins:
            zeros.append(place)
    return empty + zeros if zeros_are_stand_ins else empty


def _sheet_content(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> bytes:
    """The workbook gives each sheet an id, and its list of relationships gives each id a file."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        file = next((files.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
        if sheet.get("name") == name and file and file in archive.namelist():
            return archive.read(file)
    return b""


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
