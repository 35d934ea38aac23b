"""Extracts one relation of a heterogeneous graph for link prediction. The other relations become node features.

A kind is a node type. A node's signature is a dense vector that represents it: its features, a random projection of
them, or a random vector.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gasser.features.path_graphs import needs_projection, signatures
from gasser.graph import Graph
from gasser.hetero import ONE_KIND, Hetero, Relation
from gasser.support.sparse import Matrix, SparseMatrix, as_sparse, fastest_form, side_by_side


def relation_graph(graph: Graph, name: str) -> Graph:
    """The graph of the named relation's edges, on the nodes of its kinds. The returned features are scaled."""
    hetero = graph.hetero
    assert hetero is not None
    relation = hetero.relations[name]
    nodes = relation_nodes(hetero, name)
    new_indices = np.full(len(hetero.kind_of), -1)
    new_indices[nodes] = np.arange(len(nodes))
    edges = relation.rows.renumbered(new_indices)
    # The features are built anew, so two entries about the old features are dropped: "structure" (a hash of the edges
    # that they were computed from) and "texts" (which of them encode text).
    schema = {key: value for key, value in graph.schema.items() if key not in ("structure", "texts")}
    schema |= {"features": "kinds", "relation": name}  # "kinds" means that the features come from several node types
    built = Graph.build(
        relation_features(hetero, name),
        torch.from_numpy(edges.ends),
        torch.from_numpy(edges.weights),
        node_ids=tuple(hetero.ids[node] for node in nodes),
        schema=schema,
    )
    return replace(built, kinds=_kind_indices(hetero, relation, nodes), edge_rows=edges, summary=graph.summary)


def _kind_indices(hetero: Hetero, relation: Relation, nodes: np.ndarray) -> Tensor | None:
    """0 for each node of the relation's source kind, and 1 for the others. None if the user declared no kinds."""
    if set(relation.kinds) == {ONE_KIND}:
        return None
    source_kind_index = hetero.kinds.index(relation.kinds[0])
    return torch.from_numpy(hetero.kind_of[nodes] != source_kind_index).long()


def relation_nodes(hetero: Hetero, name: str) -> np.ndarray:
    """The nodes of the relation's source kind, and then those of its target kind."""
    distinct_kinds = dict.fromkeys(hetero.relations[name].kinds)
    return np.concatenate([hetero.nodes_of(kind) for kind in distinct_kinds])


def relation_features(hetero: Hetero, name: str) -> Matrix:
    other_relations = {key: relation for key, relation in hetero.relations.items() if key != name}
    return joint_features(hetero, hetero.relations[name].kinds, other_relations)


def joint_features(hetero: Hetero, kinds: Sequence[str], relations: Mapping[str, Relation]) -> Matrix:
    """One feature matrix for the nodes of these kinds, in which every kind has its own range of columns.

    For example, a user's row has the user's signature in the columns for users. If one of the `relations` links users
    to shops, the mean signature of that user's shops is added to the columns for shops.
    If a kind's signature is a random projection, its original features are included too, as the first columns.
    """
    rows_of: dict[str, slice] = {}
    num_nodes = 0
    for kind in dict.fromkeys(kinds):  # each kind once
        rows_of[kind] = slice(num_nodes, num_nodes + len(hetero.nodes_of(kind)))
        num_nodes = rows_of[kind].stop
    column_blocks: dict[str, Tensor] = {}

    def add(row_kind: str, column_kind: str, values: Tensor) -> None:
        block = column_blocks.setdefault(column_kind, torch.zeros(num_nodes, values.shape[1]))
        block[rows_of[row_kind]] += values

    for kind in rows_of:
        add(kind, kind, signatures(hetero, kind))
        for name, relation in relations.items():
            if kind in relation.kinds:
                neighbour_kind = relation.other(kind)
                averaging = SparseMatrix.from_scipy(hetero.transition_matrix(name, kind))
                add(kind, neighbour_kind, averaging @ signatures(hetero, neighbour_kind))
    dense = torch.cat(list(column_blocks.values()), 1)
    wide_features = _wide_features(hetero, rows_of, num_nodes)
    return fastest_form(dense) if wide_features is None else side_by_side(wide_features, dense)


def _wide_features(hetero: Hetero, rows_of: Mapping[str, slice], num_nodes: int) -> SparseMatrix | None:
    """The unprojected features of the kinds whose signatures are random projections, as a block-diagonal matrix."""
    rows, columns, values = [], [], []
    width = 0
    for kind, kind_rows in rows_of.items():
        features = hetero.scaled_features(kind)
        if features is not None and needs_projection(features):
            sparse = as_sparse(features)
            rows.append(sparse.layout.rows + kind_rows.start)
            columns.append(sparse.layout.columns + width)
            values.append(sparse.values)
            width += sparse.shape[1]
    if not width:
        return None
    return SparseMatrix.from_entries(torch.cat(rows), torch.cat(columns), torch.cat(values), (num_nodes, width))
