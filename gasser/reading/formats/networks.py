"""networkx graphs, and the files that it reads: GraphML, GML, GEXF and its own edge lists."""

import io
import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.edges import Edges, read_weights
from gasser.reading.formats.columnar import read_frame
from gasser.reading.formats.streams import Text, measure, unpacked
from gasser.reading.keys import Keys
from gasser.reading.table import Table, Wanted, folded

log = logging.getLogger(__name__)


def read_graphml(path: Path, keys: Keys) -> nx.Graph:
    measure(path, document=True)
    with unpacked(path) as stream:
        return nx.read_graphml(stream)


def read_gexf(path: Path, keys: Keys) -> nx.Graph:
    measure(path, document=True)
    with unpacked(path) as stream:
        graph = nx.read_gexf(stream)
    for _, _, attributes in graph.edges(data=True):
        attributes.pop("id", None)
    if _labels_are_names(graph):
        log.info("%s: left out 'label', which is each node's name.", path)
        for attributes in graph.nodes.values():
            del attributes["label"]
    return graph


def read_gml(path: Path, keys: Keys) -> nx.Graph:
    text = "".join(Text.of_file(path, keys.encoding, document=True).blocks())
    # Many published files repeat an edge without declaring that they may.
    graph = nx.parse_gml(
        re.sub(r"\bgraph\s*\[(?![^\[]*multigraph)", "graph [ multigraph 1 ", text, count=1), label=None
    )
    if not _labels_are_names(graph):
        return graph
    return nx.relabel_nodes(graph, {node: attributes.pop("label") for node, attributes in graph.nodes.items()})


def read_edgelist(path: Path, keys: Keys) -> nx.Graph:
    """With each edge's attributes in braces, as `write_edgelist` has them."""
    text = "".join(Text.of_file(path, keys.encoding, document=True).blocks())
    return nx.parse_edgelist(io.StringIO(text), create_using=nx.MultiDiGraph)


def _labels_are_names(graph: nx.Graph) -> bool:
    """In GML and GEXF, `label` is what a drawing shows beside a node."""
    labels = {str(attributes["label"]) for attributes in graph.nodes.values() if "label" in attributes}
    return len(labels) == len(graph)


def tables_of(graph: nx.Graph, name: str, keys: Keys, problems: list[str]) -> tuple[Edges, Table]:
    """The edges, and the nodes' attributes as a node table."""
    if not len(graph):
        raise GasserError(f"{name} has no nodes: add some.")
    limits.check_shape(len(graph), edges=graph.number_of_edges())
    nodes = _frame([each for _, each in graph.nodes(data=True)], graph.graph.get("node_default"))
    spellings = {folded(each): each for each in nodes.columns}
    vectors = "x" in nodes and isinstance(nodes["x"].iloc[0], list)  # else x and y may be a place in a drawing
    if keys.label in ("label", None) and "label" not in spellings and (vectors or "x" not in nodes):
        # PyTorch Geometric's name for it
        nodes = nodes.rename(columns={"y": "label"})
    own = nodes.pop(spellings[folded(keys.id)]) if folded(keys.id) in spellings else None
    ids = [str(each).strip() for each in (graph if own is None or keys.id == "id" else own)]
    nodes = pd.concat([pd.Series(ids, name=str(keys.id), dtype=object), nodes], axis=1)
    table = read_frame(nodes, name, Wanted([keys.id], [keys.id], "", of_nodes=True))

    places, stored = {node: place for place, node in enumerate(graph)}, list(graph.edges(data=True))
    ends = np.array([(places[source], places[target]) for source, target, _ in stored], np.int64).reshape(-1, 2).T
    frame = _frame([each for _, _, each in stored], graph.graph.get("edge_default"))
    # networkx takes an edge without a weight to have weight 1.
    frame = frame.fillna({each: 1 for each in frame if folded(each) == folded(keys.weight)})
    attributes = replace(read_frame(frame, name, Wanted([], [], "")), unit="edge")
    weight = next(iter(attributes.asked("weight", keys.weight, problems)), None)
    weights = read_weights(attributes, weight, [], keys, problems)
    if not graph.is_directed():
        ends, weights = np.hstack([ends, ends[::-1]]), None if weights is None else np.tile(weights, 2)
    return Edges(name, pa.array(ids, pa.string()), ends, weights), replace(table, unit="node")


def _frame(attributes: list[dict[Any, Any]], defaults: dict[Any, Any] | None) -> pd.DataFrame:
    """Nested attributes, such as Gephi's colours and places, describe a drawing and are left out."""
    rows = [
        {
            str(key): value.tolist() if hasattr(value, "tolist") else value
            for key, value in ((defaults or {}) | each).items()
            if not isinstance(value, dict)
        }
        for each in attributes
    ]
    return pd.DataFrame(rows, index=range(len(rows)), dtype=object)
