"""A sparse graph for each path, among the nodes of the predicted kind."""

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

WALKS = 10  # from each node
SIGNATURE = 128  # the most columns in a signature: the dense row that stands for a node among its neighbours' features
_IDS_AT_ONCE = 4096


def path_edges(hetero: Hetero, path: Path) -> tuple[Tensor, Tensor]:
    """An `edge_index` and its weights, from a few random walks to the path's end and back, so hubs add no cost."""
    if len(path.relations) == 1 and path.kinds[-1] == path.kinds[0]:
        return stored_edges(hetero.relations[path.relations[0]])
    kinds, relations = path.kinds, path.relations
    if kinds[-1] != kinds[0]:
        kinds = kinds + kinds[-2::-1]  # and back again
        relations = relations + relations[::-1]
    origins = hetero.nodes_of(kinds[0])
    starts = here = np.arange(len(origins)).repeat(WALKS)
    walks = np.arange(len(starts))  # those that have not met a dead end
    for number, name in enumerate(relations):
        draws = id_draws(hetero.digests[origins], WALKS, stream=number).reshape(-1)
        order = hetero.digests[hetero.nodes_of(kinds[number + 1])].argsort()
        going, here = _stepped(hetero.step(name, kinds[number]), order, here, draws[walks])
        walks = walks[going]
    starts = starts[walks]
    pairs = torch.from_numpy(np.stack([starts, here])[:, starts != here])
    return torch.cat([pairs, pairs.flip(0)], 1), torch.ones(2 * pairs.shape[1])


def stored_edges(relation: Relation) -> tuple[Tensor, Tensor]:
    """The relation's `edge_index` and weights. Their median becomes 1, so that different units can be mixed."""
    weights = torch.from_numpy(relation.rows.weights)
    return torch.from_numpy(relation.rows.ends), weights / typical_weight(weights)


def _stepped(
    chances: "scipy.sparse.csr_array", order: np.ndarray, nodes: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Takes one random step from each node. Returns which nodes had an edge to take, and where those arrive.

    Neighbours are drawn in `order`, so that the order of a table's rows does not matter.
    """
    chances = chances[:, order].sorted_indices()
    going = np.diff(chances.indptr)[nodes] > 0
    first = chances.indptr[nodes[going]]
    last = chances.indptr[nodes[going] + 1] - 1
    totals = np.r_[0, chances.data.cumsum(dtype=np.float64)]
    entries = totals.searchsorted(totals[first] + draws[going], "right") - 1
    return going, order[chances.indices[entries.clip(first, last)]]


def path_graph(graph: Graph, path: Path) -> Graph:
    """The path's graph. A node's features are its own, beside the mean signature of the nodes at the path's end."""
    hetero = graph.hetero
    assert hetero is not None
    features = graph.features.to(torch.device("cpu"))
    if path.kinds[-1] != path.kinds[0]:
        features = side_by_side(features, _reached_signatures(hetero, path))
    edge_index, weights = path_edges(hetero, path)
    built = Graph.build(features, edge_index, weights, node_ids=graph.node_ids)
    return replace(built, schema=graph.schema, stated_directed=graph.directed).to(graph.device)


def _reached_signatures(hetero: Hetero, path: Path) -> Tensor:
    means = signatures(hetero, path.kinds[-1])
    for step in reversed(hetero.steps(path)):
        means = SparseMatrix.from_scipy(step) @ means
    return normalize(means) if means.shape[1] == SIGNATURE else means


def surroundings(hetero: Hetero) -> Tensor:
    """Features for a predicted kind that has none: a node's degree in each relation, and the signatures it reaches."""
    kind = hetero.kinds[0]
    relations = [name for name, relation in hetero.relations.items() if kind in relation.kinds]
    degrees = np.stack([np.diff(hetero.step(name, kind).indptr) for name in relations], 1)
    blocks = [torch.from_numpy(degrees).float().log1p()]
    width = max(SIGNATURE // len(hetero.paths), 32)
    for path in hetero.paths:
        far = signatures(hetero, path.kinds[-1])
        # In float64, equal means stay equal in any order of the rows, which matters to a block that ranks them.
        means = far[:, :width].double().numpy()
        for step in reversed(hetero.steps(path)):
            means = step @ means
        block = torch.from_numpy(means).float()
        blocks.append(normalize(block) if far.shape[1] == SIGNATURE else block)
    return torch.cat(blocks, 1)


def signatures(hetero: Hetero, kind: str) -> Tensor:
    """A dense row for each node of a kind: its features, a random projection of many, or else draws from its id."""
    features = hetero.scaled_features(kind)
    if features is None:
        digests = hetero.digests[hetero.nodes_of(kind)]
        parts = np.array_split(digests, 1 + len(digests) // _IDS_AT_ONCE)
        return torch.cat([normalize(torch.from_numpy(id_draws(part, SIGNATURE)) - 0.5) for part in parts])
    if features.shape[1] < SIGNATURE:
        return features.to_dense()
    directions = id_draws(np.arange(features.shape[1]), SIGNATURE)
    return normalize(product(features, torch.from_numpy(directions) - 0.5))
