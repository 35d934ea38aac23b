"""Limits a report to some datasets, methods and metrics."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.reports.names import dataset_title
from gasser.reports.runs import SCORES, StoredResults


def selected(
    stored: StoredResults, datasets: Sequence[str] = (), methods: Sequence[str] = (), metrics: Sequence[str] = ()
) -> StoredResults:
    """An empty list keeps all. A name may be spelt as on the command line or as in the tables, in any letter case."""
    runs = stored.runs
    if datasets:
        runs = _matching("--datasets", datasets, runs, runs[["graph", "dataset"]], runs["graph"].map(dataset_title))
    if methods:
        # A run that no method file names goes by its framework or its augmentation.
        unnamed = runs.loc[runs["method"] == "", ["framework", "augmentation"]]
        runs = _matching("--methods", methods, runs, runs[["method_file", "method"]], unnamed)
    if metrics:
        runs = _scored(runs, metrics)
    series = set(runs["series"])
    options = set(runs["dataset"]) if datasets else set()  # analyses stay only for datasets that were named
    jobs = {folder: result for folder, result in stored.jobs.items() if result["series"] in series}
    analyses = [analysis for analysis in stored.analyses if analysis["choices"]["dataset"] in options]
    return replace(stored, runs=runs, analyses=analyses, jobs=jobs)


def _matching(flag: str, names: Sequence[str], runs: pd.DataFrame, *spellings: pd.DataFrame) -> pd.DataFrame:
    folded = pd.concat(spellings, axis=1).fillna("").map(str.casefold)
    for name in names:
        if not (folded == name.casefold()).any(axis=None):
            known = sorted(set(folded.to_numpy().flat) - {""})
            raise GasserError(f"{flag} {name} is not among these runs: choose from {', '.join(known)}.")
    return runs[folded.isin([name.casefold() for name in names]).any(axis=1)]


def _scored(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Each run is shown by the first of the metrics that it has, and keeps only those."""
    known = [metric for metric in TITLES if runs[f"test_{metric}"].notna().any()]
    runs = runs.assign(metric="")
    for metric in reversed(metrics):
        if metric not in known:
            raise GasserError(f"--metrics {metric} is not among these runs' metrics: choose from {', '.join(known)}.")
        has = runs[f"test_{metric}"].notna()
        runs.loc[has, ["val_score", "test_score"]] = runs.loc[has, [f"val_{metric}", f"test_{metric}"]].to_numpy()
        runs.loc[has, "metric"] = metric
    runs[[score for score in SCORES if score.partition("_")[2] not in metrics]] = float("nan")
    return runs[runs["metric"] != ""]
