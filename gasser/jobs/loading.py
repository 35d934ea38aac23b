"""Loads a job's graph, and caches one that was slow to read."""

import dataclasses
import logging
import time
from contextlib import suppress
from typing import Any

from safetensors import SafetensorError

from gasser.config.job import Job
from gasser.datasets.base import Dataset
from gasser.graph import Graph, Split
from gasser.jobs.identity import Identities
from gasser.members import Members
from gasser.support.files import digest, file_digest
from gasser.support.logs import collected_warnings
from gasser.support.scaling import Scaling
from gasser.support.sparse import matrix_of, matrix_tensors
from gasser.support.tensor_files import Bundle

log = logging.getLogger(__name__)

_SLOW_SECONDS = 30
_TENSORS = ("edges", "weights", "directions", "labels", "targets", "kinds")
_NOTES = ("schema", "summary", "stated_directed")
_NAMES = ("node_ids", "class_names", "target_names")


def load_graph(dataset: Dataset, job: Job, identities: Identities) -> Graph:
    # The digests come first, so that a file edited during the load is never remembered as the graph that was read.
    files = dataset.files(job.data_root)
    digests = {str(path): file_digest(path) for path in files or () if path.is_file()}
    if files is None or len(digests) < len(files):
        return dataset.load(job.data_root)
    record = identities.graph_record(job)
    started = time.perf_counter()
    cached = record.with_name(f"{record.stem}-{digest(digests)}.safetensors")
    with suppress(FileNotFoundError, SafetensorError):
        stored = Bundle.load(cached)
        log.info("Using the graph that an earlier job read from the same files.")
        for warning in stored.notes["warnings"]:
            log.warning("%s", warning)
        return _graph(stored)
    with collected_warnings() as warnings:
        graph = dataset.load(job.data_root)
    fits_a_bundle = graph.edge_rows is None and graph.hetero is None
    if files and fits_a_bundle and time.perf_counter() - started > _SLOW_SECONDS:
        with suppress(OSError):  # the cache only saves time
            for outdated in cached.parent.glob(f"{record.stem}-*.safetensors"):
                outdated.unlink()
            _bundle(graph, warnings).save(cached)
    identities.remember_graph(job, graph.named_fingerprint, digests)
    return graph


def _bundle(graph: Graph, warnings: list[str]) -> Bundle:
    tensors = {name: getattr(graph, name) for name in _TENSORS if getattr(graph, name) is not None}
    tensors |= matrix_tensors(graph.features)
    for index, split in enumerate(graph.splits):
        tensors |= {f"{part}{index}": nodes for part, nodes in vars(split).items()}
    notes = {name: getattr(graph, name) for name in (*_NAMES, *_NOTES)} | {"scaling": dataclasses.asdict(graph.scaling)}
    if graph.members is not None:
        tensors["sizes"] = graph.members.sizes
        notes["graph_ids"] = graph.members.ids
        if graph.members.digests is not None:
            tensors["digests"] = graph.members.digests
    return Bundle(tensors, notes | {"shape": graph.features.shape, "splits": len(graph.splits), "warnings": warnings})


def _graph(stored: Bundle) -> Graph:
    tensors, notes = stored.tensors, stored.notes
    parts: dict[str, Any] = {name: tensors.get(name) for name in _TENSORS}
    parts["features"] = matrix_of(tensors, notes["shape"])
    parts |= {name: None if notes[name] is None else tuple(notes[name]) for name in _NAMES}
    parts |= {name: notes[name] for name in _NOTES}
    if "sizes" in tensors:
        ids = None if notes["graph_ids"] is None else tuple(notes["graph_ids"])
        parts["members"] = Members(tensors["sizes"], ids, tensors.get("digests"))
    splits = []
    for index in range(notes["splits"]):
        splits.append(Split(tensors[f"train{index}"], tensors[f"val{index}"], tensors[f"test{index}"]))
    return Graph(**parts, splits=tuple(splits), scaling=Scaling(**notes["scaling"]))
