"""The base class of datasets, which loads a graph, scales its features and chooses its splits."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from gasser import checks
from gasser.datasets.splits import (
    fill_missing_parts,
    k_fold_splits,
    stratification_labels,
    stratified_split,
    subsample_train,
    validate_split,
)
from gasser.errors import GasserError
from gasser.features.edge_aggregation import fit_edge_aggregation
from gasser.graph import Graph, Split
from gasser.reading.shift import summarise
from gasser.support import scaling
from gasser.support.component import Component
from gasser.support.logs import suppress_logs
from gasser.support.seeds import numpy_stream

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Dataset(Component, ABC):
    """A subclass implements `read`. `root` is the folder for downloads and caches.

    Args:
        splits: The indices of the splits to score; all by default.
        normalize: How to scale the features: `auto`, `none`, `rows` (L1), `lengths` (L2) or `columns` (z-scores).
        train_share, val_share: The fractions of each class for training and validation in a random split.
        train_per_class: Keeps this many of each class's train nodes.
        folds: The number of cross-validation folds, for a graph that has no split of its own.
        directed: Whether the edges are directed. By default it is inferred from their cycles and order.

    >>> class Path3(Dataset):
    ...     def read(self, root):
    ...         return Graph.build(torch.eye(3), torch.tensor([[0, 1], [1, 2]]))
    """

    splits: Sequence[int] | None = None
    normalize: str = "none"
    train_share: float = 0.1
    val_share: float = 0.1
    train_per_class: int | None = None
    folds: int | None = None
    directed: bool | None = None

    def __post_init__(self) -> None:
        if self.splits is not None:
            checks.indexes("splits", self.splits)
        if self.train_per_class is not None:
            checks.whole("train_per_class", self.train_per_class)
        if self.folds is not None:
            checks.whole("folds", self.folds, 3, 100)
        if self.directed is not None:
            checks.flag("directed", self.directed)
        checks.choice("normalize", self.normalize, scaling.KINDS)
        checks.positive("train_share", self.train_share)
        checks.positive("val_share", self.val_share)
        if self.train_share + self.val_share >= 1:
            raise checks.refuse("train_share", self.train_share, "a share that leaves nodes for the test")

    @abstractmethod
    def read(self, root: Path) -> Graph:
        """The graph with its features as stored. It must not depend on the job's seed."""

    def files(self, root: Path) -> list[Path] | None:
        """All the files that `read` depends on, which lets a sweep skip a job without loading the graph.

        None means that they are not known, and the graph is always loaded.
        """
        return None

    def load(self, root: Path) -> Graph:
        return self._preprocess(self.read(root))

    def load_inductive(self, root: Path, train_nodes: Tensor) -> tuple[Graph, Graph]:
        """Returns the subgraph of the `train_nodes` and the full graph, both preprocessed from that subgraph alone."""
        with suppress_logs(logging.ERROR):  # `load` has already logged the same messages.
            full_graph = self.read_inductive(root, train_nodes)
            subgraph = self._preprocess(full_graph.subgraph(train_nodes))
        full_graph = replace(full_graph, resolved_directed=subgraph.directed)
        return subgraph, full_graph.scaled(subgraph.scaling)

    def read_inductive(self, root: Path, train_nodes: Tensor) -> Graph:
        """Like `read`, but fits the encoding of any table's columns on the `train_nodes` only."""
        return self.read(root).with_encoding_fitted_on(train_nodes)

    def _preprocess(self, graph: Graph) -> Graph:
        graph = self._resolve_direction(graph)
        fitted_scaling = self._fit_scaling(graph)
        graph = replace(graph, summary=graph.summary | summarise(graph, fitted_scaling))
        return graph.scaled(fitted_scaling)

    def _resolve_direction(self, graph: Graph) -> Graph:
        # A graph from `gasser.read` carries the `directed` argument of that call.
        user_directed = graph.user_directed if self.directed is None else self.directed
        graph = graph.with_resolved_direction(user_directed)
        if not graph.is_symmetric:
            treatment = "directed" if graph.directed else "undirected"
            log.info("The edges are treated as %s; dataset.directed sets that.", treatment)
        return graph

    def _fit_scaling(self, graph: Graph) -> scaling.Scaling:
        """Fits the scaling of the features and edge weights, and the aggregation of edge data into node features."""
        fitted = scaling.Scaling.fit(self.normalize, graph.features, graph.schema)
        if self.normalize == "auto":
            log.info("The features are scaled by %s; dataset.normalize sets that.", fitted.kind)
        fitted = replace(
            fitted, weight_unit=scaling.typical_weight(graph.weights), edge_aggregation=fit_edge_aggregation(graph)
        )
        if fitted.edge_aggregation is not None:
            message = "The edges' repeats and columns give each node %d features; dataset.edge_features sets that."
            log.info(message, len(fitted.aggregate_names))
        return fitted

    def draw_split(self, labels: np.ndarray, rng: np.random.Generator) -> Split:
        return stratified_split(labels, self.train_share, self.val_share, rng)

    def why_split_is_fixed(self, graph: Graph) -> str | None:
        """The reason why `train_share` and `val_share` have no effect on this graph, or None if they apply."""
        if graph.summary.get("split") == "scaffold":
            return "the molecules are split by scaffold, unless dataset.scaffolds=false"
        if graph.splits:
            return "this graph comes with its own split"
        return f"dataset.folds divides the {graph.noun}s" if self.folds else None

    def scored_splits(self, graph: Graph, seed: int, cross_validate: bool = True) -> dict[int, Split]:
        """Maps each split's index to the split: the graph's own, or one drawn from `seed`. Empty without labels."""
        labels = stratification_labels(graph)
        if labels is None:
            return {}
        rng = numpy_stream(seed, "split")
        if graph.splits:
            splits = graph.splits
        elif self.folds and cross_validate:
            splits = k_fold_splits(labels.numpy(), self.folds, rng)
        else:
            splits = (self.draw_split(labels.numpy(), rng),)
        indices = range(len(splits)) if self.splits is None else self.splits
        if max(indices) >= len(splits):
            raise GasserError(
                f"dataset.splits={list(indices)} is out of range: this graph's last split is {len(splits) - 1}."
            )
        scored = {}
        for index in indices:
            split = splits[index]
            if graph.splits:
                split = fill_missing_parts(split, labels.numpy(), numpy_stream(seed, f"missing parts {index}"))
            scored[index] = validate_split(split, graph, index)
        if self.train_per_class is not None:
            for index, split in scored.items():
                few_shot_rng = numpy_stream(seed, f"few {index}")  # renaming the stream would change the draws
                scored[index] = subsample_train(split, graph, self.train_per_class, few_shot_rng)
        return scored
