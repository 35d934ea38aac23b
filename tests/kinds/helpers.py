"""Small graphs of papers, authors and venues."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

import gasser

CLASSES = 3


def library(seed=0, signal=("venue",), papers=300, first=0):
    """Edge tables and node tables. Every kind counts its ids from 0, and only the `signal` tells a paper's label."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=papers)
    ids = first + np.arange(papers)

    def partners(kind, count, each):
        others = rng.integers(count // CLASSES, size=(each, papers)) * CLASSES
        return (others + (labels if kind in signal else rng.integers(CLASSES, size=(each, papers)))).ravel()

    edges = {
        "writes": pd.DataFrame({"author": partners("author", 90, 3), "paper": np.tile(ids, 3)}).drop_duplicates(),
        "appears": pd.DataFrame({"paper": ids, "venue": partners("venue", 9, 1)}),
    }
    split = rng.choice(["train", "val", "test"], papers)
    nodes = {
        "paper": pd.DataFrame({"id": ids, "pages": rng.normal(size=papers), "label": labels, "split": split}),
        "author": pd.DataFrame({"id": np.arange(90), "age": 40 + 10 * (np.arange(90) % CLASSES) + rng.random(90)}),
    }
    return edges, nodes


def read(edges, nodes, **keys):
    return gasser.read(edges, nodes=nodes, **keys)


def written(folder, edges, nodes, suffix=""):
    """As the values of `dataset.path` and `dataset.nodes`."""
    folder.mkdir(exist_ok=True)
    for name, table in (edges | nodes).items():
        table.to_csv(folder / f"{name}{suffix}.csv", index=False)
    paths = ",".join(f"{folder / name}{suffix}.csv" for name in edges)
    tables = ", ".join(f"{kind}: {folder / kind}{suffix}.csv" for kind in nodes)
    return f"[{paths}]", f"{{{tables}}}"


def hetero_data(edges, nodes):
    data, papers = HeteroData(), nodes["paper"]
    data["author"].x = torch.tensor(nodes["author"][["age"]].to_numpy())
    data["paper"].x = torch.tensor(papers[["pages"]].to_numpy())
    data["paper"].y = torch.tensor(papers["label"].to_numpy())
    for part in ("train", "val", "test"):
        data["paper"][f"{part}_mask"] = torch.tensor((papers["split"] == part).to_numpy())
    for name, table in edges.items():
        data[table.columns[0], name, table.columns[1]].edge_index = torch.tensor(table.to_numpy().T)
    return data
