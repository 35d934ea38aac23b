"""Reads the results that are stored below an output root into a DataFrame with one row for each run.

A run is one use of a job by a launch, so a finished job that a later launch skips gets a second row. The job's result
holds its scores and settings. The launch's receipt holds its command, experiment and method name.
"""

import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gasser.config.composing import COMPONENTS
from gasser.config.keys import group_of, key_of
from gasser.config.report_block import ReportBlock
from gasser.config.tuning import VALIDATION_SEARCH
from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.jobs.receipts import NO_EFFECT, Receipt, read_receipts
from gasser.reports import protocols
from gasser.reports.names import METHODS, NAMING_KEYS, graph_name
from gasser.reports.settings import CURRENT, EDITED, is_number, parse_overrides, text_of
from gasser.results import migration
from gasser.results.store import ANALYSIS, RESULT, Result, folds_used, read_result

# Every runs.csv starts with these. docs/reports.md explains them.
_LEADING_COLUMNS = [
    *("experiment", "method", "dataset", "seed", "val_accuracy", "test_accuracy", "schedule", "seconds", "overrides"),
    *("framework", "augmentation", "attack", "budget", "noise_rate", "tuned", "metric", "val_score", "test_score"),
    *("series", "hardware", "launch"),
]
_OTHER_COLUMNS = [
    *("task", "encoder", "probe", "batches", "tuning", "precision", "method_file", "control", "graph", "fingerprint"),
    *("tuned_trials", "tuned_seeds", "inherits", "search", "own_files", "ignored", "protocol", "head"),
]
SCORES = [f"{part}_{metric}" for metric in TITLES for part in ("val", "test")]
_NUMERIC_COLUMNS = ["seed", "seconds", "budget", "noise_rate", "val_score", "test_score", "tuned_trials", "tuned_seeds"]
_NUMERIC_COLUMNS += SCORES
_COLUMNS = list(dict.fromkeys([*_LEADING_COLUMNS, *_OTHER_COLUMNS, *SCORES]))

# Overrides in these groups do not change what a run computes.
_OPERATIONAL_GROUPS = {
    *("output_root", "data_root", "logger", "hydra", "force", "save", "train", "analysis"),
    *("checkpoint_seconds", "encoder_cache_gb", "max_jobs", "max_tasks", "report"),
}


@dataclass
class StoredResults:
    """`runs` is in launch order. Its column `series` is equal for runs that differ only in their seed."""

    runs: pd.DataFrame
    analyses: list[Result] = field(default_factory=list)
    jobs: dict[Path, Result] = field(default_factory=dict)  # by folder, the latest last
    blocks: dict[str, ReportBlock] = field(default_factory=dict)  # by experiment, from its latest launch


def read_stored(source: Path) -> StoredResults:
    """Reads an output root, or the runs.csv of an earlier report."""
    if source.is_file():
        return StoredResults(_read_csv(source))
    if not source.is_dir():
        raise GasserError(f"{source} does not exist: give the output_root of your jobs, such as outputs.")
    run_sources = []
    records: dict[Path, Result] = {}
    latest_launches = {}
    for folder, record, receipt, launch in _in_launch_order(source):
        records.pop(folder, None)  # so that it moves to the end
        records[folder] = record
        if record.get("metrics"):
            run_sources.append((record, receipt, launch))
        if launch and receipt.experiment:
            latest_launches[receipt.experiment] = launch
    if not records:
        raise GasserError(f"{source} holds no results: run `python train.py` first, or give its output_root.")
    analyses = [record for record in records.values() if "data" in record]  # only an analysis has this key
    jobs = {folder: record for folder, record in records.items() if "data" not in record}
    blocks = {experiment: ReportBlock.read(launch) for experiment, launch in latest_launches.items()}
    declared_blocks = {experiment: block for experiment, block in blocks.items() if block}
    return StoredResults(_runs_table(run_sources), analyses, jobs, declared_blocks)


def runs_of(launches: list[Path]) -> pd.DataFrame:
    run_sources = []
    for launch in launches:
        for receipt in read_receipts(launch):
            if receipt.validation is not None:
                run_sources.append((read_result(launch.parent.parent / str(receipt.folder) / RESULT), receipt, launch))
    return _runs_table(run_sources)


def _in_launch_order(root: Path) -> Iterator[tuple[Path, Result, Receipt, Path | None]]:
    """Yields (folder, record, receipt, launch) for each use of a record. Records with no receipt come last."""
    paths = [*sorted(root.rglob(RESULT)), *sorted(root.rglob(ANALYSIS))]
    records = {path.parent: _try_read_result(path) for path in paths}
    without_receipt = {folder: record for folder, record in records.items() if record}
    for launch in sorted(root.rglob("launches/*/"), key=lambda path: path.name):
        for receipt in read_receipts(launch):
            folder = launch.parent.parent / str(receipt.folder)
            record = records.get(folder)
            if record and receipt.status != "failed":
                without_receipt.pop(folder, None)
                yield folder, record, receipt, launch
    for folder, record in without_receipt.items():
        yield folder, record, Receipt(record["overrides"]), None


def _try_read_result(path: Path) -> Result | None:
    try:
        return read_result(path)
    except GasserError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return None


def _runs_table(run_sources: list[tuple[Result, Receipt, Any]]) -> pd.DataFrame:
    method_titles = METHODS | {receipt.method: receipt.name for _, receipt, _ in run_sources if receipt.method}
    runs = pd.DataFrame([_row(result, receipt, launch) for result, receipt, launch in run_sources])
    runs["own_files"] = _states_of_own_files([receipt for _, receipt, _ in run_sources])
    runs = runs.reindex(columns=[*_COLUMNS, *sorted(runs.columns.difference(_COLUMNS))])
    runs["control"] = runs["control"].map(lambda method: method_titles.get(method, method))
    return _finalised(runs)


def _states_of_own_files(receipts: list[Receipt]) -> list[str]:
    """For each run: EDITED if a later launch had another version of one of the user's files, else CURRENT or ""."""
    latest_digests = {path: digest for receipt in receipts for path, digest in receipt.sources.items()}
    states = []
    for receipt in receipts:
        if not receipt.sources:
            states.append("")
        else:
            states.append(CURRENT if receipt.sources.items() <= latest_digests.items() else EDITED)
    return states


def _row(result: Result, receipt: Receipt, launch: Path | None) -> dict[str, Any]:
    metrics, metric = result["metrics"], result["metric"]
    overrides, ignored = _overrides(result, receipt)
    has_tuned_preset = any(source.startswith(VALIDATION_SEARCH) for source in result["config"]["presets"].values())
    row = {group: result["choices"].get(group) for group in (*COMPONENTS, "tuning")}
    for group in COMPONENTS:
        for name, value in result["settings"].get(group, {}).items():
            row[f"{group}.{name}"] = text_of(value) if isinstance(value, list | dict) else value
    row |= {name: getattr(receipt, name) for name in ("tuned_trials", "tuned_seeds", "inherits", "search")}
    row |= {
        "experiment": receipt.experiment,
        "method": receipt.name,
        "method_file": receipt.method,
        "control": receipt.control,
        "seed": result["config"]["seed"],
        # The receipt takes priority: the stored job may first have been run with the same epochs set by hand.
        "schedule": "short" if receipt.shortened else result["schedule"],
        "precision": result["config"]["precision"],
        "seconds": round(sum(result["seconds"].values()), 2),
        "overrides": overrides,
        "ignored": ignored,
        "budget": row.get("attack.budget"),
        "noise_rate": result["attack"].get("noise_rate"),
        # The receipt takes priority: if a search chose the defaults, one job is both the tuned and the untuned run.
        "tuned": has_tuned_preset if receipt.tuned is None else receipt.tuned,
        "metric": metric,
        "val_score": metrics.get(f"val_{metric}"),
        "test_score": metrics.get(f"test_{metric}"),
        "series": result["series"],
        "fingerprint": result["graph"]["fingerprint"],
        "hardware": result["environment"]["hardware"],
        "launch": launch.name if launch and receipt.sweep else "",
        "protocol": protocols.of_result(result),
        "head": "blend" if any("blend" in split.get("probe", ()) for split in result["splits"]) else "",
    }
    return row | metrics


def _overrides(result: Result, receipt: Receipt) -> tuple[str, str]:
    """The overrides that are part of the job's id, and those among them that had no effect."""
    config = result["config"]
    groups = [group for group in COMPONENTS if group in config]
    keys_outside_id = [f"{group}.{name}" for group in groups for name in config[group].get("_ignored_", [])]
    overrides = [line for line in receipt.overrides if group_of(line) not in _OPERATIONAL_GROUPS]
    overrides = [line for line in overrides if key_of(line) not in keys_outside_id]
    keys_without_effect = [warning.partition(NO_EFFECT)[0] for warning in result.get("warnings", [])]
    ignored = [line for line in overrides if key_of(line) in keys_without_effect]
    folds = folds_used(result)
    if folds and "dataset.folds" not in map(key_of, overrides):
        # The method chose the folds. Listing them keeps its scores apart from scores on other splits.
        overrides.append(f"dataset.folds={folds}")
    return shlex.join(overrides), shlex.join(ignored)


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        runs = migration.runs(pd.read_csv(path, dtype=str, keep_default_na=False).map(_remove_formula_guard))
        runs = runs[_LEADING_COLUMNS].join(runs.drop(columns=_LEADING_COLUMNS))
        # The file omits the settings that all its runs share. Recover those that the overrides name.
        from_overrides = pd.DataFrame(list(map(parse_overrides, runs["overrides"])), dtype=object)
        from_overrides = from_overrides.rename(columns={"method": "method_file"})
        from_overrides = from_overrides[[key for key in from_overrides if key in _OTHER_COLUMNS or "." in key]]
        runs = runs.mask(runs == "").astype(object).combine_first(from_overrides)
        setting_columns = sorted(key for key in runs if "." in key)
        runs = runs.reindex(columns=[*_COLUMNS, *setting_columns])
        runs["method_file"] = runs["method_file"].where(runs["method"].notna())  # missing if the method has no name
        runs[_NUMERIC_COLUMNS] = runs[_NUMERIC_COLUMNS].apply(pd.to_numeric)
        runs[setting_columns] = runs[setting_columns].map(_parse_value, na_action="ignore")
        return _finalised(runs.assign(tuned=runs["tuned"] == "True"))
    except (KeyError, ValueError) as error:
        raise GasserError(f"{path} is not a runs.csv that gasser-report wrote: give one, or an output root.") from error


def _remove_formula_guard(text: str) -> str:
    """Removes the apostrophe that stops a spreadsheet from running the text, unless it opens a shell quotation."""
    if text.startswith(("'=", "'+", "'-", "'@")):
        try:
            shlex.split(text)
        except ValueError:
            return text[1:]
    return text


def _parse_value(text: str) -> Any:
    return float(text) if is_number(text) else {"true": True, "false": False}.get(text.lower(), text)


def _finalised(runs: pd.DataFrame) -> pd.DataFrame:
    """Fills missing values in text columns with "", corrects the column `tuned`, and adds each run's graph name."""
    text_columns = [name for name in _COLUMNS if name not in (*_NUMERIC_COLUMNS, "tuned")]
    runs = runs.assign(**{name: runs[name].astype(object).fillna("").astype(str) for name in text_columns})
    # If the search was not recorded (no `tuned_trials`), a run that overrides any method setting counts as untuned.
    overrides_method = runs["overrides"].str.contains(r"(?:^|[ '+])(?:framework|encoder|augmentation)\.\S*=")
    is_tuned = runs["tuned"].astype(bool) & (runs["tuned_trials"].notna() | ~overrides_method)
    runs = runs.copy()  # or else pandas warns that the frame is fragmented
    return runs.assign(tuned=is_tuned, graph=_graph_names(runs))


def _graph_names(runs: pd.DataFrame) -> pd.Series:
    """Names each run's graph after its option or its file. Different files with one name get their full paths."""
    settings = runs.reindex(columns=[f"dataset.{key}" for key in NAMING_KEYS]).map(text_of)
    paths = settings["dataset.path"]
    short_names = map(graph_name, runs["dataset"], paths, settings["dataset.name"], settings["dataset._target_"])
    names = pd.Series(list(short_names), index=runs.index, dtype=str)
    files = pd.DataFrame({"path": paths, "content": runs["fingerprint"].mask(runs["fingerprint"] == "")})
    # A name is ambiguous if its runs differ in both the path and the content.
    is_ambiguous = (files.groupby(names).transform("nunique") > 1).all(axis=1)
    return names.mask(is_ambiguous, paths)


def distinct(runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the repeated rows that running a sweep again leaves, and the columns of metrics that no run has."""
    runs = runs.drop_duplicates(["experiment", "method", "overrides", "series", "seed"], keep="last")
    empty_columns = [name for name in SCORES if name not in _LEADING_COLUMNS and runs[name].isna().all()]
    return runs.drop(columns=empty_columns).reset_index(drop=True)


def csv_columns(runs: pd.DataFrame) -> pd.DataFrame:
    constant_columns = [key for key in runs if "." in key and runs[key].map(text_of).nunique() <= 1]
    return distinct(runs).drop(columns=constant_columns)
