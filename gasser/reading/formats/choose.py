"""Which format a file is in, and the reader for it."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.arrays import Arrays
from gasser.reading.edges import Edges, edges_of_matrix, edges_of_table, numbered_ids
from gasser.reading.formats import adjacency, columnar, delimited, tensors
from gasser.reading.formats.text import Text, inner_suffix, read_string, unpacked
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, path_of
from gasser.reading.nodes import node_ids
from gasser.reading.table import Table
from gasser.reading.tables import Tables

_BY_SUFFIX = {
    "Excel": ".xlsx .xlsm .xlsb .xls .ods",
    "Parquet": ".parquet .pq",
    "NumPy": ".npz .npy",
    "PyTorch": ".pt .pth",
    "GraphML": ".graphml",
    "GEXF": ".gexf",
    "GML": ".gml",
    "an adjacency list": ".adjlist",
    "JSON": ".json .jsonl .ndjson .cyjs",
    "a pickle": ".pkl .pickle .gpickle .joblib",
    "an archive": ".tar .tgz .7z .rar",
    "another program's file": ".rds .rda .rdata .dta .sav .sas7bdat .pdf .doc .docx .numbers .html .htm .gdf",
}
# These suffixes say little: .mtx, .mat and .net are often plain edge lists.
_BY_START = {
    "Matrix Market": rb"\W*%MatrixMarket",
    "MATLAB": rb"MATLAB \d",
    "Parquet": rb"PAR1\x15",
    "GraphML": rb"\W*<(\?xml|!--|graphml)(?s:.*)graphml",
    "GEXF": rb"\W*<(\?xml|gexf)(?s:.*)gexf",
    "GML": rb"\W*(Creator .*\s+)?(Version .*\s+)?graph\s*\[",
    "a networkx edge list": rb"(#.*\s+)*\S+ \S+ \{('.*)?\}\s",
    "another program's file": rb"\W*<\?xml|ARROW1\0|SQLite format|\W*nodedef>",
    "JSON": rb'[^\w"]*(\{\s*"[^"]*"\s*:|\[\s*\[)',
    "a pickle": rb"\x80[\x02-\x05]",
    "HDF5": rb"\x89HDF",
    "Pajek": rb"\W*(?i:\*(vertices|network) )",
    "DOT": rb"\W*(strict )?(di)?graph\b[^,;\n]*\{",
}
_TO_GRAPHML = "and save it with networkx.write_graphml"
_CONVERSIONS = {
    "a pickle": f"Loading one can run any code. If you trust it, load it yourself {_TO_GRAPHML} or DataFrame.to_csv.",
    "an archive": "Unpack it, and name the file inside.",
    "another program's file": "Export it as CSV or GraphML, or load it with pandas and save it with to_parquet.",
    "HDF5": "Load its arrays with h5py, and save them with numpy.savez(path, edge_index=..., x=..., y=...).",
    "Pajek": f"Load it with networkx.read_pajek {_TO_GRAPHML}.",
    "DOT": f"Load it with networkx.nx_pydot.read_dot {_TO_GRAPHML}.",
}
_NETWORKS = ("GraphML", "GEXF", "GML", "JSON", "a networkx edge list")
_NEVER_PACKED = ("Excel", "Parquet", "NumPy", "PyTorch", "MATLAB")


def read(given: Any, nodes: Any, keys: Keys) -> Tables | Arrays:
    """`given` holds the edges or a whole graph, and `nodes` is a node table or None. Each is a path or an object."""
    node_table = None if nodes is None else _read_nodes(nodes, keys)
    path = path_of(given)
    name = "The graph" if path is None else str(path)
    if path is not None:
        given = _read_file(path, keys)
    elif isinstance(given, pd.DataFrame):
        given = columnar.read_frame(given, "The DataFrame of edges", Wanted.edges(keys))
    if isinstance(given, np.ndarray):
        given = tensors.matrix_or_edges(given, name)

    if isinstance(given, Table):
        known_ids = None if node_table is None else node_ids(node_table, keys)
        return Tables(edges_of_table(given, keys, known_ids), node_table, keys)
    if isinstance(given, Edges):
        return Tables(given, node_table, keys)
    if scipy.sparse.issparse(given):
        return Tables(edges_of_matrix(name, given, keys), node_table, keys)
    if "networkx" in sys.modules and isinstance(given, sys.modules["networkx"].Graph):
        from gasser.reading.formats.networks import tables_of

        edges, attributes = tables_of(given, name, keys)
        return Tables(edges, attributes if node_table is None else node_table, keys)
    if node_table is not None:
        raise GasserError(f"dataset.nodes goes with edges alone, and {name} holds its own nodes: leave it out.")
    arrays = Arrays(given, keys, name, verbose=True)
    return _named_columns(arrays) if arrays.node_attributes() else arrays


def _named_columns(arrays: Arrays) -> Tables:
    """Of a `Data` whose nodes have attributes of any name, as `from_networkx` makes it."""
    ends, weights, n = arrays.edges()
    own_ids = arrays.node_ids(n)
    ids = numbered_ids(n) if own_ids is None else pa.array(own_ids, pa.string())
    frame = pd.DataFrame(arrays.node_attributes() | {"id": ids.tolist()})
    if "label" not in frame and "y" in frame:
        frame = frame.rename(columns={"y": "label"})
    nodes = columnar.read_frame(frame, arrays.name, Wanted.nodes(Keys()))
    edges = Edges(arrays.name, ids, ends.numpy(), None if weights is None else weights.numpy())
    return Tables(edges, nodes, arrays.keys, arrays.splits(n))


def _read_nodes(given: Any, keys: Keys) -> Table:
    if isinstance(given, pd.DataFrame):
        return columnar.read_frame(given, "The DataFrame of nodes", Wanted.nodes(keys))
    path = path_of(given)
    if path is None:
        raise GasserError(f"The nodes are a {type(given).__name__}: give a table's path, or a DataFrame.")
    form = _format(path)
    if form not in ("text", "Excel", "Parquet"):
        raise GasserError(f"{path} is {form}, not a table: give it as dataset.path, or save its nodes as CSV.")
    with _readable_errors(path, form):
        return _read_table(path, form, Wanted.nodes(keys), keys)


def _read_table(path: Path, form: str, wanted: Wanted, keys: Keys) -> Any:
    """A `Table`, or the `Edges` of a text that lists neighbours."""
    if form == "Excel":
        from gasser.reading.formats.excel import read_excel

        return read_excel(path, wanted, keys)
    if form == "Parquet":
        return columnar.read_parquet(path, wanted)
    text = Text.of(str(path), read_string(path, keys.encoding))
    if not wanted.of_nodes and keys.layout in ("auto", "adjacency_list"):
        edges = adjacency.read_metis(text)
        if edges is not None:
            return edges
        if form == "an adjacency list" or keys.layout == "adjacency_list":
            return adjacency.read_adjacency_list(text, keys)
    return delimited.read_delimited(text, wanted, keys, from_spreadsheet=inner_suffix(path) in (".csv", ".tsv"))


def _read_file(path: Path, keys: Keys) -> Any:
    """A table, edges, a matrix, a networkx graph or arrays by their names."""
    form = _format(path)
    with _readable_errors(path, form):
        if form in _NETWORKS:
            from gasser.reading.formats.networks import read_network

            return read_network(path, form, keys)
        if form == "Matrix Market":
            from gasser.reading.formats.matrix_market import read_matrix_market

            matrix = read_matrix_market(str(path), read_string(path, keys.encoding))
            return edges_of_matrix(str(path), matrix, keys, numbered_ids(max(matrix.shape), first=1))
        if form == "MATLAB":
            from gasser.reading.formats.matlab import read_matlab

            return read_matlab(path, keys)
        if form == "NumPy":
            return tensors.read_npz(path)
        if form == "PyTorch":
            return tensors.read_pt(path)
        return _read_table(path, form, Wanted.edges(keys), keys)


def _format(path: Path) -> str:
    limits.check_file(path)
    names = [member.filename for member in limits.members(path) if path.suffix.lower() == ".zip"]
    if any(not name.startswith("__MACOSX") for name in names[1:]):  # only the first would be unpacked
        raise GasserError(f"{path} holds {len(names)} files or folders: unpack it, and name one file.")
    with _readable_errors(path, f"a {path.suffix} file"), unpacked(path) as stream:
        start = stream.read(2000)
    forms = [form for form, suffixes in _BY_SUFFIX.items() if inner_suffix(path) in suffixes.split()]
    forms += [form for form, pattern in _BY_START.items() if re.match(pattern, start)]
    form = forms[0] if forms else "text"
    if form in _CONVERSIONS:
        raise GasserError(f"{path} is {form}, which gasser does not read. {_CONVERSIONS[form]}")
    if form in _NEVER_PACKED and inner_suffix(path) != path.suffix.lower():
        raise GasserError(f"{path} is {form}, packed: unpack it first.")
    return form


@contextmanager
def _readable_errors(path: Path, form: str) -> Iterator[None]:
    """Each library fails on a damaged file in ways of its own, and calamine's panics are no Exception."""
    try:
        yield
    except (GasserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise GasserError(f"{path} cannot be read as {form} ({cause}). Save it again, or as CSV.") from error
