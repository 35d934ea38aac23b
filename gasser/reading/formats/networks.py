"""networkx graphs, and the files that it reads: GraphML, GML, GEXF, node-link JSON and its own edge lists."""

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
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, folded
from gasser.reading.nodes import node_ids
from gasser.reading.table import Table

log = logging.getLogger(__name__)


def read_network(path: Path, file_format: str, keys: Keys) -> nx.Graph:
    if file_format in ("GraphML", "GEXF"):  # XML names its own encoding
        content = read_bytes(path, document=True)
        return _graphml(path, content) if file_format == "GraphML" else _gexf(path, content)
    text = read_string(path, keys.encoding, document=True)
    if file_format == "GML":
        return _gml(text)
    if file_format == "JSON":
        return _node_link(path, text)
    # networkx would cut a line at any #, as in the node C#.
    lines = [line for line in text.splitlines() if not line.startswith("#") or line.rstrip().endswith("}")]
    return nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)


def _graphml(path: Path, content: bytes) -> nx.Graph:
    count = len(re.findall(rb"<(?:\w+:)?graph[\s>]", content))
    if count > 1:  # networkx would drop the others
        raise GasserError(f"{path} holds {count} graphs, nested or side by side: save them as one flat graph.")
    return nx.read_graphml(io.BytesIO(content))


def _gexf(path: Path, content: bytes) -> nx.Graph:
    # networkx knows only some spellings of the namespace, whose versions agree on all that is read here.
    content = re.sub(rb"https?://(www\.)?gexf\.net/1\.\d(draft)?", b"http://www.gexf.net/1.2draft", content)
    graph = nx.read_gexf(io.BytesIO(content))
    for _, _, attributes in graph.edges(data=True):
        attributes.pop("id", None)
    if _labels_are_names(graph):
        log.info("%s: left out 'label', which is each node's name.", path)
        for attributes in graph.nodes.values():
            del attributes["label"]
    return graph


def _gml(text: str) -> nx.Graph:
    # Many published files repeat an edge without declaring that they may.
    text = re.sub(r"\bgraph\s*\[(?![^\[]*multigraph)", "graph [ multigraph 1 ", text, count=1)
    # networkx reads 1e-05 as 1, unless it has a point. Quoted text is matched only to be passed over.
    exponent = re.compile(r'"[^"]*"|(?<=\s)([+-]?\d+)([eE][+-]?\d+)')
    text = exponent.sub(lambda found: f"{found[1]}.0{found[2]}" if found[1] else found[0], text)
    graph = nx.parse_gml(text, label=None)
    if not _labels_are_names(graph):
        return graph
    return nx.relabel_nodes(graph, {node: attributes.pop("label") for node, attributes in graph.nodes.items()})


def _node_link(path: Path, text: str) -> nx.Graph:
    """Reads node-link JSON, as d3 and networkx write it."""
    stored, _ = json.JSONDecoder().raw_decode(text.strip())  # the first, if each line has a record
    if not (isinstance(stored, dict) and "nodes" in stored and stored.keys() & {"links", "edges"}):
        raise GasserError(
            f'{path} is JSON without "nodes" and "links". Load a list of edges with pandas.read_json (with lines=True '
            "for one a line) or Cytoscape's with networkx.cytoscape_graph, and give the result to gasser.read."
        )
    edges = "links" if "links" in stored else "edges"
    by_name = any(isinstance(edge["source"], str) for edge in stored[edges][:1])
    has_ids = all("id" in node for node in stored["nodes"])
    graph = nx.node_link_graph(stored, directed=True, edges=edges, name="name" if by_name and not has_ids else "id")
    if len(graph) != len(stored["nodes"]):
        raise GasserError(f'{path}: give each node an "id" of its own, and name those in each "source" and "target".')
    return graph


def _labels_are_names(graph: nx.Graph) -> bool:
    """Whether each node has a `label` of its own. In GML and GEXF, that is the name that a drawing shows."""
    labels = {str(attributes["label"]) for attributes in graph.nodes.values() if "label" in attributes}
    return len(labels) == len(graph)


def tables_of(graph: nx.Graph, name: str, keys: Keys) -> tuple[Edges, Table]:
    """The edges, and the nodes' attributes as a node table."""
    if not len(graph):
        raise GasserError(f"{name} has no nodes: add some.")
    limits.check_shape(len(graph), edges=graph.number_of_edges())
    nodes = frame_of(list(graph.nodes.values()), graph.graph.get("node_default", {}))
    node_table = read_attributes(nodes, list(map(str, graph)), name, keys)

    places = {node: place for place, node in enumerate(graph)}
    stored = list(graph.edges(data=True))
    if not graph.is_directed():
        stored += [(target, source, attributes) for source, target, attributes in stored]
    ends = np.array([(places[source], places[target]) for source, target, _ in stored], np.int64).reshape(-1, 2).T
    frame = frame_of([attributes for _, _, attributes in stored], graph.graph.get("edge_default", {}))
    # networkx takes an edge without a weight to have weight 1.
    frame = frame.fillna({column: 1 for column in frame if folded(column) == folded(keys.weight)})
    frame = frame.assign(source=ends[0], target=ends[1])
    edge_table = replace(read_frame(frame, name, Wanted.edges(keys), keys), unit="edge")
    return Edges(name, node_ids(node_table, keys), ends, table=edge_table), node_table


def frame_of(records: list[dict[Any, Any]], defaults: dict[Any, Any]) -> pd.DataFrame:
    """A row for each record. Nested attributes, such as Gephi's colours, describe a drawing and are left out."""
    rows = []
    for attributes in records:
        flat = {str(key): value for key, value in (defaults | attributes).items() if not isinstance(value, dict)}
        rows.append({key: value.tolist() if hasattr(value, "tolist") else value for key, value in flat.items()})
    return pd.DataFrame(rows, index=range(len(rows)), dtype=object)
