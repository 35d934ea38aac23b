"""Checks whether equal ids in an edge table may denote two kinds of node, such as user 7 and item 7."""

import re

import numpy as np
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, folded
from gasser.reading.table import is_in, to_numpy_mask

_ITEM_WORD = re.compile(
    "item|product|movie|film|book|song|track|artist|article|paper|merchant|store|shop|business|tag|group|event|sku"
    "|anime|video|game|recipe|course|venue|drug|disease|restaurant|^poi(?!n)|^iid$"
)
_ID_HEADING = re.compile(r"(?P<noun>[a-z]{2,})[ _.-]?(id|idx|index)")  # such as user_id or userId
# These say which part a node plays in an edge, and nothing about its kind.
_ROLE_WORD = re.compile(
    "source|target|src|dst|dest|^from|^to$|start|end|origin|head|tail|left|right|first|second|node|vertex|other"
    "|parent|child|follow|friend|neighbo|contact|receiv|recipient|citing|cited|calle|buyer|seller|paye|manager"
    "|supervisor|boss|mentor|advisor|winner|loser"
)

_MIN_IDS_TO_COMPARE_RANGES = 10
_MIN_RANGE_COVERAGE = 0.8  # ids that fill this share of their range count as consecutive
_MIN_RANGE_RATIO = 1.2  # between the largest source id and the largest target id, for the two ranges to differ
_MAX_COMPARED_EDGES = 1_000_000


def check_one_kind(edges: Edges, keys: Keys) -> None:
    """Raises if sources and targets share ids but may be two kinds of node, and the user has not said."""
    is_edge_list = not edges.nodes_in_order  # a matrix or a graph file declares its nodes, so its ids are unambiguous
    if keys.bipartite is None and is_edge_list and _looks_bipartite(edges):
        source, target = edges.side_names
        raise GasserError(
            f"{edges.name}: some ids stand under both {source!r} and {target!r}. If those are two "
            "kinds of node, set dataset.bipartite=true; if equal ids are one node, dataset.bipartite=false."
        )


def _looks_bipartite(edges: Edges) -> bool:
    """Whether sources and targets share ids, although their column names or id ranges suggest two kinds of node."""
    headings = [folded(name) for name in edges.side_names]
    ids_are_integers = bool(to_numpy_mask(pc.ascii_is_decimal(edges.ids)).all())
    if _name_different_items(headings) or (ids_are_integers and _name_different_nouns(headings)):
        sources, targets = edges.split_by_side()
        return bool(is_in(sources.ids, targets.ids).any())
    return ids_are_integers and len(edges.ids) >= _MIN_IDS_TO_COMPARE_RANGES and _have_two_id_ranges(edges)


def _name_different_items(headings: list[str]) -> bool:
    """True for user,movie and drug,disease, but not for user,friend or drug1,drug2."""
    source_items, target_items = (set(_ITEM_WORD.findall(heading)) for heading in headings)
    names_an_item = bool(source_items or target_items)
    return names_an_item and source_items.isdisjoint(target_items)


def _name_different_nouns(headings: list[str]) -> bool:
    """True for student_id,school_id, but not for student_id,friend_id or user_id,ratedUser_id."""
    source_match, target_match = (_ID_HEADING.fullmatch(heading) for heading in headings)
    if source_match is None or target_match is None:
        return False
    source_noun, target_noun = source_match["noun"], target_match["noun"]
    if _ROLE_WORD.search(source_noun) or _ROLE_WORD.search(target_noun):
        return False
    return source_noun not in target_noun and target_noun not in source_noun


def _have_two_id_ranges(edges: Edges) -> bool:
    """Whether one side is numbered almost consecutively from 0 or 1, and the other's range is clearly wider."""
    ids_by_side = [side.ids.cast("float64").to_numpy() for side in edges.split_by_side()]
    narrow_ids, wide_ids = sorted(ids_by_side, key=np.max)
    if not _are_consecutive(narrow_ids) or wide_ids.max() < _MIN_RANGE_RATIO * narrow_ids.max():
        return False
    if not _are_consecutive(wide_ids):
        narrow_may_be_hubs = len(narrow_ids) < _MIN_IDS_TO_COMPARE_RANGES
        # With one kind, most of the narrow side's ids recur, and some further nodes only widen the other side.
        share_on_both_sides = np.isin(narrow_ids, wide_ids).mean()
        if narrow_may_be_hubs or share_on_both_sides >= _MIN_RANGE_COVERAGE:
            return False
    # One kind gives the same pattern if every edge is stored with its lower id first, or every edge with it last.
    numbers = edges.ids.cast("float64").to_numpy()
    source_numbers, target_numbers = numbers[edges.ends[:, :_MAX_COMPARED_EDGES]]
    is_triangular = (source_numbers < target_numbers).all() or (source_numbers > target_numbers).all()
    return not is_triangular


def _are_consecutive(ids: np.ndarray) -> bool:
    return bool(ids.min() <= 1 and len(ids) >= _MIN_RANGE_COVERAGE * ids.max())
