"""Decides which tables and figures the stored results can fill."""

import re
from collections.abc import Callable, Sequence

from gasser.config import report_parsing
from gasser.reports import analyses, job_details, point_figures
from gasser.reports.defaults import default_items, sweep_names
from gasser.reports.document import Item
from gasser.reports.experiments import declared_items
from gasser.reports.runs import StoredResults
from gasser.results.store import Result

_ANALYSES: dict[str, Callable[[list[Result]], list[Item]]] = {
    "statistics": analyses.statistics_tables,
    "band_distance": analyses.distance_figure,
    "label_energy": analyses.energy_figure,
    "clean_graphs": point_figures.clean_graphs_figure,
    "smoothing": point_figures.smoothing_figure,
}


def contents(stored: StoredResults, searches: Sequence[Item] = (), show_all_metrics: bool = False) -> list[Item]:
    # A search's trials are left out, so that nobody can choose among them by test score.
    runs = stored.runs[stored.runs["search"] == ""]
    items: list[Item] = []
    for experiment, group in runs[runs["experiment"] != ""].groupby("experiment", sort=False):
        # The `report:` block of an experiment's YAML file declares its tables and figures. Other runs get defaults.
        block = stored.report_blocks.get(experiment) or report_parsing.builtin_block(experiment)
        declared, unused_runs = declared_items(block, group)
        _add(items, declared, experiment)
        unused_name = f"{experiment}_others" if declared else experiment
        _add(items, default_items(unused_name, unused_runs, block.order, show_all_metrics), experiment)
    runs_without_experiment = runs[runs["experiment"] == ""]
    for name, group in runs_without_experiment.groupby(sweep_names(runs_without_experiment), sort=False):
        _add(items, default_items(name, group, sweep_order={}, show_all_metrics=show_all_metrics), "sweep")
    _add(items, searches, "search")
    for name, make_items in _ANALYSES.items():
        results = [analysis for analysis in stored.analyses if analysis["choices"]["analysis"] == name]
        if results:
            _add(items, make_items(results), name)
    details = [*job_details.job_tables(stored.jobs), *job_details.loss_figure(stored.jobs)]
    _add(items, details + point_figures.embedding_figures(list(stored.jobs)), "jobs")
    return items


def _add(items: list[Item], new_items: Sequence[Item], origin: str) -> None:
    """Appends the new items. A file name that is taken gets the prefix `origin`, and then a number if necessary."""
    for item in new_items:
        taken = {"report", "runs", *(other.name.lower() for other in items)}
        if _file_name(item.name).lower() in taken:
            item.name = f"{origin}-{item.name}"
        stem = _file_name(item.name)
        item.name = stem
        number = 2
        while item.name.lower() in taken:
            item.name = f"{stem}-{number}"
            number += 1
        items.append(item)


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:200]
