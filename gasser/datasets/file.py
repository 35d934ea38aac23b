"""A dataset that reads a user's graph from files, or from objects in memory."""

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
from gasser.reading.sets.union import GraphSet, is_set_schema

if TYPE_CHECKING:
    from gasser.reading.tables import Tables


@dataclass(kw_only=True)
class File(Dataset, Keys):
    """`path` holds the edges or a whole graph, and `nodes` a node table. Each is a file or a DataFrame.

    `path` may also be a networkx graph or a SciPy matrix. For a set of graphs, `graphs` is a table with a row for each.
    The other arguments are the `dataset.*` config keys, which are fields of the two base classes. The readers take
    their settings as a `Keys` object, so a `File` passes itself to them.
    See docs/files.md, docs/kinds.md and docs/whole-graphs.md.
    """

    path: Any
    nodes: Any = None
    graphs: Any = None
    normalize: str = "auto"

    def __post_init__(self) -> None:
        Dataset.__post_init__(self)
        Keys.__post_init__(self)

    @classmethod
    def with_keys(cls, path: Any, arguments: dict[str, Any]) -> "File":
        """Like the constructor, but an unknown argument raises an error that lists the valid config keys."""
        valid = sorted(field.name for field in fields(cls))
        unknown = set(arguments) - set(valid)
        if unknown:
            raise GasserError(f"There is no key {min(unknown)} for files: choose from {', '.join(valid)}.")
        return cls(**(arguments | {"path": path}))

    def files(self, root: Path) -> list[Path] | None:
        sources = [*sources_in(self.path), *sources_in(self.nodes), *sources_in(self.graphs)]
        paths = [path for path in map(path_of, sources) if path is not None]
        tu_dataset_files = tu_files(paths[0]) if paths else {}
        if tu_dataset_files:  # The path is a folder in TUDataset's format.
            return list(tu_dataset_files.values())
        for path in paths:
            limits.check_file(path)
        has_source_in_memory = len(paths) < len(sources)
        return None if has_source_in_memory else paths

    def contents(self, schema: Schema | None = None) -> "Tables | Arrays | GraphSet":
        """Parses the input, without encoding its columns yet. Pass `schema` when the data is for a trained model."""
        graph_set = read_set(self.path, self.nodes, self.graphs, keys=self, expects_set=is_set_schema(schema))
        if graph_set is not None:
            return graph_set
        from gasser.reading.formats.choose import read as read_one_source  # Imported late, because it loads pandas.
        from gasser.reading.formats.several import lists_tables, read_several

        if lists_tables(self.path) or isinstance(self.nodes, Mapping):
            return read_several(self.path, self.nodes, keys=self)
        return read_one_source(self.path, self.nodes, keys=self)

    def read(self, root: Path) -> Graph:
        return replace(self.contents().graph(), user_directed=self.directed)

    def read_inductive(self, root: Path, train_nodes: Tensor) -> Graph:
        return FileGraph.from_dataset(self).with_encoding_fitted_on(train_nodes)

    def read_with_schema(self, schema: Schema) -> Graph:
        """Reads new data with a trained model's `schema`: its feature encoding, and its settings unless set here."""
        with_trained_settings = self.with_stored_defaults(schema)
        graph = with_trained_settings.contents(schema).graph(schema)
        return replace(graph, user_directed=self.directed)


@dataclass(frozen=True, eq=False, kw_only=True)
class FileGraph(Graph):
    """What `gasser.read` returns: a graph, with the dataset and the tables that it came from."""

    dataset: File
    contents: "Tables | Arrays | GraphSet"
    stated_arguments: frozenset[str]  # the names that the caller passed; a method's defaults must not override them

    @classmethod
    def read(cls, path: Any, arguments: dict[str, Any]) -> "FileGraph":
        return cls.from_dataset(File.with_keys(path, arguments), stated_arguments=frozenset(arguments))

    @classmethod
    def from_dataset(cls, dataset: File, stated_arguments: frozenset[str] = frozenset()) -> "FileGraph":
        contents = dataset.contents()
        graph = replace(contents.graph(), user_directed=dataset.directed)
        graph_fields = {field.name: getattr(graph, field.name) for field in fields(Graph)}
        return cls(**graph_fields, dataset=dataset, contents=contents, stated_arguments=stated_arguments)

    def with_encoding_fitted_on(self, nodes: Tensor) -> Graph:
        """Refits the encoding of the columns on these nodes only, for an inductive task."""
        has_encoded_columns = self.schema.get("features") == "columns" or is_set_schema(self.schema)
        if isinstance(self.contents, Arrays) or not has_encoded_columns:
            return super().with_encoding_fitted_on(nodes)
        refitted = self.contents.graph(fit_indices=nodes.numpy())
        refitted.require_input_features()  # It has none if no column varies among these nodes.
        return replace(
            self, features=refitted.features, schema=refitted.schema, summary=refitted.summary, members=refitted.members
        )

    def encoded_with(self, trained_schema: Schema) -> Graph:
        """Rebuilds this graph from its tables, so that its features are made as a trained model's were.

        The model's settings can change the nodes, as when it predicts another node type. This graph's labels and
        splits are indexed by node, so they are kept only if the nodes stay the same.
        """
        if not self._must_rebuild_for(trained_schema):
            return self
        dataset = self.dataset.with_stored_defaults(trained_schema)
        dataset = replace(dataset, id=self.dataset.id)  # Keep this graph's id column, not the model's.
        contents = replace(self.contents, keys=dataset)
        graph = contents.graph(trained_schema)
        kept_fields = ["user_directed"]
        has_same_nodes = graph.node_ids == self.node_ids
        if has_same_nodes:
            kept_fields += ["labels", "class_names", "targets", "target_names", "splits"]
        return replace(graph, **{name: getattr(self, name) for name in kept_fields})

    def _must_rebuild_for(self, trained_schema: Schema) -> bool:
        if trained_schema == self.schema:
            return False
        if is_set_schema(trained_schema) != is_set_schema(self.schema):
            return False  # No encoding can fix this mismatch, which the model reports.
        graph_has_derived_features = self.schema.get("features") != "array"  # from columns or from edges
        model_needs_structural_features = trained_schema.get("features") == "structural"
        model_needs_edge_tables = "edge_columns" in trained_schema or "relations" in trained_schema
        return graph_has_derived_features or model_needs_structural_features or model_needs_edge_tables


def as_graph(data: Any, *, labelled: bool = True, schema: Schema | None = None) -> Graph:
    """Converts a `Graph`, PyG data, a networkx graph, a SciPy matrix, a DataFrame of edges, a path or a set of graphs.

    With a trained model's `schema`, named columns are encoded as that model's features. A `Graph` keeps its labels.
    """
    if isinstance(data, FileGraph) and schema is not None:
        return data.encoded_with(schema)
    if isinstance(data, Graph):
        return data
    dataset = File(path=data, label="label" if labelled else None)
    is_set = graphs_in(data, expects_set=is_set_schema(schema)) is not None
    is_pyg_data = type(data).__module__.startswith("torch_geometric") or hasattr(data, "edge_index")
    if is_pyg_data and not is_set:
        arrays = arrays_of(data, keys=dataset)
        if not arrays.node_attributes():  # With no named columns, the table reader and pandas are not needed.
            return arrays.graph(schema)
    if schema is not None:
        return dataset.read_with_schema(schema)
    if is_set:
        return FileGraph.from_dataset(dataset)  # It keeps the columns, which an inductive task encodes again.
    return dataset.read(root=Path())  # `File` has no use for a data root.
