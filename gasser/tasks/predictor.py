"""A fitted head with the names of its outputs, and the table that it makes for any graph."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.probes.base import Fitted
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.seen import Seen

Columns = dict[str, Any]  # of a table: lists of text, or arrays of numbers


class Scores(NamedTuple):
    """Each is (n, outputs), on the CPU."""

    calibrated: Tensor
    offsets: Tensor  # see `Fitted`

    @classmethod
    def of(cls, calibrated: Tensor, offsets: Tensor | None) -> "Scores":
        zeros = torch.zeros_like(calibrated)
        return cls(calibrated, zeros if offsets is None else zeros + offsets)

    @property
    def decisive(self) -> Tensor:
        return self.calibrated + self.offsets

    def put(self, examples: Tensor, rows: "Scores") -> None:
        self.calibrated[examples] = rows.calibrated
        self.offsets[examples] = rows.offsets


@dataclass(frozen=True, eq=False)
class BasePredictor(ABC):
    """The part of a stored model that turns its blocks' outputs into predictions."""

    kind: str  # classes, labels, numbers, clusters or links
    _: KW_ONLY
    names: tuple[str, ...] = ()
    seen: Seen | None = None
    importance: dict[str, float] = field(default_factory=dict)  # see `Fitted`
    positive: int = 1  # see `Supervision`

    reads_labels: ClassVar[bool] = False  # whether it uses a later graph's labels to predict that graph's other nodes

    @property
    def table_name(self) -> str:
        return self.kind if self.kind in ("clusters", "links") else "predictions"

    @abstractmethod
    def scores(self, later: LaterGraph) -> Scores: ...

    @abstractmethod
    def own_scores(self, fit: Fitted, graph: Graph) -> Scores:
        """The scores of the job's own graph. They reuse what the first split's `fit` has computed."""

    def table(self, later: LaterGraph) -> Columns:
        return self.columns(self.scores(later), later.graph)

    def pairs_table(self, later: LaterGraph, pairs: Any) -> Columns:
        """`pairs` are the user's: a DataFrame, a file or a list."""
        raise GasserError("This model scores no pairs: train one with task=links, or leave the pairs out.")

    def columns(self, scores: Scores, graph: Graph) -> Columns:
        columns: Columns = {"id": graph.ids}
        if self.kind == "clusters":
            return columns | {"cluster": scores.calibrated.argmax(1).numpy()}
        if self.kind == "numbers":
            return columns | self.formatted("predicted", scores.calibrated)
        if self.kind == "classes":
            probabilities = scores.calibrated.softmax(1)
            predicted = scores.decisive.argmax(1)
            probability = probabilities.gather(1, predicted[:, None]).squeeze(1)
        else:
            probabilities = scores.calibrated.sigmoid()
            predicted = scores.decisive > 0
            probability = probabilities.where(predicted, 1 - probabilities).prod(1)  # that all its labels are right
        columns |= self.formatted("predicted", predicted) | {"probability": probability.numpy()}
        for name, column in zip(self.names, probabilities.T.numpy(), strict=True):
            columns[f"probability_{name}"] = column
        return columns

    def formatted(self, title: str, labels: Tensor) -> Columns:
        """Columns of `labels` under the user's own names. A missing label is empty."""
        if self.kind == "numbers":
            titles = [title] if len(self.names) == 1 else [f"{title}_{name}" for name in self.names]
            return dict(zip(titles, labels.T.numpy(), strict=True))
        names = np.array([*self.names, ""], dtype=object)
        if self.kind == "classes":
            return {title: names[labels.numpy()].tolist()}  # UNLABELLED is the last index
        return {title: [";".join(names[:-1][row]) for row in (labels == 1).numpy()]}


@dataclass(frozen=True, eq=False)
class Predictor(BasePredictor):
    """One scorer of the embeddings."""

    scorer: Scorer
    _: KW_ONLY
    offsets: Tensor | None = None  # see `Fitted`

    def scores(self, later: LaterGraph) -> Scores:
        return self._scores(later.embeddings, later.graph)

    def own_scores(self, fit: Fitted, graph: Graph) -> Scores:
        return self._scores(fit.encoding.embeddings, graph)

    def _scores(self, embeddings: Tensor, graph: Graph) -> Scores:
        scorer = self.scorer.to(embeddings.device)
        scores = Scores.of(scorer(embeddings).cpu(), self.offsets)
        if self.seen is None:
            return scores
        examples = self.seen.found_in(graph, scores.calibrated[:, 0])
        if examples is not None:
            scores.put(examples, Scores(*self.seen.held_out))
        return scores
