"""From embeddings to a task's scores: a normalisation, a head, and its calibration."""

import copy
from dataclasses import dataclass, field, replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.heads.base import Head

ROWS_AT_ONCE = 1 << 15


@dataclass(frozen=True, eq=False)
class Normalisation:
    """How embeddings become a head's rows: some columns, less `centre`, over `length` or else each row's own."""

    centre: Tensor  # (width,)
    length: float | None = 1.0
    start: int = 0  # the first column

    @classmethod
    def unchanged(cls, embeddings: Tensor) -> "Normalisation":
        return cls(embeddings.new_zeros(embeddings.shape[1]))

    @classmethod
    def centred(cls, embeddings: Tensor, unit_rows: bool, start: int = 0, end: int | None = None) -> "Normalisation":
        """Rows of length 1, or scaled as a whole to that length, so that one list of weight decays fits all."""
        columns = embeddings[:, start:end]
        centre = columns.mean(0)
        if unit_rows:
            return cls(centre, None, start)
        squares = torch.cat([(rows - centre).square().sum(1) for rows in columns.split(ROWS_AT_ONCE)])
        length = float(squares.mean().sqrt())
        return cls(centre, max(length, 1e-30), start)

    def __call__(self, embeddings: Tensor, examples: Tensor | None = None) -> Tensor:
        """A row for each node, or for each of `examples`: the product of the rows of its one node or two."""
        columns = embeddings[:, self.start : self.start + len(self.centre)]
        if examples is None:
            return self._normalised(columns)
        ends = examples.reshape(len(examples), -1).T
        return reduce(torch.mul, [self._normalised(columns.index_select(0, nodes)) for nodes in ends])

    def _normalised(self, rows: Tensor) -> Tensor:
        rows = rows - self.centre
        return normalize(rows, eps=1e-30) if self.length is None else rows / self.length


@dataclass(frozen=True, eq=False)
class Scorer:
    normalisation: Normalisation
    head: Head
    # The head's scores are multiplied by `gain` and moved by `shift`: a temperature, or back to the labels' unit.
    gain: Tensor = field(default_factory=lambda: torch.ones(1))
    shift: Tensor = field(default_factory=lambda: torch.zeros(1))

    def __call__(self, embeddings: Tensor, examples: Tensor | None = None) -> Tensor:
        """(examples, outputs), for every node by default."""
        device = embeddings.device
        if examples is None:
            examples = torch.arange(len(embeddings), device=device)
        parts = examples.to(device).split(ROWS_AT_ONCE)
        scores = torch.cat([self.head.scores(self.normalisation(embeddings, part)) for part in parts])
        return scores * self.gain.to(device) + self.shift.to(device)

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        """The head's, calibrated, for rows that are normalised already."""
        return self.head.pair_margins(queries, rows).mul_(float(self.gain))

    def calibrated(self, gain: Tensor, shift: Tensor) -> "Scorer":
        return replace(self, gain=gain.reshape(-1), shift=shift)

    def to(self, device: torch.device) -> "Scorer":
        head = copy.copy(self.head)
        head.move_to(device)
        normalisation = replace(self.normalisation, centre=self.normalisation.centre.to(device))
        return replace(self, normalisation=normalisation, head=head)
