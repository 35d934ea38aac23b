"""Measures how smooth the features are over the edges. `band=auto` and `method=auto` use it in place of homophily."""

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
    """The mean Rayleigh quotient xᵀAx of the features' top principal components, for the normalised adjacency A.

    It is 1 if neighbours have equal features, about 0 if edges are independent of features, and negative if
    neighbours differ. The other principal components are left out, since their noise would pull the mean to 0.
    """
    with tf32(False):
        signals = _principal_components(graph)
        # Centring and scaling by degree makes the signals orthogonal to A's trivial eigenvector, √degrees.
        weighted_mean = graph.degrees @ signals / graph.degrees.sum()
        signals = (signals - weighted_mean) * graph.degrees.sqrt()[:, None]
        # The SVD gives an orthonormal basis of the signals, so the Rayleigh quotients need no denominator.
        basis, singular_values, _ = torch.linalg.svd(signals, full_matrices=False)
        rounding_threshold = 1e-3 * graph.degrees.sum().sqrt()
        basis = basis[:, singular_values > rounding_threshold]
        if not basis.numel():
            return 0.0
        adjacency = View(graph).adjacency(self_loops=False)
        rayleigh_quotients = (basis * (adjacency @ basis)).sum(0)
        return float(rayleigh_quotients.mean())


def _principal_components(graph: Graph) -> Tensor:
    """PCA scores (n, _COMPONENTS) of the L2-normalised features, by subspace iteration, which suits sparse features."""
    features = graph.features
    if isinstance(features, Tensor):
        features = normalize(features)
    else:
        squared_lengths = features.with_values(features.values.square()).row_sums()
        features = features.scaled(reciprocal(squared_lengths, power=0.5))

    # A sample of the rows is enough to find a few axes.
    stride = math.ceil(graph.num_nodes / _SAMPLED_ROWS)
    sample = take_rows(features, torch.arange(0, graph.num_nodes, stride, device=graph.device))

    def centred_scores(rows: Matrix, axes: Tensor) -> Tensor:
        scores = rows @ axes
        return scores - scores.mean(0)

    initial_axes = np.random.default_rng(0).standard_normal((graph.num_features, _COMPONENTS), np.float32)
    axes = torch.from_numpy(initial_axes).to(graph.device)
    for _ in range(_POWER_STEPS):
        axes = torch.linalg.qr(sample.T @ centred_scores(sample, axes)).Q
    return centred_scores(features, axes)
