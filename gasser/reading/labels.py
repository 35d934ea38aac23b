"""Represents labels as classes, as numeric targets, or as both. The task later picks the form that it needs."""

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

# Class names that may stand for a missing label.
MISSING_LABEL_WORDS = {
    "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "?", "blank", "(blank)", "empty", "(empty)", "missing",
    "unknown", "undefined", "unlabelled", "unlabeled", "unclassified", "unassigned", "unspecified",
    "not available", "not known", "not set", "(not set)", "no label", "no data", "tbd", "not found", "no match",
    "<na>", "#n/a", "(null)", "<null>", "[null]", "k.a.", "n/d",
    "\\n",  # the \N of SQL dumps, in lower case
}  # fmt: skip
_MISSING_LABEL_CODES = (-1, -9, -99, -100, -999, -9999)  # in a numeric array
_MISSING_LABEL_CODE_TEXT = re.compile(r"-(1|100|9+)([.,]0*)?")  # such codes as a table spells them: -1, -999.0
_MIN_RELATIVE_STD = 1e-5  # float32 has 7 digits, so below this, the values' differences keep fewer than 2 digits
_MAX_CLASS_CODES = 10


@dataclass(frozen=True)
class Labels:
    """The label arguments of `Graph.build`. It is falsy if there are neither classes nor targets."""

    labels: Tensor | None = None  # (n,): class ids, or UNLABELLED
    class_names: tuple[str, ...] | None = None
    targets: Tensor | None = None  # (n, t): regression or 0/1 multi-label targets, NaN where missing
    target_names: tuple[str, ...] | None = None

    def __bool__(self) -> bool:
        return self.labels is not None or self.targets is not None

    def take_rows(self, rows: np.ndarray) -> "Labels":
        labels = None if self.labels is None else self.labels[rows]
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, labels=labels, targets=targets)

    def as_classes(self) -> np.ndarray | None:
        """Returns a class id per node, or None for regression targets. Each combination of 0/1 targets is one class."""
        if self.labels is not None:
            return self.labels.numpy()
        if self.targets is None or not np.isin(self.targets.nan_to_num(), (0, 1)).all():
            return None
        indicators = self.targets.numpy()
        return np.where(np.isnan(indicators).all(1), UNLABELLED, distinct_row_ids(indicators == 1))


def distinct_row_ids(indicators: Any) -> np.ndarray:
    """Gives each distinct row of a dense or sparse boolean matrix an id from 0, using a random hash of the row."""
    column_hashes = np.random.default_rng(0).integers(1 << 40, size=indicators.shape[1])
    _, row_ids = np.unique(indicators @ column_hashes, return_inverse=True)
    return row_ids


def check_no_missing_label_codes(names: Sequence[str], where: str, suspects: Collection[str] = ()) -> None:
    """Raises if a class name may stand for a missing label, such as "unknown", or is one of the `suspects`."""
    ambiguous = [name for name in names if folded(name) in MISSING_LABEL_WORDS or name in suspects]
    negative = [name for name in names if re.match(r"-\d", name)]
    # A single negative class may be a code for a missing label, except with two classes, which may be -1 and 1.
    if len(names) > 2 and len(negative) == 1 and _MISSING_LABEL_CODE_TEXT.fullmatch(negative[0]):
        ambiguous += negative
    if ambiguous:
        raise GasserError(
            f"{where} holds {listed(ambiguous)}. If that means no label, set "
            f"'dataset.unlabelled=[{as_values(*ambiguous)}]'; if it is a class, 'dataset.unlabelled=[]'."
        )


def from_numbers(
    y: Tensor, num_nodes: int, class_names: tuple[str, ...] | None = None, keep_negative: bool = False
) -> Labels:
    """Reads a numeric `y` as classes, as regression targets, or as both.

    Non-integers are regression targets. Consecutive integers from 0 are classes. Any other integers are stored as both.
    `class_names` name the values 0, 1, 2..., or the columns of a 2-D `y`. NaN is a missing label, and a negative code
    may be one too: see `_mask_missing_code`.
    """
    if y.numel() != num_nodes:
        return _from_matrix(y, num_nodes, class_names)
    y = y.flatten().double()
    if bool((y[~y.isnan()] % 1 != 0).any()):
        return with_regression_target(Labels(), y, "y")
    y = _mask_missing_code(y, bool(class_names), keep_negative)
    values = y[~y.isnan()].unique()  # sorted
    if not len(values):
        return Labels()
    lowest, highest = values[0], values[-1]
    labels = torch.searchsorted(values, y).masked_fill(y.isnan(), UNLABELLED)
    if class_names and lowest >= 0 and highest < len(class_names):
        return Labels(labels, tuple(str(class_names[int(value)]) for value in values.tolist()))
    classes = Labels(labels, tuple(f"{value:.0f}" for value in values.tolist()))
    are_class_ids = lowest == 0 and highest == len(values) - 1
    return classes if are_class_ids else with_regression_target(classes, y, "y")


def _mask_missing_code(y: Tensor, has_class_names: bool, keep_negative: bool) -> Tensor:
    """Replaces a code such as -1 with NaN, if all other values are non-negative.

    With class names, the code always means a missing label. Without them, it is kept as a class if `keep_negative` is
    set, or if the labels are binary, such as -1 and 1.
    """
    negative_values = y[y < 0].unique().tolist()
    if len(negative_values) != 1 or negative_values[0] not in _MISSING_LABEL_CODES:
        return y
    code = negative_values[0]
    is_binary = len(y[y >= 0].unique()) == 1
    if (keep_negative or is_binary) and not has_class_names:
        return y
    log.info("y = %d means no label; dataset.unlabelled=[] makes it a class.", code)
    return y.masked_fill(y == code, torch.nan)


def _from_matrix(y: Tensor, num_nodes: int, names: tuple[str, ...] | None) -> Labels:
    if y.dim() != 2 or len(y) != num_nodes:
        raise GasserError(f"y has shape {tuple(y.shape)}: give a row for each of the {num_nodes} nodes.")
    if not y.numel():
        return Labels()
    if not names or len(names) != y.shape[1]:
        names = tuple(map(str, range(y.shape[1])))
    for name, column in zip(names, y.T, strict=True):
        check_float32_precision(column, f"y[{name}]")
    targets = _as_finite_float32(y)
    is_binary = bool(((targets == 0) | (targets == 1)).all())
    has_at_most_one_label = is_binary and int(targets.sum(1).max()) == 1
    if has_at_most_one_label:  # a row of zeros is then an unlabelled node
        targets = targets.masked_fill(~targets.any(1, keepdim=True), torch.nan)
    return from_target_columns(targets, names)


def from_target_columns(targets: Tensor, names: tuple[str, ...]) -> Labels:
    """Returns (n, t) `targets` as classes if every row is either one-hot or all NaN, and otherwise as targets."""
    is_unlabelled = targets.isnan().all(1)
    rows = targets[~is_unlabelled]
    is_one_hot = bool(((rows == 0) | (rows == 1)).all() and (rows.sum(1) == 1).all())
    if is_one_hot and len(rows) and len(names) > 1:
        is_used = rows.any(0)
        labels = targets[:, is_used].nan_to_num().argmax(1).masked_fill(is_unlabelled, UNLABELLED)
        return Labels(labels, tuple(name for name, present in zip(names, is_used.tolist(), strict=True) if present))
    return Labels(targets=targets, target_names=names)


def with_regression_target(classes: Labels, values: Tensor, column: str) -> Labels:
    """Adds the numeric `values` as a regression target beside the `classes`, so that a task may use either."""
    check_float32_precision(values, column)
    return replace(classes, targets=_as_finite_float32(values[:, None]), target_names=(column,))


def check_float32_precision(values: Tensor, name: str) -> None:
    """Raises if the values vary so little around their mean that float32 would lose the differences."""
    values = values[~values.isnan()].double()
    if len(values) < 2:
        return
    is_nearly_constant = 0 < values.std() < _MIN_RELATIVE_STD * values.mean().abs()
    if is_nearly_constant and not _looks_like_class_codes(values):
        raise GasserError(
            f"{name!r} varies by only {values.std():.3g} around {values.mean():.10g}, which float32 cannot hold: "
            f"subtract {values.min():.10g} from it. If a table's column holds codes, name it in dataset.categories."
        )


def _looks_like_class_codes(values: Tensor) -> bool:
    """Whether the values are a few distinct integers that float32 holds exactly, such as 100001 and 100002."""
    are_exact_integers = bool((values % 1 == 0).all() and (values.float() == values).all())
    return are_exact_integers and len(values.unique()) <= _MAX_CLASS_CODES


def _as_finite_float32(y: Tensor) -> Tensor:
    y = y.float()
    if y.isinf().any():
        raise GasserError("y holds a value too large for float32: rescale it, or give NaN for an unknown label.")
    return y
