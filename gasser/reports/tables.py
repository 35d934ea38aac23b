"""A declared table, with its ranks and the published figures."""

import math

import pandas as pd

from gasser.config.report_block import Table
from gasser.reports.cells import Cell
from gasser.reports.document import MISSING, Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import listed
from gasser.reports.notes import notes_on, score_title, split_notes
from gasser.reports.paired import paired_table
from gasser.reports.settings import is_problem, text_of


def tables(name: str, table: Table, grid: Grid) -> list[Item]:
    items: list[Item] = [scores_table(name, table, grid)]
    if any(_published(table, cell) for cell in grid.cells):
        items.append(published_table(f"{name}_published", table, grid))
    return items + paired_table(f"{name}_paired", f"{_title(table, grid)}: paired differences", table, grid)


def _axes(table: Table, grid: Grid) -> tuple[list[str], list[str]]:
    """The row keys and the column keys. An added key joins the columns if they have its kind: problem or method."""
    kinds = set(map(is_problem, table.columns))
    to_columns = [key for key in grid.added if is_problem(key) in kinds]
    to_rows = [key for key in grid.added if key not in to_columns]
    return table.rows + to_rows, table.columns + to_columns


def _title(table: Table, grid: Grid) -> str:
    headings = (grid.heading(key) if key in table.labels else grid.heading(key).lower() for key in table.shown)
    return table.title or f"{score_title(grid, main_score(table))} by {listed(headings, 'and')}"


def _ranks(grid: Grid, score: str) -> tuple[dict[Cell, float], set[Cell]]:
    """Returns each cell's rank in its problem, if every method ran on that problem, and each problem's best cells."""
    ranks: dict[Cell, float] = {}
    best = set()
    num_methods = len(grid.groups(grid.method_keys))
    for cells in grid.groups(grid.problem_keys).values():
        if len(cells) == 1:
            continue
        means = pd.Series([cell.signed_mean(score) for cell in cells])
        best |= {cell for cell, mean in zip(cells, means, strict=True) if mean == means.max()}
        if len(cells) == num_methods:
            ranks |= dict(zip(cells, means.rank(ascending=False), strict=True))
    return ranks, best


def _mean_rank(cells: list[Cell], ranks: dict[Cell, float]) -> str:
    own = [ranks[cell] for cell in cells if cell in ranks]
    return f"{sum(own) / len(own):.2f}" if own else MISSING


def scores_table(name: str, table: Table, grid: Grid) -> ReportTable:
    row_keys, column_keys = _axes(table, grid)
    by_row, by_column = grid.groups(row_keys), grid.groups(column_keys)
    ranks, best = _ranks(grid, table.score[0])
    header = list(map(grid.heading, row_keys))
    for cells in by_column.values():
        label = grid.label(column_keys, cells[0])
        for score in table.score:
            if not label:
                header.append(score_title(grid, score))
            else:
                header.append(label if len(table.score) == 1 else f"{label}: {score_title(grid, score)}")

    rows: list[list[str]] = []
    bold = set()
    for place, cells in by_row.items():
        texts = list(map(grid.title, row_keys, place))
        at = {cell.at(column_keys): cell for cell in cells}
        for column in by_column:
            if at.get(column) in best:
                bold.add((len(rows), len(texts)))
            texts += [at[column].text(score) if column in at else MISSING for score in table.score]
        rows.append(texts)

    notes = notes_on(grid)
    ranked_problems = grid.groups(grid.problem_keys, cells=ranks.keys())
    if table.ranks and len(ranked_problems) > 1:
        if column_keys and all(map(is_problem, column_keys)):
            header.append("Rank")
            for texts, cells in zip(rows, by_row.values(), strict=True):
                texts.append(_mean_rank(cells, ranks))
            notes.append("The rank is the mean over the columns that have no gap.")
        elif all(map(is_problem, row_keys)) and len(table.score) == 1:
            padding = [""] * (len(row_keys) - 1)
            rows.append(["Rank", *padding, *(_mean_rank(cells, ranks) for cells in by_column.values())])
            notes.append("The rank is the mean over the rows that have no gap.")

    data = pd.DataFrame([grid.record(cell) | _published(table, cell) for cell in grid.cells])
    if table.ranks:
        data["rank"] = [ranks.get(cell, math.nan) for cell in grid.cells]
    return ReportTable(name, _title(table, grid), header, rows, data, notes + split_notes(grid), len(row_keys), bold)


def _published(table: Table, cell: Cell) -> dict[str, float]:
    for figure in table.published:
        if tuple(text_of(figure[key]) for key in table.shown) == cell.at(table.shown):
            return {"published": float(figure["mean"]), "published_deviation": float(figure["deviation"])}
    return {}


def published_table(name: str, table: Table, grid: Grid) -> ReportTable:
    """The paper's own figures, for the rows and columns that were run."""
    known = [cell for cell in grid.cells if _published(table, cell)]
    by_column = grid.groups(table.columns, known)
    header = [*map(grid.heading, table.rows), *(grid.label(table.columns, cells[0]) for cells in by_column.values())]
    rows = []
    for place, cells in grid.groups(table.rows, known).items():
        texts = {cell.at(table.columns): f"{_published(table, cell)['published']:.1f}" for cell in cells}
        rows.append([*map(grid.title, table.rows, place), *(texts.get(column, MISSING) for column in by_column)])
    title = f"{_title(table, grid)}, as published"
    return ReportTable(name, title, header, rows, pd.DataFrame(rows, columns=header), labels=len(table.rows))
