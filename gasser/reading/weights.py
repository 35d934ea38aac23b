"""Finds the edges' weights, and the columns of an edge table that are attributes.

`keys` are the user's `dataset.*` settings. An edge's "ends" are its source and its target.
"""

import re
from dataclasses import replace

import numpy as np

from gasser.errors import GasserError
from gasser.reading import headerless
from gasser.reading.build import Schema, are_signed_ratings
from gasser.reading.columns.cells import Cells
from gasser.reading.edges import WEIGHT_NAMES, Edges
from gasser.reading.keys import Keys, as_values, folded
from gasser.reading.table import Table, as_text, blank, is_in

# An edge table is taken for a matrix in long form if it reaches all three of these.
_MIN_MATRIX_SIDE = 5  # distinct sources, and distinct targets
_MIN_PAIR_SHARE = 0.9  # of all the pairs of nodes, which the table lists
_MIN_ZERO_SHARE = 0.1  # of the values in one of its columns


def edge_weights(edges: Edges, keys: Keys, schema: Schema | None) -> tuple[np.ndarray | None, list[str]]:
    """Returns the weights or None, and the names of the attribute columns: all but source, target and weight.

    `schema` is the trained model's when reading new data, and None in training.
    """
    table = edges.table
    if table is None:
        return (None if keys.weight is None else edges.values), []
    weight_column = _weight_column(edges, table, keys)
    attributes = _attribute_columns(edges, table, keys, weight_column)
    if weight_column is None:
        if keys.weight is not None and schema is None:
            _check_no_unused_weight(edges, table, attributes, keys)
            _check_no_unnamed_weight(table, edges.end_columns, keys)
            _check_no_further_targets(edges, table, keys)
        return None, attributes

    advice = "Give weights from 0 up, or leave them out with dataset.weight=null."
    table.check_no_uncomputed_formulas(weight_column, "dataset.weight=null")
    weights = Cells(table, weight_column).checked_numbers(advice, allow_missing=False)
    # Ratings may be negative, so they are read as an attribute. A column holds ratings if many values are negative, or
    # if dataset.keep names it.
    if weight_column in table.find_all(*keys.keep) or are_signed_ratings(weight_column, weights, schema):
        return None, [weight_column, *attributes]
    # In any other column, a negative value is an error.
    negative_rows = np.flatnonzero(weights < 0)
    if len(negative_rows):
        if schema is None:
            advice += f" If they are ratings, set 'dataset.keep=[{as_values(*keys.keep, weight_column)}]'."
        raise table.error_at(negative_rows, f"the weight {weights[negative_rows[0]]:g} is negative. {advice}")
    return weights, attributes


def _weight_column(edges: Edges, table: Table, keys: Keys) -> str | None:
    if keys.weight is None:
        return None
    if table.has_header or isinstance(keys.weight, int):
        names = table.require("weight", keys.weight)  # empty if the default column, "weight", is absent
        return names[0] if names else None
    without_time = {name: column for name, column in table.columns.items() if name != table.find(keys.time)}
    return headerless.weight_column(replace(table, columns=without_time), edges.end_columns)


def _attribute_columns(edges: Edges, table: Table, keys: Keys, weight_column: str | None) -> list[str]:
    """Skips columns without a heading, and a "weight" column that is not the weight, unless a setting names them."""
    requested = _requested_columns(table, keys)
    attributes = []
    for name in table.nonempty_columns():
        if name in (*edges.end_columns, weight_column):
            continue
        has_heading = table.has_header and name not in table.unnamed
        is_unused_weight = weight_column is None and folded(name) == "weight"
        if name in requested or (has_heading and not is_unused_weight):
            attributes.append(name)
    return attributes


def _requested_columns(table: Table, keys: Keys) -> list[str]:
    return table.find_all(keys.time, *keys.keep, *keys.categories, *keys.dates)


def configured_columns(table: Table, keys: Keys) -> list[str]:
    return _requested_columns(table, keys) + table.find_all(*keys.ignore)


def _check_no_unused_weight(edges: Edges, table: Table, attributes: list[str], keys: Keys) -> None:
    """Raises at a numeric attribute that no setting mentions, if it may be the weight.

    It may if it is named like one, such as edge_weight. It also may if it has many zeros and the table lists nearly
    every pair of nodes, as a matrix in long form does.
    """
    configured_names = configured_columns(table, keys)
    unconfigured_names = [name for name in attributes if name not in configured_names]
    if not unconfigured_names:
        return
    may_be_matrix = lists_most_pairs(edges)
    for name in unconfigured_names:
        cells = Cells(table, name)
        is_named_like_weight = re.fullmatch(WEIGHT_NAMES, folded(name)) and not np.isnan(cells.numbers).all()
        holds_matrix_entries = may_be_matrix and np.mean(cells.numbers == 0) > _MIN_ZERO_SHARE
        if is_named_like_weight or holds_matrix_entries:
            advice = f"If so, set 'dataset.weight={as_values(name)}'; if not, dataset.weight=null."
            raise GasserError(f"{table.name}: is {name!r} the edges' weight? {advice}")


def lists_most_pairs(edges: Edges) -> bool:
    """Whether the rows nearly fill a matrix of the sources by the targets, or one triangle of a square matrix."""
    sources, targets = edges.ends
    n = len(edges.ids)
    num_sources = int(np.count_nonzero(np.bincount(sources)))
    num_targets = int(np.count_nonzero(np.bincount(targets)))
    min_pairs = _MIN_PAIR_SHARE * min(num_sources * num_targets, n * (n - 1) // 2)
    if min(num_sources, num_targets) < _MIN_MATRIX_SIDE or len(sources) < min_pairs:
        return False
    num_distinct_pairs = len(np.unique(sources.astype(np.int64) * n + targets))
    return bool(num_distinct_pairs >= min_pairs)


def _check_no_unnamed_weight(table: Table, end_columns: tuple[str, str], keys: Keys) -> None:
    """Raises if numbers with no heading directly follow the ends, as below pandas's header of several rows."""
    names = list(table.columns)
    position = max(map(names.index, end_columns)) + 1
    if position == len(names):
        return
    name = names[position]
    is_configured = name in configured_columns(table, keys)
    if name in table.unnamed and not is_configured and not np.isnan(Cells(table, name).numbers).any():
        advice = f"If they are weights, set dataset.weight={position}; if not, name them, or set dataset.weight=null."
        raise GasserError(f"{table.name}: the numbers after {names[position - 1]!r} have no heading. {advice}")


def _check_no_further_targets(edges: Edges, table: Table, keys: Keys) -> None:
    """Raises if later columns list more of each source's neighbours, with no heading or one such as target2."""
    _, target_column = edges.end_columns
    names = list(table.columns)
    numbered_target = re.escape(folded(target_column)) + r"[ _.]?\d+"
    for name in names[names.index(target_column) + 1 :]:
        may_be_targets = name in table.unnamed or re.fullmatch(numbered_target, folded(name))
        if not may_be_targets or name in configured_columns(table, keys):
            continue
        cells = as_text(table.columns[name])
        is_filled = ~blank(cells)
        if is_in(cells, edges.ids).sum() > is_filled.sum() / 2:
            ignored = as_values(*keys.ignore, names.index(name))
            raise GasserError(
                f"{table.name}: {name!r} seems to hold further targets. Give each edge a row, or leave the column out "
                f"with 'dataset.ignore=[{ignored}]'."
            )
