"""A set as a PyTorch Geometric dataset, or as a list of its `Data`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.reading.arrays import Arrays
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.union import GraphSet
from gasser.support.progress import progress


def read_data(graphs: Iterable[Any], keys: Keys, name: str = "The set") -> GraphSet:
    sizes, ends, labels = [], [], []
    stored: dict[str, list[Any]] = {"x": [], "edge_attr": [], "edge_weight": []}
    for place, data in enumerate(progress(graphs, "graphs")):
        if not type(data).__module__.startswith("torch_geometric") and not hasattr(data, "edge_index"):
            raise GasserError(f"Graph {place} is no Data of PyG, unlike the first: give all in one form.")
        if hasattr(data, "node_types"):
            raise GasserError(f"Graph {place} has several kinds of node: give data.to_homogeneous() for each.")
        if getattr(data, "edge_index", None) is None and ("adj_t" in data or "adj" in data):
            raise GasserError(f"Graph {place} has an adjacency matrix: give its edges as edge_index.")
        edge_index = _array(getattr(data, "edge_index", None))
        ends.append(np.zeros((2, 0), np.int64) if edge_index is None else edge_index)
        sizes.append(_size(data, ends[-1], place))
        labels.append(_label(data, keys))
        for key, values in stored.items():
            values.append(_array(getattr(data, key, None)))
    if not sizes:
        raise GasserError(f"{name} has no graphs: add some.")

    counts = [pairs.shape[1] for pairs in ends]
    features = _stacked("x", stored["x"], sizes)
    attributes = _stacked("edge_attr", stored["edge_attr"], counts) if keys.edge_features else None
    weights = None if keys.weight is None else _stacked("edge_weight", stored["edge_weight"], counts)
    return GraphSet(
        name=name,
        keys=keys,
        sizes=np.array(sizes),
        ends=np.hstack(ends, dtype=np.int64, casting="unsafe") + (np.cumsum(sizes) - sizes).repeat(counts),
        weights=None if weights is None else weights.ravel().astype(np.float32),
        node_columns=None if features is None else ArrayColumns.typed("x", features),
        edge_columns=None if attributes is None else ArrayColumns.typed("edge_attr", attributes),
        labels=Arrays({"y": _label_rows(labels, sizes)}, keys, name).labels(len(sizes)),
    )


def _array(values: Any) -> Any:
    """None where there is nothing. A sparse tensor stays sparse."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype in (torch.float16, torch.bfloat16) else values
        if values.layout != torch.strided:
            values = values.to_sparse_coo().coalesce()
            return scipy.sparse.csr_array((values.values().numpy(), values.indices().numpy()), values.shape)
    return None if values is None or not np.asarray(values).size else np.asarray(values)


def _size(data: Any, ends: np.ndarray, place: int) -> int:
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise GasserError(f"Graph {place}: give edge_index two rows of whole node numbers.")
    is_told = any(getattr(data, key, None) is not None for key in ("x", "pos", "z")) or "num_nodes" in data
    size = data.num_nodes if is_told else ends.max(initial=-1) + 1
    if not size:
        raise GasserError(f"Graph {place} has no nodes: give it x or num_nodes, or leave it out.")
    if ends.size and not 0 <= ends.min() <= ends.max() < size:
        raise GasserError(f"Graph {place} has an edge to a node that it lacks: its nodes are 0 to {size - 1}.")
    return int(size)


def _label(data: Any, keys: Keys) -> np.ndarray | None:
    if keys.label is None:
        return None
    if keys.label != "label":
        return _array(getattr(data, str(keys.label), None))
    return _array(getattr(data, "label", None) if getattr(data, "y", None) is None else data.y)


def _stacked(key: str, arrays: list[Any], counts: list[int]) -> Any:
    """A row for each node, or for each edge. None if no graph has any."""
    if all(rows is None for rows in arrays):
        return None
    kept = []
    for place, (rows, count) in enumerate(zip(arrays, counts, strict=True)):
        if not count:
            continue
        if rows is None or rows.shape[:1] != (count,) or rows.dtype.kind not in "biuf":
            raise GasserError(f"Graph {place} needs {count:,} rows of numbers in {key}, as the others have: add them.")
        kept.append(rows.reshape(count, -1))
        if kept[-1].shape[1] != kept[0].shape[1]:
            raise GasserError(f"Graph {place} has another width of {key} than those before it: give all the same.")
    if any(map(scipy.sparse.issparse, kept)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(rows) for rows in kept], "csr")
    return np.concatenate(kept) if kept else None


def _label_rows(labels: list[Any], sizes: list[int]) -> np.ndarray | None:
    """A graph without one gets a gap."""
    given = [(label, size) for label, size in zip(labels, sizes, strict=True) if label is not None]
    if not given:
        return None
    if given[0][0].dtype.kind in "US":
        return np.array(["" if label is None else str(label.ravel()[0]) for label in labels])
    width = given[0][0].size
    of_nodes = max(sizes) > 1 and all(label.shape[:1] == (size,) for label, size in given)
    if of_nodes or any(label.size != width for label, _ in given):
        raise GasserError(
            "Each graph of a set needs one row of labels in y. To predict nodes' labels, join the graphs into one, as "
            "Batch.from_data_list does."
        )
    return np.array([np.full(width, np.nan) if label is None else label.ravel() for label in labels], np.float64)
