"""What the training loop minimises."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from gasser.view import View


class Objective(nn.Module, ABC):
    """Holds the weights that are trained, and whatever labels they are trained on."""

    validates = False  # whether `stopping_loss` is that of the validation nodes

    @abstractmethod
    def forward(self, views: Sequence[View], nodes: Tensor | None = None) -> Tensor:
        """The loss of one step. `nodes` are a batch's numbers in the whole graph."""

    def stopping_loss(self, loss: Tensor) -> Tensor:
        """What early stopping watches."""
        return loss

    def after_step(self, epoch: Tensor) -> None:
        """Runs without gradients."""
