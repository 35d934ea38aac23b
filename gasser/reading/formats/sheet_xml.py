"""Reads from an .xlsx file's XML what calamine does not expose: a sheet's extent, and its uncomputed formulas."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from gasser.reading import limits

# Matches an opening tag such as <c r="B7" t="n">, but not <c r="B7"/>, which is an empty cell with formatting.
_FILLED_CELL = re.compile(rb'<c r="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})"(?P<attributes>[^>/]*)>')
# Matches such a tag, then a formula <f>...</f>, then the formula's cached value <v>...</v>, if there is one.
_FORMULA_CELL = re.compile(_FILLED_CELL.pattern + rb"\s*<f\b[^<]*(</f>\s*)?(<v>(?P<value>[^<]*))?")


def check_size(path: Path) -> None:
    """Refuses a sheet that spans too many cells, because calamine allocates the empty ones too."""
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
    """The row and column, from 0, of each formula that a program wrote without computing it.

    openpyxl stores no value for those. XlsxWriter stores 0 and sets `fullCalcOnLoad`, so zeros count as uncomputed
    if that flag is set and no formula has another value.
    """
    is_xlsx = any(member.filename == "xl/workbook.xml" for member in limits.members(path))
    if not is_xlsx:
        return []
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        content = _sheet_content(archive, book, sheet)
    recalculates_on_load = any(tag.get("fullCalcOnLoad") in ("1", "true") for tag in book.iterfind("{*}calcPr"))
    has_computed_formula = False
    empty_cells, zero_cells = [], []
    for cell in _FORMULA_CELL.finditer(content):
        position = int(cell["row"]) - 1, _column_number(cell["column"]) - 1
        # A result that is text, a boolean or an error has a type, such as t="str". It was computed even if "" or 0.
        is_numeric = b' t="' not in cell["attributes"] or b' t="n"' in cell["attributes"]
        if is_numeric and not cell["value"]:
            empty_cells.append(position)
        elif is_numeric and cell["value"] == b"0":
            zero_cells.append(position)
        else:
            has_computed_formula = True
    if recalculates_on_load and not has_computed_formula:
        return empty_cells + zero_cells
    return empty_cells


def _sheet_content(archive: zipfile.ZipFile, book: ElementTree.Element, name: str) -> bytes:
    """The XML of the named sheet. workbook.xml maps its name to an id, and the .rels file maps that to a file."""
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {}
    for relationship in relationships:
        target = relationship.get("Target", "")  # either absolute, or relative to xl/
        files[relationship.get("Id")] = "xl/" + target.removeprefix("/").removeprefix("xl/")
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        file = files.get(_relationship_id(sheet))
        if sheet.get("name") == name and file and file in archive.namelist():
            return archive.read(file)
    return b""


def _relationship_id(sheet: ElementTree.Element) -> str:
    """The attribute r:id, which ElementTree spells as {namespace}id."""
    return next((value for key, value in sheet.items() if key.endswith("}id")), "")


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
