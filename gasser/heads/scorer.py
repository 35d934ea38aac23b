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
    """Turns embeddings into a head's rows: takes a range of columns, subtracts `centre` and divides by `length`."""

    centre: Tensor  # (width,)
    length: float | None = 1.0  # None scales each row to length 1
    start: int = 0  # the first column

    @classmethod
    def unchanged(cls, embeddings: Tensor) -> "Normalisation":
        return cls(embeddings.new_zeros(embeddings.shape[1]))

    @classmethod
    def centred(cls, embeddings: Tensor, unit_rows: bool, start: int = 0, end: int | None = None) -> "Normalisation":
        """Scales each row to length 1, or all rows to an RMS length of 1, so that one list of weight decays serves."""
        columns = embeddings[:, start:end]
        centre = columns.mean(0)
        if unit_rows:
            return cls(centre, None, start)
        squares = torch.cat([(rows - centre).square().sum(1) for rows in columns.split(ROWS_AT_ONCE)])
        length = float(squares.mean().sqrt())
        return cls(centre, max(length, 1e-30), start)

    def __call__(self, embeddings: Tensor, examples: Tensor | None = None) -> Tensor:
        """A row for each of `examples`, by default all nodes. A pair's row is the product of its two nodes' rows."""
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
    # Calibration is scores * gain + shift. It applies a temperature to logits, or puts numbers in the labels' unit.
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
        """`Head.pair_margins` times the gain. The rows must be normalised already."""
        return self.head.pair_margins(queries, rows).mul_(float(self.gain))

    def calibrated(self, gain: Tensor, shift: Tensor) -> "Scorer":
        return replace(self, gain=gain.reshape(-1), shift=shift)

    def to(self, device: torch.device) -> "Scorer":
        head = copy.copy(self.head)
        head.move_to(device)
        normalisation = replace(self.normalisation, centre=self.normalisation.centre.to(device))
        return replace(self, normalisation=normalisation, head=head)
