"""Blocks for one metapath of a graph with several kinds of node. They multiply along it one step at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import Block, Inputs, narrow_width
from gasser.features.own import Own
from gasser.graph import Graph
from gasser.hetero import Hetero, Path
from gasser.support.ids import id_draws
from gasser.support.principal import principal_axes
from gasser.support.sparse import Matrix, SparseMatrix, reciprocal
from gasser.view import View

_MOST_KNOWN = 20_000  # nodes at a path's end that a model knows by their ids
_ROUND_TRIPS = 4
_RESTART = 0.1


@dataclass(frozen=True)
class Chain:
    """A product of sparse matrices that is never formed."""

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

    def scaled(self, rows: Tensor) -> "Chain":
        return Chain([self.factors[0].scaled(rows), *self.factors[1:]])


class PathBlock(Block):
    share = 1.0  # its weight in the embeddings, beside the path's other blocks

    def __init__(self, number: int) -> None:
        self.number = number  # among `graph.paths`

    def _path(self, graph: Graph) -> tuple[Hetero, Path]:
        assert graph.hetero is not None
        return graph.hetero, graph.paths[self.number]

    def _chain(self, graph: Graph) -> Chain:
        """B: the chance that a walk along the path leads from each node to each at its end."""
        hetero, path = self._path(graph)
        return Chain([SparseMatrix.from_scipy(step).to(graph.device) for step in hetero.steps(path)])


class Reached(PathBlock):
    """Treats the ids that a node reaches along the path as its words, and takes their TF-IDF's leading components."""

    reads_features = False
    share = 0.5  # rare ids are mostly noise

    known: Tensor  # (k,): the digests of the ids that are reached most, sorted
    axes: Tensor  # (k, width)

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        chain = self._chain(graph)
        digests = self._digests(graph)
        visits = (chain.T @ graph.weights.new_ones(graph.num_nodes, 1)).squeeze(1)
        commonest = visits.argsort(descending=True, stable=True)[:_MOST_KNOWN]
        kept = commonest[digests[commonest].argsort()]
        self.known = digests[kept]
        rarity = (graph.num_nodes * reciprocal(visits[kept])).log1p().sqrt()
        if len(kept) <= 2 * narrow_width(graph):
            self.axes = torch.diag(rarity)
        else:
            self.axes = self._axes(chain, kept, rarity, graph)

    def _axes(self, chain: Chain, kept: Tensor, rarity: Tensor, graph: Graph) -> Tensor:
        places = torch.arange(len(kept), device=graph.device)
        selection = SparseMatrix.from_entries(kept, places, rarity, (chain.shape[1], len(kept)))
        weighted = Chain([*chain.factors, selection])
        # The rows are never formed, so a random projection estimates their lengths.
        directions = torch.from_numpy(id_draws(np.arange(len(kept)), 32)).to(graph.device) - 0.5
        rows = weighted.scaled(reciprocal((weighted @ directions).norm(dim=1)))
        mean = (rows.T @ rarity.new_ones(graph.num_nodes, 1)).squeeze(1) / graph.num_nodes
        axes, _ = principal_axes(cast(Matrix, rows), mean, narrow_width(graph))
        return axes * rarity[:, None]

    def transform(self, inputs: Inputs) -> Tensor:
        """An id that is new to the model counts for nothing."""
        digests = self._digests(inputs.graph)
        places = torch.searchsorted(self.known, digests).clamp_max(len(self.known) - 1)
        is_new = self.known[places] != digests
        axes = self.axes[places].masked_fill(is_new[:, None], 0)
        return normalize(self._chain(inputs.graph) @ axes)

    def _digests(self, graph: Graph) -> Tensor:
        hetero, path = self._path(graph)
        return torch.from_numpy(hetero.digests[hetero.nodes_of(path.kinds[-1])]).to(graph.device)


class TheirColumns(PathBlock, Own):
    """The mean of the features of the nodes that the path leads to, cut to their principal components."""

    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        hetero, path = self._path(graph)
        return path.kinds[-1] in hetero.features

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        schema = graph.schema["kinds"][graph.paths[self.number].kinds[-1]]
        ends_alone = Graph.build(self._features(graph), graph.edges[:, :0], schema=schema)
        own = Own(narrow_width(graph))
        own.fit(Inputs(lambda index: View(ends_alone), {}))
        self.load_state(own.state())

    def transform(self, inputs: Inputs) -> Tensor:
        return self._chain(inputs.graph) @ self.project(self._features(inputs.graph))

    def _features(self, graph: Graph) -> Matrix:
        hetero, path = self._path(graph)
        features = hetero.scaled_features(path.kinds[-1])
        assert features is not None
        return features.to(graph.device)


class Sharing(PathBlock):
    """The block `own`, smoothed among nodes that reach the same ends along the path: over B Bᵀ, normalised."""

    reads = ("own",)

    width: Tensor

    def fit(self, inputs: Inputs) -> None:
        self.width = torch.tensor(narrow_width(inputs.graph))

    def transform(self, inputs: Inputs) -> Tensor:
        chain = self._chain(inputs.graph)
        own = inputs.columns("own")[:, : int(self.width)].contiguous()
        visits = (chain.T @ own.new_ones(len(own), 1)).squeeze(1)
        back = chain.T.scaled(reciprocal(visits))
        hidden = own
        for _ in range(_ROUND_TRIPS):
            hidden = (chain @ (back @ hidden)).lerp_(own, _RESTART)
        return hidden


def path_blocks(paths: Sequence[str]) -> dict[str, PathBlock]:
    """Three blocks for each path. Their names are shown to the user."""
    blocks: dict[str, PathBlock] = {}
    for number, path in enumerate(paths):
        name = path.replace("/", "|")  # a stored model's keys are parted by slashes
        blocks[f"{name}: which ones"] = Reached(number)
        blocks[f"{name}: their columns"] = TheirColumns(number)
        blocks[f"{name}: others with the same"] = Sharing(number)
    return blocks
