"""Reads text formats that are not tables: adjacency lists, METIS files and Matrix Market files."""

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
from gasser.reading.formats.splitting import cells_of, guess_separator
from gasser.reading.formats.text import Text, read_string
from gasser.reading.ids import sort_ids
from gasser.reading.keys import Keys
from gasser.reading.table import matches
from gasser.support.progress import progress

# A METIS header has the numbers of nodes and edges, then optional format flags and the number of weights per node.
_METIS_HEADER = re.compile(
    r"\s*(?P<nodes>\d{1,9})\s+\d{1,12}(\s+(?P<flags>[01]{1,3})(\s+(?P<node_weights>\d{1,3}))?)?\s*"
)
_LINE_OF_INTEGERS = r"^\s*(\d{1,18}(\s+|$))*$"


def read_adjacency_list(text: Text, keys: Keys) -> Edges:
    """Each line has a node and then its neighbours. networkx is avoided, as it allocates a dict per edge."""
    text = text.where(~text.comment_mask(needs_space=keys.comments is False))
    if keys.header:
        text = text.after(1)
    index_of: dict[str, int] = {}
    flat_pairs = array("i")  # source, target, source, target, ...
    separator = None
    for line in progress(map(str, text.lines), "lines", len(text.lines)):
        colon_match = re.fullmatch(r"\s*(\S+?) ?:(?:\s+|$)(.*)", line)  # as in "ann: bob cy"
        node, neighbours = colon_match.groups() if colon_match else ("", line)
        if separator is None and re.search(r"\S[\s,;|]+\S", neighbours):
            separator = guess_separator([neighbours])
        names = [node, *cells_of(neighbours, separator or " ")]
        indices = [index_of.setdefault(name, len(index_of)) for name in names if name]
        for neighbour in indices[1:]:
            flat_pairs.extend((indices[0], neighbour))
        limits.check_shape(len(index_of), edges=len(flat_pairs) // 2)
    ids, sorted_index = sort_ids(pa.array(list(index_of), pa.string()))
    edge_index = np.asarray(flat_pairs).reshape(-1, 2).T
    return Edges(text.name, ids, sorted_index[edge_index])


def read_matrix_market(path: Path, keys: Keys) -> Edges:
    # SciPy needs the banner to start with %% (Network Repository writes one %), and crashes without a final newline.
    content = f"%%{read_string(path, keys.encoding).strip().lstrip('%')}\n".encode()
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    if entries > 3 * len(content):  # SciPy would allocate memory for all the declared entries.
        raise GasserError(f"{path} declares {entries:,} entries, and holds fewer: fetch or save it again.")
    # SciPy warns that mmread will return a sparse array in place of a sparse matrix. Both work here.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        matrix = scipy.io.mmread(io.BytesIO(content))
    return edges_of_matrix(str(path), matrix, keys, numbered_ids(max(rows, columns), first=1))


def read_metis(text: Text) -> Edges | None:
    """Reads a METIS file, in which line i after the header lists the neighbours of node i, counted from 1.

    Returns None for any other text. The test is that the header's node count fits and the edges are symmetric.
    """
    first_line = next((line for line in map(str, text.lines) if not line.startswith("%")), "")
    header = _METIS_HEADER.fullmatch(first_line)
    if header is None or int(header["nodes"]) > limits.MAX_NODES:
        return None
    n = int(header["nodes"])
    has_size, has_node_weights, has_edge_weights = (flag == "1" for flag in (header["flags"] or "").zfill(3))
    is_comment = text.comment_mask(needs_space=False)
    lines = text.where(~is_comment).lines[1:]
    if not 0 < len(lines) <= n or not matches(lines, _LINE_OF_INTEGERS).all():
        return None
    cells_before_neighbours = 1 if has_size else 0
    if has_node_weights:
        cells_before_neighbours += int(header["node_weights"] or 1)
    cells = pc.list_slice(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), cells_before_neighbours)
    values = cells.flatten().cast("int64").to_numpy()
    # A blank line is an isolated node. `text` omits blank lines, so nodes are numbered by the file's line numbers.
    line_numbers = (text.line_numbers - is_comment.cumsum())[~is_comment]
    node_of_line = line_numbers[1:] - line_numbers[0]
    sources = node_of_line[pc.list_parent_indices(cells).to_numpy()]
    step = 2 if has_edge_weights else 1  # With weights, the values alternate between neighbour and weight.
    ends = np.stack([sources[::step], values[::step]]) - 1
    is_symmetric = np.array_equal(np.sort(ends[0] * n + ends[1]), np.sort(ends[1] * n + ends[0]))
    has_self_loops = (ends[0] == ends[1]).any()
    if not ends.size or not is_symmetric or has_self_loops or ends.min() < 0 or ends.max() >= n:
        return None
    return Edges(text.name, numbered_ids(n, first=1), ends, values[1::2] if has_edge_weights else None)
