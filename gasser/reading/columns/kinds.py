"""What a column is taken for, and how it becomes features.

`learn` gives a column's entry in the schema, made of JSON values, and `encode` needs nothing else.
"""

import logging
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc
import scipy.sparse

from gasser.reading.columns.cells import Cells
from gasser.reading.columns.dates import in_century, like_dates, maybe_year_first, parse_dates
from gasser.reading.columns.numbers import matches
from gasser.reading.table import as_value

log = logging.getLogger(__name__)

Learned = dict[str, Any]
Block = Any  # a NumPy array, or a CSR one

_MOST_CATEGORIES, _MOST_WORDS = 100, 20_000
_FEW = 30  # so few different cells are categories, even in a table of as few rows
_YEAR = 365.2425  # days
_FITTED_TEXTS = 100_000
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "on", "ja", "wahr", "oui", "vrai", "1", "1.0"), 1.0)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "f", "off", "nein", "falsch", "non", "faux", "0", "0.0"), 0.0)
_WITH_A_UNIT = r"^[+-]?\d[\d.,]*( ?[a-z°µ/²]{1,3}| [a-z]+)$"
_STRAY = "Fix the cell, call it a gap with 'dataset.missing=[{cell}]', or set 'dataset.ignore=[{name}]'"


def learn(cells: Cells, category: bool, day_first: bool | None, keep_constant: bool, problems: list[str]) -> Learned:
    """The kind "left out" comes with its reason."""
    if not (filled := len(cells.gaps) - np.count_nonzero(cells.gaps)):
        return _left_out("it is empty")
    if category:
        return _category(cells)
    if cells.stored_numbers is not None:
        return _measure("number", cells.numbers, keep_constant)
    if len(cells.texts) < _FEW and _count(truths := _truths(cells)) == filled:
        return _measure("boolean", truths, keep_constant)
    if _mostly(cells, ~np.isnan(cells.numbers)):
        return _measure("number", cells.numbers, keep_constant)
    if _mostly(cells, like_dates(cells.texts)[cells.codes]):
        dates = parse_dates(cells.texts, day_first)
        days = in_century(cells.texts, dates.days, None)[cells.codes]
        if _mostly(cells, ~np.isnan(days)):
            problems += year_first_problem(cells, day_first)
            return _date(days, dates.day_first)
    if len(cells.texts) > _FEW and _mostly(cells, matches(cells.texts, _WITH_A_UNIT)[cells.codes]):
        name = as_value(cells.name)
        problems.append(
            f"{cells.table.name}: column {cells.name!r} looks like numbers with a unit. Move the unit to its name, "
            f"or set 'dataset.categories=[{name}]' or 'dataset.ignore=[{name}]'."
        )
    different = len(cells.texts)
    words = pc.count_substring_regex(cells.texts, r"[\pL\pN]+").to_numpy().mean()
    varied = different > _MOST_CATEGORIES or (different > _FEW and 2 * different > filled)
    if words >= (1.5 if varied else 4) and (text := _text(cells)):
        return text
    return _left_out("nearly every row differs") if varied and 2 * different > filled else _category(cells)


def width(learned: Learned) -> int:
    if learned["kind"] in ("category", "text"):
        return len(learned["values"])
    return 1 + learned["gaps"] + 2 * len(learned.get("periods", ()))


def encode(cells: Cells, learned: Learned, problems: list[str]) -> Block:
    """(rows, width), sparse for categories and text. A row's features depend on its own cell alone."""
    if learned["kind"] == "category":
        return _one_hot(cells, learned["values"])
    if learned["kind"] == "text":
        vectorizer = _vectorizer(vocabulary=learned["values"])
        vectorizer.idf_ = np.array(learned["idf"])
        return scipy.sparse.csr_array(vectorizer.transform(_folded_texts(cells)).astype(np.float32))[cells.codes]
    if learned["kind"] == "date":
        return _encoded_dates(cells, learned, problems)
    if learned["kind"] == "number":
        values = cells.checked_numbers(_STRAY + " or 'dataset.categories=[{name}]'.", problems)
    else:
        values = _truths(cells)
        cells.check(values, "yes or no", _STRAY + ".", problems)
    gaps = np.isnan(values)
    known = np.where(gaps, learned["mean"], values) if gaps.any() else values
    return np.array([known, gaps] if learned["gaps"] else [known], np.float32).T


def year_first_problem(cells: Cells, day_first: bool | None) -> list[str]:
    cell = None if day_first is not None else maybe_year_first(cells.texts)
    if cell is None:
        return []
    return [
        f"{cells.table.name}, column {cells.name!r}: {cell!r} could have the year first. If so, write years with four "
        "digits; if not, set dataset.day_first=true or dataset.day_first=false."
    ]


def outside_share(cells: Cells, learned: Learned) -> float:
    """Of the dates that lie outside the trained ones."""
    days = _days(cells, learned, [])
    first, last = learned["range"] or (-np.inf, np.inf)
    return float(np.mean((days < first) | (days > last)))


def tells_labels(cells: Cells, learned: Learned, labels: np.ndarray) -> bool:
    """Whether any of the labels' columns, (rows, k), rises or falls with the date beyond chance."""
    days = _days(cells, learned, [])
    known = ~np.isnan(days) & ~np.isnan(labels).any(1)
    if known.sum() < 2:
        return False
    days, labels = days[known] - days[known].mean(), labels[known] - labels[known].mean(0)
    correlations = days @ labels / (np.linalg.norm(days) * np.linalg.norm(labels, axis=0) + 1e-30)
    return bool(np.abs(correlations).max() * np.sqrt(len(days)) > 4)


def later_order(cells: Cells, learned: Learned, day_first: bool | None) -> bool | None:
    """Whether the day comes first in a later file's dates, where they do not tell."""
    if day_first is not None or learned["day_first"] is None:
        return day_first
    if doubtful := parse_dates(cells.texts, None).doubtful:
        message = "%s, column %r: %r is read with the %s first, as in training. dataset.day_first changes that."
        log.warning(message, cells.table.name, cells.name, doubtful, "day" if learned["day_first"] else "month")
    return learned["day_first"]


def _date(days: np.ndarray, day_first: bool | None) -> Learned:
    learned = _measure("date", days)
    if learned["kind"] != "date":
        return learned
    known = days[~np.isnan(days)]
    return learned | {
        "day_first": day_first,
        "periods": [_YEAR, 7, 1] if (known % 1 > 0).any() else [_YEAR, 7],
        "range": [float(known.min()), float(known.max())],
        "mean_season": [float(wave.mean()) for wave in _cycle(known, _YEAR)],
    }


def _encoded_dates(cells: Cells, learned: Learned, problems: list[str]) -> np.ndarray:
    days = _days(cells, learned, problems)
    gaps = np.isnan(days)
    days = np.where(gaps, learned["mean"], days)
    trend, cycles = days - learned["mean"], [_cycle(days, period) for period in learned["periods"]]
    if learned["range"]:
        # Nothing extrapolates. A later date counts as the last trained one, or if time said nothing of the labels,
        # as their mean. Under two years, the season cannot be told from the trend, and goes with it.
        first, last = learned["range"]
        nearest = days.clip(first, last)
        far = (days != nearest) & (not learned.get("tells_labels"))
        trend = np.where(far, 0, nearest - learned["mean"])
        if last - first < 2 * _YEAR:
            seasons = zip(learned["mean_season"], _cycle(nearest, _YEAR), strict=True)
            cycles[0] = [np.where(far, mean, wave) for mean, wave in seasons]
    columns = [trend, gaps] if learned["gaps"] else [trend]
    return np.array(columns + [wave * ~gaps for cycle in cycles for wave in cycle], np.float32).T


def _cycle(days: np.ndarray, period: float) -> list[np.ndarray]:
    """Halved, so that a date's cycles together weigh less than its place in time."""
    return [wave(2 * np.pi * days / period) / 2 for wave in (np.sin, np.cos)]


def _left_out(reason: str) -> Learned:
    return {"kind": "left out", "reason": reason}


def _count(values: np.ndarray) -> int:
    return len(values) - int(np.count_nonzero(np.isnan(values)))


def _mostly(cells: Cells, fitting: np.ndarray) -> bool:
    """Whether the rest are stray words, and not so many kinds of word that the column is one of codes."""
    strays = cells.codes[~fitting & ~cells.gaps]
    if len(np.unique(strays)) <= 3:
        # One word such as "unknown" may fill most of a column of measurements.
        return len(strays) <= fitting.sum() or len(np.unique(cells.codes[fitting])) > _FEW
    return bool(9 * len(strays) <= fitting.sum())


def _measure(kind: str, values: np.ndarray, keep_constant: bool = False) -> Learned:
    """A gap gets the mean, and a column of its own that marks it."""
    known = values if _count(values) == len(values) else values[~np.isnan(values)]
    if len(known) == len(values) and not keep_constant and known.min() == known.max():
        return _left_out("every row is the same")
    mean = float(known.sum(dtype=np.float64)) / max(len(known), 1)
    learned = {"kind": kind, "mean": mean, "gaps": len(known) < len(values)}
    if kind == "number":
        learned["size"] = float(np.abs(known).sum(dtype=np.float64)) / max(int(np.count_nonzero(known)), 1)
    return learned


def _truths(cells: Cells) -> np.ndarray:
    return np.array([_TRUTHS.get(text.lower(), np.nan) for text in cells.texts.tolist()])[cells.codes]


def _days(cells: Cells, learned: Learned, problems: list[str]) -> np.ndarray:
    dates = parse_dates(cells.texts, learned["day_first"])
    if dates.doubtful:
        problems.append(
            f"{cells.table.name}, column {cells.name!r}: {dates.doubtful!r} could have the day or the month first. "
            "Set dataset.day_first=true or dataset.day_first=false."
        )
    days = in_century(cells.texts, dates.days, sum(learned["range"]) / 2) if learned["range"] else dates.days
    cells.check(days[cells.codes], "a date", _STRAY + ".", problems)
    return days[cells.codes]


def _folded_texts(cells: Cells) -> np.ndarray:
    """Letter case, spacing, a full stop and the spelling of a whole number make no other category."""
    texts = (
        " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        for text in cells.texts.tolist()
    )
    return np.array([re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", text) for text in texts], object)


def _category(cells: Cells) -> Learned:
    counts: Counter[str] = Counter()
    for text, count in zip(_folded_texts(cells), np.bincount(cells.codes).tolist(), strict=True):
        counts[text] += count
    if len(counts) == 1:
        return _left_out("every row is the same")
    commonest = sorted(counts, key=lambda text: (-counts[text], text))[:_MOST_CATEGORIES]
    return {"kind": "category", "values": sorted(commonest), "rarer": len(counts) - len(commonest)}


def _one_hot(cells: Cells, categories: list[str]) -> Block:
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(categories=[categories], handle_unknown="ignore", dtype=np.float32)
    return scipy.sparse.csr_array(encoder.fit_transform(_folded_texts(cells)[:, None]))[cells.codes]


def _vectorizer(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=r"\w+", strip_accents="unicode", sublinear_tf=True, **settings)


def _text(cells: Cells) -> Learned | None:
    vectorizer = _vectorizer(min_df=2, max_df=0.95, max_features=_MOST_WORDS)
    try:
        vectorizer.fit(_folded_texts(cells)[cells.codes[:: 1 + len(cells.codes) // _FITTED_TEXTS]])
    except ValueError:  # no word is in some rows and not in others
        return None
    return {"kind": "text", "values": vectorizer.get_feature_names_out().tolist(), "idf": vectorizer.idf_.tolist()}
