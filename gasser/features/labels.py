"""The known labels around a node. No node sees its own."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gasser.features.base import LARGE, Block, Inputs
from gasser.features.neighbours import neighbour_mean
from gasser.features.smooth import smoothed
from gasser.features.structural import node_ranks
from gasser.graph import Graph
from gasser.support.sparse import reciprocal

_FOLDS = 10
_LARGE_FOLDS = 3
_SHRINKAGE = 0.1  # the weight of the overall mean in a node's own, as a share of the labels that a typical node sees


class Labels(Block):
    """The mean known label one step away, two steps away and smoothed over many, each less the mean of all."""

    uses_labels = True
    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None and graph.num_edges > 0

    def transform(self, inputs: Inputs) -> Tensor:
        mean = neighbour_mean(inputs.view)
        steps = 3 if inputs.graph.num_nodes > LARGE else 10

        def spread(columns: Tensor) -> list[Tensor]:
            near = mean @ columns
            return [near, mean @ near, smoothed(inputs.view, near, steps, restart=0.1)]

        return cross_fitted(inputs, spread)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return inputs.graph.weights.new_ones(())


def cross_fitted(inputs: Inputs, spread: Callable[[Tensor], list[Tensor]]) -> Tensor:
    """The known labels' mean under each of `spread`'s linear maps, side by side.

    A labelled node sees the labels outside its own fold, and any other node sees them all.
    """
    known, graph = inputs.known, inputs.graph
    assert known is not None
    labelled = ~known.isnan().all(1)
    count = _LARGE_FOLDS if graph.num_nodes > LARGE else _FOLDS
    drawn = torch.from_numpy(np.random.default_rng(0).integers(count, size=graph.num_nodes))
    folds = drawn.to(known.device)[node_ranks(graph)]
    columns = torch.cat(_means(known, labelled, spread), 1)
    for fold in range(count):
        hidden = labelled & (folds == fold)
        means = _means(known, labelled & ~hidden, spread)
        columns[hidden] = torch.cat([part[hidden] for part in means], 1)
    return columns


def _means(known: Tensor, visible: Tensor, spread: Callable[[Tensor], list[Tensor]]) -> list[Tensor]:
    """The centred mean of the `visible` nodes' labels under each map. A gap counts as that label's mean."""
    labels = known.masked_fill(~visible[:, None], torch.nan)
    centred = (labels - labels.nanmean(0)).nan_to_num_()
    if not ((labels == 0) | (labels == 1) | labels.isnan()).all():  # numbers, whose unit must not matter
        centred *= reciprocal(centred.square().sum(0) / visible.sum(), 0.5)
    means = []
    for sums in spread(torch.cat([centred, visible[:, None].float()], 1)):  # the last column counts the labels
        counts = sums[:, -1:]
        means.append(sums[:, :-1] / (counts + _SHRINKAGE * counts.mean()).clamp_min(1e-20))
    return means
