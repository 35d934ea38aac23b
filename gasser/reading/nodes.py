"""What each column of a node table is for: the ids, the labels, the split or a feature."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import leaks
from gasser.reading.columns.features import features_like, learn_features, note_telling_dates
from gasser.reading.columns.labels import read_labels, read_split
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.table import Table, as_text, blank, listed

log = logging.getLogger(__name__)

_LOGGED_COLUMNS = 60


def id_column(table: Table, keys: Keys) -> str:
    name = table.find(keys.id)
    if name is None and not table.has_header and isinstance(keys.id, str):
        name = table.find(0)
    if name is None:
        raise Wanted.nodes(keys).not_found(table.name, [list(table.columns)])
    return name


def node_ids(table: Table, keys: Keys) -> pa.Array:
    if not len(table):
        raise GasserError(f"{table.name} has no rows: give one for each node.")
    texts = as_text(table.columns[id_column(table, keys)]).combine_chunks()
    return ids.as_numbers(texts) if keys.numeric_ids else texts


def read_nodes(table: Table, keys: Keys, known: np.ndarray | None = None) -> Nodes:
    """Of a first file, whose columns decide the schema: all their rows, or those `known`."""
    label_names = table.asked("label", *keys.label_columns)
    split_names = table.asked("split", keys.split)
    names = _feature_columns(table, keys, label_names, split_names)
    names = leaks.without_row_numbers(table, names, keys)
    if known is not None:
        return _learnt_from(table, names, read_labels(table, label_names, keys), keys, known)
    nodes = learn_features(table, names, keys)
    if keys.label is not None and not label_names:
        log.info("%s has no labels; dataset.label=NAME names their column.", table.name)
    splits = read_split(table, split_names[0]) if split_names else ()
    labels = read_labels(table, label_names, keys)
    columns = nodes.schema.get("columns", [])
    note_telling_dates(table, columns, labels, keys)
    leaks.check(table, columns, labels, keys)
    return replace(nodes, labels=labels, splits=splits)


def _learnt_from(table: Table, names: list[str], labels: Labels, keys: Keys, known: np.ndarray) -> Nodes:
    """The other rows get their features as a later file's do."""
    rows = table.only(known)
    learnt = learn_features(rows, names, keys)
    if learnt.features is None:
        return learnt
    classes, targets = (None if values is None else values[known] for values in (labels.labels, labels.targets))
    note_telling_dates(rows, learnt.schema["columns"], replace(labels, labels=classes, targets=targets), keys)
    return replace(learnt, features=features_like(table, learnt.schema, keys).features)


def _feature_columns(table: Table, keys: Keys, label_names: list[str], split_names: list[str]) -> list[str]:
    roles = dict.fromkeys(table.asked("ignore", *keys.ignore), "is left out by dataset.ignore")
    roles |= dict.fromkeys(table.unnamed, "has no name, and is left out")
    # A label or a split that is switched off must not come back as a feature.
    for key in ("label", "split"):
        if getattr(keys, key) is None:
            roles |= dict.fromkeys(table.matching(key), f"is left out by dataset.{key}=null")
    roles |= dict.fromkeys(label_names, "holds the labels")
    roles |= dict.fromkeys(split_names, "holds the split")
    roles[id_column(table, keys)] = "holds the ids"
    for name in [name for name in table.columns if name in roles][:_LOGGED_COLUMNS]:
        if name not in table.unnamed or not blank(table.columns[name]).all():
            log.info("%s: column %r %s.", table.name, name, roles[name])
    return [name for name in table.columns if name not in roles]


def read_nodes_like(table: Table, keys: Keys, schema: Schema) -> Nodes:
    """Of a later file, with the features of the graph that had this schema."""
    feature_names = {table.find(column["name"]) for column in schema.get("columns", ())}
    label_names = [name for key in keys.label_columns for name in table.matching(key)]
    # A position may have come to mean a feature, in a file without labels.
    has_labels = all(map(table.matching, keys.label_columns)) and not feature_names.intersection(label_names)
    labels = _later_labels(table, label_names, keys) if has_labels else Labels()
    if schema["features"] == "array":  # no names to match, so the columns count in their order
        present = replace(keys, ignore=[key for key in keys.ignore if table.matching(key)])
        names = _feature_columns(table, present, label_names, table.matching(keys.split))
        return Nodes(learn_features(table, names, keys, keep_constant=True).features, labels)
    known = {*feature_names, *label_names, *table.unnamed, id_column(table, keys)}
    extra = [name for name in table.columns if name not in known]
    if extra:
        log.info("%s: left out the columns %s, which are not the model's features.", table.name, listed(extra))
    if schema["features"] == "structural":
        return Nodes(labels=labels)
    return replace(features_like(table, schema, keys), labels=labels)


def _later_labels(table: Table, names: list[str], keys: Keys) -> Labels:
    """They only score the predictions, so a fault in them stops nothing else."""
    try:
        return read_labels(table, names, keys)
    except GasserError as error:
        log.warning("The labels are not scored. %s", error)
        return Labels()
