"""Parses dates in the common written formats into days since 1970, using pandas."""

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
from gasser.reading.keys import as_values, listed
from gasser.reading.table import matches

log = logging.getLogger(__name__)

_YEAR_FIRST_FORMATS = (
    r"^\d{4}-\d\d$",  # 2024-01
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?($|[ T])",  # 2024/1/31, which a time of day may follow
    r"^\d{8}T\d",  # 20240131T14
)
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<last>\d\d|\d{4})(?:$|,? )"  # 31/1/24 or 01.31.2024

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NUMBER = r"0?[1-9]|1[0-2]"
_RECENT_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME_FORMATS = (
    rf"\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH},?[ -]?\d{{2,4}}",  # 31 Jan 2024 or 31-Jan-24
    rf"{_MONTH} \d\d?(st|nd|rd|th)?,?[ -]?\d{{2,4}}",  # Jan 31st, 2024
    rf"{_MONTH},?[ -]?\d{{4}}",  # January 2024
    rf"{_MONTH} +\d\d? [\d:]+ (\S+ )?\d{{4}}",  # Jan 31 14:00:00 UTC 2024
)
_OPTIONAL_WEEKDAY = r"([a-z]+,? )?"
_WITH_MONTH_NAME = rf"^{_OPTIONAL_WEEKDAY}({'|'.join(_MONTH_NAME_FORMATS)})($|,? )"  # a time of day may follow
_ANY_DATE = "|".join([*_YEAR_FIRST_FORMATS, _YEAR_LAST, _WITH_MONTH_NAME])
_DATE_PART = r"\d\S+\d"  # of a date and time, such as 31-Jan-24 or 31.01.2024
_TIME_PART = r":\d\d[\d:.,]*( ?(GMT|UTC)?[+-]\d+)?"  # from the minutes on, such as :00:00.123456 +0100

# Other spellings of a date, each as (pattern, replacement). They are applied in this order.
_REWRITES = (
    (r"\n", " "),  # a time of day on a line of its own
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (\d+[-/.])", r"\2"),  # Tue 31/01/2024 -> 31/01/2024
    (rf"^({_MONTH})(?:-| ?['’])?(\d\d)$", r"1-\1-\2"),  # Jan-24 or Jan '24 -> 1-Jan-24
    (r" ['’](\d\d)($|,? )", r" \1\2"),  # 31 Jan '24 -> 31 Jan 24
    (rf"^({_RECENT_YEAR})[-/M]({_MONTH_NUMBER})$", r"\1-\2-01"),  # 2024/01 or 2024M1 -> 2024-01-01
    (rf"^({_MONTH_NUMBER})[-/]({_RECENT_YEAR})$", r"\2-\1-01"),  # 01/2024 -> 2024-01-01
    (rf"^(\d{{4}})[-/ ]({_MONTH})$", r"\2 \1"),  # 2024-Jan -> Jan 2024
    (rf"^(\d\d?)/?({_MONTH})/?(\d{{4}}|\d\d)($|[ :])", r"\1-\2-\3 "),  # 31JAN24:14:00 -> 31-JAN-24 14:00
    (rf"^(\d{{4}})[-/ ]({_MONTH})[-/ ](\d\d?)($| )", r"\3-\2-\1\4"),  # 2024-Jan-31 -> 31-Jan-2024
    (rf"^({_MONTH})[-/ ]+(\d\d?)[-/ ](\d{{4}})", r"\1 \2 \3"),  # Jan-31-2024 -> Jan 31 2024
    (r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\.?($| )", r"\1.\2.\3\4"),  # 31. 01. 2024 -> 31.01.2024
    (r"^(\d{4})[.年년] ?(\d\d?)[.月월] ?(\d\d?)[.日일]?($| )", r"\1-\2-\3\4"),  # 2024年01月31日 -> 2024-01-31
    (r"^(\d{4})[年년] ?(\d\d?)[月월]$", r"\1-\2-01"),  # 2024年1月 -> 2024-1-01
    (rf"^({_DATE_PART} \d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),  # 31-Jan-24 14.00.00 -> 31-Jan-24 14:00:00
    (rf"^({_DATE_PART} \d\d?)\.(\d\d)($| ?[ap]m$)", r"\1:\2\3"),  # 31.01.2024 14.00 -> 31.01.2024 14:00
)
_HOURS_FROM_UTC = {
    "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip

# What programs write for a missing date: the zero of their calendar, or any day in the far future.
_CALENDAR_ZEROS = np.array(["0001", "1601", "1753", "1899-12-30", "1900", "1901", "1970"], "datetime64[D]")
_FAR_FUTURE = np.datetime64("2099", "D").astype(float)
_MIN_DATES_TO_SUSPECT_SWAP = 5  # for the ISO dates and for the others, in `_check_not_swapped_by_spreadsheet`
_DAYS_PER_CENTURY = 36525  # between two dates from 1901 to 2099
_DAYS_IN_TWENTY_YEARS = 7305
_SECONDS_PER_DAY = 86400
_ORDER_ADVICE = (
    "set dataset.day_first=true or dataset.day_first=false. For codes, list the column in dataset.categories"
)


def iso_days(cells: Cells) -> np.ndarray | None:
    """The fast path: returns days since 1970 if every cell is an ISO date, such as 2024-01-31 14:00, or else None."""
    column = cells.column
    if cells.missing_words or not pa.types.is_string(column.type):  # the user may have listed a date as missing
        return None
    # Arrow casts plain times only to a type without a zone, and times with an offset only to a type with one.
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.timestamp("us", zone))  # fails quickly for most columns
            microseconds = column.cast(pa.timestamp("us", zone)).cast("int64").to_numpy()
            return microseconds / (_SECONDS_PER_DAY * 1e6)
    return None


def looks_like_date(texts: pa.Array) -> np.ndarray:
    return matches(_normalise_formats(texts), _ANY_DATE)


def are_seasons_or_terms(texts: pa.Array) -> bool:
    """Whether all the cells are seasons such as 2011/12, or all are terms such as 2023-2. Both resemble months."""
    if matches(texts, r"^\d{4}[-/][1-4]$|^[1-4][-/]\d{4}$").all():
        return True
    seasons = pc.extract_regex(texts, r"^(?P<start>\d{4})[-/](?P<end>\d\d)$")
    if seasons.null_count:
        return False
    start_years, end_years = (field.cast("int32").to_numpy() for field in seasons.flatten())
    return bool(((start_years + 1) % 100 == end_years).all())


def _normalise_formats(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, f"(?i){pattern}", replacement)
    return texts


def _zones_to_offsets(texts: pa.Array) -> pa.Array:
    """Rewrites CET and GMT+1 as offsets. pandas does not know the zones' names, and takes GMT+1 for UTC-1."""
    texts = pc.replace_substring_regex(texts, r" ?(GMT|UTC) ?([+-]\d)", r" \2")
    if not matches(texts, " [A-Z]{3,4}$").any():
        return texts
    for zone, hours in _HOURS_FROM_UTC.items():
        texts = pc.replace_substring_regex(texts, f" {zone}$", f" {hours:+03d}00")
    return texts


def infer_day_first(cells: Cells, stated: bool | None, trained: bool | None = None) -> bool | None:
    """Whether the day precedes the month in dates such as 01/02/2024. None if the order does not matter.

    The order comes from unambiguous dates such as 31/01/2024, then from the user's `stated` setting, then from the
    order in training, `trained`. Failing those, dates with dots have the day first, and any others raise an error.
    """
    texts = _normalise_formats(cells.distinct_texts)
    dates = texts.filter(matches(texts, _YEAR_LAST))
    if not len(dates):
        return stated
    fields = pc.extract_regex(dates, _YEAR_LAST).flatten()
    first, second, last = (field.cast("int32").to_numpy() for field in fields)
    has_day_above_12 = (first > 12) | (second > 12)  # a number above 12 can only be the day
    _check_not_swapped_by_spreadsheet(texts, has_day_above_12, cells.where)
    order_matters = first != second
    example_date = dates[order_matters.argmax()].as_py()  # the first one for which the order matters
    example = f"{cells.where}: {example_date!r}"
    if stated is None and trained is None and _may_be_versions(dates):
        raise GasserError(f"{example} could be a version number or a date. For a date, {_ORDER_ADVICE}.")
    if stated is None and _year_may_be_first(first, second, last):
        raise GasserError(f"{example} could have the year first. If so, give it four digits; if not, {_ORDER_ADVICE}.")

    day_first_dates = dates.filter((first > 12) & (second <= 12))
    month_first_dates = dates.filter((second > 12) & (first <= 12))
    _check_one_order(day_first_dates, month_first_dates, stated, cells.where)
    if len(day_first_dates):
        return True
    if len(month_first_dates):
        return False
    if stated is not None or not order_matters.any():
        return stated
    if trained is not None:
        leading = "day" if trained else "month"
        log.warning("%s is read with the %s first, as in training. dataset.day_first changes that.", example, leading)
        return trained
    if matches(dates, r"^\d+\.").any():
        return True  # no country writes the month first with dots
    raise GasserError(f"{example} could have the day or the month first: {_ORDER_ADVICE}.")


def _check_not_swapped_by_spreadsheet(texts: pa.Array, has_day_above_12: np.ndarray, where: str) -> None:
    """Raises if a spreadsheet has swapped the day and the month in the dates that it could parse.

    One that expects the month first leaves 31/01/2024 as text, but turns 01/02/2024 into the ISO date 2024-01-02. So
    every text date has a day above 12, and no ISO date has. `has_day_above_12` has an entry for each text date.
    """
    iso_dates = pc.extract_regex(texts, r"^\d{4}-\d\d-(?P<day>\d\d)").drop_null()
    iso_days_of_month = iso_dates.field("day").cast("int32").to_numpy()
    has_enough_dates = min(len(has_day_above_12), len(iso_dates)) >= _MIN_DATES_TO_SUSPECT_SWAP
    if has_enough_dates and has_day_above_12.all() and iso_days_of_month.max() <= 12:
        raise GasserError(
            f"{where}: only the dates with a day above 12 are text, so a spreadsheet has probably swapped the day and "
            "the month of the others. Import the original file again, with that column as text."
        )


def check_no_placeholders(cells: Cells, days: np.ndarray) -> None:
    """Raises at a date such as 9999-12-31 or 1900-01-01, if it is over twenty years from all the ordinary dates."""
    is_suspect = days >= _FAR_FUTURE
    for zero in _CALENDAR_ZEROS.astype(float):
        is_suspect |= np.abs(days - zero) <= 1  # a time zone shifts it by some hours
    ordinary = days[~is_suspect & ~np.isnan(days)]
    if not len(ordinary):
        return
    is_distant = (days < ordinary.min() - _DAYS_IN_TWENTY_YEARS) | (days > ordinary.max() + _DAYS_IN_TWENTY_YEARS)
    rows = np.flatnonzero(is_suspect & is_distant)
    if len(rows):
        cell = cells.table.cell(cells.name, rows[0])
        missing = as_values(*cells.missing_words, cell)
        raise cells.table.error_at(
            rows,
            f"column {cells.name!r} holds {cell!r}, which may stand for a missing date. If so, set "
            f"'dataset.missing=[{missing}]'; if not, 'dataset.keep=[{as_values(cells.name)}]'.",
        )


def _may_be_versions(dates: pa.Array) -> bool:
    """Whether every cell could be a version such as 1.13.10, whose first number is at most 12 with no leading 0.

    Real dates with dots start with the day, so a column of them almost always breaks that rule.
    """
    return bool(matches(dates, r"^([0-9]|1[0-2])\.\d\d?\.\d\d$").all())


def _year_may_be_first(first: np.ndarray, second: np.ndarray, last: np.ndarray) -> bool:
    """Whether the dates' three numbers may be year, month and day, as in 23-03-15 and 23-04-02."""
    may_end_in_month_and_day = second.max() <= 12 and last.max() <= 31
    first_varies_less_than_last = len(set(first)) < len(set(last))  # as years vary less than days
    return may_end_in_month_and_day and first_varies_less_than_last


def _check_one_order(day_first_dates: pa.Array, month_first_dates: pa.Array, stated: bool | None, where: str) -> None:
    """Raises if the unambiguous dates contradict each other, or the user's `stated` setting of `day_first`."""
    examples = listed(day_first_dates[:1].tolist() + month_first_dates[:1].tolist())
    if len(day_first_dates) and len(month_first_dates):
        advice = "Use one. For codes, list the column in dataset.categories."
        raise GasserError(f"{where}: {examples} have the day and the month in two orders. {advice}")
    if (stated is True and len(month_first_dates)) or (stated is False and len(day_first_dates)):
        opposite = "false" if stated else "true"
        raise GasserError(f"{where}: {examples} has the other order. Fix it, or set dataset.day_first={opposite}.")


def parse_days(texts: pa.Array, day_first: bool | None) -> np.ndarray:
    """Returns days since 1970, with NaN where a cell is not a date. `resolve_century` then fixes two-digit years."""
    texts = _normalise_formats(texts)
    is_year_last = matches(texts, _YEAR_LAST)
    is_other_date = matches(texts, _ANY_DATE) & ~is_year_last
    days = np.full(len(texts), np.nan)
    days[is_year_last] = _parse_with_pandas(texts.filter(is_year_last), day_first=bool(day_first))
    days[is_other_date] = _parse_with_pandas(texts.filter(is_other_date), day_first=False)
    return days


def _parse_with_pandas(texts: pa.Array, day_first: bool) -> np.ndarray:
    texts = _zones_to_offsets(texts)
    days = np.full(len(texts), np.nan)
    # None applies the first cell's format to all cells, which is fast. "mixed" then parses the others one by one.
    for date_format in (None, "mixed"):
        is_unparsed = np.isnan(days)
        unparsed = texts.filter(is_unparsed).tolist()
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(unparsed, errors="coerce", dayfirst=day_first, utc=True, format=date_format)
        seconds = times.tz_localize(None).to_numpy().astype("datetime64[s]")
        days[is_unparsed] = (seconds - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return days


def resolve_century(texts: pa.Array, days: np.ndarray, near: float | None = None) -> np.ndarray:
    """Shifts each date with a two-digit year by whole centuries, to within fifty years of the day `near`.

    `near` defaults to the median of the dates with four-digit years, or to an estimate if there are none.
    """
    without_time = pc.replace_substring_regex(texts, _TIME_PART, "")  # an offset or a fraction has four digits too
    has_short_year = ~matches(without_time, r"\d{4}") & ~np.isnan(days)
    if not has_short_year.any():
        return days
    if near is None:
        full_year_days = days[~has_short_year & ~np.isnan(days)]
        near = float(np.median(full_year_days)) if len(full_year_days) else _estimate_middle_day(days[has_short_year])
    centuries_to_add = np.round((near - days) / _DAYS_PER_CENTURY)
    return np.where(has_short_year, days + _DAYS_PER_CENTURY * centuries_to_add, days)


def _estimate_middle_day(days: np.ndarray) -> float:
    """Returns the midpoint of the shortest period that covers all these days, whose centuries are unknown."""
    # On a circle of one century, that midpoint lies opposite the middle of the longest interval without a date.
    days_in_century = np.unique(days % _DAYS_PER_CENTURY)
    intervals = np.diff(days_in_century, append=days_in_century[0] + _DAYS_PER_CENTURY)
    middle = days_in_century[intervals.argmax()] + intervals.max() / 2 + _DAYS_PER_CENTURY / 2
    # Choose the latest century that puts the midpoint no later than twenty years from now.
    latest = time.time() / _SECONDS_PER_DAY + _DAYS_IN_TWENTY_YEARS
    return float(latest - (latest - middle) % _DAYS_PER_CENTURY)
