"""Scores of class predictions, in percent."""

import torch
from torch import Tensor

NAMES = ("accuracy", "macro_f1", "roc_auc")


def measure(name: str, scores: Tensor, labels: Tensor) -> Tensor:
    """One value for each leading index of `scores` (..., nodes, classes). NaN where it is not defined."""
    if name == "roc_auc":
        return 100 * _roc_auc(scores[..., 1] - scores[..., 0], labels == 1)
    predicted = scores.argmax(-1)
    if name == "accuracy":
        return 100 * (predicted == labels).sum(-1).double() / len(labels)
    truth = labels.expand_as(predicted)
    empty = predicted.new_zeros(*predicted.shape[:-1], scores.shape[-1])
    hits = empty.scatter_add(-1, predicted, (predicted == truth).long())
    both = torch.cat([predicted, truth], -1)
    mentions = empty.scatter_add(-1, both, torch.ones_like(both))
    # A class that is neither present nor predicted is left out of the mean.
    return 100 * (2 * hits.double() / mentions).nanmean(-1)


def _roc_auc(margins: Tensor, positive: Tensor) -> Tensor:
    """The chance that a positive node outranks a negative one, with ties counted as half."""
    negatives, positives = (
        margins[..., ~positive].sort().values.contiguous(),
        margins[..., positive].contiguous(),
    )
    below = torch.searchsorted(negatives, positives) + torch.searchsorted(negatives, positives, right=True)
    return below.sum(-1).double() / (2 * negatives.shape[-1] * positives.shape[-1])


def all_metrics(scores: Tensor, labels: Tensor) -> dict[str, float]:
    names = NAMES if scores.shape[-1] == 2 else NAMES[:2]
    values = {name: measure(name, scores, labels) for name in names}
    return {name: float(value) for name, value in values.items() if not value.isnan()}
