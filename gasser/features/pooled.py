"""Blocks for a set of graphs, from statistics of their nodes."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gasser.features.base import Block, Inputs
from gasser.features.role import clustering
from gasser.features.subtrees import categorical_columns
from gasser.graph import Graph
from gasser.support.colours import adjacency_of, as_csr

_MAX_SUMMED = 512  # how many features are summed over a graph
_MAX_CONTINUOUS = 32  # how many continuous features also get `_pooled_statistics`
_CLIP = 8  # standard deviations
_MIN_DEVIATION = 1e-5  # a column that varies less than this counts as constant
_HISTOGRAM_DEGREES = (0, 1, 2, 3, 4)


class _Pooled(Block):
    """Standardised statistics of each graph. Sums use float64, so that the nodes' order does not affect them."""

    means: Tensor
    factors: Tensor  # 1 / standard deviation, or 0 for a constant column

    def statistics(self, graph: Graph) -> np.ndarray:
        raise NotImplementedError

    def fit(self, inputs: Inputs) -> None:
        rows = torch.from_numpy(self.statistics(inputs.graph)).float()
        deviations, self.means = torch.std_mean(rows, 0, correction=0)
        self.factors = torch.where(deviations > _MIN_DEVIATION, 1 / deviations, 0)

    def transform(self, inputs: Inputs) -> Tensor:
        rows = torch.from_numpy(self.statistics(inputs.graph)).float()
        rows.sub_(self.means.cpu()).mul_(self.factors.cpu())
        return rows.clamp_(-_CLIP, _CLIP).to(inputs.graph.device)

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        total_variance = self.factors.count_nonzero()  # each non-constant column has variance 1
        return total_variance.clamp_min(1).sqrt().to(inputs.graph.device)


class Shape(_Pooled):
    """A graph's numbers of nodes, edges, components and cycles, and statistics of its degrees and clustering."""

    reads_features = False

    weighted: Tensor  # bool: whether the weighted degrees are included

    def fit(self, inputs: Inputs) -> None:
        self.weighted = (inputs.graph.weights != 1).any()
        super().fit(inputs)

    def statistics(self, graph: Graph) -> np.ndarray:
        sizes, starts = _sizes_and_starts(graph)
        adjacency = adjacency_of(graph.edges, graph.num_nodes).astype(np.float64)
        degrees = adjacency.sum(1)
        num_edges = np.add.reduceat(degrees, starts) / 2
        num_components, largest_component_size = _component_statistics(adjacency, starts)
        num_independent_cycles = num_edges - sizes + num_components
        log_counts = np.log1p([sizes, num_edges, num_components, num_independent_cycles])
        ratios = [largest_component_size / sizes, num_edges / sizes, num_edges / sizes**2]
        degree_histogram = [np.add.reduceat(degrees == degree, starts) / sizes for degree in _HISTOGRAM_DEGREES]
        node_values = [np.log1p(degrees), clustering(graph).cpu().double().numpy()]
        if self.weighted:
            node_values.append(graph.degrees.cpu().double().log1p().numpy())
        return np.column_stack([*log_counts, *ratios, *degree_histogram, *_pooled_statistics(node_values, graph)])


class Composition(_Pooled):
    """The mean and the sum of each feature over a graph's nodes, and more statistics of the continuous ones."""

    # If there are too many features, the densest are used. Stored models use these two names as keys.
    counted: Tensor  # the indices of the features that are summed
    measures: Tensor  # the indices of the continuous features

    def fit(self, inputs: Inputs) -> None:
        features = as_csr(inputs.graph.features)
        nonzeros = np.bincount(features.indices, minlength=features.shape[1])
        densest_first = np.argsort(-nonzeros, kind="stable")
        is_continuous = ~categorical_columns(features)
        self.counted = torch.from_numpy(np.sort(densest_first[:_MAX_SUMMED]))
        continuous_densest_first = densest_first[is_continuous[densest_first]]
        self.measures = torch.from_numpy(continuous_densest_first[:_MAX_CONTINUOUS])
        super().fit(inputs)

    def statistics(self, graph: Graph) -> np.ndarray:
        sizes, starts = _sizes_and_starts(graph)
        features, n = as_csr(graph.features), graph.num_nodes
        # (graphs, n), in which row g has a 1 for each node of graph g.
        sum_pooling = csr_array((np.ones(n), np.arange(n), np.append(starts, n)))
        summed_columns, continuous_columns = self.counted.cpu().numpy(), self.measures.cpu().numpy()
        sums = (sum_pooling @ features)[:, summed_columns].toarray()
        continuous = features[:, continuous_columns].toarray().T
        log_sums = np.arcsinh(sums)  # a logarithm that also takes negative numbers
        return np.column_stack([sums / sizes[:, None], log_sums, *_pooled_statistics(list(continuous), graph)])


def _sizes_and_starts(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's number of nodes, and the index of its first node. `ufunc.reduceat(x, starts)` pools x by graph."""
    assert graph.members is not None
    return graph.members.sizes.cpu().numpy(), graph.members.pointers[:-1].cpu().numpy()


def _component_statistics(adjacency: csr_array, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's number of connected components, and the size of its largest."""
    _, component_of = connected_components(adjacency, directed=False)
    component_sizes = np.bincount(component_of)[component_of]  # for each node, the size of its component
    num_components = np.add.reduceat(1 / component_sizes, starts).round()  # each component's nodes sum to 1
    return num_components, np.maximum.reduceat(component_sizes, starts)


def _pooled_statistics(node_values: list[np.ndarray], graph: Graph) -> list[np.ndarray]:
    """Twelve (graphs,) columns for each (n,) array.

    The array is averaged over zero, one and two hops. Each of those three gives every graph a mean, a standard
    deviation, a maximum and a minimum.
    """
    sizes, starts = _sizes_and_starts(graph)
    adjacency = adjacency_of(graph.edges, graph.num_nodes).astype(np.float64)
    degrees = adjacency.sum(1).clip(1)
    columns = []
    for array in node_values:
        zero_hop = array.astype(np.float64)
        one_hop = adjacency @ zero_hop / degrees
        two_hop = adjacency @ one_hop / degrees
        for values in (zero_hop, one_hop, two_hop):
            means = np.add.reduceat(values, starts) / sizes
            deviations = np.sqrt(np.add.reduceat((values - means.repeat(sizes)) ** 2, starts) / sizes)
            columns += [means, deviations, np.maximum.reduceat(values, starts), np.minimum.reduceat(values, starts)]
    return columns
