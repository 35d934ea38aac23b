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
        if graph.is_featureless:
            return graph.activity
        return inputs.columns("own")[:, : _NARROW.width if self.large else None].contiguous()

    def describe(self, inputs: Inputs, kinds: Tensor | None) -> "Description":
        return Description(inputs.graph, self.transform(inputs), kinds, int(self.reach), bool(self.large))


class _Ends(NamedTuple):
    """What is known of some nodes, with a row for each."""

    degrees: Tensor
    place: Tensor
    place_lengths: Tensor  # under each filter
    own: Tensor
    own_length: Tensor
    own_start: Tensor  # the first few columns, tamed
    smooth: Tensor  # of length 1


class Description:
    """Of the pairs of one graph. A pair that is an edge of that graph would describe itself."""

    def __init__(self, graph: Graph, own: Tensor, kinds: Tensor | None, reach: int, large: bool) -> None:
        from gasser.features.walks import Walks

        self._is_narrow = large and kinds is None  # recommendations need all of place, and the paths of three steps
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
            smooth=normalize(smoothed(view, own, size.steps, _RESTART)) if own.shape[1] else own,
        )
        # In one table, since most of a large graph's time goes to fetching rows.
        self._table = torch.cat(nodes, 1)
        self._widths = [columns.shape[1] for columns in nodes]

    def groups(self, pairs: Tensor) -> dict[str, Tensor]:
        """For pairs (k, 2), groups of columns (k, width), named in a user's words. Counts are on a log scale."""
        one, other = pairs.to(self._degrees.device).T
        lower, higher = one.minimum(other), one.maximum(other)
        swapped = self._order[lower] > self._order[higher]
        nodes = lower.where(~swapped, higher), higher.where(~swapped, lower)
        first, second = (self._ends(self._table.index_select(0, end)) for end in nodes)
        groups = {"degrees": torch.cat([first.degrees, second.degrees], 1)}
        groups |= self._paths(*nodes) | self._places(first, second)
        return groups | _features(first, second) if first.own.shape[1] else groups

    def searches(self) -> list[tuple[Tensor, Tensor]]:
        """Rows, and weights for their columns, under which a pair with a large product may well be an edge."""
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
        groups = {"shared neighbours": (shared * shared.new_tensor([1, 3, 30])).log1p()}
        if not self._is_narrow:  # these cost most, and within a kind they add little
            three = torch.from_numpy(self.walks.three_steps(*ends)).to(first.device)[:, None]
            roots = (self._degrees[first] * self._degrees[second]).sqrt()[:, None]
            groups["paths of three steps"] = torch.cat([1000 * three, 100 * three * roots], 1).log1p()
        return groups

    def _places(self, first: _Ends, second: _Ends) -> dict[str, Tensor]:
        dots = (first.place * second.place) @ self._filters
        cosines = dots / (first.place_lengths * second.place_lengths)
        return {"place": torch.cat([cosines, (dots[:, :2] * len(self._table)).asinh()], 1)}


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
