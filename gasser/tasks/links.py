"""Link prediction: telling held-out edges from non-edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.metrics import outranked, signed_score
from gasser.evaluation.names import MRR_NON_EDGES
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import Encoding, Fit
from gasser.tasks.base import HeldOut, Splitter, Task
from gasser.tasks.held_edges import hold_out_edges
from gasser.tasks.kinds import two_kinds
from gasser.tasks.predictor import Columns, Predictor


@dataclass(kw_only=True)
class Links(Task):
    """Holds out shares of the edges, each with as many non-edges. `top` is the length of each node's stored list."""

    val_share: float = 0.05
    test_share: float = 0.1
    top: int = 10

    def __post_init__(self) -> None:
        checks.number("val_share", self.val_share, 0.0001, 0.45)
        checks.number("test_share", self.test_share, 0.0001, 0.45)
        checks.whole("top", self.top, 1, 1000)

    def unused(self) -> dict[str, str]:
        keys = [f"dataset.{name}" for name in ("splits", "folds", "train_per_class", "train_share", "val_share")]
        return dict.fromkeys(keys, "task=links splits the edges, by task.val_share and task.test_share")

    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        rest, held_out = hold_out_edges(graph, self.val_share, self.test_share, seed)
        return rest, [held_out]

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        return ("roc_auc", "average_precision", "mrr")

    def fit(self, encoding: Encoding, splits: Sequence[Supervision]) -> list[Fit]:
        """The best on validation of the cosine, the dot product and the probe on the product of a pair's rows."""
        (supervision,) = splits
        embeddings, metric = encoding.embeddings, self.metric or "roc_auc"
        (probed,) = self.probe.apply(encoding, splits, metric)
        fits = []
        for name in ("cosine", "dot"):
            normalisation = Normalisation.centred(embeddings, unit_rows=name == "cosine")
            sums = embeddings.new_tensor([[0.0], [1.0]]).expand(2, embeddings.shape[1]).contiguous()
            fits.append(Fit(encoding, Scorer(normalisation, Linear.of(sums, sums.new_zeros(2))), {"pairs": name}))
        fits.append(replace(probed, settings={"pairs": "probe"} | probed.settings))

        def validation_score(fit: Fit) -> float:
            return float(signed_score(metric, fit.scores_of(supervision.val_nodes), supervision.val_labels))

        return [max(fits, key=validation_score)]

    def losses(self, scores: Tensor, supervision: Supervision) -> Tensor:
        """For each edge, the share of the non-edges that outrank it. A cosine has no calibrated loss."""
        return 1 - outranked(scores, supervision.val_labels)

    def details(self, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        return {"mrr_non_edges": MRR_NON_EDGES}

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        return Predictor("links", fit.scorer, top=self.top, two_kinds=two_kinds(graph) is not None)

    def table(self, predictor: Predictor, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> Columns:
        """The held-out edges are known to the user, so they are not among the missing ones."""
        (split,) = held_out
        supervision = split.supervision
        val_edges = supervision.val_nodes[supervision.val_labels == 1]
        test_edges = split.test_nodes[split.test_labels == 1]
        whole = graph.edited(removed=graph.edges.new_zeros(0), added=torch.cat([val_edges, test_edges]).T)
        return predictor.table(fits[0].encoding.embeddings, whole)
