"""Selects the runs for each table and figure that an experiment's `report:` block declares."""

import sys

import pandas as pd

from gasser.config.report_block import MEASUREMENTS, Declaration, Plot, ReportBlock, Table
from gasser.reports.cells import score_column
from gasser.reports.document import Item
from gasser.reports.grid import Grid
from gasser.reports.plots import figure
from gasser.reports.settings import CURRENT, EDITED, has_setting, override_table, setting_values, text_of
from gasser.reports.tables import tables
from gasser.support.text import counted


def declared_items(block: ReportBlock, runs: pd.DataFrame) -> tuple[list[Item], pd.DataFrame]:
    """Returns the block's tables and figures, and the runs that none of them shows."""
    items: list[Item] = []
    unused = _without_repeated_since_edit(runs)
    for name, declared in block.declarations.items():
        selected = _without_runs_before_edit(name, select_runs(declared, block, runs))
        unused = unused.drop(selected.index, errors="ignore")
        if selected.empty:
            required = [f"{key}={text_of(values)}" for key, values in declared.where.items()] + declared.shown
            print(f"{name} has no runs yet: it needs some that set {', '.join(required)}.", file=sys.stderr)
        elif isinstance(declared, Table):
            items += tables(name, declared, Grid(selected, declared, block.order))
        elif isinstance(declared, Plot):
            items.append(figure(name, declared, Grid(selected, declared, block.order)))
    return items, unused


def select_runs(declared: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs[runs[score_column(declared.score[0])].notna()]
    for key, values in declared.where.items():
        runs = runs[has_setting(runs, key, values)]
    if runs.empty:
        return runs
    runs = _without_unrelated_sweeps(declared, block, runs)
    return _plottable_runs(declared, runs) if isinstance(declared, Plot) else runs


def _without_runs_before_edit(name: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs after which the user's modules or config files were edited, unless no run is more recent."""
    if not (runs["own_files"] == CURRENT).any():
        return runs
    num_not_rerun = (_without_repeated_since_edit(runs)["own_files"] == EDITED).sum()
    if num_not_rerun:
        message = f"{name} leaves out {counted(num_not_rerun, 'run')} from before an edit: run the whole sweep again."
        print(message, file=sys.stderr)
    return runs[runs["own_files"] != EDITED]


def _without_repeated_since_edit(runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs from before an edit whose commands were run again after it."""
    is_edited = runs["own_files"] == EDITED
    is_repeated = runs["overrides"].isin(runs.loc[~is_edited, "overrides"])
    return runs[~(is_edited & is_repeated)]


def _overrides_any(runs: pd.DataFrame, keys: list[str]) -> pd.Series:
    return override_table(runs).reindex(columns=keys).notna().any(axis=1)


def _without_unrelated_sweeps(declared: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs that set a key which only another table or figure shows, if their method has other runs here."""
    shown_keys = [key for key in declared.shown if key != "method"]
    all_shown_keys = {key for other in block.declarations.values() for key in other.shown}
    for unrelated_key in sorted(all_shown_keys - {"method", "dataset", *declared.shown, *declared.where}):
        methods = setting_values(runs, "method")
        sets_unrelated_key = _overrides_any(runs, [unrelated_key])
        sets_shown_key = _overrides_any(runs, shown_keys)
        # A run belongs here if it sets one of the keys shown here, or if no run of its method does.
        belongs_here = sets_shown_key | ~sets_shown_key.groupby(methods).transform("any")
        has_other_runs = (belongs_here & ~sets_unrelated_key).groupby(methods).transform("any")
        runs = runs[~(sets_unrelated_key & has_other_runs)]
    return runs


def _plottable_runs(plot: Plot, runs: pd.DataFrame) -> pd.DataFrame:
    """Keeps the runs with a value for each axis. If any run sets an axis key, keeps only such methods and graphs."""
    if plot.x == "attack.budget":
        runs = _with_clean_baselines(runs)
    if plot.x not in MEASUREMENTS:
        for key in plot.axes:
            runs = runs[setting_values(runs, key) != ""]
    is_swept = _overrides_any(runs, plot.axes)
    if not is_swept.any():
        return runs
    if plot.y:  # a heat map, in which an unswept run's tuned values would add a near-empty row and column
        return runs[is_swept]
    is_on_a_curve = is_swept.groupby([setting_values(runs, "method"), runs["graph"]]).transform("any")
    return runs[is_on_a_curve.to_numpy()]


def _with_clean_baselines(runs: pd.DataFrame) -> pd.DataFrame:
    """Copies the runs with no attack into each attack's curves, as their points at a budget of 0."""
    is_clean = runs["attack"] == "none"
    clean = runs[is_clean].assign(**{"attack.budget": 0})
    attacked = runs[~is_clean]
    if attacked.empty:
        return clean
    baselines = []
    stages = setting_values(attacked, "attack.stage")
    for (attack, stage, graph), curve in attacked.groupby(["attack", stages, "graph"]):
        if "0" not in set(setting_values(curve, "attack.budget")):
            has_same_method = setting_values(clean, "method").isin(setting_values(curve, "method"))
            matching = clean[(clean["graph"] == graph) & has_same_method]
            baselines.append(matching.assign(**{"attack": attack, "attack.stage": stage}))
    return pd.concat([*baselines, attacked])
