"""Tells a bag of words, whose rows' lengths say little, from sparse amounts, whose lengths are the point."""

from torch import Tensor

from gasser.support.sparse import SparseMatrix

_LEAST_COLUMNS = 50
_VOCABULARY = 200
_LARGE_VOCABULARY = 500
_LARGEST_WEIGHT = 20  # a typical word's TF-IDF is no larger
_DOCUMENT = 10  # a typical document has at least this many different words


def like_words(features: SparseMatrix, named: bool = False) -> bool:
    """`named` says that they are a table's columns. Fractions there are amounts; in an array they may be TF-IDF."""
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
    """Whether a column is like an age or a price: nearly every node has it, and it would swamp its row."""
    n, d = features.shape
    columns, values = features.layout.columns.cpu(), features.values.cpu()
    counts = columns.bincount(minlength=d)
    totals = columns.bincount(values, minlength=d)
    is_common = counts > 0.9 * n
    is_large = totals > 10 * values.median() * counts
    return bool((is_common & is_large).any())
