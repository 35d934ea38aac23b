"""Each row's best partners among the others, without a nodes-by-nodes matrix."""

from collections.abc import Callable

import torch
from torch import Tensor

from gasser.support.progress import progress
from gasser.support.sparse import Layout

_VALUES_AT_ONCE = 1 << 25


def best_others(
    pair_scores: Callable[[Tensor, Tensor], Tensor],
    rows: Tensor,
    count: int,
    excluded: Layout,
    kinds: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Values and indexes, (n, count), from the largest down. The places in `excluded` count as minus infinity.

    With `kinds`, so does every pair but those of a 0 and a 1.
    """
    if kinds is not None:
        kinds = kinds.to(rows.device)
    step = max(1, _VALUES_AT_ONCE // len(rows))
    values, indexes = [], []
    for start in progress(range(0, len(rows), step), "blocks", stage="Links"):
        end = min(start + step, len(rows))
        scores = pair_scores(rows[start:end], rows)
        entries = slice(int(excluded.pointers[start]), int(excluded.pointers[end]))
        scores[excluded.rows[entries] - start, excluded.columns[entries]] = scores.new_full((), -torch.inf)
        if kinds is not None:
            scores.masked_fill_(kinds != 1 - kinds[start:end, None], -torch.inf)
        best = scores.topk(min(count, len(rows)), dim=1)
        values.append(best.values)
        indexes.append(best.indices)
    return torch.cat(values), torch.cat(indexes)
