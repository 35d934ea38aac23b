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
from gasser.spectrum.interior import ANGLES, energy_shares, quantile_angles
from gasser.spectrum.operator import Operator
from gasser.spectrum.solver import DENSE_LIMIT
from gasser.support.seeds import torch_stream
from gasser.view import View


@dataclass(kw_only=True)
class BandDistance:
    """Figure 1: how far a view moves each band of the normalised Laplacian, from the lowest frequency up."""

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
    return torch.linalg.eigh(laplacian)


def band_distances(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor], bands: int) -> list[float]:
    """Section 3.2's F_norm, from inner products of eigenvectors instead of nodes-by-nodes sums."""
    first_values, first_vectors = first
    second_values, second_vectors = second
    distances = []
    for places in torch.arange(len(first_values), device=first_values.device).tensor_split(bands):
        # A band that lies wholly at eigenvalue 0 is the zero matrix, not scaled-up rounding error.
        a = first_values[places] / first_values[places].max().clamp_min(1e-2)
        b = second_values[places] / second_values[places].max().clamp_min(1e-2)
        overlaps = (first_vectors[:, places].T @ second_vectors[:, places]).square()
        squared_distance = a @ a + b @ b - 2 * a @ overlaps @ b
        distances.append(float(squared_distance.clamp_min(0).sqrt()))
    return distances


@dataclass(kw_only=True)
class LabelEnergy:
    """Section 3.1: the share of the centred class indicators' energy in each band, lowest frequency first.

    It is estimated with polynomial filters, so a graph of any size will do.
    """

    bands: int = 10

    def __post_init__(self) -> None:
        checks.whole("bands", self.bands, 2, 20)

    def __call__(self, graph: Graph, cache: Cache) -> dict[str, Any]:
        if graph.labels is None or not graph.num_edges:
            raise GasserError("This analysis needs labels and edges: choose a dataset that has both.")
        operator = Operator.of(graph)
        labels = graph.labels.to(graph.device)[operator.nodes]
        indicators = (labels[:, None] == torch.arange(graph.num_classes, device=graph.device)).float()
        known = labels != UNLABELLED
        indicators[known] -= indicators[known].mean(0)
        borders = quantile_angles(operator, np.linspace(0, 1, self.bands + 1), skip_trivial=False)
        cumulative = np.interp(borders, ANGLES, energy_shares(operator, indicators))
        return {"energy": np.diff(cumulative).tolist()}
