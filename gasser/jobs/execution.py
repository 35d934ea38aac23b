"""The part of a job that needs torch: loading, running and storing."""

import multiprocessing
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import torch
from omegaconf import OmegaConf

from gasser.attacks.base import Attack
from gasser.batches.base import Batches
from gasser.cache import Cache
from gasser.config.components import build, build_method, build_task, runtime_of
from gasser.config.job import Job
from gasser.datasets.base import Dataset
from gasser.datasets.splits import SET_FOLDS
from gasser.errors import GasserError, PrunedError
from gasser.graph import Graph
from gasser.jobs import announcements
from gasser.jobs.identity import Identity
from gasser.jobs.launch import Launch
from gasser.jobs.loading import load_graph
from gasser.jobs.tracking import logged_summary, run_info
from gasser.results.artifacts import save_artifacts, save_changes
from gasser.results.environment import environment
from gasser.results.loggers import Run
from gasser.results.store import REVISION, Result
from gasser.run import check_pairing, hold_out, run, train
from gasser.support.files import digest, write_text
from gasser.support.memory import explain_out_of_memory, keep_freed_memory
from gasser.support.runtime import torch_defaults
from gasser.support.stopwatch import Stopwatch
from gasser.training.checkpoints import Checkpoints
from gasser.training.pruning import Pruner
from gasser.training.trainer import Trainer

_LARGE_GRAPH_NODES = 300_000  # from this size, large freed blocks of memory are returned to the operating system


class Execution:
    """Runs one job. The constructor builds every component, so a bad setting is refused before any work."""

    def __init__(self, job: Job, launch: Launch) -> None:
        self._job = job
        self._launch = launch
        self._runtime = runtime_of(job, launch.workers)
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

    @cached_property
    def graph(self) -> Graph:
        with self._clock("load"):
            graph = load_graph(self._dataset, self._job, self._launch.identities)
        announcements.announce_graph(self._job, graph)
        if graph.members is not None and not self._user_chose_split():
            self._dataset.folds = SET_FOLDS  # every method gets the same folds on a set of graphs
        return graph

    def _user_chose_split(self) -> bool:
        """Whether the user chose the folds or the shares, on the command line or in a file."""
        dataset, job = self._dataset, self._job
        if job.has_override("dataset.folds", "dataset.train_share", "dataset.val_share"):
            return True
        has_default_shares = (dataset.train_share, dataset.val_share) == (Dataset.train_share, Dataset.val_share)
        return not has_default_shares or dataset.folds not in (None, job.config["default_folds"])

    def analyse(self, identity: Identity) -> Result:
        assert self._analysis is not None
        graph = self.graph if "dataset" in identity.settings else None
        if graph is not None and graph.members is not None:
            raise GasserError("An analysis measures one graph, and this is a set of graphs: leave out analysis.")
        if graph is not None and graph.paths:
            raise GasserError("An analysis measures one kind of edge, and this graph has several: leave out analysis.")
        with torch_defaults(self._runtime.device):
            data = self._analysis(graph.to(self._runtime.device), self._cache) if graph else self._analysis()
        return self._common_fields(identity, graph) | {"data": data}

    def train(self, identity: Identity, save: bool, should_prune: Callable[[str, float], bool] | None = None) -> Result:
        """Runs the job and writes its files. In a search, `should_prune(stage, score)` says whether to prune it."""
        job, method, graph = self._job, self._method, self.graph
        folder = identity.folder.path
        framework = method.framework.suited_to(graph)
        components = [framework, method.encoder, method.augmentation, self._attack, self._task, self._task.probe]
        announcements.check_effects(job, [*components, self._dataset], self._dataset, graph)
        announcements.announce_settings(job, self._runtime)
        write_text(folder / "config.yaml", OmegaConf.to_yaml(job.config))

        is_large = graph.num_nodes >= _LARGE_GRAPH_NODES
        keep_freed_memory(large_blocks=not is_large)
        self._runtime = replace(self._runtime, returns_large_blocks=is_large)
        device = self._runtime.device
        advice = f"{method.memory_advice(device)}, or run fewer jobs at once"
        with torch_defaults(device), explain_out_of_memory(device, advice), ExitStack() as stack:

            @cache
            def tracker_run() -> Run:
                """The experiment tracker's run. It is opened on first use, so that a refused job creates none."""
                return stack.enter_context(self._logger.run(run_info(job, self._launch, identity)))

            trainer = self._trainer(identity)
            stack.enter_context(trainer.checkpoints.kept_on_interrupt())
            trainer.log_epoch = lambda row: tracker_run().log_epoch(row)
            splitter = self._dataset.scored_splits
            load_inductive = partial(self._dataset.load_inductive, job.data_root)
            trainer.pruner = Pruner(should_prune) if should_prune else None
            try:
                outcome = run(graph, splitter, method, self._task, self._attack, trainer, load_inductive)
            except PrunedError:
                tracker_run().log_summary({"pruned": True})
                stack.close()  # ends the tracker's run normally, so that pruning does not show as a crash
                shutil.rmtree(folder / "checkpoint", ignore_errors=True)
                raise
            summary = outcome.summary
            summary["seconds"]["prepare"] += self._clock.seconds["load"]
            tracker_run().log_summary(logged_summary(summary))
            save_changes(folder, outcome)
            if save:
                save_artifacts(folder, outcome)
        announcements.log_scores(summary)
        return self._common_fields(identity, graph) | {"schedule": "short" if job.shortened else "paper"} | summary

    def run_as_follower(self) -> None:
        """Trains without storing a result. Under torchrun, every rank except 0 calls this in place of `train`."""
        config = self._job.config
        if not (config["train"] and self._method.framework.takes_steps):
            return
        trainer = Trainer(self._runtime, config["seed"], progress=False, cache=self._cache, batches=self._batches)
        splitter = self._dataset.scored_splits
        with torch_defaults(self._runtime.device):
            graph, held_out = hold_out(self.graph, splitter, self._method, self._task, self._attack, trainer)
            train(graph, held_out, self._method, self._task, self._attack, trainer)

    def _trainer(self, identity: Identity) -> Trainer:
        config, runtime, launch = self._job.config, self._runtime, self._launch
        checkpoints = Checkpoints(identity.folder.path / "checkpoint", config["checkpoint_seconds"])
        is_worker = multiprocessing.parent_process() is not None
        trainer = Trainer(
            runtime, config["seed"], checkpoints, progress=not is_worker, cache=self._cache, batches=self._batches
        )
        if launch.sweep:
            # The jobs of a sweep share pretrained encoders through this cache.
            trainer.encoders = Cache(launch.output_root / "encoders", config["encoder_cache_gb"])
            numeric_settings = [runtime.device.type, runtime.precision, runtime.cuda_graphs, torch.get_num_threads()]
            # With `force`, the launch's name is part of the key, so that no earlier launch's encoder is reused.
            forcing_launch = launch.folder.name if config["force"] else False
            trainer.encoder_key = digest(identity.encoder_key, numeric_settings, forcing_launch)
        return trainer

    def _common_fields(self, identity: Identity, graph: Graph | None) -> Result:
        job = self._job
        graph_info: dict[str, Any] | None = None
        if graph is not None:
            graph_info = {"nodes": graph.num_nodes, "edges": graph.num_edges, "fingerprint": graph.fingerprint}
            graph_info["own_splits"] = len(graph.splits)
            if graph.members is not None:
                graph_info |= {"graphs": graph.members.count, "folds": self._dataset.folds}
                graph_info["split"] = graph.summary.get("split")
        return {
            "id": identity.id,
            "revision": REVISION,
            "series": identity.series,
            "code": identity.code,
            "overrides": job.overrides,
            "choices": job.choices,
            "presets": list(job.presets),
            "settings": identity.settings,
            "config": job.config,
            "graph": graph_info,
            "environment": environment(self._runtime),
        }
