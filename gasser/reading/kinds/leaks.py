"""Finds relations that encode the labels, and would therefore inflate a score."""

from typing import Any

import numpy as np

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.hetero import Hetero
from gasser.reading.keys import as_values, listed
from gasser.reading.labels import Labels, combinations

_MIN_REPEATS = 20  # nodes beyond one for each pattern, to tell a copy of the labels from chance
_MAX_PATTERNS = 4  # per class, since nodes of one class also differ in which other relations they are in


def check_relations(hetero: Hetero, labels: Labels) -> None:
    """Raises if a relation links each node to a node that stands for its class, or if the class picks the relation."""
    classes = labels.as_classes()
    paths = [path for path in hetero.paths if len(path.relations) == 1]
    if classes is None or not paths:
        return
    for path in paths:
        if _tells_classes(hetero.steps(path)[0] != 0, classes, max_patterns=1):
            raise GasserError(
                f"The relation {path.relations[0]!r} only repeats the label, which would inflate any score. Leave it "
                "out, or if it is known before the label, name it among the paths: "
                f"'dataset.paths=[{as_values(path.name)}]'."
            )
    names = [path.relations[0] for path in paths]
    for sides in ([0], [1], [0, 1]):  # the sources, the targets, or both
        is_in_relation = np.zeros((len(hetero.ids), len(names)), bool)
        for column, name in enumerate(names):
            is_in_relation[hetero.relations[name].rows.ends[sides], column] = True
        if _tells_classes(is_in_relation[: len(classes)], classes, _MAX_PATTERNS):
            all_paths = as_values(*(path.name for path in hetero.paths))
            raise GasserError(
                f"A node's label follows from which of the relations {listed(names)} it is in, which would inflate any "
                "score. Join or leave out those that were made from the label. If they are known before it, set "
                f"'dataset.paths=[{all_paths}]'."
            )


def _tells_classes(marks: Any, classes: np.ndarray, max_patterns: int) -> bool:
    """Whether a node's row of the boolean matrix `marks` determines its class, for most of the classes.

    Empty rows do not count. A class may have `max_patterns` distinct rows, on average.
    """
    is_labelled = classes != UNLABELLED
    nodes = np.flatnonzero(is_labelled & (marks.sum(1) > 0))
    patterns = combinations(marks[nodes])
    num_patterns = len(np.unique(patterns))
    num_covered = len(np.unique(classes[nodes]))
    if num_covered <= max(1, len(np.unique(classes[is_labelled])) / 2):
        return False
    if num_patterns > max_patterns * num_covered or len(nodes) < num_patterns + _MIN_REPEATS:
        return False
    return len(np.unique(patterns * (classes.max() + 1) + classes[nodes])) == num_patterns
