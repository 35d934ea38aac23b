"""Dates as people write them, through pandas."""

import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading.table import mask, matches

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^\d{4}(-\d\d$|[-/.]\d\d?[-/.]\d\d?($|[ T]))|^\d{8}T\d"
_YEAR_LAST = r"^\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})($|,? )"
_SPELLED = rf"^([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH}|{_MONTH}( \d\d?(st|nd|rd|th)?)?),?[ -]?\d{{2,4}}($|,? )"
_CENTURY = 36525  # days, between two dates from 1901 to 2099
_ABOVE_12 = r"(1[3-9]|2\d|3[01])"


class Dates(NamedTuple):
    days: np.ndarray  # since 1970, NaN where a cell is no date
    day_first: bool | None  # None where no cell tells, or none needs it
    doubtful: str | None  # a cell such as 01/02/2024, if nothing tells its order


def like_dates(cells: pa.Array) -> np.ndarray:
    return matches(_respelled(cells), f"{_YEAR_FIRST}|{_YEAR_LAST}|{_SPELLED}")


def _respelled(cells: pa.Array) -> pa.Array:
    """31. 01. 2024 as 31.01.2024, and both 2024. 01. 31. and 2024年01月31日 as 2024-01-31."""
    cells = pc.replace_substring_regex(cells, r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\.?($| )", r"\1.\2.\3\4")
    return pc.replace_substring_regex(cells, r"^(\d{4})[.年년] ?(\d\d?)[.月월] ?(\d\d?)[.日일]?($| )", r"\1-\2-\3\4")


def parse_dates(cells: pa.Array, day_first: bool | None) -> Dates:
    """A column's own evidence comes first, and `day_first` settles the rest. See `in_century` for years such as 52."""
    cells = _respelled(cells)
    year_last = matches(cells, _YEAR_LAST)
    numeric = cells.filter(year_last)
    days_lead = matches(numeric, rf"^{_ABOVE_12}\D").sum()
    months_lead = matches(numeric, rf"^\d+\D{_ABOVE_12}\D").sum()
    if days_lead or months_lead:
        day_first = bool(days_lead > months_lead)
    elif day_first is None and matches(numeric, r"^\d+\.").any():
        day_first = True  # no country writes the month first with points
    days = np.full(len(cells), np.nan)
    days[year_last] = _days(numeric, bool(day_first))
    others = like_dates(cells) & ~year_last
    days[others] = _days(cells.filter(others), False)
    either = numeric.filter(pa.array(_days(numeric, True) != days[year_last])) if day_first is None else numeric[:0]
    return Dates(days, day_first, either[0].as_py() if len(either) else None)


def maybe_year_first(cells: pa.Array) -> str | None:
    """A cell such as 23-03-15, where all could have the year first and the first number varies the less."""
    parts = pc.extract_regex(cells, r"^(?P<first>\d\d)[-/.](?:0[1-9]|1[0-2])[-/.](?P<last>[0-2]\d|3[01])(?:$| )")
    found = mask(parts.is_valid())
    if not found.any() or (matches(cells, _YEAR_LAST) & ~found).any():
        return None
    first, last = (len(parts.drop_null().field(name).unique()) for name in ("first", "last"))
    return cells.filter(found)[0].as_py() if first < last else None


def in_century(cells: pa.Array, days: np.ndarray, near: float | None) -> np.ndarray:
    """Moves each year of two digits to within fifty years of the day `near`, or else of the column's other years."""
    short = ~matches(cells, r"\d{4}") & ~np.isnan(days)
    if not short.any():
        return days
    if near is None:
        full = days[~short & ~np.isnan(days)]
        near = float(np.median(full)) if len(full) else _middle(days[short])
    return np.where(short, days + _CENTURY * np.round((near - days) / _CENTURY), days)


def _middle(days: np.ndarray) -> float:
    """Of the shortest stretch of years that holds them all, in the century that ends twenty years from now."""
    years = np.unique(days % _CENTURY)
    gaps = np.diff(years, append=years[0] + _CENTURY)
    middle = years[gaps.argmax()] + gaps.max() / 2 + _CENTURY / 2
    latest = time.time() / 86400 + _CENTURY / 5
    return float(latest - (latest - middle) % _CENTURY)


def _days(cells: pa.Array, day_first: bool) -> np.ndarray:
    texts, days = cells.to_numpy(zero_copy_only=False), np.full(len(cells), np.nan)
    # One format for all is fast. The cells that differ from the first are parsed one by one.
    for form in (None, "mixed"):
        left = np.isnan(days)
        if left.any():
            with warnings.catch_warnings(action="ignore"):
                times = pd.to_datetime(texts[left], format=form, dayfirst=day_first, utc=True, errors="coerce")
            seconds = times.tz_localize(None).to_numpy().astype("datetime64[s]")
            days[left] = (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return days
