"""Named methods side by side, with their ranks."""

import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.cells import best_of, cell_notes, cells_by
from gasser.reports.document import MISSING, Item, ReportTable
from gasser.reports.names import dataset_title, in_paper_order, listed
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import as_typed, keys_of, other_settings, settings_of

_MOST_COLUMNS = 16


def method_table(name: str, runs: pd.DataFrame) -> list[Item]:
    """A row for each named method, a column for each graph and setting, and the mean rank where all were run."""
    runs = as_typed(runs[runs["method"] != ""])
    if runs["method"].nunique() < 2:
        return []
    settings = [settings_of(overrides) for overrides in runs["overrides"]]
    constant = [key for key in keys_of(runs) if len({run.get(key) for run in settings}) == 1]
    cells = cells_by(runs.assign(other=other_settings(runs, *constant)), ["method", "dataset", "other"], "test_score")
    methods = list(runs["method"].unique())
    order = in_paper_order(runs["dataset"])
    problems = list(dict.fromkeys((dataset, other) for _, dataset, other in cells))
    problems.sort(key=lambda problem: order.index(problem[0]))
    if len(problems) > _MOST_COLUMNS:
        return []

    grid = {}  # by row and column; column 0 holds the methods' names
    for (method, dataset, other), cell in cells.items():
        grid[methods.index(method), 1 + problems.index((dataset, other))] = cell
    scores = pd.Series({place: cell.score for place, cell in grid.items()}).unstack()
    ranks = scores.dropna(axis=1).rank(ascending=False).mean(axis=1)
    rows = []
    for row, method in enumerate(methods):
        texts = [str(grid.get((row, column), MISSING)) for column in scores.columns]
        rows.append([method, *texts, MISSING if pd.isna(ranks[row]) else f"{ranks[row]:.2f}"])

    headings = [f"{dataset_title(dataset)} {other}".strip() for dataset, other in problems]
    means = pd.Series({place: cell.mean for place, cell in grid.items()}).unstack().set_axis(headings, axis=1)
    data = pd.concat([pd.Series(methods, name="method"), means, ranks.rename("rank")], axis=1)
    metric = listed(map(metrics.title, runs["metric"].unique()), "or")
    notes = [
        f"Test {metric}: mean ± deviation over seeds (number of runs).",
        "The rank is the mean over the columns that have every method.",
    ]
    untuned = dict.fromkeys(method for (method, _, _), cell in cells.items() if not cell.tuned)
    if untuned:
        notes.append(f"Not tuned by a validation search in some or all columns: {'; '.join(untuned)}.")
    notes += cell_notes(cells.values()) + protocol_notes(runs)
    title = f"Test {metric} and rank of each method"
    return [ReportTable(name, title, ["Method", *headings, "Rank"], rows, data, notes, best=best_of(grid))]
