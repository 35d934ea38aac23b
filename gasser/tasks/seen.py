"""The nodes whose labels a stored head has seen, and which it would therefore predict too well."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gasser.support.ids import id_digests


@dataclass(frozen=True, eq=False)
class Seen:
    digests: Tensor  # (k,): of their ids
    signature: Tensor | None = None  # (k,): the head's first score for each, by which it knows its own graph
    scores: Tensor | None = None  # (k, outputs): from the heads that held them out

    @classmethod
    def of(cls, ids: Sequence[str], by_the_head: Tensor | None = None, scores: Tensor | None = None) -> "Seen":
        signature = None if by_the_head is None else by_the_head[:, 0].clone()
        return cls(torch.from_numpy(id_digests(ids)), signature, scores)

    def among(self, ids: Sequence[str]) -> Tensor:
        return torch.from_numpy(np.isin(id_digests(ids), self.digests.numpy()))

    def held_out(self, scores: Tensor, ids: Sequence[str]) -> Tensor:
        """The head's `scores`, or on the graph that it was trained on, in any order of rows, the held-out ones."""
        if self.signature is None or self.scores is None:
            return scores
        digests, order = torch.from_numpy(id_digests(ids)).sort()
        places = torch.searchsorted(digests, self.digests).clamp_max(len(digests) - 1)
        if not torch.equal(digests[places], self.digests):
            return scores
        nodes = order[places]
        rounding = 1e-2 * float(self.signature.std(correction=0)) + 1e-5 * float(self.signature.abs().max())
        if float((scores[nodes, 0] - self.signature).abs().max()) > rounding:
            return scores
        return scores.index_copy(0, nodes, self.scores)
