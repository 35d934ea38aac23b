"""Compares a later graph with the one that a model was trained on, through a summary of each."""

import logging
from typing import Any

import numpy as np
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.scaling import Scaling

log = logging.getLogger(__name__)

Summary = dict[str, Any]  # JSON values

_MOST_COLUMNS = 1000  # of an array; a wider one is summarised as a whole
_MOST_VALUES = 20_000
_COMMON = 10  # values that a summary names
_ANOTHER_UNIT = 1.75  # times the typical size
_ENOUGH = 20  # values, for their median to tell
_STAND_INS = (-9999, -999, -99, 999, 9999, 99999)  # what people type for a gap


def number_summary(values: np.ndarray) -> Summary | None:
    """NaN is a gap. `sizes` are quantiles of the magnitudes that are not 0, and `count` is their number."""
    values = values[~np.isnan(values)].astype(np.float32, copy=False)  # so that no file's precision is a shift
    if not len(values):
        return None
    sample = np.sort(values[:: 1 + len(values) // _MOST_VALUES])
    sizes = np.abs(sample[sample != 0])
    different, counts = np.unique(sample, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_COMMON]
    return {
        "rows": len(sample),
        "common": [[float(different[place]), int(counts[place])] for place in common if counts[place] > 1],
        "low": float(values.min()),
        "high": float(values.max()),
        "quantiles": _quantiles(sample, [0.02, 0.5, 0.98]),
        "sizes": _quantiles(np.sort(sizes), np.linspace(0, 1, 21)) if len(sizes) else [],
        "count": len(sizes),
    }


def _quantiles(ordered: np.ndarray, shares: Any) -> list[float]:
    return ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)].tolist()


def summarise(graph: Graph, scaling: Scaling) -> Summary:
    """Of a graph before `scaling`. A reader of tables has summarised their columns already."""
    columns = (graph.summary or {}).get("columns", {})
    if (graph.schema or {}).get("features", "array") == "array":
        columns = {} if scaling.kind in ("rows", "lengths") else _array_columns(graph)
    weights = {"numbers": number_summary(graph.weights.cpu().numpy())}
    return {"columns": columns, "weights": weights, "degree": 2 * graph.num_edges / graph.num_nodes}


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
    difference = _difference(trained["weights"], later["weights"], always_positive=True)
    if difference and later["weights"]["numbers"]["low"] == later["weights"]["numbers"]["high"] == 1:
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
    if now.get("outside", 0) > 0:
        message = "Column %r lies outside the trained dates in %.0f%% of the rows, which count as %s."
        log.warning(message, name, 100 * now["outside"], now["taken_as"])


def _difference(trained: Summary, later: Summary, always_positive: bool = False) -> str | None:
    if trained.get("currency") and later.get("currency") and trained["currency"] != later["currency"]:
        return f"is in {later['currency']}, and was in {trained['currency']} in training"
    then, now = trained.get("numbers"), later.get("numbers")
    if not then or not now or not (always_positive or then["low"] < then["high"]):
        return None
    spike = None if always_positive else _new_spike(then, now)
    if spike is not None:
        return f"holds {spike[0]:g} in {spike[1] / now['rows']:.0%} of its values, and hardly did in training"
    if not (_beyond_the_range(then, now) or _another_size(then, now) or _has_a_stand_in(then, now)):
        return None
    return f"runs {_extent(now)}, and ran {_extent(then)} in training"


def _extent(numbers: Summary) -> str:
    return f"from {numbers['low']:.6g} to {numbers['high']:.6g} (median {numbers['quantiles'][1]:.6g})"


def _beyond_the_range(then: Summary, now: Summary) -> bool:
    """The fewer the rows, the further they may lie, as a long tail's do."""
    span = then["high"] - then["low"] or then["high"] or 1

    def outside(value: float) -> float:
        return max(then["low"] - value, value - then["high"]) / span

    if max(outside(now["low"]), outside(now["high"])) > 50:
        return True
    bottom, median, top = now["quantiles"]
    if min(then["rows"], now["rows"]) < _ENOUGH:
        return outside(median) > 3
    if not then["quantiles"][0] <= median <= then["quantiles"][2]:
        return True
    return now["rows"] >= 5 * _ENOUGH and max(outside(bottom), outside(top)) > 4


def _another_size(then: Summary, now: Summary) -> bool:
    """Whether the typical magnitude differs by much, and by more than four standard errors of a median's rank."""
    if not then["count"] or not now["count"]:
        return False
    size, trained_size = np.median(now["sizes"]), np.median(then["sizes"])
    if min(then["count"], now["count"]) < _ENOUGH:
        return size < then["sizes"][0] / 10
    doubt = min(2 * np.sqrt(1 / then["count"] + 1 / now["count"]), 0.5)
    low, high = np.quantile(then["sizes"], [0.5 - doubt, 0.5 + doubt])
    return not min(low, trained_size / _ANOTHER_UNIT) <= size <= max(high, trained_size * _ANOTHER_UNIT)


def _has_a_stand_in(then: Summary, now: Summary) -> bool:
    span = then["high"] - then["low"]
    below = now["low"] < then["low"] - span or now["low"] < 0 <= then["low"]
    above = now["high"] > then["high"] + span / 4
    return (below and now["low"] in _STAND_INS) or (above and now["high"] in _STAND_INS)


def _new_spike(then: Summary, now: Summary) -> list[float] | None:
    """A value and its count, where it has become far more common, as any stand-in for a gap does."""
    counts = dict(map(tuple, then["common"]))
    unnamed = min(counts.values()) if len(counts) == _COMMON else 1  # the most that any other value had
    for value, count in now["common"]:
        share, trained_share = count / now["rows"], counts.get(value, unnamed) / then["rows"]
        least = 0.1 if then["low"] <= value <= then["high"] else 0.02
        if count >= 5 and share >= least and share > 10 * trained_share:
            return [value, count]
    return None
