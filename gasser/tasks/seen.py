"""Records examples of the training graph in a stored model, so that the model can recognise them later.

An example is "seen" if the stored head was trained on its label, so a new prediction for it would be optimistic. After
a refit or cross-validation, the job's test examples count as seen too.

A "signature" is one number for each example, which changes if its features or its neighbourhood change. If the model is
one head, the signature is column 0 of the head's scores. If the model blends several heads, it is a checksum of their
input columns. A graph whose signature matches the stored signature is taken to be the training graph.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.support.ids import id_digests

# In a set of graphs, a digest's high bits hold the graph's content hash. Its low bits count the identical graphs before
# it, so that duplicates get different digests.
_COPY_BITS = 18
# A signature matches the stored signature s if no entry differs by more than 1e-2 * std(s) + 1e-5 * max(abs(s)).
_STD_TOLERANCE = 1e-2
_MAGNITUDE_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class StoredExamples:
    digests: Tensor  # (k,): a hash of each node's id, or of each graph's content
    signature: Tensor | None = None  # (k,)
    scores: Tensor | None = None  # (k, outputs): out-of-fold for test examples, in-sample for train and val ones
    offsets: Tensor | None = None  # (k, outputs): tuned thresholds, added to `scores` before a class is chosen

    @classmethod
    def of(cls, graph: Graph, examples: Tensor) -> Self:
        return cls(_digests(graph)[examples])

    @classmethod
    def with_scores(cls, graph: Graph, examples: Tensor, signature: Tensor, scores: Tensor, offsets: Tensor) -> Self:
        """`signature`, `scores` and `offsets` have a row for each of the graph's examples."""
        return cls(_digests(graph)[examples], signature[examples], scores[examples], offsets[examples])

    @property
    def scores_and_offsets(self) -> tuple[Tensor, Tensor]:
        assert self.scores is not None and self.offsets is not None
        return self.scores, self.offsets

    def is_seen(self, graph: Graph) -> Tensor:
        """Whether each of the graph's examples is recorded here. A copy of a recorded graph counts too."""
        ignored_bits = 0 if graph.members is None else _COPY_BITS
        return torch.isin(_digests(graph) >> ignored_bits, self.digests >> ignored_bits)

    def indices_in(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """The recorded examples' indices in `graph`, or None if `graph` is not the training graph.

        The training graph may have its rows in any order. It is recognised by having all the recorded examples, with a
        `signature` that matches their stored signature.
        """
        if self.signature is None:
            return None
        digests, order = _digests(graph).sort()
        positions = torch.searchsorted(digests, self.digests).clamp_max(len(digests) - 1)
        if not torch.equal(digests[positions], self.digests):
            return None
        examples = order[positions]
        tolerance = _STD_TOLERANCE * float(self.signature.std(correction=0))
        tolerance += _MAGNITUDE_TOLERANCE * float(self.signature.abs().max())
        difference = float((signature[examples] - self.signature).abs().max())
        return None if difference > tolerance else examples


def _digests(graph: Graph) -> Tensor:
    """Hashes each node's id. In a set of graphs it uses each graph's content, since ids there are just row numbers."""
    if graph.members is None or graph.members.digests is None:
        return torch.from_numpy(id_digests(graph.ids))
    num_copies: Counter[int] = Counter()
    digests = []
    for content_hash in (graph.members.digests >> _COPY_BITS).tolist():
        digests.append((content_hash << _COPY_BITS) + num_copies[content_hash])
        num_copies[content_hash] += 1
    return torch.tensor(digests)
