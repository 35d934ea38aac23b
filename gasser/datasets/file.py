"""A user's graph, from files or from objects in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from gasser.datasets.base import Dataset
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading import limits
from gasser.reading.arrays import Arrays
from gasser.reading.build import Schema
from gasser.reading.hetero_data import arrays_of
from gasser.reading.keys import Keys, path_of, sources_in
from gasser.reading.sets.choose import graphs_in, read_set
from gasser.reading.sets.tu import tu_files
from gasser.reading.sets.union import GraphSet

if TYPE_CHECKING:
    from gasser.reading.tables import Tables


@dataclass(kw_only=True)
class File(Dataset, Keys):
    """`path` holds the edges or a whole graph, and `nodes` a node table. Each is a file or a DataFrame.

    `path` may also be a networkx graph or a SciPy matrix. docs/files.md lists the formats and the other arguments,
    docs/kinds.md the lists of tables, and docs/whole-graphs.md the forms of a set of graphs, whose table is `graphs`.
    """

    path: Any
    nodes: Any = None
    graphs: Any = None
    normalize: str = "auto"

    def __post_init__(self) -> None:
        Dataset.__post_init__(self)
        Keys.__post_init__(self)

    @classmethod
    def with_keys(cls, path: Any, keys: dict[str, Any]) -> "File":
        known = sorted(field.name for field in fields(cls))
        unknown = set(keys) - set(known)
        if unknown:
            raise GasserError(f"There is no key {min(unknown)} for files: choose from {', '.join(known)}.")
        return cls(**(keys | {"path": path}))

    def files(self, root: Path) -> list[Path] | None:
        given = [path_of(source) for key in (self.path, self.nodes, self.graphs) for source in sources_in(key)]
        paths = [path for path in given if path is not None]
        if paths and tu_files(paths[0]):
            return list(tu_files(paths[0]).values())
        for path in paths:
            limits.check_file(path)
        return None if None in given else paths  # an object in memory has no file

    def contents(self, schema: Schema | None = None) -> "Tables | Arrays | GraphSet":
        """Reads the files. Give `schema` where they are for a trained model."""
        graphs = read_set(self.path, self.nodes, self.graphs, self, expected="set" in (schema or {}))
        if graphs is not None:
            return graphs
        from gasser.reading.formats.choose import read  # imports pandas
        from gasser.reading.formats.several import lists_tables, read_several

        if lists_tables(self.path) or isinstance(self.nodes, Mapping):
            return read_several(self.path, self.nodes, self)
        return read(self.path, self.nodes, self)

    def read(self, root: Path) -> Graph:
        return replace(self.contents().graph(), stated_directed=self.directed)

    def read_knowing(self, root: Path, known: Tensor) -> Graph:
        return FileGraph.of(self).learnt_from(known)

    def read_like(self, schema: Schema) -> Graph:
        """Reads the graph with the features of the one that had this schema, and its keys where none is set here."""
        return replace(self.after(schema).contents(schema).graph(schema), stated_directed=self.directed)


@dataclass(frozen=True, eq=False, kw_only=True)
class FileGraph(Graph):
    """What `gasser.read` returns: a graph, with the dataset and the tables that it came from."""

    dataset: File
    contents: "Tables | Arrays | GraphSet"
    stated_keys: frozenset[str]  # those that the caller gave, which a method's defaults must not replace

    @classmethod
    def read(cls, path: Any, keys: dict[str, Any]) -> "FileGraph":
        return cls.of(File.with_keys(path, keys), frozenset(keys))

    @classmethod
    def of(cls, dataset: File, stated_keys: frozenset[str] = frozenset()) -> "FileGraph":
        contents = dataset.contents()
        graph = replace(contents.graph(), stated_directed=dataset.directed)
        parts = {field.name: getattr(graph, field.name) for field in fields(Graph)}
        return cls(**parts, dataset=dataset, contents=contents, stated_keys=stated_keys)

    def learnt_from(self, nodes: Tensor) -> Graph:
        if isinstance(self.contents, Arrays) or self.schema.get("features") not in ("columns", "set"):
            return super().learnt_from(nodes)
        learnt = self.contents.graph(known=nodes.numpy())
        if learnt.is_featureless:  # no column varies among these nodes
            return learnt.learnt_from(nodes)
        return replace(
            self, features=learnt.features, schema=learnt.schema, summary=learnt.summary, members=learnt.members
        )

    def like(self, schema: Schema) -> Graph:
        """This graph with its columns encoded as in the one that had this schema. It keeps its own labels."""
        if schema == self.schema:
            return self
        if ("set" in schema) != isinstance(self.contents, GraphSet):  # the model will refuse it
            return self
        is_array = schema["features"] != "structural" and self.schema.get("features") == "array"
        if is_array and not schema.keys() & {"edge_columns", "relations"}:
            return self
        keys = replace(self.dataset.after(schema), id=self.dataset.id)  # its own ids have been found already
        graph = replace(self.contents, keys=keys).graph(schema)
        kept = ["stated_directed"]
        if graph.node_ids == self.node_ids:
            kept += ["labels", "class_names", "targets", "target_names", "splits"]
        return replace(graph, **{name: getattr(self, name) for name in kept})


def as_graph(thing: Any, *, labelled: bool = True, schema: Schema | None = None) -> Graph:
    """Takes a `Graph`, PyG data, a networkx graph, a SciPy matrix, a DataFrame of edges, a file's path or a set.

    With a model's `schema`, named columns become that model's features. A `Graph` keeps its labels.
    """
    if isinstance(thing, FileGraph) and schema is not None:
        return thing.like(schema)
    if isinstance(thing, Graph):
        return thing
    file = File(path=thing, label="label" if labelled else None)
    if graphs_in(thing, expected="set" in (schema or {})) is not None:
        return FileGraph.of(file) if schema is None else file.read_like(schema)
    if type(thing).__module__.startswith("torch_geometric") or hasattr(thing, "edge_index"):
        arrays = arrays_of(thing, file)
        if not arrays.node_attributes():
            return arrays.graph(schema)
    return file.read(Path()) if schema is None else file.read_like(schema)
