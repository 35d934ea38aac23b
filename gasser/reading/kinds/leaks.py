"""Finds relations that encode the labels, and would therefore inflate a score."""

from typing import Any

import numpy as np

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.hetero import Hetero, Metapath
from gasser.reading.keys import as_values, listed
from gasser.reading.labels import Labels, distinct_row_ids

# A node's "pattern" is its row of a boolean matrix, such as the set of its neighbours in one relation.
# There must be this many more nodes than distinct patterns, or a match with the labels may be chance.
_MIN_REPEATS = 20
# With more patterns per class than this, `_check_membership` reports no leak. It exceeds 1, since a class's nodes
# may also take part in relations that do not leak.
_MAX_PATTERNS_PER_CLASS = 4
_SOURCE, _TARGET = 0, 1  # the rows of an edge index


def check_label_leaks(hetero: Hetero, labels: Labels) -> None:
    """Raises if the relations of the predicted node type reveal its class labels."""
    classes = labels.as_classes()
    one_step_paths = [path for path in hetero.paths if len(path.relations) == 1]
    if classes is None or not one_step_paths:
        return
    for path in one_step_paths:
        _check_neighbours(hetero, path, classes)
    _check_membership(hetero, [path.relations[0] for path in one_step_paths], classes)


def _check_neighbours(hetero: Hetero, path: Metapath, classes: np.ndarray) -> None:
    """Raises if the nodes of each class all have the same neighbours, as when papers link to their topic."""
    (transitions,) = hetero.transition_matrices(path)
    has_edge = transitions != 0
    if _determines_class(has_edge, classes, max_patterns_per_class=1):
        raise GasserError(
            f"The relation {path.relations[0]!r} only repeats the label, which would inflate any score. Leave it "
            "out, or if it is known before the label, name it among the paths: "
            f"'dataset.paths=[{as_values(path.name)}]'."
        )


def _check_membership(hetero: Hetero, relations: list[str], classes: np.ndarray) -> None:
    """Raises if a node's class follows from which relations it takes part in, as when each class has its own."""
    for sides in ([_SOURCE], [_TARGET], [_SOURCE, _TARGET]):  # taking part as a source, as a target, or as either
        is_in_relation = np.zeros((len(hetero.ids), len(relations)), bool)
        for column, name in enumerate(relations):
            nodes = hetero.relations[name].rows.ends[sides]
            is_in_relation[nodes, column] = True
        is_in_relation = is_in_relation[: len(classes)]  # The predicted kind's nodes come first.
        if _determines_class(is_in_relation, classes, _MAX_PATTERNS_PER_CLASS):
            all_paths = as_values(*(path.name for path in hetero.paths))
            raise GasserError(
                f"A node's label follows from which of the relations {listed(relations)} it is in, which would inflate "
                "any score. Join or leave out those that were made from the label. If they are known before it, set "
                f"'dataset.paths=[{all_paths}]'."
            )


def _determines_class(indicators: Any, classes: np.ndarray, max_patterns_per_class: int) -> bool:
    """Whether each distinct non-zero row of the boolean matrix `indicators` occurs with one class only.

    It is False without enough evidence: such rows must cover most of the classes, and be few and often repeated.
    """
    is_labelled = classes != UNLABELLED
    nodes = np.flatnonzero(is_labelled & (indicators.sum(1) > 0))
    pattern_ids = distinct_row_ids(indicators[nodes])
    num_patterns = len(np.unique(pattern_ids))
    num_classes = len(np.unique(classes[is_labelled]))
    num_covered_classes = len(np.unique(classes[nodes]))
    if num_covered_classes < 2 or num_covered_classes <= num_classes / 2:
        return False
    if num_patterns > max_patterns_per_class * num_covered_classes or len(nodes) < num_patterns + _MIN_REPEATS:
        return False
    pattern_class_pairs = set(zip(pattern_ids.tolist(), classes[nodes].tolist(), strict=True))
    return len(pattern_class_pairs) == num_patterns
