"""Which format a file is in, and the reader for it."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.arrays import Arrays
from gasser.reading.edge_columns import table_of_attributes
from gasser.reading.edges import Edges, edges_of_matrix, edges_of_table
from gasser.reading.formats import adjacency, columnar, delimited, excel, matlab, tensors
from gasser.reading.formats.text import Text, inner_suffix, read_string, unpacked
from gasser.reading.header import Wanted
from gasser.reading.hetero_data import arrays_of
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
    "unread": ".pkl .pickle .gpickle .joblib .tar .tgz .7z .rar .rds .rdata .dta .sav .pdf .docx .html .gdf",
}
# Other formats are known by a file's first bytes, since .mtx, .mat and .net are often plain edge lists.
_BY_START = {
    "Matrix Market": rb"\W*%MatrixMarket",
    "MATLAB": rb"MATLAB \d",
    "Parquet": rb"PAR1\x15",
    "GraphML": rb"\W*<(\?xml|!--|graphml)(?s:.*)graphml",
    "GEXF": rb"\W*<(\?xml|gexf)(?s:.*)gexf",
    "GML": rb"\W*(Creator .*\s+)?(Version .*\s+)?graph\s*\[",
    "a networkx edge list": rb"(#.*\n\s*)*\S+ \S+ \{('.*)?\}\s",
    "JSON": rb'[^\w"]*(\{\s*"[^"]*"\s*:|\[\s*\[)',
    "misnamed": rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\xd0\xcf\x11\xe0",  # gzip, zip, bzip2, xz, old Excel
    "unread": rb"\W*<\?xml|\W*nodedef>|\W*(?i:\*(vertices|network) )|\W*(strict )?(di)?graph\b[^,;\n]*\{"
    rb"|\x80[\x02-\x05]|\x89HDF|ARROW1\0|SQLite format",  # XML, GDF, Pajek, DOT, a pickle, and others
}


def read(given: Any, nodes: Any, keys: Keys) -> Tables | Arrays:
    """`given` holds the edges or a whole graph, and `nodes` is a node table or None. Each is a path or an object."""
    node_table = node_table_of(nodes, keys)
    path = path_of(given)
    name = str(path or "The graph")
    given = loaded(given, Wanted.edges(keys), keys)
    if keys.sheet:
        excel.check_sheets([file for file in (path, path_of(nodes)) if file and _format(file) == "Excel"], keys)
    if isinstance(given, np.ndarray):
        given = tensors.matrix_or_edges(given, name)
    if isinstance(given, Table):
        given = edges_of_table(given, keys, None if node_table is None else node_ids(node_table, keys))
    elif scipy.sparse.issparse(given):
        given = edges_of_matrix(name, given, keys)
    if isinstance(given, Edges):
        return Tables({title_of(path, given): given}, node_table, keys)
    if "networkx" in sys.modules and isinstance(given, sys.modules["networkx"].Graph):
        from gasser.reading.formats.networks import tables_of

        edges, attributes = tables_of(given, name, keys)
        return Tables({title_of(path, edges): edges}, attributes if node_table is None else node_table, keys)
    if node_table is not None:
        raise GasserError(f"dataset.nodes goes with edges alone, and {name} holds its own nodes: leave it out.")
    arrays = arrays_of(given, keys, name, verbose=True)
    if not arrays.node_attributes():
        return arrays
    # A `Data` with named attributes in place of `x` is read as tables are.
    ends, weights, n = arrays.edges()
    node_table = columnar.read_attributes(pd.DataFrame(arrays.node_attributes()), arrays.node_ids(n), name, keys)
    columns = arrays.edge_attributes() | ({} if weights is None else {"weight": weights.numpy()})
    edges = Edges(name, node_ids(node_table, keys), ends.numpy(), table=table_of_attributes(name, columns))
    return Tables({title_of(path, edges): edges}, node_table, keys, arrays.splits(n))


def node_table_of(given: Any, keys: Keys) -> Table | None:
    table = loaded(given, Wanted.nodes(keys), keys)
    if not isinstance(table, Table | None):
        raise GasserError(f"dataset.nodes, {path_of(given) or type(given).__name__}, is no table: save it as CSV.")
    return table


def title_of(given: Any, edges: Edges) -> str:
    """The name of the edges' relation: that of their file, or else those of their two columns."""
    path = path_of(given)
    return "_".join(edges.sides) if path is None else path.name.partition(".")[0]


def loaded(given: Any, wanted: Wanted, keys: Keys) -> Any:
    """Opens a file or a DataFrame as a table, edges, a matrix, a networkx graph or named arrays. Others stay."""
    if isinstance(given, pd.DataFrame):
        return columnar.read_frame(given, f"The DataFrame of {'nodes' if wanted.of_nodes else 'edges'}", wanted, keys)
    path = path_of(given)
    if path is None:
        return given
    file_format = _format(path)
    with _readable_errors(path, file_format):
        match file_format:
            case "Excel":
                return excel.read_excel(path, wanted, keys)
            case "Parquet":
                return columnar.read_parquet(path, wanted, keys)
            case "NumPy":
                return tensors.read_npz(path)
            case "PyTorch":
                return tensors.read_pt(path)
            case "MATLAB":
                return matlab.read_matlab(path, keys)
            case "Matrix Market":
                return adjacency.read_matrix_market(path, keys)
            case "text" | "an adjacency list":
                return _read_text(path, file_format, wanted, keys)
        from gasser.reading.formats.networks import read_network  # networkx is slow to import

        return read_network(path, file_format, keys)


def _read_text(path: Path, file_format: str, wanted: Wanted, keys: Keys) -> Table | Edges:
    text = Text.of(str(path), read_string(path, keys.encoding))
    if not wanted.of_nodes and keys.layout in ("auto", "adjacency_list"):
        edges = adjacency.read_metis(text)
        if edges is not None:
            return edges
        if file_format == "an adjacency list" or keys.layout == "adjacency_list":
            return adjacency.read_adjacency_list(text, keys)
    return delimited.read_delimited(text, wanted, keys, from_spreadsheet=inner_suffix(path) in (".csv", ".tsv"))


def _format(path: Path) -> str:
    limits.check_file(path)
    names = [member.filename for member in limits.members(path) if path.suffix.lower() == ".zip"]
    if any(not name.startswith("__MACOSX") for name in names[1:]):  # only the first would be unpacked
        raise GasserError(f"{path} holds {len(names)} files or folders: unpack it, and name one file.")
    with _readable_errors(path, f"a {path.suffix} file"), unpacked(path) as stream:
        start = stream.read(2000)
    fitting = [name for name, suffixes in _BY_SUFFIX.items() if inner_suffix(path) in suffixes.split()]
    fitting += [name for name, pattern in _BY_START.items() if re.match(pattern, start)]
    file_format = fitting[0] if fitting else "text"
    if file_format == "misnamed":
        raise GasserError(f"{path} is packed or a workbook: unpack it, or give it its suffix, such as .gz or .xlsx.")
    if file_format == "unread":
        raise GasserError(
            f"{path} is in a format that gasser does not read. Unpack it or export it as CSV, or load it with pandas "
            "or networkx and give the result to gasser.read. A pickle can run any code: load only one that you trust."
        )
    is_packed = inner_suffix(path) != path.suffix.lower()
    if is_packed and file_format in ("Excel", "Parquet", "NumPy", "PyTorch", "MATLAB"):
        raise GasserError(f"{path} is {file_format}, packed: unpack it first.")
    return file_format


@contextmanager
def _readable_errors(path: Path, file_format: str) -> Iterator[None]:
    """Turns whatever a library raises at a damaged file into a GasserError. calamine's panics are no Exception."""
    try:
        yield
    except (GasserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise GasserError(f"{path} cannot be read as {file_format} ({cause}). Save it again, or as CSV.") from error
