"""Timestamps of edges, and the graph as it was before a given time.

A "row" is a line of the user's edge table. One edge may have several rows, and its time is its earliest row's.
"""

import logging
from dataclasses import replace

import numpy as np
import torch

from gasser.edge_rows import EdgeRows
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.scaling import typical_weight

log = logging.getLogger(__name__)


def first_times(graph: Graph) -> np.ndarray | None:
    """Each edge's earliest time, or NaN if none of its rows has one. Returns None without `dataset.time`."""
    rows = graph.edge_rows
    if rows is None or rows.times is None:
        return None
    return _reduce_per_edge(graph, rows.times, np.fmin)


def _reduce_per_edge(graph: Graph, values: np.ndarray, reduction: np.ufunc) -> np.ndarray:
    """Reduces the rows' `values` to one for each edge. An edge without rows, as added by an attack, gets NaN."""
    assert graph.edge_rows is not None
    keys = graph.edge_keys.cpu().numpy()
    row_keys = graph.edge_rows.pair_keys(graph.num_nodes)
    is_edge = np.isin(row_keys, keys)  # an attack may have removed a row's edge
    reduced = np.full(graph.num_edges, np.nan, values.dtype)
    edge_of_row = np.searchsorted(keys, row_keys[is_edge])  # `keys` is sorted
    reduction.at(reduced, edge_of_row, values[is_edge])
    return reduced


def with_rows_and_weights(graph: Graph, rows: EdgeRows) -> Graph:
    """Replaces the graph's edge rows, and recomputes the edge weights from them.

    An edge gets the largest weight of its rows, in units of the typical weight. An edge without rows gets 1.
    """
    graph = replace(graph, edge_rows=rows)
    weights = torch.from_numpy(_reduce_per_edge(graph, rows.weights, np.fmax)).to(graph.device)
    weight_unit = typical_weight(weights[~weights.isnan()])
    scaled_weights = (weights / weight_unit).nan_to_num(1)
    return replace(graph, weights=scaled_weights, scaling=replace(graph.scaling, weight_unit=weight_unit))


def cut_time(times: np.ndarray, share: float) -> float:
    """Returns the time t for which the fraction of edges with time >= t is closest to `share`."""
    values, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        raise GasserError(
            "All the edges are first seen at one time, so none is later: name another column in dataset.time, or set "
            "dataset.time=null to hold out edges at random."
        )
    cuts = values[1:]
    later_shares = 1 - counts.cumsum()[:-1] / counts.sum()  # for each cut, the fraction of edges at or after it
    return float(cuts[np.abs(later_shares - share).argmin()])


def graph_before(graph: Graph, cut: float) -> Graph:
    """Rebuilds the graph from the rows before `cut`. A row with no time is left out, since it may be a later one."""
    assert graph.edge_rows is not None and graph.edge_rows.times is not None
    rows = graph.edge_rows.where(graph.edge_rows.times < cut)
    num_undated = np.count_nonzero(np.isnan(graph.edge_rows.times))
    if num_undated:
        log.warning("%s rows of edges have no time, so they are neither trained on nor scored.", f"{num_undated:,}")
    built = Graph.build(torch.ones(graph.num_nodes, 1), torch.from_numpy(rows.ends))  # only its edges are used
    past = with_rows_and_weights(replace(graph, edges=built.edges, directions=built.directions), rows)
    # Decide again whether the graph is directed, since the full graph's answer depends on later rows.
    return past.with_resolved_direction(graph.user_directed)


def undated_edge_mask(graph: Graph) -> np.ndarray:
    """A mask of the edges that have a row with no time, and so may be older than their earliest known time."""
    rows = graph.edge_rows
    assert rows is not None and rows.times is not None
    undated_keys = rows.pair_keys(graph.num_nodes)[np.isnan(rows.times)]
    return np.isin(graph.edge_keys.cpu().numpy(), undated_keys)
