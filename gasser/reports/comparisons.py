"""GASSER against random views, seed by seed."""

from collections.abc import Mapping
from dataclasses import asdict

import pandas as pd

from gasser.reports.cells import SHORT, SHORT_NOTE, Difference, cells_by
from gasser.reports.document import Item, Table
from gasser.reports.names import dataset_title, in_paper_order, protocol_notes
from gasser.reports.runs import other_settings, settings_of

_SHARED_RATES = {"augmentation.drop", "augmentation.add", "augmentation.mask", "augmentation.refresh"}


def paired_table(name: str, runs: pd.DataFrame, controls: Mapping[str, str] | None = None) -> list[Item]:
    """Pairs the runs that differ only in their augmentation and its own settings, or the methods in `controls`."""
    keys = {key for overrides in runs["overrides"] for key in settings_of(overrides)}
    own = {key for key in keys if key.startswith("augmentation.")} - _SHARED_RATES
    runs = runs.assign(
        shared=other_settings(runs, "framework", "augmentation", *own),
        own=other_settings(runs, *(keys - own)),
    )
    cells = cells_by(runs, ["dataset", "framework", "shared", "augmentation", "method", "own"])
    order = in_paper_order(runs["dataset"])
    spectral = sorted((key for key in cells if key[3] == "gasser"), key=lambda key: order.index(key[0]))
    rows, records = [], []
    for key in spectral:
        for other in (other for other in cells if other[:4] == (*key[:3], "random")):
            difference = Difference.paired(cells[key], cells[other])
            if not difference.seeds or (controls and controls.get(key[4]) != other[4]):
                continue
            first, second = (f"{each[4] or f'{each[1]}, {each[3]}'} {each[5]}".strip() for each in (key, other))
            short, tuned = cells[key].short or cells[other].short, (cells[key].tuned, cells[other].tuned)
            tuning = "both" if all(tuned) else "only one" if any(tuned) else "neither"
            described = [f"{dataset_title(key[0])} {key[2]}".strip(), first, second, tuning]
            rows.append(
                [*described, f"{difference.mean:+.2f}{SHORT * short}", difference.interval, str(difference.seeds)]
            )
            named = dict(zip(("dataset", "gasser", "random", "tuned"), described, strict=True))
            records.append(named | asdict(difference) | {"schedule": "short" if short else "paper"})
    if not rows:
        return []
    notes = [
        "The difference in test accuracy, paired by seed, with Student's interval. It covers the seeds' chance only."
    ]
    notes += [SHORT_NOTE] * any(record["schedule"] == "short" for record in records) + protocol_notes(runs["dataset"])
    header = ["Graph", "With GASSER", "With random views", "Tuned", "Difference", "95% interval", "Seeds"]
    title = f"GASSER against random views ({name})"
    return [Table(f"{name}_paired", title, header, rows, pd.DataFrame(records), notes, labels=4)]
