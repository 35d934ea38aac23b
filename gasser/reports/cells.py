"""Averages over seeds, and paired differences."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from scipy import stats

from gasser.evaluation.names import shown, signed

SHORT = "†"
UNTUNED = "‡"
BFLOAT16 = "§"
SHORT_NOTE = f"{SHORT} A shortened schedule (schedule=short)."
UNTUNED_NOTE = f"{UNTUNED} Not tuned by a validation search here: the settings are a preset's or the defaults."
BFLOAT16_NOTE = f"{BFLOAT16} Trained with precision=bfloat16."


@dataclass(frozen=True, eq=False)
class Cell:
    """Runs with the same settings, data and code, one for each seed."""

    runs: pd.DataFrame
    column: str = "test_accuracy"
    replaces_others: bool = False

    @classmethod
    def latest(cls, runs: pd.DataFrame, column: str = "test_accuracy") -> "Cell":
        """Where several series could fill a cell, the one launched last does, whatever it scored."""
        chosen = runs[runs["series"] == runs["series"].iloc[-1]]
        return cls(chosen.drop_duplicates("seed", keep="last"), column, len(chosen) < len(runs))

    @cached_property
    def scores(self) -> pd.Series:
        return self.runs[self.column].set_axis(self.runs["seed"]).dropna()

    @cached_property
    def last_run(self) -> pd.Series:
        return self.runs.iloc[-1]

    @cached_property
    def mean(self) -> float:
        return float(self.scores.mean())

    @cached_property
    def metric(self) -> str:
        name = self.column.partition("_")[2]
        return self.runs["metric"].iloc[-1] if name == "score" else name

    @property
    def score(self) -> float:
        """The mean, signed so that more is better."""
        return signed(self.metric, self.mean)

    @cached_property
    def bfloat16(self) -> bool:
        # Only a table that mixes precisions has this column.
        return "bfloat16" in self.runs and bool(self.runs["bfloat16"].any())

    @property
    def deviation(self) -> float:
        """NaN for one run."""
        return float(self.scores.std())

    @cached_property
    def short(self) -> bool:
        return bool((self.runs["schedule"] == "short").any())

    @cached_property
    def tuned(self) -> bool:
        return bool(self.runs["tuned"].all())

    def __str__(self) -> str:
        count = len(self.scores)
        if not count:
            return ""
        spread = f" ± {shown(self.metric, self.deviation)}" if count > 1 else ""
        text = marked(f"{shown(self.metric, self.mean)}{spread} ({count})", [self])
        return text + BFLOAT16 if self.bfloat16 else text

    def record(self) -> dict[str, Any]:
        """Its columns in a CSV file."""
        return {
            "mean": self.mean,
            "deviation": self.deviation,
            "runs": len(self.scores),
            "schedule": schedule_of([self]),
            "tuned": self.tuned,
        }


def schedule_of(cells: Iterable[Cell]) -> str:
    return "short" if any(cell.short for cell in cells) else "paper"


def marked(text: str, cells: Iterable[Cell]) -> str:
    """With the mark of a short schedule, if any of the cells behind it had one."""
    return text + SHORT if schedule_of(cells) == "short" else text


def cells_by(runs: pd.DataFrame, keys: list[str], column: str = "test_accuracy") -> dict[Any, Cell]:
    return {key: Cell.latest(group, column) for key, group in runs.groupby(keys, sort=False, dropna=False)}


def best_of(cells: Mapping[tuple[int, int], Cell]) -> set[tuple[int, int]]:
    """The place of each column's best cell, and of any that equal it. A lone cell is best of nothing."""
    places = set()
    for column in {column for _, column in cells}:
        rivals = {place: cell.score for place, cell in cells.items() if place[1] == column and len(cell.scores)}
        if len(rivals) > 1:
            best = max(rivals.values())
            places |= {place for place, score in rivals.items() if score == best}
    return places


def cell_notes(cells: Collection[Cell]) -> list[str]:
    notes = [SHORT_NOTE] if any(cell.short for cell in cells) else []
    if any(cell.bfloat16 for cell in cells):
        notes.append(BFLOAT16_NOTE)
    if any(cell.replaces_others for cell in cells):
        notes.append("Some cells also have runs with other settings, data or code. Only the latest launch's are shown.")
    return notes


@dataclass(frozen=True)
class Difference:
    """first - second over the seeds that both have, with Student's 95% interval (NaN for one seed)."""

    mean: float
    low: float
    high: float
    seeds: int

    @classmethod
    def paired(cls, first: Cell, second: Cell) -> "Difference":
        gaps = (first.scores - second.scores).dropna()
        margin = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
        return cls(float(gaps.mean()), float(gaps.mean() - margin), float(gaps.mean() + margin), len(gaps))

    @property
    def interval(self) -> str:
        return f"{self.low:+.2f} to {self.high:+.2f}" if self.seeds > 1 else "needs two seeds"
