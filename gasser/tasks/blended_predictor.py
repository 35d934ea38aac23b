"""The stored form of a blend (an ensemble of heads), and how it predicts on a graph."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.features.base import Inputs
from gasser.features.mixtures import Mixtures
from gasser.graph import Graph
from gasser.probes.base import Fitted
from gasser.tasks.blending import Blend, BlockColumns
from gasser.tasks.label_matrix import graph_label_matrix, label_checksums
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import BasePredictor, Scores
from gasser.tasks.seen import StoredExamples

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PortableBlend:
    """A blend that can be applied to graphs other than the one that it was trained on."""

    blend: Blend
    offsets: Tensor | None  # decision thresholds, as amounts added to the scores
    min_labelled_share: float = 0  # it is used only if at least this fraction of a graph's examples is labelled
    note: str = ""  # for the log: the blocks that it lacks, and its validation score without them


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedPredictor(BasePredictor):
    """Returns stored scores for the training graph, and scores any other graph with a portable blend.

    If a label of the training graph was added or changed since, its unlabelled examples are scored again too.
    """

    portable: Sequence[PortableBlend]  # in order of preference
    training_examples: StoredExamples | None = None  # all of the training graph's, with scores; None if inductive
    training_checksums: Tensor | None = None  # a checksum of each of those examples' labels

    reads_labels = True

    def with_training_scores(self, graph: Graph, signature: Tensor, scores: Scores) -> Self:
        """Stores every example's scores, since the portable blends alone cannot reproduce them."""
        examples = torch.arange(graph.num_examples)
        stored = StoredExamples.with_scores(graph, examples, signature, scores.calibrated, scores.offsets)
        checksums = label_checksums(graph_label_matrix(graph, self.kind, self.names))
        return replace(self, training_examples=stored, training_checksums=checksums)

    def scores(self, later: LaterGraph) -> Scores:
        graph, device = later.graph, later.device
        mixtures = later.trained.features
        assert isinstance(mixtures, Mixtures)
        inputs = Inputs(later.trained.inference_views(later.scaled, Cache()), mixtures.blocks)
        columns = {name: inputs.columns(name) for name in mixtures.portable(with_labels=False)}
        labels = graph_label_matrix(graph, self.kind, self.names)
        if graph.splits:  # hides the test labels, so that they cannot leak into predictions
            labels = labels.index_fill(0, graph.splits[0].test, torch.nan)
        is_labelled = ~labels.isnan().all(1)

        stored_rows = self._stored_rows(graph, mixtures.signature(columns).cpu())
        if stored_rows is None:  # a new graph
            scores = Scores.of(torch.zeros_like(labels), None)
            # The user may evaluate on the labelled examples, so these are predicted from training-time labels only.
            assert self.seen is not None
            training_labels = labels.masked_fill(~self.seen.mask(graph)[:, None], torch.nan)
            self._fill(scores, is_labelled, mixtures, inputs.with_labels(training_labels.to(device)), columns)
        else:  # the training graph
            assert self.training_examples is not None and self.training_checksums is not None
            calibrated, offsets = self.training_examples.scores_and_offsets
            scores = Scores(calibrated[stored_rows], offsets[stored_rows])
            is_unchanged = label_checksums(labels) == self.training_checksums[stored_rows]
            if is_unchanged[is_labelled].all():
                return scores
        self._fill(scores, ~is_labelled, mixtures, inputs.with_labels(labels.to(device)), columns)
        return scores

    def _stored_rows(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """Each example's row in `self.training_examples`, or None if `graph` is not the training graph."""
        if self.training_examples is None or len(self.training_examples.digests) != graph.num_examples:
            return None
        examples = self.training_examples.indices_in(graph, signature)
        return None if examples is None else examples.argsort()  # the inverse permutation

    def _fill(self, scores: Scores, mask: Tensor, mixtures: Mixtures, inputs: Inputs, columns: BlockColumns) -> None:
        """Writes into `scores` where `mask` is true, using the first portable blend for which enough labels exist."""
        examples = mask.nonzero().squeeze(1)
        assert inputs.labels is not None
        if not len(examples):
            return
        is_labelled = ~inputs.labels.isnan().all(1)
        labelled_share = float(is_labelled.float().mean())
        portable = next(option for option in self.portable if labelled_share >= option.min_labelled_share)
        if portable.note:
            log.info("%s", portable.note)
        columns = {name: columns[name] if name in columns else inputs.columns(name) for name in portable.blend.blocks}
        calibrated = portable.blend.to(inputs.graph.device).scores(mixtures, columns, examples)
        scores.put(examples, Scores.of(calibrated.cpu(), portable.offsets))

    def training_graph_scores(self, fit: Fitted, graph: Graph) -> Scores:
        if self.training_examples is None:
            return Scores.of(fit.scores_of(torch.arange(graph.num_examples)).cpu(), fit.offsets)
        return Scores(*self.training_examples.scores_and_offsets)
