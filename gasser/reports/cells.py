"""Sorts runs into the cells of a table or the points of a figure. Only seeds are ever averaged."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from gasser.config.composing import GROUPS
from gasser.config.report_block import Declaration
from gasser.evaluation import names as metrics
from gasser.reports.names import in_paper_order, key_title, value_title
from gasser.reports.runs import SCORES
from gasser.reports.settings import changes, is_number, is_problem, setting, text_of

SHORT = "†"
# These set problems apart even where no command named them.
_PROBLEM_KEYS = ("dataset", "task", "task.inductive", "metric", "attack", "dataset.train_per_class")
_CONTENT = "dataset.content"


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: list[dict[str, Any]]
    values: dict[str, str]  # of the settings that place it
    changes: dict[str, str]  # what its command set besides
    replaces_others: bool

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
        """By seed. `score` is as in a `report:` block."""
        scores = {run["seed"]: run[column_of(score)] for run in self.runs}
        return {seed: value for seed, value in scores.items() if pd.notna(value)}

    def mean(self, score: str) -> float:
        return fmean(self.scores(score).values() or [math.nan])

    def deviation(self, score: str) -> float:
        values = list(self.scores(score).values())
        return float(np.std(values, ddof=1)) if len(values) > 1 else math.nan

    def metric(self, score: str) -> str:
        return self.run["metric"] if score in ("val", "test") else score.split("_", 1)[-1]

    def standing(self, score: str) -> float:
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
    """With the mark of a short schedule, if any of the cells behind it had one."""
    return text + SHORT if any(cell.short for cell in cells) else text


class Grid:
    """The cells of a table or a figure, by the settings that it shows.

    Any other setting in which rivals differ is `added` to those. `along` holds a figure's axes: along them, nothing
    else may change either.
    """

    def __init__(
        self, runs: pd.DataFrame, declared: Declaration, order: dict[str, list[str]], along: Sequence[str] = ()
    ) -> None:
        self.declared = declared
        runs = runs.assign(method_key=setting(runs, "method")).reset_index(drop=True)
        shown = declared.shown
        changed = _hidden_changes(runs, shown)
        problem_keys = [key for key in dict.fromkeys([*_PROBLEM_KEYS, *shown, *changed]) if is_problem(key)]
        values = changed.fillna("").assign(**{key: setting(runs, key) for key in (*shown, *problem_keys)})
        values["task.inductive"] = values["task.inductive"].replace("", "false")

        # Of the series that equal settings gave, the one launched last counts, whatever it scored.
        identity = values.groupby(list(values)).ngroup()
        latest = runs["series"] == runs["series"].groupby(identity).transform("last")
        replaced = identity.isin(identity[~latest])
        values = values[latest].copy()

        fixed = [key for key in shown if key not in along]
        fixed_problem = [key for key in fixed if is_problem(key)]
        self.added = _separating(values, fixed_problem, [key for key in problem_keys if key not in shown])
        values[_CONTENT] = _differing_content(runs[latest], values[problem_keys])
        if values[_CONTENT].any():
            self.added.append(_CONTENT)
        self.added += _separating(values, fixed + self.added, [key for key in changed if not is_problem(key)])
        self.keys = [*shown, *self.added]

        self.cells: list[Cell] = []
        records, changed_by_run = runs.to_dict("records"), changed.drop(columns=self.keys, errors="ignore").T.to_dict()
        for _, group in values.groupby(self.keys, sort=False):
            last = group.index[-1]
            by_seed = {records[index]["seed"]: records[index] for index in group.index}
            place = {key: values.at[last, key] for key in self.keys}
            others = {key: value for key, value in changed_by_run[last].items() if pd.notna(value)}
            self.cells.append(Cell(list(by_seed.values()), place, others, bool(replaced[last])))
        self._orders = {key: self._ordered(key, values[key], order.get(key, [])) for key in self.keys}
        self.cells.sort(key=lambda cell: self._position(self.keys, cell.at(self.keys)))
        self._methods = _method_titles(runs)

    def _ordered(self, key: str, values: pd.Series, swept: list[str]) -> list[str]:
        """As `where` or the experiment lists them; then graphs as in the paper, numbers rising, others as they ran."""
        present = list(values.unique())
        if key == "dataset":
            present = in_paper_order(present)
        elif all(is_number(value) for value in present if value):
            present.sort(key=lambda value: float(value or "-inf"))
        return ["", *map(text_of, self.declared.where.get(key, [])), *swept, *present]

    def _position(self, keys: Sequence[str], place: tuple[str, ...]) -> list[int]:
        return [self._orders[key].index(value) for key, value in zip(keys, place, strict=True)]

    def groups(self, keys: Sequence[str], cells: Iterable[Cell] | None = None) -> dict[tuple[str, ...], list[Cell]]:
        """The cells by their values of those keys, in order."""
        groups: dict[tuple[str, ...], list[Cell]] = {}
        for cell in self.cells if cells is None else cells:
            groups.setdefault(cell.at(keys), []).append(cell)
        return dict(sorted(groups.items(), key=lambda group: self._position(keys, group[0])))

    @property
    def problem_keys(self) -> list[str]:
        return [key for key in self.keys if is_problem(key)]

    @property
    def rival_keys(self) -> list[str]:
        return [key for key in self.keys if not is_problem(key)]

    def heading(self, key: str) -> str:
        return self.declared.labels.get(key) or key_title(key)

    def title(self, key: str, value: str) -> str:
        return self._methods.get(value, value) if key == "method" else value_title(key, value)

    def label(self, keys: Sequence[str], cell: Cell) -> str:
        """Such as `GASSER, framework.lr = 0.01`."""
        parts = []
        for key, value in zip(keys, cell.at(keys), strict=True):
            if key in ("dataset", "method", "framework", "task", "metric"):
                parts.append(self.title(key, value))
            elif value and key in GROUPS:
                parts.append(f"no {key}" if value == "none" else f"{self.title(key, value)} {key}")
            elif value:
                parts.append(f"{self.declared.labels.get(key, key)} = {value}")
        return ", ".join(filter(None, parts))

    def record(self, cell: Cell) -> dict[str, Any]:
        """A cell's row in a CSV file."""
        record: dict[str, Any] = dict(cell.values)
        if "method" in record:
            record["method"] = self.title("method", record["method"])
        main = main_score(self.declared)
        record |= {"metric": cell.metric(main), "mean": cell.mean(main), "deviation": cell.deviation(main)}
        record |= {"val_mean": cell.mean("val"), "val_deviation": cell.deviation("val"), "runs": len(cell.runs)}
        record |= {"schedule": schedule_of([cell]), "tuned": cell.tuned}
        return record | {score: cell.mean(score) for score in ("seconds", *SCORES) if pd.notna(cell.run[score])}


def main_score(declared: Declaration) -> str:
    """The one that is reported: the first on test, if there is one."""
    return next((score for score in declared.score if score.startswith("test")), declared.score[0])


def _hidden_changes(runs: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
    """What commands set besides the shown settings. A value that was the default anyway is no change."""
    changed = changes(runs)
    shortest_commands = changed.count(axis=1).groupby([runs["series"], runs["method_file"]]).transform("idxmin")
    changed = changed.loc[shortest_commands].set_axis(runs.index)
    if "method" in shown:  # a method's label names its parts
        shown = [*shown, "framework", "augmentation"]
    return changed.drop(columns=shown, errors="ignore")


def _separating(values: pd.DataFrame, fixed: list[str], candidates: list[str]) -> list[str]:
    """Those of the candidates that still vary where the fixed settings, and the earlier of them, are equal."""
    separating: list[str] = []
    for key in sorted(candidates, key=lambda key: key not in ("dataset", "method")):
        known = [*fixed, *separating]
        if len(values.drop_duplicates([*known, key])) > (len(values.drop_duplicates(known)) if known else 1):
            separating.append(key)
    return separating


def _differing_content(runs: pd.DataFrame, problems: pd.DataFrame) -> pd.Series:
    """A few digits of the graph's fingerprint, where a file changed between the runs of one problem."""
    known = runs["fingerprint"].mask(runs["fingerprint"] == "")
    alike = [*(problems[key] for key in problems), setting(runs, "dataset.normalize")]
    return runs["fingerprint"].str[:6].where(known.groupby(alike).transform("nunique") > 1, "")


def _method_titles(runs: pd.DataFrame) -> dict[str, str]:
    titles = {}
    for method, run in runs.drop_duplicates("method_key", keep="last").set_index("method_key").iterrows():
        parts = [value_title(group, run[group]) for group in ("framework", "augmentation") if run[group] != "none"]
        titles[method] = run["method"] or " + ".join(parts)
    # A method that inherits from another may have inherited its name too.
    shared = {title for title in titles.values() if list(titles.values()).count(title) > 1}
    return {method: f"{title} ({method})" if title in shared else title for method, title in titles.items()}
