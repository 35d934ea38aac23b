"""One job, from a loaded graph to its scores. The command line and `gasser.fit` both come here."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gasser.attacks.base import Attack, InformedAttack, attack_report, changed_pairs
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Supervised
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.method import Method, Trained
from gasser.probes.base import Encoding, Fit
from gasser.support.memory import return_freed_memory
from gasser.support.seeds import numpy_stream
from gasser.support.stopwatch import Stopwatch
from gasser.tasks.base import HeldOut, Splitter, Task, mean_metrics
from gasser.tasks.choice import chosen_fits, encoded
from gasser.tasks.predictor import Columns, Predictor
from gasser.training.loop import History, summed
from gasser.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """The model, the embeddings and the head are the first split's, where those differ by split."""

    trained: Trained
    embeddings: Tensor  # from a framework that trains on labels, its outputs
    changes: dict[str, Tensor]  # the pairs that the attack added and removed
    summary: dict[str, Any]  # its part of result.json
    task: Task
    fits: list[Fit]  # none where there are no labels to fit
    graph: Graph  # without what the task holds out
    held_out: list[HeldOut]

    @cached_property
    def predictor(self) -> Predictor | None:
        return self.task.stored_predictor(self.fits, self.graph, self.held_out) if self.fits else None

    def tables(self) -> dict[str, Columns]:
        if self.predictor is None:
            return {}
        table = self.task.table(self.predictor, self.fits[0].encoding.embeddings, self.graph, self.held_out)
        return {self.predictor.table_name: table}


@dataclass
class TrainedJob:
    """A job up to its trained models: one, or one for each split where the framework trains on labels."""

    graph: Graph  # without what the task holds out
    held_out: list[HeldOut]
    attacked: Graph
    seen: Graph  # the attacked one without labels, on the device
    models: list[Trained]
    histories: list[History]
    plan: dict[str, Any]  # the batches used, and the memory that they were expected to take


def run(graph: Graph, splitter: Splitter, method: Method, task: Task, attack: Attack, trainer: Trainer) -> Outcome:
    clock = Stopwatch()
    job = train(graph, splitter, method, task, attack, trainer, clock)
    if job.plan["batches"] != "full":
        return_freed_memory()  # the parts' small tensors, whose gaps the whole graph's could not use
    splits = [split.supervision.to(job.seen.device) for split in job.held_out]
    with clock("evaluate"):
        if method.supervised:
            encodings = [encoded(model, job.seen, trainer) for model in job.models]
            fits = list(map(_own_outputs, encodings, splits))
        else:
            fits = chosen_fits(task, job.models[0], job.seen, trainer, splits)
        encoding = fits[0].encoding if fits else encoded(job.models[0], job.seen, trainer)
        summary = _scores(task, fits, job, method.supervised)
    changes = changed_pairs(job.graph, job.attacked)
    summary |= summed(job.histories, clock.seconds)
    summary |= {"attack": attack_report(job.attacked, changes), **job.plan}
    trained = encoding.trained or job.models[0]
    return Outcome(trained, encoding.embeddings.cpu(), changes, summary, task, fits, job.graph, job.held_out)


def train(
    graph: Graph, splitter: Splitter, method: Method, task: Task, attack: Attack, trainer: Trainer, clock: Stopwatch
) -> TrainedJob:
    """The part of a job that every process of torchrun's takes part in."""
    device = trainer.runtime.device
    with clock("prepare"):
        check_pairing(method, task)
        graph, held_out = task.hold_out(graph, splitter, trainer.seed)  # links removes its edges here, before any view
        method = _suited(method, task, graph, held_out)
        batches = trainer.batches.suited_to(method, graph, device, trainer.runtime.ranks)
        trainer = replace(trainer, batches=batches)
        attacked = _attacked(attack, graph, held_out, trainer.seed)
        seen = attacked.without_labels().to(device)

    trainings = []
    if method.supervised:
        for split in held_out:
            trainings.append(trainer.supervise(method, seen, split.supervision.to(device), f"split-{split.index}"))
    elif attack.stage == "pretrain" or attacked is graph:
        trainings.append(trainer.pretrain(method, seen))
    else:
        trainings.append(trainer.pretrain(method, graph.without_labels().to(device)))
    models = [model for model, _ in trainings]
    histories = [history for _, history in trainings]

    estimate = method.estimated_bytes(graph, getattr(batches, "size", None), device)
    plan = {"batches": type(batches).__name__.lower(), "estimated_gb": round(estimate / 1e9, 2)}
    return TrainedJob(graph, held_out, attacked, seen, models, histories, plan)


def _attacked(attack: Attack, graph: Graph, held_out: list[HeldOut], seed: int) -> Graph:
    rng = numpy_stream(seed, "attack")
    if isinstance(attack, InformedAttack) and held_out:
        return attack(graph, rng, held_out[0].supervision)
    return attack(graph, rng)


def check_pairing(method: Method, task: Task) -> None:
    if method.supervised and not task.on_labels:
        raise GasserError(
            f"{type(method.framework).__name__} trains on the nodes' labels, so it cannot serve "
            f"task={type(task).__name__.lower()}: use a self-supervised framework, such as framework=cca_ssg."
        )


def _suited(method: Method, task: Task, graph: Graph, held_out: list[HeldOut]) -> Method:
    """Refuses labels that do not suit, before any training."""
    task.ranking_metric(held_out)
    framework = method.framework
    if isinstance(framework, Supervised):
        if not held_out:
            raise GasserError("This framework trains on labels, and the graph has none: use framework=cca_ssg.")
        if held_out[0].supervision.kind not in framework.learns:
            raise GasserError(
                f"{type(framework).__name__} learns one class for each node: for task=regress or several labels a "
                "node, use framework=gcn, framework=mlp or a self-supervised one."
            )
    encoder = method.encoder.suited_to(graph)
    if len(encoder.channel_names) > 1:
        log.info("The encoder's channels: %s.", ", ".join(encoder.channel_names))
    return replace(method, encoder=encoder)


def _own_outputs(encoding: Encoding, supervision: Supervision) -> Fit:
    """For a model that gives class scores itself."""
    unchanged = Normalisation.unchanged(encoding.embeddings)
    identity = Linear.of(torch.diag(unchanged.centre + 1), unchanged.centre.clone())
    return Fit.calibrated(encoding, Scorer(unchanged, identity), supervision, None, {})


def _scores(task: Task, fits: list[Fit], job: TrainedJob, supervised: bool) -> dict[str, Any]:
    rows = []
    for place, split in enumerate(job.held_out):
        row = task.score(fits[place], split)
        if supervised:
            row["epochs"] = len(job.histories[place].curve)
        else:
            row["probe"] = fits[place].settings
        rows.append(row)
    scores = {"metric": task.ranking_metric(job.held_out), "metrics": mean_metrics(rows), "splits": rows}
    return scores | task.details(fits, job.graph, job.held_out)
