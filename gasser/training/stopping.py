"""Early stopping that stays on the device."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


class EarlyStopping:
    """Keeps the best weights. Once patience has run out its state is frozen, so the host may read it late."""

    def __init__(self, weights: Sequence[Tensor], patience: int) -> None:
        self._weights = weights
        self._patience = patience
        self._best_weights = [weight.clone() for weight in weights]
        self._best_loss = weights[0].new_full((), math.inf)
        self._waited = weights[0].new_zeros((), dtype=torch.long)
        self._epochs = torch.zeros_like(self._waited)

    @property
    def state(self) -> list[Tensor]:
        return [*self._best_weights, self._best_loss, self._waited, self._epochs]

    def update(self, loss: Tensor) -> None:
        running = self._waited < self._patience
        better = running & (loss < self._best_loss)
        if not better.is_cpu or better:  # on a GPU, reading `better` would wait for the host
            for best, current in zip(self._best_weights, self._weights, strict=True):
                torch.where(better, current, best, out=best)
        self._best_loss.copy_(torch.where(better, loss, self._best_loss))
        self._waited.add_(running)
        self._waited.masked_fill_(better, 0)
        self._epochs.add_(running)

    def stopped_after(self) -> int | None:
        """The number of epochs after which patience ran out, or None while it lasts."""
        return int(self._epochs) if int(self._waited) >= self._patience else None

    def restore_best(self) -> None:
        for best, current in zip(self._best_weights, self._weights, strict=True):
            current.copy_(best)
