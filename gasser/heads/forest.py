"""Extremely randomised trees (Geurts et al. 2006), grown by scikit-learn on the CPU and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import one_hot

from gasser import checks
from gasser.evaluation.supervision import Supervision
from gasser.heads.base import Head

_SMOOTHING = 0.01  # keeps the logit of a unanimous vote finite
_MOST_LEAVES = 4000  # in a tree, roughly


@dataclass(kw_only=True)
class Forest(Head):
    """Scores a row by the labels of the train rows that share its leaves. It has nothing to tune or to stop.

    Args:
        trees: The number of trees.
        seed: Draws the columns and the thresholds.

    >>> gasser.fit(graphs, method="graphcl", probe=Forest()).metrics
    """

    trees: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole("trees", self.trees)
        checks.whole("seed", self.seed, 0, 2**31 - 1)

    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        from sklearn.ensemble import ExtraTreesRegressor  # a second to import

        targets = supervision.train_targets.cpu()
        self.targets = one_hot(targets, supervision.num_classes).float() if targets.dim() == 1 else targets.float()
        self.are_numbers = torch.tensor(supervision.kind == "numbers")
        self.are_classes = torch.tensor(supervision.kind == "classes")
        filled = torch.where(self.targets.isnan(), self._mean_targets(), self.targets)
        forest = ExtraTreesRegressor(
            self.trees,
            max_features="sqrt",
            min_samples_leaf=1 + len(rows) // _MOST_LEAVES,
            random_state=self.seed,
            n_jobs=torch.get_num_threads(),
        )
        forest.fit(rows.cpu().numpy(), filled.squeeze(1).numpy())
        # All the trees' nodes go in one array. A node's left child is the next entry, and a leaf has a negative column.
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        rights = [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
        self.roots = torch.from_numpy(roots)
        self.rights = torch.from_numpy(np.concatenate(rights)).int()
        self.columns = torch.from_numpy(np.concatenate([tree.feature for tree in trees])).int()
        self.thresholds = torch.from_numpy(np.concatenate([tree.threshold for tree in trees])).float()
        self.train_leaves = torch.from_numpy(self._leaves(rows)).int()

    def scores(self, rows: Tensor) -> Tensor:
        targets = self.targets.cpu().numpy()
        train = self._membership(self.train_leaves.cpu().numpy())
        shares = train / train.sum(0).clip(1)  # the train rows of a leaf share one vote
        votes = self._membership(self._leaves(rows)) @ shares.T  # (rows, train rows)
        sums = torch.from_numpy(votes @ np.nan_to_num(targets))
        known = torch.from_numpy(votes @ ~np.isnan(targets))
        means = torch.where(known > 0, (sums / known).float(), self._mean_targets())
        if self.are_numbers:
            return means.to(rows.device)
        logits = (means + _SMOOTHING).log()
        if not self.are_classes:
            logits -= (1 - means + _SMOOTHING).log()
        return logits.to(rows.device)

    def _mean_targets(self) -> Tensor:
        """These stand in for missing labels."""
        return self.targets.cpu().nanmean(0).nan_to_num()

    def _leaves(self, rows: Tensor) -> np.ndarray:
        """(rows, trees): the leaf that each row reaches in each tree."""
        table = rows.cpu().numpy()
        columns, thresholds, rights = (tensor.cpu().numpy() for tensor in (self.columns, self.thresholds, self.rights))
        nodes = np.tile(self.roots.cpu().numpy(), len(table))
        moving = np.flatnonzero(columns[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            goes_left = table[moving // len(self.roots), columns[at]] <= thresholds[at]
            nodes[moving] = np.where(goes_left, at + 1, rights[at])
            moving = moving[columns[nodes[moving]] >= 0]
        return nodes.reshape(len(table), -1)

    def _membership(self, leaves: np.ndarray) -> csr_array:
        """(rows, tree nodes), with a 1 for each leaf that a row reaches."""
        pointers = np.arange(len(leaves) + 1) * leaves.shape[1]
        return csr_array((np.ones(leaves.size), leaves.ravel(), pointers), (len(leaves), len(self.columns)))
