"""Which ids are one node, and which are two."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.hetero import ONE_KIND
from gasser.reading.columns.numbers import GAPS
from gasser.reading.edges import Edges
from gasser.reading.keys import Keys, listed
from gasser.reading.table import Table, among, as_text, distinct, mask, matches

_LIKE_AN_ITEM = re.compile(
    r"item|product|movie|film|book|song|track|artist|article|paper|merchant|store|shop|business|tag|group|event|sku",
    re.IGNORECASE,
)
_NUMPYS_WHOLE = r"^\d(\.\d+)?(?-i:e)\+(0\d|1[0-4])$"  # 7.000e+00, as numpy.savetxt writes 7
_WHOLE = rf"^[+-]?\d+(\.0*)?$|{_NUMPYS_WHOLE}"
_WITH_THOUSANDS = r"^\d{1,3}(,\d{3})+$"
_DAMAGED = r"^(\d(\.\d+)?e\+\d+|na|nan|null|none|[-?]+)$|[\t\n]"  # rounded to 1.2E+15, a gap, or two cells in one


def as_numbers(ids: pa.Array) -> pa.Array:
    """007, 7.0 and NumPy's 7.0e+00 become 7. Excel's 1.23E+15 has lost digits, and stays."""
    powers = matches(ids, _NUMPYS_WHOLE)
    ids = pc.if_else(powers, as_text(pc.if_else(powers, ids, None).cast("float64")), ids)
    return pc.replace_substring_regex(ids, r"^0*(\d+?)(\.0*)?$", r"\1")


def renumbered(edges: Edges, keys: Keys) -> Edges:
    """With `numeric_ids`, merges the ids that spell one number."""
    if not keys.numeric_ids:
        return edges
    ids, merged = distinct(as_numbers(edges.ids))
    return replace(edges, ids=ids, ends=merged[edges.ends])


def without_points(edges: Edges, keys: Keys) -> Edges:
    """Makes 7 of 7.0 where all the ids are so, as pandas writes a column that has had a gap."""
    if keys.exact_ids or not matches(edges.ids, r"^\d+\.0$").all():
        return edges
    return replace(edges, ids=pc.utf8_slice_codeunits(edges.ids, 0, -2))


def with_kinds(relations: list[Edges], node_ids: pa.Array | None) -> list[Edges]:
    """Puts each id's kind before it, as in user:7, unless a node table has plain ids and no two kinds share one."""
    named = list(map(_prefixed, relations))
    if node_ids is None or mask(pc.starts_with(node_ids, f"{relations[0].kinds[0]}:")).any():
        return named
    plain = pa.concat_arrays([end.ids for edges in relations for end in edges.each_end()])
    prefixed = pa.concat_arrays([edges.ids for edges in named])
    return relations if len(plain.unique()) == len(prefixed.unique()) else named


def _prefixed(edges: Edges) -> Edges:
    sources, targets = edges.each_end()
    source_ids = pc.binary_join_element_wise(edges.kinds[0], sources.ids, ":")
    target_ids = pc.binary_join_element_wise(edges.kinds[1], targets.ids, ":")
    ends = np.concatenate([sources.ends, targets.ends + len(source_ids)])
    return replace(edges, ids=pa.concat_arrays([source_ids, target_ids]), ends=ends)


def sorted_places(ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The ids with the shorter first, which puts whole numbers in their own order, and where each one went."""
    keys = pa.table({"length": pc.utf8_length(ids), "id": ids})
    order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")]).to_numpy()
    places = np.empty(len(ids), np.int64)
    places[order] = np.arange(len(ids))
    return ids.take(order), places


def places_in(ids: pa.Array, node_ids: pa.Array) -> np.ndarray:
    """Each id's place among the `node_ids`, however its accents are stored, or -1."""
    places = pc.index_in(ids, node_ids)
    if places.null_count:
        places = pc.coalesce(places, pc.index_in(pc.utf8_normalize(ids, "NFD"), pc.utf8_normalize(node_ids, "NFD")))
    return places.fill_null(-1).to_numpy().astype(np.int64)


def check_unique(table: Table, ids: pa.Array) -> None:
    first = pc.index_in(ids, ids).to_numpy()
    rows = np.flatnonzero(first != np.arange(len(ids)))
    if len(rows):
        problem = f"the id {ids[rows[0]].as_py()!r} is on {table.unit} {table.lines[first[rows[0]]]} too."
        raise table.fault(rows, f"{problem} Keep one row for each id. If these are no ids, add a column named id.")


def check_known(edges: Edges, places: np.ndarray, nodes: Table, node_ids: pa.Array) -> None:
    """Stops at an edge's end that the node table lacks."""
    unknown = places < 0
    if not unknown.any():
        return
    names = edges.ids.filter(unknown)
    hint = ""
    if edges.kinds[0] != ONE_KIND:
        kind = edges.kinds[0]
        hint = (
            f" One table for all kinds has ids such as {kind}:7. For one kind's, set 'dataset.nodes={{{kind}: FILE}}'."
        )
    elif among(as_numbers(names), as_numbers(node_ids)).any():
        hint = " Ids are text, so 007 and 7.0 are not 7, unless dataset.numeric_ids=true."
    elif among(pc.utf8_lower(names), pc.utf8_lower(node_ids)).any():
        hint = " Letter case counts."
    problem = f"the edges name {listed(names.tolist(), 4)}, which {nodes.name} lacks. Add them there.{hint}"
    rows = np.flatnonzero(unknown[edges.ends].any(0))
    raise edges.table.fault(rows, problem) if edges.table and len(rows) else GasserError(f"{edges.name}: {problem}")


def check_edge_ids(ids: pa.Array, name: str, keys: Keys) -> None:
    """Stops at ids that may be misspelt. Without a node table, any new spelling would be a new node."""
    if keys.exact_ids:
        return
    as_written = "If every spelling is a node of its own, set dataset.exact_ids=true."
    lists = _lists(ids)
    if lists:
        raise GasserError(f"{name}: {lists[0][:60]!r} seems to list several nodes: give each edge a row. {as_written}")
    strays = _strays(ids)
    if strays:
        raise GasserError(f"{name}: {listed(strays)} is unlike the other ids: fix those rows. {as_written}")
    if keys.numeric_ids is None and matches(ids, r"^0\d|^\d+[.e]").any():
        _check_twins(ids, as_numbers(ids), name, f"If so, set dataset.numeric_ids=true. {as_written}")
    plain = ids if mask(pc.string_is_ascii(ids)).all() else pc.utf8_normalize(ids, "NFKD")
    plain = pc.replace_substring(pc.utf8_rtrim(pc.utf8_lower(plain), "."), "  ", " ")
    _check_twins(ids, plain, name, f"If so, spell them alike. {as_written}")


def _lists(ids: pa.Array) -> list[str]:
    """The ids such as bob;cy. A name may have those marks too, so many ids must, or most of their parts must be ids."""
    cells = ids.filter(matches(ids, "[,;|]") & ~matches(ids, _WITH_THOUSANDS))
    are_many = len(ids) / 10 < matches(cells, r";|^\[").sum() < len(ids)  # a grid's ids are all pairs
    parts = pc.split_pattern_regex(cells, "[,;|] ?")
    first_parts = pc.list_element(parts, 0)  # in "Austin, Texas", only the last part tends to be a node
    are_ids = all(among(names, ids).sum() > len(names) / 2 for names in (parts.flatten(), first_parts))
    return cells.tolist() if are_many or are_ids else []


def _strays(ids: pa.Array) -> list[str]:
    """The ids that are unlike the others: a few words among numbers, or damaged ones. Among names, Nan is a name."""
    words = ids.filter(~matches(ids, _WHOLE))
    if len(words) <= 3 and len(ids) > 10 * len(words):
        return words.tolist()
    strays = words.filter(matches(words, _DAMAGED) | among(words, pa.array(GAPS))).tolist()
    among_names = matches(ids, r"\d").sum() < 0.9 * (len(ids) - len(strays))
    return [] if among_names and set(strays) <= {"NA", "Na", "Nan"} else strays


def _check_twins(ids: pa.Array, plain: pa.Array, name: str, advice: str) -> None:
    """Stops at two ids whose `plain` spellings are equal."""
    first = pc.index_in(plain, plain).to_numpy()
    later = np.flatnonzero(first != np.arange(len(ids)))
    if len(later):
        twins = ids.take([first[later[0]], later[0]]).tolist()
        raise GasserError(f"{name}: are {listed(twins)} one node? {advice}")


def check_one_kind(edges: Edges, keys: Keys) -> None:
    if keys.bipartite is None and not edges.nodes_in_order and _like_two_kinds(edges):
        raise GasserError(
            f"{edges.name}: some ids stand under both {edges.sides[0]!r} and {edges.sides[1]!r}. If those are two "
            "kinds of node, set dataset.bipartite=true; if equal ids are one node, dataset.bipartite=false."
        )


def _like_two_kinds(edges: Edges) -> bool:
    """Whether the sources and the targets share ids, and yet seem to be two kinds: by their columns' names or ids."""
    item_columns = [side for side in edges.sides if _LIKE_AN_ITEM.search(side)]
    if len(item_columns) == 1:
        sources, targets = edges.each_end()
        return bool(among(sources.ids, targets.ids).any())
    if len(edges.ids) < 10 or not mask(pc.ascii_is_decimal(edges.ids)).all():
        return False
    # Two kinds each count from 0 or 1, with few holes, and one counts clearly further.
    sides = [end.ids.cast("float64").to_numpy() for end in edges.each_end()]
    fewer, more = sorted(side.max() for side in sides)
    both_count = all(side.min() <= 1 and len(side) >= 0.8 * side.max() for side in sides)
    if not both_count or more < 1.2 * fewer:
        return False
    # So may one kind, if each pair is stored once or the graph grows by attachment. One end is then always the lower.
    numbers = edges.ids.cast("float64").to_numpy()
    source_numbers, target_numbers = numbers[edges.ends[:, :1_000_000]]
    return not ((source_numbers < target_numbers).all() or (source_numbers > target_numbers).all())
