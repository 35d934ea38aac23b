"""DICE (Waniek et al. 2018): disconnect internally, connect externally. It reads all labels."""

import numpy as np

from gasser.attacks.base import BudgetedAttack, edges_by_kind, edited
from gasser.graph import UNLABELLED, Graph
from gasser.support.sampling import PairSpace


class Dice(BudgetedAttack):
    """For each change, a coin toss either removes an edge within a class or adds one between classes."""

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        within, between = edges_by_kind(graph)
        labels = np.asarray(graph.labels)
        unlabelled = np.count_nonzero(labels == UNLABELLED)
        nodes = np.argsort(labels, kind="stable")[unlabelled:]  # the labelled ones, class by class
        places = np.zeros_like(labels)  # each node's place in `nodes`
        places[nodes] = np.arange(len(nodes))
        addable = PairSpace.across_classes(labels[nodes], excluded=places[graph.edges.numpy()[:, between]])

        count = self.changes(graph, len(within) + addable.size)
        removals = int(np.clip(rng.binomial(count, 0.5), count - addable.size, len(within)))  # as far as there is room
        removed = rng.choice(within, removals, replace=False)
        return edited(graph, removed, nodes[addable.sample(count - removals, rng)])
