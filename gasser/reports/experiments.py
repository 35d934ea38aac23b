"""Gives each of an experiment's tables and figures the runs that are meant for it."""

import sys

import pandas as pd

from gasser.config.report_block import MEASUREMENTS, Declaration, Plot, ReportBlock, Table
from gasser.reports.cells import column_of
from gasser.reports.document import Item
from gasser.reports.grid import Grid
from gasser.reports.plots import figure
from gasser.reports.settings import CURRENT, EDITED, changes, having, setting, text_of
from gasser.reports.tables import tables
from gasser.support.text import counted


def declared_items(block: ReportBlock, runs: pd.DataFrame) -> tuple[list[Item], pd.DataFrame]:
    """Returns the block's tables and figures, and the runs that none of them shows."""
    items: list[Item] = []
    unused = _without_replaced(runs)
    for name, declared in block.declarations.items():
        chosen = _of_one_version(name, runs_for(declared, block, runs))
        unused = unused.drop(chosen.index, errors="ignore")
        if chosen.empty:
            wanted = [f"{key}={text_of(values)}" for key, values in declared.where.items()] + declared.shown
            print(f"{name} has no runs yet: it needs some that set {', '.join(wanted)}.", file=sys.stderr)
        elif isinstance(declared, Table):
            items += tables(name, declared, Grid(chosen, declared, block.order))
        elif isinstance(declared, Plot):
            items.append(figure(name, declared, Grid(chosen, declared, block.order)))
    return items, unused


def runs_for(declared: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs[runs[column_of(declared.score[0])].notna()]
    for key, values in declared.where.items():
        runs = runs[having(runs, key, values)]
    if runs.empty:
        return runs
    runs = _without_others_sweeps(declared, block, runs)
    return _along_axes(declared, runs) if isinstance(declared, Plot) else runs


def _of_one_version(name: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs from before an edit of the user's files, if there are runs from after it."""
    if not (runs["own_files"] == CURRENT).any():
        return runs
    not_rerun = (_without_replaced(runs)["own_files"] == EDITED).sum()
    if not_rerun:
        message = f"{name} leaves out {counted(not_rerun, 'run')} from before an edit: run the whole sweep again."
        print(message, file=sys.stderr)
    return runs[runs["own_files"] != EDITED]


def _without_replaced(runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs from before an edit whose commands were run again after it."""
    again = runs.loc[runs["own_files"] != EDITED, "overrides"]
    return runs[(runs["own_files"] != EDITED) | ~runs["overrides"].isin(again)]


def _sets_any(runs: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Whether each run's command or sweep set one of the keys."""
    return changes(runs).reindex(columns=keys).notna().any(axis=1)


def _without_others_sweeps(declared: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs that set a key which only another table or figure shows, if their method has other runs here."""
    own = [key for key in declared.shown if key != "method"]
    elsewhere = {key for other in block.declarations.values() for key in other.shown}
    for key in sorted(elsewhere - {"method", "dataset", *declared.shown, *declared.where}):
        methods = setting(runs, "method")
        sets_key = _sets_any(runs, [key])
        sets_own = _sets_any(runs, own)
        # A run belongs here if it sets one of the keys shown here, or if no run of its method does.
        belongs = sets_own | ~sets_own.groupby(methods).transform("any")
        has_other_runs = (belongs & ~sets_key).groupby(methods).transform("any")
        runs = runs[~(sets_key & has_other_runs)]
    return runs


def _along_axes(plot: Plot, runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that have a place on the axes. Where some were swept along them, only those methods and graphs."""
    if plot.x == "attack.budget":
        runs = _with_clean_starts(runs)
    if plot.x not in MEASUREMENTS:
        for key in plot.axes:
            runs = runs[setting(runs, key) != ""]
    swept = _sets_any(runs, plot.axes)
    if not swept.any():
        return runs
    if plot.y:  # a tuned setting would add a row and a column of its own
        return runs[swept]
    on_a_curve = swept.groupby([setting(runs, "method"), runs["graph"]]).transform("any")
    return runs[on_a_curve.to_numpy()]


def _with_clean_starts(runs: pd.DataFrame) -> pd.DataFrame:
    """Each attack's curves start from the runs with no attack, at a budget of 0."""
    is_clean = runs["attack"] == "none"
    clean = runs[is_clean].assign(**{"attack.budget": 0})
    attacked = runs[~is_clean]
    if attacked.empty:
        return clean
    parts = []
    for (attack, stage, graph), curve in attacked.groupby(["attack", setting(attacked, "attack.stage"), "graph"]):
        if "0" not in set(setting(curve, "attack.budget")):
            starts = clean[(clean["graph"] == graph) & setting(clean, "method").isin(setting(curve, "method"))]
            parts.append(starts.assign(**{"attack": attack, "attack.stage": stage}))
    return pd.concat([*parts, attacked])
