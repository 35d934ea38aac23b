"""Decision thresholds for imbalanced classes, chosen on validation."""

import torch
from torch import Tensor

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import Supervision

# For a job's metric, the one that the thresholds maximise. Average precision has no threshold, so F1 stands in.
THRESHOLDED = {"macro_f1": "macro_f1", "micro_f1": "micro_f1", "average_precision": "macro_f1"}
_STRENGTHS = sorted((step / 20 for step in range(-10, 31)), key=abs)  # -0.5 to 1.5; the weakest wins a tie


def best_offsets(scores: Tensor, supervision: Supervision, metric: str | None) -> Tensor | None:
    """The offsets (outputs,) that give the best `metric` on validation when added to the calibrated `scores`.

    This is logit adjustment (Menon et al. 2021): a multiple of each class's rarity, so only one number is chosen.
    """
    if metric not in THRESHOLDED:
        return None
    rarity = _rarity(supervision)
    labels = supervision.val_labels.cpu()
    values = [signed_score(THRESHOLDED[metric], scores.cpu() + strength * rarity, labels) for strength in _STRENGTHS]
    return _STRENGTHS[int(torch.stack(values).argmax())] * rarity


def _rarity(supervision: Supervision) -> Tensor:
    """Minus the prior logit of each class or label, from the train labels' counts with add-one smoothing."""
    labels = supervision.train_labels.cpu()
    if supervision.kind == "classes":
        return -labels.bincount(minlength=supervision.num_classes).add(1).log()
    return ((labels == 0).sum(0).add(1) / (labels == 1).sum(0).add(1)).log()
