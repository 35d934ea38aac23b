"""TUDataset's text files (Morris et al. 2020): NAME_A.txt, NAME_graph_indicator.txt and the optional others."""

import warnings
from pathlib import Path

import numpy as np

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.arrays import Arrays
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.union import GraphSet

PARTS = ["A", "graph_indicator", "graph_labels", "graph_attributes"]
PARTS += ["node_labels", "node_attributes", "edge_labels", "edge_attributes"]


def tu_files(folder: Path) -> dict[str, Path]:
    """The files of the set in this folder or its `raw`, by their parts. Empty unless it holds exactly one set."""
    indicators = [*folder.glob("*_graph_indicator.txt")] or [*folder.glob("raw/*_graph_indicator.txt")]
    if len(indicators) != 1:
        return {}
    start = str(indicators[0]).removesuffix("graph_indicator.txt")
    paths = {part: Path(f"{start}{part}.txt") for part in PARTS}
    return {part: path for part, path in paths.items() if path.is_file()} if paths["A"].is_file() else {}


def read_tu(files: dict[str, Path], keys: Keys) -> GraphSet:
    name = str(files["A"].parent)
    graph_of = _numbers(files["graph_indicator"], np.int64)[:, 0]
    ends = _numbers(files["A"], np.int64).reshape(-1, 2).T - 1
    if not len(graph_of) or (np.diff(graph_of) < 0).any():
        raise GasserError(f"{files['graph_indicator']} must list the nodes' graphs in rising order: download it again.")
    if ((ends < 0) | (ends >= len(graph_of))).any() or (graph_of[ends[0]] != graph_of[ends[1]]).any():
        raise GasserError(f"{files['A']} must join nodes of one graph, numbered from 1: download it again.")
    numbers, sizes = np.unique(graph_of, return_counts=True)
    labels_file = files.get("graph_labels", files.get("graph_attributes"))
    y = _numbers(labels_file, np.float64, len(sizes)) if labels_file and keys.label is not None else None
    return GraphSet(
        name=name,
        keys=keys,
        sizes=sizes,
        ends=ends,
        node_columns=_columns(files, "node", len(graph_of)),
        edge_columns=_columns(files, "edge", ends.shape[1]),
        labels=Arrays({"y": y}, keys, name).labels(len(sizes)),
        ids=tuple(map(str, numbers.tolist())),
    )


def _columns(files: dict[str, Path], owner: str, rows: int) -> ArrayColumns | None:
    blocks, names = [], []
    for part in (f"{owner}_attributes", f"{owner}_labels"):
        if part in files:
            blocks.append(_numbers(files[part], np.float64, rows))
            names += [f"{part}[{place}]" for place in range(blocks[-1].shape[1])]
    if not blocks:
        return None
    coded = [place for place, name in enumerate(names) if "labels" in name]
    return ArrayColumns(f"The {owner}s' data", np.hstack(blocks), coded, names)


def _numbers(path: Path, kind: type, rows: int | None = None) -> np.ndarray:
    limits.check_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # of a file without rows
            numbers: np.ndarray = np.loadtxt(path, kind, delimiter=",", ndmin=2)
    except ValueError as error:
        raise GasserError(f"{path} is not rows of numbers ({error}): download it again.") from error
    if rows not in (None, len(numbers)):
        raise GasserError(f"{path} has {len(numbers):,} rows in place of {rows:,}: download it again.")
    return numbers
