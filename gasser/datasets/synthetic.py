"""A generated graph, so that the first run needs no network."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gasser import checks
from gasser.datasets.base import Dataset
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support import memory
from gasser.support.runtime import CPU
from gasser.support.sampling import Integers, PairSpace
from gasser.support.seeds import numpy_stream
from gasser.support.sparse import Layout, SparseMatrix

_WORDS_PER_NODE = 20
_BYTES_PER_ENTRY = 50  # the approximate peak memory for each edge end and each word


@dataclass(kw_only=True)
class Synthetic(Dataset):
    """A random graph with classes of equal size, and exactly the requested mean degree and edge homophily.

    A node's features are a bag of words. Each word comes from its class's topic with probability `signal`, and from
    the whole vocabulary otherwise.
    """

    num_nodes: int = 2000
    degree: float = 6
    homophily: float = 0.8
    num_classes: int = 5
    num_features: int = 1000
    signal: float = 0.15
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("num_classes", self.num_classes, 2)
        checks.whole("num_nodes", self.num_nodes, 3 * self.num_classes)
        checks.whole("num_features", self.num_features, self.num_classes)
        checks.number("degree", self.degree, 0, self.num_nodes - 1)
        checks.number("homophily", self.homophily, 0, 1)
        checks.number("signal", self.signal, 0, 1)
        checks.whole("seed", self.seed, 0)

    def files(self, root: Path) -> list[Path]:
        return []

    def read(self, root: Path) -> Graph:
        needed_bytes = self.num_nodes * _BYTES_PER_ENTRY * (self.degree + _WORDS_PER_NODE)
        memory.require(needed_bytes, CPU, "Generating this graph", "Lower dataset.num_nodes or dataset.degree")
        rng = numpy_stream(self.seed, "synthetic")
        sorted_labels = np.arange(self.num_nodes) * self.num_classes // self.num_nodes
        # Shuffle the nodes, so that a node's index does not reveal its class.
        permutation = rng.permutation(self.num_nodes)
        unshuffled_edges = self._edges(sorted_labels, rng)
        edges = torch.from_numpy(permutation[unshuffled_edges])
        inverse_permutation = np.argsort(permutation)
        labels = sorted_labels[inverse_permutation]
        graph = Graph.build(self._features(labels, rng), edges, labels=torch.from_numpy(labels))
        return replace(graph, directions=torch.ones_like(graph.directions))  # Every edge goes both ways.

    def _edges(self, sorted_labels: Integers, rng: np.random.Generator) -> Integers:
        num_edges = round(self.num_nodes * self.degree / 2)
        num_within = round(num_edges * self.homophily)
        within = PairSpace.within_classes(sorted_labels)
        across = PairSpace.across_classes(sorted_labels)
        if num_within > within.size or num_edges - num_within > across.size:
            raise GasserError(
                f"{self.num_nodes} nodes have too few pairs for dataset.degree={self.degree} at "
                f"dataset.homophily={self.homophily}. Lower the degree or raise dataset.num_nodes."
            )
        return np.concatenate([within.sample(num_within, rng), across.sample(num_edges - num_within, rng)], axis=1)

    def _features(self, labels: Integers, rng: np.random.Generator) -> SparseMatrix:
        n, d = self.num_nodes, self.num_features
        shape = (n, _WORDS_PER_NODE)
        topic_size = max(1, d // (4 * self.num_classes))  # The topics cover a quarter of the vocabulary.
        topic_words = labels[:, None] * topic_size + rng.integers(topic_size, size=shape)
        words = np.where(rng.random(shape) < self.signal, topic_words, rng.integers(d, size=shape))
        words.sort(1)
        is_first_occurrence = np.diff(words, prepend=-1) > 0  # A word that is drawn twice counts once.
        rows = torch.from_numpy(np.repeat(np.arange(n), is_first_occurrence.sum(1)))
        columns = torch.from_numpy(words[is_first_occurrence])
        return SparseMatrix(Layout(rows, columns, (n, d)), torch.ones_like(rows, dtype=torch.float32))
