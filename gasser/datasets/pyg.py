"""Any dataset class of PyTorch Geometric or OGB that holds one graph."""

import inspect
import logging
import pickle
import random
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from filelock import FileLock

from gasser.datasets import ogb
from gasser.datasets.base import Dataset
from gasser.datasets.download import TIMEOUT_SECONDS
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading.build import graph_from_data
from gasser.support.runtime import CPU
from gasser.support.seeds import global_stream

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class PygDataset(Dataset):
    """`loader` gets `arguments`, and a `root` below the data root unless they hold one."""

    loader: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    normalize: str = "auto"

    def read(self, root: Path) -> Graph:
        name, arguments, from_ogb = self.loader.__name__, self._checked_arguments(root), ogb.provides(self.loader)
        folder = Path(arguments.get("root", root))
        if from_ogb:
            folder = ogb.folder_of(str(folder), str(arguments.get("name", "")))
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f".{name}.lock"), _unattended(name), ogb.unattended(folder) if from_ogb else nullcontext():
            try:
                data = self._only_graph(arguments)
            except (GasserError, MemoryError):
                raise
            except pickle.UnpicklingError as error:
                raise GasserError(
                    f"A file below {folder} is damaged or holds more than tensors, so it is not opened. Delete the "
                    "processed folder there, and any split_dict.pt, to read the raw files instead."
                ) from error
            except Exception as error:
                raise GasserError(
                    f"{name} could not be loaded ({type(error).__name__}: {error}). Check its arguments; with no "
                    f"network, put its raw files below {folder}."
                ) from error
        return graph_from_data(data, tell=True)

    def _checked_arguments(self, root: Path) -> dict[str, Any]:
        name, arguments, signature = self.loader.__name__, dict(self.arguments), inspect.signature(self.loader)
        if ogb.provides(self.loader) and not hasattr(self.loader, "processed_paths"):
            raise GasserError(f"{name} gives no PyG graph: use ogb.nodeproppred.PygNodePropPredDataset.")
        named = [key for key, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD]
        for key in sorted(set(arguments) - set(named)):
            if len(named) == len(signature.parameters):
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

    def _only_graph(self, arguments: dict[str, Any]) -> Any:
        with _seeded():
            dataset = self.loader(**arguments)
            if len(dataset) != 1:
                raise GasserError(f"{self.loader.__name__} holds {len(dataset):,} graphs: choose a dataset of one.")
            data = dataset[0]
        if hasattr(dataset, "get_idx_split"):  # OGB
            for part, nodes in dataset.get_idx_split().items():
                setattr(data, f"{part}_idx", nodes)
        return data


@contextmanager
def _seeded() -> Iterator[None]:
    """So that a generated or randomly transformed graph is the same in every job."""
    state = random.getstate()
    random.seed(0)
    try:
        with global_stream(0, "dataset", CPU):
            yield
    finally:
        random.setstate(state)


@contextmanager
def _unattended(name: str) -> Iterator[None]:
    """The loader waits for neither a keyboard nor a silent server, and its warnings reach the job's log."""

    def refuse(question: str = "") -> NoReturn:
        raise GasserError(f"{name} asks {question.strip()!r}, and a job cannot answer: load it once in Python first.")

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(timeout or TIMEOUT_SECONDS)
    try:
        with patch("builtins.input", refuse), warnings.catch_warnings(record=True) as caught:
            yield
    finally:
        socket.setdefaulttimeout(timeout)
    # Such as that a processed file from an earlier load makes it ignore `pre_transform`.
    for each in caught:
        if issubclass(each.category, UserWarning):
            log.warning("%s: %s", name, each.message)
