"""Dates as people write them, through pandas."""

import logging
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import listed
from gasser.reading.table import matches

log = logging.getLogger(__name__)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^\d{4}(-\d\d$|[-/.]\d\d?[-/.]\d\d?($|[ T]))|^\d{8}T\d"  # 2024-01, 2024/1/31 or 20240131T14
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<last>\d\d|\d{4})(?:$|,? )"  # 31/1/24 or 01.31.2024
_DAY_AND_MONTH = rf"\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?"
_WITH_A_YEAR = rf"({_DAY_AND_MONTH}),?[ -]?\d{{2,4}}|{_MONTH}(,?[ -]?| +\d\d? [\d:]+ (\S+ )?)\d{{4}}"
_SPELLED = rf"^([a-z]+,? )?({_WITH_A_YEAR})($|,? )"  # Wed, 31 Jan 2024, or Jan 31st, 2024, or January 2024
_CENTURY = 36525  # days, between two dates from 1901 to 2099
_ORDER_ADVICE = "set dataset.day_first=true or dataset.day_first=false"


def iso_days(column: pa.ChunkedArray) -> np.ndarray | None:
    """The days since 1970, of a column with nothing but dates such as 2024-01-31 14:00, which is fast. Or None."""
    if not pa.types.is_string(column.type):
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.timestamp("us", zone))  # most columns fail here, at once
            microseconds = column.cast(pa.timestamp("us", zone)).cast("int64").to_numpy()
            return microseconds / 86_400e6
    return None


def like_dates(texts: pa.Array) -> np.ndarray:
    return matches(_respelled(texts), f"{_YEAR_FIRST}|{_YEAR_LAST}|{_SPELLED}")


def _respelled(texts: pa.Array) -> pa.Array:
    """Jan-24 as 1-Jan-24, 31. 01. 2024 as 31.01.2024, and both 2024. 01. 31. and 2024年01月31日 as 2024-01-31."""
    texts = pc.replace_substring_regex(texts, rf"(?i)^({_MONTH})[-']?(\d\d)$", r"1-\1-\3")
    texts = pc.replace_substring_regex(texts, r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\.?($| )", r"\1.\2.\3\4")
    return pc.replace_substring_regex(texts, r"^(\d{4})[.年년] ?(\d\d?)[.月월] ?(\d\d?)[.日일]?($| )", r"\1-\2-\3\4")


def is_day_first(cells: Cells, stated: bool | None, trained: bool | None = None) -> bool | None:
    """Whether the day comes before the month: by the key and the dates, or else as in training. None if moot."""
    texts = _respelled(cells.texts)
    texts = texts.filter(matches(texts, _YEAR_LAST))
    if not len(texts):
        return stated
    first, second, last = (part.cast("int32").to_numpy() for part in pc.extract_regex(texts, _YEAR_LAST).flatten())
    example = f"{cells.where}: {texts[(first != second).argmax()].as_py()!r}"
    # In 23-03-15 and 23-04-02, the first number varies less than the last, as a year would.
    if stated is None and second.max() <= 12 and last.max() <= 31 and len(set(first)) < len(set(last)):
        raise GasserError(f"{example} could have the year first. If so, give it four digits; if not, {_ORDER_ADVICE}.")
    with_day_first = texts.filter((first > 12) & (second <= 12))[:1].tolist()
    with_month_first = texts.filter((second > 12) & (first <= 12))[:1].tolist()
    telling = with_day_first + with_month_first  # an example of each order that some date must have
    if len(telling) > 1:
        raise GasserError(f"{cells.where}: {listed(telling)} have the day and the month in two orders. Use one.")
    if telling and stated not in (None, bool(with_day_first)):
        other = "false" if stated else "true"
        raise GasserError(
            f"{cells.where}: {listed(telling)} has the other order. Fix it, or set dataset.day_first={other}."
        )
    if telling:
        return bool(with_day_first)
    if stated is not None or (first == second).all():
        return stated
    if trained is not None:
        leading = "day" if trained else "month"
        log.warning("%s is read with the %s first, as in training. dataset.day_first changes that.", example, leading)
        return trained
    if matches(texts, r"^\d+\.").any():
        return True  # no country writes the month first with points
    raise GasserError(f"{example} could have the day or the month first: {_ORDER_ADVICE}.")


def parse_days(texts: pa.Array, day_first: bool | None) -> np.ndarray:
    """The days since 1970, and NaN for what is no date. See `in_century` for years such as 52."""
    texts = _respelled(texts)
    year_last = matches(texts, _YEAR_LAST)
    days = np.full(len(texts), np.nan)
    others = like_dates(texts) & ~year_last
    for places, order in ((year_last, bool(day_first)), (others, False)):
        # One format for all is fast. The cells that differ from the first are then parsed one by one.
        for form in (None, "mixed"):
            left = places & np.isnan(days)
            with warnings.catch_warnings(action="ignore"):
                times = pd.to_datetime(texts.filter(left).tolist(), "coerce", dayfirst=order, utc=True, format=form)
            seconds = times.tz_localize(None).to_numpy().astype("datetime64[s]")
            days[left] = (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return days


def in_century(texts: pa.Array, days: np.ndarray, near: float | None = None) -> np.ndarray:
    """Moves each year of two digits to within fifty years of the day `near`, or else of the column's other years."""
    short = ~matches(texts, r"\d{4}") & ~np.isnan(days)
    if not short.any():
        return days
    if near is None:
        full = days[~short & ~np.isnan(days)]
        near = float(np.median(full)) if len(full) else _middle(days[short])
    return np.where(short, days + _CENTURY * np.round((near - days) / _CENTURY), days)


def _middle(days: np.ndarray) -> float:
    """The middle of the shortest stretch that holds all these days, in the century that ends in twenty years."""
    years = np.unique(days % _CENTURY)
    gaps = np.diff(years, append=years[0] + _CENTURY)
    middle = years[gaps.argmax()] + gaps.max() / 2 + _CENTURY / 2
    latest = time.time() / 86400 + _CENTURY / 5
    return float(latest - (latest - middle) % _CENTURY)
