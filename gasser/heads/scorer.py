"""From embeddings to a task's scores: a normalisation, a head, and its calibration."""

import copy
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gasser.heads.base import Head

CHUNK_ROWS = 1 << 15


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Prepares embeddings for a head: selects a range of columns, subtracts `centre` and divides by `length`."""

    centre: Tensor  # (width,)
    length: float | None = 1.0  # None scales each row to length 1
    start: int = 0  # the first selected column; `centre` gives their number

    @classmethod
    def unchanged(cls, embeddings: Tensor) -> "Normalisation":
        return cls(embeddings.new_zeros(embeddings.shape[1]))

    @classmethod
    def centred(cls, embeddings: Tensor, unit_rows: bool, start: int = 0, end: int | None = None) -> "Normalisation":
        """Centres the columns `start:end`. Divides each row by its length if `unit_rows`, else by the rows' RMS length.

        The fixed scale lets the same weight decays suit any embeddings.
        """
        columns = embeddings[:, start:end]
        centre = columns.mean(0)
        if unit_rows:
            return cls(centre, length=None, start=start)
        squared_norms = torch.cat([(rows - centre).square().sum(1) for rows in columns.split(CHUNK_ROWS)])
        length = float(squared_norms.mean().sqrt())
        return cls(centre, length=max(length, 1e-30), start=start)

    def __call__(self, embeddings: Tensor, examples: Tensor | None = None) -> Tensor:
        """Normalises the rows of `examples`: nodes (k,), by default all of them, or node pairs (k, 2).

        A pair's row is the elementwise product of its two nodes' normalised rows.
        """
        columns = embeddings[:, self.start : self.start + len(self.centre)]
        if examples is None:
            return self._normalised(columns)
        if examples.dim() == 1:
            return self._normalised(columns.index_select(0, examples))
        first, second = (self._normalised(columns.index_select(0, nodes)) for nodes in examples.T)
        return first * second

    def _normalised(self, rows: Tensor) -> Tensor:
        rows = rows - self.centre
        return normalize(rows, eps=1e-30) if self.length is None else rows / self.length


@dataclass(frozen=True, eq=False)
class Scorer:
    """Computes `head.scores(normalisation(embeddings)) * gain + shift`."""

    normalisation: Normalisation
    head: Head
    # For classification, `gain` is the inverse temperature. For regression, the two undo the standardisation.
    gain: Tensor = field(default_factory=lambda: torch.ones(1))
    shift: Tensor = field(default_factory=lambda: torch.zeros(1))

    def __call__(self, embeddings: Tensor, examples: Tensor | None = None) -> Tensor:
        """Returns the scores (examples, outputs), by default of every node."""
        device = embeddings.device
        if examples is None:
            examples = torch.arange(len(embeddings), device=device)
        chunks = examples.to(device).split(CHUNK_ROWS)
        scores = torch.cat([self.head.scores(self.normalisation(embeddings, chunk)) for chunk in chunks])
        return scores * self.gain.to(device) + self.shift.to(device)

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        """The edge logit minus the non-edge logit, (len(queries), len(rows)).

        `queries` and `rows` are the normalised embeddings of the source nodes and of the candidate targets.
        """
        return self.head.pair_margins(queries, rows).mul_(float(self.gain))

    def calibrated(self, gain: Tensor, shift: Tensor) -> "Scorer":
        return replace(self, gain=gain.reshape(-1), shift=shift)

    def to(self, device: torch.device) -> "Scorer":
        head = copy.copy(self.head)
        head.move_to(device)
        normalisation = replace(self.normalisation, centre=self.normalisation.centre.to(device))
        return replace(self, normalisation=normalisation, head=head)
