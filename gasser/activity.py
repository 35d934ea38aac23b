"""A node's activity: the counts, sums and means of its edges' columns, as features.

`learn_activity` decides which there are and how they are scaled, as JSON values. A stored model keeps those.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.edge_rows import EdgeColumn, EdgeRows
from gasser.errors import GasserError

Activity = dict[str, Any]
Named = Iterator[tuple[str, np.ndarray]]  # features by their names, each (n,), NaN where a node has no value

LEAST_ROWS = 3  # of a category. An edge's id is in two rows where both directions are stored.
REPEATED_SHARE = 0.01  # of the rows
_MOST_CATEGORIES = 20  # of a column
_PERIODS = {"day": 1, "week": 7}


def learn_activity(rows: EdgeRows, num_nodes: int, directed: bool) -> Activity | None:
    """None where the rows say no more than the graph's edges do."""
    columns = [_learn_column(column) for column in rows.columns if _varies(column.values)]
    if not rows.as_features or not (columns or has_repeats(rows.ends)):
        return None
    activity = {"directed": directed, "weighted": _varies(rows.weights), "columns": columns}
    scales = {}
    for name, values in _raw_features(rows, num_nodes, activity):
        known = values[~np.isnan(values)]
        if len(known) and np.ptp(known) > 1e-6 * np.abs(known).max():
            scales[name] = _learn_scale(known)
    return activity | {"scales": scales} if scales else None


def activity_features(rows: EdgeRows | None, num_nodes: int, activity: Activity) -> Tensor:
    """(n, k), in the order of `activity["scales"]`."""
    given = {column.name for column in rows.columns} if rows is not None else set()
    absent = [column["name"] for column in activity["columns"] if column["name"] not in given]
    if rows is None or absent:
        raise GasserError(
            f"The model was trained on the edges' {', '.join(absent) or 'repeats'}, which this graph lacks: give the "
            "edges as a table or a graph that has them."
        )
    scales = activity["scales"]
    named = _raw_features(rows, num_nodes, activity)
    columns = {name: _scaled(values, **scales[name]) for name, values in named if name in scales}
    return torch.from_numpy(np.stack([columns[name] for name in scales], 1))


def _varies(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and (len(known) < len(values) or bool(known.min() < known.max()))


def has_repeats(ends: np.ndarray) -> bool:
    """A pair may well be there twice by accident, as when a list with both directions is mirrored."""
    sources, targets = ends
    _, counts = np.unique(sources * (targets.max(initial=0) + 1) + targets, return_counts=True)
    return bool((counts - 2).clip(0).sum() > REPEATED_SHARE * len(sources))


def _learn_column(column: EdgeColumn) -> dict[str, Any]:
    learned: dict[str, Any] = {"name": column.name}
    if column.kind == "category":
        counts = np.bincount(column.values[~np.isnan(column.values)].astype(int))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        learned["categories"] = [column.categories[place] for place in commonest if counts[place] >= LEAST_ROWS]
    return learned


def _learn_scale(values: np.ndarray) -> dict[str, float]:
    unit = float(np.median(np.abs(values[values != 0])))
    tamed = np.arcsinh(values / unit)
    moments = {"mean": float(tamed.mean()), "deviation": float(tamed.std())}
    return {"unit": unit, "least": float(values.min()), "most": float(values.max())} | moments


def _scaled(values: np.ndarray, unit: float, least: float, most: float, mean: float, deviation: float) -> np.ndarray:
    """arcsinh is a line up to the unit and a logarithm beyond, for either sign. Nothing extrapolates."""
    tamed = np.arcsinh(values.clip(least, most) / unit)
    return np.nan_to_num((tamed - mean) / deviation).astype(np.float32)


def _raw_features(rows: EdgeRows, num_nodes: int, activity: Activity) -> Named:
    columns = {column.name: column for column in rows.columns}
    for side, ends in _sides(rows, activity["directed"]).items():
        nodes = _Nodes(ends, num_nodes)
        yield f"edges{side}", nodes.counts
        yield f"partners{side}", nodes.partners(rows.ends.sum(0) - ends)
        if activity["weighted"]:
            yield f"weights: sum{side}", nodes.sums(rows.weights)
            yield f"weights: mean{side}", nodes.means(rows.weights)
        for learned in activity["columns"]:
            for name, values in _summaries(columns[learned["name"]], learned, nodes):
                yield f"{learned['name']}: {name}{side}", values


def _sides(rows: EdgeRows, directed: bool) -> dict[str, np.ndarray]:
    """The nodes that each row counts for: (1, e) or (2, e). An order of the ends that means nothing must not show."""
    if directed:
        return {" out": rows.ends[:1], " in": rows.ends[1:]}
    return {"": rows.ends[:1] if rows.mirrored else rows.ends}


class _Nodes:
    """Sums up values, one for each row, at the nodes that the rows count for. A gap counts for nothing."""

    def __init__(self, ends: np.ndarray, num_nodes: int) -> None:
        self._ends = ends
        self._num_nodes = num_nodes
        self.counts = self.sums(np.ones(ends.shape[1]))

    def sums(self, values: np.ndarray) -> np.ndarray:
        filled = np.nan_to_num(values)
        return np.sum([np.bincount(nodes, filled, self._num_nodes) for nodes in self._ends], 0, float)

    def partners(self, others: np.ndarray) -> np.ndarray:
        """How many different nodes are at the `others` ends."""
        size = others.max(initial=0) + 1
        pairs = np.sort(self._ends * size + others, axis=None)
        is_first = np.diff(pairs, prepend=-1) > 0
        return np.bincount(pairs[is_first] // size, minlength=self._num_nodes).astype(float)

    def means(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.sums(values), self.sums(~np.isnan(values)))

    def extremes(self, values: np.ndarray, choose: np.ufunc) -> np.ndarray:
        chosen = np.full(self._num_nodes, np.nan)
        for nodes in self._ends:
            choose.at(chosen, nodes, values)
        return chosen


def _summaries(column: EdgeColumn, learned: dict[str, Any], nodes: _Nodes) -> Named:
    values = column.values
    if column.kind == "number":
        yield "sum", nodes.sums(values)
        yield "mean", nodes.means(values)
    elif column.kind == "category":
        for category in learned["categories"]:
            place = column.categories.index(category) if category in column.categories else -1
            counts = nodes.sums(values == place)
            yield f"count of {category}", counts
            yield f"share of {category}", _ratio(counts, nodes.counts)
    else:
        # Counted back from the latest, so that next month's times look like this month's.
        ages = np.fmax.reduce(values, initial=-np.inf) - values
        yield "mean age", nodes.means(ages)
        yield "least age", nodes.extremes(ages, np.fmin)
        yield "greatest age", nodes.extremes(ages, np.fmax)
    if column.kind == "date":
        for name, days in _PERIODS.items():
            angles = 2 * np.pi * (values % days) / days
            yield f"sine of the {name}", nodes.means(np.sin(angles))
            yield f"cosine of the {name}", nodes.means(np.cos(angles))


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes > 0, wholes, np.nan)
