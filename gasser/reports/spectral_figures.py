"""Figures of the analyses in the GASSER paper's Section 3."""

from typing import Any

import numpy as np
import pandas as pd

from gasser.reports.document import COLOURS, Figure, Item, Table, panels, shared_legend
from gasser.reports.names import dataset_title, in_paper_order
from gasser.results.store import Result

_X_LABEL = "Band, from the lowest frequency"


def _latest_series(analyses: list[Result]) -> dict[str, list[Any]]:
    """For each dataset, the data of the seeds that share the settings of its last analysis."""
    series = {each["choices"]["dataset"]: each["series"] for each in analyses}
    return {
        dataset: [each["data"] for each in analyses if each["series"] == series[dataset]]
        for dataset in in_paper_order(list(series))
    }


def _table(name: str, title: str, values: dict[Any, np.ndarray], labels: list[str]) -> Table:
    data = pd.DataFrame(
        [
            dict(zip(labels, key, strict=True)) | {str(band): each for band, each in enumerate(row, 1)}
            for key, row in values.items()
        ]
    )
    rows = [[*key, *(f"{each:.1f}" for each in row)] for key, row in values.items()]
    rows = [row + [""] * (len(data.columns) - len(row)) for row in rows]
    return Table(name, title, list(data.columns), rows, data, labels=len(labels))


def distance_figure(analyses: list[Result]) -> list[Item]:
    found, values = _latest_series(analyses), {}
    drawing, grid = panels(1, len(found))
    for axes, (dataset, seeds) in zip(grid[0], found.items(), strict=True):
        for view in seeds[0]["distances"]:
            means = values[dataset_title(dataset), view, str(len(seeds))] = np.mean(
                [each["distances"][view] for each in seeds], axis=0
            )
            style = {"color": COLOURS[view.startswith("GASSER")], "linestyle": "-" if "insertion" in view else "--"}
            axes.plot(range(1, len(means) + 1), means, marker="o", markersize=3, gid=view, **style)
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
    found, values = _latest_series(analyses), {}
    drawing, grid = panels(1, len(found))
    for axes, (dataset, seeds) in zip(grid[0], found.items(), strict=True):
        shares = values[dataset_title(dataset),] = 100 * np.array(seeds[0]["energy"])
        axes.bar(range(1, len(shares) + 1), shares, color=COLOURS[0])
        axes.axhline(100 / len(shares), color="grey", linestyle="--", gid="an even spread")
        axes.set(title=dataset_title(dataset), xlabel=_X_LABEL)
    grid[0, 0].set_ylabel("Share of the labels' energy (%)")
    shared_legend(drawing)
    title = "Where the labels' energy lies in the spectrum"
    notes = ["Centred class indicators, on the normalised Laplacian's equal bands; estimated with polynomial filters."]
    return [Figure("label_energy", title, drawing, notes), _table("label_energy_values", title, values, ["Graph"])]
