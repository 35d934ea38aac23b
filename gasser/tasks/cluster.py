"""Clustering, by k-means on the embeddings. Labels are used only to evaluate the clusters."""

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
from gasser.probes.base import MAX_TRAIN, Encoding, Fit
from gasser.support.progress import estimated
from gasser.support.seeds import numpy_stream
from gasser.tasks.base import HeldOut, Splitter, Task
from gasser.tasks.nodes import check_classes, split_nodes
from gasser.tasks.predictor import Predictor

log = logging.getLogger(__name__)

# Thresholds on the NMI that random clusters would get, in percent.
_NEGLIGIBLE_CHANCE_NMI = 3  # from here up, the test set is enlarged
_MISLEADING_CHANCE_NMI = 25  # from here up, ARI replaces NMI as the main metric


@dataclass(kw_only=True)
class Cluster(Task):
    """Runs k-means `starts` times and keeps the lowest inertia. `clusters` defaults to the number of classes."""

    clusters: int | None = None
    starts: int = 10

    needs_labels = False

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
        class_graph = replace(graph, targets=None)  # so that labels such as ratings are split as classes
        held_out = split_nodes(class_graph, splitter(class_graph, seed, cross_validate=False), Supervision)
        held_out = list(map(_with_enough_test_nodes, held_out))
        if held_out:
            val_nmi = _chance_nmi(held_out[0].sizes["val"], graph.num_classes)
            test_nmi = _chance_nmi(held_out[0].sizes["test"], graph.num_classes)
            message = "By chance, NMI is about %.0f on a validation part of this size, and %.0f on the test."
            log.info(message, val_nmi, test_nmi)
        return graph, held_out

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        """NMI comes first, unless there are so few nodes that random clusters get a high NMI. ARI is 0 by chance."""
        chance = _chance_nmi(len(supervision.val_nodes), supervision.num_classes)
        return ("nmi", "ari") if chance < _MISLEADING_CHANCE_NMI else ("ari", "nmi")

    def fit(self, encoding: Encoding, supervisions: Sequence[Supervision]) -> list[Fit]:
        """k-means on centred rows of length 1. The nearest centre c maximises z·c - ‖c‖²/2: a linear head."""
        from sklearn.cluster import KMeans  # imported late, since it takes a second

        embeddings = encoding.embeddings
        rng = numpy_stream(encoding.seed, "clusters")
        num_clusters = self.clusters or supervisions[0].num_classes
        normalisation = Normalisation.centred(embeddings, unit_rows=True)
        shuffled = torch.from_numpy(rng.permutation(len(embeddings)))
        sample = shuffled[:MAX_TRAIN].sort().values
        rows = normalisation(embeddings, sample.to(embeddings.device)).cpu().numpy()
        kmeans = KMeans(num_clusters, n_init=self.starts, random_state=int(rng.integers(2**32)))
        expected_seconds = self.starts * rows.size * num_clusters / 1e9  # at a billion operations a second
        with threadpool_limits(torch.get_num_threads()), estimated("k-means", expected_seconds):
            kmeans.fit(rows)
        centres = embeddings.new_tensor(kmeans.cluster_centers_)
        nearest_centre = Linear.of(centres, -centres.square().sum(1) / 2)
        fit = Fit(encoding, Scorer(normalisation, nearest_centre), settings={"clusters": num_clusters})
        return [fit] * max(1, len(supervisions))  # all splits share it, and a graph without labels gets it once

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        return Predictor("clusters", fit.scorer)


def _chance_nmi(num_nodes: int, num_classes: int) -> float:
    """The approximate NMI of k random clusters of n nodes, in percent.

    Under independence, 2n times the mutual information is χ² with (k - 1)² degrees of freedom. The entropy is log k.
    """
    return min(100.0, 100 * (num_classes - 1) ** 2 / (2 * num_nodes * math.log(max(num_classes, 2))))


def _with_enough_test_nodes(split: HeldOut) -> HeldOut:
    """If the test set is so small that chance inflates NMI, adds the train nodes, which k-means does not need."""
    supervision = split.supervision
    if _chance_nmi(len(split.test_nodes), supervision.num_classes) < _NEGLIGIBLE_CHANCE_NMI:
        return split
    nodes = torch.cat([split.test_nodes, supervision.train_nodes])
    labels = torch.cat([split.test_labels, supervision.train_labels])
    no_nodes, no_labels = nodes[:0], labels[:0]
    without_train = replace(supervision, train_nodes=no_nodes, train_labels=no_labels)
    return HeldOut(split.index, without_train, nodes, labels)
