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
    kinds = None if kinds is None else kinds.to(rows.device)
    step, found = max(1, _VALUES_AT_ONCE // len(rows)), []
    for start in progress(range(0, len(rows), step), "blocks", stage="Links"):
        products = pair_scores(rows[start : start + step], rows)
        own = slice(int(excluded.pointers[start]), int(excluded.pointers[start + len(products)]))
        products[excluded.rows[own] - start, excluded.columns[own]] = products.new_full((), -torch.inf)
        if kinds is not None:
            products.masked_fill_(kinds != 1 - kinds[start : start + step, None], -torch.inf)
        found.append(products.topk(min(count, len(rows)), dim=1))
    return torch.cat([each.values for each in found]), torch.cat([each.indices for each in found])
