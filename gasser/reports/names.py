"""How the papers spell methods and graphs, and the figures that they published."""

from functools import cache
from pathlib import Path

import pandas as pd

METHODS = {
    "mlp": "MLP",
    "gcn": "GCN",
    "dgi": "DGI",
    "mvgrl": "MVGRL",
    "grace": "GRACE",
    "bgrl": "BGRL",
    "cca_ssg": "CCA-SSG",
    "af_gcl": "AF-GCL",
    "gca": "GCA",
    "gcl_span": "GCL-SPAN",
    "gasser": "GASSER",
    "grace_gasser": "GRACE+GASSER",
    "mvgrl_gasser": "MVGRL+GASSER",
    "cca_ssg_gasser": "GASSER",
    "random": "Random views",
    "untrained": "Untrained",
    "gcn_star": "GCN*",
    "mcgl": "MCGL",
    "recipe": "Recipe",
    "recipe_random": "Recipe, random views",
    "recipe_untrained": "Recipe, untrained",
    "tuned_recipe": "Tuned recipe",
    "tuned_recipe_random": "Tuned recipe, random views",
    "tuned_recipe_untrained": "Tuned recipe, untrained",
}
DATASETS = {
    "cora": "Cora",
    "citeseer": "CiteSeer",
    "pubmed": "PubMed",
    "computers": "Computers",
    "photo": "Photo",
    "ms_academic": "MS Academic",
    "chameleon": "Chameleon",
    "squirrel": "Squirrel",
    "actor": "Actor",
    "chameleon_filtered": "Chameleon, filtered",
    "squirrel_filtered": "Squirrel, filtered",
}
HOMOPHILIC = ("cora", "citeseer", "pubmed", "computers", "photo")
HETEROPHILIC = ("chameleon", "squirrel", "actor")

_PROTOCOLS = {
    "the public split": ("cora", "citeseer", "pubmed"),
    "a stratified 1:1:8 split drawn from the seed": ("computers", "photo"),
    "20 train nodes a class and 500 for validation, drawn from the seed": ("ms_academic",),
    "the mean of Geom-GCN's ten splits": HETEROPHILIC,
    "the mean of the file's ten splits": ("chameleon_filtered", "squirrel_filtered"),
}

# GASSER's Table 1: nodes, edges, classes, features, homophily.
PUBLISHED_STATISTICS = {
    "cora": (2708, 5429, 7, 1433, 0.81),
    "citeseer": (3327, 4732, 6, 3703, 0.74),
    "pubmed": (19717, 44338, 3, 500, 0.80),
    "computers": (13752, 491722, 10, 767, 0.78),
    "photo": (7650, 238162, 8, 745, 0.83),
    "chameleon": (2277, 36101, 5, 2325, 0.23),
    "squirrel": (5201, 217073, 5, 2089, 0.22),
    "actor": (7600, 33544, 5, 931, 0.22),
}


def dataset_title(name: str) -> str:
    return DATASETS.get(name, name)


def in_paper_order(datasets: "pd.Series | list[str]") -> list[str]:
    present = set(datasets)
    return [name for name in DATASETS if name in present] + sorted(present - set(DATASETS))


def protocol_notes(datasets: "pd.Series | list[str]") -> list[str]:
    present = set(datasets)
    parts = [
        f"{', '.join(DATASETS[name] for name in names if name in present)}: {protocol}"
        for protocol, names in _PROTOCOLS.items()
        if present & set(names)
    ]
    if present - set(DATASETS):
        parts.append("other graphs: their own splits, or a stratified one drawn from the seed")
    notes = [f"Splits, unless a row sets dataset.splits. {'; '.join(parts)}."]
    if present & {"chameleon", "squirrel"}:
        notes.append("Chameleon and Squirrel leak labels through duplicate nodes; their filtered versions do not.")
    return notes


@cache
def published(table: int) -> dict[tuple[str, str], tuple[float, float]]:
    """Accuracy and deviation by method and dataset, from the GASSER paper's Table 2 or 3."""
    rows = pd.read_csv(Path(__file__).with_name("published.csv")).query(f"table == {table}")
    methods = rows["method"].replace("CCA-SSG+GASSER", "GASSER")
    return dict(
        zip(zip(methods, rows["dataset"], strict=True), zip(rows["accuracy"], rows["std"], strict=True), strict=True)
    )
