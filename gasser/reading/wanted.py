"""The columns that make a table one of edges or one of nodes, and how to tell its header by them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.keys import Column, Keys
from gasser.reading.table import folded

NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")

# What other programs call an edge's ends, without any signs: Neptune writes ~from, and Neo4j :START_ID.
_END_NAMES = (
    ("source", "target"),
    ("sourceid", "targetid"),
    ("startid", "endid"),
    ("fromnodeid", "tonodeid"),
    ("src", "dst"),
    ("node1", "node2"),
    ("from", "to"),
    ("fromid", "toid"),
    ("head", "tail"),
    ("subject", "object"),
)


class NoSuchColumns(GasserError):
    pass


@dataclass(frozen=True)
class Wanted:
    required: tuple[Column, ...]
    textual: tuple[Column | None, ...]  # never read as numbers
    header: bool | None
    of_nodes: bool

    @classmethod
    def edges(cls, keys: Keys) -> "Wanted":
        ends = (keys.source, keys.target)
        return cls(ends, ends, keys.header, of_nodes=False)

    @classmethod
    def nodes(cls, keys: Keys) -> "Wanted":
        textual = (keys.id, *keys.label_columns, keys.split, *keys.ignore, *keys.categories)
        return cls((keys.id,), textual, keys.nodes_header, of_nodes=True)

    @property
    def names(self) -> set[str]:
        return {folded(key) for key in self.required if isinstance(key, str)}

    @property
    def header_key(self) -> str:
        return "dataset.nodes_header" if self.of_nodes else "dataset.header"

    @property
    def default_ends(self) -> bool:
        return self.required == ("source", "target")

    @property
    def needs_names(self) -> bool:
        """Otherwise the columns can be taken by their positions."""
        if self.header is False:
            return False
        return bool(self.names if self.of_nodes else self.names - {"source", "target"})

    def is_named_by(self, cells: Sequence[str]) -> bool:
        return bool(self.names) and self.names <= set(map(folded, cells))

    def usual_ends(self, cells: Sequence[str]) -> list[str]:
        """The two cells that name an edge's ends in another program's way, or none."""
        if not self.default_ends:
            return []
        spellings = {re.sub(r"^\w*:|\(.*\)$|[\W_]", "", folded(cell)): cell for cell in cells}
        for source, target in _END_NAMES:
            if source in spellings and target in spellings:
                return [spellings[source], spellings[target]]
        return []

    def text_places(self, names: Sequence[str]) -> set[int]:
        wanted = {folded(key) for key in self.textual if key is not None}
        places = {place for place, name in enumerate(names) if folded(name) in wanted}
        positions = [key for key in self.textual if isinstance(key, int) and str(key) not in names]
        return places | {key % len(names) for key in positions if names}

    def check_size(self, rows: int, names: Sequence[str]) -> None:
        if self.of_nodes:
            limits.check_shape(rows, len(names) - len(self.text_places(names)))
        else:
            limits.check_shape(0, len(names), edges=rows)
        limits.check_cells(rows, len(names))

    def not_found(self, name: str, rows: Sequence[Sequence[str]]) -> NoSuchColumns:
        """`rows` are the table's first."""
        columns = " and ".join(map(repr, self.required))
        if not rows:
            return NoSuchColumns(f"{name} is empty: give it a header with {columns}, and rows below.")
        if self.of_nodes:
            advice = "Name the column of node ids with dataset.id=NAME. If there is none, add one named id."
            first_cells = [row[0] for row in rows if row]
            fractions = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in first_cells)
            if len(set(first_cells)) == len(first_cells) and not fractions:
                advice += " If it is the first, set dataset.id=0."
        else:
            advice = "Name them with dataset.source=NAME dataset.target=NAME."
            if len(rows[0]) == 2:
                advice += " If this row is a header, dataset.header=true takes its two columns."
            advice += " If it is an edge, set dataset.header=false."
        start = ", ".join(rows[0])[:80]
        return NoSuchColumns(f"{name} has no column {columns}; it starts with {start!r}. {advice}")

    def header_of(self, name: str, rows: Sequence[Sequence[str]]) -> tuple[list[str], int, bool]:
        """For first rows without the wanted names: the columns' names, the rows to skip, and whether it is a header."""
        if not rows or self.needs_names:
            raise self.not_found(name, rows)
        first, below = list(rows[0]), rows[1:]
        if self.header and below and self.names and all(map(NUMBER.fullmatch, first)):  # counts, or pandas' 0 and 1
            return self._numbered(below[0]), 1, False
        if self.header or (self.header is None and not self.default_ends and self._like_a_header(name, first, below)):
            return first, 1, True
        return self._numbered(first), 0, False

    def _numbered(self, row: Sequence[str]) -> list[str]:
        return [f"column {place}" for place in range(max(len(row), len(self.required)))]

    def _like_a_header(self, name: str, first: list[str], below: Sequence[Sequence[str]]) -> bool:
        if len(first) > 2 and first == [str(place) for place in range(len(first))]:
            key = self.header_key
            raise GasserError(f"{name}: is the first row the header that pandas writes? Set {key}=true or {key}=false.")
        names = {folded(key) for key in self.textual if isinstance(key, str)}
        return first[:1] == [""] or bool(names & set(map(folded, first))) or heads_numbers(first, below)


def heads_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a word of this row stands above a column of numbers."""
    for cell, *column in zip(row, *below, strict=False):
        if cell and column and not NUMBER.fullmatch(cell) and all(map(NUMBER.fullmatch, column)):
            return True
    return False
