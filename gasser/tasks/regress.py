"""Regression, with one target or several for each example."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import torch

from gasser.errors import GasserError
from gasser.evaluation.supervision import RegressionSupervision, Supervision
from gasser.graph import Graph
from gasser.tasks.base import HeldOut, Splitter
from gasser.tasks.nodes import NodeTask, split_nodes

log = logging.getLogger(__name__)


class Regress(NodeTask):
    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        if graph.targets is None:
            _check_labels_are_numbers(graph)
            graph = replace(graph, targets=graph.regression_targets)
        assert graph.targets is not None
        is_incomplete = graph.targets.isnan().any(1, keepdim=True)  # an example that lacks any target is unlabelled
        regression_graph = replace(graph, labels=None, targets=graph.targets.masked_fill(is_incomplete, torch.nan))
        held_out = split_nodes(regression_graph, splitter(regression_graph, seed), RegressionSupervision)
        for split in held_out:
            values = split.supervision.val_labels
            if (values.amin(0) == values.amax(0)).any():
                raise GasserError(f"The validation {graph.noun}s all have one value, so R² is not defined: label more.")
        return graph, held_out

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        return ("r2", "rmse")


def _check_labels_are_numbers(graph: Graph) -> None:
    """Raises unless the classes are named 0, 1, 2 and so on. Such classes serve as numbers, with a warning."""
    if graph.labels is None:
        raise GasserError("task=regress needs labels, and the graph has none: name their column with dataset.label.")
    if graph.regression_targets is None:
        names_unlike_index = [name for index, name in enumerate(graph.class_names or ()) if name != str(index)]
        example = max(names_unlike_index)  # letters sort after digits, so this is a word if there is one
        raise GasserError(
            f"task=regress needs numbers, and the labels hold {example!r}. Use task=classify, or set "
            "dataset.unlabelled=[WORD] for a word that means no label."
        )
    log.warning(
        "The labels are the whole numbers up to %d. If those are classes, use task=classify.", graph.num_classes - 1
    )
