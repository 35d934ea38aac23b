"""GASSER: Section 4 of Yang et al. 2023, "Augment with Care" (arXiv 2310.13845).

A is the normalised adjacency of n nodes and m edges. The band has k eigenvalues ω, descending, and eigenvectors
Φ (n, k). `Gasser.prepare` chooses the band (Section 4.1), and each view then takes three steps:

1. `perturb` mixes the band's eigenvectors (Eq. 2).
2. `reconstruct` gives the change Ã - A that the mixed eigenvectors make (Eq. 3 to 6).
3. `Gasser.flip` drops and adds the edges that change most (Section 4.3).

In a set of graphs, each graph has its own band, and those steps are applied to each graph separately.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.augmentations.flips import edge_selector
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.members import Members
from gasser.spectrum import bands, each_graph
from gasser.spectrum.smoothness import feature_smoothness
from gasser.spectrum.solver import Spectrum
from gasser.support.products import product
from gasser.support.runtime import tf32
from gasser.support.sampling import uniform
from gasser.support.sparse import Layout
from gasser.view import View

_RELATIVE_NOISE = 1e-4  # the noise that breaks ties in Ψ⁺, as a fraction of its mean
_EPSILON = 1e-12


def perturb(size: int, pivot: float, generator: torch.Generator, batch_shape: Sequence[int] = ()) -> Tensor:
    """Eq. 2: the random mixing matrix Γ (*batch_shape, k, k), with `pivot` on its diagonal and rows that sum to 1."""
    mixing = 1 - torch.rand(*batch_shape, size, size, generator=generator, device=generator.device).double()  # never 0
    diagonal = mixing.diagonal(dim1=-2, dim2=-1)
    diagonal.zero_()
    mixing *= (1 - pivot) / mixing.sum(-1, keepdim=True)
    diagonal.fill_(pivot)
    return mixing


def reconstruct(values: Tensor, mixing: Tensor, reconstruction: str) -> Tensor:
    """C (..., k, k) such that Ã - A = Φ C Φᵀ, from ω and Γ, by Eq. 4 (`exact`) or by Eq. 5 as printed (`diagonal`)."""
    values = values.double()
    if reconstruction == "diagonal":
        return torch.diag_embed((values[..., None] * mixing.square()).sum(-2) - values)
    # Gram-Schmidt on the mixed eigenvectors is the factorisation Γᵀ = QR. Cholesky finds R with no GPU synchronisation.
    gram = mixing @ mixing.mT
    gram.diagonal(dim1=-2, dim2=-1).add_(1e-14)  # a small Γ can be singular, as with k = 2 and a pivot of 0.5
    r_transposed = torch.linalg.cholesky_ex(gram).L
    q = torch.linalg.solve_triangular(r_transposed, mixing, upper=False).mT
    # C = Q diag(ω) Qᵀ - diag(ω) is unchanged by adding a constant to ω. Making the last ω zero removes the effect
    # of Q's last column, which is its least accurate.
    values = values - values[..., -1:]
    return (q * values[..., None, :]) @ q.mT - torch.diag_embed(values)


@dataclass(kw_only=True)
class Gasser(Masking):
    """Perturbs a band of eigenvectors, and flips the edges that this changes most.

    Args:
        band: `low`, `middle`, `high`, `uniform`, `auto`, or a list of eigenpairs' indexes.
        size: The number of eigenpairs in the band: 200 by default, or 64 in a set of graphs.
        skip: The number of eigenpairs before a `low` band: 50 by default, or a quarter of `size` in a set.
        share: In a set, `size` and `skip` shrink until the band is at most this share of a graph's spectrum.
        pivot: The weight that each eigenvector keeps in its mixture.
        drop, add: The shares of the edges to drop and to add. Each is one number, or one for each view.
        pool: How many random non-edges are scored for each edge that is added.
        reconstruction: `exact` (Eq. 4) or `diagonal` (Eq. 5).
        weights: A view's edge weights: `relative` (scaled by Ã / A, at most 1) or `paper` (the entries of Ã).
        skip_trivial: Whether to leave out the eigenpairs with eigenvalue 1, one for each connected component.

    >>> gasser.fit(data, augmentation=Gasser(band="uniform", drop=0.2, add=0.1))
    """

    band: str | Sequence[int] = "low"
    size: int | None = None
    skip: int | None = None
    share: float = 0.25
    pivot: float = 0.7
    drop: Rate = 0.3
    add: Rate = 0.0
    pool: float = 5
    reconstruction: str = "exact"
    weights: str = "relative"
    skip_trivial: bool = True

    capturable = True  # supports CUDA graphs

    def __post_init__(self) -> None:
        super().__post_init__()
        if checks.is_list(self.band):
            checks.indexes("band", self.band, at_least=bands.MIN_SIZE)
            checks.whole("band's length", len(self.band), bands.MIN_SIZE, bands.MAX_SIZE)
        else:
            checks.choice("band", self.band, bands.NAMES)
        if self.size is not None:
            checks.whole("size", self.size, bands.MIN_SIZE, bands.MAX_SIZE)
        if self.skip is not None:
            checks.whole("skip", self.skip, 0)
        checks.number("share", self.share, 0.01, 1)
        checks.number("pivot", self.pivot, 0.01, 0.99)
        self._drop_rates = checks.rates("drop", self.drop)
        self._add_rates = checks.rates("add", self.add)
        checks.number("pool", self.pool, 1, 100)
        checks.choice("reconstruction", self.reconstruction, ("exact", "diagonal"))
        checks.choice("weights", self.weights, ("relative", "paper"))
        checks.flag("skip_trivial", self.skip_trivial)

    def unused(self) -> dict[str, str]:
        reasons = {}
        if self.band not in ("low", "auto"):
            reasons["augmentation.skip"] = "only band=low skips eigenpairs"
        if checks.is_list(self.band):
            reasons["augmentation.size"] = "the band's indexes give its size"
        if not any(self._add_rates):
            reasons["augmentation.pool"] = "no edges are added"
        return reasons

    def prepare(self, graph: Graph, cache: Cache) -> None:
        """Section 4.1: chooses the band, and solves its eigenpairs."""
        super().prepare(graph, cache)
        self._smoothness = 0.0  # of the features over the edges; only `band=auto` measures it
        if self.band == "auto" and graph.num_edges:
            self._smoothness = feature_smoothness(graph)
        self._band: bands.Band | each_graph.PerGraphBands
        if graph.members is None:
            self._band = self._choose_band(cache)
        else:
            self._band = self._choose_bands_in_set(graph.members, cache)
        self._selector = edge_selector(graph)  # picks edges by their scores, within each graph if this is a set
        self._edge_layout = Layout(graph.edges[0], graph.edges[1], (graph.num_nodes, graph.num_nodes))
        self._root_degrees = graph.degrees.sqrt()
        self._edge_entries = graph.weights / self._root_degrees[graph.edges].prod(0)  # (m,): each edge's entry in A

    def _choose_band(self, cache: Cache) -> bands.Band:
        spectrum = Spectrum(self.graph, cache, self.skip_trivial)
        if self.band == "auto":
            return bands.automatic_band(spectrum, self._smoothness, self.size, self.skip)
        return bands.choose_band(spectrum, self.band, self.size, self.skip)

    def _choose_bands_in_set(self, members: Members, cache: Cache) -> each_graph.PerGraphBands:
        name = self.band
        if not isinstance(name, str):
            raise GasserError("A set's graphs differ in size, so no indexes suit them all: use augmentation.band=low.")
        if name == "auto":
            name = "low" if self._smoothness >= bands.MIN_SMOOTHNESS else "uniform"
        size = self.size or each_graph.DEFAULT_SIZE
        skip = 0
        if name == "low":
            skip = size // 4 if self.skip is None else self.skip
        band = each_graph.ScaledBand(name, size, skip, self.share, self.skip_trivial)
        return each_graph.PerGraphBands(self.graph, members, band, cache)

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        phi_c, phi = self.draw_change(generator)
        return self.flip(phi_c, phi, index, generator)

    def draw_change(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Samples ΦC and Φ, each (n, k). Entry (p, q) of Ã - A is row p of ΦC times row q of Φ (Eq. 6)."""
        if isinstance(self._band, each_graph.PerGraphBands):
            return self._band.draw_change(self._draw_change_matrix, generator)
        values, phi = self._band.draw(generator)
        with tf32(False):  # TF32's rounding would change which edges rank highest
            phi_c = product(phi, self._draw_change_matrix(values, generator))
        return phi_c, phi

    def _draw_change_matrix(self, values: Tensor, generator: torch.Generator) -> Tensor:
        """Draws C (..., k, k) for the eigenvalues ω (..., k)."""
        mixing = perturb(values.shape[-1], self.pivot, generator, values.shape[:-1])
        change = reconstruct(values, mixing, self.reconstruction)
        # An eigenvector's sign is arbitrary, so it is sampled too. Negating one negates its row and column of C.
        signs = torch.where(uniform(values.numel(), generator) < 0.5, -1.0, 1.0).view(values.shape)
        return change.float() * signs[..., None, :] * signs[..., :, None]

    def flip(self, phi_c: Tensor, phi: Tensor, index: int, generator: torch.Generator) -> View:
        """Section 4.3: drops the edges of largest Ψ⁺, and adds the non-edges of largest Ψ⁻, for view `index`."""
        ratios = self._edge_ratios(phi_c, phi, self._drop_rates[index], generator)
        added, psi_minus = self._add_edges(phi_c, phi, self._add_rates[index], generator)
        graph = self.graph
        if self.weights == "relative":
            added_weights = self._divide_by_max(psi_minus, added) * graph.weights.mean()
            return View(graph, graph.weights * ratios.clamp_max(1), added=added, added_weights=added_weights)
        # The paper's weights are the entries of Ã, divided by the largest entry.
        added_entries = psi_minus / self._root_degrees[added].prod(0).clamp_min(_EPSILON)
        entries = torch.cat([ratios * self._edge_entries, added_entries])
        weights = self._divide_by_max(entries, torch.cat([graph.edges, added], 1))
        return View(graph, weights[: graph.num_edges], added=added, added_weights=weights[graph.num_edges :])

    def _edge_ratios(self, phi_c: Tensor, phi: Tensor, rate: float, generator: torch.Generator) -> Tensor:
        """Ã / A at each edge, (m,), with 0 for the dropped edges: those of largest Ψ⁺ = |Ã - A| / A."""
        change = self._edge_layout.sampled_product(phi_c, phi)  # Ã - A = ΦC Φᵀ, at the edges only
        relative_change = change / self._edge_entries
        psi_plus = relative_change.abs()
        # Where the band's eigenvectors are zero, Ψ⁺ is only rounding error. A little noise ranks those edges at random.
        noise_scale = _RELATIVE_NOISE * self._selector.graph_mean(psi_plus) + _EPSILON
        noise = uniform(len(psi_plus), generator) * noise_scale
        keep_mask = self._selector.keep_mask(psi_plus + noise, rate)
        ratios = (1 + relative_change).clamp_min(0)
        return ratios * keep_mask

    def _add_edges(self, phi_c: Tensor, phi: Tensor, rate: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The (2, count) non-edges (p, q) of largest Ψ⁻ = Ã √(d_p d_q) among random candidates, and their Ψ⁻."""
        counts = self._selector.counts(rate)
        if not counts.any():
            return self.graph.edges.new_empty(2, 0), self.graph.weights.new_empty(0)
        num_candidates = np.ceil(self.pool * counts).astype(np.int64)
        candidates, is_valid = self._selector.draw_non_edges(num_candidates, generator)
        root_degrees = self._root_degrees[candidates.rows] * self._root_degrees[candidates.columns]
        entries = candidates.sampled_product(phi_c, phi)  # A is 0 at a non-edge, so Ã - A is Ã
        psi_minus = torch.where(is_valid, entries * root_degrees, 0)
        return self._selector.best_pairs(candidates, psi_minus, counts)

    def _divide_by_max(self, values: Tensor, pairs: Tensor) -> Tensor:
        """Divides each pair's value by the largest in its graph."""
        return values / self._selector.graph_max(values, pairs).clamp_min(1e-30)

    def report(self) -> dict[str, Any]:
        if self.band == "auto":
            return {"smoothness": self._smoothness} | self._band.report()
        return self._band.report()
