"""Sampling without replacement, with exact counts."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Integers = NDArray[np.int64]


def share_of(rate: float, total: int) -> int:
    """floor(rate * total), safe from products such as 0.29 * 100 = 28.999…"""
    return int(rate * total + 1e-7)


def uniform(size: int, generator: torch.Generator) -> Tensor:
    return torch.rand(size, generator=generator, device=generator.device)


def mask_out_topk(scores: Tensor, count: int) -> Tensor:
    """Ones, with zeros at the `count` largest scores."""
    return torch.ones_like(scores).index_fill_(0, scores.topk(count, sorted=False).indices, 0)


def is_topk_in_group(scores: Tensor, groups: Tensor, counts: Tensor) -> Tensor:
    """Whether each score is among the `counts[g]` largest of its group g. `groups` is sorted."""
    # Sort by group, and within a group by descending score. Then each group's first `counts[g]` are its largest.
    order = scores.argsort(descending=True, stable=True)
    groups_by_score = groups.int()[order]
    order = order[groups_by_score.argsort(stable=True)]
    group_starts = torch.searchsorted(groups, torch.arange(len(counts), device=groups.device))
    rank_in_group = torch.arange(len(scores), device=groups.device) - group_starts[groups]
    is_chosen = torch.empty_like(scores, dtype=torch.bool)
    is_chosen[order] = rank_in_group < counts[groups]
    return is_chosen


def random_mask(size: int, rate: float, generator: torch.Generator) -> Tensor:
    """Ones, with exactly floor(rate * size) zeros at random positions."""
    return mask_out_topk(uniform(size, generator), share_of(rate, size))


class PairSpace:
    """The node pairs (i, j) with start[i] <= j < stop[i], except the `excluded` ones (2, k).

    Each pair has an id, counted row by row, so that pairs can be sampled without ever being listed.
    """

    def __init__(self, start: Integers, stop: Integers, excluded: Integers | None = None) -> None:
        self._start = start
        self._row_offsets = np.concatenate([[0], np.cumsum(stop - start)])  # the id of each row's first pair
        pairs = np.zeros((2, 0), np.int64) if excluded is None else excluded
        i, j = pairs.min(0), pairs.max(0)
        is_inside = (start[i] <= j) & (j < stop[i])
        pair_ids = self._row_offsets[i] + j - start[i]
        excluded_ids = np.sort(pair_ids[is_inside])
        # For each excluded pair, the number of allowed pairs with a smaller id.
        self._num_allowed_before = excluded_ids - np.arange(len(excluded_ids))
        self.size = int(self._row_offsets[-1]) - len(excluded_ids)

    @classmethod
    def all_pairs(cls, num_nodes: int, excluded: Integers | None = None) -> "PairSpace":
        return cls(np.arange(1, num_nodes + 1), np.full(num_nodes, num_nodes), excluded)

    @classmethod
    def within_classes(cls, sorted_labels: Integers) -> "PairSpace":
        class_ends = np.searchsorted(sorted_labels, sorted_labels, side="right")
        return cls(np.arange(1, len(sorted_labels) + 1), class_ends)

    @classmethod
    def across_classes(cls, sorted_labels: Integers, excluded: Integers | None = None) -> "PairSpace":
        class_ends = np.searchsorted(sorted_labels, sorted_labels, side="right")
        return cls(class_ends, np.full(len(sorted_labels), len(sorted_labels)), excluded)

    def sample(self, count: int, rng: np.random.Generator) -> Integers:
        """Draws (2, count) different pairs uniformly, and returns them sorted."""
        ranks = np.sort(rng.choice(self.size, count, replace=False, shuffle=False))  # among the allowed pairs
        # The id at rank r is r plus the number of excluded pairs that have at most r allowed pairs before them.
        ids = ranks + np.searchsorted(self._num_allowed_before, ranks, side="right")
        i = np.searchsorted(self._row_offsets, ids, side="right") - 1
        return np.stack([i, self._start[i] + ids - self._row_offsets[i]])
