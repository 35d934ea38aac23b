"""One table in memory, which knows where each of its rows came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.keys import Column, folded, listed

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # an empty heading, or what pandas puts in its place
_MOST_CELLS = 100  # of a row, that are looked at


@dataclass(frozen=True)
class Table:
    """Columns go by the names that the file gives them, in its order. Each holds numbers, booleans or text."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: np.ndarray  # each row's place in the file
    unit: str = "line"  # what a message calls a row
    has_header: bool = True
    from_spreadsheet: bool = False  # and so likely to have a header
    unnamed: frozenset[str] = frozenset()  # the columns with no heading, which are called "column 0" and so on
    decimal: str | None = None  # the mark that numbers written as text use, if that is known
    short_lines: Sequence[int] = ()  # those with too few cells, which only a note or a row of totals may be
    uncomputed: dict[str, np.ndarray] = field(default_factory=dict)  # each column's lines whose formula has no value

    @classmethod
    def of(cls, name: str, header: Sequence[str], columns: Sequence[Any], lines: np.ndarray, **rest: Any) -> "Table":
        """Builds a table without its empty rows. Of two first columns both called `paper`, one becomes `paper_2`."""
        names = [f"column {place}" if _UNNAMED.fullmatch(cell) else cell for place, cell in enumerate(header)]
        if len(names) > 1 and folded(names[0]) == folded(names[1]) != "id":
            header = [header[0], f"{names[1]}_2", *header[2:]]
            names[1] = header[1]
        last_places = {folded(column): place for place, column in enumerate(names)}
        repeated = [column for place, column in enumerate(names) if last_places[folded(column)] != place]
        if repeated:
            raise GasserError(f"{name} has two columns named {listed(repeated)}: rename or remove one.")
        unnamed = frozenset(names) - set(header)
        table = cls(name, dict(zip(names, columns, strict=True)), lines, unnamed=unnamed, **rest)
        empty = np.arange(len(table))  # the rows that are blank in all the columns so far
        for column in columns:
            if len(empty):
                cells = column if len(empty) == len(table) else column.take(empty)
                empty = empty[blank(cells)]
        return table.without(empty)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def may_start_with_header(self) -> bool:
        """Whether the first row may be a header that was not recognised. A DataFrame's is always data."""
        return not self.has_header and (self.unit == "line" or self.from_spreadsheet)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    def find(self, key: Column | None) -> str | None:
        """The column with that name in any letter case, or else at that position."""
        if key is not None and folded(key) in self._spellings:
            return self._spellings[folded(key)]
        if isinstance(key, int) and -len(self.columns) <= key < len(self.columns):
            return list(self.columns)[key]
        return None

    def matching(self, key: Column | None) -> list[str]:
        """The column that `find` gives, or those that a vector was spread over: x[0], x[1] and so on for x."""
        name = self.find(key)
        if name is not None:
            return [name]
        start = f"{folded(key)}["
        return [name for spelling, name in self._spellings.items() if spelling.startswith(start)]

    def named(self, *keys: Column | None) -> list[str]:
        return [name for key in keys for name in self.matching(key)]

    def asked(self, setting: str, *keys: Column | None) -> list[str]:
        """The columns that a setting names. Stops at an absent one, unless it is the default, as in label=label."""
        names = []
        for key in keys:
            found = self.matching(key)
            if not found and key is not None and folded(key) != setting:
                known = listed(list(self.columns))
                raise GasserError(f"{self.name} has no column {key!r}: set dataset.{setting} to one of {known}.")
            names += found
        return names

    def fault(self, rows: np.ndarray, problem: str) -> GasserError:
        """An error that names the first of these rows."""
        more = f" Rows like it: {len(rows):,}." if len(rows) > 1 else ""
        return GasserError(f"{self.name}, {self.unit} {self.lines[rows[0]]}: {problem}{more}")

    def check_complete(self, names: Sequence[str], advice: str = "") -> None:
        """Stops at a row that is cut short, or empty in one of these columns."""
        rows = np.flatnonzero(np.isin(self.lines, self.short_lines))
        if len(rows):
            raise self.fault(rows, f"the row is cut short. Give it all its cells, the empty ones too.{advice}")
        for name in names:
            self.check_computed(name)
            rows = np.flatnonzero(blank(self.columns[name]))
            if len(rows):
                raise self.fault(rows, f"column {name!r} is empty. Fill it in, or remove the row.")

    def has_uncomputed(self, name: str) -> np.ndarray:
        """Marks the rows in which this column has a formula that was never computed."""
        return np.isin(self.lines, self.uncomputed[name]) if name in self.uncomputed else np.zeros(len(self), bool)

    def check_computed(self, name: str, without_it: str = "") -> None:
        """Stops at a formula that has no value, and would pass for a gap. `without_it` is the setting to go on so."""
        rows = np.flatnonzero(self.has_uncomputed(name))
        if len(rows):
            fix = "Open the workbook in a spreadsheet program and save it"
            if without_it:
                fix += f", or set '{without_it}'"
            raise self.fault(rows, f"column {name!r} has a formula that was never computed. {fix}.")

    def filled(self) -> list[str]:
        """The names of the columns that are not empty. The first cell mostly tells, which saves time."""
        empty = {name for name, column in self.columns.items() if blank(column[:1]).all() and blank(column).all()}
        return [name for name in self.columns if name not in empty or self.has_uncomputed(name).any()]

    def cell(self, name: str, row: Any) -> str:
        return as_text(self.columns[name].slice(int(row), 1))[0].as_py()

    def row(self, row: Any) -> list[str]:
        return [self.cell(name, row) for name in list(self.columns)[:_MOST_CELLS]]

    def without(self, rows: Any) -> "Table":
        return self.only(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def only(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])


def mask(booleans: Any) -> np.ndarray:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False), bool)


def matches(cells: Any, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, pattern, ignore_case=True))


def among(cells: Any, values: Any) -> np.ndarray:
    return mask(pc.is_in(cells, values))


def blank(column: Any) -> np.ndarray:
    if column.type not in (pa.string(), pa.large_string()):
        return mask(pc.is_null(column, nan_is_null=True))
    return ~mask(pc.and_not(pc.not_equal(column, ""), pc.utf8_is_space(column)))


def as_text(column: Any) -> Any:
    """The cells as text, with no spaces around them, and "" for a gap."""
    if pa.types.is_floating(column.type):
        # Whole numbers, such as ids in a column with gaps, must not get an exponent.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(whole, column, 0).cast("int64", safe=False).cast("string")
        fractions = pc.if_else(pc.is_nan(column), "", column.cast("string"))
        column = pc.if_else(whole, digits, fractions)
    return pc.utf8_trim_whitespace(column.cast("string").fill_null(""))


def distinct(column: Any) -> tuple[pa.Array, np.ndarray]:
    """A column's different cells as text, and each row's place among them."""
    cells, codes = _encoded(column)
    texts = as_text(cells)  # much quicker than for every row
    if texts.equals(cells):
        return cells, codes
    texts, merged = _encoded(texts)
    return texts, merged[codes]


def _encoded(column: Any) -> tuple[pa.Array, np.ndarray]:
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return encoded.dictionary, encoded.indices.to_numpy(zero_copy_only=False, writable=True)
