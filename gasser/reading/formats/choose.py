"""Detects a file's format, and calls the reader for it."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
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


class Format(StrEnum):
    """The values are what error messages call the formats."""

    TEXT = "text"
    ADJACENCY_LIST = "an adjacency list"
    MATRIX_MARKET = "Matrix Market"
    EXCEL = "Excel"
    PARQUET = "Parquet"
    NUMPY = "NumPy"
    PYTORCH = "PyTorch"
    MATLAB = "MATLAB"
    GRAPHML = "GraphML"
    GEXF = "GEXF"
    GML = "GML"
    JSON = "JSON"
    NETWORKX_EDGE_LIST = "a networkx edge list"


_BINARY_FORMATS = (Format.EXCEL, Format.PARQUET, Format.NUMPY, Format.PYTORCH, Format.MATLAB)
_SUFFIXES = {
    Format.EXCEL: (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    Format.PARQUET: (".parquet", ".pq"),
    Format.NUMPY: (".npz", ".npy"),
    Format.PYTORCH: (".pt", ".pth"),
    Format.GRAPHML: (".graphml",),
    Format.GEXF: (".gexf",),
    Format.GML: (".gml",),
    Format.ADJACENCY_LIST: (".adjlist",),
    Format.JSON: (".json", ".jsonl", ".ndjson", ".cyjs"),
}
_UNSUPPORTED_SUFFIXES = (
    *(".pkl", ".pickle", ".gpickle", ".joblib", ".tar", ".tgz", ".7z", ".rar"),
    *(".rds", ".rdata", ".dta", ".sav", ".pdf", ".docx", ".html", ".gdf", ".lgl", ".tgf"),
)

# Other formats are detected from how the file starts, because .mtx, .mat and .net files are often plain edge lists.
# A leading \W* skips white space and a byte-order mark.
_SIGNATURE_BYTES = 2000
_SIGNATURES = {
    Format.MATRIX_MARKET: rb"\W*%MatrixMarket",
    Format.MATLAB: rb"MATLAB \d",
    Format.PARQUET: rb"PAR1\x15",
    Format.GRAPHML: rb"\W*<(\?xml|!--|graphml)(?s:.*)graphml",  # XML that mentions graphml
    Format.GEXF: rb"\W*<(\?xml|gexf)(?s:.*)gexf",  # XML that mentions gexf
    Format.GML: rb"\W*(Creator .*\s+)?(Version .*\s+)?graph\s*\[",  # graph [
    # Any comments, then a line such as a b {'weight': 2}, whose separator is a space, a tab, a comma or a semicolon.
    Format.NETWORKX_EDGE_LIST: rb"(#.*\n\s*)*(\S+ \S+ |[^\t,;\n]+[\t,;][^\t,;\n]+[\t,;])\{('.*)?\}\s",
    Format.JSON: rb'[^\w"]*(\{\s*"[^"]*"\s*:|\[\s*\[)',  # {"key": or [[
}
_ARCHIVE_SIGNATURES = (
    rb"\x1f\x8b",  # gzip
    rb"PK\x03\x04",  # zip, including .xlsx
    rb"BZh\d1AY",  # bzip2
    rb"\xfd7zXZ",  # xz
    rb"\xd0\xcf\x11\xe0",  # .xls
)
_UNSUPPORTED_SIGNATURES = (
    rb"\W*<\?xml",  # any other XML
    rb"\W*nodedef>",  # GDF
    rb"\W*(?i:\*(vertices|network) )",  # Pajek: *Vertices 34
    rb"\W*(strict )?(di)?graph\b[^,;\n]*\{",  # DOT: digraph G {
    rb"\x80[\x02-\x05]",  # pickle
    rb"\x89HDF",
    rb"ARROW1\0",
    rb"SQLite format",
)


def read(source: Any, nodes: Any, keys: Keys) -> Tables | Arrays:
    """Reads one graph from `source` (its edges, or all of it) and an optional node table. Each is a path or object."""
    node_table = read_node_table(nodes, keys)
    path = path_of(source)
    name = str(path or "The graph")
    data = load_source(source, TableSpec.edges(keys), keys)
    if keys.sheet:
        workbooks = [file for file in (path, path_of(nodes)) if file and _detect_format(file) == Format.EXCEL]
        excel.check_sheets(workbooks, keys)
    if isinstance(data, np.ndarray):
        data = tensors.matrix_or_edges(data, name)

    if isinstance(data, Edges):
        edges = data
    elif isinstance(data, Table):
        known_ids = None if node_table is None else node_ids(node_table, keys)
        edges = edges_of_table(data, keys, known_ids)
    elif scipy.sparse.issparse(data):
        edges = edges_of_matrix(name, data, keys)
    elif _is_networkx_graph(data):
        from gasser.reading.formats.networks import networkx_to_tables

        edges, node_attributes = networkx_to_tables(data, name, keys)
        if node_table is None:
            node_table = node_attributes
    elif node_table is None:
        return _read_arrays(data, path, name, keys)
    else:
        raise GasserError(f"dataset.nodes goes with edges alone, and {name} holds its own nodes: leave it out.")
    return Tables({relation_name(path, edges): edges}, node_table, keys)


def _is_networkx_graph(data: Any) -> bool:
    # networkx is slow to import, and none of its graphs can exist until it has been imported.
    return "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph)


def _read_arrays(data: Any, path: Path | None, name: str, keys: Keys) -> Tables | Arrays:
    """Reads a PyG `Data` or a dict of arrays. Returns tables if it has named node attributes in place of `x`."""
    arrays = arrays_of(data, keys, name, verbose=True)
    if not arrays.node_attributes():
        return arrays
    edge_index, weights, n = arrays.edges()
    node_frame = pd.DataFrame(arrays.node_attributes())
    node_table = columnar.read_attributes(node_frame, arrays.node_ids(n), name, keys)
    edge_attributes = arrays.edge_attributes()
    if weights is not None:
        edge_attributes = edge_attributes | {"weight": weights.numpy()}
    edge_table = table_of_attributes(name, edge_attributes)
    edges = Edges(name, node_ids(node_table, keys), edge_index.numpy(), table=edge_table)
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
        return _load_file(path, file_format, spec, keys)


def _load_file(path: Path, file_format: Format, spec: TableSpec, keys: Keys) -> Any:
    match file_format:
        case Format.TEXT | Format.ADJACENCY_LIST:
            return _read_text(path, file_format, spec, keys)
        case Format.MATRIX_MARKET:
            return adjacency.read_matrix_market(path, keys)
        case Format.EXCEL:
            return excel.read_excel(path, spec, keys)
        case Format.PARQUET:
            return columnar.read_parquet(path, spec, keys)
        case Format.NUMPY:
            return tensors.read_npz(path)
        case Format.PYTORCH:
            return tensors.read_pt(path)
        case Format.MATLAB:
            return matlab.read_matlab(path, keys)
        case _:
            return _read_with_networkx(path, file_format, keys)


def _read_with_networkx(path: Path, file_format: Format, keys: Keys) -> Any:
    from gasser.reading.formats import networks  # networkx is slow to import

    match file_format:
        case Format.GRAPHML:
            return networks.read_graphml(path)
        case Format.GEXF:
            return networks.read_gexf(path)
        case Format.GML:
            return networks.read_gml(path, keys.encoding)
        case Format.JSON:
            return networks.read_node_link(path, keys.encoding)
        case Format.NETWORKX_EDGE_LIST:
            return networks.read_edge_list(path, keys.encoding)


def _read_text(path: Path, file_format: Format, spec: TableSpec, keys: Keys) -> Table | Edges:
    text = Text.of(str(path), read_string(path, keys.encoding))
    if not spec.is_node_table and keys.layout in ("auto", "adjacency_list"):
        edges = adjacency.read_metis(text)
        if edges is not None:
            return edges
        if file_format == Format.ADJACENCY_LIST or keys.layout == "adjacency_list":
            return adjacency.read_adjacency_list(text, keys)
    return delimited.read_delimited(text, spec, keys, has_csv_suffix=inner_suffix(path) in (".csv", ".tsv"))


def _detect_format(path: Path) -> Format:
    limits.check_file(path)
    if path.suffix.lower() == ".zip":
        _check_single_member(path)
    with _wrap_errors(path, f"a {path.suffix} file"), open_decompressed(path) as stream:
        first_bytes = stream.read(_SIGNATURE_BYTES)
    file_format = _format_from_suffix(path) or _format_from_signature(path, first_bytes)
    is_compressed = inner_suffix(path) != path.suffix.lower()
    if is_compressed and file_format in _BINARY_FORMATS:
        raise GasserError(f"{path} is {file_format}, packed: unpack it first.")
    return file_format


def _check_single_member(path: Path) -> None:
    """Only a zip's first member would be read, so there must be no others, apart from the metadata that macOS adds."""
    members = limits.members(path)
    if any(not member.filename.startswith("__MACOSX") for member in members[1:]):
        raise GasserError(f"{path} holds {len(members)} files or folders: unpack it, and name one file.")


def _format_from_suffix(path: Path) -> Format | None:
    suffix = inner_suffix(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise _unsupported_format_error(path)
    return next((file_format for file_format, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def _format_from_signature(path: Path, first_bytes: bytes) -> Format:
    for file_format, signature in _SIGNATURES.items():
        if re.match(signature, first_bytes):
            return file_format
    if any(re.match(signature, first_bytes) for signature in _ARCHIVE_SIGNATURES):
        raise GasserError(f"{path} is packed or a workbook: unpack it, or give it its suffix, such as .gz or .xlsx.")
    if any(re.match(signature, first_bytes) for signature in _UNSUPPORTED_SIGNATURES):
        raise _unsupported_format_error(path)
    return Format.TEXT


def _unsupported_format_error(path: Path) -> GasserError:
    return GasserError(
        f"{path} is in a format that gasser does not read. Unpack it or export it as CSV, or load it with pandas "
        "or networkx and give the result to gasser.read. A pickle can run any code: load only one that you trust."
    )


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
