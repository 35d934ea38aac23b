"""Draws a figure that a `report:` block declares: curves with error bars, or a heat map if it has a `y` key.

A `Grid` holds the figure's cells. A `Cell` holds runs that differ only in their seed, and is drawn as one point.
"""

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
from gasser.reports.notes import data_split_notes, grid_notes, score_title
from gasser.reports.settings import is_number, is_problem_key

_MARKERS = "os^Dv<>PX"  # 9 markers and 8 colours give 72 different combinations
_PANELS_PER_ROW = 4
_MAX_TICKS = 6
_LOG_RATIO = 50  # positive values get a logarithmic axis if max / min exceeds this
_DODGE_WIDTH = 0.4  # on a categorical axis, the lines' markers are spread over this width around each tick


def figure(name: str, plot: Plot, grid: Grid) -> Figure:
    (score,) = plot.score
    data = pd.DataFrame([grid.record(cell) for cell in grid.cells])
    if plot.x in MEASUREMENTS:  # a measured value, such as seconds, and not a setting
        data[plot.x] = _x_values(plot.x, grid)
    if plot.is_heat_map:
        drawing = _heat_maps(plot, grid)
    else:
        drawing = curves(_curve_points(plot, grid), grid.key_title(plot.x), score_title(grid, score))
    axis_keys = [plot.x, plot.y] if plot.is_heat_map else [plot.x]
    default_title = f"{score_title(grid, score)} by {join_words(map(grid.key_in_sentence, axis_keys), 'and')}"
    return Figure(name, plot.title or default_title, drawing, grid_notes(grid) + data_split_notes(grid), data)


def _panel_keys(plot: Plot, grid: Grid) -> list[str]:
    """The settings that get a panel for each value. `grid.extra_keys` vary too, though the plot does not list them."""
    if plot.is_heat_map:
        keys = grid.extra_keys + plot.panels
    else:  # Extra keys of the dataset, task, attack or metric get panels. Other extra keys get lines.
        keys = [key for key in grid.extra_keys if is_problem_key(key)] + plot.panels
    if "dataset" in keys:  # The last key varies fastest, so each graph gets a column of panels.
        keys.remove("dataset")
        keys.append("dataset")
    return keys


def _panel_title(grid: Grid, panel_keys: list[str], cell: Cell) -> str:
    return grid.describe(panel_keys[::-1], cell)  # reversed, so that the title starts with the dataset


def _curve_points(plot: Plot, grid: Grid) -> pd.DataFrame:
    """A row for each cell, in the form that `curves` takes."""
    (score,) = plot.score
    panel_keys = _panel_keys(plot, grid)
    line_keys = [key for key in plot.lines + grid.extra_keys if key not in panel_keys]
    panel_titles: dict[Cell, str] = {}
    for cells in grid.groups(panel_keys).values():
        panel_titles |= dict.fromkeys(cells, _panel_title(grid, panel_keys, cells[0]))
    line_labels: dict[Cell, str] = {}
    for cells in grid.groups(line_keys).values():
        label = with_short_mark(grid.describe(line_keys, cells[0]), cells)  # adds † if a schedule was shortened
        line_labels |= dict.fromkeys(cells, label)
    return pd.DataFrame(
        {
            "panel": _categorical(grid, panel_titles),
            "line": _categorical(grid, line_labels),
            "x": _x_values(plot.x, grid),
            "mean": [cell.mean(score) for cell in grid.cells],
            "deviation": [cell.deviation(score) for cell in grid.cells],
        }
    )


def _categorical(grid: Grid, label_by_cell: dict[Cell, str]) -> pd.Categorical:
    """The label of each of the grid's cells. The categories are ordered as in `label_by_cell`."""
    categories = list(dict.fromkeys(label_by_cell.values()))
    return pd.Categorical([label_by_cell[cell] for cell in grid.cells], categories)


def _x_values(key: str, grid: Grid) -> list[float] | pd.Categorical:
    """Each cell's value of the key: floats if all are numbers, and else ordered categories."""
    if key in MEASUREMENTS:
        return [cell.mean(key) for cell in grid.cells]
    values = [cell.settings[key] for cell in grid.cells]
    if all(map(is_number, values)):
        return list(map(float, values))
    categories = [grid.value_title(key, value) for value in grid.distinct_values(key)]
    return pd.Categorical([grid.value_title(key, value) for value in values], categories)


def curves(points: pd.DataFrame, x_label: str, y_label: str) -> matplotlib.figure.Figure:
    """Plots `points`, with the columns panel, line, x, mean and deviation. A categorical x gets markers only."""
    line_labels = list(points.groupby("line", observed=True).groups)
    panels = points.groupby("panel", observed=True)
    has_lone_last_panel = len(panels) % _PANELS_PER_ROW == 1
    per_row = _PANELS_PER_ROW + 1 if has_lone_last_panel else _PANELS_PER_ROW
    drawing, all_axes = wrapped_panels(len(panels), per_row, width=2.8, height=2.5)
    for axes, (title, panel) in zip(all_axes.flat, panels, strict=False):
        for label, line_points in panel.sort_values("x").groupby("line", observed=True):
            _draw_line(axes, line_points, label, line_labels)
        axes.set(title=title, xlabel=x_label)
        _set_ticks(axes, points["x"])
    for axes in all_axes[:, 0]:
        axes.set_ylabel(y_label)
    shared_legend(drawing)
    return drawing


def _draw_line(axes: Axes, points: pd.DataFrame, label: str, all_labels: list[str]) -> None:
    index = all_labels.index(label)
    colour = COLOURS[index % len(COLOURS)]
    style: dict[str, Any] = {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}
    x = points["x"]
    if x.dtype == "category":
        position = (index + 0.5) / len(all_labels)  # in (0, 1)
        x = x.cat.codes + _DODGE_WIDTH * (position - 0.5)
        style["linestyle"] = ""
    line, _, _ = axes.errorbar(x, points["mean"], points["deviation"].fillna(0), capsize=2, **style)
    line.set_gid(label)  # `shared_legend` reads its labels from `gid`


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


def _heat_maps(plot: Plot, grid: Grid) -> matplotlib.figure.Figure:
    panel_keys = _panel_keys(plot, grid)
    panels = list(grid.groups(panel_keys).values())
    drawing, all_axes = wrapped_panels(len(panels), per_row=3, width=3.8, height=3.1)
    for axes, cells in zip(all_axes.flat, panels, strict=False):
        _draw_heat_map(axes, plot, grid, cells)
        axes.set_title(_panel_title(grid, panel_keys, cells[0]))
    return drawing


def _draw_heat_map(axes: Axes, plot: Plot, grid: Grid, cells: list[Cell]) -> None:
    (score,) = plot.score
    columns = grid.distinct_values(plot.x, cells)
    rows = grid.distinct_values(plot.y, cells)
    positions = {cell: (rows.index(cell.settings[plot.y]), columns.index(cell.settings[plot.x])) for cell in cells}
    means = np.full((len(rows), len(columns)), np.nan)
    for cell, position in positions.items():
        means[position] = cell.mean(score)
    image = axes.imshow(means, cmap="viridis", origin="lower", aspect="auto")
    font_size = min(8, 45 / max(means.shape))  # shrinks above five rows or columns, so that the text fits
    for cell, (row, column) in positions.items():
        colour = "black" if means[row, column] > np.mean(image.get_clim()) else "white"
        text = cell.text(score).replace(" ± ", "\n± ")
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=font_size)
    axes.set_xticks(range(len(columns)), [grid.value_title(plot.x, value) for value in columns])
    axes.set_yticks(range(len(rows)), [grid.value_title(plot.y, value) for value in rows])
    axes.set(xlabel=grid.key_title(plot.x), ylabel=grid.key_title(plot.y))
    axes.figure.colorbar(image, label=score_title(grid, score))
