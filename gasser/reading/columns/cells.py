"""One column of a table, parsed on demand as text or as numbers."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.numbers import (
    BOOLEANS,
    MISSING_VALUE_WORDS,
    ParsedNumbers,
    ambiguous_separator_message,
    parse_numbers,
    plain_numbers,
)
from gasser.reading.keys import as_values
from gasser.reading.table import Table, distinct, is_in, matches

DITTO_MARK = r"""^(-? ?("|''|[“”„〃]) ?-?|ditto|same as above)$"""
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_MAX_MAGNITUDE_RATIO = 20  # between parsed numbers and the training ones, for a decimal separator to be plausible
_MAX_QUOTED_CHARACTERS = 40  # of a cell in an error message
_CURRENCY_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}


class Cells:
    """The column `name` of `table`.

    `missing_words` are the user's extra spellings of a missing value. For new data, `trained_magnitude` is the column's
    mean absolute value in training, which decides whether "1,250" is 1250 or 1.25.
    """

    def __init__(
        self, table: Table, name: str, missing_words: Sequence[str] = (), trained_magnitude: float | None = None
    ) -> None:
        self.table, self.name, self.missing_words = table, name, missing_words
        self.column = table.columns[name]
        self.where = f"{table.name}, column {name!r}"
        self.decimal = table.decimal if pa.types.is_string(self.column.type) else "point"
        self._trained_magnitude = trained_magnitude

    @cached_property
    def _distinct(self) -> tuple[pa.Array, np.ndarray]:
        return distinct(self.column)

    @cached_property
    def distinct_texts(self) -> pa.Array:
        """The distinct cells as text, with "" for the `missing_words`. Indexed by `codes`, it is the full column."""
        texts, _ = self._distinct
        return pc.if_else(_among_words(texts, self.missing_words), "", texts) if self.missing_words else texts

    @property
    def codes(self) -> np.ndarray:
        """Each row's index into `distinct_texts`."""
        _, codes = self._distinct
        return codes

    @cached_property
    def cast_numbers(self) -> np.ndarray | None:
        """The fast path: the column as floats, if Arrow can cast it. None if it has to be parsed."""
        if self.missing_words:
            return None
        if pa.types.is_string(self.column.type):
            return plain_numbers(self.column, self.decimal)
        if pa.types.is_floating(self.column.type):
            return self.column.to_numpy()
        return self.column.cast("float64", safe=False).to_numpy()

    @cached_property
    def _parsed(self) -> ParsedNumbers:
        parsed = parse_numbers(self.distinct_texts, self.decimal)
        if not (parsed.ambiguous_cell and self._trained_magnitude):
            return parsed
        # The two decimal separators give values a factor of 1000 apart, so at most one matches the training magnitude.
        with_point = parse_numbers(self.distinct_texts, "point")
        with_comma = parse_numbers(self.distinct_texts, "comma")
        differs = np.abs(with_point.values - with_comma.values) > 0  # unlike !=, this is False where either is NaN
        if differs.any():
            for candidate in (with_point, with_comma):
                ratio = np.median(np.abs(candidate.values[differs])) / self._trained_magnitude
                if 1 / _MAX_MAGNITUDE_RATIO < ratio < _MAX_MAGNITUDE_RATIO:
                    return candidate
        return parsed

    @cached_property
    def currencies(self) -> list[str]:
        if self.cast_numbers is not None:
            return []
        signs = pc.extract_regex(self.distinct_texts, r"(?P<sign>\p{Sc}|USD|EUR|GBP|CHF)").drop_null().field(0)
        return sorted({_CURRENCY_SYMBOLS.get(sign, sign) for sign in signs.tolist()})

    @cached_property
    def is_missing(self) -> np.ndarray:
        """True for each row that is empty or spells a missing value, such as NA."""
        if self.cast_numbers is not None:
            return np.isnan(self.cast_numbers)
        return _among_words(self.distinct_texts, MISSING_VALUE_WORDS)[self.codes]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's number. NaN for a missing value, for text, and for a value too large for float32."""
        values = self._parsed.values[self.codes] if self.cast_numbers is None else self.cast_numbers
        return np.where(np.abs(values) <= _FLOAT32_MAX, values, np.nan)

    @cached_property
    def booleans(self) -> np.ndarray:
        """Each row's yes as 1 and no as 0, in any usual spelling. NaN for any other cell."""
        values = [BOOLEANS.get(text.lower(), np.nan) for text in self.distinct_texts.tolist()]
        return np.array(values)[self.codes]

    def check(self, values: np.ndarray, expected: str, advice: str, allow_missing: bool = True) -> None:
        """Raises at the first row whose parsed value is NaN, unless its cell is missing and `allow_missing` is set.

        `expected` describes a valid cell. In `advice`, "{missing}" becomes a value to suggest for `dataset.missing`:
        the current `missing_words` and the invalid cell.
        """
        is_invalid = np.isnan(values)
        if allow_missing:
            is_invalid &= ~self.is_missing
        rows = np.flatnonzero(is_invalid)
        if len(rows):
            cell = self.table.cell(self.name, rows[0])[:_MAX_QUOTED_CHARACTERS]
            problem = f"holds {cell!r}, which is not {expected}" if cell else "has no value"
            advice = advice.replace("{missing}", as_values(*self.missing_words, cell))
            raise self.table.error_at(rows, f"column {self.name!r} {problem}. {advice}")

    def check_no_ditto_marks(self) -> None:
        """Raises at a mark that stands for the cell above it, which would be taken for a value of its own."""
        rows = np.flatnonzero(matches(self.distinct_texts, DITTO_MARK)[self.codes])
        if len(rows):
            cell = self.table.cell(self.name, rows[0])
            problem = f"column {self.name!r} holds the ditto mark {cell!r}."
            advice = f"Write the value out. If it is a value, set 'dataset.categories=[{as_values(self.name)}]'."
            raise self.table.error_at(rows, f"{problem} {advice}")

    def checked_numbers(self, advice: str, allow_missing: bool = True) -> np.ndarray:
        """Returns `numbers`. Raises at a non-numeric cell, an ambiguous decimal separator or mixed currencies."""
        self.check(self.numbers, "a finite number", advice, allow_missing)
        if self.cast_numbers is None and self._parsed.ambiguous_cell:
            raise GasserError(f"{self.where}: {ambiguous_separator_message(self._parsed.ambiguous_cell)}")
        if len(self.currencies) > 1:
            raise GasserError(f"{self.where} mixes {' and '.join(self.currencies)}: convert them to one.")
        return self.numbers


def _among_words(texts: pa.Array, words: Sequence[str]) -> np.ndarray:
    return is_in(pc.utf8_lower(texts), pa.array([word.lower() for word in words]))
