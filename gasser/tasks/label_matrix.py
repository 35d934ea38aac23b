"""Labels as a float matrix (examples, outputs), with classes one-hot and NaN where a label is missing."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gasser.evaluation.supervision import MULTICLASS, REGRESSION, Supervision
from gasser.graph import UNLABELLED, Graph

_PRIME = 251  # the largest prime that fits in a byte


def train_label_matrix(supervision: Supervision, num_examples: int) -> Tensor:
    """The label matrix of `num_examples` examples, in which only the train examples are labelled."""
    labels = supervision.train_labels
    if supervision.kind == MULTICLASS:
        labels = one_hot(labels, supervision.num_classes)
    matrix = torch.full((num_examples, supervision.num_classes), torch.nan, device=labels.device)
    matrix[supervision.train_nodes] = labels.float()
    return matrix


def graph_label_matrix(graph: Graph, kind: str, names: Sequence[str]) -> Tensor:
    """A graph's label matrix, with columns in the order of a model's output `names`.

    An output that the graph lacks is 0. An example whose class the model lacks is unlabelled.
    """
    matrix = torch.full((graph.num_examples, len(names)), torch.nan)
    if kind == REGRESSION:
        numbers = graph.regression_targets
        return numbers if numbers is not None and numbers.shape == matrix.shape else matrix
    graph_names = label_names(graph)
    if not graph_names or (kind == MULTICLASS and graph.labels is None):
        return matrix
    indicators = label_indicators(graph, len(graph_names))
    is_labelled = ~indicators.isnan().all(1)
    matrix[is_labelled] = 0
    for index, name in enumerate(map(normalised_name, names)):
        if name in graph_names:
            matrix[:, index] = indicators[:, graph_names.index(name)]
    if kind == MULTICLASS:
        has_unknown_class = matrix.sum(1) == 0
        matrix[has_unknown_class] = torch.nan
    return matrix


def label_checksums(matrix: Tensor) -> Tensor:
    """One byte for each example, to detect changed labels without storing them. An unlabelled one gets `_PRIME`."""
    float_bits = matrix.nan_to_num(-1).view(torch.int32).long()
    column_weights = torch.arange(1, matrix.shape[1] + 1)
    checksums = (float_bits * column_weights).sum(1) % _PRIME
    return checksums.masked_fill(matrix.isnan().all(1), _PRIME).byte()


def label_names(graph: Graph) -> list[str]:
    """The normalised names of a graph's classes or label columns. Unnamed ones are numbered."""
    if graph.labels is None:
        width = 0 if graph.targets is None else graph.targets.shape[1]
        names = graph.target_names or range(width)
    else:
        names = graph.class_names or range(graph.num_classes)
    return [normalised_name(str(name)) for name in names]


def label_indicators(graph: Graph, num_outputs: int) -> Tensor:
    """A graph's classes or multi-label targets as a label matrix, with the columns in the graph's own order."""
    if graph.labels is None:
        assert graph.targets is not None
        return graph.targets
    indicators = one_hot(graph.labels.clamp_min(0), num_outputs).float()
    return indicators.masked_fill((graph.labels == UNLABELLED)[:, None], torch.nan)


def normalised_name(name: str) -> str:
    """Normalises a label's name for matching: "Yes" becomes "yes", and "1.0" becomes "1".

    A single letter keeps its case, since codes such as "a" and "A" may be different classes.
    """
    return name.casefold().removesuffix(".0") if len(name) > 1 else name
