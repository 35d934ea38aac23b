"""`Graph`, the data type that every component takes: features, edges, labels and splits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.edge_aggregation import EdgeAggregation, EdgeTables, aggregate_edges
from gasser.edge_rows import EdgeRows
from gasser.errors import GasserError
from gasser.hetero import Hetero, Metapath
from gasser.members import Members
from gasser.support.direction import looks_directed
from gasser.support.files import digest
from gasser.support.progress import estimated
from gasser.support.scaling import Scaling
from gasser.support.sparse import (
    Layout,
    Matrix,
    SparseMatrix,
    column_range,
    fastest_form,
    matrix_tensors,
    side_by_side,
    stored_values,
    take_rows,
)
from gasser.support.tensor_files import tensor_digest

UNLABELLED = -1
UNKNOWN_KIND = -1
_MIN_WEIGHT = torch.finfo(torch.float32).tiny  # a smaller weight has no finite reciprocal in float32
_MAX_NODES = 2**31  # a sparse layout holds node indices as int32
# Rough speeds, from which a progress bar estimates the time that is left.
_EDGES_MERGED_PER_SECOND = 5e6
_EDGES_SORTED_PER_SECOND = 3e6


@dataclass(frozen=True, eq=False)
class Split:
    """The indexes of the train, validation and test examples."""

    train: Tensor
    val: Tensor
    test: Tensor

    @property
    def sizes(self) -> dict[str, int]:
        return {"train": len(self.train), "val": len(self.val), "test": len(self.test)}


@dataclass(frozen=True, eq=False)
class Graph:
    """n nodes and m undirected edges, with no self-loops. Make one with `Graph.build`.

    A set of graphs is their disjoint union, with `members`. Its examples are those graphs, so its labels, targets,
    splits and ids have a row for each graph, and not for each node.

    If the edges have attributes or repeats, `scaled` appends edge aggregates to the features. These are counts, sums
    and means over each node's edges, such as an account's total payments. `scaling.edge_aggregation` specifies them.
    """

    features: Matrix  # (n, d), float32
    edges: Tensor  # (2, m): each pair once, lower end first, sorted
    weights: Tensor  # (m,), above 0
    directions: Tensor  # (2, m), bool: whether the input listed lower→higher, and higher→lower
    labels: Tensor | None = None  # (n,): a class from 0, or UNLABELLED
    splits: tuple[Split, ...] = ()  # those that came with the data
    node_ids: tuple[str, ...] | None = None
    class_names: tuple[str, ...] | None = None
    scaling: Scaling = field(default_factory=Scaling)  # the scaling that has been applied to the features
    # (n, k), float32, NaN where unknown: regression targets, or multi-label indicators.
    # Labels that can be read as classes too, such as ratings, are in both `labels` and `targets`.
    targets: Tensor | None = None
    target_names: tuple[str, ...] | None = None
    schema: dict[str, Any] = field(default_factory=dict)  # how a user's columns became the features, as JSON values
    summary: dict[str, Any] = field(default_factory=dict)  # statistics of the raw data, to detect a shift in new data
    kinds: Tensor | None = None  # (n,): each node's type from 0, or UNKNOWN_KIND, if the user has declared types
    # These two fields are the inputs of the property `directed`, which is what components read.
    user_directed: bool | None = None  # the setting `dataset.directed`; None if the user has not set it
    resolved_directed: bool | None = None  # the answer that `with_resolved_direction` stored
    batch_examples: Tensor | None = None  # in a mini-batch, the index in the full data of each node, or of each graph
    members: Members | None = None  # in a set of graphs, which nodes belong to each
    edge_rows: EdgeRows | None = None  # the edge table before merging, if it has repeats, attributes or times
    hetero: Hetero | None = None  # in a heterogeneous graph, all its node types and relations

    @classmethod
    def build(
        cls,
        features: Matrix,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        *,
        labels: Tensor | None = None,
        splits: tuple[Split, ...] = (),
        node_ids: tuple[str, ...] | None = None,
        class_names: tuple[str, ...] | None = None,
        targets: Tensor | None = None,
        target_names: tuple[str, ...] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> "Graph":
        """Merges repeats and both directions, keeping the largest weight; drops loops and zero weights.

        Args:
            features: (n, d).
            edge_index: (2, e), as PyTorch Geometric has it.
            edge_weight: (e,), not negative.
            labels: (n,): a class from 0, or -1 for none.
            splits: Those that come with the data. With none, a job draws one.
            node_ids, class_names, target_names: For the stored tables.
            targets: (n, k): numbers, or a 0 or 1 for each of several labels.
            schema: How a user's columns became the features.

        >>> graph = Graph.build(torch.eye(3), torch.tensor([[0, 1], [1, 2]]), labels=torch.tensor([0, 1, -1]))
        """
        n = features.shape[0]
        features = checked_features(features)
        edge_index = edge_index.long()
        weights = torch.ones_like(edge_index[0]).float() if edge_weight is None else edge_weight.float()
        check_edges(edge_index, weights, n)
        is_kept = (edge_index[0] != edge_index[1]) & (weights > 0)
        if not is_kept.all():
            edge_index, weights = edge_index[:, is_kept], weights[is_kept]
        edges, weights, directions = _merge_edges(edge_index, weights, n)
        return cls(
            features=fastest_form(features),
            edges=edges,
            weights=weights,
            directions=directions,
            labels=labels,
            splits=splits,
            node_ids=node_ids,
            class_names=class_names,
            targets=None if targets is None else targets.float().reshape(len(targets), -1),
            target_names=target_names,
            schema=schema or {},
        )

    @property
    def num_nodes(self) -> int:
        return self.features.shape[0]

    @property
    def num_examples(self) -> int:
        return self.num_nodes if self.members is None else self.members.count

    @property
    def noun(self) -> str:
        """The word for an example in messages."""
        return "node" if self.members is None else "graph"

    @property
    def num_edges(self) -> int:
        return self.edges.shape[1]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def paths(self) -> tuple[Metapath, ...]:
        """The metapaths. If there are any, all nodes are of the predicted type, and the edges follow these paths."""
        return () if self.hetero is None else self.hetero.paths

    @property
    def is_featureless(self) -> bool:
        """Whether the data had no node features, so that `features` were built from the edges."""
        return self.schema.get("features") == "structural"

    @property
    def own_features(self) -> Matrix:
        """The nodes' features, without the edge aggregates."""
        return column_range(self.features, 0, self.num_features - len(self.scaling.aggregate_names))

    @property
    def edge_aggregates(self) -> Tensor:
        """The edge aggregates, (n, k), which are the last k features. Often k is 0."""
        start = self.num_features - len(self.scaling.aggregate_names)
        return column_range(self.features, start, self.num_features).to_dense()

    @property
    def num_classes(self) -> int:
        return 0 if self.labels is None else int(self.labels.max()) + 1

    @property
    def regression_targets(self) -> Tensor | None:
        """The labels as regression targets, (n, k): `targets`, or class labels named 0, 1, 2 and so on, or None."""
        if self.targets is not None or self.labels is None:
            return self.targets
        if any(name != str(number) for number, name in enumerate(self.class_names or ())):
            return None
        return self.labels.float().masked_fill(self.labels == UNLABELLED, torch.nan)[:, None]

    @property
    def ids(self) -> list[str]:
        """The examples' ids, or their indices where they have none."""
        ids = self.node_ids if self.members is None else self.members.ids
        return list(ids or map(str, range(self.num_examples)))

    def ids_of(self, examples: Tensor) -> list[str]:
        return np.array(self.ids, object)[examples.numpy()].tolist()

    @property
    def device(self) -> torch.device:
        return self.edges.device

    @cached_property
    def directed(self) -> bool:
        """Whether the edges' stored directions are meaningful."""
        if self.is_symmetric:
            return False
        if self.resolved_directed is not None:
            return self.resolved_directed
        if self.user_directed is not None:
            return self.user_directed
        if self.members is not None:  # inferring it would make a graph's features depend on the other graphs
            return False
        return looks_directed(self.edges, self.directions, self.num_nodes, self.node_ids)

    def with_resolved_direction(self, user_directed: bool | None) -> "Graph":
        """Decides whether the graph is directed, and stores the answer so that edits of the edges cannot change it.

        `user_directed` is the setting `dataset.directed`. If it is None, the answer is inferred from the current edges.
        """
        graph = replace(self, user_directed=user_directed, resolved_directed=None)  # forgets any earlier answer
        if graph.is_symmetric:
            # There is nothing to decide: `directed` is False whatever is stored. The setting is stored in place of an
            # answer, because `fingerprint` includes this field and must match the fingerprints of stored jobs.
            return replace(graph, resolved_directed=user_directed)
        return replace(graph, resolved_directed=graph.directed)

    @property
    def is_symmetric(self) -> bool:
        """Whether every edge was stored in both directions."""
        return bool(self.directions.all())

    @cached_property
    def edge_keys(self) -> Tensor:
        """One sorted number for each edge: lower * n + higher."""
        return self.edges[0] * self.num_nodes + self.edges[1]

    @cached_property
    def layout(self) -> tuple[Layout, Tensor]:
        """The adjacency matrix's sparsity pattern and the index of each entry's weight: see `adjacency_layout`."""
        return adjacency_layout(self.edges, self.num_nodes)

    @cached_property
    def degrees(self) -> Tensor:
        """Each node's summed edge weights."""
        layout, weight_indices = self.layout
        weights = torch.cat([self.weights, self.weights.new_zeros(self.num_nodes)])
        return SparseMatrix(layout, weights.index_select(0, weight_indices)).row_sums()

    @property
    def neighbour_counts(self) -> Tensor:
        """Each node's number of edges, whatever their weights."""
        return self.edges.flatten().bincount(minlength=self.num_nodes)

    @cached_property
    def structure_fingerprint(self) -> str:
        """A digest of all that the spectrum depends on."""
        sizes = self.edges.new_tensor(self.num_nodes) if self.members is None else self.members.sizes
        return tensor_digest(sizes, self.edges, self.weights)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the edges with their directions, the features, the labels and the stored splits."""
        features = fastest_form(self.features.to(torch.device("cpu")))
        if isinstance(features, Tensor):
            features = features + 0.0  # so that -0.0 counts as 0.0
        tensors = list(matrix_tensors(features).values())
        tensors += [self.edges.new_tensor(features.shape), self.edges, self.weights, self.directions]
        tensors += [tensor for tensor in (self.labels, self.targets, self.kinds) if tensor is not None]
        if self.members is not None:
            tensors.append(self.members.sizes)
        if self.edge_rows is not None:
            tensors += map(torch.tensor, self.edge_rows.arrays)
        if self.hetero is not None:
            tensors += self.hetero.tensors
        if self.resolved_directed is not None:
            tensors.append(self.edges.new_tensor(int(self.resolved_directed)))
        tensors += [nodes for split in self.splits for nodes in (split.train, split.val, split.test)]
        return tensor_digest(*tensors)

    @cached_property
    def named_fingerprint(self) -> str:
        """As `fingerprint`, but also of the names that a job's tables and its stored model hold."""
        names = [self.node_ids, self.class_names, self.target_names, self.schema.get("columns")]
        if self.members is not None:
            names.append(self.members.ids)
        if self.edge_rows is not None:
            names.append([(column.name, column.kind, column.categories) for column in self.edge_rows.columns])
        if self.hetero is not None:
            names.append(self.schema.get("kinds"))
        return digest(self.fingerprint, names)

    def to(self, device: torch.device) -> "Graph":
        """Moves the features and the edges. Labels and splits stay on the CPU."""
        if device == self.device:
            return self
        return replace(
            self,
            features=fastest_form(self.features.to(device)),
            edges=self.edges.to(device),
            weights=self.weights.to(device),
            directions=self.directions.to(device),
            members=None if self.members is None else self.members.to(device),
        )

    def with_features(self, features: Matrix) -> "Graph":
        """A copy with other features. It shares this graph's `layout`, which is costly to compute."""
        graph = replace(self, features=features)
        graph.__dict__["layout"] = self.layout  # where `cached_property` looks for the value
        return graph

    def without_labels(self) -> "Graph":
        return replace(self, labels=None, splits=(), class_names=None, targets=None, target_names=None)

    def subgraph(self, examples: Tensor) -> "Graph":
        """The subgraph that these sorted examples induce, without labels."""
        nodes = examples if self.members is None else self.members.nodes_of(examples)
        new_indices = self.edges.new_full((self.num_nodes,), -1)
        new_indices[nodes] = torch.arange(len(nodes), device=self.device)
        edges = new_indices[self.edges]
        kept = (edges >= 0).all(0)
        return replace(
            self.without_labels(),
            features=fastest_form(take_rows(self.features, nodes)),
            edges=edges[:, kept],
            weights=self.weights[kept],
            directions=self.directions[:, kept],
            node_ids=None if self.node_ids is None else tuple(self.node_ids[node] for node in nodes.tolist()),
            kinds=None if self.kinds is None else self.kinds[nodes],
            members=None if self.members is None else self.members.only(examples),
            hetero=None,
            edge_rows=None if self.edge_rows is None else self.edge_rows.renumbered(new_indices.cpu().numpy()),
        )

    def with_encoding_fitted_on(self, nodes: Tensor) -> "Graph":
        """A hook for inductive learning: the subclass `FileGraph` refits its feature encoding on these nodes only.

        This class has no table to refit from. It returns a graph with a plain feature matrix as it is, and raises an
        error if the features would need refitting.
        """
        self.require_input_features()
        if self.schema.get("features") == "columns":
            raise GasserError(
                "These features were encoded with the test nodes' rows in view. For task.inductive=true, give the "
                "graph as gasser.read(...), which keeps its table."
            )
        return self

    def require_input_features(self) -> None:
        if self.is_featureless:
            raise GasserError(
                "The graph has no features, and those built from its edges describe no new node: give the nodes "
                "features, or set task.inductive=false."
            )

    def scaled(self, scaling: Scaling) -> "Graph":
        """Scales the features and the edge weights, and appends the edge aggregates."""
        features = scaling(self.features)
        weights = (self.weights / scaling.weight_unit).clamp_min_(_MIN_WEIGHT)
        return replace(self, weights=weights, scaling=scaling).with_own_features(features)

    @property
    def edge_tables(self) -> EdgeTables:
        """The edge tables from which the edge aggregates are computed."""
        if self.edge_rows is not None:
            return EdgeTables({"": self.edge_rows}, self.num_nodes)  # a homogeneous graph has one unnamed relation
        relations = {} if self.hetero is None else self.hetero.relations
        return EdgeTables({name: relation.rows for name, relation in relations.items()}, self.num_nodes, self.hetero)

    def with_edge_aggregates(self, aggregation: EdgeAggregation | None) -> "Graph":
        """Computes the columns that `aggregation` specifies, in place of any earlier ones. The graph must be scaled."""
        scaling = replace(self.scaling, edge_aggregation=aggregation)
        return replace(self, scaling=scaling).with_own_features(self.own_features)

    def with_own_features(self, features: Matrix) -> "Graph":
        """Sets the features to the scaled `features`, followed by the edge aggregates that `self.scaling` specifies."""
        if self.scaling.edge_aggregation is not None:
            columns = aggregate_edges(self.edge_tables, self.scaling.edge_aggregation).to(self.device)
            are_rows_normalised = self.scaling.kind in ("rows", "lengths")  # by their L1 or L2 norm
            if are_rows_normalised:
                # The features have a row norm of about 1, so scale the aggregates to a row norm of about 1/2.
                columns *= 0.5 / columns.shape[1] ** 0.5
            features = side_by_side(features, columns)
        return replace(self, features=features)

    def edited(self, removed: Tensor, added: Tensor) -> "Graph":
        """Removes the edges with the indices `removed`, and adds the (2, k) non-edges `added` in both directions.

        An added edge has the median weight.
        """
        kept = torch.ones(self.num_edges, dtype=torch.bool, device=self.device).index_fill_(0, removed, False)
        edges = torch.cat([self.edges[:, kept], added.sort(0).values], 1)
        median_weight = self.weights.median() if self.num_edges else self.weights.new_ones(())
        weights = torch.cat([self.weights[kept], median_weight.expand(added.shape[1])])
        directions = torch.cat([self.directions[:, kept], torch.ones_like(added, dtype=torch.bool)], 1)
        order = (edges[0] * self.num_nodes + edges[1]).argsort()
        return replace(self, edges=edges[:, order], weights=weights[order], directions=directions[:, order])


def _merge_edges(edge_index: Tensor, weights: Tensor, n: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns `Graph.edges`, `weights` and `directions`. In-place operations save memory on large graphs."""
    source, target = edge_index
    with estimated("Merging edges", len(weights) / _EDGES_MERGED_PER_SECOND):
        keys = source.minimum(target).mul_(n).add_(source.maximum(target))  # lower * n + higher
        keys, merged_index = keys.unique(return_inverse=True)
    directions = torch.zeros(2, len(keys), dtype=torch.bool, device=keys.device)
    # Sets directions[source > target, merged_index], through a flat index.
    flat_indices = (source > target).long().mul_(len(keys)).add_(merged_index)
    directions.view(-1).index_fill_(0, flat_indices, True)
    del flat_indices
    max_weights = weights.new_zeros(len(keys)).scatter_reduce_(0, merged_index, weights, "amax")
    max_weights.clamp_min_(_MIN_WEIGHT)
    return torch.stack([keys // n, keys % n]), max_weights, directions


def adjacency_layout(edges: Tensor, num_nodes: int) -> tuple[Layout, Tensor]:
    """The adjacency matrix's layout, with both directions of each edge, and the diagonal.

    Also returns each entry's index into a vector of the m edge weights followed by the n self-loop weights.
    """
    m = edges.shape[1]
    nodes = torch.arange(num_nodes, dtype=torch.int32, device=edges.device)
    lower, higher = edges.int()  # int32 halves the memory that sorting takes
    with estimated("Sorting edges", m / _EDGES_SORTED_PER_SECOND):
        layout, order = Layout.from_unsorted(
            torch.cat([higher, nodes, lower]), torch.cat([lower, nodes, higher]), (num_nodes, num_nodes)
        )
    # `order` indexes [m edges one way, n loops, m edges the other way]. Modulo m + n, both ways get the edge's index.
    return layout, order.remainder_(m + num_nodes).int()


def checked_features(features: Matrix) -> Matrix:
    """Returns the features in float32. Raises an error if they are empty or not finite."""
    if len(features.shape) != 2 or 0 in features.shape:
        raise GasserError(f"The features have shape {tuple(features.shape)}: give a row for each node.")
    features = features.float() if isinstance(features, Tensor) else features
    if not bool(stored_values(features).isfinite().all()):
        raise GasserError("Some features are NaN or infinite: fill them in or leave those columns out.")
    return features


def check_edges(edge_index: Tensor, weights: Tensor | None, n: int = _MAX_NODES) -> None:
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise GasserError(f"edge_index has shape {tuple(edge_index.shape)}: give it two rows.")
    out_of_range = edge_index[(edge_index < 0) | (edge_index >= n)]
    if len(out_of_range):
        raise GasserError(f"An edge names node {int(out_of_range[0])}, but the nodes are 0 to {n - 1}: fix it.")
    if weights is None:
        return
    if weights.shape != edge_index[0].shape or not bool((weights.isfinite() & (weights >= 0)).all()):
        raise GasserError("Give each edge one finite weight from 0 up, or leave them out with dataset.weight=null.")
