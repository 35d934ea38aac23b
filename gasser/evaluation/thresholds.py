"""Where to draw the line between a rare class and a common one."""

import torch
from torch import Tensor

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import Supervision

# Average precision has no threshold, so the predicted classes then follow F1.
THRESHOLDED = {"macro_f1": "macro_f1", "micro_f1": "micro_f1", "average_precision": "macro_f1"}
_STRENGTHS = sorted((step / 20 for step in range(-10, 31)), key=abs)  # so that the weakest wins a tie


def best_offsets(scores: Tensor, supervision: Supervision, metric: str | None) -> Tensor | None:
    """What to add to calibrated scores before deciding, (outputs,), for the best `metric` on validation.

    It is a multiple of each class's rarity (Menon et al. 2021): one number to choose, however many the classes.
    """
    if metric not in THRESHOLDED:
        return None
    rarity, labels = _rarity(supervision), supervision.val_labels.cpu()
    values = [signed_score(THRESHOLDED[metric], scores.cpu() + strength * rarity, labels) for strength in _STRENGTHS]
    return _STRENGTHS[int(torch.stack(values).argmax())] * rarity


def _rarity(supervision: Supervision) -> Tensor:
    """Minus the logit that knows only the train labels' counts."""
    labels = supervision.train_labels.cpu()
    if supervision.kind == "classes":
        return -labels.bincount(minlength=supervision.num_classes).add(1).log()
    return ((labels == 0).sum(0).add(1) / (labels == 1).sum(0).add(1)).log()
