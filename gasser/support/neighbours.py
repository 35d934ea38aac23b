"""Approximate nearest neighbours under any score of pairs, without a nodes-by-nodes matrix."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.support.progress import progress
from gasser.support.sparse import SparseMatrix, take_rows

PairScores = Callable[[Tensor, Tensor], Tensor]  # from rows (q, width) and (t, width) to scores (q, t)

_PAIRS = 1 << 29  # the most pairs that are scored, which keeps the search exact up to 23,000 nodes
_LEAST_CELL = 1024
_VALUES_AT_ONCE = 1 << 21
_ROWS_AT_ONCE = 1 << 13
_SAMPLE = 512  # how many rows estimate a cell's mean and its first principal axis
_POWER_STEPS = 8


def best_others(
    pair_scores: PairScores, rows: Tensor, queries: Tensor, targets: Tensor, count: int, excluded: SparseMatrix
) -> tuple[Tensor, Tensor]:
    """For each of the nodes `queries`, the scores and the numbers of its best `targets`, (queries, count).

    The entries of `excluded` score minus infinity, as do the places for which there is no target. In a large graph,
    the targets are divided into cells of similar rows, and each query is scored against one cell only.
    """
    rows = rows.contiguous()
    values = rows.new_full((len(queries), count), -torch.inf)
    others = targets.new_zeros(len(queries), count)
    in_cell = targets.new_full((len(rows),), -1)  # each node's place in the cell at hand
    size = max(_PAIRS // len(rows), _LEAST_CELL, 8 * count)
    cells = _cells(pair_scores, rows, queries, torch.arange(len(queries), device=rows.device), targets, size)
    for places, cell in progress(cells, "cells", stage="Links"):
        in_cell[cell] = torch.arange(len(cell), device=rows.device)
        cell_rows = rows[cell]
        width = min(count, len(cell))
        for part in places.split(max(1, _VALUES_AT_ONCE // len(cell))):
            scores = pair_scores(rows[queries[part]], cell_rows)
            entries = take_rows(excluded, queries[part])
            assert isinstance(entries, SparseMatrix)
            columns = in_cell[entries.layout.columns]
            inside = columns >= 0
            scores[entries.layout.rows[inside], columns[inside]] = scores.new_full((), -torch.inf)
            best = scores.topk(width, dim=1)
            values[part, :width] = best.values
            others[part, :width] = cell[best.indices]
        in_cell.index_fill_(0, cell, -1)
    return values, others


def _cells(
    pair_scores: PairScores, rows: Tensor, queries: Tensor, places: Tensor, targets: Tensor, size: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields each cell's queries, as `places` among all, and its targets, which are at most `size`.

    The targets are halved again and again, and a query goes to the half whose mean row it scores higher.
    """
    if not len(places) or not len(targets):
        return
    if len(targets) <= size:
        yield places, targets
        return
    axis = _widest_axis(_sample(rows, targets))
    positions = torch.cat([block @ axis for block in _blocks(rows, targets)])
    in_second = torch.zeros_like(targets, dtype=torch.bool)
    in_second.index_fill_(0, positions.topk(len(targets) // 2, sorted=False).indices, True)
    halves = targets[~in_second], targets[in_second]
    means = torch.stack([_sample(rows, half).mean(0) for half in halves])
    sides = torch.cat([pair_scores(block, means).argmax(1) for block in _blocks(rows, queries[places])])
    for side, half in enumerate(halves):
        yield from _cells(pair_scores, rows, queries, places[sides == side], half, size)


def _sample(rows: Tensor, nodes: Tensor) -> Tensor:
    return rows.index_select(0, nodes[:: max(1, len(nodes) // _SAMPLE)])


def _blocks(rows: Tensor, nodes: Tensor) -> Iterator[Tensor]:
    return (rows.index_select(0, part) for part in nodes.split(_ROWS_AT_ONCE))


def _widest_axis(rows: Tensor) -> Tensor:
    """Roughly the first principal axis, by power iteration."""
    centred = rows - rows.mean(0)
    axis = centred[0]
    for _ in range(_POWER_STEPS):
        axis = normalize(centred @ axis @ centred, dim=0)
    return axis
