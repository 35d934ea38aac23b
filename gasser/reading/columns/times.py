"""Encodes a date column as a linear trend, plus a sine and cosine for the year, the week and the time of day.

Dates are given as days since 1970, with NaN for a missing value.
"""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd

from gasser.graph import UNLABELLED
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.dates import parse_days, resolve_century
from gasser.reading.labels import Labels

log = logging.getLogger(__name__)

_YEAR = 365.2425  # days
_MAX_CLASS_ID = 50  # class ids from this one up are merged for the correlation test
_MIN_Z_SCORE = 4


def learn(days: np.ndarray, labels: Labels) -> dict[str, Any]:
    """Returns the date-specific fields of the column's schema entry, which `encode` reads.

    "range" is the first and last date, "mean_season" the mean yearly sine and cosine, and "tells_labels" whether the
    date correlates with the labels. The caller adds "mean", "gaps" and "day_first".
    """
    observed = days[~np.isnan(days)]
    has_time_of_day = (observed % 1 > 0).any()
    return {
        "periods": [_YEAR, 7, 1] if has_time_of_day else [_YEAR, 7],
        "range": [float(observed.min()), float(observed.max())],
        "mean_season": [float(values.mean()) for values in _sine_and_cosine(observed, _YEAR)],
        "tells_labels": bool(labels) and _correlates_with_labels(days, labels),
    }


def _correlates_with_labels(days: np.ndarray, labels: Labels) -> bool:
    """Whether any target or class is significantly correlated with the date.

    The result affects only new dates outside the training range. It does not change the training graph's features,
    so it cannot leak labels into scores.
    """
    if labels.targets is not None:
        targets = pd.DataFrame(labels.targets.numpy())
    else:
        classes = pd.Series(np.asarray(labels.labels))
        labelled = classes[classes != UNLABELLED]
        targets = pd.get_dummies(labelled.clip(upper=_MAX_CLASS_ID))
    dates = pd.Series(days).dropna()
    with warnings.catch_warnings(action="ignore"):  # pandas warns about constant columns
        correlations = targets.corrwith(dates)
    complete_rows = targets.dropna().index.intersection(dates.index)
    z_score = correlations.abs().max() * np.sqrt(len(complete_rows))
    return bool(z_score > _MIN_Z_SCORE)


def encode(cells: Cells, entry: dict[str, Any], advice: str) -> np.ndarray:
    """Returns (rows, width) features, or raises with `advice` at a cell that is not a date.

    The features are the days from the training mean, a missing-value indicator if training had missing values, and a
    sine and cosine for each period.
    """
    days = parse_days(cells.distinct_texts, entry["day_first"])
    if entry["range"]:  # None in a model that an older version stored
        days = resolve_century(cells.distinct_texts, days, near=np.mean(entry["range"]))
    days = days[cells.codes]
    cells.check(days, "a date", advice)
    is_missing = np.isnan(days)
    days = np.where(is_missing, entry["mean"], days)

    # The trend is not extrapolated. A date outside the training range takes the nearest date in that range if the
    # column correlated with the labels in training, and otherwise the training mean.
    clipped_days = days.clip(*_training_range(entry))
    is_outside = ~np.isclose(days, clipped_days, rtol=0, atol=1e-6)  # the tolerance covers rounding in the mean
    correlates_with_labels = entry.get("tells_labels")  # absent from a model that an older version stored
    uses_mean = np.zeros_like(is_outside) if correlates_with_labels else is_outside
    if is_outside.any():
        replacement = "the nearest date in that range" if correlates_with_labels else "the training mean"
        message = "%s lies outside the training range in %.0f%% of the rows. Those dates are replaced by %s."
        log.warning(message, cells.where, 100 * is_outside.mean(), replacement)

    trend = np.where(uses_mean, 0, clipped_days - entry["mean"])
    had_missing_values = entry["gaps"]
    columns = [trend, is_missing] if had_missing_values else [trend]
    for period in entry["periods"]:
        sine, cosine = _season(days, uses_mean, entry) if period == _YEAR else _sine_and_cosine(days, period)
        columns += [sine * ~is_missing, cosine * ~is_missing]
    return np.array(columns, np.float32).T


def _training_range(entry: dict[str, Any]) -> tuple[float, float]:
    return entry["range"] or (-np.inf, np.inf)  # None in a model that an older version stored


def _season(days: np.ndarray, uses_mean: np.ndarray, entry: dict[str, Any]) -> list[np.ndarray]:
    """Returns the yearly sine and cosine. If the training dates span at least two years, they use the actual date.

    Over a shorter span, season and trend are confounded. Dates are then clipped to the training range, and the rows
    marked in `uses_mean` get the mean sine and cosine from training.
    """
    first, last = _training_range(entry)
    if last - first >= 2 * _YEAR:
        return _sine_and_cosine(days, _YEAR)
    sine, cosine = _sine_and_cosine(days.clip(first, last), _YEAR)
    sine[uses_mean], cosine[uses_mean] = entry["mean_season"]
    return [sine, cosine]


def _sine_and_cosine(days: np.ndarray, period: float) -> list[np.ndarray]:
    """Returns both at half amplitude, so that a date's periodic features together weigh less than its trend.

    By default, `Scaling` later standardises the trend to variance 1, and leaves the sines and cosines as they are.
    """
    angles = 2 * np.pi * days / period
    return [np.sin(angles) / 2, np.cos(angles) / 2]
