"""Which format a file is in, and the reader for it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges, edges_of_matrix, edges_of_table, wanted_edges
from gasser.reading.formats import adjacency, columnar, delimited
from gasser.reading.formats import tensors as arrays
from gasser.reading.formats.streams import Text, inner_suffix, unpacked
from gasser.reading.keys import Keys
from gasser.reading.table import Table, Wanted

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
    "an R file": ".rds .rda .rdata",
    "a document": ".pdf .doc .docx .numbers .html .htm",
    "a statistics file": ".dta .sav .sas7bdat",
}
# These suffixes say little: .mtx, .mat and .net are often plain edge lists.
_BY_START = {
    "Matrix Market": rb"%%?MatrixMarket",
    "MATLAB": rb"MATLAB \d",
    "Parquet": rb"PAR1\x15",
    "GraphML": rb"<(\?xml|!--|graphml)(?s:.*)graphml",
    "GEXF": rb"<(\?xml|gexf)(?s:.*)gexf",
    "GML": rb"(Creator .*\s+)?(Version .*\s+)?graph\s*\[",
    "a networkx edge list": rb"\S+ \S+ \{('.*)?\}\s",
    "XML": rb"<\?xml",
    "JSON": rb'[\[{]\s*(\{\s*)?"[^"]*"\s*:|\[\s*\[',
    "a pickle": rb"\x80[\x02-\x05]",
    "HDF5": rb"\x89HDF",
    "Feather": rb"ARROW1\0",
    "SQLite": rb"SQLite format",
    "Pajek": rb"(?i:\*(vertices|network) )",
    "DOT": rb"(strict )?(di)?graph\b[^,;\n]*\{",
    "GDF": rb"nodedef>",
}
_TO_GRAPHML = "and save it with networkx.write_graphml"
_CONVERSIONS = {
    "JSON": f"Load it with networkx.node_link_graph {_TO_GRAPHML}, or with pandas.read_json and save it with to_csv.",
    "a pickle": f"Loading one can run any code. If you trust it, load it yourself {_TO_GRAPHML} or DataFrame.to_csv.",
    "an archive": "Unpack it, and name the file inside.",
    "an R file": 'In R, save it with write.csv, or with igraph\'s write_graph(format="graphml").',
    "a document": "Export its table as CSV or Excel.",
    "a statistics file": "Load it with pandas.read_stata, read_spss or read_sas, and save it with to_parquet.",
    "XML": "Load it with pandas.read_xml, and save it with to_csv.",
    "HDF5": "Load its arrays with h5py, and save them with numpy.savez(path, edge_index=..., x=..., y=...).",
    "Feather": "Load it with pandas.read_feather, and save it with to_parquet.",
    "SQLite": "Load a table with pandas.read_sql, and save it with to_parquet.",
    "Pajek": f"Load it with networkx.read_pajek {_TO_GRAPHML}.",
    "DOT": f"Load it with networkx.nx_pydot.read_dot {_TO_GRAPHML}.",
    "GDF": "Open it in Gephi, and export it as GEXF.",
}
_NETWORKS = {"GraphML": "read_graphml", "GEXF": "read_gexf", "GML": "read_gml", "a networkx edge list": "read_edgelist"}


def path_of(given: Any) -> Path | None:
    """None for an object in memory. The command line makes a number of a name such as 2024."""
    return Path(str(given)).expanduser() if isinstance(given, str | os.PathLike | int | float) else None


def read_table(given: Any, wanted: Wanted, keys: Keys) -> Table:
    if isinstance(given, pd.DataFrame):
        return columnar.read_frame(given, f"The DataFrame of {'nodes' if wanted.of_nodes else 'edges'}", wanted)
    if (path := path_of(given)) is None:
        raise GasserError(f"The nodes are a {type(given).__name__}: give a table's path, or a DataFrame.")
    with _reading(path, form := _format(path)):
        if form == "Excel":
            from gasser.reading.formats import excel

            return excel.read_excel(path, wanted, keys)
        if form == "Parquet":
            return columnar.read_parquet(path, wanted)
        if form == "text":
            return delimited.read_text(Text.of_file(path, keys.encoding), wanted, keys)
    raise GasserError(f"{path} is {form}, not a table: give it as dataset.path, or save its nodes as CSV.")


def read_edges(
    given: Any, keys: Keys, node_ids: Any, problems: list[str], may_be_empty: bool
) -> tuple[Edges, Table | None] | Any:
    """Edges and any attributes of their nodes, or else an object with the attributes of a `Data`."""
    path = path_of(given)
    form, name, first_id = (_format(path), str(path), 0) if path else (None, "The graph", 0)
    if path and (form == "an adjacency list" or keys.layout == "adjacency_list"):
        with _reading(path, "an adjacency list"):
            return adjacency.read_adjacency_list(Text.of_file(path, keys.encoding), keys), None
    if form in ("text", "Excel", "Parquet") or isinstance(given, pd.DataFrame):
        table = read_table(given, wanted_edges(keys), keys)
        if may_be_empty and not len(table):
            return Edges(table.name, pa.array([], pa.string()), np.zeros((2, 0), np.int64)), None
        return edges_of_table(table, keys, node_ids, problems), None
    if path and form:
        with _reading(path, form):
            given, first_id = _whole_graph(path, form, keys), int(form == "Matrix Market")
    if "networkx" in sys.modules and isinstance(given, sys.modules["networkx"].Graph):
        from gasser.reading.formats import networks

        return networks.tables_of(given, name, keys, problems)
    if isinstance(given, np.ndarray):
        given = arrays.as_data(given, name)
    if scipy.sparse.issparse(given):
        limits.check_shape(max(given.shape))
        return edges_of_matrix(name, given, pa.array(first_id + np.arange(max(given.shape))).cast("string"), keys), None
    return SimpleNamespace(**given) if isinstance(given, dict) else given


def _whole_graph(path: Path, form: str, keys: Keys) -> Any:
    if form in _NETWORKS:
        from gasser.reading.formats import networks

        return getattr(networks, _NETWORKS[form])(path, keys)
    if form == "Matrix Market":
        from gasser.reading.formats.matrix_market import read_matrix_market

        return read_matrix_market(path)
    if form == "MATLAB":
        from gasser.reading.formats.matlab import read_matlab

        return read_matlab(path)
    return arrays.read_npz(path) if form == "NumPy" else arrays.read_pt(path)


def _format(path: Path) -> str:
    limits.check_file(path)
    with _reading(path, f"a {path.suffix} file"), unpacked(path) as stream:
        start = stream.read(2000).removeprefix(b"\xef\xbb\xbf").lstrip()
    forms = [form for form, suffixes in _BY_SUFFIX.items() if inner_suffix(path) in suffixes.split()]
    forms += [form for form, pattern in _BY_START.items() if re.match(pattern, start)]
    if forms and forms[0] in _CONVERSIONS:
        raise GasserError(f"{path} is {forms[0]}, which gasser does not read. {_CONVERSIONS[forms[0]]}")
    if (
        forms
        and forms[0] in ("Excel", "Parquet", "NumPy", "PyTorch", "MATLAB")
        and inner_suffix(path) != path.suffix.lower()
    ):
        raise GasserError(f"{path} is {forms[0]}, packed: unpack it first.")
    return forms[0] if forms else "text"


@contextmanager
def _reading(path: Path, form: str) -> Iterator[None]:
    """Each library fails on a damaged file in ways of its own, and calamine's panics are no Exception."""
    try:
        yield
    except (GasserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise GasserError(f"{path} cannot be read as {form} ({cause}). Save it again, or as CSV.") from error
