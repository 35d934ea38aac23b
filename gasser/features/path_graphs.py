"""Turns each metapath of a heterogeneous graph into a sparse homogeneous graph on the nodes of the predicted kind.

A kind is a node type. A node's signature is a dense vector that represents it when features are averaged along a
metapath: its features, a random projection of them, or a random vector.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.graph import Graph
from gasser.hetero import Hetero, Metapath, Relation
from gasser.support.ids import id_draws
from gasser.support.products import product
from gasser.support.scaling import typical_weight
from gasser.support.sparse import Matrix, SparseMatrix, side_by_side

WALKS_PER_NODE = 10
MAX_SIGNATURE_WIDTH = 128
_MIN_WIDTH_PER_PATH = 32  # when several metapaths divide `MAX_SIGNATURE_WIDTH` among them
_IDS_AT_ONCE = 4096  # bounds the memory of drawing their random vectors


def path_edges(hetero: Hetero, path: Metapath) -> tuple[Tensor, Tensor]:
    """The metapath's `edge_index` and weights. Edges are sampled by random walks, so that hubs add no cost."""
    if len(path.relations) == 1 and path.kinds[-1] == path.kinds[0]:
        return stored_edges(hetero.relations[path.relations[0]])
    kinds, relations = path.kinds, path.relations
    if kinds[-1] != kinds[0]:
        # The metapath ends at another kind, so follow it back: author-paper becomes author-paper-author.
        kinds_on_the_way_back = kinds[:-1][::-1]
        kinds = kinds + kinds_on_the_way_back
        relations = relations + relations[::-1]
    starts, ends = _random_walks(hetero, kinds, relations)
    is_self_loop = starts == ends
    pairs = torch.from_numpy(np.stack([starts[~is_self_loop], ends[~is_self_loop]]))
    return torch.cat([pairs, pairs.flip(0)], 1), torch.ones(2 * pairs.shape[1])


def stored_edges(relation: Relation) -> tuple[Tensor, Tensor]:
    """The relation's `edge_index` and weights, scaled to a median of 1 so that relations are comparable."""
    weights = torch.from_numpy(relation.rows.weights)
    return torch.from_numpy(relation.rows.ends), weights / typical_weight(weights)


def _random_walks(hetero: Hetero, kinds: Sequence[str], relations: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The start and end nodes of random walks from each node of `kinds[0]`, without those that meet a dead end.

    The draws are seeded by hashes of the nodes' ids, so that the walks do not depend on the nodes' order.
    """
    start_hashes = hetero.digests[hetero.nodes_of(kinds[0])]
    starts = np.arange(len(start_hashes)).repeat(WALKS_PER_NODE)
    current = starts
    active_walks = np.arange(len(starts))
    for hop, relation in enumerate(relations):
        transitions = hetero.transition_matrix(relation, kinds[hop])
        neighbour_order = hetero.digests[hetero.nodes_of(kinds[hop + 1])].argsort()
        uniform_draws = id_draws(start_hashes, WALKS_PER_NODE, stream=hop).reshape(-1)
        has_edge, current = _random_step(transitions, neighbour_order, current, uniform_draws[active_walks])
        active_walks = active_walks[has_edge]
    return starts[active_walks], current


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
    # One running sum serves as the CDF of every row, so each draw is offset by the sum before its row.
    sum_before_entry = np.r_[0, transitions.data.cumsum(dtype=np.float64)]
    offset_draws = sum_before_entry[first_entries] + draws[has_edge]
    entries = sum_before_entry.searchsorted(offset_draws, "right") - 1  # the last whose sum is at most the draw
    entries = entries.clip(first_entries, last_entries)  # rounding may overshoot the row
    return has_edge, order[transitions.indices[entries]]


def path_graph(graph: Graph, path: Metapath) -> Graph:
    """The metapath's graph. If it ends at another kind, the end nodes' mean signature is appended to the features."""
    hetero = graph.hetero
    assert hetero is not None
    features = graph.features.to(torch.device("cpu"))
    if path.kinds[-1] != path.kinds[0]:
        features = side_by_side(features, _mean_end_signatures(hetero, path))
    edge_index, weights = path_edges(hetero, path)
    built = Graph.build(features, edge_index, weights, node_ids=graph.node_ids)
    return replace(built, schema=graph.schema, resolved_directed=graph.directed).to(graph.device)


def _mean_end_signatures(hetero: Hetero, path: Metapath) -> Tensor:
    end_kind = path.kinds[-1]
    means = signatures(hetero, end_kind)
    for transitions in reversed(hetero.transition_matrices(path)):
        means = SparseMatrix.from_scipy(transitions) @ means
    return _renormalised(means, hetero, end_kind)


def metapath_features(hetero: Hetero) -> Tensor:
    """Features for a predicted kind without any: the log degree per relation, and the mean signature per metapath."""
    predicted_kind = hetero.kinds[0]
    relations = [name for name, relation in hetero.relations.items() if predicted_kind in relation.kinds]
    degrees = np.stack([_degrees(hetero, relation, predicted_kind) for relation in relations], 1)
    blocks = [torch.from_numpy(degrees).float().log1p()]
    width = max(MAX_SIGNATURE_WIDTH // len(hetero.paths), _MIN_WIDTH_PER_PATH)
    for path in hetero.paths:
        end_kind = path.kinds[-1]
        # With float64, equal means stay equal in any order of summation, so `QuantileTransform` sees them as ties.
        means = signatures(hetero, end_kind)[:, :width].double().numpy()
        for transitions in reversed(hetero.transition_matrices(path)):
            means = transitions @ means
        blocks.append(_renormalised(torch.from_numpy(means).float(), hetero, end_kind))
    return torch.cat(blocks, 1)


def _degrees(hetero: Hetero, relation: str, kind: str) -> np.ndarray:
    """The number of neighbours that each node of this kind has in the relation."""
    transitions = hetero.transition_matrix(relation, kind)
    return np.diff(transitions.indptr)  # the number of entries in each row


def signatures(hetero: Hetero, kind: str) -> Tensor:
    """Each node's features, randomly projected if they are wide. With no features, a random vector seeded by its id."""
    features = hetero.scaled_features(kind)
    if features is None:
        id_hashes = hetero.digests[hetero.nodes_of(kind)]
        batches = np.array_split(id_hashes, 1 + len(id_hashes) // _IDS_AT_ONCE)
        return torch.cat([normalize(_random_vectors(batch)) for batch in batches])
    if not needs_projection(features):
        return features.to_dense()
    projection = _random_vectors(np.arange(features.shape[1]))
    return normalize(product(features, projection))


def needs_projection(features: Matrix) -> bool:
    return features.shape[1] >= MAX_SIGNATURE_WIDTH


def _renormalised(means: Tensor, hetero: Hetero, kind: str) -> Tensor:
    """If this kind's signatures are unit vectors, rescales their means to norm 1.

    Averaging unit vectors shortens them, the more so for a node of high degree.
    """
    has_unit_signatures = kind not in hetero.features or needs_projection(hetero.features[kind])
    return normalize(means) if has_unit_signatures else means


def _random_vectors(seeds: np.ndarray) -> Tensor:
    """A vector for each seed, with entries uniform in [-0.5, 0.5)."""
    return torch.from_numpy(id_draws(seeds, MAX_SIGNATURE_WIDTH)) - 0.5
