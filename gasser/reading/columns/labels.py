"""Reads the label columns and the split column of a node table."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Split
from gasser.reading import limits
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import MISSING_VALUE_WORDS, ambiguous_separator_message, parse_numbers
from gasser.reading.keys import Keys, folded, listed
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
_MISSING_LABELS = {*map(folded, MISSING_VALUE_WORDS), *MISSING_LABEL_WORDS}
_FEW_LABELS = 10  # with more distinct labels than this, a numeric column is assumed to hold amounts
_MAX_PLACEHOLDERS = 3  # up to this many distinct words among amounts may stand for a missing label
_FLOAT32_LIMIT = 3e38
_LIST = re.compile(r"\[.*\]|\{.*\}")
_YES_OR_NO = {"yes": "1", "y": "1", "no": "0", "n": "0"}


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
    texts = _canonical_labels(cells, keys)  # one for each distinct cell; `texts[cells.codes]` would be the column
    if not any(texts):
        log.warning("%s holds no label.", cells.where)
        return Labels()
    parsed = parse_numbers(pa.array(texts), cells.decimal)
    number_of = dict(zip(texts, parsed.values, strict=True))  # NaN for a word
    missing_words = {text for text in texts if folded(text) in _MISSING_LABELS}
    is_numeric = _are_float32_numbers([number_of[text] for text in texts if text not in missing_words])
    if is_numeric and len(texts) > _FEW_LABELS and keys.unlabelled is None:
        # Among amounts, a word such as "unknown" cannot be a class, so it is a missing value.
        texts = ["" if text in missing_words else text for text in texts]
    labels = _sort_labels(set(texts) - {""})
    separator = _detect_separator(labels, is_numeric, cells.where, keys)
    if keys.unlabelled is None:
        suspects = _possible_placeholders(labels, number_of) if separator is None else MISSING_VALUE_WORDS
        check_no_missing_label_codes(labels, cells.where, suspects)
    if separator is not None:
        return _read_multilabel_column(texts, cells, separator)
    classes = _read_class_column(texts, cells, labels)
    if is_numeric and parsed.ambiguous_cell:
        raise GasserError(f"{cells.where}: {ambiguous_separator_message(parsed.ambiguous_cell)}")
    # A few labels 0, 1, 2... are class ids. A longer run of integers may be counts, and so a regression target.
    are_class_ids = len(labels) <= _FEW_LABELS and [number_of[label] for label in labels] == list(range(len(labels)))
    is_declared_categorical = name in map(table.find, keys.categories)
    if not is_numeric or are_class_ids or is_declared_categorical:
        return classes
    return with_regression_target(classes, torch.from_numpy(parsed.values[cells.codes]), name)


def _are_float32_numbers(values: list[float]) -> bool:
    return len(values) > 0 and not np.isnan(values).any() and np.abs(values).max() < _FLOAT32_LIMIT


def _possible_placeholders(labels: list[str], number_of: dict[str, float]) -> Sequence[str]:
    words = [label for label in labels if np.isnan(number_of[label])]
    are_few_among_amounts = len(labels) > _FEW_LABELS and len(words) <= _MAX_PLACEHOLDERS
    return words if are_few_among_amounts else MISSING_VALUE_WORDS


def _read_class_column(texts: list[str], cells: Cells, labels: list[str]) -> Labels:
    counts = Counter(label.casefold() for label in labels)
    clashing = [label for label in labels if counts[label.casefold()] > 1]
    if clashing:
        raise GasserError(f"{cells.where}: {listed(clashing)} differ only in case. Spell them alike, or rename one.")
    class_ids = {label: class_id for class_id, label in enumerate(labels)}
    class_of_text = np.array([class_ids.get(text, UNLABELLED) for text in texts])
    return Labels(torch.from_numpy(class_of_text[cells.codes]), tuple(labels))


def read_optional_labels(table: Table, keys: Keys) -> Labels:
    """Reads the labels of new data. Absent or invalid labels give an empty result, so that prediction goes on."""
    if not all(map(table.matching, keys.label_columns)):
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
    words = [folded(text) for text in cells.texts.tolist()]
    masks = [np.isin(words, spellings)[cells.codes] for spellings in SPLIT_WORDS]
    is_assigned = np.any(masks, axis=0)
    rows = np.flatnonzero(~is_assigned & ~cells.is_missing)
    if len(rows):
        problem = f"the split {table.cell(cells.name, rows[0])!r} is not train, val, test or empty."
        raise table.error_at(rows, f"{problem} Fix it, or set dataset.split=null.")
    split = Split(*(torch.from_numpy(np.flatnonzero(mask)) for mask in masks))
    return (split,) if is_assigned.any() else ()


def _sort_labels(labels: Iterable[str]) -> list[str]:
    """Sorts by length and then alphabetically, which puts integers in numeric order."""
    return sorted(labels, key=lambda label: (len(label), label))


def _strip_zero_decimals(text: str) -> str:
    """Rewrites 7.0 and 7,00 as 7."""
    return re.sub(r"^([+-]?\d+)(\.0*|,00?)$", r"\1", text)


def _canonical_labels(cells: Cells, keys: Keys) -> list[str]:
    """Returns the label for each of `cells.texts`, or "" if it is unlabelled.

    All variants of one label map to the shortest variant, with ties broken by frequency.
    """
    texts = [unicodedata.normalize("NFC", text) for text in cells.texts.tolist()]
    counts: Counter[str] = Counter()
    variants = defaultdict(list)
    for text, count in zip(texts, np.bincount(cells.codes).tolist(), strict=True):
        counts[text] += count
        variants[_comparison_key(text)].append(text)
    label_of_text = {}
    for spellings in variants.values():
        preferred = min(spellings, key=lambda text: (len(text), -counts[text], text))
        label_of_text |= dict.fromkeys(spellings, preferred)
    unlabelled = {_strip_zero_decimals(folded(word)) for word in keys.unlabelled or ()}
    return ["" if _strip_zero_decimals(text.casefold()) in unlabelled else label_of_text[text] for text in texts]


def _comparison_key(label: str) -> str:
    """Gives 1 and 1.0 the same key, and likewise "gold", "Gold" and "gold.". Single letters keep their case."""
    label = _strip_zero_decimals(" ".join(unicodedata.normalize("NFKC", label).split()))
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def _split_cell(text: str, separator: str) -> set[str]:
    """The labels in one cell, which may also be a list as Python or PostgreSQL prints it: ['a', 'b'] or {a,b}."""
    if _LIST.fullmatch(text):
        text = re.sub("['\"]", "", text[1:-1])
    return {part.strip() for part in text.split(separator)} - {""}


def _detect_separator(labels: list[str], is_numeric: bool, where: str, keys: Keys) -> str | None:
    """Returns the separator of a multi-label column, or None if each cell is one label. Raises if that is ambiguous."""
    if keys.label_separator is not None:
        return None if keys.label_separator == "none" else keys.label_separator
    if all(map(_LIST.fullmatch, labels)):
        return ","
    for separator in ";|,/+&":
        examples = [label for label in labels if separator in label and folded(label) != "n/a"]
        if not examples:
            continue
        counts = Counter(part for label in labels for part in _split_cell(label, separator))
        cells_share_a_part = any(count > 1 for count in counts.values())
        is_usual_separator = separator in ";|"
        if cells_share_a_part and is_usual_separator:
            return separator
        are_formatted_numbers = is_numeric and len(counts) > 20  # decimals such as 1,5 have many distinct parts
        if is_usual_separator or (cells_share_a_part and not are_formatted_numbers):
            advice = f"If so, set \"dataset.label_separator='{separator}'\"; if not, dataset.label_separator=none."
            raise GasserError(f"{where}: {examples[0]!r} may be several labels. {advice}")
    return None


def _read_multilabel_column(texts: list[str], cells: Cells, separator: str) -> Labels:
    """Reads cells such as "a;b" as a 0/1 target for each label."""
    from sklearn.preprocessing import MultiLabelBinarizer

    label_sets = [_split_cell(text, separator) for text in texts]
    names = _sort_labels(set().union(*label_sets))
    limits.check_cells(len(cells.codes), len(names))
    binarizer = MultiLabelBinarizer(classes=names, sparse_output=True)
    indicators = binarizer.fit_transform(label_sets).astype(np.float32).toarray()
    is_unlabelled = [not text for text in texts]
    indicators[is_unlabelled] = np.nan
    message = "%s holds several of %d labels a node, separated by %r. dataset.label_separator=none keeps cells whole."
    log.info(message, cells.where, len(names), separator)
    return from_target_columns(torch.from_numpy(indicators[cells.codes]), tuple(names)) if names else Labels()


def _read_target_columns(table: Table, names: list[str], keys: Keys) -> Labels:
    advice = "Several label columns must hold numbers, or yes and no. List missing values in dataset.unlabelled."
    columns = []
    for name in names:
        cells = Cells(table, name)
        texts = [_YES_OR_NO.get(text.lower(), text) for text in _canonical_labels(cells, keys)]
        if keys.unlabelled is None:
            check_no_missing_label_codes([text for text in texts if text not in MISSING_VALUE_WORDS], cells.where)
        column = pa.chunked_array([pa.array(texts, pa.string()).take(cells.codes)])
        normalised_table = replace(table, columns={name: column}, decimal=cells.decimal)
        values = torch.from_numpy(Cells(normalised_table, name).checked_numbers(advice))
        check_float32_precision(values, name)
        columns.append(values)
    return from_target_columns(torch.stack(columns, 1), tuple(names))
