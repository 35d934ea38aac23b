"""How large a node is, in edges and in features, and how large its neighbours are."""

import torch
from torch import Tensor

from gasser.features.base import Block, Inputs, quantile_ranks
from gasser.features.neighbours import neighbour_mean
from gasser.support.sparse import entries_per_row, reciprocal
from gasser.view import View

_QUANTILES = 8


class Profile(Block):
    """Log degrees and the log count of set features, with their means one and two steps away.

    Each is spread over ramps between its quantiles, so that a linear head can follow any curve in it.
    """

    directed: Tensor  # whether it measures in- and out-degrees too
    quantiles: Tensor  # (measures, 8)

    def is_local(self, inputs: Inputs) -> bool:
        return False

    def fit(self, inputs: Inputs) -> None:
        graph = inputs.graph
        self.directed = torch.tensor(graph.directed, device=graph.device)
        measures = self._measures(inputs.view).sort(0).values
        ranks = quantile_ranks(graph.num_nodes, _QUANTILES, graph.device)
        self.quantiles = measures[ranks].T.contiguous()

    def transform(self, inputs: Inputs) -> Tensor:
        starts, widths = self.quantiles[:, :-1], self.quantiles.diff()
        # Between equal quantiles there is no ramp, only rounding error.
        slopes = reciprocal(widths.where(widths > 1e-4, 0))
        ramps = (self._measures(inputs.view)[:, :, None] - starts).mul_(slopes)
        return ramps.clamp_(0, 1).flatten(1)

    def _measures(self, view: View) -> Tensor:
        degrees = view.matrix(self_loops=False).row_sums()
        set_features = entries_per_row(view.graph.features)
        sizes = [degrees, set_features.float()]
        if self.directed:
            for outgoing in (True, False):
                neighbours = view.directed_mean(outgoing)
                sizes.append(neighbours.with_values(neighbours.values.sign()).row_sums())
        own = torch.stack(sizes, 1).log1p()
        mean = neighbour_mean(view)
        one_step = mean @ own
        return torch.cat([own, one_step, mean @ one_step], 1)
