"""Where a text table starts, what parts its cells, and what its columns are called."""

import csv
import logging
import re
from dataclasses import dataclass

from gasser.errors import GasserError
from gasser.reading.formats.streams import Text
from gasser.reading.table import Wanted, folded

log = logging.getLogger(__name__)

DOUBTFUL_COMMENT = re.compile(r"\s*[#%][^\s#%]")

_SEPARATORS = ("\t", ",", ";", "|", " ")
_HEADER_WITHIN = 100  # lines
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    skipped: int  # lines before the first row of data
    separator: str
    names: list[str]
    has_header: bool


def cells_of(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def find_layout(text: Text, lines: list[str], wanted: Wanted, comment: re.Pattern[str]) -> Layout:
    """From a file's first lines."""
    names = {folded(key) for key in wanted.required if not isinstance(key, int)}
    if names and wanted.header is not False and (layout := _below_header(text, lines, names)):
        return layout
    numbers = [number for number, line in enumerate(lines) if _holds_data(line, comment)]
    if not wanted.places:
        raise wanted.not_found(text.name, lines[numbers[0]] if numbers else "")
    if not numbers:
        hint = " Rows that start with # or % are comments, unless dataset.comments=false." * any(
            map(comment.match, lines)
        )
        raise GasserError(f"{text.name} has no {'rows' if wanted.of_nodes else 'edges'}: give a row for each.{hint}")
    separator = text.separator or separator_of([lines[number] for number in numbers[:20]])
    first, *rest = (cells_of(lines[number], separator) for number in numbers[:20])
    if wanted.header and rest and all(map(_NUMBER.fullmatch, first)) and names:  # counts, or pandas' 0 and 1
        return Layout(numbers[0] + 1, separator, _unnamed(rest[0], wanted), False)
    if wanted.header or (wanted.header is None and not names and _like_a_header(text, first, rest, wanted)):
        return Layout(numbers[0] + 1, separator, first, True)
    # A comment that could be a row is left for the parser to tell of.
    start = next((number for number in range(numbers[0]) if DOUBTFUL_COMMENT.match(lines[number])), numbers[0])
    return Layout(start, separator, _unnamed(first, wanted), False)


def separator_of(lines: list[str]) -> str:
    separator = next((each for each in _SEPARATORS if each in lines[0].strip()), " ")
    for other in _SEPARATORS[2:] if separator == "," else ():
        # In 1;2;0,5 the comma is a decimal one.
        rows = [cells_of(line, other) for line in lines]
        if all(len(row) > 2 and "," not in row[0] + row[1] and _NUMBER.fullmatch(row[2]) for row in rows):
            return other
    return separator


def _holds_data(line: str, comment: re.Pattern[str]) -> bool:
    return bool(re.search(r'[^\s,;|"]', line)) and not comment.match(line) and not re.fullmatch(r'"?sep=."?', line)


def _unnamed(row: list[str], wanted: Wanted) -> list[str]:
    return [f"column {place}" for place in range(max(len(row), len(wanted.required)))]


def _below_header(text: Text, lines: list[str], names: set[str]) -> Layout | None:
    """The first line that has the required names as cells, which may be below a title."""
    # A title such as "Nodes by id" splits on spaces too, so spaces are tried last.
    for separators in ([text.separator],) if text.separator else (_SEPARATORS[:-1], _SEPARATORS[-1:]):
        for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
            end = number
            while line.count('"') % 2 and end < min(number + 5, len(lines)) and re.search(r'(^|[,;\t|])"[^"]*$', line):
                line, end = f"{line} {lines[end]}", end + 1  # a name that is wrapped within its cell
            if line.startswith(("# ", "% ")) or not all(name in folded(line) for name in names):
                continue
            for separator in sorted(separators, key=line.count, reverse=True):
                if names <= set(map(folded, cells := cells_of(line, separator))):
                    below = lines[end] if end < len(lines) else ""
                    # R's write.table gives the quoted names of its rows no heading.
                    short = separator in "\t " and below[:1] == '"' and all((row := cells_of(below, separator))[-1:])
                    return Layout(end, separator, [""] * (short and len(row) == len(cells) + 1) + cells, True)
    return None


def _like_a_header(text: Text, first: list[str], rest: list[list[str]], wanted: Wanted) -> bool:
    """For columns that are asked for by position."""
    key = "dataset.nodes_header" if wanted.of_nodes else "dataset.header"
    if first == [str(place) for place in range(len(first))] and text.from_spreadsheet:
        raise GasserError(
            f"{text.name}: is the first row the header that pandas writes? Set {key}=true or {key}=false."
        )
    names = {folded(each) for each in wanted.textual if isinstance(each, str)}
    above_numbers = (
        cell and not _NUMBER.fullmatch(cell) and rest and all(map(_NUMBER.fullmatch, below))
        for cell, *below in zip(first, *rest, strict=False)
    )
    header = first[:1] == [""] or bool(names & set(map(folded, first))) or any(above_numbers)
    log.info("%s is read %s a header; %s settles that.", text.name, "with" if header else "without", key)
    return header
