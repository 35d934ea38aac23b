"""Differences between two settings, seed by seed."""

from collections.abc import Iterable
from dataclasses import asdict

import pandas as pd

from gasser.evaluation.names import title as metric_title
from gasser.reports.cells import SHORT, SHORT_NOTE, Cell, Difference, cells_by
from gasser.reports.document import Item, Table
from gasser.reports.names import METHODS, dataset_title, in_paper_order
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import SHARED_RATES, as_typed, other_settings, settings_of


def paired_tables(name: str, runs: pd.DataFrame, column: str = "test_accuracy") -> list[Item]:
    """GASSER's views against random ones where nothing else differs, and each other method against its control."""
    runs = as_typed(runs)
    keys = {key for overrides in runs["overrides"] for key in settings_of(overrides)}
    own = {key for key in keys if key.startswith("augmentation.") and key.partition(".")[2] not in SHARED_RATES}
    runs = runs.assign(
        shared=other_settings(runs, "framework", "augmentation", *own), own=other_settings(runs, *keys - own)
    )
    views: list[tuple[Cell, Cell]] = []
    controls: list[tuple[Cell, Cell]] = []
    for dataset in in_paper_order(runs["dataset"]):
        for _, alike in runs[runs["dataset"] == dataset].groupby("shared", sort=False):
            cells = list(cells_by(alike, ["framework", "augmentation", "method", "own"], column).values())
            for first in cells:
                named = _controls(first, cells)
                spectral = [(first, second) for second in named or cells if _only_views_differ(first, second)]
                views += spectral
                controls += [(first, second) for second in named if not spectral]
    return [
        *_table(
            f"{name}_paired",
            "GASSER against random views",
            {"gasser": "With GASSER", "random": "With random views"},
            views,
        ),
        *_table(
            f"{name}_controls", "Methods against their controls", {"method": "Method", "control": "Control"}, controls
        ),
    ]


def _controls(first: Cell, cells: list[Cell]) -> list[Cell]:
    """The one that its file names. A user's method without one meets GASSER, or else every other method."""
    run = first.last_run
    others = [cell for cell in cells if cell.last_run["method"] not in ("", run["method"])]
    named = [cell for cell in others if cell.last_run["method"] == run["control"]]
    if named or run["method"] in ("", *METHODS.values()):
        return named
    return [cell for cell in others if cell.last_run["method"] == METHODS["gasser"]] or others


def _only_views_differ(first: Cell, second: Cell) -> bool:
    """Two searches with one budget may end at different settings. Otherwise every setting must be equal."""
    ours, theirs = first.last_run, second.last_run
    if (ours["augmentation"], theirs["augmentation"]) != ("gasser", "random") or first.tuned != second.tuned:
        return False
    if not ours["rest"] and ours["method"] and ours["control"] != theirs["method"]:
        return False  # without `rest`, what a method's file set is unknown
    equal = ["framework", "encoder"] + ["rest"] * (not first.tuned and bool(ours["rest"] and theirs["rest"]))
    return all(ours[key] == theirs[key] or "" in (ours[key], theirs[key]) for key in equal)


def _table(name: str, title: str, sides: dict[str, str], pairs: Iterable[tuple[Cell, Cell]]) -> list[Item]:
    rows, records, used = [], [], []
    for pair in pairs:
        if not (difference := Difference.paired(*pair)).seeds:
            continue
        first, second = (cell.last_run for cell in pair)
        names = [
            f"{run['method'] or run['framework'] + ', ' + run['augmentation']} {run['own']}".strip()
            for run in (first, second)
        ]
        short, tuning = (
            any(cell.short for cell in pair),
            ("neither", "only one", "both")[sum(cell.tuned for cell in pair)],
        )
        described = [f"{dataset_title(first['dataset'])} {first['shared']}".strip(), *names, tuning]
        rows.append([*described, f"{difference.mean:+.2f}{SHORT * short}", difference.interval, str(difference.seeds)])
        named = dict(zip(("dataset", *sides, "tuned"), described, strict=True))
        records.append(named | asdict(difference) | {"schedule": "short" if short else "paper"})
        used.append(pair[0])
    if not rows:
        return []
    metrics = " or ".join(dict.fromkeys(metric_title(cell.metric) for cell in used))
    notes = [f"The difference in test {metrics}, paired by seed, with Student's interval over the seeds alone."]
    notes += [SHORT_NOTE] * any(record["schedule"] == "short" for record in records)
    notes += protocol_notes(pd.concat([cell.runs for cell in used]))
    header = ["Graph", *sides.values(), "Tuned", "Difference", "95% interval", "Seeds"]
    return [Table(name, title, header, rows, pd.DataFrame(records), notes, labels=4)]
