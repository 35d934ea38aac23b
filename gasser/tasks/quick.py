"""A quick validation score of a model in mid-training, by which a search stops weak trials."""

from dataclasses import dataclass, replace

from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.method import Trained
from gasser.probes.logistic import Logistic
from gasser.tasks.base import HeldOut, Task
from gasser.tasks.choice import encoded
from gasser.training.trainer import Trainer

_DECAYS, _STEPS = [1e-4, 1e-3, 1e-2], 20
_MOST_TRAIN, _MOST_VAL = 5_000, 10_000
_WORST = -1e30  # for a score that is not defined; JSON has no infinity


@dataclass(frozen=True)
class QuickScore:
    """More is better. It is given no test label."""

    task: Task
    metric: str
    graph: Graph  # without labels, on the device
    supervision: Supervision
    trainer: Trainer

    @classmethod
    def of(cls, task: Task, graph: Graph, held_out: list[HeldOut], trainer: Trainer) -> "QuickScore":
        """On the first split."""
        return cls(task, str(task.ranking_metric(held_out)), graph, held_out[0].supervision, trainer)

    def __call__(self, trained: Trained) -> float:
        split = self.supervision.thinned(_MOST_TRAIN, _MOST_VAL).to(self.graph.device)
        encoding = encoded(trained, self.graph, self.trainer)
        if trained.method.supervised:
            outputs = encoding.embeddings[split.val_nodes]
            gain, shift = split.calibration(outputs)
            scores = outputs * gain + shift
        else:
            form = "raw" if split.kind == "numbers" else "normalized"  # an amount needs the rows' length
            probe = Logistic(forms=[form], weight_decays=_DECAYS, steps=_STEPS)
            (fit,) = replace(self.task, probe=probe).fit(encoding, [split])
            scores = fit.scores_of(split.val_nodes)
        score = signed_score(self.metric, scores.cpu(), split.val_labels.cpu())
        return max(float(score), _WORST)
