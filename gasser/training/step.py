"""One plain training step: forward, backward, update."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from gasser.batches.base import Batch
from gasser.frameworks.base import NetworkFramework
from gasser.frameworks.objectives import Objective
from gasser.support.runtime import Runtime, tf32


class Step:
    def __init__(self, objective: Objective, framework: NetworkFramework, runtime: Runtime, steps: int = 1) -> None:
        """An epoch's `steps` share the learning rate, so that a preset's epochs go as far as on the whole graph."""
        self.objective = objective
        self.framework = framework
        self.runtime = runtime
        self._lr = framework.lr / steps
        self._loss: Callable[..., Tensor] = objective
        if runtime.ranks.size > 1:
            self._loss = DistributedDataParallel(objective, find_unused_parameters=True)
        optimizer = torch.optim.AdamW if framework.decoupled_decay else torch.optim.Adam
        self.optimizer = optimizer(
            [parameter for parameter in objective.parameters() if parameter.requires_grad],
            lr=self._lr,
            weight_decay=framework.weight_decay,
            fused=True,
            capturable=runtime.device.type == "cuda",
        )

    def __call__(self, batch: Batch, epoch: Tensor) -> Tensor:
        """Returns the loss."""
        (group,) = self.optimizer.param_groups
        factor = self.framework.lr_factor(epoch)
        if factor is not None:
            group["lr"] = self._lr * factor
        for parameter in group["params"]:
            parameter.grad = None
        with tf32(True) if self.runtime.precision == "tf32" else nullcontext():
            with self.runtime.autocast():
                loss = self._loss(batch.views, batch.nodes).float()
            loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            self.objective.after_step(epoch)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        """The live tensors of the model and the optimiser."""
        tensors: dict[str, Tensor] = {}
        for place, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{place}/{name}": moment for name, moment in moments.items()}
        return tensors | {f"model/{name}": weight for name, weight in self.objective.state_dict().items()}

    def allocate(self, stored: dict[str, Tensor]) -> None:
        """Adam makes its tensors in its first step, so a resumed job takes them from its checkpoint."""
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in stored.items():
            if key.startswith("adam/"):
                _, place, name = key.split("/")
                moments.setdefault(int(place), {})[name] = tensor.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
