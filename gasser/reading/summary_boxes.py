"""Finds a summary box: a few cells beside a spreadsheet's table, such as "Total weight" above one number."""

import logging
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from gasser.reading.keys import Keys, as_values, listed
from gasser.reading.table import Table, blank

log = logging.getLogger(__name__)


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
    if left_out:
        message = "%s: left out %s, a summary beside the table. For features, set 'dataset.keep=[%s]'."
        log.warning(message, table.name, listed(left_out), as_values(*keys.keep, *left_out))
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
