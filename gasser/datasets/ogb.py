"""Lets the Open Graph Benchmark's dataset classes load without prompts, version checks or unsafe pickles."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from gasser.errors import GasserError
from gasser.reading.formats.tensors import allow_pyg_classes

log = logging.getLogger(__name__)

# These environment variables force `torch.load(weights_only=True)`, even where PyG passes False.
_WEIGHTS_ONLY_ENV = {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "0"}


def import_if_needed(target: str) -> None:
    """Imports ogb, if `target`, the dotted path of a dataset class, is in that package."""
    if target.partition(".")[0] != "ogb":
        return
    if find_spec("ogb") is None:
        raise GasserError(f"{target} needs the ogb package: pip install 'gasser[ogb]'.")
    # On import, ogb uses the package `outdated` to query PyPI. A None in `sys.modules` makes it skip that check.
    outdated_module = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        import_module("ogb")
    finally:
        del sys.modules["outdated"]
        if outdated_module is not None:
            sys.modules["outdated"] = outdated_module


def is_ogb_loader(loader: object) -> bool:
    return any(base.__module__.startswith("ogb.") for base in getattr(loader, "__mro__", ()))


def dataset_folder(root: Path, name: str) -> Path:
    """The folder in which OGB keeps this dataset. It prefers one with the suffix _pyg, if that exists."""
    plain = root / name.replace("-", "_")
    preferred = root / f"{plain.name}_pyg"
    return preferred if preferred.exists() else plain


def prompt_answers(folder: Path) -> str:
    """The text to supply as standard input while OGB loads from `folder`.

    If the RELEASE file is missing, OGB offers an update that would delete the user's files, so the answer is "n".
    Its prompt to confirm a large download is left unanswered, because "n" would delete the folder and exit.
    """
    if not folder.is_dir() or any(folder.glob("RELEASE_v*.txt")):
        return ""
    if any(folder.glob("raw/*")):
        message = "%s lacks OGB's RELEASE file, so it may be out of date. Move it away to download it again."
        log.warning(message, folder)
    return "n\n"


@contextmanager
def tensors_only() -> Iterator[None]:
    """A context in which `torch.load` accepts tensors and PyG data, and refuses any other pickle."""
    previous_env = {name: os.environ[name] for name in _WEIGHTS_ONLY_ENV if name in os.environ}
    os.environ.update(_WEIGHTS_ONLY_ENV)
    try:
        with allow_pyg_classes():
            yield
    finally:
        for name in _WEIGHTS_ONLY_ENV:
            del os.environ[name]
        os.environ.update(previous_env)
