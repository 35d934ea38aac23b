"""A graph as arrays under PyTorch Geometric's names, in each of the types that they come in."""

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
from torch.nn.functional import normalize, one_hot

from gasser.errors import GasserError
from gasser.graph import UNLABELLED, Graph, Split
from gasser.reading import limits
from gasser.reading.build import (
    EdgeColumns,
    Nodes,
    Schema,
    build_graph,
    is_signed,
    log_graph,
    named_errors,
    with_edge_rows,
)
from gasser.reading.keys import Keys, listed
from gasser.reading.labels import Labels, check_all_real, check_digits, from_numbers
from gasser.support.logs import hushed
from gasser.support.sparse import Matrix, SparseMatrix, take_rows

log = logging.getLogger(__name__)

_COMPARED_CELLS = 10_000_000
_COMPARED_CLASSES = 100
_NO_EDGE_ATTRIBUTE = re.compile(r".*_(mask|idx|index)|.*edge_label.*|e_id|x|y")
_NO_NODE_ATTRIBUTE = re.compile(r"(_|edge_).*|.*_(mask|idx|index)|weight|adj(_t)?|node_ids|class_names|batch|n_id|pos")


@dataclass(frozen=True, eq=False)
class Arrays:
    stored: Any  # a `Data`, or a dictionary with the same names
    keys: Keys = field(default_factory=Keys)
    name: str = "The graph"
    verbose: bool = False  # logs what was merged or left out

    def graph(self, schema: Schema | None = None) -> Graph:
        """`schema` is that of a trained model that the graph is for."""
        with named_errors(self.name):
            edge_index, weights, n = self.edges(schema)
            nodes, n = self.nodes(n)
            graph = build_graph(nodes, n, edge_index, weights, self.keys, schema)
        columns = self.edge_columns(edge_index, nodes.labels, schema)
        graph = with_edge_rows(graph, edge_index, weights, columns, self.keys, schema)
        if self.verbose:
            log_graph(graph, edge_index, weights, is_first=schema is None)
        return graph

    def nodes(self, n: int) -> tuple[Nodes, int]:
        """The nodes and their number, which is `n` unless the features have another number of rows."""
        features = self._features()
        if features is not None:
            n = features.shape[0]
        limits.check_shape(n)
        labels = Labels() if self.keys.label is None else self.labels(n)
        if labels and features is not None and len(features.shape) == 2 and not self.keys.keep:
            check_no_copy(features, labels)
        return Nodes(features, labels, self.splits(n) if labels else (), self.node_ids(n)), n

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
        """The edges, their weights, and the number of nodes if the features do not tell it."""
        weighted = self.keys.weight is not None
        edge_index = self._tensor("edge_index")
        if edge_index is None:
            name = "adj" if self._get("adj_t") is None else "adj_t"
            if self._get(name) is None:
                raise GasserError(
                    f"This {type(self.stored).__name__} has no edge_index or adj_t: give one graph as PyG data, a "
                    "networkx graph, a SciPy matrix or a DataFrame of edges."
                )
            rows, columns, values, shape = _entries(self._get(name), name)
            edge_index = torch.stack([columns, rows] if name == "adj_t" else [rows, columns])
            return edge_index, values if weighted else None, max(shape)
        if edge_index.is_floating_point() and edge_index.numel():
            raise GasserError("edge_index holds fractions: give whole node numbers.")
        n = 0
        if self._get("x") is None or 0 in np.shape(self._get("x")):
            n = self._get("num_nodes") or (int(edge_index.max()) + 1 if edge_index.numel() else 0)
        weight = self._weight_name(edge_index.numel() // 2, schema) if weighted else None
        weights = None if weight is None else self._tensor(weight)
        if weights is not None:
            log.info("The data's %s is read as the edges' weights.", weight)
        return edge_index, None if weights is None else weights.flatten(), max(int(n), 0)

    def _weight_name(self, count: int, schema: Schema | None) -> str | None:
        """The name of the attribute that holds the weights of the `count` edges, if one does."""
        for name in ("edge_weight", "weight", "edge_attr"):
            if name != "edge_weight" and getattr(self._get(name), "shape", None) not in ((count,), (count, 1)):
                continue
            weights = self._tensor(name)
            if weights is None or is_signed(name, weights.float().numpy(), schema):
                continue
            # An edge_attr with zeros is likelier a type than a weight, and those edges would be lost.
            if name != "edge_attr" or (weights.isfinite() & (weights > 0)).all():
                return name
        return None

    def edge_attributes(self, schema: Schema | None = None) -> dict[str, np.ndarray]:
        """The attributes that have an entry for each stored edge, other than its ends and its weight."""
        edge_index = self._tensor("edge_index")
        if edge_index is None or not edge_index.numel():
            return {}
        count = edge_index.shape[-1]
        is_data = hasattr(type(self.stored), "is_edge_attr")
        names = self.stored.edge_attrs() if is_data else ["edge_attr", "edge_type", "edge_time", "edge_weight"]
        with hushed(logging.WARNING):  # `edges` has logged what the weights are
            unread = {"edge_weight", "weight"} if self.keys.weight is None else {self._weight_name(count, schema)}
        attributes = {}
        for name in sorted({*names, str(self.keys.time)} - unread):
            values = None if _NO_EDGE_ATTRIBUTE.fullmatch(name) else _plain_array(self._get(name))
            if values is not None and values.shape[:1] == (count,):
                attributes[name] = values
        return attributes

    def edge_columns(self, edge_index: Tensor, labels: Labels, schema: Schema | None) -> EdgeColumns:
        attributes = self.edge_attributes(schema) if self.keys.edge_features or self.keys.time is not None else {}
        if not attributes and self.keys.time is None and not (schema or {}).get("edge_columns"):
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
            return SparseMatrix.from_entries(*_entries(stored, "x"))
        features = self._tensor("x")
        if features is None or not features.numel():
            return None
        features = features if features.dim() > 1 else features.reshape(-1, 1)
        if features.dim() == 2 and features.dtype in (torch.float64, torch.int64):
            has_offset = features.amin(0).abs() > 1000
            for column in has_offset.nonzero().flatten().tolist():
                check_digits(features[:, column], f"x[{column}]")
        return features

    def node_attributes(self) -> dict[str, list[Any]]:
        """The attributes with an entry for each node, of a `Data` that has no `x` and has more than `y`."""
        if not hasattr(type(self.stored), "is_node_attr") or self._get("x") is not None:
            return {}
        names = [name for name in self.stored.to_dict() if not _NO_NODE_ATTRIBUTE.fullmatch(name)]
        attributes = {}
        for name in sorted(names):
            values = self._get(name)
            if isinstance(values, list | Tensor | np.ndarray) and self.stored.is_node_attr(name):
                attributes[name] = values if isinstance(values, list) else values.tolist()
        return attributes if attributes.keys() - {"y"} else {}

    def node_ids(self, n: int) -> tuple[str, ...] | None:
        ids = self._get("node_ids")
        if not isinstance(ids, tuple | list | np.ndarray | Tensor) or len(ids) != n:
            return None
        return tuple(map(str, ids if isinstance(ids, tuple | list) else ids.tolist()))

    def labels(self, n: int) -> Labels:
        name = str(self.keys.label)
        if self._get(name) is None or (name == "label" and self._get("y") is not None):
            name = "y"
        stored = self._get(name)
        names = self._get("class_names")
        names = names if isinstance(names, tuple) else None
        if isinstance(stored, list | np.ndarray) and np.asarray(stored).dtype.kind in "US":
            words = np.asarray(stored).astype(str)
            different, codes = np.unique(words, return_inverse=True)
            y: Tensor | None = torch.from_numpy(np.where(words == "", -1, codes))
            names = tuple(different.tolist())
        else:
            y = self._tensor(name)
        if y is None:
            return Labels()
        unlabelled = self.keys.unlabelled
        for word in unlabelled or ():
            with suppress(ValueError):  # a word that is neither a class nor a number
                value = names.index(word) if names and word in names else float(word)
                y = y.double().masked_fill(y == value, torch.nan)
        labels = from_numbers(y, n, names, all_real=unlabelled == ())
        if names and unlabelled is None:
            check_all_real(labels.class_names or (), name)
        return labels

    def splits(self, n: int) -> tuple[Split, ...]:
        """Train, val and test may each be given once or for every split, as masks or indexes, or not at all."""
        parts = [self._part("train", n), self._part("val", n) or self._part("valid", n), self._part("test", n)]
        if not any(len(nodes) for part in parts for nodes in part):
            return ()
        parts = [part or [torch.zeros(0, dtype=torch.long)] for part in parts]
        count = max(map(len, parts))
        if any(len(part) not in (1, count) for part in parts):
            raise GasserError("The train, val and test masks hold different numbers of splits: give one or all.")
        trains, vals, tests = (part if len(part) == count else part * count for part in parts)
        return tuple(map(Split, trains, vals, tests))

    def _part(self, name: str, n: int) -> list[Tensor]:
        """The nodes of train, val or test, in each split that is stored."""
        masks = self._tensor(f"{name}_mask")
        if masks is not None:
            masks = masks.T if masks.dim() == 2 and len(masks) != n else masks
            if masks.dim() not in (1, 2) or len(masks) != n:
                raise GasserError(f"{name}_mask has shape {tuple(masks.shape)}: give a row for each of the {n} nodes.")
            return [mask.nonzero().squeeze(1) for mask in masks.reshape(n, -1).T]
        for key in (f"{name}_idx", f"{name}_index"):
            nodes = self._tensor(key)
            if nodes is not None:
                if ((nodes < 0) | (nodes >= n)).any():
                    raise GasserError(f"{key} names a node that does not exist: the nodes are 0 to {n - 1}.")
                return [nodes.long().unique()]
        return []


def check_no_copy(features: Matrix, labels: Labels) -> None:
    """Stops at a column of an array that only repeats the label, unless all do: nobody does that by mistake."""
    known = labels.labels != UNLABELLED if labels.targets is None else ~labels.targets.isnan().any(1)
    nodes = torch.as_tensor(known).nonzero().squeeze(1)
    cells = len(nodes) * (features.shape[1] + _COMPARED_CLASSES)
    nodes = nodes[:: 1 + cells // _COMPARED_CELLS]
    rows = take_rows(features, nodes).to_dense().float()
    labels = labels.only(nodes.numpy())
    answers = [] if labels.targets is None else [labels.targets]
    if labels.labels is not None:
        answers.append(one_hot(labels.labels.clamp(0, _COMPARED_CLASSES), _COMPARED_CLASSES + 1).float())
    # One product finds the few columns that follow the labels closely. Those are then judged as a table's are.
    columns, truths = (normalize(values - values.mean(0), dim=0) for values in (rows, torch.cat(answers, 1)))
    squared_correlations = (columns.T @ truths).square().sum(1)
    suspects = (squared_correlations > 0.5).nonzero().flatten().tolist()
    if not suspects:
        return
    from gasser.reading.columns.leaks import copies_among  # imports pandas
    from gasser.reading.edge_columns import table_of_attributes

    table = table_of_attributes("x", {f"x[{place}]": rows[:, place].numpy() for place in suspects})
    copies = [] if table is None else copies_among(table, list(table.columns), labels)
    varying_columns = (rows != rows[0]).any(0).sum()
    if 0 < len(copies) < varying_columns:
        raise GasserError(
            f"{listed(copies)} only repeats the label, so any score is perfect. Remove it, or if it is a true "
            "feature, set 'dataset.keep=[x]', or keep=\"x\" in gasser.read."
        )


def _plain_array(values: Any) -> np.ndarray | None:
    """The values as a NumPy array. None unless they are numbers, booleans or text, and as many in each row."""
    if isinstance(values, Tensor) and values.layout == torch.strided:
        values = values.detach().cpu()
        values = (values.float() if values.dtype in (torch.float16, torch.bfloat16) else values).numpy()
    if not isinstance(values, list | np.ndarray):
        return None
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return array if array.dtype.kind in "biufU" and array.size else None


def _entries(matrix: Any, name: str) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
    """The rows, columns, values and shape of a matrix from torch, torch_sparse, SciPy or NumPy."""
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
