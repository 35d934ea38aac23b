"""A block over pairs of nodes: degrees, path counts and cosines. They mean the same in any graph."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.features.base import LARGE, Block, Inputs
from gasser.features.place import leading_subspace
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.products import product
from gasser.support.sparse import reciprocal
from gasser.view import View

_RESTART = 0.1  # of the smoothing
_NARROW_COLUMNS = 32  # how many own columns a large graph takes
_OWN_COLUMNS = 4  # how many of each end's own columns a pair's description includes


class _Size(NamedTuple):
    eigenvectors: int
    power_iterations: int
    smoothing_steps: int


_USUAL = _Size(eigenvectors=128, power_iterations=3, smoothing_steps=10)
_NARROW = _Size(eigenvectors=32, power_iterations=2, smoothing_steps=3)


class PairBlock(Block):
    """With it among a method's blocks, `task=links` learns to score pairs from `describe`."""

    reach: Tensor  # see `Walks`
    large: Tensor  # whether the graph that it was fitted to could afford only narrow rows

    def fit(self, inputs: Inputs) -> None:
        from gasser.features.walks import affordable_reach  # imports SciPy

        self.reach = torch.tensor(affordable_reach(inputs.graph))
        self.large = torch.tensor(inputs.graph.num_nodes > LARGE)

    def transform(self, inputs: Inputs) -> Tensor:
        """Each node's own columns only. The other blocks have seen the edges that are to be predicted."""
        graph = inputs.graph
        if graph.is_featureless:
            return graph.activity
        width = _NARROW_COLUMNS if self.large else None
        return inputs.columns("own")[:, :width].contiguous()

    def describe(self, inputs: Inputs, kinds: Tensor | None) -> "Description":
        return Description(inputs.graph, self.transform(inputs), kinds, int(self.reach), bool(self.large))


class _Ends(NamedTuple):
    """What is known of some nodes, with a row for each."""

    degrees: Tensor
    place: Tensor  # the spectral embedding
    place_lengths: Tensor  # its length under each of `_filters`
    own: Tensor
    own_length: Tensor
    own_start: Tensor  # the arcsinh of the first few columns
    smooth: Tensor  # the smoothed features, in rows of length 1


class Description:
    """Describes pairs of nodes in one graph. Ask only about non-edges, since an edge would give itself away."""

    def __init__(self, graph: Graph, own: Tensor, kinds: Tensor | None, reach: int, large: bool) -> None:
        from gasser.features.walks import Walks

        self._is_narrow = large and kinds is None  # two kinds need every eigenvector, and the paths of three steps
        size = _NARROW if self._is_narrow else _USUAL
        view = View(graph, torch.ones_like(graph.weights))
        self.walks = Walks(graph, reach)
        self._degrees = torch.from_numpy(self.walks.degrees).to(graph.device)
        # Of a pair's ends, the one of the first kind comes first, or else the one of lower degree.
        self._order = self._degrees if kinds is None else kinds.to(graph.device)
        place, values = _place(view, size)
        self._signs = values.sign()
        self._filters = _filters(values)
        nodes = _Ends(
            degrees=_node_columns(view, self._degrees),
            place=place,
            place_lengths=(place.square() @ self._filters.abs()).sqrt().clamp_min(1e-20),
            own=own,
            own_length=own.norm(dim=1, keepdim=True).clamp_min(1e-10),
            own_start=own[:, :_OWN_COLUMNS].asinh(),
            smooth=normalize(smoothed(view, own, size.smoothing_steps, _RESTART)) if own.shape[1] else own,
        )
        # In one table, since most of a large graph's time goes to fetching rows.
        self._table = torch.cat(nodes, 1)
        self._widths = [columns.shape[1] for columns in nodes]

    def groups(self, pairs: Tensor) -> dict[str, Tensor]:
        """For pairs (k, 2), groups of columns (k, width), named in a user's words. Counts are on a log scale."""
        one, other = pairs.to(self._degrees.device).T
        lower, higher = one.minimum(other), one.maximum(other)
        swapped = self._order[lower] > self._order[higher]
        first_nodes = torch.where(swapped, higher, lower)
        second_nodes = torch.where(swapped, lower, higher)
        first = self._ends(self._table.index_select(0, first_nodes))
        second = self._ends(self._table.index_select(0, second_nodes))
        groups = {"degrees": torch.cat([first.degrees, second.degrees], 1)}
        groups |= self._paths(first_nodes, second_nodes)
        groups |= self._places(first, second)
        if first.own.shape[1]:
            groups |= _features(first, second)
        return groups

    def searches(self) -> list[tuple[Tensor, Tensor]]:
        """Where to look for likely edges: node embeddings, each with the columns' weights in their dot product."""
        nodes = self._ends(self._table)
        by_place = nodes.place, self._signs
        by_features = nodes.smooth, nodes.smooth.new_ones(nodes.smooth.shape[1])
        if not nodes.smooth.shape[1]:
            return [by_place]
        return [by_features] if self._is_narrow else [by_place, by_features]

    def _ends(self, rows: Tensor) -> _Ends:
        return _Ends(*rows.split(self._widths, 1))

    def _paths(self, first: Tensor, second: Tensor) -> dict[str, Tensor]:
        ends = first.cpu().numpy(), second.cpu().numpy()
        shared = torch.from_numpy(self.walks.shared_neighbours(*ends)).to(first.device)
        # The factors here lift typical values to about 1, where log1p starts to act as a logarithm.
        groups = {"shared neighbours": (shared * shared.new_tensor([1, 3, 30])).log1p()}
        if not self._is_narrow:  # these cost most, and within a kind they add little
            three = torch.from_numpy(self.walks.three_steps(*ends)).to(first.device)[:, None]
            roots = (self._degrees[first] * self._degrees[second]).sqrt()[:, None]
            groups["paths of three steps"] = torch.cat([1000 * three, 100 * three * roots], 1).log1p()
        return groups

    def _places(self, first: _Ends, second: _Ends) -> dict[str, Tensor]:
        dots = (first.place * second.place) @ self._filters
        cosines = dots / (first.place_lengths * second.place_lengths)
        signed_dots = dots[:, :2] * len(self._table)  # times n, since an eigenvector's entries are about 1 / √n
        return {"place": torch.cat([cosines, signed_dots.asinh()], 1)}


def _features(first: _Ends, second: _Ends) -> dict[str, Tensor]:
    squared_distance = (first.own - second.own).square_().sum(1, keepdim=True)
    dot = (first.own_length.square() + second.own_length.square() - squared_distance) / 2
    cosine = (dot / (first.own_length * second.own_length)).clamp_(-1, 1)
    log_distance = (squared_distance + 1e-6).log() / 2
    return {
        "own features": torch.cat([cosine, log_distance, first.own_start, second.own_start], 1),
        "smoothed features": (first.smooth * second.smooth).sum(1, keepdim=True),
    }


def _node_columns(view: View, degrees: Tensor) -> Tensor:
    """Log degree, its mean over the neighbours, and the log of the summed weights."""
    own = degrees.log1p()[:, None]
    near = (view.matrix(self_loops=False) @ own) * reciprocal(degrees)[:, None]
    return torch.cat([own, near, view.graph.degrees.log1p()[:, None]], 1)


def _place(view: View, size: _Size) -> tuple[Tensor, Tensor]:
    """The normalised adjacency's eigenvectors times their values, and those values, from the largest magnitude down."""
    basis, rows = leading_subspace(view, size.eigenvectors, size.power_iterations)
    values, axes = torch.linalg.eigh(product(basis.T, rows))
    order = values.abs().argsort(descending=True, stable=True)
    return product(rows, axes[:, order]), values[order]


def _filters(values: Tensor) -> Tensor:
    """Four weightings of the eigenvectors, (width, 4). A negative eigenvalue says that unlike nodes are linked.

    They are: all with their signs, the first quarter with their signs, the positive only, and the negative only.
    """
    first_quarter = torch.arange(len(values), device=values.device) < len(values) // 4
    return torch.stack([values.sign(), values.sign() * first_quarter, (values > 0).float(), (values < 0).float()], 1)
