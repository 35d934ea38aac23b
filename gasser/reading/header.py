"""Finds a table's header: the row that names the node id column, or the source and target columns (an edge's ends)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.keys import Column, Keys, folded

NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
MAX_HEADER_ROWS = 100  # the header is searched for in this many first rows
MATRIX_ADVICE = "A matrix needs the same ids in its first row and its first column, or in neither."
_MAX_DATA_ROWS_SEARCHED = 5  # the search for a header such as from,to stops after this many rows that may be data
_SAMPLE_ROWS = 10  # a possible header and the rows that it is compared with
_MAX_EDGE_LIST_COLUMNS = 10  # a wider table may be an adjacency matrix
_FRACTION = re.compile(r"-?\d*[.,]\d+")

_DECORATION = re.compile(r"^\w*:|\(.*\)$|[\W_]")  # stripped from names such as ~from or Neo4j's :START_ID(User)
# Maps other programs' names for the source column to their names for the target column.
_END_ALIASES = {
    "source": "target", "sourceid": "targetid", "sourcenodeid": "targetnodeid", "startid": "endid",
    "fromnodeid": "tonodeid", "src": "dst", "node1": "node2", "from": "to", "fromid": "toid",
    "head": "tail", "subject": "object",
}  # fmt: skip
END_NAMES = (*_END_ALIASES, *_END_ALIASES.values())

Rows = Sequence[list[str]]  # a table's first rows, without the empty ones


class Header(NamedTuple):
    names: list[str]
    skipped: int  # rows above the data
    in_file: bool = True  # if false, the names are generated: "column 0", "column 1" and so on


@dataclass(frozen=True)
class TableSpec:
    """What a reader expects of an edge table or a node table."""

    required: tuple[Column, ...]  # the source and target columns, or the id column
    textual: tuple[Column | None, ...]  # columns that are never read as numbers
    header: bool | None  # whether the table has one, if the user has said
    is_node_table: bool

    @classmethod
    def edges(cls, keys: Keys) -> "TableSpec":
        ends = (keys.source, keys.target)
        return cls(required=ends, textual=ends, header=keys.header, is_node_table=False)

    @classmethod
    def nodes(cls, keys: Keys) -> "TableSpec":
        textual = (keys.id, *keys.label_columns, keys.split, *keys.ignore, *keys.categories)
        return cls(required=(keys.id,), textual=textual, header=keys.nodes_header, is_node_table=True)

    @property
    def required_names(self) -> set[str]:
        """The required columns that are given by name rather than position, in normalised form."""
        return {folded(key) for key in self.required if isinstance(key, str)}

    @property
    def header_key(self) -> str:
        return "dataset.nodes_header" if self.is_node_table else "dataset.header"

    @property
    def has_default_ends(self) -> bool:
        return self.required == ("source", "target")

    @property
    def needs_names(self) -> bool:
        """Whether a header is needed to find the required columns. `source` and `target` default to the first two."""
        if self.header is False:
            return False
        names_with_default_position = set() if self.is_node_table else {"source", "target"}
        return bool(self.required_names - names_with_default_position)

    def is_named_by(self, cells: Sequence[str]) -> bool:
        """Whether this row contains every required column name."""
        return bool(self.required_names) and self.required_names <= set(map(folded, cells))

    def find_end_aliases(self, cells: Sequence[str]) -> list[str]:
        """Finds two cells that stand for source and target, such as `from` and `to`. Returns [] if none."""
        if not self.has_default_ends:
            return []
        cells_by_name = {_DECORATION.sub("", folded(cell)): cell for cell in cells}
        for source, target in _END_ALIASES.items():
            if source in cells_by_name and target in cells_by_name:
                return [cells_by_name[source], cells_by_name[target]]
        return []

    def text_positions(self, column_names: Sequence[str]) -> set[int]:
        """Returns the positions of the `textual` columns. An integer is a position, unless a column has that name."""
        text_names = {folded(key) for key in self.textual if key is not None}
        positions = {position for position, name in enumerate(column_names) if folded(name) in text_names}
        for key in self.textual:
            if isinstance(key, int) and column_names and str(key) not in column_names:
                positions.add(key % len(column_names))  # -1 is the last column
        return positions

    def check_size(self, num_rows: int, column_names: Sequence[str]) -> None:
        num_columns = len(column_names)
        if self.is_node_table:
            limits.check_shape(nodes=num_rows, features=num_columns - len(self.text_positions(column_names)))
        else:
            limits.check_shape(nodes=0, features=num_columns, edges=num_rows)
        limits.check_cells(num_rows, num_columns)

    def missing_columns_error(self, name: str, rows: Sequence[Sequence[str]]) -> GasserError:
        """The error for a table that starts with these rows, and lacks the required columns."""
        if self.is_node_table:
            advice = "Name the column of node ids with dataset.id=NAME. If there is none, add one named id."
            first_cells = [row[0] for row in rows if row]
            are_unique = len(set(first_cells)) == len(first_cells)
            if are_unique and not any(map(_FRACTION.fullmatch, first_cells)):
                advice += " If it is the first, set dataset.id=0."
        elif "smiles" in map(folded, rows[0]):
            advice = "If its rows are molecules, set dataset.smiles=smiles."
        elif len(rows[0]) > _MAX_EDGE_LIST_COLUMNS:
            advice = f"Name them with dataset.source=NAME dataset.target=NAME. {MATRIX_ADVICE}"
        else:
            advice = "Name them with dataset.source=NAME dataset.target=NAME."
            if len(rows[0]) == 2:
                advice += " If this row is a header, dataset.header=true takes its two columns."
            advice += " If it is an edge, set dataset.header=false. If it is a title, remove it."
        columns = " and ".join(map(repr, self.required))
        return GasserError(f"{name} has no column {columns}; it starts with {', '.join(rows[0])[:80]!r}. {advice}")


def named_header(rows: Rows, spec: TableSpec) -> Header | None:
    """Finds the first row with the required names, or failing that with aliases such as `from` and `to`."""
    if spec.header is False:
        return None
    for position, row in enumerate(rows):
        if spec.is_named_by(row):
            return Header(row, skipped=position + 1)
    return _aliased_header(rows, spec)


def _aliased_header(rows: Rows, spec: TableSpec) -> Header | None:
    possible_data_rows = 0
    for position, row in enumerate(rows):
        aliases = spec.find_end_aliases(row)
        if aliases:
            is_title = _is_wider_than_next_row(rows, position) or _is_date_range(row, aliases)
            # If the data may have begun, and "from" or "to" occurs in another row too, the words are node ids.
            are_node_ids = possible_data_rows > 0 and _count_rows_with_any(rows, aliases) > 1
            if not is_title and not are_node_ids:
                return Header(row, skipped=position + 1)
        filled_cells = [cell for cell in row if cell]
        if len(filled_cells) > 1:  # a single cell is a title or a note
            possible_data_rows += 1
        if possible_data_rows == _MAX_DATA_ROWS_SEARCHED:
            break
    return None


def _is_wider_than_next_row(rows: Rows, position: int) -> bool:
    """True for a title such as "Flights from Rome to Oslo" that was split at its spaces."""
    has_next_row = position + 1 < len(rows)
    return has_next_row and len(rows[position]) > len(rows[position + 1])


def _count_rows_with_any(rows: Rows, cells: list[str]) -> int:
    return len([row for row in rows if any(cell in row for cell in cells)])


def _is_date_range(row: list[str], aliases: list[str]) -> bool:
    """Whether the row is like the "From, 2024-01-01, To, 2024-01-31" above a report."""
    between = row[row.index(aliases[0]) + 1 : row.index(aliases[1])]
    return any(re.search(r"\b\d", cell) for cell in between)


def fallback_header(name: str, rows: Rows, spec: TableSpec) -> Header:
    """Decides on the header when `named_header` finds none.

    It skips any title rows, and tests whether the next row is a header. If not, it generates the column names.
    """
    num_titles = 0
    while num_titles < len(rows) - 1 and _is_title(rows[num_titles], data_row=rows[-1]):
        num_titles += 1
    first, *below = rows[num_titles : num_titles + _SAMPLE_ROWS]
    if spec.needs_names:
        raise spec.missing_columns_error(name, [first, *below])

    if spec.header is not None:
        has_header = spec.header
    elif spec.has_default_ends:
        has_header = False  # provisional: `headerless.check_first_row` verifies it once the node ids are known
    else:
        has_header = _is_header(name, first, below, spec)
    if not has_header:
        return Header(_numbered_names(first, spec), skipped=num_titles, in_file=False)

    # The user may set header=true to skip a line of numbers: "2708 5429" (node and edge counts) or pandas's "0,1".
    # `source` and `target` then fall back to positions 0 and 1, and the columns get generated names.
    is_skipped_numbers = spec.header and all(map(NUMBER.fullmatch, first))
    expects_source_or_target = bool(spec.required_names & {"source", "target"})
    has_data_rows = len(below) > 0
    if is_skipped_numbers and expects_source_or_target and has_data_rows:
        return Header(_numbered_names(below[0], spec), skipped=num_titles + 1, in_file=False)
    return Header(first, skipped=num_titles + 1)


def _is_title(row: list[str], data_row: list[str]) -> bool:
    """Whether the row is a title, judged against a row that is known to be data."""
    first_cell, *other_cells = [cell for cell in row if cell]
    if NUMBER.fullmatch(first_cell) or len(data_row) < 2:
        return False
    is_header_of_unnamed_index = row[0] == "" and all(row[1:]) and len(row) == len(data_row)  # pandas writes ",label"
    if is_header_of_unnamed_index:
        return False
    data_starts_with_number = bool(NUMBER.fullmatch(data_row[0]))
    if other_cells:  # as in "Citations of 2024", split at its spaces, above "1 2"
        return data_starts_with_number and len(row) > len(data_row)
    has_no_separator = len(row) == 1
    has_more_words_than_an_id = first_cell.count(" ") > data_row[0].count(" ")  # as in "My friends,," above "ann,bob,1"
    return data_starts_with_number or has_no_separator or has_more_words_than_an_id


def _numbered_names(row: list[str], spec: TableSpec) -> list[str]:
    return [f"column {position}" for position in range(max(len(row), len(spec.required)))]


def _is_header(name: str, first: list[str], below: Rows, spec: TableSpec) -> bool:
    """Whether the first row starts with an empty cell, names an expected column, or has a word above numbers."""
    is_0_1_2 = first == [str(position) for position in range(len(first))]
    if is_0_1_2 and len(first) > 2:  # "0,1" alone is more likely data
        key = spec.header_key
        raise GasserError(f"{name}: is the first row the header that pandas writes? Set {key}=true or {key}=false.")
    expected_names = {folded(key) for key in spec.textual if isinstance(key, str)}
    has_expected_name = any(folded(cell) in expected_names for cell in first)
    return first[0] == "" or has_expected_name or has_word_above_numbers(first, below)


def has_word_above_numbers(row: list[str], below: Rows) -> bool:
    """Whether a non-numeric cell of this row is above a column of numbers."""
    columns = zip(*below, strict=False)
    for cell, column in zip(row, columns, strict=False):
        if cell and not NUMBER.fullmatch(cell) and all(map(NUMBER.fullmatch, column)):
            return True
    return False
