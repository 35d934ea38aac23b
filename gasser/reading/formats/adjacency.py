"""Reads text formats that are not tables: adjacency lists, METIS files and Matrix Market files."""

import io
import re
import warnings
from array import array
from collections.abc import Iterator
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
_LINE_WITH_COLON = re.compile(r"\s*(?P<node>\S+?) ?:(\s+|$)(?P<neighbours>.*)")  # such as "ann: bob cy"
_TWO_NAMES = re.compile(r"\S[\s,;|]+\S")
_MAX_ENTRIES_PER_BYTE = 3  # loose, since a symmetric Matrix Market file stores only half of its entries
_LINE_OF_INTEGERS = r"^\s*(\d{1,18}(\s+|$))*$"


def read_adjacency_list(text: Text, keys: Keys) -> Edges:
    """Each line has a node and then its neighbours. networkx is avoided, as it allocates a dict per edge."""
    # With dataset.comments=false, "#tag" is a node id, so only a # or % followed by a space starts a comment.
    is_comment = text.comment_mask(needs_space=keys.comments is False)
    text = text.where(~is_comment)
    if keys.header:
        text = text.without_first(1)
    index_of: dict[str, int] = {}
    flat_pairs = array("i")  # source, target, source, target, ...
    for names in _names_by_line(text):
        for name in names:
            if name not in index_of:
                index_of[name] = len(index_of)
        for neighbour in names[1:]:
            flat_pairs.extend((index_of[names[0]], index_of[neighbour]))
        limits.check_shape(len(index_of), edges=len(flat_pairs) // 2)
    ids, sorted_indices = sort_ids(pa.array(list(index_of), pa.string()))
    edge_index = np.asarray(flat_pairs).reshape(-1, 2).T
    return Edges(text.name, ids, sorted_indices[edge_index])


def _names_by_line(text: Text) -> Iterator[list[str]]:
    """Yields each line's node and then its neighbours. The first list with several names sets the separator."""
    separator = None
    for line in progress(map(str, text.lines), "lines", len(text.lines)):
        colon_match = _LINE_WITH_COLON.fullmatch(line)
        name_list = colon_match["neighbours"] if colon_match else line
        if separator is None and _TWO_NAMES.search(name_list):
            separator = guess_separator([name_list])
        names = [name for name in cells_of(name_list, separator or " ") if name]
        yield [colon_match["node"], *names] if colon_match else names


def read_matrix_market(path: Path, keys: Keys) -> Edges:
    # SciPy needs the banner to start with %% (Network Repository writes one %), and crashes without a final newline.
    content = read_string(path, keys.encoding).strip().encode()
    content = b"%%" + content.lstrip(b"%") + b"\n"
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    if entries > _MAX_ENTRIES_PER_BYTE * len(content):  # SciPy would allocate memory for all the declared entries.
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
    is_comment = text.comment_mask(needs_space=False)
    lines = text.where(~is_comment).lines[1:]
    if not 0 < len(lines) <= n or not matches(lines, _LINE_OF_INTEGERS).all():
        return None
    num_leading_cells, has_edge_weights = _metis_layout(header)
    cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    cells = pc.list_slice(cells, num_leading_cells)
    targets = cells.flatten().cast("int64").to_numpy()
    line_of_cell = pc.list_parent_indices(cells).to_numpy()
    sources = _node_of_each_line(text, is_comment)[line_of_cell]
    weights = None
    if has_edge_weights:  # The cells alternate between neighbour and weight.
        sources, targets, weights = sources[::2], targets[::2], targets[1::2]
    edge_index = np.stack([sources, targets]) - 1
    if not _is_simple_undirected_graph(edge_index, n):
        return None
    return Edges(text.name, numbered_ids(n, first=1), edge_index, weights)


def _metis_layout(header: re.Match[str]) -> tuple[int, bool]:
    """Returns the number of cells that precede a line's neighbours, and whether each neighbour has a weight."""
    flags = (header["flags"] or "").zfill(3)
    has_size, has_node_weights, has_edge_weights = [flag == "1" for flag in flags]
    num_leading_cells = 1 if has_size else 0
    if has_node_weights:
        num_leading_cells += int(header["node_weights"] or 1)
    return num_leading_cells, has_edge_weights


def _node_of_each_line(text: Text, is_comment: np.ndarray) -> np.ndarray:
    """A blank line is an isolated node, but `text` omits blank lines. So the file's line numbers give the nodes."""
    line_numbers = text.line_numbers - is_comment.cumsum()  # as if the comments were deleted from the file
    line_numbers = line_numbers[~is_comment]
    header_line_number = line_numbers[0]
    return line_numbers[1:] - header_line_number


def _is_simple_undirected_graph(edge_index: np.ndarray, n: int) -> bool:
    """Whether there are edges, each joins two different nodes out of n, and each is listed in both directions."""
    sources, targets = edge_index
    if not edge_index.size or edge_index.min() < 0 or edge_index.max() >= n or (sources == targets).any():
        return False
    forward_keys = np.sort(sources * n + targets)
    backward_keys = np.sort(targets * n + sources)
    return np.array_equal(forward_keys, backward_keys)
