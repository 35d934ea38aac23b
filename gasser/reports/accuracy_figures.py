"""Figures of test accuracy against a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gasser.reports.cells import Cell, cell_notes, cells_by, marked
from gasser.reports.document import COLOURS, Figure, panels, shared_legend, wrapped_panels
from gasser.reports.names import dataset_title, graph_title, in_paper_order
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import other_settings, settings_of, settings_without, shared_notes

_MARKERS = "os^Dv<>P"


def _setting(runs: pd.DataFrame, key: str, default: str = "") -> pd.Series:
    return runs["overrides"].map(lambda overrides: settings_of(overrides).get(key, default))


def _style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _lines(runs: pd.DataFrame, label: pd.Series, *displayed: str) -> tuple[pd.Series, list[str]]:
    """Names each run's line by `label` and by the other settings, which go in a note if all runs share them."""
    others = other_settings(runs, *displayed)
    if others.nunique() > 1:
        return (label + " " + others).str.strip(), []
    return label, shared_notes("All runs", settings_without(runs["overrides"].iloc[0], *displayed), runs)


def _plot(
    name: str, title: str, runs: pd.DataFrame, x_label: str, notes: list[str], ticks: Sequence[str] = ()
) -> Figure:
    """A panel for each `panel` and dataset, a line for each `line`, and a point at `x` for each `point`."""
    datasets = in_paper_order(runs["dataset"])
    panel_names = list(runs["panel"].unique())
    cells = cells_by(runs, ["panel", "dataset", "line", "point"])
    drawing, grid = panels(len(panel_names), len(datasets))
    for (row, column), axes in np.ndenumerate(grid):
        panel, dataset = panel_names[row], datasets[column]
        axes.set_visible(any(key[:2] == (panel, dataset) for key in cells))
        for index, line in enumerate(runs["line"].unique()):
            points = [cell for key, cell in cells.items() if key[:3] == (panel, dataset, line)]
            label = marked(line, [cell for key, cell in cells.items() if key[2] == line])
            if points:
                _draw_line(axes, points, label, linestyle="" if ticks else "-", **_style(index))
        heading = f"{dataset_title(dataset)}, {panel}" if panel else dataset_title(dataset)
        axes.set(title=heading, xlabel=x_label, ylabel="Test accuracy (%)" if column == 0 else "")
        _set_ticks(axes, runs["x"], ticks)
    shared_legend(drawing)
    notes = ["Means over seeds; bars are deviations.", *notes, *cell_notes(cells.values()), *protocol_notes(runs)]
    return Figure(name, title, drawing, notes)


def _draw_line(axes: Axes, cells: list[Cell], label: str, **style: Any) -> None:
    points = sorted((cell.runs["x"].mean(), cell.mean, cell.deviation) for cell in cells)
    x, y, deviation = np.array(points).T
    bars = axes.errorbar(x, y, np.nan_to_num(deviation), capsize=2, markersize=4, **style)
    bars[0].set_gid(label)


def _set_ticks(axes: Axes, x: pd.Series, names: Sequence[str]) -> None:
    if names:
        axes.set_xticks(range(len(names)), names)
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif x.nunique() <= 5:
        axes.set_xticks(sorted(x.unique().round(3)))
    elif pd.api.types.is_integer_dtype(x):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def attack_figure(runs: pd.DataFrame) -> Figure:
    line, notes = _lines(runs, runs["method"], "attack", "attack.budget")
    budgets = runs["budget"].fillna(0).astype(float)
    runs = runs.assign(line=line, x=budgets, point=budgets)
    attacks = [attack for attack in runs["attack"].unique() if attack != "none"] or ["none"]
    # The clean runs start every attack's line, on the graphs that met it.
    parts = []
    for attack in attacks:
        met = runs["dataset"].isin(runs.loc[runs["attack"] == attack, "dataset"])
        parts.append(runs[met & runs["attack"].isin([attack, "none"])].assign(panel=f"attack={attack}"))
    notes.append("Unless attack.stage says otherwise, the encoder is pretrained on the clean graph.")
    return _plot("figure3", "Figure 3: accuracy under attack", pd.concat(parts), "Budget (share of the edges)", notes)


def band_figure(runs: pd.DataFrame) -> Figure:
    bands = _setting(runs, "augmentation.band")
    ticks = list(bands.unique())
    line, notes = _lines(runs, runs["framework"], "augmentation.band")
    runs = runs.assign(line=line, panel="", point=bands, x=bands.map(ticks.index))
    return _plot("bands", "Accuracy by the band that GASSER perturbs", runs, "Band", notes, ticks)


def noise_figure(runs: pd.DataFrame) -> Figure:
    line, notes = _lines(runs, runs["method"], "attack", "attack.noise_rate")
    runs = runs.assign(line=line, panel="", point=_setting(runs, "attack.noise_rate"), x=runs["noise_rate"])
    return _plot("mcgl_noise", "GCN against MCGL by noise rate", runs, "Share of edges between classes", notes)


def depth_figure(runs: pd.DataFrame) -> Figure:
    rates = _setting(runs, "attack.noise_rate", "1").astype(float)
    label = rates.map(lambda rate: "noise as given" if rate == 1 else f"noise rate at most {rate:g}")
    if runs["method"].nunique() > 1:
        label = runs["method"] + ", " + label
    line, notes = _lines(runs, label, "attack", "attack.noise_rate", "framework.depth")
    depths = _setting(runs, "framework.depth", "2").astype(int)
    runs = runs.assign(line=line, panel="", point=depths, x=depths, rate=rates).sort_values("rate", kind="stable")
    return _plot("mcgl_depth", "MCGL's Figure 7: GCN* by depth", runs, "Depth K", notes)


def time_figure(runs: pd.DataFrame) -> Figure:
    runs = runs.assign(graph=list(map(graph_title, runs["dataset"], runs["overrides"])))
    graphs = []
    for dataset in in_paper_order(runs["dataset"]):
        graphs += list(runs.loc[runs["dataset"] == dataset, "graph"])
    graphs = list(dict.fromkeys(graphs))
    cells = cells_by(runs, ["graph", "method"])
    drawing, grid = wrapped_panels(len(graphs), per_row=5, width=2.3, height=2.1)
    for axes, graph in zip(grid.flat, graphs, strict=False):
        for index, method in enumerate(runs["method"].unique()):
            cell = cells.get((graph, method))
            if cell is not None:
                seconds = cell.runs["seconds"].mean()
                axes.plot(seconds, cell.mean, gid=marked(method, [cell]), linestyle="", **_style(index))
        axes.set(title=graph, xscale="log", xlim=(runs["seconds"].min() / 2 + 1e-3, runs["seconds"].max() * 2))
        axes.xaxis.set_major_formatter("{x:g}")  # the usual one needs formulas, which are off
        axes.minorticks_off()
    for axes in grid[:, 0]:
        axes.set_ylabel("Test accuracy (%)")
    for axes in grid[-1]:
        axes.set_xlabel("Seconds")
    shared_legend(drawing)
    notes = ["A job's seconds, from loading the graph to the scores of all its splits.", *cell_notes(cells.values())]
    return Figure("auto_time", "Accuracy against time", drawing, notes)
