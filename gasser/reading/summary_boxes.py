"""Finds a summary box: a few cells beside a spreadsheet's table, such as "Total weight" above one number."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from gasser.errors import GasserError
from gasser.reading.keys import Keys, as_values, listed
from gasser.reading.table import Table, blank


def check_no_summary_box(table: Table, feature_names: Sequence[str], keys: Keys) -> None:
    """Raises if some features look like a summary box. They may also be features that only the first rows have.

    A box is a group of columns that an empty, unnamed column sets apart, and that has cells only at its top.
    """
    spacers = table.unnamed - set(table.nonempty_columns())
    box_columns = []
    for is_spacer, group in groupby(table.columns, key=lambda name: name in spacers):
        names = list(group)
        if not is_spacer and _have_cells_only_at_top(table, names):
            box_columns += names
    declared_features = table.find_all(*keys.keep, *keys.categories, *keys.dates)
    doubtful = [name for name in box_columns if name in feature_names and name not in declared_features]
    if doubtful:
        raise GasserError(
            f"{table.name}: {listed(doubtful)} may be a summary beside the table. If so, set "
            f"'dataset.ignore=[{as_values(*keys.ignore, *doubtful)}]'; for features, set "
            f"'dataset.keep=[{as_values(*keys.keep, *doubtful)}]'."
        )


def _have_cells_only_at_top(table: Table, names: list[str]) -> bool:
    """Whether the columns end in the table's upper half, with few gaps. A sparse feature's cells are scattered."""
    lower_halves = [table.columns[name][len(table) // 2 :] for name in names]
    if not all(blank(cells).all() for cells in lower_halves):
        return False
    is_empty_row = np.all([blank(table.columns[name]) for name in names], axis=0)
    filled_rows = np.flatnonzero(~is_empty_row)
    if not len(filled_rows):
        return False
    height = filled_rows[-1] + 1
    return bool(len(filled_rows) >= height / 2)
