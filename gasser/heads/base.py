"""What every head provides."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.support.state import Stateful


class Head(Stateful, ABC):
    """Learns scores from rows. It keeps what it learns in attributes that are tensors, which a stored model holds."""

    @abstractmethod
    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        """Learns `supervision.train_targets` from the train examples' rows, (k, width)."""

    def tune(self, rows: Tensor, val_rows: Tensor, supervision: Supervision) -> None:
        """As `fit`, and may choose its settings on the validation examples. A later `fit` keeps to them."""
        self.fit(rows, supervision)

    @abstractmethod
    def scores(self, rows: Tensor) -> Tensor:
        """(k, outputs): logits, or standardised numbers."""

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        """(queries, rows): by how much the product of two rows scores as an edge, and not as a non-edge."""
        scores = (self.scores(query * rows) for query in queries)
        return torch.stack([pair[:, 1] - pair[:, 0] for pair in scores])
