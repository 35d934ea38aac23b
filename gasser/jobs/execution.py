"""The part of a job that needs torch: loading, running and storing."""

import multiprocessing
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

import torch
from omegaconf import OmegaConf

from gasser.attacks.base import Attack
from gasser.batches.base import Batches
from gasser.cache import Cache
from gasser.config.components import build, build_method, build_task, set_up_allocator, set_up_runtime
from gasser.config.job import Job
from gasser.datasets.base import Dataset
from gasser.datasets.splits import GRAPH_SET_FOLDS
from gasser.errors import GasserError, PrunedError
from gasser.graph import Graph
from gasser.jobs import announcements, loading
from gasser.jobs.identity import Identity
from gasser.jobs.launch import Launch
from gasser.jobs.tracking import logged_summary, run_info
from gasser.results.artifacts import save_artifacts, save_attack_edges
from gasser.results.environment import environment
from gasser.results.loggers import Run
from gasser.results.run_info import RunInfo
from gasser.results.store import REVISION, Result
from gasser.run import Outcome, check_pairing, hold_out, run, train
from gasser.support.files import digest, write_text
from gasser.support.memory import explain_out_of_memory
from gasser.support.runtime import torch_defaults
from gasser.support.stopwatch import Stopwatch
from gasser.training.checkpoints import Checkpoints
from gasser.training.pruning import Pruner
from gasser.training.trainer import Trainer

# From this size, large allocations go back to the operating system when freed. Keeping them would fragment the heap.
_LARGE_GRAPH_NODES = 300_000


class _LazyTracker(ExitStack):
    """A run in the experiment tracker. It is opened on first use, so that a refused job creates none.

    Leaving the `with` block closes the run, if one was opened.
    """

    def __init__(self, logger: Any, info: RunInfo) -> None:
        super().__init__()
        self._logger = logger
        self._info = info

    @cached_property
    def _run(self) -> Run:
        return self.enter_context(self._logger.run(self._info))

    def log_epoch(self, row: dict[str, float]) -> None:
        self._run.log_epoch(row)

    def log_summary(self, summary: dict[str, Any]) -> None:
        self._run.log_summary(summary)


class Execution:
    """Runs one job. The constructor builds every component, so a bad setting is refused before any work."""

    def __init__(self, job: Job, launch: Launch) -> None:
        self._job = job
        self._launch = launch
        self._runtime = set_up_runtime(job, launch.num_workers)
        self._dataset: Dataset = build(job, "dataset", Dataset)
        self._method = build_method(job)
        self._task = build_task(job)
        self._attack: Attack = build(job, "attack", Attack)
        check_pairing(self._method, self._task)
        self._batches: Batches = build(job, "batches", Batches)
        self._logger = build(job, "logger")
        self._analysis = build(job, "analysis") if "analysis" in job.config else None
        self._cache = Cache(job.data_root / "cache")
        self._clock = Stopwatch()
        self._graph: Graph | None = None

    def load_graph(self) -> Graph:
        """The first call loads the graph. For a set of graphs, it also sets the dataset's folds."""
        if self._graph is None:
            with self._clock("load"):
                self._graph = loading.load_graph(self._dataset, self._job, self._launch.identities)
            announcements.announce_graph(self._job, self._graph, self._task)
            if self._graph.members is not None and not self._user_chose_split():
                self._dataset.folds = GRAPH_SET_FOLDS  # every method gets the same folds on a set of graphs
        return self._graph

    def _user_chose_split(self) -> bool:
        """Whether the user chose the folds or the shares, on the command line or in a file."""
        dataset, job = self._dataset, self._job
        if job.has_override("dataset.folds", "dataset.train_share", "dataset.val_share"):
            return True
        default_shares = (Dataset.train_share, Dataset.val_share)
        changed_shares = (dataset.train_share, dataset.val_share) != default_shares
        method_folds = job.config["default_folds"]  # the method's default for `dataset.folds`, not the user's choice
        changed_folds = dataset.folds is not None and dataset.folds != method_folds
        return changed_shares or changed_folds

    def analyse(self, identity: Identity) -> Result:
        assert self._analysis is not None
        needs_graph = self._job.config["analysis"].get("_needs_graph_", True)
        graph = self.load_graph() if needs_graph else None
        if graph is not None and graph.members is not None:
            raise GasserError("An analysis measures one graph, and this is a set of graphs: leave out analysis.")
        if graph is not None and graph.paths:
            raise GasserError("An analysis measures one kind of edge, and this graph has several: leave out analysis.")
        with torch_defaults(self._runtime.device):
            arguments = () if graph is None else (graph.to(self._runtime.device), self._cache)
            data = self._analysis(*arguments)
        return self._common_fields(identity, graph) | {"data": data}

    def run_and_store(
        self, identity: Identity, save: bool, should_prune: Callable[[str, float], bool] | None = None
    ) -> Result:
        """Runs the job and writes its files. In a search, `should_prune(stage, score)` says whether to prune it."""
        graph, folder = self.load_graph(), identity.folder.path
        self._check_and_announce(graph)
        write_text(folder / "config.yaml", OmegaConf.to_yaml(self._job.config))
        is_large = graph.num_nodes >= _LARGE_GRAPH_NODES
        self._runtime = set_up_allocator(self._runtime, releases_large_allocations=is_large)

        tracker = _LazyTracker(self._logger, run_info(self._job, self._launch, identity))
        trainer = self._trainer(identity, tracker, should_prune)
        device = self._runtime.device
        advice = f"{self._method.memory_advice(device)}, or run fewer jobs at once"
        with (
            torch_defaults(device),
            explain_out_of_memory(device, advice),
            trainer.checkpoints.write_on_interrupt(),
            tracker,
        ):
            try:
                outcome = self._run(graph, trainer)
            except PrunedError:
                tracker.log_summary({"pruned": True})
                tracker.close()  # ends its run normally, so that pruning does not show as a crash
                shutil.rmtree(folder / "checkpoint", ignore_errors=True)
                raise
            tracker.log_summary(logged_summary(outcome.summary))
            save_attack_edges(folder, outcome)
            if save:
                save_artifacts(folder, outcome)

        announcements.log_scores(outcome.summary)
        schedule = "short" if self._job.shortened else "paper"  # "short" if the epochs were capped
        return self._common_fields(identity, graph) | {"schedule": schedule} | outcome.summary

    def _check_and_announce(self, graph: Graph) -> None:
        method, task, dataset = self._method, self._task, self._dataset
        framework = method.framework.suited_to(graph)
        components = [framework, method.encoder, method.augmentation, self._attack, task, task.probe, dataset]
        announcements.check_overrides(self._job, components, dataset, graph)
        announcements.announce_settings(self._job, self._runtime)

    def _run(self, graph: Graph, trainer: Trainer) -> Outcome:
        splitter = self._dataset.scored_splits
        load_inductive = partial(self._dataset.load_inductive, self._job.data_root)
        outcome = run(graph, splitter, self._method, self._task, self._attack, trainer, load_inductive)
        outcome.summary["seconds"]["prepare"] += self._clock.seconds["load"]
        return outcome

    def run_as_follower(self) -> None:
        """Trains without storing a result. Under torchrun, every rank except 0 calls this."""
        config = self._job.config
        if not (config["train"] and self._method.framework.takes_steps):
            return
        trainer = Trainer(self._runtime, config["seed"], progress=False, cache=self._cache, batches=self._batches)
        splitter = self._dataset.scored_splits
        with torch_defaults(self._runtime.device):
            graph, held_out = hold_out(self.load_graph(), splitter, self._method, self._task, self._attack, trainer)
            train(graph, held_out, self._method, self._task, self._attack, trainer)

    def _trainer(
        self, identity: Identity, tracker: _LazyTracker, should_prune: Callable[[str, float], bool] | None
    ) -> Trainer:
        config, runtime, launch = self._job.config, self._runtime, self._launch
        checkpoints = Checkpoints(identity.folder.path / "checkpoint", config["checkpoint_seconds"])
        is_worker = multiprocessing.parent_process() is not None
        trainer = Trainer(
            runtime,
            config["seed"],
            checkpoints,
            log_epoch=tracker.log_epoch,
            progress=not is_worker,
            cache=self._cache,
            batches=self._batches,
            pruner=Pruner(should_prune) if should_prune else None,
        )
        if launch.is_sweep:
            # The jobs of a sweep share pretrained encoders through this cache.
            trainer.encoder_cache = Cache(launch.output_root / "encoders", config["encoder_cache_gb"])
            numeric_settings = [runtime.device.type, runtime.precision, runtime.cuda_graphs, torch.get_num_threads()]
            # With `force`, the launch's name is part of the key, so that no earlier launch's encoder is reused.
            salt = launch.folder.name if config["force"] else None
            trainer.encoder_key = digest(identity.encoder_key, numeric_settings, salt)
        return trainer

    def _common_fields(self, identity: Identity, graph: Graph | None) -> Result:
        job = self._job
        graph_info: dict[str, Any] | None = None
        if graph is not None:
            graph_info = {"nodes": graph.num_nodes, "edges": graph.num_edges, "fingerprint": graph.fingerprint}
            graph_info["own_splits"] = len(graph.splits)  # how many splits came with the dataset
            if graph.members is not None:
                graph_info |= {"graphs": graph.members.count, "folds": self._dataset.folds}
                graph_info["split"] = graph.summary.get("split")
        return {
            "id": identity.id,
            "revision": REVISION,
            "series": identity.series,  # shared by the jobs that differ only in their seed
            "code": identity.code,
            "overrides": job.overrides,
            "choices": job.choices,
            "presets": list(job.preset_sources),
            "settings": identity.settings,
            "config": job.config,
            "graph": graph_info,
            "environment": environment(self._runtime),
        }
