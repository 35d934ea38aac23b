"""Gathers what is stored below an output root into one row for each run."""

import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of, value_of
from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.jobs.receipts import NO_EFFECT, Receipt, read_receipts, searched
from gasser.reports import protocols
from gasser.reports.names import METHODS
from gasser.results import migration
from gasser.results.store import ANALYSIS, RESULT, Result, read_result
from gasser.support.files import digest

COLUMNS = [
    *("experiment", "method", "dataset", "seed", "val_accuracy", "test_accuracy", "schedule", "seconds", "overrides"),
    *("framework", "augmentation", "attack", "budget", "noise_rate", "tuned", "metric", "val_score", "test_score"),
    *("series", "hardware", "launch"),
]
# `rest` is equal for runs that differ in nothing but their seed and their kind of view. `ignored` holds the overrides
# that the run's method has no use for, and `protocol` the settings that decided its split. An ignored override is also
# among the `overrides` if it is part of the job's id.
_OPTIONAL = ["task", "encoder", "control", "rest", "ignored", "protocol"]
_SCORES = [f"{part}_{metric}" for metric in TITLES for part in ("val", "test")]
_NUMERIC = ["seed", "seconds", "budget", "noise_rate", "val_score", "test_score", *_SCORES]
_ALL_COLUMNS = list(dict.fromkeys([*COLUMNS, *_OPTIONAL, *_SCORES]))
SHARED_RATES = ("drop", "add", "mask", "refresh")

# These do not change what a run computes.
_HOUSEKEEPING = {
    *("output_root", "data_root", "logger", "hydra", "force", "save", "train", "analysis"),
    *("checkpoint_seconds", "encoder_cache_gb", "max_jobs", "report"),
}
_SEARCHED_GROUPS = ("framework.", "encoder.", "augmentation.")
_ARITHMETIC = {"device", "threads", "cuda_graphs"}


@dataclass
class StoredResults:
    """`runs` is in the order of launching. `series` is equal for runs that may be averaged."""

    runs: pd.DataFrame
    analyses: list[Result] = field(default_factory=list)
    jobs: dict[Path, Result] = field(default_factory=dict)  # by folder, the latest last
    names: dict[str, str] = field(default_factory=METHODS.copy)  # of the methods, by their files


def read_stored(source: Path) -> StoredResults:
    """From an output root, or from the runs.csv of an earlier report."""
    if source.is_file():
        return StoredResults(_read_runs(source))
    if not source.is_dir():
        raise GasserError(f"{source} does not exist: give the output_root of your jobs, such as outputs.")
    names = dict(METHODS)
    rows = []
    jobs: dict[Path, Result] = {}
    analyses: dict[Path, Result] = {}
    for folder, record, receipt, launch in _in_launch_order(source):
        is_analysis = "data" in record
        records = analyses if is_analysis else jobs
        records.pop(folder, None)  # so that it moves to the end
        records[folder] = record
        if is_analysis:
            continue
        if receipt.method and receipt.name:
            names[receipt.method] = receipt.name
        if record["metrics"]:
            rows.append(_row(record, receipt, launch))
    if not jobs and not analyses:
        raise GasserError(f"{source} holds no results: run `python train.py` first, or give its output_root.")
    runs = pd.DataFrame(rows, columns=_ALL_COLUMNS)
    runs["control"] = runs["control"].map(lambda name: names.get(name, name))
    return StoredResults(runs, list(analyses.values()), jobs, names)


def _in_launch_order(root: Path) -> Iterator[tuple[Path, Result, Receipt, str]]:
    """Each use of a stored record: its folder, the record, the receipt, and the launch's name if it was a sweep."""
    paths = [*sorted(root.rglob(RESULT)), *sorted(root.rglob(ANALYSIS))]
    records = {path.parent: _readable(path) for path in paths}
    without_receipt = {folder: record for folder, record in records.items() if record}
    launches = {path.parent for path in root.rglob("launches/*/receipts")}
    for launch in sorted(launches, key=lambda path: path.name):
        for receipt in read_receipts(launch):
            folder = launch.parent.parent / str(receipt.folder)
            record = records.get(folder)
            if record and receipt.status != "failed":
                without_receipt.pop(folder, None)
                yield folder, record, receipt, launch.name if receipt.sweep else ""
    for folder, record in without_receipt.items():
        yield folder, record, Receipt(record["overrides"]), ""


def _readable(path: Path) -> Result | None:
    try:
        return read_result(path)
    except GasserError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return None


def _row(result: Result, receipt: Receipt, launch: str) -> dict[str, Any]:
    choices, metrics, settings = result["choices"], result["metrics"], result["settings"]
    overrides, ignored = _overrides(result, receipt)
    metric = result["metric"]
    # Where a search's winner is the default, one job serves as both the tuned and the untuned run.
    tuned = searched(result["config"]["presets"]) if receipt.tuned is None else receipt.tuned
    rates = {name: settings["augmentation"].get(name) for name in SHARED_RATES}
    return {
        "experiment": receipt.experiment or "",
        "method": receipt.name or "",
        "dataset": choices["dataset"],
        "seed": result["config"]["seed"],
        # The same job may also have been asked for by its number of epochs, and it is short either way.
        "schedule": "short" if receipt.shortened else result["schedule"],
        "seconds": round(sum(result["seconds"].values()), 2),
        "overrides": overrides,
        "framework": choices["framework"],
        "augmentation": choices["augmentation"],
        "attack": choices["attack"],
        "budget": settings["attack"].get("budget"),
        "noise_rate": result["attack"].get("noise_rate"),
        "tuned": tuned and _as_searched(overrides),
        "metric": metric,
        "val_score": metrics.get(f"val_{metric}"),
        "test_score": metrics.get(f"test_{metric}"),
        "series": result["series"],
        "hardware": result["environment"]["hardware"],
        "launch": launch,
        "task": choices["task"],
        "encoder": choices["encoder"],
        "control": receipt.control or "",
        "rest": digest(settings | {"augmentation": rates}, result["graph"]["fingerprint"]),
        "ignored": ignored,
        "protocol": protocols.of_result(result),
    } | metrics


def _overrides(result: Result, receipt: Receipt) -> tuple[str, str]:
    """The columns `overrides` and `ignored`."""
    settings = result["settings"]
    dropped_keys = [f"{group}.{name}" for group in settings for name in _ignored(result["config"].get(group))]
    warned_keys = [warning.partition(NO_EFFECT)[0] for warning in result.get("warnings", [])]
    overrides, ignored = [], []
    for line in receipt.overrides:
        if group_of(line) in _HOUSEKEEPING:
            continue
        if key_of(line) not in dropped_keys:
            overrides.append(line)
            if key_of(line) in warned_keys:
                ignored.append(line)
        elif group_of(line) not in PROBLEM_GROUPS:
            ignored.append(line)
    folds = settings["dataset"].get("folds")
    if folds == len(result["splits"]) and "dataset.folds" not in map(key_of, overrides):
        overrides.append(f"dataset.folds={folds}")  # a method's own choice of split sets its scores apart too
    return shlex.join(overrides), shlex.join(ignored)


def _as_searched(overrides: str) -> bool:
    """A search's winner is no longer one once any setting of the method has changed."""
    return not any(key.startswith(_SEARCHED_GROUPS) for key in settings_of(overrides))


def _ignored(component: object) -> list[str]:
    return component.get("_ignored_", []) if isinstance(component, dict) else []


def _read_runs(path: Path) -> pd.DataFrame:
    try:
        runs = migration.runs(pd.read_csv(path, dtype=str, keep_default_na=False))
        optional = runs.reindex(columns=_ALL_COLUMNS[len(COLUMNS) :], fill_value="")
        runs = runs[COLUMNS].join(optional)
        tuned = (runs["tuned"] == "True") & runs["overrides"].map(_as_searched).astype(bool)
        return runs.assign(**{name: pd.to_numeric(runs[name]) for name in _NUMERIC}, tuned=tuned)
    except (KeyError, ValueError) as error:
        raise GasserError(f"{path} is not a runs.csv that gasser-report wrote: give one, or an output root.") from error


def filled(runs: pd.DataFrame) -> pd.DataFrame:
    """Without the columns of the metrics that no run has."""
    return runs.drop(columns=[name for name in _SCORES if name not in COLUMNS and runs[name].isna().all()])


def settings_of(overrides: str) -> dict[str, str]:
    """A run's overrides by key, without its seed and its hardware."""
    settings = {key_of(line): value_of(line) for line in shlex.split(overrides)}
    return {key: value for key, value in settings.items() if key not in {"seed", *_ARITHMETIC}}


def as_typed(runs: pd.DataFrame) -> pd.DataFrame:
    """With the overrides that a method ignored, so that it stands beside the methods that took them."""
    return runs.assign(overrides=(runs["overrides"] + " " + runs["ignored"]).str.strip())


def keys_of(runs: pd.DataFrame, column: str = "overrides") -> set[str]:
    """Every key that any of the runs has in that column."""
    return {key for overrides in runs[column].unique() for key in settings_of(overrides)}


def as_overrides(settings: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def settings_without(overrides: str, *displayed: str) -> dict[str, str]:
    """A run's settings, apart from the keys that a table or a figure displays by itself."""
    left_out = {"dataset", "method", "schedule", *displayed}
    return {key: value for key, value in sorted(settings_of(overrides).items()) if key not in left_out}


def other_settings(runs: pd.DataFrame, *displayed: str) -> pd.Series:
    """Each run's `settings_without` those keys, as text."""
    return runs["overrides"].map(lambda overrides: as_overrides(settings_without(overrides, *displayed))).astype(str)


def shared_notes(subject: str, shared: dict[str, str], runs: pd.DataFrame) -> list[str]:
    """States the settings that all the runs were given, but claims none for a run on which it had no effect."""
    ignored = keys_of(runs, "ignored")
    effective = {key: value for key, value in shared.items() if key not in ignored}
    partly_effective = {key: value for key, value in shared.items() if key in ignored}
    notes = []
    if effective:
        notes.append(f"{subject}: {as_overrides(effective)}")
    if partly_effective:
        notes.append(f"No effect on some or all of the runs: {as_overrides(partly_effective)}")
    return notes
