"""One column of a table, in each of the ways that it can be read."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading.columns.numbers import GAPS, Parsed, doubtful_mark, parse_numbers
from gasser.reading.table import Table, as_value, distinct, mask

log = logging.getLogger(__name__)

_LARGEST = float(np.finfo(np.float32).max)
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)


class Cells:
    """`missing` are the user's own words for a gap. `usual_size` is that of the column's numbers in training."""

    def __init__(self, table: Table, name: str, missing: Sequence[str] = (), usual_size: float | None = None) -> None:
        self._usual_size = usual_size
        self.table, self.name, self.missing = table, name, missing
        self._column = table.columns[name]

    @cached_property
    def _distinct(self) -> tuple[pa.Array, np.ndarray]:
        return distinct(self._column)

    @cached_property
    def texts(self) -> pa.Array:
        """The different cells. `texts[codes]` is the column."""
        texts = self._distinct[0]
        return pc.if_else(_among(texts, self.missing), "", texts) if self.missing else texts

    @property
    def codes(self) -> np.ndarray:
        return self._distinct[1]

    @cached_property
    def stored_numbers(self) -> np.ndarray | None:
        """The column, if it needs no parsing of ours."""
        column = self._column
        if pa.types.is_string(column.type):
            with suppress(pa.ArrowInvalid):
                column = column.cast("float64" if self.table.decimal == "point" else "int64")
        if self.missing or not any(test(column.type) for test in _NUMERIC):
            return None
        return (column if pa.types.is_floating(column.type) else column.cast("float64", safe=False)).to_numpy()

    @cached_property
    def _parsed(self) -> Parsed:
        typed = not pa.types.is_string(self._column.type)
        parsed = parse_numbers(self.texts, "point" if typed else self.table.decimal)
        if not (parsed.doubtful and self._usual_size):
            return parsed
        # The two readings are a thousand times apart, so at most one is near what the model was trained on.
        readings = [parse_numbers(self.texts, mark) for mark in ("point", "comma")]
        differing = np.abs(readings[0].values - readings[1].values) > 0
        for reading in readings:
            if differing.any() and 0.05 < np.median(np.abs(reading.values[differing])) / self._usual_size < 20:
                return reading
        return parsed

    @cached_property
    def currencies(self) -> list[str]:
        if self.stored_numbers is not None:
            return []
        signs = pc.extract_regex(self.texts, r"(?P<sign>\p{Sc}|USD|EUR|GBP|CHF)").drop_null().field(0)
        return sorted({_SIGNS.get(sign, sign) for sign in signs.tolist()})

    @property
    def doubtful(self) -> str | None:
        return None if self.stored_numbers is not None else self._parsed.doubtful

    @cached_property
    def gaps(self) -> np.ndarray:
        """The rows that hold no number and no date, and claim none."""
        if self.stored_numbers is not None:
            return np.isnan(self.stored_numbers)
        return mask(_among(self.texts, GAPS))[self.codes]

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN for a gap, for text, and for what float32 cannot hold."""
        values = self._parsed.values[self.codes] if self.stored_numbers is None else self.stored_numbers
        return values if (held := np.abs(values) <= _LARGEST).all() else np.where(held, values, np.nan)

    def check(self, values: np.ndarray, wanted: str, fix: str, problems: list[str], gaps: bool = True) -> None:
        """Reports the rows that gave no value. With `gaps`, those may stay."""
        if (bad := np.isnan(values)).any() and len(rows := np.flatnonzero(bad & ~self.gaps if gaps else bad)):
            cell = self.table.cell(self.name, rows[0])[:40]
            found = f"holds {cell!r}, which is not {wanted}" if cell else "has no value"
            fix = fix.format(name=as_value(self.name), cell=as_value(cell))
            problems.append(self.table.at(rows[0], f"column {self.name!r} {found}. {fix}", len(rows)))

    def checked_numbers(self, fix: str, problems: list[str], gaps: bool = True) -> np.ndarray:
        self.check(self.numbers, "a finite number", fix, problems, gaps)
        if self.stored_numbers is not None:
            return self.numbers
        where = f"{self.table.name}, column {self.name!r}"
        if self.doubtful:
            problems.append(f"{where}: {doubtful_mark(self.doubtful)}")
        elif self.table.decimal == "comma" and (cell := parse_numbers(self.texts, None).doubtful) and "." in cell:
            log.info("%s: the point in %r marks thousands, as the file's decimals have commas.", where, cell)
        if len(self.currencies) > 1:
            problems.append(f"{where} mixes {' and '.join(self.currencies)}: convert them to one.")
        return self.numbers


def _among(texts: pa.Array, words: Sequence[str]) -> pa.Array:
    return pc.is_in(pc.utf8_lower(texts), pa.array([word.lower() for word in words]))
