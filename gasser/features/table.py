"""A narrow table's columns, each kept apart, and what a node's neighbours have in them."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gasser.features.base import Block, Inputs, narrow_width, quantile_ranks
from gasser.features.neighbours import neighbour_mean
from gasser.features.own import as_words
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.scaling import dense_columns
from gasser.support.sparse import Layout

_QUANTILES = 1000
_CLIP = 2.5  # standard deviations


class Columns(Block):
    """Maps each column to a normal distribution by its quantiles, so that neither skew nor outliers matter."""

    places: Tensor  # (k,): which features it takes
    quantiles: Tensor  # (k, 1000)

    def applies_to(self, graph: Graph) -> bool:
        return bool(_narrow_table(graph))

    def is_local(self, inputs: Inputs) -> bool:
        """It never takes structural features, which are too many for a narrow table."""
        return False

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        self.places = torch.tensor(_narrow_table(graph), device=graph.device)
        ranks = quantile_ranks(graph.num_nodes, _QUANTILES, graph.device)
        self.quantiles = dense_columns(graph.features, self.places).T.sort().values[:, ranks].contiguous()

    def transform(self, inputs: Inputs) -> Tensor:
        values = dense_columns(inputs.graph.features, self.places).T.contiguous()
        below = torch.searchsorted(self.quantiles, values, out_int32=True)
        up_to = torch.searchsorted(self.quantiles, values, out_int32=True, right=True)
        shares = (below + up_to).T / (2 * _QUANTILES)  # equal values share their middle rank
        return torch.special.ndtri(shares).clamp_(-_CLIP, _CLIP).contiguous()


class Around(Block):
    """The block `of`: its mean one step away, its mean two steps away, and smoothed over ten."""

    def __init__(self, of: str) -> None:
        self.reads = [of]

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])
        mean = neighbour_mean(inputs.view)
        near = mean @ columns
        return torch.cat([near, mean @ near, smoothed(inputs.view, columns, steps=10, restart=0.1)], 1)


class Spread(Block):
    """The neighbours' maximum, minimum and sum, in the block `of`. A node with no edge has zeros."""

    def __init__(self, of: str) -> None:
        self.reads = [of]

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])
        edges = inputs.view.matrix(self_loops=False)
        is_edge = edges.values > 0
        layout = Layout(edges.layout.rows[is_edge], edges.layout.columns[is_edge], edges.shape)
        both_signs = torch.cat([columns, -columns], 1)
        maxima = embedding_bag(layout.columns, both_signs, layout.pointers, mode="max", include_last_offset=True)
        highest, negated_lowest = maxima.chunk(2, 1)
        return torch.cat([highest, -negated_lowest, (edges @ columns).asinh()], 1)


def _narrow_table(graph: Graph) -> list[int]:
    """Which features `Columns` takes: all that are not words, or only the measurements if those are too many.

    The nodes' activity follows them, as far as there is room.
    """
    if graph.members is not None:
        return []
    own = graph.own_features
    room = narrow_width(graph)
    texts = graph.schema.get("texts", ())
    places: list[int] = []
    if texts or as_words(own) is None:
        words = {place for start, end in texts for place in range(start, end)}
        places = [place for place in range(own.shape[1]) if place not in words]
    if len(places) > room:
        measures = graph.schema.get("measures", [])
        places = measures if len(measures) <= room else []
    activity = range(own.shape[1], graph.num_features)
    return [*places, *activity][:room]
