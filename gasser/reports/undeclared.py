"""Chooses a table, and a plot where numbers vary, for runs that no `report:` block shows."""

import pandas as pd

from gasser.config.report_block import Plot, ReportBlock, Table
from gasser.evaluation.names import TITLES
from gasser.reports.document import Item
from gasser.reports.experiments import declared_items
from gasser.reports.settings import changes, is_number, is_problem, setting

_MOST_PLOTTED_KEYS = 3


def sweep_names(runs: pd.DataFrame) -> pd.Series:
    """For each run, a name after the keys that its launch swept."""
    names = {"": "single_runs"}
    for launch, launched in runs[runs["launch"] != ""].groupby("launch"):
        names[launch] = "-".join(["sweep", *sorted(_swept_keys(launched))])
    return runs["launch"].map(names)


def _swept_keys(runs: pd.DataFrame) -> list[str]:
    """The keys that took several values in one launch, apart from the seed, the graph and the task."""
    sweeps = runs[runs["launch"] != ""]
    counts = changes(sweeps).groupby(sweeps["launch"]).nunique()
    return [key for key in counts if counts[key].max() > 1 and key != "task"]


def undeclared_items(name: str, runs: pd.DataFrame, order: dict[str, list[str]]) -> list[Item]:
    items: list[Item] = []
    by_task = runs.groupby("task", sort=False)
    for task, of_task in by_task:
        stem = name if len(by_task) == 1 else f"{name}_{task}"
        # The problem's keys come before the method's, and a group before its arguments.
        keys = sorted(_swept_keys(of_task), key=lambda key: (not is_problem(key), "." in key))
        blocks = [ReportBlock(tables={stem: _table(keys, of_task)}, order=order)]
        plot = _plot(keys, of_task)
        if plot:
            blocks.append(ReportBlock(figures={f"{stem}_plot": plot}, order=order))
        for block in blocks:
            made, _ = declared_items(block, of_task)
            items += made
    return items


def _table(keys: list[str], runs: pd.DataFrame) -> Table:
    """A sweep of methods is ranked by test scores. A sweep of a method's settings is ranked by validation scores."""
    method_keys = [key for key in keys if not is_problem(key)]
    groups = [key for key in method_keys if "." not in key]  # such as encoder, and not encoder.hidden
    rows = keys if method_keys else ["method", *keys]
    among_methods = bool(groups) and groups == method_keys
    if runs["graph"].nunique() > 1:
        if among_methods:
            return Table(rows=rows, columns=["dataset"])
        rows = ["dataset", *rows]
    scores = ["test", "val"] if among_methods else ["val", "test"]
    return Table(rows=rows, score=scores + _further_scores(runs), paired=bool(groups))


def _further_scores(runs: pd.DataFrame) -> list[str]:
    """The runs' other test metrics. None are added to accuracy over single classes, which papers report alone."""
    main = set(runs["metric"])
    if main == {"accuracy"} and runs["test_macro_f1"].notna().any():
        return []
    return [f"test_{metric}" for metric in TITLES if metric not in main and runs[f"test_{metric}"].notna().any()]


def _plot(keys: list[str], runs: pd.DataFrame) -> Plot | None:
    numbers = [key for key in keys if all(is_number(value) for value in setting(runs, key) if value)]
    if not numbers or len(keys) > _MOST_PLOTTED_KEYS:
        return None
    if is_problem(numbers[0]):
        return Plot(x=numbers[0], panels=["dataset"])
    return Plot(x=numbers[0], y=numbers[1] if len(numbers) > 1 else "", panels=["dataset"], score=["val"])
