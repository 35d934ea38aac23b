"""Reads the label columns and the split column of a node table.

`cell_labels` has an entry for each distinct cell. A row's label is `cell_labels[cells.codes[row]]`, or "" for none.
"""

import logging
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Split
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.label_spellings import preferred_spellings, sort_labels, strip_zero_decimals
from gasser.reading.columns.multilabel import detect_separator, read_multilabel_column
from gasser.reading.columns.numbers import (
    BOOLEANS,
    MISSING_VALUE_WORDS,
    ParsedNumbers,
    ambiguous_separator_message,
    parse_numbers,
)
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import (
    MISSING_LABEL_WORDS,
    Labels,
    check_float32_precision,
    check_no_missing_label_codes,
    from_target_columns,
    with_regression_target,
)
from gasser.reading.table import Table

log = logging.getLogger(__name__)

SPLIT_WORDS = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
# A placeholder is a word that stands for a missing label: a general one such as NA, or one such as "unlabelled".
_KNOWN_PLACEHOLDERS = {*map(folded, MISSING_VALUE_WORDS), *MISSING_LABEL_WORDS}
_FEW_WORDS = 3  # up to this many distinct words in a column of numbers are suspected of being placeholders
_FEW_LABELS = 10  # a column with more distinct numbers than this is unlikely to hold classes
_FLOAT32_LIMIT = 3e38
_YES_OR_NO = {"yes": "1", "y": "1", "no": "0", "n": "0"}


class _LabelColumn(NamedTuple):
    cells: Cells
    cell_labels: list[str]
    cell_numbers: ParsedNumbers  # each distinct cell as a number, or NaN for a word
    class_names: list[str]  # the distinct labels, sorted
    class_numbers: list[float]  # each class name as a number, or NaN for a word
    is_numeric: bool  # whether all labels but placeholders are numbers


def read_labels(table: Table, keys: Keys) -> Labels:
    """Reads the labels as classes, and also as regression targets if they are numbers other than class ids."""
    names = table.require("label", *keys.label_columns)
    if not names:
        if keys.label is not None:
            log.info("%s has no labels; dataset.label=NAME names their column.", table.name)
        return Labels()
    for name in names:
        table.check_no_uncomputed_formulas(name, "dataset.label=null")
    if len(names) > 1:
        return _read_target_columns(table, names, keys)
    return _read_single_column(table, names[0], keys)


def _read_single_column(table: Table, name: str, keys: Keys) -> Labels:
    cells = Cells(table, name)
    is_declared_categorical = name in table.find_all(*keys.categories)
    if not is_declared_categorical:
        cells.check_no_ditto_marks()
    cell_labels = _canonical_labels(cells, keys)
    if not any(cell_labels):
        log.warning("%s holds no label.", cells.where)
        return Labels()
    column = _parse_label_column(cells, cell_labels, keys)
    separator = detect_separator(column.class_names, column.is_numeric, cells.where, keys)
    if keys.unlabelled is None:  # the user has not listed the placeholders
        _check_no_placeholders(column, is_multilabel=separator is not None)
    if separator is not None:
        return read_multilabel_column(cells, column.cell_labels, separator)
    return _read_classes_and_target(column, is_declared_categorical)


def _parse_label_column(cells: Cells, cell_labels: list[str], keys: Keys) -> _LabelColumn:
    cell_numbers = parse_numbers(pa.array(cell_labels), cells.decimal)
    number_of = dict(zip(cell_labels, cell_numbers.values, strict=True))
    is_numeric = _is_numeric_except_placeholders(number_of)
    has_many_numbers = is_numeric and len(cell_labels) > _FEW_LABELS
    if has_many_numbers and keys.unlabelled is None:  # a word such as "unknown" cannot be a class here
        cell_labels = ["" if _is_placeholder(label) else label for label in cell_labels]
    class_names = sort_labels(set(cell_labels) - {""})
    class_numbers = [number_of[label] for label in class_names]
    return _LabelColumn(cells, cell_labels, cell_numbers, class_names, class_numbers, is_numeric)


def _read_classes_and_target(column: _LabelColumn, is_declared_categorical: bool) -> Labels:
    """Reads one class for each row. Numbers other than class ids serve as a regression target too."""
    cells = column.cells
    classes = _read_class_column(cells, column.cell_labels, column.class_names)
    if column.is_numeric and column.cell_numbers.ambiguous_cell:
        raise GasserError(f"{cells.where}: {ambiguous_separator_message(column.cell_numbers.ambiguous_cell)}")
    if is_declared_categorical:
        return classes
    _check_one_boolean_spelling(column.class_names, cells)
    if not column.is_numeric or _are_class_ids(column.class_numbers):
        return classes
    target = torch.from_numpy(column.cell_numbers.values[cells.codes])
    return with_regression_target(classes, target, cells.name)


def _is_placeholder(label: str) -> bool:
    return folded(label) in _KNOWN_PLACEHOLDERS  # which include ""


def _is_numeric_except_placeholders(number_of: dict[str, float]) -> bool:
    values = [number for label, number in number_of.items() if not _is_placeholder(label)]
    return len(values) > 0 and not np.isnan(values).any() and np.abs(values).max() < _FLOAT32_LIMIT


def _check_one_boolean_spelling(class_names: list[str], cells: Cells) -> None:
    if len(class_names) > 2 and all(label.lower() in BOOLEANS for label in class_names):
        raise GasserError(
            f"{cells.where}: {listed(class_names)} may be two classes, yes and no. If so, spell each alike; if not, "
            f"set 'dataset.categories=[{as_values(cells.name)}]'."
        )


def _are_class_ids(values: list[float]) -> bool:
    """Whether these are a few numbers 0, 1, 2... A longer run may be counts, and so a regression target."""
    return len(values) <= _FEW_LABELS and values == list(range(len(values)))


def _check_no_placeholders(column: _LabelColumn, is_multilabel: bool) -> None:
    """Raises at a class that may be a placeholder, so that the user decides with `dataset.unlabelled`."""
    class_names, where = column.class_names, column.cells.where
    non_numeric_labels = list(compress(class_names, np.isnan(column.class_numbers)))
    has_few_words_among_numbers = len(class_names) > _FEW_LABELS and len(non_numeric_labels) <= _FEW_WORDS
    if has_few_words_among_numbers and not is_multilabel:  # any word, such as "pending", is then suspect
        check_no_missing_label_codes(class_names, where, suspects=non_numeric_labels)
        return
    # Otherwise the labels are names of classes, so only the usual spellings of a missing value are suspect.
    suspects = list(MISSING_VALUE_WORDS)
    number_like = [label for label in class_names if re.match(r"[<>+-]? ?\d", label)]
    only_number_is_zero = number_like in (["0"], ["0.0"])
    if len(class_names) > 2 and only_number_is_zero:
        suspects += number_like  # a lone 0 among words may be missing, since VLOOKUP returns 0 for an empty cell
    check_no_missing_label_codes(class_names, where, suspects=suspects)


def _read_class_column(cells: Cells, cell_labels: list[str], class_names: list[str]) -> Labels:
    counts = Counter(label.casefold() for label in class_names)
    clashing = [label for label in class_names if counts[label.casefold()] > 1]
    if clashing:
        raise GasserError(f"{cells.where}: {listed(clashing)} differ only in case. Spell them alike, or rename one.")
    class_ids = {label: class_id for class_id, label in enumerate(class_names)}
    cell_classes = np.array([class_ids.get(label, UNLABELLED) for label in cell_labels])
    return Labels(torch.from_numpy(cell_classes[cells.codes]), tuple(class_names))


def read_optional_labels(table: Table, keys: Keys) -> Labels:
    """Reads the labels of new data. Absent or invalid labels give an empty result, so that prediction goes on."""
    has_label_columns = all(table.find_all(key) for key in keys.label_columns)
    if not has_label_columns:
        return Labels()
    try:
        return read_labels(table, keys)
    except GasserError as error:
        log.warning("The labels are not scored. %s", error)
        return Labels()


def read_split(table: Table, keys: Keys) -> tuple[Split, ...]:
    """Returns a tuple of the one split in the split column, or () if that column is absent or empty."""
    names = table.require("split", keys.split)
    if not names:
        return ()
    table.check_no_uncomputed_formulas(names[0], "dataset.split=null")
    cells = Cells(table, names[0])
    words = [folded(text) for text in cells.distinct_texts.tolist()]
    masks = [np.isin(words, spellings)[cells.codes] for spellings in SPLIT_WORDS]
    is_assigned = np.any(masks, axis=0)
    is_unassigned = np.isin(words, list(_KNOWN_PLACEHOLDERS))[cells.codes]  # such as "" and "unlabelled"
    rows = np.flatnonzero(~is_assigned & ~is_unassigned)
    if len(rows):
        problem = f"the split {table.cell(cells.name, rows[0])!r} is not train, val, test or empty."
        raise table.error_at(rows, f"{problem} Fix it, or set dataset.split=null.")
    split = Split(*(torch.from_numpy(np.flatnonzero(mask)) for mask in masks))
    return (split,) if is_assigned.any() else ()


def _canonical_labels(cells: Cells, keys: Keys) -> list[str]:
    """Returns the label of each distinct cell, or "" for one that `dataset.unlabelled` lists."""
    texts = [unicodedata.normalize("NFC", text) for text in cells.distinct_texts.tolist()]
    label_of = preferred_spellings(texts, np.bincount(cells.codes).tolist())
    unlabelled = {strip_zero_decimals(folded(word)) for word in keys.unlabelled or ()}
    return ["" if strip_zero_decimals(folded(text)) in unlabelled else label_of[text] for text in texts]


def _read_target_columns(table: Table, names: list[str], keys: Keys) -> Labels:
    """Reads several label columns as one numeric target each."""
    advice = "Several label columns must hold numbers, or yes and no. List missing values in dataset.unlabelled."
    columns = []
    for name in names:
        cells = Cells(table, name)
        cell_labels = [_YES_OR_NO.get(label.lower(), label) for label in _canonical_labels(cells, keys)]
        if keys.unlabelled is None:
            # NA cannot be a class here, so it is read as missing without asking.
            present = [label for label in cell_labels if label not in MISSING_VALUE_WORDS]
            check_no_missing_label_codes(present, cells.where)
        # Put the labels back in a table, so that an error can name the line of a non-numeric label.
        column = pa.chunked_array([pa.array(cell_labels, pa.string()).take(cells.codes)])
        normalised_table = replace(table, columns={name: column}, decimal=cells.decimal)
        values = torch.from_numpy(Cells(normalised_table, name).checked_numbers(advice))
        check_float32_precision(values, name)
        columns.append(values)
    return from_target_columns(torch.stack(columns, 1), tuple(names))
