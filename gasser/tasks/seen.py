"""The examples whose labels a stored head has seen, and which it would therefore predict too well."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.ids import id_digests

_COPY_BITS = 18  # the lowest bits of a graph's digest number the identical graphs of a set


@dataclass(frozen=True, eq=False)
class Seen:
    digests: Tensor  # (k,): see `_digests`
    signature: Tensor | None = None  # (k,): a number for each, by which the model knows its own graph
    scores: Tensor | None = None  # (k, outputs): from the heads that held them out
    offsets: Tensor | None = None  # (k, outputs): those heads' thresholds

    @classmethod
    def of(cls, graph: Graph, examples: Tensor) -> "Seen":
        return cls(_digests(graph)[examples])

    @classmethod
    def with_scores(cls, graph: Graph, examples: Tensor, signature: Tensor, scores: Tensor, offsets: Tensor) -> "Seen":
        """`signature`, `scores` and `offsets` have a row for each of the graph's examples."""
        return cls(_digests(graph)[examples], signature[examples], scores[examples], offsets[examples])

    @property
    def held_out(self) -> tuple[Tensor, Tensor]:
        assert self.scores is not None and self.offsets is not None
        return self.scores, self.offsets

    def among(self, graph: Graph) -> Tensor:
        """Whether each of the graph's examples was seen. In a set, every copy of a seen graph counts."""
        ignored_bits = 0 if graph.members is None else _COPY_BITS
        return torch.isin(_digests(graph) >> ignored_bits, self.digests >> ignored_bits)

    def found_in(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """The seen examples' indexes in `graph`, or None unless that is the graph trained on, in any order of rows."""
        if self.signature is None:
            return None
        digests, order = _digests(graph).sort()
        places = torch.searchsorted(digests, self.digests).clamp_max(len(digests) - 1)
        if not torch.equal(digests[places], self.digests):
            return None
        examples = order[places]
        tolerance = 1e-2 * float(self.signature.std(correction=0)) + 1e-5 * float(self.signature.abs().max())
        difference = float((signature[examples] - self.signature).abs().max())
        return None if difference > tolerance else examples


def _digests(graph: Graph) -> Tensor:
    """A node is known by its id. A set's graph is known by its content, since every set numbers its own afresh."""
    if graph.members is None or graph.members.digests is None:
        return torch.from_numpy(id_digests(graph.ids))
    copies: Counter[int] = Counter()
    digests = []
    for content in (graph.members.digests >> _COPY_BITS).tolist():
        digests.append((content << _COPY_BITS) + copies[content])
        copies[content] += 1
    return torch.tensor(digests)
