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

from gasser.graph import UNLABELLED
from gasser.reading import limits
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import GAPS, doubtful_mark, parse_numbers
from gasser.reading.keys import Keys
from gasser.reading.labels import LIKE_NO_LABEL, Labels, classes, several
from gasser.reading.table import Table, as_value, folded, listed

log = logging.getLogger(__name__)

_PARTS = {"train": ("train", "training"), "val": ("val", "valid", "validation", "dev"), "test": ("test", "testing")}
_LIKE_NO_LABEL = {*map(folded, GAPS), *LIKE_NO_LABEL, "tbd"}
_FEW = 10  # different labels
_YES_OR_NO = {"yes": "1", "y": "1", "no": "0", "n": "0"}


def read_labels(table: Table, names: list[str], keys: Keys, problems: list[str]) -> Labels:
    if len(names) != 1:
        return _label_columns(table, names, keys, problems) if names else Labels()
    name = names[0]
    cells, where = Cells(table, name), f"{table.name}, column {name!r}"
    texts = _spellings(cells, keys)
    if not any(texts):
        log.warning("%s holds no label.", where)
        return Labels()
    decimal = table.decimal if pa.types.is_string(table.columns[name].type) else "point"
    values, doubtful = parse_numbers(pa.array(texts), decimal)
    unknown = np.array([folded(text) in _LIKE_NO_LABEL for text in texts])
    numeric = bool((np.abs(values[~unknown]) < 3e38).all() and not unknown.all())
    if numeric and len(texts) > _FEW and keys.unlabelled is None:  # among amounts, a word can only be a gap
        texts = ["" if gap else text for text, gap in zip(texts, unknown, strict=True)]
    labels = _in_order(set(texts) - {""})
    problems += _no_label(labels, where, keys)
    if separator := _separator(labels, numeric, where, keys, problems):
        return _several(texts, cells.codes, separator, where)
    if len({label.casefold() for label in labels}) < len(labels):
        problems.append(f"{where}: some labels are one letter in two cases. Spell them alike, or give longer names.")
    if numeric and doubtful:
        problems.append(f"{where}: {doubtful_mark(doubtful)}")
    words = [text for text, stray in zip(texts, np.isnan(values) & ~unknown, strict=True) if stray]
    if len(labels) > _FEW and 0 < len(words) <= 3 and keys.unlabelled is None:
        problems.append(f"{where} holds numbers but for {listed(words)}. {_settling(words)}")
    numbers = {label: number for number, label in enumerate(labels)}
    numbered = torch.from_numpy(np.array([numbers.get(text, UNLABELLED) for text in texts])[cells.codes])
    amounts = numeric and name not in map(table.find, keys.categories)
    return classes(numbered, tuple(labels), torch.from_numpy(values[cells.codes]) if amounts else None, name)


def read_masks(table: Table, name: str, problems: list[str]) -> dict[str, torch.Tensor]:
    cells = Cells(table, name)
    words = [folded(text) for text in cells.texts.tolist()]
    masks = {part: np.isin(words, spellings)[cells.codes] for part, spellings in _PARTS.items()}
    placed = np.any(list(masks.values()), axis=0)
    if len(rows := np.flatnonzero(~placed & ~cells.gaps)):
        problem = f"the split {table.cell(name, rows[0])!r} is not train, val, test or empty."
        problems.append(table.at(rows[0], f"{problem} Fix it, or set dataset.split=null.", len(rows)))
    return {f"{part}_mask": torch.from_numpy(mask) for part, mask in masks.items()} if placed.any() else {}


def _in_order(labels: Iterable[str]) -> list[str]:
    """Shorter first, which puts whole numbers in their own order."""
    return sorted(labels, key=lambda label: (len(label), label))


def _whole(text: str) -> str:
    return re.sub(r"^([+-]?\d+)(\.0*|,00?)$", r"\1", text)


def _spellings(cells: Cells, keys: Keys) -> list[str]:
    """One for each of the cells' texts. Spellings of one label get the commonest, and what means none gets ""."""
    texts = [unicodedata.normalize("NFC", text) for text in cells.texts.tolist()]
    counts = dict(zip(texts, np.bincount(cells.codes).tolist(), strict=True))
    preferred = sorted(texts, key=lambda text: (len(text), -counts[text], text))
    spelling = {_plain(text): text for text in reversed(preferred)}
    unlabelled = {_whole(folded(word)) for word in keys.unlabelled or ()}
    return ["" if _whole(text.casefold()) in unlabelled else spelling[_plain(text)] for text in texts]


def _plain(label: str) -> str:
    """1 and 1.0 are one label, and so are gold, Gold and gold. with its full stop. The letters a and A may be two."""
    label = _whole(" ".join(unicodedata.normalize("NFKC", label).split()))
    return label.casefold().removesuffix(".") if len(label) > 1 else label


def _no_label(labels: list[str], where: str, keys: Keys) -> list[str]:
    suspects = [label for label in labels if folded(label) in _LIKE_NO_LABEL]
    negative = [label for label in labels if re.match(r"-\d", label)]
    if len(labels) > 2 and len(negative) == 1 and re.fullmatch(r"-(1|100|9+)", _whole(negative[0])):
        suspects += negative
    if not suspects or keys.unlabelled is not None:
        return []
    return [f"{where} holds {listed(suspects)}. {_settling(suspects)}"]


def _settling(words: list[str]) -> str:
    values = ",".join(map(as_value, words))
    return f"If that means no label, set 'dataset.unlabelled=[{values}]'; if it is one, 'dataset.unlabelled=[]'."


def _parts(text: str, separator: str) -> set[str]:
    """Also of a list as Python prints it."""
    if text.startswith("[") and text.endswith("]"):
        text = re.sub("['\"]", "", text[1:-1])
    return {part.strip() for part in text.split(separator)} - {""}


def _separator(labels: list[str], numeric: bool, where: str, keys: Keys, problems: list[str]) -> str | None:
    """Cells hold several labels if a part of one is in others too. With a comma or a slash that is only doubtful."""
    if keys.label_separator is not None:
        return None if keys.label_separator == "none" else keys.label_separator
    if all(label.startswith("[") and label.endswith("]") for label in labels):
        return ","
    for separator in ";|,/+&":
        if example := next((label for label in labels if separator in label and folded(label) != "n/a"), None):
            counts = Counter(part for label in labels for part in _parts(label, separator))
            shared = any(count > 1 for count in counts.values())
            if shared and separator in ";|":
                return separator
            if separator in ";|" or (shared and not (numeric and len(counts) > 20)):
                problems.append(
                    f"{where}: {example!r} may be several labels. If so, set "
                    f"\"dataset.label_separator='{separator}'\"; if not, dataset.label_separator=none."
                )
                break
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


def _label_columns(table: Table, names: list[str], keys: Keys, problems: list[str]) -> Labels:
    fix, columns = "Several label columns must hold numbers, or yes and no. See dataset.unlabelled for gaps.", []
    for name in names:
        cells = Cells(table, name)
        texts = pa.array([_YES_OR_NO.get(text.lower(), text) for text in _spellings(cells, keys)], pa.string())
        decimal = table.decimal if pa.types.is_string(table.columns[name].type) else "point"
        one = replace(table, columns={name: pa.chunked_array([texts.take(cells.codes)])}, decimal=decimal)
        problems += _no_label(
            [text for text in texts.tolist() if text not in GAPS], f"{table.name}, column {name!r}", keys
        )
        columns.append(Cells(one, name).checked_numbers(fix, problems))
    return several(torch.from_numpy(np.stack(columns, 1)), tuple(names))
