"""Turns each metapath of a heterogeneous graph into a sparse homogeneous graph on the nodes of the predicted kind.

A node's signature is a dense vector that represents it when features are averaged along a metapath.
"""

from dataclasses import replace

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.graph import Graph
from gasser.hetero import Hetero, Path, Relation
from gasser.support.ids import id_draws
from gasser.support.products import product
from gasser.support.scaling import typical_weight
from gasser.support.sparse import SparseMatrix, side_by_side

WALKS = 10  # random walks from each node
SIGNATURE = 128  # the maximum width of a signature
_IDS_AT_ONCE = 4096


def path_edges(hetero: Hetero, path: Path) -> tuple[Tensor, Tensor]:
    """The metapath's `edge_index` and weights. Edges are sampled by random walks, so that hubs add no cost."""
    if len(path.relations) == 1 and path.kinds[-1] == path.kinds[0]:
        return stored_edges(hetero.relations[path.relations[0]])
    kinds, relations = path.kinds, path.relations
    if kinds[-1] != kinds[0]:
        # The metapath ends at another kind, so follow it back: author-paper becomes author-paper-author.
        kinds = kinds + kinds[-2::-1]
        relations = relations + relations[::-1]
    origins = hetero.nodes_of(kinds[0])
    starts = np.arange(len(origins)).repeat(WALKS)
    current = starts
    active_walks = np.arange(len(starts))  # those that have not met a dead end
    for step, name in enumerate(relations):
        draws = id_draws(hetero.digests[origins], WALKS, stream=step).reshape(-1)  # uniform, seeded by the ids
        id_order = hetero.digests[hetero.nodes_of(kinds[step + 1])].argsort()
        has_edge, current = _random_step(hetero.step(name, kinds[step]), id_order, current, draws[active_walks])
        active_walks = active_walks[has_edge]
    starts = starts[active_walks]
    pairs = torch.from_numpy(np.stack([starts, current])[:, starts != current])
    return torch.cat([pairs, pairs.flip(0)], 1), torch.ones(2 * pairs.shape[1])


def stored_edges(relation: Relation) -> tuple[Tensor, Tensor]:
    """The relation's `edge_index` and weights, scaled to a median of 1 so that relations are comparable."""
    weights = torch.from_numpy(relation.rows.weights)
    return torch.from_numpy(relation.rows.ends), weights / typical_weight(weights)


def _random_step(
    transitions: "scipy.sparse.csr_array", order: np.ndarray, nodes: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Takes one random step from each node. Returns a mask of the nodes that have an edge, and their next nodes.

    It samples by the inverse CDF at the uniform `draws`. The neighbours are arranged in `order`, so that the result
    does not depend on the order of the file's rows.
    """
    transitions = transitions[:, order].sorted_indices()
    has_edge = np.diff(transitions.indptr)[nodes] > 0
    first_entries = transitions.indptr[nodes[has_edge]]
    last_entries = transitions.indptr[nodes[has_edge] + 1] - 1
    cumulative = np.r_[0, transitions.data.cumsum(dtype=np.float64)]  # over all rows, each of which sums to 1
    entries = cumulative.searchsorted(cumulative[first_entries] + draws[has_edge], "right") - 1
    entries = entries.clip(first_entries, last_entries)  # rounding may overshoot the row
    return has_edge, order[transitions.indices[entries]]


def path_graph(graph: Graph, path: Path) -> Graph:
    """The metapath's graph. If it ends at another kind, the end nodes' mean signature is appended to the features."""
    hetero = graph.hetero
    assert hetero is not None
    features = graph.features.to(torch.device("cpu"))
    if path.kinds[-1] != path.kinds[0]:
        features = side_by_side(features, _mean_end_signatures(hetero, path))
    edge_index, weights = path_edges(hetero, path)
    built = Graph.build(features, edge_index, weights, node_ids=graph.node_ids)
    return replace(built, schema=graph.schema, stated_directed=graph.directed).to(graph.device)


def _mean_end_signatures(hetero: Hetero, path: Path) -> Tensor:
    means = signatures(hetero, path.kinds[-1])
    for step in reversed(hetero.steps(path)):
        means = SparseMatrix.from_scipy(step) @ means
    return normalize(means) if means.shape[1] == SIGNATURE else means


def metapath_features(hetero: Hetero) -> Tensor:
    """Features for a predicted kind without any: the log degree per relation, and the mean signature per metapath."""
    kind = hetero.kinds[0]
    relations = [name for name, relation in hetero.relations.items() if kind in relation.kinds]
    degrees = np.stack([np.diff(hetero.step(name, kind).indptr) for name in relations], 1)
    blocks = [torch.from_numpy(degrees).float().log1p()]
    width = max(SIGNATURE // len(hetero.paths), 32)
    for path in hetero.paths:
        end_signatures = signatures(hetero, path.kinds[-1])
        # With float64, ties survive any order of summation. The quantile transform in `Columns` depends on that.
        means = end_signatures[:, :width].double().numpy()
        for step in reversed(hetero.steps(path)):
            means = step @ means
        block = torch.from_numpy(means).float()
        blocks.append(normalize(block) if end_signatures.shape[1] == SIGNATURE else block)
    return torch.cat(blocks, 1)


def signatures(hetero: Hetero, kind: str) -> Tensor:
    """Each node's features, randomly projected if they are wide. With no features, a random vector seeded by its id."""
    features = hetero.scaled_features(kind)
    if features is None:
        digests = hetero.digests[hetero.nodes_of(kind)]
        batches = np.array_split(digests, 1 + len(digests) // _IDS_AT_ONCE)
        return torch.cat([normalize(torch.from_numpy(id_draws(batch, SIGNATURE)) - 0.5) for batch in batches])
    if features.shape[1] < SIGNATURE:
        return features.to_dense()
    directions = id_draws(np.arange(features.shape[1]), SIGNATURE)
    return normalize(product(features, torch.from_numpy(directions) - 0.5))
