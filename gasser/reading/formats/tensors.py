"""A graph from an .npz or a .pt file. No code in either is ever run."""

import logging
import pickle
import re
import zipfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import torch

from gasser.errors import GasserError

log = logging.getLogger(__name__)

_DATA_KEYS = re.compile(
    r"x|y|edge_(index|weight|attr|type|time)|weight|num_nodes|(train|val|valid|test)_(mask|idx|index)"
)


def read_npz(path: Path) -> Any:
    """Arrays under the names that a `Data` has, or the one matrix or array that the file holds."""
    if not zipfile.is_zipfile(path):
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))  # mapped: its header may claim any size
    with np.load(path, allow_pickle=False) as stored:
        if "edges" in stored:
            return _heterophilous_graphs(stored)
        if "adj_indptr" in stored or "adj_matrix.indptr" in stored:  # the layout of gnn-benchmark
            features = stored["attr_matrix"] if "attr_matrix" in stored else _csr(stored, "attr")
            names = {"node_ids": _names(stored, "node_names"), "class_names": _names(stored, "class_names")}
            return {"adj": _csr(stored, "adj"), "x": features, "y": stored.get("labels")} | names
        if "edge_index" in stored:
            names = {key: _names(stored, key) for key in ("node_ids", "class_names")}
            return {key: stored[key] for key in stored if _DATA_KEYS.fullmatch(key)} | names
        if "format" in stored and "shape" in stored:
            return _checked(scipy.sparse.load_npz(path))
        found = ", ".join(list(stored)[:8])
    raise GasserError(
        f"{path} holds {found or 'nothing'}. Save it with scipy.sparse.save_npz, or as numpy.savez(path, "
        "edge_index=..., x=..., y=...), or in the layout of gnn-benchmark or of heterophilous-graphs."
    )


def matrix_or_edges(array: np.ndarray, name: str) -> Any:
    """A square array is an adjacency matrix, and one with two rows or two columns holds edges."""
    if array.ndim == 2 and array.dtype.kind in "biuf":
        if array.shape[0] == array.shape[1] != 2:
            return scipy.sparse.coo_array(array.astype(np.float32))
        if 2 in array.shape:
            return {"edge_index": array if len(array) == 2 else array.T}
    raise GasserError(
        f"{name} is a {array.dtype} array of shape {array.shape}: give a square one, or two rows of nodes."
    )


def _checked(matrix: Any) -> Any:
    """Checks a sparse matrix's indices, since SciPy would crash on damaged ones."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _heterophilous_graphs(stored: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Reads the layout of heterophilous-graphs, which stores each undirected edge once."""
    edges = stored["edges"].T if stored["edges"].shape[-1] == 2 else stored["edges"]
    labels = stored.get("node_labels")
    arrays = {"x": stored.get("node_features"), "y": labels, "num_nodes": None if labels is None else len(labels)}
    arrays |= {key.removesuffix("s"): stored[key].T for key in stored if key.endswith("_masks")}
    return arrays | {"edge_index": np.concatenate([edges, edges[::-1]], axis=1)}


def _csr(stored: Mapping[str, np.ndarray], name: str) -> Any:
    for prefix in (f"{name}_", f"{name}_matrix."):
        if f"{prefix}indptr" in stored:
            arrays = tuple(stored[prefix + part] for part in ("data", "indices", "indptr"))
            return _checked(scipy.sparse.csr_array(arrays, shape=tuple(stored[f"{prefix}shape"])))
    return None


def _names(stored: Mapping[str, np.ndarray], key: str) -> tuple[str, ...] | None:
    try:
        return tuple(stored[key].astype(str).tolist()) if key in stored else None
    except ValueError:
        log.info("Left out %s, which is stored as a pickle.", key)
        return None


def data_is_safe() -> AbstractContextManager[None]:
    """Lets torch's restricted loader open a `Data` or a `HeteroData`, beside tensors."""
    from torch_geometric.data import Data, HeteroData
    from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
    from torch_geometric.data.storage import BaseStorage, EdgeStorage, GlobalStorage, NodeStorage

    # Leaving the context forbids these again, so it must not get those that were allowed before.
    allowed = torch.serialization.get_safe_globals()
    classes: list[Any] = [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]
    classes += [HeteroData, BaseStorage, NodeStorage, EdgeStorage]
    return torch.serialization.safe_globals([kind for kind in classes if kind not in allowed])


def read_pt(path: Path) -> Any:
    try:
        with data_is_safe():
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        raise GasserError(
            f"{path} is damaged, or holds more than tensors and a Data, which is all that is safe to load. "
            "Save it as torch.save({'edge_index': ..., 'x': ..., 'y': ...}, path)."
        ) from error
    # A list of one graph, or the (data, slices, ...) that a PyTorch Geometric dataset stores for one.
    if isinstance(stored, list | tuple) and stored and (len(stored) == 1 or stored[1] is None):
        stored = stored[0]
    return {"edge_index": stored} if isinstance(stored, torch.Tensor) else stored
