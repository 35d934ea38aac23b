"""How the features' energy spreads over the spectrum: the evidence on which `band=auto` chooses."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.graph import Graph
from gasser.support.runtime import tf32
from gasser.support.sparse import Matrix, reciprocal, take_rows
from gasser.view import View

_COMPONENTS = 8
_POWER_STEPS = 8
_SAMPLED_ROWS = 100_000


def feature_smoothness(graph: Graph) -> float:
    """The mean eigenvalue, weighted by the energy that the features' main components have there.

    It is 1 where neighbours agree, about 0 where edges ignore the features, and negative where neighbours differ.
    Only the main components count, since noise spreads evenly and would hide the rest.
    """
    with tf32(False):
        signals = _principal_components(graph)
        centre = graph.degrees @ signals / graph.degrees.sum()
        signals = (signals - centre) * graph.degrees.sqrt()[:, None]
        axes, singular_values, _ = torch.linalg.svd(signals, full_matrices=False)
        axes = axes[:, singular_values > 1e-3 * graph.degrees.sum().sqrt()]  # the rest is rounding error
        if not axes.numel():
            return 0.0
        energies = (axes * (View(graph).adjacency(self_loops=False) @ axes)).sum(0)
        return float(energies.mean())


def _principal_components(graph: Graph) -> Tensor:
    """The first few of the features, with rows scaled to length 1. Subspace iteration keeps sparse ones sparse."""
    features = graph.features
    if isinstance(features, Tensor):
        features = normalize(features)
    else:
        squared_lengths = features.with_values(features.values.square()).row_sums()
        features = features.scaled(reciprocal(squared_lengths, 0.5))

    # A sample of the rows is enough to find a few axes.
    stride = math.ceil(graph.num_nodes / _SAMPLED_ROWS)
    sample = take_rows(features, torch.arange(0, graph.num_nodes, stride, device=graph.device))

    def centred(rows: Matrix, axes: Tensor) -> Tensor:
        scores = rows @ axes
        return scores - scores.mean(0)

    start = np.random.default_rng(0).standard_normal((graph.num_features, _COMPONENTS), np.float32)
    axes = torch.from_numpy(start).to(graph.device)
    for _ in range(_POWER_STEPS):
        axes = torch.linalg.qr(sample.T @ centred(sample, axes)).Q
    return centred(features, axes)
