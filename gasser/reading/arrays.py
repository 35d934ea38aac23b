"""The edges, features and splits of a `Data`, under each of the names and types that they come in."""

import logging
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gasser.errors import GasserError
from gasser.graph import Split
from gasser.reading import limits
from gasser.support.sparse import Matrix, SparseMatrix

log = logging.getLogger(__name__)

_PART_NAMES = {"train": ["train"], "val": ["val", "valid"], "test": ["test"]}


def tensor_of(data: Any, name: str) -> Tensor | None:
    if (value := getattr(data, name, None)) is None:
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


def edges_of(data: Any, weighted: bool) -> tuple[Tensor, Tensor | None, int]:
    """The edges, their weights, and the number of nodes if the features do not tell it."""
    if (edges := tensor_of(data, "edge_index")) is None:
        for name in ("adj_t", "adj"):
            if (matrix := getattr(data, name, None)) is not None:
                rows, columns, values, shape = _entries(matrix, name)
                edges = torch.stack([columns, rows] if name == "adj_t" else [rows, columns])
                return edges, values if weighted else None, max(shape)
        raise GasserError(
            f"This {type(data).__name__} has no edge_index or adj_t: give one graph with one kind of node and edge, "
            "as PyG data, a networkx graph, a SciPy matrix or a DataFrame of edges."
        )
    if edges.is_floating_point() and edges.numel():
        raise GasserError("edge_index holds fractions: give whole node numbers.")
    featured = getattr(data, "x", None) is not None and np.prod(np.shape(data.x)) > 0
    size = 0 if featured else getattr(data, "num_nodes", None) or (int(edges.max()) + 1 if edges.numel() else 0)
    return edges, _weights(data, edges.numel() // 2) if weighted else None, max(int(size), 0)


def _weights(data: Any, count: int) -> Tensor | None:
    if (weights := tensor_of(data, "edge_weight")) is not None:
        return weights.flatten()
    for name in ("weight", "edge_attr"):
        if not isinstance(getattr(data, name, None), Tensor | np.ndarray):
            continue
        if (values := tensor_of(data, name)) is None or values.shape[:1] != (count,):
            continue
        # An edge_attr with zeros is likelier a type than a weight, and those edges would be lost.
        if values.numel() == count and bool(
            (values.isfinite() & (values >= 0 if name == "weight" else values > 0)).all()
        ):
            log.info("The data's %s is read as the edges' weights.", name)
            return values.flatten()
        if name == "weight":
            raise GasserError(
                "The data's weight is not one number from 0 up for each edge: fix it, delete it, or set "
                "dataset.weight=null."
            )
        log.info("The data's edge_attr is left out: it is not one weight above 0 for each edge.")
    return None


def _entries(matrix: Any, name: str) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
    """Of a matrix from torch, torch_sparse, SciPy or NumPy."""
    try:
        if hasattr(matrix, "to_torch_sparse_coo_tensor"):
            matrix = matrix.to_torch_sparse_coo_tensor()
        if isinstance(matrix, Tensor):
            stored = matrix.detach().cpu().to_sparse_coo().coalesce()
            (rows, columns), values = stored.indices(), stored.values().float()
        else:
            limits.check_shape(np.shape(matrix)[0])
            (stored := scipy.sparse.coo_array(matrix, copy=True)).sum_duplicates()
            rows, columns = (torch.from_numpy(each.astype(np.int64)) for each in (stored.row, stored.col))
            values = torch.from_numpy(stored.data.astype(np.float32, casting="same_kind"))
        height, width = stored.shape
    except GasserError:
        raise
    except (TypeError, ValueError, RuntimeError, IndexError) as error:
        raise GasserError(f"The data's {name} is not a matrix of real numbers: make it a tensor.") from error
    return rows, columns, values, (height, width)


def features_of(data: Any) -> Matrix | None:
    stored = getattr(data, "x", None)
    if isinstance(stored, SparseMatrix):
        return stored
    if scipy.sparse.issparse(stored) or (isinstance(stored, Tensor) and stored.layout != torch.strided):
        return SparseMatrix.from_entries(*_entries(stored, "x"))
    features = tensor_of(data, "x")
    if features is None or not features.numel():
        return None
    return features if features.dim() > 1 else features.reshape(-1, 1)


def splits_of(data: Any, n: int) -> tuple[Split, ...]:
    """A part may be given once or for each split, as masks or as indexes. One that is not given is empty."""
    parts = {part: _part(data, names, n) for part, names in _PART_NAMES.items()}
    if not any(len(nodes) for splits in parts.values() for nodes in splits):
        return ()
    parts = {part: splits or [torch.zeros(0, dtype=torch.long)] for part, splits in parts.items()}
    count = max(map(len, parts.values()))
    if any(len(nodes) not in (1, count) for nodes in parts.values()):
        raise GasserError("The train, val and test masks hold different numbers of splits: give one or all.")
    return tuple(Split(*(nodes[index % len(nodes)] for nodes in parts.values())) for index in range(count))


def _part(data: Any, names: list[str], n: int) -> list[Tensor]:
    for name in names:
        if (masks := tensor_of(data, f"{name}_mask")) is not None:
            masks = masks.T if masks.dim() == 2 and len(masks) != n else masks
            if masks.dim() not in (1, 2) or len(masks) != n:
                raise GasserError(f"{name}_mask has shape {tuple(masks.shape)}: give a row for each of the {n} nodes.")
            return [mask.nonzero().squeeze(1) for mask in masks.reshape(n, -1).T]
        for key in (f"{name}_idx", f"{name}_index"):
            if (nodes := tensor_of(data, key)) is not None:
                if bool(((nodes < 0) | (nodes >= n)).any()):
                    raise GasserError(f"{key} names a node that does not exist: the nodes are 0 to {n - 1}.")
                return [nodes.long().unique()]
    return []
