"""Builds a table that a `report:` block declares, with its ranks and the paper's published scores.

`spec` is the table's entry in that block, and `spec.score` lists the scores to show. Methods are ranked within each
problem, which is one combination of dataset, task, attack and metric. A problem key is a setting of one of those four,
and a method key is any other setting.

A `Cell` holds runs that differ only in their seed. It fills one entry of the table for each score.
"""

import math

import pandas as pd

from gasser.config.report_block import Table
from gasser.evaluation import names as metrics
from gasser.reports.cells import Cell
from gasser.reports.document import MISSING, Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import join_words
from gasser.reports.notes import data_split_notes, grid_notes, score_title
from gasser.reports.paired import paired_tables
from gasser.reports.settings import is_problem_key, text_of


def tables(name: str, spec: Table, grid: Grid) -> list[Item]:
    items: list[Item] = [scores_table(name, spec, grid)]
    if any(_published_score(spec, cell) for cell in grid.cells):
        items.append(published_table(f"{name}_published", spec, grid))
    return items + paired_tables(f"{name}_paired", f"{_title(spec, grid)}: paired differences", spec, grid)


def _row_and_column_keys(spec: Table, grid: Grid) -> tuple[list[str], list[str]]:
    """The spec's row and column keys, extended by the keys in which the runs also differ."""
    row_keys, column_keys = list(spec.rows), list(spec.columns)
    for key in grid.extra_keys:
        # The key goes on the columns if they already hold a key of its kind, problem or method.
        columns_have_same_kind = any(is_problem_key(column_key) == is_problem_key(key) for column_key in spec.columns)
        if columns_have_same_kind:
            column_keys.append(key)
        else:
            row_keys.append(key)
    return row_keys, column_keys


def _title(spec: Table, grid: Grid) -> str:
    keys = join_words(map(grid.key_in_sentence, spec.shown_keys), "and")
    return spec.title or f"{score_title(grid, main_score(spec))} by {keys}"


def _ranks(grid: Grid, score: str) -> tuple[dict[Cell, float], set[Cell]]:
    """Returns each cell's rank within its problem, and the best cells of all problems.

    A problem's cells get ranks only if every method ran on that problem.
    """
    ranks: dict[Cell, float] = {}
    best_cells = set()
    num_methods = len(grid.groups(grid.method_keys))
    for cells in grid.groups(grid.problem_keys).values():
        if len(cells) == 1:
            continue
        means = pd.Series([cell.signed_mean(score) for cell in cells])
        best_cells |= {cell for cell, mean in zip(cells, means, strict=True) if mean == means.max()}
        if len(cells) == num_methods:
            ranks |= dict(zip(cells, means.rank(ascending=False), strict=True))
    return ranks, best_cells


def _mean_rank(cells: list[Cell], ranks: dict[Cell, float]) -> str:
    cell_ranks = [ranks[cell] for cell in cells if cell in ranks]
    return f"{sum(cell_ranks) / len(cell_ranks):.2f}" if cell_ranks else MISSING


def _header(spec: Table, grid: Grid, row_keys: list[str], column_keys: list[str]) -> list[str]:
    header = [grid.key_title(key) for key in row_keys]
    score_titles = [score_title(grid, score) for score in spec.score]
    for cells in grid.groups(column_keys).values():
        column_title = grid.describe(column_keys, cells[0])
        if not column_title:
            header += score_titles
        elif len(score_titles) == 1:
            header.append(column_title)
        else:
            header += [f"{column_title}: {title}" for title in score_titles]
    return header


def _score_rows(
    spec: Table, grid: Grid, row_keys: list[str], column_keys: list[str], best_cells: set[Cell]
) -> tuple[list[list[str]], set[tuple[int, int]]]:
    """Returns the rows as text, and the (row, column) positions to print in bold: each best cell's first score."""
    columns = list(grid.groups(column_keys))
    rows = []
    best_positions = set()
    for row_index, row_cells in enumerate(grid.groups(row_keys).values()):
        row = [grid.value_title(key, row_cells[0].settings[key]) for key in row_keys]
        cell_by_column = {cell.values_of(column_keys): cell for cell in row_cells}
        for column in columns:
            cell = cell_by_column.get(column)
            if cell in best_cells:
                column_index = len(row)
                best_positions.add((row_index, column_index))
            row += [cell.text(score) if cell else MISSING for score in spec.score]
        rows.append(row)
    return rows, best_positions


def _add_mean_ranks(
    table: ReportTable, grid: Grid, row_keys: list[str], column_keys: list[str], ranks: dict[Cell, float]
) -> None:
    """Adds a column of mean ranks if the columns are problems, or a row of mean ranks if the rows are problems."""
    if column_keys and all(map(is_problem_key, column_keys)):
        table.header.append("Rank")
        for row, cells in zip(table.rows, grid.groups(row_keys).values(), strict=True):
            row.append(_mean_rank(cells, ranks))
        table.notes.append("The rank is the mean over the columns that have no missing value.")
    elif all(map(is_problem_key, row_keys)) and len(grid.spec.score) == 1:
        blank_labels = ["" for _ in row_keys[1:]]  # "Rank" goes under the first key
        mean_ranks = [_mean_rank(cells, ranks) for cells in grid.groups(column_keys).values()]
        table.rows.append(["Rank", *blank_labels, *mean_ranks])
        table.notes.append("The rank is the mean over the rows that have no missing value.")


def scores_table(name: str, spec: Table, grid: Grid) -> ReportTable:
    row_keys, column_keys = _row_and_column_keys(spec, grid)
    ranks, best_cells = _ranks(grid, spec.score[0])
    header = _header(spec, grid, row_keys, column_keys)
    rows, best_positions = _score_rows(spec, grid, row_keys, column_keys, best_cells)
    data = pd.DataFrame([grid.record(cell) | _published_score(spec, cell) for cell in grid.cells])
    table = ReportTable(
        name,
        _title(spec, grid),
        header,
        rows,
        data,
        notes=grid_notes(grid),
        num_label_columns=len(row_keys),
        bold_cells=best_positions,
    )
    if spec.ranks:
        table.data["rank"] = [ranks.get(cell, math.nan) for cell in grid.cells]
        num_ranked_problems = len({cell.values_of(grid.problem_keys) for cell in ranks})
        if num_ranked_problems > 1:
            _add_mean_ranks(table, grid, row_keys, column_keys, ranks)
    table.notes += data_split_notes(grid)
    return table


def _published_score(spec: Table, cell: Cell) -> dict[str, float]:
    """The paper's mean and deviation for the cell's settings, or {} if the paper has none."""
    for entry in spec.published:
        if all(text_of(entry[key]) == cell.settings[key] for key in spec.shown_keys):
            return {"published": float(entry["mean"]), "published_deviation": float(entry["deviation"])}
    return {}


def _published_text(spec: Table, cell: Cell) -> str:
    mean = _published_score(spec, cell)["published"]
    return metrics.format_value(cell.metric(main_score(spec)), mean)


def published_table(name: str, spec: Table, grid: Grid) -> ReportTable:
    published_cells = [cell for cell in grid.cells if _published_score(spec, cell)]
    columns = grid.groups(spec.columns, published_cells)
    header = [grid.key_title(key) for key in spec.rows]
    header += [grid.describe(spec.columns, cells[0]) for cells in columns.values()]
    rows = []
    for row_cells in grid.groups(spec.rows, published_cells).values():
        texts = {cell.values_of(spec.columns): _published_text(spec, cell) for cell in row_cells}
        row = [grid.value_title(key, row_cells[0].settings[key]) for key in spec.rows]
        row += [texts.get(column, MISSING) for column in columns]
        rows.append(row)
    title = f"{_title(spec, grid)}, as published"
    return ReportTable(name, title, header, rows, pd.DataFrame(rows, columns=header), num_label_columns=len(spec.rows))
