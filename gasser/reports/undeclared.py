"""Chooses a table, and a plot where numbers vary, for runs that no `report:` block shows."""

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
    """The keys that took several values in one launch, apart from the seed, the graph and the task."""
    sweeps = runs[runs["launch"] != ""]  # `launch` is empty for a single run
    counts = override_table(sweeps).groupby(sweeps["launch"]).nunique()
    return [key for key in counts if counts[key].max() > 1 and key != "task"]


def undeclared_items(name: str, runs: pd.DataFrame, order: dict[str, list[str]]) -> list[Item]:
    items: list[Item] = []
    by_task = runs.groupby("task", sort=False)
    for task, task_runs in by_task:
        stem = name if len(by_task) == 1 else f"{name}_{task}"
        # Problem keys (dataset, attack) come before method keys, and `encoder` before `encoder.hidden`.
        keys = sorted(_swept_keys(task_runs), key=lambda key: (not is_problem_key(key), "." in key))
        blocks = [ReportBlock(tables={stem: _table(keys, task_runs)}, order=order)]
        plot = _plot(keys, task_runs)
        if plot:
            blocks.append(ReportBlock(figures={f"{stem}_plot": plot}, order=order))
        for block in blocks:
            block_items, _ = declared_items(block, task_runs)
            items += block_items
    return items


def _table(keys: list[str], runs: pd.DataFrame) -> Table:
    """A sweep of methods is ranked by test scores. A sweep of a method's settings is ranked by validation scores."""
    method_keys = [key for key in keys if not is_problem_key(key)]
    groups = [key for key in method_keys if "." not in key]  # such as encoder, and not encoder.hidden
    rows = keys if method_keys else ["method", *keys]
    compares_methods = bool(groups) and groups == method_keys
    if runs["graph"].nunique() > 1:
        if compares_methods:
            return Table(rows=rows, columns=["dataset"])
        rows = ["dataset", *rows]
    scores = ["test", "val"] if compares_methods else ["val", "test"]
    return Table(rows=rows, score=scores + _other_test_scores(runs), paired=bool(groups))


def _other_test_scores(runs: pd.DataFrame) -> list[str]:
    """The runs' other test metrics. Single-label accuracy gets none, since papers report it alone."""
    main_metrics = set(runs["metric"])
    if main_metrics == {"accuracy"} and runs["test_macro_f1"].notna().any():
        return []
    scores = [f"test_{metric}" for metric in TITLES if metric not in main_metrics]
    return [score for score in scores if runs[score].notna().any()]


def _plot(keys: list[str], runs: pd.DataFrame) -> Plot | None:
    numeric_keys = [key for key in keys if all(is_number(value) for value in setting_values(runs, key) if value)]
    if not numeric_keys or len(keys) > _MAX_PLOTTED_KEYS:
        return None
    if is_problem_key(numeric_keys[0]):
        return Plot(x=numeric_keys[0], panels=["dataset"])
    y = numeric_keys[1] if len(numeric_keys) > 1 else ""  # a second key makes it a heat map
    return Plot(x=numeric_keys[0], y=y, panels=["dataset"], score=["val"])
