"""A fitted head with the names of its outputs, and the table that it makes for any graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.support.neighbours import best_others
from gasser.tasks.kinds import two_kinds
from gasser.tasks.seen import Seen
from gasser.view import View

Columns = dict[str, Any]  # of a table: lists of text, or arrays of numbers


@dataclass(frozen=True, eq=False)
class Predictor:
    kind: str  # classes, labels, numbers, clusters or links
    scorer: Scorer
    names: tuple[str, ...] = ()
    top: int = 0  # links for each node
    two_kinds: bool = False  # whether links join only nodes of different kinds
    seen: Seen | None = None

    @property
    def table_name(self) -> str:
        return self.kind if self.kind in ("clusters", "links") else "predictions"

    def scores(self, embeddings: Tensor, graph: Graph) -> Tensor:
        """(n, outputs), on the CPU."""
        scores = self.scorer(embeddings).cpu()
        return scores if self.seen is None else self.seen.held_out(scores, graph)

    def table(self, embeddings: Tensor, graph: Graph) -> Columns:
        if self.kind == "links":
            return self._links(embeddings, graph)
        scores = self.scores(embeddings, graph)
        columns: Columns = {"id": graph.ids}
        if self.kind == "clusters":
            return columns | {"cluster": scores.argmax(1).numpy()}
        if self.kind == "numbers":
            return columns | self.formatted("predicted", scores)
        if self.kind == "classes":
            probabilities = scores.softmax(1)
            columns |= self.formatted("predicted", scores.argmax(1))
            columns["probability"] = probabilities.amax(1).numpy()
        else:
            probabilities = scores.sigmoid()
            columns |= self.formatted("predicted", scores > 0)
            columns["probability"] = probabilities.maximum(1 - probabilities).prod(1).numpy()  # of just that set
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

    def _links(self, embeddings: Tensor, graph: Graph) -> Columns:
        rows = self.scorer.normalisation(embeddings)
        known = View(graph.to(rows.device)).matrix(self_loops=True).layout
        kinds = two_kinds(graph, known_to_have=True) if self.two_kinds else None
        if self.two_kinds and kinds is None:
            raise GasserError(
                "The model was trained on two kinds of node, and this graph has edges within a kind: set "
                "dataset.bipartite=true, or train on this graph."
            )
        margins, others = best_others(self.scorer.pair_margins, rows, self.top, known, kinds)
        margins, others = margins.cpu(), others.cpu()
        nodes, ranks = margins.isfinite().nonzero(as_tuple=True)
        return {
            "id": graph.ids_of(nodes),
            "other": graph.ids_of(others[nodes, ranks]),
            "rank": ranks.numpy() + 1,
            "score": margins[nodes, ranks].numpy(),
        }
