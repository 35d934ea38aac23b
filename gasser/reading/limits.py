"""Size limits, which are checked before a user's graph is loaded."""

import zipfile
from pathlib import Path

from gasser.errors import GasserError

MAX_FILE_BYTES = 8_000_000_000  # unpacked
MAX_DOCUMENT_BYTES = 500_000_000  # unpacked, of formats that are parsed into Python objects: Excel, GraphML
MAX_NODES = 5_000_000
MAX_EDGES = 150_000_000  # before repeated and reversed edges are merged
MAX_FEATURES = 100_000
MAX_CELLS = 1_000_000_000  # of a dense matrix
MAX_SHEET_CELLS = 50_000_000
# A file whose unpacked size exceeds both of these is treated as a zip bomb, since real tables compress far less.
_BOMB_BYTES = 1_000_000_000
_BOMB_RATIO = 100


def check(subject: object, count: int, unit: str, limit: int, advice: str = "use a subgraph") -> None:
    if count > limit:
        raise GasserError(f"{subject} has {count:,} {unit}, past the limit of {limit:,}: {advice}.")


def check_file(path: Path, *, document: bool = False) -> None:
    """Raises if the file is absent or too large. A zip file is measured by its declared unpacked size.

    `document` selects the lower limit, for formats that are parsed into Python objects.
    """
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise GasserError(f"{path} {problem}: give a file's path, relative to {Path.cwd()} or absolute.")
    unpacked_size = sum(member.file_size for member in members(path))
    check_bytes(path, max(path.stat().st_size, unpacked_size), document=document)


def members(path: Path) -> list[zipfile.ZipInfo]:
    """Returns the files in a zip archive, or [] for any other file. A damaged archive is reported by its reader."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.infolist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return []


def check_bytes(path: Path, size: int, *, document: bool = False) -> None:
    check(path, size, "bytes", MAX_FILE_BYTES)
    if document:
        check(path, size, "bytes", MAX_DOCUMENT_BYTES, "save it as CSV or Parquet")


def check_unpacking(path: Path, size: int, *, document: bool) -> None:
    """Raises if a compressed file that has unpacked to `size` bytes is too large, or may be a zip bomb."""
    check_bytes(path, size, document=document)
    bomb_size = max(_BOMB_BYTES, _BOMB_RATIO * path.stat().st_size)
    check(path, size, "bytes when unpacked", bomb_size, "unpack it yourself")


def check_shape(nodes: int, features: int = 0, edges: int = 0) -> None:
    check("The graph", nodes, "nodes", MAX_NODES)
    check("The graph", features, "features", MAX_FEATURES, "use fewer")
    check("The graph", edges, "edges", MAX_EDGES)


def check_cells(rows: int, columns: int) -> None:
    check(f"A table of {rows:,} by {columns:,}", rows * columns, "cells", MAX_CELLS, "use fewer rows or columns")
