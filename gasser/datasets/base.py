"""What every dataset provides."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from gasser import checks
from gasser.datasets.splits import completed, folded_splits, strata, stratified_split, usable, with_few_labels
from gasser.errors import GasserError
from gasser.features.in_and_out import activity_of
from gasser.graph import Graph, Split
from gasser.reading.shift import summarise
from gasser.support import scaling
from gasser.support.component import Component
from gasser.support.logs import hushed
from gasser.support.seeds import numpy_stream

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Dataset(Component, ABC):
    """A subclass implements `read`. `root` is the folder for downloads and caches.

    Args:
        splits: The indexes of the splits to score; all by default.
        normalize: How to scale the features: `auto`, `none`, `rows`, `lengths` or `columns`.
        train_share, val_share: Of a drawn split.
        train_per_class: Keeps this many of each class's train nodes.
        folds: Cross-validates a graph that has no split of its own.
        directed: Whether the order of an edge's ends means anything. By default, where there is a directed cycle.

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
        return self._prepared(self.read(root))

    def load_inductive(self, root: Path, known: Tensor) -> tuple[Graph, Graph]:
        """The graph of the `known` nodes, as if there were no others, and the whole graph treated in the same way."""
        with hushed(logging.ERROR):  # `load` has logged the same notes already
            whole = self.read_knowing(root, known)
            part = self._prepared(whole.subgraph(known))
        return part, replace(whole, stated_directed=part.directed).scaled(part.scaling)

    def read_knowing(self, root: Path, known: Tensor) -> Graph:
        """As `read`, with the encoding of any table's columns learnt from the `known` nodes alone."""
        return self.read(root).learnt_from(known)

    def _prepared(self, graph: Graph) -> Graph:
        """Settles whether the edges have directions, and scales the features and the weights."""
        if self.directed is not None:
            graph = replace(graph, stated_directed=self.directed)
        graph = replace(graph, users_directed=graph.stated_directed)
        if not graph.directions.all():
            graph = replace(graph, stated_directed=graph.directed)  # so that no later edit of the edges changes it
            meaning = "a direction" if graph.directed else "nothing"
            log.info("The order of an edge's ends counts as %s; dataset.directed sets that.", meaning)
        fitted = scaling.Scaling.fit(self.normalize, graph.features, graph.schema)
        if self.normalize == "auto":
            log.info("The features are scaled by %s; dataset.normalize sets that.", fitted.kind)
        fitted = replace(fitted, weight_unit=scaling.typical_weight(graph.weights), activity=activity_of(graph))
        if fitted.activity is not None:
            message = "The edges' repeats and columns give each node %d features; dataset.edge_features sets that."
            log.info(message, len(fitted.activity_names))
        return replace(graph, summary=graph.summary | summarise(graph, fitted)).scaled(fitted)

    def draw_split(self, labels: np.ndarray, rng: np.random.Generator) -> Split:
        return stratified_split(labels, self.train_share, self.val_share, rng)

    def fixed_split(self, graph: Graph) -> str | None:
        """Why `train_share` and `val_share` do not decide this graph's split, if they do not."""
        if graph.summary.get("split") == "scaffold":
            return "the molecules are split by scaffold, unless dataset.scaffolds=false"
        if graph.splits:
            return "this graph comes with its own split"
        return f"dataset.folds divides the {graph.noun}s" if self.folds else None

    def scored_splits(self, graph: Graph, seed: int, cross_validate: bool = True) -> dict[int, Split]:
        """The splits to score, by index: the graph's own, or else drawn from the seed. Without labels, none."""
        labels = strata(graph)
        if labels is None:
            return {}
        splits = graph.splits
        rng = numpy_stream(seed, "split")
        if not splits and self.folds and cross_validate:
            splits = folded_splits(labels.numpy(), self.folds, rng)
        elif not splits:
            splits = (self.draw_split(labels.numpy(), rng),)
        chosen = range(len(splits)) if self.splits is None else self.splits
        if max(chosen) >= len(splits):
            raise GasserError(
                f"dataset.splits={list(chosen)} is out of range: this graph's last split is {len(splits) - 1}."
            )
        scored = {}
        for index in chosen:
            split = splits[index]
            if graph.splits:
                split = completed(split, labels.numpy(), numpy_stream(seed, f"missing parts {index}"))
            scored[index] = usable(split, graph, index)
        if self.train_per_class is not None:
            for index, split in scored.items():
                scored[index] = with_few_labels(split, graph, self.train_per_class, numpy_stream(seed, f"few {index}"))
        return scored
