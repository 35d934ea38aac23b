"""Reads a graph from several edge tables, or from one node table for each kind (type) of node."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.edges import ATTRIBUTE_NAME, Edges, edges_of_table
from gasser.reading.formats.choose import load_source, read_node_table, relation_name
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys, folded, listed, sources_in
from gasser.reading.kinds.naming import edge_keys, kind_from_name, node_keys, unused_name
from gasser.reading.table import Table, as_text, is_in, matches
from gasser.reading.tables import Tables

_DEFAULT_KEYS = Keys()
_FIRST_COLUMN = 0
_HEADER_SAMPLE_ROWS = 100_000
_TYPE_SAMPLE_ROWS = 1000


def lists_tables(sources: Any) -> bool:
    """Whether `dataset.path` is a list of tables, or a mapping from relation names to tables."""
    if not isinstance(sources, Mapping | list | tuple) or not sources:
        return False
    return all(isinstance(source, str | os.PathLike | pd.DataFrame) for source in sources_in(sources))


def read_several(sources: Any, nodes: Any, keys: Keys) -> Tables:
    """`sources` and `nodes` are the values of `dataset.path` and `dataset.nodes`. `keys` are the user's settings."""
    node_tables: Table | dict[str, Table] | None
    if isinstance(nodes, Mapping):
        node_tables = {str(kind): _read_nodes_of_kind(str(kind), source, keys) for kind, source in nodes.items()}
    else:
        node_tables = read_node_table(nodes, keys)
    kinds = list(node_tables) if isinstance(node_tables, dict) else []
    if not lists_tables(sources):
        sources = [sources]
    named_sources = sources.items() if isinstance(sources, Mapping) else [(None, source) for source in sources]
    relations: dict[str, Edges] = {}
    for stated_name, source in named_sources:
        edges = _read_edges(source, kinds, keys, is_only_table=len(sources) == 1)
        name = relation_name(source, edges) if stated_name is None else str(stated_name)
        if name in relations:
            name = unused_name(f"{name}_{len(relations) + 1}", relations)
        relations[name] = edges
    return Tables(relations, node_tables, keys)


def _read_nodes_of_kind(kind: str, source: Any, keys: Keys) -> Table:
    """Reads one kind's node table, whose id column may be named after the kind, as `paper_id` is.

    `read_node_table` needs an id column, but that column's name is unknown until the headings are read. So the table is
    read with id=0, a position that always exists. `node_keys` picks the real id column afterwards.
    """
    assume_header = keys.nodes_header is not False  # None means that the user has not said
    table = read_node_table(source, replace(keys, id=_FIRST_COLUMN, nodes_header=assume_header))
    if table is None:
        raise GasserError(f"dataset.nodes gives {kind!r} no table: give one, or leave the kind out.")
    if not _has_id_column(table, kind, keys):
        # Read again with the default id. The reader then takes a DataFrame's index, or raises a helpful error.
        table = read_node_table(source, replace(keys, id=_DEFAULT_KEYS.id))
        assert table is not None
    return replace(table, name=f"The DataFrame of {kind!r}") if isinstance(source, pd.DataFrame) else table


def _has_id_column(table: Table, kind: str, keys: Keys) -> bool:
    """Whether a column is the one that `dataset.id` names, is named after the kind, or is named "id"."""
    id_column = node_keys(kind, table, keys).id
    return table.find(id_column) is not None


def _read_edges(source: Any, kinds: list[str], keys: Keys, is_only_table: bool) -> Edges:
    """Reads one edge table. It assumes a header, unless the first row is clearly an edge."""
    if is_only_table:
        table = _load_edge_table(source, _assume_header(keys))
        table_keys = keys
    else:  # The settings may name columns that only other tables have, so load with the default source and target.
        with_default_ends = replace(keys, source=_DEFAULT_KEYS.source, target=_DEFAULT_KEYS.target)
        table = _load_edge_table(source, _assume_header(with_default_ends))
        table_keys = edge_keys(table, keys)  # resets each setting whose column this table lacks

    header_is_unstated = keys.header is None
    if header_is_unstated and _first_row_is_an_edge(table):
        table = _load_edge_table(source, table_keys)  # read again, without assuming a header
        return edges_of_table(table, table_keys, node_ids=None)
    endpoint_columns = _guess_endpoint_columns(table, kinds, table_keys)
    table_keys = replace(table_keys, **endpoint_columns)
    return edges_of_table(table, _assume_header(table_keys), node_ids=None)


def _assume_header(keys: Keys) -> Keys:
    return replace(keys, header=True) if keys.header is None else keys


def _load_edge_table(source: Any, keys: Keys) -> Table:
    table = load_source(source, TableSpec.edges(keys), keys)
    if not isinstance(table, Table):
        raise GasserError("With several kinds, dataset.path takes tables of edges: save them as CSV.")
    return table


def _first_row_is_an_edge(table: Table) -> bool:
    """Whether the table has no header, or its supposed headings recur in later rows, as node ids do."""
    headings = pa.array(list(table.columns)[:2])
    samples = [as_text(table.columns[name]).slice(0, _HEADER_SAMPLE_ROWS) for name in headings.tolist()]
    first_row_recurs = any(is_in(headings, column.combine_chunks()).any() for column in samples)
    return not table.has_header or first_row_recurs


def _guess_endpoint_columns(table: Table, kinds: list[str], keys: Keys) -> dict[str, Any]:
    """Values for the keys `source` and `target`, or {} if the user set them or the names are standard.

    It prefers two columns that are named after kinds, and otherwise takes the first two that can hold ids.
    """
    spec = TableSpec.edges(keys)
    if not spec.has_default_ends or spec.find_end_aliases(list(table.columns)):
        return {}
    ignored_names = keys.without_column_positions().ignore
    reserved = table.find_all(keys.weight, keys.time, keys.relation, *ignored_names)
    excluded = {*reserved, *table.unnamed}
    candidates = [name for name in table.columns if name not in excluded and folded(name) != "id"]
    kind_columns = [name for name in candidates if kind_from_name(name, kinds) in kinds]
    id_columns = [name for name in candidates if name in kind_columns or not _looks_like_quantity(table, name)]
    if len(kind_columns) == 2:
        endpoints = kind_columns
    elif len(id_columns) >= 2:
        endpoints = id_columns[:2]
    else:
        endpoints = candidates[:2]
    has_unused_kind_column = any(name not in endpoints for name in kind_columns)
    if len(endpoints) < 2 or has_unused_kind_column:
        raise GasserError(
            f"{table.name} has the columns {listed(list(table.columns))}, and an edge has two ends. Put their columns "
            "first, and name any other column of ids in dataset.ignore. If the first row is a title, remove it."
        )
    return {"source": endpoints[0], "target": endpoints[1]}


def _looks_like_quantity(table: Table, name: str) -> bool:
    """Whether the column is named like a weight or a time, or holds non-integer numbers."""
    cells = as_text(table.columns[name].slice(0, _TYPE_SAMPLE_ROWS))
    is_numeric = matches(cells, r"^(-?\d+[.,]?\d*)?$").all()  # 12, -1.5 or empty
    has_fractions = matches(cells, r"[.,]\d*[1-9]").any()  # 1.5, but not 1.0
    return bool(ATTRIBUTE_NAME.fullmatch(folded(name)) or (is_numeric and has_fractions))
