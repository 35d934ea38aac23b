"""The published node-classification benchmarks: each one's raw files, and how to parse them."""

import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gasser.datasets.benchmark import Benchmark
from gasser.datasets.splits import per_class_split
from gasser.graph import Graph, Split
from gasser.reading.formats.tensors import read_npz
from gasser.support.files import digest, file_digest

_GEOM_GCN_FILES = ("out1_node_feature_label.txt", "out1_graph_edges.txt")


def _load_with_pyg(loader: str, root: Path, *arguments: str) -> Any:
    import torch_geometric.datasets  # Imported late: it takes seconds, and a cached graph does not need it.

    with contextlib.redirect_stderr(io.StringIO()):  # Hide PyG's "Processing..." message.
        return getattr(torch_geometric.datasets, loader)(str(root), *arguments)[0]


@dataclass(kw_only=True)
class Planetoid(Benchmark):
    """Cora, CiteSeer and PubMed. Their files are pickles, which can run code, so they must match `checksum`."""

    checksum: str

    def remote_paths(self) -> list[str]:
        suffixes = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
        return [f"ind.{self.name.lower()}.{suffix}" for suffix in suffixes]

    def parse(self, root: Path) -> Any:
        if digest([file_digest(path) for path in self.files(root)]) != self.checksum:
            raise ValueError("they are pickles whose checksum differs")
        return _load_with_pyg("Planetoid", root, self.name)


class Amazon(Benchmark):
    is_digest_from_mirror = True

    def remote_paths(self) -> list[str]:
        return [f"amazon_electronics_{self.name.lower()}.npz"]

    def parse(self, root: Path) -> Any:
        return _load_with_pyg("Amazon", root, self.name)


class Coauthor(Benchmark):
    is_digest_from_mirror = True

    def remote_paths(self) -> list[str]:
        return [f"ms_academic_{self.name.lower()}.npz"]

    def parse(self, root: Path) -> Any:
        return _load_with_pyg("Coauthor", root, self.name)

    def why_split_is_fixed(self, graph: Graph) -> str | None:
        return "this graph's protocol takes 20 train nodes a class and 500 for validation"

    def draw_split(self, labels: np.ndarray, rng: np.random.Generator) -> Split:
        return per_class_split(labels, per_class=20, val_size=500, rng=rng)


class Physics(Benchmark):
    """Coauthor Physics. Unlike `Coauthor`, it has an abbreviated file name and is split by shares."""

    def remote_paths(self) -> list[str]:
        return ["ms_academic_phy.npz"]

    def parse(self, root: Path) -> Any:
        return _load_with_pyg("Coauthor", root, self.name)


class WikiCS(Benchmark):
    """The edges are made undirected, and the authors' early-stopping masks are not used."""

    def remote_paths(self) -> list[str]:
        return ["data.json"]

    def parse(self, root: Path) -> Any:
        data = json.loads(self.files(root)[0].read_bytes())
        links = np.array([(source, target) for source, targets in enumerate(data["links"]) for target in targets]).T
        return {
            "x": data["features"],
            "y": data["labels"],
            "edge_index": np.concatenate([links, links[::-1]], axis=1),
            "train_mask": np.array(data["train_masks"], bool).T,
            "val_mask": np.array(data["val_masks"], bool).T,
            "test_mask": np.array(data["test_mask"], bool),
        }


def _geom_gcn_paths(name: str) -> list[str]:
    splits = [f"splits/{name}_split_0.6_0.2_{index}.npz" for index in range(10)]
    return [f"new_data/{name}/{file}" for file in _GEOM_GCN_FILES] + splits


class Wikipedia(Benchmark):
    """Chameleon and Squirrel, with Geom-GCN's splits."""

    @property
    def raw_folder(self) -> Path:
        return Path(self.name, "geom_gcn", "raw")

    def remote_paths(self) -> list[str]:
        return _geom_gcn_paths(self.name)

    def parse(self, root: Path) -> Any:
        return _load_with_pyg("WikipediaNetwork", root, self.name)


class Actor(Benchmark):
    def remote_paths(self) -> list[str]:
        return _geom_gcn_paths("film")

    def parse(self, root: Path) -> Any:
        return _load_with_pyg("Actor", root / self.name)


class Heterophilous(Benchmark):
    """The graphs of Platonov et al. 2023, including their Chameleon and Squirrel without duplicate nodes."""

    def remote_paths(self) -> list[str]:
        return [f"{self.name}.npz"]

    def parse(self, root: Path) -> Any:
        return read_npz(self.files(root)[0])
