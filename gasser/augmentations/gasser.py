"""GASSER: Section 4 of Yang et al. 2023, "Augment with Care" (arXiv 2310.13845).

A is the normalised adjacency. The band has k eigenvalues ω, descending, and eigenvectors Φ (n, k).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.augmentations.base import Masking
from gasser.augmentations.non_edges import best_pairs, draw_non_edges
from gasser.cache import Cache
from gasser.checks import Rate
from gasser.graph import Graph
from gasser.spectrum import bands
from gasser.spectrum.smoothness import feature_smoothness
from gasser.spectrum.solver import Spectrum
from gasser.support.runtime import tf32
from gasser.support.sampling import share_of, uniform, without_largest
from gasser.support.sparse import Layout
from gasser.view import View


def perturb(size: int, pivot: float, generator: torch.Generator) -> Tensor:
    """Eq. 2: Γ (k, k), with the pivot weight on its diagonal and rows that sum to 1."""
    mixing = 1 - uniform(size * size, generator).view(size, size).double()
    mixing.diagonal().zero_()
    mixing *= (1 - pivot) / mixing.sum(1, keepdim=True)
    mixing.diagonal().fill_(pivot)
    return mixing


def reconstruct(values: Tensor, mixing: Tensor, reconstruction: str) -> Tensor:
    """C (k, k), such that Ã - A = Φ C Φᵀ: Eq. 4 (`exact`), or Eq. 5 as printed (`diagonal`)."""
    values = values.double()
    if reconstruction == "diagonal":
        return torch.diag(values @ mixing.square() - values)
    # Gram-Schmidt from the lowest frequency is Γᵀ = QR. Cholesky finds R without waiting for the host.
    lower = torch.linalg.cholesky_ex(mixing @ mixing.T).L
    rotation = torch.linalg.solve_triangular(lower, mixing, upper=False).T
    return (rotation * values) @ rotation.T - torch.diag(values)


@dataclass(kw_only=True)
class Gasser(Masking):
    """Perturbs a band of eigenvectors, and flips the edges that this changes most.

    Args:
        band: `low`, `middle`, `high`, `uniform`, `auto`, or a list of eigenpairs' indexes.
        size, skip: How many eigenpairs the band has (200), and how many `low` passes over first (50).
        pivot: The weight that each eigenvector keeps in its mixture.
        drop, add: Shares of the edges, each one number or one for each view.
        pool: Candidates for each added edge.
        reconstruction: `exact` (Eq. 4) or `diagonal` (Eq. 5).
        weights: `relative` or `paper`.
        skip_trivial: Counts eigenpairs from after eigenvalue 1.

    >>> gasser.fit(data, augmentation=Gasser(band="uniform", drop=0.2, add=0.1))
    """

    band: str | Sequence[int] = "low"
    size: int | None = None
    skip: int | None = None
    pivot: float = 0.7
    drop: Rate = 0.3
    add: Rate = 0.0
    pool: float = 5
    reconstruction: str = "exact"
    weights: str = "relative"
    skip_trivial: bool = True

    capturable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if checks.is_list(self.band):
            checks.indexes("band", self.band, at_least=2)
            checks.whole("band's length", len(self.band), 2, bands.MAX_SIZE)
        else:
            checks.choice("band", self.band, bands.NAMES)
        if self.size is not None:
            checks.whole("size", self.size, 2, bands.MAX_SIZE)
        if self.skip is not None:
            checks.whole("skip", self.skip, 0)
        checks.number("pivot", self.pivot, 0.01, 0.99)
        self._drop, self._add = checks.rates("drop", self.drop), checks.rates("add", self.add)
        checks.number("pool", self.pool, 1, 100)
        checks.choice("reconstruction", self.reconstruction, ("exact", "diagonal"))
        checks.choice("weights", self.weights, ("relative", "paper"))
        checks.flag("skip_trivial", self.skip_trivial)

    def unused(self) -> dict[str, str]:
        reasons = {
            "augmentation.skip": self.band not in ("low", "auto") and "only band=low skips eigenpairs",
            "augmentation.size": checks.is_list(self.band) and "the band's indexes give its size",
            "augmentation.pool": not any(self._add) and "no edges are added",
        }
        return {key: reason for key, reason in reasons.items() if reason}

    def prepare(self, graph: Graph, cache: Cache) -> None:
        super().prepare(graph, cache)
        spectrum = Spectrum(graph, cache, self.skip_trivial)
        self._evidence = {"smoothness": feature_smoothness(graph)} if self.band == "auto" else {}
        if self._evidence:
            self._band = bands.automatic_band(spectrum, self._evidence["smoothness"], self.size, self.skip)
        else:
            self._band = bands.choose_band(spectrum, self.band, self.size, self.skip)
        if self._band.size == len((pool := self._band.pool).values):  # laid out once as every draw wants it
            self._band = replace(self._band, pool=replace(pool, vectors=pool.vectors.T.contiguous().T))
        self._edges = Layout(graph.edges[0], graph.edges[1], (graph.num_nodes, graph.num_nodes))
        self._root_degrees = graph.degrees.sqrt()
        self._entries = graph.weights / self._root_degrees[graph.edges].prod(0)

    def draw_edges(self, index: int, generator: torch.Generator) -> View:
        return self.flip(*self.draw_change(generator), index, generator)

    def draw_change(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """ΦC and Φ, each (n, k): entry (p, q) of Ã - A is the dot of their rows p and q (Eq. 6)."""
        values, rows = self._band.draw(generator)
        vectors = rows.T.contiguous()
        change = reconstruct(values, perturb(len(values), self.pivot, generator), self.reconstruction)
        # Flipping the sign of an eigenvector is flipping its row and column of C.
        signs = torch.where(uniform(len(values), generator) < 0.5, -1.0, 1.0)
        with tf32(False):
            return vectors @ (change.float() * signs * signs[:, None]), vectors

    def flip(self, changed: Tensor, vectors: Tensor, index: int, generator: torch.Generator) -> View:
        """Section 4.3: drops the edges of largest Ψ⁺, and adds the pool's non-edges of largest Ψ⁻."""
        graph, m = self.graph, self.graph.num_edges
        relative = self._edges.dots(changed, vectors) / self._entries  # (Ã - A) / A, (m,)
        psi_plus = relative.abs()
        # Edges that the band does not reach differ only by rounding; they are ordered at random instead.
        tie_breaks = uniform(m, generator) * (1e-4 * psi_plus.mean() + 1e-12)
        kept = without_largest(psi_plus + tie_breaks, share_of(self._drop[index], m))
        ratios = kept * (1 + relative).clamp_min(0)  # Ã / A

        added, psi_minus = graph.edges[:, :0], ratios[:0]
        if count := share_of(self._add[index], m):
            pool, valid = draw_non_edges(graph, math.ceil(self.pool * count), generator)
            proxy = self._root_degrees[pool.rows] * self._root_degrees[pool.columns]
            added, psi_minus = best_pairs(pool, pool.dots(changed, vectors) * proxy * valid, count)

        if self.weights == "relative":
            added_weights = _over_largest(psi_minus) * graph.weights.mean()
            return View(graph, graph.weights * ratios.clamp_max(1), added=added, added_weights=added_weights)
        added_entries = psi_minus / self._root_degrees[added].prod(0).clamp_min(1e-12)
        weights = _over_largest(torch.cat([ratios * self._entries, added_entries]))
        return View(graph, weights[:m], added=added, added_weights=weights[m:])

    def report(self) -> dict[str, Any]:
        band, pool = self._band, self._band.pool
        return self._evidence | {
            "band": band.name,
            "size": band.size,
            "skip": band.skip,
            "eigenvalues": [float(pool.values[0]), float(pool.values[-1])],
            "approximate": pool.approximate,
            "residual": pool.residual,
        }


def _over_largest(values: Tensor) -> Tensor:
    return values / values.max().clamp_min(1e-30) if len(values) else values
