"""Labels as a matrix, for the blocks that use them: a row for each example, with NaN where it is not known."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gasser.evaluation.supervision import Supervision
from gasser.graph import UNLABELLED, Graph

_PRIME = 251  # the largest in a byte


def train_labels(supervision: Supervision, count: int) -> Tensor:
    labels = supervision.train_labels
    if supervision.kind == "classes":
        labels = one_hot(labels, supervision.num_classes)
    known = torch.full((count, supervision.num_classes), torch.nan, device=labels.device)
    known[supervision.train_nodes] = labels.float()
    return known


def later_labels(graph: Graph, kind: str, names: Sequence[str]) -> Tensor:
    """A graph's labels in the order of a model's `names`. A class that the model never met counts as unknown."""
    known = torch.full((graph.num_examples, len(names)), torch.nan)
    if kind == "numbers":
        numbers = graph.numbers
        return numbers if numbers is not None and numbers.shape == known.shape else known
    graph_names = label_names(graph)
    if not graph_names or (kind == "classes" and graph.labels is None):
        return known
    indicators = label_indicators(graph, len(graph_names))
    known[~indicators.isnan().all(1)] = 0
    for place, name in enumerate(map(folded, names)):
        if name in graph_names:
            known[:, place] = indicators[:, graph_names.index(name)]
    if kind == "classes":
        known[known.sum(1) == 0] = torch.nan
    return known


def label_checksums(known: Tensor) -> Tensor:
    """A byte for each example: enough to tell that its label has changed, and too little to give an amount away."""
    bits = known.nan_to_num(-1).view(torch.int32).long()
    checksums = (bits * torch.arange(1, known.shape[1] + 1)).sum(1) % _PRIME
    return checksums.masked_fill(known.isnan().all(1), _PRIME).byte()


def label_names(graph: Graph) -> list[str]:
    if graph.labels is None:
        width = 0 if graph.targets is None else graph.targets.shape[1]
        return [folded(name) for name in graph.target_names or map(str, range(width))]
    return [folded(str(name)) for name in graph.class_names or range(graph.num_classes)]


def label_indicators(graph: Graph, count: int) -> Tensor:
    """(n, count), with a 0 or 1 for each label, whether the graph holds classes or several labels."""
    if graph.labels is None:
        assert graph.targets is not None
        return graph.targets
    indicators = one_hot(graph.labels.clamp_min(0), count).float()
    return indicators.masked_fill((graph.labels == UNLABELLED)[:, None], torch.nan)


def folded(name: str) -> str:
    """A label's name as it is matched between files: `Yes` is `yes`, and `1.0` is `1`. One letter keeps its case."""
    return name.casefold().removesuffix(".0") if len(name) > 1 else name
