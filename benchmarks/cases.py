"""The timed pieces of work. Each side of a comparison runs in a process of its own."""

import resource
import statistics
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gasser.batches.full import WholeGraph
from gasser.cache import Cache
from gasser.config.components import build, build_method
from gasser.config.job import Job
from gasser.evaluation.metrics import measure
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import NetworkBlock, NetworkFramework, Pretraining
from gasser.graph import Graph
from gasser.heads.scorer import Normalisation
from gasser.probes.base import Encoding
from gasser.spectrum.basis import residuals
from gasser.spectrum.operator import Operator
from gasser.spectrum.subspace import end_eigenpairs
from gasser.support.memory import keep_freed_memory
from gasser.support.runtime import Runtime
from gasser.support.seeds import torch_stream
from gasser.support.sparse import SparseMatrix
from gasser.tasks.classify import Classify
from gasser.training.capture import Captured
from gasser.training.epoch import Epoch
from gasser.training.step import Step
from gasser.training.trainer import Trainer
from gasser.view import View

_EIGENPAIRS, _RESIDUAL = 500, 1e-4
_MCGL_STEPS = 1000
_SECONDS_OF_REPEATS = 4


class Case:
    """Built from a job's overrides. A method's name says which side it times."""

    def __init__(self, overrides: list[str]) -> None:
        self.job = Job.composed(["tuning=none", *overrides])
        self.runtime = Runtime.choose(
            self.job.config["device"], self.job.config["precision"], self.job.config["cuda_graphs"]
        )
        self.graph: Graph = build(self.job, "dataset").load(self.job.data_root)
        self.method = build_method(self.job)

    def timed(self, work: Callable[[], object], warm_ups: int = 1, least: int = 3) -> float:
        """The median of several calls, in seconds. On a GPU, ten calls share a wait, as in training."""
        batch = 10 if self.runtime.device.type == "cuda" and least > 1 else 1
        for _ in range(warm_ups * batch):
            work()
        times: list[float] = []
        while len(times) < least or (least > 1 and sum(times) < _SECONDS_OF_REPEATS / batch):
            self.runtime.wait()
            started = time.perf_counter()
            for _ in range(batch):
                work()
            self.runtime.wait()
            times.append(time.perf_counter() - started)
        return statistics.median(times) / batch

    @cached_property
    def data(self) -> Any:
        from torch_geometric.data import Data

        graph = self.graph
        data = Data(graph.features.to_dense(), torch.cat([graph.edges, graph.edges.flip(0)], 1), y=graph.labels)
        for part in ("train", "val") if graph.splits else ():
            nodes = getattr(graph.splits[0], part)
            data[f"{part}_mask"] = torch.zeros(graph.num_nodes, dtype=torch.bool).index_fill_(0, nodes, True)
        return data.to(self.runtime.device)

    def prepared(self) -> Graph:
        graph = self.graph.without_labels().to(self.runtime.device)
        self.method.augmentation.prepare(graph, Cache(self.job.data_root / "cache"))
        return graph

    def epoch(self) -> dict[str, float]:
        graph, method, device = self.prepared(), self.method, self.runtime.device
        network = method.build(graph.num_features, 0, seed=0).blocks["encoder"]
        assert isinstance(network, NetworkBlock) and isinstance(method.framework, NetworkFramework)
        step = Step(Pretraining(network.model).to(device).train(), method.framework, self.runtime)
        epoch = Epoch(step, WholeGraph(method), torch_stream(0, "views", device))
        run = Captured(epoch) if self.runtime.cuda_graphs else epoch
        return {"seconds": self.timed(run, least=2 if self.job.choices["framework"] == "grace" else 3)}

    def plain_epoch(self) -> dict[str, float]:
        from benchmarks import baseline

        rates, framework = self.job.config["augmentation"], self.job.config["framework"]
        if self.job.choices["framework"] == "grace":
            epoch = baseline.grace_epoch(self.data, rates["drop"], rates["mask"], framework["tau"])
            return {"seconds": self.timed(epoch, warm_ups=int(self.data.x.is_cuda), least=1 + self.data.x.is_cuda)}
        return {"seconds": self.timed(baseline.cca_ssg_epoch(self.data, rates["drop"], rates["mask"]))}

    def floor(self) -> dict[str, float]:
        """A view's dense products: three for the second layer, two for the loss, two for dense features."""
        features = self.graph.to(self.runtime.device).features
        hidden, weight = (torch.randn(rows, 512, device=self.runtime.device) for rows in (self.graph.num_nodes, 512))
        first = weight.new_ones(self.graph.num_features, 512)

        def products() -> None:
            for _ in range(2):
                _ = hidden @ weight, hidden @ weight.T, hidden.T @ hidden, hidden.T @ hidden, hidden @ weight
                if not isinstance(features, SparseMatrix):
                    _ = features @ first, features.T @ hidden

        return {"seconds": self.timed(products)}

    def embeddings(self) -> dict[str, float]:
        """Once, with nothing cached."""

        def work() -> None:
            graph, trainer = (
                self.graph.without_labels().to(self.runtime.device),
                Trainer(self.runtime, 0, progress=False),
            )
            trainer.pretrain(self.method, graph)[0].embed_graph(graph, Cache())

        return {"seconds": self.timed(work, 0, 1)}

    def exact_floor(self) -> dict[str, float]:
        """The exact solver's products alone: ten sparse ones, and four dense ones for the axes and the solution."""
        graph = self.graph.to(self.runtime.device)
        adjacency, rows = View(graph).adjacency(self_loops=True), graph.features.to_dense()

        def products() -> None:
            for _ in range(2):
                _ = rows @ (rows.T @ rows)
            for _ in range(10):
                _ = adjacency @ rows

        return {"seconds": self.timed(products, 0, 1)}

    def edge_list(self) -> dict[str, float]:
        np.savetxt(Path(self.job.config["output_root"], "edges.edg"), self.graph.edges.T.numpy(), "%d", "\t")
        return {}

    def spectrum(self) -> dict[str, float]:
        graph = self.graph.to(self.runtime.device)
        found: list[Any] = []

        def solve() -> None:
            operator = Operator.of(graph)
            found[:] = (
                operator,
                *end_eigenpairs(operator, _EIGENPAIRS, top=True, skip_trivial=False, tolerance=_RESIDUAL),
            )

        seconds = self.timed(solve, least=1)
        return {"seconds": seconds, "residual": float(residuals(found[0].single(), *found[1:]).max())}

    def plain_spectrum(self) -> dict[str, float]:
        from benchmarks import baseline

        data = self.data.cpu()
        return {"seconds": self.timed(lambda: baseline.top_eigenpairs(data, _EIGENPAIRS, _RESIDUAL), 0, 1)}

    def supervisions(self) -> list[Supervision]:
        _, held_out = Classify().hold_out(self.graph, build(self.job, "dataset").scored_splits, 0)
        return [each.supervision.to(self.runtime.device) for each in held_out]

    def _probe_embeddings(self) -> tuple[Any, torch.Tensor]:
        probe, model = build(self.job, "probe"), self.method.build(self.graph.num_features, 0, seed=0)
        with torch.no_grad():
            return probe, model.embed(lambda index: View(self.graph))

    def probe(self) -> dict[str, float]:
        (probe, embeddings), scores = self._probe_embeddings(), []
        embeddings = embeddings.to(self.runtime.device)
        givens = self.supervisions()
        probe.apply(Encoding(embeddings), givens[:1], None)

        def fit() -> None:
            for given, fitted in zip(givens, probe.apply(Encoding(embeddings), givens, None), strict=True):
                scores.append(float(measure("accuracy", fitted.scores[given.val_nodes], given.val_labels)))

        return {"seconds": self.timed(fit, 0, 1), "validation": statistics.fmean(scores)}

    def plain_probe(self) -> dict[str, float]:
        from benchmarks import baseline

        (probe, embeddings), scores, labels = self._probe_embeddings(), [], self.data.y.cpu().numpy()

        def fit() -> None:
            forms = torch.stack(
                [Normalisation.centred(embeddings, normal)(embeddings) for normal in (False, True)]
            ).numpy()
            for split in self.graph.splits:
                nodes = split.train.numpy(), split.val.numpy()
                scores.append(baseline.probe(forms, labels, *nodes, list(probe.weight_decays)))

        return {"seconds": self.timed(fit, 0, 1), "validation": statistics.fmean(scores)}

    def mcgl(self) -> dict[str, float]:
        graph, method, given = self.prepared(), self.method, self.supervisions()[0]
        assert isinstance(method.framework, NetworkFramework)
        method.framework.epochs = method.framework.patience = _MCGL_STEPS

        def run() -> None:
            Trainer(self.runtime, 0, progress=False).supervise(method, graph, given, "run")

        return {"seconds": self.timed(run, least=1)}

    def plain_mcgl(self) -> dict[str, float]:
        from benchmarks import baseline

        baseline.mcgl_run(self.data, 10)
        return {"seconds": self.timed(lambda: baseline.mcgl_run(self.data, _MCGL_STEPS), 0, 1)}


def measure_side(side: str, overrides: list[str], tuned_allocator: bool) -> dict[str, Any]:
    """Adds the peak memory: the process's on the CPU, the tensors' on a GPU."""
    warnings.simplefilter("ignore")
    if tuned_allocator:
        keep_freed_memory()
    case = Case(overrides)
    measured = getattr(case, side)()
    on_gpu = case.runtime.device.type == "cuda"
    peak = torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    hardware = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    return measured | {"gigabytes": peak / 1e9, "precision": case.runtime.precision, "hardware": hardware}
