"""Tells a bag of words, whose rows' lengths say little, from sparse amounts, whose lengths are the point."""

from torch import Tensor

from gasser.support.sparse import SparseMatrix

_LEAST_COLUMNS = 50
_VOCABULARY, _LARGE_VOCABULARY = 200, 500
_LARGEST_WEIGHT = 20  # that a typical word has under TF-IDF
_DOCUMENT = 10  # different words


def like_words(features: SparseMatrix, named: bool = False) -> bool:
    """`named` are a table's columns, whose fractions are amounts, where an array's may be words' weights."""
    values, width = features.values, features.shape[1]
    if width < _LEAST_COLUMNS or not len(values) or bool(values.min() < 0) or _has_a_measurement(features):
        return False
    if _nearly_equal(features.row_sums()) or _nearly_equal(features.with_values(values.square()).row_sums()):
        return True  # the rows have been scaled already, so scaling them loses nothing
    if width >= _VOCABULARY and float((values == values.min()).float().mean()) > 0.5:
        return True  # most words occur once
    if named or width < _LARGE_VOCABULARY or float(values.median()) > _LARGEST_WEIGHT:
        return False
    return int(features.layout.pointers.diff().median()) >= _DOCUMENT


def _nearly_equal(lengths: Tensor) -> bool:
    lengths = lengths[lengths > 0]
    return bool(len(lengths)) and bool(lengths.max() < 1.02 * lengths.min())


def _has_a_measurement(features: SparseMatrix) -> bool:
    """Such as an age or a price, which nearly every node has and which would swamp its row."""
    (n, d), columns, values = features.shape, features.layout.columns.cpu(), features.values.cpu()
    counts = columns.bincount(minlength=d)
    totals = columns.bincount(values, minlength=d)
    return bool(((counts > 0.9 * n) & (totals > 10 * values.median() * counts)).any())
