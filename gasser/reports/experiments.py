"""Selects the runs for each table and figure that an experiment's `report:` block declares.

A `spec` is one table's or figure's entry in that block. Its `shown_keys` are the settings on a table's rows and
columns, or on a figure's panels, lines and axes.

A run is stale if the user's modules or config files were edited after it. Its column `own_files` is then EDITED. That
column is CURRENT if the files were not edited, and empty if the run used no file of the user's.
"""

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
    unused_runs = runs[~_was_rerun(runs)]
    for name, spec in block.declarations.items():
        selected = _drop_stale_runs(name, select_runs(spec, block, runs))
        unused_runs = unused_runs.drop(selected.index, errors="ignore")
        if selected.empty:
            filters = [f"{key}={text_of(values)}" for key, values in spec.where.items()]
            required = ", ".join(filters + spec.shown_keys)
            print(f"{name} has no runs yet: it needs some that set {required}.", file=sys.stderr)
        elif isinstance(spec, Table):
            items += tables(name, spec, Grid(selected, spec, block.order))
        elif isinstance(spec, Plot):
            items.append(figure(name, spec, Grid(selected, spec, block.order)))
    return items, unused_runs


def select_runs(spec: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that have the spec's first score, pass its `where:` filter, and belong to its sweep."""
    runs = runs[runs[score_column(spec.score[0])].notna()]
    for key, values in spec.where.items():
        runs = runs[has_setting(runs, key, values)]
    if runs.empty:
        return runs
    runs = _drop_unrelated_sweeps(spec, block, runs)
    return _plottable_runs(spec, runs) if isinstance(spec, Plot) else runs


def _is_stale(runs: pd.DataFrame) -> pd.Series:
    return runs["own_files"] == EDITED


def _was_rerun(runs: pd.DataFrame) -> pd.Series:
    """Whether each run is stale, and its command was run again after the edit."""
    is_stale = _is_stale(runs)
    return is_stale & runs["overrides"].isin(runs.loc[~is_stale, "overrides"])


def _drop_stale_runs(item_name: str, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the stale runs if some run used the current files. Warns of dropped runs that were not run again."""
    has_current_runs = (runs["own_files"] == CURRENT).any()
    if not has_current_runs:  # No newer run could take the place of the stale ones.
        return runs
    num_not_rerun = (_is_stale(runs) & ~_was_rerun(runs)).sum()
    if num_not_rerun:
        left_out = counted(num_not_rerun, "run")
        print(f"{item_name} leaves out {left_out} from before an edit: run the whole sweep again.", file=sys.stderr)
    return runs[~_is_stale(runs)]


def _overrides_any(runs: pd.DataFrame, keys: list[str]) -> pd.Series:
    return override_table(runs).reindex(columns=keys).notna().any(axis=1)


def _drop_unrelated_sweeps(spec: Declaration, block: ReportBlock, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the runs that were made for another table or figure of the block.

    For example, if one table shows `framework.lr` and another `augmentation.band`, the first leaves out the runs that
    override `augmentation.band`.
    """
    all_keys = {key for any_spec in block.declarations.values() for key in any_spec.shown_keys}
    # Any run may set `method` and `dataset`, so they do not tell which table or figure it was made for.
    own_keys = set(spec.shown_keys) - {"method", "dataset"}
    other_keys = all_keys - {"method", "dataset", *own_keys, *spec.where}
    dropped_rows = []
    for _, method_runs in runs.groupby(setting_values(runs, "method")):
        kept_runs = method_runs
        for other_key in sorted(other_keys):
            kept_runs = _drop_runs_overriding(other_key, kept_runs, own_keys)
        dropped_rows += list(method_runs.index.difference(kept_runs.index))
    return runs.drop(dropped_rows)


def _drop_runs_overriding(other_key: str, method_runs: pd.DataFrame, own_keys: set[str]) -> pd.DataFrame:
    sets_other_key = _overrides_any(method_runs, [other_key])
    if sets_other_key.all():  # The method would have no runs left.
        return method_runs
    sets_own_key = _overrides_any(method_runs, sorted(own_keys))
    # After `-m framework.lr=0.1,0.01 augmentation.band=low,high`, every run that sets one key also sets the other.
    only_swept_together = sets_own_key.any() and sets_other_key[sets_own_key].all()
    if only_swept_together:  # The spec's own sweep would have no runs left.
        return method_runs
    return method_runs[~sets_other_key]


def _plottable_runs(plot: Plot, runs: pd.DataFrame) -> pd.DataFrame:
    """Keeps the runs that have a value on each axis.

    A run is swept if its command overrides an axis's key. If any run is swept, curves with no swept run are dropped.
    """
    if plot.x == "attack.budget":
        runs = _with_clean_baselines(runs)
    if plot.x not in MEASUREMENTS:  # A measured x, such as seconds, comes from the result and needs no setting.
        for key in plot.axis_keys:
            runs = runs[setting_values(runs, key) != ""]
    is_swept = _overrides_any(runs, plot.axis_keys)
    if not is_swept.any():
        return runs
    if plot.is_heat_map:  # An unswept run has tuned values, which would add a nearly empty row and column.
        return runs[is_swept]
    # A curve also shows the unswept runs of each (method, graph) pair that has a swept run.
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
        has_baseline = has_setting(curve, "attack.budget", [0]).any()
        if not has_baseline:
            has_same_method = setting_values(clean, "method").isin(setting_values(curve, "method"))
            clean_runs_of_curve = clean[(clean["graph"] == graph) & has_same_method]
            baselines.append(clean_runs_of_curve.assign(**{"attack": attack, "attack.stage": stage}))
    return pd.concat([*baselines, attacked])
