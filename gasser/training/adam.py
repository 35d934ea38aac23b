"""Fused Adam through torch's functional form: `torch.optim.Adam` takes two seconds to import its compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Sequence[Tensor], weight_decay: float, decoupled: bool) -> None:
        self.parameters, self.weight_decay, self.decoupled = list(parameters), weight_decay, decoupled
        self.means = [torch.zeros_like(each) for each in parameters]
        self.squares = [torch.zeros_like(each) for each in parameters]
        self.steps = [each.new_zeros((), dtype=torch.float32) for each in parameters]

    @property
    def state(self) -> list[Tensor]:
        return self.means + self.squares + self.steps

    def step(self, gradients: Sequence[Tensor], lr: float | Tensor) -> None:
        adam(
            self.parameters,
            [each.contiguous() for each in gradients],
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            decoupled_weight_decay=self.decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
