"""Cheap validation scores, used to rank a method's candidate heads and to prune a search's trials during training."""

from collections.abc import Sequence
from dataclasses import replace

from gasser.evaluation.supervision import REGRESSION, Supervision
from gasser.graph import Graph
from gasser.method import Trained
from gasser.probes.base import BaseFit, Encoding, Fit
from gasser.probes.logistic import Logistic
from gasser.tasks.base import Task
from gasser.training.trainer import Trainer

_MAX_TRAIN_EXAMPLES, _MAX_VAL_EXAMPLES = 5_000, 10_000
_WORST_SCORE = -1e30  # replaces minus infinity, which JSON cannot hold


def quick_probe(supervision: Supervision, weight_decays: Sequence[float]) -> Logistic:
    # Regression skips the scaling of each row to length 1, since a row's length can carry the target's magnitude.
    normalisation = "raw" if supervision.kind == REGRESSION else "normalized"
    return Logistic(forms=[normalisation], weight_decays=weight_decays, steps=20)


def quick_score(task: Task, graph: Graph, supervision: Supervision, trainer: Trainer, trained: Trained) -> float:
    """The task's validation score for a model, with a cheap probe on a subsample. Higher is better."""
    supervision = supervision.subsampled(_MAX_TRAIN_EXAMPLES, _MAX_VAL_EXAMPLES).to(graph.device)
    encoding = Encoding.of(trained, graph, trainer)
    fit: BaseFit
    if trained.method.supervised:
        fit = Fit.of_outputs(encoding, supervision)
    else:
        probe = quick_probe(supervision, weight_decays=[1e-4, 1e-3, 1e-2])
        quick_task = replace(task, probe=probe)
        (fit,) = quick_task.fit(encoding, [supervision])
    return max(task.validation_score(fit, supervision), _WORST_SCORE)
