"""The measurements of the GASSER paper's Section 3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.gasser import Gasser
from gasser.augmentations.random import RandomEdges
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph
from gasser.spectrum.dense import robust_eigh
from gasser.spectrum.interior import ANGLES, energy_shares, quantile_angles
from gasser.spectrum.operator import Operator
from gasser.spectrum.solver import DENSE_LIMIT
from gasser.support.seeds import torch_stream
from gasser.view import View

_MIN_SCALE = 1e-2  # keeps the rounding errors of a band whose eigenvalues are all 0 from being scaled up to 1


@dataclass(kw_only=True)
class BandDistance:
    """Figure 1: how much a view changes each band of the normalised Laplacian, lowest frequency first.

    The spectrum is cut into `bands` equal parts. Views add or drop the share `rate` of the edges, at random or by
    GASSER. `band` is passed on to `Gasser`, which perturbs those eigenvectors.
    """

    bands: int = 10
    rate: float = 0.2
    band: str | Sequence[int] = "low"
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole("bands", self.bands, 2, 100)
        checks.number("rate", self.rate, 0, 1)

    def __call__(self, graph: Graph, cache: Cache) -> dict[str, Any]:
        if not self.bands <= graph.num_nodes <= DENSE_LIMIT:
            raise GasserError(
                f"This analysis needs every eigenpair, so it takes {self.bands} to {DENSE_LIMIT:,} nodes, "
                f"not {graph.num_nodes:,}: choose another dataset."
            )
        augmentations = {
            "random insertion": RandomEdges(drop=0, add=self.rate),
            "GASSER insertion": Gasser(band=self.band, drop=0, add=self.rate),
            "random dropping": RandomEdges(drop=self.rate),
            "GASSER dropping": Gasser(band=self.band, drop=self.rate),
        }
        original = laplacian_eigenpairs(View(graph))
        distances = {}
        for name, augmentation in augmentations.items():
            augmentation.prepare(graph.without_labels(), cache)
            view = augmentation.view(0, torch_stream(self.seed, "views", graph.device))
            distances[name] = band_distances(original, laplacian_eigenpairs(view), self.bands)
        return {"distances": distances}


def laplacian_eigenpairs(view: View) -> tuple[Tensor, Tensor]:
    laplacian = view.adjacency(self_loops=False).to_dense().double().neg_()
    laplacian.diagonal().add_(1)
    return robust_eigh(laplacian)


def band_distances(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor], num_bands: int) -> list[float]:
    """Section 3.2's F_norm for each band: the Frobenius distance ‖U diag(a) Uᵀ - V diag(b) Vᵀ‖.

    U and V are the band's eigenvectors in the two graphs, and a and b its eigenvalues divided by their largest.
    The squared distance is expanded, so that no (n, n) matrix is formed.
    """
    first_values, first_vectors = first
    second_values, second_vectors = second
    distances = []
    for band in torch.arange(len(first_values), device=first_values.device).tensor_split(num_bands):
        a = first_values[band] / first_values[band].max().clamp_min(_MIN_SCALE)
        b = second_values[band] / second_values[band].max().clamp_min(_MIN_SCALE)
        squared_cosines = (first_vectors[:, band].T @ second_vectors[:, band]).square()
        squared_distance = a @ a + b @ b - 2 * a @ squared_cosines @ b
        distances.append(float(squared_distance.clamp_min(0).sqrt()))
    return distances


@dataclass(kw_only=True)
class LabelEnergy:
    """Section 3.1: the share of the centred one-hot labels' squared norm in each band, lowest frequency first.

    It is estimated with polynomial filters, so it works on a graph of any size.
    """

    bands: int = 10

    def __post_init__(self) -> None:
        checks.whole("bands", self.bands, 2, 20)

    def __call__(self, graph: Graph, cache: Cache) -> dict[str, Any]:
        if graph.labels is None or not graph.num_edges:
            raise GasserError("This analysis needs labels and edges: choose a dataset that has both.")
        operator = Operator.of(graph)
        labels = graph.labels.to(graph.device)[operator.nodes]
        # The rows of unlabelled nodes are zero.
        one_hot = (labels[:, None] == torch.arange(graph.num_classes, device=graph.device)).float()
        is_labelled = labels != UNLABELLED
        one_hot[is_labelled] -= one_hot[is_labelled].mean(0)
        # An eigenvalue λ of the normalised adjacency is given as the angle arccos λ, which rises with frequency.
        # `energy_shares` is cumulative: it holds the share of the energy up to each angle in the grid `ANGLES`.
        band_boundaries = quantile_angles(operator, np.linspace(0, 1, self.bands + 1), skip_trivial=False)
        cumulative_energy = np.interp(band_boundaries, ANGLES, energy_shares(operator, one_hot))
        return {"energy": np.diff(cumulative_energy).tolist()}
