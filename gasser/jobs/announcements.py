"""Logs a job's settings and scores, and checks that its overrides take effect."""

import logging
from collections.abc import Sequence
from typing import Any

from gasser.config.job import Job
from gasser.config.keys import group_of, key_of, value_of
from gasser.datasets.base import Dataset
from gasser.errors import GasserError
from gasser.evaluation.names import format_metrics
from gasser.graph import Graph
from gasser.jobs.receipts import NO_EFFECT
from gasser.support.component import Component
from gasser.support.runtime import Runtime
from gasser.support.text import counted
from gasser.tasks.base import Task
from gasser.tasks.regress import Regress

log = logging.getLogger(__name__)


def announce_graph(job: Job, graph: Graph, task: Task) -> None:
    sizes = [counted(graph.num_nodes, "node"), counted(graph.num_edges, "edge"), counted(graph.num_features, "feature")]
    if graph.members is not None:
        sizes.insert(0, counted(graph.members.count, "graph"))
    log.info("Graph %s: %s.", job.choices["dataset"], ", ".join([*sizes, _describe_labels(graph, task)]))


def _describe_labels(graph: Graph, task: Task) -> str:
    """Whole numbers can be read as classes or as regression targets, so the description depends on the task."""
    reads_targets = isinstance(task, Regress) or graph.labels is None
    if reads_targets and graph.regression_targets is not None:
        return counted(graph.regression_targets.shape[1], "label column")
    return counted(graph.num_classes, "class", "classes") if graph.num_classes else "no labels"


def announce_settings(job: Job, runtime: Runtime) -> None:
    for name, source in job.preset_sources.items():
        log.info("Using %s, from %s.", name, source)
    if not job.preset_sources:
        log.info("No preset applies: using the defaults.")
    if job.tuning.inherited_from:
        log.info("It inherits the tuned settings of method=%s.", job.tuning.inherited_from)
    if job.tuning.unapplied_similar_preset:
        log.warning(
            "This job runs untuned: %s.yaml belongs to another method. To take its settings, run that method, or name "
            "it first in the defaults of your method's file.",
            job.tuning.unapplied_similar_preset,
        )
    for key in job.ignored_keys:
        log.info("%s has no effect with %s=%s.", key, group_of(key), job.choices[group_of(key)])
    if job.shortened:
        log.info("schedule=short caps this job at %d epochs.", job.config["framework"]["epochs"])
    framework, augmentation = job.choices["framework"], job.choices["augmentation"]
    is_trained = "epochs" in job.component("framework")
    if is_trained:
        log.info(
            "Training %s with augmentation=%s on %s, in %s.", framework, augmentation, runtime.device, runtime.precision
        )
    else:
        log.info("Running %s with augmentation=%s on %s.", framework, augmentation, runtime.device)


def check_overrides(job: Job, components: Sequence[Component], dataset: Dataset, graph: Graph) -> None:
    """Warns about overrides that have no effect. Refuses a split setting if the dataset's split is fixed."""
    reasons: dict[str, str] = {}  # why a key has no effect
    if graph.labels is None and graph.targets is None and job.choices["task"] != "links":
        keys = [f"dataset.{name}" for name in ("splits", "folds", "train_per_class", "train_share", "val_share")]
        reasons |= dict.fromkeys([*keys, "probe", "metric"], "the graph has no labels")
    if graph.members is None:
        reasons |= dict.fromkeys(["augmentation.share", "batches.graphs"], "this is one graph, not a set")
    else:
        reasons |= dict.fromkeys(["batches.size", "batches.parts"], "a set of graphs is batched by batches.graphs")
    for component in components:
        reasons |= component.unused()
    for override in job.overrides:
        key = key_of(override)
        if key in job.ignored_keys or value_of(override) in ("none", "null"):
            continue
        reason = _reason_for(key, reasons)
        if reason:
            log.warning("%s", f"{key}{NO_EFFECT}{reason}.")  # "KEY has no effect: REASON."
        elif key in ("dataset.train_share", "dataset.val_share"):
            cause = dataset.why_split_is_fixed(graph)
            if cause:
                raise GasserError(f"{key} cannot take effect: {cause}. For fewer labels, use dataset.train_per_class.")
        elif key == "dataset.folds" and graph.splits:
            raise GasserError(f"dataset.folds cannot take effect: {dataset.why_split_is_fixed(graph)}. Leave it out.")


def _reason_for(key: str, reasons: dict[str, str]) -> str | None:
    """Why the key has no effect, or None if it has one.

    In `reasons`, "encoder=" matches only a choice such as `encoder=gin`. "encoder" also matches `encoder.hidden=64`.
    """
    choice = f"{key}="
    group = key.partition(".")[0]
    argument = ".".join(key.split(".")[:2])  # encoder.arguments, for encoder.arguments.K
    for name in (key, choice, group, argument):
        if name in reasons:
            return reasons[name]
    return None


def log_scores(summary: dict[str, Any]) -> None:
    """Logs the scores at debug level, which reaches only the log file. The launch prints its own summary."""
    for split in summary["splits"]:
        sizes = ", ".join(f"{size:,} {part}" for part, size in split["sizes"].items())
        log.debug("Split %d: %s.", split["index"], sizes)
    for part, title in (("val", "Validation"), ("test", "Test")):
        log.debug("%s: %s.", title, format_metrics(summary["metrics"], part) or "nothing was scored")
