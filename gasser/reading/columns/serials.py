"""Dates that a spreadsheet saved as its own count of days, such as 45322."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.table import Table, as_text

log = logging.getLogger(__name__)

_LIKE_A_DATE = re.compile(r"(.*[_ ])?(date|datum|dob|born|joined|opened|created|since)|date[_ ]of.*|.*_(at|on)")
_DAY_OF_1970 = 25569
_PLAUSIBLE = (1000, 60_000)  # from 1902 to 2064
_RECENT = (36526, 49309)  # from 2000 to 2034
_ENOUGH = 10  # different values, for their range to tell


def with_dates(table: Table, names: Sequence[str], keys: Keys) -> Table:
    """Spells out the dates among a first file's columns `names`. Stops where numbers may or may not be dates."""
    dated = table.named(*keys.dates)
    settled = table.named(*keys.dates, *keys.keep, *keys.categories)
    for name in names:
        if name in settled or not any(re.match(r"\d{5}\b", cell) for cell in _first_cells(table, name)):
            continue
        cells = Cells(table, name, keys.missing)
        numbers = cells.numbers[~cells.gaps]
        is_time = name == table.find(keys.time)
        is_named = is_time or _LIKE_A_DATE.fullmatch(folded(name))
        if is_named and _within(numbers, _RECENT if is_time else _PLAUSIBLE):
            dated.append(name)
        elif _within(numbers, _RECENT) and len(np.unique(numbers)) >= _ENOUGH:
            raise GasserError(
                f"{cells.where}: is {numbers[0]:g} a date, as Excel counts them? If so, set "
                f"'dataset.dates=[{as_values(*keys.dates, name)}]'; if it is an amount, "
                f"'dataset.keep=[{as_values(*keys.keep, name)}]'; if a code, "
                f"'dataset.categories=[{as_values(*keys.categories, name)}]'."
            )
    if dated:
        log.info("%s: numbers in %s are Excel's dates, unless dataset.keep names them.", table.name, listed(dated))
    return _spelled_out(table, dated, keys)


def as_trained(table: Table, trained: Sequence[dict[str, Any]], keys: Keys) -> Table:
    """Spells out the dates in those of a later file's columns that held dates in training."""
    return _spelled_out(table, [column["name"] for column in trained if column["kind"] == "date"], keys)


def _spelled_out(table: Table, names: Sequence[str], keys: Keys) -> Table:
    """Writes the numbers in these columns as dates with the year first. Any other cell stays."""
    columns = dict(table.columns)
    for name in table.named(*names):
        if not any(re.fullmatch(r"[\d.,]*", cell) for cell in _first_cells(table, name)):
            continue
        cells = Cells(table, name, keys.missing)
        is_serial = (cells.numbers >= 1) & (cells.numbers <= _PLAUSIBLE[1])
        seconds = np.round((cells.numbers[is_serial].astype(float) - _DAY_OF_1970) * 86400).astype("datetime64[s]")
        texts = cells.texts.to_numpy(zero_copy_only=False)[cells.codes]
        texts[is_serial] = np.datetime_as_string(seconds)
        columns[name] = pa.chunked_array([texts], pa.string())
    return replace(table, columns=columns)


def _first_cells(table: Table, name: str) -> list[str]:
    return as_text(table.columns[name][:5]).to_pylist()


def _within(numbers: np.ndarray, bounds: tuple[int, int]) -> bool:
    return bool(((numbers >= bounds[0]) & (numbers <= bounds[1])).all())
