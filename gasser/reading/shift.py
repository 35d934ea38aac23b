"""Compares a later graph with the one that a model was trained on, through a summary of each."""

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

Summary = dict[str, Any]  # JSON values

_MOST_COLUMNS = 1000  # of an array; a wider one is summarised as a whole
_SAMPLED = 20_000  # values of a column
_KEPT = 101  # percentiles, from 0 to 100
_ANOTHER_UNIT = 1.75  # times the typical size
_ENOUGH = 20  # values, for their median to tell
_STAND_INS = (-9999, -999, -99, -1, 999, 9999, 99999)  # what people type for a gap


def number_summary(values: np.ndarray) -> Summary | None:
    """The percentiles of a column in which NaN is a gap, and those of its magnitudes that are not 0."""
    values = values[~np.isnan(values)].astype(np.float32, copy=False)  # so that no file's precision is a shift
    if not len(values):
        return None
    sample = np.sort(values[:: 1 + len(values) // _SAMPLED])
    sample[0], sample[-1] = values.min(), values.max()
    sizes = np.sort(np.abs(sample[sample != 0]))
    return {"percentiles": _percentiles(sample), "sizes": _percentiles(sizes)}


def _percentiles(ordered: np.ndarray) -> list[float]:
    """The percentiles of sorted values, or all the values if they are few."""
    places = np.arange(_KEPT) * (len(ordered) - 1) // (_KEPT - 1)
    return (ordered if len(ordered) <= _KEPT else ordered[places]).tolist()


def summarise(graph: Graph, scaling: Scaling) -> Summary:
    """Summarises a graph before its `scaling`. A reader of tables has summarised their columns already."""
    columns = graph.summary.get("columns", {})
    if graph.schema.get("features", "array") == "array":
        columns = {} if scaling.kind in ("rows", "lengths") else _array_columns(graph)
    columns = columns | _edge_columns(graph, scaling)
    weights = {"numbers": number_summary(graph.weights.cpu().numpy())}
    return {"columns": columns, "weights": weights, "degree": 2 * graph.num_edges / graph.num_nodes}


def _edge_columns(graph: Graph, scaling: Scaling) -> dict[str, Summary]:
    """Summarises the edges' columns that the model uses. Only the gaps of times count, as a later file's are later."""
    relations = (scaling.activity or {}).get("relations", {})
    summaries = {}
    for relation, rows in graph.activity_sources.rows.items():
        used = {learned["name"]: learned for learned in relations.get(relation, {}).get("columns", ())}
        for column in rows.columns:
            if column.name in used and len(rows):
                summaries[f"{column.name} of {relation or 'the edges'}"] = _edge_column(column, used[column.name])
    return summaries


def _edge_column(column: EdgeColumn, learned: dict[str, Any]) -> Summary:
    summary: Summary = {"gaps": float(np.isnan(column.values).mean())}
    if column.kind == "number":
        summary["numbers"] = number_summary(column.values)
    if column.kind == "category":
        is_known = np.isin(column.categories, learned["categories"])
        summary["unknown"] = 1 - float(is_known[column.values.astype(int)].mean())
    return summary


def _array_columns(graph: Graph) -> dict[str, Summary]:
    features = graph.features
    if not isinstance(features, Tensor):
        return {"x": {"numbers": number_summary(features.values.cpu().numpy())}}
    rows = features.cpu().numpy()
    if graph.num_features > _MOST_COLUMNS:
        return {"x": {"numbers": number_summary(rows[:: 1 + rows.size // 10_000_000].ravel())}}
    return {f"x[{place}]": {"numbers": number_summary(column)} for place, column in enumerate(rows.T)}


def check_shift(trained: Summary, later: Summary, allow_shift: bool) -> None:
    """Stops at values that the model cannot know what to make of, and warns of data that is merely different."""
    far = []
    for name in trained["columns"].keys() & later["columns"].keys():
        then, now = trained["columns"][name], later["columns"][name]
        _warn_of_shares(name, then, now)
        difference = _difference(then, now)
        if difference:
            far.append(f"Column {name!r} {difference}.")
    difference = _difference(trained["weights"], later["weights"], are_weights=True)
    if difference and set(later["weights"]["numbers"]["percentiles"]) == {1}:
        far.append("The edges have no weights, and had in training.")
    elif difference:
        far.append(f"The edges' weight {difference}.")
    fewer, more = sorted([trained["degree"], later["degree"]])
    if more > 2 * fewer:
        message = "A node has %.1f edges in the mean, and had %.1f in training, so the scores may not carry over."
        log.warning(message, later["degree"], trained["degree"])
    if not far:
        return
    found = " ".join(sorted(far)[:10])
    if not allow_shift:
        raise GasserError(
            f"{found} Convert another unit, and name a stand-in for a gap, as in --set 'missing=[-999]'. "
            "If the values are right, go on with --set allow_shift=true, or in Python allow_shift=True."
        )
    log.warning("%s", found)


def _warn_of_shares(name: str, then: Summary, now: Summary) -> None:
    for key, meaning in (("gaps", "is empty"), ("unknown", "holds only what the model does not know")):
        if now.get(key, 0) > then.get(key, 0) + 0.2:
            message = "Column %r %s in %.0f%% of the rows, against %.0f%% in training."
            log.warning(message, name, meaning, 100 * now[key], 100 * then.get(key, 0))


def _difference(trained: Summary, later: Summary, are_weights: bool = False) -> str | None:
    """Says how a column has changed beyond what the model can take, or None if it has not."""
    if trained.get("currency") and later.get("currency") and trained["currency"] != later["currency"]:
        return f"is in {later['currency']}, and was in {trained['currency']} in training"
    if not trained.get("numbers") or not later.get("numbers"):
        return None
    then, now = (np.array(summary["numbers"]["percentiles"]) for summary in (trained, later))
    if not are_weights:
        if then[0] == then[-1]:
            return None
        for value, count in zip(*np.unique(now, return_counts=True), strict=True):
            if _is_stand_in(value, count, then, now):
                return f"holds {value:g} in about {count / len(now):.0%} of its values, and hardly did in training"
    if _beyond_the_range(then, now) or _another_size(trained["numbers"]["sizes"], later["numbers"]["sizes"]):
        return f"runs {_extent(now)}, and ran {_extent(then)} in training"
    return None


def _extent(percentiles: np.ndarray) -> str:
    return f"from {percentiles[0]:.6g} to {percentiles[-1]:.6g} (median {np.median(percentiles):.6g})"


def _is_stand_in(value: float, count: int, then: np.ndarray, now: np.ndarray) -> bool:
    """Whether the value stands for a gap: a usual code outside the trained range, or one that is now far commoner."""
    low, high = then[0], then[-1]
    span = high - low
    is_outside = value < 0 <= low or value < low - span or value > high + span / 4
    trained_share = max(np.mean(then == value), 1 / len(then))
    is_far_commoner = count >= 5 and count / len(now) > 10 * trained_share
    return (value in _STAND_INS and is_outside) or is_far_commoner


def _beyond_the_range(then: np.ndarray, now: np.ndarray) -> bool:
    """Whether the values lie far outside the trained ones. A few may lie further than many, as in a long tail."""
    span = np.ptp(then) or then[-1] or 1
    outside = np.maximum(then[0] - now, now - then[-1]) / span  # in trained ranges
    if outside.max() > 50 or np.median(outside) > 3 or (len(now) == _KEPT and np.sum(outside > 4) > 2):
        return True
    low, high = np.quantile(then, [0.02, 0.98])
    return min(len(then), len(now)) >= _ENOUGH and not low <= np.median(now) <= high


def _another_size(then: list[float], now: list[float]) -> bool:
    """Whether the typical magnitude differs by much, and beyond chance."""
    if not then or not now:
        return False
    if min(len(then), len(now)) < _ENOUGH:
        return bool(np.median(now) < then[0] / 10)
    smaller, larger = sorted([np.median(then), np.median(now)])
    return bool(larger > _ANOTHER_UNIT * smaller and scipy.stats.mannwhitneyu(then, now).pvalue < 1e-3)
