"""Which of several heads to average, and in what shares, by their losses on validation."""

from collections import Counter
from collections.abc import Callable, Mapping

from torch import Tensor

_PICKS = 8  # a head's share of the blend is the fraction of these that pick it

Losses = Callable[[Tensor], Tensor]  # from the validation examples' scores to each one's loss


def blend_shares(scores: Mapping[str, Tensor], losses: Losses) -> dict[str, float]:
    """Greedy ensemble selection with replacement (Caruana et al. 2004). `scores` lists the simplest head first.

    The blend has to beat the simplest good head by more than noise.
    """
    alone = {name: losses(outputs) for name, outputs in scores.items()}
    single = simplest_good(alone)
    chosen = [single]
    for _ in range(_PICKS - 1):
        total = sum(scores[name] for name in chosen)
        trials = {name: losses((total + outputs) / (len(chosen) + 1)) for name, outputs in scores.items()}
        chosen.append(min(trials, key=lambda name: float(trials[name].mean())))
    blend_losses = trials[chosen[-1]]
    if not _is_worse(alone[single], blend_losses):
        return {single: 1.0}
    return {name: count / _PICKS for name, count in Counter(chosen).most_common()}


def simplest_good(losses: Mapping[str, Tensor]) -> str:
    """The name of the first head whose loss is within one standard error of the best's."""
    best = min(losses.values(), key=lambda loss: float(loss.mean()))
    return next(name for name in losses if not _is_worse(losses[name], best))


def _is_worse(losses: Tensor, others: Tensor) -> bool:
    """Whether the mean of `losses` is higher by more than one standard error of the paired differences."""
    differences = losses - others
    standard_error = differences.std(correction=0) / len(differences) ** 0.5
    return bool(differences.mean() > standard_error)
