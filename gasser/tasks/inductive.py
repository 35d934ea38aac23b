"""The inductive protocol: a job learns from the graph without its test nodes, and then meets them as new ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from gasser.attacks.base import Attack
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.probes.base import Encoding, Fitted
from gasser.tasks.base import HeldOut, renumbered
from gasser.training.trainer import Trainer

# Given the known nodes, returns their subgraph and the whole graph: see `Dataset.load_inductive`.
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
class Known:
    """The nodes that training may see, and the splits that test the others."""

    nodes: Tensor  # sorted
    held_out: list[HeldOut]

    @classmethod
    def by_test_nodes(cls, graph: Graph, held_out: Sequence[HeldOut]) -> Iterator["Known"]:
        """Groups consecutive splits that test the same nodes, so that they share their pretraining."""

        def hidden(split: HeldOut) -> set[int]:
            nodes = set(split.test_nodes.tolist())
            if graph.splits:  # their test part may also have nodes without a label, which are not scored
                nodes.update(graph.splits[split.index].test.tolist())
            return nodes

        for test_nodes, splits in groupby(held_out, hidden):
            is_known = torch.ones(graph.num_examples, dtype=torch.bool)
            is_known[list(test_nodes)] = False
            yield cls(is_known.nonzero().squeeze(1), list(splits))

    @property
    def own_splits(self) -> list[HeldOut]:
        """The splits, numbered as in the subgraph of the known nodes. Their test parts are empty."""
        return [
            HeldOut(split.index, renumbered(split.supervision, self.nodes), split.test_nodes[:0], split.test_labels[:0])
            for split in self.held_out
        ]

    def extended(self, fits: Sequence[Fitted], whole: Graph, trainer: Trainer) -> list[Fitted]:
        """The fits, with a row for each node of `whole`. A known node keeps the row that validation saw."""
        encodings = {}
        for encoding in dict.fromkeys(fit.encoding for fit in fits):
            assert encoding.trained is not None
            embeddings = encoding.trained.embed_graph(whole, trainer.cache)
            embeddings = embeddings.index_copy(0, self.nodes.to(whole.device), encoding.embeddings)
            encodings[encoding] = Encoding(embeddings, encoding.trained, whole)
        return [fit.extended(encodings[fit.encoding], self.nodes.to(whole.device)) for fit in fits]
