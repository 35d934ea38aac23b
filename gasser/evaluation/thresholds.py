"""Decision thresholds for imbalanced classes, chosen on validation."""

import torch
from torch import Tensor

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import MULTICLASS, Supervision

# Maps a job's metric to the one that the thresholds maximise. Average precision ignores thresholds, so it uses F1.
THRESHOLD_METRICS = {"macro_f1": "macro_f1", "micro_f1": "micro_f1", "average_precision": "macro_f1"}
# From -0.5 to 1.5 in steps of 0.05. They are sorted by magnitude, so that the smallest adjustment wins a tie.
_STRENGTHS = sorted((step / 20 for step in range(-10, 31)), key=abs)


def best_offsets(scores: Tensor, supervision: Supervision, metric: str | None) -> Tensor | None:
    """The offsets (outputs,) that give the best `metric` on validation when added to the calibrated `scores`.

    This is logit adjustment (Menon et al. 2021): offsets = -strength * prior logits, and only the strength is tuned.
    Returns None for a metric that needs no thresholds.
    """
    if metric not in THRESHOLD_METRICS:
        return None
    rarity = _rarity(supervision)
    labels = supervision.val_labels.cpu()
    values = [
        signed_score(THRESHOLD_METRICS[metric], scores.cpu() + strength * rarity, labels) for strength in _STRENGTHS
    ]
    best_strength = _STRENGTHS[int(torch.stack(values).argmax())]
    return best_strength * rarity


def _rarity(supervision: Supervision) -> Tensor:
    """Minus the prior logit of each class or label, from the train labels' counts with add-one smoothing."""
    labels = supervision.train_labels.cpu()
    if supervision.kind == MULTICLASS:
        return -labels.bincount(minlength=supervision.num_classes).add(1).log()
    num_negative = (labels == 0).sum(0) + 1
    num_positive = (labels == 1).sum(0) + 1
    return (num_negative / num_positive).log()
