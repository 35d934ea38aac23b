"""Finds edge weights, and columns of a feature matrix, that copy the label."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.reading.keys import listed
from gasser.reading.labels import Labels
from gasser.support.sparse import Matrix, take_rows

_MAX_LEAK_CHECK_CELLS = 10_000_000  # it samples nodes, so that their features and one-hot labels fit in this many cells
_MAX_LEAK_CHECK_CLASSES = 100  # class ids from this one up share a single one-hot column
_MIN_SUSPECT_R_SQUARED = 0.5  # a feature is suspect if its squared correlations with the label columns sum to more


def check_no_label_copy(features: Matrix, labels: Labels) -> None:
    """Raises if some feature columns copy the label. If all varying columns do, the copy is taken as deliberate."""
    if labels.targets is None:
        is_labelled = torch.as_tensor(labels.labels != UNLABELLED)
    else:
        is_labelled = ~labels.targets.isnan().any(1)
    nodes = is_labelled.nonzero().squeeze(1)
    num_columns = features.shape[1] + _MAX_LEAK_CHECK_CLASSES  # the features and the one-hot labels
    stride = 1 + len(nodes) * num_columns // _MAX_LEAK_CHECK_CELLS
    nodes = nodes[::stride]
    rows = take_rows(features, nodes).to_dense().float()
    labels = labels.take_rows(nodes.numpy())

    suspects = _correlated_columns(rows, labels)  # only these few get the exact test
    if not suspects:
        return
    from gasser.reading.columns.leaks import find_label_copies  # imports pandas
    from gasser.reading.edge_columns import table_of_attributes

    table = table_of_attributes("x", {f"x[{index}]": rows[:, index].numpy() for index in suspects})
    copies = [] if table is None else find_label_copies(table, list(table.columns), labels)
    num_varying = (rows != rows[0]).any(0).sum()
    if 0 < len(copies) < num_varying:
        advice = "Remove it, or if it is a true feature, set 'dataset.keep=[x]', or keep=\"x\" in gasser.read."
        raise GasserError(f"{listed(copies)} only repeats the label, so any score is perfect. {advice}")


def check_no_label_in_weights(name: str, weights: Tensor, edge_index: Tensor, labels: Labels) -> None:
    if (weights == weights[:1]).all():  # as in an unweighted adjacency matrix
        return
    from gasser.reading.columns.leaks import check_weights  # imports pandas

    check_weights(name, weights.float().numpy(), edge_index.long().numpy(), labels)


def _correlated_columns(features: Tensor, labels: Labels) -> list[int]:
    """Returns the feature columns that correlate strongly with the targets or the one-hot classes."""
    label_columns = [] if labels.targets is None else [labels.targets]
    if labels.labels is not None:
        classes = labels.labels.clamp(0, _MAX_LEAK_CHECK_CLASSES)
        label_columns.append(one_hot(classes, _MAX_LEAK_CHECK_CLASSES + 1).float())
    label_matrix = torch.cat(label_columns, 1)
    unit_features = normalize(features - features.mean(0), dim=0)
    unit_labels = normalize(label_matrix - label_matrix.mean(0), dim=0)
    summed_r_squared = (unit_features.T @ unit_labels).square().sum(1)  # (num_features,)
    return (summed_r_squared > _MIN_SUSPECT_R_SQUARED).nonzero().flatten().tolist()
