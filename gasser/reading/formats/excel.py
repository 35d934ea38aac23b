"""Workbooks, through calamine."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gasser.errors import GasserError
from gasser.reading.columns.numbers import GAPS, table_decimal, with_one_mark
from gasser.reading.formats import sheet_xml
from gasser.reading.header import HEADER_WITHIN, Wanted, named_header, other_header
from gasser.reading.keys import Keys, folded, listed
from gasser.reading.table import Table

log = logging.getLogger(__name__)

Sheet = dict[int, list[Any]]  # the filled rows, by their numbers. None is a formula that was never computed.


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
    table = Table.of(
        name,
        header.names,
        columns,
        lines,
        unit="row",
        has_header=header.in_file,
        from_spreadsheet=True,
        decimal=decimal,
    )
    uncomputed = {}
    for heading, column in zip(table.columns, cells, strict=True):
        if None in column:
            uncomputed[heading] = lines[[cell is None for cell in column]]
    return replace(table, uncomputed=uncomputed)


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
    sheet_xml.check_size(path)
    book = _book(path)
    several = len(book.sheet_names) > 1
    names = [name for name in book.sheet_names if folded(name) in map(folded, keys.sheet)]
    if keys.sheet and several and not names:
        raise GasserError(f"{path} has no sheet {listed(keys.sheet)}: set dataset.sheet to {listed(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {}
    for name in names or visible:
        uncomputed = sheet_xml.uncomputed_cells(path, name)
        sheet = _filled_rows(book.get_sheet_by_name(name), uncomputed)
        if sheet:
            sheets[f"{path} [{name}]" if several else str(path)] = sheet
    if not sheets:
        raise GasserError(f"{path} has no rows: fill in a sheet, or name a hidden one with 'dataset.sheet=[NAME]'.")
    return sheets


def _filled_rows(stored: CalamineSheet, uncomputed: list[tuple[int, int]]) -> Sheet:
    """The rows that are not empty. A cell that is merged over several rows counts for each of them."""
    first_row, first_column = stored.start or (0, 0)
    sheet: Sheet = dict(enumerate(stored.to_python(), first_row + 1))
    for number, column in uncomputed:
        if number in sheet and first_column < column <= first_column + stored.width:
            sheet[number][column - first_column - 1] = None
    sheet = {number: row for number, row in sheet.items() if any(map(_text, row))}
    for (top, left), (bottom, _) in stored.merged_cell_ranges or ():
        merged = [sheet[number] for number in range(top + 1, bottom + 2) if number in sheet]
        column = left - first_column
        if 0 <= column < stored.width:
            for row in merged[1:]:
                row[column] = merged[0][column]
    return sheet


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
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        cell = int(cell)
    return " ".join(str(cell).splitlines()).strip()
