"""From the ids that edges name to nodes: a node table's rows, or else those ids themselves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading import asides, ids, limits
from gasser.reading.build import Nodes, Schema
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, listed
from gasser.reading.nodes import id_column, node_ids, read_nodes, read_nodes_like
from gasser.reading.table import Table, distinct


def matched_nodes(
    edges: Sequence[Edges], table: Table | None, keys: Keys, schema: Schema | None, known: np.ndarray | None = None
) -> tuple[Nodes, list[np.ndarray]]:
    """The nodes, and for each of the `edges` its `ends` as those nodes' numbers."""
    named = pa.chunked_array([part.ids for part in edges], pa.string()).combine_chunks()
    if table is None:
        names, places = _nodes_of_edges(edges, named, keys, schema)
    else:
        table, names, places = _rows_of(named, table, keys)
    ends = []
    for part in edges:
        own = places[: len(part.ids)]
        places = places[len(part.ids) :]
        if table is not None:
            ids.check_known(part, own, table, names)
        ends.append(own.take(part.ends))
    nodes = Nodes()
    if table is not None:
        nodes = read_nodes(table, keys, known) if schema is None else read_nodes_like(table, keys, schema)
    return replace(nodes, ids=tuple(names.to_numpy(zero_copy_only=False))), ends


def _nodes_of_edges(
    edges: Sequence[Edges], named: pa.Array, keys: Keys, schema: Schema | None
) -> tuple[pa.Array, np.ndarray]:
    """Without a node table: the nodes' ids, and the node of each of the `named` ids."""
    if schema is not None and schema["features"] == "columns":
        needed = listed([column["name"] for column in schema["columns"]], 100)
        raise GasserError(f"The model was trained on a node table with the columns {needed}: give one with the edges.")
    names, places = (named, np.arange(len(named))) if len(edges) == 1 else distinct(named)
    limits.check_shape(len(names))
    where = " and ".join(dict.fromkeys(part.name for part in edges))
    kinds = sorted({kind for part in edges for kind in part.kinds})
    prefixes = [f"{kind}:" for kind in kinds] if len(kinds) > 1 else [""]
    for prefix in prefixes:
        own = names.filter(pc.starts_with(names, prefix))
        ids.check_edge_ids(pc.utf8_slice_codeunits(own, len(prefix)), where, keys)
    if all(part.nodes_in_order for part in edges):
        return names, places
    names, sorted_places = ids.sorted_places(names)
    return names, sorted_places[places]


def _rows_of(named: pa.Array, table: Table, keys: Keys) -> tuple[Table, pa.Array, np.ndarray]:
    """The table without its notes and totals, its ids, and the row of each of the `named` ids, or -1."""
    column = id_column(table, keys)
    names = node_ids(table, keys)
    places = ids.places_in(named, names)
    unlinked = np.setdiff1d(np.arange(len(table)), places)
    left_out = asides.of_nodes(table, column, unlinked, keys)
    if left_out:
        table = table.without(left_out)
        names = node_ids(table, keys)
        places = ids.places_in(named, names)
    table.check_complete([column])
    ids.check_unique(table, names)
    return table, names, places
