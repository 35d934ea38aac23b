"""A cell of a table, or a point of a figure. It averages over seeds and nothing else.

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

SHORT_MARK = "†"  # follows a score that was trained with schedule=short


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: list[dict[str, Any]]  # rows of the table of runs
    settings: dict[str, str]  # those that decide its row and column, such as {"dataset": "cora"}; "" means unset
    other_overrides: dict[str, str]  # the command line's overrides of any other settings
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
        rounded = float(f"{mean:.8g}") if metric in metrics.IN_LABEL_UNITS else round(mean, 6)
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
