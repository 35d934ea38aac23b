"""Extracts one relation of a heterogeneous graph for link prediction. The other relations become node features.

A node's signature is a dense vector that represents it: its features, a random projection of them, or a random vector.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gasser.features.path_graphs import SIGNATURE, signatures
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
    rows = relation.rows.renumbered(new_indices)
    schema = {key: value for key, value in graph.schema.items() if key not in ("structure", "texts")}
    built = Graph.build(
        relation_features(hetero, name),
        torch.from_numpy(rows.ends),
        torch.from_numpy(rows.weights),
        node_ids=tuple(hetero.ids[node] for node in nodes),
        schema=schema | {"features": "kinds", "relation": name},
    )
    is_target = hetero.kind_of[nodes] != hetero.kinds.index(relation.kinds[0])
    sides = None if set(relation.kinds) == {ONE_KIND} else torch.from_numpy(is_target).long()
    return replace(built, kinds=sides, edge_rows=rows, summary=graph.summary)


def relation_nodes(hetero: Hetero, name: str) -> np.ndarray:
    """The nodes of the relation's source kind, and then those of its target kind."""
    return np.concatenate([hetero.nodes_of(kind) for kind in dict.fromkeys(hetero.relations[name].kinds)])


def relation_features(hetero: Hetero, name: str) -> Matrix:
    others = {other: relation for other, relation in hetero.relations.items() if other != name}
    return joint_features(hetero, hetero.relations[name].kinds, others)


def joint_features(hetero: Hetero, kinds: Sequence[str], relations: Mapping[str, Relation]) -> Matrix:
    """One feature matrix for the nodes of these kinds, with a block of rows and a block of columns for each kind.

    A node's signature goes in its own kind's columns. For each of the `relations`, the mean signature of its
    neighbours is added to the columns of their kind.
    """
    sizes = {kind: len(hetero.nodes_of(kind)) for kind in kinds}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))  # each kind's first row
    column_blocks: dict[str, Tensor] = {}

    def add(row_kind: str, column_kind: str, values: Tensor) -> None:
        block = column_blocks.setdefault(column_kind, torch.zeros(sum(sizes.values()), values.shape[1]))
        block[starts[row_kind] : starts[row_kind] + sizes[row_kind]] += values

    for kind in sizes:
        add(kind, kind, signatures(hetero, kind))
        for name, relation in relations.items():
            if kind in relation.kinds:
                neighbour_kind = relation.other(kind)
                transitions = SparseMatrix.from_scipy(hetero.step(name, kind))
                add(kind, neighbour_kind, transitions @ signatures(hetero, neighbour_kind))
    dense = torch.cat(list(column_blocks.values()), 1)
    wide_features = _wide_features(hetero, starts, len(dense))
    return fastest_form(dense) if wide_features is None else side_by_side(wide_features, dense)


def _wide_features(hetero: Hetero, starts: Mapping[str, int], num_nodes: int) -> SparseMatrix | None:
    """The unprojected features of the kinds whose signatures are random projections, as a block-diagonal matrix."""
    rows, columns, values = [], [], []
    width = 0
    for kind, start in starts.items():
        features = hetero.scaled_features(kind)
        if features is not None and features.shape[1] >= SIGNATURE:
            sparse = as_sparse(features)
            rows.append(sparse.layout.rows + start)
            columns.append(sparse.layout.columns + width)
            values.append(sparse.values)
            width += sparse.shape[1]
    if not width:
        return None
    return SparseMatrix.from_entries(torch.cat(rows), torch.cat(columns), torch.cat(values), (num_nodes, width))
