"""Draws and validates splits into train, validation and test examples."""

import logging

import numpy as np
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split
from gasser.support.text import counted

log = logging.getLogger(__name__)

GRAPH_SET_FOLDS = 10  # the default number of cross-validation folds for a set of graphs


def stratification_labels(graph: Graph) -> torch.Tensor | None:
    """The classes to stratify by. With regression or multi-label targets, all labelled examples form one class."""
    if graph.labels is not None or graph.targets is None:
        return graph.labels
    return torch.where(graph.targets.isnan().all(1), UNLABELLED, 0)


def stratified_split(labels: np.ndarray, train_share: float, val_share: float, rng: np.random.Generator) -> Split:
    """Splits each class by the shares. A class of fewer than three examples fills train first, and then test."""
    train, val, test = [], [], []
    for nodes in _shuffled_classes(labels, rng):
        size = len(nodes)
        train_end = max(1, min(round(train_share * size), size - 2))  # leaves one each for validation and test
        val_size = max(1, round(val_share * size))
        val_end = max(train_end, min(train_end + val_size, size - 1))  # leaves one for test
        train.append(nodes[:train_end])
        val.append(nodes[train_end:val_end])
        test.append(nodes[val_end:])
    return _sorted_split(np.concatenate(train), np.concatenate(val), np.concatenate(test))


def per_class_split(labels: np.ndarray, per_class: int, val_size: int, rng: np.random.Generator) -> Split:
    """Takes `per_class` train nodes from each class, then `val_size` validation nodes. All others are test nodes."""
    classes = _shuffled_classes(labels, rng)
    train = np.concatenate([nodes[:per_class] for nodes in classes])
    remaining = rng.permutation(np.concatenate([nodes[per_class:] for nodes in classes]))
    return _sorted_split(train, remaining[:val_size], remaining[val_size:])


def k_fold_splits(labels: np.ndarray, folds: int, rng: np.random.Generator) -> tuple[Split, ...]:
    """Each fold is tested once, with the next one for validation and the rest for training."""
    nodes = np.concatenate(_shuffled_classes(labels, rng))
    if len(nodes) < folds:
        raise GasserError(f"{len(nodes)} labels are too few for {folds} folds: give more, or lower dataset.folds.")
    fold_of_node = np.arange(len(nodes)) % folds  # The nodes are sorted by class, so this stratifies the folds.
    splits = []
    for fold in range(folds):
        is_test = fold_of_node == fold
        is_val = fold_of_node == (fold + 1) % folds
        splits.append(_sorted_split(nodes[~is_test & ~is_val], nodes[is_val], nodes[is_test]))
    return tuple(splits)


def fill_missing_parts(split: Split, labels: np.ndarray, rng: np.random.Generator) -> Split:
    """Draws any part of a user's split that has no labelled node. The user's test nodes stay test nodes."""
    train, val, test = (nodes.numpy() for nodes in (split.train, split.val, split.test))
    train, val, test = (nodes[labels[nodes] != UNLABELLED] for nodes in (train, val, test))
    if len(train) and len(val) and len(test):
        return split
    unassigned = np.setdiff1d(np.flatnonzero(labels != UNLABELLED), np.concatenate([train, val, test]))
    if not len(train):
        log.info("The data's split has no train part, so the other labelled examples train.")
        train, unassigned = unassigned, np.empty(0, np.int64)
    if not len(test) and len(unassigned):
        log.info("The data's split has no test part, so the other labelled examples are held out.")
        test = unassigned
        if not len(val):
            test, val = _hold_out_fifth(unassigned, labels, rng)
    if not len(test):
        log.info("The data's split has no labelled test example, so a fifth of the train examples are tested.")
        train, test = _hold_out_fifth(train, labels, rng)
    if not len(val):
        log.info("The data's split has no validation part, so a fifth of the train examples validate.")
        train, val = _hold_out_fifth(train, labels, rng)
    return _sorted_split(train, val, test)


def _hold_out_fifth(nodes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns the remaining and the held-out nodes: about a fifth of each class, but never its only node."""
    is_held_out = np.zeros(len(nodes), bool)
    for indices in _shuffled_classes(labels[nodes], rng):
        is_held_out[indices[1::5]] = True  # It starts at 1, so that a class's only node stays.
    return nodes[~is_held_out], nodes[is_held_out]


def subsample_train(split: Split, graph: Graph, per_class: int, rng: np.random.Generator) -> Split:
    """Keeps `per_class` train nodes of each class. With one seed, a smaller sample is a subset of a larger one."""
    if graph.labels is None:
        raise GasserError("dataset.train_per_class needs one class for each example: use dataset.train_share instead.")
    classes = _shuffled_classes(graph.labels[split.train].numpy(), rng)
    smallest_size = min(map(len, classes))
    if smallest_size < per_class:
        log.warning(
            "dataset.train_per_class=%d, but a class has only %d train examples to keep.", per_class, smallest_size
        )
    kept = torch.from_numpy(np.sort(np.concatenate([indices[:per_class] for indices in classes])))
    return Split(split.train[kept], split.val, split.test)


def _shuffled_classes(labels: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """For each class, the indices of its nodes in random order. Unlabelled nodes are omitted."""
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]
    class_starts = np.flatnonzero(np.diff(labels[nodes])) + 1
    return np.split(nodes, class_starts)


def _sorted_split(train: np.ndarray, val: np.ndarray, test: np.ndarray) -> Split:
    return Split(torch.from_numpy(np.sort(train)), torch.from_numpy(np.sort(val)), torch.from_numpy(np.sort(test)))


def validate_split(split: Split, graph: Graph, index: int) -> Split:
    """Returns the split without its unlabelled nodes. Raises if a part is empty, or if two parts overlap."""
    labels = stratification_labels(graph)
    assert labels is not None
    parts = [nodes[labels[nodes] != UNLABELLED] for nodes in (split.train, split.val, split.test)]
    split = Split(*parts)
    for part, size in split.sizes.items():
        if not size:
            raise GasserError(
                f"Split {index} has no labelled {part} {graph.noun}. Label more of them (a drawn split needs a class "
                f"with at least three), or put some in the {part} part."
            )
    if len(torch.cat(parts).unique()) < sum(split.sizes.values()):
        raise GasserError(f"Split {index} has a {graph.noun} in two of train, val and test: keep each in one.")
    unseen = sorted(set(labels.unique().tolist()) - set(labels[split.train].tolist()) - {UNLABELLED})
    if unseen:
        names = ", ".join(repr(graph.class_names[label] if graph.class_names else label) for label in unseen[:5])
        classes = counted(len(unseen), "class", "classes")
        log.warning("Split %d has no train %s of %s, which cannot be learnt: %s.", index, graph.noun, classes, names)
    return split
