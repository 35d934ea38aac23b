"""How the papers spell methods and graphs, and the figures that they published."""

import shlex
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd
import yaml

from gasser.config.keys import key_of, value_of
from gasser.support.paths import CONF

# Each shipped method's `report:` block.
_REPORTS = {path.stem: yaml.safe_load(path.read_bytes())["report"] for path in CONF.glob("method/*.yaml")}
METHODS: dict[str, str] = {method: report["name"] for method, report in _REPORTS.items()}
_OPTIONS = {
    "augmentation": {"gasser": "GASSER", "random": "Random", "span": "SPAN"},
    "encoder": {"gcn": "GCN", "sage": "GraphSAGE", "gat": "GAT", "gin": "GIN", "pyg": "PyG"},
    "attack": {"dice": "DICE", "prbcd": "PRBCD"},
    "framework": METHODS,
    "task": {},
    "probe": {},
    "batches": {},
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

# GASSER's Table 1.
_TABLE1_COLUMNS = ("nodes", "edges", "classes", "features", "homophily")
_TABLE1 = {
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
    return DATASETS.get(name, "Synthetic" if name == "synthetic" else name)


def graph_title(dataset: str, overrides: str) -> str:
    """A user's file goes by its name."""
    paths = [value_of(line) for line in shlex.split(overrides) if key_of(line) == "dataset.path"]
    return Path(paths[-1]).stem if paths else dataset_title(dataset)


def key_title(key: str) -> str:
    """Such as `Augmentation band` for augmentation.band."""
    return capitalised(key.replace(".", " ").replace("_", " "))


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def listed(words: Iterable[str], conjunction: str) -> str:
    """Such as `a, b or c`."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def value_title(key: str, value: str) -> str:
    if key in _OPTIONS:
        return _OPTIONS[key].get(value) or key_title(value)
    return dataset_title(value) if key == "dataset" else value


def in_paper_order(datasets: Iterable[str]) -> list[str]:
    present = set(datasets)
    return [name for name in DATASETS if name in present] + sorted(present - set(DATASETS))


def published_statistics(dataset: str) -> dict[str, float]:
    return dict(zip(_TABLE1_COLUMNS, _TABLE1.get(dataset, ()), strict=False))


@cache
def published(table: int) -> dict[tuple[str, str], tuple[float, float]]:
    """Accuracy and deviation by method and dataset, from the GASSER paper's Table 2 or 3."""
    rows = pd.read_csv(Path(__file__).with_name("published.csv")).query(f"table == {table}")
    rows = rows.replace({"method": {"CCA-SSG+GASSER": "GASSER"}})
    return {(row.method, row.dataset): (row.accuracy, row.std) for row in rows.itertuples()}
