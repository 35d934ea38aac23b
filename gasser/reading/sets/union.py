"""A set of graphs as it was stored, and the disjoint union that it makes."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # its parts load when first used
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
# Where each bin of degrees starts. They are fixed, so that a graph's features depend on no other graph.
_DEGREE_BINS = np.array([*range(16), 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096])


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphSet:
    """g graphs, whose n nodes are numbered one graph after another, and their e stored edges."""

    name: str
    keys: Keys
    sizes: np.ndarray  # (g,)
    ends: np.ndarray  # (2, e)
    weights: np.ndarray | None = None
    node_columns: Columns | None = None
    edge_columns: Columns | None = None
    labels: Labels = field(default_factory=Labels)
    splits: tuple[Split, ...] = ()
    ids: tuple[str, ...] | None = None
    notes: Schema = field(default_factory=dict)  # for the graph's summary

    def graph(self, schema: Schema | None = None, known: np.ndarray | None = None) -> Graph:
        """With the `schema` of a trained model, the columns become that model's features.

        With `known`, they are encoded as those graphs alone decide.
        """
        n = int(self.sizes.sum())
        with named_errors(self.name):
            self._check(schema)
            weights = None if self.weights is None else torch.from_numpy(self.weights)
            bare = Graph.build(torch.ones(n, 1), torch.from_numpy(self.ends), weights, **vars(self.labels))
            schema = schema or self._learned(known)
            features, measures = self._features(bare, schema["set"])
        graph = replace(bare, features=fastest_form(SparseMatrix.from_scipy(features)), splits=self.splits)
        members = Members(torch.from_numpy(self.sizes), self.ids, self._digests(bare, features))
        summary = self.notes | {"columns": self._summary(schema["set"])}
        return replace(graph, members=members, schema={"measures": measures} | schema, summary=summary)

    def _check(self, schema: Schema | None) -> None:
        if schema is not None and "set" not in schema:
            raise GasserError(NO_SET)
        if len(self.sizes) < (2 if schema is None else 1):
            raise GasserError("A set needs two graphs or more to learn from, and one to embed: add some.")
        if schema is None and len(self.labels.class_names or ()) == 1:
            raise GasserError("All the labelled graphs have one class: give two or more, or set dataset.label=null.")
        limits.check_shape(int(self.sizes.sum()), edges=self.ends.shape[1])

    def _learned(self, known: np.ndarray | None) -> Schema:
        """The schema, as the `known` graphs or all of them decide. Nodes that are all alike get their degrees."""
        nodes = self.node_columns
        edges = self.edge_columns if self.ends.size else None
        if known is not None:
            is_known = np.isin(np.arange(len(self.sizes)), known).repeat(self.sizes)
            nodes = None if nodes is None else nodes.only(np.flatnonzero(is_known))
            edges = None if edges is None else edges.only(np.flatnonzero(is_known[self.ends[0]]))
        learned = {"nodes": nodes.learn() if nodes else {"width": 0}, "edges": edges.learn() if edges else {"width": 0}}
        alike = nodes is None or not learned["nodes"]["width"] or _is_constant(nodes.encode(learned["nodes"]))
        return {"features": "set", "set": learned | {"degrees": alike}, "keys": self.keys.stored()}

    def _features(self, bare: Graph, learned: Schema) -> "tuple[scipy.sparse.csr_array, list[int]]":
        """The nodes' columns, the sums of their edges' columns and degrees. Also those with more than 0 and 1."""
        n = bare.num_nodes
        blocks = [_encoded(self.node_columns, learned["nodes"], n, "nodes")]
        blocks.append(_encoded(self.edge_columns, learned["edges"], self.ends.shape[1], "edges"))
        if learned["degrees"]:
            blocks.append(_degree_columns(bare.edges.flatten().bincount(minlength=n).numpy()))
        measures = []
        start = 0
        for block in blocks:
            measures += (start + np.unique(block.indices[block.data != 1])).tolist()
            start += block.shape[1]
        if learned["edges"]["width"]:
            blocks[1] = (self._incidence(n) @ blocks[1]).astype(np.float32)
        features = scipy.sparse.hstack([block for block in blocks if block.shape[1]], "csr")
        if not np.isfinite(features.data).all():
            raise GasserError("Some features are NaN or infinite: fill them in or leave those columns out.")
        limits.check_shape(*features.shape)
        return features.sorted_indices(), measures

    def _incidence(self, n: int) -> "scipy.sparse.csr_array":
        """The (n, e) matrix that sums edges at their ends. A repeated edge counts once, and a self-loop never."""
        lower, higher = np.sort(self.ends, axis=0)
        _, edge, repeats = np.unique(lower * n + higher, return_inverse=True, return_counts=True)
        shares = np.tile((lower != higher) / repeats[edge], 2)
        return scipy.sparse.csr_array((shares, (self.ends.ravel(), np.tile(np.arange(len(edge)), 2))), (n, len(edge)))

    def _summary(self, learned: Schema) -> Schema:
        """Summarises one random node from each graph, since a graph's nodes are too alike to count one by one."""
        if self.node_columns is None or not learned["nodes"]["width"]:
            return {}
        nodes = self.sizes.cumsum() - 1 - np.random.default_rng(0).integers(self.sizes)
        return self.node_columns.only(nodes).summary(learned["nodes"])

    def _digests(self, bare: Graph, features: "scipy.sparse.csr_array") -> torch.Tensor:
        """A hash of each graph, whatever the order of its nodes, from three rounds of Weisfeiler-Lehman colouring."""
        adjacency = colours.adjacency_of(bare.edges, bare.num_nodes)
        node_colours = colours.row_colours(features)
        for _ in range(3):
            node_colours = colours.refined(node_colours, adjacency)
        return torch.from_numpy(colours.run_sums(node_colours, np.append(0, self.sizes.cumsum())).view(np.int64))


def _encoded(columns: Columns | None, learned: Schema, rows: int, owners: str) -> "scipy.sparse.csr_array":
    if not (rows and learned["width"]):
        return scipy.sparse.csr_array((rows, learned["width"]), dtype=np.float32)
    if columns is None:
        raise GasserError(f"The model was trained on graphs whose {owners} have labels or attributes: give them here.")
    return columns.encode(learned)


def _is_constant(rows: "scipy.sparse.csr_array") -> bool:
    return not np.ptp(colours.row_colours(rows))


def _degree_columns(degrees: np.ndarray) -> "scipy.sparse.csr_array":
    """The degree's bin, one-hot, and its logarithm."""
    n = len(degrees)
    bins = np.searchsorted(_DEGREE_BINS, degrees, side="right") - 1
    one_hot = scipy.sparse.csr_array((np.ones(n), bins, np.arange(n + 1)), (n, len(_DEGREE_BINS)))
    return scipy.sparse.hstack([one_hot, scipy.sparse.csr_array(np.log1p(degrees)[:, None])], "csr", np.float32)
