"""Reads a text table, such as a CSV file: its header, its comments and its rows."""

import re

import numpy as np
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.numbers import table_decimal
from gasser.reading.formats.splitting import MARKS, cells_of, separator_of, split, whole_rows
from gasser.reading.formats.text import Text
from gasser.reading.header import HEADER_WITHIN, Header, Rows, Wanted, heads_numbers, named_header, other_header
from gasser.reading.keys import Keys
from gasser.reading.table import Table, blank, matches
from gasser.support.progress import estimated

_DOUBTFUL_COMMENT = r"^\s*[#%][^\s#%]"  # no space follows the mark, so "#red" may be a node
_EMPTY_ROW = r'[\s,;|"=]*|"?sep=."?'  # only separators, or Excel's line that names the separator
_RULER = r"^[-=+|:,;\s]*(---|===)[-=+|:,;\s]*$"  # as Markdown and databases draw below a header
_STRAY_QUOTE = "a quotation mark joins a row to the next ones. Remove it, or quote the whole cell and double it."


def read_delimited(text: Text, wanted: Wanted, keys: Keys, from_spreadsheet: bool) -> Table:
    if keys.bipartite is None and matches(text.lines[:1], "^% bip ").any():  # as KONECT's files do
        raise GasserError(f"{text.name} calls itself bipartite: set dataset.bipartite=true to keep its kinds apart.")
    text = whole_rows(text)
    text = text.where(~matches(text.lines, _RULER))
    header, separator = _find_header(text, wanted, keys)
    if _has_row_names(text.after(header.skipped), header, separator, wanted):
        header = header._replace(names=["", *header.names])
    body = _without_comments(text.after(header.skipped), header, separator, wanted, keys)
    wanted.check_size(len(body.lines), header.names)
    width = len(header.names)
    with estimated("Reading", body.lines.nbytes / 1e8):
        columns, cell_counts = split(body.lines, separator, width)

    _check_no_joined_rows(body, separator, width)
    if len(columns[0]) != len(cell_counts):
        raise GasserError(f"{text.name}: {_STRAY_QUOTE}")
    for column in columns[width:]:
        if not blank(column).all():
            fix = "Quote a value that holds the separator."
            if not header.in_file:
                fix += " Remove a title, or skip a line of counts with dataset.header=true."
                fix += " If a row lists a node's neighbours, set dataset.layout=adjacency_list."
            raise body.fault(blank(column).argmin(), f"more than the {width} columns that the file starts with. {fix}")
    named_width = max((place + 1 for place, name in enumerate(header.names) if name), default=0)
    textual = wanted.text_places(header.names)
    values = [column for place, column in enumerate(columns) if place not in textual]
    return Table.of(
        text.name,
        header.names,
        columns[:width],
        body.numbers,
        has_header=header.in_file,
        from_spreadsheet=from_spreadsheet or separator in ",;|",
        decimal=table_decimal(values, keys.decimal, commas_are_usual=separator == ";"),
        short_lines=body.numbers[cell_counts < named_width].tolist(),
    )


def _check_no_joined_rows(body: Text, separator: str, width: int) -> None:
    """Stops where quoted cells run over several lines, and each of those lines would be a whole row by itself."""
    is_multiline = matches(body.lines, "\n")
    lines = pc.split_pattern(body.lines.filter(is_multiline), "\n").flatten()
    separators = pc.count_substring(lines, separator).to_numpy()
    in_prose = pc.count_substring(lines, f"{separator} ").to_numpy()  # in an address, a space follows the comma
    if is_multiline.any() and (separators - in_prose == width - 1).all():
        raise body.fault(is_multiline.argmax(), _STRAY_QUOTE)


def _find_header(text: Text, wanted: Wanted, keys: Keys) -> tuple[Header, str]:
    """The header and the separator. The header's `skipped` counts the text's lines, with comments and empty rows."""
    is_comment = text.comments(any_mark=keys.comments is not False)
    places = np.flatnonzero(~is_comment)[:HEADER_WITHIN].tolist()
    places = [place for place in places if not re.fullmatch(_EMPTY_ROW, text.lines[place].as_py())]
    if not places:
        hint = " Rows that start with # or % are comments, unless dataset.comments=false." if is_comment.any() else ""
        raise GasserError(f"{text.name} has no {'rows' if wanted.of_nodes else 'edges'}: give a row for each.{hint}")
    lines = text.lines.take(places).tolist()
    lines = lines[: 10 + 100_000 // len(lines[-1])]  # fewer of long lines, which are slow to split
    commonest = separator_of(lines[:10])

    # A separator is right if it shows a row with the wanted names.
    for separator in (*MARKS, " "):
        rows = [cells_of(line, separator) for line in lines]
        header = named_header(rows, wanted)
        if header is not None:
            if separator == " " and commonest != " " and len(header.names) != len(rows[-1]):
                break  # a title such as "Nodes by id" splits on spaces too
            return header._replace(skipped=places[header.skipped - 1] + 1), separator

    # No row has them, so the header is the comment above the first row, has other names, or is absent.
    rows = [cells_of(line, commonest) for line in lines[:10]]
    start = places[0]
    if start > 0 and is_comment[start - 1] and wanted.header is not False:
        names = _names_in_comment(text.lines[start - 1].as_py(), commonest, rows, wanted)
        if names:
            return Header(names, skipped=start), commonest
    header = other_header(text.name, rows, wanted)
    if header.skipped:
        start = places[header.skipped - 1] + 1
    elif is_comment[:start].any():
        start = int(is_comment.argmax())  # the comments above stay, since one of them may be a row
    return header._replace(skipped=start), commonest


def _has_row_names(body: Text, header: Header, separator: str, wanted: Wanted) -> bool:
    """Whether the rows start with a name that has no heading, as R's write.table writes: "1", or a node's id."""
    if not (header.in_file and len(body.lines)):
        return False
    line = body.lines[0].as_py()
    cells = cells_of(line, separator)
    if len(cells) != len(header.names) + 1 or not cells[-1]:
        return False
    if wanted.of_nodes:
        return line.startswith('"') or "\t" in line.partition("\n")[0]
    return bool(re.match(r'"\d+"', line))


def _names_in_comment(line: str, separator: str, rows: Rows, wanted: Wanted) -> list[str]:
    """The names of a header that is written as a comment, as STRING's and NumPy's are. Empty for other comments."""
    names = cells_of(line.lstrip("#% "), separator)
    above_numbers = heads_numbers(names[2:], [row[2:] for row in rows])
    names_the_ends = bool(wanted.usual_ends(names))
    if re.match(_DOUBTFUL_COMMENT, line):
        is_header = bool(wanted.header) or names_the_ends or above_numbers
    else:  # up to three columns need no names: they are the ends and the weight
        is_header = len(names) > 3 and (names_the_ends or (above_numbers and separator != " "))
    return names if len(names) == len(rows[0]) and (is_header or wanted.is_named_by(names)) else []


def _without_comments(body: Text, header: Header, separator: str, wanted: Wanted, keys: Keys) -> Text:
    """Removes the comments, and stops at one that may be a row. Below a header, a space must follow the # or %."""
    comments = body.comments(any_mark=not header.in_file and keys.comments is not False)
    for place in np.flatnonzero(comments):
        line = body.lines[place].as_py()
        if len(cells_of(line, separator)) != len(header.names):
            continue
        if header.in_file and separator != " ":
            may_be_a_row = separator in line.rstrip(separator)
        else:
            may_be_a_row = bool(re.match(_DOUBTFUL_COMMENT, line))
        if may_be_a_row and keys.comments is False:
            comments[place] = False
        elif may_be_a_row and keys.comments is None:
            hint = f" If it is the header, set {wanted.header_key}=true." if place == 0 and not header.in_file else ""
            advice = f"If it is data, set dataset.comments=false; if it is a comment, dataset.comments=true.{hint}"
            raise body.fault(place, f"what is {line[:40]!r}? {advice}")
    return body.where(~comments)
