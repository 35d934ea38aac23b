"""Decides whether a square table is an adjacency matrix, and reads it as one."""

import logging
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.header import NUMBER, TableSpec
from gasser.reading.keys import Keys
from gasser.reading.table import Table, as_text
from gasser.reading.totals import TOTAL

log = logging.getLogger(__name__)

_MIN_MATRIX_SIZE = 3  # a smaller table is a matrix only with dataset.layout=matrix
MAX_EDGE_LIST_WIDTH = 4  # source, target, weight and time


class AdjacencyMatrix(NamedTuple):
    values: np.ndarray
    ids: pa.Array | None  # the node ids in the table's first row and first column, if it has them


def as_matrix(table: Table, keys: Keys) -> AdjacencyMatrix | None:
    """Returns None unless the table is declared to be an adjacency matrix, or is square and looks like one."""
    if keys.layout == "matrix":
        return _read_matrix(table, _matrix_ids(table))
    height = len(table) + 1 if table.has_header else len(table)
    is_square = height == len(table.columns)
    may_guess = keys.layout == "auto" and TableSpec.edges(keys).has_default_ends
    if not may_guess or not is_square or height < _MIN_MATRIX_SIZE:
        return None
    ids = _matrix_ids(table)
    if ids is not None and len(ids) >= _MIN_MATRIX_SIZE:
        return _read_matrix(table, ids)
    if table.has_header:
        return None
    values = _stack_numbers([Cells(table, name) for name in table.columns])
    has_text = np.isnan(values).any()
    return AdjacencyMatrix(values, None) if not has_text and _looks_like_matrix(table.name, values) else None


def _read_matrix(table: Table, ids: pa.Array | None) -> AdjacencyMatrix:
    value_names = list(table.columns)
    if ids is not None:  # they fill the first column, and either the header or the first row
        names_by_id = sorted(value_names[1:], key=lambda name: _column_id(table, name))
        row_ranks = pc.rank(ids).to_numpy() - 1  # each row's place among the sorted ids
        value_names = [names_by_id[rank] for rank in row_ranks]  # the columns, in the rows' order
        table = table if table.has_header else table.drop_rows([0])
    columns = [Cells(table, name) for name in value_names]
    for cells in columns:
        table.check_no_uncomputed_formulas(cells.name)
        cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.")
    values = _stack_numbers(columns)
    if ids is not None and _has_totals(values, last_id=ids[-1].as_py()):
        log.warning("%s: left out the row and the column %r, which hold totals.", table.name, ids[-1].as_py())
        return AdjacencyMatrix(values[:-1, :-1], ids[:-1])
    return AdjacencyMatrix(values, ids)


def _stack_numbers(columns: list[Cells]) -> np.ndarray:
    """Returns a matrix with 0 for a missing value, and NaN for text."""
    return np.stack([np.where(cells.is_missing, 0, cells.numbers) for cells in columns], 1)


def _matrix_ids(table: Table) -> pa.Array | None:
    """Returns the rows' node ids, if the first row lists the same ids as the first column does, in any order."""
    first_name, *other_names = table.columns
    row_ids = as_text(table.columns[first_name]).to_pylist()
    if not table.has_header:
        corner, *row_ids = row_ids
        if NUMBER.fullmatch(corner):  # the table may be a symmetric matrix without ids
            return None
    column_ids = [_column_id(table, name) for name in other_names]
    return pa.array(row_ids) if sorted(row_ids) == sorted(column_ids) else None


def _column_id(table: Table, name: str) -> str:
    return name if table.has_header else table.cell(name, 0)


def _has_totals(values: np.ndarray, last_id: str) -> bool:
    """Whether the last row and the last column hold the sums of the others."""
    has_grand_total = values[-1, -1] != 0  # an adjacency matrix without self-loops has 0 there
    is_named_total = bool(re.match(TOTAL, last_id, re.IGNORECASE))
    if values.shape[0] != values.shape[1] or not (has_grand_total or is_named_total):
        return False
    body = values[:-1, :-1]
    has_column_sums = np.allclose(body.sum(0), values[-1, :-1], rtol=1e-2)
    return has_column_sums and np.allclose(body.sum(1), values[:-1, -1], rtol=1e-2)


def _looks_like_matrix(name: str, values: np.ndarray) -> bool:
    """Whether a square table of numbers is a matrix rather than an edge list. Raises if it could be either."""
    if np.isin(values, (0, 1)).all():
        return True
    has_zero_diagonal = not values.diagonal().any()
    if has_zero_diagonal and len(values) > _MIN_MATRIX_SIZE:  # in the smallest table, that may be chance
        return True
    is_too_wide_for_edges = len(values) > MAX_EDGE_LIST_WIDTH
    is_sparse = np.count_nonzero(values) < values.size / 2
    if is_too_wide_for_edges and (is_sparse or np.array_equal(values, values.T)):
        return True
    if is_too_wide_for_edges or has_zero_diagonal:
        raise GasserError(f"{name} is square. Say what it is: dataset.layout=matrix or dataset.layout=edges.")
    return False
