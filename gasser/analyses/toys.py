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
_RING_BOUNDARY = math.sqrt(2)  # the radius between the two rings
_TRAIN_SHARE = 0.15
_CLEAN_EDGES = 120
_WALKS_PER_TRAIN_NODE = 200


@dataclass(kw_only=True)
class CleanGraphs:
    """Three graphs with no edge between classes, to compare one graph convolution with labelling by random walks."""

    seed: int = 0

    def __call__(self) -> dict[str, Any]:
        rng = numpy_stream(self.seed, "toys")
        rings = _points_in_rings(rng)
        overlapping = rng.normal(_CENTRES, _WIDE_DEVIATION)
        graphs = {
            "rings": self._figure_data(rings, _one_edge_each(rng), _train_nodes(rng), radius=_RING_BOUNDARY),
            "large variance": self._figure_data(overlapping, _one_edge_each(rng), _train_nodes(rng)),
        }
        points, edges, train_nodes = _communities(rng)
        graphs["communities"] = self._figure_data(points, edges, train_nodes)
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
            "convolved": _convolved(graph, depth=1),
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
        return _graph_data(graph) | {"smoothed": {str(depth): _convolved(graph, depth) for depth in self.depths}}


def _graph(points: np.ndarray, edges: np.ndarray) -> Graph:
    return Graph.build(torch.from_numpy(points), torch.from_numpy(edges))


def _graph_data(graph: Graph) -> dict[str, Any]:
    return {"points": graph.features.to_dense().tolist(), "labels": _LABELS.tolist(), "edges": graph.edges.T.tolist()}


def _convolved(graph: Graph, depth: int) -> list[list[float]]:
    """The points after `depth` graph convolutions, also called smoothing steps."""
    return smoothed(View(graph), graph.features.to_dense(), depth, restart=0).tolist()


def _points_in_rings(rng: np.random.Generator) -> np.ndarray:
    """Uniform points in two rings: the squared radius is in [1, 2) for class 0, and in [2, 3) for class 1."""
    inner_squared_radii = np.where(_LABELS == 0, 1, 2)
    radii = np.sqrt(inner_squared_radii + rng.random(len(_LABELS)))
    angles = rng.uniform(0, math.tau, len(_LABELS))
    return radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _one_edge_each(rng: np.random.Generator) -> np.ndarray:
    """Joins each node to a random other node of its class."""
    nodes = np.arange(len(_LABELS))
    shifts = rng.integers(1, _CLASS_SIZE, len(nodes))  # never 0, so there are no self-loops
    offsets_in_class = (nodes + shifts) % _CLASS_SIZE
    return np.stack([nodes, _LABELS * _CLASS_SIZE + offsets_in_class])


def _train_nodes(rng: np.random.Generator, share: float = _TRAIN_SHARE, weights: np.ndarray | float = 1) -> np.ndarray:
    """Samples `share` of the nodes, half from each class, without replacement and in proportion to `weights`."""
    num_train = round(share * len(_LABELS))
    class_counts = [num_train // 2, num_train - num_train // 2]
    # Efraimidis and Spirakis (2006): the k smallest of Exponential(1) / weight are a weighted sample of size k.
    sort_keys = rng.exponential(size=len(_LABELS)) / weights
    samples = []
    for label, count in enumerate(class_counts):
        nodes = np.flatnonzero(label == _LABELS)
        order = sort_keys[nodes].argsort()
        samples.append(nodes[order[:count]])
    return np.concatenate(samples)


def _communities(
    rng: np.random.Generator, core_radius: float = 0.7, edge_probability: float = 0.3, core_weight: float = 12
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, edges and train nodes. Each class has five communities: a core and four outer quadrants.

    Edges lie only within a community. A node in a core has `core_weight` times the weight when train nodes are drawn.
    """
    offsets = rng.standard_normal(_CENTRES.shape)
    is_core = np.linalg.norm(offsets, axis=1) < core_radius
    quadrant = np.where(offsets[:, 0] > 0, 1, 0) + np.where(offsets[:, 1] > 0, 2, 0)  # 0 to 3
    region = np.where(is_core, -1, quadrant)  # -1 for the core
    is_same_community = (_LABELS[:, None] == _LABELS) & (region[:, None] == region)
    adjacency = is_same_community & (rng.random(is_same_community.shape) < edge_probability)
    edges = np.argwhere(np.triu(adjacency, 1)).T
    train_nodes = _train_nodes(rng, share=0.2, weights=np.where(is_core, core_weight, 1))
    return _CENTRES + offsets, edges, train_nodes
