"""MATLAB's MAT-files, through SciPy."""

import logging
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import scipy.io
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.formats import matlab_copy
from gasser.reading.table import listed

log = logging.getLogger(__name__)

_ADJACENCY = ("network", "a", "adj", "adjacency", "w", "net", "graph", "homo")
_FEATURES = ("attributes", "features", "x", "attrb", "feature", "fea", "feat")
_LABELS = ("label", "labels", "y", "group", "gnd", "class")
_COMPRESSED = 15  # the type of an element in a MAT-file


def read_matlab(path: Path) -> SimpleNamespace:
    """An object with the attributes of a `Data`, found by the names that published files use."""
    _check_unpacked_size(path)
    stored = _matrices(path)
    spellings = {name.lower(): name for name in stored}
    names = [next((spellings[each] for each in usual if each in spellings), None) for usual in (_FEATURES, _LABELS)]
    square = [name for name, each in stored.items() if each.ndim == 2 and each.shape[0] == each.shape[1] > 1]
    square = [name for name in square if name.lower() in _ADJACENCY][:1] or [
        each for each in square if each not in names
    ]
    if len(square) != 1:
        raise GasserError(f"{path} holds {listed(list(stored)) or 'nothing'}: save one square matrix as A.")
    if unused := [name for name in stored if name not in (*names, *square)]:
        log.warning("%s: left out %s. Features are read from X, and labels from y.", path, listed(unused))
    n = stored[square[0]].shape[0]
    limits.check_shape(n)
    x, y = (None if name is None else stored[name] if stored[name].shape[0] == n else stored[name].T for name in names)
    if y is not None and scipy.sparse.issparse(y):
        limits.check_cells(*y.shape)
        y = y.toarray()
    return SimpleNamespace(adj=stored[square[0]], x=x, y=y)


def _matrices(path: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", matlab_copy.__file__, str(path), copy := str(Path(folder, "copy.mat"))]
        if (finished := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
            cause = finished.stderr.strip().rpartition("\n")[2][:200] or "it is damaged"
            raise GasserError(f"{path} cannot be read as MATLAB ({cause}). Save it again.")
        return {name: each for name, each in scipy.io.loadmat(copy).items() if not name.startswith("_")}


def _check_unpacked_size(path: Path) -> None:
    """Each compressed variable starts with its own unpacked size."""
    with path.open("rb") as file:
        header, size = file.read(128), 0
        if header.startswith(b"MATLAB 7.3"):
            raise GasserError(f"{path} is a MATLAB 7.3 file, which gasser does not read: save it again with -v7.")
        tag = struct.Struct("<II" if header[126:] == b"IM" else ">II")
        while header.startswith(b"MATLAB") and len(start := file.read(8)) == 8:
            kind, length = tag.unpack(start)
            end = file.tell() + length
            if kind == _COMPRESSED:
                _, length = tag.unpack(zlib.decompressobj().decompress(file.read(min(length, 4096)), 8))
            limits.check_bytes(path, size := size + length)
            file.seek(end)
