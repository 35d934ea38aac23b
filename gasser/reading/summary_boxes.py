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
    """Leaves out each group of columns that an empty, unnamed column sets apart, and that has only its top filled."""
    spacers = table.unnamed - set(table.nonempty_columns())
    box_columns = []
    for is_spacer, group in groupby(table.columns, key=lambda name: name in spacers):
        names = list(group)
        if not is_spacer and _fill_only_the_top(table, names):
            box_columns += names
    declared_features = table.find_all(*keys.keep, *keys.categories, *keys.dates)
    left_out = [name for name in box_columns if name in feature_names and name not in declared_features]
    keep_override = f"dataset.keep=[{as_values(*keys.keep, *left_out)}]"
    if not all(blank(table.columns[name][_MAX_BOX_ROWS:]).all() for name in left_out):
        raise GasserError(
            f"{table.name}: {listed(left_out)} may be a summary beside the table. If so, set "
            f"'dataset.ignore=[{as_values(*keys.ignore, *left_out)}]'; for features, set '{keep_override}'."
        )
    if left_out:
        message = "%s: left out %s, a summary beside the table. For features, set '%s'."
        log.warning(message, table.name, listed(left_out), keep_override)
    return [name for name in feature_names if name not in left_out]


def _fill_only_the_top(table: Table, names: list[str]) -> bool:
    """Whether the columns end in the table's upper half, with few gaps. A sparse feature's cells are scattered."""
    columns = [table.columns[name] for name in names]
    if not all(blank(column[len(table) // 2 :]).all() for column in columns):
        return False
    is_empty_row = np.all([blank(column) for column in columns], axis=0)
    filled_rows = np.flatnonzero(~is_empty_row)
    if not len(filled_rows):
        return False
    height = filled_rows[-1] + 1
    return bool(len(filled_rows) >= height / 2)
