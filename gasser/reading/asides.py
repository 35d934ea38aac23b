"""Rows that a table has beside its data: a header that comes again, totals and notes."""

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
# An id is unlike the others if it has one of these and none of them has, or the reverse.
_TRAITS = (r"\d", _LETTER, " ", ":", r"^(?-i:\p{Lu})", totals.STATISTIC)
_NEAR, _SAMPLED = 5, 1000  # rows
_HASHED = r"^#[^!?/]*$"  # and none of Excel's errors, such as #REF!
_IF_DATA = "If it is data, set dataset.comments=false"


def of_edges(
    table: Table, names: list[str], ids: pa.Array, ends: np.ndarray, keys: Keys, node_ids: pa.Array | None
) -> list[int]:
    """Such a row lacks an end, or no other row has the words at its ends."""
    rows_of_id = np.bincount(ends[0], minlength=len(ids))
    rows_of_id += np.bincount(ends[1, ends[0] != ends[1]], minlength=len(ids))
    lone, worded = rows_of_id == 1, matches(ids, rf"{_LETTER}|^\(")
    loose = (lone & worded)[ends[0]] & (lone | ~worded)[ends[1]]
    loose |= blank(ids)[ends].any(0)
    is_heading = _are_headings(ids, [*table.columns, *END_NAMES])
    headers = [row for row in _rows_apart(is_heading, ends).tolist() if row or table.has_header]
    is_hashed = matches(ids, _HASHED)
    commented = np.flatnonzero(is_hashed[ends[0]])
    # A hashtag is a target too, or in the node table, or else the first column is one of hashtags.
    is_known = node_ids is not None and among(ids.filter(is_hashed), node_ids).any()
    if is_known or is_hashed[ends[1]].any() or 2 * len(commented) >= len(table):
        commented = commented[:0]
    strangers = _other_headers(table, _rows_apart(_like_headings(ids), ends))
    doubtful = [*commented.tolist(), *strangers, *totals.subtotals(ids, ends).tolist()]
    return _asides(table, names, np.flatnonzero(loose), headers, doubtful, keys)


def of_nodes(table: Table, name: str, unlinked: np.ndarray, keys: Keys) -> list[int]:
    """Only of the rows that no edge names, `unlinked`."""
    if 0 in unlinked[:1] and table.may_start_with_header and keys.nodes_header is None:
        others = table.only(np.arange(1, min(len(table), _SAMPLED)))
        has_digits = matches(pa.array(table.row(0)), r"\d").any()
        if not _shares_a_word(table, 0, others) and (not has_digits or _has_odd_id(table, 0, [name], others)):
            advice = "If so, set dataset.nodes_header=true; if it is a node, dataset.nodes_header=false."
            raise table.fault(unlinked[:1], f"is {_shown(table, 0)!r} the header? {advice}")
    ids = as_text(table.columns[name])
    suspects = unlinked[_are_headings(ids.take(unlinked), list(table.columns))]
    headers = [row for row in suspects.tolist() if folded(name) in map(folded, table.row(row))]
    doubtful = []
    if len(unlinked):
        doubtful += _other_headers(table, unlinked[_like_headings(ids)[unlinked]])
        doubtful += _unlike_the_linked(table, name, ids, unlinked)
    return _asides(table, [name], unlinked, headers, doubtful, keys)


def _rows_apart(is_marked: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Those whose ids are both marked. Beside any other id, a word such as "from" is a node."""
    is_apart = is_marked.copy()
    is_apart[ends[:, is_marked[ends].sum(0) == 1]] = False
    return np.flatnonzero(is_apart[ends].all(0))


def _like_headings(ids: pa.Array) -> np.ndarray:
    """The usual ones, and a few words among ids that have digits."""
    are_words = ~matches(ids, r"\d")
    are_few = are_words.sum() <= min(2 * _NEAR, len(ids) / 3)
    return matches(ids, LIKE_A_HEADING) | (are_words & are_few)


def _other_headers(table: Table, rows: np.ndarray) -> list[int]:
    """Those of these rows that may head another table: they hold only words, which no other row has."""
    others = table.only(np.setdiff1d(np.arange(0, len(table), 1 + len(table) // _SAMPLED), rows))
    worded = [row for row in rows[:_SAMPLED].tolist() if not any(map(NUMBER.fullmatch, table.row(row)))]
    return [row for row in worded if table.has_header and not _shares_a_word(table, row, others)]


def _unlike_the_linked(table: Table, name: str, ids: pa.Array, unlinked: np.ndarray) -> list[int]:
    """Rows with no edge that start with #, and a last one that is a lone word, where no row with an edge is so."""
    is_hashed = matches(ids, _HASHED)
    rows = [] if np.delete(is_hashed, unlinked).any() else np.flatnonzero(is_hashed).tolist()
    last = len(table) - 1
    if unlinked[-1] == last and len(table.columns) > 2 and not any(map(str.isdigit, table.cell(name, last))):
        is_empty = np.all([blank(column) for other, column in table.columns.items() if other != name], 0)
        if is_empty[last] and is_empty.sum() == 1:
            rows.append(last)
    return rows


def _are_headings(ids: pa.Array, names: list[str]) -> np.ndarray:
    words = [name.lower() for name in names if not NUMBER.fullmatch(name)]
    return among(pc.utf8_lower(ids), pa.array(words, pa.string()))


def _asides(
    table: Table, ids: list[str], loose: np.ndarray, headers: list[int], doubtful: list[int], keys: Keys
) -> list[int]:
    """`ids` are the columns of ids. `loose` rows are tied to no others, and `headers` hold the columns' names.

    `doubtful` ones may be notes wherever they stand.
    """
    rows = [row for row in headers if _repeats_the_header(table, row)]
    differing = np.setdiff1d(headers, rows)
    if len(differing) and keys.comments is not False:
        problem = f"the header {_shown(table, differing[0])!r} differs from the first."
        raise table.fault(differing, f"{problem} Give joined files the same columns in the same order. {_IF_DATA}.")
    # Titles and notes stand where a file starts or ends, and so on both sides of a second header.
    seams = [-1, *rows, len(table)]
    loose = np.setdiff1d(loose, headers)
    near = np.intersect1d(loose, np.add.outer(seams, np.arange(-_NEAR, _NEAR + 1)))
    rows += totals.totals_and_notes(table, ids, loose, near)
    if keys.comments is not False and table.unit != "node":
        odd = _odd_rows(table, ids, np.setdiff1d(near, rows), rows)
        odd = sorted({*odd, *doubtful} - {*rows})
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


def _odd_rows(table: Table, ids: list[str], suspects: np.ndarray, left_out: list[int]) -> list[int]:
    """The suspects that are unlike the other rows, with no data between them and a file's start or end."""
    sampled = np.arange(0, len(table), 1 + len(table) // _SAMPLED)
    others = table.only(np.setdiff1d(sampled, [*suspects, *left_out]))
    odd = {row for row in suspects.tolist() if _has_odd_id(table, row, ids, others)}
    odd = {row for row in odd if not _shares_a_word(table, row, others)}
    outside = {*left_out, len(table), -1} if table.has_header else {*left_out, len(table)}
    for _ in range(_NEAR):
        outside |= {row for row in odd if row - 1 in outside or row + 1 in outside}
    return sorted(odd & outside)


def _has_odd_id(table: Table, row: int, ids: list[str], others: Table) -> bool:
    if len(others) < 2 or not matches(pa.array([table.cell(ids[0], row)]), _LETTER).all():
        return False
    for name in ids:
        own, usual = as_text(table.columns[name].slice(row, 1)), as_text(others.columns[name])
        if not blank(own).all() and any((matches(usual, trait) != matches(own, trait)).all() for trait in _TRAITS):
            return True
    return False


def _shares_a_word(table: Table, row: int, others: Table) -> bool:
    """With its column in the other rows, as a node shares its class or its city."""
    for name, cell in zip(table.columns, table.row(row), strict=False):
        if any(map(str.isalpha, cell)) and cell in as_text(others.columns[name]).to_pylist():
            return True
    return False


def _shown(table: Table, row: int) -> str:
    return ", ".join(filter(None, table.row(row)))[:40]
