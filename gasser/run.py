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
from gasser.batches.base import Batches
from gasser.batches.full import Full
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Supervised
from gasser.graph import Graph
from gasser.method import Method, Trained
from gasser.probes.base import BaseFit, Encoding, Fit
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
    fits: Sequence[BaseFit]  # empty if the task needs labels and the graph has none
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
    batches: Batches  # how the graph was divided for training
    estimated_bytes: float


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
        trained, embeddings = _final_model_and_embeddings(job, fits, task, trainer)
    changes = changed_pairs(job.graph, job.attacked)
    summary |= summarise_training(job.histories, trainer.clock.seconds)
    summary["attack"] = attack_report(job.attacked, changes)
    summary["batches"] = type(job.batches).__name__.lower()
    summary["estimated_gb"] = round(job.estimated_bytes / 1e9, 2)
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
    is_attacked = attacked is not graph  # `NoAttack` returns its input
    trainings = []
    if method.supervised:
        for split in held_out:
            supervision = split.supervision.to(device)
            trainings.append(trainer.train_supervised(method, model_input, supervision, f"split-{split.index}"))
    elif is_attacked and attack.stage == "downstream":  # the attack comes after pretraining
        clean_input = graph.without_labels().to(device)
        trainings.append(trainer.pretrain(method, clean_input))
    else:
        trainings.append(trainer.pretrain(method, model_input))
    models = [model for model, _ in trainings]
    histories = [history for _, history in trainings]

    estimated_bytes = method.estimated_bytes(graph, batches.nodes_in_a_batch(graph), device)
    return TrainedJob(graph, held_out, attacked, model_input, models, histories, batches, estimated_bytes)


def _fit_task(job: TrainedJob, task: Task, trainer: Trainer) -> Sequence[BaseFit]:
    """A fit for each split, or none where the task needs labels and the graph has none."""
    if not isinstance(job.batches, Full):
        return_freed_memory()  # mini-batches fragment the heap, and the full graph's tensors cannot reuse that memory
    supervisions = [split.supervision.to(job.model_input.device) for split in job.held_out]
    with trainer.clock("evaluate"):
        fits = _fit_heads(job, task, trainer, supervisions)
        return task.tune_thresholds(fits, supervisions)


def _fit_heads(job: TrainedJob, task: Task, trainer: Trainer, supervisions: list[Supervision]) -> Sequence[BaseFit]:
    trained = job.models[0]
    if trained.method.supervised:  # each split's model gives class scores already, so it needs no head
        return [
            Fit.of_outputs(Encoding.of(model, job.model_input, trainer), supervision)
            for model, supervision in zip(job.models, supervisions, strict=True)
        ]
    if task.needs_labels and not supervisions:
        return []
    return task.fit(Encoding.of(trained, job.model_input, trainer), supervisions)


def _final_model_and_embeddings(
    job: TrainedJob, fits: Sequence[BaseFit], task: Task, trainer: Trainer
) -> tuple[Trained, Tensor]:
    """The first split's model, after any fine-tuning by its probe, and that model's embeddings of the full graph."""
    if not fits:
        return job.models[0], job.models[0].embed_graph(job.model_input, trainer.cache)
    encoding = fits[0].encoding  # the embeddings that the head was fitted on, with the model that made them
    trained = encoding.trained or job.models[0]
    if task.inductive:  # `encoding` has the training nodes' embeddings from the subgraph, not from the full graph
        return trained, trained.embed_graph(job.model_input, trainer.cache)
    return trained, encoding.embeddings


def _run_inductive(
    graph: Graph,
    held_out: list[HeldOut],
    load: InductiveLoader,
    method: Method,
    task: Task,
    attack: Attack,
    trainer: Trainer,
) -> tuple[TrainedJob, Sequence[BaseFit]]:
    """Trains once for each group of splits that have the same test nodes.

    The returned job has the first group's models and attacked graph, and the splits and histories of all groups.
    """
    first_group, *other_groups = InductiveSplits.by_test_nodes(graph, held_out)
    job, fits = _run_inductive_group(first_group, load, method, task, attack, trainer)
    for group in other_groups:
        group_job, group_fits = _run_inductive_group(group, load, method, task, attack, trainer)
        job.histories += group_job.histories
        fits += group_fits
    # In a set of graphs, `members.digests` are hashes by which a stored model recognises its training graphs.
    # `load` re-encodes the features for each group, which changes the hashes. Keep those of the returned model's group.
    graph = replace(graph, members=job.graph.members)
    return replace(job, graph=graph, held_out=held_out), fits


def _run_inductive_group(
    group: InductiveSplits, load: InductiveLoader, method: Method, task: Task, attack: Attack, trainer: Trainer
) -> tuple[TrainedJob, list[BaseFit]]:
    """Trains and fits on the subgraph without the test nodes, then applies the fits to the attacked full graph."""
    index = group.held_out[0].index
    with trainer.clock("prepare"):
        train_graph, full_graph = load(group.nodes)
        attacked = _apply_attack(attack, full_graph, group.held_out, trainer)
    num_examples = f"{train_graph.num_examples:,}"
    log.info("Split %d trains on the %s %ss that it does not test.", index, num_examples, train_graph.noun)

    # The augmentation is copied, since its state would leak one split's train nodes to a split that tests them.
    group_method = replace(method, augmentation=copy.deepcopy(method.augmentation))
    group_trainer = replace(trainer, checkpoints=trainer.checkpoints.within(f"inductive-{index}"))
    job = train(train_graph, group.subgraph_splits, group_method, task, NoAttack(), group_trainer)
    subgraph_fits = _fit_task(job, task, group_trainer)

    with trainer.clock("evaluate"):
        model_input = attacked.without_labels().to(trainer.runtime.device)
        fits = group.extend_to_full_graph(subgraph_fits, model_input, trainer)
    return replace(job, graph=full_graph, held_out=group.held_out, attacked=attacked, model_input=model_input), fits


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
    framework = task.adapt_framework(method.framework).suited_to(graph)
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


def _summarise_scores(task: Task, fits: Sequence[BaseFit], job: TrainedJob, is_supervised: bool) -> dict[str, Any]:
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
