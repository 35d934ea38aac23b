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
    "cora": "the public split",
    "citeseer": "the public split",
    "pubmed": "the public split",
    "ms_academic": "20 train nodes a class and 500 for validation, drawn from the seed",
}
_TEN_SPLITS = {
    "chameleon": "Geom-GCN's ten splits",
    "squirrel": "Geom-GCN's ten splits",
    "actor": "Geom-GCN's ten splits",
    "chameleon_filtered": "the file's ten splits",
    "squirrel_filtered": "the file's ten splits",
}
_WITHOUT_PREDEFINED_SPLITS = ("computers", "photo")
# The defaults in conf/, for a run that does not record these settings.
_DEFAULT_SHARES = {"dataset.train_share": 0.1, "dataset.val_share": 0.1, "task.val_share": 0.05, "task.test_share": 0.1}


def protocol_of(result: Result) -> str:
    """The settings that decided a job's split, as `key=value` text. It fills the column `protocol` of runs.csv.

    Besides `_SPLIT_KEYS`, it has two entries that the job records about its data:
        split: How a set of graphs was split, such as `scaffold`.
        own_splits: The number of predefined splits that come with the data, perhaps 0. Older results lack it.
    """
    protocol: dict[str, object] = {}
    for group, keys in _SPLIT_KEYS.items():
        component = result["settings"].get(group, {})
        protocol |= {f"{group}.{key}": component.get(key) for key in keys}
    protocol["dataset.folds"] = _num_folds(result)  # replaces the setting, which the job may not have used
    protocol["split"] = result["graph"].get("split")
    protocol["own_splits"] = result["graph"].get("own_splits")
    return " ".join(f"{key}={str(value).replace(' ', '')}" for key, value in protocol.items() if value is not None)


def _num_folds(result: Result) -> int | None:
    """The number of folds that the job's data was cut into, or None if it was not cross-validated."""
    dataset = result["settings"].get("dataset", {})
    is_graph_set = "graphs" in result["graph"]
    if result["graph"].get("own_splits"):  # Predefined splits are used instead of folds.
        return None
    ran_one_split = len(result["splits"]) == 1
    user_chose_splits = bool(dataset.get("splits"))
    if ran_one_split and not user_chose_splits:  # Cross-validation would have run a split for each fold.
        return None
    return result["graph"]["folds"] if is_graph_set else dataset.get("folds")


def protocol_notes(runs: pd.DataFrame) -> list[str]:
    """The notes on how the nodes or graphs were split, on the held-out links, and on graphs that leak labels."""
    graphs = in_paper_order(runs["graph"])
    distinct_runs = runs[["graph", "dataset", "task", "overrides", "protocol"]].drop_duplicates().to_dict("records")
    distinct_runs.sort(key=lambda run: graphs.index(run["graph"]))
    link_runs = [run for run in distinct_runs if run["task"] == "links"]
    other_runs = [run for run in distinct_runs if run["task"] != "links"]
    notes = []
    if other_runs:
        notes.append(_splits_note(other_runs))
    if link_runs:
        notes.append(_links_note(link_runs))
    if other_runs and ("chameleon" in graphs or "squirrel" in graphs):
        notes.append(LEAK_NOTE)
    return notes


def _read_protocol(run: dict[str, str]) -> dict[str, str]:
    """Parses what `protocol_of` wrote. An older runs.csv lacks that column, so the overrides stand in for it."""
    protocol = parse_overrides(run["protocol"] or run["overrides"])
    return {key: value for key, value in protocol.items() if value != ""}


def _percentage(protocol: dict[str, str], key: str) -> float:
    return 100 * float(protocol.get(key, _DEFAULT_SHARES[key]))


def _links_note(runs: list[dict[str, str]]) -> str:
    shares = []
    for protocol in map(_read_protocol, runs):
        val, test = _percentage(protocol, "task.val_share"), _percentage(protocol, "task.test_share")
        shares.append(f"{val:g}% and {test:g}%")
    return (
        f"For links, {', or '.join(dict.fromkeys(shares))} of the edges are held out, each with as many non-edges. "
        f"MRR ranks an edge among {MRR_NON_EDGES} non-edges."
    )


def _splits_note(runs: list[dict[str, str]]) -> str:
    graphs_by_split: dict[str, list[str]] = {}
    for run in runs:
        protocol = _read_protocol(run)
        split = _describe_split(run["dataset"], protocol)
        if "dataset.train_per_class" in protocol and run["task"] != "cluster":
            split += f", keeping {protocol['dataset.train_per_class']} train nodes a class"
        if protocol.get("task.inductive") == "true":
            split += ", inductive"
        graphs_by_split.setdefault(split, []).append(dataset_title(run["graph"]))
    descriptions = [f"{', '.join(dict.fromkeys(graphs))}: {split}" for split, graphs in graphs_by_split.items()]
    return f"Splits. {'; '.join(descriptions)}."


def _describe_split(dataset: str, protocol: dict[str, str]) -> str:
    if dataset in _TEN_SPLITS:
        return _describe_selection(_TEN_SPLITS[dataset], protocol)
    if protocol.get("split") == "scaffold":
        return "80:10:10 by scaffold"
    num_predefined = int(protocol["own_splits"]) if "own_splits" in protocol else None  # None if it is unknown
    if num_predefined and dataset not in _STANDARD_SPLITS:
        if num_predefined == 1:
            return "its own split"
        return _describe_selection(f"its own {num_predefined} splits", protocol)
    if "dataset.folds" in protocol:
        return _describe_selection(f"{protocol['dataset.folds']} stratified folds drawn from the seed", protocol)
    if dataset in _STANDARD_SPLITS:
        return _STANDARD_SPLITS[dataset]
    if num_predefined is None and dataset not in _WITHOUT_PREDEFINED_SPLITS:
        return "its own split, or a stratified one drawn from the seed"
    train, val = _percentage(protocol, "dataset.train_share"), _percentage(protocol, "dataset.val_share")
    return f"a stratified {train:g}:{val:g}:{100 - train - val:g} split drawn from the seed"


def _describe_selection(all_splits: str, protocol: dict[str, str]) -> str:
    """Says which of several splits were used. The user may choose some with `dataset.splits`."""
    if "dataset.splits" not in protocol:
        return f"the mean of {all_splits}"
    return f"only {protocol['dataset.splits']} of {all_splits}"
