"""Reads a delimited text table, such as a CSV file. It detects the separator, the header and the comment lines.

A line that starts with # or % looks like a comment. Below a header, a space must follow too, so "#red" is data there.

If a line looks like a comment but could also be a data row, `keys.comments` decides: True drops the line, False keeps
it as data, and None raises an error.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.numbers import table_decimal
from gasser.reading.formats.splitting import SEPARATORS, cells_of, guess_separator, join_multiline_rows, split_rows
from gasser.reading.formats.text import Text
from gasser.reading.header import (
    MAX_HEADER_ROWS,
    Header,
    Rows,
    TableSpec,
    fallback_header,
    has_word_above_numbers,
    named_header,
)
from gasser.reading.headerless import NEIGHBOURS_ADVICE
from gasser.reading.keys import Keys
from gasser.reading.table import Table, blank, matches
from gasser.support.progress import estimated

_AMBIGUOUS_COMMENT = r"^\s*[#%][^\s#%]"  # With no space after the # or %, as in "#red", it may be a node's id.
_EMPTY_ROW = r'[\s,;|"=]*|"?sep=."?'  # only separators, or Excel's line that names the separator
_HORIZONTAL_RULE = r"^[-=+|:,;\s]*(---|===)[-=+|:,;\s]*$"  # as Markdown and databases draw below a header
_BOX_DRAWING_RULE = r"^─*[┌╭├┬┼]─+[┬┼]"  # such as ├───┼───┤
_STRAY_QUOTE_ERROR = "a quotation mark joins a row to the next ones. Remove it, or quote the whole cell and double it."
_CSV_SEPARATORS = (",", ";", "|")  # Plain edge lists use spaces or tabs instead.
_SAMPLE_ROWS = 10  # The separator, and a header with unknown names, are guessed from this many rows.
_SAMPLE_CHARACTERS = 100_000  # Further rows are searched for the header up to about this total length.
_BYTES_PER_SECOND = 1e8  # for the progress estimate


def read_delimited(text: Text, spec: TableSpec, keys: Keys, has_csv_suffix: bool) -> Table:
    """`spec` describes the expected columns, of an edge table or a node table. `keys` are the user's settings."""
    has_konect_bipartite_line = matches(text.lines[:1], "^% bip ").any()
    if keys.bipartite is None and has_konect_bipartite_line:
        raise GasserError(f"{text.name} calls itself bipartite: set dataset.bipartite=true to keep its kinds apart.")
    if matches(text.lines[:_SAMPLE_ROWS], _BOX_DRAWING_RULE).any():  # A program may have shortened such a table.
        raise GasserError(f"{text.name} is a table drawn for the screen: export it as CSV.")
    text = join_multiline_rows(text)
    text = text.where(~matches(text.lines, _HORIZONTAL_RULE))
    header, body, separator = _split_off_header(text, spec, keys)
    if _has_row_names(body, header, separator, spec):
        header = header._replace(names=["", *header.names])
    body = _drop_comments(body, header, separator, spec, keys)
    spec.check_size(len(body.lines), header.names)
    columns, cell_counts = _split_body(body, header, separator)
    named_width = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
    is_short = cell_counts < named_width  # the row ends before the last column that has a name
    text_columns = spec.text_positions(header.names)
    value_columns = [column for index, column in enumerate(columns) if index not in text_columns]
    return Table.of(
        text.name,
        header.names,
        columns[: len(header.names)],
        body.line_numbers,
        has_header=header.in_file,
        from_spreadsheet=has_csv_suffix or separator in _CSV_SEPARATORS,
        decimal=table_decimal(value_columns, keys.decimal, decimal_comma_is_likely=separator == ";"),
        short_lines=body.line_numbers[is_short].tolist(),
    )


def _split_body(body: Text, header: Header, separator: str) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Returns the columns and each row's number of cells. Any columns beyond the header's are blank."""
    width = len(header.names)
    with estimated("Reading", body.lines.nbytes / _BYTES_PER_SECOND):
        columns, cell_counts = split_rows(body.lines, separator, width)
    _check_no_joined_rows(body, separator, width)
    if len(columns[0]) != len(body.lines):
        raise GasserError(f"{body.name}: {_STRAY_QUOTE_ERROR}")
    _check_no_extra_cells(body, header, separator, extra_columns=columns[width:])
    return columns, cell_counts


def _check_no_extra_cells(body: Text, header: Header, separator: str, extra_columns: list[pa.ChunkedArray]) -> None:
    advice = "Quote a value that holds the separator."
    if separator == " ":
        advice = "If the table was printed with aligned columns, export it as CSV. If not, quote a value with a space."
    if header.in_file:
        advice += " If the header lacks a name, as R's write.table does for the row names, add one."
    else:
        advice += f" Remove a title, or skip a line of counts with dataset.header=true. {NEIGHBOURS_ADVICE}"
    for is_blank in map(blank, extra_columns):
        if not is_blank.all():
            problem = f"more than the {len(header.names)} columns that the file starts with."
            raise body.error_at(is_blank.argmin(), f"{problem} {advice}")


def _check_no_joined_rows(body: Text, separator: str, width: int) -> None:
    """Raises if stray quotes seem to have joined rows. The sign is that each line of the joined rows is a full row."""
    is_multiline = matches(body.lines, "\n")
    lines = pc.split_pattern(body.lines.filter(is_multiline), "\n").flatten()
    separator_counts = pc.count_substring(lines, separator).to_numpy()
    # A separator that is followed by a space is punctuation, as in a postal address.
    punctuation_counts = pc.count_substring(lines, f"{separator} ").to_numpy()
    cells_per_line = separator_counts - punctuation_counts + 1
    is_full_row = cells_per_line == width
    if is_multiline.any() and is_full_row.all():
        raise body.error_at(is_multiline.argmax(), _STRAY_QUOTE_ERROR)


def _split_off_header(text: Text, spec: TableSpec, keys: Keys) -> tuple[Header, Text, str]:
    """Returns the header, the lines below it, and the separator.

    The header is a row with the expected names, or else the comment above the first row, or else a guess.
    """
    ids_may_start_with_hash = keys.comments is False
    is_comment = text.comment_mask(needs_space=ids_may_start_with_hash)
    sample_indices = _first_row_indices(text, is_comment, spec)
    sample = text.lines.take(sample_indices).tolist()
    first_index = sample_indices[0]

    header, separator = _find_named_header(sample, spec)
    if header is None:
        rows = [cells_of(line, separator) for line in sample[:_SAMPLE_ROWS]]
        has_comment_above = first_index > 0 and is_comment[first_index - 1]
        if has_comment_above and spec.header is not False:
            names = _names_in_comment(text.lines[first_index - 1].as_py(), separator, rows, spec)
            if names:
                return Header(names, skipped=0), text.without_first(first_index), separator
        header = fallback_header(text.name, rows, spec)

    if header.skipped:  # the number of sample rows above the data, including the header itself
        last_skipped_index = sample_indices[header.skipped - 1]
        body_start = last_skipped_index + 1
    elif is_comment[:first_index].any():
        first_comment_index = int(is_comment.argmax())
        body_start = first_comment_index  # Keep the leading comments, because one of them may be a data row.
    else:
        body_start = first_index
    return header, text.without_first(body_start), separator


def _first_row_indices(text: Text, is_comment: np.ndarray, spec: TableSpec) -> list[int]:
    """Returns the indices of the lines to search for the header: the first that are neither comments nor empty."""
    indices = np.flatnonzero(~is_comment)[:MAX_HEADER_ROWS].tolist()
    indices = [index for index in indices if not re.fullmatch(_EMPTY_ROW, text.lines[index].as_py())]
    if not indices:
        hint = " Rows that start with # or % are comments, unless dataset.comments=false." if is_comment.any() else ""
        raise GasserError(f"{text.name} has no {'rows' if spec.is_node_table else 'edges'}: give a row for each.{hint}")
    typical_length = len(text.lines[indices[-1]].as_py())  # of the last line, which is least likely to be a title
    max_rows = _SAMPLE_ROWS + _SAMPLE_CHARACTERS // typical_length
    return indices[:max_rows]


def _find_named_header(lines: list[str], spec: TableSpec) -> tuple[Header | None, str]:
    """Finds the first separator that splits a line into the expected names. Else returns None and the likeliest one."""
    likeliest_separator = guess_separator(lines[:_SAMPLE_ROWS])
    for separator in (*SEPARATORS, " "):
        rows = [cells_of(line, separator) for line in lines]
        header = named_header(rows, spec)
        if header is None:
            continue
        # Split at its spaces, a title such as "Nodes by id" may contain the names too.
        is_title = separator == " " and likeliest_separator != " " and len(header.names) != len(rows[-1])
        if not is_title:
            return header, separator
    return None, likeliest_separator


def _has_row_names(body: Text, header: Header, separator: str, spec: TableSpec) -> bool:
    """Whether the rows have an extra first column that the header lacks, as R's write.table produces."""
    if not (header.in_file and len(body.lines)):
        return False
    line = body.lines[0].as_py()
    cells = cells_of(line, separator)
    if len(cells) != len(header.names) + 1 or not cells[-1]:
        return False
    if not spec.is_node_table:
        return bool(re.match(r'"\d+"', line))  # An edge table's row names must be quoted row numbers, such as "1".
    # The extra cell may instead come from an unquoted separator within a value, as in Smith, Ann. That is unlikely if
    # the first cell is quoted, as R quotes row names by default, or if the separator is a tab, which few values hold.
    first_line, _, _ = line.partition("\n")  # A row with a quoted cell may span several lines.
    is_tab_separated = "\t" in first_line
    return line.startswith('"') or is_tab_separated


def _names_in_comment(line: str, separator: str, rows: Rows, spec: TableSpec) -> list[str]:
    """The column names in a commented-out header, as STRING and NumPy write it. Empty for any other comment."""
    names = cells_of(line.lstrip("#% "), separator)
    if len(names) != len(rows[0]):
        return []
    if spec.is_named_by(names):
        return names
    has_endpoint_names = bool(spec.find_end_aliases(names))  # such as from and to
    attribute_rows = [row[2:] for row in rows]  # Columns 0 and 1 hold node ids.
    has_heading_above_numbers = has_word_above_numbers(names[2:], attribute_rows)
    has_no_space_after_hash = re.match(_AMBIGUOUS_COMMENT, line)
    if has_no_space_after_hash:
        # `_drop_comments` would refuse a line such as "#from to" as ambiguous, so any one piece of evidence is enough.
        is_header = bool(spec.header) or has_endpoint_names or has_heading_above_numbers
    elif len(names) <= 3:
        is_header = False  # Up to three columns need no header, because they are read as source, target and weight.
    elif separator == " ":
        is_header = has_endpoint_names  # A plain sentence, split at its spaces, also has words above numbers.
    else:
        is_header = has_endpoint_names or has_heading_above_numbers
    return names if is_header else []


def _drop_comments(body: Text, header: Header, separator: str, spec: TableSpec, keys: Keys) -> Text:
    """Removes the comment lines. Raises at a comment that could be a data row, unless `dataset.comments` decides."""
    # Below a header, "#red" is an id. Files without one, such as SNAP's, also write comments with no space after the #.
    is_comment = body.comment_mask(needs_space=header.in_file or keys.comments is False)
    for index in np.flatnonzero(is_comment):
        line = body.lines[index].as_py()
        if not _may_be_data(line, header, separator):
            continue
        if keys.comments is False:
            is_comment[index] = False
        elif keys.comments is None:
            hint = f" If it is the header, set {spec.header_key}=true." if index == 0 and not header.in_file else ""
            advice = f"If it is data, set dataset.comments=false; if it is a comment, dataset.comments=true.{hint}"
            raise body.error_at(index, f"what is {line[:40]!r}? {advice}")
    return body.where(~is_comment)


def _may_be_data(comment: str, header: Header, separator: str) -> bool:
    """Whether a line that looks like a comment could be a data row. It must have one cell for each column, and:

    - Below a header, a value must follow the first cell. "# 1,7" may be data, but "# note," is a padded comment.
    - Without a header, or if spaces separate the cells, a sentence may have the right number of cells by chance.
      So no space may follow the #: "#red blue" may be data, but "# Directed graph" is a comment.
    """
    if len(cells_of(comment, separator)) != len(header.names):
        return False
    if header.in_file and separator != " ":
        without_padding = comment.rstrip(separator)  # A spreadsheet pads every line to the table's width.
        return separator in without_padding
    return bool(re.match(_AMBIGUOUS_COMMENT, comment))
