"""Runs a training one epoch at a time, with all its state in tensors on the device."""

import torch
from torch import Tensor

from gasser.batches.base import Feed
from gasser.support.seeds import global_generator
from gasser.training.step import Step
from gasser.training.stopping import EarlyStopping

_NUM_FINISHED_KEY = "epoch/0"  # in a snapshot: `_state` numbers its tensors, and `num_finished` is the first


class EpochRunner:
    """Each call trains for one epoch and records its losses. With one batch, it copies nothing to the host."""

    def __init__(self, step: Step, feed: Feed, generator: torch.Generator) -> None:
        self.step = step
        self.feed = feed
        framework = step.framework
        device = step.runtime.device
        self.generators = {"views": generator, "global": global_generator(device)}
        weights = list(step.objective.state_dict().values())
        self.stopping = EarlyStopping(weights, framework.patience) if framework.patience else None
        self.num_finished = torch.zeros((), dtype=torch.long, device=device)
        # A row for each epoch: the training loss, and the loss that early stopping monitors.
        self.losses = torch.zeros(framework.epochs, 2, device=device)

    @property
    def num_remaining(self) -> int:
        return self.step.framework.epochs - int(self.num_finished)

    def stopped_after(self) -> int | None:
        """The number of epochs after which early stopping ended the training, or None if it has not."""
        return self.stopping.stopped_after() if self.stopping else None

    def __call__(self) -> None:
        batches = self.feed.batches(self.num_finished, self.generators["views"])
        batch_losses = [self.step(views, self.num_finished) for views in batches]
        loss = batch_losses[0] if len(batch_losses) == 1 else torch.stack(batch_losses).mean()
        with torch.no_grad():
            local_losses = torch.stack([loss, self.step.objective.stopping_loss(loss)])
            # The losses are averaged over the ranks, so that all ranks stop at the same epoch.
            mean_losses = self.step.runtime.ranks.mean(local_losses)
            if self.stopping:
                _, stopping_loss = mean_losses
                self.stopping.update(stopping_loss)
            # This is `losses[num_finished] = mean_losses`, without reading the index on the host.
            self.losses.index_copy_(0, self.num_finished.view(1), mean_losses[None])
            self.num_finished += 1

    def _state(self) -> dict[str, Tensor]:
        tensors = [self.num_finished, self.losses]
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
            num_finished = int(snapshot[_NUM_FINISHED_KEY])
            for epoch in torch.arange(num_finished, device=self.num_finished.device):
                for _ in self.feed.batches(epoch, self.generators["views"]):
                    pass
        self.restore(snapshot)
