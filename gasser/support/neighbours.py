"""Each row's best partners among the others, without a nodes-by-nodes matrix."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from gasser.support.principal import principal_axes
from gasser.support.progress import progress
from gasser.support.sparse import SparseMatrix, take_rows

PairScores = Callable[[Tensor, Tensor], Tensor]  # from rows (q, width) and (t, width) to scores (q, t)

_PAIRS = 1 << 29  # that a search from every node may score: all of them, up to 23,000 nodes
_LEAST_CELL = 512
_VALUES_AT_ONCE = 1 << 21
_SAMPLE = 512  # rows, whose first principal axis halves a cell


def best_others(
    pair_scores: PairScores, rows: Tensor, queries: Tensor, targets: Tensor, count: int, excluded: SparseMatrix
) -> tuple[Tensor, Tensor]:
    """For each of the nodes `queries`, the scores and the numbers of its best `targets`, (queries, count).

    The entries of `excluded` score minus infinity, as do the places for which there is no target. In a large graph,
    a query meets only one cell of targets that are alike.
    """
    values = rows.new_full((len(queries), count), -torch.inf)
    others = targets.new_zeros(len(queries), count)
    in_cell = targets.new_full((len(rows),), -1)  # each node's place in the cell at hand
    size = max(_PAIRS // len(rows), _LEAST_CELL, 8 * count)
    cells = _cells(pair_scores, rows, queries, torch.arange(len(queries), device=rows.device), targets, size)
    for places, cell in progress(cells, "cells", stage="Links"):
        in_cell[cell] = torch.arange(len(cell), device=rows.device)
        cell_rows, width = rows[cell], min(count, len(cell))
        for part in places.split(max(1, _VALUES_AT_ONCE // len(cell))):
            scores = pair_scores(rows[queries[part]], cell_rows)
            entries = take_rows(excluded, queries[part])
            assert isinstance(entries, SparseMatrix)
            columns = in_cell[entries.layout.columns]
            scores[entries.layout.rows[columns >= 0], columns[columns >= 0]] = scores.new_full((), -torch.inf)
            best = scores.topk(width, dim=1)
            values[part, :width] = best.values
            others[part, :width] = cell[best.indices]
        in_cell.index_fill_(0, cell, -1)
    return values, others


def _cells(
    pair_scores: PairScores, rows: Tensor, queries: Tensor, places: Tensor, targets: Tensor, size: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Places among the queries, and their targets. These are halved again and again, and a query takes the half
    whose mean row it scores higher."""
    if not len(places) or not len(targets):
        return
    if len(targets) <= size:
        yield places, targets
        return
    sample = rows[targets[:: max(1, len(targets) // _SAMPLE)]]
    axis, _ = principal_axes(sample, sample.mean(0), 1)
    positions = torch.cat([rows[part] @ axis[:, 0] for part in targets.split(1 << 16)])
    halves = targets[positions.argsort(stable=True)].tensor_split(2)
    means = torch.stack([rows[half[:: max(1, len(half) // _SAMPLE)]].mean(0) for half in halves])
    sides = torch.cat([pair_scores(rows[part], means).argmax(1) for part in queries[places].split(1 << 16)])
    for side, half in enumerate(halves):
        yield from _cells(pair_scores, rows, queries, places[sides == side], half.sort().values, size)
