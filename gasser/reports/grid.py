"""Puts the cells of a table or a figure in order, and names them."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from gasser.config.composing import GROUPS
from gasser.config.report_block import Declaration, Plot
from gasser.reports.cells import Cell, cells_of, schedule_of
from gasser.reports.names import METHODS, in_paper_order, key_title, value_title
from gasser.reports.runs import SCORES
from gasser.reports.settings import is_number, is_problem_key, text_of


class Grid:
    """The cells of one table or figure.

    Attributes:
        keys: The settings that identify a cell: those that the declaration shows, then `extra_keys`.
        extra_keys: The settings that are not declared, but in which the runs differ.
        problem_keys, method_keys: `keys`, divided into those of the dataset, task, attack or metric, and all others.
    """

    def __init__(self, runs: pd.DataFrame, declared: Declaration, order: dict[str, list[str]]) -> None:
        self.declared = declared
        self.cells = cells_of(runs, declared.shown, declared.axes if isinstance(declared, Plot) else [])
        self.keys = list(self.cells[0].settings)
        self.extra_keys = [key for key in self.keys if key not in declared.shown]
        self.problem_keys = [key for key in self.keys if is_problem_key(key)]
        self.method_keys = [key for key in self.keys if not is_problem_key(key)]
        self._value_orders = {key: self._value_order(key, order.get(key, [])) for key in self.keys}
        self._titles_by_method = METHODS | _method_titles(self.cells)
        self.cells.sort(key=lambda cell: self._sort_key(self.keys, cell.values_of(self.keys)))

    def _value_order(self, key: str, sweep_order: list[str]) -> list[str]:
        """A key's values in display order: first as `where` lists them, then as swept, then any others."""
        present = list(dict.fromkeys(cell.settings[key] for cell in self.cells))
        if key == "dataset":
            present = in_paper_order(present)
        elif all(is_number(value) for value in present if value):
            present.sort(key=lambda value: float(value or "-inf"))
        # The list may repeat a value. Only its first position counts, and "" (unset) sorts first.
        return ["", *map(text_of, self.declared.where.get(key, [])), *sweep_order, *present]

    def _sort_key(self, keys: Sequence[str], values: tuple[str, ...]) -> list[int]:
        return [self._value_orders[key].index(value) for key, value in zip(keys, values, strict=True)]

    def groups(self, keys: Sequence[str], cells: Iterable[Cell] | None = None) -> dict[tuple[str, ...], list[Cell]]:
        """Groups the cells (by default all) by their values of `keys`, in display order."""
        groups: dict[tuple[str, ...], list[Cell]] = {}
        for cell in self.cells if cells is None else cells:
            groups.setdefault(cell.values_of(keys), []).append(cell)
        return dict(sorted(groups.items(), key=lambda group: self._sort_key(keys, group[0])))

    def heading(self, key: str) -> str:
        return self.declared.labels.get(key) or key_title(key)

    def title(self, key: str, value: str) -> str:
        return self._titles_by_method.get(value, value) if key == "method" else value_title(key, value)

    def label(self, keys: Sequence[str], cell: Cell) -> str:
        """Describes a cell by its values of `keys`, such as `GASSER, framework.lr = 0.01`."""
        phrases = []
        for key, value in zip(keys, cell.values_of(keys), strict=True):
            if key in ("dataset", "method", "framework", "task", "metric"):
                phrases.append(self.title(key, value))
            elif value and key in GROUPS:
                phrases.append(f"no {key}" if value == "none" else f"{self.title(key, value)} {key}")
            elif value:
                phrases.append(f"{self.declared.labels.get(key, key)} = {value}")
        return ", ".join(filter(None, phrases))

    def record(self, cell: Cell) -> dict[str, Any]:
        """A cell's row in a CSV file."""
        record: dict[str, Any] = dict(cell.settings)
        if "method" in record:
            record["method"] = self.title("method", record["method"])
        score_name = main_score(self.declared)
        record["metric"] = cell.metric(score_name)
        record |= {"mean": cell.mean(score_name), "deviation": cell.deviation(score_name)}
        record |= {"val_mean": cell.mean("val"), "val_deviation": cell.deviation("val"), "runs": len(cell.runs)}
        record |= {"schedule": schedule_of([cell]), "tuned": cell.is_tuned}
        return record | {score: cell.mean(score) for score in ("seconds", *SCORES) if pd.notna(cell.run[score])}


def main_score(declared: Declaration) -> str:
    return next((score for score in declared.score if score.startswith("test")), declared.score[0])


def _method_titles(cells: list[Cell]) -> dict[str, str]:
    titles = {}
    for cell in cells:
        run = cell.run
        components = [value_title(group, run[group]) for group in ("framework", "augmentation") if run[group] != "none"]
        titles[run["method_key"]] = run["method"] or " + ".join(components)
    # A method that inherits from another may have inherited its name too.
    duplicates = {title for title in titles.values() if list(titles.values()).count(title) > 1}
    return {method: f"{title} ({method})" if title in duplicates else title for method, title in titles.items()}
