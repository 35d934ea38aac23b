"""Reads a PyTorch Geometric dataset, or a list of `Data` objects, as a set of graphs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # SciPy imports its submodules lazily.
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.reading.arrays import Arrays
from gasser.reading.edge_columns import table_of_attributes
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns, Columns
from gasser.reading.sets.networks import table_of_records
from gasser.reading.sets.tables import TableColumns, TableSet, read_graph_ids
from gasser.reading.sets.union import parse_labels
from gasser.reading.table import Table
from gasser.support.progress import progress


def read_pyg_dataset(dataset: Iterable[Any], keys: Keys, name: str = "The set") -> TableSet:
    graphs = list(progress(dataset, "graphs"))
    if not graphs:
        raise GasserError(f"{name} has no graphs: add some.")
    edge_indices = [_edge_index(data, index) for index, data in enumerate(graphs)]
    node_counts = [_num_nodes(data, edge_indices[index], index) for index, data in enumerate(graphs)]
    edge_counts = [edge_index.shape[1] for edge_index in edge_indices]

    # An attribute's length shows whether it is per node, per edge or per graph. The largest graph is least ambiguous.
    largest = graphs[np.argmax(np.add(node_counts, edge_counts))]
    is_default_label = keys.label == Keys().label
    label_key = "y" if is_default_label and "y" in largest else keys.label  # PyG calls the label y
    largest_arrays = Arrays(largest, keys)
    node_attrs = [key for key in largest_arrays.node_attributes() if key not in ("y", label_key)]
    edge_attrs = [key for key in largest_arrays.edge_attributes() if key != label_key]
    weight_key = "weight" if "weight" in largest.edge_attrs() else "edge_weight"
    weights = None if keys.weight is None else _stack_attribute(graphs, weight_key, edge_counts)
    graph_table = _graph_table(graphs, largest, keys)
    return TableSet(
        name=name,
        keys=keys,
        sizes=np.array(node_counts),
        edge_index=_union_edge_index(edge_indices, node_counts),
        weights=None if weights is None else weights.ravel().astype(np.float32),
        node_columns=_read_columns(graphs, "x", node_attrs, node_counts, keys),
        edge_columns=_read_columns(graphs, "edge_attr", edge_attrs, edge_counts, keys) if keys.edge_features else None,
        labels=parse_labels(_stack_labels(graphs, label_key, node_counts), len(graphs), keys, name),
        ids=read_graph_ids(graph_table, keys.id) or None,
        graphs=graph_table,
        smiles=_smiles_of(graphs),
    )


def _union_edge_index(edge_indices: list[np.ndarray], node_counts: list[int]) -> np.ndarray:
    node_offsets = np.cumsum(node_counts) - node_counts
    edge_counts = [edge_index.shape[1] for edge_index in edge_indices]
    return np.hstack(edge_indices, dtype=np.int64, casting="unsafe") + node_offsets.repeat(edge_counts)


def _smiles_of(graphs: list[Any]) -> list[str] | None:
    smiles: list[Any] = [getattr(data, "smiles", None) for data in graphs]
    return smiles if all(isinstance(text, str) for text in smiles) else None


def _attribute_per_graph(graphs: list[Any], key: Any) -> list[Any]:
    return [_to_array(getattr(data, str(key), None)) for data in graphs]


def _to_array(values: Any) -> Any:
    """Converts to a NumPy array, or a sparse tensor to a SciPy one. Returns None for absent or empty values."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.float() if values.dtype in (torch.float16, torch.bfloat16) else values
        if values.layout != torch.strided:
            values = values.to_sparse_coo().coalesce()
            return scipy.sparse.csr_array((values.values().numpy(), values.indices().numpy()), values.shape)
    if values is None:
        return None
    array = np.asarray(values)
    return array if array.size else None


def _edge_index(data: Any, graph_index: int) -> np.ndarray:
    if hasattr(data, "node_types"):
        raise GasserError(f"Graph {graph_index} has several kinds of node: give data.to_homogeneous() for each.")
    if not hasattr(data, "edge_attrs"):
        raise GasserError(f"Graph {graph_index} is no Data of PyG: give all in one form.")
    edge_index = _to_array(data.edge_index)
    if edge_index is None and ("adj_t" in data or "adj" in data):
        raise GasserError(f"Graph {graph_index} has an adjacency matrix: give its edges as edge_index.")
    if edge_index is None:
        return np.zeros((2, 0), np.int64)
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype.kind not in "iu":
        raise GasserError(f"Graph {graph_index}: give edge_index two rows of whole node numbers.")
    return np.asarray(edge_index)


def _num_nodes(data: Any, edge_index: np.ndarray, graph_index: int) -> int:
    has_node_count = any(key in data for key in ("x", "pos", "z", "num_nodes"))
    size = data.num_nodes if has_node_count else edge_index.max(initial=-1) + 1
    if not size:
        raise GasserError(f"Graph {graph_index} has no nodes: give it x or num_nodes, or leave it out.")
    if edge_index.size and not 0 <= edge_index.min() <= edge_index.max() < size:
        raise GasserError(f"Graph {graph_index} has an edge to a node that it lacks: its nodes are 0 to {size - 1}.")
    return int(size)


def _graph_table(graphs: list[Any], largest: Any, keys: Keys) -> Table:
    """A table of the graphs' scalar `id`, `split` and `y`. The error for a wrong `dataset.label` can then list `y`."""
    present = [key for key in (keys.id, keys.split, "y") if key in largest]
    names = [str(key) for key in present if np.size(_to_array(largest[key])) == 1]
    records: list[dict[str, Any]] = [{} for _ in graphs]
    for name in names:
        for record, values in zip(records, _attribute_per_graph(graphs, name), strict=True):
            record[name] = None if values is None else values.flat[0]
    return table_of_records(records, "graph", keys)


def _read_columns(
    graphs: list[Any], array_name: str, other_names: list[str], row_counts: list[int], keys: Keys
) -> Columns | None:
    """Reads `array_name`, "x" or "edge_attr". If the graphs lack it, reads `other_names` as a table's columns."""
    values = _stack_attribute(graphs, array_name, row_counts)
    if values is not None:
        return ArrayColumns.with_inferred_types(array_name, values)
    unit = "node" if array_name == "x" else "edge"
    attributes = {name: _stack_attribute(graphs, name, row_counts, dtype_kinds="biufU") for name in other_names}
    table = table_of_attributes(f"The set's {unit}s", attributes)
    return None if table is None else TableColumns.of(replace(table, unit=unit), excluded=[], keys=keys)


def _stack_attribute(graphs: list[Any], key: str, row_counts: list[int], dtype_kinds: str = "biuf") -> Any:
    """Concatenates the attribute `key` over the graphs, with one row per node or edge. None if no graph has it.

    `dtype_kinds` are the allowed values of NumPy's `dtype.kind`: bool, int, unsigned, float, and U for strings.
    """
    arrays = _attribute_per_graph(graphs, key)
    if all(rows is None for rows in arrays):
        return None
    blocks = []
    for index, (rows, count) in enumerate(zip(arrays, row_counts, strict=True)):
        if not count:
            continue
        if rows is None or rows.shape[:1] != (count,) or rows.dtype.kind not in dtype_kinds:
            raise GasserError(f"Graph {index} needs {count:,} rows of numbers in {key}, as the others have: add them.")
        blocks.append(rows.reshape(count, -1))
        if blocks[-1].shape[1] != blocks[0].shape[1]:
            raise GasserError(f"Graph {index} has another width of {key} than those before it: give all the same.")
    if any(map(scipy.sparse.issparse, blocks)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(rows) for rows in blocks], "csr")
    return np.concatenate(blocks) if blocks else None


def _stack_labels(graphs: list[Any], key: Any, node_counts: list[int]) -> np.ndarray | None:
    """The graphs' labels, as (g,) strings or (g, width) numbers. An unlabelled graph gets "" or NaN."""
    labels = _attribute_per_graph(graphs, key)
    labelled = [(label, size) for label, size in zip(labels, node_counts, strict=True) if label is not None]
    if not labelled:
        return None
    first_label, _ = labelled[0]
    is_text = first_label.dtype.kind in "US"
    width = 1 if is_text else first_label.size
    is_per_node = max(node_counts) > 1 and all(label.shape[:1] == (size,) for label, size in labelled)
    if is_per_node or any(label.size != width for label, _ in labelled):
        raise GasserError(
            "Each graph of a set needs one word or one row of labels in y. To predict nodes' labels, join the graphs "
            "into one, as Batch.from_data_list does."
        )
    if is_text:
        return np.array(["" if label is None else str(label.item()) for label in labels])
    return np.array([np.full(width, np.nan) if label is None else label.ravel() for label in labels], np.float64)
