"""`View`, an augmented version of a graph, which is an encoder's input."""

import copy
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
        n, m, dtype = graph.num_nodes, graph.num_edges, graph.weights.dtype
        self.graph = graph
        self.edges = graph.edges
        self.weights = graph.weights if weights is None else _checked_vector("weights", weights, m, dtype)
        if added is not None and added.shape[1]:
            if added_weights is None:
                added_weights = graph.weights.new_ones(added.shape[1])
            added_weights = _checked_vector("added_weights", added_weights, added.shape[1], dtype)
            self.edges = torch.cat([self.edges, added], 1)
            self.weights = torch.cat([self.weights, added_weights])
        self.loops = graph.weights.new_ones(n) if loops is None else _checked_vector("loops", loops, n, dtype)
        self.feature_mask = self._checked_mask(feature_mask)
        self.kept_nodes = None
        if kept_nodes is not None:
            self.kept_nodes = _checked_vector("kept_nodes", kept_nodes, n, torch.bool)
            are_both_ends_kept = self.kept_nodes[self.edges].all(0)
            self.weights = self.weights * are_both_ends_kept
        self._adjacencies: dict[bool, SparseMatrix] = {}  # caches `adjacency`, by its argument
        self._directed_means: dict[bool, SparseMatrix] = {}  # caches `directed_mean`, likewise

    def masked(self, feature_mask: Tensor | None) -> "View":
        """The same edges with another feature mask. It shares this view's normalised adjacency."""
        view = copy.copy(self)
        view.feature_mask = self._checked_mask(feature_mask)
        return view

    def with_features(self, features: Matrix) -> "View":
        """The same edges with other features, (n, d), in place of the masked ones. Gradients reach them.

        >>> hidden = network(view.with_features(view.dense_features() * node_mask[:, None]))
        """
        view = self.masked(None)
        view.graph = self.graph.with_features(features)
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
            scale = reciprocal(matrix.row_sums(), power=0.5)
            self._adjacencies[self_loops] = matrix.scaled(scale, scale)
        return self._adjacencies[self_loops]

    def directed_mean(self, outgoing: bool) -> SparseMatrix:
        """The (n, n) matrix that averages over each node's out- or in-neighbours. Added edges run both ways."""
        if outgoing not in self._directed_means:
            layout, weight_indices = self._layout()
            weights = torch.cat([self.weights, torch.zeros_like(self.loops)])[weight_indices]
            weights = weights * self._direction_mask(layout, weight_indices, outgoing)
            matrix = SparseMatrix(layout, weights).without_zeros()
            self._directed_means[outgoing] = matrix.scaled(reciprocal(matrix.row_sums()))
        return self._directed_means[outgoing]

    def _direction_mask(self, layout: Layout, weight_indices: Tensor, outgoing: bool) -> Tensor:
        """For each entry (i, j) of the layout, whether there is an edge i → j, or if not `outgoing`, an edge j → i."""
        directions = self.graph.directions  # (2, m): whether each edge runs lower → higher, and higher → lower
        num_added = len(self.weights) - self.graph.num_edges
        added_and_loops = directions.new_ones(2, num_added + len(self.loops))
        directions = torch.cat([directions, added_and_loops], 1)
        lower_to_higher, higher_to_lower = directions[:, weight_indices]
        starts, ends = (layout.rows, layout.columns) if outgoing else (layout.columns, layout.rows)
        return torch.where(starts < ends, lower_to_higher, higher_to_lower)

    def _layout(self) -> tuple[Layout, Tensor]:
        """The sparsity pattern, and each entry's index into the edge weights followed by the self-loop weights."""
        has_added_edges = self.edges is not self.graph.edges
        return adjacency_layout(self.edges, self.graph.num_nodes) if has_added_edges else self.graph.layout

    def _checked_mask(self, mask: Tensor | None) -> Tensor | None:
        if mask is None:
            return None
        return _checked_vector("feature_mask", mask, self.graph.num_features, self.weights.dtype)


def _checked_vector(name: str, values: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    if values.shape != (length,):
        raise GasserError(f"A view's {name} has shape {tuple(values.shape)}: give {length} values.")
    return values.to(dtype)
