"""One small set of graphs, in each of the forms that a user may give it."""

import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import gasser

FORMS = ("pyg", "networkx", "tables", "tu", "smiles")
ELEMENTS = ("C", "N", "S")


def chains(count=60, signal=True, seed=0):
    """Chains and rings of three elements. With `signal`, the label says which are rings."""
    rng = np.random.default_rng(seed)
    graphs = []
    for place in range(count):
        size, is_ring = int(rng.integers(4, 10)), place % 2
        graph = nx.cycle_graph(size) if is_ring else nx.path_graph(size)
        nx.set_node_attributes(graph, dict(enumerate(rng.choice(ELEMENTS, size).tolist())), "element")
        graph.graph["label"] = is_ring if signal else int(rng.integers(2))
        graphs.append(graph)
    return graphs


def as_data(graph):
    places = {node: place for place, node in enumerate(graph)}
    pairs = [(places[source], places[target]) for source, target in graph.to_directed().edges]
    codes = [[ord(element)] for _, element in graph.nodes(data="element")]
    edge_index = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T
    return Data(torch.tensor(codes), edge_index, y=torch.tensor([graph.graph["label"]]))


def as_tables(graphs):
    """Of edges, nodes and graphs."""
    edges, nodes = [], []
    for place, graph in enumerate(graphs):
        edges += [(f"g{place}", *pair) for pair in graph.edges]
        nodes += [(f"g{place}", *node) for node in graph.nodes(data="element")]
    labels = [(f"g{place}", graph.graph["label"]) for place, graph in enumerate(graphs)]
    return (
        pd.DataFrame(edges, columns=["molecule", "source", "target"]),
        pd.DataFrame(nodes, columns=["molecule", "id", "element"]),
        pd.DataFrame(labels, columns=["molecule", "label"]),
    )


def write_tu(graphs, folder, name="TOY"):
    folder.mkdir(parents=True, exist_ok=True)
    union = nx.disjoint_union_all(graphs)
    parts = {
        "A": [f"{source + 1}, {target + 1}" for source, target in union.to_directed().edges],
        "graph_indicator": [place + 1 for place, graph in enumerate(graphs) for _ in graph],
        "graph_labels": [graph.graph["label"] for graph in graphs],
        "node_labels": [ord(element) for _, element in union.nodes(data="element")],
    }
    for part, rows in parts.items():
        (folder / f"{name}_{part}.txt").write_text("".join(f"{row}\n" for row in rows))
    return folder


def as_smiles(graph):
    from rdkit import Chem

    molecule = Chem.RWMol()
    places = {node: molecule.AddAtom(Chem.Atom(element)) for node, element in graph.nodes(data="element")}
    for source, target in graph.edges:
        molecule.AddBond(places[source], places[target], Chem.BondType.SINGLE)
    return Chem.MolToSmiles(molecule, canonical=False)


def in_form(form, graphs, folder):
    """What a model of this form takes later on, as it is."""
    if form == "networkx":
        return graphs
    if form == "pyg":
        return list(map(as_data, graphs))
    if form == "tu":
        return write_tu(graphs, folder)
    return pd.DataFrame({"smiles": map(as_smiles, graphs), "label": [graph.graph["label"] for graph in graphs]})


def read(form, graphs, folder, **keys):
    if form == "tables":
        edges, nodes, table = as_tables(graphs)
        return gasser.read(edges, nodes=nodes, graphs=table, graph="molecule", **keys)
    if form == "smiles":
        keys = {"smiles": "smiles", "scaffolds": False} | keys
    return gasser.read(in_form(form, graphs, folder), **keys)
