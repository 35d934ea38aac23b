"""One column of a table, in each of the ways that it can be read."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.numbers import GAPS, Parsed, doubtful_mark, parse_numbers, plain_numbers
from gasser.reading.keys import as_values
from gasser.reading.table import Table, among, distinct

_LARGEST = float(np.finfo(np.float32).max)
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}


class Cells:
    """`missing` are the user's own words for a gap. `usual_size` is that of the column's numbers in training."""

    def __init__(self, table: Table, name: str, missing: Sequence[str] = (), usual_size: float | None = None) -> None:
        self.table, self.name, self.missing = table, name, missing
        self.column = table.columns[name]
        self.where = f"{table.name}, column {name!r}"
        self.decimal = table.decimal if pa.types.is_string(self.column.type) else "point"
        self._usual_size = usual_size

    @cached_property
    def _distinct(self) -> tuple[pa.Array, np.ndarray]:
        return distinct(self.column)

    @cached_property
    def texts(self) -> pa.Array:
        """The different cells. `texts[codes]` is the column."""
        texts = self._distinct[0]
        return pc.if_else(_among_words(texts, self.missing), "", texts) if self.missing else texts

    @property
    def codes(self) -> np.ndarray:
        return self._distinct[1]

    @cached_property
    def stored_numbers(self) -> np.ndarray | None:
        """The column as numbers, if it is stored so or Arrow can cast it. None if it has to be parsed."""
        if self.missing:
            return None
        if pa.types.is_string(self.column.type):
            return plain_numbers(self.column, self.decimal)
        if pa.types.is_floating(self.column.type):
            return self.column.to_numpy()
        return self.column.cast("float64", safe=False).to_numpy()

    @cached_property
    def _parsed(self) -> Parsed:
        parsed = parse_numbers(self.texts, self.decimal)
        if not (parsed.doubtful and self._usual_size):
            return parsed
        # The two readings are a thousand times apart, so at most one is near what the model was trained on.
        with_point, with_comma = (parse_numbers(self.texts, mark) for mark in ("point", "comma"))
        differing = np.abs(with_point.values - with_comma.values) > 0
        for reading in (with_point, with_comma):
            if differing.any() and 0.05 < np.median(np.abs(reading.values[differing])) / self._usual_size < 20:
                return reading
        return parsed

    @cached_property
    def currencies(self) -> list[str]:
        if self.stored_numbers is not None:
            return []
        signs = pc.extract_regex(self.texts, r"(?P<sign>\p{Sc}|USD|EUR|GBP|CHF)").drop_null().field(0)
        return sorted({_SIGNS.get(sign, sign) for sign in signs.tolist()})

    @cached_property
    def gaps(self) -> np.ndarray:
        """Marks the rows that are empty, or hold a word for a gap such as NA."""
        if self.stored_numbers is not None:
            return np.isnan(self.stored_numbers)
        return _among_words(self.texts, GAPS)[self.codes]

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a gap, for text, and for what float32 cannot hold."""
        values = self._parsed.values[self.codes] if self.stored_numbers is None else self.stored_numbers
        return np.where(np.abs(values) <= _LARGEST, values, np.nan)

    def check(self, values: np.ndarray, wanted: str, fix: str, allow_gaps: bool = True) -> None:
        """Stops at a row whose value is NaN. In `fix`, {missing} becomes `dataset.missing` with that row's cell."""
        faulty = np.isnan(values)
        rows = np.flatnonzero(faulty & ~self.gaps if allow_gaps else faulty)
        if len(rows):
            cell = self.table.cell(self.name, rows[0])[:40]
            found = f"holds {cell!r}, which is not {wanted}" if cell else "has no value"
            fix = fix.replace("{missing}", as_values(*self.missing, cell))
            raise self.table.fault(rows, f"column {self.name!r} {found}. {fix}")

    def checked_numbers(self, fix: str, allow_gaps: bool = True) -> np.ndarray:
        self.check(self.numbers, "a finite number", fix, allow_gaps)
        if self.stored_numbers is None and self._parsed.doubtful:
            raise GasserError(f"{self.where}: {doubtful_mark(self._parsed.doubtful)}")
        if len(self.currencies) > 1:
            raise GasserError(f"{self.where} mixes {' and '.join(self.currencies)}: convert them to one.")
        return self.numbers


def _among_words(texts: pa.Array, words: Sequence[str]) -> np.ndarray:
    return among(pc.utf8_lower(texts), pa.array([word.lower() for word in words]))
