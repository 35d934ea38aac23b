"""The MCGL paper's toy graphs, as data for figures. Each has 60 nodes in two classes, and 2-D points as features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gasser import checks
from gasser.features.smooth import smoothed
from gasser.frameworks.mcgl import Walker
from gasser.graph import Graph
from gasser.support.runtime import CPU
from gasser.support.sampling import PairSpace
from gasser.support.seeds import global_stream, numpy_stream
from gasser.view import View

_CLASS_SIZE = 30
_LABELS = np.repeat([0, 1], _CLASS_SIZE)
_CENTRES = np.array([[-1.0, -1.0], [1.0, 1.0]])[_LABELS]  # (60, 2): the mean of each node's class
_WIDE_DEVIATION = 1.85  # a standard deviation at which the two classes overlap
_CLEAN_EDGES = 120
_WALKS_PER_TRAIN_NODE = 200


@dataclass(kw_only=True)
class CleanGraphs:
    """Three graphs with no edge between classes, to compare one graph convolution with labelling by random walks."""

    seed: int = 0

    def __call__(self) -> dict[str, Any]:
        rng = numpy_stream(self.seed, "toys")
        radii = np.sqrt(1 + _LABELS + rng.random(len(_LABELS)))
        angles = rng.uniform(0, math.tau, len(_LABELS))
        rings = radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        overlapping = rng.normal(_CENTRES, _WIDE_DEVIATION)
        graphs = {
            "rings": self._figure_data(rings, _one_edge_each(rng), _train_nodes(0.15, rng), radius=math.sqrt(2)),
            "large variance": self._figure_data(overlapping, _one_edge_each(rng), _train_nodes(0.15, rng)),
            "communities": self._figure_data(*_communities(rng)),
        }
        return {"graphs": graphs}

    def _figure_data(
        self, points: np.ndarray, edges: np.ndarray, train: np.ndarray, radius: float | None = None
    ) -> dict[str, Any]:
        """One graph's data for the figure. The true class boundary is a circle of `radius`, or y = -x if it is None."""
        graph = _graph(points, edges)
        starts = torch.from_numpy(train).repeat_interleave(_WALKS_PER_TRAIN_NODE)
        with global_stream(self.seed, "walks", CPU):
            ends = Walker(View(graph)).walk(starts, steps=2).numpy()
        walked_labels = np.full(len(_LABELS), -1)  # -1 where no walk ends
        walked_labels[ends] = _LABELS[starts.numpy()]
        return _graph_data(graph) | {
            "train": train.tolist(),
            "convolved": _smoothed(graph, 1),
            "walked_labels": walked_labels.tolist(),
            "radius": radius,
        }


@dataclass(kw_only=True)
class Smoothing:
    """Figure 6: repeated convolution on a clean graph, and on one where `noise_rate` of the edges join the classes."""

    noise_rate: float = 0.3
    depths: Sequence[int] = (0, 1, 2, 10)
    seed: int = 0

    def __post_init__(self) -> None:
        checks.number("noise_rate", self.noise_rate, 0, 0.8)
        checks.indexes("depths", self.depths)

    def __call__(self) -> dict[str, Any]:
        rng = numpy_stream(self.seed, "toys")
        points = rng.normal(_CENTRES, _WIDE_DEVIATION)
        num_noisy_edges = round(_CLEAN_EDGES * self.noise_rate / (1 - self.noise_rate))
        intra_class_edges = PairSpace.within_classes(_LABELS).sample(_CLEAN_EDGES, rng)
        inter_class_edges = PairSpace.across_classes(_LABELS).sample(num_noisy_edges, rng)
        clean = _graph(points, intra_class_edges)
        noisy = _graph(points, np.concatenate([intra_class_edges, inter_class_edges], axis=1))
        return {"graphs": {"clean": self._figure_data(clean), "noisy": self._figure_data(noisy)}}

    def _figure_data(self, graph: Graph) -> dict[str, Any]:
        return _graph_data(graph) | {"smoothed": {str(depth): _smoothed(graph, depth) for depth in self.depths}}


def _graph(points: np.ndarray, edges: np.ndarray) -> Graph:
    return Graph.build(torch.from_numpy(points), torch.from_numpy(edges))


def _graph_data(graph: Graph) -> dict[str, Any]:
    return {"points": _smoothed(graph, 0), "labels": _LABELS.tolist(), "edges": graph.edges.T.tolist()}


def _smoothed(graph: Graph, depth: int) -> list[list[float]]:
    return smoothed(View(graph), graph.features.to_dense(), depth, restart=0).tolist()


def _one_edge_each(rng: np.random.Generator) -> np.ndarray:
    """Joins each node to a random other node of its class."""
    nodes = np.arange(len(_LABELS))
    offsets_in_class = (nodes + rng.integers(1, _CLASS_SIZE, len(nodes))) % _CLASS_SIZE
    return np.stack([nodes, _LABELS * _CLASS_SIZE + offsets_in_class])


def _train_nodes(share: float, rng: np.random.Generator, weights: np.ndarray | float = 1) -> np.ndarray:
    """Samples the share `share` of the nodes without replacement, by `weights`, and half from each class."""
    count = round(share * len(_LABELS))
    keys = rng.exponential(size=len(_LABELS)) / weights  # the nodes with the smallest keys are a weighted sample
    class_0_order, class_1_order = keys.reshape(2, -1).argsort(1)
    return np.concatenate([class_0_order[: count // 2], _CLASS_SIZE + class_1_order[: count - count // 2]])


def _communities(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, edges and train nodes. Each class has five communities: a core and four outer quadrants."""
    offsets = rng.standard_normal(_CENTRES.shape)
    is_core = np.linalg.norm(offsets, axis=1) < 0.7
    quadrant = np.where(offsets[:, 0] > 0, 1, 0) + np.where(offsets[:, 1] > 0, 2, 0)
    community = 5 * _LABELS + np.where(is_core, 4, quadrant)
    is_same_community = community[:, None] == community
    adjacency = is_same_community & (rng.random(is_same_community.shape) < 0.3)
    edges = np.argwhere(np.triu(adjacency, 1)).T
    train_nodes = _train_nodes(0.2, rng, weights=np.where(is_core, 12, 1))  # most train nodes are in a core
    return _CENTRES + offsets, edges, train_nodes
