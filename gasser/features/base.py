"""The interface of a block, which computes feature columns for each example, and its inputs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor, nn

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.state import Stateful
from gasser.view import View

# `views(i)` is the augmentation's view i (0 or 1) in its inference form, which is usually the graph itself.
InferenceViews = Callable[[int], View]
DrawViews = Callable[[], Sequence[View]]  # samples augmented views

LARGE_GRAPH_NODES = 250_000  # on a graph with more nodes than this, blocks use cheaper settings


class Inputs:
    """What blocks are computed from: a graph without labels, and each other's columns."""

    def __init__(
        self, views: InferenceViews, blocks: Mapping[str, "Block"], draw_views: DrawViews | None = None
    ) -> None:
        self.views = cache(views)
        self.blocks = blocks
        self.draw_views = draw_views  # set only during `fit`, in a job with an augmentation
        self.labels: Tensor | None = None  # the labels that `with_labels` adds
        self._cached_columns: dict[str, Tensor] = {}

    @property
    def view(self) -> View:
        """The first encoder's input."""
        return self.views(0)

    @property
    def graph(self) -> Graph:
        return self.view.graph

    def with_labels(self, labels: Tensor) -> "Inputs":
        """A copy for the blocks that use labels. `labels` is (n, outputs), with classes one-hot and NaN for unknown."""
        inputs = copy.copy(self)
        inputs.labels = labels
        return inputs

    def columns(self, name: str) -> Tensor:
        """Computes the named block's columns. They are cached only if another block reads them."""
        if name in self._cached_columns:
            return self._cached_columns[name]
        columns = self.blocks[name].transform(self)
        if any(name in block.reads for block in self.blocks.values()):
            self._cached_columns[name] = columns
        return columns

    def checked_columns(self, name: str) -> Tensor:
        """Like `columns`, but raises unless there is one row of finite numbers for each example."""
        columns = self.columns(name)
        has_row_per_example = columns.dim() == 2 and len(columns) == self.graph.num_examples
        if not has_row_per_example or not columns.sum().isfinite():  # any NaN or infinity shows in the sum
            raise GasserError(f"The block {name!r} must give a row of finite numbers for each {self.graph.noun}.")
        return columns


class Block(Stateful, ABC):
    """Computes feature columns for each node. `fit` sets tensor attributes, which a model stores under their names.

    >>> class Degree(Block):
    ...     def transform(self, inputs):
    ...         return inputs.graph.degrees[:, None]
    """

    reads: Sequence[str] = ()  # the names of the earlier blocks whose columns it takes
    learns = True  # False if `fit` does nothing, so that a job need not cache the result
    reads_features = True  # whether its columns depend on `inputs.graph.features`
    uses_labels = False  # whether it reads `inputs.labels`. Such a block feeds heads, but never the embeddings.

    def applies_to(self, graph: Graph) -> bool:
        """Whether the block suits the graph. If not, it is left out, and `auto` also drops the blocks that read it."""
        return True

    def is_transductive(self, inputs: Inputs) -> bool:
        """Whether its columns are specific to this graph, as a spectral embedding is, and do not transfer."""
        if self.reads:
            return any(inputs.blocks[name].is_transductive(inputs) for name in self.reads)
        # A featureless graph is given structural features, which are specific to its edges.
        return self.reads_features and inputs.graph.is_featureless

    def title(self, graph: Graph, name: str) -> str:
        """What the log and the report call the block. `name` is its key in the list of blocks."""
        return name

    def fit(self, inputs: Inputs) -> None:
        """Learns from the graph that the job trains on."""

    @abstractmethod
    def transform(self, inputs: Inputs) -> Tensor:
        """(n, width), for any graph with the same features."""

    def rms_norm(self, inputs: Inputs, name: str) -> Tensor:
        """The root-mean-square norm of its centred rows on the training graph.

        `method=auto` divides each block by this norm, so that blocks are on one scale when they are concatenated.
        A subclass may return a fixed approximation instead, to avoid computing its columns.
        """
        return inputs.columns(name).var(0, correction=0).sum().sqrt()

    def trainable_modules(self) -> nn.Module | None:
        """The weights that fine-tuning may change."""
        return None


def max_block_width(graph: Graph) -> int:
    """The number of columns to which a block is truncated when it is concatenated with many others."""
    return 32 if graph.num_nodes > LARGE_GRAPH_NODES else 128


def quantile_indices(size: int, count: int, device: torch.device) -> Tensor:
    """`count` evenly spaced indices into `size` sorted values, from the first to the last."""
    return torch.linspace(0, size - 1, count, device=device).long().clamp_max(size - 1)  # float32 may round up
