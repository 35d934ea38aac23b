"""Reads a graph from a MATLAB MAT-file, with SciPy."""

import logging
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import scipy

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.formats import matlab_copy
from gasser.reading.keys import Keys, as_values, folded, listed

log = logging.getLogger(__name__)

# The variable names that published files use, in order of preference.
_ADJACENCY_NAMES = ("network", "a", "adj", "adjacency", "w", "net", "graph", "homo")
_FEATURE_NAMES = ("attributes", "features", "x", "attrb", "feature", "fea", "feat")
_LABEL_NAMES = ("label", "labels", "y", "group", "gnd", "class")
_HEADER_BYTES = 128
_COMPRESSED_PREFIX_BYTES = 4096  # this much compressed data is enough to decompress a tag
_MI_COMPRESSED = 15  # the MAT-file format's type code for a compressed variable


def read_matlab(path: Path, keys: Keys) -> dict[str, Any]:
    """Returns the arrays `adj`, `x` and `y`. `dataset.keep` can name the variable for `x`, `dataset.label` for `y`."""
    _check_unpacked_size(path)
    ignored = set(map(folded, keys.ignore))
    variables = {name: matrix for name, matrix in _load_variables(path).items() if folded(name) not in ignored}
    chosen = {
        "x": _find_variable(variables, (*keys.keep, *_FEATURE_NAMES)),
        "y": _find_variable(variables, (keys.label, *_LABEL_NAMES)),
    }
    chosen["adj"] = _find_adjacency(variables, used_names=list(chosen.values()))
    if chosen["adj"] is None:
        raise GasserError(f"{path} holds {listed(list(variables)) or 'nothing'}: save one square matrix as A.")
    n = variables[chosen["adj"]].shape[0]
    limits.check_shape(n)
    # Arrays with a row or a column for each node may be features or labels.
    unused = [name for name in variables if name not in chosen.values() and n in variables[name].shape]
    wants_labels = keys.label is not None
    lacks_labels = wants_labels and chosen["y"] is None
    if unused and (chosen["x"] is None or lacks_labels):
        raise GasserError(
            f"{path} also holds {listed(unused)}. Name the features as in 'dataset.keep=[{unused[0]}]' and the labels "
            f"as in dataset.label=NAME, or set 'dataset.ignore=[{as_values(*keys.ignore, *unused)}]'."
        )
    log.info("%s: read the variables %s.", path, listed([name for name in chosen.values() if name]))
    arrays = {key: variables[name] for key, name in chosen.items() if name is not None}
    # MATLAB files often store the nodes as columns.
    arrays = {key: matrix if matrix.shape[0] == n else matrix.T for key, matrix in arrays.items()}
    if scipy.sparse.issparse(arrays.get("y")):
        limits.check_cells(*arrays["y"].shape)
        arrays["y"] = arrays["y"].toarray()
    return arrays


def _find_adjacency(variables: dict[str, Any], used_names: list[str | None]) -> str | None:
    """The square matrix with a usual name, or else the only square one that is not used for features or labels."""
    square = [name for name, matrix in variables.items() if matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1] > 1]
    unused_square = [name for name in square if name not in used_names]
    only_square = unused_square[0] if len(unused_square) == 1 else None
    return _find_variable(square, _ADJACENCY_NAMES) or only_square


def _find_variable(names: Iterable[str], candidates: tuple[object, ...]) -> str | None:
    """The first candidate that is among `names`, ignoring case."""
    spellings = {folded(name): name for name in names}
    return next((spellings[name] for name in map(folded, candidates) if name in spellings), None)


def _load_variables(path: Path) -> dict[str, Any]:
    """Loads a copy that a subprocess has validated, because a damaged file can crash the interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        copy_path = str(Path(folder, "copy.mat"))
        command = [sys.executable, "-P", matlab_copy.__file__, str(path), copy_path]
        process = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if process.returncode:
            last_line = process.stderr.strip().split("\n")[-1]
            cause = last_line[:200] or "it is damaged"
            raise GasserError(f"{path} cannot be read as MATLAB ({cause}). Save it again, with -v7.")
        return {name: matrix for name, matrix in scipy.io.loadmat(copy_path).items() if not name.startswith("_")}


def _check_unpacked_size(path: Path) -> None:
    """Refuses a file whose variables are too large once decompressed, by reading only their tags."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if not header.startswith(b"MATLAB 5"):  # Only this version of the format has such tags.
            return
        is_little_endian = header.endswith(b"IM")  # the letters MI, written as a 16-bit integer
        tag = struct.Struct("<II" if is_little_endian else ">II")  # Each variable starts with (type, length in bytes).
        total_bytes = 0
        while file.tell() + tag.size <= path.stat().st_size:
            type_code, length = tag.unpack(file.read(tag.size))
            end = file.tell() + length
            if type_code == _MI_COMPRESSED:  # The decompressed bytes start with a tag that has the full length.
                inner_tag = zlib.decompressobj().decompress(file.read(min(length, _COMPRESSED_PREFIX_BYTES)), tag.size)
                _, length = tag.unpack(inner_tag)
            total_bytes += length
            limits.check_bytes(path, total_bytes)
            file.seek(end)
