"""A fitted head with the names of its outputs, and the table that it makes for any graph."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.tasks.seen import Seen

Columns = dict[str, Any]  # of a table: lists of text, or arrays of numbers


class Scores(NamedTuple):
    """Each is (n, outputs), on the CPU."""

    calibrated: Tensor
    offsets: Tensor  # see `Fit`

    @classmethod
    def of(cls, calibrated: Tensor, offsets: Tensor | None) -> "Scores":
        zeros = torch.zeros_like(calibrated)
        return cls(calibrated, zeros if offsets is None else zeros + offsets)

    @property
    def decisive(self) -> Tensor:
        return self.calibrated + self.offsets


@dataclass(frozen=True, eq=False)
class Predictor:
    kind: str  # classes, labels, numbers, clusters or links
    scorer: Scorer
    names: tuple[str, ...] = ()
    top: int = 0  # links for each node
    two_kinds: bool = False  # whether links join only nodes of different kinds
    seen: Seen | None = None
    offsets: Tensor | None = None  # see `Fit`
    importance: dict[str, float] = field(default_factory=dict)  # likewise
    positive: int = 1  # see `Supervision`

    reads_embeddings: ClassVar[bool] = True

    @property
    def table_name(self) -> str:
        return self.kind if self.kind in ("clusters", "links") else "predictions"

    def to(self, device: torch.device) -> "Predictor":
        return replace(self, scorer=self.scorer.to(device))

    def scores(self, embeddings: Tensor, graph: Graph) -> Scores:
        scores, seen = Scores.of(self.scorer(embeddings).cpu(), self.offsets), self.seen
        examples = None if seen is None else seen.found_in(graph, scores.calibrated[:, 0])
        if seen is not None and examples is not None:
            scores.calibrated[examples], scores.offsets[examples] = seen.held_out
        return scores

    def table(self, embeddings: Tensor, graph: Graph) -> Columns:
        return self._columns(self.scores(embeddings, graph), graph)

    def own_table(self, embeddings: Tensor, graph: Graph) -> Columns:
        """For the job's own graph, which is scaled already."""
        return self.table(embeddings, graph)

    def _columns(self, scores: Scores, graph: Graph) -> Columns:
        columns: Columns = {"id": graph.ids}
        if self.kind == "clusters":
            return columns | {"cluster": scores.calibrated.argmax(1).numpy()}
        if self.kind == "numbers":
            return columns | self.formatted("predicted", scores.calibrated)
        if self.kind == "classes":
            probabilities, predicted = scores.calibrated.softmax(1), scores.decisive.argmax(1)
            probability = probabilities.gather(1, predicted[:, None]).squeeze(1)
        else:
            probabilities, predicted = scores.calibrated.sigmoid(), scores.decisive > 0
            probability = probabilities.where(predicted, 1 - probabilities).prod(1)  # of just that set
        columns |= self.formatted("predicted", predicted) | {"probability": probability.numpy()}
        for name, column in zip(self.names, probabilities.T.numpy(), strict=True):
            columns[f"probability_{name}"] = column
        return columns

    def formatted(self, title: str, labels: Tensor) -> Columns:
        """As the user wrote them. A missing label is empty."""
        if self.kind == "numbers":
            titles = [title] if len(self.names) == 1 else [f"{title}_{name}" for name in self.names]
            return dict(zip(titles, labels.T.numpy(), strict=True))
        names = np.array([*self.names, ""], dtype=object)
        if self.kind == "classes":
            return {title: names[labels.numpy()].tolist()}  # UNLABELLED is the last index
        return {title: [";".join(names[:-1][row]) for row in (labels == 1).numpy()]}
