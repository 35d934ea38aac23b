"""Says how the runs of a table were split, from what they ran."""

import pandas as pd

from gasser.evaluation.names import MRR_NON_EDGES
from gasser.reports.names import dataset_title, in_paper_order
from gasser.reports.settings import typed
from gasser.results.store import Result

LEAK_NOTE = "Chameleon and Squirrel leak labels through duplicate nodes; their filtered versions do not."

_KEYS = {
    "dataset": ("splits", "folds", "train_share", "val_share", "train_per_class"),
    "task": ("val_share", "test_share", "inductive"),
}
_SHIPPED_SPLITS = {
    **dict.fromkeys(["cora", "citeseer", "pubmed"], "the public split"),
    "ms_academic": "20 train nodes a class and 500 for validation, drawn from the seed",
}
_TEN_SPLITS = {
    **dict.fromkeys(["chameleon", "squirrel", "actor"], "Geom-GCN's ten splits"),
    **dict.fromkeys(["chameleon_filtered", "squirrel_filtered"], "the file's ten splits"),
}


def of_result(result: Result) -> str:
    """The settings that decided a job's split, as overrides, however they were set."""
    settings: dict[str, object] = {}
    for group, keys in _KEYS.items():
        component = result["settings"].get(group, {})
        settings |= {f"{group}.{key}": component.get(key) for key in keys}
    if "graphs" in result["graph"]:  # a set, whose folds its settings may leave open
        settings["dataset.folds"] = None if result["graph"]["own_splits"] else result["graph"]["folds"]
        settings["split"] = result["graph"]["split"]
    if settings["dataset.folds"] and len(result["splits"]) == 1 and not settings["dataset.splits"]:
        del settings["dataset.folds"]  # they did not apply
    settings["own_splits"] = result["graph"].get("own_splits")
    return " ".join(f"{key}={str(value).replace(' ', '')}" for key, value in settings.items() if value is not None)


def protocol_notes(runs: pd.DataFrame) -> list[str]:
    graphs_by_split: dict[str, list[str]] = {}
    held_out_shares = []
    order = in_paper_order(runs["graph"])
    different = runs[["graph", "dataset", "task", "overrides", "protocol"]].drop_duplicates().itertuples(index=False)
    for graph, dataset, task, overrides, protocol in sorted(different, key=lambda run: order.index(run.graph)):
        settings = {key: value for key, value in typed(protocol or overrides).items() if value}
        if task == "links":
            held_out_shares.append(_held_out_edges(settings))
            continue
        split = _split(dataset, settings)
        if "dataset.train_per_class" in settings and task != "cluster":
            split += f", keeping {settings['dataset.train_per_class']} train nodes a class"
        if settings.get("task.inductive") == "true":
            split += ", inductive"
        graphs_by_split.setdefault(split, []).append(dataset_title(graph))
    parts = [f"{', '.join(dict.fromkeys(graphs))}: {split}" for split, graphs in graphs_by_split.items()]
    notes = [f"Splits. {'; '.join(parts)}."] if parts else []
    if held_out_shares:
        notes.append(
            f"For links, {', or '.join(dict.fromkeys(held_out_shares))} of the edges are held out, each with as many "
            f"non-edges. MRR ranks an edge among {MRR_NON_EDGES} non-edges."
        )
    if parts and {"chameleon", "squirrel"} & set(order):
        notes.append(LEAK_NOTE)
    return notes


def _held_out_edges(settings: dict[str, str]) -> str:
    val = float(settings.get("task.val_share", 0.05))
    test = float(settings.get("task.test_share", 0.1))
    return f"{100 * val:g}% and {100 * test:g}%"


def _split(dataset: str, settings: dict[str, str]) -> str:
    if dataset in _TEN_SPLITS:
        return _some_of(_TEN_SPLITS[dataset], settings)
    if settings.get("split") == "scaffold":
        return "80:10:10 by scaffold"
    count = int(settings.get("own_splits", 0))
    if count and dataset not in _SHIPPED_SPLITS:
        return "its own split" if count == 1 else _some_of(f"its own {count} splits", settings)
    if "dataset.folds" in settings:
        return _some_of(f"{settings['dataset.folds']} stratified folds drawn from the seed", settings)
    if dataset in _SHIPPED_SPLITS:
        return _SHIPPED_SPLITS[dataset]
    train = 100 * float(settings.get("dataset.train_share", 0.1))
    val = 100 * float(settings.get("dataset.val_share", 0.1))
    drawn = f"a stratified {train:g}:{val:g}:{100 - train - val:g} split drawn from the seed"
    known_to_be_drawn = "own_splits" in settings or dataset in ("computers", "photo")
    return drawn if known_to_be_drawn else "its own split, or a stratified one drawn from the seed"


def _some_of(splits: str, settings: dict[str, str]) -> str:
    if "dataset.splits" not in settings:
        return f"the mean of {splits}"
    return f"only {settings['dataset.splits']} of {splits}"
