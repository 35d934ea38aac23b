"""An in-memory table of Arrow columns that remembers each row's line in its file, and helpers for such columns."""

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

_PANDAS_PLACEHOLDER = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # what pandas writes for an empty heading
_MAX_ROW_CELLS = 100


@dataclass(frozen=True)
class Table:
    """The columns keep the file's names and order. Each holds numbers, booleans or text."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: np.ndarray  # each row's line number in the file
    unit: str = "line"  # what a row was in the source: a "line" of a text file, a "row", a "node" or an "edge"
    has_header: bool = True
    from_spreadsheet: bool = False  # if so, it probably has a header
    ids_from_index: bool = False  # whether the column `id` is a DataFrame's index, for lack of such a column
    unnamed: frozenset[str] = frozenset()  # the columns with no heading, which are called "column 0" and so on
    decimal: str | None = None  # the decimal separator of numbers stored as text: "point", "comma" or unknown
    short_lines: Sequence[int] = ()  # lines with too few cells, which are an error unless they are notes or totals
    uncomputed: dict[str, np.ndarray] = field(default_factory=dict)  # by column, the lines of unevaluated formulas

    @classmethod
    def of(cls, name: str, header: Sequence[str], columns: Sequence[Any], lines: np.ndarray, **options: Any) -> "Table":
        """Builds a table without its empty rows."""
        names = _column_names(name, header)
        unnamed = frozenset(names[position] for position, heading in enumerate(header) if _is_unnamed(heading))
        table = cls(name, dict(zip(names, columns, strict=True)), lines, unnamed=unnamed, **options)
        return table.drop_rows(_empty_rows(columns, len(lines)))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def may_start_with_header(self) -> bool:
        """Whether the first row may be a header that was not recognised. A DataFrame's is always data."""
        is_from_text_file = self.unit == "line"
        return not self.has_header and (is_from_text_file or self.from_spreadsheet)

    @cached_property
    def _name_lookup(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    def find(self, key: Column | None) -> str | None:
        """Returns the name of the column with this name in any letter case, or else at this position, or None."""
        if key is not None and folded(key) in self._name_lookup:
            return self._name_lookup[folded(key)]
        if isinstance(key, int) and -len(self.columns) <= key < len(self.columns):
            return list(self.columns)[key]
        return None

    def find_all(self, *keys: Column | None) -> list[str]:
        """Like `find` for several keys, skipping absent ones. The name of a vector x gives its columns x[0], x[1]..."""
        names = []
        for key in keys:
            name = self.find(key)
            if name is not None:
                names.append(name)
            else:
                prefix = f"{folded(key)}["
                names += [name for lookup_name, name in self._name_lookup.items() if lookup_name.startswith(prefix)]
        return names

    def require(self, setting: str, *keys: Column | None) -> list[str]:
        """Like `find_all` for the columns that `dataset.{setting}` gives. Raises at an absent one, unless optional."""
        for key in keys:
            if not self.find_all(key) and not is_optional_column(setting, key):
                raise self.no_column_error(setting, key)
        return self.find_all(*keys)

    def no_column_error(self, setting: str, key: Column | None) -> GasserError:
        available = listed(list(self.columns))
        return GasserError(f"{self.name} has no column {key!r}: set dataset.{setting} to one of {available}.")

    def error_at(self, rows: np.ndarray, problem: str) -> GasserError:
        """Returns an error that gives the line of the first of these rows, and their number."""
        more = f" Rows like it: {len(rows):,}." if len(rows) > 1 else ""
        return GasserError(f"{self.name}, {self.unit} {self.lines[rows[0]]}: {problem}{more}")

    def check_complete(self, names: Sequence[str], advice: str = "") -> None:
        """Raises at a row that has too few cells, or is empty in one of the columns `names`."""
        rows = np.flatnonzero(np.isin(self.lines, self.short_lines))
        if len(rows):
            raise self.error_at(rows, f"the row is cut short. Give it all its cells, the empty ones too.{advice}")
        for name in names:
            self.check_no_uncomputed_formulas(name)
            rows = np.flatnonzero(blank(self.columns[name]))
            if len(rows):
                raise self.error_at(rows, f"column {name!r} is empty. Fill it in, or remove the row.")

    def has_uncomputed(self, name: str) -> np.ndarray:
        """True for each row in which this column has a spreadsheet formula that was never computed."""
        return np.isin(self.lines, self.uncomputed[name]) if name in self.uncomputed else np.zeros(len(self), bool)

    def check_no_uncomputed_formulas(self, name: str, skip_setting: str = "") -> None:
        """Raises at a formula without a computed value, which would otherwise be read as a missing value.

        `skip_setting` is a setting that makes the reader skip this column, for the error to suggest.
        """
        rows = np.flatnonzero(self.has_uncomputed(name))
        if len(rows):
            advice = "Open the workbook in a spreadsheet program and save it"
            if skip_setting:
                advice += f", or set '{skip_setting}'"
            raise self.error_at(rows, f"column {name!r} has a formula that was never computed. {advice}.")

    def nonempty_columns(self) -> list[str]:
        """Returns the names of the columns that are not empty. Testing the first cell first saves time."""
        empty = {name for name, column in self.columns.items() if blank(column[:1]).all() and blank(column).all()}
        return [name for name in self.columns if name not in empty or self.has_uncomputed(name).any()]

    def cell(self, name: str, row: Any) -> str:
        return as_text(self.columns[name].slice(int(row), 1))[0].as_py()

    def row(self, row: Any) -> list[str]:
        """Returns the row's cells as text, but only the first `_MAX_ROW_CELLS` of a wide table."""
        return [self.cell(name, row) for name in list(self.columns)[:_MAX_ROW_CELLS]]

    def drop_rows(self, rows: Any) -> "Table":
        return self.take_rows(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def take_rows(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])


def is_optional_column(setting: str, key: Column | None) -> bool:
    """A setting defaults to its own name, as in dataset.label=label. That default column may be absent."""
    return key is None or folded(key) == setting


def _is_unnamed(heading: str) -> bool:
    return not heading or bool(_PANDAS_PLACEHOLDER.fullmatch(heading))


def _column_names(table_name: str, header: Sequence[str]) -> list[str]:
    """Returns a unique name for each column, or raises."""
    names = [f"column {position}" if _is_unnamed(heading) else heading for position, heading in enumerate(header)]
    # Sources and targets may share a heading, as in paper,paper. With id,id, the column of node ids is ambiguous.
    if len(names) > 1 and folded(names[0]) == folded(names[1]) and folded(names[0]) != "id":
        names[1] += "_2"
    last_positions = {folded(name): position for position, name in enumerate(names)}
    repeated = [name for position, name in enumerate(names) if last_positions[folded(name)] != position]
    if repeated:
        raise GasserError(f"{table_name} has two columns named {listed(repeated)}: rename or remove one.")
    return names


def _empty_rows(columns: Sequence[Any], num_rows: int) -> np.ndarray:
    rows = np.arange(num_rows)  # those that are blank in all the columns so far
    for column in columns:
        if not len(rows):
            break
        cells = column if len(rows) == num_rows else column.take(rows)
        rows = rows[blank(cells)]
    return rows


def to_numpy_mask(booleans: Any) -> np.ndarray:
    """Converts Arrow booleans to a NumPy array, with False for null."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False), bool)


def matches(cells: Any, pattern: str) -> np.ndarray:
    """True for each cell that contains the regular expression, ignoring letter case."""
    return to_numpy_mask(pc.match_substring_regex(cells, pattern, ignore_case=True))


def is_in(cells: Any, values: Any) -> np.ndarray:
    return to_numpy_mask(pc.is_in(cells, values))


def blank(column: Any) -> np.ndarray:
    """True for each cell that is null, NaN, empty or only whitespace."""
    if column.type not in (pa.string(), pa.large_string()):
        return to_numpy_mask(pc.is_null(column, nan_is_null=True))
    is_empty_or_space = pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))  # null where the cell is null
    return to_numpy_mask(is_empty_or_space.fill_null(True))


def as_text(column: Any) -> Any:
    """Returns the cells as text without surrounding whitespace, with "" for a missing value."""
    if pa.types.is_floating(column.type):
        # Integer ids are stored as floats if some are missing. They must not be written with an exponent.
        is_integer = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(is_integer, column, 0).cast("int64", safe=False).cast("string")
        fractions = pc.if_else(pc.is_nan(column), "", column.cast("string"))
        column = pc.if_else(is_integer, digits, fractions)
    return pc.utf8_trim_whitespace(column.cast("string").fill_null(""))


def distinct(column: Any) -> tuple[pa.Array, np.ndarray]:
    """Returns a column's distinct cells as text, and each row's index into them."""
    cells, codes = _dictionary_encode(column)
    texts = as_text(cells)  # converting only the distinct cells is much faster
    if texts.equals(cells):
        return cells, codes
    texts, new_codes = _dictionary_encode(texts)  # trimming may have made some cells equal
    return texts, new_codes[codes]


def _dictionary_encode(column: Any) -> tuple[pa.Array, np.ndarray]:
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return encoded.dictionary, encoded.indices.to_numpy(zero_copy_only=False, writable=True)
