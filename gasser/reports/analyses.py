"""Tables and figures of the analyses, which train nothing: the GASSER paper's Table 1 and its Section 3's spectra."""

from typing import NamedTuple

import pandas as pd

from gasser.reports.document import MISSING, Figure, Item, ReportTable
from gasser.reports.names import dataset_title, graph_name, in_paper_order, join_words
from gasser.reports.plots import curves
from gasser.reports.settings import text_of
from gasser.results.store import Result

_STATISTICS = {
    "nodes": "Nodes",
    "edges": "Edges",
    "classes": "Classes",
    "features": "Features",
    "homophily": "Homophily",
}
# The paper's values, in the order of `_STATISTICS`.
_PUBLISHED = {
    "cora": (2708, 5429, 7, 1433, 0.81),
    "citeseer": (3327, 4732, 6, 3703, 0.74),
    "pubmed": (19717, 44338, 3, 500, 0.80),
    "computers": (13752, 491722, 10, 767, 0.78),
    "photo": (7650, 238162, 8, 745, 0.83),
    "chameleon": (2277, 36101, 5, 2325, 0.23),
    "squirrel": (5201, 217073, 5, 2089, 0.22),
    "actor": (7600, 33544, 5, 931, 0.22),
}


class _Line(NamedTuple):
    """One seed's values for a line of a figure."""

    graph: str
    label: str
    band_values: list[float]


def _latest_by_graph(analyses: list[Result]) -> dict[str, list[Result]]:
    """For each graph, the analyses that have its latest settings, one for each seed. `analyses` is oldest first."""
    # Analyses have the same series id if they differ only in their seed. A later entry overwrites an earlier one.
    latest_series_ids = {_graph_of(analysis): analysis["series"] for analysis in analyses}
    return {
        graph: [analysis for analysis in analyses if analysis["series"] == latest_series_ids[graph]]
        for graph in in_paper_order(latest_series_ids)
    }


def _graph_of(analysis: Result) -> str:
    settings = analysis["settings"]["dataset"]
    path, name, target = (text_of(settings.get(key)) for key in ("path", "name", "_target_"))
    return graph_name(analysis["choices"]["dataset"], path, name, target)


def statistics_tables(analyses: list[Result]) -> list[Item]:
    latest = {graph: results[-1]["data"] for graph, results in _latest_by_graph(analyses).items()}
    rows = []
    for graph, data in latest.items():
        values = [data[key] for key in [*_STATISTICS, "directed_edges"]]
        rows.append([dataset_title(graph), *map(_format_number, values)])
        if graph in _PUBLISHED:
            rows.append([f"{dataset_title(graph)}, in the paper", *map(_format_number, _PUBLISHED[graph]), MISSING])
    notes = [
        "Our edges are undirected, without repeats or self-loops; the paper counts the lines of a file or both "
        "directions. Homophily is the share of edges within a class."
    ]
    header = ["Graph", *_STATISTICS.values(), "Stored directions"]
    records = pd.DataFrame([{"dataset": graph, **data} for graph, data in latest.items()])
    return [ReportTable("table1", "Table 1: the graphs", header, rows, records, notes)]


def _format_number(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


def distance_figure(analyses: list[Result]) -> list[Item]:
    lines = []
    rates = {}
    for graph, results in _latest_by_graph(analyses).items():
        rates[dataset_title(graph)] = f"{results[0]['settings']['analysis']['rate']:.0%}"
        for result in results:
            lines += [_Line(graph, view, values) for view, values in result["data"]["distances"].items()]
    if len(set(rates.values())) == 1:
        rate_text = next(iter(rates.values()))
    else:
        rate_text = join_words((f"{rate} ({graph})" for graph, rate in rates.items()), "or")
    note = (
        f"Each view changes {rate_text} of the edges; mean ± deviation over seeds. "
        "Where a repeated eigenvalue spans two bands, how its eigenvectors fall into them is arbitrary."
    )
    title = "Figure 1: how far a view moves each band of the spectrum"
    return [_band_figure("figure1", title, lines, "Normalised distance", note)]


def energy_figure(analyses: list[Result]) -> list[Item]:
    lines = []
    for graph, results in _latest_by_graph(analyses).items():
        shares = [100 * share for share in results[0]["data"]["energy"]]
        even_shares = [100 / len(shares)] * len(shares)
        lines += [_Line(graph, "The labels", shares), _Line(graph, "An even spread", even_shares)]
    note = "Centred class indicators, on the normalised Laplacian's equal bands; estimated with polynomial filters."
    return [_band_figure("label_energy", "Where the labels' energy lies in the spectrum", lines, "Share (%)", note)]


def _band_figure(name: str, title: str, lines: list[_Line], y_label: str, note: str) -> Figure:
    """Plots each line's mean over seeds, with a panel for each graph."""
    rows = []
    for line in lines:
        for band, value in enumerate(line.band_values, 1):
            rows.append((dataset_title(line.graph), line.label, band, value))
    values = pd.DataFrame(rows, columns=["panel", "line", "x", "value"])
    points = values.groupby(["panel", "line", "x"], sort=False)["value"].agg(mean="mean", deviation="std").reset_index()
    drawing = curves(points, "Band, from the lowest frequency", y_label)
    return Figure(name, title, drawing, [note], points.rename(columns={"panel": "graph", "x": "band"}))
