"""Matches the ids in the edges with nodes: the rows of a node table or, without one, the distinct ids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading import ids, limits, non_data_rows
from gasser.reading.build import Nodes, Schema
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, listed
from gasser.reading.nodes import id_column, node_ids, read_nodes, read_nodes_as_trained
from gasser.reading.table import Table, distinct


def match_nodes(
    relations: Sequence[Edges],
    table: Table | None,
    keys: Keys,
    schema: Schema | None,
    fit_rows: np.ndarray | None = None,
) -> tuple[Nodes, list[np.ndarray]]:
    """Returns the nodes, and each relation's edge index: its `Edges.ends`, renumbered as indices of those nodes.

    `table` is the node table. `schema` is the trained model's when reading new data, and None in training.
    `fit_rows` restricts the rows that the feature encoding is fitted on.
    """
    # Each relation's distinct node ids, one relation after another.
    endpoint_ids = pa.chunked_array([edges.ids for edges in relations], pa.string()).combine_chunks()
    if table is None:
        all_ids, node_indices = _match_without_table(relations, endpoint_ids, keys, schema)
    else:
        table, all_ids, node_indices = _match_with_table(endpoint_ids, table, keys)
    edge_indices = []
    start = 0
    for edges in relations:
        node_index_of_id = node_indices[start : start + len(edges.ids)]
        start += len(edges.ids)
        if table is not None:
            ids.check_known(edges, node_index_of_id, table, all_ids)
        edge_indices.append(node_index_of_id.take(edges.ends))
    if table is None:
        nodes = Nodes()
    elif schema is None:
        nodes = read_nodes(table, keys, fit_rows)
    else:
        nodes = read_nodes_as_trained(table, keys, schema)
    id_texts = tuple(all_ids.to_numpy(zero_copy_only=False))
    return replace(nodes, ids=id_texts), edge_indices


def _match_without_table(
    relations: Sequence[Edges], endpoint_ids: pa.Array, keys: Keys, schema: Schema | None
) -> tuple[pa.Array, np.ndarray]:
    """Returns the ids of all nodes, and the node index of each of the `endpoint_ids`."""
    if schema is not None and schema["features"] == "columns":
        needed = listed([column["name"] for column in schema["columns"]], limit=100)
        raise GasserError(f"The model was trained on a node table with the columns {needed}: give one with the edges.")
    if len(relations) == 1:  # its ids are already distinct
        all_ids, node_indices = endpoint_ids, np.arange(len(endpoint_ids))
    else:
        all_ids, node_indices = distinct(endpoint_ids)
    limits.check_shape(len(all_ids))
    file_names = " and ".join(dict.fromkeys(edges.name for edges in relations))
    kinds = sorted({kind for edges in relations for kind in edges.kinds})
    # With several kinds of node, ids are written kind:id. Each kind's ids are checked without that prefix.
    prefixes = [f"{kind}:" for kind in kinds] if len(kinds) > 1 else [""]
    for prefix in prefixes:
        ids_of_kind = all_ids.filter(pc.starts_with(all_ids, prefix))
        unprefixed = pc.utf8_slice_codeunits(ids_of_kind, len(prefix))
        ids.check_edge_ids(unprefixed, file_names, keys)
    if all(edges.nodes_in_order for edges in relations):
        return all_ids, node_indices
    all_ids, new_indices = ids.sort_ids(all_ids)
    return all_ids, new_indices[node_indices]


def _match_with_table(endpoint_ids: pa.Array, table: Table, keys: Keys) -> tuple[Table, pa.Array, np.ndarray]:
    """Returns the table without footnote and total rows, its ids, and the row of each endpoint id, or -1."""
    column = id_column(table, keys)
    all_ids = node_ids(table, keys)
    node_indices = ids.indices_in(endpoint_ids, all_ids)
    isolated_rows = np.setdiff1d(np.arange(len(table)), node_indices)
    dropped_rows = non_data_rows.find_in_node_table(table, column, isolated_rows, keys)
    if dropped_rows:
        table = table.drop_rows(dropped_rows)
        all_ids = node_ids(table, keys)
        node_indices = ids.indices_in(endpoint_ids, all_ids)
    table.check_complete([column])
    ids.check_unique(table, all_ids)
    return table, all_ids, node_indices
