"""Downloads and reads the graph-level datasets of TUDataset (Morris et al. 2020)."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from gasser import checks
from gasser.datasets.base import Dataset
from gasser.datasets.download import fetch_missing
from gasser.datasets.splits import GRAPH_SET_FOLDS
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading import limits
from gasser.reading.keys import Keys
from gasser.reading.sets.tu import FILE_SUFFIXES, read_tu, tu_files
from gasser.support.files import atomic


@dataclass(kw_only=True)
class TuDataset(Dataset):
    """The files are kept in `name/raw`, as in PyTorch Geometric. `graphs` is the expected number of graphs."""

    name: str
    url: str = "https://www.chrsmrrs.com/graphkerneldatasets"
    graphs: int | None = None
    normalize: str = "auto"
    folds: int | None = GRAPH_SET_FOLDS

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.-]*", str(self.name)):
            raise checks.refuse("name", self.name, "one of TUDataset's, such as NCI109")

    def files(self, root: Path) -> list[Path] | None:
        return list(tu_files(self._folder(root)).values()) or None

    def read(self, root: Path) -> Graph:
        folder = self._folder(root)
        if not tu_files(folder):
            self._download(folder)
        graph = read_tu(tu_files(folder), Keys()).graph()
        if self.graphs is not None and self.graphs != graph.num_examples:
            raise GasserError(
                f"The files in {folder} hold {graph.num_examples:,} graphs, and {self.name} has {self.graphs:,}. "
                "Move them away to download them again, or load your own with dataset=file."
            )
        return graph

    def _folder(self, root: Path) -> Path:
        return root / str(self.name) / "raw"

    def _download(self, folder: Path) -> None:
        archive = folder / f"{self.name}.zip"
        fetch_missing(folder, {archive.name: f"{self.url}/{archive.name}"})
        limits.check_file(archive)
        members = {Path(member.filename).name: member for member in limits.members(archive)}
        with FileLock(folder.parent / ".download.lock"):
            # Extract NAME_A.txt last, because `tu_files` takes its presence to mean that the set is complete.
            other_suffixes = [suffix for suffix in FILE_SUFFIXES if suffix != "A"]
            for suffix in [*other_suffixes, "A"]:
                name = f"{self.name}_{suffix}.txt"
                if name in members:
                    with zipfile.ZipFile(archive) as zip_file, atomic(folder / name) as scratch:
                        scratch.write_bytes(zip_file.read(members[name]))
        if not tu_files(folder):
            raise GasserError(f"{archive} holds no {self.name}_A.txt: delete it, and check dataset.name.")
