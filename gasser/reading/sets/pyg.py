"""A set as a PyTorch Geometric dataset, or as a list of its `Data`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # its parts load when first used
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.reading.arrays import Arrays
from gasser.reading.edge_columns import table_of_attributes
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns, Columns
from gasser.reading.sets.networks import table_of_records
from gasser.reading.sets.tables import TableColumns, TableSet, ids_in
from gasser.reading.table import Table
from gasser.support.progress import progress


def read_data(dataset: Iterable[Any], keys: Keys, name: str = "The set") -> TableSet:
    graphs = list(progress(dataset, "graphs"))
    if not graphs:
        raise GasserError(f"{name} has no graphs: add some.")
    ends = [_ends(data, place) for place, data in enumerate(graphs)]
    sizes = [_size(data, ends[place], place) for place, data in enumerate(graphs)]
    counts = [pairs.shape[1] for pairs in ends]
    first_nodes = np.cumsum(sizes) - sizes

    # In the largest graph, an attribute's length tells best whether it is the nodes', the edges' or the graph's own.
    largest = graphs[np.argmax(np.add(sizes, counts))]
    label = "y" if keys.label == "label" and "y" in largest else keys.label
    stored = Arrays(largest, keys)
    of_nodes = [key for key in stored.node_attributes() if key not in ("y", label)]
    of_edges = [key for key in stored.edge_attributes() if key != label]
    weight = "weight" if "weight" in largest.edge_attrs() else "edge_weight"
    weights = None if keys.weight is None else _stacked(graphs, weight, counts)
    graph_table = _graph_table(graphs, largest, keys)
    smiles: list[Any] = [getattr(data, "smiles", None) for data in graphs]
    return TableSet(
        name=name,
        keys=keys,
        sizes=np.array(sizes),
        ends=np.hstack(ends, dtype=np.int64, casting="unsafe") + first_nodes.repeat(counts),
        weights=None if weights is None else weights.ravel().astype(np.float32),
        node_columns=_columns(graphs, "x", of_nodes, sizes, keys),
        edge_columns=_columns(graphs, "edge_attr", of_edges, counts, keys) if keys.edge_features else None,
        labels=Arrays({"y": _label_rows(_each(graphs, label), sizes)}, keys, name).labels(len(sizes)),
        ids=ids_in(graph_table, keys.id) or None,
        graphs=graph_table,
        smiles=smiles if all(isinstance(text, str) for text in smiles) else None,
    )


def _each(graphs: list[Any], key: Any) -> list[Any]:
    return [_array(getattr(data, str(key), None)) for data in graphs]


def _array(values: Any) -> Any:
    """The values as a NumPy array, or as a SciPy one if they are sparse. None if there are none."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype in (torch.float16, torch.bfloat16) else values
        if values.layout != torch.strided:
            values = values.to_sparse_coo().coalesce()
            return scipy.sparse.csr_array((values.values().numpy(), values.indices().numpy()), values.shape)
    return None if values is None or not np.asarray(values).size else np.asarray(values)


def _ends(data: Any, place: int) -> np.ndarray:
    if hasattr(data, "node_types"):
        raise GasserError(f"Graph {place} has several kinds of node: give data.to_homogeneous() for each.")
    if not hasattr(data, "edge_attrs"):
        raise GasserError(f"Graph {place} is no Data of PyG: give all in one form.")
    ends = _array(data.edge_index)
    if ends is None and ("adj_t" in data or "adj" in data):
        raise GasserError(f"Graph {place} has an adjacency matrix: give its edges as edge_index.")
    if ends is None:
        return np.zeros((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise GasserError(f"Graph {place}: give edge_index two rows of whole node numbers.")
    return np.asarray(ends)


def _size(data: Any, ends: np.ndarray, place: int) -> int:
    is_told = any(key in data for key in ("x", "pos", "z", "num_nodes"))
    size = data.num_nodes if is_told else ends.max(initial=-1) + 1
    if not size:
        raise GasserError(f"Graph {place} has no nodes: give it x or num_nodes, or leave it out.")
    if ends.size and not 0 <= ends.min() <= ends.max() < size:
        raise GasserError(f"Graph {place} has an edge to a node that it lacks: its nodes are 0 to {size - 1}.")
    return int(size)


def _graph_table(graphs: list[Any], largest: Any, keys: Keys) -> Table:
    """A table of the graphs' ids and splits, if they have any. It has y too, so that an error can suggest it."""
    held = [key for key in (keys.id, keys.split, "y") if key in largest]
    names = [str(key) for key in held if np.size(_array(largest[key])) == 1]
    records: list[dict[str, Any]] = [{} for _ in graphs]
    for name in names:
        for record, values in zip(records, _each(graphs, name), strict=True):
            record[name] = None if values is None else values.flat[0]
    return table_of_records(records, "graph", keys)


def _columns(graphs: list[Any], key: str, others: list[str], counts: list[int], keys: Keys) -> Columns | None:
    """The columns of `key`, which is x or edge_attr. Without it, the `others` are read as a table's columns."""
    values = _stacked(graphs, key, counts)
    if values is not None:
        return ArrayColumns.typed(key, values)
    unit = "node" if key == "x" else "edge"
    attributes = {other: _stacked(graphs, other, counts, kinds="biufU") for other in others}
    table = table_of_attributes(f"The set's {unit}s", attributes)
    return None if table is None else TableColumns.of(replace(table, unit=unit), [], keys)


def _stacked(graphs: list[Any], key: str, counts: list[int], kinds: str = "biuf") -> Any:
    """The graphs' attribute `key`, with a row for each node or edge. None if none has it. `kinds` are NumPy's."""
    arrays = _each(graphs, key)
    if all(rows is None for rows in arrays):
        return None
    kept = []
    for place, (rows, count) in enumerate(zip(arrays, counts, strict=True)):
        if not count:
            continue
        if rows is None or rows.shape[:1] != (count,) or rows.dtype.kind not in kinds:
            raise GasserError(f"Graph {place} needs {count:,} rows of numbers in {key}, as the others have: add them.")
        kept.append(rows.reshape(count, -1))
        if kept[-1].shape[1] != kept[0].shape[1]:
            raise GasserError(f"Graph {place} has another width of {key} than those before it: give all the same.")
    if any(map(scipy.sparse.issparse, kept)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(rows) for rows in kept], "csr")
    return np.concatenate(kept) if kept else None


def _label_rows(labels: list[Any], sizes: list[int]) -> np.ndarray | None:
    """A word or a row of labels for each graph. One that has none gets a gap."""
    given = [(label, size) for label, size in zip(labels, sizes, strict=True) if label is not None]
    if not given:
        return None
    are_words = given[0][0].dtype.kind in "US"
    width = 1 if are_words else given[0][0].size
    of_nodes = max(sizes) > 1 and all(label.shape[:1] == (size,) for label, size in given)
    if of_nodes or any(label.size != width for label, _ in given):
        raise GasserError(
            "Each graph of a set needs one word or one row of labels in y. To predict nodes' labels, join the graphs "
            "into one, as Batch.from_data_list does."
        )
    if are_words:
        return np.array(["" if label is None else str(label.item()) for label in labels])
    return np.array([np.full(width, np.nan) if label is None else label.ravel() for label in labels], np.float64)
