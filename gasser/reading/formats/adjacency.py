"""Adjacency lists: a node and then its neighbours on each line, or as METIS has it, the neighbours alone."""

import re
from array import array

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges, numbered_ids
from gasser.reading.formats.splitting import cells_of, separator_of
from gasser.reading.formats.text import Text
from gasser.reading.ids import sorted_places
from gasser.reading.keys import Keys
from gasser.support.progress import progress

# The nodes, the edges, three flags for what a line holds, and the number of a node's own weights.
_METIS_COUNTS = re.compile(r"\s*(\d{1,9})\s+(\d{1,12})(?:\s+([01]{1,3})(?:\s+(\d{1,3}))?)?\s*")


def read_adjacency_list(text: Text, keys: Keys) -> Edges:
    """Line by line, since networkx's reader would hold a dictionary for every edge."""
    text = text.where(~text.comments(any_mark=keys.comments is not False))
    if keys.header:
        text = text.after(1)
    places: dict[str, int] = {}
    ends, separator = array("i"), None
    for line in progress(map(str, text.lines), "lines", len(text.lines)):
        with_colon = re.fullmatch(r"\s*(\S+?) ?:(?:\s+|$)(.*)", line)
        node, neighbours = with_colon.groups() if with_colon else ("", line)
        if separator is None and re.search(r"\S[\s,;|]+\S", neighbours):
            separator = separator_of([neighbours])
        names = [node, *cells_of(neighbours, separator or " ")]
        row = [places.setdefault(name, len(places)) for name in names if name]
        for neighbour in row[1:]:
            ends.extend((row[0], neighbour))
        limits.check_shape(len(places), edges=len(ends) // 2)
    if not ends:
        raise GasserError(f"{text.name} has no edges: follow each node by its neighbours.")
    ids, moved = sorted_places(pa.array(list(places), pa.string()))
    return Edges(text.name, ids, moved[np.asarray(ends).reshape(-1, 2).T])


def read_metis(text: Text) -> Edges | None:
    """None unless the counts fit and each edge is listed from both ends, which no other list does by chance."""
    first_line = next((line for line in map(str, text.lines) if not line.startswith("%")), "")
    counts = _METIS_COUNTS.fullmatch(first_line)
    if counts is None or int(counts[1]) > limits.MAX_NODES:
        return None
    comments = text.comments(any_mark=True)
    n, flags = int(counts[1]), (counts[3] or "").zfill(3)
    if not 1 < np.count_nonzero(~comments) <= n + 1:
        return None
    # A line's place is its node, and a blank line is a node with no edge.
    places = (text.numbers - comments.cumsum())[~comments]
    node_weights = int(counts[4] or 1) if flags[1] == "1" else 0
    skipped, step = int(flags[0]) + node_weights, 1 + int(flags[2])
    sources, targets, weights = array("q"), array("q"), array("q")
    for node, line in zip(places[1:] - places[0], text.where(~comments).lines[1:].tolist(), strict=True):
        if not re.fullmatch(r"[0-9 \t]+", line):
            return None
        cells = list(map(int, line.split()[skipped:]))
        targets.extend(cells[::step])
        sources.extend([node] * len(cells[::step]))
        weights.extend(cells[1::step])
    ends = np.array([sources, targets]) - 1
    mirrored = np.array_equal(np.sort(ends[0] * n + ends[1]), np.sort(ends[1] * n + ends[0]))
    if not (mirrored and ends.size and ends.min() >= 0 and ends.max() < n and (ends[0] != ends[1]).all()):
        return None
    return Edges(text.name, numbered_ids(n, first=1), ends, np.asarray(weights) if step == 2 else None)
