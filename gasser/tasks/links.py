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
from gasser.tasks.kinds import crossing, two_kinds
from gasser.tasks.predictor import Columns, Predictor

log = logging.getLogger(__name__)

_NEARLY_ALL = 0.95  # of the nodes
_TRAIN_EDGES = 5_000  # that a probe learns from, beside as many non-edges


class Pairs(Supervision):
    examples = "pairs"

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
        rng = numpy_stream(seed, "links")
        kinds = two_kinds(graph)
        nodes = _eligible_nodes(graph, kinds)
        non_edges = _NonEdges(graph, nodes, kinds)
        edges = torch.arange(graph.num_edges) if kinds is None else crossing(kinds, graph.edges).nonzero().squeeze(1)
        num_val, num_test = self._sizes(len(edges), non_edges.size)
        shuffled = edges[rng.permutation(len(edges))]
        val_edges, test_edges, train_edges = shuffled.split([num_val, num_test, len(edges) - num_val - num_test])
        absent = rng.permutation(non_edges.sample(num_val + num_test, rng), axis=1)
        rest = _without(graph, torch.cat([val_edges, test_edges]), kinds)

        # Drawn from what the job may see, so that the held-out edges do not shape them.
        unknown = _NonEdges(rest, nodes, kinds)
        train_edges = train_edges[: min(_TRAIN_EDGES, unknown.size)]
        train = _examples(graph.edges[:, train_edges], unknown.sample(len(train_edges), rng))
        val = _examples(graph.edges[:, val_edges], absent[:, :num_val])
        test = _examples(graph.edges[:, test_edges], absent[:, num_val:])
        return rest, [HeldOut(0, Pairs(*train, *val, num_classes=2), *test)]

    def _sizes(self, edges: int, non_edges: int) -> tuple[int, int]:
        """How many edges validate, and how many are tested."""
        val, test = share_of(self.val_share, edges), share_of(self.test_share, edges)
        if not val or not test or non_edges < val + test:
            raise GasserError(
                f"task=links cannot hold out {self.val_share:.0%} and {self.test_share:.0%} of {edges:,} edges with as "
                f"many of {non_edges:,} non-edges: change task.val_share and task.test_share."
            )
        log.info("Held out %s edges for validation and %s for the test.", f"{val:,}", f"{test:,}")
        warn_if_rough(val, test, "edges", "Raise task.val_share and task.test_share, or give more edges.")
        return val, test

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


def _eligible_nodes(graph: Graph, kinds: Tensor | None) -> Integers:
    """Those that non-edges join, by kind. Pairs of many nodes with no edge would be too easy to tell from edges."""
    linked = graph.edges.flatten().bincount(minlength=graph.num_nodes).numpy() > 0
    eligible = linked if linked.mean() < _NEARLY_ALL else np.ones_like(linked)
    if kinds is None:
        return np.flatnonzero(eligible)
    _tell_of(kinds)
    return np.concatenate([np.flatnonzero(eligible & (kinds.numpy() == kind)) for kind in (0, 1)])


def _without(graph: Graph, edges: Tensor, kinds: Tensor | None) -> Graph:
    """With the kinds of the whole graph, and with structural features built anew from the edges that are left."""
    rest = graph.edited(removed=edges, added=graph.edges[:, :0])
    rest = replace(rest, kinds=torch.zeros(graph.num_nodes, dtype=torch.long) if kinds is None else kinds)
    if (graph.schema or {}).get("features") != "structural":
        return rest
    features = fastest_form(structural_features(rest))
    scaling = replace(Scaling.fit(graph.scaling.kind, features), weight_unit=graph.scaling.weight_unit)
    return replace(rest, features=scaling(features), scaling=scaling)


class _NonEdges:
    """The pairs of `nodes` that could be edges and are not. With two kinds of node, those join one of each."""

    def __init__(self, graph: Graph, nodes: Integers, kinds: Tensor | None) -> None:
        places = np.full(graph.num_nodes, -1)
        places[nodes] = np.arange(len(nodes))
        edges = places[graph.edges.numpy()]
        edges = edges[:, (edges >= 0).all(0)]
        if kinds is None:
            self._space = PairSpace.all_pairs(len(nodes), edges)
        else:
            self._space = PairSpace.across_classes(kinds.numpy()[nodes], edges)
        self._nodes = nodes
        self.size = self._space.size

    def sample(self, count: int, rng: np.random.Generator) -> Integers:
        return np.sort(self._nodes[self._space.sample(count, rng)], axis=0)


def _tell_of(kinds: Tensor) -> None:
    unknown, first, second = (kinds - UNKNOWN_KIND).bincount().tolist()
    message = "Only links between %s nodes of one kind and %s of another count. dataset.bipartite=false counts all."
    log.info(message, f"{first:,}", f"{second:,}")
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
