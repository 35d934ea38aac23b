"""Reads a table from a spreadsheet workbook, with calamine."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gasser.errors import GasserError
from gasser.reading.columns.numbers import MISSING_VALUE_WORDS, table_decimal, unify_decimal_separator
from gasser.reading.formats import sheet_xml
from gasser.reading.header import MAX_HEADER_ROWS, TableSpec, fallback_header, named_header
from gasser.reading.keys import Keys, folded, listed
from gasser.reading.table import Table

log = logging.getLogger(__name__)

# Maps a row's number, from 1, to its cells. Empty rows are omitted. None stands for a formula that was never computed.
Sheet = dict[int, list[Any]]

_SAMPLE_ROWS = 10  # A header with unknown names is guessed from this many rows.
_MAX_INTEGER = 1e18  # A larger float is written with an exponent, as it may not fit in an int64.


def read_excel(path: Path, spec: TableSpec, keys: Keys) -> Table:
    """Reads one sheet of a workbook: the one that has the expected columns."""
    sheets = _read_sheets(path, keys)
    name = _choose_sheet(sheets, spec, keys)
    sheet = sheets[name]
    if len(sheets) > 1:
        log.info("Read %s, of %d sheets.", name, len(sheets))
    first_rows = _first_rows(sheet)
    header = named_header(first_rows, spec) or fallback_header(name, first_rows[:_SAMPLE_ROWS], spec)
    row_numbers = np.array(list(sheet.keys())[header.skipped :], int)
    spec.check_size(len(row_numbers), header.names)
    # Pad each row by one cell, because the header of an edge sheet names two columns even if the sheet has only one.
    rows = [[*sheet[number], ""] for number in row_numbers.tolist()]
    cell_columns = [[row[index] for row in rows] for index in range(len(header.names))]
    columns, decimal = _convert_columns(cell_columns, spec.text_positions(header.names), keys)
    table = Table.of(
        name,
        header.names,
        columns,
        row_numbers,
        unit="row",
        has_header=header.in_file,
        from_spreadsheet=True,
        decimal=decimal,
    )
    uncomputed = {}
    for heading, cells in zip(table.columns, cell_columns, strict=True):
        if None in cells:
            uncomputed[heading] = row_numbers[[cell is None for cell in cells]]
    return replace(table, uncomputed=uncomputed)


def _choose_sheet(sheets: dict[str, Sheet], spec: TableSpec, keys: Keys) -> str:
    """The name of the edge sheet or node sheet. A sheet with source, target and id columns is an edge sheet."""
    edge_sheets = [name for name, sheet in sheets.items() if named_header(_first_rows(sheet), TableSpec.edges(keys))]
    sheets_with_ids = [
        name for name, sheet in sheets.items() if named_header(_first_rows(sheet), TableSpec.nodes(keys))
    ]
    node_sheets = [name for name in sheets_with_ids if name not in edge_sheets]
    matching_sheets = node_sheets if spec.is_node_table else edge_sheets
    unrecognised_sheets = [name for name in sheets if name not in edge_sheets + node_sheets]
    if matching_sheets:
        options = matching_sheets
    elif unrecognised_sheets:
        options = unrecognised_sheets
    else:
        options = list(sheets)
    if len(options) > 1:
        contents = "nodes" if spec.is_node_table else "edges"
        advice = "name one for each table with 'dataset.sheet=[NAME]'. If you already did, also name their columns."
        raise GasserError(f"The {contents} could be in any of {listed(options)}, and sheets are not joined: {advice}")
    return options[0]


def check_sheets(paths: list[Path], keys: Keys) -> None:
    """Raises if `dataset.sheet` names a sheet that none of the workbooks has. A sheet need only be in one."""
    names = [name for path in dict.fromkeys(paths) for name in _open_workbook(path).sheet_names]
    unknown = [name for name in keys.sheet if folded(name) not in map(folded, names)]
    if paths and unknown:
        raise GasserError(f"There is no sheet {listed(unknown)}: set dataset.sheet to some of {listed(names)}.")


def _open_workbook(path: Path) -> CalamineWorkbook:
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _read_sheets(path: Path, keys: Keys) -> dict[str, Sheet]:
    """The non-empty sheets that `dataset.sheet` names, or else the visible ones, keyed by a name for messages."""
    sheet_xml.check_size(path)
    book = _open_workbook(path)
    has_several = len(book.sheet_names) > 1
    names = [name for name in book.sheet_names if folded(name) in map(folded, keys.sheet)]
    if keys.sheet and has_several and not names:
        raise GasserError(f"{path} has no sheet {listed(keys.sheet)}: set dataset.sheet to {listed(book.sheet_names)}.")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {}
    for name in names or visible:
        uncomputed = sheet_xml.uncomputed_cells(path, name)
        sheet = _convert_sheet(book.get_sheet_by_name(name), uncomputed)
        if sheet:
            sheets[f"{path} [{name}]" if has_several else str(path)] = sheet
    if not sheets:
        raise GasserError(f"{path} has no rows: fill in a sheet, or name a hidden one with 'dataset.sheet=[NAME]'.")
    return sheets


def _convert_sheet(raw_sheet: CalamineSheet, uncomputed: list[tuple[int, int]]) -> Sheet:
    """`uncomputed` holds the (row, column) of formulas without a value. Like calamine's positions, they start at 0."""
    first_row, first_column = raw_sheet.start or (0, 0)  # calamine omits the empty rows and columns before these
    rows: dict[int, list[Any]] = dict(enumerate(raw_sheet.to_python(), start=first_row))
    for row, column in uncomputed:
        position = column - first_column
        if row in rows and 0 <= position < raw_sheet.width:
            rows[row][position] = None
    rows = {row: cells for row, cells in rows.items() if any(map(_cell_text, cells))}
    _fill_merged_cells(rows, raw_sheet, first_column)
    return {row + 1: cells for row, cells in rows.items()}


def _fill_merged_cells(rows: dict[int, list[Any]], raw_sheet: CalamineSheet, first_column: int) -> None:
    """Repeats a vertically merged cell's value in each of its rows."""
    for (top, left), (bottom, _) in raw_sheet.merged_cell_ranges or ():
        merged_rows = [rows[row] for row in range(top, bottom + 1) if row in rows]
        position = left - first_column
        if 0 <= position < raw_sheet.width:
            for cells in merged_rows[1:]:
                cells[position] = merged_rows[0][position]


def _first_rows(sheet: Sheet) -> list[list[str]]:
    return [list(map(_cell_text, row)) for row in list(sheet.values())[:MAX_HEADER_ROWS]]


def _convert_columns(columns: list[list[Any]], text_positions: set[int], keys: Keys) -> tuple[list[Any], str | None]:
    """Returns Arrow columns, and the decimal separator of the numbers that the sheet stores as text."""
    value_columns = [cells for position, cells in enumerate(columns) if position not in text_positions]
    strings = [[cell for cell in cells if isinstance(cell, str)] for cells in value_columns]
    decimal = table_decimal([pa.chunked_array([cells], pa.string()) for cells in strings], keys.decimal)
    converted = []
    for position, cells in enumerate(columns):
        missing_values = ("",) if position in text_positions else MISSING_VALUE_WORDS
        converted.append(_to_arrow(cells, missing_values, decimal))
    return converted, decimal


def _to_arrow(cells: list[Any], missing_values: Sequence[str], decimal: str | None) -> pa.ChunkedArray:
    """A column of only booleans or only numbers keeps its type. Any other becomes text, with ISO dates."""
    values = [None if isinstance(cell, str) and cell.strip() in missing_values else cell for cell in cells]
    types = {type(value) for value in values if value is not None}
    if types == {bool}:
        return pa.chunked_array([values], pa.bool_())
    if types and types <= {int, float}:
        return pa.chunked_array([np.array(values, float)])
    cells = unify_decimal_separator(cells, decimal)
    line_separator = "\n" if _lines_may_be_lists(cells) else " "
    return pa.chunked_array([[_cell_text(cell, line_separator) for cell in cells]], pa.string())


def _lines_may_be_lists(cells: list[Any]) -> bool:
    """Whether one cell's line is also a whole cell, as in lists of names. Other line breaks only wrap a long value."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    lines = {line for text in texts if "\n" in text for line in text.splitlines() if line}
    return not lines.isdisjoint(texts)


def _cell_text(cell: Any, line_separator: str = " ") -> str:
    """The cell as text. Excel stores the id 7 as 7.0, and that becomes "7"."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _MAX_INTEGER:
        cell = int(cell)
    return line_separator.join(str(cell).splitlines()).strip()
