"""Blocks for tabular features: a quantile transform of each column, and aggregates of it over the neighbours."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gasser.features.base import Block, Inputs, max_block_width, quantile_indices
from gasser.features.neighbours import neighbour_mean
from gasser.features.own import as_words
from gasser.features.smooth import smoothed
from gasser.graph import Graph
from gasser.support.scaling import dense_columns
from gasser.support.sparse import Layout

_NUM_QUANTILES = 1000
_CLIP = 2.5  # standard deviations


class QuantileTransform(Block):
    """Maps each column to a normal distribution by its quantiles, so that neither skew nor outliers matter."""

    places: Tensor  # (k,): the indices of the features that it transforms; stored models use this name as a key
    quantiles: Tensor  # (k, 1000)

    def applies_to(self, graph: Graph) -> bool:
        return bool(_tabular_columns(graph))

    def is_transductive(self, inputs: Inputs) -> bool:
        # The base class returns True on a featureless graph, whose structural features are specific to its edges.
        # This block never uses those features: their number exceeds `max_block_width` (see `_tabular_columns`).
        return False

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        self.places = torch.tensor(_tabular_columns(graph), device=graph.device)
        indices = quantile_indices(graph.num_nodes, _NUM_QUANTILES, graph.device)
        sorted_values = dense_columns(graph.features, self.places).T.sort().values  # (k, n)
        self.quantiles = sorted_values[:, indices].contiguous()

    def transform(self, inputs: Inputs) -> Tensor:
        values = dense_columns(inputs.graph.features, self.places).T.contiguous()
        num_below = torch.searchsorted(self.quantiles, values, out_int32=True)
        num_at_most = torch.searchsorted(self.quantiles, values, out_int32=True, right=True)
        cdf = (num_below + num_at_most).T / (2 * _NUM_QUANTILES)  # tied values get their mid-rank
        return torch.special.ndtri(cdf).clamp_(-_CLIP, _CLIP).contiguous()


class NeighbourhoodMeans(Block):
    """The block `source`, averaged over one hop, averaged over two hops, and smoothed by personalised PageRank."""

    def __init__(self, source: str) -> None:
        self.reads = [source]

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])
        averaging = neighbour_mean(inputs.view)
        one_hop = averaging @ columns
        return torch.cat([one_hop, averaging @ one_hop, smoothed(inputs.view, columns, steps=10, restart=0.1)], 1)


class NeighbourMaxMinSum(Block):
    """The maximum, minimum and arcsinh(sum) of the block `source` over the neighbours. Isolated nodes get zeros."""

    def __init__(self, source: str) -> None:
        self.reads = [source]

    def transform(self, inputs: Inputs) -> Tensor:
        columns = inputs.columns(self.reads[0])
        adjacency = inputs.view.matrix(self_loops=False)
        is_edge = adjacency.values > 0
        layout = Layout(adjacency.layout.rows[is_edge], adjacency.layout.columns[is_edge], adjacency.shape)
        # `embedding_bag` takes the maximum over each row's neighbours, and min(x) = -max(-x).
        both_signs = torch.cat([columns, -columns], 1)
        maxima = embedding_bag(layout.columns, both_signs, layout.pointers, mode="max", include_last_offset=True)
        highest, negated_lowest = maxima.chunk(2, 1)
        return torch.cat([highest, -negated_lowest, (adjacency @ columns).asinh()], 1)


def _tabular_columns(graph: Graph) -> list[int]:
    """The indices of the features that `QuantileTransform` transforms, at most `max_block_width` of them.

    Bag-of-words columns are never selected. Of the node's other features, it selects:

    1. all of them, if they fit in that width;
    2. otherwise the continuous columns of the user's table, if those fit;
    3. otherwise none.

    Any remaining width is filled with edge aggregates: counts, sums and means over each node's edges.
    """
    if graph.members is not None:
        return []
    features = graph.own_features  # without the edge aggregates, which follow them
    max_width = max_block_width(graph)
    text_ranges = graph.schema.get("texts", ())  # the bag-of-words features that encode a table's text columns
    is_all_bag_of_words = not text_ranges and as_words(features) is not None
    indices: list[int] = []
    if not is_all_bag_of_words:
        word_indices = {index for start, end in text_ranges for index in range(start, end)}
        indices = [index for index in range(features.shape[1]) if index not in word_indices]
    if len(indices) > max_width:
        continuous_indices = graph.schema.get("measures", [])  # the schema calls continuous columns "measures"
        indices = continuous_indices if len(continuous_indices) <= max_width else []
    aggregate_indices = range(features.shape[1], graph.num_features)
    return [*indices, *aggregate_indices][:max_width]
