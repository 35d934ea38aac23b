"""Multi-class and multi-label classification."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from gasser.errors import GasserError
from gasser.evaluation.supervision import MultiLabelSupervision, PartialMultiLabelSupervision, Supervision
from gasser.graph import Graph
from gasser.probes.base import BaseFit
from gasser.tasks.base import BINARY_METRICS, HeldOut, Splitter
from gasser.tasks.nodes import NodeTask, check_classes, is_multilabel, split_nodes

log = logging.getLogger(__name__)

_MAX_CONFUSION_CLASSES = 50  # with more classes, no confusion matrix is stored


class Classify(NodeTask):
    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        check_classes(graph)
        if is_multilabel(graph):
            supervision_type = (
                PartialMultiLabelSupervision if _has_partly_missing_labels(graph) else MultiLabelSupervision
            )
            return graph, split_nodes(graph, splitter(graph, seed), supervision_type)
        # Labels such as ratings are both classes and numeric targets. Drop the targets, to split by class.
        class_graph = replace(graph, targets=None)
        held_out = split_nodes(class_graph, splitter(class_graph, seed), Supervision)
        if held_out:
            _log_majority_baseline(graph, held_out[0].supervision)
        some_val_has_one_class = any(len(split.supervision.val_labels.unique()) < 2 for split in held_out)
        if self.metric in BINARY_METRICS and some_val_has_one_class:
            raise GasserError(
                f"metric={self.metric} needs both classes among the validation {graph.noun}s: label more."
            )
        return graph, held_out

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        if isinstance(supervision, MultiLabelSupervision):
            names = ["micro_f1", "macro_f1", "roc_auc"]
        elif supervision.num_classes == 2:
            names = ["accuracy", "macro_f1", *BINARY_METRICS]
        else:
            names = ["accuracy", "macro_f1"]
        return list(dict.fromkeys([supervision.default_metric, *names]))  # the default metric comes first

    def details(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        """Adds the confusion matrix of all the splits' test examples, with a row for each true class."""
        details = super().details(fits, graph, held_out)
        num_classes = graph.num_classes
        if graph.labels is None or num_classes > _MAX_CONFUSION_CLASSES:
            return details
        flat_indices = []
        for fit, split in zip(fits, held_out, strict=True):
            predicted = fit.decision_scores(split.test_nodes).argmax(1)
            flat_indices.append(split.test_labels * num_classes + predicted)
        counts = torch.cat(flat_indices).bincount(minlength=num_classes**2).view(num_classes, num_classes)
        classes = graph.class_names or [str(number) for number in range(num_classes)]
        return details | {"confusion": {"classes": classes, "counts": counts.tolist()}}


def _has_partly_missing_labels(graph: Graph) -> bool:
    """Whether an example has some of its labels, and lacks others."""
    assert graph.targets is not None
    is_missing = graph.targets.isnan()
    return bool((is_missing.any(1) & ~is_missing.all(1)).any())


def _log_majority_baseline(graph: Graph, supervision: Supervision) -> None:
    counts = supervision.val_labels.bincount()
    majority_class = int(counts.argmax())
    name = graph.class_names[majority_class] if graph.class_names else str(majority_class)
    share = 100 * float(counts[majority_class] / counts.sum())
    log.info("Always guessing the commonest class, %r, has a validation accuracy of %.1f%%.", name, share)
