"""Describes the train, validation and test splits of a table's runs, for the notes below it."""

import pandas as pd

from gasser.evaluation.names import MRR_NON_EDGES
from gasser.reports.names import dataset_title, in_paper_order
from gasser.reports.settings import parse_overrides
from gasser.results.store import Result

LEAK_NOTE = "Chameleon and Squirrel leak labels through duplicate nodes; their filtered versions do not."

_SPLIT_KEYS = {
    "dataset": ("splits", "folds", "train_share", "val_share", "train_per_class"),
    "task": ("val_share", "test_share", "inductive"),
}
_STANDARD_SPLITS = {
    **dict.fromkeys(["cora", "citeseer", "pubmed"], "the public split"),
    "ms_academic": "20 train nodes a class and 500 for validation, drawn from the seed",
}
_TEN_SPLITS = {
    **dict.fromkeys(["chameleon", "squirrel", "actor"], "Geom-GCN's ten splits"),
    **dict.fromkeys(["chameleon_filtered", "squirrel_filtered"], "the file's ten splits"),
}


def of_result(result: Result) -> str:
    """The settings that decided a job's split, as `key=value` text. It fills the column `protocol` of runs.csv."""
    settings: dict[str, object] = {}
    for group, keys in _SPLIT_KEYS.items():
        component = result["settings"].get(group, {})
        settings |= {f"{group}.{key}": component.get(key) for key in keys}
    if "graphs" in result["graph"]:  # a set of graphs, whose result records the folds that were used
        settings["dataset.folds"] = None if result["graph"]["own_splits"] else result["graph"]["folds"]
        settings["split"] = result["graph"]["split"]
    if settings["dataset.folds"] and len(result["splits"]) == 1 and not settings["dataset.splits"]:
        del settings["dataset.folds"]  # the job used a single split, not folds
    settings["own_splits"] = result["graph"].get("own_splits")
    return " ".join(f"{key}={str(value).replace(' ', '')}" for key, value in settings.items() if value is not None)


def protocol_notes(runs: pd.DataFrame) -> list[str]:
    graphs_by_split: dict[str, list[str]] = {}
    held_out_shares = []
    graph_order = in_paper_order(runs["graph"])
    distinct_runs = runs[["graph", "dataset", "task", "overrides", "protocol"]].drop_duplicates()
    ordered_runs = sorted(distinct_runs.itertuples(index=False), key=lambda run: graph_order.index(run.graph))
    for graph, dataset, task, overrides, protocol in ordered_runs:
        settings = {key: value for key, value in parse_overrides(protocol or overrides).items() if value}
        if task == "links":
            held_out_shares.append(_held_out_percentages(settings))
            continue
        split = _describe_split(dataset, settings)
        if "dataset.train_per_class" in settings and task != "cluster":
            split += f", keeping {settings['dataset.train_per_class']} train nodes a class"
        if settings.get("task.inductive") == "true":
            split += ", inductive"
        graphs_by_split.setdefault(split, []).append(dataset_title(graph))
    descriptions = [f"{', '.join(dict.fromkeys(graphs))}: {split}" for split, graphs in graphs_by_split.items()]
    notes = [f"Splits. {'; '.join(descriptions)}."] if descriptions else []
    if held_out_shares:
        notes.append(
            f"For links, {', or '.join(dict.fromkeys(held_out_shares))} of the edges are held out, each with as many "
            f"non-edges. MRR ranks an edge among {MRR_NON_EDGES} non-edges."
        )
    if descriptions and {"chameleon", "squirrel"} & set(graph_order):
        notes.append(LEAK_NOTE)
    return notes


def _held_out_percentages(settings: dict[str, str]) -> str:
    val = float(settings.get("task.val_share", 0.05))
    test = float(settings.get("task.test_share", 0.1))
    return f"{100 * val:g}% and {100 * test:g}%"


def _describe_split(dataset: str, settings: dict[str, str]) -> str:
    if dataset in _TEN_SPLITS:
        return _describe_selection(_TEN_SPLITS[dataset], settings)
    if settings.get("split") == "scaffold":
        return "80:10:10 by scaffold"
    num_own_splits = int(settings.get("own_splits", 0))  # the splits that come with the data
    if num_own_splits and dataset not in _STANDARD_SPLITS:
        if num_own_splits == 1:
            return "its own split"
        return _describe_selection(f"its own {num_own_splits} splits", settings)
    if "dataset.folds" in settings:
        return _describe_selection(f"{settings['dataset.folds']} stratified folds drawn from the seed", settings)
    if dataset in _STANDARD_SPLITS:
        return _STANDARD_SPLITS[dataset]
    train = 100 * float(settings.get("dataset.train_share", 0.1))
    val = 100 * float(settings.get("dataset.val_share", 0.1))
    random_split = f"a stratified {train:g}:{val:g}:{100 - train - val:g} split drawn from the seed"
    is_known_to_be_random = "own_splits" in settings or dataset in ("computers", "photo")
    return random_split if is_known_to_be_random else "its own split, or a stratified one drawn from the seed"


def _describe_selection(splits: str, settings: dict[str, str]) -> str:
    if "dataset.splits" not in settings:
        return f"the mean of {splits}"
    return f"only {settings['dataset.splits']} of {splits}"
