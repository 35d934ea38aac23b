"""Groups runs into the cells of a table or the points of a figure. A cell averages over seeds and nothing else.

A problem key, such as `dataset` or `attack.budget`, defines what is solved. All other keys define the method.
A `score` argument is `test` or `val` (each run's own metric), a name such as `val_macro_f1`, or `seconds`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.settings import is_problem_key, override_table, setting_values

SHORT = "†"  # follows a score that was trained with schedule=short
# Runs are always compared on these problem keys, even if no command overrode them.
_PROBLEM_KEYS = (
    *("dataset", "task", "metric", "attack", "attack.budget", "attack.stage", "attack.noise_rate"),
    *("task.inductive", "task.val_share", "task.test_share", "task.clusters"),
    *("dataset.train_per_class", "dataset.train_share", "dataset.val_share", "dataset.splits"),
)
_DATA_VERSION_KEY = "dataset.content"  # not a real setting: it separates runs on different versions of a file


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: list[dict[str, Any]]
    settings: dict[str, str]  # the settings that decide its row and column
    other_overrides: dict[str, str]  # its command's overrides of any other settings
    has_superseded_runs: bool  # the same command also ran earlier with other presets, data or code

    @property
    def run(self) -> dict[str, Any]:
        """The last run, from which to read anything that does not depend on the seed."""
        return self.runs[-1]

    @property
    def is_short(self) -> bool:
        return any(run["schedule"] == "short" for run in self.runs)

    @property
    def is_tuned(self) -> bool:
        return all(run["tuned"] for run in self.runs)

    def values_of(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.settings[key] for key in keys)

    def scores(self, score: str) -> dict[int, float]:
        scores = {run["seed"]: run[score_column(score)] for run in self.runs}
        return {seed: value for seed, value in scores.items() if pd.notna(value)}

    def mean(self, score: str) -> float:
        return fmean(self.scores(score).values() or [math.nan])

    def deviation(self, score: str) -> float:
        values = list(self.scores(score).values())
        return float(np.std(values, ddof=1)) if len(values) > 1 else math.nan

    def metric(self, score: str) -> str:
        """The name of the metric behind a score, such as `macro_f1` for `val_macro_f1`."""
        return self.run["metric"] if score in ("val", "test") else score.split("_", 1)[-1]

    def signed_mean(self, score: str) -> float:
        """The mean for ranking: negated if lower is better, and rounded so that equal scores tie."""
        mean = round(self.mean(score), 6)
        return -mean if score == "seconds" else metrics.signed(self.metric(score), mean)

    def text(self, score: str) -> str:
        """Formats the score as `mean ± deviation`, or as the mean alone if there is one seed."""
        numbers = [number for number in (self.mean(score), self.deviation(score)) if not math.isnan(number)]
        formatted = " ± ".join(metrics.shown(self.metric(score), number) for number in numbers)
        return with_short_mark(formatted, [self])


def score_column(score: str) -> str:
    return f"{score}_score" if score in ("val", "test") else score


def schedule_of(cells: Iterable[Cell]) -> str:
    return "short" if any(cell.is_short for cell in cells) else "paper"


def with_short_mark(text: str, cells: Iterable[Cell]) -> str:
    return text + SHORT if schedule_of(cells) == "short" else text


def cells_of(runs: pd.DataFrame, shown_keys: list[str], axis_keys: list[str]) -> list[Cell]:
    """Groups the runs by `shown_keys`, and by any further key that is needed to keep different settings apart.

    `shown_keys` are the settings that the table or figure declares, and `axis_keys` those of them on a figure's axes.
    """
    runs = runs.assign(method_key=setting_values(runs, "method")).reset_index(drop=True)
    overrides = _unshown_overrides(runs, shown_keys)
    settings = _settings_table(runs, overrides, shown_keys)

    # A series is a set of runs that differ only in their seed. One command has several series if its presets, data or
    # code changed between launches. Only the latest series is kept, whatever it scored.
    command_ids = settings.groupby(list(settings.columns)).ngroup()
    is_latest = runs["series"] == runs["series"].groupby(command_ids).transform("last")
    has_superseded_runs = command_ids.isin(command_ids[~is_latest])
    settings = settings[is_latest]
    settings = settings.assign(**{_DATA_VERSION_KEY: _data_versions(runs[is_latest], settings)})

    cell_keys = [*shown_keys, *_extra_keys(settings, shown_keys, axis_keys)]
    records = runs.to_dict("records")
    other_overrides = overrides.drop(columns=cell_keys, errors="ignore").T.to_dict()
    cells = []
    for values, group in settings.groupby(cell_keys, sort=False):
        last_index = group.index[-1]
        run_by_seed = {records[index]["seed"]: records[index] for index in group.index}
        cell_settings = dict(zip(cell_keys, values, strict=True))
        cell_overrides = {key: value for key, value in other_overrides[last_index].items() if pd.notna(value)}
        cells.append(Cell(list(run_by_seed.values()), cell_settings, cell_overrides, has_superseded_runs[last_index]))
    return cells


def _settings_table(runs: pd.DataFrame, overrides: pd.DataFrame, shown_keys: list[str]) -> pd.DataFrame:
    """A row for each run, and a text column for each key in which runs may differ."""
    problem_keys = filter(is_problem_key, [*_PROBLEM_KEYS, *overrides.columns])
    settings = overrides.fillna("").assign(**{key: setting_values(runs, key) for key in (*shown_keys, *problem_keys)})
    settings["task.inductive"] = settings["task.inductive"].replace("", "false")
    return settings


def _unshown_overrides(runs: pd.DataFrame, shown_keys: list[str]) -> pd.DataFrame:
    """A column for each overridden key that is not shown. It is NaN for the runs that did not override the key."""
    overrides = override_table(runs).replace("", "null")
    # The runs of a series have equal settings, so each takes the overrides of the series' shortest command.
    # This drops an override that only repeats a default, if the series was also run without it.
    num_overrides = overrides.count(axis=1)
    shortest_indices = num_overrides.groupby([runs["series"], runs["method_file"]]).transform("idxmin")
    overrides = overrides.loc[shortest_indices].set_axis(runs.index)
    if "method" in shown_keys:  # a method's label already identifies its framework and augmentation
        shown_keys = [*shown_keys, "framework", "augmentation"]
    return overrides.drop(columns=shown_keys, errors="ignore")


def _extra_keys(settings: pd.DataFrame, shown_keys: list[str], axis_keys: list[str]) -> list[str]:
    """The unshown keys that must be shown too, or else runs with different settings would be averaged or compared."""
    # Axis keys do not count as fixed, so that a setting which changes along a curve splits that curve.
    fixed_keys = [key for key in shown_keys if key not in axis_keys]
    unshown_keys = [key for key in settings.columns if key not in shown_keys]
    # A problem key must be equal across all the methods that are compared, so method keys are not fixed here.
    fixed_problem_keys = [key for key in fixed_keys if is_problem_key(key)]
    problem_keys = _varying_keys(settings, fixed_problem_keys, [key for key in unshown_keys if is_problem_key(key)])
    # A method key only has to be equal within one cell or curve.
    unshown_method_keys = [key for key in unshown_keys if not is_problem_key(key)]
    return problem_keys + _varying_keys(settings, fixed_keys + problem_keys, unshown_method_keys)


def _varying_keys(settings: pd.DataFrame, fixed_keys: list[str], candidates: list[str]) -> list[str]:
    """The candidates that vary among runs with equal `fixed_keys`. Each one that is found then counts as fixed."""
    varying_keys: list[str] = []
    # `dataset` and `method` are tried first, so that the settings which follow from them are not added as well.
    for key in sorted(candidates, key=lambda key: key not in ("dataset", "method")):
        group_keys = [*fixed_keys, *varying_keys]
        num_groups = len(settings.drop_duplicates(group_keys)) if group_keys else 1
        if len(settings.drop_duplicates([*group_keys, key])) > num_groups:
            varying_keys.append(key)
    return varying_keys


def _data_versions(runs: pd.DataFrame, settings: pd.DataFrame) -> pd.Series:
    """For each run, the start of its graph's fingerprint if its problem was run on different data, and else ""."""
    fingerprints = runs["fingerprint"].mask(runs["fingerprint"] == "")
    group_columns = [settings[key] for key in settings.columns if is_problem_key(key)]
    group_columns.append(setting_values(runs, "dataset.normalize"))  # scaling the features changes the fingerprint too
    has_several_versions = fingerprints.groupby(group_columns).transform("nunique") > 1
    return runs["fingerprint"].str[:6].where(has_several_versions, "")
