"""Drawing and checking the division into train, validation and test nodes."""

import logging

import numpy as np
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split

log = logging.getLogger(__name__)


def stratified_split(labels: np.ndarray, train_share: float, val_share: float, rng: np.random.Generator) -> Split:
    """A small class fills the train part first, then the test part, then validation."""
    train, val, test = [], [], []
    for nodes in _shuffled_classes(labels, rng):
        train_end = max(1, min(round(train_share * len(nodes)), len(nodes) - 2))
        val_end = max(train_end, min(train_end + max(1, round(val_share * len(nodes))), len(nodes) - 1))
        train.append(nodes[:train_end])
        val.append(nodes[train_end:val_end])
        test.append(nodes[val_end:])
    return _split(np.concatenate(train), np.concatenate(val), np.concatenate(test))


def per_class_split(labels: np.ndarray, per_class: int, val_size: int, rng: np.random.Generator) -> Split:
    classes = _shuffled_classes(labels, rng)
    rest = rng.permutation(np.concatenate([nodes[per_class:] for nodes in classes]))
    return _split(np.concatenate([nodes[:per_class] for nodes in classes]), rest[:val_size], rest[val_size:])


def _shuffled_classes(labels: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]
    return np.split(nodes, np.flatnonzero(np.diff(labels[nodes])) + 1)


def _split(*parts: np.ndarray) -> Split:
    return Split(*(torch.from_numpy(np.sort(nodes)) for nodes in parts))


def usable(split: Split, graph: Graph, index: int) -> Split:
    """The split's labelled nodes. Refuses a split whose score would mean nothing."""
    labels = graph.labels
    assert labels is not None
    parts = [nodes[labels[nodes] != UNLABELLED] for nodes in (split.train, split.val, split.test)]
    split = Split(*parts)
    for part, size in split.sizes.items():
        if not size:
            raise GasserError(
                f"Split {index} has no labelled {part} node. Label more nodes (a drawn split needs a class "
                f"of three), or put some in the {part} part."
            )
    if len(torch.cat(parts).unique()) < sum(split.sizes.values()):
        raise GasserError(f"Split {index} has a node in two of train, val and test: keep each node in one.")
    for label in sorted(set(labels.unique().tolist()) - set(labels[split.train].tolist()) - {UNLABELLED}):
        name = graph.class_names[label] if graph.class_names else label
        log.warning("Class %r has no train node in split %d, so it cannot be learnt.", name, index)
    return split
