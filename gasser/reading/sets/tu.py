"""Reads TUDataset's text files (Morris et al. 2020): NAME_A.txt, NAME_graph_indicator.txt and the optional ones."""

import warnings
from pathlib import Path

import numpy as np

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.union import GraphSet, parse_labels

FILE_SUFFIXES = ["A", "graph_indicator", "graph_labels", "graph_attributes"]
FILE_SUFFIXES += ["node_labels", "node_attributes", "edge_labels", "edge_attributes"]


def tu_files(folder: Path) -> dict[str, Path]:
    """Maps each suffix to its file, in `folder` or `folder/raw`. Empty unless exactly one set is there."""
    indicators = [*folder.glob("*_graph_indicator.txt")] or [*folder.glob("raw/*_graph_indicator.txt")]
    if len(indicators) != 1:
        return {}
    prefix = str(indicators[0]).removesuffix("graph_indicator.txt")
    paths = {suffix: Path(f"{prefix}{suffix}.txt") for suffix in FILE_SUFFIXES}
    if not paths["A"].is_file():  # the edges
        return {}
    return {suffix: path for suffix, path in paths.items() if path.is_file()}


def read_tu(files: dict[str, Path], keys: Keys) -> GraphSet:
    name = str(files["A"].parent)
    graph_of_node = _read_numbers(files["graph_indicator"], np.int64)[:, 0]
    edge_index = _read_numbers(files["A"], np.int64).reshape(-1, 2).T - 1  # The file counts nodes from 1.
    if not len(graph_of_node) or (np.diff(graph_of_node) < 0).any():
        raise GasserError(f"{files['graph_indicator']} must list the nodes' graphs in rising order: download it again.")
    is_out_of_range = ((edge_index < 0) | (edge_index >= len(graph_of_node))).any()
    if is_out_of_range or (graph_of_node[edge_index[0]] != graph_of_node[edge_index[1]]).any():
        raise GasserError(f"{files['A']} must join nodes of one graph, numbered from 1: download it again.")
    graph_ids, sizes = np.unique(graph_of_node, return_counts=True)
    labels_file = files.get("graph_labels", files.get("graph_attributes"))  # classes, or else regression targets
    wants_labels = keys.label is not None
    y = None
    if labels_file is not None and wants_labels:
        y = _read_numbers(labels_file, np.float64, len(sizes))
    return GraphSet(
        name=name,
        keys=keys,
        sizes=sizes,
        edge_index=edge_index,
        node_columns=_read_columns(files, "node", len(graph_of_node)),
        edge_columns=_read_columns(files, "edge", edge_index.shape[1]),
        labels=parse_labels(y, len(sizes), keys, name),
        ids=tuple(map(str, graph_ids.tolist())),
    )


def _read_columns(files: dict[str, Path], unit: str, num_rows: int) -> ArrayColumns | None:
    """The numeric attributes and the categorical labels of the `unit`, which is "node" or "edge"."""
    blocks, names = [], []
    for suffix in (f"{unit}_attributes", f"{unit}_labels"):
        if suffix in files:
            blocks.append(_read_numbers(files[suffix], np.float64, num_rows))
            names += [f"{suffix}[{index}]" for index in range(blocks[-1].shape[1])]
    if not blocks:
        return None
    categorical = [index for index, name in enumerate(names) if "labels" in name]
    return ArrayColumns(f"The {unit}s' data", np.hstack(blocks), categorical, names)


def _read_numbers(path: Path, dtype: type, num_rows: int | None = None) -> np.ndarray:
    limits.check_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns about an empty file.
            numbers: np.ndarray = np.loadtxt(path, dtype, delimiter=",", ndmin=2)
    except ValueError as error:
        raise GasserError(f"{path} is not rows of numbers ({error}): download it again.") from error
    if num_rows is not None and len(numbers) != num_rows:
        raise GasserError(f"{path} has {len(numbers):,} rows in place of {num_rows:,}: download it again.")
    return numbers
