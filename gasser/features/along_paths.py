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

from gasser.features.base import Block, Inputs, narrow_width
from gasser.features.own import FeaturePCA
from gasser.graph import Graph
from gasser.hetero import Hetero, Path
from gasser.support.ids import id_draws
from gasser.support.principal import principal_axes
from gasser.support.sparse import Matrix, SparseMatrix, reciprocal
from gasser.view import View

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


class PathBlock(Block):
    share = 1.0  # its weight in the embeddings, relative to the metapath's other blocks

    def __init__(self, path_index: int) -> None:
        self.path_index = path_index  # into `graph.paths`

    def _path(self, graph: Graph) -> tuple[Hetero, Path]:
        assert graph.hetero is not None
        return graph.hetero, graph.paths[self.path_index]

    def _transitions(self, graph: Graph) -> Chain:
        """The matrix B."""
        hetero, path = self._path(graph)
        return Chain([SparseMatrix.from_scipy(step).to(graph.device) for step in hetero.steps(path)])


class MetapathLSA(PathBlock):
    """Latent semantic analysis of B: each node is a document, and the end nodes that it reaches are its words."""

    reads_features = False
    share = 0.5  # lower, since rarely visited end nodes are mostly noise

    known: Tensor  # (k,): the id digests of the most visited end nodes, sorted
    axes: Tensor  # (k, width): the principal axes, times the IDF weights

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        transitions = self._transitions(graph)
        digests = self._end_digests(graph)
        visits = (transitions.T @ graph.weights.new_ones(graph.num_nodes, 1)).squeeze(1)  # B's column sums
        commonest = visits.argsort(descending=True, stable=True)[:_MAX_END_IDS]
        kept = commonest[digests[commonest].argsort()]
        self.known = digests[kept]
        idf = (graph.num_nodes * reciprocal(visits[kept])).log1p().sqrt()
        if len(kept) <= 2 * narrow_width(graph):
            self.axes = torch.diag(idf)  # there are few enough columns to keep them all
        else:
            self.axes = self._weighted_axes(transitions, kept, idf, graph)

    def _weighted_axes(self, transitions: Chain, kept: Tensor, idf: Tensor, graph: Graph) -> Tensor:
        indices = torch.arange(len(kept), device=graph.device)
        selection = SparseMatrix.from_entries(kept, indices, idf, (transitions.shape[1], len(kept)))
        weighted = Chain([*transitions.factors, selection])
        # PCA runs on L2-normalised rows. They are never formed, so a random projection estimates their norms.
        directions = torch.from_numpy(id_draws(np.arange(len(kept)), _SKETCH_WIDTH)).to(graph.device) - 0.5
        row_norms = (weighted @ directions).norm(dim=1)
        rows = weighted.scaled(reciprocal(row_norms))
        mean = (rows.T @ idf.new_ones(graph.num_nodes, 1)).squeeze(1) / graph.num_nodes
        axes, _ = principal_axes(cast(Matrix, rows), mean, narrow_width(graph))
        return axes * idf[:, None]

    def transform(self, inputs: Inputs) -> Tensor:
        """End nodes whose ids the model has not stored are ignored."""
        digests = self._end_digests(inputs.graph)
        indices = torch.searchsorted(self.known, digests).clamp_max(len(self.known) - 1)
        is_new = self.known[indices] != digests
        axes = self.axes[indices].masked_fill(is_new[:, None], 0)
        return normalize(self._transitions(inputs.graph) @ axes)

    def _end_digests(self, graph: Graph) -> Tensor:
        hetero, path = self._path(graph)
        return torch.from_numpy(hetero.digests[hetero.nodes_of(path.kinds[-1])]).to(graph.device)


class EndNodeFeatures(PathBlock, FeaturePCA):
    """B times the principal components of the end nodes' features, which `FeaturePCA` computes."""

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        hetero, path = self._path(graph)
        return path.kinds[-1] in hetero.features

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        schema = graph.schema["kinds"][graph.paths[self.path_index].kinds[-1]]
        no_edges = graph.edges[:, :0]
        end_nodes = Graph.build(self._end_features(graph), no_edges, schema=schema)
        pca = FeaturePCA(narrow_width(graph))
        pca.fit(Inputs(lambda index: View(end_nodes), {}))
        self.load_state(pca.state())

    def transform(self, inputs: Inputs) -> Tensor:
        return self._transitions(inputs.graph) @ self.project(self._end_features(inputs.graph))

    def _end_features(self, graph: Graph) -> Matrix:
        hetero, path = self._path(graph)
        features = hetero.scaled_features(path.kinds[-1])
        assert features is not None
        return features.to(graph.device)


class MetapathPageRank(PathBlock):
    """The block `own`, smoothed by personalised PageRank over the normalised B Bᵀ: among nodes that share end nodes."""

    reads = ("own",)

    width: Tensor  # how many leading columns of `own` are used

    def fit(self, inputs: Inputs) -> None:
        self.width = torch.tensor(narrow_width(inputs.graph))

    def transform(self, inputs: Inputs) -> Tensor:
        transitions = self._transitions(inputs.graph)
        own = inputs.columns("own")[:, : int(self.width)].contiguous()
        visits = (transitions.T @ own.new_ones(len(own), 1)).squeeze(1)
        reverse_transitions = transitions.T.scaled(reciprocal(visits))
        hidden = own
        for _ in range(_ROUND_TRIPS):
            hidden = (transitions @ (reverse_transitions @ hidden)).lerp_(own, _RESTART)
        return hidden


def path_blocks(paths: Sequence[str]) -> dict[str, PathBlock]:
    """Three blocks for each path. Their names are shown to the user."""
    blocks: dict[str, PathBlock] = {}
    for path_index, path in enumerate(paths):
        name = path.replace("/", "|")  # a stored model's keys are separated by slashes
        blocks[f"{name}: which ones"] = MetapathLSA(path_index)
        blocks[f"{name}: their columns"] = EndNodeFeatures(path_index)
        blocks[f"{name}: others with the same"] = MetapathPageRank(path_index)
    return blocks
