"""Detects a file's format, and calls the reader for it."""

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
from gasser.reading.formats.text import Text, inner_suffix, open_decompressed, read_string
from gasser.reading.header import TableSpec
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
    "unsupported": ".pkl .pickle .gpickle .joblib .tar .tgz .7z .rar .rds .rdata .dta .sav .pdf .docx .html .gdf",
}
# Other formats are detected from the first bytes, because .mtx, .mat and .net files are often plain edge lists.
_BY_FIRST_BYTES = {
    "Matrix Market": rb"\W*%MatrixMarket",
    "MATLAB": rb"MATLAB \d",
    "Parquet": rb"PAR1\x15",
    "GraphML": rb"\W*<(\?xml|!--|graphml)(?s:.*)graphml",
    "GEXF": rb"\W*<(\?xml|gexf)(?s:.*)gexf",
    "GML": rb"\W*(Creator .*\s+)?(Version .*\s+)?graph\s*\[",
    "a networkx edge list": rb"(#.*\n\s*)*\S+ \S+ \{('.*)?\}\s",
    "JSON": rb'[^\w"]*(\{\s*"[^"]*"\s*:|\[\s*\[)',
    "wrong suffix": rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\xd0\xcf\x11\xe0",  # gzip, zip, bzip2, xz, old Excel
    "unsupported": rb"\W*<\?xml|\W*nodedef>|\W*(?i:\*(vertices|network) )|\W*(strict )?(di)?graph\b[^,;\n]*\{"
    rb"|\x80[\x02-\x05]|\x89HDF|ARROW1\0|SQLite format",  # XML, GDF, Pajek, DOT, a pickle, and others
}


def read(source: Any, nodes: Any, keys: Keys) -> Tables | Arrays:
    """Reads one graph from `source` (its edges, or all of it) and an optional node table. Each is a path or object."""
    node_table = read_node_table(nodes, keys)
    path = path_of(source)
    name = str(path or "The graph")
    data = load_source(source, TableSpec.edges(keys), keys)
    if keys.sheet:
        workbooks = [file for file in (path, path_of(nodes)) if file and _detect_format(file) == "Excel"]
        excel.check_sheets(workbooks, keys)
    if isinstance(data, np.ndarray):
        data = tensors.matrix_or_edges(data, name)
    if isinstance(data, Table):
        data = edges_of_table(data, keys, None if node_table is None else node_ids(node_table, keys))
    elif scipy.sparse.issparse(data):
        data = edges_of_matrix(name, data, keys)
    if isinstance(data, Edges):
        return Tables({relation_name(path, data): data}, node_table, keys)
    if "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph):
        from gasser.reading.formats.networks import networkx_to_tables

        edges, attributes = networkx_to_tables(data, name, keys)
        return Tables({relation_name(path, edges): edges}, attributes if node_table is None else node_table, keys)
    if node_table is not None:
        raise GasserError(f"dataset.nodes goes with edges alone, and {name} holds its own nodes: leave it out.")
    arrays = arrays_of(data, keys, name, verbose=True)
    if not arrays.node_attributes():
        return arrays
    # This `Data` has named attributes in place of `x`. Convert it to tables, so that they are encoded as columns.
    edge_index, weights, n = arrays.edges()
    node_table = columnar.read_attributes(pd.DataFrame(arrays.node_attributes()), arrays.node_ids(n), name, keys)
    columns = arrays.edge_attributes() | ({} if weights is None else {"weight": weights.numpy()})
    edges = Edges(name, node_ids(node_table, keys), edge_index.numpy(), table=table_of_attributes(name, columns))
    return Tables({relation_name(path, edges): edges}, node_table, keys, arrays.splits(n))


def read_node_table(source: Any, keys: Keys) -> Table | None:
    table = load_source(source, TableSpec.nodes(keys), keys)
    if not isinstance(table, Table | None):
        raise GasserError(f"dataset.nodes, {path_of(source) or type(source).__name__}, is no table: save it as CSV.")
    return table


def relation_name(source: Any, edges: Edges) -> str:
    """Names a relation after its file, or for an object in memory, after its source and target columns."""
    path = path_of(source)
    return "_".join(edges.side_names) if path is None else path.name.partition(".")[0]


def load_source(source: Any, spec: TableSpec, keys: Keys) -> Any:
    """Loads a file or a DataFrame as a `Table`, `Edges`, a matrix, a networkx graph or a dict of arrays.

    Any other object is returned unchanged. `spec` describes the columns to look for in a table.
    """
    if isinstance(source, pd.DataFrame):
        return columnar.read_frame(source, f"The DataFrame of {'nodes' if spec.is_node_table else 'edges'}", spec, keys)
    path = path_of(source)
    if path is None:
        return source
    file_format = _detect_format(path)
    with _wrap_errors(path, file_format):
        match file_format:
            case "Excel":
                return excel.read_excel(path, spec, keys)
            case "Parquet":
                return columnar.read_parquet(path, spec, keys)
            case "NumPy":
                return tensors.read_npz(path)
            case "PyTorch":
                return tensors.read_pt(path)
            case "MATLAB":
                return matlab.read_matlab(path, keys)
            case "Matrix Market":
                return adjacency.read_matrix_market(path, keys)
            case "text" | "an adjacency list":
                return _read_text(path, file_format, spec, keys)
        from gasser.reading.formats.networks import read_network  # networkx is slow to import

        return read_network(path, file_format, keys)


def _read_text(path: Path, file_format: str, spec: TableSpec, keys: Keys) -> Table | Edges:
    text = Text.of(str(path), read_string(path, keys.encoding))
    if not spec.is_node_table and keys.layout in ("auto", "adjacency_list"):
        edges = adjacency.read_metis(text)
        if edges is not None:
            return edges
        if file_format == "an adjacency list" or keys.layout == "adjacency_list":
            return adjacency.read_adjacency_list(text, keys)
    return delimited.read_delimited(text, spec, keys, from_spreadsheet=inner_suffix(path) in (".csv", ".tsv"))


def _detect_format(path: Path) -> str:
    limits.check_file(path)
    members = [member.filename for member in limits.members(path) if path.suffix.lower() == ".zip"]
    if any(not name.startswith("__MACOSX") for name in members[1:]):  # Only a zip's first member would be read.
        raise GasserError(f"{path} holds {len(members)} files or folders: unpack it, and name one file.")
    with _wrap_errors(path, f"a {path.suffix} file"), open_decompressed(path) as stream:
        first_bytes = stream.read(2000)
    candidates = [name for name, suffixes in _BY_SUFFIX.items() if inner_suffix(path) in suffixes.split()]
    candidates += [name for name, pattern in _BY_FIRST_BYTES.items() if re.match(pattern, first_bytes)]
    file_format = candidates[0] if candidates else "text"
    if file_format == "wrong suffix":
        raise GasserError(f"{path} is packed or a workbook: unpack it, or give it its suffix, such as .gz or .xlsx.")
    if file_format == "unsupported":
        raise GasserError(
            f"{path} is in a format that gasser does not read. Unpack it or export it as CSV, or load it with pandas "
            "or networkx and give the result to gasser.read. A pickle can run any code: load only one that you trust."
        )
    is_compressed = inner_suffix(path) != path.suffix.lower()
    if is_compressed and file_format in ("Excel", "Parquet", "NumPy", "PyTorch", "MATLAB"):
        raise GasserError(f"{path} is {file_format}, packed: unpack it first.")
    return file_format


@contextmanager
def _wrap_errors(path: Path, file_format: str) -> Iterator[None]:
    """Converts any parser's error to a GasserError. calamine's Rust panics derive from BaseException only."""
    try:
        yield
    except (GasserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise GasserError(f"{path} cannot be read as {file_format} ({cause}). Save it again, or as CSV.") from error
