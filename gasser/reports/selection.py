"""Limits a report to some datasets, methods and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from gasser.errors import GasserError
from gasser.evaluation.names import TITLES
from gasser.reports.names import dataset_title
from gasser.reports.runs import StoredResults


@dataclass(frozen=True)
class Selection:
    """Empty means all. Names are those of the command line or of the tables, in any letter case."""

    datasets: Sequence[str] = ()
    methods: Sequence[str] = ()
    metrics: Sequence[str] = ()

    def __call__(self, stored: StoredResults) -> StoredResults:
        runs = stored.runs
        if not (self.datasets or self.methods or self.metrics):
            return stored
        datasets = _matching("--datasets", self.datasets, runs["dataset"], runs["dataset"].map(dataset_title))
        # A run that no method file names goes by its framework or its augmentation.
        unnamed = [runs[group].where(runs["method"] == "", "") for group in ("framework", "augmentation")]
        files = runs["method"].map({name: file for file, name in sorted(stored.names.items())}).fillna("")
        methods = _matching("--methods", self.methods, runs["method"], files, *unnamed)
        runs = runs[datasets & methods]
        if self.metrics:
            runs = self._scored(runs)
        if runs.empty:
            raise GasserError("No run has all that was asked for: leave out --datasets, --methods or --metrics.")
        series = set(runs["series"])
        jobs = {folder: result for folder, result in stored.jobs.items() if result["series"] in series}
        analysed = set(runs["dataset"]) if self.datasets else set()
        analyses = [analysis for analysis in stored.analyses if analysis["choices"]["dataset"] in analysed]
        return replace(stored, runs=runs, analyses=analyses, jobs=jobs)

    def _scored(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Each run is shown by the first of the metrics that it has, and keeps only those."""
        known = [metric for metric in TITLES if runs[f"test_{metric}"].notna().any()]
        for metric in self.metrics:
            if metric not in known:
                raise GasserError(
                    f"--metrics {metric} is not among these runs' metrics: choose from {', '.join(known)}."
                )
        runs = runs.assign(metric="")
        for metric in set(TITLES) - set(self.metrics):
            runs[[f"val_{metric}", f"test_{metric}"]] = float("nan")
        for metric in reversed(self.metrics):
            has = runs[f"test_{metric}"].notna()
            runs.loc[has, ["val_score", "test_score"]] = runs.loc[has, [f"val_{metric}", f"test_{metric}"]].to_numpy()
            runs.loc[has, "metric"] = metric
        return runs[runs["metric"] != ""]


def _matching(flag: str, names: Sequence[str], *spellings: pd.Series) -> pd.Series:
    """Which runs go by one of the names, in any of their spellings. With no names, all do."""
    folded = pd.concat([spelling.str.casefold() for spelling in spellings], axis=1)
    if not names:
        return pd.Series(True, index=folded.index)
    for name in names:
        if not (folded == name.casefold()).any(axis=None):
            offered = spellings[:1] if flag == "--datasets" else spellings
            known = sorted(set(pd.concat(offered)) - {""})
            raise GasserError(f"{flag} {name} is not among these runs: choose from {', '.join(known)}.")
    return folded.isin([name.casefold() for name in names]).any(axis=1)
