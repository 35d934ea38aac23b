"""torch's fused Adam, without `torch.optim.Optimizer`, which imports the compiler and slows each small step."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Adam, or AdamW if `decoupled`. The constructor allocates the state, so a checkpoint can be copied into it."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, decoupled: bool = False) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._weight_decay = weight_decay
        self._decoupled = decoupled
        self._exp_avgs = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._exp_avg_sqs = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._step_counts = [parameter.new_zeros((), dtype=torch.float32) for parameter in self._parameters]

    @property
    def state(self) -> list[Tensor]:
        return [*self._exp_avgs, *self._exp_avg_sqs, *self._step_counts]

    @torch.no_grad()
    def step(self, lr: float | Tensor) -> None:
        """Updates the parameters that have a gradient, and clears those gradients."""
        gradients = {}
        for index, parameter in enumerate(self._parameters):
            if parameter.grad is not None:
                gradients[index] = parameter.grad
                parameter.grad = None
        adam(
            params=[self._parameters[index] for index in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self._exp_avgs[index] for index in gradients],
            exp_avg_sqs=[self._exp_avg_sqs[index] for index in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self._step_counts[index] for index in gradients],
            fused=True,
            decoupled_weight_decay=self._decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
