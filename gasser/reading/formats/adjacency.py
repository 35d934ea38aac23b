"""Text that is no table: an adjacency list, a METIS file or a Matrix Market file."""

import io
import re
import warnings
from array import array
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges, edges_of_matrix, numbered_ids
from gasser.reading.formats.splitting import cells_of, separator_of
from gasser.reading.formats.text import Text, read_string
from gasser.reading.ids import sorted_places
from gasser.reading.keys import Keys
from gasser.reading.table import matches
from gasser.support.progress import progress

# A METIS file's first line: the nodes, the edges, three flags for what a line holds, and how many weights a node has.
_METIS_COUNTS = re.compile(
    r"\s*(?P<nodes>\d{1,9})\s+\d{1,12}(\s+(?P<flags>[01]{1,3})(\s+(?P<node_weights>\d{1,3}))?)?\s*"
)
_WHOLE_NUMBERS = r"^\s*(\d{1,18}(\s+|$))*$"


def read_adjacency_list(text: Text, keys: Keys) -> Edges:
    """Reads a node and then its neighbours from each line. networkx would hold a dictionary for every edge."""
    text = text.where(~text.comments(any_mark=keys.comments is not False))
    if keys.header:
        text = text.after(1)
    places: dict[str, int] = {}
    ends = array("i")
    separator = None
    for line in progress(map(str, text.lines), "lines", len(text.lines)):
        with_colon = re.fullmatch(r"\s*(\S+?) ?:(?:\s+|$)(.*)", line)  # as in "ann: bob cy"
        node, neighbours = with_colon.groups() if with_colon else ("", line)
        if separator is None and re.search(r"\S[\s,;|]+\S", neighbours):
            separator = separator_of([neighbours])
        names = [node, *cells_of(neighbours, separator or " ")]
        row = [places.setdefault(name, len(places)) for name in names if name]
        for neighbour in row[1:]:
            ends.extend((row[0], neighbour))
        limits.check_shape(len(places), edges=len(ends) // 2)
    ids, moved = sorted_places(pa.array(list(places), pa.string()))
    return Edges(text.name, ids, moved[np.asarray(ends).reshape(-1, 2).T])


def read_matrix_market(path: Path, keys: Keys) -> Edges:
    # Network Repository's files start with a single %, and SciPy's parser crashes on a line that does not end.
    content = f"%%{read_string(path, keys.encoding).strip().lstrip('%')}\n".encode()
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    if entries > 3 * len(content):  # SciPy would make room for them all
        raise GasserError(f"{path} declares {entries:,} entries, and holds fewer: fetch or save it again.")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of a return type; either will do
        matrix = scipy.io.mmread(io.BytesIO(content))
    return edges_of_matrix(str(path), matrix, keys, numbered_ids(max(rows, columns), first=1))


def read_metis(text: Text) -> Edges | None:
    """None unless the counts fit and each edge is listed from both ends, which no other list does by chance."""
    first_line = next((line for line in map(str, text.lines) if not line.startswith("%")), "")
    counts = _METIS_COUNTS.fullmatch(first_line)
    if counts is None or int(counts["nodes"]) > limits.MAX_NODES:
        return None
    n = int(counts["nodes"])
    has_size, has_node_weights, has_edge_weights = (flag == "1" for flag in (counts["flags"] or "").zfill(3))
    comments = text.comments(any_mark=True)
    lines = text.where(~comments).lines[1:]
    if not 0 < len(lines) <= n or not matches(lines, _WHOLE_NUMBERS).all():
        return None
    skipped = 1 if has_size else 0  # the cells before a node's neighbours
    if has_node_weights:
        skipped += int(counts["node_weights"] or 1)
    cells = pc.list_slice(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), skipped)
    numbers = cells.flatten().cast("int64").to_numpy()
    # A line's place is its node, and a blank line is a node with no edge.
    places = (text.numbers - comments.cumsum())[~comments]
    sources = (places[1:] - places[0])[pc.list_parent_indices(cells).to_numpy()]
    step = 2 if has_edge_weights else 1
    ends = np.stack([sources[::step], numbers[::step]]) - 1
    mirrored = np.array_equal(np.sort(ends[0] * n + ends[1]), np.sort(ends[1] * n + ends[0]))
    if not (mirrored and ends.size and ends.min() >= 0 and ends.max() < n and (ends[0] != ends[1]).all()):
        return None
    return Edges(text.name, numbered_ids(n, first=1), ends, numbers[1::2] if has_edge_weights else None)
