"""How a column of dates becomes features: its place in time, and in the year, the week and the day."""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd

from gasser.graph import UNLABELLED
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.dates import in_century, parse_days
from gasser.reading.labels import Labels

log = logging.getLogger(__name__)

_YEAR = 365.2425  # days
_MOST_CLASSES = 50  # that are compared with the date one by one


def learn(days: np.ndarray, labels: Labels) -> dict[str, Any]:
    known = days[~np.isnan(days)]
    return {
        "periods": [_YEAR, 7, 1] if (known % 1 > 0).any() else [_YEAR, 7],
        "range": [float(known.min()), float(known.max())],
        "mean_season": [float(wave.mean()) for wave in _cycle(known, _YEAR)],
        "tells_labels": bool(labels) and _tells_labels(days, labels),
    }


def _tells_labels(days: np.ndarray, labels: Labels) -> bool:
    """Whether the labels rise or fall with the date beyond chance. Only a later file uses it, so no score does."""
    if labels.targets is not None:
        targets = pd.DataFrame(labels.targets.numpy())
    else:
        classes = pd.Series(np.asarray(labels.labels))
        labelled = classes[classes != UNLABELLED]
        targets = pd.get_dummies(labelled.clip(upper=_MOST_CLASSES))
    dates = pd.Series(days).dropna()
    with warnings.catch_warnings(action="ignore"):  # of a column that does not vary
        correlations = targets.corrwith(dates)
    complete_rows = targets.dropna().index.intersection(dates.index)
    standard_errors = correlations.abs().max() * np.sqrt(len(complete_rows))
    return bool(standard_errors > 4)


def encode(cells: Cells, learned: dict[str, Any], fix: str) -> np.ndarray:
    """The days from the mean, a mark for gaps if training had any, and two waves for each period."""
    days = parse_days(cells.texts, learned["day_first"])
    if learned["range"]:
        days = in_century(cells.texts, days, near=np.mean(learned["range"]))
    days = days[cells.codes]
    cells.check(days, "a date", fix)
    gaps = np.isnan(days)
    days = np.where(gaps, learned["mean"], days)
    trend, season = _trend_and_season(days, learned, cells.where)
    columns = [trend, gaps] if learned["gaps"] else [trend]
    for period in learned["periods"]:
        waves = season if period == _YEAR else _cycle(days, period)
        columns += [wave * ~gaps for wave in waves]
    return np.array(columns, np.float32).T


def _trend_and_season(days: np.ndarray, learned: dict[str, Any], where: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """Never extrapolates: a date outside the trained ones counts as the nearest of them, or else as their mean."""
    first, last = learned["range"] or (-np.inf, np.inf)
    nearest = days.clip(first, last)
    outside = ~np.isclose(days, nearest, rtol=0, atol=1e-6)  # the mean of equal dates may be rounded past them
    # In under two years, the season cannot be told from the trend, and so stops where the trend does.
    is_short = last - first < 2 * _YEAR
    trend = nearest - learned["mean"]
    season = _cycle(nearest if is_short else days, _YEAR)
    if not outside.any():
        return trend, season
    taken_as = "the nearest of those" if learned["tells_labels"] else "their mean"
    message = "%s lies outside the trained dates in %.0f%% of the rows, which count as %s."
    log.warning(message, where, 100 * outside.mean(), taken_as)
    if not learned["tells_labels"]:
        trend[outside] = 0
        if is_short:
            season = [np.where(outside, mean, wave) for mean, wave in zip(learned["mean_season"], season, strict=True)]
    return trend, season


def _cycle(days: np.ndarray, period: float) -> list[np.ndarray]:
    """A sine and a cosine. They are halved, so that a date's cycles together weigh less than its place in time."""
    return [wave(2 * np.pi * days / period) / 2 for wave in (np.sin, np.cos)]
