"""The display names of methods, graphs and settings, as the papers write them."""

import re
from collections.abc import Iterable
from pathlib import PurePath

import yaml

from gasser.config.composing import GROUPS
from gasser.evaluation import names as metrics
from gasser.support.paths import CONF

METHODS: dict[str, str] = {
    path.stem: yaml.safe_load(path.read_bytes())["report"]["name"] for path in CONF.glob("method/*.yaml")
}
_OPTION_TITLES = METHODS | {"random": "Random", "span": "SPAN", "sage": "GraphSAGE", "pyg": "PyG"}
_OPTION_TITLES |= {option: option.upper() for option in ("gat", "gin", "dice", "prbcd")}
_EXTENSIONS = re.compile(r"(\.\w+)?(\.(gz|bz2|xz|zip|zst))?$")  # such as .csv or .csv.gz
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
    "physics": "Physics",
    "wiki_cs": "WikiCS",
    "roman_empire": "Roman Empire",
    "amazon_ratings": "Amazon Ratings",
    "minesweeper": "Minesweeper",
    "tolokers": "Tolokers",
    "questions": "Questions",
    "mutag": "MUTAG",
    "proteins": "PROTEINS",
    "nci1": "NCI1",
    "dd": "DD",
    "imdb_binary": "IMDB-B",
    "imdb_multi": "IMDB-M",
    "reddit_binary": "REDDIT-B",
    "heco_acm": "ACM",
    "heco_dblp": "DBLP",
    "heco_aminer": "AMiner",
    "heco_freebase": "Freebase",
    "synthetic": "Synthetic",
}


def graph_name(option: str, paths: str, name: str, target: str) -> str:
    """A graph's name, from the config's `dataset`, `dataset.path`, `dataset.name` and `dataset._target_`."""
    if option == "file" and paths:
        return _name_from_files(paths)
    if option in ("pyg", "tu"):
        return name or target.rpartition(".")[2] or option
    return option


def _name_from_files(paths: str) -> str:
    """`a` for `a.csv`, and `a+b` for `[a.csv,b.csv]`. A file named `edges` takes its folder's name."""
    if paths.startswith("[") and paths.endswith("]"):
        files = [PurePath(path) for path in paths[1:-1].split(",")]
    else:
        files = [PurePath(paths)]
    stems = [_EXTENSIONS.sub("", file.name, count=1) for file in files]
    if stems == ["edges"]:
        return files[0].parent.name or "edges"
    return "+".join(stems)


def dataset_title(name: str) -> str:
    return DATASETS.get(name, name)


def key_title(key: str) -> str:
    """A key as a heading, such as `Augmentation band` for augmentation.band."""
    return "Graph" if key == "dataset" else capitalised(key.replace(".", " ").replace("_", " "))


def value_title(key: str, value: str) -> str:
    if key == "dataset":
        return dataset_title(value)
    if key == "metric":
        return metrics.title(value)
    if key in GROUPS:
        return _OPTION_TITLES.get(value) or capitalised(value.replace("_", " "))
    return value


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def join_words(words: Iterable[str], conjunction: str) -> str:
    """Joins the distinct words into a phrase such as `a, b or c`."""
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def in_paper_order(datasets: Iterable[str]) -> list[str]:
    present = set(datasets)
    return [name for name in DATASETS if name in present] + sorted(present - set(DATASETS))
