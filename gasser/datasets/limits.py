"""The sizes past which a user's graph is refused at once."""

from pathlib import Path

from gasser.errors import GasserError

MAX_FILE_BYTES = 1_000_000_000  # unpacked
MAX_NODES = 2_000_000
MAX_FEATURES = 100_000


def check_file(path: Path) -> None:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise GasserError(f"{path} {problem}: give a file's path, relative to {Path.cwd()} or absolute.")
    check_bytes(path, path.stat().st_size)


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise GasserError(f"{path} holds more than the limit of {MAX_FILE_BYTES / 1e9:g} GB: use a subgraph.")


def check_shape(nodes: int, features: int = 0) -> None:
    if nodes > MAX_NODES:
        raise GasserError(f"The graph has {nodes:,} nodes, past the limit of {MAX_NODES:,}: use a subgraph.")
    if features > MAX_FEATURES:
        raise GasserError(f"The graph has {features:,} features, past the limit of {MAX_FEATURES:,}: use fewer.")
