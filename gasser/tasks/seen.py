"""The examples whose labels a stored head has seen, and which it would therefore predict too well."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.ids import id_digests

_COPY_BITS = 18  # the lowest of a graph's digest, which count the copies before it


@dataclass(frozen=True, eq=False)
class Seen:
    digests: Tensor  # (k,): of what they are known by
    signature: Tensor | None = None  # (k,): a number for each, by which the model knows its own graph
    scores: Tensor | None = None  # (k, outputs): from the heads that held them out
    offsets: Tensor | None = None  # (k, outputs): those heads' thresholds

    @classmethod
    def of(cls, graph: Graph, examples: Tensor, *known: Tensor) -> "Seen":
        """`known` are the signature, the scores and the offsets of all the graph's examples, if any."""
        return cls(*(values[examples] for values in (_digests(graph), *known)))

    @property
    def held_out(self) -> tuple[Tensor, Tensor]:
        assert self.scores is not None and self.offsets is not None
        return self.scores, self.offsets

    def among(self, graph: Graph) -> Tensor:
        """In a set, every copy of a seen graph counts."""
        ignored_bits = 0 if graph.members is None else _COPY_BITS
        return torch.isin(_digests(graph) >> ignored_bits, self.digests >> ignored_bits)

    def found_in(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """Its examples' places, if this is the graph that it was trained on, in any order of rows."""
        if self.signature is None:
            return None
        digests, order = _digests(graph).sort()
        places = torch.searchsorted(digests, self.digests).clamp_max(len(digests) - 1)
        if not torch.equal(digests[places], self.digests):
            return None
        examples = order[places]
        rounding = 1e-2 * float(self.signature.std(correction=0)) + 1e-5 * float(self.signature.abs().max())
        return None if float((signature[examples] - self.signature).abs().max()) > rounding else examples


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
