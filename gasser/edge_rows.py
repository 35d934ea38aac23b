"""The edges as they were stored: a row for each, with its repeats and its own columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class EdgeColumn:
    name: str
    kind: str  # number, category, date (in days) or time (in any unit)
    values: np.ndarray  # (e,), NaN for a gap. For a category, indexes into `categories`.
    categories: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """e rows, none of which is a self-loop or has weight 0. They stay on the CPU."""

    ends: np.ndarray  # (2, e): the source's number and the target's
    weights: np.ndarray  # (e,), in the file's unit
    columns: tuple[EdgeColumn, ...] = ()
    times: np.ndarray | None = None  # (e,): those of `dataset.time`, NaN for a gap
    as_features: bool = True  # otherwise they only date the edges

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def arrays(self) -> list[np.ndarray]:
        dated = [] if self.times is None else [self.times]
        return [self.ends, self.weights, *dated, *(column.values for column in self.columns)]

    def where(self, kept: np.ndarray) -> "EdgeRows":
        if kept.all():
            return self
        columns = tuple(replace(column, values=column.values[kept]) for column in self.columns)
        times = None if self.times is None else self.times[kept]
        return replace(self, ends=self.ends[:, kept], weights=self.weights[kept], columns=columns, times=times)

    def renumbered(self, places: np.ndarray) -> "EdgeRows":
        """`places` has each node's new number, or -1 for one that is left out with its rows."""
        ends = places[self.ends]
        return replace(self, ends=ends).where((ends >= 0).all(0))

    def pair_keys(self, num_nodes: int) -> np.ndarray:
        """For each row, its edge's entry in `Graph.edge_keys`."""
        return self.ends.min(0) * num_nodes + self.ends.max(0)

    @cached_property
    def mirrored(self) -> bool:
        """Whether each row is there again with its ends swapped, as PyG and networkx give an undirected edge."""
        sources, targets = self.ends
        if not np.array_equal(np.bincount(sources), np.bincount(targets)):
            return False
        cells = [self.weights, *(column.values for column in self.columns)]
        forwards = np.lexsort([*cells, targets, sources])
        backwards = np.lexsort([*cells, sources, targets])
        if not np.array_equal(targets[forwards], sources[backwards]):
            return False
        return all(np.array_equal(values[forwards], values[backwards], equal_nan=True) for values in cells)
