"""Figures of the analyses in the GASSER paper's Section 3."""

from typing import Any

import numpy as np
import pandas as pd

from gasser.reports.document import COLOURS, Figure, Item, ReportTable, panels, shared_legend
from gasser.reports.names import dataset_title, in_paper_order
from gasser.results.store import Result

_X_LABEL = "Band, from the lowest frequency"


def _latest_series(analyses: list[Result]) -> dict[str, list[Any]]:
    """For each dataset, the data of the seeds that share the settings of its last analysis."""
    series = {analysis["choices"]["dataset"]: analysis["series"] for analysis in analyses}
    return {
        dataset: [analysis["data"] for analysis in analyses if analysis["series"] == series[dataset]]
        for dataset in in_paper_order(series)
    }


def _table(name: str, title: str, values: dict[Any, np.ndarray], labels: list[str]) -> ReportTable:
    """`values` maps the texts of a row's first columns, which `labels` names, to a number for each band."""
    num_bands = max(map(len, values.values()))
    header = [*labels, *(str(band + 1) for band in range(num_bands))]
    rows, records = [], []
    for texts, numbers in values.items():
        padding = [""] * (num_bands - len(numbers))
        rows.append([*texts, *(f"{number:.1f}" for number in numbers), *padding])
        records.append(dict(zip(header, [*texts, *numbers], strict=False)))
    return ReportTable(name, title, header, rows, pd.DataFrame(records), labels=len(labels))


def distance_figure(analyses: list[Result]) -> list[Item]:
    by_dataset = _latest_series(analyses)
    values = {}
    drawing, grid = panels(1, len(by_dataset))
    for axes, (dataset, seeds) in zip(grid[0], by_dataset.items(), strict=True):
        for view in seeds[0]["distances"]:
            means = np.mean([seed["distances"][view] for seed in seeds], axis=0)
            values[dataset_title(dataset), view, str(len(seeds))] = means
            colour = COLOURS[1] if view.startswith("GASSER") else COLOURS[0]
            linestyle = "-" if "insertion" in view else "--"
            bands = range(1, len(means) + 1)
            axes.plot(bands, means, marker="o", markersize=3, gid=view, color=colour, linestyle=linestyle)
        axes.set(title=dataset_title(dataset), xlabel=_X_LABEL, ylim=(0, None))
    grid[0, 0].set_ylabel("Normalised distance")
    shared_legend(drawing)
    title = "Figure 1: how far a view moves each band of the spectrum"
    notes = [
        f"Each view changes {analyses[-1]['settings']['analysis']['rate']:.0%} of the edges; means over seeds. Where a "
        "repeated eigenvalue spans two bands, how its eigenvectors fall into them is arbitrary."
    ]
    return [
        Figure("figure1", title, drawing, notes),
        _table("figure1_values", title, values, ["Graph", "View", "Seeds"]),
    ]


def energy_figure(analyses: list[Result]) -> list[Item]:
    by_dataset = _latest_series(analyses)
    values = {}
    drawing, grid = panels(1, len(by_dataset))
    for axes, (dataset, seeds) in zip(grid[0], by_dataset.items(), strict=True):
        shares = 100 * np.array(seeds[0]["energy"])
        values[(dataset_title(dataset),)] = shares
        axes.bar(range(1, len(shares) + 1), shares, color=COLOURS[0])
        axes.axhline(100 / len(shares), color="grey", linestyle="--", gid="an even spread")
        axes.set(title=dataset_title(dataset), xlabel=_X_LABEL)
    grid[0, 0].set_ylabel("Share of the labels' energy (%)")
    shared_legend(drawing)
    title = "Where the labels' energy lies in the spectrum"
    notes = ["Centred class indicators, on the normalised Laplacian's equal bands; estimated with polynomial filters."]
    return [Figure("label_energy", title, drawing, notes), _table("label_energy_values", title, values, ["Graph"])]
