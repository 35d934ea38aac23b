"""The four heterogeneous graphs of HeCo (Wang et al. 2021)."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from gasser import checks
from gasser.datasets.base import Dataset
from gasser.datasets.download import fetch_missing
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.hetero_data import HeteroArrays
from gasser.reading.keys import Keys

_PARTS = ("train", "val", "test")
_LABELS_PER_CLASS = (20, 40, 60)  # The authors publish one split for each of these train sizes.


@dataclass(kw_only=True)
class Heco(Dataset):
    """Reads the authors' files, whose names abbreviate each kind (node type) to its first letter.

    Args:
        kinds: The kinds of node, with the labelled one first.
        relations: The files of edges, such as `pa` for papers and authors.
        featured: The kinds that have a file of features.
        labelled: How many nodes the labelled kind has.
        paths: The metapaths to follow. By default they are found from the relations.
    """

    name: str
    url: str
    kinds: Sequence[str]
    relations: Sequence[str]
    featured: Sequence[str]
    labelled: int
    paths: Sequence[str] = ()
    normalize: str = "auto"
    train_per_class: int | None = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.train_per_class is not None:
            checks.whole("train_per_class", self.train_per_class, 1, _LABELS_PER_CLASS[-1])

    def files(self, root: Path) -> list[Path]:
        names = ["labels.npy", *self._split_files().values(), *(f"{pair}.txt" for pair in self.relations)]
        names += [f"{kind[0]}_feat.npz" for kind in self.featured]
        return [root / self.name / "raw" / name for name in names]

    def _split_files(self) -> dict[str, str]:
        """The files of the smallest published split that has at least `train_per_class` train nodes per class."""
        size = next(size for size in _LABELS_PER_CLASS if size >= (self.train_per_class or 0))
        return {part: f"{part}_{size}.npy" for part in _PARTS}

    def read(self, root: Path) -> Graph:
        folder = root / self.name / "raw"
        fetch_missing(folder, {path.name: f"{self.url}/{path.name}" for path in self.files(root)})
        try:
            stores = self._load_stores(folder)
        except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
            raise GasserError(
                f"The files in {folder} are not the published {self.name} ({error}). Move them away to download them "
                "again, or load your own graph with dataset=file."
            ) from error
        return HeteroArrays(stores, Keys(paths=self.paths), self.name).graph()

    def _load_stores(self, folder: Path) -> dict[Any, dict[str, Any]]:
        """The arrays of each kind and each relation, keyed as in a `HeteroData`."""
        labels = np.load(folder / "labels.npy")
        if labels.shape != (self.labelled,):
            raise ValueError(f"they have {labels.size:,} labels, and not dataset.labelled={self.labelled}")
        stores: dict[Any, dict[str, Any]] = {kind: {} for kind in self.kinds}
        split = {f"{part}_idx": np.load(folder / name) for part, name in self._split_files().items()}
        stores[self.kinds[0]] = split | {"y": labels}
        for kind in self.featured:
            path = folder / f"{kind[0]}_feat.npz"
            is_sparse = zipfile.is_zipfile(path)  # Otherwise it is a dense .npy file, despite its name.
            stores[kind]["x"] = scipy.sparse.load_npz(path) if is_sparse else np.load(path)
        kind_by_letter = {kind[0]: kind for kind in self.kinds}
        for pair in self.relations:
            source, target = kind_by_letter[pair[0]], kind_by_letter[pair[1]]
            edge_index = np.loadtxt(folder / f"{pair}.txt", np.int64, ndmin=2).T
            stores[source, f"{source}_{target}", target] = {"edge_index": edge_index}
        return stores
