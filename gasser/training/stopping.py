"""Early stopping in tensor operations, so that it needs no host synchronisation."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


class EarlyStopping:
    """Keeps the best weights. Once patience runs out, updates do nothing, so the loop need not check every epoch."""

    def __init__(self, weights: Sequence[Tensor], patience: int) -> None:
        self._weights = weights
        self._patience = patience
        self._best_weights = [weight.clone() for weight in weights]
        self._best_loss = weights[0].new_full((), math.inf)
        self._bad_epochs = weights[0].new_zeros((), dtype=torch.long)  # since the last improvement
        self._epochs = torch.zeros_like(self._bad_epochs)

    @property
    def state(self) -> list[Tensor]:
        return [*self._best_weights, self._best_loss, self._bad_epochs, self._epochs]

    def update(self, loss: Tensor) -> None:
        is_active = self._bad_epochs < self._patience
        is_better = is_active & (loss < self._best_loss)
        # The CPU skips the copy unless the loss improved. A GPU always runs it, since an `if` would synchronise.
        is_on_gpu = not is_better.is_cpu
        if is_on_gpu or is_better:
            for best, current in zip(self._best_weights, self._weights, strict=True):
                torch.where(is_better, current, best, out=best)
        self._best_loss.copy_(torch.where(is_better, loss, self._best_loss))
        self._bad_epochs.add_(is_active)  # adds 1 until patience runs out, and 0 afterwards
        self._bad_epochs.masked_fill_(is_better, 0)
        self._epochs.add_(is_active)

    def stopped_after(self) -> int | None:
        """The number of epochs after which patience ran out, or None if it has not run out."""
        return int(self._epochs) if int(self._bad_epochs) >= self._patience else None

    def restore_best(self) -> None:
        for best, current in zip(self._best_weights, self._weights, strict=True):
            current.copy_(best)
