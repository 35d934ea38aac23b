"""Reads a node table: decides which columns are the ids, the labels, the split and the features.

`keys` are the user's `dataset.*` settings. These refer to a column by its name or by its position.
"""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import leaks, serials
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import encode_features, learn_features
from gasser.reading.columns.labels import read_labels, read_optional_labels, read_split
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.summary_boxes import check_no_summary_box
from gasser.reading.table import Table, as_text, blank

log = logging.getLogger(__name__)


def id_column(table: Table, keys: Keys) -> str:
    name = table.find(keys.id)
    id_is_given_by_name = isinstance(keys.id, str)  # and not by position
    if name is None and id_is_given_by_name and not table.has_header:
        name = table.find(0)  # no name can match without a header, so the first column holds the ids
    if name is None:
        first_cells = [as_text(column[:10]).to_pylist() for column in table.columns.values()]
        first_rows = zip(*first_cells, strict=True)
        raise TableSpec.nodes(keys).missing_columns_error(table.name, [list(table.columns), *first_rows])
    return name


def node_ids(table: Table, keys: Keys) -> pa.Array:
    if not len(table):
        raise GasserError(f"{table.name} has no rows: give one for each node.")
    texts = as_text(table.columns[id_column(table, keys)]).combine_chunks()
    return ids.normalise_numeric_ids(texts) if keys.numeric_ids else texts


def read_nodes(table: Table, keys: Keys, fit_rows: np.ndarray | None = None) -> Nodes:
    """Reads the node table for training, and fits the schema that encodes its columns.

    With the row indices `fit_rows`, the schema is fitted on those rows only, and no labels or splits are returned.
    """
    labels = read_labels(table, keys)
    _check_header_is_one_row(table)
    feature_names = _feature_columns(table, keys)
    _check_no_unnamed_data(table, keys)
    check_no_summary_box(table, feature_names, keys)  # totals that a user typed beside the table
    if table.ids_from_index:
        _check_no_other_ids(table, keys)
    table = serials.convert_serial_dates(table, feature_names, keys)
    feature_names = leaks.without_row_numbers(table, feature_names, keys)
    if fit_rows is not None:
        fitted = learn_features(table.take_rows(fit_rows), feature_names, keys, labels.take_rows(fit_rows))
        if fitted.features is None:  # no column is usable, so there is nothing to encode
            return fitted
        return replace(fitted, features=encode_features(table, fitted.schema, keys).features)
    nodes = learn_features(table, feature_names, keys, labels)
    splits = read_split(table, keys)
    leaks.check_features(table, nodes.schema.get("columns", []), labels, keys)
    return replace(nodes, labels=labels, splits=splits)


def _check_header_is_one_row(table: Table) -> None:
    """Raises at a header that pandas wrote over several rows, of which only the row with `id` was recognised:

    ,age,income
    id,,
    """
    only_first_is_named = table.unnamed == set(list(table.columns)[1:])
    if only_first_is_named and len(table.nonempty_columns()) > 1:
        raise GasserError(f"{table.name}: only the first column has a name. Give all the names in that one row.")


def _check_no_unnamed_data(table: Table, keys: Keys) -> None:
    """Raises at a filled column with no heading, which may be in a row above. An index of rows is just left out."""
    configured_names = table.find_all(keys.id, *keys.label_columns, keys.split, *keys.ignore)
    for position, (name, column) in enumerate(table.columns.items()):
        if position == 0 or name not in table.unnamed or name in configured_names:
            continue
        is_mostly_filled = blank(column).mean() < 0.5
        numbers = Cells(table, name).numbers
        is_index = (numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers)
        if is_mostly_filled and not is_index:
            raise GasserError(
                f"{table.name}: the column that starts with {table.cell(name, 0)!r} has no heading. Give all the names "
                f"in one row, or set 'dataset.ignore=[{as_values(*keys.ignore, position)}]'."
            )


def _feature_columns(table: Table, keys: Keys) -> list[str]:
    # With label=null or split=null, the columns "label" and "split" must still not become features.
    label_columns = keys.label_columns or ["label"]
    split_column = "split" if keys.split is None else keys.split
    reserved_columns = [id_column(table, keys), *label_columns, split_column]
    ignored_columns = [*keys.ignore, *sorted(table.unnamed)]
    non_features = table.find_all(*reserved_columns, *ignored_columns)
    log.info("%s: the ids, any labels and split, and ignored or unnamed columns: %s.", table.name, listed(non_features))
    return [name for name in table.columns if name not in non_features]


def _check_no_other_ids(table: Table, keys: Keys) -> None:
    """Raises if a DataFrame's index only numbers the rows, in any order, and one of its columns may be the real ids.

    The column `index` is one, after `sort_values(...).reset_index()`.
    """
    row_numbers = np.arange(len(table))
    index = Cells(table, id_column(table, keys)).numbers
    if not np.array_equal(np.sort(index), row_numbers):
        return
    configured_names = table.find_all(*keys.label_columns, *keys.ignore, *keys.keep, *keys.categories)
    for name in table.columns:
        is_unnamed = name in table.unnamed
        is_named_like_ids = folded(name).endswith(("id", "node")) or leaks.is_named_like_index(name)
        if name in configured_names or not (is_unnamed or is_named_like_ids):
            continue
        values = Cells(table, name).numbers
        # The values may be ids if they are a permutation of 0..n-1 or of 1..n.
        may_be_ids = any(np.array_equal(np.sort(values), row_numbers + first) for first in (0, 1))
        if may_be_ids and not np.array_equal(values, index):
            if is_unnamed:
                raise GasserError(
                    f"{table.name}: do the edges name the nodes by its unnamed column? If so, rename that to 'id'; if "
                    "by its index, remove it."
                )
            raise GasserError(
                f"{table.name}: do the edges name the nodes by {name!r}? If so, set 'dataset.id={as_values(name)}'; "
                f"if by its index, 'dataset.ignore=[{as_values(*keys.ignore, name)}]'."
            )


def read_nodes_as_trained(table: Table, keys: Keys, schema: Schema) -> Nodes:
    """Reads the node table of new data with a trained model's `schema`, to give the same features as in training."""
    trained_columns = {table.find(column["name"]) for column in schema.get("columns", ())}
    # If the label is given by position and this file has no labels, that position may now hold a feature.
    label_is_a_feature = bool(trained_columns.intersection(table.find_all(*keys.label_columns)))
    labels = Labels() if label_is_a_feature else read_optional_labels(table, keys)
    _check_header_is_one_row(table)
    feature_names = _feature_columns(table, keys)
    if schema["features"] == "array":
        # The model was trained on an array, so it has no column names or encoding to apply. `keep` reads each column as
        # it is, in file order: none is centred or left out.
        raw_keys = replace(keys, keep=feature_names)
        nodes = learn_features(table, feature_names, raw_keys, Labels())
        return Nodes(nodes.features, labels)
    extra = [name for name in feature_names if name not in trained_columns]
    if extra:
        log.info("%s: left out the columns %s, which are not the model's features.", table.name, listed(extra))
    if schema["features"] == "structural":  # the model uses no node features
        return Nodes(labels=labels)
    table = serials.convert_as_trained(table, schema["columns"], keys)
    return replace(encode_features(table, schema, keys), labels=labels)
