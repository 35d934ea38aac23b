"""A heterogeneous graph: its node types, called kinds, its relations and its metapaths. It stays on the CPU."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy
import torch
from torch import Tensor

from gasser.edge_rows import EdgeRows
from gasser.support.ids import id_digests
from gasser.support.scaling import Scaling
from gasser.support.sparse import Matrix, matrix_tensors

MAX_METAPATHS = 12
ONE_KIND = "node"  # the kind's name in a graph with several relations but only one kind of node


@dataclass(frozen=True, eq=False)
class Relation:
    kinds: tuple[str, str]  # of its sources and of its targets
    rows: EdgeRows  # its node indices run over all kinds

    def other(self, kind: str) -> str:
        """The kind at the relation's opposite end."""
        return self.kinds[1] if kind == self.kinds[0] else self.kinds[0]


@dataclass(frozen=True)
class Metapath:
    """A metapath: steps from the predicted kind, each along a relation in either direction."""

    name: str  # such as author-paper-venue
    kinds: tuple[str, ...]  # from the start to the end
    relations: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Hetero:
    """N nodes of all kinds.

    With metapaths, `kinds[0]` is the predicted kind. Its nodes come first, so they have the same indices in `Graph`.
    """

    kinds: tuple[str, ...]
    kind_of: np.ndarray  # (N,): indexes into `kinds`
    ids: tuple[str, ...]  # (N,), such as paper:7
    relations: dict[str, Relation]
    features: dict[str, Matrix] = field(default_factory=dict)  # by kind, for those that have features
    scalings: dict[str, Scaling] = field(default_factory=dict)  # of those features
    paths: tuple[Metapath, ...] = ()

    def nodes_of(self, kind: str) -> np.ndarray:
        return np.flatnonzero(self.kind_of == self.kinds.index(kind))

    def scaled_features(self, kind: str) -> Matrix | None:
        return self.scalings[kind](self.features[kind]) if kind in self.features else None

    @cached_property
    def digests(self) -> np.ndarray:
        """(N,): a hash of each id, which identifies the node in other graphs too."""
        return id_digests(self.ids)

    def transition_matrix(self, name: str, start: str) -> "scipy.sparse.csr_array":
        """A relation's transition matrix, with a row for each node of the kind `start`. A row sums to 1 or 0."""
        relation = self.relations[name]
        sources, targets = relation.rows.ends
        weights = relation.rows.weights
        if relation.kinds[0] == relation.kinds[1]:  # within one kind, the relation is treated as undirected
            sources, targets = np.r_[sources, targets], np.r_[targets, sources]
            weights = np.r_[weights, weights]
        elif start == relation.kinds[1]:
            sources, targets = targets, sources
        start_nodes, end_nodes = self.nodes_of(start), self.nodes_of(relation.other(start))
        index_in_kind = np.empty(len(self.kind_of), np.int64)
        index_in_kind[start_nodes] = np.arange(len(start_nodes))
        index_in_kind[end_nodes] = np.arange(len(end_nodes))
        out_degrees = np.bincount(sources, weights, minlength=len(self.kind_of))
        probabilities = (weights / out_degrees[sources]).astype(np.float32)
        entries = index_in_kind[sources], index_in_kind[targets]
        return scipy.sparse.csr_array((probabilities, entries), (len(start_nodes), len(end_nodes)))

    def transition_matrices(self, path: Metapath) -> "list[scipy.sparse.csr_array]":
        """The path's transition matrices. Their product is never formed, since a hub would make it dense."""
        steps = zip(path.relations, path.kinds[:-1], strict=True)
        return [self.transition_matrix(name, start) for name, start in steps]

    @property
    def tensors(self) -> list[Tensor]:
        """The graph's content, as tensors to hash for its fingerprint."""
        name_digests = id_digests([*self.relations, *map(repr, self.paths)])
        arrays = [self.kind_of, self.digests, name_digests]
        for relation in self.relations.values():
            arrays += relation.rows.arrays
        tensors = list(map(torch.tensor, arrays))
        for matrix in self.features.values():
            tensors += matrix_tensors(matrix).values()
        return tensors
