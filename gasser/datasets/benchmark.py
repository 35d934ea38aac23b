"""What the published benchmark graphs share: download, a check of their content, and a fast cache."""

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
from gasser.graph import Graph, tensor_digest
from gasser.reading.arrays import Arrays
from gasser.reading.keys import Keys
from gasser.support.files import digest, file_digest
from gasser.support.sources import source_digest
from gasser.support.sparse import entries_per_row, fastest_form, matrix_of, matrix_tensors
from gasser.support.tensor_files import Bundle


@dataclass(kw_only=True)
class Benchmark(Dataset):
    """`content` is the expected `content_digest`.

    Where none is known, `shape` holds the published numbers of nodes, features and classes.
    """

    name: str
    url: str
    content: str | None = None
    shape: list[int] | None = None
    # Whether `content` was computed from a copy and never from the download, so that a mismatch may be its fault.
    content_from_a_copy: ClassVar[bool] = False

    @property
    def raw_folder(self) -> Path:
        """Below the data root, where PyTorch Geometric keeps the same files."""
        return Path(self.name, "raw")

    @abstractmethod
    def remote_paths(self) -> list[str]:
        """The raw files, below `url`."""

    @abstractmethod
    def parse(self, root: Path) -> Any:
        """A `Data` or a dictionary like it, from raw files that are in place below `root`."""

    def files(self, root: Path) -> list[Path]:
        return [root / self.raw_folder / Path(path).name for path in self.remote_paths()]

    def read(self, root: Path) -> Graph:
        urls = {Path(path).name: f"{self.url}/{path}" for path in self.remote_paths()}
        fetch_missing(root / self.raw_folder, urls)
        # Parsed once: a later job then needs neither the text files nor PyTorch Geometric's import.
        file_digests = [file_digest(path) for path in self.files(root)]
        key = "graph-" + digest(file_digests, source_digest(type(self).__module__))
        stored = Cache(root / "cache").get(key, lambda: self._parsed(root))
        arrays = {**stored.tensors, "x": matrix_of(stored.tensors, stored.notes["shape"])}
        graph = Arrays(arrays, Keys(edge_features=False, keep=["x"]), self.name).graph()
        self._check(graph, root)
        return graph

    def _check(self, graph: Graph, root: Path) -> None:
        found = f"they hold another graph, of {graph.num_nodes:,} nodes and {graph.num_edges:,} edges"
        if self.shape is not None and self.shape != [graph.num_nodes, graph.num_features, graph.num_classes]:
            raise self.damaged(root, f"{found}. If that is the real download, accept it with dataset.shape=null")
        if self.content is not None and content_digest(graph) != self.content:
            if self.content_from_a_copy:
                found += f". If that is the real download, accept it with dataset.content=\"'{content_digest(graph)}'\""
            raise self.damaged(root, found)

    def damaged(self, root: Path, cause: str) -> GasserError:
        return GasserError(
            f"The files in {root / self.raw_folder} are not the published {self.name}: {cause}. "
            "Move them away to download them again, or load your own graph with dataset=file."
        )

    def _parsed(self, root: Path) -> Bundle:
        # The loader gets a root of its own, so that it neither trusts nor leaves a processed pickle.
        with tempfile.TemporaryDirectory(dir=root / "cache") as scratch:
            (scratch / self.raw_folder).mkdir(parents=True)
            for path, copy in zip(self.files(root), self.files(Path(scratch)), strict=True):
                shutil.copyfile(path, copy)  # Windows refuses symbolic links
            try:
                data = self.parse(Path(scratch))
            except (OSError, MemoryError):
                raise
            except Exception as error:
                raise self.damaged(root, f"they cannot be read ({error})") from error
        features = fastest_form(torch.as_tensor(data["x"]).float())
        tensors = matrix_tensors(features)
        for name in ("edge_index", "y", "train_mask", "val_mask", "test_mask"):
            if name in data:
                tensors[name] = torch.as_tensor(data[name])
        return Bundle(tensors, {"shape": features.shape})


def content_digest(graph: Graph) -> str:
    """A digest that does not depend on how nodes and classes are numbered, since that varies from copy to copy."""
    labels = graph.labels
    assert labels is not None
    lower, higher = graph.edges
    alike = graph.edges[:, labels[lower] == labels[higher]]
    alike_neighbours = alike.flatten().bincount(minlength=graph.num_nodes)
    class_sizes = labels.bincount()[labels]
    facts = [graph.neighbour_counts, alike_neighbours, entries_per_row(graph.features), class_sizes]
    for split in graph.splits:
        part = torch.zeros_like(labels)
        part[split.train], part[split.val], part[split.test] = 1, 2, 3
        facts.append(part)
    rows, counts = torch.stack(facts, 1).unique(dim=0, return_counts=True)
    return tensor_digest(rows, counts, rows.new_tensor(graph.num_features))
