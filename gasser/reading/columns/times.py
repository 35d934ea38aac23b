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


def learn(days: np.ndarray, labels: Labels) -> dict[str, Any]:
    known = days[~np.isnan(days)]
    return {
        "periods": [_YEAR, 7, 1] if (known % 1 > 0).any() else [_YEAR, 7],
        "range": [float(known.min()), float(known.max())],
        "mean_season": [float(wave.mean()) for wave in _cycle(known, _YEAR)],
        "tells_labels": bool(labels) and _tells_labels(days, labels),
    }


def _tells_labels(days: np.ndarray, labels: Labels) -> bool:
    """Whether they rise or fall with the date beyond chance. Only later dates depend on it, so no score does."""
    if labels.targets is not None:
        columns = pd.DataFrame(labels.targets.numpy())
    else:
        classes = pd.Series(np.asarray(labels.labels))
        columns = pd.get_dummies(classes[classes != UNLABELLED].clip(upper=50))
    with warnings.catch_warnings(action="ignore"):  # of a column that does not vary
        correlations = columns.corrwith(pd.Series(days))
    count = len(columns.dropna().index.intersection(np.flatnonzero(~np.isnan(days))))
    return bool(correlations.abs().max() * np.sqrt(count) > 4)


def encode(cells: Cells, learned: dict[str, Any], fix: str) -> np.ndarray:
    """Nothing extrapolates: a later date counts as the last trained one, or if time told nothing, as their mean."""
    days = parse_days(cells.texts, learned["day_first"])
    if learned["range"]:
        days = in_century(cells.texts, days, sum(learned["range"]) / 2)
    days = days[cells.codes]
    cells.check(days, "a date", fix)
    gaps = np.isnan(days)
    days = np.where(gaps, learned["mean"], days)
    first, last = learned["range"] or (-np.inf, np.inf)
    nearest = days.clip(first, last)
    outside = (days != nearest) & ~gaps
    if outside.any():
        taken_as = "the nearest of those" if learned["tells_labels"] else "their mean"
        message = "%s lies outside the trained dates in %.0f%% of the rows, which count as %s."
        log.warning(message, cells.where, 100 * outside.mean(), taken_as)
    as_mean = np.zeros_like(outside) if learned.get("tells_labels") else outside
    trend = np.where(as_mean, 0, nearest - learned["mean"])
    cycles = [_cycle(days, period) for period in learned["periods"]]
    if last - first < 2 * _YEAR:  # the season cannot be told from the trend, and goes with it
        seasons = zip(learned["mean_season"], _cycle(nearest, _YEAR), strict=True)
        cycles[0] = [np.where(as_mean, mean, wave) for mean, wave in seasons]
    columns = [trend, gaps] if learned["gaps"] else [trend]
    columns += [wave * ~gaps for cycle in cycles for wave in cycle]
    return np.array(columns, np.float32).T


def _cycle(days: np.ndarray, period: float) -> list[np.ndarray]:
    """Halved, so that a date's cycles together weigh less than its place in time."""
    return [wave(2 * np.pi * days / period) / 2 for wave in (np.sin, np.cos)]
