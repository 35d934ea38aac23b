"""Finds the rows of a table that are not data: a repeated header, totals and notes."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading import totals
from gasser.reading.header import END_NAMES, NUMBER
from gasser.reading.headerless import LIKE_A_HEADING
from gasser.reading.keys import Keys, folded, listed
from gasser.reading.table import Table, among, as_text, blank, matches

log = logging.getLogger(__name__)

_LETTER = r"\pL"
_CAPITALISED = r"^(?-i:\p{Lu})"
# An id is odd if it has one of these traits and no other id has, or the reverse.
_TRAITS = (r"\d", _LETTER, " ", ":", _CAPITALISED, totals.STATISTIC)
_STARTS_WITH_HASH = r"^#[^!?/]*$"  # but is none of Excel's errors, such as #REF!
_NEAR = 5  # titles and notes are looked for within so many rows of a file's start or end
_SAMPLED = 1000  # rows, that a suspect is compared with
_FEW_WORDS = 10
_IF_DATA = "If it is data, set dataset.comments=false"


def of_edges(
    table: Table, end_columns: list[str], ids: pa.Array, ends: np.ndarray, keys: Keys, node_ids: pa.Array | None
) -> list[int]:
    """The rows to leave out of an edge table. `ends` is (2, rows), and holds each end's place among the `ids`."""
    is_heading = _are_headings(ids, [*table.columns, *END_NAMES])
    headers = [row for row in _rows_of_marked_ids(is_heading, ends).tolist() if row > 0 or table.has_header]
    doubtful = _commented_edges(ids, ends, node_ids)
    doubtful += _other_headers(table, _rows_of_marked_ids(_like_headings(ids), ends))
    doubtful += totals.subtotals(ids, ends)
    return _left_out(table, end_columns, _unlinked_edges(ids, ends), headers, doubtful, keys)


def of_nodes(table: Table, id_column: str, unlinked: np.ndarray, keys: Keys) -> list[int]:
    """The rows to leave out of a node table. Only the `unlinked` ones, which no edge names, are suspected."""
    if 0 in unlinked[:1] and table.may_start_with_header and keys.nodes_header is None:
        others = table.only(np.arange(1, min(len(table), _SAMPLED)))
        has_digits = matches(pa.array(table.row(0)), r"\d").any()
        if not _shares_a_word(table, 0, others) and (not has_digits or _has_odd_id(table, 0, [id_column], others)):
            advice = "If so, set dataset.nodes_header=true; if it is a node, dataset.nodes_header=false."
            raise table.fault(unlinked[:1], f"is {_shown(table, 0)!r} the header? {advice}")
    ids = as_text(table.columns[id_column])
    suspects = unlinked[_are_headings(ids.take(unlinked), list(table.columns))]
    headers = [row for row in suspects.tolist() if folded(id_column) in map(folded, table.row(row))]
    doubtful = []
    if len(unlinked):
        doubtful += _other_headers(table, unlinked[_like_headings(ids)[unlinked]])
        doubtful += _notes_among_nodes(table, id_column, ids, unlinked)
    return _left_out(table, [id_column], unlinked, headers, doubtful, keys)


def _unlinked_edges(ids: pa.Array, ends: np.ndarray) -> np.ndarray:
    """The rows that lack an end, or whose ends have only words that are in no other row, as `Exported by,Ann` has."""
    sources, targets = ends
    row_counts = np.bincount(sources, minlength=len(ids))
    row_counts += np.bincount(targets[sources != targets], minlength=len(ids))
    is_in_one_row = row_counts == 1
    is_word = matches(ids, rf"{_LETTER}|^\(")
    is_unlinked = (is_in_one_row & is_word)[sources] & (is_in_one_row | ~is_word)[targets]
    lacks_an_end = blank(ids)[ends].any(0)
    return np.flatnonzero(is_unlinked | lacks_an_end)


def _commented_edges(ids: pa.Array, ends: np.ndarray, node_ids: pa.Array | None) -> list[int]:
    """The rows that start with #, unless those are hashtags: known as nodes or targets, or in half the rows."""
    sources, targets = ends
    has_hash = matches(ids, _STARTS_WITH_HASH)
    rows = np.flatnonzero(has_hash[sources])
    are_nodes = node_ids is not None and among(ids.filter(has_hash), node_ids).any()
    are_hashtags = are_nodes or has_hash[targets].any() or len(rows) >= len(sources) / 2
    return [] if are_hashtags else rows.tolist()


def _rows_of_marked_ids(is_marked: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The rows whose two ids are marked, and never stand beside an unmarked one: that would make "from" a node."""
    has_one_marked_end = is_marked[ends].sum(0) == 1
    is_apart = is_marked.copy()
    is_apart[ends[:, has_one_marked_end]] = False
    return np.flatnonzero(is_apart[ends].all(0))


def _like_headings(ids: pa.Array) -> np.ndarray:
    """Marks the ids that may be headings: usual ones such as user_id, and a few words among ids with digits."""
    are_words = ~matches(ids, r"\d")
    are_few = are_words.sum() <= min(_FEW_WORDS, len(ids) / 3)
    return matches(ids, LIKE_A_HEADING) | (are_words & are_few)


def _other_headers(table: Table, rows: np.ndarray) -> list[int]:
    """Those of the `rows` that may be another table's header: they hold only words, which no other row has."""
    others = _sample(table, without=rows)
    all_words = [row for row in rows[:_SAMPLED].tolist() if not any(map(NUMBER.fullmatch, table.row(row)))]
    return [row for row in all_words if table.has_header and not _shares_a_word(table, row, others)]


def _notes_among_nodes(table: Table, id_column: str, ids: pa.Array, unlinked: np.ndarray) -> list[int]:
    """The rows that start with #, if no linked node does, and the last row if it alone has nothing but a word."""
    has_hash = matches(ids, _STARTS_WITH_HASH)
    rows = [] if np.delete(has_hash, unlinked).any() else np.flatnonzero(has_hash).tolist()
    last = len(table) - 1
    ends_with_a_word = not any(map(str.isdigit, table.cell(id_column, last)))
    if unlinked[-1] == last and ends_with_a_word and len(table.columns) > 2:
        has_only_an_id = np.all([blank(column) for name, column in table.columns.items() if name != id_column], 0)
        if has_only_an_id[last] and has_only_an_id.sum() == 1:
            rows.append(last)
    return rows


def _are_headings(ids: pa.Array, names: list[str]) -> np.ndarray:
    words = [name.lower() for name in names if not NUMBER.fullmatch(name)]
    return among(pc.utf8_lower(ids), pa.array(words, pa.string()))


def _left_out(
    table: Table, id_columns: list[str], unlinked: np.ndarray, headers: list[int], doubtful: list[int], keys: Keys
) -> list[int]:
    """Decides which suspects to leave out, and stops where `dataset.comments` has to decide.

    `unlinked` rows share no id with others, `headers` hold columns' names, and `doubtful` ones look like notes.
    """
    rows = [row for row in headers if _repeats_the_header(table, row)]
    differing = np.setdiff1d(headers, rows)
    if len(differing) and keys.comments is not False:
        problem = f"the header {_shown(table, differing[0])!r} differs from the first."
        raise table.fault(differing, f"{problem} Give joined files the same columns in the same order. {_IF_DATA}.")
    # Titles and notes stand where a file starts or ends, and so on both sides of a second header.
    boundaries = [-1, *rows, len(table)]
    unlinked = np.setdiff1d(unlinked, headers)
    near_a_boundary = np.intersect1d(unlinked, np.add.outer(boundaries, np.arange(-_NEAR, _NEAR + 1)))
    rows += totals.totals_and_notes(table, id_columns, unlinked, near_a_boundary)
    if keys.comments is not False and table.unit != "node":  # a networkx graph or a `Data` has no notes
        odd = _odd_rows(table, id_columns, np.setdiff1d(near_a_boundary, rows), left_out=rows)
        odd = sorted(set(odd + doubtful) - set(rows))
        if odd and keys.comments is None:
            problem = f"{_shown(table, odd[0])!r} is unlike the other rows."
            raise table.fault(np.array(odd), f"{problem} {_IF_DATA}; if it is a note, dataset.comments=true.")
        rows += odd
    if rows:
        shown = listed([f"{table.unit} {table.lines[row]}: {_shown(table, row)}" for row in rows], 3)
        log.warning("%s: left out totals, a note or a second header: %s.", table.name, shown)
    return rows


def _repeats_the_header(table: Table, row: int) -> bool:
    return all(folded(table.cell(name, row)) == folded(name) for name in table.columns if name not in table.unnamed)


def _odd_rows(table: Table, id_columns: list[str], suspects: np.ndarray, left_out: list[int]) -> list[int]:
    """The suspects that are unlike the other rows, with no data between them and a file's start or end."""
    others = _sample(table, without=np.union1d(suspects, left_out))
    odd = {row for row in suspects.tolist() if _has_odd_id(table, row, id_columns, others)}
    odd = {row for row in odd if not _shares_a_word(table, row, others)}
    not_data = {*left_out, len(table)}
    if table.has_header:
        not_data.add(-1)
    for _ in range(_NEAR):
        not_data |= {row for row in odd if row - 1 in not_data or row + 1 in not_data}
    return sorted(odd & not_data)


def _sample(table: Table, without: np.ndarray) -> Table:
    rows = np.arange(0, len(table), 1 + len(table) // _SAMPLED)
    return table.only(np.setdiff1d(rows, without))


def _has_odd_id(table: Table, row: int, id_columns: list[str], others: Table) -> bool:
    """Whether the row starts with a word, and one of its ids differs from all the others' in one of the `_TRAITS`."""
    if len(others) < 2 or not matches(pa.array([table.cell(id_columns[0], row)]), _LETTER).all():
        return False
    for name in id_columns:
        own = as_text(table.columns[name].slice(row, 1))
        usual = as_text(others.columns[name])
        if not blank(own).all() and any((matches(usual, trait) != matches(own, trait)).all() for trait in _TRAITS):
            return True
    return False


def _shares_a_word(table: Table, row: int, others: Table) -> bool:
    """Whether another row has one of this row's words in the same column, as nodes share a class or a city."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if any(map(str.isalpha, cell)) and cell in as_text(others.columns[name]).to_pylist():
            return True
    return False


def _shown(table: Table, row: int) -> str:
    return ", ".join(filter(None, table.row(row)))[:40]
