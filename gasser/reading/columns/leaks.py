"""Columns that would flatter a score if they were features: the labels again, the split, or the rows' order."""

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

_ENOUGH = 20  # rows, for a match to be no coincidence
_ROW_NUMBER = re.compile(r"index|idx|(level_|unnamed: |\.\.\.)[\d.]+|row.?(id|no|num|number)?|(new|node|old).?id|#")
_MASK = re.compile(r"(is_|in_)?(train|training|val|valid|validation|test)([ _.]?(mask|idx|set|split)s?)?")
_FRACTION = re.compile(r"^-?0[.,]\d*[1-9]|[.,](\d?|\d{3,})[1-9]$")  # but not 1,234, which may be a whole number
_PROBED_ROWS = 50  # for a quick look, which rules out most columns
_COMPARED_ROWS = 1000
_COMPARED_EDGES = 100_000


def without_row_numbers(table: Table, names: list[str], keys: Keys) -> list[str]:
    """Leaves out the columns that number the rows, since in a table sorted by class they tell the label."""
    kept = set(map(table.find, (*keys.keep, *keys.categories)))
    numbering = [name for name in names if name not in kept and numbers_rows(table, name)]
    for name in numbering:
        if not _ROW_NUMBER.fullmatch(folded(name)) and not _is_in_order(Cells(table, name).numbers):
            as_ids = f"If the edges name them by it, set 'dataset.id={as_values(name)}'."
            raise GasserError(f"{table.name}: {name!r} may only number the nodes. {as_ids} {_fixes([name], keys)}")
        log.info("%s: column %r numbers the rows, and is left out unless dataset.keep names it.", table.name, name)
    return [name for name in names if name not in numbering]


def _is_in_order(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def numbers_rows(table: Table, name: str) -> bool:
    """Whether the column has another whole number in each row, and is named like an index or has few holes."""
    named = bool(_ROW_NUMBER.fullmatch(folded(name)))
    first = table.columns[name][:_PROBED_ROWS].to_numpy()
    too_few = len(table) < (2 if named else 2 * _ENOUGH)
    if too_few or len(set(first)) < len(first) or any(_FRACTION.search(str(cell)) for cell in first):
        return False
    values = Cells(table, name).numbers
    if not (values % 1 == 0).all() or len(np.unique(values)) < len(values):
        return False
    return named or bool(np.ptp(values) < 1.5 * len(values))


def check(table: Table, columns: list[dict[str, Any]], labels: Labels, keys: Keys) -> None:
    """Stops at a leak among the features' `columns`."""
    if not labels:
        return
    kept = set(map(table.find, keys.keep))
    columns = [column for column in columns if column["name"] not in kept]
    splits = [column["name"] for column in columns if _is_split(table, column)]
    if splits:
        raise GasserError(
            f"{table.name}: {listed(splits)} looks like a split. Give train, val and test in one column, and name it "
            f"as in 'dataset.split={as_values(splits[0])}'. {_fixes(splits, keys)}"
        )
    _refuse_copies(table, copies_among(table, [column["name"] for column in columns], labels), keys)


def check_edges(table: Table, names: list[str], ends: np.ndarray, labels: Labels, keys: Keys) -> None:
    """Stops at a column of the edges that holds their ends' labels, or that the labels were made from."""
    names = [name for name in names if name not in table.named(*keys.keep)]
    if not labels or not names:
        return
    rows = np.arange(0, len(table), 1 + len(table) // _COMPARED_EDGES)
    sample = table.only(rows)
    copies = [name for nodes in ends[:, rows] for name in copies_among(sample, names, labels.only(nodes))]
    if labels.labels is not None:
        classes = labels.labels.numpy()
        sources, targets = classes[ends[:, rows]]
        is_known = (sources != UNLABELLED) & (targets != UNLABELLED)
        for of_both in (sources == targets, np.maximum(sources, targets), np.minimum(sources, targets)):
            copies += _renaming(sample, names, np.where(is_known, of_both, UNLABELLED))
        if classes.max() == 1:
            copies += [name for name in names if _marks_a_class(Cells(table, name), ends, classes)]
    _refuse_copies(table, list(dict.fromkeys(copies)), keys)
    # A flag with the label's own name, as is_fraud may be in both tables.
    namesakes = table.named(*(key for key in keys.label_columns if isinstance(key, str)))
    flags = [name for name in names if name in namesakes and len(Cells(sample, name).texts) <= 2]
    if flags:
        raise GasserError(
            f"{table.name}: {listed(flags)} may be what the nodes' labels came from. {_fixes(flags, keys)}"
        )


def _marks_a_class(cells: Cells, ends: np.ndarray, classes: np.ndarray) -> bool:
    """Whether one class is just the nodes with a flagged edge, as when a payment's fraud makes its account's."""
    if len(cells.column[:_COMPARED_ROWS].unique()) > 2 or len(cells.texts) != 2:
        return False
    rarer_value = np.bincount(cells.codes).argmin()
    flagged = ends[:, cells.codes == rarer_value]
    labelled = np.flatnonzero(classes != UNLABELLED)
    for nodes in (flagged[0], flagged[1], flagged):
        is_marked = np.isin(labelled, nodes)
        differing = np.count_nonzero(is_marked != classes[labelled])
        smaller_class = np.bincount(classes[labelled]).min()
        if smaller_class >= _ENOUGH / 2 and min(differing, len(labelled) - differing) <= 0.02 * smaller_class:
            return True
    return False


def copies_among(table: Table, names: list[str], labels: Labels) -> list[str]:
    """The columns that only repeat the labels: under other names, or in another unit."""
    classes = labels.as_classes()
    copies = [] if classes is None else _renaming(table, names, classes)
    if not copies and labels.targets is not None:
        for target in labels.targets.numpy().T:
            copies += [name for name in _copies_of(table, names, target) if name not in copies]
    return copies


def _refuse_copies(table: Table, copies: list[str], keys: Keys) -> None:
    if copies:
        raise GasserError(
            f"{table.name}: {listed(copies)} only repeats the label, so any score is perfect. {_fixes(copies, keys)}"
        )


def _is_split(table: Table, column: dict[str, Any]) -> bool:
    if column["kind"] == "category":
        return set(column["values"]) <= {""}.union(*SPLIT_WORDS)
    if not _MASK.fullmatch(folded(column["name"])):
        return False
    return column["kind"] == "boolean" or bool(np.isin(Cells(table, column["name"]).numbers, (0, 1)).all())


def _copies_of(table: Table, names: list[str], target: np.ndarray) -> list[str]:
    known = ~np.isnan(target)
    if np.isin(target[known], (0, 1)).all():
        return _renaming(table, names, np.where(known, target, UNLABELLED).astype(int))
    rows = np.flatnonzero(known)[:_COMPARED_ROWS]
    sample = table.only(rows)
    return [name for name in names if _rescales(Cells(sample, name).numbers, target[rows])]


def _renaming(table: Table, names: list[str], classes: np.ndarray) -> list[str]:
    """The columns that have one value for each class, if together they tell all the classes apart."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    present = np.unique(classes[labelled])
    count = len(present)
    classes = np.searchsorted(present, classes)
    if count < 2 or len(labelled) < max(2 * count, count + _ENOUGH):
        return []
    probed = pa.array(labelled[:: 1 + len(labelled) // (_PROBED_ROWS * count)])
    by_class = {}
    for name in names:
        if len(table.columns[name].take(probed).unique()) <= 2 * count + 1:
            values = _value_of_each_class(Cells(table, name), classes, labelled)
            if values is not None:
                by_class[name] = values
    combinations = set(zip(*by_class.values(), strict=True))
    if len(combinations) < count:
        return []
    return [name for name, values in by_class.items() if len(np.unique(values)) == count] or list(by_class)


def _value_of_each_class(cells: Cells, classes: np.ndarray, labelled: np.ndarray) -> np.ndarray | None:
    """The one value that each class has in the column, but for 1% of the rows and 10% of any class's. Or None."""
    _, spellings = np.unique(pc.utf8_lower(cells.texts).tolist(), return_inverse=True)
    filled = labelled[~cells.gaps[labelled]]
    for rows in (labelled, filled):  # a gap may stand for a class, or be just a gap
        if len(rows) <= len(labelled) / 2:
            continue
        pairs = classes[rows], spellings[cells.codes[rows]]
        shape = classes[labelled].max() + 1, spellings.max() + 1
        counts = coo_array((np.ones(len(rows)), pairs), shape).tocsr()
        values = counts.argmax(1).ravel()
        agreeing = counts.max(1).toarray().ravel()
        if np.ptp(values) and agreeing.sum() >= 0.99 * len(rows) and (agreeing >= 0.9 * counts.sum(1)).all():
            return values
    return None


def _rescales(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether the values only rise with the label, or only fall, as another unit, a rounding or a logarithm would."""
    values, target = values[~np.isnan(values)], target[~np.isnan(values)]
    if len(values) < _ENOUGH or min(len(np.unique(values)), len(np.unique(target))) < _ENOUGH / 4:
        return False
    return any((np.diff(signed[np.lexsort([signed, target])]) >= 0).all() for signed in (values, -values))


def _fixes(names: list[str], keys: Keys) -> str:
    ignore = as_values(*keys.ignore, *names)
    keep = as_values(*keys.keep, *names)
    return f"Leave it out with 'dataset.ignore=[{ignore}]', or if it is a true feature, set 'dataset.keep=[{keep}]'."
