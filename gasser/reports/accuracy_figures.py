"""Figures of test accuracy against a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from gasser.reports.cells import SHORT, cell_notes, cells_by
from gasser.reports.document import COLOURS, Figure, panels, shared_legend
from gasser.reports.names import dataset_title, graph_title, in_paper_order
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import other_settings, settings_of

_MARKERS = "os^Dv<>P"


def _setting(runs: pd.DataFrame, key: str, default: str = "") -> pd.Series:
    return runs["overrides"].map(lambda overrides: settings_of(overrides).get(key, default))


def _lines(runs: pd.DataFrame, label: pd.Series, *shown: str) -> tuple[pd.Series, list[str]]:
    """Names each run's line by `label` and by the other settings, which go in a note if all runs share them."""
    others = other_settings(runs, *shown)
    if others.nunique() > 1:
        return (label + " " + others).str.strip(), []
    return label, [f"All runs: {others.iloc[0]}"] * bool(others.iloc[0])


def _plot(
    name: str, title: str, runs: pd.DataFrame, x_label: str, notes: list[str], ticks: Sequence[str] = ()
) -> Figure:
    """A panel for each `panel` and dataset, a line for each `line`, and a point at `x` for each `point`."""
    datasets, rows, lines = in_paper_order(runs["dataset"]), list(runs["panel"].unique()), list(runs["line"].unique())
    cells = cells_by(runs, ["panel", "dataset", "line", "point"])
    drawing, grid = panels(len(rows), len(datasets))
    for (row, column), axes in np.ndenumerate(grid):
        axes.set_visible(any(key[:2] == (rows[row], datasets[column]) for key in cells))
        for place, line in enumerate(lines):
            own = [cell for key, cell in cells.items() if key[:3] == (rows[row], datasets[column], line)]
            if not (points := sorted((cell.runs["x"].mean(), cell.mean, cell.deviation) for cell in own)):
                continue
            x, y, spread = np.array(points).T
            style = {"color": COLOURS[place % 8], "marker": _MARKERS[place % 8], "markersize": 4}
            short = any(cell.short for key, cell in cells.items() if key[2] == line)
            drawn = axes.errorbar(x, y, np.nan_to_num(spread), capsize=2, linestyle="" if ticks else "-", **style)
            drawn[0].set_gid(line + SHORT * short)
        axes.set(title=", ".join(filter(None, [dataset_title(datasets[column]), rows[row]])), xlabel=x_label)
        axes.set_ylabel("Test accuracy (%)" if column == 0 else "")
        if ticks:
            axes.set_xticks(range(len(ticks)), ticks)
            axes.set_xlim(-0.5, len(ticks) - 0.5)
        elif runs["x"].nunique() <= 5:
            axes.set_xticks(sorted(runs["x"].unique().round(3)))
        elif pd.api.types.is_integer_dtype(runs["x"]):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    shared_legend(drawing)
    notes = [
        "Means over seeds; bars are deviations.",
        *notes,
        *cell_notes(list(cells.values())),
        *protocol_notes(runs),
    ]
    return Figure(name, title, drawing, notes)


def attack_figure(runs: pd.DataFrame) -> Figure:
    line, notes = _lines(runs, runs["method"], "attack", "attack.budget")
    runs = runs.assign(line=line, x=runs["budget"].fillna(0).astype(float), point=runs["budget"].fillna(0))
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
    runs = runs.assign(graph=[graph_title(*each) for each in zip(runs["dataset"], runs["overrides"], strict=True)])
    order = in_paper_order(runs["dataset"])
    graphs = list(
        runs.sort_values("dataset", key=lambda names: names.map(order.index), kind="stable")["graph"].unique()
    )
    cells, methods = cells_by(runs, ["graph", "method"]), list(runs["method"].unique())
    drawing, grid = panels(-(-len(graphs) // 5), min(len(graphs), 5), 2.3, 2.1)
    for axes in grid.flat[len(graphs) :]:
        axes.set_visible(False)
    for axes, graph in zip(grid.flat, graphs, strict=False):
        for place, method in enumerate(methods):
            if cell := cells.get((graph, method)):
                style: dict[str, Any] = {"color": COLOURS[place % 8], "marker": _MARKERS[place % 8], "linestyle": ""}
                axes.plot(cell.runs["seconds"].mean(), cell.mean, gid=method + SHORT * cell.short, **style)
        axes.set(title=graph, xscale="log", xlim=(runs["seconds"].min() / 2 + 1e-3, runs["seconds"].max() * 2))
        axes.xaxis.set_major_formatter("{x:g}")  # the usual one needs formulas, which are off
        axes.minorticks_off()
    for axes in grid[:, 0]:
        axes.set_ylabel("Test accuracy (%)")
    for axes in grid[-1]:
        axes.set_xlabel("Seconds")
    shared_legend(drawing)
    notes = [
        "A job's seconds, from loading the graph to the scores of all its splits.",
        *cell_notes(list(cells.values())),
    ]
    return Figure("auto_time", "Accuracy against time", drawing, notes)
