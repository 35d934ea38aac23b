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
    header_is_assumed = keys.header is None  # the user has not said
    if header_is_assumed:
        keys = replace(keys, header=True)
    if is_only_table:
        table = _load_edge_table(source, keys)
    else:
        table, keys = _load_one_of_several(source, keys)

    if header_is_assumed and _first_row_is_an_edge(table):
        keys = replace(keys, header=None)  # withdraw the assumption, and read the table again
        table = _load_edge_table(source, keys)
    else:
        keys = _with_guessed_ends(table, kinds, keys)
    return edges_of_table(table, keys, node_ids=None)


def _load_one_of_several(source: Any, keys: Keys) -> tuple[Table, Keys]:
    """Returns the table and its own settings. The user's `keys` may name columns that only other tables have."""
    with_default_ends = replace(keys, source=_DEFAULT_KEYS.source, target=_DEFAULT_KEYS.target)
    table = _load_edge_table(source, with_default_ends)
    return table, edge_keys(table, keys)


def _load_edge_table(source: Any, keys: Keys) -> Table:
    table = load_source(source, TableSpec.edges(keys), keys)
    if not isinstance(table, Table):
        raise GasserError("With several kinds, dataset.path takes tables of edges: save them as CSV.")
    return table


def _first_row_is_an_edge(table: Table) -> bool:
    """Whether the first two supposed headings are a source and a target. They then recur in later rows."""
    if not table.has_header:  # as a DataFrame with numbered columns has none, whatever was assumed
        return True
    first_two_headings = list(table.columns)[:2]
    for name in first_two_headings:
        later_cells = as_text(table.columns[name].slice(0, _HEADER_SAMPLE_ROWS)).combine_chunks()
        if is_in(pa.array(first_two_headings), later_cells).any():
            return True
    return False


def _with_guessed_ends(table: Table, kinds: list[str], keys: Keys) -> Keys:
    """Sets the keys `source` and `target`, unless the user set them or the table has standard names for them.

    It prefers two columns that are named after kinds, and otherwise takes the first two that can hold ids.
    """
    spec = TableSpec.edges(keys)
    if not spec.has_default_ends or spec.find_end_aliases(list(table.columns)):
        return keys
    candidates = _columns_without_a_role(table, keys)
    named_after_kinds = [name for name in candidates if kind_from_name(name, kinds) in kinds]
    likely_ids = [name for name in candidates if name in named_after_kinds or not _looks_like_quantity(table, name)]
    if len(named_after_kinds) == 2:
        ends = named_after_kinds
    elif len(likely_ids) >= 2:
        ends = likely_ids[:2]
    else:
        ends = candidates[:2]
    has_unused_kind_column = any(name not in ends for name in named_after_kinds)
    if len(ends) < 2 or has_unused_kind_column:
        raise GasserError(
            f"{table.name} has the columns {listed(list(table.columns))}, and an edge has two ends. Put their columns "
            "first, and name any other column of ids in dataset.ignore. If the first row is a title, remove it."
        )
    source, target = ends
    return replace(keys, source=source, target=target)


def _columns_without_a_role(table: Table, keys: Keys) -> list[str]:
    """The named columns that are not ignored, and hold neither the weight, the time, the relation nor an edge's id."""
    ignored_names = keys.without_column_positions().ignore  # a position refers to a node table
    with_a_role = table.find_all(keys.weight, keys.time, keys.relation, "id", *ignored_names)
    return [name for name in table.columns if name not in with_a_role and name not in table.unnamed]


def _looks_like_quantity(table: Table, name: str) -> bool:
    """Whether the column is named like a weight or a time, or holds non-integer numbers."""
    cells = as_text(table.columns[name].slice(0, _TYPE_SAMPLE_ROWS))
    is_numeric = matches(cells, r"^(-?\d+[.,]?\d*)?$").all()  # 12, -1.5 or empty
    has_fractions = matches(cells, r"[.,]\d*[1-9]").any()  # 1.5, but not 1.0
    return bool(ATTRIBUTE_NAME.fullmatch(folded(name)) or (is_numeric and has_fractions))
