"""Named methods side by side, with their ranks."""

import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.cells import best_of, cell_notes, cells_by
from gasser.reports.document import Item, Table
from gasser.reports.names import dataset_title, in_paper_order
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import as_typed, other_settings, settings_of

_MOST_COLUMNS = 16


def method_table(name: str, runs: pd.DataFrame) -> list[Item]:
    """A row for each named method, a column for each graph and setting, and the mean rank where all were run."""
    runs = as_typed(runs[runs["method"] != ""])
    if runs["method"].nunique() < 2:
        return []
    keys = {key for overrides in runs["overrides"] for key in settings_of(overrides)}
    constant = [key for key in keys if len({settings_of(each).get(key) for each in runs["overrides"]}) == 1]
    cells = cells_by(runs.assign(other=other_settings(runs, *constant)), ["method", "dataset", "other"], "test_score")
    methods, order = list(runs["method"].unique()), in_paper_order(runs["dataset"])
    columns = sorted(dict.fromkeys(key[1:] for key in cells), key=lambda column: order.index(column[0]))
    if len(columns) > _MOST_COLUMNS:
        return []
    titles = [f"{dataset_title(dataset)} {other}".strip() for dataset, other in columns]
    grid = {
        (row, at): cells[method, *column]
        for row, method in enumerate(methods)
        for at, column in enumerate(columns, 1)
        if (method, *column) in cells
    }
    ranks = (
        pd.Series({place: cell.merit for place, cell in grid.items()})
        .unstack()
        .dropna(axis=1)
        .rank(ascending=False)
        .mean(axis=1)
    )
    rows = [
        [
            method,
            *(str(grid.get((row, at), "–")) for at in range(1, len(columns) + 1)),
            "–" if pd.isna(ranks[row]) else f"{ranks[row]:.2f}",
        ]
        for row, method in enumerate(methods)
    ]
    means = pd.Series({place: cell.mean for place, cell in grid.items()}).unstack().set_axis(titles, axis=1)
    data = pd.concat([pd.Series(methods, name="method"), means, ranks.rename("rank")], axis=1)
    *others, last = map(metrics.title, runs["metric"].unique())
    shown = f"{', '.join(others)} or {last}" if others else last
    notes = [
        f"Test {shown}: mean ± deviation over seeds (number of runs).",
        "The rank is the mean over the columns that have every method.",
    ]
    if untuned := dict.fromkeys(key[0] for key, cell in cells.items() if not cell.tuned):
        notes.append(f"Not tuned by a validation search in some or all columns: {'; '.join(untuned)}.")
    notes += cell_notes(list(cells.values())) + protocol_notes(runs)
    return [
        Table(
            name,
            f"Test {shown} and rank of each method",
            ["Method", *titles, "Rank"],
            rows,
            data,
            notes,
            best=best_of(grid),
        )
    ]
