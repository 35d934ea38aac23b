"""Any dataset class of PyTorch Geometric or OGB: one graph, or a set of them."""

import inspect
import io
import logging
import pickle
import random
import socket
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from gasser.datasets import ogb
from gasser.datasets.base import Dataset
from gasser.datasets.download import TIMEOUT_SECONDS
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.arrays import Arrays
from gasser.reading.hetero_data import arrays_of
from gasser.reading.keys import Keys
from gasser.reading.sets.union import GraphSet
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.seeds import global_stream

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class PygDataset(Dataset):
    """`loader` gets `arguments`, and a `root` below the data root unless they hold one."""

    loader: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    normalize: str = "auto"
    scaffolds: bool = True
    kind: str | None = None
    paths: Sequence[str] = ()

    def read(self, root: Path) -> Graph:
        name = self.loader.__name__
        arguments = self._checked_arguments(root)
        folder = Path(arguments.get("root", root))
        from_ogb = ogb.provides(self.loader)
        if from_ogb:
            folder = ogb.folder_of(folder, str(arguments.get("name", "")))
        root.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(root / f".{name}.lock"),
            ogb.tensors_only() if from_ogb else nullcontext(),
            _unattended(name, answers=ogb.answers(folder) if from_ogb else "") as printed,
        ):
            try:
                contents = self._contents(arguments)
            except (GasserError, MemoryError):
                raise
            except pickle.UnpicklingError as error:
                raise GasserError(
                    f"A file below {folder} is damaged or holds more than tensors, so it is not opened. Delete the "
                    "processed folder there, and any split_dict.pt, to read the raw files instead."
                ) from error
            except Exception as error:
                if isinstance(error, EOFError) and "reading a line" in str(error):  # of input(), not of a file
                    question = printed.getvalue().strip().rpartition("\n")[2]
                    raise GasserError(
                        f"{name} asks {question!r}, and a job cannot answer: load it once in Python first, or unpack "
                        f"its archive so that {folder / 'raw'} exists."
                    ) from error
                raise GasserError(
                    f"{name} could not be loaded ({type(error).__name__}: {error}). Check its arguments; with no "
                    f"network, put its raw files below {folder}."
                ) from error
        return contents.graph()

    def _checked_arguments(self, root: Path) -> dict[str, Any]:
        name = self.loader.__name__
        arguments = dict(self.arguments)
        signature = inspect.signature(self.loader)
        if ogb.provides(self.loader) and not hasattr(self.loader, "processed_paths"):
            package = self.loader.__module__.rpartition(".")[0]
            raise GasserError(f"{name} gives no PyG graph: use {package}.Pyg{name.removeprefix('Dgl')}.")
        named = [key for key, parameter in signature.parameters.items() if parameter.kind != parameter.VAR_KEYWORD]
        takes_any_key = len(named) < len(signature.parameters)
        for key in sorted(set(arguments) - set(named)):
            if not takes_any_key:
                raise GasserError(f"There is no key dataset.{key} with {name}, which takes: {', '.join(named)}.")
            log.warning("%s names no argument %s: dataset.%s is passed on, and may have no effect.", name, key, key)
        if "root" in arguments:
            arguments["root"] = str(Path(str(arguments["root"])).expanduser())
        elif "root" in named:
            # A loader that takes a name adds a folder of its own.
            arguments["root"] = str(root if "name" in arguments else root / name)
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise GasserError(f"{name}: {error}. Give its arguments as +dataset.NAME=VALUE.") from error
        return arguments

    def _contents(self, arguments: dict[str, Any]) -> Arrays | GraphSet:
        name = self.loader.__name__
        keys = Keys(keep=["x"], scaffolds=self.scaffolds, kind=self.kind, paths=self.paths)
        with _seeded():
            dataset = self.loader(**arguments)
            graphs = [dataset[place] for place in progress(range(len(dataset)), "graphs")]
        parts = dataset.get_idx_split() if hasattr(dataset, "get_idx_split") else {}  # OGB
        indexes = {f"{part}_idx": examples for part, examples in parts.items()}
        if len(graphs) != 1:
            from gasser.reading.sets.pyg import read_data  # imports pandas

            return replace(read_data(graphs, keys, name), splits=Arrays(indexes).splits(len(graphs)))
        for key, nodes in indexes.items():
            setattr(graphs[0], key, nodes)
        return arrays_of(graphs[0], keys, name, verbose=True)


@contextmanager
def _seeded() -> Iterator[None]:
    """Fixes the global seeds, so that a generated or randomly transformed graph is the same in every job."""
    state = random.getstate()
    random.seed(0)
    try:
        with global_stream(0, "dataset", CPU):
            yield
    finally:
        random.setstate(state)


@contextmanager
def _unattended(name: str, answers: str) -> Iterator[io.StringIO]:
    """Keeps the loader from waiting for a keyboard or a silent server. Yields its output, and logs its warnings."""
    timeout, stdin = socket.getdefaulttimeout(), sys.stdin
    socket.setdefaulttimeout(timeout or TIMEOUT_SECONDS)
    sys.stdin = io.StringIO(answers)
    try:
        with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(record=True) as caught:
            yield printed
    finally:
        sys.stdin = stdin
        socket.setdefaulttimeout(timeout)
    # Such as that a processed file from an earlier load makes it ignore `pre_transform`.
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            log.warning("%s: %s", name, warning.message)
