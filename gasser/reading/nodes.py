"""What each column of a node table is for: the ids, the labels, the split or a feature."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import leaks, serials
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import features_like, learn_features
from gasser.reading.columns.labels import later_labels, read_labels, read_split
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.table import Table, as_text

log = logging.getLogger(__name__)


def id_column(table: Table, keys: Keys) -> str:
    name = table.find(keys.id)
    if name is None and not table.has_header and isinstance(keys.id, str):
        name = table.find(0)
    if name is None:
        first_cells = [as_text(column[:10]).tolist() for column in table.columns.values()]
        raise Wanted.nodes(keys).not_found(table.name, [list(table.columns), *zip(*first_cells, strict=True)])
    return name


def node_ids(table: Table, keys: Keys) -> pa.Array:
    if not len(table):
        raise GasserError(f"{table.name} has no rows: give one for each node.")
    texts = as_text(table.columns[id_column(table, keys)]).combine_chunks()
    return ids.as_numbers(texts) if keys.numeric_ids else texts


def read_nodes(table: Table, keys: Keys, known: np.ndarray | None = None) -> Nodes:
    """Reads a first file, whose columns decide the schema: by all their rows, or by those `known`."""
    labels = read_labels(table, keys)
    names = _feature_columns(table, keys)
    _check_no_other_ids(table, names, keys)
    table = serials.with_dates(table, names, keys)
    names = leaks.without_row_numbers(table, names, keys)
    if known is not None:  # the other rows get their features as a later file's do
        learnt = learn_features(table.only(known), names, keys, labels.only(known))
        if learnt.features is None:
            return learnt
        return replace(learnt, features=features_like(table, learnt.schema, keys).features)
    nodes = learn_features(table, names, keys, labels)
    splits = read_split(table, keys)
    leaks.check(table, nodes.schema.get("columns", []), labels, keys)
    return replace(nodes, labels=labels, splits=splits)


def _feature_columns(table: Table, keys: Keys) -> list[str]:
    # pandas writes the names of aggregates in rows above the ids' own, and those pass for a title.
    if table.unnamed == set(list(table.columns)[1:]) and len(table.filled()) > 1:
        raise GasserError(f"{table.name}: only the first column has a name. Give all the names in that one row.")
    # A label or a split that is switched off must not come back as a feature.
    labels = keys.label_columns or ["label"]
    split = "split" if keys.split is None else keys.split
    others = table.named(id_column(table, keys), *labels, split, *keys.ignore, *sorted(table.unnamed))
    log.info("%s: the ids, any labels and split, and ignored or unnamed columns: %s.", table.name, listed(others))
    return [name for name in table.columns if name not in others]


def _check_no_other_ids(table: Table, names: list[str], keys: Keys) -> None:
    """Stops where the ids only count the rows, as a DataFrame's index does, and another column may be the ids."""
    counting = np.arange(len(table))
    for name in names:
        if not folded(name).endswith(("id", "node")) or name in table.named(*keys.keep, *keys.categories):
            continue
        values = Cells(table, name).numbers
        may_be_ids = any(np.array_equal(np.sort(values), counting + first) for first in (0, 1))
        ids_count_rows = np.array_equal(Cells(table, id_column(table, keys)).numbers, counting)
        if may_be_ids and ids_count_rows and not np.array_equal(values, counting):
            raise GasserError(
                f"{table.name}: do the edges name the nodes by {name!r}? If so, set 'dataset.id={as_values(name)}'; "
                f"if by their rows from 0, 'dataset.ignore=[{as_values(*keys.ignore, name)}]'."
            )


def read_nodes_like(table: Table, keys: Keys, schema: Schema) -> Nodes:
    """Reads a later file, into the features of the graph that had this schema."""
    trained = {table.find(column["name"]) for column in schema.get("columns", ())}
    # A position may have come to mean a feature, in a file without labels.
    labels = Labels() if trained.intersection(table.named(*keys.label_columns)) else later_labels(table, keys)
    names = _feature_columns(table, keys)
    if schema["features"] == "array":  # no names to match, so the columns count in their order
        return Nodes(learn_features(table, names, replace(keys, keep=names), Labels()).features, labels)
    extra = [name for name in names if name not in trained]
    if extra:
        log.info("%s: left out the columns %s, which are not the model's features.", table.name, listed(extra))
    if schema["features"] == "structural":
        return Nodes(labels=labels)
    table = serials.as_trained(table, schema["columns"], keys)
    return replace(features_like(table, schema, keys), labels=labels)
