"""Decides which tables and figures the stored results can fill."""

from collections.abc import Callable

import pandas as pd

from gasser.reports import accuracy_figures, job_details, paper_tables, point_figures, spectral_figures
from gasser.reports.document import Figure, Item
from gasser.reports.method_tables import method_table
from gasser.reports.runs import Stored
from gasser.reports.sweep_tables import sweep_tables
from gasser.results.store import Result

_FIGURES: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "figure3": accuracy_figures.attack_figure,
    "bands": accuracy_figures.band_figure,
    "mcgl_noise": accuracy_figures.noise_figure,
    "mcgl_depth": accuracy_figures.depth_figure,
    "auto": accuracy_figures.time_figure,
}
_ANALYSES: dict[str, Callable[[list[Result]], list[Item]]] = {
    "statistics": paper_tables.statistics_table,
    "band_distance": spectral_figures.distance_figure,
    "label_energy": spectral_figures.energy_figure,
    "clean_graphs": point_figures.clean_graphs_figure,
    "smoothing": point_figures.smoothing_figure,
}
_PLAIN = ("exact_views", "adam_probe")
EXPERIMENTS = [*paper_tables.LAYOUTS, *_FIGURES, *_PLAIN, "tasks"]


def contents(stored: Stored, whole: bool = True) -> list[Item]:
    runs, items = stored.runs, []
    # The papers' layouts are for accuracy. Their experiments under another task or metric are sweeps like any other.
    papers = runs["experiment"].isin(EXPERIMENTS) & (runs["test_accuracy"].notna() | (runs["experiment"] == "tasks"))
    for experiment in paper_tables.LAYOUTS:
        if len(own := runs[papers & (runs["experiment"] == experiment)]):
            items += paper_tables.accuracy_tables(experiment, own, whole)
    for experiment, draw in _FIGURES.items():
        if len(own := runs[papers & (runs["experiment"] == experiment)]):
            items += [draw(own), *sweep_tables(f"{experiment}_values", own, by_validation=False)]
    for experiment in _PLAIN:
        if len(own := runs[papers & (runs["experiment"] == experiment)]):
            items += sweep_tables(f"{experiment}_values", own, by_validation=False)
    if len(own := runs[runs["experiment"] == "tasks"]):
        items += [*method_table("tasks", own), *sweep_tables("tasks_values", own, by_validation=False)]
    for analysis, present in _ANALYSES.items():
        if found := [each for each in stored.analyses if each["choices"]["analysis"] == analysis]:
            items += present(found)
    items += _users_tables(runs[~papers]) + job_details.class_tables(stored.jobs) + job_details.loss_figure(stored.jobs)
    return items + point_figures.embedding_figures(list(stored.jobs))


def _users_tables(runs: pd.DataFrame) -> list[Item]:
    """One for each sweep whose runs no later or larger sweep holds, and one for all the single runs."""
    launches = {str(name): group for name, group in runs.groupby("launch")}
    singles = launches.pop("", None)
    jobs = {name: set(zip(group["series"], group["seed"], strict=True)) for name, group in launches.items()}
    items: list[Item] = []
    for name, group in launches.items():
        if not any(jobs[name] < jobs[other] or (jobs[name] == jobs[other] and other > name) for other in launches):
            origin = f"From the {group['experiment'].iloc[0] or 'sweep'} launched at {name[:19]}."
            items += sweep_tables(f"sweep-{name}", group, origin)
    return items if singles is None else items + sweep_tables("single_runs", singles, "From single runs.")
