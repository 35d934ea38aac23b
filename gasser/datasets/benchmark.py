"""The base class of the published benchmark graphs, which downloads, verifies and caches them."""

import shutil
import tempfile
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch

from gasser.cache import Cache
from gasser.datasets.base import Dataset
from gasser.datasets.download import fetch_missing
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.arrays import Arrays
from gasser.reading.keys import Keys
from gasser.support.files import digest, file_digest
from gasser.support.sources import source_digest
from gasser.support.sparse import entries_per_row, fastest_form, matrix_of, matrix_tensors
from gasser.support.tensor_files import Bundle, tensor_digest


@dataclass(kw_only=True)
class Benchmark(Dataset):
    """A subclass lists its raw files and parses them.

    Args:
        content: The expected `content_digest` of the graph.
        shape: The published numbers of nodes, features and classes, to check where no digest is known.
    """

    name: str
    url: str
    content: str | None = None
    shape: list[int] | None = None
    # True if `content` was computed from a third party's copy of the data, so the official download may not match it.
    is_digest_from_mirror: ClassVar[bool] = False

    @property
    def raw_folder(self) -> Path:
        """The raw files' folder, relative to the data root. It is the one that PyTorch Geometric uses."""
        return Path(self.name, "raw")

    @abstractmethod
    def remote_paths(self) -> list[str]:
        """The raw files' paths, relative to `url`."""

    @abstractmethod
    def parse(self, root: Path) -> Any:
        """Parses the downloaded files under `root` into a PyG `Data`, or a dict with the same keys."""

    def files(self, root: Path) -> list[Path]:
        return [root / self.raw_folder / Path(path).name for path in self.remote_paths()]

    def read(self, root: Path) -> Graph:
        urls = {Path(path).name: f"{self.url}/{path}" for path in self.remote_paths()}
        fetch_missing(root / self.raw_folder, urls)
        # Cache the parsed graph, so that later jobs need not parse the files or import PyTorch Geometric.
        file_digests = [file_digest(path) for path in self.files(root)]
        key = "graph-" + digest(file_digests, source_digest(type(self).__module__))
        bundle = Cache(root / "cache").get(key, lambda: self._parse_to_bundle(root))
        arrays = {**bundle.tensors, "x": matrix_of(bundle.tensors, bundle.notes["shape"])}
        keys = Keys(edge_features=False, keep=["x"])  # `keep` skips the check that no feature copies the label.
        graph = Arrays(arrays, keys, self.name).graph()
        self._check(graph, root)
        return graph

    def _check(self, graph: Graph, root: Path) -> None:
        cause = f"they hold another graph, of {graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
        if self.shape is not None and self.shape != [graph.num_nodes, graph.num_features, graph.num_classes]:
            raise self._mismatch_error(
                root, f"{cause}. If that is the real download, accept it with dataset.shape=null"
            )
        if self.content is not None and content_digest(graph) != self.content:
            if self.is_digest_from_mirror:
                # The shell removes the outer quotes. The inner ones stop Hydra from reading the digest as a number.
                cause += f". If that is the real download, accept it with dataset.content=\"'{content_digest(graph)}'\""
            raise self._mismatch_error(root, cause)

    def _mismatch_error(self, root: Path, cause: str) -> GasserError:
        return GasserError(
            f"The files in {root / self.raw_folder} are not the published {self.name}: {cause}. "
            "Move them away to download them again, or load your own graph with dataset=file."
        )

    def _parse_to_bundle(self, root: Path) -> Bundle:
        # Parse in a temporary root, so that PyG's loader neither reads nor leaves a pickle in `processed/`.
        with tempfile.TemporaryDirectory(dir=root / "cache") as folder:
            scratch = Path(folder)
            (scratch / self.raw_folder).mkdir(parents=True)
            for path, copy in zip(self.files(root), self.files(scratch), strict=True):
                shutil.copyfile(path, copy)  # A symbolic link would need privileges on Windows.
            try:
                data = self.parse(scratch)
            except (OSError, MemoryError):
                raise
            except Exception as error:
                raise self._mismatch_error(root, f"they cannot be read ({error})") from error
        features = fastest_form(torch.as_tensor(data["x"]).float())
        tensors = matrix_tensors(features)
        for name in ("edge_index", "y", "train_mask", "val_mask", "test_mask"):
            if name in data:
                tensors[name] = torch.as_tensor(data[name])
        return Bundle(tensors, {"shape": features.shape})


def content_digest(graph: Graph) -> str:
    """A hash that is invariant to the numbering of nodes and classes, which differs between copies of a dataset.

    It describes each node by a row of invariants, and hashes the distinct rows with their counts.
    """
    labels = graph.labels
    assert labels is not None
    lower, higher = graph.edges
    same_class_edges = graph.edges[:, labels[lower] == labels[higher]]
    same_class_degrees = same_class_edges.flatten().bincount(minlength=graph.num_nodes)
    class_sizes = labels.bincount()[labels]
    invariants = [graph.neighbour_counts, same_class_degrees, entries_per_row(graph.features), class_sizes]
    for split in graph.splits:
        membership = torch.zeros_like(labels)
        membership[split.train], membership[split.val], membership[split.test] = 1, 2, 3
        invariants.append(membership)
    rows, counts = torch.stack(invariants, 1).unique(dim=0, return_counts=True)
    return tensor_digest(rows, counts, rows.new_tensor(graph.num_features))
