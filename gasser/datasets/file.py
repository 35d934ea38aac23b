"""A user's graph, from files or from tables in memory."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from gasser.datasets.base import Dataset
from gasser.errors import GasserError, SettingError
from gasser.graph import Graph
from gasser.reading import limits
from gasser.reading.build import graph_from_data
from gasser.reading.columns.features import features_like
from gasser.reading.formats.choose import path_of, read_edges, read_table
from gasser.reading.keys import Keys
from gasser.reading.table import Table, raise_all
from gasser.reading.tables import Schema, assemble, node_ids, wanted_nodes
from gasser.support.sparse import fastest_form

log = logging.getLogger(__name__)

_MOST_KEPT_CELLS = 10_000_000  # a larger node table is read again if another model needs it
# Under other values of these, a table gives other edges or other cells.
_KEYS_THAT_NEED_THE_FILES = ("weight", "bipartite", "numeric_ids", "layout", "categories")


@dataclass(kw_only=True)
class File(Dataset, Keys):
    """`path` holds the edges or a whole graph, and `nodes` a node table. Each is a file or a DataFrame.

    `path` may also be a networkx graph or a SciPy matrix. docs/files.md lists the formats and the other arguments.
    """

    path: Any
    nodes: Any = None
    normalize: str = "auto"

    def __post_init__(self) -> None:
        Dataset.__post_init__(self)
        Keys.__post_init__(self)
        if self.nodes is not None and (path := path_of(self.path)) and path.suffix.lower() in (".pt", ".pth"):
            raise SettingError(f"nodes goes with an edge table, and {self.path} holds its own nodes: leave it out.")

    def files(self, root: Path) -> list[Path] | None:
        given = [path_of(each) for each in (self.path, self.nodes) if each is not None]
        for path in (paths := [path for path in given if path is not None]):
            limits.check_file(path)
        return paths if paths == given else None

    def read(self, root: Path) -> Graph:
        return self._read(None)

    def read_like(self, schema: Schema) -> Graph:
        """With the features of the graph that had this `Graph.schema`, whose keys hold unless this one sets its own."""
        return self._with_keys_of(schema)._read(schema)

    def _with_keys_of(self, schema: Schema) -> "File":
        return replace(self, **schema.get("keys", {}) | self.changed())

    def _read(self, schema: Schema | None) -> Graph:
        data, nodes = self._data(schema)
        if nodes is not None and len(nodes) * len(nodes.columns) > _MOST_KEPT_CELLS:
            nodes = None
        pa.default_memory_pool().release_unused()  # merging the edges needs the room
        try:
            weighted, labelled = self.weight is not None, self.label is not None
            graph = graph_from_data(
                data, labelled=labelled, tell=True, weighted=weighted, unlabelled=self.unlabelled, like=schema
            )
        except GasserError as error:
            raise GasserError(f"{path}: {error}" if (path := path_of(self.path)) else str(error)) from error
        own = (graph.schema or {}) | {"keys": self.stored()}
        if self.bipartite is False:
            graph = replace(graph, kinds=torch.zeros(graph.num_nodes, dtype=torch.long))
        schema = schema if schema and "columns" in schema else own
        return replace(graph, schema=schema, source=Source(self, nodes), stated_directed=self.directed)

    def _data(self, schema: Schema | None) -> tuple[Any, Table | None]:
        """Both files are read, whatever is wrong with one, so that one error can tell of both."""
        problems: list[str] = []
        nodes = ids = None
        try:
            if self.nodes is not None:
                ids = node_ids(table := read_table(self.nodes, wanted_nodes(self, schema), self), self)
                nodes = table
        except GasserError as error:
            problems.append(str(error))
        try:
            found = read_edges(self.path, self, ids, problems, may_be_empty=schema is not None and ids is not None)
        except GasserError as error:
            problems.append(str(error))
            found = None, None
        if self.nodes is not None and nodes is None:
            raise_all(problems)
        if isinstance(found, tuple):
            return assemble(found[0], found[1] if nodes is None else nodes, self, schema, problems)
        if nodes is not None:
            raise GasserError(
                f"dataset.nodes goes with edges alone, and {self.path} holds its own nodes: leave it out."
            )
        return found, None


@dataclass(frozen=True, eq=False)
class Source:
    """What a graph keeps of its files, so that it can be given another model's features."""

    file: File
    nodes: Table | None

    def like(self, graph: Graph, schema: Schema) -> Graph:
        own, wanted, file = (graph.schema or {}).get("features"), schema["features"], self.file._with_keys_of(schema)
        same_edges = all(getattr(file, key) == getattr(self.file, key) for key in _KEYS_THAT_NEED_THE_FILES)
        if same_edges and own == "array" and wanted != "structural":
            return graph
        if same_edges and wanted == "columns" and self.nodes is not None:
            problems: list[str] = []
            features, summary = features_like(self.nodes, schema, file, problems)
            raise_all(problems)
            assert features is not None
            return replace(graph, features=fastest_form(features).to(graph.device), schema=schema, summary=summary)
        if same_edges and own == wanted == "structural" and schema.get("by_id", True):
            return graph
        again = self.file.read_like(schema)
        labels = ("labels", "class_names", "targets", "target_names", "splits")
        return replace(again, **{key: getattr(graph, key) for key in labels if again.node_ids == graph.node_ids})
