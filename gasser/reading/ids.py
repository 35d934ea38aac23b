"""Normalises node ids, looks them up, and checks for ids that would silently split or merge nodes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.hetero import ONE_KIND
from gasser.reading.columns.cells import DITTO_MARK
from gasser.reading.columns.numbers import MISSING_VALUE_WORDS
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, listed
from gasser.reading.table import Table, as_text, distinct, is_in, matches, to_numpy_mask

# 7.000e+00, as numpy.savetxt writes 7. The exponent is at most 14, so that float64 holds every digit. `matches` ignores
# letter case, so (?-i:e) is needed to exclude Excel's 1.23E+12, which is rounded.
_NUMPY_INTEGER = r"^\d(\.\d+)?(?-i:e)\+(0\d|1[0-4])$"
_INTEGER = rf"^[+-]?\d+(\.0*)?$|{_NUMPY_INTEGER}"
_ZERO_PADDED_INTEGER = r"^0*(\d+?)(\.0*)?$"  # group 1 is the 7 of 007 or 7.0
_WITH_THOUSANDS = r"^\d{1,3}(,\d{3})+$"
_DAMAGED_FORMS = (
    r"^\d(\.\d+)?e\+\d+$",  # rounded to 1.2E+15
    r"^(na|nan|null|none|[-?]+|\{\})$",  # a missing value
    r"^[*•]$",  # the bullet of a list's line
    DITTO_MARK,
    r"[\t\n]",
)
_DAMAGED = "|".join(_DAMAGED_FORMS)
_REAL_NAMES_THAT_LOOK_MISSING = {"Na", "Nan"}  # sodium and a given name
# A placeholder is what the user's spreadsheet or export wrote in place of an id that it lacked.
_PLACEHOLDER_WORDS = ("unknown", "undefined", "unassigned", "not found", "no match", "not available", "(not set)")
_PLACEHOLDER_INTEGERS = {"0", "0.0", "-1"}
_NON_CANONICAL_NUMBER = r"^0\d|^\d+[.e]"  # 007, 7.0 or 7e+00
_ANY_SEPARATOR = "[,;|]"
_CLEARLY_A_LIST = r";|^[\[{]"  # "bob;cy", "[1, 2]" or "{1,2}". A comma alone is also common in names.
_UNCLOSED_BRACKET = r"^[(\[{][^)\]}]*$"  # as in "(0", which is left when "(0, 1)" is split at its comma
_UNOPENED_BRACKET = r"^[^(\[{]*[)\]}]$"

_MIN_LIST_SHARE = 0.1  # if more of the ids are clearly lists, the column holds lists of nodes
_MIN_SHARE_OF_KNOWN_PARTS = 0.8  # high, since a name of two words may contain another name, as New York does
# A stray is a non-integer among integer ids. Strays are reported as misspelt only if they are few and rare.
_MAX_STRAYS = 3
_MIN_IDS_PER_STRAY = 10
_MIN_IDS_FOR_PLACEHOLDERS = 11  # with fewer ids, a placeholder cannot be told from a real id
_MIN_DIGIT_SHARE = 0.9  # if fewer of the ids have a digit, the ids are names


def normalise_numeric_ids(ids: pa.Array) -> pa.Array:
    """Rewrites 007, 7.0 and NumPy's 7.0e+00 as 7. Excel's 1.23E+15 has lost digits, so it is left unchanged."""
    has_exponent = matches(ids, _NUMPY_INTEGER)
    numbers = pc.if_else(has_exponent, ids, None).cast("float64")
    ids = pc.if_else(has_exponent, as_text(numbers), ids)
    return pc.replace_substring_regex(ids, _ZERO_PADDED_INTEGER, r"\1")


def merge_numeric_ids(edges: Edges, keys: Keys) -> Edges:
    """If `keys.numeric_ids` is set, merges ids that are the same number, such as 007 and 7."""
    if not keys.numeric_ids:
        return edges
    ids, new_indices = distinct(normalise_numeric_ids(edges.ids))
    return replace(edges, ids=ids, ends=new_indices[edges.ends])


def strip_zero_decimals(edges: Edges, keys: Keys) -> Edges:
    """Rewrites 7.0 as 7 if every id ends in .0, which is how pandas writes integers that had a missing value."""
    if keys.exact_ids or not matches(edges.ids, r"^\d+\.0$").all():
        return edges
    return replace(edges, ids=pc.utf8_slice_codeunits(edges.ids, 0, -2))


def prefix_with_kinds(relations: list[Edges], node_ids: pa.Array | None) -> list[Edges]:
    """Prefixes each id with its kind of node, as in user:7.

    The ids stay unprefixed only if the node table's ids, `node_ids`, are unprefixed and no two kinds share an id.
    """
    prefixed = list(map(_prefix_ids, relations))
    source_kind = relations[0].kinds[0]
    if node_ids is None or to_numpy_mask(pc.starts_with(node_ids, f"{source_kind}:")).any():
        return prefixed
    plain_ids = pa.concat_arrays([side.ids for edges in relations for side in edges.split_by_side()])
    prefixed_ids = pa.concat_arrays([edges.ids for edges in prefixed])
    kinds_share_an_id = len(plain_ids.unique()) != len(prefixed_ids.unique())
    return prefixed if kinds_share_an_id else relations


def _prefix_ids(edges: Edges) -> Edges:
    sources, targets = edges.split_by_side()
    source_ids = pc.binary_join_element_wise(edges.kinds[0], sources.ids, ":")
    target_ids = pc.binary_join_element_wise(edges.kinds[1], targets.ids, ":")
    target_indices = targets.ends + len(source_ids)  # the target ids are placed after the source ids
    ends = np.concatenate([sources.ends, target_indices])  # (2, m)
    return replace(edges, ids=pa.concat_arrays([source_ids, target_ids]), ends=ends)


def sort_ids(ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Returns the ids sorted by length and then text, which puts integers in order, and each id's new index."""
    sort_keys = pa.table({"length": pc.utf8_length(ids), "id": ids})
    order = pc.sort_indices(sort_keys, [("length", "ascending"), ("id", "ascending")]).to_numpy()
    new_indices = np.empty(len(ids), np.int64)
    new_indices[order] = np.arange(len(ids))
    return ids.take(order), new_indices


def indices_in(ids: pa.Array, node_ids: pa.Array) -> np.ndarray:
    """Returns each id's index in `node_ids`, or -1. Accents match whichever Unicode normal form they are in."""
    indices = pc.index_in(ids, node_ids)
    if indices.null_count:
        normalised_indices = pc.index_in(pc.utf8_normalize(ids, "NFD"), pc.utf8_normalize(node_ids, "NFD"))
        indices = pc.coalesce(indices, normalised_indices)
    return indices.fill_null(-1).to_numpy().astype(np.int64)


def check_unique(table: Table, ids: pa.Array) -> None:
    first_occurrence = pc.index_in(ids, ids).to_numpy()
    rows = np.flatnonzero(first_occurrence != np.arange(len(ids)))
    if len(rows):
        earlier_line = table.lines[first_occurrence[rows[0]]]
        problem = f"the id {ids[rows[0]].as_py()!r} is on {table.unit} {earlier_line} too."
        raise table.error_at(rows, f"{problem} Keep one row for each id. If these are no ids, add a column named id.")


def check_known(edges: Edges, node_indices: np.ndarray, nodes: Table, node_ids: pa.Array) -> None:
    """Raises if the edges name a node that the node table lacks, for which `node_indices` holds -1."""
    is_unknown = node_indices < 0
    if not is_unknown.any():
        return
    unknown_ids = edges.ids.filter(is_unknown)
    hint = ""
    if edges.kinds[0] != ONE_KIND:
        kind = edges.kinds[0]
        hint = (
            f" One table for all kinds has ids such as {kind}:7. For one kind's, set 'dataset.nodes={{{kind}: FILE}}'."
        )
    elif is_in(normalise_numeric_ids(unknown_ids), normalise_numeric_ids(node_ids)).any():
        hint = " Ids are text, so 007 and 7.0 are not 7, unless dataset.numeric_ids=true."
    elif is_in(pc.utf8_lower(unknown_ids), pc.utf8_lower(node_ids)).any():
        hint = " Letter case counts."
    problem = f"the edges name {listed(unknown_ids.tolist(), 4)}, which {nodes.name} lacks. Add them there.{hint}"
    rows = np.flatnonzero(is_unknown[edges.ends].any(0))
    if edges.table and len(rows):
        raise edges.table.error_at(rows, problem)
    raise GasserError(f"{edges.name}: {problem}")


def check_edge_ids(ids: pa.Array, name: str, keys: Keys) -> None:
    """Raises at ids that may be misspelt. Without a node table, each misspelling would become a new node."""
    if keys.exact_ids:
        return
    exact_advice = "If every spelling is a node of its own, set dataset.exact_ids=true."
    list_like = _list_like_ids(ids) or _ids_joined_by_spaces(ids)
    if list_like:
        raise GasserError(
            f"{name}: {list_like[0][:60]!r} seems to list several nodes: give each edge a row. {exact_advice}"
        )
    unclosed = ids.filter(matches(ids, _UNCLOSED_BRACKET))
    if len(unclosed) and matches(ids, _UNOPENED_BRACKET).any():
        advice = "Save the edges with no brackets, a row for each."
        raise GasserError(f"{name}: the id {unclosed[0].as_py()!r} opens a bracket. {advice} {exact_advice}")
    suspicious = _suspicious_ids(ids)
    if suspicious:
        raise GasserError(f"{name}: {listed(suspicious)} is unlike the other ids: fix those rows. {exact_advice}")
    if keys.numeric_ids is None and matches(ids, _NON_CANONICAL_NUMBER).any():
        advice = f"If so, set dataset.numeric_ids=true. {exact_advice}"
        _check_no_variants(ids, normalise_numeric_ids(ids), name, advice)
    _check_no_variants(ids, _normalise_spelling(ids), name, f"If so, spell them alike. {exact_advice}")


def _normalise_spelling(ids: pa.Array) -> pa.Array:
    """Removes differences in Unicode form, letter case, a bullet, a final . or :, spacing, and the comma in 1,000."""
    if not to_numpy_mask(pc.string_is_ascii(ids)).all():
        ids = pc.utf8_normalize(ids, "NFKD")
        ids = pc.replace_substring_regex(ids, r"\p{Cf}", "")  # invisible characters, such as a zero-width space
    ids = pc.if_else(matches(ids, _WITH_THOUSANDS), pc.replace_substring(ids, ",", ""), ids)
    ids = pc.replace_substring_regex(ids, r"^[-*•] ", "")
    ids = pc.utf8_rtrim(pc.utf8_lower(ids), ".:")
    return pc.replace_substring(ids, "  ", " ")


def _list_like_ids(ids: pa.Array) -> list[str]:
    """Returns the ids that seem to list several nodes, such as "bob;cy".

    A real name may contain a separator too, so either many ids must be lists, or most of their parts must be ids.
    """
    candidates = ids.filter(matches(ids, _ANY_SEPARATOR) & ~matches(ids, _WITH_THOUSANDS))
    num_lists = matches(candidates, _CLEARLY_A_LIST).sum()
    all_are_lists = num_lists == len(ids)  # each is then one node's name, such as the coordinates [0, 1]
    if num_lists > _MIN_LIST_SHARE * len(ids) and not all_are_lists:
        return candidates.tolist()
    parts = pc.split_pattern_regex(candidates, f"{_ANY_SEPARATOR} ?")
    # In the name "Austin, Texas", "Texas" may be a node although "Austin" is not. A real list also starts with a node.
    first_parts = pc.list_element(parts, 0)
    parts_are_ids = _are_mostly_in(parts.flatten(), ids) and _are_mostly_in(first_parts, ids)
    return candidates.tolist() if parts_are_ids else []


def _ids_joined_by_spaces(ids: pa.Array) -> list[str]:
    """Returns ids such as "bob cy" or "bob / cy", if there are many, and nearly all of their parts are ids too."""
    candidates = ids.filter(matches(ids, " "))
    if len(candidates) <= _MIN_LIST_SHARE * len(ids):
        return []
    separator = " / " if matches(candidates, " / ").any() else " "
    candidates = candidates.filter(matches(candidates, separator))
    parts = pc.split_pattern(candidates, separator).flatten()
    return candidates.tolist() if is_in(parts, ids).mean() >= _MIN_SHARE_OF_KNOWN_PARTS else []


def _are_mostly_in(texts: pa.Array, ids: pa.Array) -> bool:
    return is_in(texts, ids).sum() > len(texts) / 2


def _suspicious_ids(ids: pa.Array) -> list[str]:
    """Returns the ids that do not fit the style of the others: integers, names, or codes such as C001."""
    non_integers = ids.filter(~matches(ids, _INTEGER))
    ids_are_integers = len(non_integers) <= _MAX_STRAYS and len(ids) > _MIN_IDS_PER_STRAY * len(non_integers)
    if ids_are_integers:
        negatives = ids.filter(to_numpy_mask(pc.starts_with(ids, "-"))).tolist()
        only_negative_is_minus_one = negatives == ["-1"]  # which stands for no node, as for the parent of a tree's root
        if only_negative_is_minus_one and len(ids) >= _MIN_IDS_FOR_PLACEHOLDERS:
            return negatives
        return non_integers.tolist()

    is_damaged = matches(non_integers, _DAMAGED) | is_in(non_integers, pa.array(MISSING_VALUE_WORDS))
    damaged = non_integers.filter(is_damaged).tolist()
    num_with_digit = matches(ids, r"\d").sum()
    num_undamaged = len(ids) - len(damaged)
    ids_are_names = num_with_digit < _MIN_DIGIT_SHARE * num_undamaged
    real_names = _REAL_NAMES_THAT_LOOK_MISSING
    if to_numpy_mask(pc.utf8_is_upper(ids)).all():  # among codes such as ZA and BW, NA is Namibia
        real_names = real_names | {"NA"}
    may_be_real_names = ids_are_names and real_names.issuperset(damaged)
    if damaged and not may_be_real_names:
        return damaged
    return _placeholder_ids(ids)


def _placeholder_ids(ids: pa.Array) -> list[str]:
    """Returns ids such as "unknown", and also 0 and -1 if no other id is an integer."""
    if len(ids) < _MIN_IDS_FOR_PLACEHOLDERS:
        return []
    words = ids.filter(is_in(pc.utf8_lower(ids), pa.array(_PLACEHOLDER_WORDS))).tolist()
    integers = ids.filter(matches(ids, _INTEGER)).tolist()
    if _PLACEHOLDER_INTEGERS.issuperset(integers):
        return words + integers
    return words


def _check_no_variants(ids: pa.Array, normalised: pa.Array, name: str, advice: str) -> None:
    """Raises if two different ids have the same `normalised` spelling."""
    first_occurrence = pc.index_in(normalised, normalised).to_numpy()
    repeats = np.flatnonzero(first_occurrence != np.arange(len(ids)))
    if len(repeats):
        variants = ids.take([first_occurrence[repeats[0]], repeats[0]]).tolist()
        raise GasserError(f"{name}: are {listed(variants)} one node? {advice}")
