"""What else a table without the usual header may be, other than a row for each edge with its ends first."""

import logging
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys
from gasser.reading.table import Table, among, as_text, as_values, blank, matches
from gasser.reading.header import Wanted

log = logging.getLogger(__name__)

NEIGHBOURS_ADVICE = "If a row lists a node's neighbours, set dataset.layout=adjacency_list."

_HEADER_WORDS = {"source", "target", "from", "to", "src", "dst", "node1", "node2", "head", "tail"}
_LIKE_A_HEADER = re.compile(
    r".*[ _.]id|id|(id|node)[ _]?[12ab]?|(user|item)[12]?|friend|follower|followee|sender|receiver"
)
_TITLE_ROWS = 5
_TYPED_ROWS = 10  # so few rows were not written by a program
_NUMBER = r"^[+-]?\d+(\.\d*)?$"


class Matrix(NamedTuple):
    values: np.ndarray
    ids: pa.Array | None  # where its first row and column hold them


def as_matrix(table: Table, keys: Keys) -> Matrix | None:
    """None unless the table is an adjacency matrix."""
    names, certain = list(table.columns), keys.layout == "matrix"
    square = len(names) >= 3 and len(table) == len(names) - int(table.has_header)
    if not certain and not (square and keys.layout == "auto" and Wanted.edges(keys).default_ends):
        return None
    left = as_text(table.columns[names[0]]).to_pylist()
    if table.has_header:
        top, has_ids = names[1:], names[1:] == left
    else:
        top = [table.cell(name, 0) for name in names[1:]]
        has_ids = top == left[1:] and not re.match(_NUMBER, left[0])
    ids = None
    if has_ids and (certain or len(top) > 2):
        names, ids, certain = names[1:], pa.array(top), True
        table = table if table.has_header else table.without([0])
    elif table.has_header and not certain:
        return None
    columns = [Cells(table, name) for name in names]
    values = np.stack([np.where(cells.gaps, 0, cells.numbers) for cells in columns], 1)
    if certain:
        for cells in columns:
            cells.checked_numbers("A matrix holds only numbers. dataset.layout=edges reads an edge a row.")
    elif not _like_a_matrix(table.name, values):
        return None
    log.info("%s is read as an adjacency matrix; dataset.layout=edges reads an edge a row.", table.name)
    return Matrix(values, ids)


def _like_a_matrix(name: str, values: np.ndarray) -> bool:
    """Of a square table. Stops where it could be either."""
    n, no_loops = len(values), not values.diagonal().any()
    if np.isnan(values).any():
        return False
    sparse_or_symmetric = 2 * np.count_nonzero(values) < values.size or (values == values.T).all()
    if np.isin(values, (0, 1)).all() or (n > 3 and no_loops) or (n > 4 and sparse_or_symmetric):
        return True
    if n > 4 or no_loops:
        raise GasserError(
            f"{name} is square. If it is an adjacency matrix, set dataset.layout=matrix; if a row is an edge, "
            "dataset.layout=edges."
        )
    return False


def check_no_header_below(table: Table, ids: pa.Array, ends: np.ndarray, wanted: Wanted) -> None:
    """A title of several cells hides a header such as from,to, which would then be an edge between two new nodes."""
    for row in range(min(len(table), _TITLE_ROWS)):
        names = wanted.usual_ends(as_text(ids.take(ends[:, row])).to_pylist())
        if names and np.isin(ends, ends[:, row]).sum() == 2:
            source, target = map(as_values, names)
            raise GasserError(
                f"{table.name}, {table.unit} {table.lines[row]}: if this is the header, set 'dataset.source={source}' "
                f"'dataset.target={target}'. If it is an edge, add the header source,target at the top."
            )


def check_first_row(table: Table, ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None, wanted: Wanted) -> None:
    """Refuses one that may be a header or a line of counts."""
    if not len(table) or (table.unit != "line" and not table.from_spreadsheet):  # a DataFrame's first row is data
        return
    row = [table.cell(name, 0) for name in table.columns]
    first = ids.take(ends[:, 0])
    words = {cell.casefold() for cell in first.tolist()}
    numeric = matches(first, _NUMBER).all()
    if numeric and _are_counts(row, len(table) - 1, len(ids)):
        raise GasserError(
            f"{table.name} starts with {' '.join(row)!r}. If that counts the nodes and edges, set dataset.header=true; "
            "if it is an edge, dataset.header=false."
        )
    recurs = np.isin(ends[:, 1:], ends[:, 0]).any()
    known = node_ids is not None and among(first, node_ids).all()
    if not known and _like_pandas_header(table, row, ends):
        raise GasserError(
            f"{table.name} starts with {','.join(row)}, and no other row has node 0. If that is the header that pandas "
            "writes, set dataset.header=true; if it is an edge, dataset.header=false."
        )
    numeric_others = np.delete(matches(ids, _NUMBER), ends[:, 0])
    if words & _HEADER_WORDS or (row[0] == "" and len(row) > 2):
        is_edge = False
    elif recurs or known:
        is_edge = True
    elif numeric:  # pandas names its columns 0 and 1
        is_edge = first.tolist() != ["0", "1"] or not len(numeric_others) or bool(numeric_others.any())
    elif any(map(_LIKE_A_HEADER.fullmatch, words)) or (len(numeric_others) and numeric_others.all()):
        is_edge = False
    else:  # a header has no weight in it, and its names are not numbered as the ids are
        weighted = any(re.match(_NUMBER, cell) for cell in row[2:])
        alone = len(table) == 1 and not table.from_spreadsheet
        is_edge = weighted or alone or bool(matches(ids, r"\D\d").all())
    if not is_edge:
        raise wanted.not_found(table.name, [row])


def _like_pandas_header(table: Table, row: list[str], ends: np.ndarray) -> bool:
    if not table.from_spreadsheet or len(table) <= _TYPED_ROWS:
        return False
    return row == [str(place) for place in range(len(row))] and np.count_nonzero(ends == ends[0, 0]) == 1


def _are_counts(row: list[str], edges: int, nodes: int) -> bool:
    """`nodes` may include the two counts."""
    counts = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 20]
    return len(counts) > 1 and counts[0] >= max(nodes - 2, 3) and edges in (counts[-1], 2 * counts[-1], counts[-1] / 2)


def check_other_columns(table: Table, names: list[str], ids: pa.Array, ends: np.ndarray) -> None:
    """Refuses to take the first two columns for the ends where others could be."""
    others = [name for name in table.columns if name not in (*names, *table.unnamed)]
    others = [name for name in others if not blank(table.columns[name]).all()]
    if not others or not len(table):
        return
    third = as_text(table.columns[others[0]])
    no_two_start_alike = len(table) > 1 and np.bincount(ends[0]).max() == 1
    if no_two_start_alike:
        advice = f"{NEIGHBOURS_ADVICE} If it is an edge with its ends first, set dataset.layout=edges."
        first = Cells(table, names[0]).numbers
        fractions = matches(third, r"^\d*[.,]\d*[1-9]").any()
        if first[0] in (0, 1) and (np.diff(first) > 0).all() and not fractions:
            raise GasserError(
                f"{table.name}: the first column counts upwards. If it is an index, set dataset.source=1 "
                f"dataset.target=2. {advice}"
            )
        if (among(third, ids) | blank(third)).mean() > 0.5:
            raise GasserError(
                f"{table.name}: no two rows start alike. If the ends are the first and the third column, set "
                f"dataset.target=2. {advice}"
            )
    shared_nodes = np.isin(ends[0, :10_000], ends[1]).any()
    if table.has_header and shared_nodes:
        return
    # As in "1 cites 2": the middle has few values, and the third column has the first one's.
    relation = not shared_nodes and len(np.unique(ends[1])) < len(third.unique()) and among(third, ids).mean() > 0.5
    if relation or any(_holds_words(table, name) for name in others):
        row = [table.cell(name, 0) for name in table.columns]
        hint = f" {NEIGHBOURS_ADVICE}" if no_two_start_alike and len(row) > 3 else ""
        raise GasserError(
            f"{table.name}: which two of {row[:10]} are an edge's ends? Give their positions from 0, as in "
            f"dataset.source=0 dataset.target=2.{hint}"
        )


def weight_column(table: Table, ends: tuple[str, str], filled: list[str]) -> str | None:
    """The column of numbers after the ends. KONECT's files have a time after it."""
    names = list(table.columns)
    place = max(map(names.index, ends)) + 1
    following = [name for name in names[place:] if name in filled]
    if not following or following[0] != names[place] or _holds_words(table, names[place]):
        return None
    if len(following) == 1 or (place == 2 and len(following) == 2):
        return names[place]
    if place > 2:
        return None
    raise GasserError(
        f"{table.name} has {len(names)} columns and no header. Give the position of the weights from 0, as in "
        "dataset.weight=2, or set dataset.weight=null."
    )


def _holds_words(table: Table, name: str) -> bool:
    cells = as_text(table.columns[name][:1000])
    words = matches(cells, r"\pL") & ~matches(cells, r"^[+-]?[\d.,]+e[+-]?\d+$|^\d{4}-\d\d-\d\dT")
    return 2 * words.sum() > (~blank(cells)).sum()


def check_no_times(table: Table, name: str, weights: np.ndarray) -> None:
    least, most = weights.min(), weights.max()
    if least >= 1e8 or (least >= 19000101 and most <= 21000101) or (least >= 1900 and most <= 2100):
        raise GasserError(
            f"{table.name}: {least:g} in {name} looks like a time. If it is, set dataset.weight=null; if it is a "
            f"weight, dataset.weight={list(table.columns).index(name)}."
        )
