"""What a column is taken for, and how it becomes features.

`learn` gives a column's entry in the schema, made of JSON values, and `encode` needs nothing else.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading.columns import dates, times
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import as_values
from gasser.reading.labels import Labels
from gasser.reading.table import matches

Learned = dict[str, Any]

_MOST_CATEGORIES = 100
_MOST_WORDS = 20_000
_FEW = 30  # so few different cells are categories, even in a table of as few rows
_FITTED_TEXTS = 100_000
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "on", "ja", "wahr", "oui", "vrai", "1", "1.0"), 1.0)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "f", "off", "nein", "falsch", "non", "faux", "0", "0.0"), 0.0)
_UNIT_AFTER = r"^[+-]?\d[\d.,]*( ?[a-z°µ/²]{1,3}| [a-z]+| \pL{1,3}\.?| ?[元円원])$"  # 12kg, 3 years
_CURRENCY_BEFORE = r"^(\pL{1,3}\p{Sc} ?[+-]?\d[\d.,]*|\pL{1,3}\.? [+-]?\d[\d.,]*[.,]\d\d)$"  # R$ 12, SEK 12.50
_VECTOR = r"^[\[({]? *-?\d+\.[\de-]*([,;]? +|[,;])-?\d+\.[-\de.,;\s]*[\])}]?$"  # as pandas saves one: [0.5, 1.25]
_WITH_A_UNIT = f"{_UNIT_AFTER}|{_CURRENCY_BEFORE}"


def learn(cells: Cells, is_category: bool, keep_constant: bool, day_first: bool | None, labels: Labels) -> Learned:
    """Decides what kind of column this is. The kind "left out" comes with its reason."""
    if is_category and not cells.gaps.all():
        return _category(cells)
    return learn_measure(cells, keep_constant, day_first, labels) or _learn_words(cells)


def learn_measure(cells: Cells, keep_constant: bool, day_first: bool | None, labels: Labels) -> Learned | None:
    """Learns a column of numbers, booleans or dates. None for one of words."""
    filled = np.count_nonzero(~cells.gaps)
    if not filled:
        return _left_out("it is empty")
    if cells.stored_numbers is not None:
        return _measure("boolean" if pa.types.is_boolean(cells.column.type) else "number", cells.numbers, keep_constant)
    if len(cells.texts) < _FEW and np.count_nonzero(~np.isnan(_booleans(cells))) == filled:
        return _measure("boolean", _booleans(cells), keep_constant)
    if _mostly(cells, ~np.isnan(cells.numbers)):
        return _measure("number", cells.numbers, keep_constant)
    if _mostly(cells, dates.like_dates(cells.texts)[cells.codes]):
        day_first = dates.is_day_first(cells, day_first)
        days = dates.in_century(cells.texts, dates.parse_days(cells.texts, day_first))[cells.codes]
        if _mostly(cells, ~np.isnan(days)):
            return _measure("date", days) | {"day_first": day_first} | times.learn(days, labels)
    if len(cells.texts) > _FEW and _mostly(cells, matches(cells.texts, f"{_WITH_A_UNIT}|{_VECTOR}")[cells.codes]):
        name = as_values(cells.name)
        raise GasserError(
            f"{cells.where} looks like numbers with a unit, or several in a cell. Give each cell one bare number, or "
            f"set 'dataset.categories=[{name}]' or 'dataset.ignore=[{name}]'."
        )
    return None


def _learn_words(cells: Cells) -> Learned:
    """Learns a column as text if its cells have several words, and else as categories."""
    different = len(cells.texts)
    mostly_different = different > _FEW and different > np.count_nonzero(~cells.gaps) / 2
    mean_words = pc.count_substring_regex(cells.texts, r"[\pL\pN]+").to_numpy().mean()
    least_words = 1.5 if mostly_different or different > _MOST_CATEGORIES else 4
    text = _text(cells) if mean_words >= least_words else None
    if text is not None:
        return text
    return _left_out("nearly every row differs") if mostly_different else _category(cells)


def encode(cells: Cells, learned: Learned, fix: str) -> Any:
    """The features as (rows, width), sparse for categories and text. A row's depend on its own cell alone.

    `fix` is the advice for a cell that does not fit.
    """
    if learned["kind"] == "category":
        return _one_hot(cells, learned["values"])
    if learned["kind"] == "text":
        vectorizer = _vectorizer(vocabulary=learned["values"])
        vectorizer.idf_ = np.array(learned["idf"])
        return scipy.sparse.csr_array(vectorizer.transform(folded_texts(cells)).astype(np.float32))[cells.codes]
    if learned["kind"] == "date":
        return times.encode(cells, learned, fix)
    values = measured(cells, learned["kind"], fix)
    gaps = np.isnan(values)
    values = np.where(gaps, learned["mean"], values) - learned.get("offset", 0)
    return np.array([values, gaps] if learned["gaps"] else [values], np.float32).T


def measured(cells: Cells, kind: str, fix: str) -> np.ndarray:
    """A column of numbers or booleans, with NaN for a gap."""
    if kind == "number":
        return cells.checked_numbers(fix)
    values = _booleans(cells)
    cells.check(values, "yes or no", fix)
    return values


def described(learned: Learned) -> str:
    if learned["kind"] == "left out":
        return f"left out, as {learned['reason']}"
    if "values" in learned:
        rarer = f", not the {learned['rarer']:,} rarer ones" if learned.get("rarer") else ""
        return f"{learned['kind']} of {len(learned['values']):,} values{rarer}"
    return f"{learned['kind']}s, whose gaps get the mean and a mark" if learned["gaps"] else f"{learned['kind']}s"


def _left_out(reason: str) -> Learned:
    return {"kind": "left out", "reason": reason}


def _mostly(cells: Cells, fitting: np.ndarray) -> bool:
    """Whether most rows are `fitting`, so that the rest are stray words and do not make the column one of codes."""
    strays = cells.codes[~fitting & ~cells.gaps]
    if len(np.unique(strays)) <= 3:
        # One word such as "unknown" may fill most of a column of measurements.
        return len(strays) <= fitting.sum() or len(np.unique(cells.codes[fitting])) > _FEW
    return bool(9 * len(strays) <= fitting.sum())


def _measure(kind: str, values: np.ndarray, keep_constant: bool = False) -> Learned:
    """Learns a column's mean, which fills its gaps. A further feature then marks those."""
    known = values[~np.isnan(values)]
    has_gaps = len(known) < len(values)
    if not has_gaps and not keep_constant and known.min() == known.max():
        return _left_out("every row is the same")
    mean = float(known.sum(dtype=np.float64)) / max(len(known), 1)
    learned = {"kind": kind, "mean": mean, "gaps": has_gaps}
    if kind == "number":
        learned["size"] = float(np.abs(known).sum(dtype=np.float64)) / max(int(np.count_nonzero(known)), 1)
        # Features are float32, whose seven digits a large offset would use up.
        if abs(mean) > 1000 and not keep_constant and 0 < known.std(dtype=np.float64) < 1e-4 * abs(mean):
            learned["offset"] = mean
    return learned


def _booleans(cells: Cells) -> np.ndarray:
    return np.array([_BOOLEANS.get(text.lower(), np.nan) for text in cells.texts.tolist()])[cells.codes]


def folded_texts(cells: Cells) -> np.ndarray:
    """The different cells as categories, for which letter case, spacing, a full stop and 007 or 7.0 for 7 are alike."""
    folded = []
    for text in cells.texts.tolist():
        words = unicodedata.normalize("NFKC", text).casefold().split()
        folded.append(re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", " ".join(words).removesuffix(".")))
    return np.array(folded, object)


def _category(cells: Cells) -> Learned:
    counts = pd.Series(np.bincount(cells.codes)).groupby(folded_texts(cells)).sum()
    if len(counts) == 1:
        return _left_out("every row is the same")
    commonest = counts.nlargest(_MOST_CATEGORIES).index
    return {"kind": "category", "values": sorted(commonest), "rarer": len(counts) - len(commonest)}


def _one_hot(cells: Cells, categories: list[str]) -> Any:
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(categories=[categories], handle_unknown="ignore", dtype=np.float32)
    return scipy.sparse.csr_array(encoder.fit_transform(folded_texts(cells)[:, None]))[cells.codes]


def _vectorizer(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=r"\w+", strip_accents="unicode", sublinear_tf=True, **settings)


def _text(cells: Cells) -> Learned | None:
    vectorizer = _vectorizer(min_df=2, max_df=0.95, max_features=_MOST_WORDS)
    sampled = cells.codes[:: 1 + len(cells.codes) // _FITTED_TEXTS]
    try:
        vectorizer.fit(folded_texts(cells)[sampled])
    except ValueError:  # no word is in some rows and not in others
        return None
    return {"kind": "text", "values": vectorizer.get_feature_names_out().tolist(), "idf": vectorizer.idf_.tolist()}
