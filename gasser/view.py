"""`View`, an augmented version of a graph, which is an encoder's input."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph, adjacency_layout
from gasser.support.sparse import Layout, Matrix, SparseMatrix, reciprocal

if TYPE_CHECKING:
    from torch_geometric.data import Data


class View:
    """A graph with other edge weights, extra edges and masked feature columns. It is always symmetric.

    Args:
        graph: The graph that it is a view of.
        weights: (m,), in place of `graph.weights`. A 0 drops an edge, so that all views share one layout.
        added, added_weights: New pairs (2, k), each once, and their weights (k,).
        loops: (n,): the weights of the self-loops, for encoders that use them.
        feature_mask: (d,): 1 for a column that stays, and 0 for one that is masked.
        kept_nodes: (n,), bool. Any other node loses its edges, and a batch of graphs leaves it out.

    >>> view = View(graph, graph.weights * (torch.rand(graph.num_edges) > 0.3))
    """

    def __init__(
        self,
        graph: Graph,
        weights: Tensor | None = None,
        *,
        added: Tensor | None = None,
        added_weights: Tensor | None = None,
        loops: Tensor | None = None,
        feature_mask: Tensor | None = None,
        kept_nodes: Tensor | None = None,
    ) -> None:
        self.graph = graph
        self.edges = graph.edges
        self.weights = _vector_or_default("weights", weights, graph.weights)
        if added is not None and added.shape[1]:
            ones = graph.weights.new_ones(added.shape[1])
            self.edges = torch.cat([self.edges, added], 1)
            self.weights = torch.cat([self.weights, _vector_or_default("added_weights", added_weights, ones)])
        self.loops = _vector_or_default("loops", loops, graph.weights.new_ones(graph.num_nodes))
        self.feature_mask = self._checked_mask(feature_mask)
        self.kept_nodes = None
        if kept_nodes is not None:
            self.kept_nodes = _vector_or_default("kept_nodes", kept_nodes, self.loops.bool())
            self.weights = self.weights * self.kept_nodes[self.edges].all(0)
        self._adjacencies: dict[bool | str, SparseMatrix] = {}

    def masked(self, feature_mask: Tensor | None) -> "View":
        """The same edges with another feature mask. It shares this view's normalised adjacency."""
        view = copy.copy(self)
        view.feature_mask = self._checked_mask(feature_mask)
        return view

    def with_features(self, features: Matrix) -> "View":
        """The same edges with other features, (n, d), in place of the masked ones. Gradients reach them.

        >>> hidden = network(view.with_features(view.dense_features() * kept_nodes[:, None]))
        """
        view = self.masked(None)
        view.graph = replace(self.graph, features=features)
        vars(view.graph)["layout"] = self.graph.layout  # shares the cached property, which is costly to compute
        return view

    def readout(self, rows: Tensor) -> Tensor:
        """Gives a row for each example: in a set of graphs, it sums the rows of each graph's nodes."""
        members = self.graph.members
        return rows if members is None else members.sum(rows)

    def dense_features(self) -> Tensor:
        """(n, d), with zeros in the masked columns."""
        features = self.graph.features.to_dense()
        return features if self.feature_mask is None else features * self.feature_mask

    def kept_edges(self) -> tuple[Tensor, Tensor]:
        """An `edge_index` (2, e) with both directions, sorted, and its weights. A dropped edge is absent."""
        kept = self.weights > 0
        edges = self.edges[:, kept]
        edge_index = torch.cat([edges, edges.flip(0)], 1)
        order = (edge_index[0] * self.graph.num_nodes + edge_index[1]).argsort()
        return edge_index[:, order], self.weights[kept].repeat(2)[order]

    def to_data(self) -> "Data":
        """PyTorch Geometric's `Data`: a dense copy of the features, and the kept edges with their weights.

        >>> data = view.to_data()
        >>> hidden = conv(data.x, data.edge_index)
        """
        from torch_geometric.data import Data  # imported late, since it takes seconds

        edge_index, edge_weight = self.kept_edges()
        features = self.dense_features()
        if features is self.graph.features:
            features = features.clone()
        return Data(features, edge_index, edge_weight=edge_weight)

    def matrix(self, self_loops: bool) -> SparseMatrix:
        """The adjacency matrix without normalisation, (n, n)."""
        layout, weight_indices = self._layout()
        loops = self.loops if self_loops else torch.zeros_like(self.loops)
        weights = torch.cat([self.weights, loops]).index_select(0, weight_indices)
        return SparseMatrix(layout, weights, symmetric=True).without_zeros()

    def adjacency(self, self_loops: bool) -> SparseMatrix:
        """The normalised adjacency matrix D^-1/2 A D^-1/2, (n, n)."""
        if self_loops not in self._adjacencies:
            matrix = self.matrix(self_loops)
            scale = reciprocal(matrix.row_sums(), 0.5)
            self._adjacencies[self_loops] = matrix.scaled(scale, scale)
        return self._adjacencies[self_loops]

    def directed_mean(self, outgoing: bool) -> SparseMatrix:
        """The (n, n) matrix that averages over each node's out- or in-neighbours. Added edges run both ways."""
        key = "out" if outgoing else "in"
        if key not in self._adjacencies:
            layout, weight_indices = self._layout()
            # For each edge, whether it is included in the row of its lower end, and in the row of its higher end.
            in_lower_row, in_higher_row = self.graph.directions if outgoing else self.graph.directions.flip(0)
            num_added = len(self.weights) - self.graph.num_edges
            both_ways = in_lower_row.new_ones(num_added + len(self.loops))
            in_lower_row = torch.cat([in_lower_row, both_ways])
            in_higher_row = torch.cat([in_higher_row, both_ways])
            is_included = torch.where(
                layout.rows < layout.columns, in_lower_row[weight_indices], in_higher_row[weight_indices]
            )
            weights = torch.cat([self.weights, torch.zeros_like(self.loops)])[weight_indices] * is_included
            matrix = SparseMatrix(layout, weights).without_zeros()
            self._adjacencies[key] = matrix.scaled(reciprocal(matrix.row_sums()))
        return self._adjacencies[key]

    def _layout(self) -> tuple[Layout, Tensor]:
        """The sparsity pattern, and each entry's index into the edge weights followed by the self-loop weights."""
        graph = self.graph
        return graph.layout if self.edges is graph.edges else adjacency_layout(self.edges, graph.num_nodes)

    def _checked_mask(self, mask: Tensor | None) -> Tensor | None:
        if mask is None:
            return None
        return _vector_or_default("feature_mask", mask, self.weights.new_empty(self.graph.num_features))


def _vector_or_default(name: str, values: Tensor | None, default: Tensor) -> Tensor:
    if values is None:
        return default
    if values.shape != default.shape:
        raise GasserError(f"A view's {name} has shape {tuple(values.shape)}: give {len(default)} values.")
    return values.to(default.dtype)
