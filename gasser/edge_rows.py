"""The edge table as the user stored it, with its repeated edges and attribute columns, before `Graph` merges it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class EdgeColumn:
    name: str
    kind: str  # number, category, date (in days) or time (in any unit)
    values: np.ndarray  # (e,), NaN where missing. For a category, indexes into `categories`.
    categories: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """A table of e edges, on the CPU. It has no self-loops and no edges of weight 0."""

    ends: np.ndarray  # (2, e): the indices of the source and target nodes
    weights: np.ndarray  # (e,), in the file's unit
    columns: tuple[EdgeColumn, ...] = ()
    times: np.ndarray | None = None  # (e,): the column `dataset.time`, NaN where missing
    as_features: bool = True  # whether the rows are aggregated into node features. If not, only `times` is used.

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All its data, for a fingerprint."""
        times = [] if self.times is None else [self.times]
        return [self.ends, self.weights, *times, *(column.values for column in self.columns)]

    def where(self, mask: np.ndarray) -> "EdgeRows":
        if mask.all():
            return self
        columns = tuple(replace(column, values=column.values[mask]) for column in self.columns)
        times = None if self.times is None else self.times[mask]
        return replace(self, ends=self.ends[:, mask], weights=self.weights[mask], columns=columns, times=times)

    def renumbered(self, new_indices: np.ndarray) -> "EdgeRows":
        """`new_indices` has each node's new index, or -1 to drop the node's rows."""
        ends = new_indices[self.ends]
        return replace(self, ends=ends).where((ends >= 0).all(0))

    def pair_keys(self, num_nodes: int) -> np.ndarray:
        """An integer key for each row's unordered pair of nodes, as in `Graph.edge_keys`."""
        return self.ends.min(0) * num_nodes + self.ends.max(0)

    @cached_property
    def is_mirrored(self) -> bool:
        """Whether every row also appears with its ends swapped, as PyG and networkx store an undirected edge."""
        sources, targets = self.ends
        if not np.array_equal(np.bincount(sources), np.bincount(targets)):  # out- and in-degrees must be equal
            return False
        attributes = [self.weights, *(column.values for column in self.columns)]
        # The table is mirrored if sorting it by (source, target) and by (target, source) gives the same rows.
        # The first sort keys already agree, since the degrees are equal.
        forwards = np.lexsort([*attributes, targets, sources])
        backwards = np.lexsort([*attributes, sources, targets])
        if not np.array_equal(targets[forwards], sources[backwards]):
            return False
        return all(np.array_equal(values[forwards], values[backwards], equal_nan=True) for values in attributes)
