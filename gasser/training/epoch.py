"""One epoch, with all its state in tensors on the device."""

import torch
from torch import Tensor

from gasser.batches.base import Feed
from gasser.support.seeds import global_generator
from gasser.training.step import Step
from gasser.training.stopping import EarlyStopping


class Epoch:
    """Each call takes a step for each batch and notes the loss. With one batch, it copies nothing to the host."""

    def __init__(self, step: Step, feed: Feed, generator: torch.Generator) -> None:
        self.step = step
        self.feed = feed
        framework = step.framework
        device = step.runtime.device
        self.generators = {"views": generator, "global": global_generator(device)}
        weights = list(step.objective.state_dict().values())
        self.stopping = EarlyStopping(weights, framework.patience) if framework.patience else None
        self.number = torch.zeros((), dtype=torch.long, device=device)
        # For each epoch: the training loss, and the loss that early stopping watches.
        self.losses = torch.zeros(framework.epochs, 2, device=device)

    def __call__(self) -> None:
        losses = [self.step(views, self.number) for views in self.feed.batches(self.number, self.generators["views"])]
        loss = losses[0] if len(losses) == 1 else torch.stack(losses).mean()
        with torch.no_grad():
            # The mean over the ranks, so that they all stop together.
            row = torch.stack([loss, self.step.objective.stopping_loss(loss)])
            row = self.step.runtime.ranks.mean(row)
            if self.stopping:
                self.stopping.update(row[1])
            self.losses.index_copy_(0, self.number.view(1), row[None])
            self.number += 1

    def _state(self) -> dict[str, Tensor]:
        tensors = [self.number, self.losses]
        if self.stopping:
            tensors += self.stopping.state
        return self.step.state() | {f"epoch/{place}": tensor for place, tensor in enumerate(tensors)}

    def snapshot(self) -> dict[str, Tensor]:
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in self._state().items()}
        return tensors | {name: generator.get_state() for name, generator in self.generators.items()}

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        """Copies in place, so that a CUDA graph's addresses stay valid."""
        for name, tensor in self._state().items():
            tensor.copy_(snapshot[name])
        for name, generator in self.generators.items():
            generator.set_state(snapshot[name])

    def resume(self, snapshot: dict[str, Tensor]) -> None:
        """Restores the checkpoint of an earlier process."""
        if not self.feed.stateless:
            # Drawing the same views again is the one way to restore any augmentation, a user's included.
            done = int(snapshot["epoch/0"])  # `self.number`
            for number in torch.arange(done, device=self.number.device):
                for _ in self.feed.batches(number, self.generators["views"]):
                    pass
        self.restore(snapshot)
