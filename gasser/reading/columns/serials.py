"""Converts Excel's serial dates, which count days from 1900 (45322 is 2024-01-31), to ISO dates."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import MISSING_VALUE_WORDS
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.table import Table, as_text, matches

log = logging.getLogger(__name__)

_DATE_COLUMN_NAME = re.compile(r"(.*[_ ])?(date|datum|dob|born|joined|opened|created|since)|date[_ ]of.*|.*_(at|on)")
_SERIAL_OF_1970 = 25569
_CONVERTED_RANGE = (1, 60_000)  # from 1900 to 2064, in a column that is known to hold dates
_PLAUSIBLE_RANGE = (1000, 60_000)  # from 1902 to 2064
_RECENT_RANGE = (36526, 49309)  # from 2000 to 2034
_SCREENED_ROWS = 5
_MIN_DISTINCT_VALUES = 10  # fewer may all fall in the recent range by chance
_SECONDS_PER_DAY = 86400


def convert_serial_dates(table: Table, names: Sequence[str], keys: Keys) -> Table:
    """Detects and converts serial dates among the training file's columns `names`. Raises for an ambiguous column."""
    date_columns = table.find_all(*keys.dates)
    configured = table.find_all(*keys.dates, *keys.keep, *keys.categories)
    for name in names:
        cells = Cells(table, name, keys.missing)
        if name in configured or not _may_hold_serials(cells):
            continue
        numbers = cells.numbers[~cells.is_missing]
        is_time = name == table.find(keys.time)
        has_date_name = is_time or _DATE_COLUMN_NAME.fullmatch(folded(name))
        date_range = _RECENT_RANGE if is_time else _PLAUSIBLE_RANGE  # a time column often holds plain step counts
        may_be_years = (numbers < 10_000).all()
        if has_date_name and _within(numbers, date_range).all() and not may_be_years:
            date_columns.append(name)
        elif _within(numbers, _RECENT_RANGE).all() and len(np.unique(numbers)) >= _MIN_DISTINCT_VALUES:
            raise GasserError(
                f"{cells.where}: is {numbers[0]:g} a date, as Excel counts them? If so, set "
                f"'dataset.dates=[{as_values(*keys.dates, name)}]'; if it is an amount, "
                f"'dataset.keep=[{as_values(*keys.keep, name)}]'; if a code, "
                f"'dataset.categories=[{as_values(*keys.categories, name)}]'."
            )
    if date_columns:
        message = "%s: numbers in %s are Excel's dates, unless dataset.keep names them."
        log.info(message, table.name, listed(date_columns))
    return _serials_to_iso(table, date_columns, keys)


def convert_as_trained(table: Table, trained_columns: Sequence[dict[str, Any]], keys: Keys) -> Table:
    """Converts serial dates in those columns of new data that held dates in training."""
    return _serials_to_iso(table, [column["name"] for column in trained_columns if column["kind"] == "date"], keys)


def _serials_to_iso(table: Table, names: Sequence[str], keys: Keys) -> Table:
    columns = dict(table.columns)
    for name in table.find_all(*names):
        has_numbers = matches(as_text(table.columns[name]), r"^[\d.,]+$").any()
        if not has_numbers:
            continue
        cells = Cells(table, name, keys.missing)
        is_serial = _within(cells.numbers, _CONVERTED_RANGE)
        seconds = np.round((cells.numbers[is_serial].astype(float) - _SERIAL_OF_1970) * _SECONDS_PER_DAY)
        texts = cells.distinct_texts.to_numpy(zero_copy_only=False)[cells.codes]
        texts[is_serial] = np.datetime_as_string(seconds.astype("datetime64[s]"))
        columns[name] = pa.chunked_array([texts], pa.string())
    return replace(table, columns=columns)


def _may_hold_serials(cells: Cells) -> bool:
    """A quick test that rules out most columns: whether any of the first non-missing cells has four or five digits."""
    missing_words = (*MISSING_VALUE_WORDS, *cells.missing_words)
    first_cells = [cell for cell in as_text(cells.column[:_SCREENED_ROWS]).to_pylist() if cell not in missing_words]
    if not first_cells:
        first_cells = as_text(cells.column.filter(~cells.is_missing)[:_SCREENED_ROWS]).to_pylist()
    return any(re.fullmatch(r"\d{4,5}([.,]\d*)?", cell) for cell in first_cells)


def _within(numbers: np.ndarray, bounds: tuple[int, int]) -> np.ndarray:
    low, high = bounds
    return (numbers >= low) & (numbers <= high)
