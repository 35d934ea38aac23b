"""Labels as classes, as numbers, or as several for each node. The task decides which of them it needs."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.reading.keys import as_values, folded, listed

log = logging.getLogger(__name__)

LIKE_NO_LABEL = {
    *("na", "n/a", "n.a.", "n.a", "nan", "null", "none", "?", "blank", "(blank)", "empty", "(empty)", "missing"),
    *("unknown", "undefined", "unlabelled", "unlabeled", "unclassified", "unassigned", "unspecified"),
    *("not available", "not known", "not set", "(not set)", "no label", "no data", "tbd"),
    *("\\n", "<na>", "#n/a", "(null)", "<null>", "[null]"),
}
_NO_LABEL = (-1, -9, -99, -100, -999, -9999)


@dataclass(frozen=True)
class Labels:
    """The arguments of `Graph.build` with these names."""

    labels: Tensor | None = None
    class_names: tuple[str, ...] | None = None
    targets: Tensor | None = None
    target_names: tuple[str, ...] | None = None

    def __bool__(self) -> bool:
        return self.labels is not None or self.targets is not None

    def only(self, rows: np.ndarray) -> "Labels":
        labels, targets = (None if values is None else values[rows] for values in (self.labels, self.targets))
        return replace(self, labels=labels, targets=targets)

    def as_classes(self) -> np.ndarray | None:
        """With several labels a node, each combination is a class. None for amounts."""
        if self.labels is not None:
            return self.labels.numpy()
        if self.targets is None or not np.isin(self.targets.nan_to_num(), (0, 1)).all():
            return None
        marks = self.targets.numpy()
        return np.where(np.isnan(marks).all(1), UNLABELLED, combinations(marks == 1))


def combinations(marks: Any) -> np.ndarray:
    """Numbers the different rows of a matrix of booleans, dense or sparse, by a random hash of each."""
    draws = np.random.default_rng(0).integers(1 << 40, size=marks.shape[1])
    return np.unique(marks @ draws, return_inverse=True)[1]


def check_all_real(names: Sequence[str], where: str, suspects: Collection[str] = ()) -> None:
    """Stops at a class that may mean no label, and at the further `suspects`."""
    words = [name for name in names if folded(name) in LIKE_NO_LABEL or name in suspects]
    negative = [name for name in names if re.match(r"-\d", name)]
    # The one negative class may be a code for a gap, such as -1, -100 or -999.
    if len(names) > 2 and len(negative) == 1 and re.fullmatch(r"-(1|100|9+)([.,]0*)?", negative[0]):
        words += negative
    if words:
        raise GasserError(
            f"{where} holds {listed(words)}. If that means no label, set 'dataset.unlabelled=[{as_values(*words)}]'; "
            "if it is one, 'dataset.unlabelled=[]'."
        )


def from_numbers(y: Tensor, num_nodes: int, names: tuple[str, ...] | None = None, all_real: bool = False) -> Labels:
    """Reads `y`. Whole numbers are classes too. NaN means no label, and unless `all_real` so does -1 below 0, 1, 2."""
    if y.numel() != num_nodes:
        return _from_columns(y, num_nodes, names)
    y = y.flatten().double()
    values = y[~y.isnan()].unique()
    if bool((values % 1 != 0).any()):
        return with_values(Labels(), y, "y")
    starts_with_a_gap = len(values) and float(values[0]) in _NO_LABEL and bool((values[1:] >= 0).all())
    if starts_with_a_gap and (names or not (all_real or len(values) == 2)):  # -1 and 1 are two classes
        log.info("y = %d means no label; dataset.unlabelled=[] makes it one.", values[0])
        y, values = y.masked_fill(y == values[0], torch.nan), values[1:]
    if not len(values):
        return Labels()
    labels = torch.searchsorted(values, y).masked_fill(y.isnan(), UNLABELLED)
    if names and values[0] >= 0 and values[-1] < len(names):
        return Labels(labels, tuple(str(names[int(value)]) for value in values.tolist()))
    classes = Labels(labels, tuple(f"{value:.0f}" for value in values.tolist()))
    count_from_zero = values[0] == 0 and values[-1] == len(values) - 1
    return classes if count_from_zero else with_values(classes, y, "y")


def _from_columns(y: Tensor, num_nodes: int, names: tuple[str, ...] | None) -> Labels:
    if y.dim() != 2 or len(y) != num_nodes:
        raise GasserError(f"y has shape {tuple(y.shape)}: give a row for each of the {num_nodes} nodes.")
    if not y.numel():
        return Labels()
    names = names if names and len(names) == y.shape[1] else tuple(map(str, range(y.shape[1])))
    for name, column in zip(names, y.T, strict=True):
        check_digits(column, f"y[{name}]")
    marks = _finite(y)
    if bool(((marks == 0) | (marks == 1)).all()) and int(marks.sum(1).max()) == 1:
        marks = marks.masked_fill(~marks.any(1, keepdim=True), torch.nan)  # a one-hot row of zeros has no class
    return several(marks, names)


def several(targets: Tensor, names: tuple[str, ...]) -> Labels:
    """Labels from several columns. Where each labelled node has a single 1 among zeros, they are one-hot classes."""
    unknown = targets.isnan().any(1)
    rows = targets[~unknown]
    is_one_hot = bool(((rows == 0) | (rows == 1)).all() and (rows.sum(1) == 1).all())
    if is_one_hot and len(rows) and len(names) > 1:
        used = rows.any(0)
        labels = targets[:, used].nan_to_num().argmax(1).masked_fill(unknown, UNLABELLED)
        return Labels(labels, tuple(name for name, present in zip(names, used.tolist(), strict=True) if present))
    return Labels(targets=targets, target_names=names)


def with_values(classes: Labels, values: Tensor, column: str) -> Labels:
    """Adds the labels as numbers to the `classes`, so that a task may take either."""
    check_digits(values, column)
    return replace(classes, targets=_finite(values[:, None]), target_names=(column,))


def check_digits(values: Tensor, name: str) -> None:
    """Refuses numbers whose offset uses up float32's seven digits. A few whole ones that it holds exactly are codes."""
    values = values[~values.isnan()].double()
    if len(values) < 2 or not 0 < values.std() < 1e-5 * values.mean().abs():
        return
    if len(values.unique()) > 10 or (values % 1 != 0).any() or (values.float() != values).any():
        raise GasserError(
            f"{name!r} varies by only {values.std():.3g} around {values.mean():.10g}, which float32 cannot hold: "
            f"subtract {values.min():.10g} from it. If a table's column holds codes, name it in dataset.categories."
        )


def _finite(y: Tensor) -> Tensor:
    y = y.float()
    if y.isinf().any():
        raise GasserError("y holds a value too large for float32: rescale it, or give NaN for an unknown label.")
    return y
