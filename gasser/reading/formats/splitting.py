"""From lines of text to their cells, through Arrow's CSV parser. Every cell stays text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gasser.reading import limits
from gasser.reading.formats.text import Text
from gasser.reading.header import NUMBER
from gasser.reading.table import matches

MARKS = ("\t", ",", ";", "|")  # the separators other than a space
_BLOCK = 1 << 24  # bytes
_QUOTED_CELL = r'^ *"|^[^#%].*[,;\t|] *"'  # a quotation mark at the start of a cell, in a line that is no comment
_TEXT_FORMULA = r'^\s*="([^"]*)"\s*$'  # some programs write ="007", so that Excel does not make it 7


def separator_of(lines: Sequence[str]) -> str:
    """The mark that most of the lines have, or else a space."""
    counts = {mark: sum(mark in line.strip() for line in lines) for mark in MARKS}
    separator = max(MARKS, key=counts.__getitem__)
    if counts[separator] < len(lines) / 2:
        return " "
    if separator != ",":
        return separator
    for other in (";", "|", " "):
        # In 1;2;0,5 the comma is a decimal one.
        rows = [cells_of(line, other) for line in lines[len(lines) // 2 :]]
        if all(len(row) > 2 and "," not in row[0] + row[1] and NUMBER.fullmatch(row[2]) for row in rows):
            return other
    return separator


def whole_rows(text: Text) -> Text:
    """Joins the lines over which a quoted cell runs: from one with an odd number of quotation marks to the next."""
    quoting = np.flatnonzero(matches(text.lines, '"'))
    unbalanced = quoting[pc.count_substring(text.lines.take(quoting), '"').to_numpy() % 2 == 1]
    starts_a_row = np.ones(len(text.lines), bool)
    for index in np.flatnonzero(matches(text.lines.take(unbalanced), _QUOTED_CELL)):
        opening = unbalanced[index]
        if not starts_a_row[opening]:  # it closes a cell
            continue
        if index + 1 == len(unbalanced):
            raise text.fault(opening, "a quotation mark is never closed. Close it, or double it.")
        closing = unbalanced[index + 1]
        starts_a_row[opening + 1 : closing + 1] = False
    if starts_a_row.all():
        return text
    rows = pa.LargeListArray.from_arrays([*np.flatnonzero(starts_a_row), len(text.lines)], text.lines)
    return replace(text, lines=pc.binary_join(rows, _large("\n")), numbers=text.numbers[starts_a_row])


def cells_of(line: str, separator: str) -> list[str]:
    line = " ".join(line.split() if separator == " " else line.split("\n"))
    if '"' in line:
        columns, _ = split(pa.array([line], pa.large_string()), separator)
        return [column[0].as_py().strip() for column in columns]
    return [cell.strip() for cell in line.split(separator)]


def split(rows: pa.Array, separator: str, width: int = 1) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns, which are `width` or as many as the longest row fills, and the number of cells in each row."""
    leading_spaces = f"(^|[{separator}]) +"
    if separator == " ":
        rows = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(rows)), _large(" "))
    elif matches(rows.filter(matches(rows, " ")), leading_spaces).any():
        # Arrow takes a quotation mark only at the very start of a cell. Quoted text is matched only to be kept.
        rows = pc.replace_substring_regex(rows, f'("[^"]*")|{leading_spaces}', r"\1\2")
    counts = np.full(len(rows), width, np.int32)

    def record_count(row: Any) -> str:
        counts[min(row.number, len(rows)) - 1] = row.actual_columns
        return "skip"

    columns = _parsed(rows, separator, width, on_other_width=record_count)
    if (counts != width).any():  # Arrow skipped those rows, so parse again with all padded to one width
        width = max(width, int(counts.max()))
        limits.check_cells(len(rows), width)
        padded = pc.binary_join_element_wise(rows, pc.binary_repeat(_large(separator), width - counts), _large(""))
        columns = _parsed(padded, separator, width, on_other_width=lambda row: "skip")
    if pc.any(pc.match_substring(rows, '="')).as_py():
        columns = [pc.replace_substring_regex(column, _TEXT_FORMULA, r"\1") for column in columns]
    return columns, counts


def _parsed(rows: pa.Array, separator: str, width: int, on_other_width: Any) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    content = pc.binary_join(pa.LargeListArray.from_arrays([0, len(rows)], rows), _large("\n"))[0].as_buffer()
    longest = pc.max(pc.binary_length(rows)).as_py() or 0
    return pyarrow.csv.read_csv(
        pa.BufferReader(content or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK + longest),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_other_width),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    ).columns


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
