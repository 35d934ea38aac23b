"""Extremely randomised trees (Geurts et al. 2006), grown by scikit-learn on the CPU and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import one_hot

from gasser import checks
from gasser.evaluation.supervision import MULTICLASS, MULTILABEL, REGRESSION, Supervision
from gasser.heads.base import Head

_SMOOTHING = 0.01  # added to the probabilities, so that their logarithm is finite
_MAX_LEAVES = 4000  # per tree, approximately: it sets the minimum leaf size


@dataclass(kw_only=True)
class Forest(Head):
    """Each tree predicts the mean target of the train rows in a row's leaf. The trees' predictions are averaged.

    Args:
        trees: The number of trees.
        seed: The seed for the random split columns and thresholds.

    >>> gasser.fit(graphs, method="graphcl", probe=Forest()).metrics
    """

    trees: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole("trees", self.trees)
        checks.whole("seed", self.seed, 0, 2**31 - 1)

    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        from sklearn.ensemble import ExtraTreesRegressor  # imported late, since it takes a second

        targets = supervision.train_targets.cpu()
        self.targets = one_hot(targets, supervision.num_classes).float() if targets.dim() == 1 else targets.float()
        # A stored model holds only tensors, so these two encode `supervision.kind`. `_target_kind` decodes them.
        self.are_numbers = torch.tensor(supervision.kind == REGRESSION)
        self.are_classes = torch.tensor(supervision.kind == MULTICLASS)
        imputed_targets = torch.where(self.targets.isnan(), self._mean_targets(), self.targets)
        forest = ExtraTreesRegressor(
            self.trees,
            max_features="sqrt",
            min_samples_leaf=1 + len(rows) // _MAX_LEAVES,
            random_state=self.seed,
            n_jobs=torch.get_num_threads(),
        )
        forest.fit(rows.cpu().numpy(), imputed_targets.squeeze(1).numpy())
        # The nodes of all trees are concatenated. Node i tests `row[columns[i]] <= thresholds[i]`. Its left child is
        # i + 1 and its right child is `rights[i]`. For a leaf, `columns[i]` is negative.
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        right_children = [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
        self.roots = torch.from_numpy(roots)
        self.rights = torch.from_numpy(np.concatenate(right_children)).int()
        self.columns = torch.from_numpy(np.concatenate([tree.feature for tree in trees])).int()
        self.thresholds = torch.from_numpy(np.concatenate([tree.threshold for tree in trees])).float()
        self.train_leaves = torch.from_numpy(self._leaves(rows)).int()

    def scores(self, rows: Tensor) -> Tensor:
        targets = self.targets.cpu().numpy()
        train_membership = self._membership(self.train_leaves.cpu().numpy())
        leaf_weights = train_membership / train_membership.sum(0).clip(1)  # each leaf's weights sum to 1
        weights = self._membership(self._leaves(rows)) @ leaf_weights.T  # (rows, train rows)
        # A weighted mean of the train targets, which skips the missing ones.
        weighted_sums = torch.from_numpy(weights @ np.nan_to_num(targets))
        total_weights = torch.from_numpy(weights @ ~np.isnan(targets))
        means = torch.where(total_weights > 0, (weighted_sums / total_weights).float(), self._mean_targets())
        if self._target_kind() == REGRESSION:
            return means.to(rows.device)
        logits = (means + _SMOOTHING).log()
        if self._target_kind() == MULTILABEL:  # log odds
            logits -= (1 - means + _SMOOTHING).log()
        return logits.to(rows.device)

    def _target_kind(self) -> str:
        if self.are_numbers:
            return REGRESSION
        return MULTICLASS if self.are_classes else MULTILABEL

    def _mean_targets(self) -> Tensor:
        """The mean of each target column, which is used to impute missing labels."""
        return self.targets.cpu().nanmean(0).nan_to_num()

    def _leaves(self, rows: Tensor) -> np.ndarray:
        """(rows, trees): the leaf that each row reaches in each tree."""
        table = rows.cpu().numpy()
        columns, thresholds, rights = (tensor.cpu().numpy() for tensor in (self.columns, self.thresholds, self.rights))
        nodes = np.tile(self.roots.cpu().numpy(), len(table))  # the current node of each (row, tree), flattened
        active = np.flatnonzero(columns[nodes] >= 0)  # the entries of `nodes` that are not yet at a leaf
        while len(active):
            current = nodes[active]
            row_indices = active // len(self.roots)
            goes_left = table[row_indices, columns[current]] <= thresholds[current]
            nodes[active] = np.where(goes_left, current + 1, rights[current])
            active = active[columns[nodes[active]] >= 0]
        return nodes.reshape(len(table), -1)

    def _membership(self, leaves: np.ndarray) -> csr_array:
        """(rows, tree nodes), with a 1 for each leaf that a row reaches."""
        row_pointers = np.arange(len(leaves) + 1) * leaves.shape[1]
        return csr_array((np.ones(leaves.size), leaves.ravel(), row_pointers), (len(leaves), len(self.columns)))
