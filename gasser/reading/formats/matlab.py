"""MATLAB's MAT-files, through SciPy."""

import logging
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import scipy

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.formats import matlab_copy
from gasser.reading.keys import Keys, as_values, folded, listed

log = logging.getLogger(__name__)

_ADJACENCY = ("network", "a", "adj", "adjacency", "w", "net", "graph", "homo")
_FEATURES = ("attributes", "features", "x", "attrb", "feature", "fea", "feat")
_LABELS = ("label", "labels", "y", "group", "gnd", "class")
_COMPRESSED = 15  # the type of an element in a MAT-file


def read_matlab(path: Path, keys: Keys) -> dict[str, Any]:
    """Arrays under the names that a `Data` has, found by `keep` and `label`, or by those that published files use."""
    _check_unpacked_size(path)
    stored = {name: matrix for name, matrix in _matrices(path).items() if folded(name) not in map(folded, keys.ignore)}
    names = {"x": _named(stored, (*keys.keep, *_FEATURES)), "y": _named(stored, (keys.label, *_LABELS))}
    square = {
        name: matrix for name, matrix in stored.items() if matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 1
    }
    others = [name for name in square if name not in names.values()]
    names["adj"] = _named(square, _ADJACENCY) or (others[0] if len(others) == 1 else None)
    if names["adj"] is None:
        raise GasserError(f"{path} holds {listed(list(stored)) or 'nothing'}: save one square matrix as A.")
    n = stored[names["adj"]].shape[0]
    limits.check_shape(n)
    unused = [name for name in stored if name not in names.values() and n in stored[name].shape]
    if unused and (names["x"] is None or (names["y"] is None and keys.label is not None)):
        raise GasserError(
            f"{path} also holds {listed(unused)}. Name the features as in 'dataset.keep=[{unused[0]}]' and the labels "
            f"as in dataset.label=NAME, or set 'dataset.ignore=[{as_values(*keys.ignore, *unused)}]'."
        )
    log.info("%s: read the variables %s.", path, listed([name for name in names.values() if name]))
    arrays = {key: stored[name] for key, name in names.items() if name is not None}
    arrays = {key: matrix if matrix.shape[0] == n else matrix.T for key, matrix in arrays.items()}
    if scipy.sparse.issparse(arrays.get("y")):
        limits.check_cells(*arrays["y"].shape)
        arrays["y"] = arrays["y"].toarray()
    return arrays


def _named(stored: dict[str, Any], usual: tuple[object, ...]) -> str | None:
    spellings = {folded(name): name for name in stored}
    return next((spellings[name] for name in map(folded, usual) if name in spellings), None)


def _matrices(path: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        copy = str(Path(folder, "copy.mat"))
        command = [sys.executable, "-P", matlab_copy.__file__, str(path), copy]
        finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if finished.returncode:
            cause = finished.stderr.strip().rpartition("\n")[2][:200] or "it is damaged"
            raise GasserError(f"{path} cannot be read as MATLAB ({cause}). Save it again, with -v7.")
        return {name: matrix for name, matrix in scipy.io.loadmat(copy).items() if not name.startswith("_")}


def _check_unpacked_size(path: Path) -> None:
    """Adds up the variables' sizes without unpacking them, since each compressed one starts with its own."""
    with path.open("rb") as file:
        header = file.read(128)
        tag = struct.Struct("<II" if header[126:] == b"IM" else ">II")  # a type and a length, in the file's byte order
        size = 0
        while header.startswith(b"MATLAB 5") and file.tell() + tag.size <= path.stat().st_size:
            kind, length = tag.unpack(file.read(tag.size))
            end = file.tell() + length
            if kind == _COMPRESSED:
                _, length = tag.unpack(zlib.decompressobj().decompress(file.read(min(length, 4096)), 8))
            size += length
            limits.check_bytes(path, size)
            file.seek(end)
