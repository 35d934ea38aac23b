"""A set of graphs as it was read, and its conversion to one `Graph`, the disjoint union."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # SciPy imports its submodules lazily.
import torch

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.members import Members
from gasser.reading import limits
from gasser.reading.build import Schema, named_errors
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.sets.columns import Columns
from gasser.support import colours
from gasser.support.sparse import SparseMatrix, fastest_form

NO_SET = "This is a set of graphs, and the model was trained on the nodes of one: give it one."
# The lower edges of the degree bins. They are fixed, so that a graph's features depend on no other graph.
_DEGREE_BINS = np.array([*range(16), 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096])
_WL_ROUNDS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphSet:
    """g graphs with n nodes and e stored edges in total. The nodes are numbered one graph after another."""

    name: str
    keys: Keys
    sizes: np.ndarray  # (g,): each graph's number of nodes
    ends: np.ndarray  # (2, e): the `edge_index` of the union
    weights: np.ndarray | None = None
    node_columns: Columns | None = None
    edge_columns: Columns | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    notes: Schema = field(default_factory=dict)  # extra entries for `Graph.summary`

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        """Builds the disjoint union, with the columns encoded as node features.

        Args:
            schema: A trained model's schema, whose encoding is then reused. By default, an encoding is fitted.
            known: The indices of the graphs to fit that encoding on. By default, all of them.
        """
        n = int(self.sizes.sum())
        with named_errors(self.name):
            self._check(schema)
            weights = None if self.weights is None else torch.from_numpy(self.weights)
            structure = Graph.build(torch.ones(n, 1), torch.from_numpy(self.ends), weights, **vars(self.labels))
            schema = schema or self._fit_schema(known)
            features, numeric_columns = self._build_features(structure, schema["set"])
        graph = replace(structure, features=fastest_form(SparseMatrix.from_scipy(features)), splits=self.splits)
        members = Members(torch.from_numpy(self.sizes), self.ids, self._graph_hashes(structure, features))
        summary = self.notes | {"columns": self._summarise_nodes(schema["set"])}
        return replace(graph, members=members, schema={"measures": numeric_columns} | schema, summary=summary)

    def _check(self, schema: Schema | None) -> None:
        if schema is not None and "set" not in schema:
            raise GasserError(NO_SET)
        if len(self.sizes) < (2 if schema is None else 1):
            raise GasserError("A set needs two graphs or more to learn from, and one to embed: add some.")
        if schema is None and len(self.labels.class_names or ()) == 1:
            raise GasserError("All the labelled graphs have one class: give two or more, or set dataset.label=null.")
        limits.check_shape(int(self.sizes.sum()), edges=self.ends.shape[1])

    def _fit_schema(self, known: np.ndarray | None) -> Schema:
        """Fits the encoding on the `known` graphs, or on all. Degrees are added if the nodes' features do not vary."""
        nodes = self.node_columns
        edges = self.edge_columns if self.ends.size else None
        if known is not None:
            is_known_node = np.isin(np.arange(len(self.sizes)), known).repeat(self.sizes)
            nodes = None if nodes is None else nodes.only(np.flatnonzero(is_known_node))
            edges = None if edges is None else edges.only(np.flatnonzero(is_known_node[self.ends[0]]))
        node_schema = nodes.fit() if nodes else {"width": 0}
        edge_schema = edges.fit() if edges else {"width": 0}
        needs_degrees = nodes is None or not node_schema["width"] or _has_identical_rows(nodes.encode(node_schema))
        set_schema = {"nodes": node_schema, "edges": edge_schema, "degrees": needs_degrees}
        return {"features": "set", "set": set_schema, "keys": self.keys.stored()}

    def _build_features(self, structure: Graph, set_schema: Schema) -> "tuple[scipy.sparse.csr_array, list[int]]":
        """Concatenates the node columns, the edge columns summed at each node, and any degree columns.

        Also returns the indices of the columns that are not binary before that sum: the schema's "measures".
        """
        n = structure.num_nodes
        blocks = [
            _encode(self.node_columns, set_schema["nodes"], n, "nodes"),
            _encode(self.edge_columns, set_schema["edges"], self.ends.shape[1], "edges"),
        ]
        if set_schema["degrees"]:
            degrees = structure.edges.flatten().bincount(minlength=n)
            blocks.append(_degree_columns(degrees.numpy()))
        numeric_columns = []
        offset = 0
        for block in blocks:
            non_binary = np.unique(block.indices[block.data != 1])  # Zeros are not stored in the sparse block.
            numeric_columns += (offset + non_binary).tolist()
            offset += block.shape[1]
        if set_schema["edges"]["width"]:
            blocks[1] = (self._incidence(n) @ blocks[1]).astype(np.float32)  # The edge block goes from e rows to n.
        features = scipy.sparse.hstack([block for block in blocks if block.shape[1]], "csr")
        if not np.isfinite(features.data).all():
            raise GasserError("Some features are NaN or infinite: fill them in or leave those columns out.")
        limits.check_shape(*features.shape)
        return features.sorted_indices(), numeric_columns

    def _incidence(self, n: int) -> "scipy.sparse.csr_array":
        """The (n, e) incidence matrix. The k copies of an edge have weight 1/k each, and a self-loop has weight 0."""
        lower, higher = np.sort(self.ends, axis=0)
        _, pair_of_edge, copies = np.unique(lower * n + higher, return_inverse=True, return_counts=True)
        num_edges = len(pair_of_edge)
        values = np.tile((lower != higher) / copies[pair_of_edge], 2)  # for the sources, and then for the targets
        edge_indices = np.tile(np.arange(num_edges), 2)
        return scipy.sparse.csr_array((values, (self.ends.ravel(), edge_indices)), (n, num_edges))

    def _summarise_nodes(self, set_schema: Schema) -> Schema:
        """Column statistics over one random node per graph, because a graph's nodes are not independent samples."""
        if self.node_columns is None or not set_schema["nodes"]["width"]:
            return {}
        last_nodes = self.sizes.cumsum() - 1
        nodes = last_nodes - np.random.default_rng(0).integers(self.sizes)
        return self.node_columns.only(nodes).summary(set_schema["nodes"])

    def _graph_hashes(self, structure: Graph, features: "scipy.sparse.csr_array") -> torch.Tensor:
        """A permutation-invariant hash of each graph: the sum of its nodes' Weisfeiler-Lehman colours."""
        adjacency = colours.adjacency_of(structure.edges, structure.num_nodes)
        node_colours = colours.row_colours(features)
        for _ in range(_WL_ROUNDS):
            node_colours = colours.refined(node_colours, adjacency)
        graph_pointers = np.append(0, self.sizes.cumsum())
        return torch.from_numpy(colours.segment_sums(node_colours, graph_pointers).view(np.int64))


def _encode(columns: Columns | None, schema: Schema, num_rows: int, unit: str) -> "scipy.sparse.csr_array":
    if not (num_rows and schema["width"]):
        return scipy.sparse.csr_array((num_rows, schema["width"]), dtype=np.float32)
    if columns is None:
        raise GasserError(f"The model was trained on graphs whose {unit} have labels or attributes: give them here.")
    return columns.encode(schema)


def _has_identical_rows(rows: "scipy.sparse.csr_array") -> bool:
    row_hashes = colours.row_colours(rows)
    return bool(row_hashes.min() == row_hashes.max())


def _degree_columns(degrees: np.ndarray) -> "scipy.sparse.csr_array":
    """A one-hot encoding of each degree's bin, and one column of log(1 + degree)."""
    n = len(degrees)
    bins = np.searchsorted(_DEGREE_BINS, degrees, side="right") - 1
    one_hot = scipy.sparse.csr_array((np.ones(n), bins, np.arange(n + 1)), (n, len(_DEGREE_BINS)))
    return scipy.sparse.hstack([one_hot, scipy.sparse.csr_array(np.log1p(degrees)[:, None])], "csr", np.float32)
