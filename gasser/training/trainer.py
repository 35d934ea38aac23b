"""Trains a method on a graph: self-supervised pretraining, or supervised training on one split.

The model is a `Trained`, which is built first and then fitted in place. Its `extractor` holds the networks and
closed-form transforms that compute its embeddings.

A heterogeneous graph may have metapaths, in `graph.paths`. Unless the extractor handles metapaths itself, one model is
trained on each metapath's graph, and the models are then joined.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from gasser.augmentations.none import NoAugmentation
from gasser.batches.base import Batches
from gasser.batches.full import Full
from gasser.cache import Cache
from gasser.evaluation.supervision import Supervision
from gasser.features.features import Features
from gasser.features.path_graphs import path_graph
from gasser.frameworks.base import SECOND_VIEW, Classifier, NetworkFramework, Objective, network_of
from gasser.graph import Graph
from gasser.method import Method, Trained
from gasser.support.files import digest
from gasser.support.logs import collected_warnings
from gasser.support.memory import keeping_large_allocations
from gasser.support.runtime import Runtime
from gasser.support.seeds import global_stream, torch_stream
from gasser.support.stopwatch import Stopwatch
from gasser.support.tensor_files import Bundle
from gasser.training.checkpoints import Checkpoints
from gasser.training.epoch import EpochRunner
from gasser.training.loop import Callback, History, Row, run_epochs
from gasser.training.pruning import Pruner, Score
from gasser.training.step import Step

log = logging.getLogger(__name__)

_CLOSED_FORM_STAGE = "solution"  # names the checkpoint of a model that is fitted without epochs

Training = tuple[Trained, History]


@dataclass
class Trainer:
    """Holds what all the trainings of one job share."""

    runtime: Runtime
    seed: int
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    log_epoch: Callable[[Row], None] = lambda row: None
    progress: bool = True  # shown only on a terminal
    cache: Cache = field(default_factory=Cache)
    encoder_cache: Cache = field(default_factory=Cache)  # pretrained weights, shared between jobs
    encoder_key: str = ""  # a digest of the method and the seed, for `encoder_cache`
    batches: Batches = field(default_factory=Full)
    pruner: Pruner | None = None  # set only in a search
    quick_score: Score | None = None  # the cheap validation score that the pruner uses
    clock: Stopwatch = field(default_factory=Stopwatch)  # the epochs are timed in `History` instead

    def pretrain(self, method: Method, graph: Graph) -> Training:
        """Trains without labels. `graph` must already be on the device."""
        model = self._build_untrained(method, graph, num_outputs=0, stage="pretraining")
        if graph.paths and not model.extractor.handles_metapaths:
            trainings = [
                trainer.pretrain(path_method, subgraph)
                for trainer, path_method, subgraph in self._split_by_path(method, graph)
            ]
            return _join_paths(method, graph, trainings)
        if not model.extractor.learns:  # it has nothing to fit, either by gradient steps or in closed form
            return model, History()
        if self.encoder_cache.folder is None:
            return model, self._fit(model, graph)
        return model, self._fit_or_reuse(model, graph)

    def train_supervised(self, method: Method, graph: Graph, supervision: Supervision, stage: str) -> Training:
        """Trains a framework that takes labels, on one split."""
        if graph.paths:
            trainings = [
                trainer.train_supervised(path_method, subgraph, supervision, stage)
                for trainer, path_method, subgraph in self._split_by_path(method, graph)
            ]
            return _join_paths(method, graph, trainings)
        model = self._build_untrained(method, graph, supervision.num_classes, stage)
        classifier = network_of(model.extractor)
        assert isinstance(classifier, Classifier)
        inference_view = method.augmentation.inference_view(graph, SECOND_VIEW, self.cache)
        objective = classifier.objective(supervision, inference_view)
        history = self.train(objective, method, graph, stage, self._pruning_callback(model))
        return model, history

    def train(
        self, objective: Objective, method: Method, graph: Graph, stage: str, callback: Callback | None = None
    ) -> History:
        """Minimises `objective` for the framework's epochs. `stage` names the checkpoint and the random streams."""
        framework = method.framework
        runtime = self.runtime
        assert isinstance(framework, NetworkFramework)
        if not framework.epochs:
            return History()
        if runtime.is_bfloat16_slow:
            log.warning("This CPU has no fast bfloat16, so training can be tens of times slower. Use precision=auto.")
        with self.clock("prepare"):
            loader = self.batches.feed(method, graph, self.cache, runtime.ranks, self.seed, stage)
        # Dividing the learning rate makes an epoch of batches change the weights about as much as one full-batch step.
        lr_divisor = loader.steps if loader.divides_lr else 1
        with (
            runtime.ranks.process_group(runtime.device),
            global_stream(self.seed, f"training {stage}", runtime.device),
            self._allocator_context(loader.steps),
        ):
            objective.train()
            step = Step(objective, framework, runtime, lr_divisor)
            runner = EpochRunner(step, loader, torch_stream(self.seed, f"views {stage}", runtime.device))
            capture = self._uses_cuda_graphs(method)
            history = run_epochs(runner, stage, self.checkpoints, self.log_epoch, capture, self.progress, callback)
        objective.eval()
        objective.zero_grad()
        return replace(history, augmentation=loader.report())

    def _allocator_context(self, steps_per_epoch: int) -> AbstractContextManager[None]:
        """On a large graph, malloc is set to give large freed allocations back to the OS.

        This suspends that setting during mini-batch training, since each step allocates as much as the last one freed.
        """
        if steps_per_epoch > 1 and self.runtime.releases_large_allocations:
            return keeping_large_allocations()
        return nullcontext()

    def _split_by_path(self, method: Method, graph: Graph) -> Iterator[tuple["Trainer", Method, Graph]]:
        """Yields the trainer, the method and the graph with which each metapath's own model is trained."""
        for number, path in enumerate(graph.paths):
            with self.clock("prepare"):
                subgraph = path_graph(graph, path)
            log.info("The graph of the path %s has %s edges.", path.name, f"{subgraph.num_edges:,}")
            # There is no pruning, since one path's score is a poor estimate of the joined model's.
            trainer = replace(self, checkpoints=self.checkpoints.within(f"path-{number}"), pruner=None)
            # A graph with at most one edge cannot be augmented, but its features are still used.
            path_method = method if subgraph.num_edges > 1 else replace(method, augmentation=NoAugmentation())
            yield trainer, path_method, subgraph

    def _pruning_callback(self, model: Trained) -> Callback | None:
        if self.pruner is None or self.quick_score is None:
            return None
        return self.pruner.callback(model, self.quick_score, self.runtime.device)

    def _fit_or_reuse(self, model: Trained, graph: Graph) -> History:
        """Fits the extractor, or loads it from the encoder cache and logs the earlier job's warnings and losses."""

        def fit_and_pack() -> Bundle:
            with collected_warnings() as warnings:
                history = self._fit(model, graph)
            return _with_notes(model.extractor.state(), history=asdict(history), warnings=warnings)

        key = digest(self.encoder_key, repr(self.batches), graph.fingerprint)
        cached, is_hit = self.encoder_cache.get_with_hit(key, fit_and_pack)
        if not is_hit:
            return History(**cached.notes["history"])
        log.info("Using the encoder that an earlier job pretrained.")
        history = self._restore(model.extractor, cached)
        for warning in cached.notes["warnings"]:
            log.warning("%s", warning)
        for row in history.curve:
            self.log_epoch(row)
        return replace(history, reused=True)

    def _fit(self, model: Trained, graph: Graph) -> History:
        if not model.method.framework.takes_steps:
            return self._fit_closed_form(model.method, model.extractor, graph)
        network = network_of(model.extractor)
        return self.train(network, model.method, graph, "pretraining", self._pruning_callback(model))

    def _fit_closed_form(self, method: Method, extractor: Features, graph: Graph) -> History:
        """Fits an extractor that needs no epochs."""
        stored = self.checkpoints.load(_CLOSED_FORM_STAGE)
        if stored is not None:
            return self._restore(extractor, stored)
        with self.clock("prepare"):
            method.augmentation.prepare(graph, self.cache)
        is_augmented = type(method.augmentation) is not NoAugmentation
        draw_views = partial(method.draw_views, torch_stream(self.seed, "views pretraining", self.runtime.device))
        started = time.perf_counter()
        extractor.fit(graph, draw_views if is_augmented else None)
        self.runtime.wait()
        history = History(seconds=time.perf_counter() - started, augmentation=method.augmentation.report())
        self.checkpoints.save_if_due(_CLOSED_FORM_STAGE, _with_notes(extractor.state(), history=asdict(history)))
        return history

    def _restore(self, extractor: Features, stored: Bundle) -> History:
        extractor.load_state(stored)
        extractor.move_to(self.runtime.device)
        return History(**stored.notes["history"])

    def _uses_cuda_graphs(self, method: Method) -> bool:
        """Whether to train with CUDA graphs. It warns if they were requested but cannot be used."""
        if not self.runtime.cuda_graphs:
            return False
        if self.runtime.device.type != "cuda":
            log.warning("cuda_graphs=true has no effect on the CPU.")
            return False
        uncapturable = method.uncapturable_components
        if not self.batches.capturable:
            uncapturable.append(type(self.batches).__name__)
        if uncapturable:
            log.warning("Training without CUDA graphs, since %s cannot be captured.", " and ".join(uncapturable))
        return not uncapturable

    def _build_untrained(self, method: Method, graph: Graph, num_outputs: int, stage: str) -> Trained:
        extractor = method.build(graph.num_features, num_outputs, self.seed, stage)
        extractor.move_to(graph.device)
        return Trained(method, extractor, graph.num_features, num_outputs, graph.scaling, graph.schema, graph.summary)


def _join_paths(method: Method, graph: Graph, trainings: list[Training]) -> Training:
    """Joins the metapaths' models into one. The history keeps the first path's loss curve."""
    models, histories = zip(*trainings, strict=True)
    path_extractors = [model.extractor for model in models]
    extractor = method.metapath_ensemble(path_extractors, [model.num_features for model in models])
    extractor.fit_scales(graph)
    num_outputs = models[0].num_classes
    joined = Trained(method, extractor, graph.num_features, num_outputs, graph.scaling, graph.schema, graph.summary)
    reports = {path.name: history.augmentation for path, history in zip(graph.paths, histories, strict=True)}
    seconds = sum(history.seconds for history in histories)
    return joined, replace(histories[0], seconds=seconds, augmentation={"paths": reports})


def _with_notes(state: Bundle, **notes: object) -> Bundle:
    return Bundle(state.tensors, state.notes | notes)
