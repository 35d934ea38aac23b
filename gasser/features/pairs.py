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
_OWN_COLUMNS = 4  # that describe each end


class _Size(NamedTuple):
    width: int  # eigenvectors
    iterations: int  # towards them
    steps: int  # of smoothing


_USUAL, _NARROW = _Size(128, 3, 10), _Size(32, 2, 3)


class PairBlock(Block):
    """With it among a method's blocks, `task=links` learns to score pairs from `describe`."""

    reach: Tensor  # see `Walks`
    large: Tensor  # whether the graph that it was fitted to could afford only narrow rows

    def fit(self, inputs: Inputs) -> None:
        from gasser.features.walks import affordable_reach  # imports SciPy

        self.reach = torch.tensor(affordable_reach(inputs.graph))
        self.large = torch.tensor(inputs.graph.num_nodes > LARGE)

    def transform(self, inputs: Inputs) -> Tensor:
        """What is known of each node apart from its neighbours. The other blocks have met the edges to be found."""
        graph = inputs.graph
        if (graph.schema or {}).get("features") == "structural":
            return graph.activity
        return inputs.columns("own")[:, : _NARROW.width if self.large else None].contiguous()

    def describe(self, inputs: Inputs, kinds: Tensor | None) -> "Description":
        return Description(inputs.graph, self.transform(inputs), kinds, int(self.reach), bool(self.large))


class Description:
    """Of the pairs of one graph. A pair that is an edge of that graph would describe itself."""

    def __init__(self, graph: Graph, own: Tensor, kinds: Tensor | None, reach: int, large: bool) -> None:
        from gasser.features.walks import Walks

        size = _NARROW if large else _USUAL
        view = View(graph, torch.ones_like(graph.weights))
        self.walks = Walks(graph, reach)
        self._large, self._two_kinds = large, kinds is not None
        self._degrees = torch.from_numpy(self.walks.degrees).to(graph.device)
        # Of a pair's ends, the one of the first kind comes first, or else the one of lower degree.
        self._order = self._degrees if kinds is None else kinds.to(graph.device)
        self._ends = _node_columns(view, self._degrees)
        self._place, values = _place(view, size)
        self._signs = values.sign()
        self._filters = _filters(values)
        self._lengths = (self._place.square() @ self._filters.abs()).sqrt().clamp_min(1e-20)
        self._own = own
        lengths = own.norm(dim=1, keepdim=True).clamp_min(1e-10)
        self._own_ends = torch.cat([lengths, own[:, :_OWN_COLUMNS].asinh()], 1)
        self._smooth = normalize(smoothed(view, own, size.steps, _RESTART)) if own.shape[1] else own

    def groups(self, pairs: Tensor) -> dict[str, Tensor]:
        """For pairs (k, 2), groups of columns (k, width), named in a user's words. Counts are on a log scale."""
        first, second = pairs.to(self._degrees.device).sort(1).values.T
        swapped = self._order[first] > self._order[second]
        first, second = first.where(~swapped, second), second.where(~swapped, first)
        groups = {"degrees": torch.cat([_of(self._ends, first), _of(self._ends, second)], 1)}
        groups |= self._paths(first, second) | self._places(first, second)
        return groups | self._features(first, second) if self._own.shape[1] else groups

    def searches(self) -> list[tuple[Tensor, Tensor]]:
        """Rows, and weights for their columns, under which a pair with a large product may well be an edge.

        A large graph affords one search.
        """
        by_place = self._place, self._signs
        by_features = self._smooth, self._smooth.new_ones(self._smooth.shape[1])
        if not self._smooth.shape[1]:
            return [by_place]
        if self._large:
            return [by_place if self._two_kinds else by_features]
        return [by_place, by_features]

    def _paths(self, first: Tensor, second: Tensor) -> dict[str, Tensor]:
        ends = first.cpu().numpy(), second.cpu().numpy()
        shared = torch.from_numpy(self.walks.shared_neighbours(*ends)).to(first.device)
        groups = {"shared neighbours": (shared * shared.new_tensor([1, 3, 30])).log1p()}
        if self._two_kinds or not self._large:  # these cost most, and within a kind they add little
            three = torch.from_numpy(self.walks.three_steps(*ends)).to(first.device)[:, None]
            roots = (self._degrees[first] * self._degrees[second]).sqrt()[:, None]
            groups["paths of three steps"] = torch.cat([1000 * three, 100 * three * roots], 1).log1p()
        return groups

    def _places(self, first: Tensor, second: Tensor) -> dict[str, Tensor]:
        dots = _of(self._place, first).mul_(_of(self._place, second)) @ self._filters
        cosines = dots / (_of(self._lengths, first) * _of(self._lengths, second))
        return {"place": torch.cat([cosines, (dots[:, :2] * len(self._place)).asinh()], 1)}

    def _features(self, first: Tensor, second: Tensor) -> dict[str, Tensor]:
        one, other = _of(self._own_ends, first), _of(self._own_ends, second)
        squared_distance = _of(self._own, first).sub_(_of(self._own, second)).square_().sum(1, keepdim=True)
        lengths = one[:, :1], other[:, :1]
        dot = (lengths[0].square() + lengths[1].square() - squared_distance) / 2
        cosine = (dot / (lengths[0] * lengths[1])).clamp_(-1, 1)
        own = torch.cat([cosine, squared_distance.add_(1e-6).log_() / 2, one[:, 1:], other[:, 1:]], 1)
        smooth = _of(self._smooth, first).mul_(_of(self._smooth, second)).sum(1, keepdim=True)
        return {"own features": own, "smoothed features": smooth}


def _of(rows: Tensor, nodes: Tensor) -> Tensor:
    return rows.index_select(0, nodes)


def _node_columns(view: View, degrees: Tensor) -> Tensor:
    """Log degree, its mean over the neighbours, and the log of the summed weights."""
    own = degrees.log1p()[:, None]
    near = (view.matrix(self_loops=False) @ own) * reciprocal(degrees)[:, None]
    return torch.cat([own, near, view.graph.degrees.log1p()[:, None]], 1)


def _place(view: View, size: _Size) -> tuple[Tensor, Tensor]:
    """The normalised adjacency's eigenvectors times their values, and those values, from the largest magnitude down."""
    basis, rows = leading_subspace(view, size.width, size.iterations)
    values, axes = torch.linalg.eigh(product(basis.T, rows))
    order = values.abs().argsort(descending=True, stable=True)
    return product(rows, axes[:, order]), values[order]


def _filters(values: Tensor) -> Tensor:
    """(width, 4): all the eigenvectors and their first quarter, signed; then those of either sign alone.

    A negative eigenvalue says that unlike nodes are linked, as users are to items.
    """
    first_quarter = torch.arange(len(values), device=values.device) < len(values) // 4
    return torch.stack([values.sign(), values.sign() * first_quarter, (values > 0).float(), (values < 0).float()], 1)
