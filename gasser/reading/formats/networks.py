"""Converts networkx graphs to tables, and reads GraphML, GML, GEXF, node-link JSON and networkx edge lists."""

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


def read_network(path: Path, file_format: str, keys: Keys) -> nx.Graph:
    if file_format in ("GraphML", "GEXF"):  # XML declares its own encoding, so it is read as bytes.
        content = read_bytes(path, document=True)
        return _read_graphml(path, content) if file_format == "GraphML" else _read_gexf(path, content)
    text = read_string(path, keys.encoding, document=True)
    if file_format == "GML":
        return _read_gml(text)
    if file_format == "JSON":
        return _read_node_link(path, text)
    # This is an edge list. Drop its comments here, because networkx would cut a line at any #, as in the id "C#".
    lines = [line for line in text.splitlines() if not line.startswith("#") or line.rstrip().endswith("}")]
    return nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)


def _read_graphml(path: Path, content: bytes) -> nx.Graph:
    count = len(re.findall(rb"<(?:\w+:)?graph[\s>]", content))
    if count > 1:  # networkx would drop the others
        raise GasserError(f"{path} holds {count} graphs, nested or side by side: save them as one flat graph.")
    return nx.read_graphml(io.BytesIO(content))


def _read_gexf(path: Path, content: bytes) -> nx.Graph:
    # networkx accepts only some GEXF namespaces. The versions agree on all that is read here, so use 1.2 for all.
    content = re.sub(rb"https?://(www\.)?gexf\.net/1\.\d(draft)?", b"http://www.gexf.net/1.2draft", content)
    graph = nx.read_gexf(io.BytesIO(content))
    for _, _, attributes in graph.edges(data=True):
        attributes.pop("id", None)
    if _labels_are_names(graph):
        log.info("%s: left out 'label', which is each node's name.", path)
        for attributes in graph.nodes.values():
            del attributes["label"]
    return graph


def _read_gml(text: str) -> nx.Graph:
    # Many published files have duplicate edges without declaring a multigraph, which networkx refuses.
    text = re.sub(r"\bgraph\s*\[(?![^\[]*multigraph)", "graph [ multigraph 1 ", text, count=1)
    # networkx reads 1e-05 as 1, so rewrite it as 1.0e-05. The first alternative matches quoted text, to skip it.
    exponent = re.compile(r'"[^"]*"|(?<=\s)([+-]?\d+)([eE][+-]?\d+)')
    text = exponent.sub(lambda match: f"{match[1]}.0{match[2]}" if match[1] else match[0], text)
    graph = nx.parse_gml(text, label=None)
    if not _labels_are_names(graph):
        return graph
    return nx.relabel_nodes(graph, {node: attributes.pop("label") for node, attributes in graph.nodes.items()})


def _read_node_link(path: Path, text: str) -> nx.Graph:
    """Reads node-link JSON, as d3 and networkx write it."""
    document, _ = json.JSONDecoder().raw_decode(text.strip())  # Unlike json.loads, this accepts JSON Lines.
    if not (isinstance(document, dict) and "nodes" in document and document.keys() & {"links", "edges"}):
        raise GasserError(
            f'{path} is JSON without "nodes" and "links". Load a list of edges with pandas.read_json (with lines=True '
            "for one a line) or Cytoscape's with networkx.cytoscape_graph, and give the result to gasser.read."
        )
    edges_key = "links" if "links" in document else "edges"
    has_string_endpoints = any(isinstance(edge["source"], str) for edge in document[edges_key][:1])
    has_ids = all("id" in node for node in document["nodes"])
    id_key = "name" if has_string_endpoints and not has_ids else "id"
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
    edge_frame = edge_frame.fillna({column: 1 for column in edge_frame if folded(column) == folded(keys.weight)})
    edge_frame = edge_frame.assign(source=ends[0], target=ends[1])
    edge_table = replace(read_frame(edge_frame, name, TableSpec.edges(keys), keys), unit="edge")
    return Edges(name, node_ids(node_table, keys), ends, table=edge_table), node_table


def frame_of(records: list[dict[Any, Any]], defaults: dict[Any, Any]) -> pd.DataFrame:
    """A DataFrame with one row per attribute dict. Nested attributes, such as Gephi's colours, are dropped."""
    rows = []
    for attributes in records:
        flat = {str(key): value for key, value in (defaults | attributes).items() if not isinstance(value, dict)}
        rows.append({key: value.tolist() if hasattr(value, "tolist") else value for key, value in flat.items()})
    return pd.DataFrame(rows, index=range(len(rows)), dtype=object)
