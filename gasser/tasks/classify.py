"""Classification, with one label an example or several."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from gasser.errors import GasserError
from gasser.evaluation.supervision import LabelsWithGaps, SeveralLabels, Supervision
from gasser.graph import Graph
from gasser.probes.base import Fitted
from gasser.tasks.base import RANKING_METRICS, HeldOut, Splitter
from gasser.tasks.nodes import NodeTask, check_classes, has_several_labels, split_nodes

log = logging.getLogger(__name__)

_CONFUSION_CLASSES = 50  # with more, no confusion matrix is stored


class Classify(NodeTask):
    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        check_classes(graph)
        if has_several_labels(graph):
            kind = LabelsWithGaps if _has_gaps(graph) else SeveralLabels
            return graph, split_nodes(graph, splitter(graph, seed), kind)
        classes = replace(graph, targets=None)
        held_out = split_nodes(classes, splitter(classes, seed), Supervision)
        if held_out:
            _log_majority_baseline(graph, held_out[0].supervision)
        one_class = any(len(split.supervision.val_labels.unique()) < 2 for split in held_out)
        if self.metric in RANKING_METRICS and one_class:
            raise GasserError(
                f"metric={self.metric} needs both classes among the validation {graph.noun}s: label more."
            )
        return graph, held_out

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        if isinstance(supervision, SeveralLabels):
            names = ["micro_f1", "macro_f1", "roc_auc"]
        elif supervision.num_classes == 2:
            names = ["accuracy", "macro_f1", *RANKING_METRICS]
        else:
            names = ["accuracy", "macro_f1"]
        return list(dict.fromkeys([supervision.usual_metric, *names]))

    def details(self, fits: Sequence[Fitted], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        """Adds the confusion matrix of all the splits' test examples, with a row for each true class."""
        details = super().details(fits, graph, held_out)
        count = graph.num_classes
        if graph.labels is None or count > _CONFUSION_CLASSES:
            return details
        cells = []
        for fit, split in zip(fits, held_out, strict=True):
            predicted = fit.decisive_scores(split.test_nodes).argmax(1)
            cells.append(split.test_labels * count + predicted)
        counts = torch.cat(cells).bincount(minlength=count**2).view(count, count)
        classes = graph.class_names or [str(number) for number in range(count)]
        return details | {"confusion": {"classes": classes, "counts": counts.tolist()}}


def _has_gaps(graph: Graph) -> bool:
    """Whether an example has some of its labels, and lacks others."""
    assert graph.targets is not None
    gaps = graph.targets.isnan()
    return bool((gaps.any(1) & ~gaps.all(1)).any())


def _log_majority_baseline(graph: Graph, supervision: Supervision) -> None:
    counts = supervision.val_labels.bincount()
    commonest = int(counts.argmax())
    name = graph.class_names[commonest] if graph.class_names else str(commonest)
    share = 100 * float(counts[commonest] / counts.sum())
    log.info("Always guessing the commonest class, %r, has a validation accuracy of %.1f%%.", name, share)
