"""Detects bag-of-words features. Their rows can be normalised, unlike rows whose magnitude is informative."""

from torch import Tensor

from gasser.support.sparse import SparseMatrix, entries_per_row

_MIN_COLUMNS = 50
_MIN_COLUMNS_FOR_COUNTS = 200
_MIN_COLUMNS_FOR_TFIDF = 500
_MAX_MEDIAN_TFIDF = 20
_MIN_MEDIAN_WORDS = 10  # different words in a document
_MAX_EQUAL_RATIO = 1.02  # norms count as equal if the largest is under this many times the smallest
_MIN_DENSE_SHARE = 0.9  # a column is dense if it is nonzero in more than this share of the rows
_MIN_LARGE_RATIO = 10  # a column is large if its nonzero values average over this many times the median entry


def looks_like_words(features: SparseMatrix, from_table: bool = False) -> bool:
    """Whether the features look like word counts or TF-IDF. With `from_table`, TF-IDF is ruled out."""
    values, width = features.values, features.shape[1]
    if width < _MIN_COLUMNS or not len(values) or bool(values.min() < 0) or _has_dense_large_column(features):
        return False
    l1_norms = features.row_sums()
    squared_l2_norms = features.with_values(values.square()).row_sums()
    if _are_nearly_equal(l1_norms) or _are_nearly_equal(squared_l2_norms):
        return True  # the rows have been scaled already, so scaling them loses nothing
    share_at_minimum = float((values == values.min()).float().mean())
    if width >= _MIN_COLUMNS_FOR_COUNTS and share_at_minimum > 0.5:
        return True  # most entries equal the smallest, as when most words occur once in a document
    if from_table or width < _MIN_COLUMNS_FOR_TFIDF or float(values.median()) > _MAX_MEDIAN_TFIDF:
        return False
    return int(entries_per_row(features).median()) >= _MIN_MEDIAN_WORDS


def _are_nearly_equal(norms: Tensor) -> bool:
    norms = norms[norms > 0]
    return bool(len(norms)) and bool(norms.max() < _MAX_EQUAL_RATIO * norms.min())


def _has_dense_large_column(features: SparseMatrix) -> bool:
    """Whether a column is like an age or a price: nonzero for nearly every node, and far larger than the others."""
    n, d = features.shape
    columns, values = features.layout.columns.cpu(), features.values.cpu()
    counts = columns.bincount(minlength=d)
    totals = columns.bincount(values, minlength=d)
    is_dense = counts > _MIN_DENSE_SHARE * n
    is_large = totals > _MIN_LARGE_RATIO * values.median() * counts
    return bool((is_dense & is_large).any())
