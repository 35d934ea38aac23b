"""Groups runs into cells, so that no cell averages different settings.

Suppose that a table declares the keys `method` and `dataset`, and that GRACE ran on Cora with two values of
`framework.lr`. Then `framework.lr` becomes an extra key, and those runs fill two cells.

A problem key, such as `dataset` or `attack.budget`, defines what is solved. Any other key is a method key.
A series is a set of runs that differ only in their seed. A change of config files, data or code starts a new series.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from gasser.reports.cells import Cell
from gasser.reports.settings import is_problem_key, override_table, setting_values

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


def cells_of(runs: pd.DataFrame, declared_keys: list[str], axis_keys: list[str]) -> list[Cell]:
    """Groups the runs by `declared_keys`, and by any further key that is needed to keep different settings apart.

    `declared_keys` are the settings that the table or figure lists. `axis_keys` is the subset on a figure's axes.
    If a command ran again with other config files, data or code, only its latest runs are kept, whatever they scored.
    """
    method_ids = setting_values(runs, "method")  # such as cca_ssg, or FRAMEWORK+AUGMENTATION without `method=`
    runs = runs.assign(method_id=method_ids).reset_index(drop=True)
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
    """Groups the runs by their settings, and returns two masks over the runs.

    `is_latest` marks the runs of each group's latest series. `has_several_series` marks the runs whose group has
    more than one series.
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
    """A row for each run, and a text column for each key in which runs may differ. "" means unset."""
    problem_keys = _problem_keys([*_ALWAYS_COMPARED_KEYS, *overrides.columns])
    # Declared keys and problem keys hold the value that the run used, even a default. Other keys hold only overrides.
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
    groups = [runs["series"], runs["method_file"]]  # `method_file` holds the value of `method=`
    shortest_rows = num_overrides.groupby(groups).transform("idxmin")  # for each run, its shortest command's row
    return overrides.loc[shortest_rows].set_axis(runs.index)


def _extra_keys(settings: pd.DataFrame, declared_keys: list[str], axis_keys: list[str]) -> list[str]:
    """Further keys to group by, so that no cell averages different settings and no table mixes up problems."""
    other_keys = [key for key in settings.columns if key not in declared_keys]
    # These identify a table's cell or a figure's curve.
    non_axis_keys = [key for key in declared_keys if key not in axis_keys]

    # Add a problem key if it varies within one declared problem, even between methods. An example is `attack.budget`,
    # if one dataset was attacked with two budgets.
    extra_problem_keys = _varying_keys(settings, _problem_keys(other_keys), fixed_keys=_problem_keys(non_axis_keys))
    # Add a method key only if it varies within one cell or curve.
    extra_method_keys = _varying_keys(settings, _method_keys(other_keys), fixed_keys=non_axis_keys + extra_problem_keys)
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
