"""One training step: forward, backward, update."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from gasser.frameworks.base import NetworkFramework, Objective
from gasser.support.adam import Adam
from gasser.support.runtime import Runtime, tf32
from gasser.view import View


class Step:
    def __init__(
        self, objective: Objective, framework: NetworkFramework, runtime: Runtime, lr_divisor: int = 1
    ) -> None:
        self.objective = objective
        self.framework = framework
        self.runtime = runtime
        self._lr = framework.lr / lr_divisor
        objective.zero_grad()
        self._compute_loss: Callable[..., Tensor] = objective
        if runtime.ranks.size > 1:
            self._compute_loss = DistributedDataParallel(objective, find_unused_parameters=True)
        self.optimizer = Adam(objective.parameters(), framework.weight_decay, framework.decoupled_decay)

    def __call__(self, views: list[View], epoch: Tensor) -> Tensor:
        """Updates the weights on one batch's views, and returns the detached loss."""
        with tf32(True) if self.runtime.precision == "tf32" else nullcontext():
            with self.runtime.autocast():
                loss = self._compute_loss(views).float()
            loss.backward()
        factor = self.framework.lr_factor(epoch)
        self.optimizer.step(self._lr if factor is None else self._lr * factor)  # also clears the gradients
        with torch.no_grad():
            self.objective.after_step(epoch)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        """The tensors of the model and the optimiser themselves, not copies."""
        tensors = {f"adam/{index}": tensor for index, tensor in enumerate(self.optimizer.state)}
        return tensors | {f"model/{name}": weight for name, weight in self.objective.state_dict().items()}
