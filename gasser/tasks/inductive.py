"""The inductive protocol: train on the graph without its test nodes, and evaluate on the full graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from gasser.attacks.base import Attack
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.probes.base import BaseFit, Encoding
from gasser.tasks.base import HeldOut, to_subgraph_indices
from gasser.training.trainer import Trainer

# Takes the nodes that training may see, and returns their subgraph and the full graph: see `Dataset.load_inductive`.
InductiveLoader = Callable[[Tensor], tuple[Graph, Graph]]


def check_inductive(held_out: Sequence[HeldOut], attack: Attack, trainer: Trainer) -> None:
    if not held_out:
        raise GasserError(
            "task.inductive=true hides the test nodes, and a graph without labels has none: name the labels with "
            "dataset.label, or set task.inductive=false."
        )
    if attack.stage == "pretrain":
        raise GasserError(
            "attack.stage=pretrain would let the test nodes steer the edges that training sees: use "
            "attack.stage=downstream, or set task.inductive=false."
        )
    if trainer.runtime.ranks.size > 1:
        raise GasserError("task.inductive=true runs in one process: leave out torchrun, or set task.inductive=false.")


@dataclass(frozen=True, eq=False)
class InductiveSplits:
    """Splits that share their test nodes, and the remaining nodes, which training may see."""

    nodes: Tensor  # the visible nodes, sorted
    held_out: list[HeldOut]

    @classmethod
    def by_test_nodes(cls, graph: Graph, held_out: Sequence[HeldOut]) -> Iterator["InductiveSplits"]:
        """Groups consecutive splits that test the same nodes, so that they share their pretraining."""

        def hidden_nodes(split: HeldOut) -> set[int]:
            nodes = set(split.test_nodes.tolist())
            if graph.splits:  # a dataset's own test set may also hold unlabelled nodes, which must be hidden too
                nodes.update(graph.splits[split.index].test.tolist())
            return nodes

        for test_nodes, splits in groupby(held_out, hidden_nodes):
            is_visible = torch.ones(graph.num_examples, dtype=torch.bool)
            is_visible[list(test_nodes)] = False
            yield cls(is_visible.nonzero().squeeze(1), list(splits))

    @property
    def subgraph_splits(self) -> list[HeldOut]:
        """The splits, numbered as in the subgraph of the visible nodes. Their test parts are empty."""
        splits = []
        for split in self.held_out:
            supervision = to_subgraph_indices(split.supervision, self.nodes)
            no_nodes, no_labels = split.test_nodes[:0], split.test_labels[:0]
            splits.append(HeldOut(split.index, supervision, no_nodes, no_labels))
        return splits

    def extend_to_full_graph(self, fits: Sequence[BaseFit], full_graph: Graph, trainer: Trainer) -> list[BaseFit]:
        """Moves the fits to `full_graph`. The visible nodes keep the embeddings that they had in the subgraph."""
        distinct_encodings = dict.fromkeys(fit.encoding for fit in fits)
        encodings = {}
        for encoding in distinct_encodings:
            assert encoding.trained is not None
            embeddings = encoding.trained.embed_graph(full_graph, trainer.cache)
            embeddings = embeddings.index_copy(0, self.nodes.to(full_graph.device), encoding.embeddings)
            encodings[encoding] = Encoding(embeddings, encoding.trained, full_graph)
        return [fit.on_larger_graph(encodings[fit.encoding], self.nodes.to(full_graph.device)) for fit in fits]
