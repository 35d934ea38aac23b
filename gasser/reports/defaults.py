"""The default table and plot, for runs that no experiment's `report:` block shows.

A problem key is a setting of the dataset, task, attack or metric. A method key is any other setting.
"""

import pandas as pd

from gasser.config.report_block import Plot, ReportBlock, Table
from gasser.evaluation.names import TITLES
from gasser.reports.document import Item
from gasser.reports.experiments import declared_items
from gasser.reports.settings import is_number, is_problem_key, override_table, setting_values

_MAX_PLOTTED_KEYS = 3


def sweep_names(runs: pd.DataFrame) -> pd.Series:
    """For each run, the name of its table: `sweep` and the keys that its launch swept, or `single_runs`."""
    names = {"": "single_runs"}
    for launch, launch_runs in runs[runs["launch"] != ""].groupby("launch"):
        names[launch] = "-".join(["sweep", *sorted(_swept_keys(launch_runs))])
    return runs["launch"].map(names)


def _swept_keys(runs: pd.DataFrame) -> list[str]:
    """The keys that took several values within any one launch, except the task, the seed and the graph."""
    sweeps = runs[runs["launch"] != ""]  # `launch` is empty for a single run
    num_values = override_table(sweeps).groupby(sweeps["launch"]).nunique()  # (launches, keys)
    return [key for key in num_values.columns if num_values[key].max() > 1 and key != "task"]


def default_items(
    name: str, runs: pd.DataFrame, sweep_order: dict[str, list[str]], show_all_metrics: bool
) -> list[Item]:
    """A table for each task, and a plot if a number was swept.

    Args:
        name: The start of their file names.
        runs: The runs to show.
        sweep_order: For each swept key, its values in display order.
        show_all_metrics: Otherwise accuracy is shown without the other metrics, as in papers.
    """
    items: list[Item] = []
    by_task = runs.groupby("task", sort=False)
    for task, task_runs in by_task:
        stem = name if len(by_task) == 1 else f"{name}_{task}"
        keys = _in_display_order(_swept_keys(task_runs))
        blocks = [ReportBlock(tables={stem: _table(keys, task_runs, show_all_metrics)}, order=sweep_order)]
        plot = _plot(keys, task_runs)
        if plot:
            blocks.append(ReportBlock(figures={f"{stem}_plot": plot}, order=sweep_order))
        for block in blocks:
            block_items, _ = declared_items(block, task_runs)
            items += block_items
    return items


def _is_argument(key: str) -> bool:
    """True for `encoder.hidden`, and false for `encoder`, which chooses a component."""
    return "." in key


def _in_display_order(keys: list[str]) -> list[str]:
    """Problem keys, then method keys. Within each, the choices of components come before hyperparameters."""
    keys = sorted(keys, key=_is_argument)
    return [key for key in keys if is_problem_key(key)] + [key for key in keys if not is_problem_key(key)]


def _table(swept_keys: list[str], runs: pd.DataFrame, show_all_metrics: bool) -> Table:
    method_keys = [key for key in swept_keys if not is_problem_key(key)]
    sweeps_hyperparameters = any(_is_argument(key) for key in method_keys)
    sweeps_components = any(not _is_argument(key) for key in method_keys)
    compares_methods = sweeps_components and not sweeps_hyperparameters

    rows = swept_keys if method_keys else ["method", *swept_keys]
    if runs["graph"].nunique() > 1:
        if compares_methods:
            return Table(rows=rows, columns=["dataset"])
        rows = ["dataset", *rows]
    # The first score ranks the rows. Hyperparameters must be chosen by validation scores.
    main_scores = ["test", "val"] if compares_methods else ["val", "test"]
    # Paired differences use test scores, so they are left out where only hyperparameters are being chosen.
    return Table(rows=rows, score=main_scores + _other_test_scores(runs, show_all_metrics), paired=sweeps_components)


def _other_test_scores(runs: pd.DataFrame, show_all_metrics: bool) -> list[str]:
    """The test scores of the metrics other than the runs' main ones."""
    main_metrics = set(runs["metric"])
    if main_metrics == {"accuracy"} and not show_all_metrics:
        return []
    scores = [f"test_{metric}" for metric in TITLES if metric not in main_metrics]
    return [score for score in scores if runs[score].notna().any()]


def _is_numeric(runs: pd.DataFrame, key: str) -> bool:
    """Whether the key is a number in every run that has it."""
    return all(is_number(value) for value in setting_values(runs, key) if value != "")


def _plot(swept_keys: list[str], runs: pd.DataFrame) -> Plot | None:
    numeric_keys = [key for key in swept_keys if _is_numeric(runs, key)]
    if not numeric_keys or len(swept_keys) > _MAX_PLOTTED_KEYS:
        return None
    if is_problem_key(numeric_keys[0]):
        return Plot(x=numeric_keys[0], panels=["dataset"])
    y = numeric_keys[1] if len(numeric_keys) > 1 else ""  # a second key makes it a heat map
    return Plot(x=numeric_keys[0], y=y, panels=["dataset"], score=["val"])  # hyperparameters are chosen on validation
