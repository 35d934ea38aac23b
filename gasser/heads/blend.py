"""Ensemble selection: chooses which heads to average, and their weights, by validation loss."""

from collections import Counter
from collections.abc import Callable, Mapping

from torch import Tensor

_NUM_PICKS = 8  # a head's share (its weight in the ensemble) is the fraction of the picks that chose it

LossFunction = Callable[[Tensor], Tensor]  # maps scores (examples, outputs) to losses (examples,)


def blend_shares(scores: Mapping[str, Tensor], loss_function: LossFunction) -> dict[str, float]:
    """Returns each chosen head's share, by greedy ensemble selection with replacement (Caruana et al. 2004).

    `scores` holds each head's validation scores, with the simplest head first. The ensemble starts from the head that
    the one-standard-error rule chooses. That head is used alone, unless the ensemble beats it by over a standard error.
    """
    head_losses = {name: loss_function(outputs) for name, outputs in scores.items()}
    first_pick = one_standard_error_choice(head_losses)
    picks = [first_pick]
    ensemble_losses = head_losses[first_pick]
    for _ in range(_NUM_PICKS - 1):
        total = sum(scores[name] for name in picks)
        trial_losses = {name: loss_function((total + outputs) / (len(picks) + 1)) for name, outputs in scores.items()}
        pick = min(trial_losses, key=lambda name: float(trial_losses[name].mean()))
        ensemble_losses = trial_losses[pick]
        picks.append(pick)
    if not _is_worse(head_losses[first_pick], ensemble_losses):
        return {first_pick: 1.0}
    return {name: count / _NUM_PICKS for name, count in Counter(picks).most_common()}


def one_standard_error_choice(losses: Mapping[str, Tensor]) -> str:
    """The name of the first head whose mean loss is within one standard error of the best."""
    best = min(losses.values(), key=lambda loss: float(loss.mean()))
    return next(name for name in losses if not _is_worse(losses[name], best))


def _is_worse(losses: Tensor, reference: Tensor) -> bool:
    """Whether `losses` exceed `reference` on average by more than one standard error of the paired differences."""
    differences = losses - reference
    standard_error = differences.std(correction=0) / len(differences) ** 0.5
    return bool(differences.mean() > standard_error)
