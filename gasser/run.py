"""One job, from a loaded graph to its scores. The command line and `gasser.fit` both call `run`."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from torch import Tensor

from gasser.attacks.base import Attack, InformedAttack, attack_report, changed_pairs
from gasser.attacks.none import NoAttack
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Supervised
from gasser.graph import Graph
from gasser.method import Method, Trained
from gasser.probes.base import Encoding, Fit, Fitted
from gasser.support.memory import return_freed_memory
from gasser.support.seeds import numpy_stream
from gasser.tasks.base import HeldOut, Splitter, Task, mean_metrics
from gasser.tasks.inductive import InductiveLoader, InductiveSplits, check_inductive
from gasser.tasks.predictor import BasePredictor, Columns
from gasser.tasks.quick import quick_score
from gasser.training.loop import History, summarise_training
from gasser.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """A job's results. Where the model, the embeddings or the head differ by split, these are the first split's."""

    trained: Trained
    embeddings: Tensor  # for a supervised framework, its class scores
    changes: dict[str, Tensor]  # the pairs that the attack added and removed
    summary: dict[str, Any]  # its part of result.json
    task: Task
    fits: Sequence[Fitted]  # empty if the task needs labels and the graph has none
    graph: Graph  # without what the task holds out
    held_out: list[HeldOut]

    @cached_property
    def predictor(self) -> BasePredictor | None:
        return self.task.stored_predictor(self.fits, self.graph, self.held_out) if self.fits else None

    def tables(self) -> dict[str, Columns]:
        if self.predictor is None:
            return {}
        table = self.task.table(self.predictor, self.fits, self.graph, self.held_out)
        return {self.predictor.table_name: table}


@dataclass
class TrainedJob:
    """A job after training. It has one model, or one for each split if the framework is supervised."""

    graph: Graph  # without what the task holds out
    held_out: list[HeldOut]
    attacked: Graph
    model_input: Graph  # the attacked graph without labels, on the device
    models: list[Trained]
    histories: list[History]
    plan: dict[str, Any]  # the batches used, and the memory that they were expected to take


def run(
    graph: Graph,
    splitter: Splitter,
    method: Method,
    task: Task,
    attack: Attack,
    trainer: Trainer,
    load_inductive: InductiveLoader | None = None,  # needed only by an inductive task
) -> Outcome:
    """Holds out the test data, attacks the graph, trains, fits the task's heads and scores them."""
    graph, held_out = hold_out(graph, splitter, method, task, attack, trainer)
    if task.inductive:
        assert load_inductive is not None
        job, fits = _run_inductive(graph, held_out, load_inductive, method, task, attack, trainer)
    else:
        job = train(graph, held_out, method, task, attack, trainer)
        fits = _fit_task(job, task, trainer)
    with trainer.clock("evaluate"):
        summary = _summarise_scores(task, fits, job, method.supervised)
        trained = job.models[0]
        if fits and fits[0].encoding.trained is not None:
            trained = fits[0].encoding.trained  # a probe may have fine-tuned it
        if fits and not task.inductive:
            embeddings = fits[0].encoding.embeddings
        else:
            embeddings = trained.embed_graph(job.model_input, trainer.cache)
    changes = changed_pairs(job.graph, job.attacked)
    summary |= summarise_training(job.histories, trainer.clock.seconds)
    summary |= {"attack": attack_report(job.attacked, changes), **job.plan}
    return Outcome(trained, embeddings.cpu(), changes, summary, task, fits, job.graph, job.held_out)


def hold_out(
    graph: Graph, splitter: Splitter, method: Method, task: Task, attack: Attack, trainer: Trainer
) -> tuple[Graph, list[HeldOut]]:
    """The graph that the job may see, and its splits. `task=links` removes its edges here, before any view."""
    check_pairing(method, task)
    if graph.members is not None and not isinstance(attack, NoAttack):
        raise GasserError("An attack rewires one graph, and this is a set of graphs: use attack=none.")
    with trainer.clock("prepare"):
        graph, held_out = task.hold_out(graph, splitter, trainer.seed)
    needs_one_kind = "needs one kind of node and edge, and this graph has paths over several"
    if graph.paths and task.inductive:
        raise GasserError(f"task.inductive=true {needs_one_kind}: set it to false.")
    if graph.paths and not isinstance(attack, NoAttack):
        raise GasserError(f"An attack {needs_one_kind}: use attack=none.")
    if task.inductive:
        check_inductive(held_out, attack, trainer)
    return graph, held_out


def train(
    graph: Graph, held_out: list[HeldOut], method: Method, task: Task, attack: Attack, trainer: Trainer
) -> TrainedJob:
    """Attacks and trains. Under torchrun, every process takes part in this."""
    device = trainer.runtime.device
    with trainer.clock("prepare"):
        method = _adapt_method(method, task, graph, held_out)
        batches = trainer.batches.suited_to(method, graph, device, trainer.runtime.ranks)
        trainer = replace(trainer, batches=batches)
        attacked = _apply_attack(attack, graph, held_out, trainer)
        model_input = attacked.without_labels().to(device)

    if held_out:
        validation_score = partial(quick_score, task, model_input, held_out[0].supervision, trainer)
        trainer = replace(trainer, quick_score=validation_score)
    trainings = []
    if method.supervised:
        for split in held_out:
            supervision = split.supervision.to(device)
            trainings.append(trainer.supervise(method, model_input, supervision, f"split-{split.index}"))
    elif attack.stage == "pretrain" or attacked is graph:
        trainings.append(trainer.pretrain(method, model_input))
    else:  # the attack comes after pretraining, which sees the clean graph
        trainings.append(trainer.pretrain(method, graph.without_labels().to(device)))
    models = [model for model, _ in trainings]
    histories = [history for _, history in trainings]

    estimate = method.estimated_bytes(graph, batches.nodes_in_a_batch(graph), device)
    plan = {"batches": type(batches).__name__.lower(), "estimated_gb": round(estimate / 1e9, 2)}
    return TrainedJob(graph, held_out, attacked, model_input, models, histories, plan)


def _fit_task(job: TrainedJob, task: Task, trainer: Trainer) -> Sequence[Fitted]:
    """A fit for each split, or none where the task needs labels and the graph has none."""
    if job.plan["batches"] != "full":
        return_freed_memory()  # mini-batches fragment the heap, and the full graph's tensors cannot reuse that memory
    splits = [split.supervision.to(job.model_input.device) for split in job.held_out]
    with trainer.clock("evaluate"):
        return task.thresholded(_fit_heads(job, task, trainer, splits), splits)


def _fit_heads(job: TrainedJob, task: Task, trainer: Trainer, splits: list[Supervision]) -> Sequence[Fitted]:
    trained = job.models[0]
    if trained.method.supervised:
        encodings = [Encoding.of(model, job.model_input, trainer) for model in job.models]
        return [Fit.of_outputs(encoding, split) for encoding, split in zip(encodings, splits, strict=True)]
    if task.learns and not splits:
        return []
    return task.fit(Encoding.of(trained, job.model_input, trainer), splits)


def _run_inductive(
    graph: Graph,
    held_out: list[HeldOut],
    load: InductiveLoader,
    method: Method,
    task: Task,
    attack: Attack,
    trainer: Trainer,
) -> tuple[TrainedJob, Sequence[Fitted]]:
    """For each set of test nodes, trains and fits on the graph without them. An attack changes only the test graph."""
    first_job = None
    histories = []
    fits: list[Fitted] = []
    for group in InductiveSplits.by_test_nodes(graph, held_out):
        index = group.held_out[0].index
        with trainer.clock("prepare"):
            train_graph, full_graph = load(group.nodes)
            attacked = _apply_attack(attack, full_graph, group.held_out, trainer)
        num_examples = f"{train_graph.num_examples:,}"
        log.info("Split %d trains on the %s %ss that it does not test.", index, num_examples, train_graph.noun)
        # The augmentation is copied, since its state would leak one split's train nodes to a split that tests them.
        split_method = replace(method, augmentation=copy.deepcopy(method.augmentation))
        split_trainer = replace(trainer, checkpoints=trainer.checkpoints.within(f"inductive-{index}"))
        job = train(train_graph, group.subgraph_splits, split_method, task, NoAttack(), split_trainer)
        subgraph_fits = _fit_task(job, task, split_trainer)
        with trainer.clock("evaluate"):
            model_input = attacked.without_labels().to(trainer.runtime.device)
            fits += group.extended(subgraph_fits, model_input, trainer)
        histories += job.histories
        if first_job is None:
            # A stored model recognises a set's graphs by their digests, which depend on this split's features.
            with_digests = replace(graph, members=full_graph.members)
            first_job = replace(job, graph=with_digests, held_out=held_out, attacked=attacked, model_input=model_input)
    assert first_job is not None
    return replace(first_job, histories=histories), fits


def _apply_attack(attack: Attack, graph: Graph, held_out: list[HeldOut], trainer: Trainer) -> Graph:
    rng = numpy_stream(trainer.seed, "attack")
    if isinstance(attack, InformedAttack) and held_out:
        return attack(graph, rng, held_out[0].supervision, trainer.cache)
    return attack(graph, rng)


def check_pairing(method: Method, task: Task) -> None:
    """Raises an error if a supervised method is paired with a task that does not predict labels."""
    if method.supervised and not task.predicts_labels:
        raise GasserError(
            f"{type(method.framework).__name__} trains on the nodes' labels, so it cannot serve "
            f"task={type(task).__name__.lower()}: use a self-supervised framework, such as framework=cca_ssg."
        )


def _adapt_method(method: Method, task: Task, graph: Graph, held_out: list[HeldOut]) -> Method:
    """The method, adapted to the task and the graph. Raises an error before training if the labels are unsuitable."""
    task.ranking_metric(held_out)  # raises an error if the metric does not suit the labels
    framework = task.adapted(method.framework).suited_to(graph)
    if isinstance(framework, Supervised):
        if not held_out:
            raise GasserError("This framework trains on labels, and the graph has none: use framework=cca_ssg.")
        if held_out[0].supervision.kind not in framework.supervision_kinds:
            raise GasserError(
                f"{type(framework).__name__} learns one class for each node: for task=regress or several labels a "
                "node, use framework=gcn, framework=mlp or a self-supervised one."
            )
    encoder = method.encoder.suited_to(graph)
    if len(encoder.channel_names) > 1:
        log.info("The encoder's channels: %s.", ", ".join(encoder.channel_names))
    return replace(method, framework=framework, encoder=encoder)


def _summarise_scores(task: Task, fits: Sequence[Fitted], job: TrainedJob, is_supervised: bool) -> dict[str, Any]:
    rows = []
    for position, split in enumerate(job.held_out):
        row = task.score(fits[position], split)
        if is_supervised:
            row["epochs"] = len(job.histories[position].curve)
        else:
            row["probe"] = fits[position].settings
        rows.append(row)
    scores = {"metric": task.ranking_metric(job.held_out), "metrics": mean_metrics(rows), "splits": rows}
    return scores | task.details(fits, job.graph, job.held_out)
