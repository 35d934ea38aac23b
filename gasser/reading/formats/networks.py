"""Converts networkx graphs to tables, and reads GraphML, GML, GEXF, node-link JSON and networkx edge lists.

These formats are parsed into Python objects, so they are read with `document=True`, which lowers the size limit.
"""

import io
import json
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges
from gasser.reading.formats.columnar import read_attributes, read_frame
from gasser.reading.formats.text import read_bytes, read_string
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys, folded
from gasser.reading.nodes import node_ids
from gasser.reading.table import Table

log = logging.getLogger(__name__)

_GML_GRAPH_WITHOUT_MULTIGRAPH = re.compile(r"\bgraph\s*\[(?![^\[]*multigraph)")  # "graph [", with no multigraph
_GML_QUOTED_OR_EXPONENT = re.compile(r'(?P<quoted>"[^"]*")|(?<=\s)(?P<integer>[+-]?\d+)(?P<exponent>[eE][+-]?\d+)')


def read_edge_list(path: Path, encoding: str | None) -> nx.Graph:
    """Reads lines such as `a b {'weight': 2}`."""
    # Drop the comments here, because networkx would cut a line at any #, as in the id "C#".
    lines = [line for line in read_string(path, encoding, document=True).splitlines() if not _is_comment(line)]
    first_edge = next(line for line in lines if line.strip())
    delimiter = next((mark for mark in "\t,;" if mark + "{" in first_edge), None)  # None stands for spaces
    return nx.parse_edgelist(lines, comments=None, delimiter=delimiter, create_using=nx.MultiDiGraph)


def _is_comment(line: str) -> bool:
    """A line that starts with # but ends with an attribute dict is an edge, whose first id starts with #."""
    return line.startswith("#") and not line.rstrip().endswith("}")


def read_graphml(path: Path) -> nx.Graph:
    content = read_bytes(path, document=True)  # XML declares its own encoding
    count = len(re.findall(rb"<(?:\w+:)?graph[\s>]", content))
    if count > 1:  # networkx would drop the others
        raise GasserError(f"{path} holds {count} graphs, nested or side by side: save them as one flat graph.")
    return nx.read_graphml(io.BytesIO(content))


def read_gexf(path: Path) -> nx.Graph:
    content = read_bytes(path, document=True)
    # networkx accepts only some GEXF namespaces. The versions agree on all that is read here, so use 1.2 for all.
    content = re.sub(rb"https?://(www\.)?gexf\.net/1\.\d(draft)?", b"http://www.gexf.net/1.2draft", content)
    graph = nx.read_gexf(io.BytesIO(content))
    for _, _, attributes in graph.edges(data=True):
        attributes.pop("id", None)  # GEXF numbers the edges, and that number must not become a feature.
    if _labels_are_names(graph):
        log.info("%s: left out 'label', which is each node's name.", path)
        for attributes in graph.nodes.values():
            del attributes["label"]
    return graph


def read_gml(path: Path, encoding: str | None) -> nx.Graph:
    text = read_string(path, encoding, document=True)
    # Many published files have duplicate edges without declaring a multigraph, which networkx refuses.
    text = _GML_GRAPH_WITHOUT_MULTIGRAPH.sub("graph [ multigraph 1 ", text, count=1)
    text = _GML_QUOTED_OR_EXPONENT.sub(_add_decimal_point, text)
    graph = nx.parse_gml(text, label=None)
    if not _labels_are_names(graph):
        return graph
    names = {}
    for node, attributes in graph.nodes.items():
        names[node] = attributes.pop("label")
    return nx.relabel_nodes(graph, names)


def _add_decimal_point(match: re.Match[str]) -> str:
    """Rewrites 1e-05, which networkx would read as 1, to 1.0e-05. Quoted text is left as it is."""
    return match["quoted"] or f"{match['integer']}.0{match['exponent']}"


def read_node_link(path: Path, encoding: str | None) -> nx.Graph:
    """Reads node-link JSON, as d3 and networkx write it."""
    text = read_string(path, encoding, document=True)
    # Parse only the first value, so that JSON Lines gets the advice below rather than a syntax error.
    document, _ = json.JSONDecoder().raw_decode(text.strip())
    if not (isinstance(document, dict) and "nodes" in document and document.keys() & {"links", "edges"}):
        raise GasserError(
            f'{path} is JSON without "nodes" and "links". Load a list of edges with pandas.read_json (with lines=True '
            "for one a line) or Cytoscape's with networkx.cytoscape_graph, and give the result to gasser.read."
        )
    edges_key = "links" if "links" in document else "edges"
    edges = document[edges_key]
    has_string_endpoints = len(edges) > 0 and isinstance(edges[0]["source"], str)
    has_ids = all("id" in node for node in document["nodes"])
    id_key = "name" if has_string_endpoints and not has_ids else "id"  # Some d3 files identify nodes by "name".
    graph = nx.node_link_graph(document, directed=True, edges=edges_key, name=id_key)
    if len(graph) != len(document["nodes"]):
        raise GasserError(f'{path}: give each node an "id" of its own, and name those in each "source" and "target".')
    return graph


def _labels_are_names(graph: nx.Graph) -> bool:
    """Whether every node has a distinct `label`. In GML and GEXF, that is a display name and not a class."""
    labels = {str(attributes["label"]) for attributes in graph.nodes.values() if "label" in attributes}
    return len(labels) == len(graph)


def networkx_to_tables(graph: nx.Graph, name: str, keys: Keys) -> tuple[Edges, Table]:
    """Returns the edges with their attributes, and a table of the nodes' attributes."""
    if not len(graph):
        raise GasserError(f"{name} has no nodes: add some.")
    limits.check_shape(len(graph), edges=graph.number_of_edges())
    node_frame = frame_of(list(graph.nodes.values()), graph.graph.get("node_default", {}))
    node_table = read_attributes(node_frame, list(map(str, graph)), name, keys)

    index_of = {node: index for index, node in enumerate(graph)}
    edge_list = list(graph.edges(data=True))
    if not graph.is_directed():
        edge_list += [(target, source, attributes) for source, target, attributes in edge_list]
    ends = np.array([(index_of[source], index_of[target]) for source, target, _ in edge_list], np.int64)
    ends = ends.reshape(-1, 2).T  # (2, m), even if m is 0
    edge_frame = frame_of([attributes for _, _, attributes in edge_list], graph.graph.get("edge_default", {}))
    # networkx takes an edge without a weight to have weight 1.
    weight_columns = [column for column in edge_frame if folded(column) == folded(keys.weight)]
    edge_frame = edge_frame.fillna(dict.fromkeys(weight_columns, 1))
    edge_frame = edge_frame.assign(source=ends[0], target=ends[1])
    edge_table = replace(read_frame(edge_frame, name, TableSpec.edges(keys), keys), unit="edge")
    return Edges(name, node_ids(node_table, keys), ends, table=edge_table), node_table


def frame_of(records: list[dict[Any, Any]], defaults: dict[Any, Any]) -> pd.DataFrame:
    """A DataFrame with one row per attribute dict. Nested attributes, such as Gephi's colours, are dropped."""
    rows = []
    for attributes in records:
        flat = {str(key): value for key, value in (defaults | attributes).items() if not isinstance(value, dict)}
        # NumPy arrays and tensors become lists.
        rows.append({key: value.tolist() if hasattr(value, "tolist") else value for key, value in flat.items()})
    return pd.DataFrame(rows, index=range(len(rows)), dtype=object)
