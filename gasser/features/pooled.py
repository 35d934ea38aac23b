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
from gasser.support import colours

_MOST_COUNTED = 512  # features that are summed over a graph
_MOST_MEASURES = 32  # features whose spread is described too


class _Pooled(Block):
    """Standardised statistics of each graph. They are summed in float64, so that the nodes' order leaves no trace."""

    means: Tensor
    factors: Tensor  # 1 / deviation, or 0 for a constant column

    def statistics(self, graph: Graph) -> np.ndarray:
        raise NotImplementedError

    def fit(self, inputs: Inputs) -> None:
        rows = torch.from_numpy(self.statistics(inputs.graph)).float()
        deviations, self.means = torch.std_mean(rows, 0, correction=0)
        self.factors = torch.where(deviations > 1e-5, 1 / deviations, 0)

    def transform(self, inputs: Inputs) -> Tensor:
        rows = torch.from_numpy(self.statistics(inputs.graph)).float()
        return rows.sub_(self.means.cpu()).mul_(self.factors.cpu()).clamp_(-8, 8).to(inputs.graph.device)

    def typical_length(self, inputs: Inputs, name: str) -> Tensor:
        return self.factors.count_nonzero().clamp_min(1).sqrt().to(inputs.graph.device)


class Shape(_Pooled):
    """A graph's size, components and cycles, and how its nodes' degrees and clustering are spread."""

    reads_features = False

    def fit(self, inputs: Inputs) -> None:
        self.weighted = (inputs.graph.weights != 1).any()
        super().fit(inputs)

    def statistics(self, graph: Graph) -> np.ndarray:
        sizes, starts = _sizes_and_starts(graph)
        adjacency = colours.adjacency_of(graph.edges, graph.num_nodes).astype(np.float64)
        degrees = adjacency.sum(1)
        _, components = connected_components(adjacency, directed=False)
        component_sizes = np.bincount(components)[components]
        edges = np.add.reduceat(degrees, starts) / 2
        num_components = np.add.reduceat(1 / component_sizes, starts).round()
        cycles = edges - sizes + num_components
        counts = np.log1p([sizes, edges, num_components, cycles])
        shares = [np.maximum.reduceat(component_sizes, starts) / sizes, edges / sizes, edges / sizes**2]
        shares += [np.add.reduceat(degrees == degree, starts) / sizes for degree in range(5)]
        measures = [np.log1p(degrees), clustering(graph).cpu().double().numpy()]
        if self.weighted:
            measures.append(graph.degrees.cpu().double().log1p().numpy())
        return np.column_stack([*counts, *shares, *_spreads(measures, graph)])


class Composition(_Pooled):
    """The mean and the sum of each feature over a graph's nodes, and how its measurements are spread."""

    def fit(self, inputs: Inputs) -> None:
        features = colours.as_csr(inputs.graph.features)
        nonzeros = np.bincount(features.indices, minlength=features.shape[1])
        fullest = np.argsort(-nonzeros, kind="stable")
        is_measure = ~categorical_columns(features)
        self.counted = torch.from_numpy(np.sort(fullest[:_MOST_COUNTED]))
        self.measures = torch.from_numpy(fullest[is_measure[fullest]][:_MOST_MEASURES])
        super().fit(inputs)

    def statistics(self, graph: Graph) -> np.ndarray:
        sizes, starts = _sizes_and_starts(graph)
        features, n = colours.as_csr(graph.features), graph.num_nodes
        summing = csr_array((np.ones(n), np.arange(n), np.append(starts, n)))
        sums = (summing @ features)[:, self.counted.cpu().numpy()].toarray()
        measures = features[:, self.measures.cpu().numpy()].toarray().T
        return np.column_stack([sums / sizes[:, None], np.arcsinh(sums), *_spreads(list(measures), graph)])


def _sizes_and_starts(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's size, and its first node in the union."""
    assert graph.members is not None
    return graph.members.sizes.cpu().numpy(), graph.members.pointers[:-1].cpu().numpy()


def _spreads(measures: list[np.ndarray], graph: Graph) -> list[np.ndarray]:
    """Each graph's mean, deviation, maximum and minimum: of each measure, and of its means one and two steps away."""
    sizes, starts = _sizes_and_starts(graph)
    adjacency = colours.adjacency_of(graph.edges, graph.num_nodes).astype(np.float64)
    degrees = adjacency.sum(1).clip(1)
    columns = []
    for measure in measures:
        own = measure.astype(np.float64)
        near = adjacency @ own / degrees
        for values in (own, near, adjacency @ near / degrees):
            means = np.add.reduceat(values, starts) / sizes
            deviations = np.sqrt(np.add.reduceat((values - means.repeat(sizes)) ** 2, starts) / sizes)
            columns += [means, deviations, np.maximum.reduceat(values, starts), np.minimum.reduceat(values, starts)]
    return columns
