"""A set of graphs as it was read, and its conversion to one `Graph`, the disjoint union."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # SciPy imports its submodules lazily.
import torch

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.members import Members
from gasser.reading import limits
from gasser.reading.arrays import Arrays
from gasser.reading.build import Schema, named_errors
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.sets.columns import Columns
from gasser.support import colours
from gasser.support.sparse import SparseMatrix, fastest_form

NOT_TRAINED_ON_SET = "This is a set of graphs, and the model was trained on the nodes of one: give it a single graph."
# The lower edges of the degree bins. They are fixed, so that a graph's features depend on no other graph.
_DEGREE_BINS = np.array([*range(16), 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096])
_WL_ROUNDS = 3


def is_set_schema(schema: Schema | None) -> bool:
    """Whether it is the schema of a set of graphs, whose entry "set" says how the nodes and edges are encoded."""
    return schema is not None and "set" in schema


def parse_labels(y: np.ndarray | None, num_graphs: int, keys: Keys, set_name: str) -> Labels:
    """Reads an array with a row for each graph, by the same rules as a single graph's `y` of node labels."""
    return Arrays({"y": y}, keys, set_name).labels(num_graphs)


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphSet:
    """g graphs with n nodes and e stored edges in total. The nodes are numbered one graph after another."""

    name: str
    keys: Keys
    sizes: np.ndarray  # (g,): each graph's number of nodes
    edge_index: np.ndarray  # (2, e)
    weights: np.ndarray | None = None
    node_columns: Columns | None = None
    edge_columns: Columns | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    notes: Schema = field(default_factory=dict)  # extra entries for `Graph.summary`

    def graph(self, schema: Schema | None = None, fit_indices: np.ndarray | None = None) -> Graph:
        """The `disjoint_union`. A subclass extends this to read the labels and the split first."""
        return self.disjoint_union(schema, train_graphs=fit_indices)

    def disjoint_union(self, schema: Schema | None = None, train_graphs: np.ndarray | None = None) -> Graph:
        """Builds one `Graph`, with the columns encoded as node features.

        Args:
            schema: A trained model's schema, whose encoding is then reused. By default, an encoding is fitted.
            train_graphs: The indices of the graphs to fit that encoding on. By default, all of them.
        """
        with named_errors(self.name):
            self._check(schema)
            placeholder = torch.ones(self.num_nodes, 1)
            weights = None if self.weights is None else torch.from_numpy(self.weights)
            structure = Graph.build(placeholder, torch.from_numpy(self.edge_index), weights, **vars(self.labels))
            if schema is None:
                schema = self._fit_schema(train_graphs)
            features, continuous_columns = self._build_features(structure, schema["set"])
        if "measures" not in schema:  # the stored key for the continuous columns, which `Scaling.fit` standardises
            schema = {"measures": continuous_columns, **schema}
        return replace(
            structure,
            features=fastest_form(SparseMatrix.from_scipy(features)),
            splits=self.splits,
            members=Members(torch.from_numpy(self.sizes), self.ids, digests=self._graph_hashes(structure, features)),
            schema=schema,
            summary=self.notes | {"columns": self._summarise_nodes(schema["set"])},
        )

    @property
    def num_nodes(self) -> int:
        return int(self.sizes.sum())

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    def _check(self, schema: Schema | None) -> None:
        is_training = schema is None
        if not is_training and not is_set_schema(schema):
            raise GasserError(NOT_TRAINED_ON_SET)
        min_graphs = 2 if is_training else 1
        if len(self.sizes) < min_graphs:
            raise GasserError("A set needs two graphs or more to learn from, and one to embed: add some.")
        if is_training and len(self.labels.class_names or ()) == 1:
            raise GasserError("All the labelled graphs have one class: give two or more, or set dataset.label=null.")
        limits.check_shape(self.num_nodes, edges=self.num_edges)

    def _fit_schema(self, train_graphs: np.ndarray | None) -> Schema:
        """Fits the encoding of the columns. Degrees are added if the nodes have no features that vary."""
        node_columns, edge_columns = self.node_columns, self.edge_columns
        if train_graphs is not None:
            is_train_node = np.isin(np.arange(len(self.sizes)), train_graphs).repeat(self.sizes)
            is_train_edge = is_train_node[self.edge_index[0]]
            node_columns = None if node_columns is None else node_columns.take_rows(np.flatnonzero(is_train_node))
            edge_columns = None if edge_columns is None else edge_columns.take_rows(np.flatnonzero(is_train_edge))
        set_schema: Schema = {"nodes": {"width": 0}, "edges": {"width": 0}, "degrees": True}
        if node_columns is not None:
            set_schema["nodes"] = node_columns.fit()
        if edge_columns is not None and self.num_edges:
            set_schema["edges"] = edge_columns.fit()
        if node_columns is not None and set_schema["nodes"]["width"]:
            set_schema["degrees"] = _has_identical_rows(node_columns.encode(set_schema["nodes"]))
        return {"features": "set", "set": set_schema, "keys": self.keys.stored()}

    def _build_features(self, structure: Graph, set_schema: Schema) -> "tuple[scipy.sparse.csr_array, list[int]]":
        """Concatenates the node columns, the edge columns summed at each node, and any degree columns.

        Also returns the indices of the continuous columns: those that are not binary before that sum.
        """
        node_block = _encode(self.node_columns, set_schema["nodes"], self.num_nodes, "nodes")
        edge_block = _encode(self.edge_columns, set_schema["edges"], self.num_edges, "edges")
        degree_block = scipy.sparse.csr_array((self.num_nodes, 0))
        if set_schema["degrees"]:
            degree_block = _degree_columns(structure.neighbour_counts.numpy())
        continuous_columns = _non_binary_columns([node_block, edge_block, degree_block])
        if set_schema["edges"]["width"]:
            edge_block = (self._incidence() @ edge_block).astype(np.float32)  # from e rows to n
        blocks = [block for block in (node_block, edge_block, degree_block) if block.shape[1]]
        features = scipy.sparse.hstack(blocks, "csr")
        if not np.isfinite(features.data).all():
            raise GasserError("Some features are NaN or infinite: fill them in or leave those columns out.")
        limits.check_shape(*features.shape)
        return features.sorted_indices(), continuous_columns

    def _incidence(self) -> "scipy.sparse.csr_array":
        """The (n, e) incidence matrix. The k copies of an edge have weight 1/k each, and a self-loop has weight 0."""
        lower, higher = np.sort(self.edge_index, axis=0)
        pair_keys = lower * self.num_nodes + higher
        _, pair_of_edge, copies = np.unique(pair_keys, return_inverse=True, return_counts=True)
        weights = np.where(lower == higher, 0, 1 / copies[pair_of_edge])
        # Each edge has two entries. Those of all the sources come first, and then those of the targets.
        rows = self.edge_index.ravel()
        columns = np.tile(np.arange(self.num_edges), 2)
        return scipy.sparse.csr_array((np.tile(weights, 2), (rows, columns)), (self.num_nodes, self.num_edges))

    def _summarise_nodes(self, set_schema: Schema) -> Schema:
        """Column statistics over one random node per graph, because a graph's nodes are not independent samples."""
        if self.node_columns is None or not set_schema["nodes"]["width"]:
            return {}
        last_nodes = self.sizes.cumsum() - 1
        offsets = np.random.default_rng(0).integers(0, self.sizes)  # for each graph, from 0 to its size - 1
        return self.node_columns.take_rows(last_nodes - offsets).summary(set_schema["nodes"])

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


def _non_binary_columns(blocks: "list[scipy.sparse.csr_array]") -> list[int]:
    """The columns that hold a value other than 0 or 1, numbered as if the blocks stood side by side."""
    columns = []
    offset = 0
    for block in blocks:
        in_block = np.unique(block.indices[block.data != 1])  # Zeros are not stored.
        columns += (offset + in_block).tolist()
        offset += block.shape[1]
    return columns


def _has_identical_rows(rows: "scipy.sparse.csr_array") -> bool:
    row_hashes = colours.row_colours(rows)
    return bool(row_hashes.min() == row_hashes.max())


def _degree_columns(degrees: np.ndarray) -> "scipy.sparse.csr_array":
    """A one-hot encoding of each degree's bin, and one column of log(1 + degree)."""
    n = len(degrees)
    bins = np.searchsorted(_DEGREE_BINS, degrees, side="right") - 1
    one_hot = scipy.sparse.csr_array((np.ones(n), bins, np.arange(n + 1)), (n, len(_DEGREE_BINS)))
    return scipy.sparse.hstack([one_hot, scipy.sparse.csr_array(np.log1p(degrees)[:, None])], "csr", np.float32)
