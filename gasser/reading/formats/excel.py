"""Workbooks, through calamine."""

import logging
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.columns.numbers import GAPS, table_decimal, with_one_mark
from gasser.reading.header import HEADER_WITHIN, Wanted, named_header, other_header
from gasser.reading.keys import Keys, folded, listed
from gasser.reading.table import Table

log = logging.getLogger(__name__)

Sheet = dict[int, list[Any]]  # the filled rows, by their numbers

# In a sheet's XML, such as <c r="B7" t="n">. A cell that is only formatted is closed at once, as in <c r="B7"/>.
_FILLED_CELL = re.compile(rb'<c r="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})"[^>/]*>')


def read_excel(path: Path, wanted: Wanted, keys: Keys) -> Table:
    """Reads one sheet of a workbook: the one that has the wanted columns."""
    sheets = _sheets(path, keys)
    name = _chosen(sheets, wanted, keys)
    sheet = sheets[name]
    if len(sheets) > 1:
        log.info("Read %s, of %d sheets.", name, len(sheets))
    first_rows = _first_rows(sheet)
    header = named_header(first_rows, wanted) or other_header(name, first_rows[:10], wanted)
    lines = np.array(list(sheet)[header.skipped :], int)
    wanted.check_size(len(lines), header.names)
    textual = wanted.text_places(header.names)
    rows = [[*sheet[line], ""] for line in lines.tolist()]  # a lone column of edges lacks its targets
    cells = [[row[place] for row in rows] for place in range(len(header.names))]
    texts = [_texts(column) for place, column in enumerate(cells) if place not in textual]
    decimal = table_decimal(texts, keys.decimal)
    columns = [_column(column, ("",) if place in textual else GAPS, decimal) for place, column in enumerate(cells)]
    return Table.of(
        name,
        header.names,
        columns,
        lines,
        unit="row",
        has_header=header.in_file,
        from_spreadsheet=True,
        decimal=decimal,
    )


def _chosen(sheets: dict[str, Sheet], wanted: Wanted, keys: Keys) -> str:
    """The name of the wanted sheet. One of edges may have a column `id` too, which makes it no sheet of nodes."""
    of_edges = [name for name, sheet in sheets.items() if named_header(_first_rows(sheet), Wanted.edges(keys))]
    with_ids = [name for name, sheet in sheets.items() if named_header(_first_rows(sheet), Wanted.nodes(keys))]
    of_nodes = [name for name in with_ids if name not in of_edges]
    own, other = (of_nodes, of_edges) if wanted.of_nodes else (of_edges, of_nodes)
    fitting = own or [name for name in sheets if name not in other] or list(sheets)
    if len(fitting) > 1:
        raise GasserError(
            f"The {'nodes' if wanted.of_nodes else 'edges'} could be in any of {listed(fitting)}, and sheets are not "
            "joined: name one for each table with 'dataset.sheet=[NAME]'. If you have, name their columns too."
        )
    return fitting[0]


def check_sheets(paths: list[Path], keys: Keys) -> None:
    """Stops at a name in `dataset.sheet` that none of these workbooks has."""
    names = [name for path in dict.fromkeys(paths) for name in _book(path).sheet_names]
    unknown = [name for name in keys.sheet if folded(name) not in map(folded, names)]
    if paths and unknown:
        raise GasserError(f"There is no sheet {listed(unknown)}: set dataset.sheet to some of {listed(names)}.")


def _book(path: Path) -> CalamineWorkbook:
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _sheets(path: Path, keys: Keys) -> dict[str, Sheet]:
    """The sheets that `dataset.sheet` names, or else the visible ones, without any that is empty."""
    _check_size(path)
    book = _book(path)
    several = len(book.sheet_names) > 1
    names = [name for name in book.sheet_names if folded(name) in map(folded, keys.sheet)]
    if keys.sheet and several and not names:
        raise GasserError(f"{path} has no sheet {listed(keys.sheet)}: set dataset.sheet to {listed(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {}
    for name in names or visible:
        sheet = _filled_rows(book.get_sheet_by_name(name))
        if sheet:
            sheets[f"{path} [{name}]" if several else str(path)] = sheet
    if not sheets:
        raise GasserError(f"{path} has no rows: fill in a sheet, or name a hidden one with 'dataset.sheet=[NAME]'.")
    return sheets


def _filled_rows(stored: CalamineSheet) -> Sheet:
    """The rows that are not empty. A cell that is merged over several rows counts for each of them."""
    first_row, first_column = stored.start or (0, 0)
    rows = enumerate(stored.to_python(), first_row + 1)
    sheet = {number: row for number, row in rows if any(map(_text, row))}
    for (top, left), (bottom, _) in stored.merged_cell_ranges or ():
        merged = [sheet[number] for number in range(top + 1, bottom + 2) if number in sheet]
        column = left - first_column
        if 0 <= column < stored.width:
            for row in merged[1:]:
                row[column] = merged[0][column]
    return sheet


def _check_size(path: Path) -> None:
    """Refuses a sheet that spans too many cells, before calamine makes room for all the empty ones among them."""
    limits.check_file(path, document=True)
    for member in limits.members(path):
        if re.fullmatch(r"xl/worksheets/[^/]*\.xml", member.filename):
            content = zipfile.Path(path, member.filename).read_bytes()
            columns, height = set(), 0
            for cell in _FILLED_CELL.finditer(content):
                columns.add(cell["column"])
                height = max(height, int(cell["row"]))
            width = max(map(_column_number, columns), default=0)
            limits.check(path, width * height, "cells", limits.MAX_SHEET_CELLS, "clear stray ones, or save it as CSV")


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _first_rows(sheet: Sheet) -> list[list[str]]:
    return [list(map(_text, row)) for row in list(sheet.values())[:HEADER_WITHIN]]


def _texts(cells: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[cell for cell in cells if isinstance(cell, str)]], pa.string())


def _column(cells: list[Any], gaps: Sequence[str], decimal: str | None) -> pa.ChunkedArray:
    """Numbers and truths keep their type. A date is written year first, which has only one reading."""
    values = [None if isinstance(cell, str) and cell.strip() in gaps else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if types == {bool}:
        return pa.chunked_array([values], pa.bool_())
    if types and types <= {int, float}:
        return pa.chunked_array([np.array(values, float)])
    return pa.chunked_array([list(map(_text, with_one_mark(cells, decimal)))], pa.string())


def _text(cell: Any) -> str:
    """The cell as one line of text. Excel stores the id 7 as 7.0, and that becomes "7"."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        cell = int(cell)
    return " ".join(str(cell).splitlines()).strip()
