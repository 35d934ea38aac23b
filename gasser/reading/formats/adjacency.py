"""Adjacency lists: a node and then its neighbours, on each line."""

import re
from array import array

import numpy as np
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges
from gasser.reading.formats.layout import cells_of, separator_of
from gasser.reading.formats.streams import Text
from gasser.reading.ids import sorted_places
from gasser.reading.keys import Keys
from gasser.support.progress import progress


def read_adjacency_list(text: Text, keys: Keys) -> Edges:
    """Line by line, since networkx's reader would hold a dictionary for every edge."""
    comment = re.compile(r"[#%] " if keys.comments is False else r"\s*[#%]")
    every = (line for block in text.blocks() for line in block.split("\n"))
    lines = (line for line in progress(every, "lines", text.lines) if line.strip() and not comment.match(line))
    places: dict[str, int] = {}
    ends, separator = array("i"), text.separator
    if keys.header:
        next(lines, None)
    for line in lines:
        node, neighbours = named.groups() if (named := re.fullmatch(r"\s*(\S+?) ?:(?:\s+|$)(.*)", line)) else ("", line)
        if separator is None and re.search(r"\S[\s,;|]+\S", neighbours):
            separator = separator_of([neighbours])
        names = filter(None, [node, *cells_of(neighbours, separator or " ")])
        row = [places.setdefault(name, len(places)) for name in names]
        ends.extend(end for neighbour in row[1:] for end in (row[0], neighbour))
        limits.check_shape(len(places), edges=len(ends) // 2)
    if not ends:
        raise GasserError(f"{text.name} has no edges: follow each node by its neighbours.")
    ids, moved = sorted_places(pa.array(list(places), pa.string()))
    return Edges(text.name, ids, moved[np.asarray(ends).reshape(-1, 2).T])
