"""DICE (Waniek et al. 2018): disconnect internally, connect externally. It reads all labels, including test labels."""

import numpy as np

from gasser.attacks.base import BudgetedAttack, edited, intra_and_inter_class_edges
from gasser.graph import UNLABELLED, Graph
from gasser.support.sampling import PairSpace


class Dice(BudgetedAttack):
    """Each change removes an intra-class edge or adds an inter-class edge, with equal probability."""

    def __call__(self, graph: Graph, rng: np.random.Generator) -> Graph:
        intra_class, inter_class = intra_and_inter_class_edges(graph)
        labels = np.asarray(graph.labels)
        # `PairSpace` needs the nodes sorted by class, so it works with positions in `sorted_nodes`.
        num_unlabelled = np.count_nonzero(labels == UNLABELLED)
        sorted_nodes = np.argsort(labels, kind="stable")[num_unlabelled:]  # UNLABELLED sorts first
        positions = np.zeros_like(labels)
        positions[sorted_nodes] = np.arange(len(sorted_nodes))
        existing_pairs = positions[graph.edges.numpy()[:, inter_class]]
        addable = PairSpace.across_classes(labels[sorted_nodes], excluded=existing_pairs)

        num_changes = self.changes(graph, possible=len(intra_class) + addable.size)
        min_removed = num_changes - addable.size  # any fewer would leave more additions than there are pairs to add
        max_removed = len(intra_class)
        num_removed = int(np.clip(rng.binomial(num_changes, 0.5), min_removed, max_removed))
        removed = rng.choice(intra_class, num_removed, replace=False)
        added = sorted_nodes[addable.sample(num_changes - num_removed, rng)]
        return edited(graph, removed, added)
