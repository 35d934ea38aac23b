"""Text tables: their header, their comments and their rows."""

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

_DOUBTFUL_COMMENT = r"^\s*[#%][^\s#%]"
_EMPTY_ROW = r'[\s,;|"]*|"?sep=."?'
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
        columns, counts = split(body.lines, separator, width)

    tall = matches(body.lines, "\n")
    their_lines = pc.split_pattern(body.lines.filter(tall), "\n").flatten()
    # In prose, such as an address, a space follows the comma.
    marks, in_prose = (pc.count_substring(their_lines, mark).to_numpy() for mark in (separator, f"{separator} "))
    if tall.any() and (marks - in_prose == width - 1).all():
        raise body.fault(tall.argmax(), _STRAY_QUOTE)
    if len(columns[0]) != len(counts):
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
        short_lines=body.numbers[counts < named_width].tolist(),
    )


def _find_header(text: Text, wanted: Wanted, keys: Keys) -> tuple[Header, str]:
    """And the separator. The header counts the lines that it skips."""
    comments = text.comments(any_mark=keys.comments is not False)
    places = np.flatnonzero(~comments)[:HEADER_WITHIN].tolist()
    places = [place for place in places if not re.fullmatch(_EMPTY_ROW, text.lines[place].as_py())]
    if not places:
        hint = " Rows that start with # or % are comments, unless dataset.comments=false." if comments.any() else ""
        raise GasserError(f"{text.name} has no {'rows' if wanted.of_nodes else 'edges'}: give a row for each.{hint}")
    lines = text.lines.take(places).tolist()
    lines = lines[: 10 + 100_000 // len(lines[-1])]  # wide ones are slow to split
    commonest = separator_of(lines[:10])
    for separator in (*MARKS, " "):
        rows = [cells_of(line, separator) for line in lines]
        header = named_header(rows, wanted)
        if header is not None:
            if separator == " " and commonest != " " and len(header.names) != len(rows[-1]):
                break  # a title such as "Nodes by id" splits on spaces too
            return header._replace(skipped=places[header.skipped - 1] + 1), separator

    separator = commonest
    rows = [cells_of(line, separator) for line in lines[:10]]
    start = places[0]
    if start and comments[start - 1] and wanted.header is not False:
        names = _names_in_comment(text.lines[start - 1].as_py(), separator, rows, wanted)
        if names:
            return Header(names, start), separator
    header = other_header(text.name, rows, wanted)
    if header.skipped:
        start = places[header.skipped - 1] + 1
    elif comments[:start].any():
        start = int(comments.argmax())  # the comments above stay, since one of them may be a row
    return header._replace(skipped=start), separator


def _has_row_names(body: Text, header: Header, separator: str, wanted: Wanted) -> bool:
    """R's write.table gives them no heading. They are quoted numbers, or the ids of nodes."""
    if not (header.in_file and len(body.lines)):
        return False
    line = body.lines[0].as_py()
    like_a_name = re.match(r'"|.*\t' if wanted.of_nodes else r'"\d+"', line)
    cells = cells_of(line, separator)
    return bool(like_a_name and cells[-1] and len(cells) == len(header.names) + 1)


def _names_in_comment(line: str, separator: str, rows: Rows, wanted: Wanted) -> list[str]:
    """Of a header that is written as a comment, as STRING's and NumPy's are. Empty for any other comment."""
    names = cells_of(line.lstrip("#% "), separator)
    above_numbers = heads_numbers(names[2:], [row[2:] for row in rows])
    names_the_ends = bool(wanted.usual_ends(names))
    if re.match(_DOUBTFUL_COMMENT, line):
        is_header = bool(wanted.header) or names_the_ends or above_numbers
    else:  # three columns mean the same without their names
        is_header = len(names) > 3 and (names_the_ends or (above_numbers and separator != " "))
    return names if len(names) == len(rows[0]) and (is_header or wanted.is_named_by(names)) else []


def _without_comments(body: Text, header: Header, separator: str, wanted: Wanted, keys: Keys) -> Text:
    """Below a header, only "# " starts a comment. One that has all its cells may be a row too."""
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
