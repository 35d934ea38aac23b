"""From a method and a graph to a trained model."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass, field, replace

import torch

from gasser.augmentations.none import NoAugmentation
from gasser.batches.base import Batches
from gasser.batches.full import Full
from gasser.cache import Cache
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import ONLY_VIEW, Classifier, Model
from gasser.frameworks.solved import Solved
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
from gasser.training.loop import History, Row, train
from gasser.training.step import Step
from gasser.view import View

log = logging.getLogger(__name__)


@dataclass
class Trainer:
    """`encoders` shares pretrained weights between jobs with the same `encoder_key` and the same graph."""

    runtime: Runtime
    seed: int
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    log_epoch: Callable[[Row], None] = lambda row: None
    progress: bool = True  # shown only on a terminal
    cache: Cache = field(default_factory=Cache)
    encoders: Cache = field(default_factory=Cache)
    encoder_key: str = ""
    batches: Batches = field(default_factory=Full)

    def pretrain(self, method: Method, graph: Graph) -> tuple[Trained, History]:
        """`graph` has no labels, and is on the device."""
        trained = self._untrained(method, graph, 0, "pretraining")
        if not method.framework.epochs and not isinstance(trained.model, Solved):
            return trained, History()
        sharing, fresh = self.encoders.folder is not None, []

        def compute() -> Bundle:
            with ExitStack() as stack:
                warnings = stack.enter_context(collected_warnings()) if sharing else []
                if isinstance(trained.model, Solved):
                    fresh.append(self._solve(trained.model, method, graph))
                else:
                    fresh.append(self.train(trained.model, method, graph, "pretraining"))
            return Bundle(trained.model.state_dict(), {"history": asdict(fresh[0]), "warnings": warnings})

        stored = self.encoders.get(digest(self.encoder_key, repr(self.batches), sharing and graph.fingerprint), compute)
        if fresh:
            return trained, fresh[0]
        log.info("Using the encoder that an earlier job pretrained.")
        trained.model.load_state_dict(stored.tensors)
        history = replace(History(**stored.notes["history"]), seconds=0.0, prepare_seconds=0.0, reused=True)
        for warning in stored.notes["warnings"]:
            log.warning("%s", warning)
        for row in history.curve:
            self.log_epoch(row)
        return trained, history

    def supervise(self, method: Method, graph: Graph, given: Supervision, stage: str) -> tuple[Trained, History]:
        """Trains a framework that takes labels, on one split."""
        trained = self._untrained(method, graph, given.num_classes, stage)
        assert isinstance(trained.model, Classifier)
        trained.model.supervision = given
        trained.model.validation_view = method.augmentation.inference_view(graph, ONLY_VIEW, self.cache)
        return trained, self.train(trained.model, method, graph, stage)

    def train(self, model: Model, method: Method, graph: Graph, stage: str) -> History:
        """`stage` names the checkpoint and the random streams."""
        framework, runtime = method.framework, self.runtime
        if not framework.epochs:
            return History()
        if runtime.lacks_kernels:
            log.warning("This CPU has no fast bfloat16, so training can be tens of times slower. Use precision=auto.")
        started = time.perf_counter()
        feed = self.batches.feed(method, graph, self.cache, runtime.ranks, (self.seed, stage))
        with (
            runtime.ranks.together(runtime.device),
            global_stream(self.seed, f"training {stage}", runtime.device),
            reusing_large_blocks() if feed.steps > 1 else nullcontext(),
        ):
            step = Step(model.train(), framework, runtime, feed.steps)
            epoch = Epoch(step, feed, torch_stream(self.seed, f"views {stage}", runtime.device))
            prepare_seconds = time.perf_counter() - started
            history = train(epoch, stage, self.checkpoints, self.log_epoch, self._captures(method), self.progress)
        model.eval().zero_grad()
        return replace(history, prepare_seconds=prepare_seconds, augmentation=feed.report())

    def _solve(self, model: Solved, method: Method, graph: Graph) -> History:
        if stored := self.checkpoints.load("solution"):
            model.load_state_dict(stored.tensors)
            return History(**stored.notes)
        augmentation, clock = method.augmentation, Stopwatch()
        generator = torch_stream(self.seed, "views pretraining", self.runtime.device)
        with clock("prepare"):
            augmentation.prepare(graph, self.cache)

        def draw() -> list[View]:
            return [augmentation.view(index, generator) for index in method.framework.view_indexes]

        with clock("solve"), torch.no_grad():
            model.solve(graph, None if type(augmentation) is NoAugmentation else draw)
            self.runtime.wait()
        history = History([], clock.seconds["solve"], clock.seconds["prepare"], augmentation=augmentation.report())
        self.checkpoints.offer("solution", Bundle(model.state_dict(), asdict(history)))
        return history

    def _captures(self, method: Method) -> bool:
        if not self.runtime.cuda_graphs:
            return False
        obstacles = method.uncapturable + [type(self.batches).__name__] * (not self.batches.capturable)
        if self.runtime.device.type != "cuda":
            log.warning("cuda_graphs=true has no effect on the CPU.")
        elif obstacles:
            log.warning("Training without CUDA graphs, since %s cannot be captured.", " and ".join(obstacles))
        return self.runtime.device.type == "cuda" and not obstacles

    def _untrained(self, method: Method, graph: Graph, outputs: int, stage: str) -> Trained:
        model = method.build(graph.num_features, outputs, self.seed, stage).to(graph.device).eval()
        return Trained(method, model, graph.num_features, outputs, graph.scaling, graph.schema, graph.summary)
