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

# A column's summary is stored with a model as JSON. It has some of these keys:
#   "numbers": {"percentiles": those of the values, "sizes": the percentiles of the non-zero magnitudes}
#   "gaps": the share of missing values
#   "unknown": the share of rows that have only categories or words that the model was not trained on
#   "currency": its symbol
# A graph's summary has a column summary for each of its "columns" and for its "weights", and its mean "degree".
Summary = dict[str, Any]

_MAX_COLUMNS = 1000  # a wider feature array gets one summary for all its columns
_MAX_ARRAY_CELLS = 10_000_000  # the rows of such a wide array are sampled down to about this many cells
_SAMPLE_SIZE = 20_000  # a column's percentiles are computed from at most this many values
_NUM_PERCENTILES = 101  # from 0 to 100, so each stands for about 1% of the values
_MIN_VALUES = 20  # for a median to be reliable
_MAX_REPORTED_PROBLEMS = 10
_MAX_SHARE_INCREASE = 0.2  # in missing or unknown values, before a warning
_MAX_DEGREE_RATIO = 2  # between the mean degrees, before a warning

_PLACEHOLDERS = (-9999, -999, -99, -1, 999, 9999, 99999)  # common codes for a missing value
# A spike is a value that has become frequent in the new data. It is taken for such a code too.
_MIN_SPIKE_COUNT = 5  # a spike must occur at least this many times among the new data's percentiles
_MIN_SPIKE_RATIO = 10  # a spike is more than this many times as frequent as it was in training

# How far new values may lie outside the training range, in multiples of that range. This allows for heavy tails.
_MAX_DISTANCE_OF_EXTREME = 50
_MAX_DISTANCE_OF_TAIL = 4
_MAX_DISTANCE_OF_MEDIAN = 3
_MIN_FAR_PERCENTILES = 3  # a tail is too far once this many percentiles, about 3% of the values, exceed its limit
_MEDIAN_MARGIN = 0.02  # the new median must not lie in this lowest or highest share of the training values

_UNIT_CHANGE_RATIO = 1.75  # a larger ratio between median magnitudes suggests a different unit
_SIGNIFICANCE_LEVEL = 1e-3


def number_summary(values: np.ndarray) -> Summary | None:
    """Returns the "numbers" entry of a column's summary. NaN is ignored."""
    values = values[~np.isnan(values)].astype(np.float32, copy=False)  # so that float64 and float32 files agree
    if not len(values):
        return None
    sample = np.sort(values[:: 1 + len(values) // _SAMPLE_SIZE])
    sample[0], sample[-1] = values.min(), values.max()  # the sample may have missed the extremes
    magnitudes = np.sort(np.abs(sample[sample != 0]))
    return {"percentiles": _percentiles(sample), "sizes": _percentiles(magnitudes)}


def _percentiles(ordered: np.ndarray) -> list[float]:
    """The percentiles of sorted values, or all the values if they are few."""
    indices = np.arange(_NUM_PERCENTILES) * (len(ordered) - 1) // (_NUM_PERCENTILES - 1)
    return (ordered if len(ordered) <= _NUM_PERCENTILES else ordered[indices]).tolist()


def summarise(graph: Graph, scaling: Scaling) -> Summary:
    """Summarises a graph before `scaling` is applied. For tables, the reader has already summarised the columns."""
    columns = graph.summary.get("columns", {})
    if graph.schema.get("features", "array") == "array":
        # Scaling each row to unit sum or unit length makes the raw magnitudes irrelevant.
        normalises_rows = scaling.kind in ("rows", "lengths")
        columns = {} if normalises_rows else _summarise_array(graph)
    columns = columns | _summarise_edge_columns(graph, scaling)
    weights = {"numbers": number_summary(graph.weights.cpu().numpy())}
    return {"columns": columns, "weights": weights, "degree": 2 * graph.num_edges / graph.num_nodes}


def _summarise_edge_columns(graph: Graph, scaling: Scaling) -> dict[str, Summary]:
    """Summarises the edge columns that the model aggregates into node features."""
    if not scaling.edge_aggregation:
        return {}
    # The layout is {relation: {"columns": [{"name": ..., "categories": ...}, ...]}}.
    trained_relations = scaling.edge_aggregation.get("relations", {})
    summaries = {}
    for relation, edge_rows in graph.edge_tables.rows.items():
        if relation not in trained_relations or not len(edge_rows):
            continue
        trained_columns = {entry["name"]: entry for entry in trained_relations[relation].get("columns", ())}
        for column in edge_rows.columns:
            if column.name in trained_columns:
                title = f"{column.name} of {relation or 'the edges'}"
                summaries[title] = _summarise_edge_column(column, trained_columns[column.name])
    return summaries


def _summarise_edge_column(column: EdgeColumn, entry: dict[str, Any]) -> Summary:
    """Times and dates get only their share of missing values, since new data is expected to have later ones."""
    summary: Summary = {"gaps": float(np.isnan(column.values).mean())}
    if column.kind == "number":
        summary["numbers"] = number_summary(column.values)
    if column.kind == "category":
        is_known = np.isin(column.categories, entry["categories"])
        category_ids = column.values.astype(int)  # never NaN, since an empty cell is a category of its own
        summary["unknown"] = 1 - float(is_known[category_ids].mean())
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
    """Compares two graphs' summaries. Raises if the values have shifted far, or with `allow_shift` only warns.

    More missing values, more unknown categories or a different mean degree always give just a warning.
    """
    problems = []
    for name in trained["columns"].keys() & current["columns"].keys():
        trained_column, current_column = trained["columns"][name], current["columns"][name]
        _warn_of_missing_or_unknown(name, trained_column, current_column)
        column_shift = _describe_shift(trained_column, current_column)
        if column_shift:
            problems.append(f"Column {name!r} {column_shift}.")

    weight_shift = _describe_shift(trained["weights"], current["weights"], are_weights=True)
    if weight_shift:
        is_unweighted = all(weight == 1 for weight in current["weights"]["numbers"]["percentiles"])
        if is_unweighted:
            problems.append("The edges have no weights, but had weights in training.")
        else:
            problems.append(f"The edges' weight {weight_shift}.")

    lower_degree, higher_degree = sorted([trained["degree"], current["degree"]])
    if higher_degree > _MAX_DEGREE_RATIO * lower_degree:
        message = "A node has %.1f edges on average, and had %.1f in training, so the scores may not carry over."
        log.warning(message, current["degree"], trained["degree"])

    if not problems:
        return
    report = " ".join(sorted(problems)[:_MAX_REPORTED_PROBLEMS])
    if not allow_shift:
        raise GasserError(
            f"{report} If the unit differs, convert it. Declare a code for a missing value as in "
            "--set 'missing=[-999]'. If the values are right, go on with --set allow_shift=true, or in Python "
            "allow_shift=True."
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
    trained_percentiles = np.array(trained["numbers"]["percentiles"])
    current_percentiles = np.array(current["numbers"]["percentiles"])
    if not are_weights:  # weights cannot be missing, and are compared even if they were constant in training
        if trained_percentiles[0] == trained_percentiles[-1]:  # the column was constant in training
            return None
        for value in np.unique(current_percentiles):
            is_placeholder = _is_outlying_placeholder(value, trained_percentiles)
            if is_placeholder or _is_spike(value, trained_percentiles, current_percentiles):
                share = np.mean(current_percentiles == value)
                return f"holds {value:g} in about {share:.0%} of its values, which was rare in training"
    is_out_of_range = _is_out_of_range(trained_percentiles, current_percentiles)
    if is_out_of_range or _magnitude_differs(trained["numbers"]["sizes"], current["numbers"]["sizes"]):
        current_range, trained_range = _describe_range(current_percentiles), _describe_range(trained_percentiles)
        return f"runs {current_range}, and ran {trained_range} in training"
    return None


def _describe_range(percentiles: np.ndarray) -> str:
    return f"from {percentiles[0]:.6g} to {percentiles[-1]:.6g} (median {np.median(percentiles):.6g})"


def _is_outlying_placeholder(value: float, trained_percentiles: np.ndarray) -> bool:
    """Whether `value` is a code such as -999, and does not fit the training range."""
    if value not in _PLACEHOLDERS:
        return False
    low, high = trained_percentiles[0], trained_percentiles[-1]
    span = high - low
    is_newly_negative = value < 0 and low >= 0
    is_far_below = value < low - span
    is_far_above = value > high + span / 4  # a narrower margin, since a code such as 999 may be near real values
    return bool(is_newly_negative or is_far_below or is_far_above)


def _is_spike(value: float, trained_percentiles: np.ndarray, current_percentiles: np.ndarray) -> bool:
    trained_count = max(int(np.sum(trained_percentiles == value)), 1)  # at least 1, so that the ratio is finite
    current_count = int(np.sum(current_percentiles == value))
    trained_share = trained_count / len(trained_percentiles)
    current_share = current_count / len(current_percentiles)
    return current_count >= _MIN_SPIKE_COUNT and current_share > _MIN_SPIKE_RATIO * trained_share


def _is_out_of_range(trained_percentiles: np.ndarray, current_percentiles: np.ndarray) -> bool:
    """Whether the current values lie far outside the training range, or their median lies near one of its ends."""
    low, high = trained_percentiles[0], trained_percentiles[-1]
    span = high - low
    if span == 0:  # constant weights have no range, so their value sets the scale
        span = high if high != 0 else 1
    distances = np.maximum(low - current_percentiles, current_percentiles - high) / span  # negative inside the range
    has_all_percentiles = len(current_percentiles) == _NUM_PERCENTILES  # a short column has fewer
    num_far_percentiles = np.count_nonzero(distances > _MAX_DISTANCE_OF_TAIL)
    extreme_is_far = distances.max() > _MAX_DISTANCE_OF_EXTREME
    tail_is_far = has_all_percentiles and num_far_percentiles >= _MIN_FAR_PERCENTILES
    median_is_far = np.median(distances) > _MAX_DISTANCE_OF_MEDIAN
    if extreme_is_far or tail_is_far or median_is_far:
        return True
    if min(len(trained_percentiles), len(current_percentiles)) < _MIN_VALUES:
        return False
    min_median, max_median = np.quantile(trained_percentiles, [_MEDIAN_MARGIN, 1 - _MEDIAN_MARGIN])
    return not min_median <= np.median(current_percentiles) <= max_median


def _magnitude_differs(trained_magnitudes: list[float], current_magnitudes: list[float]) -> bool:
    """Whether the two medians differ by a large factor, and significantly."""
    if not trained_magnitudes or not current_magnitudes:
        return False
    if min(len(trained_magnitudes), len(current_magnitudes)) < _MIN_VALUES:
        # With too few values for a test, only a drop to a tenth of the smallest training magnitude counts.
        return bool(np.median(current_magnitudes) < min(trained_magnitudes) / 10)
    smaller, larger = sorted([np.median(trained_magnitudes), np.median(current_magnitudes)])
    if larger <= _UNIT_CHANGE_RATIO * smaller:
        return False
    return bool(scipy.stats.mannwhitneyu(trained_magnitudes, current_magnitudes).pvalue < _SIGNIFICANCE_LEVEL)
