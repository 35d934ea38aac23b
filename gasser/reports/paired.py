"""Differences between the cells of a table, seed by seed."""

import pandas as pd
from scipy.special import stdtrit

from gasser.config.report_block import Table
from gasser.reports.cells import Cell, marked, schedule_of
from gasser.reports.document import Item, ReportTable
from gasser.reports.grid import Grid, main_score
from gasser.reports.names import METHODS
from gasser.reports.notes import SHORT_NOTE, score_title
from gasser.reports.settings import is_problem, text_of

_HOW_MANY = {0: "neither", 1: "only one", 2: "both"}  # of a pair's cells were tuned


def _pairs(table: Table, grid: Grid) -> list[tuple[Cell, Cell]]:
    """Pairs each cell with the one that `against` names, or else with its method's control, or else the first."""
    if table.against:
        return _against(grid, {key: text_of(value) for key, value in table.against.items()})
    pairs = []
    if "method" in grid.keys:
        methods = {cell.run["method"]: cell.values["method"] for cell in reversed(grid.cells)}
        for cell in grid.cells:
            is_users = cell.run["method_file"] not in ("", *METHODS)
            control = cell.run["control"] or (METHODS["gasser"] if is_users else "")
            if control and control in methods:
                pairs += _against(grid, {"method": methods[control]}, [cell])
    if "augmentation" in grid.keys:
        pairs += _against(grid, {"augmentation": "random"})
    if not pairs and grid.method_keys:
        key = grid.method_keys[0]
        (first,) = next(iter(grid.groups([key])))
        pairs = _against(grid, {key: first})
    return pairs


def _against(grid: Grid, reference: dict[str, str], cells: list[Cell] | None = None) -> list[tuple[Cell, Cell]]:
    """Pairs each cell with a partner that has the `reference` values, and equals it in the other settings it has."""
    partners = [cell for cell in grid.cells if reference.items() <= cell.values.items()]
    pairs = []
    for cell in cells or grid.cells:
        wanted = cell.values | reference
        alike = [partner for partner in partners if _fits(partner, wanted, reference)]
        if alike and cell not in partners:
            partner = max(alike, key=lambda partner: partner.values == wanted)  # an exact match, if there is one
            if cell.scores("val").keys() & partner.scores("val").keys():
                pairs.append((cell, partner))
    return pairs


def _fits(partner: Cell, wanted: dict[str, str], reference: dict[str, str]) -> bool:
    def may_lack(key: str) -> bool:
        return not is_problem(key) or key.partition(".")[0] in reference

    return all(value == wanted[key] or (not value and may_lack(key)) for key, value in partner.values.items())


def paired_table(name: str, title: str, table: Table, grid: Grid) -> list[Item]:
    pairs = _pairs(table, grid) if table.paired else []
    if not pairs:
        return []
    score = main_score(table)
    # The problem's keys in which every pair agrees get a column each. The other keys go into the two labels.
    shared = [key for key in grid.problem_keys if all(one.values[key] == other.values[key] for one, other in pairs)]
    label_keys = [key for key in grid.keys if key not in shared]
    order = list(grid.groups(shared))
    rows, records = [], []
    for pair in sorted(pairs, key=lambda pair: order.index(pair[0].at(shared))):
        first, second = pair
        gaps = (pd.Series(first.scores(score)) - pd.Series(second.scores(score))).dropna()
        margin = stdtrit(len(gaps) - 1, 0.975) * gaps.sem()  # the quantile of Student's t
        mean = gaps.mean()
        low, high = mean - margin, mean + margin
        interval = f"{low:+z.2f} to {high:+z.2f}" if len(gaps) > 1 else "needs two seeds"
        labels = {"method": grid.label(label_keys, first), "control": grid.label(label_keys, second)}
        labels["tuned"] = _HOW_MANY[[first.tuned, second.tuned].count(True)]
        titles = [grid.title(key, first.values[key]) for key in shared]
        rows.append([*titles, *labels.values(), marked(f"{mean:+z.2f}", pair), interval, str(len(gaps))])
        record = {key: first.values[key] for key in shared} | labels | {"metric": first.metric(score)}
        figures = {"mean": mean, "low": low, "high": high, "seeds": len(gaps), "schedule": schedule_of(pair)}
        records.append(record | figures)
    header = [*map(grid.heading, shared), "Method", "Control", "Tuned", "Difference", "95% interval", "Seeds"]
    notes = [f"{score_title(grid, score)}, paired by seed, with Student's interval over the seeds alone."]
    if any(record["schedule"] == "short" for record in records):
        notes.append(SHORT_NOTE)
    return [ReportTable(name, title, header, rows, pd.DataFrame(records), notes, labels=len(shared) + len(labels))]
