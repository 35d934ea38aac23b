"""Text tables, through pandas."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.numbers import table_decimal
from gasser.reading.formats.header import DOUBTFUL_COMMENT, Header, cells_of, find_header, parse_csv
from gasser.reading.formats.text import Text
from gasser.reading.keys import Keys
from gasser.reading.table import Table, blank, matches
from gasser.reading.wanted import Wanted
from gasser.support.progress import progress

_CELLS_AT_ONCE = 4_000_000


def read_delimited(text: Text, wanted: Wanted, keys: Keys, from_spreadsheet: bool) -> Table:
    if keys.bipartite is None and matches(text.lines[:1], "^% bip ").any():  # as KONECT's files do
        raise GasserError(f"{text.name} calls itself bipartite: set dataset.bipartite=true to keep its kinds apart.")
    header = find_header(text, wanted, text.comments(any_mark=keys.comments is not False))
    body = _without_comments(text.after(header.skipped), header, wanted, keys)
    wanted.check_size(len(body.lines), header.names)
    if header.separator == " ":
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(body.lines))
        body = replace(body, lines=pc.binary_join(words, pa.scalar(" ", pa.large_string())))
    columns = _parsed(body, header)

    cell_counts = pc.count_substring(body.lines, header.separator).to_numpy() + 1
    heights = _heights(columns, len(body.lines))
    starts = np.cumsum(heights) - heights
    lines = body.numbers[starts]
    width = len(header.names)
    swallowed = cell_counts[np.repeat(heights > 1, heights)]
    if len(swallowed) and (swallowed == width).all():  # each line of each such cell is a whole row
        raise GasserError(
            f"{text.name}, line {lines[heights.argmax()]}: a quotation mark joins this row to the next ones. "
            "Remove it, or quote the whole cell and double it."
        )
    for column in columns[width:]:
        if not blank(column).all():
            raise _too_long(text.name, lines[blank(column).argmin()], header)
    columns = columns[:width]
    named_width = max((place + 1 for place, name in enumerate(header.names) if name), default=0)
    short = (heights == 1) & (cell_counts[starts] < named_width)
    textual = wanted.text_places(header.names)
    values = [column for place, column in enumerate(columns) if place not in textual]
    return Table.of(
        text.name,
        header.names,
        columns,
        lines,
        has_header=header.in_file,
        from_spreadsheet=from_spreadsheet or header.separator in ",;|",
        decimal=table_decimal(values, keys.decimal, commas_are_usual=header.separator == ";"),
        short_lines=lines[short].tolist(),
    )


def _without_comments(body: Text, header: Header, wanted: Wanted, keys: Keys) -> Text:
    """Below a header, only "# " starts a comment, and not in a line that has all its cells or is in a quoted one."""
    comments = body.comments(any_mark=not header.in_file and keys.comments is not False)
    if header.in_file and comments.any():
        quotes = pc.count_substring(body.lines, '"').to_numpy()
        comments &= (quotes.cumsum() - quotes) % 2 == 0
    for place in np.flatnonzero(comments):
        line = body.lines[place].as_py()
        like_a_row = len(cells_of(line, header.separator)) == len(header.names)
        if header.in_file and header.separator != " ":
            is_data = header.separator in line.rstrip(header.separator) and like_a_row
            comments[place] = not is_data
        elif like_a_row and keys.comments is None and re.match(DOUBTFUL_COMMENT, line):
            hint = f" If it is the header, set {wanted.header_key}=true." if place == 0 else ""
            raise GasserError(
                f"{body.name} has {line[:40]!r}. If that is data, set dataset.comments=false; if it is a comment, "
                f"dataset.comments=true.{hint}"
            )
    return body.where(~comments)


def _parsed(body: Text, header: Header) -> list[pa.ChunkedArray]:
    """With at least one column to spare, which shows a row that is too long."""
    first_row = cells_of(body.lines[0].as_py(), header.separator) if len(body.lines) else []
    width = max(len(header.names), len(first_row)) + 1
    parts: list[list[pa.Array]] = [[] for _ in range(width)]
    whole = pa.LargeListArray.from_arrays([0, len(body.lines)], body.lines)
    content = pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()
    rows = max(1000, _CELLS_AT_ONCE // width)
    try:
        options = {"names": range(width), "index_col": False, "dtype": "string[pyarrow]", "low_memory": False}
        chunks = parse_csv(pa.BufferReader(content), header.separator, chunksize=rows, **options)
        for chunk in progress(chunks, "blocks", 1 + len(body.lines) // rows):
            for part, (_, cells) in zip(parts, chunk.items(), strict=True):
                part += pa.chunked_array(cells.array.__arrow_array__()).cast("string").chunks
    except pd.errors.ParserError as error:
        raise _named_fault(body, header, error) from error
    return [pa.chunked_array(part, pa.string()) for part in parts]


def _heights(columns: list[pa.ChunkedArray], line_count: int) -> np.ndarray:
    """How many lines each row takes."""
    heights = np.ones(len(columns[0]), np.int32)
    if len(heights) < line_count:
        for column in columns:
            heights += pc.count_substring(column, "\n").to_numpy()
    return heights


def _named_fault(body: Text, header: Header, error: Exception) -> GasserError:
    long_row = re.search(r"fields in line (\d+)", str(error))
    if long_row:
        return _too_long(body.name, body.numbers[int(long_row[1]) - 1], header)
    open_quote = re.search(r"EOF inside string starting at row (\d+)", str(error))
    if open_quote:
        line = body.numbers[int(open_quote[1])]
        return GasserError(f"{body.name}, line {line}: a quotation mark is never closed. Close it, or double it.")
    return GasserError(f"{body.name} cannot be read as a table ({error}). Save it again.")


def _too_long(name: str, line: int, header: Header) -> GasserError:
    fix = "Quote a value that holds the separator."
    if not header.in_file:
        fix += (
            " Remove a title, or skip a line of counts with dataset.header=true."
            " If a row lists a node's neighbours, set dataset.layout=adjacency_list."
        )
    width = len(header.names)
    return GasserError(f"{name}, line {line}: more than the {width} columns that the file starts with. {fix}")
