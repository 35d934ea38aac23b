"""Lets a hyperparameter search score a model during training, and prune a weak trial."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from gasser.errors import PrunedError
from gasser.frameworks.base import NetworkFramework
from gasser.method import Trained
from gasser.support.seeds import global_stream
from gasser.training.loop import Callback

_MILESTONE_FRACTIONS = {"a fifth": 0.2, "half": 0.5}  # a model is scored after these fractions of its epochs
_EPOCHS_WITH_PATIENCE = (40, 120)  # used instead with early stopping, where `epochs` is only an upper limit

Score = Callable[[Trained], float]


@dataclass
class Pruner:
    """Stops a job whose validation score is weak. If each split is trained separately, only the first is checked."""

    should_prune: Callable[[str, float], bool]  # takes a milestone's name, such as "half", and the score there
    callback_was_issued: bool = False

    def callback(self, trained: Trained, score: Score, device: torch.device) -> Callback | None:
        """Returns a callback that raises PrunedError at a weak score, or None if this is not the first training."""
        if self.callback_was_issued:
            return None
        self.callback_was_issued = True
        framework = trained.method.framework
        assert isinstance(framework, NetworkFramework)
        remaining_milestones = _milestones(framework)

        def check(epochs_done: int, is_finished: bool) -> None:
            reached = [name for name, epoch in remaining_milestones.items() if epoch <= epochs_done]
            for name in reached:
                del remaining_milestones[name]
            if is_finished:
                reached.append("the end")
            if not reached:
                return
            val_score = _score_without_side_effects(trained, score, device)
            if self.should_prune(reached[-1], val_score):
                raise PrunedError

        return check


def _score_without_side_effects(trained: Trained, score: Score, device: torch.device) -> float:
    """Restores the modules' train/eval modes and the random state, so that training continues unchanged."""
    model: torch.nn.Module = trained.extractor.trainable_modules()
    modes = {module: module.training for module in model.modules()}
    model.eval()
    with global_stream(0, "quick probe", device):
        value = score(trained)
    for module, training in modes.items():
        module.training = training
    return value


def _milestones(framework: NetworkFramework) -> dict[str, int]:
    """The epochs at which the model is scored, by name."""
    if framework.patience:
        return {f"epoch {epoch}": epoch for epoch in _EPOCHS_WITH_PATIENCE}
    return {name: max(1, round(fraction * framework.epochs)) for name, fraction in _MILESTONE_FRACTIONS.items()}
