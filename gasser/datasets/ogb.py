"""Makes the dataset classes of the Open Graph Benchmark load in an unattended job."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from gasser.errors import GasserError
from gasser.reading.formats.tensors import data_is_safe

log = logging.getLogger(__name__)

# PyG itself passes weights_only=False for the small files beside the processed graph.
_TENSORS_ONLY = {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "0"}


def require(target: str) -> None:
    """Imports ogb, if this dotted name needs it."""
    if target.partition(".")[0] != "ogb":
        return
    if find_spec("ogb") is None:
        raise GasserError(f"{target} needs the ogb package: pip install 'gasser[ogb]'.")
    # ogb asks PyPI for its latest version, unless it cannot import `outdated`.
    loaded = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        import_module("ogb")
    finally:
        del sys.modules["outdated"]
        if loaded is not None:
            sys.modules["outdated"] = loaded


def provides(loader: object) -> bool:
    return any(base.__module__.startswith("ogb.") for base in getattr(loader, "__mro__", ()))


def folder_of(root: Path, name: str) -> Path:
    plain = root / name.replace("-", "_")
    preferred = root / f"{plain.name}_pyg"
    return preferred if preferred.exists() else plain


def answers(folder: Path) -> str:
    """What to type at OGB's prompts. Without a RELEASE file, it offers an update that deletes the user's files.

    Its other question, of a large download, gets no answer: a "no" would delete the folder and exit.
    """
    if not folder.is_dir() or any(folder.glob("RELEASE_v*.txt")):
        return ""
    if any(folder.glob("raw/*")):
        message = "%s lacks OGB's RELEASE file, so it may be out of date. Move it away to download it again."
        log.warning(message, folder)
    return "n\n"


@contextmanager
def tensors_only() -> Iterator[None]:
    """Lets the loader open stored tensors, but no other pickle."""
    before = {name: os.environ[name] for name in _TENSORS_ONLY if name in os.environ}
    os.environ.update(_TENSORS_ONLY)
    try:
        with data_is_safe():
            yield
    finally:
        for name in _TENSORS_ONLY:
            del os.environ[name]
        os.environ.update(before)
