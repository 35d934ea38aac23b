"""Approximate nearest neighbours under any score of pairs, without a nodes-by-nodes matrix.

A cell is a group of target nodes with similar embeddings. In a large graph, each query is scored against one cell only.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.support.progress import progress
from gasser.support.sparse import Matrix, SparseMatrix, take_rows

PairScores = Callable[[Tensor, Tensor], Tensor]  # from rows (q, width) and (t, width) to scores (q, t)

_MAX_PAIRS = 1 << 29  # the most pairs that are scored, which keeps the search exact up to 23,000 nodes
_MIN_CELL_SIZE = 1024
_MIN_TARGETS_PER_RESULT = 8
# These bound the memory: the scores that are computed, and the embeddings that are gathered, at a time.
_VALUES_AT_ONCE = 1 << 21
_ROWS_AT_ONCE = 1 << 13
_SAMPLE_SIZE = 512  # how many rows estimate a cell's mean and its first principal axis
_POWER_STEPS = 8


def top_k_targets(
    pair_scores: PairScores, embeddings: Tensor, queries: Tensor, targets: Tensor, count: int, excluded: SparseMatrix
) -> tuple[Tensor, Tensor]:
    """Returns the scores and the node indices of each query node's top `count` targets, both (queries, count).

    `embeddings` is (n, width). A pair that is an entry of `excluded` (n, n) scores minus infinity, as does the padding
    where there are too few targets.
    """
    embeddings = embeddings.contiguous()
    top_scores = embeddings.new_full((len(queries), count), -torch.inf)
    top_nodes = targets.new_zeros(len(queries), count)
    position_in_cell = targets.new_full((len(embeddings),), -1)  # -1 for a node outside the current cell
    # A cell may hold as many targets as the budget of pairs allows, or more if that is too few to choose from.
    max_size = max(_MAX_PAIRS // len(embeddings), _MIN_CELL_SIZE, _MIN_TARGETS_PER_RESULT * count)
    all_positions = torch.arange(len(queries), device=embeddings.device)
    cells = _cells(pair_scores, embeddings, queries, all_positions, targets, max_size)
    for query_positions, cell in progress(cells, "cells", stage="Links"):
        position_in_cell[cell] = torch.arange(len(cell), device=embeddings.device)
        cell_rows = embeddings[cell]
        k = min(count, len(cell))
        for chunk in query_positions.split(max(1, _VALUES_AT_ONCE // len(cell))):
            scores = pair_scores(embeddings[queries[chunk]], cell_rows)
            _mask_excluded(scores, take_rows(excluded, queries[chunk]), position_in_cell)
            top = scores.topk(k, dim=1)
            top_scores[chunk, :k] = top.values
            top_nodes[chunk, :k] = cell[top.indices]
        position_in_cell.index_fill_(0, cell, -1)
    return top_scores, top_nodes


def _mask_excluded(scores: Tensor, excluded: Matrix, position_in_cell: Tensor) -> None:
    """Sets `scores` (queries, cell size) to minus infinity at the entries of `excluded` (queries, n)."""
    assert isinstance(excluded, SparseMatrix)
    columns = position_in_cell[excluded.layout.columns]
    is_in_cell = columns >= 0
    scores[excluded.layout.rows[is_in_cell], columns[is_in_cell]] = scores.new_full((), -torch.inf)


def _cells(
    pair_scores: PairScores,
    embeddings: Tensor,
    queries: Tensor,
    query_positions: Tensor,
    targets: Tensor,
    max_size: int,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields, for each cell, the positions of its queries in `queries`, and its at most `max_size` targets.

    The targets are split recursively at the median of their principal axis. Each query goes to the half whose mean row
    it scores higher.
    """
    if not len(query_positions) or not len(targets):
        return
    if len(targets) <= max_size:
        yield query_positions, targets
        return
    axis = _principal_axis(_sample_rows(embeddings, targets))
    projections = torch.cat([block @ axis for block in _row_blocks(embeddings, targets)])
    upper_half = projections.topk(len(targets) // 2, sorted=False).indices
    is_upper = torch.zeros_like(targets, dtype=torch.bool)
    is_upper.index_fill_(0, upper_half, True)
    halves = targets[~is_upper], targets[is_upper]
    means = torch.stack([_sample_rows(embeddings, half).mean(0) for half in halves])
    query_blocks = _row_blocks(embeddings, queries[query_positions])
    sides = torch.cat([pair_scores(block, means).argmax(1) for block in query_blocks])
    for side, half in enumerate(halves):
        yield from _cells(pair_scores, embeddings, queries, query_positions[sides == side], half, max_size)


def _sample_rows(embeddings: Tensor, nodes: Tensor) -> Tensor:
    return embeddings.index_select(0, nodes[:: max(1, len(nodes) // _SAMPLE_SIZE)])


def _row_blocks(embeddings: Tensor, nodes: Tensor) -> Iterator[Tensor]:
    return (embeddings.index_select(0, chunk) for chunk in nodes.split(_ROWS_AT_ONCE))


def _principal_axis(rows: Tensor) -> Tensor:
    """Roughly the first principal axis, by power iteration."""
    centred = rows - rows.mean(0)
    axis = centred[0]
    for _ in range(_POWER_STEPS):
        projections = centred @ axis
        axis = normalize(projections @ centred, dim=0)
    return axis
