"""Blocks for one metapath of a heterogeneous graph.

B (n, end nodes) is the metapath's transition matrix: the probability that a walk from a node arrives at an end node.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import Block, Inputs, max_block_width
from gasser.features.own import FeaturePCA
from gasser.graph import Graph
from gasser.hetero import Hetero, Metapath
from gasser.support.ids import id_draws
from gasser.support.principal import principal_axes
from gasser.support.sparse import Matrix, SparseMatrix, reciprocal

_MAX_END_IDS = 20_000  # how many end nodes' ids a model stores
_SKETCH_WIDTH = 32  # of the random projection that estimates row norms
_ROUND_TRIPS = 4  # personalised PageRank iterations, each along the metapath and back
_RESTART = 0.1


@dataclass(frozen=True)
class Chain:
    """A lazy product of sparse matrices. It is applied one factor at a time, since the product could be dense."""

    factors: list[SparseMatrix]

    @property
    def shape(self) -> tuple[int, int]:
        return self.factors[0].shape[0], self.factors[-1].shape[1]

    @property
    def T(self) -> "Chain":
        return Chain([factor.T for factor in reversed(self.factors)])

    def __matmul__(self, columns: Tensor) -> Tensor:
        for factor in reversed(self.factors):
            columns = factor @ columns
        return columns

    def scaled(self, row_scales: Tensor) -> "Chain":
        return Chain([self.factors[0].scaled(row_scales), *self.factors[1:]])

    def column_sums(self) -> Tensor:
        return (self.T @ self.factors[0].values.new_ones(self.shape[0], 1)).squeeze(1)


class PathBlock(Block):
    embedding_weight = 1.0  # relative to the metapath's other blocks

    def __init__(self, path_index: int) -> None:
        self.path_index = path_index  # into `graph.paths`

    def _path(self, graph: Graph) -> tuple[Hetero, Metapath]:
        assert graph.hetero is not None
        return graph.hetero, graph.paths[self.path_index]

    def _transition_matrix(self, graph: Graph) -> Chain:
        hetero, path = self._path(graph)
        return Chain([SparseMatrix.from_scipy(step).to(graph.device) for step in hetero.transition_matrices(path)])


class MetapathLSA(PathBlock):
    """Latent semantic analysis of B: each node is a document, and the end nodes that it reaches are its words."""

    reads_features = False
    embedding_weight = 0.5  # lower, since rarely visited end nodes are mostly noise

    end_ids: Tensor  # (k,): the id digests of the most visited end nodes, sorted
    axes: Tensor  # (k, width): the principal axes, times the IDF weights

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        transitions = self._transition_matrix(graph)
        digests = self._end_digests(graph)
        visits = transitions.column_sums()
        commonest = visits.argsort(descending=True, stable=True)[:_MAX_END_IDS]
        kept = commonest[digests[commonest].argsort()]  # sorted by digest, for the binary search in `transform`
        self.end_ids = digests[kept]
        # The weight is √log(1 + n / visits). With the root, a dot product of two rows counts each IDF once.
        idf = (graph.num_nodes * reciprocal(visits[kept])).log1p().sqrt()
        if len(kept) <= 2 * max_block_width(graph):  # PCA would not even halve the width, so all columns are kept
            self.axes = torch.diag(idf)
        else:
            self.axes = self._weighted_axes(transitions, kept, idf, graph)

    def _weighted_axes(self, transitions: Chain, kept: Tensor, idf: Tensor, graph: Graph) -> Tensor:
        indices = torch.arange(len(kept), device=graph.device)
        # (end nodes, k): selects the kept columns of B, and multiplies each by its IDF weight.
        selection = SparseMatrix.from_entries(kept, indices, idf, (transitions.shape[1], len(kept)))
        weighted = Chain([*transitions.factors, selection])
        # PCA runs on L2-normalised rows. They are never formed, so a random projection estimates their norms.
        # The estimates are right up to a common factor, which does not change the axes.
        uniform_draws = torch.from_numpy(id_draws(np.arange(len(kept)), _SKETCH_WIDTH))  # the same for every seed
        directions = uniform_draws.to(graph.device) - 0.5
        row_norms = (weighted @ directions).norm(dim=1)
        rows = weighted.scaled(reciprocal(row_norms))
        mean_row = rows.column_sums() / graph.num_nodes
        # The cast is safe: with over `2 * count` columns, `principal_axes` needs only `@`, `.T` and `shape`.
        axes, _sums_of_squares = principal_axes(cast(Matrix, rows), mean_row, count=max_block_width(graph))
        return axes * idf[:, None]

    def transform(self, inputs: Inputs) -> Tensor:
        """End nodes whose ids the model has not stored are ignored."""
        digests = self._end_digests(inputs.graph)
        indices = torch.searchsorted(self.end_ids, digests).clamp_max(len(self.end_ids) - 1)
        is_new = self.end_ids[indices] != digests
        axes = self.axes[indices].masked_fill(is_new[:, None], 0)
        return normalize(self._transition_matrix(inputs.graph) @ axes)

    def _end_digests(self, graph: Graph) -> Tensor:
        hetero, path = self._path(graph)
        return torch.from_numpy(hetero.digests[hetero.nodes_of(path.kinds[-1])]).to(graph.device)


class EndNodeFeatures(PathBlock, FeaturePCA):
    """B @ PCA(end nodes' features): for each node, the mean PCA features of the end nodes that its walks reach."""

    reads_features = False  # this flag is about `graph.features`, but the end nodes' features are in `graph.hetero`

    def applies_to(self, graph: Graph) -> bool:
        hetero, path = self._path(graph)
        return path.kinds[-1] in hetero.features

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        _, path = self._path(graph)
        end_kind = path.kinds[-1]
        schema = graph.schema["kinds"][end_kind]  # each node type has its own schema
        no_edges = graph.edges[:, :0]
        end_nodes = Graph.build(self._end_features(graph), no_edges, schema=schema)
        self.fit_features(end_nodes, max_block_width(graph))

    def transform(self, inputs: Inputs) -> Tensor:
        return self._transition_matrix(inputs.graph) @ self.project(self._end_features(inputs.graph))

    def _end_features(self, graph: Graph) -> Matrix:
        hetero, path = self._path(graph)
        features = hetero.scaled_features(path.kinds[-1])
        assert features is not None
        return features.to(graph.device)


class MetapathPageRank(PathBlock):
    """Smooths the features by personalised PageRank over the normalised B Bᵀ, which links nodes that share ends."""

    reads = ("own",)  # the name of the block with the principal components of the nodes' own features

    width: Tensor  # how many of those components are used

    def fit(self, inputs: Inputs) -> None:
        self.width = torch.tensor(max_block_width(inputs.graph))

    def transform(self, inputs: Inputs) -> Tensor:
        transitions = self._transition_matrix(inputs.graph)
        components = inputs.columns("own")[:, : int(self.width)].contiguous()
        reverse_transitions = transitions.T.scaled(reciprocal(transitions.column_sums()))
        smoothed = components
        for _ in range(_ROUND_TRIPS):
            propagated = transitions @ (reverse_transitions @ smoothed)
            smoothed = propagated.lerp_(components, _RESTART)  # (1 - restart) * propagated + restart * components
        return smoothed


def path_blocks(paths: Sequence[str]) -> dict[str, PathBlock]:
    """Three blocks for each metapath, under names that are shown to the user."""
    blocks: dict[str, PathBlock] = {}
    for path_index, path in enumerate(paths):
        name = path.replace("/", "|")  # a stored model's keys are separated by slashes
        blocks[f"{name}: end nodes reached"] = MetapathLSA(path_index)
        blocks[f"{name}: end-node features"] = EndNodeFeatures(path_index)
        blocks[f"{name}: features smoothed over shared end nodes"] = MetapathPageRank(path_index)
    return blocks
