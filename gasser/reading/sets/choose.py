"""Detects whether the input is a set of graphs, and calls its reader. Readers that are slow to import load lazily."""

import sys
from dataclasses import replace
from typing import Any

from gasser.errors import GasserError
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys, path_of
from gasser.reading.sets.tu import read_tu, tu_files
from gasser.reading.sets.union import GraphSet

_SINGLE_GRAPH_KEYS = ("time", "bipartite", "relation", "ends", "kind", "paths")


def read_set(source: Any, nodes: Any, graphs: Any, keys: Keys, expects_set: bool = False) -> GraphSet | None:
    """Reads a set of graphs, or returns None if `source` is a single graph.

    `source`, `nodes` and `graphs` are the values of `dataset.path`, `dataset.nodes` and `dataset.graphs`.
    With `expects_set`, for a model that was trained on a set, a single graph in memory counts as a set of one.
    """
    path = path_of(source)
    suffix = path.suffix.lower() if path else ""
    if suffix == ".smi" and keys.smiles is None:
        keys = replace(keys, smiles=0)  # An .smi file has the SMILES in its first column.
    if suffix in (".pt", ".pth"):  # torch.save may have stored a list of graphs
        from gasser.reading.formats.choose import load_source

        source = load_source(path, TableSpec.edges(keys), keys)
    graph_list = graphs_in(source, expects_set)
    tu_paths = tu_files(path) if path else {}
    # A list of graphs, a TUDataset folder and a table of molecules need no separate table of nodes or graphs.
    is_self_contained = graph_list is not None or bool(tu_paths) or keys.smiles is not None
    is_edge_table_of_set = keys.graph is not None and not is_self_contained
    single_graph_keys = [name for name in _SINGLE_GRAPH_KEYS if getattr(keys, name)]
    if (is_self_contained or is_edge_table_of_set) and single_graph_keys:
        raise GasserError(f"dataset.{single_graph_keys[0]} describes one graph, and this is a set: leave it out.")
    if is_edge_table_of_set:
        from gasser.reading.sets.edge_table import read_edge_table

        return read_edge_table(source, nodes, graphs, keys)
    advice = "set dataset.graph to the column that holds each edge's graph"
    if graphs is not None:
        raise GasserError(f"dataset.graphs goes with an edge table: {advice}.")
    if is_self_contained and nodes is not None:
        raise GasserError(f"dataset.nodes goes with an edge table: {advice}.")
    if tu_paths:
        return read_tu(tu_paths, keys)
    if graph_list is not None and _is_instance(graph_list[0], "networkx", "Graph"):
        from gasser.reading.sets.networks import read_networks

        return read_networks(graph_list, keys)
    if graph_list is not None:
        from gasser.reading.sets.pyg import read_pyg_dataset

        return read_pyg_dataset(graph_list, keys)
    if keys.smiles is not None:
        from gasser.reading.sets.molecules import read_molecules

        return read_molecules(source, keys)
    if expects_set:
        raise GasserError(
            "The model was trained on a set of graphs: give a list of them, a TUDataset folder, or a table with "
            "dataset.graph or dataset.smiles."
        )
    return None


def graphs_in(source: Any, expects_set: bool) -> Any:
    """The sequence of graphs in a list, a torch dataset or a PyG `Batch`. None if `source` is not a set."""
    if _is_instance(source, "torch_geometric.data", "Batch"):  # A batch without graph-level labels is one graph.
        labels = getattr(source, "y", None)  # a batch of `HeteroData` may lack the attribute
        has_graph_labels = labels is not None and len(labels) == source.num_graphs
        return source.to_data_list() if expects_set or has_graph_labels else None
    if _is_graph(source):
        return [source] if expects_set else None
    is_sequence = isinstance(source, list | tuple) or _is_instance(source, "torch.utils.data", "Dataset")
    if not (is_sequence and len(source) and _is_graph(source[0])):
        return None
    is_dataset_of_one = len(source) == 1 and not isinstance(source, list | tuple)  # such as Cora
    return None if is_dataset_of_one and not expects_set else source


def _is_graph(value: Any) -> bool:
    return _is_instance(value, "networkx", "Graph") or _is_instance(value, "torch_geometric.data.data", "BaseData")


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Like `isinstance`, without importing the class's library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
