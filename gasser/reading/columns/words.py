"""Encodes a column of words: categories as one-hot features, and free text as TF-IDF features."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import EXPORTED_MISSING_WORDS

MAX_CATEGORIES = 100
_MAX_VOCABULARY = 20_000
_MAX_FITTED_TEXTS = 100_000
_MISSING = {word.casefold() for word in EXPORTED_MISSING_WORDS}
_OFTEN_REAL = ("na", "none")


def normalised_texts(cells: Cells) -> np.ndarray:
    """Returns the distinct cells with letter case, spacing and a final full stop normalised."""
    normalised = []
    for text in cells.distinct_texts.tolist():
        words = unicodedata.normalize("NFKC", text).casefold().split()
        phrase = " ".join(words).removesuffix(".")
        normalised.append(re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", phrase))  # 007 and 7.0 become 7
    return np.array(normalised, object)


def missing_spellings(texts: Iterable[str]) -> list[str]:
    """The normalised texts that may stand for a missing value, such as "" and "na". The likeliest comes first."""
    return sorted(_MISSING.intersection(texts), key=lambda text: (text in _OFTEN_REAL, text))


def respell_missing(texts: np.ndarray, trained_spellings: list[str]) -> np.ndarray:
    """Spells missing values as in training. One program leaves a cell empty where another writes NA or NULL."""
    if not trained_spellings:
        return texts
    new_spellings = _MISSING.difference(trained_spellings)
    return np.array([trained_spellings[0] if text in new_spellings else text for text in texts], object)


def learn_categories(cells: Cells) -> dict[str, Any]:
    """Keeps the commonest categories as "values". "rarer" counts the dropped ones, which are encoded as all zeros."""
    counts = pd.Series(np.bincount(cells.codes)).groupby(normalised_texts(cells)).sum()
    commonest = counts.nlargest(MAX_CATEGORIES).index
    return {"kind": "category", "values": sorted(commonest), "rarer": len(counts) - len(commonest)}


def encode_categories(cells: Cells, entry: dict[str, Any]) -> scipy.sparse.csr_array:
    from sklearn.preprocessing import OneHotEncoder

    texts = respell_missing(normalised_texts(cells), missing_spellings(entry["values"]))
    encoder = OneHotEncoder(categories=[entry["values"]], handle_unknown="ignore", dtype=np.float32)
    one_hot = encoder.fit_transform(texts[:, None])
    return scipy.sparse.csr_array(one_hot)[cells.codes]


def learn_text(cells: Cells) -> dict[str, Any] | None:
    """Keeps the vocabulary as "values". Returns None if every word is in only one row, or in nearly all."""
    vectorizer = _vectorizer(min_df=2, max_df=0.95, max_features=_MAX_VOCABULARY)
    texts = respell_missing(normalised_texts(cells), [""])
    step = 1 + len(cells.codes) // _MAX_FITTED_TEXTS
    try:
        vectorizer.fit(texts[cells.codes[::step]])
    except ValueError:  # the vocabulary is empty
        return None
    vocabulary = vectorizer.get_feature_names_out().tolist()
    return {"kind": "text", "values": vocabulary, "idf": vectorizer.idf_.tolist(), "missing": [""]}


def encode_text(cells: Cells, entry: dict[str, Any]) -> scipy.sparse.csr_array:
    vectorizer = _vectorizer(vocabulary=entry["values"])
    vectorizer.idf_ = np.array(entry["idf"])
    trained_spellings = entry.get("missing", [])  # a model of an older format took NA for a word
    texts = respell_missing(normalised_texts(cells), trained_spellings)
    tfidf = vectorizer.transform(texts).astype(np.float32)
    return scipy.sparse.csr_array(tfidf)[cells.codes]


def _vectorizer(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=r"\w+", strip_accents="unicode", sublinear_tf=True, **settings)
