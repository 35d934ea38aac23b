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

_ROW_NUMBER_NAME = re.compile(
    r"""index | idx | \#
    | row.?(id|no|num|number)?
    | (new|node|old).?id
    | (level_|unnamed:\ )[\d.]+  # pandas' level_0 and Unnamed: 0
    | \.\.\.[\d.]+  # R's ...1
    """,
    re.VERBOSE,
)
_FRACTION = re.compile(
    r"""^-?0[.,]\d*[1-9]  # 0.125
    | [.,]\d?[1-9]$  # 1.5 or 1.25
    | [.,]\d{3,}[1-9]$  # 1.2345 or longer; three decimals are left out, since 1,234 may be an integer
    """,
    re.VERBOSE,
)
_MASK_NAME = re.compile(
    r"""(is_|in_)?(train|training|val|valid|validation|test)
    ([ _.]?(mask|idx|set|split)s?[ _.]?\d*)?  # as in train_mask, or train_mask_0 of several splits
    """,
    re.VERBOSE,
)
_FOLD_NAME = re.compile(r"(k|cv)?[ _.-]?fold([ _.]?id)?|partition|split[ _.]?\d+")
_ALL_SPLIT_WORDS = {word for spellings in SPLIT_WORDS for word in spellings}
_HELD_OUT_WORDS = ("val", "valid", "validation", "test", "holdout")

_MIN_ROWS = 20  # with fewer rows, a column may match the labels by chance
_MIN_CONSECUTIVE_ROWS = 40  # with fewer rows, a true feature may be consecutive integers by chance
_MAX_RANGE_PER_ROW = 1.5  # for unique integers to count as nearly consecutive
_SCREENED_ROWS = 50  # a first test on this many rows rules out most columns
_MAX_COMPARED_ROWS = 1000
_MAX_COMPARED_EDGES = 100_000
_MIN_DISTINCT_VALUES = 5  # with fewer, a column may be monotonic in a target by chance
_MIN_AGREEMENT = 0.99  # the share of all rows that must hold their class's most common value, in a copy of the labels
_MIN_AGREEMENT_PER_CLASS = 0.9  # the same, within each class
# An edge flag is a binary edge column, such as is_fraud.
_MIN_CLASS_SIZE = 10  # an edge flag may match a smaller class by chance
# The labels count as derived from an edge flag if the two disagree on at most this share of the rarer class's size.
_MAX_MISMATCH_SHARE = 0.02


def without_row_numbers(table: Table, names: list[str], keys: Keys) -> list[str]:
    """Returns `names` without row-number columns, which leak the label when the table is sorted by class.

    Raises if such a column is unsorted and is not named like an index, since it may be the node ids or a true feature.
    """
    kept = {table.find(key) for key in (*keys.keep, *keys.categories)}
    row_number_columns = [name for name in names if name not in kept and is_row_number_column(table, name)]
    for name in row_number_columns:
        if not is_named_like_index(name) and not _is_sorted(Cells(table, name).numbers):
            id_advice = f"If the edges name them by it, set 'dataset.id={as_values(name)}'."
            advice = _ignore_or_keep_advice([name], keys)
            raise GasserError(f"{table.name}: {name!r} may only number the nodes. {id_advice} {advice}")
        log.info("%s: column %r numbers the rows, and is left out unless dataset.keep names it.", table.name, name)
    return [name for name in names if name not in row_number_columns]


def is_named_like_index(name: str) -> bool:
    return bool(_ROW_NUMBER_NAME.fullmatch(folded(name)))


def _is_sorted(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def is_row_number_column(table: Table, name: str) -> bool:
    """Whether the column holds unique integers, and either is named like an index or is nearly consecutive."""
    has_index_name = is_named_like_index(name)
    if len(table) < (2 if has_index_name else _MIN_CONSECUTIVE_ROWS):
        return False
    first_cells = table.columns[name][:_SCREENED_ROWS].to_numpy()  # a quick test, before parsing the whole column
    has_duplicates = len(set(first_cells)) < len(first_cells)
    if has_duplicates or any(_FRACTION.search(str(cell)) for cell in first_cells):
        return False
    values = Cells(table, name).numbers
    are_unique_integers = (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    if not are_unique_integers:
        return False
    is_nearly_consecutive = bool(np.ptp(values) < _MAX_RANGE_PER_ROW * len(values))
    return has_index_name or is_nearly_consecutive


def check_features(table: Table, columns: list[dict[str, Any]], labels: Labels, keys: Keys) -> None:
    """Raises if a feature column encodes the split or copies a label. `columns` are the features' schema entries."""
    if not labels:
        return
    kept = {table.find(key) for key in keys.keep}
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
    names = [name for name in names if name not in table.find_all(*keys.keep)]
    if not labels or not names:
        return
    rows = _sampled_edges(table)
    sample = table.take_rows(rows)
    copies = _copies_of_one_end(table, names, ends, labels)
    if labels.labels is not None:
        classes = labels.labels.numpy()
        copies += _copies_of_both_ends(sample, names, classes[ends[:, rows]])
    _raise_for_copies(table, list(dict.fromkeys(copies)), keys)
    # A binary edge column with the label's name, such as is_fraud in both tables, is suspect too.
    label_names = table.find_all(*(key for key in keys.label_columns if isinstance(key, str)))
    flags = [name for name in names if name in label_names and len(Cells(sample, name).distinct_texts) <= 2]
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
            "dataset.weight=null, or if they are a true feature, add their name, such as weight, to dataset.keep."
        )


def _sampled_edges(table: Table) -> np.ndarray:
    return np.arange(0, len(table), 1 + len(table) // _MAX_COMPARED_EDGES)


def _copies_of_one_end(table: Table, names: list[str], ends: np.ndarray, labels: Labels) -> list[str]:
    """Returns the edge columns that copy the source's or the target's label, or that flag the nodes of one class."""
    rows = _sampled_edges(table)
    sample = table.take_rows(rows)
    copies = []
    for nodes in ends[:, rows]:
        copies += find_label_copies(sample, names, labels.take_rows(nodes))
    if labels.labels is None:
        return copies
    classes = labels.labels.numpy()
    is_binary = classes.max() == 1
    if is_binary:
        copies += [name for name in names if _flag_determines_class(Cells(table, name), ends, classes)]
    return copies


def _copies_of_both_ends(table: Table, names: list[str], end_classes: np.ndarray) -> list[str]:
    """Returns the edge columns that copy `source_class == target_class`, or the two class ids' maximum or minimum."""
    source_classes, target_classes = end_classes
    is_labelled = (source_classes != UNLABELLED) & (target_classes != UNLABELLED)
    copies = []
    for edge_classes in (source_classes == target_classes, end_classes.max(0), end_classes.min(0)):
        copies += _copies_of_classes(table, names, np.where(is_labelled, edge_classes, UNLABELLED))
    return copies


def _flag_determines_class(cells: Cells, ends: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a binary edge column gives the binary node labels, as when an account is fraud if any payment is."""
    may_be_binary = len(cells.column[:_MAX_COMPARED_ROWS].unique()) <= 2  # a quick test that rules out most columns
    if not may_be_binary or len(cells.distinct_texts) != 2:
        return False
    rarer_value = np.bincount(cells.codes).argmin()
    flagged_ends = ends[:, cells.codes == rarer_value]
    labelled = np.flatnonzero(classes != UNLABELLED)
    smaller_class_size = np.bincount(classes[labelled]).min()
    if smaller_class_size < _MIN_CLASS_SIZE:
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
    """Whether the column holds words such as "train" and "test", numbers of folds, or a mask such as `train_mask`."""
    if column["kind"] == "category":
        categories = set(column["values"]) - {""}
        has_train_and_held_out = "train" in categories and not categories.isdisjoint(_HELD_OUT_WORDS)
        return has_train_and_held_out or categories <= _ALL_SPLIT_WORDS
    if _FOLD_NAME.fullmatch(folded(column["name"])):
        return bool((Cells(table, column["name"]).numbers % 1 == 0).all())
    if not _MASK_NAME.fullmatch(folded(column["name"])):
        return False
    return column["kind"] == "boolean" or bool(np.isin(Cells(table, column["name"]).numbers, (0, 1)).all())


def _copies_of_target(table: Table, names: list[str], target: np.ndarray) -> list[str]:
    is_labelled = ~np.isnan(target)
    if np.isin(target[is_labelled], (0, 1)).all():
        return _copies_of_classes(table, names, np.where(is_labelled, target, UNLABELLED).astype(int))
    rows = np.flatnonzero(is_labelled)[:_MAX_COMPARED_ROWS]
    sample = table.take_rows(rows)
    return [name for name in names if _is_monotonic_in_target(Cells(sample, name).numbers, target[rows])]


def _copies_of_classes(table: Table, names: list[str], classes: np.ndarray) -> list[str]:
    """Returns the columns that are constant within each class, provided that together they identify every class."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    class_ids, row_classes = np.unique(classes[labelled], return_inverse=True)
    num_classes = len(class_ids)
    # Any column is constant on one row, so the first row of each class proves nothing.
    has_enough_rows = len(labelled) - num_classes >= _MIN_ROWS
    has_two_rows_per_class = len(labelled) >= 2 * num_classes
    if num_classes < 2 or not has_enough_rows or not has_two_rows_per_class:
        return []
    class_values = {}  # for each column that is constant within the classes, its value in each class
    for name in _columns_with_few_values(table, names, labelled, num_classes):
        values = _value_of_each_class(Cells(table, name), labelled, row_classes)
        if values is not None:
            class_values[name] = values
    if not class_values:
        return []
    values_by_class = np.column_stack(list(class_values.values()))  # (classes, columns)
    identify_every_class = len(np.unique(values_by_class, axis=0)) == num_classes
    if not identify_every_class:
        return []
    sufficient_alone = [name for name, values in class_values.items() if len(np.unique(values)) == num_classes]
    return sufficient_alone or list(class_values)  # blames as few columns as it can


def _columns_with_few_values(table: Table, names: list[str], rows: np.ndarray, num_classes: int) -> list[str]:
    """A quick test on a sample of the `rows`, which rules out most columns as copies of the classes."""
    step = 1 + len(rows) // (_SCREENED_ROWS * num_classes)
    sampled_rows = pa.array(rows[::step])
    max_values = 2 * num_classes + 1  # allows for two spellings of each class, and a missing value
    return [name for name in names if len(table.columns[name].take(sampled_rows).unique()) <= max_values]


def _value_of_each_class(cells: Cells, rows: np.ndarray, row_classes: np.ndarray) -> np.ndarray | None:
    """Returns the id of each class's most common value, or None unless the column is nearly constant in each class.

    `rows` are the labelled rows, and `row_classes` their classes.
    """
    values = _case_insensitive_codes(cells)[rows]
    num_classes = row_classes.max() + 1
    # A missing value may itself encode a class, so all rows are tried first, and then only the rows with a value.
    modes = _modes_if_nearly_constant(row_classes, values, num_classes)
    has_value = ~cells.is_missing[rows]
    if modes is None and has_value.mean() > 0.5:
        modes = _modes_if_nearly_constant(row_classes[has_value], values[has_value], num_classes)
    return modes


def _case_insensitive_codes(cells: Cells) -> np.ndarray:
    """Returns an id for each row's value. Values that differ only in case share an id."""
    _, value_ids = np.unique(pc.utf8_lower(cells.distinct_texts).tolist(), return_inverse=True)
    return value_ids[cells.codes]


def _modes_if_nearly_constant(classes: np.ndarray, values: np.ndarray, num_classes: int) -> np.ndarray | None:
    """Returns each class's most common value, if nearly all its rows hold that value and the classes differ in it."""
    num_rows, num_values = len(values), values.max() + 1
    contingency = coo_array((np.ones(num_rows), (classes, values)), shape=(num_classes, num_values)).tocsr()
    modes = contingency.argmax(1).ravel()
    mode_counts = contingency.max(1).toarray().ravel()
    differs_by_class = np.ptp(modes) > 0
    holds_overall = mode_counts.sum() >= _MIN_AGREEMENT * num_rows
    holds_in_each_class = (mode_counts >= _MIN_AGREEMENT_PER_CLASS * contingency.sum(1)).all()
    return modes if differs_by_class and holds_overall and holds_in_each_class else None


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
