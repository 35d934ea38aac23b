"""Detects feature columns that leak the labels: copies of a label, split indicators and row numbers."""

import logging
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.labels import SPLIT_WORDS
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.table import Table

log = logging.getLogger(__name__)

_MIN_ROWS = 20  # with fewer rows, a column may match the labels by chance
_ROW_NUMBER_NAME = re.compile(
    r"index|idx|(level_|unnamed: |\.\.\.)[\d.]+|row.?(id|no|num|number)?|(new|node|old).?id|#"
)
_MASK_NAME = re.compile(r"(is_|in_)?(train|training|val|valid|validation|test)([ _.]?(mask|idx|set|split)s?)?")
_FRACTION = re.compile(r"^-?0[.,]\d*[1-9]|[.,](\d?|\d{3,})[1-9]$")  # but not 1,234, which may be a whole number
_SCREENED_ROWS = 50  # a first test on this many rows rules out most columns
_COMPARED_ROWS = 1000
_COMPARED_EDGES = 100_000
_MIN_DISTINCT_VALUES = 5  # with fewer, a column may be monotonic in a target by chance
_MAX_MISMATCH_SHARE = 0.02  # of the smaller class's size, for an edge flag to count as the source of the labels


def without_row_numbers(table: Table, names: list[str], keys: Keys) -> list[str]:
    """Returns `names` without row-number columns, which leak the label when the table is sorted by class."""
    kept = set(map(table.find, (*keys.keep, *keys.categories)))
    row_number_columns = [name for name in names if name not in kept and is_row_number_column(table, name)]
    for name in row_number_columns:
        if not _ROW_NUMBER_NAME.fullmatch(folded(name)) and not _is_monotonic(Cells(table, name).numbers):
            id_advice = f"If the edges name them by it, set 'dataset.id={as_values(name)}'."
            advice = _ignore_or_keep_advice([name], keys)
            raise GasserError(f"{table.name}: {name!r} may only number the nodes. {id_advice} {advice}")
        log.info("%s: column %r numbers the rows, and is left out unless dataset.keep names it.", table.name, name)
    return [name for name in names if name not in row_number_columns]


def _is_monotonic(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def is_row_number_column(table: Table, name: str) -> bool:
    """Whether the column holds unique integers, and either is named like an index or is nearly consecutive."""
    has_index_name = bool(_ROW_NUMBER_NAME.fullmatch(folded(name)))
    if len(table) < (2 if has_index_name else 2 * _MIN_ROWS):
        return False
    first_cells = table.columns[name][:_SCREENED_ROWS].to_numpy()
    has_duplicates = len(set(first_cells)) < len(first_cells)
    if has_duplicates or any(_FRACTION.search(str(cell)) for cell in first_cells):
        return False
    values = Cells(table, name).numbers
    if not (values % 1 == 0).all() or len(np.unique(values)) < len(values):
        return False
    is_nearly_consecutive = bool(np.ptp(values) < 1.5 * len(values))
    return has_index_name or is_nearly_consecutive


def check(table: Table, columns: list[dict[str, Any]], labels: Labels, keys: Keys) -> None:
    """Raises if a feature column encodes the split or copies a label. `columns` are the features' schema entries."""
    if not labels:
        return
    kept = set(map(table.find, keys.keep))
    columns = [column for column in columns if column["name"] not in kept]
    splits = [column["name"] for column in columns if _is_split(table, column)]
    if splits:
        raise GasserError(
            f"{table.name}: {listed(splits)} looks like a split. Give train, val and test in one column, and name it "
            f"as in 'dataset.split={as_values(splits[0])}'. {_ignore_or_keep_advice(splits, keys)}"
        )
    _raise_for_copies(table, find_label_copies(table, [column["name"] for column in columns], labels), keys)


def check_edges(table: Table, names: list[str], ends: np.ndarray, labels: Labels, keys: Keys) -> None:
    """Raises if an edge column copies its end nodes' labels, or appears to be what the labels were derived from.

    `ends` is (2, rows), and holds the source and target node of each row of `table`.
    """
    names = [name for name in names if name not in table.named(*keys.keep)]
    if not labels or not names:
        return
    rows = _sampled_edges(table)
    sample = table.only(rows)
    copies = _copies_of_one_end(table, names, ends, labels)
    if labels.labels is not None:
        classes = labels.labels.numpy()
        sources, targets = classes[ends[:, rows]]
        is_labelled = (sources != UNLABELLED) & (targets != UNLABELLED)
        # A column may also be a function of both ends' classes: whether they agree, or the larger or smaller one.
        for edge_classes in (sources == targets, np.maximum(sources, targets), np.minimum(sources, targets)):
            copies += _copies_of_classes(sample, names, np.where(is_labelled, edge_classes, UNLABELLED))
    _raise_for_copies(table, list(dict.fromkeys(copies)), keys)
    # A binary edge column with the label's name, such as is_fraud in both tables, is suspect too.
    label_names = table.named(*(key for key in keys.label_columns if isinstance(key, str)))
    flags = [name for name in names if name in label_names and len(Cells(sample, name).texts) <= 2]
    if flags:
        advice = _ignore_or_keep_advice(flags, keys)
        raise GasserError(f"{table.name}: {listed(flags)} may be what the nodes' labels came from. {advice}")


def check_weights(name: str, weights: np.ndarray, ends: np.ndarray, labels: Labels) -> None:
    """Raises if the weights copy an end node's label, as the third column of a file with no header may.

    Weights that only say whether the ends share a class pass, since generated graphs have those by design.
    """
    table = Table(name, {"weight": pa.chunked_array([weights])}, np.arange(len(weights)))
    if labels and _copies_of_one_end(table, ["weight"], ends, labels):
        raise GasserError(
            f"{name}: the weights only repeat the label, which would inflate any score. Leave them out with "
            "dataset.weight=null, or if they are a true feature, name their column in dataset.keep."
        )


def _sampled_edges(table: Table) -> np.ndarray:
    return np.arange(0, len(table), 1 + len(table) // _COMPARED_EDGES)


def _copies_of_one_end(table: Table, names: list[str], ends: np.ndarray, labels: Labels) -> list[str]:
    """Returns the edge columns that copy the source's or the target's label, or that flag the nodes of one class."""
    rows = _sampled_edges(table)
    sample = table.only(rows)
    copies = []
    for nodes in ends[:, rows]:
        copies += find_label_copies(sample, names, labels.only(nodes))
    if labels.labels is not None and labels.labels.max() == 1:
        classes = labels.labels.numpy()
        copies += [name for name in names if _flag_determines_class(Cells(table, name), ends, classes)]
    return copies


def _flag_determines_class(cells: Cells, ends: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a binary edge column gives the binary node labels, as when an account is fraud if any payment is."""
    if len(cells.column[:_COMPARED_ROWS].unique()) > 2 or len(cells.texts) != 2:
        return False
    rarer_value = np.bincount(cells.codes).argmin()
    flagged_ends = ends[:, cells.codes == rarer_value]
    labelled = np.flatnonzero(classes != UNLABELLED)
    smaller_class_size = np.bincount(classes[labelled]).min()
    if smaller_class_size < _MIN_ROWS / 2:
        return False
    for nodes in (flagged_ends[0], flagged_ends[1], flagged_ends):  # the sources, the targets, or both
        has_flagged_edge = np.isin(labelled, nodes)
        mismatches = np.count_nonzero(has_flagged_edge != classes[labelled])
        mismatches = min(mismatches, len(labelled) - mismatches)  # the flag may indicate either class
        if mismatches <= _MAX_MISMATCH_SHARE * smaller_class_size:
            return True
    return False


def find_label_copies(table: Table, names: list[str], labels: Labels) -> list[str]:
    """Returns the columns that copy the labels, either as renamed classes or as a monotonic function of a target."""
    classes = labels.as_classes()
    copies = [] if classes is None else _copies_of_classes(table, names, classes)
    if not copies and labels.targets is not None:
        for target in labels.targets.numpy().T:
            copies += [name for name in _copies_of_target(table, names, target) if name not in copies]
    return copies


def _raise_for_copies(table: Table, copies: list[str], keys: Keys) -> None:
    if copies:
        advice = _ignore_or_keep_advice(copies, keys)
        raise GasserError(f"{table.name}: {listed(copies)} only repeats the label, so any score is perfect. {advice}")


def _is_split(table: Table, column: dict[str, Any]) -> bool:
    """Whether the column holds only words such as "train" and "test", or is a 0/1 mask such as `train_mask`."""
    if column["kind"] == "category":
        return set(column["values"]) <= {""}.union(*SPLIT_WORDS)
    if not _MASK_NAME.fullmatch(folded(column["name"])):
        return False
    return column["kind"] == "boolean" or bool(np.isin(Cells(table, column["name"]).numbers, (0, 1)).all())


def _copies_of_target(table: Table, names: list[str], target: np.ndarray) -> list[str]:
    is_labelled = ~np.isnan(target)
    if np.isin(target[is_labelled], (0, 1)).all():
        return _copies_of_classes(table, names, np.where(is_labelled, target, UNLABELLED).astype(int))
    rows = np.flatnonzero(is_labelled)[:_COMPARED_ROWS]
    sample = table.only(rows)
    return [name for name in names if _is_monotonic_in_target(Cells(sample, name).numbers, target[rows])]


def _copies_of_classes(table: Table, names: list[str], classes: np.ndarray) -> list[str]:
    """Returns the columns that are constant within each class, provided that together they identify every class."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    class_ids = np.unique(classes[labelled])
    num_classes = len(class_ids)
    classes = np.searchsorted(class_ids, classes)  # renumbered from 0
    if num_classes < 2 or len(labelled) < max(2 * num_classes, num_classes + _MIN_ROWS):
        return []
    step = 1 + len(labelled) // (_SCREENED_ROWS * num_classes)
    screened_rows = pa.array(labelled[::step])
    class_values = {}
    for name in names:
        has_few_values = len(table.columns[name].take(screened_rows).unique()) <= 2 * num_classes + 1
        if has_few_values:
            values = _value_of_each_class(Cells(table, name), classes, labelled)
            if values is not None:
                class_values[name] = values
    value_combinations = set(zip(*class_values.values(), strict=True))
    if len(value_combinations) < num_classes:
        return []
    sufficient_alone = [name for name, values in class_values.items() if len(np.unique(values)) == num_classes]
    return sufficient_alone or list(class_values)


def _value_of_each_class(cells: Cells, classes: np.ndarray, labelled: np.ndarray) -> np.ndarray | None:
    """Returns the id of each class's most common value, or None unless the column is nearly constant in each class.

    At least 99% of all rows, and 90% of each class's rows, must hold their class's value.
    """
    _, value_ids = np.unique(pc.utf8_lower(cells.texts).tolist(), return_inverse=True)
    shape = classes[labelled].max() + 1, value_ids.max() + 1
    not_missing = labelled[~cells.is_missing[labelled]]
    for rows in (labelled, not_missing):  # missing values may encode a class, so test with and without them
        if len(rows) <= len(labelled) / 2:
            continue
        class_and_value = classes[rows], value_ids[cells.codes[rows]]
        contingency = coo_array((np.ones(len(rows)), class_and_value), shape).tocsr()  # (classes, values)
        modes = contingency.argmax(1).ravel()
        mode_counts = contingency.max(1).toarray().ravel()
        differs_by_class = np.ptp(modes) > 0
        holds_overall = mode_counts.sum() >= 0.99 * len(rows)
        if differs_by_class and holds_overall and (mode_counts >= 0.9 * contingency.sum(1)).all():
            return modes
    return None


def _is_monotonic_in_target(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the values are a monotonic function of the target, such as a change of unit, a rounding or a log."""
    is_present = ~np.isnan(values)
    values, target = values[is_present], target[is_present]
    if len(values) < _MIN_ROWS or min(len(np.unique(values)), len(np.unique(target))) < _MIN_DISTINCT_VALUES:
        return False
    for signed_values in (values, -values):
        order = np.lexsort([signed_values, target])  # by target, with ties broken by value
        if (np.diff(signed_values[order]) >= 0).all():
            return True
    return False


def _ignore_or_keep_advice(names: list[str], keys: Keys) -> str:
    ignore = as_values(*keys.ignore, *names)
    keep = as_values(*keys.keep, *names)
    return f"Leave it out with 'dataset.ignore=[{ignore}]', or if it is a true feature, set 'dataset.keep=[{keep}]'."
