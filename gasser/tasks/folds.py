"""A job's splits taken together, for the one model and the one table that it stores."""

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
    """The stored model is the first split's, and the others supply their test examples' held-out scores."""

    graph: Graph
    fits: Sequence[Fitted]
    held_out: Sequence[HeldOut]

    @cached_property
    def tested(self) -> Sequence[HeldOut]:
        """All the splits if their test parts are disjoint, as in cross-validation. Otherwise only the first."""
        examples = torch.cat([split.test_nodes for split in self.held_out])
        return self.held_out if len(examples.unique()) == len(examples) else self.held_out[:1]

    @property
    def labelled(self) -> Tensor:
        """The first split's train and validation examples."""
        supervision = self.held_out[0].supervision
        return torch.cat([supervision.train_nodes, supervision.val_nodes])

    @property
    def scored(self) -> Tensor:
        """The `labelled` examples and the tested ones."""
        return torch.cat([self.labelled, *(fold.test_nodes for fold in self.tested)]).unique()

    @property
    def output_names(self) -> tuple[str, ...]:
        supervision = self.held_out[0].supervision
        names = self.graph.class_names if supervision.kind == "classes" else self.graph.target_names
        return names or tuple(map(str, range(supervision.num_classes)))

    def with_held_out(self, scores: Scores | None = None) -> Scores:
        """A tested example gets the scores of the head that held it out, and any other labelled one the first head's.

        The rest keep their `scores`, which are zeros by default.
        """
        if scores is None:
            zeros = torch.zeros(self.graph.num_examples, self.held_out[0].supervision.num_classes)
            scores = Scores.of(zeros, self.fits[0].offsets)
        parts = [(self.fits[0], self.labelled)]
        parts += [(fit, fold.test_nodes) for fit, fold in zip(self.fits, self.tested, strict=False)]
        for fit, examples in parts:
            scores.put(examples, Scores.of(fit.scores_of(examples).cpu(), fit.offsets))
        return scores


def all_labels(supervision: Supervision, test: HeldOut | None) -> Supervision:
    """For a refit: the validation examples, and any `test` ones, join the train examples."""
    nodes = [supervision.train_nodes, supervision.val_nodes]
    labels = [supervision.train_labels, supervision.val_labels]
    if test is not None:
        nodes.append(test.test_nodes.to(nodes[0].device))
        labels.append(test.test_labels.to(nodes[0].device))
    return replace(supervision, train_nodes=torch.cat(nodes), train_labels=torch.cat(labels))
