"""Quick validation scores: to rank a method's candidates, and for a search to stop a weak trial in mid-training."""

from collections.abc import Sequence
from dataclasses import replace

from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.method import Trained
from gasser.probes.base import Encoding, Fit, Fitted
from gasser.probes.logistic import Logistic
from gasser.tasks.base import Task
from gasser.training.trainer import Trainer

QUICK_TRAIN, QUICK_VAL = 5_000, 10_000  # examples
_WORST = -1e30  # for a score that is not defined; JSON has no infinity


def quick_probe(supervision: Supervision, weight_decays: Sequence[float]) -> Logistic:
    form = "raw" if supervision.kind == "numbers" else "normalized"  # regression needs the rows' lengths
    return Logistic(forms=[form], weight_decays=weight_decays, steps=20)


def quick_score(task: Task, graph: Graph, supervision: Supervision, trainer: Trainer, trained: Trained) -> float:
    """`Task.validation_score`, under a quick probe."""
    supervision = supervision.thinned(QUICK_TRAIN, QUICK_VAL).to(graph.device)
    encoding = Encoding.of(trained, graph, trainer)
    fit: Fitted
    if trained.method.supervised:
        fit = Fit.of_outputs(encoding, supervision)
    else:
        probe = quick_probe(supervision, [1e-4, 1e-3, 1e-2])
        (fit,) = replace(task, probe=probe).fit(encoding, [supervision])
    return max(task.validation_score(fit, supervision), _WORST)
