"""Groups runs into the cells of a table or the points of a figure. A cell averages over seeds and nothing else.

A key is the name of a setting. A problem key, such as `dataset` or `attack.budget`, defines what is solved. Any other
key, such as `framework.lr`, is a method key. Settings are compared as text, in which "" means that the key is unset.

A run's command is the list of overrides that launched it. A series is a set of runs that differ only in their seed.
Running a command again with other config files, data or code starts a new series.

For `method=cca_ssg`, a run's column `method` holds the title "CCA-SSG", and `method_file` the config name "cca_ssg".
Without `method=`, `method_file` is "". `cells_of` adds `method_id`: the config name, or else FRAMEWORK+AUGMENTATION.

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

SHORT_MARK = "†"  # follows a score that was trained with schedule=short
# Runs are always compared on these problem keys, even if no command overrode them.
_ALWAYS_COMPARED_KEYS = (
    "dataset",
    "task",
    "metric",
    "attack",
    "attack.budget",
    "attack.stage",
    "attack.noise_rate",
    "task.inductive",
    "task.val_share",
    "task.test_share",
    "task.clusters",
    "dataset.train_per_class",
    "dataset.train_share",
    "dataset.val_share",
    "dataset.splits",
)
_DATA_VERSION_KEY = "dataset.content"  # not a real setting: it separates runs on different versions of a file


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: list[dict[str, Any]]  # rows of the table of runs
    settings: dict[str, str]  # the settings that decide its row and column
    other_overrides: dict[str, str]  # its command's overrides of any other settings
    has_superseded_runs: bool  # the same command also ran earlier with other config files, data or code

    @property
    def last_run(self) -> dict[str, Any]:
        """Represents the cell in the columns that do not depend on the seed."""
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
        values = list(self.scores(score).values())
        return fmean(values) if values else math.nan

    def deviation(self, score: str) -> float:
        values = list(self.scores(score).values())
        return float(np.std(values, ddof=1)) if len(values) > 1 else math.nan

    def metric(self, score: str) -> str:
        """The name of the metric behind a score, such as `macro_f1` for `val_macro_f1`."""
        return self.last_run["metric"] if score in ("val", "test") else score.split("_", 1)[-1]

    def signed_mean(self, score: str) -> float:
        """The mean for ranking: negated if lower is better, and rounded so that equal scores tie."""
        metric, mean = self.metric(score), self.mean(score)
        rounded = float(f"{mean:.8g}") if metric == "rmse" else round(mean, 6)  # an RMSE can have any scale
        return -rounded if score == "seconds" else metrics.signed(metric, rounded)

    def text(self, score: str) -> str:
        """Formats the score as `mean ± deviation`, or as the mean alone if there is one seed."""
        numbers = [number for number in (self.mean(score), self.deviation(score)) if not math.isnan(number)]
        formatted = " ± ".join(metrics.format_value(self.metric(score), number) for number in numbers)
        return with_short_mark(formatted, [self])


def score_column(score: str) -> str:
    return f"{score}_score" if score in ("val", "test") else score


def schedule_of(cells: Iterable[Cell]) -> str:
    """The value of `schedule=`, where `paper` means the full number of epochs."""
    return "short" if any(cell.is_short for cell in cells) else "paper"


def with_short_mark(text: str, cells: Iterable[Cell]) -> str:
    return text + SHORT_MARK if schedule_of(cells) == "short" else text


def cells_of(runs: pd.DataFrame, declared_keys: list[str], axis_keys: list[str]) -> list[Cell]:
    """Groups the runs by `declared_keys`, and by any further key that is needed to keep different settings apart.

    `declared_keys` are the settings that the table or figure lists. `axis_keys` is the subset on a figure's axes.
    If a command ran again with other config files, data or code, only its latest runs are kept, whatever they scored.
    """
    runs = runs.assign(method_id=setting_values(runs, "method")).reset_index(drop=True)
    overrides = _undeclared_overrides(runs, declared_keys)
    settings = _settings_table(runs, overrides, declared_keys)
    is_latest, has_superseded_runs = _find_latest_series(runs["series"], settings)

    # All these tables are indexed by the run's row number, which filtering preserves.
    latest_settings = settings[is_latest].copy()
    latest_settings[_DATA_VERSION_KEY] = _data_versions(runs[is_latest], latest_settings)
    cell_keys = [*declared_keys, *_extra_keys(latest_settings, declared_keys, axis_keys)]
    run_records = runs.to_dict("index")
    override_records = overrides.drop(columns=cell_keys, errors="ignore").to_dict("index")

    cells = []
    for values, group in latest_settings.groupby(cell_keys, sort=False):
        last_row = group.index[-1]
        cell = Cell(
            runs=_latest_of_each_seed([run_records[row] for row in group.index]),
            settings=dict(zip(cell_keys, values, strict=True)),
            other_overrides={key: value for key, value in override_records[last_row].items() if pd.notna(value)},
            has_superseded_runs=has_superseded_runs[last_row],
        )
        cells.append(cell)
    return cells


def _find_latest_series(series_ids: pd.Series, settings: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Compares each run with the runs that have equal `settings`, and returns two masks over the runs.

    The first says whether the run is in their latest series, and the second whether they have several series.
    """
    settings_ids = settings.groupby(list(settings.columns)).ngroup()
    series_by_settings = series_ids.groupby(settings_ids)
    is_latest = series_ids == series_by_settings.transform("last")
    has_several_series = series_by_settings.transform("nunique") > 1
    return is_latest, has_several_series


def _latest_of_each_seed(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    run_by_seed = {run["seed"]: run for run in runs}
    return list(run_by_seed.values())


def _settings_table(runs: pd.DataFrame, overrides: pd.DataFrame, declared_keys: list[str]) -> pd.DataFrame:
    """A row for each run, and a text column for each key in which runs may differ."""
    problem_keys = _problem_keys([*_ALWAYS_COMPARED_KEYS, *overrides.columns])
    # Declared keys and problem keys take the value that the run used, even a default. Others take only an override.
    used_values = {key: setting_values(runs, key) for key in [*declared_keys, *problem_keys]}
    settings = overrides.fillna("").assign(**used_values)
    # Runs that lack this key (older results, and tasks such as links) are not inductive.
    settings["task.inductive"] = settings["task.inductive"].replace("", "false")
    return settings


def _undeclared_overrides(runs: pd.DataFrame, declared_keys: list[str]) -> pd.DataFrame:
    """A column for each overridden key that is not declared. It is NaN for the runs that did not override the key."""
    overrides = _overrides_of_shortest_command(runs)
    if "method" in declared_keys:  # a method's title already identifies its framework and augmentation
        declared_keys = [*declared_keys, "framework", "augmentation"]
    return overrides.drop(columns=declared_keys, errors="ignore")


def _overrides_of_shortest_command(runs: pd.DataFrame) -> pd.DataFrame:
    """Gives each run the overrides of the shortest command in its series.

    If `framework.lr=0.01` only repeats a default, the commands with and without it give the same series. Their runs
    then belong in one cell, so that override is dropped.
    """
    overrides = override_table(runs).replace("", "null")  # `key=null` is parsed as "", which would read as unset
    num_overrides = overrides.count(axis=1)
    # Two methods with equal settings share a series, but each must keep its own `method=` override.
    groups = [runs["series"], runs["method_file"]]
    shortest_rows = num_overrides.groupby(groups).transform("idxmin")  # for each run, its shortest command's row
    return overrides.loc[shortest_rows].set_axis(runs.index)


def _extra_keys(settings: pd.DataFrame, declared_keys: list[str], axis_keys: list[str]) -> list[str]:
    """Further keys to group by, so that no cell averages different settings and no table mixes up problems."""
    other_keys = [key for key in settings.columns if key not in declared_keys]
    cell_keys = [
        key for key in declared_keys if key not in axis_keys
    ]  # these identify a table's cell or a figure's curve

    # Add a problem key if it varies within one declared problem, even between methods. An example is `attack.budget`,
    # if one dataset was attacked with two budgets.
    extra_problem_keys = _varying_keys(settings, _problem_keys(other_keys), fixed_keys=_problem_keys(cell_keys))
    # Add a method key only if it varies within one cell or curve.
    extra_method_keys = _varying_keys(settings, _method_keys(other_keys), fixed_keys=cell_keys + extra_problem_keys)
    return extra_problem_keys + extra_method_keys


def _problem_keys(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if is_problem_key(key)]


def _method_keys(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if not is_problem_key(key)]


def _varying_keys(settings: pd.DataFrame, candidates: list[str], fixed_keys: list[str]) -> list[str]:
    """The candidates that vary among runs with equal `fixed_keys`. Each key found is held fixed for the later ones."""
    # `dataset` and `method` are tried first, so that the settings which follow from them are not added as well.
    main_keys = [key for key in candidates if key in ("dataset", "method")]
    other_keys = [key for key in candidates if key not in main_keys]
    varying_keys: list[str] = []
    for key in main_keys + other_keys:
        group_keys = [*fixed_keys, *varying_keys]
        num_groups = len(settings.drop_duplicates(group_keys)) if group_keys else 1
        if len(settings.drop_duplicates([*group_keys, key])) > num_groups:
            varying_keys.append(key)
    return varying_keys


def _data_versions(runs: pd.DataFrame, settings: pd.DataFrame) -> pd.Series:
    """A short tag for each run's version of the data. It is "" unless the same problem ran on several versions."""
    fingerprints = runs["fingerprint"].mask(runs["fingerprint"] == "")  # digests of the graphs; NaN if unknown
    group_columns = [settings[key] for key in _problem_keys(settings.columns)]
    group_columns.append(setting_values(runs, "dataset.normalize"))  # scaling the features changes the fingerprint too
    has_several_versions = fingerprints.groupby(group_columns).transform("nunique") > 1
    return runs["fingerprint"].str[:6].where(has_several_versions, "")
