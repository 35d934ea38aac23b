"""The sizes past which a user's graph is refused at once."""

import zipfile
from pathlib import Path

from gasser.errors import GasserError

MAX_FILE_BYTES = 8_000_000_000  # unpacked
MAX_DOCUMENT_BYTES = 500_000_000  # unpacked, of formats that are parsed into Python objects: Excel, GraphML
MAX_NODES = 5_000_000
MAX_EDGES = 150_000_000  # as stored
MAX_FEATURES = 100_000
MAX_CELLS = 1_000_000_000  # of a dense matrix
MAX_SHEET_CELLS = 50_000_000
_BOMB_BYTES, _BOMB_RATIO = 1_000_000_000, 100  # no real table shrinks so much


def check_file(path: Path) -> None:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise GasserError(f"{path} {problem}: give a file's path, relative to {Path.cwd()} or absolute.")
    check_bytes(path, path.stat().st_size)


def check_bytes(path: Path, size: int, *, document: bool = False) -> None:
    if size > MAX_FILE_BYTES:
        raise GasserError(f"{path} holds more than the limit of {MAX_FILE_BYTES / 1e9:g} GB: use a subgraph.")
    if document and size > MAX_DOCUMENT_BYTES:
        raise GasserError(
            f"{path} holds more than this format's limit of {MAX_DOCUMENT_BYTES / 1e6:g} MB: save it as CSV or Parquet."
        )


def check_packing(path: Path, unpacked_size: int) -> None:
    if unpacked_size > max(_BOMB_BYTES, _BOMB_RATIO * path.stat().st_size):
        raise GasserError(f"{path} unpacks past the limit of {_BOMB_RATIO} times its size: unpack it yourself.")


def check_archive(path: Path, *, document: bool = False) -> None:
    """By the unpacked sizes that a zip file declares, past which its readers do not read."""
    check_file(path)
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    check_bytes(path, size, document=document)


def check_shape(nodes: int, features: int = 0, edges: int = 0) -> None:
    if nodes > MAX_NODES:
        raise GasserError(f"The graph has {nodes:,} nodes, past the limit of {MAX_NODES:,}: use a subgraph.")
    if features > MAX_FEATURES:
        raise GasserError(f"The graph has {features:,} features, past the limit of {MAX_FEATURES:,}: use fewer.")
    if edges > MAX_EDGES:
        raise GasserError(f"The graph has {edges:,} edges, past the limit of {MAX_EDGES:,}: use a subgraph.")


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise GasserError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_CELLS:,} cells: use fewer of either."
        )
