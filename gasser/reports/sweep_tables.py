"""Tables over whatever settings vary among some runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gasser.config.keys import PROBLEM_GROUPS, group_of
from gasser.evaluation import names as metrics
from gasser.reports.cells import Cell, best_of, cell_notes
from gasser.reports.comparisons import paired_tables
from gasser.reports.document import Item, ReportTable
from gasser.reports.method_tables import method_table
from gasser.reports.names import capitalised, key_title, listed, value_title
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import settings_of, shared_notes


def sweep_tables(name: str, runs: pd.DataFrame, origin: str = "", by_validation: bool = True) -> list[Item]:
    """For each task: the settings' scores, the methods' ranks and the paired differences."""
    items: list[Item] = []
    by_task = runs.groupby("task", sort=False)
    for number, (_, task_runs) in enumerate(by_task, 1):
        stem = name if len(by_task) == 1 else f"{name}_{number}"
        items.append(_settings_table(stem, task_runs, origin, by_validation))
        items += method_table(f"{stem}_ranks", task_runs)
        items += paired_tables(stem, task_runs, "test_score")
    return items


def _labels(groups: list[pd.DataFrame]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The settings that vary, a row for each group, and those that all share."""
    settings = pd.DataFrame([settings_of(group["overrides"].iloc[-1]) for group in groups], dtype=object).fillna("")
    varying = [key for key in settings if settings[key].nunique() > 1]
    shared = {key: settings[key].iloc[0] for key in settings if key not in varying}
    if varying:
        labels = settings[varying].copy()
    else:
        labels = pd.DataFrame({"settings": "as below" if shared else "the defaults"}, index=range(len(groups)))
    if labels.duplicated().any():
        labels["data and code"] = [group["series"].iloc[0][:8] for group in groups]
    return labels, shared


def _further_metrics(runs: pd.DataFrame) -> list[str]:
    """Those that stand beside the runs' main metric. With one class a node, accuracy is the field's only figure."""
    main = set(runs["metric"])
    if main == {"accuracy"} and runs["test_macro_f1"].notna().any():
        return []
    return [metric for metric in metrics.TITLES if metric not in main and runs[f"test_{metric}"].notna().any()]


@dataclass(frozen=True)
class _Row:
    settings: dict[str, str]  # those that vary between the rows
    cells: list[Cell]  # validation, test, and any further test metrics

    @property
    def validation(self) -> Cell:
        return self.cells[0]

    @property
    def problem(self) -> tuple[str, ...]:
        return tuple(value for key, value in self.settings.items() if group_of(key) in PROBLEM_GROUPS)

    def texts(self) -> list[str]:
        titles = {key: value_title(key, value) for key, value in self.settings.items()}
        if "method" in titles:
            titles["method"] = self.validation.last_run["method"] or titles["method"]
        return [*titles.values(), *map(str, self.cells)]

    def record(self) -> dict[str, Any]:
        validation, test, *further = self.cells
        about_test = test.record()
        return {
            **self.settings,
            "val_mean": validation.mean,
            "val_deviation": validation.deviation,
            "test_mean": about_test.pop("mean"),
            "test_deviation": about_test.pop("deviation"),
            **about_test,
            **{cell.column: cell.mean for cell in further},
        }


def _best_cells(rows: list[_Row]) -> set[tuple[int, int]]:
    """Rows compete only within their problem."""
    grids: dict[tuple[str, ...], dict[tuple[int, int], Cell]] = defaultdict(dict)
    for index, row in enumerate(rows):
        for column, cell in enumerate(row.cells, len(row.settings)):
            grids[row.problem][index, column] = cell
    return {place for grid in grids.values() for place in best_of(grid)}


def _settings_table(name: str, runs: pd.DataFrame, origin: str, by_validation: bool) -> ReportTable:
    """A row for each series, so that runs with different settings, data or code stay apart."""
    groups = [group for _, group in runs.groupby("series", sort=False)]
    labels, shared = _labels(groups)
    further = _further_metrics(runs)
    columns = ["val_score", "test_score", *(f"test_{metric}" for metric in further)]
    rows = []
    for settings, group in zip(labels.to_dict("records"), groups, strict=True):
        rows.append(_Row(settings, [Cell.latest(group, column) for column in columns]))
    if by_validation:
        problems = [row.problem for row in rows]
        rows.sort(key=lambda row: (problems.index(row.problem), -row.validation.score))

    metric = " or ".join(map(metrics.title, runs["metric"].unique()))
    order = " Best on validation first." if by_validation else ""
    notes = [f"Mean {metric} ± deviation over seeds (number of runs).{order}", *shared_notes("All rows", shared, runs)]
    if origin:
        notes.append(origin)
    untuned = sum(not row.validation.tuned for row in rows)
    if untuned:
        notes.append(f"{untuned} of {len(rows)} rows start from no preset that a validation search tuned.")
    notes += cell_notes([row.validation for row in rows]) + protocol_notes(runs)

    headings = [key_title(key) for key in labels]
    return ReportTable(
        name,
        title=f"{capitalised(metric)} by {listed(headings, 'and').lower()}",
        header=[*headings, "Validation", "Test", *(f"Test {metrics.title(other)}" for other in further)],
        rows=[row.texts() for row in rows],
        data=pd.DataFrame([row.record() for row in rows]),
        notes=notes,
        labels=len(headings),
        best=_best_cells(rows),
    )
