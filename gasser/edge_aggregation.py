"""Edge aggregates: node features that aggregate the edge table, such as each account's sum of payments.

`learn_edge_aggregation` selects the features and fits their scales on the training graph. Its result is plain JSON
that a model stores. `aggregate_edges` computes those features for any graph.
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

# {"relations": what to aggregate in each relation, "scales": `_scaled`'s arguments for each feature's name}
EdgeAggregation = dict[str, Any]
NamedFeatures = Iterator[tuple[str, np.ndarray]]  # a name and (n,) values, which are NaN where missing

# A category gives features only if it is in at least this many rows. That excludes a column of edge ids, whose values
# each occur twice if the table lists both directions.
MIN_CATEGORY_ROWS = 3
REPEATED_SHARE = 0.01  # repeated edges give features if they are more than this share of the rows
_MAX_CATEGORIES = 20  # per column
_ROUNDING_ERROR = 1e-6  # relative to a feature's largest magnitude
_PERIODS = {"day": 1, "week": 7}  # in days


class EdgeTables(NamedTuple):
    """Each relation's edge table. With `hetero`, indices run over all kinds (node types), the predicted kind first."""

    rows: Mapping[str, EdgeRows]  # a homogeneous graph has one relation, named ""
    num_nodes: int
    hetero: Hetero | None = None


def learn_edge_aggregation(edge_tables: EdgeTables, is_directed: Callable[[str], bool]) -> EdgeAggregation | None:
    """Chooses the features and their scales. Returns None if no edges have attributes or repeats that vary."""
    relations = {}
    for name, rows in edge_tables.rows.items():
        columns = [_learn_column(column) for column in rows.columns if _varies(column.values)]
        if rows.as_features and (columns or has_repeats(rows.ends)):
            relations[name] = {"directed": is_directed(name), "weighted": _varies(rows.weights), "columns": columns}
    scales = {}
    for name, values in _all_features(edge_tables, relations):
        present = values[~np.isnan(values)]
        if len(present) and np.ptp(present) > _ROUNDING_ERROR * np.abs(present).max():
            scales[name] = _learn_scale(present)
    return {"relations": relations, "scales": scales} if scales else None


def aggregate_edges(edge_tables: EdgeTables, aggregation: EdgeAggregation) -> Tensor:
    """The scaled features, (n, k), in the order of `aggregation["scales"]`."""
    scales = aggregation["scales"]
    features = _all_features(edge_tables, aggregation["relations"])
    columns = {name: _scaled(values, **scales[name]) for name, values in features if name in scales}
    return torch.from_numpy(np.stack([columns[name] for name in scales], 1))


def _varies(values: np.ndarray) -> bool:
    """Whether the values are not all equal. A missing value counts as a value of its own."""
    present = values[~np.isnan(values)]
    return len(present) > 0 and (len(present) < len(values) or bool(present.min() < present.max()))


def has_repeats(ends: np.ndarray) -> bool:
    """Whether many rows repeat a (source, target) pair."""
    sources, targets = ends
    pair_keys = sources * (targets.max(initial=0) + 1) + targets
    _, counts = np.unique(pair_keys, return_counts=True)
    # Only a pair's third and later rows count. A second row may be an accident of preprocessing: if a user appends the
    # reversed edges to a list that already has both directions, every pair occurs twice.
    num_repeats = (counts - 2).clip(0).sum()
    return bool(num_repeats > REPEATED_SHARE * len(sources))


def _learn_column(column: EdgeColumn) -> dict[str, Any]:
    learned: dict[str, Any] = {"name": column.name, "kind": column.kind}
    if column.kind == "category":
        counts = np.bincount(column.values[~np.isnan(column.values)].astype(int))
        commonest = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        learned["categories"] = [column.categories[index] for index in commonest if counts[index] >= MIN_CATEGORY_ROWS]
    return learned


def _learn_scale(values: np.ndarray) -> dict[str, float]:
    unit = float(np.median(np.abs(values[values != 0])))
    compressed = np.arcsinh(values / unit)
    moments = {"mean": float(compressed.mean()), "deviation": float(compressed.std())}
    return {"unit": unit, "least": float(values.min()), "most": float(values.max())} | moments


def _scaled(values: np.ndarray, unit: float, least: float, most: float, mean: float, deviation: float) -> np.ndarray:
    """Clips to the training range, applies arcsinh(x / unit) to compress heavy tails, and standardises."""
    compressed = np.arcsinh(values.clip(least, most) / unit)
    return np.nan_to_num((compressed - mean) / deviation).astype(np.float32)


def _all_features(edge_tables: EdgeTables, relations: Mapping[str, dict[str, Any]]) -> NamedFeatures:
    for relation, learned in relations.items():
        rows = _require_columns(edge_tables.rows.get(relation), learned)
        if edge_tables.hetero is None:
            yield from _relation_features(rows, edge_tables.num_nodes, learned)
        else:
            yield from _hetero_relation_features(edge_tables.hetero, relation, rows, edge_tables.num_nodes, learned)


def _hetero_relation_features(
    hetero: Hetero, relation: str, rows: EdgeRows, num_nodes: int, learned: dict[str, Any]
) -> NamedFeatures:
    """Aggregates at the nodes of all kinds, and yields the values of the first `num_nodes`, which are the graph's.

    If the predicted kind is at neither end of the relation, the values are also averaged back to that kind, along
    each metapath that leads to one of the relation's ends.
    """
    predicted_kind = hetero.kinds[0]
    end_kinds = hetero.relations[relation].kinds
    paths = []
    if predicted_kind not in end_kinds:
        paths = [path for path in hetero.paths if path.kinds[-1] in end_kinds and relation not in path.relations]
    steps_by_path = [hetero.transition_matrices(path) for path in paths]
    for name, values in _relation_features(rows, len(hetero.kind_of), learned):
        yield f"{relation}: {name}", values[:num_nodes]
        for path, steps in zip(paths, steps_by_path, strict=True):
            end_values = values[hetero.nodes_of(path.kinds[-1])]
            yield f"{path.name}: {relation}: {name}", _mean_along_path(steps, end_values)


def _require_columns(rows: EdgeRows | None, learned: dict[str, Any]) -> EdgeRows:
    if rows is not None and not len(rows):  # new data may have no edges in this relation
        empty = (EdgeColumn(column["name"], column["kind"], np.zeros(0)) for column in learned["columns"])
        return replace(rows, columns=tuple(empty))
    column_names = set() if rows is None else {column.name for column in rows.columns}
    absent = [column["name"] for column in learned["columns"] if column["name"] not in column_names]
    if rows is None or absent:
        raise GasserError(
            f"The model was trained on the edges' {', '.join(absent) or 'repeats'}, which this graph lacks: give the "
            "edges as a table or a graph that has them."
        )
    return rows


def _mean_along_path(steps: Sequence[Any], values: np.ndarray) -> np.ndarray:
    """Each node's mean of the `values` that are not missing at a metapath's end. `steps` are transition matrices."""
    sums_and_weights = np.stack([np.nan_to_num(values), ~np.isnan(values)], 1)
    for step in reversed(steps):
        sums_and_weights = step @ sums_and_weights
    sums, weights = sums_and_weights.T
    return _ratio(sums, weights)


def _relation_features(rows: EdgeRows, num_nodes: int, learned: dict[str, Any]) -> NamedFeatures:
    columns = {column.name: column for column in rows.columns}
    for suffix, ends in _ends_by_suffix(rows, learned["directed"]).items():
        aggregator = _Aggregator(ends, num_nodes)
        opposite_ends = rows.ends.sum(0) - ends  # source + target - this end
        yield f"edges{suffix}", aggregator.counts
        yield f"partners{suffix}", aggregator.count_distinct(opposite_ends)
        if learned["weighted"]:
            yield f"weights: sum{suffix}", aggregator.sums(rows.weights)
            yield f"weights: mean{suffix}", aggregator.means(rows.weights)
        for learned_column in learned["columns"]:
            column = columns[learned_column["name"]]
            for name, values in _column_features(column, learned_column, aggregator):
                yield f"{column.name}: {name}{suffix}", values


def _ends_by_suffix(rows: EdgeRows, directed: bool) -> dict[str, np.ndarray]:
    """Maps the suffix of a feature's name to the nodes that each row is aggregated at, (1, e) or (2, e)."""
    if directed:
        return {" out": rows.ends[:1], " in": rows.ends[1:]}
    # An undirected edge counts at both ends. If it is stored in both directions, each row counts at its source.
    return {"": rows.ends[:1] if rows.is_mirrored else rows.ends}


class _Aggregator:
    """Aggregates a value per edge row, (e,), at the nodes in `ends`, to give (n,). Missing values are ignored."""

    def __init__(self, ends: np.ndarray, num_nodes: int) -> None:
        self._ends = ends
        self._num_nodes = num_nodes
        self.counts = self.sums(np.ones(ends.shape[1]))

    def sums(self, values: np.ndarray) -> np.ndarray:
        filled = np.nan_to_num(values)
        sums_by_end = [np.bincount(nodes, weights=filled, minlength=self._num_nodes) for nodes in self._ends]
        return np.sum(sums_by_end, axis=0, dtype=float)

    def count_distinct(self, neighbours: np.ndarray) -> np.ndarray:
        """Each node's number of distinct `neighbours`, which has the shape of `ends`."""
        # Encode each (node, neighbour) pair as one integer. Sorting then puts equal pairs next to each other.
        stride = neighbours.max(initial=0) + 1
        pair_keys = np.sort(self._ends * stride + neighbours, axis=None)
        differs_from_previous = np.diff(pair_keys, prepend=-1) > 0
        distinct_pairs = pair_keys[differs_from_previous]
        nodes = distinct_pairs // stride
        return np.bincount(nodes, minlength=self._num_nodes).astype(float)

    def means(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.sums(values), self.sums(~np.isnan(values)))

    def extremes(self, values: np.ndarray, reduction: np.ufunc) -> np.ndarray:
        extremes = np.full(self._num_nodes, np.nan)
        for nodes in self._ends:
            reduction.at(extremes, nodes, values)
        return extremes


def _column_features(column: EdgeColumn, learned: dict[str, Any], aggregator: _Aggregator) -> NamedFeatures:
    values = column.values
    if column.kind == "number":
        yield "sum", aggregator.sums(values)
        yield "mean", aggregator.means(values)
    elif column.kind == "category":
        for category in learned["categories"]:
            index = column.categories.index(category) if category in column.categories else -1  # -1 matches no row
            counts = aggregator.sums(values == index)
            yield f"count of {category}", counts
            yield f"share of {category}", _ratio(counts, aggregator.counts)
    else:
        # Dates and times become ages before the latest one, so that the features keep their range in newer data.
        latest = np.fmax.reduce(values, initial=-np.inf)
        ages = latest - values
        yield "mean age", aggregator.means(ages)
        yield "least age", aggregator.extremes(ages, np.fmin)
        yield "greatest age", aggregator.extremes(ages, np.fmax)
    if column.kind == "date":
        for name, days in _PERIODS.items():
            angles = 2 * np.pi * (values % days) / days
            yield f"sine of the {name}", aggregator.means(np.sin(angles))
            yield f"cosine of the {name}", aggregator.means(np.cos(angles))


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return numerators / np.where(denominators > 0, denominators, np.nan)
