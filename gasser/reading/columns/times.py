"""How a column of dates becomes features: its place in time, and in the year, the week and the day."""

import logging
from typing import Any

import numpy as np

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.dates import in_century, maybe_year_first, parse_dates

log = logging.getLogger(__name__)

Learned = dict[str, Any]  # a column's entry in the schema

_YEAR = 365.2425  # days
_ORDER_ADVICE = "dataset.day_first=true or dataset.day_first=false"


def learn(days: np.ndarray, day_first: bool | None) -> Learned:
    known = days[~np.isnan(days)]
    return {
        "day_first": day_first,
        "periods": [_YEAR, 7, 1] if (known % 1 > 0).any() else [_YEAR, 7],
        "range": [float(known.min()), float(known.max())],
        "mean_season": [float(wave.mean()) for wave in _cycle(known, _YEAR)],
    }


def encode(cells: Cells, learned: Learned, fix: str) -> np.ndarray:
    days = _days(cells, learned)
    cells.check(days, "a date", fix)
    gaps = np.isnan(days)
    days = np.where(gaps, learned["mean"], days)
    trend = days - learned["mean"]
    cycles = [_cycle(days, period) for period in learned["periods"]]
    if learned["range"]:
        # Nothing extrapolates. A later date counts as the last trained one, or if time said nothing of the labels,
        # as their mean. Under two years, the season cannot be told from the trend, and goes with it.
        first, last = learned["range"]
        nearest = days.clip(first, last)
        as_mean = np.zeros_like(gaps) if learned.get("tells_labels") else days != nearest
        trend = np.where(as_mean, 0, nearest - learned["mean"])
        if last - first < 2 * _YEAR:
            seasons = zip(learned["mean_season"], _cycle(nearest, _YEAR), strict=True)
            cycles[0] = [np.where(as_mean, mean, wave) for mean, wave in seasons]
    columns = [trend, gaps] if learned["gaps"] else [trend]
    columns += [wave * ~gaps for cycle in cycles for wave in cycle]
    return np.array(columns, np.float32).T


def check_year_is_last(cells: Cells, day_first: bool | None) -> None:
    cell = maybe_year_first(cells.texts)
    if cell is not None and day_first is None:
        raise GasserError(
            f"{cells.where}: {cell!r} could have the year first. If so, write years with four digits; if not, set "
            f"{_ORDER_ADVICE}."
        )


def later_order(cells: Cells, learned: Learned, day_first: bool | None) -> bool | None:
    """Whether the day comes first in a later file's dates, where they do not tell."""
    check_year_is_last(cells, day_first)
    if day_first is not None or learned["day_first"] is None:
        return day_first
    doubtful = parse_dates(cells.texts, None).doubtful
    if doubtful:
        message = "%s: %r is read with the %s first, as in training. dataset.day_first changes that."
        log.warning(message, cells.where, doubtful, "day" if learned["day_first"] else "month")
    return learned["day_first"]


def outside_share(cells: Cells, learned: Learned) -> float:
    """Of the dates that lie outside the trained ones."""
    days = _days(cells, learned)
    first, last = learned["range"] or (-np.inf, np.inf)
    return float(np.mean((days < first) | (days > last)))


def tells_labels(cells: Cells, learned: Learned, labels: np.ndarray) -> bool:
    """Whether any of the labels' columns, (rows, k), rises or falls with the date beyond chance."""
    days = _days(cells, learned)
    known = ~np.isnan(days) & ~np.isnan(labels).any(1)
    if known.sum() < 2:
        return False
    days = days[known] - days[known].mean()
    labels = labels[known] - labels[known].mean(0)
    correlations = days @ labels / (np.linalg.norm(days) * np.linalg.norm(labels, axis=0) + 1e-30)
    return bool(np.abs(correlations).max() * np.sqrt(len(days)) > 4)


def _days(cells: Cells, learned: Learned) -> np.ndarray:
    dates = parse_dates(cells.texts, learned["day_first"])
    if dates.doubtful:
        raise GasserError(
            f"{cells.where}: {dates.doubtful!r} could have the day or the month first. Set {_ORDER_ADVICE}."
        )
    days = in_century(cells.texts, dates.days, sum(learned["range"]) / 2) if learned["range"] else dates.days
    return days[cells.codes]


def _cycle(days: np.ndarray, period: float) -> list[np.ndarray]:
    """Halved, so that a date's cycles together weigh less than its place in time."""
    return [wave(2 * np.pi * days / period) / 2 for wave in (np.sin, np.cos)]
