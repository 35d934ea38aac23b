"""Edges and a node table, joined by their ids."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import ids, limits, totals
from gasser.reading.build import Assembled
from gasser.reading.columns import leaks
from gasser.reading.columns.features import features_like, learn_features, note_telling_dates
from gasser.reading.columns.labels import read_labels, read_masks
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.table import Table, Wanted, as_text, listed, raise_all

log = logging.getLogger(__name__)

Schema = dict[str, Any]


def wanted_nodes(keys: Keys, schema: Schema | None) -> Wanted:
    words = [each["name"] for each in (schema or {}).get("columns", ()) if each["kind"] in ("category", "text")]
    textual = [keys.id, *keys.label_columns, keys.split, *keys.ignore, *keys.categories, *words]
    advice = "Name the column of node ids with dataset.id=NAME, or give its position, as in dataset.id=0 for the first."
    places = [keys.id] if isinstance(keys.id, int) else [0] * (keys.nodes_header is False)
    return Wanted([keys.id], textual, advice, keys.nodes_header, places, of_nodes=True)


def node_ids(nodes: Table, keys: Keys) -> pa.Array:
    if not len(nodes):
        raise GasserError(f"{nodes.name} has no rows: give one for each node.")
    texts = as_text(nodes.columns[_id_column(nodes, keys)]).combine_chunks()
    return ids.as_numbers(texts) if keys.numeric_ids else texts


def assemble(
    edges: Edges | None, nodes: Table | None, keys: Keys, schema: Schema | None, problems: list[str]
) -> tuple[Assembled, Table | None]:
    """An object with the attributes of a `Data`, and the node table's rows that are nodes.

    `edges` is None only if that is one of the `problems`, which are raised together with the node table's.
    """
    data, names = Assembled(), None if nodes is None else node_ids(nodes, keys)
    edges = edges and ids.renamed(edges, keys, names)
    if nodes is not None:
        if edges is not None:
            nodes, names, places = _matched(edges, nodes, names, keys)
            problems += ids.unknown_nodes(edges, places, nodes, names, keys)
        ids.check_node_ids(nodes, _id_column(nodes, keys), names, problems)
        data = _columns(nodes, keys, problems) if schema is None else _columns_like(nodes, keys, schema, problems)
    elif schema is not None and schema["features"] == "columns":
        needed = listed([each["name"] for each in schema["columns"]], 100)
        problems.append(f"The model was trained on a node table with the columns {needed}: give one beside the edges.")
    raise_all(problems)
    assert edges is not None
    ids.check_one_kind(edges, keys)
    if names is None:
        limits.check_shape(len(edges.ids))
        ids.check_edge_ids(edges, keys)
        names, places = (edges.ids, np.arange(len(edges.ids))) if edges.rows is None else ids.sorted_places(edges.ids)
    data.edge_index, data.edge_weight = places.take(edges.ends), edges.weights
    if keys.bipartite:
        data.kinds = ids.kinds(names, data.edge_index, edges.sides)
    data.num_nodes, data.node_ids = len(names), tuple(names.to_numpy(zero_copy_only=False))
    return data, nodes


def _matched(edges: Edges, nodes: Table, names: pa.Array, keys: Keys) -> tuple[Table, pa.Array, np.ndarray]:
    """The table and its ids without any totals, and the row of each of the edges' ids."""
    places = ids.places_in(edges.ids, names)
    unlinked = np.setdiff1d(np.arange(len(nodes)), places, assume_unique=True)
    if len(unlinked) and len(kept := totals.without_node_totals(nodes, _id_column(nodes, keys), unlinked)) < len(nodes):
        names = node_ids(kept, keys)
        return kept, names, ids.places_in(edges.ids, names)
    return nodes, names, places


def _id_column(nodes: Table, keys: Keys) -> str:
    name = nodes.find(keys.id) or (None if nodes.has_header or isinstance(keys.id, int) else nodes.find(0))
    if name is None:
        raise wanted_nodes(keys, None).not_found(nodes.name, ", ".join(nodes.columns))
    return name


def _columns(nodes: Table, keys: Keys, problems: list[str]) -> Assembled:
    label_columns, split, names = _roles(nodes, keys, problems)
    features, schema, summary = learn_features(nodes, leaks.without_row_numbers(nodes, names, keys), keys, problems)
    masks = read_masks(nodes, split[0], problems) if split else {}
    labels = read_labels(nodes, label_columns, keys, problems)
    note_telling_dates(nodes, schema, labels, keys)
    problems += leaks.found(nodes, schema.get("columns", []), labels, keys)
    return Assembled(x=features, schema=schema, summary=summary, y=labels, **masks)


def _roles(nodes: Table, keys: Keys, problems: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The columns of the labels, of the split and of the features."""
    labels = [name for key in keys.label_columns for name in nodes.asked("label", key, problems)]
    split = nodes.asked("split", keys.split, problems)
    roles = {
        name: "is left out by dataset.ignore" for key in keys.ignore for name in nodes.asked("ignore", key, problems)
    }
    roles |= dict.fromkeys(nodes.unnamed, "has no name, and is left out")
    # A label or a split that is switched off must not come back as a feature.
    for key in ("label", "split"):
        if getattr(keys, key) is None:
            roles |= dict.fromkeys(nodes.asked(key, key, problems), f"is left out by dataset.{key}=null")
    roles |= dict.fromkeys(labels, "holds the labels") | dict.fromkeys(split, "holds the split")
    roles[_id_column(nodes, keys)] = "holds the ids"
    for name in [name for name in nodes.columns if name in roles][:60]:
        if name not in nodes.unnamed or len(nodes.empty_rows([name])) < len(nodes):
            log.info("%s: column %r %s.", nodes.name, name, roles[name])
    return labels, split, [name for name in nodes.columns if name not in roles]


def _columns_like(nodes: Table, keys: Keys, schema: Schema, problems: list[str]) -> Assembled:
    labels = _later_labels(nodes, keys, schema)
    if schema["features"] == "array":  # no names to match, so the columns count in their order
        names = _roles(nodes, keys, [])[2]
        return Assembled(x=learn_features(nodes, names, keys, problems, keep_constant=True)[0], y=labels)
    known = {nodes.find(each["name"]) for each in schema.get("columns", ())} | {_id_column(nodes, keys)}
    known |= set(map(nodes.find, keys.label_columns))
    if extra := [name for name in nodes.columns if name not in known and name not in nodes.unnamed]:
        log.info("%s: left out the columns %s, which are not the model's features.", nodes.name, listed(extra))
    if schema["features"] == "structural":
        return Assembled(y=labels)
    features, summary = features_like(nodes, schema, keys, problems)
    return Assembled(x=features, schema=schema, summary=summary, y=labels)


def _later_labels(nodes: Table, keys: Keys, schema: Schema) -> Labels:
    """They only score the predictions, so a file may lack them, and a fault in them stops nothing else."""
    absent: list[str] = []
    problems: list[str] = []
    names = [name for key in keys.label_columns for name in nodes.asked("label", key, absent)]
    # A position may have come to mean a feature, in a file without labels.
    if absent or any(nodes.find(column["name"]) in names for column in schema.get("columns", ())):
        return Labels()
    labels = read_labels(nodes, names, keys, problems)
    for problem in problems:
        log.warning("The labels are not scored. %s", problem)
    return Labels() if problems else labels
