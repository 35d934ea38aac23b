"""A node's activity: the counts, sums and means of its edges' columns, as features.

`learn_activity` decides which there are and how they are scaled, as JSON values. A stored model keeps those.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.edge_rows import EdgeColumn, EdgeRows
from gasser.errors import GasserError
from gasser.hetero import Hetero

Activity = dict[str, Any]
Named = Iterator[tuple[str, np.ndarray]]  # features by their names, each (n,), NaN where a node has no value

LEAST_ROWS = 3  # a value in fewer rows is no category: an edge's id is in two where both directions are stored
REPEATED_SHARE = 0.01  # repeats count as features once more than this share of the rows are repeats
_MOST_CATEGORIES = 20  # that are kept of one column
_PERIODS = {"day": 1, "week": 7}  # in days


class Sources(NamedTuple):
    """The edge rows of each relation. With `hetero`, their ends are among all its nodes, the graph's own first."""

    rows: Mapping[str, EdgeRows]  # a lone relation is named ""
    num_nodes: int
    hetero: Hetero | None = None


def learn_activity(sources: Sources, is_directed: Callable[[str], bool]) -> Activity | None:
    """Chooses the features and their scales. Returns None where the rows say no more than the graph's edges do."""
    relations = {}
    for name, rows in sources.rows.items():
        columns = [_learn_column(column) for column in rows.columns if _varies(column.values)]
        if rows.as_features and (columns or has_repeats(rows.ends)):
            relations[name] = {"directed": is_directed(name), "weighted": _varies(rows.weights), "columns": columns}
    scales = {}
    for name, values in _of_all_relations(sources, relations):
        known = values[~np.isnan(values)]
        if len(known) and np.ptp(known) > 1e-6 * np.abs(known).max():  # it varies by more than rounding
            scales[name] = _learn_scale(known)
    return {"relations": relations, "scales": scales} if scales else None


def activity_features(sources: Sources, activity: Activity) -> Tensor:
    """(n, k), in the order of `activity["scales"]`."""
    scales = activity["scales"]
    named = _of_all_relations(sources, activity["relations"])
    columns = {name: _scaled(values, **scales[name]) for name, values in named if name in scales}
    return torch.from_numpy(np.stack([columns[name] for name in scales], 1))


def _varies(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and (len(known) < len(values) or bool(known.min() < known.max()))


def has_repeats(ends: np.ndarray) -> bool:
    """Counts only a pair's third row and later. A second may be an accident, as when a two-way list is mirrored."""
    sources, targets = ends
    _, counts = np.unique(sources * (targets.max(initial=0) + 1) + targets, return_counts=True)
    return bool((counts - 2).clip(0).sum() > REPEATED_SHARE * len(sources))


def _learn_column(column: EdgeColumn) -> dict[str, Any]:
    learned: dict[str, Any] = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        counts = np.bincount(column.values[~np.isnan(column.values)].astype(int))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        learned["categories"] = [column.categories[place] for place in commonest if counts[place] >= LEAST_ROWS]
    return learned


def _learn_scale(values: np.ndarray) -> dict[str, float]:
    unit = float(np.median(np.abs(values[values != 0])))
    compressed = np.arcsinh(values / unit)
    moments = {"mean": float(compressed.mean()), "deviation": float(compressed.std())}
    return {"unit": unit, "least": float(values.min()), "most": float(values.max())} | moments


def _scaled(values: np.ndarray, unit: float, least: float, most: float, mean: float, deviation: float) -> np.ndarray:
    """Clips to the range seen in training, and standardises arcsinh: linear up to `unit`, logarithmic beyond."""
    compressed = np.arcsinh(values.clip(least, most) / unit)
    return np.nan_to_num((compressed - mean) / deviation).astype(np.float32)


def _of_all_relations(sources: Sources, relations: Mapping[str, dict[str, Any]]) -> Named:
    """Yields every feature. A relation that skips the predicted kind is averaged along the paths that lead to it."""
    hetero = sources.hetero
    for relation, learned in relations.items():
        rows = _checked(sources.rows.get(relation), learned)
        if hetero is None:
            yield from _of_one_relation(rows, sources.num_nodes, learned)
            continue
        kinds = hetero.relations[relation].kinds
        is_far = bool(hetero.paths) and hetero.kinds[0] not in kinds
        paths = [path for path in hetero.paths if is_far and path.kinds[-1] in kinds and relation not in path.relations]
        steps = [hetero.steps(path) for path in paths]
        for name, values in _of_one_relation(rows, len(hetero.kind_of), learned):
            yield f"{relation}: {name}", values[: sources.num_nodes]
            for path, own_steps in zip(paths, steps, strict=True):
                yield f"{path.name}: {relation}: {name}", _mean_over(own_steps, values[hetero.nodes_of(path.kinds[-1])])


def _checked(rows: EdgeRows | None, learned: dict[str, Any]) -> EdgeRows:
    if rows is not None and not len(rows):  # a later graph may have no edge of a relation
        empty = (EdgeColumn(column["name"], column["kind"], np.zeros(0)) for column in learned["columns"])
        return replace(rows, columns=tuple(empty))
    given = set() if rows is None else {column.name for column in rows.columns}
    absent = [column["name"] for column in learned["columns"] if column["name"] not in given]
    if rows is None or absent:
        raise GasserError(
            f"The model was trained on the edges' {', '.join(absent) or 'repeats'}, which this graph lacks: give the "
            "edges as a table or a graph that has them."
        )
    return rows


def _mean_over(steps: Sequence[Any], values: np.ndarray) -> np.ndarray:
    """Each node's mean of the known `values` at the end of a path with these steps."""
    sums_and_shares = np.stack([np.nan_to_num(values), ~np.isnan(values)], 1)
    for step in reversed(steps):
        sums_and_shares = step @ sums_and_shares
    sums, shares = sums_and_shares.T
    return _ratio(sums, shares)


def _of_one_relation(rows: EdgeRows, num_nodes: int, relation: dict[str, Any]) -> Named:
    columns = {column.name: column for column in rows.columns}
    for side, ends in _sides(rows, relation["directed"]).items():
        nodes = _Nodes(ends, num_nodes)
        yield f"edges{side}", nodes.counts
        yield f"partners{side}", nodes.partners(rows.ends.sum(0) - ends)  # each row's other end
        if relation["weighted"]:
            yield f"weights: sum{side}", nodes.sums(rows.weights)
            yield f"weights: mean{side}", nodes.means(rows.weights)
        for learned in relation["columns"]:
            for name, values in _summaries(columns[learned["name"]], learned, nodes):
                yield f"{learned['name']}: {name}{side}", values


def _sides(rows: EdgeRows, directed: bool) -> dict[str, np.ndarray]:
    """The nodes that each row counts for, (1, e) or (2, e), by their features' suffix. Undirected, both ends count."""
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
