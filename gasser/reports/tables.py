"""Builds a table that a `report:` block declares, with its ranks and the paper's published scores.

Methods are ranked within each problem, which is one combination of dataset, task, attack and metric.
"""

import math

import pandas as pd

from gasser.config.report_block import Table
from gasser.reports.cells import Cell
from gasser.reports.document import MISSING, Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import join_words
from gasser.reports.notes import notes_on, score_title, split_notes
from gasser.reports.paired import paired_table
from gasser.reports.settings import is_problem_key, text_of


def tables(name: str, table: Table, grid: Grid) -> list[Item]:
    items: list[Item] = [scores_table(name, table, grid)]
    if any(_published_score(table, cell) for cell in grid.cells):
        items.append(published_table(f"{name}_published", table, grid))
    return items + paired_table(f"{name}_paired", f"{_title(table, grid)}: paired differences", table, grid)


def _row_and_column_keys(table: Table, grid: Grid) -> tuple[list[str], list[str]]:
    """Returns the row keys and the column keys.

    An undeclared problem key goes to the columns if they already have a problem key, and likewise a method key.
    """
    column_kinds = set(map(is_problem_key, table.columns))
    to_columns = [key for key in grid.extra_keys if is_problem_key(key) in column_kinds]
    to_rows = [key for key in grid.extra_keys if key not in to_columns]
    return table.rows + to_rows, table.columns + to_columns


def _title(table: Table, grid: Grid) -> str:
    headings = (grid.heading(key) if key in table.labels else grid.heading(key).lower() for key in table.shown)
    return table.title or f"{score_title(grid, main_score(table))} by {join_words(headings, 'and')}"


def _ranks(grid: Grid, score: str) -> tuple[dict[Cell, float], set[Cell]]:
    """Returns each cell's rank in its problem, if every method ran on that problem, and each problem's best cells."""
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


def _column_headings(label: str, table: Table, grid: Grid) -> list[str]:
    score_titles = [score_title(grid, score) for score in table.score]
    if not label:
        return score_titles
    return [label] if len(score_titles) == 1 else [f"{label}: {title}" for title in score_titles]


def scores_table(name: str, table: Table, grid: Grid) -> ReportTable:
    row_keys, column_keys = _row_and_column_keys(table, grid)
    cells_by_row, cells_by_column = grid.groups(row_keys), grid.groups(column_keys)
    ranks, best_cells = _ranks(grid, table.score[0])
    header = list(map(grid.heading, row_keys))
    for cells in cells_by_column.values():
        header += _column_headings(grid.label(column_keys, cells[0]), table, grid)

    rows: list[list[str]] = []
    bold_cells = set()
    for row_values, cells in cells_by_row.items():
        texts = list(map(grid.title, row_keys, row_values))
        cell_by_column = {cell.values_of(column_keys): cell for cell in cells}
        for column in cells_by_column:
            cell = cell_by_column.get(column)
            if cell in best_cells:
                bold_cells.add((len(rows), len(texts)))
            texts += [cell.text(score) if cell else MISSING for score in table.score]
        rows.append(texts)

    notes = notes_on(grid)
    ranked_problems = grid.groups(grid.problem_keys, cells=ranks.keys())
    # Mean ranks get a column if the columns are problems, or else a row if the rows are problems.
    if table.ranks and len(ranked_problems) > 1:
        if column_keys and all(map(is_problem_key, column_keys)):
            header.append("Rank")
            for texts, cells in zip(rows, cells_by_row.values(), strict=True):
                texts.append(_mean_rank(cells, ranks))
            notes.append("The rank is the mean over the columns that have no missing value.")
        elif all(map(is_problem_key, row_keys)) and len(table.score) == 1:
            padding = [""] * (len(row_keys) - 1)
            rows.append(["Rank", *padding, *(_mean_rank(cells, ranks) for cells in cells_by_column.values())])
            notes.append("The rank is the mean over the rows that have no missing value.")

    data = pd.DataFrame([grid.record(cell) | _published_score(table, cell) for cell in grid.cells])
    if table.ranks:
        data["rank"] = [ranks.get(cell, math.nan) for cell in grid.cells]
    notes += split_notes(grid)
    return ReportTable(name, _title(table, grid), header, rows, data, notes, len(row_keys), bold_cells)


def _published_score(table: Table, cell: Cell) -> dict[str, float]:
    for entry in table.published:
        if tuple(text_of(entry[key]) for key in table.shown) == cell.values_of(table.shown):
            return {"published": float(entry["mean"]), "published_deviation": float(entry["deviation"])}
    return {}


def published_table(name: str, table: Table, grid: Grid) -> ReportTable:
    published_cells = [cell for cell in grid.cells if _published_score(table, cell)]
    by_column = grid.groups(table.columns, published_cells)
    header = [*map(grid.heading, table.rows), *(grid.label(table.columns, cells[0]) for cells in by_column.values())]
    rows = []
    for row_values, cells in grid.groups(table.rows, published_cells).items():
        texts = {cell.values_of(table.columns): f"{_published_score(table, cell)['published']:.1f}" for cell in cells}
        rows.append([*map(grid.title, table.rows, row_values), *(texts.get(column, MISSING) for column in by_column)])
    title = f"{_title(table, grid)}, as published"
    return ReportTable(name, title, header, rows, pd.DataFrame(rows, columns=header), num_label_columns=len(table.rows))
