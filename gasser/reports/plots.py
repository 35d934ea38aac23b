"""Draws a figure that a `report:` block declares: curves with error bars, or a heat map if it has a `y` key."""

from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gasser.config.report_block import MEASUREMENTS, Plot
from gasser.reports.cells import Cell, with_short_mark
from gasser.reports.document import COLOURS, Figure, shared_legend, wrapped_panels
from gasser.reports.grid import Grid
from gasser.reports.names import join_words
from gasser.reports.notes import notes_on, score_title, split_notes
from gasser.reports.settings import is_number, is_problem_key

_MARKERS = "os^Dv<>PX"  # 9 markers and 8 colours give 72 different combinations
_PANELS_PER_ROW = 4
_MAX_TICKS = 6
_LOG_RATIO = 50  # positive values get a logarithmic axis if max / min exceeds this


def figure(name: str, plot: Plot, grid: Grid) -> Figure:
    (score,) = plot.score
    # An undeclared setting that varies gets its own panels if it is a problem key or this is a heat map, else lines.
    panel_keys = [key for key in grid.extra_keys if plot.y or is_problem_key(key)] + plot.panels
    panel_keys.sort(key=lambda key: key == "dataset")  # the dataset varies fastest, so each graph gets a column
    title_keys = panel_keys[::-1]  # the dataset comes first in a title
    line_keys = [key for key in (*plot.lines, *grid.extra_keys) if key not in panel_keys]
    panels = {grid.label(title_keys, cells[0]): cells for cells in grid.groups(panel_keys).values()}
    data = pd.DataFrame(map(grid.record, grid.cells))
    if plot.x in MEASUREMENTS:
        data[plot.x] = [cell.mean(plot.x) for cell in grid.cells]

    if plot.y:
        drawing, all_axes = wrapped_panels(len(panels), per_row=3, width=3.8, height=3.1)
        for axes, (title, cells) in zip(all_axes.flat, panels.items(), strict=False):
            _heat_map(axes, plot, grid, cells)
            axes.set_title(title)
    else:
        by_line = grid.groups(line_keys)
        labels = {values: with_short_mark(grid.label(line_keys, cells[0]), cells) for values, cells in by_line.items()}
        points = pd.DataFrame({"x": data[plot.x], "mean": data["mean"], "deviation": data["deviation"]})
        points["panel"] = pd.Categorical([grid.label(title_keys, cell) for cell in grid.cells], list(panels))
        cell_labels = [labels[cell.values_of(line_keys)] for cell in grid.cells]
        points["line"] = pd.Categorical(cell_labels, list(labels.values()))
        if plot.x not in MEASUREMENTS:
            points["x"] = _x_values(plot.x, grid)
        drawing = curves(points, grid.heading(plot.x), score_title(grid, score))

    headings = [plot.labels.get(key) or grid.heading(key).lower() for key in (plot.x, plot.y) if key]
    title = plot.title or f"{score_title(grid, score)} by {join_words(headings, 'and')}"
    return Figure(name, title, drawing, notes_on(grid) + split_notes(grid), data)


def _x_values(key: str, grid: Grid) -> Any:
    """Each cell's value of the key: floats if all are numbers, and else ordered categories."""
    values = [cell.settings[key] for cell in grid.cells]
    if all(map(is_number, values)):
        return list(map(float, values))
    titles = [grid.title(key, value) for (value,) in grid.groups([key])]
    return pd.Categorical([grid.title(key, value) for value in values], titles)


def curves(points: pd.DataFrame, x_label: str, y_label: str) -> matplotlib.figure.Figure:
    """Plots `points`, with the columns panel, line, x, mean and deviation. A categorical x gets markers only."""
    lines = list(points.groupby("line", observed=True).groups)
    panels = points.groupby("panel", observed=True)
    has_lone_last_panel = len(panels) % _PANELS_PER_ROW == 1
    per_row = _PANELS_PER_ROW + 1 if has_lone_last_panel else _PANELS_PER_ROW
    drawing, grid = wrapped_panels(len(panels), per_row, width=2.8, height=2.5)
    for axes, (title, panel) in zip(grid.flat, panels, strict=False):
        for line, line_points in panel.sort_values("x").groupby("line", observed=True):
            index = lines.index(line)
            colour = COLOURS[index % len(COLOURS)]
            style: dict[str, Any] = {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}
            x = line_points["x"]
            if x.dtype == "category":
                offset = 0.4 * ((index + 0.5) / len(lines) - 0.5)  # spreads the markers around each tick
                x = x.cat.codes + offset
                style["linestyle"] = ""
            bars = axes.errorbar(x, line_points["mean"], line_points["deviation"].fillna(0), capsize=2, **style)
            bars[0].set_gid(line)  # the label that `shared_legend` reads
        axes.set(title=title, xlabel=x_label)
        _set_ticks(axes, points["x"])
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    shared_legend(drawing)
    return drawing


def _set_ticks(axes: Axes, x: pd.Series) -> None:
    if x.dtype == "category":
        axes.set_xticks(range(len(x.cat.categories)), x.cat.categories)
        axes.set_xlim(-0.5, len(x.cat.categories) - 0.5)
        return
    if x.min() > 0 and x.max() > _LOG_RATIO * x.min():
        axes.set(xscale="log", xlim=(x.min() / 2, x.max() * 2))
        axes.minorticks_off()
    elif x.nunique() <= _MAX_TICKS:
        axes.set_xticks(x.unique())
    elif (x % 1 == 0).all():
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.xaxis.set_major_formatter("{x:.4g}")  # the default formatter needs mathtext, which reports turn off


def _heat_map(axes: Axes, plot: Plot, grid: Grid, cells: list[Cell]) -> None:
    (score,) = plot.score
    columns = [value for (value,) in grid.groups([plot.x], cells)]
    rows = [value for (value,) in grid.groups([plot.y], cells)]
    positions = {cell: (rows.index(cell.settings[plot.y]), columns.index(cell.settings[plot.x])) for cell in cells}
    means = np.full((len(rows), len(columns)), np.nan)
    for cell, position in positions.items():
        means[position] = cell.mean(score)
    image = axes.imshow(means, cmap="viridis", origin="lower", aspect="auto")
    for cell, (row, column) in positions.items():
        colour = "black" if means[row, column] > np.mean(image.get_clim()) else "white"
        text = cell.text(score).replace(" ± ", "\n± ")
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=min(8, 45 / max(means.shape)))
    axes.set_xticks(range(len(columns)), [grid.title(plot.x, value) for value in columns])
    axes.set_yticks(range(len(rows)), [grid.title(plot.y, value) for value in rows])
    axes.set(xlabel=grid.heading(plot.x), ylabel=grid.heading(plot.y))
    axes.figure.colorbar(image, label=score_title(grid, score))
