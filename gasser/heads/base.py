"""What every head provides."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.support.state import Stateful


class Head(Stateful, ABC):
    """Maps rows to scores. Keep what it learns in tensor attributes, since a stored model holds only those."""

    @abstractmethod
    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        """Learns `supervision.train_targets` from the train examples' rows, (k, width)."""

    def tune(self, rows: Tensor, val_rows: Tensor, supervision: Supervision) -> None:
        """As `fit`, and may choose its settings on the validation examples. A later `fit` reuses them."""
        self.fit(rows, supervision)

    @abstractmethod
    def scores(self, rows: Tensor) -> Tensor:
        """(k, outputs): logits, or standardised numbers."""

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        """(queries, rows): the edge logit minus the non-edge logit, for the elementwise product of each two."""
        scores = (self.scores(query * rows) for query in queries)
        return torch.stack([pair[:, 1] - pair[:, 0] for pair in scores])
