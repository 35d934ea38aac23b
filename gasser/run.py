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
    done = train(graph, splitter, method, task, attack, trainer, clock)
    if done.plan["batches"] != "full":
        return_freed_memory()  # the parts' small tensors, whose gaps the whole graph's could not use
    supervision = [each.supervision.to(done.seen.device) for each in done.held_out]
    with clock("evaluate"):
        if method.supervised:
            fits = [
                _own_outputs(encoded(model, done.seen, trainer), each)
                for model, each in zip(done.models, supervision, strict=True)
            ]
        else:
            fits = chosen_fits(task, done.models[0], done.seen, trainer, supervision)
        encoding = fits[0].encoding if fits else encoded(done.models[0], done.seen, trainer)
        summary = _scores(task, fits, done, method.supervised)
    changes = changed_pairs(done.graph, done.attacked)
    summary |= summed(done.histories, clock.seconds)
    summary |= {"attack": attack_report(done.attacked, changes), **done.plan}
    trained = encoding.trained or done.models[0]
    return Outcome(trained, encoding.embeddings.cpu(), changes, summary, task, fits, done.graph, done.held_out)


def train(
    graph: Graph, splitter: Splitter, method: Method, task: Task, attack: Attack, trainer: Trainer, clock: Stopwatch
) -> TrainedJob:
    """The part of a job that every process of torchrun's takes part in."""
    seed, device = trainer.seed, trainer.runtime.device
    with clock("prepare"):
        check_pairing(method, task)
        graph, held_out = task.hold_out(graph, splitter, seed)  # links removes its edges here, before any view
        method = _suited(method, task, graph, held_out)
        trainer = replace(trainer, batches=trainer.batches.suited_to(method, graph, device, trainer.runtime.ranks))
        attacked = _attacked(attack, graph, held_out, seed)
        seen = attacked.without_labels().to(device)
    if method.supervised:
        trained = [
            trainer.supervise(method, seen, each.supervision.to(device), f"split-{each.index}") for each in held_out
        ]
    else:
        same = attack.stage == "pretrain" or attacked is graph
        trained = [trainer.pretrain(method, seen if same else graph.without_labels().to(device))]
    models, histories = [each for each, _ in trained], [each for _, each in trained]
    estimate = method.estimated_bytes(graph, getattr(trainer.batches, "size", None), device)
    plan = {"batches": type(trainer.batches).__name__.lower(), "estimated_gb": round(estimate / 1e9, 2)}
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
    if isinstance(framework := method.framework, Supervised):
        if not held_out:
            raise GasserError("This framework trains on labels, and the graph has none: use framework=cca_ssg.")
        if held_out[0].supervision.kind not in framework.learns:
            raise GasserError(
                f"{type(framework).__name__} learns one class for each node: for task=regress or several labels a "
                "node, use framework=gcn, framework=mlp or a self-supervised one."
            )
    method = replace(method, encoder=method.encoder.suited_to(graph))
    if len(names := method.encoder.channel_names) > 1:
        log.info("The encoder's channels: %s.", ", ".join(names))
    return method


def _own_outputs(encoding: Encoding, supervision: Supervision) -> Fit:
    """For a model that gives class scores itself."""
    unchanged = Normalisation.unchanged(encoding.embeddings)
    identity = Linear.of(torch.diag(unchanged.centre + 1), unchanged.centre.clone())
    return Fit.calibrated(encoding, Scorer(unchanged, identity), supervision, None, {})


def _scores(task: Task, fits: list[Fit], done: TrainedJob, supervised: bool) -> dict[str, Any]:
    rows = []
    for place, (fit, each) in enumerate(zip(fits, done.held_out, strict=False)):
        notes = {"epochs": len(done.histories[place].curve)} if supervised else {"probe": fit.settings}
        rows.append(task.score(fit, each) | notes)
    scores = {"metric": task.ranking_metric(done.held_out), "metrics": mean_metrics(rows), "splits": rows}
    return scores | task.details(fits, done.graph, done.held_out)
