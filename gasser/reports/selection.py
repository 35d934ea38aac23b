"""Limits a report to some datasets, methods and metrics."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.reports.names import dataset_title
from gasser.reports.runs import StoredResults


def filter_results(
    stored: StoredResults, datasets: Sequence[str] = (), methods: Sequence[str] = (), metrics: Sequence[str] = ()
) -> StoredResults:
    """Filters the results. Names are command-line options or table titles, in any case.

    An empty list keeps all runs. An analysis is kept only if `datasets` lists its dataset, so without `datasets` all
    analyses are dropped.
    """
    runs = stored.runs
    if datasets:
        titles = runs["graph"].map(dataset_title)
        runs = _filter_by_name("--datasets", datasets, runs, runs[["graph", "dataset"]], titles)
    if methods:
        # A run without `method=` is matched by its framework or its augmentation.
        unnamed = runs.loc[runs["method"] == "", ["framework", "augmentation"]]
        ids_and_titles = runs[["method_file", "method"]]  # such as cca_ssg and CCA-SSG
        runs = _filter_by_name("--methods", methods, runs, ids_and_titles, unnamed)
    if metrics:
        runs = _filter_by_metric(runs, metrics)
    series_ids = set(runs["series"])  # jobs that differ only in their seed share one id
    dataset_options = set(runs["dataset"]) if datasets else set()
    jobs = {folder: result for folder, result in stored.jobs.items() if result["series"] in series_ids}
    analyses = [analysis for analysis in stored.analyses if analysis["choices"]["dataset"] in dataset_options]
    return replace(stored, runs=runs, analyses=analyses, jobs=jobs)


def _filter_by_name(
    flag: str, names: Sequence[str], runs: pd.DataFrame, *name_columns: pd.DataFrame | pd.Series
) -> pd.DataFrame:
    """Keeps the runs for which any of `name_columns` holds one of the names."""
    casefolded = pd.concat(name_columns, axis=1).fillna("").map(str.casefold)
    for name in names:
        if not (casefolded == name.casefold()).any(axis=None):
            available = sorted(set(casefolded.to_numpy().flat) - {""})
            raise GasserError(f"{flag} {name} is not among these runs: choose from {', '.join(available)}.")
    return runs[casefolded.isin([name.casefold() for name in names]).any(axis=1)]


def _filter_by_metric(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Makes each run's main metric the first of `metrics` that it has, and blanks all unlisted metrics."""
    available = [metric for metric in TITLES if runs[f"test_{metric}"].notna().any()]
    runs = runs.assign(metric="")
    for metric in reversed(metrics):  # so that an earlier metric overwrites a later one
        if metric not in available:
            choices = ", ".join(available)
            raise GasserError(f"--metrics {metric} is not among these runs' metrics: choose from {choices}.")
        has_metric = runs[f"test_{metric}"].notna()
        scores = runs.loc[has_metric, [f"val_{metric}", f"test_{metric}"]].to_numpy()
        runs.loc[has_metric, ["val_score", "test_score"]] = scores
        runs.loc[has_metric, "metric"] = metric
    unlisted_metrics = [metric for metric in TITLES if metric not in metrics]
    for metric in unlisted_metrics:
        runs[[f"val_{metric}", f"test_{metric}"]] = float("nan")
    return runs[runs["metric"] != ""]
