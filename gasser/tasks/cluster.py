"""k-means on the embeddings. Labels only score it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from threadpoolctl import threadpool_limits

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import MOST_TRAIN, Encoding, Fit
from gasser.support.progress import estimated
from gasser.support.seeds import numpy_stream
from gasser.tasks.base import HeldOut, Splitter, Task
from gasser.tasks.nodes import check_classes, split_nodes
from gasser.tasks.predictor import Predictor

log = logging.getLogger(__name__)

# The NMI of random clusters, in percent.
_NEGLIGIBLE_CHANCE = 3
_MISLEADING_CHANCE = 25


@dataclass(kw_only=True)
class Cluster(Task):
    """`clusters` is the number of classes by default. The best of `starts` runs is the one with the least inertia."""

    clusters: int | None = None
    starts: int = 10

    learns = False

    def __post_init__(self) -> None:
        if self.clusters is not None:
            checks.whole("clusters", self.clusters, 2, 10_000)
        checks.whole("starts", self.starts, 1, 1000)

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(["probe", "dataset.train_per_class", "dataset.folds"], "k-means learns from no labels")

    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        check_classes(graph)
        if self.clusters is None and graph.labels is None:
            raise GasserError("The graph has no classes to count: give the number of clusters, as in task.clusters=8.")
        if (self.clusters or 0) > graph.num_examples:
            examples = f"{graph.num_examples:,} {graph.noun}s"
            raise GasserError(f"task.clusters={self.clusters} is more than the {examples}: lower it.")
        classes = replace(graph, targets=None)
        held_out = split_nodes(classes, splitter(classes, seed, cross_validate=False), Supervision)
        held_out = list(map(_with_enough_test_nodes, held_out))
        if held_out:
            val = _chance_nmi(held_out[0].sizes["val"], graph.num_classes)
            test = _chance_nmi(held_out[0].sizes["test"], graph.num_classes)
            log.info("By chance, NMI is about %.0f on a validation part of this size, and %.0f on the test.", val, test)
        return graph, held_out

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        """With few nodes, random clusters get a high NMI. Then ARI leads, which is always 0 by chance."""
        chance = _chance_nmi(len(supervision.val_nodes), supervision.num_classes)
        return ("nmi", "ari") if chance < _MISLEADING_CHANCE else ("ari", "nmi")

    def fit(self, encoding: Encoding, splits: Sequence[Supervision]) -> list[Fit]:
        """k-means on centred rows of length 1. The nearest centre c maximises z·c - ‖c‖²/2: a linear head."""
        from sklearn.cluster import KMeans  # a second to import

        embeddings = encoding.embeddings
        rng = numpy_stream(encoding.seed, "clusters")
        count = self.clusters or splits[0].num_classes
        normalisation = Normalisation.centred(embeddings, unit_rows=True)
        sample = torch.from_numpy(rng.permutation(len(embeddings))[:MOST_TRAIN]).sort().values
        rows = normalisation(embeddings, sample.to(embeddings.device)).cpu().numpy()
        kmeans = KMeans(count, n_init=self.starts, random_state=int(rng.integers(2**32)))
        seconds = self.starts * rows.size * count / 1e9
        with threadpool_limits(torch.get_num_threads()), estimated("k-means", seconds):
            kmeans.fit(rows)
        centres = embeddings.new_tensor(kmeans.cluster_centers_)
        nearest_centre = Linear.of(centres, -centres.square().sum(1) / 2)
        fit = Fit(encoding, Scorer(normalisation, nearest_centre), settings={"clusters": count})
        return [fit] * max(1, len(splits))

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        return Predictor("clusters", fit.scorer)


def _chance_nmi(nodes: int, classes: int) -> float:
    """About the NMI of random clusters: 2n times their mutual information is χ² with (k - 1)² degrees of freedom."""
    return min(100.0, 100 * (classes - 1) ** 2 / (2 * nodes * math.log(max(classes, 2))))


def _with_enough_test_nodes(split: HeldOut) -> HeldOut:
    """A small test part inflates NMI. No label is learnt, so the train nodes can join it."""
    supervision = split.supervision
    if _chance_nmi(len(split.test_nodes), supervision.num_classes) < _NEGLIGIBLE_CHANCE:
        return split
    nodes = torch.cat([split.test_nodes, supervision.train_nodes])
    labels = torch.cat([split.test_labels, supervision.train_labels])
    return HeldOut(split.index, replace(supervision, train_nodes=nodes[:0], train_labels=labels[:0]), nodes, labels)
