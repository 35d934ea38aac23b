"""A report's items, which are tables and figures. Their strings are plain text: each output format escapes them."""

import math
from dataclasses import dataclass, field

import matplotlib.figure
import numpy as np
import pandas as pd

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
MISSING = "–"
_MIN_FIGURE_WIDTH, _LEGEND_HEIGHT = 6.4, 0.6  # in inches


@dataclass
class ReportTable:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    data: pd.DataFrame  # the same values as numbers, for the CSV file
    notes: list[str] = field(default_factory=list)
    num_label_columns: int = 1  # the leading columns that hold text, not numbers
    bold_cells: set[tuple[int, int]] = field(default_factory=set)  # (row, column) indices


@dataclass
class Figure:
    name: str
    title: str
    drawing: matplotlib.figure.Figure
    notes: list[str] = field(default_factory=list)
    data: pd.DataFrame | None = None  # the plotted values, for the CSV file


Item = ReportTable | Figure


def panels(
    rows: int, columns: int, width: float = 3.2, height: float = 2.8
) -> tuple[matplotlib.figure.Figure, np.ndarray]:
    """Creates a figure without pyplot, so that no display is needed. Returns it with its (rows, columns) axes."""
    size = (max(_MIN_FIGURE_WIDTH, width * columns), height * rows + _LEGEND_HEIGHT)
    drawing = matplotlib.figure.Figure(figsize=size, layout="constrained")
    return drawing, drawing.subplots(rows, columns, squeeze=False)


def wrapped_panels(
    count: int, per_row: int, width: float, height: float
) -> tuple[matplotlib.figure.Figure, np.ndarray]:
    """Lays out `count` panels in rows of `per_row`, and hides the unused axes of the last row."""
    drawing, all_axes = panels(math.ceil(count / per_row), min(count, per_row), width, height)
    for axes in all_axes.flat[count:]:
        axes.set_visible(False)
    return drawing, all_axes


def shared_legend(drawing: matplotlib.figure.Figure) -> None:
    """Adds one legend below all panels. Callers label artists with `gid=`: matplotlib hides a `label=` like `_x`."""
    artists = [artist for axes in drawing.axes for artist in axes.get_children()]
    handles = {str(artist.get_gid()): artist for artist in artists if artist.get_gid()}
    characters_across = int(drawing.get_figwidth() * 11)  # about 11 characters fit in an inch
    characters_per_entry = max(map(len, handles), default=0) + 8  # with room for the marker
    columns = max(1, min(len(handles), characters_across // characters_per_entry))
    if handles:
        drawing.legend(handles.values(), list(handles), loc="outside lower center", ncols=columns, frameon=False)
