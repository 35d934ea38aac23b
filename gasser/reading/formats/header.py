"""Where a text table starts, what parts its cells, and what its columns are called."""

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gasser.errors import GasserError
from gasser.reading.formats.text import Text
from gasser.reading.table import folded
from gasser.reading.wanted import NUMBER, Wanted, heads_numbers

DOUBTFUL_COMMENT = r"^\s*[#%][^\s#%]"
HEADER_WITHIN = 100  # rows
SAMPLED_ROWS = 10

_MARKS = ("\t", ",", ";", "|")  # the separators other than a space
_OPEN_QUOTE = r'(^|[,;\t|])"[^"]*$'
_MOST_WRAPPED_LINES = 6


@dataclass(frozen=True)
class Header:
    skipped: int  # lines before the first row of data
    separator: str
    names: list[str]
    in_file: bool = True  # otherwise the names only number the columns


def parse_csv(source: Any, separator: str, **options: Any) -> Any:
    """Every cell stays text: what it means depends on its whole column."""
    return pd.read_csv(source, sep=separator, header=None, na_filter=False, skipinitialspace=True, **options)


def cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in parse_csv(io.StringIO(line), separator, dtype=object).iloc[0]]
    except (pd.errors.ParserError, pd.errors.EmptyDataError):  # a quoted cell goes on in the next line
        return [cell.strip() for cell in line.split(separator)]


def separator_of(lines: list[str]) -> str:
    separator = next((mark for mark in _MARKS if mark in lines[0].strip()), " ")
    if separator != ",":
        return separator
    for other in ";| ":
        # In 1;2;0,5 the comma is a decimal one.
        rows = [cells_of(line, other) for line in lines]
        if all(len(row) > 2 and "," not in row[0] + row[1] and NUMBER.fullmatch(row[2]) for row in rows):
            return other
    return separator


def find_header(text: Text, wanted: Wanted, comments: np.ndarray) -> Header:
    places = np.flatnonzero(~comments)[:HEADER_WITHIN].tolist()
    lines = {place: text.lines[place].as_py() for place in places}
    lines = {place: line for place, line in lines.items() if _holds_data(line)}
    if not lines:
        hint = " Rows that start with # or % are comments, unless dataset.comments=false." if comments.any() else ""
        raise GasserError(f"{text.name} has no {'rows' if wanted.of_nodes else 'edges'}: give a row for each.{hint}")
    if wanted.header is not False:
        # A title such as "Nodes by id" splits on spaces too, so spaces are tried last.
        header = _header_by_names(text, lines, wanted, _MARKS) or _header_by_names(text, lines, wanted, (" ",))
        if header is not None:
            return header
    start, sample = min(lines), list(lines.values())[:SAMPLED_ROWS]
    separator = separator_of(sample)
    rows = [cells_of(line, separator) for line in sample]
    if start and comments[start - 1] and wanted.header is not False:
        names = _names_in_comment(text.lines[start - 1].as_py(), separator, rows, wanted)
        if names:
            return Header(start, separator, names)
    names, skipped, in_file = wanted.header_of(text.name, rows)
    if not skipped and comments[:start].any():
        start = int(comments.argmax())  # the comments above stay, since one of them may be a row
    return Header(start + skipped, separator, names, in_file)


def _holds_data(line: str) -> bool:
    return bool(re.search(r'[^\s,;|"]', line)) and not re.fullmatch(r'"?sep=."?', line)


def _header_by_names(text: Text, lines: dict[int, str], wanted: Wanted, separators: tuple[str, ...]) -> Header | None:
    """The first line that has the wanted names as cells, which may be below a title."""
    only_titles_above = True
    for place in lines:
        line, end = _unwrapped(text, place)
        below = text.lines[end].as_py() if end < len(text.lines) else line
        if not only_titles_above and not all(name in folded(line) for name in wanted.names):
            continue
        for separator in sorted(separators, key=line.count, reverse=True):
            cells = cells_of(line, separator)
            # Words such as "from" and "to" may also be nodes, or stand in a title.
            heads_the_rows = only_titles_above and len(cells) <= len(cells_of(below, separator))
            if wanted.is_named_by(cells) or (heads_the_rows and wanted.usual_ends(cells)):
                return Header(end, separator, _with_row_names(cells, below, separator))
        if any(separator in line.strip("\t,;| ") for separator in separators):
            only_titles_above = False
    return None


def _unwrapped(text: Text, place: int) -> tuple[str, int]:
    """A line, joined to those over which a quoted name is wrapped, and the place after them."""
    line, end = text.lines[place].as_py(), place + 1
    last = min(place + _MOST_WRAPPED_LINES, len(text.lines))
    while end < last and line.count('"') % 2 and re.search(_OPEN_QUOTE, line):
        line = f"{line} {text.lines[end].as_py()}"
        end += 1
    return line, end


def _with_row_names(names: list[str], below: str, separator: str) -> list[str]:
    """R's write.table gives the quoted names of its rows no heading."""
    if below.startswith('"'):
        row = cells_of(below, separator)
        if row[-1] and len(row) == len(names) + 1:
            return ["", *names]
    return names


def _names_in_comment(line: str, separator: str, rows: list[list[str]], wanted: Wanted) -> list[str]:
    """Of a header that is written as a comment, as STRING's and NumPy's are. Empty for any other comment."""
    names = cells_of(line.lstrip("#% "), separator)
    if len(names) != len(rows[0]):
        return []
    if wanted.is_named_by(names):
        return names
    above_numbers = heads_numbers(names[2:], [row[2:] for row in rows])
    names_the_ends = bool(wanted.usual_ends(names))
    if re.match(DOUBTFUL_COMMENT, line):
        is_header = bool(wanted.header) or names_the_ends or above_numbers
    elif len(names) <= 3:  # so few columns mean the same without their names
        is_header = False
    else:
        is_header = names_the_ends or (above_numbers and separator != " ")
    return names if is_header else []
