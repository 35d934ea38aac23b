"""Puts the cells of a table or a figure in order, and names them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from gasser.config.composing import GROUPS
from gasser.config.report_block import Declaration, Plot
from gasser.reports import names
from gasser.reports.cells import Cell, schedule_of
from gasser.reports.grouping import cells_of
from gasser.reports.runs import SCORES
from gasser.reports.settings import is_number, is_problem_key, text_of

_KEYS_DESCRIBED_BY_VALUE_ALONE = ("dataset", "method", "framework", "task", "metric")


class Grid:
    """The cells of one table or figure, in display order.

    A cell holds runs that differ only in their seed. A key is the name of a setting, such as `framework.lr`.

    Args:
        runs: The runs to show.
        spec: The table's or figure's entry under `report:` in an experiment's YAML file.
        sweep_order: For each swept key, its values in the order in which the experiment lists them.

    Attributes:
        keys: The keys that identify a cell: those that `spec` shows, then `extra_keys`.
        extra_keys: The keys that `spec` does not show, but in which the runs differ.
        problem_keys, method_keys: `keys`, divided into those of the dataset, task, attack or metric, and all others.
    """

    def __init__(self, runs: pd.DataFrame, spec: Declaration, sweep_order: dict[str, list[str]]) -> None:
        self.spec = spec
        axis_keys = spec.axis_keys if isinstance(spec, Plot) else []
        self.cells = cells_of(runs, spec.shown_keys, axis_keys)
        self.keys = list(self.cells[0].settings)
        self.extra_keys = [key for key in self.keys if key not in spec.shown_keys]
        self.problem_keys = [key for key in self.keys if is_problem_key(key)]
        self.method_keys = [key for key in self.keys if not is_problem_key(key)]
        self._value_orders = {key: self._value_order(key, sweep_order.get(key, [])) for key in self.keys}
        self._method_titles = names.METHODS | _method_titles(self.cells)
        self.cells.sort(key=lambda cell: self._sort_key(self.keys, cell.values_of(self.keys)))

    def _value_order(self, key: str, swept_values: list[str]) -> list[str]:
        """A key's values in display order: "" (unset), then the `where:` filter's, the sweep's and all others."""
        filter_values = [text_of(value) for value in self.spec.where.get(key, [])]
        cell_values = list(dict.fromkeys(cell.settings[key] for cell in self.cells))
        if key == "dataset":
            cell_values = names.in_paper_order(cell_values)
        elif all(is_number(value) for value in cell_values if value):
            cell_values.sort(key=lambda value: float(value) if value else -math.inf)
        return ["", *filter_values, *swept_values, *cell_values]  # only a value's first position counts

    def _sort_key(self, keys: Sequence[str], values: tuple[str, ...]) -> list[int]:
        return [self._value_orders[key].index(value) for key, value in zip(keys, values, strict=True)]

    def groups(self, keys: Sequence[str], cells: Iterable[Cell] | None = None) -> dict[tuple[str, ...], list[Cell]]:
        """Groups the cells (by default all) by their values of `keys`, in display order."""
        groups: dict[tuple[str, ...], list[Cell]] = {}
        for cell in self.cells if cells is None else cells:
            groups.setdefault(cell.values_of(keys), []).append(cell)
        return dict(sorted(groups.items(), key=lambda group: self._sort_key(keys, group[0])))

    def distinct_values(self, key: str, cells: Iterable[Cell] | None = None) -> list[str]:
        """The key's values among the cells (by default all), in display order."""
        return [values[0] for values in self.groups([key], cells)]

    def key_title(self, key: str) -> str:
        return self.spec.labels.get(key) or names.key_title(key)

    def key_in_sentence(self, key: str) -> str:
        """The key's title in lower case. A title from the user's `labels:` keeps its case."""
        return self.spec.labels.get(key) or names.key_title(key).lower()

    def value_title(self, key: str, value: str) -> str:
        return self._method_titles.get(value, value) if key == "method" else names.value_title(key, value)

    def describe(self, keys: Sequence[str], cell: Cell) -> str:
        """Describes a cell by its values of `keys`, such as `GASSER, framework.lr = 0.01`."""
        phrases = []
        for key, value in zip(keys, cell.values_of(keys), strict=True):
            if key in _KEYS_DESCRIBED_BY_VALUE_ALONE:
                phrases.append(self.value_title(key, value))
            elif value and key in GROUPS:  # such as `no attack` or `GAT encoder`
                phrases.append(f"no {key}" if value == "none" else f"{self.value_title(key, value)} {key}")
            elif value:
                phrases.append(f"{self.spec.labels.get(key, key)} = {value}")
        return ", ".join(filter(None, phrases))

    def record(self, cell: Cell) -> dict[str, Any]:
        """A cell's row in a CSV file."""
        record: dict[str, Any] = dict(cell.settings)
        if "method" in record:
            record["method"] = self.value_title("method", record["method"])
        score = main_score(self.spec)
        record |= {
            "metric": cell.metric(score),
            "mean": cell.mean(score),
            "deviation": cell.deviation(score),
            "val_mean": cell.mean("val"),
            "val_deviation": cell.deviation("val"),
            "runs": len(cell.runs),
            "schedule": schedule_of([cell]),
            "tuned": cell.is_tuned,
        }
        for name in ("seconds", *SCORES):
            if pd.notna(cell.last_run[name]):
                record[name] = cell.mean(name)
        return record


def main_score(spec: Declaration) -> str:
    """The first test score in the spec's list of scores, or else the first of any kind."""
    test_scores = [score for score in spec.score if score.startswith("test")]
    return test_scores[0] if test_scores else spec.score[0]


def _method_titles(cells: list[Cell]) -> dict[str, str]:
    """Maps each method's id, such as `cca_ssg`, to its title. A run with no method is titled by its components."""
    titles = {}
    for cell in cells:
        run = cell.last_run
        groups = [group for group in ("framework", "augmentation") if run[group] != "none"]
        components_title = " + ".join(names.value_title(group, run[group]) for group in groups)
        titles[run["method_id"]] = run["method"] or components_title  # the column `method` holds a title or ""
    # A method that inherits from another may have inherited its title too, so its id is added.
    counts = Counter(titles.values())
    return {method_id: f"{title} ({method_id})" if counts[title] > 1 else title for method_id, title in titles.items()}
