"""Reads a graph from an .npz or a .pt file, without running any code that the file contains."""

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
    """Returns a dict of arrays with the keys of a PyG `Data`, or the file's only sparse matrix or array."""
    if not zipfile.is_zipfile(path):
        # This is an .npy file. Memory-mapping fails before any allocation if its header overstates the size.
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    with np.load(path, allow_pickle=False) as archive:
        if "edges" in archive:  # the layout of heterophilous-graphs
            return _read_heterophilous(archive)
        if "adj_indptr" in archive or "adj_matrix.indptr" in archive:  # the layout of gnn-benchmark
            features = archive["attr_matrix"] if "attr_matrix" in archive else _read_csr(archive, "attr")
            names = {"node_ids": _read_names(archive, "node_names"), "class_names": _read_names(archive, "class_names")}
            return {"adj": _read_csr(archive, "adj"), "x": features, "y": archive.get("labels"), **names}
        if "edge_index" in archive:
            names = {key: _read_names(archive, key) for key in ("node_ids", "class_names")}
            return {key: archive[key] for key in archive if _DATA_KEYS.fullmatch(key)} | names
        if "format" in archive and "shape" in archive:
            return _check_sparse(scipy.sparse.load_npz(path))
        array_names = ", ".join(list(archive)[:8])
    raise GasserError(
        f"{path} holds {array_names or 'nothing'}. Save it with scipy.sparse.save_npz, or as numpy.savez(path, "
        "edge_index=..., x=..., y=...), or in the layout of gnn-benchmark or of heterophilous-graphs."
    )


def matrix_or_edges(array: np.ndarray, name: str) -> Any:
    """Interprets a square array as an adjacency matrix, and a (2, m) or (m, 2) array as an `edge_index`."""
    is_numeric = array.dtype.kind in "biuf"  # bool, int, unsigned or float
    if array.ndim == 2 and is_numeric:
        is_square = array.shape[0] == array.shape[1]
        if is_square and len(array) != 2:  # a 2 x 2 array is read as two edges
            return scipy.sparse.coo_array(array.astype(np.float32))
        if 2 in array.shape:
            return {"edge_index": array if len(array) == 2 else array.T}
    raise GasserError(
        f"{name} is a {array.dtype} array of shape {array.shape}: give a square one, or two rows of nodes."
    )


def _check_sparse(matrix: Any) -> Any:
    """Validates a sparse matrix's indices and returns it. SciPy would crash on damaged ones."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _read_heterophilous(archive: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Reads the layout of heterophilous-graphs, which stores each undirected edge once."""
    edges = archive["edges"].T if archive["edges"].shape[-1] == 2 else archive["edges"]
    labels = archive.get("node_labels")
    arrays = {"x": archive.get("node_features"), "y": labels, "num_nodes": None if labels is None else len(labels)}
    # The file's `train_masks`, (splits, n), becomes `train_mask`, (n, splits). The same goes for val and test.
    arrays |= {key.removesuffix("s"): archive[key].T for key in archive if key.endswith("_masks")}
    return arrays | {"edge_index": np.concatenate([edges, edges[::-1]], axis=1)}


def _read_csr(archive: Mapping[str, np.ndarray], name: str) -> Any:
    """Rebuilds a CSR matrix from arrays such as `adj_indptr` or `adj_matrix.indptr`. None if they are absent."""
    for prefix in (f"{name}_", f"{name}_matrix."):
        if f"{prefix}indptr" in archive:
            arrays = tuple(archive[prefix + suffix] for suffix in ("data", "indices", "indptr"))
            return _check_sparse(scipy.sparse.csr_array(arrays, shape=tuple(archive[f"{prefix}shape"])))
    return None


def _read_names(archive: Mapping[str, np.ndarray], key: str) -> tuple[str, ...] | None:
    try:
        return tuple(archive[key].astype(str).tolist()) if key in archive else None
    except ValueError:
        log.info("Left out %s, which is stored as a pickle.", key)
        return None


def allow_pyg_classes() -> AbstractContextManager[None]:
    """A context in which `torch.load(weights_only=True)` also accepts PyG's `Data` and `HeteroData`."""
    from torch_geometric.data import Data, HeteroData
    from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
    from torch_geometric.data.storage import BaseStorage, EdgeStorage, GlobalStorage, NodeStorage

    # On exit, `safe_globals` disallows every class that it was given, so pass none that is already allowed.
    already_allowed = torch.serialization.get_safe_globals()
    classes: list[Any] = [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]
    classes += [HeteroData, BaseStorage, NodeStorage, EdgeStorage]
    return torch.serialization.safe_globals([cls for cls in classes if cls not in already_allowed])


def read_pt(path: Path) -> Any:
    try:
        with allow_pyg_classes():
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        raise GasserError(
            f"{path} is damaged, or holds more than tensors and a Data, which is all that is safe to load. "
            "Save it as torch.save({'edge_index': ..., 'x': ..., 'y': ...}, path)."
        ) from error
    if _is_wrapped_graph(stored):
        stored = stored[0]
    return {"edge_index": stored} if isinstance(stored, torch.Tensor) else stored


def _is_wrapped_graph(stored: Any) -> bool:
    """Whether this is a list of one graph, or the (data, slices=None, ...) that a PyG dataset of one graph stores."""
    if not isinstance(stored, list | tuple) or not stored:
        return False
    return len(stored) == 1 or stored[1] is None
