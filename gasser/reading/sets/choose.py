"""Whether the input is a set of graphs, and the reader for it. Most of those are slow to import."""

import sys
from dataclasses import replace
from typing import Any

from gasser.errors import GasserError
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, path_of
from gasser.reading.sets.tu import read_tu, tu_files
from gasser.reading.sets.union import GraphSet


def read_set(given: Any, nodes: Any, graphs: Any, keys: Keys, expected: bool = False) -> GraphSet | None:
    """Reads a set, and gives None for one graph. Where a set is `expected`, one graph in memory is a set of one."""
    path = path_of(given)
    suffix = path.suffix.lower() if path else ""
    if suffix == ".smi" and keys.smiles is None:
        keys = replace(keys, smiles=0)
    if suffix in (".pt", ".pth"):  # torch.save may have stored a list of graphs
        from gasser.reading.formats.choose import loaded

        given = loaded(path, Wanted.edges(keys), keys)
    objects = graphs_in(given, expected)
    files = tu_files(path) if path else {}
    is_set = objects is not None or bool(files) or keys.smiles is not None
    of_one_graph = [name for name in ("time", "bipartite", "relation", "ends", "kind", "paths") if getattr(keys, name)]
    if (is_set or keys.graph is not None) and of_one_graph:
        raise GasserError(f"dataset.{of_one_graph[0]} describes one graph, and this is a set: leave it out.")
    if keys.graph is not None and not is_set:
        from gasser.reading.sets.edge_table import read_edge_table

        return read_edge_table(given, nodes, graphs, keys)
    if graphs is not None or (is_set and nodes is not None):
        key = "nodes" if graphs is None else "graphs"
        raise GasserError(f"dataset.{key} goes with an edge table: name its column of graphs with dataset.graph.")
    if files:
        return read_tu(files, keys)
    if objects is not None and _is_a(objects[0], "networkx", "Graph"):
        from gasser.reading.sets.networks import read_networks

        return read_networks(objects, keys)
    if objects is not None:
        from gasser.reading.sets.pyg import read_data

        return read_data(objects, keys)
    if keys.smiles is not None:
        from gasser.reading.sets.molecules import read_molecules

        return read_molecules(given, keys)
    if expected:
        raise GasserError(
            "The model was trained on a set of graphs: give a list of them, a TUDataset folder, or a table with "
            "dataset.graph or dataset.smiles."
        )
    return None


def graphs_in(given: Any, expected: bool) -> Any:
    """The graphs of a set in memory, or None."""
    if _is_a(given, "torch_geometric.data", "Batch"):  # with a label for each node, it is one graph
        labelled = given.y is not None and len(given.y) == given.num_graphs
        return given.to_data_list() if expected or labelled else None
    if _is_graph(given):
        return [given] if expected else None
    is_listed = isinstance(given, list | tuple) or _is_a(given, "torch.utils.data", "Dataset")
    if not (is_listed and len(given) and _is_graph(given[0])):
        return None
    is_dataset_of_one = len(given) == 1 and not isinstance(given, list | tuple)  # such as Cora
    return given if expected or not is_dataset_of_one else None


def _is_graph(thing: Any) -> bool:
    return _is_a(thing, "networkx", "Graph") or _is_a(thing, "torch_geometric.data.data", "BaseData")


def _is_a(thing: Any, module: str, name: str) -> bool:
    """Like `isinstance`, without importing the class's library."""
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], name))
