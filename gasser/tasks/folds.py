"""Combines a job's splits into the one model and the one table of predictions that it stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.graph import Graph
from gasser.probes.base import Fitted
from gasser.tasks.base import HeldOut
from gasser.tasks.predictor import Scores


@dataclass(frozen=True, eq=False)
class Folds:
    """The stored model comes from the first split. The other splits contribute out-of-fold scores."""

    graph: Graph
    fits: Sequence[Fitted]
    held_out: Sequence[HeldOut]

    @cached_property
    def tested(self) -> Sequence[HeldOut]:
        """The splits whose test scores are stored: all if their test sets are disjoint, and otherwise the first."""
        examples = torch.cat([split.test_nodes for split in self.held_out])
        return self.held_out if len(examples.unique()) == len(examples) else self.held_out[:1]

    @property
    def train_and_val(self) -> Tensor:
        """The first split's train and validation examples."""
        supervision = self.held_out[0].supervision
        return torch.cat([supervision.train_nodes, supervision.val_nodes])

    @property
    def scored(self) -> Tensor:
        """The first split's train and validation examples, and the test examples of the `tested` splits."""
        return torch.cat([self.train_and_val, *(fold.test_nodes for fold in self.tested)]).unique()

    @property
    def output_names(self) -> tuple[str, ...]:
        supervision = self.held_out[0].supervision
        names = self.graph.class_names if supervision.kind == "classes" else self.graph.target_names
        return names or tuple(map(str, range(supervision.num_classes)))

    def out_of_fold_scores(self, scores: Scores | None = None) -> Scores:
        """Writes each labelled example's scores into `scores`, which are zeros by default, and returns them.

        A test example is scored by the fit of its own fold, and any other labelled example by the first fit.
        """
        if scores is None:
            zeros = torch.zeros(self.graph.num_examples, self.held_out[0].supervision.num_classes)
            scores = Scores.of(zeros, self.fits[0].offsets)
        assignments = [(self.fits[0], self.train_and_val)]
        assignments += [(fit, fold.test_nodes) for fit, fold in zip(self.fits, self.tested, strict=False)]
        for fit, examples in assignments:
            scores.put(examples, Scores.of(fit.scores_of(examples).cpu(), fit.offsets))
        return scores


def merged_for_refit(supervision: Supervision, test: HeldOut | None) -> Supervision:
    """Adds the validation examples, and the test examples of `test` if given, to the train examples, for a refit."""
    nodes = [supervision.train_nodes, supervision.val_nodes]
    labels = [supervision.train_labels, supervision.val_labels]
    if test is not None:
        nodes.append(test.test_nodes.to(nodes[0].device))
        labels.append(test.test_labels.to(nodes[0].device))
    return replace(supervision, train_nodes=torch.cat(nodes), train_labels=torch.cat(labels))
