"""Evaluation metrics. All are in percent, except `rmse`, which is in the labels' unit."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from gasser.evaluation.names import HITS_K, LOWER_IS_BETTER, MRR_NON_EDGES


def compute_metric(name: str, scores: Tensor, labels: Tensor, positive: int = 1) -> Tensor:
    """Computes a metric for `scores` (..., examples, outputs). The result has shape (...), and is NaN if undefined.

    `labels` is (examples,) for classes, and (examples, outputs) for multi-label targets and regression.
    `positive` is the positive class for average precision.
    """
    if name == "average_precision" and positive == 0:
        scores, labels = scores.flip(-1), 1 - labels  # swaps the two classes
    value = _METRIC_FUNCTIONS[name](scores, labels)
    return value if name == "rmse" else (100 * value).round(decimals=10)  # so that 0.56 gives 56 exactly


def signed_score(name: str, scores: Tensor, labels: Tensor, positive: int = 1) -> Tensor:
    """As `compute_metric`, but higher is always better, and an undefined value is minus infinity."""
    value = compute_metric(name, scores, labels, positive)
    signed = -value if name in LOWER_IS_BETTER else value
    return signed.nan_to_num(-torch.inf)


def compute_metrics(names: Iterable[str], scores: Tensor, labels: Tensor, positive: int = 1) -> dict[str, float]:
    """Computes the named metrics, and leaves out those that are undefined."""
    values = {name: compute_metric(name, scores, labels, positive) for name in names}
    return {name: float(value) for name, value in values.items() if value.isfinite()}


def _accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.argmax(-1) == labels).double().mean(-1)


def _f1_counts(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each class: the true positives TP, and F1's denominator 2 TP + FP + FN."""
    if labels.dim() == 2:  # multi-label, with NaN for a missing label
        predicted = (scores > 0) & ~labels.isnan()
        truth = labels > 0
        return (predicted & truth).sum(-2), predicted.sum(-2) + truth.sum(0)
    predicted = scores.argmax(-1)
    truth = labels.expand_as(predicted)
    zeros = predicted.new_zeros(*predicted.shape[:-1], scores.shape[-1])
    true_positives = zeros.scatter_add(-1, predicted, (predicted == truth).long())
    # The denominator is the number of times that a class is predicted, plus the number of times that it is true.
    both = torch.cat([predicted, truth], -1)
    denominators = zeros.scatter_add(-1, both, torch.ones_like(both))
    return true_positives, denominators


def _macro_f1(scores: Tensor, labels: Tensor) -> Tensor:
    """A class that is neither present nor predicted is left out of the mean."""
    true_positives, denominators = _f1_counts(scores, labels)
    return (2 * true_positives.double() / denominators).nanmean(-1)


def _micro_f1(scores: Tensor, labels: Tensor) -> Tensor:
    true_positives, denominators = _f1_counts(scores, labels)
    return 2 * true_positives.sum(-1).double() / denominators.sum(-1)


def _margins(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the sorted margins (logit 1 minus logit 0) of the negative examples, and those of the positive ones."""
    margins = scores[..., 1] - scores[..., 0]
    negatives = margins[..., labels == 0].sort().values.contiguous()
    positives = margins[..., labels == 1].sort().values.contiguous()
    return negatives, positives


def _outranked_fraction(scores: Tensor, labels: Tensor) -> Tensor:
    """For each positive example, the fraction of the negative ones that score lower. A tie counts as half."""
    negatives, positives = _margins(scores, labels)
    num_lower = torch.searchsorted(negatives, positives)
    num_lower_or_tied = torch.searchsorted(negatives, positives, right=True)
    return (num_lower + num_lower_or_tied).double() / (2 * negatives.shape[-1])


def _roc_auc(scores: Tensor, labels: Tensor) -> Tensor:
    """For multi-label targets, this is the mean over the labels that have both a 0 and a 1."""
    if labels.dim() == 1:
        return _outranked_fraction(scores, labels).mean(-1)
    areas = []
    for margins, column in zip(scores.unbind(-1), labels.T, strict=True):
        two_class_scores = torch.stack([torch.zeros_like(margins), margins], -1)  # the logits of 0 and of 1
        areas.append(_roc_auc(two_class_scores, column))
    return torch.stack(areas).nanmean(0)


def _average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    negatives, positives = _margins(scores, labels)
    # Averages the precision over thresholds, with one threshold at each positive example's margin.
    # Each subtraction counts the examples at or above each threshold.
    false_positives = negatives.shape[-1] - torch.searchsorted(negatives, positives)
    true_positives = positives.shape[-1] - torch.searchsorted(positives, positives)
    return (true_positives.double() / (true_positives + false_positives)).mean(-1)


def _mrr(scores: Tensor, labels: Tensor) -> Tensor:
    """The expected reciprocal rank of a positive example among K random negative ones, in closed form.

    If it outranks a fraction q of all the negatives, E[1 / rank] = (1 + q + ... + q^K) / (K + 1).
    """
    q = _outranked_fraction(scores, labels)
    num_ranked = MRR_NON_EDGES + 1
    reciprocal_ranks = (1 - q**num_ranked) / (num_ranked * (1 - q))
    return torch.where(q == 1, 1.0, reciprocal_ranks).mean(-1)  # the formula's limit at q = 1 is 1


def _hits_at_k(scores: Tensor, labels: Tensor) -> Tensor:
    """OGB's Hits@K (Hu et al. 2020). It is NaN with fewer than K negatives, where every positive would be a hit."""
    negatives, positives = _margins(scores, labels)
    if negatives.shape[-1] < HITS_K:
        return positives.new_full(positives.shape[:-1], torch.nan, dtype=torch.float64)
    kth_highest_negative = negatives[..., -HITS_K, None]
    return (positives > kth_highest_negative).double().mean(-1)


def _mean_squared_errors(scores: Tensor, labels: Tensor) -> Tensor:
    return (scores.double() - labels).square().mean(-2)


def _r2(scores: Tensor, labels: Tensor) -> Tensor:
    variances = labels.double().var(0, correction=0)
    return (1 - _mean_squared_errors(scores, labels) / variances).mean(-1)


def _clustering_metric(name: str, scores: Tensor, labels: Tensor) -> Tensor:
    from sklearn import metrics  # imported late, since it takes a second

    value = getattr(metrics, name)(labels.cpu(), scores.argmax(-1).cpu())
    return scores.new_tensor(value, dtype=torch.float64)


_METRIC_FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "accuracy": _accuracy,
    "macro_f1": _macro_f1,
    "micro_f1": _micro_f1,
    "roc_auc": _roc_auc,
    "average_precision": _average_precision,
    "mrr": _mrr,
    "hits_at_100": _hits_at_k,
    "r2": _r2,
    "rmse": lambda scores, labels: _mean_squared_errors(scores, labels).mean(-1).sqrt(),
    "nmi": partial(_clustering_metric, "normalized_mutual_info_score"),
    "ari": partial(_clustering_metric, "adjusted_rand_score"),
}
