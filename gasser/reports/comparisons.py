"""Differences between two settings, seed by seed."""

from dataclasses import asdict

import pandas as pd

from gasser.evaluation.names import title as metric_title
from gasser.reports.cells import SHORT_NOTE, Cell, Difference, cells_by, marked, schedule_of
from gasser.reports.document import Item, ReportTable
from gasser.reports.names import METHODS, dataset_title, in_paper_order
from gasser.reports.protocols import protocol_notes
from gasser.reports.runs import SHARED_RATES, as_typed, keys_of, other_settings

_HOW_MANY = {0: "neither", 1: "only one", 2: "both"}


def paired_tables(name: str, runs: pd.DataFrame, column: str = "test_accuracy") -> list[Item]:
    """GASSER's views against random ones where nothing else differs, and each other method against its control."""
    runs = as_typed(runs)
    keys = keys_of(runs)
    # The keys that only one kind of view has, such as GASSER's band, do not keep two runs from being paired.
    view_keys = {key for key in keys if key.startswith("augmentation.") and key.partition(".")[2] not in SHARED_RATES}
    runs = runs.assign(
        shared=other_settings(runs, "framework", "augmentation", *view_keys),
        view_settings=other_settings(runs, *(keys - view_keys)),
    )
    view_pairs: list[tuple[Cell, Cell]] = []
    control_pairs: list[tuple[Cell, Cell]] = []
    for dataset in in_paper_order(runs["dataset"]):
        for _, alike in runs[runs["dataset"] == dataset].groupby("shared", sort=False):
            cells = list(cells_by(alike, ["framework", "augmentation", "method", "view_settings"], column).values())
            for cell in cells:
                controls = _controls(cell, cells)
                random_views = [other for other in controls or cells if _only_views_differ(cell, other)]
                if random_views:
                    view_pairs += [(cell, other) for other in random_views]
                else:
                    control_pairs += [(cell, control) for control in controls]
    view_sides = {"gasser": "With GASSER", "random": "With random views"}
    control_sides = {"method": "Method", "control": "Control"}
    return [
        *_table(f"{name}_paired", "GASSER against random views", view_sides, view_pairs),
        *_table(f"{name}_controls", "Methods against their controls", control_sides, control_pairs),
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
    gasser, random = first.last_run, second.last_run
    if gasser["augmentation"] != "gasser" or random["augmentation"] != "random" or first.tuned != second.tuned:
        return False
    if not gasser["rest"] and gasser["method"] and gasser["control"] != random["method"]:
        return False  # without `rest`, what a method's file set is unknown
    columns = ["framework", "encoder"] if first.tuned else ["framework", "encoder", "rest"]
    known = [column for column in columns if gasser[column] and random[column]]
    return all(gasser[column] == random[column] for column in known)


def _label(cell: Cell) -> str:
    run = cell.last_run
    method = run["method"] or f"{run['framework']}, {run['augmentation']}"
    return f"{method} {run['view_settings']}".strip()


def _table(name: str, title: str, sides: dict[str, str], pairs: list[tuple[Cell, Cell]]) -> list[Item]:
    """`sides` maps the two compared columns' names in the CSV file to their headings."""
    rows, records, used = [], [], []
    for pair in pairs:
        first, second = pair
        difference = Difference.paired(first, second)
        if not difference.seeds:
            continue
        graph = f"{dataset_title(first.last_run['dataset'])} {first.last_run['shared']}".strip()
        tuned = _HOW_MANY[sum(cell.tuned for cell in pair)]
        labels = [graph, _label(first), _label(second), tuned]
        rows.append([*labels, marked(f"{difference.mean:+.2f}", pair), difference.interval, str(difference.seeds)])
        record = dict(zip(("dataset", *sides, "tuned"), labels, strict=True))
        records.append(record | asdict(difference) | {"schedule": schedule_of(pair)})
        used.append(first)
    if not rows:
        return []
    metrics = " or ".join(dict.fromkeys(metric_title(cell.metric) for cell in used))
    notes = [f"The difference in test {metrics}, paired by seed, with Student's interval over the seeds alone."]
    if any(record["schedule"] == "short" for record in records):
        notes.append(SHORT_NOTE)
    notes += protocol_notes(pd.concat([cell.runs for cell in used]))
    header = ["Graph", *sides.values(), "Tuned", "Difference", "95% interval", "Seeds"]
    return [ReportTable(name, title, header, rows, pd.DataFrame(records), notes, labels=4)]
