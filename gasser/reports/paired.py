"""Paired differences between the cells of a table and their controls, with 95% confidence intervals over seeds.

A cell holds runs that differ only in their seed. Its control is the cell that it is compared with. A problem key is a
setting of the dataset, task, attack or metric, and a method key is any other setting.
"""

from typing import Any, NamedTuple

import pandas as pd
from scipy.special import stdtrit

from gasser.config.keys import group_of
from gasser.config.report_block import Table
from gasser.evaluation.names import IN_LABEL_UNITS
from gasser.reports.cells import Cell, schedule_of, with_short_mark
from gasser.reports.document import Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import METHODS
from gasser.reports.notes import SHORT_NOTE, score_title
from gasser.reports.settings import is_problem_key, text_of

_WHICH_ARE_TUNED = {0: "neither", 1: "only one", 2: "both"}  # by the number of tuned cells in a pair


class Pair(NamedTuple):
    cell: Cell
    control: Cell


def paired_tables(name: str, title: str, spec: Table, grid: Grid) -> list[Item]:
    """The table of paired differences, or an empty list if there is nothing to pair."""
    pairs = _pairs(spec, grid) if spec.paired else []
    if not pairs:
        return []
    # A problem key gets a column if each cell shares its value with its control. Other keys describe the two cells.
    shared_keys = [key for key in grid.problem_keys if _is_shared(key, pairs)]
    display_order = list(grid.groups(shared_keys))
    pairs.sort(key=lambda pair: display_order.index(pair.cell.values_of(shared_keys)))
    score_name = main_score(spec)
    comparisons = [_compare(grid, cell, control, shared_keys, score_name) for cell, control in pairs]

    label_headings = [*map(grid.key_title, shared_keys), "Method", "Control", "Tuned"]
    header = [*label_headings, "Difference", "95% interval", "Seeds"]
    rows = [row for row, _ in comparisons]
    data = pd.DataFrame([record for _, record in comparisons])
    notes = [f"{score_title(grid, score_name)}, paired by seed, with Student's interval over the seeds alone."]
    if (data["schedule"] == "short").any():
        notes.append(SHORT_NOTE)
    return [ReportTable(name, title, header, rows, data, notes, num_label_columns=len(label_headings))]


def _is_shared(key: str, pairs: list[Pair]) -> bool:
    return all(cell.settings[key] == control.settings[key] for cell, control in pairs)


def _compare(
    grid: Grid, cell: Cell, control: Cell, shared_keys: list[str], score_name: str
) -> tuple[list[str], dict[str, Any]]:
    """Returns the pair's row in the table, and its record in the CSV file."""
    differences = (pd.Series(cell.scores(score_name)) - pd.Series(control.scores(score_name))).dropna()  # by seed
    mean = differences.mean()
    t_quantile = stdtrit(len(differences) - 1, 0.975)  # the inverse CDF of Student's t
    margin = t_quantile * differences.sem()

    metric = cell.metric(score_name)
    other_keys = [key for key in grid.keys if key not in shared_keys]
    num_tuned = int(cell.is_tuned) + int(control.is_tuned)
    record: dict[str, Any] = {key: cell.settings[key] for key in shared_keys}
    record |= {
        "method": grid.describe(other_keys, cell),
        "control": grid.describe(other_keys, control),
        "tuned": _WHICH_ARE_TUNED[num_tuned],
        "metric": metric,
        "mean": mean,
        "low": mean - margin,
        "high": mean + margin,
        "seeds": len(differences),
        "schedule": schedule_of([cell, control]),
    }
    mean_text = with_short_mark(_format_difference(metric, mean), [cell, control])
    interval = "needs two seeds"
    if len(differences) > 1:
        interval = f"{_format_difference(metric, record['low'])} to {_format_difference(metric, record['high'])}"
    row = [grid.value_title(key, cell.settings[key]) for key in shared_keys]
    row += [record["method"], record["control"], record["tuned"], mean_text, interval, str(len(differences))]
    return row, record


def _format_difference(metric: str, difference: float) -> str:
    return f"{difference:+z.4g}" if metric in IN_LABEL_UNITS else f"{difference:+z.2f}"


def _pairs(spec: Table, grid: Grid) -> list[Pair]:
    """Pairs cells with the control that the table's `against:` names. Without `against:`, default controls apply."""
    if spec.against:
        return _pair_with_controls(grid, grid.cells, {key: text_of(value) for key, value in spec.against.items()})
    pairs = []
    if "method" in grid.keys:
        pairs += _pair_with_control_methods(grid)
    if "augmentation" in grid.keys:
        pairs += _pair_with_controls(grid, grid.cells, {"augmentation": "random"})
    if not pairs and grid.method_keys:  # The first value of the first method key is then the control.
        key = grid.method_keys[0]
        pairs = _pair_with_controls(grid, grid.cells, {key: grid.distinct_values(key)[0]})
    return pairs


def _pair_with_control_methods(grid: Grid) -> list[Pair]:
    method_ids_by_title: dict[str, str] = {}
    for cell in grid.cells:
        title, method_id = cell.last_run["method"], cell.settings["method"]  # such as CCA-SSG and cca_ssg
        if title:
            method_ids_by_title.setdefault(title, method_id)
    pairs = []
    for cell in grid.cells:
        control_id = method_ids_by_title.get(_control_title(cell))
        if control_id is not None:
            pairs += _pair_with_controls(grid, [cell], {"method": control_id})
    return pairs


def _control_title(cell: Cell) -> str:
    """The title of the control that the method's config file names. A user's method defaults to GASSER."""
    run = cell.last_run
    if run["control"]:
        return run["control"]
    method_id = run["method_file"]  # the value of `method=`, or ""
    is_user_method = method_id != "" and method_id not in METHODS
    return METHODS["gasser"] if is_user_method else ""


def _pair_with_controls(grid: Grid, cells: list[Cell], selector: dict[str, str]) -> list[Pair]:
    """Pairs each cell with a control. `selector` holds the settings that mark a control, such as {"attack": "none"}."""
    controls = [cell for cell in grid.cells if _has_settings(cell, selector)]
    pairs = []
    for cell in cells:
        if cell in controls:
            continue
        control = _matching_control(cell, controls, selector)
        if control is not None and _share_a_seed(cell, control):
            pairs.append(Pair(cell, control))
    return pairs


def _has_settings(cell: Cell, settings: dict[str, str]) -> bool:
    return all(cell.settings[key] == value for key, value in settings.items())


def _share_a_seed(cell: Cell, control: Cell) -> bool:
    return any(seed in control.scores("val") for seed in cell.scores("val"))


def _matching_control(cell: Cell, controls: list[Cell], selector: dict[str, str]) -> Cell | None:
    """The control that has the cell's settings, apart from the selector's.

    If no control matches exactly, keys that do not apply to a control are ignored.
    """
    other_settings = {key: value for key, value in cell.settings.items() if key not in selector}
    for control in controls:
        if _has_settings(control, other_settings):
            return control
    for control in controls:
        required = {key: value for key, value in other_settings.items() if _must_match(control, key, selector)}
        if _has_settings(control, required):
            return control
    return None


def _must_match(control: Cell, key: str, selector: dict[str, str]) -> bool:
    is_set = control.settings[key] != ""
    if is_set:
        return True
    # An unset key is ignored in two cases.
    is_in_selected_group = group_of(key) in selector  # a control selected by `attack=none` has no `attack.budget`
    is_method_key = not is_problem_key(key)  # it may be a hyperparameter that only the cell's method has
    return not (is_in_selected_group or is_method_key)
