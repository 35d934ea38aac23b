"""A node's degree profile: its degree and its number of nonzero features, and those of its neighbours."""

import torch
from torch import Tensor

from gasser.features.base import Block, Inputs, quantile_indices
from gasser.features.neighbours import neighbour_mean
from gasser.support.sparse import entries_per_row, reciprocal
from gasser.view import View

_NUM_QUANTILES = 8
_MIN_INTERVAL_WIDTH = 1e-4


class Profile(Block):
    """Log degrees and the log count of nonzero features, with their means over one and two hops.

    Each statistic gets a piecewise linear encoding: a column for each interval between its quantiles, which rises from
    0 to 1 across the interval. A linear head can then fit a non-linear function of it.
    """

    directed: Tensor  # bool: whether in- and out-degrees are included
    quantiles: Tensor  # (statistics, 8)

    def is_transductive(self, inputs: Inputs) -> bool:
        return False

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        self.directed = torch.tensor(graph.directed, device=graph.device)
        statistics = self._statistics(inputs.view).sort(0).values
        indices = quantile_indices(graph.num_nodes, _NUM_QUANTILES, graph.device)
        self.quantiles = statistics[indices].T.contiguous()

    def transform(self, inputs: Inputs) -> Tensor:
        starts, widths = self.quantiles[:, :-1], self.quantiles.diff()
        # An interval whose width is only rounding error gets the slope 0.
        slopes = reciprocal(widths.where(widths > _MIN_INTERVAL_WIDTH, 0))
        ramps = (self._statistics(inputs.view)[:, :, None] - starts).mul_(slopes)
        return ramps.clamp_(0, 1).flatten(1)

    def _statistics(self, view: View) -> Tensor:
        degrees = view.matrix(self_loops=False).row_sums()
        nonzero_features = entries_per_row(view.graph.features)
        counts = [degrees, nonzero_features.float()]
        if self.directed:
            for outgoing in (True, False):
                averaging = view.directed_mean(outgoing)
                binary_adjacency = averaging.with_values(averaging.values.sign())
                counts.append(binary_adjacency.row_sums())  # the out-degree or the in-degree
        log_counts = torch.stack(counts, 1).log1p()
        averaging = neighbour_mean(view)
        one_hop = averaging @ log_counts
        return torch.cat([log_counts, one_hop, averaging @ one_hop], 1)
