"""Features from the known labels of a node's neighbourhood. Cross-fitting keeps a node's own label out of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gasser.features.base import LARGE_GRAPH_NODES, Block, Inputs
from gasser.features.neighbours import neighbour_mean
from gasser.features.smooth import smoothed
from gasser.features.structural import node_ranks
from gasser.graph import Graph
from gasser.support.sparse import reciprocal

# Maps (n, k) columns to a list of linear aggregates of them over each node's neighbourhood, each (n, k).
Propagate = Callable[[Tensor], list[Tensor]]

_FOLDS = 10
_LARGE_GRAPH_FOLDS = 3
_PAGERANK_STEPS = 10
_LARGE_GRAPH_PAGERANK_STEPS = 3
_RESTART = 0.1  # of personalised PageRank
_PSEUDO_COUNT_SHARE = 0.1  # the pseudo-count of additive smoothing, relative to the average count


class Labels(Block):
    """The mean of the centred known labels over one hop, over two hops, and under personalised PageRank."""

    uses_labels = True
    reads_features = False

    def applies_to(self, graph: Graph) -> bool:
        return graph.members is None and graph.num_edges > 0

    def transform(self, inputs: Inputs) -> Tensor:
        averaging = neighbour_mean(inputs.view)
        steps = _LARGE_GRAPH_PAGERANK_STEPS if inputs.graph.num_nodes > LARGE_GRAPH_NODES else _PAGERANK_STEPS

        def propagate(columns: Tensor) -> list[Tensor]:
            one_hop = averaging @ columns
            return [one_hop, averaging @ one_hop, smoothed(inputs.view, one_hop, steps, _RESTART)]

        return cross_fitted(inputs, propagate)

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        """A constant, since there are no labels yet when the blocks are fitted."""
        return inputs.graph.weights.new_ones(())


def cross_fitted(inputs: Inputs, propagate: Propagate) -> Tensor:
    """For each output of `propagate`, the weighted mean of the known labels around each node. They are concatenated.

    A labelled node's row uses only the labels outside its fold. An unlabelled node's row uses all of them.
    """
    labels, graph = inputs.labels, inputs.graph
    assert labels is not None
    is_labelled = ~labels.isnan().all(1)
    num_folds = _LARGE_GRAPH_FOLDS if graph.num_nodes > LARGE_GRAPH_NODES else _FOLDS
    fold_of_rank = torch.from_numpy(np.random.default_rng(0).integers(num_folds, size=graph.num_nodes))
    folds = fold_of_rank.to(labels.device)[node_ranks(graph)]  # by id, so that reordering the nodes changes no fold
    columns = torch.cat(_label_means(labels, is_labelled, propagate), 1)
    for fold in range(num_folds):
        is_hidden = is_labelled & (folds == fold)
        means = _label_means(labels, is_labelled & ~is_hidden, propagate)
        columns[is_hidden] = torch.cat([mean[is_hidden] for mean in means], 1)
    return columns


def _label_means(labels: Tensor, is_visible: Tensor, propagate: Propagate) -> list[Tensor]:
    """The mean of the visible nodes' centred labels under each aggregate. A missing value is imputed by the mean."""
    labels = labels.masked_fill(~is_visible[:, None], torch.nan)
    centred = (labels - labels.nanmean(0)).nan_to_num_()
    is_binary = ((labels == 0) | (labels == 1) | labels.isnan()).all()
    if not is_binary:  # regression targets are standardised, so that their unit does not matter
        variances = centred.square().sum(0) / is_visible.sum()
        centred *= reciprocal(variances, power=0.5)
    with_indicator = torch.cat([centred, is_visible[:, None].float()], 1)  # the last column counts the labels
    means = []
    for sums in propagate(with_indicator):
        label_sums, counts = sums[:, :-1], sums[:, -1:]
        # Additive smoothing pulls a node with few labelled neighbours towards 0, the global mean after centring.
        pseudo_count = _PSEUDO_COUNT_SHARE * counts.mean()
        means.append(label_sums / (counts + pseudo_count).clamp_min(1e-20))
    return means
