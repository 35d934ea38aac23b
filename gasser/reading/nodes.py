"""What each column of a node table is for: the ids, the labels, the split or a feature."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import leaks, serials
from gasser.reading.columns.features import features_like, learn_features
from gasser.reading.columns.labels import read_labels, read_split
from gasser.reading.header import Wanted
from gasser.reading.keys import Column, Keys, listed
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
    """Of a first file, whose columns decide the schema: all their rows, or those `known`."""
    label_names, split_names = table.asked("label", *keys.label_columns), table.asked("split", keys.split)
    names = _feature_columns(table, keys)
    table = serials.with_dates(table, names, keys)
    names = leaks.without_row_numbers(table, names, keys)
    labels = read_labels(table, label_names, keys)
    if known is not None:  # the other rows get their features as a later file's do
        learnt = learn_features(table.only(known), names, keys, labels.only(known))
        if learnt.features is None:
            return learnt
        return replace(learnt, features=features_like(table, learnt.schema, keys).features)
    if keys.label is not None and not label_names:
        log.info("%s has no labels; dataset.label=NAME names their column.", table.name)
    nodes = learn_features(table, names, keys, labels)
    splits = read_split(table, split_names[0]) if split_names else ()
    leaks.check(table, nodes.schema.get("columns", []), labels, keys)
    return replace(nodes, labels=labels, splits=splits)


def _feature_columns(table: Table, keys: Keys) -> list[str]:
    # A label or a split that is switched off must not come back as a feature.
    roles: dict[str, Sequence[Column]] = {
        "id": [id_column(table, keys)],
        "label": keys.label_columns or ["label"],
        "split": ["split" if keys.split is None else keys.split],
        "ignored or unnamed": [*keys.ignore, *sorted(table.unnamed)],
    }
    others = set()
    for role, columns in roles.items():
        names = table.named(*columns)
        others.update(names)
        if names:
            log.info("%s: %s, and so no feature: %s.", table.name, role, listed(names))
    return [name for name in table.columns if name not in others]


def read_nodes_like(table: Table, keys: Keys, schema: Schema) -> Nodes:
    """Of a later file, with the features of the graph that had this schema."""
    trained = {table.find(column["name"]) for column in schema.get("columns", ())}
    label_names = table.named(*keys.label_columns)
    labels = Labels()
    # A position may have come to mean a feature, in a file without labels.
    if all(map(table.matching, keys.label_columns)) and not trained.intersection(label_names):
        try:
            labels = read_labels(table, label_names, keys)
        except GasserError as error:  # they only score the predictions
            log.warning("The labels are not scored. %s", error)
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
