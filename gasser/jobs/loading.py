"""Loads a job's graph, and caches one that was slow to read."""

import dataclasses
import logging
import time
from contextlib import suppress
from pathlib import Path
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

_SLOW_SECONDS = 30  # a graph that takes longer to load is cached
# The fields of `Graph`, by how a `Bundle` stores them: as tensors, or in its JSON `notes`.
_TENSOR_FIELDS = ("edges", "weights", "directions", "labels", "targets", "kinds")
_JSON_FIELDS = ("schema", "summary", "resolved_directed")
_TUPLE_FIELDS = ("node_ids", "class_names", "target_names")


def load_graph(dataset: Dataset, job: Job, identities: Identities) -> Graph:
    """Loads the graph, from the cache if its files are unchanged. The cache needs a dataset that lists its files."""
    files = dataset.files(job.data_root)
    if files is None or not all(path.is_file() for path in files):
        return dataset.load(job.data_root)
    # The files are digested before loading, so that an edit during the load invalidates the cache.
    digests = {str(path): file_digest(path) for path in files}
    record_path = identities.graph_record_path(job)
    cache_path = record_path.with_name(f"{record_path.stem}-{digest(digests)}.safetensors")
    cached = _load_cached(cache_path)
    if cached is not None:
        return cached

    started = time.perf_counter()
    with collected_warnings() as warnings:
        graph = dataset.load(job.data_root)
    was_slow = time.perf_counter() - started > _SLOW_SECONDS
    # `_to_bundle` cannot store `edge_rows` or `hetero`. It also drops `user_directed`, which only such graphs need.
    can_be_stored = graph.edge_rows is None and graph.hetero is None
    if files and was_slow and can_be_stored:
        with suppress(OSError):  # the job can go on without the cache
            for outdated in cache_path.parent.glob(f"{record_path.stem}-*.safetensors"):
                outdated.unlink()
            _to_bundle(graph, warnings).save(cache_path)
    identities.store_fingerprint(job, graph.named_fingerprint, digests)
    return graph


def _load_cached(path: Path) -> Graph | None:
    try:
        stored = Bundle.load(path)
    except (FileNotFoundError, SafetensorError):
        return None
    log.info("Using the graph that an earlier job read from the same files.")
    for warning in stored.notes["warnings"]:
        log.warning("%s", warning)
    return _from_bundle(stored)


def _to_bundle(graph: Graph, warnings: list[str]) -> Bundle:
    tensors = {name: getattr(graph, name) for name in _TENSOR_FIELDS if getattr(graph, name) is not None}
    tensors |= matrix_tensors(graph.features)
    for index, split in enumerate(graph.splits):
        tensors |= {f"train{index}": split.train, f"val{index}": split.val, f"test{index}": split.test}
    notes = {name: getattr(graph, name) for name in (*_TUPLE_FIELDS, *_JSON_FIELDS)}
    notes["scaling"] = dataclasses.asdict(graph.scaling)
    if graph.members is not None:
        tensors["sizes"] = graph.members.sizes
        notes["graph_ids"] = graph.members.ids
        if graph.members.digests is not None:
            tensors["digests"] = graph.members.digests
    notes |= {"shape": graph.features.shape, "splits": len(graph.splits), "warnings": warnings}
    return Bundle(tensors, notes)


def _from_bundle(stored: Bundle) -> Graph:
    tensors, notes = stored.tensors, stored.notes
    fields: dict[str, Any] = {name: tensors.get(name) for name in _TENSOR_FIELDS}
    fields["features"] = matrix_of(tensors, notes["shape"])
    fields |= {name: None if notes[name] is None else tuple(notes[name]) for name in _TUPLE_FIELDS}
    fields |= {name: notes[name] for name in _JSON_FIELDS}
    if "sizes" in tensors:
        ids = None if notes["graph_ids"] is None else tuple(notes["graph_ids"])
        fields["members"] = Members(tensors["sizes"], ids, tensors.get("digests"))
    splits = []
    for index in range(notes["splits"]):
        splits.append(Split(tensors[f"train{index}"], tensors[f"val{index}"], tensors[f"test{index}"]))
    return Graph(**fields, splits=tuple(splits), scaling=Scaling(**notes["scaling"]))
