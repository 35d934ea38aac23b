"""What else a table without a header may be, other than a row for each edge."""

import logging
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.numbers import matches
from gasser.reading.keys import Keys
from gasser.reading.table import Table, Wanted, as_text, blank, mask

log = logging.getLogger(__name__)

_HEADER_WORDS = {"source", "target", "from", "to", "src", "dst", "node1", "node2", "head", "tail"}
_LIKE_A_HEADER = re.compile(
    r".*[ _.]id|id|(id|node)[ _]?[12ab]?|(user|item)[12]?|friend|follower|followee|sender|receiver"
)
_NUMBER = r"^[+-]?\d+(\.\d*)?$"


def as_matrix(table: Table, keys: Keys, problems: list[str]) -> tuple[np.ndarray, pa.Array] | None:
    """An adjacency matrix and its nodes' ids, which are its first row and column, or else count from 0."""
    names, n, asked = list(table.columns), len(table), keys.layout == "matrix"
    if not asked and not (len(names) >= 3 and n == len(names) - table.has_header and keys.source == "source"):
        return None
    ids = pa.array(np.arange(max(n, len(names)))).cast("string")
    top = names[1:] if table.has_header else [table.cell(name, 0) for name in names[1:]]
    left = as_text(table.columns[names[0]]).to_pylist()[not table.has_header :]
    if top == left and (asked or len(top) > 2) and (table.has_header or not re.match(_NUMBER, table.cell(names[0], 0))):
        table, names, ids, asked = table if table.has_header else table.without([0]), names[1:], pa.array(top), True
    elif table.has_header and not asked:
        return None
    columns = [Cells(table, name) for name in names]
    matrix = np.stack([np.where(cells.gaps, 0, cells.numbers) for cells in columns], 1)
    if asked:
        for cells in columns:
            cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.", problems)
    elif not (np.isin(matrix, (0, 1)).all() or (n > 3 and not matrix.diagonal().any()) or (n > 4 and _few(matrix))):
        if not np.isnan(matrix).any() and (n > 4 or not matrix.diagonal().any()):
            raise GasserError(
                f"{table.name} is square. If it is an adjacency matrix, set dataset.layout=matrix; if a row is an "
                "edge, dataset.layout=edges."
            )
        return None
    log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
    return np.nan_to_num(matrix), ids


def _few(matrix: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(matrix) < matrix.size or (matrix == matrix.T).all())


def check_rows(
    table: Table, ends: list[str], ids: pa.Array, codes: np.ndarray, node_ids: Any, keys: Keys, wanted: Wanted
) -> None:
    """Refuses a first row that is no edge, and a file that may have another layout."""
    if keys.header is None and len(table) and (table.unit == "line" or table.from_spreadsheet):
        _check_first_row(table, ids, codes, node_ids, wanted)
    others = [name for name in table.columns if name not in ends]
    if keys.layout != "auto" or keys.source != "source" or not others or len(table) < 2:
        return
    if np.bincount(codes[0]).max() > 1:
        return
    # Every row has a source of its own, as in an index or an adjacency list.
    extra = as_text(table.columns[others[0]])
    first = Cells(table, ends[0]).numbers
    if first[0] in (0, 1) and (np.diff(first) > 0).all() and not matches(extra, r"^\d*[.,]\d*[1-9]").any():
        raise GasserError(
            f"{table.name}: the first column counts upwards. If it is an index, set dataset.source=1 dataset.target=2. "
            "If a row lists a node's neighbours, set dataset.layout=adjacency_list; if it is an edge, "
            "dataset.layout=edges."
        )
    if (mask(pc.is_in(extra, ids)) | blank(extra)).mean() > 0.5 and not blank(extra).all():
        raise GasserError(
            f"{table.name}: no two rows start alike. If a row lists a node's neighbours, set "
            "dataset.layout=adjacency_list; if it is an edge, dataset.layout=edges."
        )


def _check_first_row(table: Table, ids: pa.Array, codes: np.ndarray, node_ids: Any, wanted: Wanted) -> None:
    row = [table.cell(name, 0) for name in table.columns]
    first, others = ids.take(codes[:, 0]), len(table) - 1
    words = {cell.casefold() for cell in first.tolist()}
    recurs = any((codes[:, 1:] == code).any() for code in codes[:, 0])
    known = node_ids is not None and mask(pc.is_in(first, node_ids)).all()
    numbers = matches(first, _NUMBER).all()
    if numbers and _are_counts(row, others, len(ids)):
        raise GasserError(
            f"{table.name} starts with {' '.join(row)!r}. If that counts the nodes and edges, set dataset.header=true; "
            "if it is an edge, dataset.header=false."
        )
    if words & _HEADER_WORDS or (row[0] == "" and len(row) > 2):
        raise wanted.not_found(table.name, ",".join(row))
    if recurs or known or (numbers and first.tolist() != ["0", "1"]):
        return
    rest = np.delete(matches(ids, _NUMBER), codes[:, 0])
    if numbers:  # pandas names its columns 0 and 1
        like_an_edge = bool(not len(rest) or rest.any())
    elif any(map(_LIKE_A_HEADER.fullmatch, words)) or (len(rest) and rest.all()):
        like_an_edge = False
    else:
        # A header has no weight in it, and its names are not numbered as the ids are.
        like_an_edge = any(re.match(_NUMBER, cell) for cell in row[2:]) or bool(matches(ids, r"\D\d").all())
        like_an_edge = like_an_edge or not (others or table.from_spreadsheet)
    if not like_an_edge:
        raise wanted.not_found(table.name, ",".join(row))


def _are_counts(row: list[str], edges: int, nodes: int) -> bool:
    """`nodes` may include the two counts."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    return len(counts) > 1 and counts[0] >= max(nodes - 2, 3) and edges in (counts[-1], 2 * counts[-1], counts[-1] / 2)


def check_no_times(table: Table, weights: np.ndarray) -> None:
    least, most = weights.min(), weights.max()
    if least >= 1e8 or (least >= 19000101 and most <= 21000101) or (least >= 1900 and most <= 2100):
        raise GasserError(
            f"{table.name}: the third column's {least:g} looks like a time. If it is, set dataset.weight=null; if it "
            "is a weight, dataset.weight=2."
        )
