"""Wraps any dataset class of PyTorch Geometric or OGB, whether it holds one graph or a set of graphs."""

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
    """Calls `loader(**arguments)`. Unless `arguments` has a `root`, a folder under the data root is passed."""

    loader: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    normalize: str = "auto"
    scaffolds: bool = True  # whether molecules are split by scaffold
    kind: str | None = None  # in a heterogeneous graph, the node type to predict
    paths: Sequence[str] = ()  # and the metapaths to follow

    def read(self, root: Path) -> Graph:
        name = self.loader.__name__
        arguments = self._checked_arguments(root)
        folder = Path(arguments.get("root", root))
        is_ogb = ogb.is_ogb_loader(self.loader)
        if is_ogb:
            folder = ogb.dataset_folder(folder, str(arguments.get("name", "")))
        root.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(root / f".{name}.lock"),
            ogb.tensors_only() if is_ogb else nullcontext(),
            _non_interactive(name, answers=ogb.prompt_answers(folder) if is_ogb else "") as stdout,
        ):
            try:
                contents = self._load_contents(arguments)
            except (GasserError, MemoryError):
                raise
            except Exception as error:
                raise _loading_error(error, name, folder, stdout.getvalue()) from error
        return contents.graph()

    def _checked_arguments(self, root: Path) -> dict[str, Any]:
        name = self.loader.__name__
        arguments = dict(self.arguments)
        signature = inspect.signature(self.loader)
        is_pyg_loader = hasattr(self.loader, "processed_paths")
        if ogb.is_ogb_loader(self.loader) and not is_pyg_loader:
            package = self.loader.__module__.rpartition(".")[0]
            pyg_class_name = "Pyg" + name.removeprefix("Dgl")
            raise GasserError(f"{name} gives no PyG graph: use {package}.{pyg_class_name}.")
        parameters = signature.parameters.values()
        parameter_names = [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
        accepts_kwargs = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
        for key in sorted(set(arguments) - set(parameter_names)):
            if not accepts_kwargs:
                choices = ", ".join(parameter_names)
                raise GasserError(f"There is no key dataset.{key} with {name}, which takes: {choices}.")
            log.warning("%s names no argument %s: dataset.%s is passed on, and may have no effect.", name, key, key)
        if "root" in arguments:
            arguments["root"] = str(Path(str(arguments["root"])).expanduser())
        elif "root" in parameter_names:
            # A loader that takes a `name` creates its own subfolder. Any other needs one, to avoid clashes.
            arguments["root"] = str(root if "name" in arguments else root / name)
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise GasserError(f"{name}: {error}. Give its arguments as +dataset.NAME=VALUE.") from error
        return arguments

    def _load_contents(self, arguments: dict[str, Any]) -> Arrays | GraphSet:
        name = self.loader.__name__
        # `keep` skips the check that no feature copies the label.
        keys = Keys(keep=["x"], scaffolds=self.scaffolds, kind=self.kind, paths=self.paths)
        with _fixed_global_seeds():
            dataset = self.loader(**arguments)
            graphs = [dataset[index] for index in progress(range(len(dataset)), "graphs")]
        ogb_split = dataset.get_idx_split() if hasattr(dataset, "get_idx_split") else {}
        split_indices = {f"{part}_idx": examples for part, examples in ogb_split.items()}
        if len(graphs) != 1:
            from gasser.reading.sets.pyg import read_pyg_dataset  # Imported late, because it loads pandas.

            graph_set = read_pyg_dataset(graphs, keys, name)
            splits = Arrays(split_indices).splits(len(graphs))  # In a set, OGB's indices refer to graphs, not nodes.
            return replace(graph_set, splits=splits)
        for key, nodes in split_indices.items():
            setattr(graphs[0], key, nodes)
        return arrays_of(graphs[0], keys, name, verbose=True)


def _loading_error(error: Exception, name: str, folder: Path, loader_output: str) -> GasserError:
    if isinstance(error, pickle.UnpicklingError):
        return GasserError(
            f"A file below {folder} is damaged or holds more than tensors, so it is not opened. Delete the "
            "processed folder there, and any split_dict.pt, to read the raw files instead."
        )
    if isinstance(error, EOFError) and "reading a line" in str(error):  # The loader called input().
        question = loader_output.strip().rpartition("\n")[2]
        advice = f"load it once in Python first, or unpack its archive so that {folder / 'raw'} exists."
        return GasserError(f"{name} asks {question!r}, and a job cannot answer: {advice}")
    advice = f"Check its arguments; with no network, put its raw files below {folder}."
    return GasserError(f"{name} could not be loaded ({type(error).__name__}: {error}). {advice}")


@contextmanager
def _fixed_global_seeds() -> Iterator[None]:
    """Fixes the global seeds, so that a generated or randomly transformed graph is the same in every job."""
    state = random.getstate()
    random.seed(0)
    try:
        with global_stream(0, "dataset", CPU):
            yield
    finally:
        random.setstate(state)


@contextmanager
def _non_interactive(name: str, answers: str) -> Iterator[io.StringIO]:
    """Supplies `answers` as standard input and sets a socket timeout, so that the loader cannot hang.

    It yields the captured standard output, and logs the loader's warnings afterwards.
    """
    timeout, stdin = socket.getdefaulttimeout(), sys.stdin
    socket.setdefaulttimeout(timeout or TIMEOUT_SECONDS)
    sys.stdin = io.StringIO(answers)
    try:
        with redirect_stdout(io.StringIO()) as stdout, warnings.catch_warnings(record=True) as caught:
            yield stdout
    finally:
        sys.stdin = stdin
        socket.setdefaulttimeout(timeout)
    # For example, PyG warns that it ignores `pre_transform` when a processed file already exists.
    for warning in caught:
        if issubclass(warning.category, UserWarning):
            log.warning("%s: %s", name, warning.message)
