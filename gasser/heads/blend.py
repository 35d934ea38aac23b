"""Which of several heads to average, and in what shares, by their losses on validation."""

from collections import Counter
from collections.abc import Callable, Mapping

from torch import Tensor

_STEPS = 8

Losses = Callable[[Tensor], Tensor]  # from the validation examples' scores to each one's loss


def blend_shares(scores: Mapping[str, Tensor], losses: Losses) -> dict[str, float]:
    """Greedy selection with repeats (Caruana et al. 2004), among scores that are listed from the simplest on.

    The blend has to beat the simplest good head by more than noise.
    """
    alone = {name: losses(outputs) for name, outputs in scores.items()}
    single = simplest_good(alone)
    chosen = [single]
    for _ in range(_STEPS - 1):
        total = sum(scores[name] for name in chosen)
        trials = {name: losses((total + outputs) / (len(chosen) + 1)) for name, outputs in scores.items()}
        chosen.append(min(trials, key=lambda name: float(trials[name].mean())))
    if not _is_worse(alone[single], trials[chosen[-1]]):
        return {single: 1.0}
    return {name: count / _STEPS for name, count in Counter(chosen).most_common()}


def simplest_good(losses: Mapping[str, Tensor]) -> str:
    """The first that is no worse than the best."""
    best = min(losses.values(), key=lambda loss: float(loss.mean()))
    return next(name for name in losses if not _is_worse(losses[name], best))


def _is_worse(losses: Tensor, others: Tensor) -> bool:
    """By more than one standard error, paired over the examples."""
    gaps = losses - others
    standard_error = gaps.std(correction=0) / len(gaps) ** 0.5
    return bool(gaps.mean() > standard_error)
