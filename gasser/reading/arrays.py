"""Reads a graph from arrays with PyTorch Geometric's names, given as tensors, NumPy arrays or sparse matrices."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.reading import limits
from gasser.reading.array_leaks import check_no_label_copy, check_no_label_in_weights
from gasser.reading.build import (
    EdgeColumns,
    Nodes,
    Schema,
    are_signed_ratings,
    build_graph,
    log_graph,
    named_errors,
    with_edge_rows,
)
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels, check_float32_precision, check_no_missing_label_codes, from_numbers
from gasser.support.logs import suppress_logs
from gasser.support.sparse import Matrix, SparseMatrix

log = logging.getLogger(__name__)

_LARGE_OFFSET = 1000  # only a column whose minimum is this far from 0 is checked for lost precision in float32
_WEIGHT_NAMES = ("edge_weight", "weight", "edge_attr")
# Attributes with these names are never read as feature columns.
_NON_EDGE_FEATURE = re.compile(r".*_(mask|idx|index)|.*edge_label.*|e_id|x|y")
_NON_NODE_FEATURE = re.compile(r"(_|edge_).*|.*_(mask|idx|index)|weight|adj(_t)?|node_ids|class_names|batch|n_id|pos")


@dataclass(frozen=True, eq=False)
class Arrays:
    stored: Any  # a `Data`, or a dictionary with the same names
    keys: Keys = field(default_factory=Keys)
    name: str = "The graph"
    verbose: bool = False  # logs what was merged or left out

    def graph(self, schema: Schema | None = None) -> Graph:
        """Builds the graph. `schema` is the trained model's when reading new data, and None in training."""
        with named_errors(self.name):
            edge_index, weights, default_num_nodes = self.edges(schema)
            nodes, num_nodes = self.nodes(default_num_nodes)
            graph = build_graph(nodes, num_nodes, edge_index, weights, self.keys, schema)
        user_kept_weights = any(name in _WEIGHT_NAMES for name in self.keys.keep)
        if schema is None and weights is not None and nodes.labels and not user_kept_weights:
            check_no_label_in_weights(self.name, weights, edge_index, nodes.labels)
        columns = self.edge_columns(edge_index, nodes.labels, schema)
        graph = with_edge_rows(graph, edge_index, weights, columns, self.keys, schema)
        if self.verbose:
            log_graph(graph, edge_index, weights, is_training=schema is None)
        return graph

    def nodes(self, default_num_nodes: int) -> tuple[Nodes, int]:
        """Returns the nodes and their number, which is the features' row count if there are features."""
        features = self._features()
        num_nodes = default_num_nodes if features is None else features.shape[0]
        limits.check_shape(num_nodes)
        labels = Labels() if self.keys.label is None else self.labels(num_nodes)
        user_kept_features = any(name not in _WEIGHT_NAMES for name in self.keys.keep)  # as with dataset.keep=[x]
        if labels and features is not None and len(features.shape) == 2 and not user_kept_features:
            check_no_label_copy(features, labels)
        splits = self.splits(num_nodes) if labels else ()
        return Nodes(features, labels, splits, self.node_ids(num_nodes)), num_nodes

    def _get(self, name: str) -> Any:
        return self.stored.get(name) if isinstance(self.stored, Mapping) else getattr(self.stored, name, None)

    def _tensor(self, name: str) -> Tensor | None:
        value = self._get(name)
        if value is None:
            return None
        if isinstance(value, np.ndarray) and not value.flags.writeable:
            value = value.copy()
        try:
            tensor = torch.as_tensor(value, device="cpu").detach().as_subclass(Tensor)
        except (TypeError, ValueError, RuntimeError) as error:
            raise GasserError(f"The data's {name} is not an array of numbers: make it a tensor.") from error
        if tensor.is_complex():
            raise GasserError(f"The data's {name} holds complex numbers: give real ones.")
        return tensor.long() if tensor.dtype in (torch.uint16, torch.uint32, torch.uint64) else tensor

    def edges(self, schema: Schema | None = None) -> tuple[Tensor, Tensor | None, int]:
        """Returns `edge_index`, the weights or None, and the number of nodes."""
        edge_index = self._tensor("edge_index")
        if edge_index is None:
            return self._edges_of_adjacency()
        if edge_index.is_floating_point() and edge_index.numel():
            raise GasserError("edge_index holds fractions: give whole node numbers.")
        weight_name = None if self.keys.weight is None else self._weight_name(edge_index.numel() // 2, schema)
        weights = None if weight_name is None else self._tensor(weight_name)
        if weights is not None:
            log.info("The data's %s is read as the edges' weights.", weight_name)
            weights = weights.flatten()
        return edge_index, weights, self._num_nodes(edge_index)

    def _edges_of_adjacency(self) -> tuple[Tensor, Tensor | None, int]:
        name = "adj" if self._get("adj_t") is None else "adj_t"
        if self._get(name) is None:
            raise GasserError(
                f"This {type(self.stored).__name__} has no edge_index or adj_t: give one graph as PyG data, a "
                "networkx graph, a SciPy matrix or a DataFrame of edges."
            )
        rows, columns, values, shape = _coo_entries(self._get(name), name)
        edge_index = torch.stack([columns, rows] if name == "adj_t" else [rows, columns])
        weights = None if self.keys.weight is None else values
        return edge_index, weights, max(shape)

    def _num_nodes(self, edge_index: Tensor) -> int:
        """Takes the first that exists: the row count of `x`, the stored `num_nodes`, or the largest index plus 1."""
        feature_shape = np.shape(self._get("x"))  # () if there is no x
        if feature_shape and 0 not in feature_shape:
            return feature_shape[0]
        implied_num_nodes = int(edge_index.max()) + 1 if edge_index.numel() else 0
        num_nodes = int(self._get("num_nodes") or implied_num_nodes)
        return max(num_nodes, 0)  # it is negative if all node indices are, which `Graph.build` reports

    def _weight_name(self, num_edges: int, schema: Schema | None) -> str | None:
        """Returns the first of edge_weight, weight and edge_attr that holds the edges' weights, or None."""
        for name in _WEIGHT_NAMES:
            # `weight` may be a node attribute, and `edge_attr` may have several columns.
            is_scalar_per_edge = getattr(self._get(name), "shape", None) in ((num_edges,), (num_edges, 1))
            if name in ("weight", "edge_attr") and not is_scalar_per_edge:
                continue
            # Signed values, such as ratings, are read as an edge attribute instead.
            weights = self._tensor(name)
            if weights is None or are_signed_ratings(name, weights.float().numpy(), schema):
                continue
            # An edge_attr with zeros is probably an edge type. Read as weights, it would drop those edges.
            if name == "edge_attr" and not (weights.isfinite() & (weights > 0)).all():
                continue
            return name
        return None

    def edge_attributes(self, schema: Schema | None = None) -> dict[str, np.ndarray]:
        """The attributes that have an entry for each stored edge, other than its endpoints and its weight."""
        edge_index = self._tensor("edge_index")
        if edge_index is None or not edge_index.numel():
            return {}
        num_edges = edge_index.shape[-1]
        attributes = {}
        for name in self._edge_attribute_names(num_edges, schema):
            values = _plain_array(self._get(name))
            if values is not None and values.shape[:1] == (num_edges,):
                attributes[name] = values
        return attributes

    def _edge_attribute_names(self, num_edges: int, schema: Schema | None) -> list[str]:
        is_pyg_data = hasattr(type(self.stored), "is_edge_attr")
        names = set(self.stored.edge_attrs()) if is_pyg_data else {"edge_attr", "edge_type", "edge_time", "edge_weight"}
        if self.keys.time is not None:
            names.add(str(self.keys.time))
        if self.keys.weight is None:
            names -= {"edge_weight", "weight"}
        else:
            with suppress_logs(logging.WARNING):  # `edges` has already logged which attribute holds the weights
                names -= {self._weight_name(num_edges, schema)}
        return [name for name in sorted(names) if not _NON_EDGE_FEATURE.fullmatch(name)]

    def edge_columns(self, edge_index: Tensor, labels: Labels, schema: Schema | None) -> EdgeColumns:
        """Reads the edge attributes as the columns of an edge table are read."""
        attributes = self.edge_attributes(schema) if self.keys.edge_features or self.keys.time is not None else {}
        model_needs_columns = schema is not None and schema.get("edge_columns")
        if not attributes and self.keys.time is None and not model_needs_columns:
            return EdgeColumns()
        from gasser.reading.edge_columns import read_edge_columns, table_of_attributes  # imports pandas

        table = table_of_attributes(self.name, attributes)
        names = [] if table is None else list(table.columns)
        return read_edge_columns(table, names, edge_index.numpy(), labels, self.keys, schema)

    def _features(self) -> Matrix | None:
        stored = self._get("x")
        if isinstance(stored, SparseMatrix):
            return stored
        if scipy.sparse.issparse(stored) or (isinstance(stored, Tensor) and stored.layout != torch.strided):
            return SparseMatrix.from_entries(*_coo_entries(stored, "x"))
        features = self._tensor("x")
        if features is None or not features.numel():
            return None
        features = features if features.dim() > 1 else features.reshape(-1, 1)
        if features.dim() == 2 and features.dtype in (torch.float64, torch.int64):
            has_offset = features.amin(0).abs() > _LARGE_OFFSET
            for column in has_offset.nonzero().flatten().tolist():
                check_float32_precision(features[:, column], f"x[{column}]")
        return features

    def node_attributes(self) -> dict[str, list[Any]]:
        """Returns the per-node attributes of a `Data` that has no `x`, or {} if it has none other than `y`."""
        if not hasattr(type(self.stored), "is_node_attr") or self._get("x") is not None:
            return {}
        names = [name for name in self.stored.to_dict() if not _NON_NODE_FEATURE.fullmatch(name)]
        attributes = {}
        for name in sorted(names):
            values = self._get(name)
            if isinstance(values, list | Tensor | np.ndarray) and self.stored.is_node_attr(name):
                attributes[name] = values if isinstance(values, list) else values.tolist()
        return attributes if attributes.keys() - {"y"} else {}

    def node_ids(self, num_nodes: int) -> tuple[str, ...] | None:
        ids = self._get("node_ids")
        if not isinstance(ids, tuple | list | np.ndarray | Tensor) or len(ids) != num_nodes:
            return None
        return tuple(map(str, ids if isinstance(ids, tuple | list) else ids.tolist()))

    def labels(self, num_nodes: int) -> Labels:
        name = self._label_name()
        y, class_names = self._label_values(name)
        if y is None:
            return Labels()
        if self.keys.unlabelled is None:  # the user has not said which values mean "no label"
            labels = from_numbers(y, num_nodes, class_names)
            if class_names:
                check_no_missing_label_codes(labels.class_names or (), name)
            return labels
        for word in self.keys.unlabelled:
            with suppress(ValueError):  # skips a word that is neither a class name nor a number
                value = class_names.index(word) if class_names and word in class_names else float(word)
                y = y.double().masked_fill(y == value, torch.nan)
        keep_negative = len(self.keys.unlabelled) == 0  # dataset.unlabelled=[] makes even -1 a class
        return from_numbers(y, num_nodes, class_names, keep_negative)

    def _label_name(self) -> str:
        """Returns `dataset.label` if the data has that attribute, and otherwise "y".

        If `dataset.label` was left at its default and the data has both attributes, "y" wins.
        """
        is_default = self.keys.label == Keys.label
        if self.keys.label is None or (is_default and self._get("y") is not None):
            return "y"
        name = str(self.keys.label)
        return "y" if self._get(name) is None else name

    def _label_values(self, name: str) -> tuple[Tensor | None, tuple[str, ...] | None]:
        """Returns the labels as numbers, and any class names. Text becomes indices into the names, with -1 for ""."""
        stored = self._get(name)
        if isinstance(stored, list | np.ndarray) and np.asarray(stored).dtype.kind in "US":
            texts = np.asarray(stored).astype(str)
            distinct_texts, codes = np.unique(texts, return_inverse=True)
            return torch.from_numpy(np.where(texts == "", -1, codes)), tuple(distinct_texts.tolist())
        class_names = self._get("class_names")
        return self._tensor(name), class_names if isinstance(class_names, tuple) else None

    def splits(self, num_nodes: int) -> tuple[Split, ...]:
        """Reads the splits. Each of train, val and test may be absent, shared by all splits, or given per split."""
        train = self._split_nodes("train", num_nodes)
        val = self._split_nodes("val", num_nodes) or self._split_nodes("valid", num_nodes)
        test = self._split_nodes("test", num_nodes)
        if not any(len(nodes) for nodes in train + val + test):
            return ()
        no_nodes = torch.zeros(0, dtype=torch.long)
        subsets = [subset or [no_nodes] for subset in (train, val, test)]
        num_splits = max(map(len, subsets))
        if any(len(subset) not in (1, num_splits) for subset in subsets):
            raise GasserError("The train, val and test masks hold different numbers of splits: give one or all.")
        train, val, test = (_repeat_if_shared(subset, num_splits) for subset in subsets)
        return tuple(map(Split, train, val, test))

    def _split_nodes(self, name: str, num_nodes: int) -> list[Tensor]:
        """Returns the node indices of the subset `name`, such as "train", in each stored split."""
        masks = self._tensor(f"{name}_mask")
        if masks is not None:
            if masks.dim() == 2 and len(masks) != num_nodes:  # stored as (num_splits, num_nodes)
                masks = masks.T
            if masks.dim() not in (1, 2) or len(masks) != num_nodes:
                shape = tuple(masks.shape)
                raise GasserError(f"{name}_mask has shape {shape}: give a row for each of the {num_nodes} nodes.")
            mask_per_split = masks.reshape(num_nodes, -1).T  # (num_splits, num_nodes)
            return [mask.nonzero().squeeze(1) for mask in mask_per_split]
        for key in (f"{name}_idx", f"{name}_index"):
            nodes = self._tensor(key)
            if nodes is not None:
                if ((nodes < 0) | (nodes >= num_nodes)).any():
                    raise GasserError(f"{key} names a node that does not exist: the nodes are 0 to {num_nodes - 1}.")
                return [nodes.long().unique()]
        return []


def _repeat_if_shared(nodes_per_split: list[Tensor], num_splits: int) -> list[Tensor]:
    return nodes_per_split * num_splits if len(nodes_per_split) == 1 else nodes_per_split


def _plain_array(values: Any) -> np.ndarray | None:
    """Returns the values as a NumPy array, or None unless they are a rectangular array of numbers, booleans or text."""
    if isinstance(values, Tensor) and values.layout == torch.strided:
        values = values.detach().cpu()
        if values.dtype in (torch.float16, torch.bfloat16):
            values = values.float()
        values = values.numpy()
    if not isinstance(values, list | np.ndarray):
        return None
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return array if array.dtype.kind in "biufU" and array.size else None


def _coo_entries(matrix: Any, name: str) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
    """Returns the row indices, column indices, values and shape of a torch, torch_sparse, SciPy or NumPy matrix."""
    try:
        if hasattr(matrix, "to_torch_sparse_coo_tensor"):
            matrix = matrix.to_torch_sparse_coo_tensor()
        if isinstance(matrix, Tensor):
            stored = matrix.detach().cpu().to_sparse_coo().coalesce()
            rows, columns = stored.indices()
            values = stored.values().float()
        else:
            stored = scipy.sparse.coo_array(matrix, copy=True)
            stored.sum_duplicates()
            rows, columns = torch.from_numpy(np.stack([stored.row, stored.col], dtype=np.int64))
            values = torch.from_numpy(stored.data.astype(np.float32, casting="same_kind"))
        height, width = stored.shape
    except (TypeError, ValueError, RuntimeError, IndexError) as error:
        raise GasserError(f"The data's {name} is not a matrix of real numbers: make it a tensor.") from error
    limits.check_shape(height)
    return rows, columns, values, (height, width)
