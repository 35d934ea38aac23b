"""Sweeps and their results from Python."""

import os
from pathlib import Path

import pandas as pd

from gasser.cli.main import run
from gasser.errors import GasserError
from gasser.jobs.receipts import read_receipts
from gasser.reports.runs import read_stored, runs_of, without_repeats


def sweep(*arguments: str) -> pd.DataFrame:
    """Runs what `python train.py -m ARGUMENTS` runs, and returns its runs as `read_results` does.

    Jobs that are stored already are skipped, and returned with the others. If a job fails, the rest still run, and
    a `GasserError` follows.

    >>> runs = gasser.sweep("dataset=cora", "method=grace,gasser", "seed=0,1")
    >>> runs.groupby("method")["val_accuracy"].mean()
    """
    for argument in arguments:
        if not isinstance(argument, str | os.PathLike):
            raise GasserError(f'{argument!r} is not a setting: give each as a text of its own, such as "seed=0,1".')
    launches, succeeded = run(["-m", *map(os.fspath, arguments)], program=["gasser"])
    if not launches:
        raise GasserError("A flag such as --help or --cfg runs nothing: leave it out to run the sweep.")
    if not succeeded:
        receipts = [receipt for launch in launches for receipt in read_receipts(launch.folder)]
        errors = dict.fromkeys(receipt.error for receipt in receipts if receipt.error)
        advice = f"Some jobs did not finish. gasser.read_results({str(launches[0].output_root)!r}) has any that did."
        raise GasserError(" ".join([*errors, advice]))
    return _public_table(runs_of([launch.folder for launch in launches]))


def read_results(source: str | os.PathLike[str] = "outputs") -> pd.DataFrame:
    """A row for each run, and a column for each metric, group and setting.

    Args:
        source: An output root, or the `runs.csv` of a report.

    >>> runs = gasser.read_results("outputs")
    >>> runs[["dataset", "method", "framework.lr", "val_accuracy"]]
    """
    return _public_table(read_stored(Path(source).expanduser()).runs)


def _public_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Keeps one run for each job, and renames the method's two columns.

    Its config name, in `method_file`, becomes `method`. Its display name, in `method`, becomes `name`.
    """
    runs = without_repeats(runs)
    # One job may still appear twice, if two experiments or two spellings of its settings ran it.
    # `series` is an id that the jobs share if they differ only in the seed.
    runs = runs.drop_duplicates(["method_file", "series", "seed"], keep="last", ignore_index=True)
    # Swapping the values, rather than only the names, keeps `method` at its position among the columns.
    swapped = runs.assign(method=runs["method_file"], method_file=runs["method"])
    return swapped.rename(columns={"method_file": "name"})
