"""One epoch, with all its state in tensors on the device."""

import torch
from torch import Tensor

from gasser.batches.base import Feed
from gasser.support.seeds import global_generator
from gasser.training.step import Step
from gasser.training.stopping import EarlyStopping

_NUMBER_KEY = "epoch/0"  # the key of `Epoch.number` in a snapshot, as the first tensor in `Epoch._state`


class Epoch:
    """Each call trains for one epoch and records its losses. With one batch, it copies nothing to the host."""

    def __init__(self, step: Step, feed: Feed, generator: torch.Generator) -> None:
        self.step = step
        self.feed = feed
        framework = step.framework
        device = step.runtime.device
        self.generators = {"views": generator, "global": global_generator(device)}
        weights = list(step.objective.state_dict().values())
        self.stopping = EarlyStopping(weights, framework.patience) if framework.patience else None
        self.number = torch.zeros((), dtype=torch.long, device=device)  # the number of finished epochs
        # A row for each epoch: the training loss, and the loss that early stopping monitors.
        self.losses = torch.zeros(framework.epochs, 2, device=device)

    def __call__(self) -> None:
        batches = self.feed.batches(self.number, self.generators["views"])
        batch_losses = [self.step(views, self.number) for views in batches]
        loss = batch_losses[0] if len(batch_losses) == 1 else torch.stack(batch_losses).mean()
        with torch.no_grad():
            local_losses = torch.stack([loss, self.step.objective.stopping_loss(loss)])
            # The losses are averaged over the ranks, so that all ranks stop at the same epoch.
            mean_losses = self.step.runtime.ranks.mean(local_losses)
            if self.stopping:
                _, stopping_loss = mean_losses
                self.stopping.update(stopping_loss)
            self.losses.index_copy_(0, self.number.view(1), mean_losses[None])
            self.number += 1

    def _state(self) -> dict[str, Tensor]:
        tensors = [self.number, self.losses]
        if self.stopping:
            tensors += self.stopping.state
        return self.step.state() | {f"epoch/{index}": tensor for index, tensor in enumerate(tensors)}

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
            # A user's augmentation may hold any state, so it is restored by drawing all the earlier views again.
            num_finished = int(snapshot[_NUMBER_KEY])
            for number in torch.arange(num_finished, device=self.number.device):
                for _ in self.feed.batches(number, self.generators["views"]):
                    pass
        self.restore(snapshot)
