"""Reads several tables of edges, or a node table for each kind."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.edges import NO_END, Edges, edges_of_table
from gasser.reading.formats.choose import loaded, node_table_of, title_of
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, folded, listed, sources_in
from gasser.reading.kinds.naming import edge_keys, kind_in, node_keys
from gasser.reading.table import Table, among, as_text, matches
from gasser.reading.tables import Tables


def lists_tables(given: Any) -> bool:
    """Whether `dataset.path` gives several tables: in a list, or by their relations' names."""
    if not isinstance(given, Mapping | list | tuple) or not given:
        return False
    return all(isinstance(source, str | os.PathLike | pd.DataFrame) for source in sources_in(given))


def read_several(given: Any, nodes: Any, keys: Keys) -> Tables:
    node_tables: Table | dict[str, Table] | None
    if isinstance(nodes, Mapping):
        node_tables = {str(kind): _node_table(str(kind), source, keys) for kind, source in nodes.items()}
    else:
        node_tables = node_table_of(nodes, keys)
    kinds = list(node_tables) if isinstance(node_tables, dict) else []
    if not lists_tables(given):
        given = [given]
    edges: dict[str, Edges] = {}
    for place, source in enumerate(sources_in(given)):
        table = _edge_table(source, kinds, keys, alone=len(given) == 1)
        name = str(list(given)[place]) if isinstance(given, Mapping) else title_of(source, table)
        if name in edges:
            name = f"{name}_{len(edges) + 1}"
        edges[name] = table
    return Tables(edges, node_tables, keys)


def _node_table(kind: str, source: Any, keys: Keys) -> Table:
    has_header = keys.nodes_header is not False
    table = node_table_of(source, replace(keys, id=0, nodes_header=has_header))
    if table is not None and table.find(node_keys(kind, table, keys).id) is None:
        table = node_table_of(source, replace(keys, id=Keys.id))  # which takes a DataFrame's index, or tells why not
    if table is None:
        raise GasserError(f"dataset.nodes gives {kind!r} no table: give one, or leave the kind out.")
    return replace(table, name=f"The DataFrame of {kind!r}") if isinstance(source, pd.DataFrame) else table


def _edge_table(source: Any, kinds: list[str], keys: Keys, alone: bool) -> Edges:
    """Reads a table as one with a header, which names its kinds, unless the first row is plainly an edge."""
    end_keys = keys if alone else replace(keys, source=Keys.source, target=Keys.target)
    with_header = replace(end_keys, header=keys.header is not False)
    table = loaded(source, Wanted.edges(with_header), with_header)
    if not isinstance(table, Table):
        raise GasserError("With several kinds, dataset.path takes tables of edges: save them as CSV.")
    own_keys = keys if alone else edge_keys(table, keys)
    if keys.header is None and not _has_header(table):
        return edges_of_table(loaded(source, Wanted.edges(own_keys), own_keys), own_keys, None)
    return edges_of_table(
        table, replace(own_keys, header=keys.header is not False, **_end_keys(table, kinds, own_keys)), None
    )


def _has_header(table: Table) -> bool:
    """Whether the first two headings are no ids, which would come again in their columns."""
    names = pa.array(list(table.columns)[:2])
    cells = [as_text(table.columns[name]).slice(0, 100_000) for name in names.tolist()]
    return table.has_header and not any(among(names, column.combine_chunks()).any() for column in cells)


def _end_keys(table: Table, kinds: list[str], keys: Keys) -> dict[str, Any]:
    """`source` and `target`, for a table without usual names for them: the first two columns with no other job."""
    wanted = Wanted.edges(keys)
    if not wanted.default_ends or wanted.usual_ends(list(table.columns)):
        return {}
    taken = table.named(keys.weight, keys.time, keys.relation, *keys.for_edges().ignore)
    columns = [name for name in table.columns if name not in (*taken, *table.unnamed) and folded(name) != "id"]
    of_kinds = [name for name in columns if kind_in(name, kinds) in kinds]
    of_ids = [name for name in columns if name in of_kinds or not _is_measure(table, name)]
    ends = of_ids[:2] if len(of_ids) > 1 else columns[:2]
    if len(of_kinds) == 2:
        ends = of_kinds
    if len(ends) < 2 or set(of_kinds) - set(ends):
        raise GasserError(
            f"{table.name} has the columns {listed(list(table.columns))}, and an edge has two ends. Put their columns "
            "first, and name any other column of ids in dataset.ignore. If those are a title, remove it."
        )
    return {"source": ends[0], "target": ends[1]}


def _is_measure(table: Table, name: str) -> bool:
    """Whether the column is named like a weight or a time, or holds numbers with fractions."""
    cells = as_text(table.columns[name].slice(0, 1000))
    are_numbers = matches(cells, r"^(-?\d+[.,]?\d*)?$").all()
    has_fractions = matches(cells, r"[.,]\d*[1-9]").any()
    return bool(NO_END.fullmatch(folded(name)) or (are_numbers and has_fractions))
