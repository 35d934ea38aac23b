"""Decides which tables and figures the stored results can fill."""

from collections.abc import Callable

import pandas as pd

from gasser.reports import accuracy_figures, paper_tables, point_figures, spectral_figures
from gasser.reports.document import Figure, Item
from gasser.reports.runs import Stored
from gasser.reports.sweep_tables import sweep_tables
from gasser.results.store import Result

_FIGURES: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "figure3": accuracy_figures.attack_figure,
    "bands": accuracy_figures.band_figure,
    "mcgl_noise": accuracy_figures.noise_figure,
    "mcgl_depth": accuracy_figures.depth_figure,
}
_ANALYSES: dict[str, Callable[[list[Result]], list[Item]]] = {
    "statistics": paper_tables.statistics_table,
    "band_distance": spectral_figures.distance_figure,
    "label_energy": spectral_figures.energy_figure,
    "clean_graphs": point_figures.clean_graphs_figure,
    "smoothing": point_figures.smoothing_figure,
}
EXPERIMENTS = [*paper_tables.LAYOUTS, *_FIGURES]


def contents(stored: Stored) -> list[Item]:
    runs, items = stored.runs, []
    for experiment in paper_tables.LAYOUTS:
        if len(own := runs[runs["experiment"] == experiment]):
            items += paper_tables.accuracy_tables(experiment, own)
    for experiment, draw in _FIGURES.items():
        if len(own := runs[runs["experiment"] == experiment]):
            figure = draw(own)
            items += [figure, *sweep_tables(f"{experiment}_values", figure.title, own, by_validation=False)]
    for analysis, present in _ANALYSES.items():
        if found := [each for each in stored.analyses if each["choices"]["analysis"] == analysis]:
            items += present(found)
    items += _users_tables(runs[~runs["experiment"].isin(EXPERIMENTS)])
    return items + point_figures.embedding_figures(stored.saved)


def _users_tables(runs: pd.DataFrame) -> list[Item]:
    """One for each sweep whose runs no later or larger sweep holds, and one for all the single runs."""
    launches = {str(name): group for name, group in runs.groupby("launch")}
    singles = launches.pop("", None)
    jobs = {name: set(zip(group["series"], group["seed"], strict=True)) for name, group in launches.items()}
    items: list[Item] = []
    for name, group in launches.items():
        if not any(jobs[name] < jobs[other] or (jobs[name] == jobs[other] and other > name) for other in launches):
            kind = group["experiment"].iloc[0] or "sweep"
            items += sweep_tables(f"sweep-{name}", f"The {kind} launched at {name[:19]}", group)
    return items if singles is None else items + sweep_tables("single_runs", "Single runs", singles)
