"""Scores of predictions: in percent, apart from `rmse`, which is in the labels' unit."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from gasser.evaluation.names import HITS, LOWER_IS_BETTER, MRR_NON_EDGES


def measure(name: str, scores: Tensor, labels: Tensor, positive: int = 1) -> Tensor:
    """One value for each leading index of `scores` (..., examples, outputs). NaN where it is not defined.

    `positive` is the class whose average precision counts.
    """
    if name == "average_precision" and positive == 0:
        scores, labels = scores.flip(-1), 1 - labels
    value = _MEASURES[name](scores, labels)
    return value if name == "rmse" else (100 * value).round(decimals=10)  # so that 0.56 gives 56 exactly


def signed_score(name: str, scores: Tensor, labels: Tensor, positive: int = 1) -> Tensor:
    """`measure`, signed so that more is better."""
    value = measure(name, scores, labels, positive)
    signed = -value if name in LOWER_IS_BETTER else value
    return signed.nan_to_num(-torch.inf)


def measured(names: Iterable[str], scores: Tensor, labels: Tensor, positive: int = 1) -> dict[str, float]:
    values = {name: measure(name, scores, labels, positive) for name in names}
    return {name: float(value) for name, value in values.items() if value.isfinite()}


def _accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.argmax(-1) == labels).double().mean(-1)


def _f1_counts(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each class: the true positives TP, and F1's denominator 2 TP + FP + FN."""
    if labels.dim() == 2:
        predicted = (scores > 0) & ~labels.isnan()
        truth = labels > 0
        return (predicted & truth).sum(-2), predicted.sum(-2) + truth.sum(0)
    predicted = scores.argmax(-1)
    truth = labels.expand_as(predicted)
    zeros = predicted.new_zeros(*predicted.shape[:-1], scores.shape[-1])
    hits = zeros.scatter_add(-1, predicted, (predicted == truth).long())
    both = torch.cat([predicted, truth], -1)
    return hits, zeros.scatter_add(-1, both, torch.ones_like(both))


def _macro_f1(scores: Tensor, labels: Tensor) -> Tensor:
    """A class that is neither present nor predicted is left out of the mean."""
    hits, denominators = _f1_counts(scores, labels)
    return (2 * hits.double() / denominators).nanmean(-1)


def _micro_f1(scores: Tensor, labels: Tensor) -> Tensor:
    hits, denominators = _f1_counts(scores, labels)
    return 2 * hits.sum(-1).double() / denominators.sum(-1)


def _margins(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Logit 1 minus logit 0, for the negative examples and for the positive ones, each sorted."""
    margins = scores[..., 1] - scores[..., 0]
    negatives = margins[..., labels == 0].sort().values.contiguous()
    positives = margins[..., labels == 1].sort().values.contiguous()
    return negatives, positives


def outranked(scores: Tensor, labels: Tensor) -> Tensor:
    """For each positive example, the share of the negative ones below it, with ties counted as half."""
    negatives, positives = _margins(scores, labels)
    below = torch.searchsorted(negatives, positives) + torch.searchsorted(negatives, positives, right=True)
    return below.double() / (2 * negatives.shape[-1])


def _roc_auc(scores: Tensor, labels: Tensor) -> Tensor:
    """With several labels, it is the mean over those that have both a 0 and a 1."""
    if labels.dim() == 1:
        return outranked(scores, labels).mean(-1)
    areas = []
    for margins, column in zip(scores.unbind(-1), labels.T, strict=True):
        areas.append(_roc_auc(torch.stack([torch.zeros_like(margins), margins], -1), column))
    return torch.stack(areas).nanmean(0)


def _average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    negatives, positives = _margins(scores, labels)
    # Each positive example's margin is a threshold.
    false_positives = negatives.shape[-1] - torch.searchsorted(negatives, positives)
    true_positives = positives.shape[-1] - torch.searchsorted(positives, positives)
    return (true_positives.double() / (true_positives + false_positives)).mean(-1)


def _mrr(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean over every draw of K negatives. With a share q below, E[1 / rank] = (1 + q + ... + q^K) / (K + 1)."""
    below = outranked(scores, labels)
    count = MRR_NON_EDGES + 1
    return torch.where(below < 1, (1 - below**count) / (count * (1 - below)), below).mean(-1)


def _hits_at_k(scores: Tensor, labels: Tensor) -> Tensor:
    """As OGB has it (Hu et al. 2020), but not defined with too few negatives, where every example would be a hit."""
    negatives, positives = _margins(scores, labels)
    if negatives.shape[-1] < HITS:
        return positives.new_full(positives.shape[:-1], torch.nan, dtype=torch.float64)
    return (positives > negatives[..., -HITS, None]).double().mean(-1)


def _squared_errors(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.double() - labels).square().mean(-2)


def _r2(scores: Tensor, labels: Tensor) -> Tensor:
    variances = labels.double().var(0, correction=0)
    return (1 - _squared_errors(scores, labels) / variances).mean(-1)


def _of_clusters(name: str, scores: Tensor, labels: Tensor) -> Tensor:
    from sklearn import metrics  # a second to import

    value = getattr(metrics, name)(labels.cpu(), scores.argmax(-1).cpu())
    return scores.new_tensor(value, dtype=torch.float64)


_MEASURES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "accuracy": _accuracy,
    "macro_f1": _macro_f1,
    "micro_f1": _micro_f1,
    "roc_auc": _roc_auc,
    "average_precision": _average_precision,
    "mrr": _mrr,
    "hits_at_100": _hits_at_k,
    "r2": _r2,
    "rmse": lambda scores, labels: _squared_errors(scores, labels).mean(-1).sqrt(),
    "nmi": partial(_of_clusters, "normalized_mutual_info_score"),
    "ari": partial(_of_clusters, "adjusted_rand_score"),
}
