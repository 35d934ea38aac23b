"""Link prediction: telling held-out edges from non-edges."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation.metrics import outranked, signed_score
from gasser.evaluation.names import MRR_NON_EDGES
from gasser.evaluation.supervision import Supervision
from gasser.features.structural import structural_features
from gasser.graph import UNKNOWN_KIND, Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import Encoding, Fit
from gasser.support.sampling import Integers, PairSpace, share_of
from gasser.support.scaling import Scaling
from gasser.support.seeds import numpy_stream
from gasser.support.sparse import fastest_form
from gasser.tasks.base import HeldOut, Splitter, Task, warn_if_rough
from gasser.tasks.kinds import two_kinds
from gasser.tasks.predictor import Columns, Predictor

log = logging.getLogger(__name__)

_TRAIN_EDGES = 5_000  # that a probe learns from, beside as many non-edges


class Pairs(Supervision):
    @property
    def usual_metric(self) -> str:
        return "roc_auc"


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
        m, rng = graph.num_edges, numpy_stream(seed, "links")
        kinds = two_kinds(graph)
        if kinds is not None:
            _tell_of(kinds)
            graph = replace(graph, kinds=kinds)
        non_edges = _NonEdges(graph, kinds)
        # Edges of a node whose kind is unknown are like none of the non-edges.
        edges = torch.arange(m) if kinds is None else (kinds[graph.edges] != UNKNOWN_KIND).all(0).nonzero().squeeze(1)
        val, test = share_of(self.val_share, len(edges)), share_of(self.test_share, len(edges))
        if not val or not test or non_edges.size < val + test:
            raise GasserError(
                f"task=links cannot hold out {self.val_share:.0%} and {self.test_share:.0%} of {m:,} edges with as "
                f"many of {non_edges.size:,} non-edges: change task.val_share and task.test_share."
            )
        order = edges[rng.permutation(len(edges))]
        absent = rng.permutation(non_edges.sample(val + test, rng), axis=1)
        rest = graph.edited(order[: val + test], graph.edges[:, :0])
        if (graph.schema or {}).get("features") == "structural":  # built from all the edges
            features = fastest_form(structural_features(rest))
            scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=graph.scaling.weight_unit)
            rest = replace(rest, features=scaling(features), scaling=scaling)
        # Drawn from what the job may see, so that the held-out edges do not shape them.
        unknown = _NonEdges(rest, kinds)
        train = graph.edges[:, order[val + test :][: min(_TRAIN_EDGES, unknown.size)]]
        supervision = Pairs(
            *_examples(train, unknown.sample(train.shape[1], rng)),
            *_examples(graph.edges[:, order[:val]], absent[:, :val]),
            num_classes=2,
        )
        log.info("Held out %s edges for validation and %s for the test.", f"{val:,}", f"{test:,}")
        warn_if_rough(val, test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
        if kinds is None:  # so that losing the held-out edges does not make it look like two
            rest = replace(rest, kinds=torch.zeros(graph.num_nodes, dtype=torch.long))
        return rest, [HeldOut(0, supervision, *_examples(graph.edges[:, order[val : val + test]], absent[:, val:]))]

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        return ("roc_auc", "average_precision", "mrr")

    def fit(self, encoding: Encoding, splits: Sequence[Supervision]) -> list[Fit]:
        """The best on validation of the cosine, the dot product and the probe on the product of a pair's rows."""
        (supervision,), embeddings, metric = splits, encoding.embeddings, self.metric or "roc_auc"
        (probed,) = self.probe.apply(encoding, splits, metric)
        fits = []
        for name in ("cosine", "dot"):
            normalisation = Normalisation.centred(embeddings, unit_rows=name == "cosine")
            sums = embeddings.new_tensor([[0.0], [1.0]]).expand(2, embeddings.shape[1]).contiguous()
            fits.append(Fit(encoding, Scorer(normalisation, Linear.of(sums, sums.new_zeros(2))), {"pairs": name}))
        fits.append(replace(probed, settings={"pairs": "probe"} | probed.settings))

        def quality(fit: Fit) -> float:
            return float(signed_score(metric, fit.scores_of(supervision.val_nodes), supervision.val_labels))

        return [max(fits, key=quality)]

    def losses(self, scores: Tensor, supervision: Supervision) -> Tensor:
        """For each edge, the share of the non-edges that outrank it. A cosine has no calibrated loss."""
        return 1 - outranked(scores, supervision.val_labels)

    def details(self, fits: Sequence[Fit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        return {"mrr_non_edges": MRR_NON_EDGES}

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        return Predictor("links", fit.scorer, top=self.top, two_kinds=two_kinds(graph) is not None)

    def table(self, predictor: Predictor, embeddings: Tensor, graph: Graph, held_out: Sequence[HeldOut]) -> Columns:
        """The held-out edges are known to the user, so they are not among the missing ones."""
        (split,) = held_out
        supervision = split.supervision
        held = torch.cat([supervision.val_nodes[supervision.val_labels == 1], split.test_nodes[split.test_labels == 1]])
        return predictor.table(embeddings, graph.edited(held[:0, 0], held.T))


class _NonEdges:
    """The pairs that could be edges and are not. With two kinds of node, those join one of each."""

    def __init__(self, graph: Graph, kinds: Tensor | None) -> None:
        edges = graph.edges.numpy()
        if kinds is None:
            self._nodes = np.arange(graph.num_nodes)
            self._space = PairSpace.all_pairs(graph.num_nodes, edges)
        else:
            self._nodes = np.concatenate([np.flatnonzero(kinds == kind) for kind in (0, 1)])
            places = np.full(graph.num_nodes, -1)
            places[self._nodes] = np.arange(len(self._nodes))
            known = places[edges][:, (places[edges] >= 0).all(0)]
            self._space = PairSpace.across_classes(kinds.numpy()[self._nodes], known)
        self.size = self._space.size

    def sample(self, count: int, rng: np.random.Generator) -> Integers:
        return np.sort(self._nodes[self._space.sample(count, rng)], axis=0)


def _tell_of(kinds: Tensor) -> None:
    unknown, first, second = (kinds - UNKNOWN_KIND).bincount().tolist()
    log.info("Edges join %s nodes of one kind to %s of another, and so do non-edges.", f"{first:,}", f"{second:,}")
    if unknown:
        log.warning(
            "The kind of %s nodes cannot be told from the edges, so they get no links. To tell it, give each edge "
            "once, from the first kind to the second, or set dataset.bipartite=true with ids such as user:7.",
            f"{unknown:,}",
        )


def _examples(edges: Tensor, non_edges: Integers) -> tuple[Tensor, Tensor]:
    """Pairs (2k, 2), and a 1 for each that is an edge."""
    pairs = torch.cat([edges, torch.from_numpy(non_edges)], 1).T.contiguous()
    return pairs, (torch.arange(len(pairs), device=pairs.device) < edges.shape[1]).long()
