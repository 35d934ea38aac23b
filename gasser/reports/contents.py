"""Decides which tables and figures the stored results can fill."""

import re
from collections.abc import Callable, Sequence

from gasser.config import report_block
from gasser.reports import analyses, job_details, point_figures
from gasser.reports.document import Item
from gasser.reports.experiments import declared_items
from gasser.reports.runs import StoredResults
from gasser.reports.undeclared import sweep_names, undeclared_items
from gasser.results.store import Result

_ANALYSES: dict[str, Callable[[list[Result]], list[Item]]] = {
    "statistics": analyses.statistics_tables,
    "band_distance": analyses.distance_figure,
    "label_energy": analyses.energy_figure,
    "clean_graphs": point_figures.clean_graphs_figure,
    "smoothing": point_figures.smoothing_figure,
}


def contents(stored: StoredResults, searches: Sequence[Item] = ()) -> list[Item]:
    runs = stored.runs[stored.runs["search"] == ""]  # a search's trials are for choosing, so no table has their tests
    items: list[Item] = []
    for experiment, own in runs[runs["experiment"] != ""].groupby("experiment", sort=False):
        block = stored.blocks.get(experiment) or report_block.shipped(experiment)
        declared, unused = declared_items(block, own)
        _add(items, declared, experiment)
        rest = f"{experiment}_others" if declared else experiment
        _add(items, undeclared_items(rest, unused, block.order), experiment)
    others = runs[runs["experiment"] == ""]
    for name, own in others.groupby(sweep_names(others), sort=False):
        _add(items, undeclared_items(name, own, {}), "sweep")
    _add(items, searches, "search")
    for name, present in _ANALYSES.items():
        results = [analysis for analysis in stored.analyses if analysis["choices"]["analysis"] == name]
        if results:
            _add(items, present(results), name)
    details = [*job_details.job_tables(stored.jobs), *job_details.loss_figure(stored.jobs)]
    _add(items, details + point_figures.embedding_figures(list(stored.jobs)), "jobs")
    return items


def _add(items: list[Item], new: Sequence[Item], origin: str) -> None:
    """Appends the new items. One whose name is taken gets `origin` in front of it."""
    for item in new:
        taken = {"report", "runs", *(other.name.lower() for other in items)}
        item.name = _file_name(item.name)
        while item.name.lower() in taken:
            item.name = _file_name(f"{origin}-{item.name}")
        items.append(item)


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:200]
