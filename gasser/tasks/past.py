"""A graph with only some of its edges' rows, such as those before a cut in time. An edge is as old as its first row."""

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
    """(m,), with NaN for an edge that has no row with a time. None for a graph without `dataset.time`."""
    rows = graph.edge_rows
    if rows is None or rows.times is None:
        return None
    return _of_each_edge(graph, rows.times, np.fmin)


def _of_each_edge(graph: Graph, values: np.ndarray, choose: np.ufunc) -> np.ndarray:
    """Reduces the rows' `values` to one for each edge, by `choose`. An edge that an attack added gets NaN."""
    assert graph.edge_rows is not None
    keys = graph.edge_keys.cpu().numpy()
    row_keys = graph.edge_rows.pair_keys(graph.num_nodes)
    is_edge = np.isin(row_keys, keys)  # an attack may have removed a row's edge
    chosen = np.full(graph.num_edges, np.nan, values.dtype)
    choose.at(chosen, np.searchsorted(keys, row_keys[is_edge]), values[is_edge])
    return chosen


def with_rows(graph: Graph, rows: EdgeRows) -> Graph:
    """The graph with only these rows. The edge weights and their unit are computed again from them."""
    graph = replace(graph, edge_rows=rows)
    weights = torch.from_numpy(_of_each_edge(graph, rows.weights, np.fmax)).to(graph.device)
    unit = typical_weight(weights[~weights.isnan()])
    return replace(graph, weights=(weights / unit).nan_to_num(1), scaling=replace(graph.scaling, weight_unit=unit))


def cut_time(times: np.ndarray, share: float) -> float:
    """The time at which the latest `share` of the edges begins, roughly: edges of one time stay on one side."""
    values, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        raise GasserError(
            "All the edges are first seen at one time, so none is later: name another column in dataset.time, or set "
            "dataset.time=null to hold out edges at random."
        )
    later_shares = 1 - counts.cumsum()[:-1] / counts.sum()
    return float(values[1:][np.abs(later_shares - share).argmin()])


def before(graph: Graph, cut: float) -> Graph:
    """The graph as the rows before `cut` give it. A row with no time is left out, since it may be a later one."""
    assert graph.edge_rows is not None and graph.edge_rows.times is not None
    rows = graph.edge_rows.where(graph.edge_rows.times < cut)
    undated = np.count_nonzero(np.isnan(graph.edge_rows.times))
    if undated:
        log.warning("%s rows of edges have no time, so they are neither trained on nor scored.", f"{undated:,}")
    built = Graph.build(torch.ones(graph.num_nodes, 1), torch.from_numpy(rows.ends))
    past = replace(graph, edges=built.edges, directions=built.directions, stated_directed=graph.users_directed)
    past = with_rows(past, rows)
    return past if past.directions.all() else replace(past, stated_directed=past.directed)


def have_undated_rows(graph: Graph) -> np.ndarray:
    """(m,): whether an edge has a row with no time, and so may be older than its first time says."""
    rows = graph.edge_rows
    assert rows is not None and rows.times is not None
    return _of_each_edge(graph, np.isnan(rows.times).astype(float), np.fmax) == 1
