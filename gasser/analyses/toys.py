"""The MCGL paper's 60-node graphs: two classes in the plane."""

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
_CENTRES = np.array([[-1.0, -1.0], [1.0, 1.0]])[_LABELS]
_WIDE_DEVIATION = 1.85  # of the Gaussians that overlap
_CLEAN_EDGES = 120
_WALKS = 200  # from each train node


@dataclass(kw_only=True)
class CleanGraphs:
    """Three graphs whose edges all stay within a class: as given, convolved once, and labelled by walks."""

    seed: int = 0

    def __call__(self) -> dict[str, Any]:
        rng = numpy_stream(self.seed, "toys")
        radii = np.sqrt(1 + _LABELS + rng.random(len(_LABELS)))
        angles = rng.uniform(0, math.tau, len(_LABELS))
        rings = radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        spread = rng.normal(_CENTRES, _WIDE_DEVIATION)
        graphs = {
            "rings": self._described(rings, _one_edge_each(rng), _train_nodes(0.15, rng), radius=math.sqrt(2)),
            "large variance": self._described(spread, _one_edge_each(rng), _train_nodes(0.15, rng)),
            "communities": self._described(*_communities(rng)),
        }
        return {"graphs": graphs}

    def _described(
        self, points: np.ndarray, edges: np.ndarray, train: np.ndarray, radius: float | None = None
    ) -> dict[str, Any]:
        """The true boundary is a circle of `radius`, or else the line y = -x."""
        graph = _graph(points, edges)
        roots = torch.from_numpy(train).repeat_interleave(_WALKS)
        with global_stream(self.seed, "walks", CPU):
            ends = Walker(View(graph)).walk(roots, steps=2).numpy()
        walked = np.full(len(_LABELS), -1)
        walked[ends] = _LABELS[roots.numpy()]
        return _drawable(graph) | {
            "train": train.tolist(),
            "convolved": _smoothed(graph, 1),
            "walked_labels": walked.tolist(),
            "radius": radius,
        }


@dataclass(kw_only=True)
class Smoothing:
    """Figure 6: repeated convolution on a clean graph, and with the share `noise_rate` of edges between classes."""

    noise_rate: float = 0.3
    depths: Sequence[int] = (0, 1, 2, 10)
    seed: int = 0

    def __post_init__(self) -> None:
        checks.number("noise_rate", self.noise_rate, 0, 0.8)
        checks.indexes("depths", self.depths)

    def __call__(self) -> dict[str, Any]:
        rng = numpy_stream(self.seed, "toys")
        points = rng.normal(_CENTRES, _WIDE_DEVIATION)
        noisy_edges = round(_CLEAN_EDGES * self.noise_rate / (1 - self.noise_rate))
        within = PairSpace.within_classes(_LABELS).sample(_CLEAN_EDGES, rng)
        between = PairSpace.across_classes(_LABELS).sample(noisy_edges, rng)
        clean = _graph(points, within)
        noisy = _graph(points, np.concatenate([within, between], axis=1))
        return {"graphs": {"clean": self._described(clean), "noisy": self._described(noisy)}}

    def _described(self, graph: Graph) -> dict[str, Any]:
        return _drawable(graph) | {"smoothed": {str(depth): _smoothed(graph, depth) for depth in self.depths}}


def _graph(points: np.ndarray, edges: np.ndarray) -> Graph:
    return Graph.build(torch.from_numpy(points), torch.from_numpy(edges))


def _drawable(graph: Graph) -> dict[str, Any]:
    return {"points": _smoothed(graph, 0), "labels": _LABELS.tolist(), "edges": graph.edges.T.tolist()}


def _smoothed(graph: Graph, depth: int) -> list[list[float]]:
    return smoothed(View(graph), graph.features.to_dense(), depth, restart=0).tolist()


def _one_edge_each(rng: np.random.Generator) -> np.ndarray:
    """Joins each node to a random other node of its class."""
    nodes = np.arange(len(_LABELS))
    others = (nodes + rng.integers(1, _CLASS_SIZE, len(nodes))) % _CLASS_SIZE
    return np.stack([nodes, _LABELS * _CLASS_SIZE + others])


def _train_nodes(share: float, rng: np.random.Generator, weights: np.ndarray | float = 1) -> np.ndarray:
    """A sample of the nodes, half of it from each class."""
    count = round(share * len(_LABELS))
    keys = rng.exponential(size=len(_LABELS)) / weights  # the smallest are a weighted sample
    first, second = keys.reshape(2, -1).argsort(1)
    return np.concatenate([first[: count // 2], _CLASS_SIZE + second[: count - count // 2]])


def _communities(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, edges and train nodes. Each class has five communities: a core and four outer quadrants."""
    offsets = rng.standard_normal(_CENTRES.shape)
    core = np.linalg.norm(offsets, axis=1) < 0.7
    quadrant = np.where(offsets[:, 0] > 0, 1, 0) + np.where(offsets[:, 1] > 0, 2, 0)
    community = 5 * _LABELS + np.where(core, 4, quadrant)
    joined = (community[:, None] == community) & (rng.random((len(core), len(core))) < 0.3)
    edges = np.argwhere(np.triu(joined, 1)).T
    return _CENTRES + offsets, edges, _train_nodes(0.2, rng, weights=np.where(core, 12, 1))  # mostly in the core
