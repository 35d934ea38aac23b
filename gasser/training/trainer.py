"""Trains a method on a graph: self-supervised pretraining, or supervised training on one split."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from gasser.augmentations.none import NoAugmentation
from gasser.batches.base import Batches
from gasser.batches.full import Full
from gasser.cache import Cache
from gasser.evaluation.supervision import Supervision
from gasser.features.features import Features
from gasser.features.path_graphs import path_graph
from gasser.frameworks.base import ONLY_VIEW, Classifier, NetworkFramework, Objective, network_of
from gasser.graph import Graph
from gasser.method import Method, Trained
from gasser.support.files import digest
from gasser.support.logs import collected_warnings
from gasser.support.memory import reusing_large_blocks
from gasser.support.runtime import Runtime
from gasser.support.seeds import global_stream, torch_stream
from gasser.support.stopwatch import Stopwatch
from gasser.support.tensor_files import Bundle
from gasser.training.checkpoints import Checkpoints
from gasser.training.epoch import Epoch
from gasser.training.loop import History, Row, Watch, train
from gasser.training.pruning import Pruner, Score
from gasser.training.step import Step

log = logging.getLogger(__name__)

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
    encoders: Cache = field(default_factory=Cache)  # pretrained weights, shared by jobs with the same key and graph
    encoder_key: str = ""
    batches: Batches = field(default_factory=Full)
    pruner: Pruner | None = None  # set only in a search
    quick_score: Score | None = None  # the cheap validation score that the pruner uses
    clock: Stopwatch = field(default_factory=Stopwatch)  # the epochs are timed in `History` instead

    def pretrain(self, method: Method, graph: Graph) -> Training:
        """Trains without labels. `graph` must already be on the device."""
        trained = self._build_untrained(method, graph, num_outputs=0, stage="pretraining")
        if graph.paths and not trained.features.follows_paths:
            return self._on_each_path(method, graph, Trainer.pretrain)
        if not trained.features.learns:
            return trained, History()
        if self.encoders.folder is None:
            return trained, self._fit(trained, graph)
        return trained, self._fit_or_reuse(trained, graph)

    def supervise(self, method: Method, graph: Graph, supervision: Supervision, stage: str) -> Training:
        """Trains a framework that takes labels, on one split."""
        if graph.paths:
            return self._on_each_path(method, graph, partial(Trainer.supervise, supervision=supervision, stage=stage))
        trained = self._build_untrained(method, graph, supervision.num_classes, stage)
        classifier = network_of(trained.features)
        assert isinstance(classifier, Classifier)
        objective = classifier.objective(supervision, method.augmentation.inference_view(graph, ONLY_VIEW, self.cache))
        return trained, self.train(objective, method, graph, stage, self._watch(trained))

    def train(
        self, objective: Objective, method: Method, graph: Graph, stage: str, watch: Watch | None = None
    ) -> History:
        """Minimises `objective` for the framework's epochs. `stage` names the checkpoint and the random streams."""
        framework = method.framework
        runtime = self.runtime
        assert isinstance(framework, NetworkFramework)
        if not framework.epochs:
            return History()
        if runtime.lacks_kernels:
            log.warning("This CPU has no fast bfloat16, so training can be tens of times slower. Use precision=auto.")
        with self.clock("prepare"):
            feed = self.batches.feed(method, graph, self.cache, runtime.ranks, (self.seed, stage))
        with (
            runtime.ranks.together(runtime.device),
            global_stream(self.seed, f"training {stage}", runtime.device),
            reusing_large_blocks() if feed.steps > 1 and runtime.returns_large_blocks else nullcontext(),
        ):
            step = Step(objective.train(), framework, runtime, feed.steps if feed.divides_lr else 1)
            epoch = Epoch(step, feed, torch_stream(self.seed, f"views {stage}", runtime.device))
            capture = self._captures(method)
            history = train(epoch, stage, self.checkpoints, self.log_epoch, capture, self.progress, watch)
        objective.eval().zero_grad()
        return replace(history, augmentation=feed.report())

    def _on_each_path(self, method: Method, graph: Graph, fit: Callable[..., Training]) -> Training:
        """Calls `fit(trainer, method, graph)` for each meta-path, and joins the models. Keeps the first loss curve."""
        trainings = []
        for number, path in enumerate(graph.paths):
            with self.clock("prepare"):
                subgraph = path_graph(graph, path)
            log.info("The graph of the path %s has %s edges.", path.name, f"{subgraph.num_edges:,}")
            # There is no pruning, since one path's score is a poor estimate of the joined model's.
            trainer = replace(self, checkpoints=self.checkpoints.within(f"path-{number}"), pruner=None)
            # A graph with at most one edge cannot be augmented, but its features are still used.
            path_method = method if subgraph.num_edges > 1 else replace(method, augmentation=NoAugmentation())
            trainings.append(fit(trainer, path_method, subgraph))
        models, histories = zip(*trainings, strict=True)
        features = method.joined([model.features for model in models], [model.num_features for model in models])
        features.balance(graph)
        num_outputs = models[0].num_classes
        trained = Trained(method, features, graph.num_features, num_outputs, graph.scaling, graph.schema, graph.summary)
        reports = {path.name: history.augmentation for path, history in zip(graph.paths, histories, strict=True)}
        seconds = sum(history.seconds for history in histories)
        return trained, replace(histories[0], seconds=seconds, augmentation={"paths": reports})

    def _watch(self, trained: Trained) -> Watch | None:
        if self.pruner is None or self.quick_score is None:
            return None
        return self.pruner.watch(trained, self.quick_score, self.runtime.device)

    def _fit_or_reuse(self, trained: Trained, graph: Graph) -> History:
        """Fits the blocks, or loads them from the encoder cache and logs that job's warnings and loss curve again."""
        new_history = None

        def fit() -> Bundle:
            nonlocal new_history
            with collected_warnings() as warnings:
                new_history = self._fit(trained, graph)
            return _with_notes(trained.features.state(), history=asdict(new_history), warnings=warnings)

        cached = self.encoders.get(digest(self.encoder_key, repr(self.batches), graph.fingerprint), fit)
        if new_history is not None:  # a cache miss, so `fit` ran
            return new_history
        log.info("Using the encoder that an earlier job pretrained.")
        history = self._restore(trained.features, cached)
        for warning in cached.notes["warnings"]:
            log.warning("%s", warning)
        for row in history.curve:
            self.log_epoch(row)
        return replace(history, reused=True)

    def _fit(self, trained: Trained, graph: Graph) -> History:
        if not trained.method.framework.takes_steps:
            return self._fit_closed_form(trained.method, trained.features, graph)
        return self.train(network_of(trained.features), trained.method, graph, "pretraining", self._watch(trained))

    def _fit_closed_form(self, method: Method, features: Features, graph: Graph) -> History:
        """Fits blocks that need no epochs."""
        stored = self.checkpoints.load("solution")
        if stored is not None:
            return self._restore(features, stored)
        with self.clock("prepare"):
            method.augmentation.prepare(graph, self.cache)
        draw_views = partial(method.draw_views, torch_stream(self.seed, "views pretraining", self.runtime.device))
        started = time.perf_counter()
        features.fit(graph, None if type(method.augmentation) is NoAugmentation else draw_views)
        self.runtime.wait()
        history = History(seconds=time.perf_counter() - started, augmentation=method.augmentation.report())
        self.checkpoints.save_if_due("solution", _with_notes(features.state(), history=asdict(history)))
        return history

    def _restore(self, features: Features, stored: Bundle) -> History:
        features.load_state(stored)
        features.move_to(self.runtime.device)
        return History(**stored.notes["history"])

    def _captures(self, method: Method) -> bool:
        """Whether to train with CUDA graphs. It warns if they were requested but cannot be used."""
        if not self.runtime.cuda_graphs:
            return False
        if self.runtime.device.type != "cuda":
            log.warning("cuda_graphs=true has no effect on the CPU.")
            return False
        uncapturable = method.uncapturable
        if not self.batches.capturable:
            uncapturable.append(type(self.batches).__name__)
        if uncapturable:
            log.warning("Training without CUDA graphs, since %s cannot be captured.", " and ".join(uncapturable))
        return not uncapturable

    def _build_untrained(self, method: Method, graph: Graph, num_outputs: int, stage: str) -> Trained:
        features = method.build(graph.num_features, num_outputs, self.seed, stage)
        features.move_to(graph.device)
        return Trained(method, features, graph.num_features, num_outputs, graph.scaling, graph.schema, graph.summary)


def _with_notes(state: Bundle, **notes: object) -> Bundle:
    return Bundle(state.tensors, state.notes | notes)
