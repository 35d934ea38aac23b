"""Paired differences between the cells of a table and their controls, with 95% confidence intervals over seeds."""

import pandas as pd
from scipy.special import stdtrit

from gasser.config.report_block import Table
from gasser.reports.cells import Cell, schedule_of, with_short_mark
from gasser.reports.document import Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import METHODS
from gasser.reports.notes import SHORT_NOTE, score_title
from gasser.reports.settings import is_problem_key, text_of

_NUM_TUNED_LABELS = {0: "neither", 1: "only one", 2: "both"}


def _pairs(table: Table, grid: Grid) -> list[tuple[Cell, Cell]]:
    """Returns (cell, control) pairs.

    `table.against` names the control. Without it, a cell is paired with its method's control (GASSER for a user's
    method) and with random augmentation. If that gives no pair, the first value of the first method key is the control.
    """
    if table.against:
        return _pair_with_controls(grid, {key: text_of(value) for key, value in table.against.items()})
    pairs = []
    if "method" in grid.keys:
        method_by_title = {cell.run["method"]: cell.settings["method"] for cell in reversed(grid.cells)}
        for cell in grid.cells:
            is_user_method = cell.run["method_file"] not in ("", *METHODS)
            control = cell.run["control"] or (METHODS["gasser"] if is_user_method else "")
            if control and control in method_by_title:
                pairs += _pair_with_controls(grid, {"method": method_by_title[control]}, [cell])
    if "augmentation" in grid.keys:
        pairs += _pair_with_controls(grid, {"augmentation": "random"})
    if not pairs and grid.method_keys:
        key = grid.method_keys[0]
        (first_value,) = next(iter(grid.groups([key])))
        pairs = _pair_with_controls(grid, {key: first_value})
    return pairs


def _pair_with_controls(
    grid: Grid, reference: dict[str, str], cells: list[Cell] | None = None
) -> list[tuple[Cell, Cell]]:
    """Pairs each cell with a control that has the `reference` settings, is otherwise comparable, and shares a seed."""
    controls = [cell for cell in grid.cells if reference.items() <= cell.settings.items()]
    pairs = []
    for cell in cells or grid.cells:
        expected = cell.settings | reference
        comparable = [control for control in controls if _is_comparable(control, expected, reference)]
        if comparable and cell not in controls:
            control = max(comparable, key=lambda control: control.settings == expected)  # prefers an exact match
            if cell.scores("val").keys() & control.scores("val").keys():
                pairs.append((cell, control))
    return pairs


def _is_comparable(control: Cell, expected: dict[str, str], reference: dict[str, str]) -> bool:
    """Whether each of the control's settings has the expected value, or is unset where that is allowed."""

    def may_be_unset(key: str) -> bool:
        # For example, the control `attack=none` has no `attack.budget`.
        return not is_problem_key(key) or key.partition(".")[0] in reference

    return all(value == expected[key] or (not value and may_be_unset(key)) for key, value in control.settings.items())


def _mean_difference(cell: Cell, control: Cell, score: str) -> tuple[float, float, float, int]:
    """The mean over their shared seeds, the ends of its 95% interval by Student's t, and the number of those seeds."""
    differences = (pd.Series(cell.scores(score)) - pd.Series(control.scores(score))).dropna()
    mean = differences.mean()
    margin = stdtrit(len(differences) - 1, 0.975) * differences.sem()
    return mean, mean - margin, mean + margin, len(differences)


def paired_table(name: str, title: str, table: Table, grid: Grid) -> list[Item]:
    pairs = _pairs(table, grid) if table.paired else []
    if not pairs:
        return []
    score = main_score(table)
    # A problem key, such as the dataset, gets a column if every pair agrees on it. Other keys go into the two labels.
    unequal_keys = {key for cell, control in pairs for key in grid.keys if cell.settings[key] != control.settings[key]}
    shared_keys = [key for key in grid.problem_keys if key not in unequal_keys]
    label_keys = [key for key in grid.keys if key not in shared_keys]
    order = list(grid.groups(shared_keys))
    rows, records = [], []
    for cell, control in sorted(pairs, key=lambda pair: order.index(pair[0].values_of(shared_keys))):
        mean, low, high, num_seeds = _mean_difference(cell, control, score)
        interval = f"{low:+z.2f} to {high:+z.2f}" if num_seeds > 1 else "needs two seeds"
        labels = {"method": grid.label(label_keys, cell), "control": grid.label(label_keys, control)}
        labels["tuned"] = _NUM_TUNED_LABELS[[cell.is_tuned, control.is_tuned].count(True)]
        titles = [grid.title(key, cell.settings[key]) for key in shared_keys]
        mean_text = with_short_mark(f"{mean:+z.2f}", [cell, control])
        rows.append([*titles, *labels.values(), mean_text, interval, str(num_seeds)])
        record = {key: cell.settings[key] for key in shared_keys} | labels | {"metric": cell.metric(score)}
        statistics = {"mean": mean, "low": low, "high": high, "seeds": num_seeds}
        records.append(record | statistics | {"schedule": schedule_of([cell, control])})
    header = [*map(grid.heading, shared_keys), "Method", "Control", "Tuned", "Difference", "95% interval", "Seeds"]
    notes = [f"{score_title(grid, score)}, paired by seed, with Student's interval over the seeds alone."]
    if any(record["schedule"] == "short" for record in records):
        notes.append(SHORT_NOTE)
    num_label_columns = len(shared_keys) + len(labels)
    return [ReportTable(name, title, header, rows, pd.DataFrame(records), notes, num_label_columns)]
