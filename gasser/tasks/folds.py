"""Combines a job's splits into the one model and the one table of predictions that it stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gasser.evaluation.supervision import MULTICLASS, Supervision
from gasser.graph import Graph
from gasser.probes.base import BaseFit
from gasser.tasks.base import HeldOut
from gasser.tasks.predictor import Scores


@dataclass(frozen=True, eq=False)
class Folds:
    """The stored model comes from the first split. The other splits contribute out-of-fold scores."""

    graph: Graph
    fits: Sequence[BaseFit]
    held_out: Sequence[HeldOut]

    @cached_property
    def tested_splits(self) -> Sequence[HeldOut]:
        """The splits whose test scores are stored: all if their test sets are disjoint, and otherwise the first."""
        examples = torch.cat([split.test_nodes for split in self.held_out])
        return self.held_out if len(examples.unique()) == len(examples) else self.held_out[:1]

    @property
    def is_cross_validation(self) -> bool:
        """Whether several splits have disjoint test sets. The first split then trains on the others' test examples."""
        return len(self.tested_splits) > 1

    @property
    def train_and_val(self) -> Tensor:
        """The first split's train and validation examples."""
        supervision = self.held_out[0].supervision
        return torch.cat([supervision.train_nodes, supervision.val_nodes])

    @property
    def labelled_examples(self) -> Tensor:
        """The first split's train and validation examples, and the test examples of the `tested_splits`."""
        return torch.cat([self.train_and_val, *(split.test_nodes for split in self.tested_splits)]).unique()

    def out_of_fold_scores(self) -> Scores:
        """Out-of-fold for the test examples, in-sample for the other labelled examples, and 0 for the unlabelled."""
        zeros = torch.zeros(self.graph.num_examples, self.held_out[0].supervision.num_classes)
        scores = Scores.of(zeros, self.fits[0].offsets)
        self.write_out_of_fold_scores(scores)
        return scores

    def write_out_of_fold_scores(self, scores: Scores) -> None:
        """A test example is scored by the fit of its own split, and any other labelled example by the first fit."""
        assignments = [(self.fits[0], self.train_and_val)]
        assignments += [(self.fits[index], split.test_nodes) for index, split in enumerate(self.tested_splits)]
        for fit, examples in assignments:
            calibrated = fit.scores_of(examples).cpu()
            scores.overwrite(examples, Scores.of(calibrated, fit.offsets))


def output_names(graph: Graph, supervision: Supervision) -> tuple[str, ...]:
    names = graph.class_names if supervision.kind == MULTICLASS else graph.target_names
    return names or tuple(map(str, range(supervision.num_classes)))


def with_val_in_train(supervision: Supervision) -> Supervision:
    return _with_more_train(supervision, supervision.val_nodes, supervision.val_labels)


def with_test_in_train(supervision: Supervision, split: HeldOut) -> Supervision:
    return _with_more_train(supervision, split.test_nodes, split.test_labels)


def _with_more_train(supervision: Supervision, examples: Tensor, labels: Tensor) -> Supervision:
    device = supervision.train_nodes.device
    train_nodes = torch.cat([supervision.train_nodes, examples.to(device)])
    train_labels = torch.cat([supervision.train_labels, labels.to(device)])
    return replace(supervision, train_nodes=train_nodes, train_labels=train_labels)
