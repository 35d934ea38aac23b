"""The notes below a table or a figure: seeds, schedule, tuning, overrides and splits.

A `Grid` holds the cells of one table or figure, and a `Cell` holds runs that differ only in their seed.
"""

from collections import defaultdict
from statistics import mode

import pandas as pd

from gasser.evaluation import names as metrics
from gasser.reports.cells import SHORT_MARK, Cell
from gasser.reports.grid import Grid
from gasser.reports.names import dataset_title, join_words
from gasser.reports.protocols import protocol_notes
from gasser.reports.settings import EDITED, parse_overrides
from gasser.support.text import counted

SHORT_NOTE = f"{SHORT_MARK} A shortened schedule (schedule=short)."


def score_title(grid: Grid, score: str) -> str:
    if score == "seconds":
        return "Seconds"
    part = "Test" if score.startswith("test") else "Validation"
    return f"{part} {join_words((metrics.title(cell.metric(score)) for cell in grid.cells), 'or')}"


def grid_notes(grid: Grid) -> list[str]:
    notes = _seed_notes(grid)
    if any(cell.is_short for cell in grid.cells):
        notes.append(SHORT_NOTE)
    if grid.spec.note:
        notes.append(grid.spec.note)
    notes += _group_by_note(grid, {cell: _tuning_note(cell, grid) for cell in grid.cells})
    for make_note in (_head_note, _overrides_note, _superseded_note, _edited_note):
        notes += _group_by_note(grid, {cell: make_note(cell) for cell in grid.cells})
    return notes


def data_split_notes(grid: Grid) -> list[str]:
    return protocol_notes(pd.DataFrame([cell.last_run for cell in grid.cells]))


def _group_by_note(grid: Grid, note_by_cell: dict[Cell, str]) -> list[str]:
    """Writes each distinct note once, followed by the names of its cells. An empty note is left out."""
    cells_by_note = defaultdict(list)
    for cell, note in note_by_cell.items():
        if note:
            cells_by_note[note].append(cell)
    return [f"{note}: {_cell_names(grid, cells)}." for note, cells in cells_by_note.items()]


def _seed_notes(grid: Grid) -> list[str]:
    """Names the scores and the usual number of seeds, and then the cells that have another number."""
    num_seeds = [len(cell.runs) for cell in grid.cells]
    usual_num_seeds = mode(num_seeds)
    summary = "one seed" if max(num_seeds) == 1 else f"mean ± deviation over {counted(usual_num_seeds, 'seed')}"
    titles = [score_title(grid, score) for score in grid.spec.score]
    titles[1:] = [_lower_first_letter(title) for title in titles[1:]]
    unusual_cells = [cell for cell in grid.cells if len(cell.runs) != usual_num_seeds]
    exceptions = _group_by_note(grid, {cell: f"Over {counted(len(cell.runs), 'seed')}" for cell in unusual_cells})
    return [f"{join_words(titles, 'and')}: {summary}.", *exceptions]


def _lower_first_letter(text: str) -> str:
    return text[0].lower() + text[1:]


def _tuning_note(cell: Cell, grid: Grid) -> str:
    run = cell.last_run
    budget = ""
    if pd.notna(run["tuned_trials"]):
        trials = counted(int(run["tuned_trials"]), "trial")
        seeds = f" of {counted(int(run['tuned_seeds']), 'seed')}" if pd.notna(run["tuned_seeds"]) else ""
        budget = f" ({trials}{seeds})"
    if cell.is_tuned:
        return f"Tuned on validation{budget}"
    if run["inherits"]:
        parent_method = grid.value_title("method", run["inherits"])
        return f"Not tuned itself, but with the settings tuned for {parent_method}{budget}"
    return "Not tuned on validation"


def _head_note(cell: Cell) -> str:
    if cell.last_run["head"] != "blend":
        return ""
    return "Not a linear evaluation, since it blends non-linear heads and may use known labels as inputs"


def _overrides_note(cell: Cell) -> str:
    without_effect = parse_overrides(cell.last_run["ignored"])
    overrides = [f"{key}={value}" for key, value in sorted(cell.other_overrides.items()) if key not in without_effect]
    return f"Run with {' '.join(overrides)}" if overrides else ""


def _superseded_note(cell: Cell) -> str:
    return "Earlier runs with other presets, data or code are left out" if cell.has_superseded_runs else ""


def _edited_note(cell: Cell) -> str:
    is_stale = cell.last_run["own_files"] == EDITED  # the user's modules or config files changed after the run
    return "Out of date, since their code or settings were edited later" if is_stale else ""


def _cell_names(grid: Grid, cells: list[Cell]) -> str:
    """Names some of the grid's cells briefly, such as `MLP, GCN on Cora, Photo; CCA-SSG on every graph`."""
    other_cells = [cell for cell in grid.cells if cell not in cells]
    if not other_cells:
        return "all"
    graphs_by_method = defaultdict(set)
    for cell in cells:
        graphs_by_method[_method_name(grid, cell, other_cells)].add(cell.last_run["graph"])
    # Methods that are named on the same graphs share one phrase.
    methods_by_graphs = defaultdict(list)
    for method, graphs in graphs_by_method.items():
        methods_by_graphs[frozenset(graphs)].append(method)
    phrases = [", ".join(methods) + _graphs_suffix(grid, graphs) for graphs, methods in methods_by_graphs.items()]
    return "; ".join(phrases)


def _method_name(grid: Grid, cell: Cell, other_cells: list[Cell]) -> str:
    """The cell's method. Its other settings are added if one of `other_cells` has the same method and graph."""
    method_id, graph = cell.last_run["method_id"], cell.last_run["graph"]
    name = _without_comma(grid.value_title("method", method_id))
    if any(other.last_run["method_id"] == method_id and other.last_run["graph"] == graph for other in other_cells):
        other_keys = [key for key in grid.keys if key not in ("method", "dataset")]
        name += f" ({grid.describe(other_keys, cell) or 'base settings'})"
    return name


def _graphs_suffix(grid: Grid, graphs: frozenset[str]) -> str:
    all_graphs = list(dict.fromkeys(cell.last_run["graph"] for cell in grid.cells))
    if len(all_graphs) == 1:
        return ""
    if len(graphs) == len(all_graphs):
        return " on every graph"
    titles = [_without_comma(dataset_title(graph)) for graph in all_graphs if graph in graphs]
    return f" on {', '.join(titles)}"


def _without_comma(name: str) -> str:
    """Turns `Chameleon, filtered` into `Chameleon (filtered)`, so that it reads as one entry of a list."""
    head, comma, qualifier = name.partition(", ")
    return f"{head} ({qualifier})" if comma else name
