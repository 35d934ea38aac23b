"""Sorts runs into the cells of a table or the points of a figure. Only seeds are ever averaged."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.settings import changes, is_problem, setting

SHORT = "†"
# These set problems apart even where no command named them.
_PROBLEM_KEYS = (
    *("dataset", "task", "metric", "attack", "attack.budget", "attack.stage", "attack.noise_rate"),
    *("task.inductive", "task.val_share", "task.test_share", "task.clusters"),
    *("dataset.train_per_class", "dataset.train_share", "dataset.val_share", "dataset.splits"),
)
_CONTENT = "dataset.content"


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: list[dict[str, Any]]
    values: dict[str, str]  # of the settings that decide its row and column
    changes: dict[str, str]  # the other settings that its command gave
    replaces_others: bool  # whether the same command also has earlier runs, which are left out

    @property
    def run(self) -> dict[str, Any]:
        return self.runs[-1]

    @property
    def short(self) -> bool:
        return any(run["schedule"] == "short" for run in self.runs)

    @property
    def tuned(self) -> bool:
        return all(run["tuned"] for run in self.runs)

    def at(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.values[key] for key in keys)

    def scores(self, score: str) -> dict[int, float]:
        """Each seed's score. `score` is named as in a `report:` block, such as `test` or `val_macro_f1`."""
        scores = {run["seed"]: run[column_of(score)] for run in self.runs}
        return {seed: value for seed, value in scores.items() if pd.notna(value)}

    def mean(self, score: str) -> float:
        return fmean(self.scores(score).values() or [math.nan])

    def deviation(self, score: str) -> float:
        values = list(self.scores(score).values())
        return float(np.std(values, ddof=1)) if len(values) > 1 else math.nan

    def metric(self, score: str) -> str:
        return self.run["metric"] if score in ("val", "test") else score.split("_", 1)[-1]

    def signed_mean(self, score: str) -> float:
        """The mean, signed so that more is better, and rounded so that equal scores tie."""
        mean = round(self.mean(score), 6)
        return -mean if score == "seconds" else metrics.signed(self.metric(score), mean)

    def text(self, score: str) -> str:
        figures = [figure for figure in (self.mean(score), self.deviation(score)) if not math.isnan(figure)]
        return marked(" ± ".join(metrics.shown(self.metric(score), figure) for figure in figures), [self])


def column_of(score: str) -> str:
    return f"{score}_score" if score in ("val", "test") else score


def schedule_of(cells: Iterable[Cell]) -> str:
    return "short" if any(cell.short for cell in cells) else "paper"


def marked(text: str, cells: Iterable[Cell]) -> str:
    """Adds the mark of a short schedule to the text, if any of the cells had one."""
    return text + SHORT if any(cell.short for cell in cells) else text


def cells_of(runs: pd.DataFrame, shown: list[str], axes: list[str]) -> list[Cell]:
    """Groups the runs by the shown settings, and by any other setting in which a cell's runs would differ.

    `axes` are the settings along a figure's axes. No other setting may change along a curve either.
    """
    runs = runs.assign(method_key=setting(runs, "method")).reset_index(drop=True)
    changed = _hidden_changes(runs, shown)
    problem_keys = [key for key in dict.fromkeys([*_PROBLEM_KEYS, *shown, *changed]) if is_problem(key)]
    values = changed.fillna("").assign(**{key: setting(runs, key) for key in (*shown, *problem_keys)})
    values["task.inductive"] = values["task.inductive"].replace("", "false")

    # Equal commands give several series if presets, data or code changed. The last one counts, whatever it scored.
    commands = values.groupby(list(values)).ngroup()
    is_latest = runs["series"] == runs["series"].groupby(commands).transform("last")
    replaces_others = commands.isin(commands[~is_latest])
    values = values[is_latest]
    values = values.assign(**{_CONTENT: _differing_content(runs[is_latest], values[problem_keys])})

    # The problem's settings must be equal for all methods that are compared. A method's need only be so within a cell.
    fixed = [key for key in shown if key not in axes]
    hidden = [key for key in values if key not in shown]
    added = _separating(values, [key for key in fixed if is_problem(key)], [key for key in hidden if is_problem(key)])
    added += _separating(values, [*fixed, *added], [key for key in hidden if not is_problem(key)])

    keys = [*shown, *added]
    records = runs.to_dict("records")
    other_changes = changed.drop(columns=keys, errors="ignore").T.to_dict()
    cells = []
    for place, group in values.groupby(keys, sort=False):
        last = group.index[-1]
        by_seed = {records[index]["seed"]: records[index] for index in group.index}
        others = {key: value for key, value in other_changes[last].items() if pd.notna(value)}
        cells.append(Cell(list(by_seed.values()), dict(zip(keys, place, strict=True)), others, replaces_others[last]))
    return cells


def _hidden_changes(runs: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """What commands set besides the shown settings. A value that was the default anyway is no change."""
    changed = changes(runs).replace("", "null")
    # The runs of one series have equal settings, so the command with the fewest overrides stands for them all.
    shortest_commands = changed.count(axis=1).groupby([runs["series"], runs["method_file"]]).transform("idxmin")
    changed = changed.loc[shortest_commands].set_axis(runs.index)
    if "method" in shown:  # a method's label names its parts
        shown = [*shown, "framework", "augmentation"]
    return changed.drop(columns=shown, errors="ignore")


def _separating(values: pd.DataFrame, fixed: list[str], candidates: list[str]) -> list[str]:
    """The candidates that still vary among runs with equal `fixed` settings. Each one found then counts as fixed."""
    separating: list[str] = []
    for key in sorted(candidates, key=lambda key: key not in ("dataset", "method")):  # those two first
        known = [*fixed, *separating]
        num_groups = len(values.drop_duplicates(known)) if known else 1
        if len(values.drop_duplicates([*known, key])) > num_groups:
            separating.append(key)
    return separating


def _differing_content(runs: pd.DataFrame, problems: pd.DataFrame) -> pd.Series:
    """A few digits of the graph's fingerprint, where a file changed between the runs of one problem."""
    known = runs["fingerprint"].mask(runs["fingerprint"] == "")
    alike = [*(problems[key] for key in problems), setting(runs, "dataset.normalize")]
    differs = known.groupby(alike).transform("nunique") > 1
    return runs["fingerprint"].str[:6].where(differs, "")
