"""Decides which tables and figures the stored results can fill."""

from collections.abc import Callable

import pandas as pd

from gasser.reports import accuracy_figures, job_details, paper_tables, point_figures, spectral_figures
from gasser.reports.document import Figure, Item
from gasser.reports.method_tables import method_table
from gasser.reports.runs import StoredResults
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
EXPERIMENTS = [*paper_tables.PAPER_TABLES, *_FIGURES, "exact_views", "adam_probe", "tasks"]


def contents(stored: StoredResults, whole: bool = True) -> list[Item]:
    """With `whole`, a paper's table also has the rows and columns that were not run."""
    runs = stored.runs
    # The papers' tables are for accuracy. Their experiments under another task or metric are sweeps like any other.
    shipped = runs["experiment"].isin(EXPERIMENTS) & (runs["test_accuracy"].notna() | (runs["experiment"] == "tasks"))
    items: list[Item] = []
    for experiment in EXPERIMENTS:
        experiment_runs = runs[shipped & (runs["experiment"] == experiment)]
        if not experiment_runs.empty:
            items += _experiment_items(experiment, experiment_runs, whole)
    for name, present in _ANALYSES.items():
        analyses = [analysis for analysis in stored.analyses if analysis["choices"]["analysis"] == name]
        if analyses:
            items += present(analyses)
    items += _users_tables(runs[~shipped])
    items += job_details.class_tables(stored.jobs)
    items += job_details.loss_figure(stored.jobs)
    return items + point_figures.embedding_figures(list(stored.jobs))


def _experiment_items(experiment: str, runs: pd.DataFrame, whole: bool) -> list[Item]:
    if experiment in paper_tables.PAPER_TABLES:
        return paper_tables.accuracy_tables(experiment, runs, whole)
    values = sweep_tables(f"{experiment}_values", runs, by_validation=False)
    if experiment in _FIGURES:
        return [_FIGURES[experiment](runs), *values]
    if experiment == "tasks":
        return [*method_table("tasks", runs), *values]
    return values


def _users_tables(runs: pd.DataFrame) -> list[Item]:
    """One for each sweep whose runs no later or larger sweep holds, and one for all the single runs."""
    sweeps = {str(name): group for name, group in runs.groupby("launch")}
    single_runs = sweeps.pop("", None)
    jobs = {name: set(zip(group["series"], group["seed"], strict=True)) for name, group in sweeps.items()}
    items: list[Item] = []
    for name, group in sweeps.items():
        in_a_larger = any(jobs[name] < jobs[other] for other in sweeps)
        repeated_later = any(jobs[name] == jobs[other] and other > name for other in sweeps)
        if not in_a_larger and not repeated_later:
            origin = f"From the {group['experiment'].iloc[0] or 'sweep'} launched at {name[:19]}."
            items += sweep_tables(f"sweep-{name}", group, origin)
    if single_runs is not None:
        items += sweep_tables("single_runs", single_runs, "From single runs.")
    return items
