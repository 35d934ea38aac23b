"""Finds a summary box: a few cells beside a spreadsheet's table, such as "Total weight" above one number."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.keys import Keys, as_values, listed
from gasser.reading.table import Table, as_text, blank, matches
from gasser.reading.totals import STATISTIC

_MAX_ATTACHED_HEIGHT = 20  # rows of a box that touches its table


def check_no_summary_box(table: Table, feature_names: Sequence[str], keys: Keys) -> None:
    """Raises if some features look like a summary box. They may also be features that only the first rows have."""
    nonempty_names = table.nonempty_columns()
    box_columns = _detached_box(table, nonempty_names) + _attached_box(table, nonempty_names)
    declared_features = table.find_all(*keys.keep, *keys.categories, *keys.dates)
    doubtful = [name for name in feature_names if name in box_columns and name not in declared_features]
    if doubtful:
        raise GasserError(
            f"{table.name}: {listed(doubtful)} may be a summary beside the table. If so, set "
            f"'dataset.ignore=[{as_values(*keys.ignore, *doubtful)}]'; for features, set "
            f"'dataset.keep=[{as_values(*keys.keep, *doubtful)}]'."
        )


def _detached_box(table: Table, nonempty_names: list[str]) -> list[str]:
    """Returns the groups of columns that an empty, unnamed column sets apart, and that have cells only at the top."""
    spacers = table.unnamed - set(nonempty_names)
    box_columns = []
    for is_spacer, group in groupby(table.columns, key=lambda name: name in spacers):
        names = list(group)
        if not is_spacer and _have_cells_only_at_top(table, names, max_height=len(table) // 2):
            box_columns += names
    return box_columns


def _attached_box(table: Table, nonempty_names: list[str]) -> list[str]:
    """Returns the last columns, if they have cells only at the top, and a heading or cell such as "Total" or "Mean"."""
    max_height = min(_MAX_ATTACHED_HEIGHT, len(table) // 2)
    names, texts = [], []
    for name in reversed(nonempty_names):
        column = table.columns[name]
        if not blank(column[max_height:]).all():
            break
        names.append(name)
        texts += [name, *as_text(column[:max_height]).to_pylist()]
    names_a_statistic = matches(pa.array(texts, pa.string()), STATISTIC).any()
    return names if names_a_statistic and _have_cells_only_at_top(table, names, max_height) else []


def _have_cells_only_at_top(table: Table, names: list[str], max_height: int) -> bool:
    """Whether the columns end within `max_height` rows, with few gaps. A sparse feature's cells are scattered."""
    lower_parts = [table.columns[name][max_height:] for name in names]
    if not all(blank(cells).all() for cells in lower_parts):
        return False
    is_empty_row = np.all([blank(table.columns[name]) for name in names], axis=0)
    filled_rows = np.flatnonzero(~is_empty_row)
    if not len(filled_rows):
        return False
    height = filled_rows[-1] + 1
    return bool(len(filled_rows) >= height / 2)
