"""The notes below a table or a figure: seeds, schedule, tuning, overrides and splits."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.cells import SHORT, Cell
from gasser.reports.grid import Grid
from gasser.reports.names import dataset_title, join_words
from gasser.reports.protocols import protocol_notes
from gasser.reports.settings import EDITED, parse_overrides
from gasser.support.text import counted

SHORT_NOTE = f"{SHORT} A shortened schedule (schedule=short)."


def score_title(grid: Grid, score: str) -> str:
    if score == "seconds":
        return "Seconds"
    part = "Test" if score.startswith("test") else "Validation"
    return f"{part} {join_words((metrics.title(cell.metric(score)) for cell in grid.cells), 'or')}"


def notes_on(grid: Grid) -> list[str]:
    cells_by_count = _cells_by(grid, lambda cell: counted(len(cell.runs), "seed"))
    commonest_count = max(cells_by_count, key=lambda count: len(cells_by_count[count]))
    first_title, *other_titles = (score_title(grid, score) for score in grid.declared.score)
    scores = join_words([first_title, *(title[0].lower() + title[1:] for title in other_titles)], "and")
    summary = "one seed" if list(cells_by_count) == ["1 seed"] else f"mean ± deviation over {commonest_count}"
    notes = [f"{scores}: {summary}."]
    for count, cells in cells_by_count.items():
        if count != commonest_count:
            notes.append(f"Over {count}: {_cell_names(grid, cells)}.")
    if any(cell.is_short for cell in grid.cells):
        notes.append(SHORT_NOTE)
    if grid.declared.note:
        notes.append(grid.declared.note)
    # Each function returns a sentence about a cell, or "". Cells with the same sentence share one note.
    for describe in (partial(_tuning_note, grid=grid), _head_note, _overrides_note, _superseded_note, _edited_note):
        notes += [f"{text}: {_cell_names(grid, cells)}." for text, cells in _cells_by(grid, describe).items() if text]
    return notes


def split_notes(grid: Grid) -> list[str]:
    return protocol_notes(pd.DataFrame([cell.run for cell in grid.cells]))


def _cells_by(grid: Grid, describe: Callable[[Cell], str]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in grid.cells:
        groups.setdefault(describe(cell), []).append(cell)
    return groups


def _tuning_note(cell: Cell, grid: Grid) -> str:
    run = cell.run
    budget = ""
    if pd.notna(run["tuned_trials"]):
        trials = counted(int(run["tuned_trials"]), "trial")
        seeds = f" of {counted(int(run['tuned_seeds']), 'seed')}" if pd.notna(run["tuned_seeds"]) else ""
        budget = f" ({trials}{seeds})"
    if cell.is_tuned:
        return f"Tuned on validation{budget}"
    if run["inherits"]:
        return f"Not tuned itself, but with the settings tuned for {grid.title('method', run['inherits'])}{budget}"
    return "Not tuned on validation"


def _head_note(cell: Cell) -> str:
    if cell.run["head"] != "blend":
        return ""
    return "Not a linear evaluation, since it blends non-linear heads and may use known labels as inputs"


def _overrides_note(cell: Cell) -> str:
    without_effect = parse_overrides(cell.run["ignored"])
    overrides = [f"{key}={value}" for key, value in sorted(cell.other_overrides.items()) if key not in without_effect]
    return f"Run with {' '.join(overrides)}" if overrides else ""


def _superseded_note(cell: Cell) -> str:
    return "Earlier runs with other presets, data or code are left out" if cell.has_superseded_runs else ""


def _edited_note(cell: Cell) -> str:
    return "Out of date, since their code or settings were edited later" if cell.run["own_files"] == EDITED else ""


def _cell_names(grid: Grid, chosen: list[Cell]) -> str:
    """Names the chosen cells briefly, such as `MLP, GCN on Cora, Photo; CCA-SSG on every graph`."""
    if len(chosen) == len(grid.cells):
        return "all"
    graphs = list(dict.fromkeys(cell.run["graph"] for cell in grid.cells))
    # If a method also has unchosen cells on the same graph, its label must give the chosen cell's other settings.
    ambiguous = {(cell.run["method_key"], cell.run["graph"]) for cell in grid.cells if cell not in chosen}
    graphs_by_label: dict[str, set[str]] = {}
    for cell in chosen:
        label = _without_comma(grid.title("method", cell.run["method_key"]))
        if (cell.run["method_key"], cell.run["graph"]) in ambiguous:
            details = grid.label([key for key in grid.keys if key not in ("method", "dataset")], cell)
            label += f" ({details or 'as it is'})"
        graphs_by_label.setdefault(label, set()).add(cell.run["graph"])
    labels_by_suffix: dict[str, list[str]] = {}
    for label, label_graphs in graphs_by_label.items():
        titles = [_without_comma(dataset_title(graph)) for graph in graphs if graph in label_graphs]
        suffix = " on every graph" if len(label_graphs) == len(graphs) else f" on {', '.join(titles)}"
        labels_by_suffix.setdefault(suffix if len(graphs) > 1 else "", []).append(label)
    return "; ".join(", ".join(labels) + suffix for suffix, labels in labels_by_suffix.items())


def _without_comma(name: str) -> str:
    """Turns `Chameleon, filtered` into `Chameleon (filtered)`, so that it reads as one entry of a list."""
    head, comma, qualifier = name.partition(", ")
    return f"{head} ({qualifier})" if comma else name
