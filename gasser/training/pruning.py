"""Lets a search look at a model in mid-training, and stop it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from gasser.errors import PrunedError
from gasser.frameworks.base import NetworkFramework
from gasser.method import Trained
from gasser.support.seeds import global_stream
from gasser.training.loop import Watch

# With `patience`, `epochs` is only a limit, so shares of it say nothing.
_EPOCHS_WITH_PATIENCE = (40, 120)
_SHARES = {"a fifth": 0.2, "half": 0.5}

Score = Callable[[Trained], float]


@dataclass
class Pruner:
    """Stops a job whose score is weak. Where each split has its own training, it watches only the first."""

    is_weak: Callable[[str, float], bool]  # takes the name of a point in training, and the score there
    watched: bool = False

    def watch(self, trained: Trained, score: Score, device: torch.device) -> Watch | None:
        if self.watched:
            return None
        self.watched = True
        framework = trained.method.framework
        assert isinstance(framework, NetworkFramework)
        points = _points(framework)

        def check(done: int, finished: bool) -> None:
            due = [name for name, epoch in points.items() if epoch <= done]
            for name in due:
                del points[name]
            if finished:
                due.append("the end")
            if due and self.is_weak(due[-1], _score_in_passing(trained, score, device)):
                raise PrunedError

        return check


def _score_in_passing(trained: Trained, score: Score, device: torch.device) -> float:
    """Leaves the modules' modes and the random stream as they were, so that training goes on unchanged."""
    model = trained.features.tunable()
    modes = {module: module.training for module in model.modules()}
    model.eval()
    with global_stream(0, "quick probe", device):
        value = score(trained)
    for module, training in modes.items():
        module.training = training
    return value


def _points(framework: NetworkFramework) -> dict[str, int]:
    """The epochs at which the model is scored, by name."""
    if framework.patience:
        return {f"epoch {epoch}": epoch for epoch in _EPOCHS_WITH_PATIENCE}
    return {name: max(1, round(share * framework.epochs)) for name, share in _SHARES.items()}
