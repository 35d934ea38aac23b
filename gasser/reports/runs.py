"""Reads the results that are stored below an output root into a DataFrame with one row for each run.

A run is one use of a job by a launch, so a finished job that a later launch skips gets a second row. The job's result
holds its scores and settings. The launch's receipt holds its command, experiment and method name.

Two columns name a run's method. For `method=cca_ssg`, `method_file` is "cca_ssg" and `method` is the title "CCA-SSG".
"""

import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gasser.config.composing import COMPONENTS
from gasser.config.keys import METHOD_GROUPS, group_of, key_of
from gasser.config.presets import VALIDATION_SEARCH
from gasser.config.report_block import ReportBlock
from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.jobs.receipts import NO_EFFECT, Receipt, read_receipts
from gasser.reports.names import METHODS, graph_name
from gasser.reports.protocols import protocol_of
from gasser.reports.settings import CURRENT, EDITED, is_number, parse_overrides, text_of
from gasser.results import migration
from gasser.results.store import ANALYSIS, RESULT, Result, folds_to_report, read_result

# docs/reports.md explains the main columns. Every runs.csv starts with these.
_LEADING_COLUMNS = [
    "experiment", "method", "dataset", "seed", "val_accuracy", "test_accuracy", "schedule", "seconds", "overrides",
    "framework", "augmentation", "attack", "budget", "noise_rate", "tuned", "metric", "val_score", "test_score",
    "series", "hardware", "launch",
]  # fmt: skip
_OTHER_COLUMNS = [
    "task", "encoder", "probe", "batches", "tuning", "precision", "method_file", "control", "graph", "fingerprint",
    "tuned_trials", "tuned_seeds", "inherits", "search", "own_files", "ignored", "protocol", "head",
]  # fmt: skip
SCORES = [f"{part}_{metric}" for metric in TITLES for part in ("val", "test")]
_NUMERIC_COLUMNS = ["seed", "seconds", "budget", "noise_rate", "val_score", "test_score", "tuned_trials", "tuned_seeds"]
_NUMERIC_COLUMNS += SCORES
# The table also has a column for each setting of a component. Only their names contain a dot, as in `encoder.hidden`.
_COLUMNS = list(dict.fromkeys([*_LEADING_COLUMNS, *_OTHER_COLUMNS, *SCORES]))

# Overrides in these groups do not change what a run computes.
_OPERATIONAL_GROUPS = {
    "output_root", "data_root", "logger", "hydra", "force", "save", "train", "analysis",
    "checkpoint_seconds", "encoder_cache_gb", "max_jobs", "max_tasks", "report",
}  # fmt: skip


@dataclass
class StoredResults:
    """`runs` is in launch order. Its column `series` is equal for runs that differ only in their seed."""

    runs: pd.DataFrame
    analyses: list[Result] = field(default_factory=list)
    jobs: dict[Path, Result] = field(default_factory=dict)  # by folder, the latest last
    report_blocks: dict[str, ReportBlock] = field(default_factory=dict)  # each experiment's latest `report:` config


@dataclass
class _Run:
    folder: Path  # of the job or the analysis
    result: Result
    receipt: Receipt
    launch: Path | None  # None if no launch has a receipt for the result


def read_stored(source: Path) -> StoredResults:
    """Reads an output root, or the runs.csv of an earlier report."""
    if source.is_file():
        return StoredResults(_read_csv(source))
    if not source.is_dir():
        raise GasserError(f"{source} does not exist: give the output_root of your jobs, such as outputs.")
    runs = _read_runs(source)
    if not runs:
        raise GasserError(f"{source} holds no results: run `python train.py` first, or give its output_root.")
    results: dict[Path, Result] = {}
    for run in runs:
        results.pop(run.folder, None)  # so that a result that was used again moves to the end
        results[run.folder] = run.result
    analyses = [result for result in results.values() if "data" in result]  # only an analysis has this key
    jobs = {folder: result for folder, result in results.items() if "data" not in result}
    scored_runs = [run for run in runs if run.result.get("metrics")]
    return StoredResults(_runs_table(scored_runs), analyses, jobs, _latest_report_blocks(runs))


def runs_of(launches: list[Path]) -> pd.DataFrame:
    """The table of these launches' runs that have scores."""
    runs = []
    for launch in launches:
        scored_receipts = [receipt for receipt in read_receipts(launch) if receipt.validation is not None]
        for receipt in scored_receipts:
            folder = _job_folder(launch, receipt)
            runs.append(_Run(folder, read_result(folder / RESULT), receipt, launch))
    return _runs_table(runs)


def _read_runs(output_root: Path) -> list[_Run]:
    """The runs of jobs and analyses, in launch order. Results with no receipt come last."""
    paths = [*sorted(output_root.rglob(RESULT)), *sorted(output_root.rglob(ANALYSIS))]
    results = {path.parent: _try_read_result(path) for path in paths}
    runs = []
    for launch in sorted(output_root.rglob("launches/*/"), key=lambda path: path.name):  # named by their start time
        for receipt in read_receipts(launch):
            folder = _job_folder(launch, receipt)
            result = results.get(folder)
            if result and receipt.status != "failed":
                runs.append(_Run(folder, result, receipt, launch))
    folders_with_receipt = {run.folder for run in runs}
    for folder, result in results.items():
        if result and folder not in folders_with_receipt:
            runs.append(_Run(folder, result, Receipt(result["overrides"]), launch=None))
    return runs


def _job_folder(launch: Path, receipt: Receipt) -> Path:
    output_root = launch.parent.parent  # a launch's folder is OUTPUT_ROOT/launches/NAME
    return output_root / str(receipt.folder)


def _latest_report_blocks(runs: list[_Run]) -> dict[str, ReportBlock]:
    latest_launches = {run.receipt.experiment: run.launch for run in runs if run.launch and run.receipt.experiment}
    blocks = {experiment: ReportBlock.read(launch) for experiment, launch in latest_launches.items()}
    return {experiment: block for experiment, block in blocks.items() if block is not None}


def _try_read_result(path: Path) -> Result | None:
    try:
        return read_result(path)
    except GasserError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return None


def _runs_table(runs: list[_Run]) -> pd.DataFrame:
    table = pd.DataFrame([_row(run) for run in runs])
    table["own_files"] = _own_files_column([run.receipt for run in runs])
    table = table.reindex(columns=[*_COLUMNS, *sorted(table.columns.difference(_COLUMNS))])
    method_titles = METHODS | {run.receipt.method: run.receipt.name for run in runs if run.receipt.method}
    table["control"] = table["control"].map(lambda method: method_titles.get(method, method))
    return _finalised(table)


def _own_files_column(receipts: list[Receipt]) -> list[str]:
    """For each run, EDITED if the user's own files changed after it, CURRENT if not, or "" if it used none."""
    # `sources` maps the path of each of the user's modules and config files to its digest.
    latest_digests = {path: digest for receipt in receipts for path, digest in receipt.sources.items()}
    states = []
    for receipt in receipts:
        if not receipt.sources:
            states.append("")
        elif any(digest != latest_digests[path] for path, digest in receipt.sources.items()):
            states.append(EDITED)
        else:
            states.append(CURRENT)
    return states


def _row(run: _Run) -> dict[str, Any]:
    result, receipt = run.result, run.receipt
    metrics, metric = result["metrics"], result["metric"]
    overrides = _overrides(result, receipt)
    unused_keys = _keys_without_effect(result)
    preset_sources = result["config"]["presets"].values()  # such as "a validation search of 12 settings"
    has_tuned_preset = any(source.startswith(VALIDATION_SEARCH) for source in preset_sources)
    # A split's "probe" is a dict of the fitted probe's settings. It has the key "blend" if several heads were blended.
    is_blend = any("blend" in split.get("probe", {}) for split in result["splits"])
    row = {group: result["choices"].get(group) for group in (*COMPONENTS, "tuning")}
    for group in COMPONENTS:
        for name, value in result["settings"].get(group, {}).items():
            row[f"{group}.{name}"] = text_of(value) if isinstance(value, list | dict) else value
    row |= {
        "tuned_trials": receipt.tuned_trials,
        "tuned_seeds": receipt.tuned_seeds,
        "inherits": receipt.inherited_from,
        "search": receipt.search,
        "experiment": receipt.experiment,
        "method": receipt.name,  # the title
        "method_file": receipt.method,  # the value of `method=`
        "control": receipt.control,  # the method that this one is compared with
        "seed": result["config"]["seed"],
        # `schedule=short` and an explicit number of epochs can give the same job, with one stored result. That result
        # may not say "short", but the receipt does.
        "schedule": "short" if receipt.shortened else result["schedule"],
        "precision": result["config"]["precision"],
        "seconds": round(sum(result["seconds"].values()), 2),
        "overrides": shlex.join(overrides),
        "ignored": shlex.join(override for override in overrides if key_of(override) in unused_keys),
        "budget": row.get("attack.budget"),
        "noise_rate": result["attack"].get("noise_rate"),
        # If a search's best settings equal the defaults, the tuned and untuned runs share one stored result. Only
        # their receipts tell them apart.
        "tuned": has_tuned_preset if receipt.tuned is None else receipt.tuned,
        "metric": metric,
        "val_score": metrics.get(f"val_{metric}"),
        "test_score": metrics.get(f"test_{metric}"),
        "series": result["series"],
        "fingerprint": result["graph"]["fingerprint"],
        "hardware": result["environment"]["hardware"],
        "launch": run.launch.name if run.launch and receipt.sweep else "",  # reports group only sweeps by launch
        "protocol": protocol_of(result),
        "head": "blend" if is_blend else "",
    }
    return row | metrics


def _overrides(result: Result, receipt: Receipt) -> list[str]:
    """The command's overrides that are part of the job's id, and the number of folds if it cross-validated."""
    keys_outside_id = []  # a component's config lists these under `_ignored_`
    for group in COMPONENTS:
        if group in result["config"]:
            keys_outside_id += [f"{group}.{name}" for name in result["config"][group].get("_ignored_", [])]
    overrides = [
        override
        for override in receipt.overrides
        if group_of(override) not in _OPERATIONAL_GROUPS and key_of(override) not in keys_outside_id
    ]
    folds = folds_to_report(result)
    if folds and "dataset.folds" not in map(key_of, overrides):
        # The method chose the folds. Listing them keeps its scores apart from scores on other splits.
        overrides.append(f"dataset.folds={folds}")
    return overrides


def _keys_without_effect(result: Result) -> list[str]:
    """The KEY of each of the job's warnings that read `KEY has no effect: REASON`."""
    return [warning.partition(NO_EFFECT)[0] for warning in result.get("warnings", []) if NO_EFFECT in warning]


def _read_csv(path: Path) -> pd.DataFrame:
    message = f"{path} is not a runs.csv that gasser-report wrote: give one, or an output root."
    try:
        texts = pd.read_csv(path, dtype=str, keep_default_na=False).map(_remove_formula_guard)
        runs = migration.upgrade_runs(texts)
        if not set(_LEADING_COLUMNS).issubset(runs.columns):
            raise GasserError(message)
        return _finalised(_with_types(_with_omitted_settings(runs)))
    except (KeyError, ValueError) as error:
        raise GasserError(message) from error


def _with_omitted_settings(runs: pd.DataFrame) -> pd.DataFrame:
    """A runs.csv omits the settings that all its runs share. This restores those that the overrides name."""
    overrides = pd.DataFrame([parse_overrides(text) for text in runs["overrides"]], dtype=object)
    overrides = overrides.rename(columns={"method": "method_file"})
    overrides = overrides[[key for key in overrides.columns if key in _OTHER_COLUMNS or "." in key]]
    runs = runs.mask(runs == "").astype(object)  # an empty text becomes NaN, which `combine_first` fills
    runs = runs.combine_first(overrides)
    runs = runs.reindex(columns=[*_COLUMNS, *sorted(_setting_columns(runs))])
    # As in an output root, a run with no receipt has no `method_file`, even if its overrides include `method=`.
    has_receipt = runs["method"].notna()  # the title comes only from a receipt
    runs["method_file"] = runs["method_file"].where(has_receipt)
    return runs


def _setting_columns(runs: pd.DataFrame) -> list[str]:
    return [column for column in runs.columns if "." in column]


def _with_types(texts: pd.DataFrame) -> pd.DataFrame:
    """Converts the texts of a runs.csv to numbers and booleans."""
    runs = texts.assign(tuned=texts["tuned"] == "True")
    setting_columns = _setting_columns(runs)
    runs[_NUMERIC_COLUMNS] = runs[_NUMERIC_COLUMNS].apply(pd.to_numeric)
    runs[setting_columns] = runs[setting_columns].map(_parse_value, na_action="ignore")
    return runs


def _parse_value(text: str) -> float | bool | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return float(text) if is_number(text) else text


def _remove_formula_guard(text: str) -> str:
    """Removes the apostrophe that was put before =, +, - or @ so that a spreadsheet would not run the text."""
    # An apostrophe that has a closing one is a shell quotation instead, as in '+key=a b'.
    is_guarded = text.startswith(("'=", "'+", "'-", "'@")) and _has_unmatched_quote(text)
    return text[1:] if is_guarded else text


def _has_unmatched_quote(text: str) -> bool:
    try:
        shlex.split(text)
    except ValueError:
        return True
    return False


def _finalised(runs: pd.DataFrame) -> pd.DataFrame:
    """The last steps of building the table, whether from an output root or from a runs.csv."""
    runs = runs.copy()
    text_columns = [name for name in _COLUMNS if name not in (*_NUMERIC_COLUMNS, "tuned")]
    runs[text_columns] = runs[text_columns].astype(object).fillna("").astype(str)
    runs["tuned"] = _counts_as_tuned(runs)
    runs["graph"] = _graph_names(runs)
    return runs.copy()  # without a copy, pandas later warns that the frame is fragmented


def _counts_as_tuned(runs: pd.DataFrame) -> pd.Series:
    """If a tuned run's search was not recorded, overriding any hyperparameter makes the run untuned."""
    has_search_record = runs["tuned_trials"].notna()
    overrides_hyperparameter = runs["overrides"].map(_overrides_hyperparameter).astype(bool)
    return runs["tuned"].astype(bool) & (has_search_record | ~overrides_hyperparameter)


def _overrides_hyperparameter(overrides: str) -> bool:
    """True for `encoder.hidden=64`, but not for `encoder=sage`, which chooses a component."""
    return any("." in key and group_of(key) in METHOD_GROUPS for key in parse_overrides(overrides))


def _graph_names(runs: pd.DataFrame) -> pd.Series:
    """Names each run's graph after its option or its file. Different files with one name get their full paths."""
    settings = runs.reindex(columns=["dataset.path", "dataset.name", "dataset._target_"]).map(text_of)
    paths = settings["dataset.path"]
    short_names = map(graph_name, runs["dataset"], paths, settings["dataset.name"], settings["dataset._target_"])
    names = pd.Series(list(short_names), index=runs.index, dtype=str)
    fingerprints = runs["fingerprint"].mask(runs["fingerprint"] == "")  # digests of the graphs' contents
    has_several_paths = paths.groupby(names).transform("nunique") > 1
    has_several_contents = fingerprints.groupby(names).transform("nunique") > 1
    return names.mask(has_several_paths & has_several_contents, paths)


def without_repeats(runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the repeated rows that running a sweep again leaves, and the columns of metrics that no run has."""
    runs = runs.drop_duplicates(["experiment", "method", "overrides", "series", "seed"], keep="last")
    empty_columns = [name for name in SCORES if name not in _LEADING_COLUMNS and runs[name].isna().all()]
    return runs.drop(columns=empty_columns).reset_index(drop=True)


def csv_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """The table as runs.csv stores it: without repeated rows, or the settings that all runs share."""
    constant_columns = [key for key in _setting_columns(runs) if runs[key].map(text_of).nunique() <= 1]
    return without_repeats(runs).drop(columns=constant_columns)
