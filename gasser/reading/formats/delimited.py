"""Text tables. Each block goes through pyarrow, or through Python's csv if its rows are uneven."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gasser.errors import GasserError
from gasser.reading.columns.numbers import GAPS, decimal_mark, matches, plain_pattern
from gasser.reading.formats.layout import DOUBTFUL_COMMENT, Layout, cells_of, find_layout
from gasser.reading.formats.streams import Text
from gasser.reading.keys import Keys
from gasser.reading.table import Table, Wanted, listed, raise_all
from gasser.support.progress import progress

_ANY_COMMENT, _SURE_COMMENT = re.compile(r"^[ \t]*[#%]", re.MULTILINE), re.compile(r"^[#%] ", re.MULTILINE)
_FIRST_LINES, _SAMPLED_CELLS = 5000, 50_000
_END = "\0"  # no text holds it


def read_text(text: Text, wanted: Wanted, keys: Keys) -> Table:
    blocks = text.blocks()
    head = next(blocks, "")
    lines = head.split("\n", _FIRST_LINES)[:_FIRST_LINES]
    comment = _SURE_COMMENT if keys.comments is False else _ANY_COMMENT
    layout = find_layout(text, lines, wanted, comment)
    if head.startswith("% bip ") and keys.bipartite is None:  # as KONECT's files do
        raise GasserError(f"{text.name} calls itself bipartite: set dataset.bipartite=true to keep its kinds apart.")
    wanted.check_size(text.lines - layout.skipped, layout.names)
    textual = wanted.text_places(layout.names)
    if not layout.has_header or any(key not in layout.names for key in wanted.required):
        textual |= {place % len(layout.names) for place in wanted.places}
    decimal, numeric = _sampled(lines[layout.skipped :], layout, textual, "point" if text.separator else keys.decimal)
    parser = _Parser(text.name, layout, numeric, decimal, _SURE_COMMENT if layout.has_header else comment)

    parts, line = [], layout.skipped + 1
    with progress(None, "lines", text.lines) as bar:
        for block in chain(head.split("\n", layout.skipped)[layout.skipped :] or [""], blocks):
            parts.append(part := parser.by_arrow(block, line) or parser.by_csv(block, line))
            line += part.line_count
            bar.update(part.line_count)
    raise_all(parser.problems)
    if parser.skipped_rows and keys.comments is None:
        raise GasserError(
            f"{text.name} has {listed(parser.skipped_rows, 3)}. If that is data, set dataset.comments=false; if it is "
            "a comment, dataset.comments=true."
        )
    columns = [_joined(each, decimal) for each in zip(*(part.columns for part in parts), strict=True)]
    spreadsheet = text.from_spreadsheet or layout.separator in ",;|"
    notes = {"has_header": layout.has_header, "from_spreadsheet": spreadsheet, "decimal": decimal}
    return Table.of(text.name, layout.names, columns, np.concatenate([part.lines for part in parts]), **notes)


def _sampled(lines: list[str], layout: Layout, textual: set[int], decimal: str) -> tuple[str | None, set[int]]:
    """The file's decimal mark, and the columns that start as plain numbers. Those are parsed as they are read."""
    width = len(layout.names)
    places = [place for place in range(width) if place not in textual]
    rows = [cells_of(line, layout.separator) for line in lines[: max(5, _SAMPLED_CELLS // width)]] if places else []
    rows = [row for row in rows if len(row) >= width and not row[0].startswith(("#", "%"))]
    cells = pa.array([row[place] for row in rows for place in places], pa.string())
    mark = decimal_mark(cells) if decimal == "auto" else decimal
    if mark is None and layout.separator != ";" and not matches(cells, r"\d,\d{3}").any():
        mark = "point"
    if mark is None or not len(cells):
        return mark, set()
    plain = matches(cells, plain_pattern(mark)).reshape(len(rows), -1)
    gaps = np.asarray(pc.is_in(cells, pa.array(GAPS))).reshape(len(rows), -1)
    return mark, set(np.array(places)[(plain | gaps).all(0) & plain.any(0)].tolist())


def _joined(pieces: tuple[Any, ...], decimal: str | None) -> pa.ChunkedArray:
    """A column that turned out to hold text in some block is text in all."""
    if any(piece.type != pieces[0].type for piece in pieces[1:]):
        mark = "," if decimal == "comma" else "."
        pieces = tuple(
            each if pa.types.is_string(each.type) else pc.replace_substring(each.cast("string"), ".", mark)
            for each in pieces
        )
    return pieces[0] if len(pieces) == 1 else pa.chunked_array([c for p in pieces for c in p.chunks], pieces[0].type)


@dataclass(frozen=True)
class _Part:
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    line_count: int


@dataclass(frozen=True)
class _Parser:
    name: str
    layout: Layout
    numeric: set[int]
    decimal: str | None
    comment: re.Pattern[str]
    problems: list[str] = field(default_factory=list)
    skipped_rows: list[str] = field(default_factory=list)  # comments that could be rows

    def by_arrow(self, block: str, line: int) -> _Part | None:
        separator, quoted = self.layout.separator, '"' in block
        # pyarrow knows no comments, no runs of white space and no space before a quotation mark.
        if ("#" in block or "%" in block) and self.comment.search(block):
            return None
        if (separator == " " and ("\t" in block or "  " in block)) or (quoted and f'{separator} "' in block):
            return None
        names = [str(place) for place in range(len(self.layout.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 2000 * len(names))),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types={name: pa.float32() if int(name) in self.numeric else pa.string() for name in names},
                    null_values=GAPS,
                    decimal_point="," if self.decimal == "comma" else ".",
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if quoted and (len(table) != block.count("\n") + (block[-1] != "\n") or block.count('"') % 2):
            return None  # cells of several lines, or a quotation mark that is never closed
        return _Part(table.columns, np.arange(line, line + len(table), dtype=np.int32), len(table))

    def by_csv(self, block: str, line: int) -> _Part:
        width, rows, lines, too_long = len(self.layout.names), [], [], []
        for number, row in self._rows(block, line):
            if len(row) > width and any(map(str.strip, row[width:])):
                too_long.append(number)
            elif not (row and _SURE_COMMENT.match(row[0]) and not "".join(row[1:]).strip()):
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
                lines.append(number)
        if too_long and not self.problems:
            self.problems.append(self._too_long(too_long))
        cells = zip(*rows, strict=True) if rows else [()] * width
        columns = [pa.chunked_array([pa.array(each, pa.string())]) for each in cells]
        for place in self.numeric if self.decimal == "point" else ():
            with suppress(pa.ArrowInvalid):
                columns[place] = pc.if_else(pc.equal(columns[place], ""), None, columns[place]).cast("float32")
        return _Part(columns, np.array(lines, np.int32), block.count("\n"))

    def _rows(self, block: str, first: int) -> Iterator[tuple[int, list[str]]]:
        separator, lines = self.layout.separator, block.split("\n")
        if not self.layout.has_header or separator == " ":
            lines = ["" if self._is_comment(line) else line for line in lines]
        cleaned = (" ".join(line.split()) if separator == " " else line for line in lines)
        reader = csv.reader(
            (f"{each}\n" for each in chain(cleaned, [_END])), delimiter=separator, skipinitialspace=True
        )
        line = first
        with suppress(csv.Error):
            for row in reader:
                if row == [_END]:
                    return
                if reader.line_num > len(lines):
                    break
                if row:
                    yield line, row
                line = first + reader.line_num
        self.problems.append(f"{self.name}, line {line}: a quotation mark is never closed. Close it, or double it.")

    def _is_comment(self, line: str) -> bool:
        if not self.comment.match(line):
            return False
        if DOUBTFUL_COMMENT.match(line) and len(cells_of(line, self.layout.separator)) == len(self.layout.names):
            self.skipped_rows.append(line[:40])
        return True

    def _too_long(self, lines: list[int]) -> str:
        fix = "Quote a value that holds the separator."
        if not self.layout.has_header:
            fix += (
                " Remove a title, or skip a line of counts with dataset.header=true."
                " If a row lists a node's neighbours, set dataset.layout=adjacency_list."
            )
        more = f" So do lines {listed(lines[1:], 3)}." * (len(lines) > 1)
        width = len(self.layout.names)
        return f"{self.name}, line {lines[0]}: more than the {width} columns that the file starts with.{more} {fix}"
