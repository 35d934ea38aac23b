"""Reads a label column whose cells may hold several labels, such as "sport;news" or ['sport', 'news']."""

import logging
import re
from collections import Counter

import numpy as np
import torch

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.label_spellings import preferred_spellings, sort_labels
from gasser.reading.keys import Keys, folded
from gasser.reading.labels import Labels, from_target_columns

log = logging.getLogger(__name__)

_USUAL_SEPARATORS = (";", "|")  # between the labels in a multi-label cell
_AMBIGUOUS_SEPARATORS = ("\n", ",", "/", "+", "&")  # these also occur within a single label, such as R&D
_LIST = re.compile(r"\[.*\]|\{.*\}", re.DOTALL)  # NumPy breaks a long list into lines
_TUPLE = re.compile(r"\((.*,.*)?\)")
_R_VECTOR = re.compile(r"c\(.*,.*\)")  # R prints a vector of one item as that item
_EMPTY_COLLECTIONS = ("character(0)", "set()")  # as R and Python print them
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+)""")  # of a list, in which a quoted item may contain a comma
_NUMBERS_WITH_SPACES = re.compile(r"[\d.\s]+")
_ZERO_OR_ONE = re.compile(r"[01](\.0*)?|True|False")
_MIN_SHARE_OF_KNOWN_WORDS = 0.8
_MAX_NUMERIC_PARTS = 20  # distinct labels in multi-label cells that could also be numbers, such as 1,5


def _cell_parts(text: str, separator: str) -> list[str]:
    """Also splits a list as Python, NumPy, R or PostgreSQL prints it: ['a', 'b'], ['a' 'b'], c("a", "b") or {a,b}."""
    if text in _EMPTY_COLLECTIONS:
        return []
    if _R_VECTOR.fullmatch(text):
        parts = _list_items(text[2:-1], separator)
    elif _LIST.fullmatch(text) or _TUPLE.fullmatch(text):
        parts = _list_items(text[1:-1], separator)
    else:
        parts = text.split(separator)
    return [part.strip() for part in parts if part.strip()]


def _list_items(text: str, separator: str) -> list[str]:
    """Splits the `text` between a list's brackets."""
    if _NUMBERS_WITH_SPACES.fullmatch(text):
        return text.split()
    if "'" in text or '"' in text:
        return [item.strip("'\"") for item in _ITEM.findall(text)]
    return text.split(separator)


def detect_separator(labels: list[str], is_numeric: bool, where: str, keys: Keys) -> str | None:
    """Returns the separator of a multi-label column, or None if each cell is one label. Raises if it may be either.

    The test is whether different cells share a part, as "a;b" and "a;c" do.

    - `;` and `|` separate labels if cells share a part. Otherwise they raise.
    - A line break, `,` `/` `+` and `&` raise if cells share a part. Otherwise they belong to the label.
    - A space raises only if nearly all the parts are whole cells too.
    """
    if keys.label_separator is not None:
        return None if keys.label_separator == "none" else keys.label_separator
    if all(map(_LIST.fullmatch, labels)) or any(map(_R_VECTOR.fullmatch, labels)):
        return ","
    for separator in (*_USUAL_SEPARATORS, *_AMBIGUOUS_SEPARATORS):
        examples = [label for label in labels if separator in label and folded(label) != "n/a"]
        if not examples:
            continue
        part_counts = Counter(part for label in labels for part in set(_cell_parts(label, separator)))
        cells_share_a_part = any(count > 1 for count in part_counts.values())
        if separator in _USUAL_SEPARATORS:
            if cells_share_a_part:
                return separator
            raise _unclear_separator_error(where, examples[0], separator)
        # With many distinct parts, 1,5 is one decimal number, and not the labels 1 and 5.
        cells_are_numbers = is_numeric and len(part_counts) > _MAX_NUMERIC_PARTS
        if cells_share_a_part and not cells_are_numbers:
            raise _unclear_separator_error(where, examples[0], separator)
    _check_not_joined_by_spaces(labels, where)
    return None


def _check_not_joined_by_spaces(labels: list[str], where: str) -> None:
    """Raises at cells such as "cs.LG stat.ML". Unlike those of "deep learning", their words are labels too."""
    examples = [label for label in labels if " " in label]
    words = [word for label in examples for word in label.split()]
    if len(examples) > 1 and np.isin(words, labels).mean() >= _MIN_SHARE_OF_KNOWN_WORDS:
        raise _unclear_separator_error(where, examples[0], " ")


def _unclear_separator_error(where: str, label: str, separator: str) -> GasserError:
    if separator == "\n":  # which is awkward to type in a setting
        remedy = "replace the line breaks with semicolons"
    else:
        remedy = f"set \"dataset.label_separator='{separator}'\""
    advice = f"If so, {remedy}; if not, dataset.label_separator=none."
    return GasserError(f"{where}: {label!r} may be several labels. {advice}")


def _check_no_indicator_vectors(parts_by_cell: list[list[str]], cells: Cells) -> None:
    """Raises at cells such as [0, 1, 0], whose entries would be taken for two labels named 0 and 1."""
    lengths = {len(parts) for parts in parts_by_cell if parts}
    have_one_length = len(lengths) == 1 and min(lengths) > 1
    if have_one_length and all(_ZERO_OR_ONE.fullmatch(part) for parts in parts_by_cell for part in parts):
        raise GasserError(
            f"{cells.where} holds vectors of 0 and 1 as text. Give each entry a column, as in 'dataset.label=[a,b]'. "
            "If each vector is one class, set dataset.label_separator=none."
        )


def read_multilabel_column(cells: Cells, cell_labels: list[str], separator: str) -> Labels:
    """Reads cells such as "a;b" as a 0/1 target for each label."""
    from sklearn.preprocessing import MultiLabelBinarizer

    parts_by_cell = [_cell_parts(text, separator) for text in cell_labels]
    _check_no_indicator_vectors(parts_by_cell, cells)
    part_counts = Counter(part for parts in parts_by_cell for part in parts)
    label_of = preferred_spellings(list(part_counts), list(part_counts.values()))
    label_sets = [{label_of[part] for part in parts} for parts in parts_by_cell]
    names = sort_labels(set().union(*label_sets))
    limits.check_cells(len(cells.codes), len(names))
    binarizer = MultiLabelBinarizer(classes=names, sparse_output=True)
    indicators = binarizer.fit_transform(label_sets).astype(np.float32).toarray()
    is_unlabelled = [not text for text in cell_labels]
    indicators[is_unlabelled] = np.nan
    message = "%s holds several of %d labels a node, separated by %r. dataset.label_separator=none keeps cells whole."
    log.info(message, cells.where, len(names), separator)
    return from_target_columns(torch.from_numpy(indicators[cells.codes]), tuple(names)) if names else Labels()
