"""A node table's labels and its split."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Split
from gasser.reading import limits
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import GAPS, doubtful_mark, parse_numbers
from gasser.reading.keys import Keys, folded
from gasser.reading.labels import LIKE_NO_LABEL, Labels, check_all_real, check_digits, several, with_values
from gasser.reading.table import Table

log = logging.getLogger(__name__)

SPLIT_WORDS = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))
_LIKE_NO_LABEL = {*map(folded, GAPS), *LIKE_NO_LABEL}
_FEW = 10  # different labels
_LIST = re.compile(r"\[.*\]|\{.*\}")
_YES_OR_NO = {"yes": "1", "y": "1", "no": "0", "n": "0"}


def read_labels(table: Table, keys: Keys) -> Labels:
    names = table.asked("label", *keys.label_columns)
    if not names:
        if keys.label is not None:
            log.info("%s has no labels; dataset.label=NAME names their column.", table.name)
        return Labels()
    for name in names:
        table.check_computed(name, "dataset.label=null")
    if len(names) > 1:
        return _label_columns(table, names, keys)
    cells = Cells(table, names[0])
    texts = _spellings(cells, keys)
    if not any(texts):
        log.warning("%s holds no label.", cells.where)
        return Labels()
    values, doubtful, _ = parse_numbers(pa.array(texts), cells.decimal)
    unknown = np.array([folded(text) in _LIKE_NO_LABEL for text in texts])
    numeric = bool((np.abs(values[~unknown]) < 3e38).all() and not unknown.all())  # all are numbers that fit float32
    if numeric and len(texts) > _FEW and keys.unlabelled is None:  # among amounts, a word can only be a gap
        texts = ["" if gap else text for text, gap in zip(texts, unknown, strict=True)]
    labels = _in_order(set(texts) - {""})
    separator = _separator(labels, numeric, cells.where, keys)
    words = {text for text, value in zip(texts, values, strict=True) if text and np.isnan(value)}
    # A few words among many numbers may mean no label.
    are_strays = separator is None and len(labels) > _FEW and len(words) <= 3
    if keys.unlabelled is None:
        check_all_real(labels, cells.where, words if are_strays else GAPS)
    if separator is not None:
        return _several(texts, cells.codes, separator, cells.where)
    if len({label.casefold() for label in labels}) < len(labels):
        raise GasserError(f"{cells.where}: some labels are one letter in two cases. Spell them alike, or longer.")
    if numeric and doubtful:
        raise GasserError(f"{cells.where}: {doubtful_mark(doubtful)}")
    numbers = {label: number for number, label in enumerate(labels)}
    numbered = torch.from_numpy(np.array([numbers.get(text, UNLABELLED) for text in texts])[cells.codes])
    classes = Labels(numbered, tuple(labels))
    amounts = torch.from_numpy(values[cells.codes]).masked_fill(numbered == UNLABELLED, torch.nan)
    # A few labels 0, 1, 2... only number the classes. More of them may be counts.
    are_codes = len(labels) <= _FEW and bool((amounts.nan_to_num(UNLABELLED) == numbered).all())
    if not numeric or are_codes or cells.name in map(table.find, keys.categories):
        return classes
    return with_values(classes, amounts, cells.name)


def later_labels(table: Table, keys: Keys) -> Labels:
    """A later file's labels, if it has sound ones. Absent or faulty ones do not keep its predictions back."""
    if not all(map(table.matching, keys.label_columns)):
        return Labels()
    try:
        return read_labels(table, keys)
    except GasserError as error:
        log.warning("The labels are not scored. %s", error)
        return Labels()


def read_split(table: Table, keys: Keys) -> tuple[Split, ...]:
    """The one split that its column holds, or none if that is absent or empty."""
    names = table.asked("split", keys.split)
    if not names:
        return ()
    table.check_computed(names[0], "dataset.split=null")
    cells = Cells(table, names[0])
    words = [folded(text) for text in cells.texts.tolist()]
    masks = [np.isin(words, spellings)[cells.codes] for spellings in SPLIT_WORDS]
    placed = np.any(masks, axis=0)
    rows = np.flatnonzero(~placed & ~cells.gaps)
    if len(rows):
        problem = f"the split {table.cell(cells.name, rows[0])!r} is not train, val, test or empty."
        raise table.fault(rows, f"{problem} Fix it, or set dataset.split=null.")
    split = Split(*(torch.from_numpy(np.flatnonzero(mask)) for mask in masks))
    return (split,) if placed.any() else ()


def _in_order(labels: Iterable[str]) -> list[str]:
    """Sorts the shorter labels first, which puts whole numbers in their own order."""
    return sorted(labels, key=lambda label: (len(label), label))


def _whole(text: str) -> str:
    """Makes 7 of 7.0 and of 7,00."""
    return re.sub(r"^([+-]?\d+)(\.0*|,00?)$", r"\1", text)


def _spellings(cells: Cells, keys: Keys) -> list[str]:
    """The label for each of `cells.texts`: one spelling for each, the shortest and commonest, and "" for none."""
    texts = [unicodedata.normalize("NFC", text) for text in cells.texts.tolist()]
    counts = dict(zip(texts, np.bincount(cells.codes).tolist(), strict=True))
    preferred = sorted(texts, key=lambda text: (len(text), -counts[text], text))
    spelling = {_plain(text): text for text in reversed(preferred)}
    unlabelled = {_whole(folded(word)) for word in keys.unlabelled or ()}
    return ["" if _whole(text.casefold()) in unlabelled else spelling[_plain(text)] for text in texts]


def _plain(label: str) -> str:
    """A label as it is compared: 1 and 1.0 are one, and so are "gold", "Gold" and "gold.". But a and A may be two."""
    label = _whole(" ".join(unicodedata.normalize("NFKC", label).split()))
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def _parts(text: str, separator: str) -> set[str]:
    """The labels in one cell, which may also be a list as Python or PostgreSQL prints it: ['a', 'b'] or {a,b}."""
    if _LIST.fullmatch(text):
        text = re.sub("['\"]", "", text[1:-1])
    return {part.strip() for part in text.split(separator)} - {""}


def _separator(labels: list[str], numeric: bool, where: str, keys: Keys) -> str | None:
    """The mark between a cell's several labels, if a part of one cell is in others too. Stops where in doubt."""
    if keys.label_separator is not None:
        return None if keys.label_separator == "none" else keys.label_separator
    if all(map(_LIST.fullmatch, labels)):
        return ","
    for separator in ";|,/+&":
        examples = [label for label in labels if separator in label and folded(label) != "n/a"]
        if not examples:
            continue
        counts = Counter(part for label in labels for part in _parts(label, separator))
        shared = any(count > 1 for count in counts.values())
        if shared and separator in ";|":
            return separator
        if separator in ";|" or (shared and not (numeric and len(counts) > 20)):
            raise GasserError(
                f"{where}: {examples[0]!r} may be several labels. If so, set "
                f"\"dataset.label_separator='{separator}'\"; if not, dataset.label_separator=none."
            )
    return None


def _several(texts: list[str], codes: np.ndarray, separator: str, where: str) -> Labels:
    from sklearn.preprocessing import MultiLabelBinarizer

    parts = [_parts(text, separator) for text in texts]
    names = _in_order(set().union(*parts))
    limits.check_cells(len(codes), len(names))
    marks = MultiLabelBinarizer(classes=names, sparse_output=True).fit_transform(parts).astype(np.float32).toarray()
    marks[[not text for text in texts]] = np.nan
    message = "%s holds several of %d labels a node, parted by %r. dataset.label_separator=none keeps cells whole."
    log.info(message, where, len(names), separator)
    return several(torch.from_numpy(marks[codes]), tuple(names)) if names else Labels()


def _label_columns(table: Table, names: list[str], keys: Keys) -> Labels:
    fix = "Several label columns must hold numbers, or yes and no. Name a word for a gap in dataset.unlabelled."
    columns = []
    for name in names:
        cells = Cells(table, name)
        texts = [_YES_OR_NO.get(text.lower(), text) for text in _spellings(cells, keys)]
        if keys.unlabelled is None:
            check_all_real([text for text in texts if text not in GAPS], cells.where)
        column = pa.chunked_array([pa.array(texts, pa.string()).take(cells.codes)])
        respelled = replace(table, columns={name: column}, decimal=cells.decimal)
        values = torch.from_numpy(Cells(respelled, name).checked_numbers(fix))
        check_digits(values, name)
        columns.append(values)
    return several(torch.stack(columns, 1), tuple(names))
