"""Splits lines of text into cells, with Arrow's CSV parser. Every cell stays a string."""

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

SEPARATORS = ("\t", ",", ";", "|")  # A space is the fallback where none of these fits.
_BLOCK_BYTES = 1 << 24
_QUOTED_CELL = r'^ *"|^[^#%].*[,;\t|] *"'  # a quotation mark at the start of a cell, in a line that is no comment
_TEXT_FORMULA = r'^\s*="([^"]*)"\s*$'  # Some programs write ="007", so that Excel does not convert it to 7.


def guess_separator(lines: Sequence[str]) -> str:
    """The separator that occurs in the most lines, or a space if none occurs in half of them."""
    line_counts = {candidate: sum(candidate in line.strip() for line in lines) for candidate in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: line_counts[candidate])
    if line_counts[separator] < len(lines) / 2:
        return " "
    if separator != ",":
        return separator
    # The comma may be a decimal separator, as in 1;2;0,5. Test the later lines only, to skip any header.
    for alternative in (";", "|", " "):
        rows = [cells_of(line, alternative) for line in lines[len(lines) // 2 :]]
        if all(_looks_like_weighted_edge(row) for row in rows):
            return alternative
    return separator


def _looks_like_weighted_edge(row: list[str]) -> bool:
    if len(row) < 3:
        return False
    source, target, weight = row[:3]
    return "," not in source and "," not in target and bool(NUMBER.fullmatch(weight))


def join_multiline_rows(text: Text) -> Text:
    """Joins the lines that a quoted cell spans: from one with an odd number of quotes to the next such line."""
    lines_with_quotes = np.flatnonzero(matches(text.lines, '"'))
    quote_counts = pc.count_substring(text.lines.take(lines_with_quotes), '"').to_numpy()
    unbalanced_lines = lines_with_quotes[quote_counts % 2 == 1]
    may_open_a_cell = matches(text.lines.take(unbalanced_lines), _QUOTED_CELL)
    is_row_start = np.ones(len(text.lines), bool)
    for position in np.flatnonzero(may_open_a_cell):
        opening_line = unbalanced_lines[position]
        if not is_row_start[opening_line]:  # This line closes a cell that an earlier line opened.
            continue
        if opening_line == unbalanced_lines[-1]:
            raise text.error_at(opening_line, "a quotation mark is never closed. Close it, or double it.")
        closing_line = unbalanced_lines[position + 1]
        is_row_start[opening_line + 1 : closing_line + 1] = False
    if is_row_start.all():
        return text
    rows = _join_lines(text.lines, starts=np.flatnonzero(is_row_start).tolist())
    return replace(text, lines=rows, line_numbers=text.line_numbers[is_row_start])


def _join_lines(lines: pa.Array, starts: list[int]) -> pa.Array:
    """Joins each group of lines into one string. `starts` holds the index of each group's first line."""
    groups = pa.LargeListArray.from_arrays([*starts, len(lines)], lines)
    return pc.binary_join(groups, _large_string("\n"))


def cells_of(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    if '"' in line:
        columns, _ = split_rows(pa.array([line], pa.large_string()), separator)
        return [column[0].as_py().strip() for column in columns]
    return [cell.strip() for cell in line.split(separator)]


def split_rows(rows: pa.Array, separator: str, width: int = 1) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Returns the columns, at least `width` of them, and each row's number of cells. Short rows are padded."""
    rows = _collapse_whitespace(rows) if separator == " " else _strip_leading_spaces(rows, separator)
    cell_counts = np.full(len(rows), width, np.int32)

    def record_count(row: Any) -> str:
        # After a stray quote Arrow may find too many rows, so clamp the index. Callers check the columns' length.
        index = min(row.number, len(rows)) - 1  # Arrow counts from 1.
        cell_counts[index] = row.actual_columns
        return "skip"

    columns = _parse_csv(rows, separator, width, on_invalid_row=record_count)
    if (cell_counts != width).any():  # Arrow skipped those rows, so pad all rows to one width and parse again.
        width = max(width, int(cell_counts.max()))
        limits.check_cells(len(rows), width)
        padding = pc.binary_repeat(_large_string(separator), width - cell_counts)
        padded = pc.binary_join_element_wise(rows, padding, _large_string(""))
        del padding  # frees memory for the parser
        columns = _parse_csv(padded, separator, width, on_invalid_row=lambda row: "skip")
    if pc.any(pc.match_substring(rows, '="')).as_py():
        columns = [pc.replace_substring_regex(column, _TEXT_FORMULA, r"\1") for column in columns]
    return columns, cell_counts


def _collapse_whitespace(rows: pa.Array) -> pa.Array:
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(rows))
    return pc.binary_join(words, _large_string(" "))


def _strip_leading_spaces(rows: pa.Array, separator: str) -> pa.Array:
    """Strips the spaces that start a cell, because Arrow recognises a quote only as a cell's first character."""
    leading_spaces = f"(^|[{separator}]) +"
    rows_with_spaces = rows.filter(matches(rows, " "))  # much faster than testing every row with the full pattern
    if not matches(rows_with_spaces, leading_spaces).any():
        return rows
    # Group 1 is quoted text, which is kept as it is. Group 2 is the separator before the spaces.
    return pc.replace_substring_regex(rows, f'("[^"]*")|{leading_spaces}', r"\1\2")


def _parse_csv(rows: pa.Array, separator: str, width: int, on_invalid_row: Any) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    (joined_text,) = _join_lines(rows, starts=[0])
    content = joined_text.as_buffer()
    longest_row = pc.max(pc.binary_length(rows)).as_py() or 0
    return pyarrow.csv.read_csv(
        pa.BufferReader(content or b"\n"),  # Arrow refuses empty input
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES + longest_row),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_invalid_row),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    ).columns


def _large_string(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
