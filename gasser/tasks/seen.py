"""The examples whose labels a stored head has seen, and which it would therefore predict too well."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.ids import id_digests


@dataclass(frozen=True, eq=False)
class Seen:
    digests: Tensor  # (k,): of what they are known by
    signature: Tensor | None = None  # (k,): the head's first score for each, by which it knows its own graph
    scores: Tensor | None = None  # (k, outputs): from the heads that held them out

    @classmethod
    def of(
        cls, graph: Graph, examples: Tensor, by_the_head: Tensor | None = None, scores: Tensor | None = None
    ) -> "Seen":
        signature = None if by_the_head is None else by_the_head[:, 0].clone()
        return cls(_digests(graph)[examples], signature, scores)

    def among(self, graph: Graph) -> Tensor:
        return torch.isin(_digests(graph), self.digests)

    def held_out(self, scores: Tensor, graph: Graph) -> Tensor:
        """The head's `scores`, or on the graph that it was trained on, in any order of rows, the held-out ones."""
        if self.signature is None or self.scores is None:
            return scores
        digests, order = _digests(graph).sort()
        places = torch.searchsorted(digests, self.digests).clamp_max(len(digests) - 1)
        if not torch.equal(digests[places], self.digests):
            return scores
        nodes = order[places]
        rounding = 1e-2 * float(self.signature.std(correction=0)) + 1e-5 * float(self.signature.abs().max())
        if float((scores[nodes, 0] - self.signature).abs().max()) > rounding:
            return scores
        return scores.index_copy(0, nodes, self.scores)


def _digests(graph: Graph) -> Tensor:
    """A node is known by its id. A set's graph is known by its content, since every set numbers its own afresh."""
    if graph.members is None or graph.members.digests is None:
        return torch.from_numpy(id_digests(graph.ids))
    copies: Counter[int] = Counter()
    names = []
    for content in graph.members.digests.tolist():
        copies[content] += 1
        names.append(f"{content} {copies[content]}")
    return torch.from_numpy(id_digests(names))
