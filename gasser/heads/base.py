"""The base class of heads."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.support.state import Stateful


class Head(Stateful, ABC):
    """Maps rows of features to scores. Keep learned state in tensor attributes: a stored model holds only those."""

    @abstractmethod
    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        """Learns `supervision.train_targets` from the train examples' rows, (train examples, width)."""

    def tune(self, rows: Tensor, val_rows: Tensor, supervision: Supervision) -> None:
        """As `fit`, but may choose hyperparameters on the validation examples. A later `fit` reuses them."""
        self.fit(rows, supervision)

    @abstractmethod
    def scores(self, rows: Tensor) -> Tensor:
        """Returns (len(rows), outputs): logits for classification, and standardised values for regression."""

    def pair_margins(self, queries: Tensor, rows: Tensor) -> Tensor:
        """Scores every (query, row) pair as a link, from the elementwise product of the two embeddings.

        Returns (len(queries), len(rows)): the edge logit minus the non-edge logit.
        """
        logits_per_query = (self.scores(query * rows) for query in queries)
        return torch.stack([logits[:, 1] - logits[:, 0] for logits in logits_per_query])
