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

from gasser.batches.full import Full
from gasser.batches.graphs import Graphs
from gasser.cache import Cache
from gasser.config.components import build, build_method
from gasser.config.job import Job
from gasser.evaluation.metrics import compute_metric
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import NetworkFramework, network_of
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
from gasser.training.epoch import EpochRunner
from gasser.training.step import Step
from gasser.training.trainer import Trainer
from gasser.view import View

_EIGENPAIRS = 500
_RESIDUAL = 1e-4
_MCGL_STEPS = 1000
_SECONDS_OF_REPEATS = 4


class Case:
    """Built from a job's overrides. A method's name says which side it times."""

    def __init__(self, overrides: list[str]) -> None:
        self.job = Job.from_overrides(["tuning=none", *overrides])
        config = self.job.config
        self.runtime = Runtime.choose(config["device"], config["precision"], config["cuda_graphs"])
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

    def timed_once(self, work: Callable[[], object]) -> float:
        return self.timed(work, warm_ups=0, least=1)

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

    def next_epoch(self) -> EpochRunner:
        graph = self.prepared()
        device, ranks = self.runtime.device, self.runtime.ranks
        batches = Full() if graph.members is None else Graphs()
        feed = batches.feed(self.method, graph, Cache(), ranks, 0, "benchmark")
        network = network_of(self.method.build(graph.num_features, 0, seed=0))
        assert isinstance(self.method.framework, NetworkFramework)
        step = Step(network.to(device).train(), self.method.framework, self.runtime)
        return EpochRunner(step, feed, torch_stream(0, "views", device))

    def epoch(self) -> dict[str, float]:
        epoch = self.next_epoch()
        run = Captured(epoch) if self.runtime.cuda_graphs else epoch
        return {"seconds": self.timed(run, least=2 if self.job.choices["framework"] == "grace" else 3)}

    def plain_epoch(self) -> dict[str, float]:
        from benchmarks import baseline

        rates = self.job.config["augmentation"]
        if self.job.choices["framework"] == "grace":
            epoch = baseline.grace_epoch(self.data, rates["drop"], rates["mask"], self.job.config["framework"]["tau"])
            return {"seconds": self.timed(epoch, least=2) if self.data.x.is_cuda else self.timed_once(epoch)}
        return {"seconds": self.timed(baseline.cca_ssg_epoch(self.data, rates["drop"], rates["mask"]))}

    def fastest(self, products: Callable[..., None], *matrices: torch.Tensor) -> dict[str, float]:
        """Times bare products in torch and, on the CPU, in NumPy, each on threads of its own."""
        seconds = [self.timed(lambda: products(*matrices))]
        if self.runtime.device.type == "cpu":
            seconds.append(self.timed(lambda: products(*(matrix.numpy() for matrix in matrices))))
        return {"seconds": min(seconds)}

    def floor(self) -> dict[str, float]:
        """A view's dense products: three for the second layer, two for the loss, two for dense features."""
        features = self.graph.to(self.runtime.device).features
        hidden = torch.randn(self.graph.num_nodes, 512, device=self.runtime.device)
        if isinstance(features, SparseMatrix):
            features = hidden[:, :0]

        def products(features: Any, first: Any, hidden: Any, gradient: Any, weight: Any) -> None:
            for _ in range(2):
                _ = hidden @ weight, gradient @ weight.T, hidden.T @ gradient, hidden.T @ hidden, hidden @ weight
                if len(first):
                    _ = features @ first, features.T @ gradient

        first = hidden.new_ones(features.shape[1], 512)
        return self.fastest(products, features, first, hidden, hidden.clone(), hidden[:512].clone())

    def grace_floor(self) -> dict[str, float]:
        """The loss's products: half the similarities of 2n rows, twice, and both their products with the rows.

        One block of rows stands for all.
        """
        rows = torch.randn(2 * self.graph.num_nodes, self.method.encoder.widths[-1], device=self.runtime.device)
        block = rows[:2048].clone()

        def products(block: Any, rows: Any) -> None:
            for start in range(0, len(rows), 8192):
                others = rows[start : start + 8192]
                _, similarities = block @ others.T, block @ others.T
                _ = similarities @ others, similarities.T @ block

        return {"seconds": self.fastest(products, block, rows)["seconds"] * len(rows) / len(block) / 2}

    def embeddings(self) -> dict[str, float]:
        """Once, with nothing cached."""

        def work() -> None:
            graph = self.graph.without_labels().to(self.runtime.device)
            trained, _ = Trainer(self.runtime, 0, progress=False).pretrain(self.method, graph)
            trained.embed_graph(graph, Cache())

        return {"seconds": self.timed_once(work)}

    def exact_floor(self) -> dict[str, float]:
        """The exact solver's products alone: ten sparse ones, and four dense ones for the axes and the solution."""
        graph = self.graph.to(self.runtime.device)
        adjacency = View(graph).adjacency(self_loops=True)
        rows = graph.features.to_dense()

        def products() -> None:
            for _ in range(2):
                _ = rows @ (rows.T @ rows)
            for _ in range(10):
                _ = adjacency @ rows

        return {"seconds": self.timed_once(products)}

    def edge_list(self) -> dict[str, float]:
        np.savetxt(Path(self.job.config["output_root"], "edges.edg"), self.graph.edges.T.numpy(), "%d", "\t")
        return {}

    def spectrum(self) -> dict[str, float]:
        graph = self.graph.to(self.runtime.device)
        pairs: list[torch.Tensor] = []

        def solve() -> None:
            operator = Operator.of(graph)
            pairs[:] = end_eigenpairs(operator, _EIGENPAIRS, top=True, skip_trivial=False, tolerance=_RESIDUAL)

        seconds = self.timed(solve, least=1)
        return {"seconds": seconds, "residual": float(residuals(Operator.of(graph).to_float32(), *pairs).max())}

    def plain_spectrum(self) -> dict[str, float]:
        from benchmarks import baseline

        data = self.data.cpu()
        return {"seconds": self.timed_once(lambda: baseline.top_eigenpairs(data, _EIGENPAIRS, _RESIDUAL))}

    def supervisions(self) -> list[Supervision]:
        _, held_out = Classify().hold_out(self.graph, build(self.job, "dataset").scored_splits, 0)
        return [split.supervision.to(self.runtime.device) for split in held_out]

    @torch.no_grad()
    def _untrained_embeddings(self) -> torch.Tensor:
        return self.method.build(self.graph.num_features, 0, seed=0).embed(lambda index: View(self.graph))

    def probe(self) -> dict[str, float]:
        probe = build(self.job, "probe")
        embeddings = self._untrained_embeddings().to(self.runtime.device)
        splits = self.supervisions()
        probe.apply(Encoding(embeddings), splits[:1], None)  # to warm up
        scores = []

        def fit() -> None:
            for split, fitted in zip(splits, probe.apply(Encoding(embeddings), splits, None), strict=True):
                scores.append(float(compute_metric("accuracy", fitted.scores[split.val_nodes], split.val_labels)))

        return {"seconds": self.timed_once(fit), "validation": statistics.fmean(scores)}

    def plain_probe(self) -> dict[str, float]:
        from benchmarks import baseline

        decays = list(build(self.job, "probe").weight_decays)
        embeddings = self._untrained_embeddings()
        labels = self.data.y.cpu().numpy()
        scores = []

        def fit() -> None:
            normalisations = [Normalisation.centred(embeddings, normal) for normal in (False, True)]
            forms = torch.stack([normalise(embeddings) for normalise in normalisations]).numpy()
            for split in self.graph.splits:
                scores.append(baseline.probe(forms, labels, split.train.numpy(), split.val.numpy(), decays))

        return {"seconds": self.timed_once(fit), "validation": statistics.fmean(scores)}

    def mcgl(self) -> dict[str, float]:
        graph = self.prepared()
        supervision = self.supervisions()[0]
        assert isinstance(self.method.framework, NetworkFramework)
        self.method.framework.epochs = self.method.framework.patience = _MCGL_STEPS

        def run() -> None:
            Trainer(self.runtime, 0, progress=False).train_supervised(self.method, graph, supervision, "run")

        return {"seconds": self.timed(run, least=1)}

    def plain_mcgl(self) -> dict[str, float]:
        from benchmarks import baseline

        baseline.mcgl_run(self.data, 10)
        return {"seconds": self.timed_once(lambda: baseline.mcgl_run(self.data, _MCGL_STEPS))}


def lower_precisions(device: str) -> list[str]:
    """Those that are worth timing beside float32: none on a CPU without bfloat16 kernels."""
    runtime = Runtime.choose(device, "bfloat16")
    if runtime.device.type == "cuda":
        return ["tf32"]
    return [] if runtime.is_bfloat16_slow else ["bfloat16"]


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
    return measured | {"gigabytes": peak / 1e9, "hardware": hardware}
