"""Detects distribution shift between new data and a model's training data, by comparing summaries of the two."""

import logging
from typing import Any

import numpy as np
import scipy
from torch import Tensor

from gasser.edge_rows import EdgeColumn
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.scaling import Scaling

log = logging.getLogger(__name__)

# JSON values. A column's summary has some of these keys: "numbers" (see `number_summary`), "currency", "gaps" (the
# share of missing values) and "unknown" (the share of rows with only categories or words that the model lacks).
Summary = dict[str, Any]

_MAX_COLUMNS = 1000  # a wider feature array gets one summary for all its columns
_MAX_ARRAY_CELLS = 10_000_000  # that are sampled from such an array
_SAMPLE_SIZE = 20_000  # values of a column
_NUM_PERCENTILES = 101  # from 0 to 100
_UNIT_CHANGE_RATIO = 1.75  # a larger ratio between median magnitudes suggests a different unit
_MIN_VALUES = 20  # for a median to be reliable
_PLACEHOLDERS = (-9999, -999, -99, -1, 999, 9999, 99999)  # common codes for a missing value
_MAX_SHARE_INCREASE = 0.2  # in missing or unknown values, before a warning


def number_summary(values: np.ndarray) -> Summary | None:
    """Returns the percentiles of the values, and as "sizes" those of their non-zero magnitudes. NaN is ignored."""
    values = values[~np.isnan(values)].astype(np.float32, copy=False)  # so that float64 and float32 files agree
    if not len(values):
        return None
    sample = np.sort(values[:: 1 + len(values) // _SAMPLE_SIZE])
    sample[0], sample[-1] = values.min(), values.max()  # the sample may have missed the extremes
    sizes = np.sort(np.abs(sample[sample != 0]))
    return {"percentiles": _percentiles(sample), "sizes": _percentiles(sizes)}


def _percentiles(ordered: np.ndarray) -> list[float]:
    """The percentiles of sorted values, or all the values if they are few."""
    indices = np.arange(_NUM_PERCENTILES) * (len(ordered) - 1) // (_NUM_PERCENTILES - 1)
    return (ordered if len(ordered) <= _NUM_PERCENTILES else ordered[indices]).tolist()


def summarise(graph: Graph, scaling: Scaling) -> Summary:
    """Summarises a graph before `scaling` is applied. For tables, the reader has already summarised the columns."""
    columns = graph.summary.get("columns", {})
    if graph.schema.get("features", "array") == "array":
        normalises_rows = scaling.kind in ("rows", "lengths")  # which makes the raw scale irrelevant
        columns = {} if normalises_rows else _summarise_array(graph)
    columns = columns | _summarise_edge_columns(graph, scaling)
    weights = {"numbers": number_summary(graph.weights.cpu().numpy())}
    return {"columns": columns, "weights": weights, "degree": 2 * graph.num_edges / graph.num_nodes}


def _summarise_edge_columns(graph: Graph, scaling: Scaling) -> dict[str, Summary]:
    relations = (scaling.activity or {}).get("relations", {})
    summaries = {}
    for relation, rows in graph.activity_sources.rows.items():
        entries = {entry["name"]: entry for entry in relations.get(relation, {}).get("columns", ())}
        for column in rows.columns:
            if column.name in entries and len(rows):
                title = f"{column.name} of {relation or 'the edges'}"
                summaries[title] = _summarise_edge_column(column, entries[column.name])
    return summaries


def _summarise_edge_column(column: EdgeColumn, entry: dict[str, Any]) -> Summary:
    """Times and dates get only their share of missing values, since new data is expected to have later ones."""
    summary: Summary = {"gaps": float(np.isnan(column.values).mean())}
    if column.kind == "number":
        summary["numbers"] = number_summary(column.values)
    if column.kind == "category":
        is_known = np.isin(column.categories, entry["categories"])
        summary["unknown"] = 1 - float(is_known[column.values.astype(int)].mean())
    return summary


def _summarise_array(graph: Graph) -> dict[str, Summary]:
    features = graph.features
    if not isinstance(features, Tensor):
        return {"x": {"numbers": number_summary(features.values.cpu().numpy())}}
    rows = features.cpu().numpy()
    if graph.num_features > _MAX_COLUMNS:
        step = 1 + rows.size // _MAX_ARRAY_CELLS
        return {"x": {"numbers": number_summary(rows[::step].ravel())}}
    return {f"x[{index}]": {"numbers": number_summary(column)} for index, column in enumerate(rows.T)}


def check_shift(trained: Summary, current: Summary, allow_shift: bool) -> None:
    """Raises if the `current` values are far from the `trained` ones, or only warns of that with `allow_shift`.

    More missing values, more unknown categories or a different mean degree always give just a warning.
    """
    problems = []
    for name in trained["columns"].keys() & current["columns"].keys():
        trained_column, current_column = trained["columns"][name], current["columns"][name]
        _warn_of_missing_or_unknown(name, trained_column, current_column)
        shift = _describe_shift(trained_column, current_column)
        if shift:
            problems.append(f"Column {name!r} {shift}.")
    shift = _describe_shift(trained["weights"], current["weights"], are_weights=True)
    if shift and set(current["weights"]["numbers"]["percentiles"]) == {1}:
        problems.append("The edges have no weights, and had in training.")
    elif shift:
        problems.append(f"The edges' weight {shift}.")
    lower_degree, higher_degree = sorted([trained["degree"], current["degree"]])
    if higher_degree > 2 * lower_degree:
        message = "A node has %.1f edges in the mean, and had %.1f in training, so the scores may not carry over."
        log.warning(message, current["degree"], trained["degree"])
    if not problems:
        return
    report = " ".join(sorted(problems)[:10])
    if not allow_shift:
        raise GasserError(
            f"{report} Convert another unit, or declare a code for a missing value, as in --set 'missing=[-999]'. "
            "If the values are right, go on with --set allow_shift=true, or in Python allow_shift=True."
        )
    log.warning("%s", report)


def _warn_of_missing_or_unknown(name: str, trained: Summary, current: Summary) -> None:
    for key, meaning in (("gaps", "is empty"), ("unknown", "holds only what the model does not know")):
        if current.get(key, 0) > trained.get(key, 0) + _MAX_SHARE_INCREASE:
            message = "Column %r %s in %.0f%% of the rows, against %.0f%% in training."
            log.warning(message, name, meaning, 100 * current[key], 100 * trained.get(key, 0))


def _describe_shift(trained: Summary, current: Summary, are_weights: bool = False) -> str | None:
    """Returns a phrase that says how a column has shifted, or None if it has not shifted much."""
    if trained.get("currency") and current.get("currency") and trained["currency"] != current["currency"]:
        return f"is in {current['currency']}, and was in {trained['currency']} in training"
    if not trained.get("numbers") or not current.get("numbers"):
        return None
    trained_values = np.array(trained["numbers"]["percentiles"])
    current_values = np.array(current["numbers"]["percentiles"])
    if not are_weights:
        if trained_values[0] == trained_values[-1]:  # the column was constant in training
            return None
        for value, count in zip(*np.unique(current_values, return_counts=True), strict=True):
            if _is_placeholder(value, count, trained_values, current_values):
                share = count / len(current_values)
                return f"holds {value:g} in about {share:.0%} of its values, and hardly did in training"
    is_out_of_range = _is_out_of_range(trained_values, current_values)
    if is_out_of_range or _magnitude_differs(trained["numbers"]["sizes"], current["numbers"]["sizes"]):
        return f"runs {_describe_range(current_values)}, and ran {_describe_range(trained_values)} in training"
    return None


def _describe_range(percentiles: np.ndarray) -> str:
    return f"from {percentiles[0]:.6g} to {percentiles[-1]:.6g} (median {np.median(percentiles):.6g})"


def _is_placeholder(value: float, count: int, trained: np.ndarray, current: np.ndarray) -> bool:
    """Whether `value`, which is `count` of the `current` percentiles, seems to be a code for a missing value.

    It is if it is a common code outside the `trained` percentiles' range, or is far more frequent than in training.
    """
    low, high = trained[0], trained[-1]
    span = high - low
    is_outside = value < 0 <= low or value < low - span or value > high + span / 4
    trained_share = max(np.mean(trained == value), 1 / len(trained))
    is_far_commoner = count >= 5 and count / len(current) > 10 * trained_share
    return (value in _PLACEHOLDERS and is_outside) or is_far_commoner


def _is_out_of_range(trained: np.ndarray, current: np.ndarray) -> bool:
    """Whether the `current` percentiles lie far outside the `trained` ones, or their median lies in a tail."""
    span = np.ptp(trained) or trained[-1] or 1
    distances = np.maximum(trained[0] - current, current - trained[-1]) / span  # outside the training range
    # The fewer values are outside, the further they may be, which allows for heavy tails.
    one_is_far = distances.max() > 50
    several_are_far = len(current) == _NUM_PERCENTILES and np.sum(distances > 4) > 2
    most_are_far = np.median(distances) > 3
    if one_is_far or several_are_far or most_are_far:
        return True
    low, high = np.quantile(trained, [0.02, 0.98])
    return min(len(trained), len(current)) >= _MIN_VALUES and not low <= np.median(current) <= high


def _magnitude_differs(trained: list[float], current: list[float]) -> bool:
    """Whether two sorted lists of magnitudes have medians that differ by a large factor, and significantly."""
    if not trained or not current:
        return False
    if min(len(trained), len(current)) < _MIN_VALUES:
        return bool(np.median(current) < trained[0] / 10)  # too few values for a test, so only a large drop counts
    smaller, larger = sorted([np.median(trained), np.median(current)])
    return bool(larger > _UNIT_CHANGE_RATIO * smaller and scipy.stats.mannwhitneyu(trained, current).pvalue < 1e-3)
