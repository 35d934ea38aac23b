"""From PyTorch Geometric's `Data`, or anything with its attributes, to a `Graph`."""

from typing import Any

from torch import Tensor

from gasser.graph import Graph, Split


def graph_from_data(data: Any) -> Graph:
    masks = [getattr(data, f"{part}_mask", None) for part in ("train", "val", "test")]
    splits = () if masks[0] is None else splits_from_masks(*masks)
    weights = getattr(data, "edge_weight", None)
    return Graph.build(data.x, data.edge_index, weights, labels=getattr(data, "y", None), splits=splits)


def splits_from_masks(*masks: Tensor) -> tuple[Split, ...]:
    """Each mask is (n,) or (n, splits)."""
    columns = [mask.reshape(len(mask), -1).T for mask in masks]
    return tuple(
        Split(*(mask.nonzero().squeeze(1) for mask in three)) for three in zip(*columns, strict=True)
    )
