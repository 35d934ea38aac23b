"""Finds a summary box: a few cells beside a spreadsheet's table, such as "Total weight" above one number."""

import logging
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from gasser.errors import GasserError
from gasser.reading.keys import Keys, as_values, listed
from gasser.reading.table import Table, blank

log = logging.getLogger(__name__)

_MAX_BOX_ROWS = 20  # taller columns may be features that only the first rows have


def without_summary_boxes(table: Table, feature_names: Sequence[str], keys: Keys) -> list[str]:
    """Returns the `feature_names` that are not in a summary box. Raises if a box is so tall that it may be features.

    A box is a group of columns that an empty, unnamed column sets apart, and that has cells only at its top.
    """
    spacers = table.unnamed - set(table.nonempty_columns())
    box_columns = []
    for is_spacer, group in groupby(table.columns, key=lambda name: name in spacers):
        names = list(group)
        if not is_spacer and _have_cells_only_at_top(table, names):
            box_columns += names
    declared_features = table.find_all(*keys.keep, *keys.categories, *keys.dates)
    left_out = [name for name in box_columns if name in feature_names and name not in declared_features]
    keep_override = f"dataset.keep=[{as_values(*keys.keep, *left_out)}]"
    is_too_tall = _have_cells_at_or_below(table, left_out, row=_MAX_BOX_ROWS)
    if is_too_tall:
        raise GasserError(
            f"{table.name}: {listed(left_out)} may be a summary beside the table. If so, set "
            f"'dataset.ignore=[{as_values(*keys.ignore, *left_out)}]'; for features, set '{keep_override}'."
        )
    if left_out:
        message = "%s: left out %s, a summary beside the table. For features, set '%s'."
        log.warning(message, table.name, listed(left_out), keep_override)
    return [name for name in feature_names if name not in left_out]


def _have_cells_only_at_top(table: Table, names: list[str]) -> bool:
    """Whether the columns end in the table's upper half, with few gaps. A sparse feature's cells are scattered."""
    if _have_cells_at_or_below(table, names, row=len(table) // 2):
        return False
    is_empty_row = np.all([blank(table.columns[name]) for name in names], axis=0)
    filled_rows = np.flatnonzero(~is_empty_row)
    if not len(filled_rows):
        return False
    height = filled_rows[-1] + 1
    return bool(len(filled_rows) >= height / 2)


def _have_cells_at_or_below(table: Table, names: list[str], row: int) -> bool:
    return any(not blank(table.columns[name][row:]).all() for name in names)
