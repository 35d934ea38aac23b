"""The stored form of a blend (an ensemble of heads), and how it predicts on a graph.

A graph's "signature" is one number for each example, computed from its label-free feature blocks. If it equals the
stored one, the graph is the training graph.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.features.base import Inputs
from gasser.features.candidates import CandidateFeatures
from gasser.graph import Graph
from gasser.probes.base import BaseFit
from gasser.tasks.blending import Blend
from gasser.tasks.inference_graph import InferenceGraph
from gasser.tasks.label_matrix import graph_label_matrix, label_checksums
from gasser.tasks.predictor import BasePredictor, Scores
from gasser.tasks.seen import StoredExamples

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PortableBlend:
    """A blend for graphs other than the training graph. It leaves out the blocks that are specific to that graph."""

    blend: Blend
    offsets: Tensor | None  # decision offsets: added to the scores before a class is chosen
    min_labelled_share: float = 0  # it is used only if at least this fraction of a graph's examples is labelled
    note: str = ""  # for the log: the blocks that were left out, and its validation score without them


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedPredictor(BasePredictor):
    """Returns stored scores for the training graph, and scores any other graph with a portable blend."""

    portable_blends: Sequence[PortableBlend]  # in order of preference
    stored_examples: StoredExamples | None = None  # every example of the training graph; None if inductive
    stored_label_checksums: Tensor | None = None  # of each stored example's labels, to detect changed labels

    reads_labels = True  # a blend may use a graph's known labels as input

    def with_stored_scores(self, graph: Graph, signature: Tensor, scores: Scores) -> Self:
        """Stores every example's scores, since the portable blends alone cannot reproduce them."""
        examples = torch.arange(graph.num_examples)
        stored = StoredExamples.with_scores(graph, examples, signature, scores.calibrated, scores.offsets)
        checksums = label_checksums(graph_label_matrix(graph, self.kind, self.names))
        return replace(self, stored_examples=stored, stored_label_checksums=checksums)

    def scores(self, data: InferenceGraph) -> Scores:
        graph = data.graph
        runner = _BlendRunner(self.portable_blends, data)
        labels = graph_label_matrix(graph, self.kind, self.names)
        if graph.splits:  # hides the test labels, so that they cannot leak into predictions
            labels = labels.index_fill(0, graph.splits[0].test, torch.nan)
        stored_indices = self._stored_indices(graph, runner.signature())
        if stored_indices is None:
            return self._score_new_graph(runner, graph, labels)
        return self._updated_stored_scores(runner, stored_indices, labels)

    def _score_new_graph(self, runner: "_BlendRunner", graph: Graph, labels: Tensor) -> Scores:
        """Scores the labelled and the unlabelled examples separately, since some blocks take known labels as input.

        The user may evaluate on labelled examples that were not trained on, so their labels must not leak into their
        scores. Labelled examples therefore get only the "seen" labels as input: the labels that fitted the heads.
        """
        assert self.seen is not None
        is_seen = self.seen.is_seen(graph)
        seen_labels = labels.masked_fill(~is_seen[:, None], torch.nan)
        scores = Scores.of(torch.zeros_like(labels), offsets=None)  # filled in below
        is_labelled = _is_labelled(labels)
        runner.write_scores(scores, mask=is_labelled, input_labels=seen_labels)
        runner.write_scores(scores, mask=~is_labelled, input_labels=labels)  # these have no label of their own to leak
        return scores

    def _updated_stored_scores(self, runner: "_BlendRunner", stored_indices: Tensor, labels: Tensor) -> Scores:
        """The stored scores. If a label was added or changed since training, scores the unlabelled examples again."""
        assert self.stored_examples is not None and self.stored_label_checksums is not None
        calibrated, offsets = self.stored_examples.scores_and_offsets
        scores = Scores(calibrated[stored_indices], offsets[stored_indices])
        has_changed = label_checksums(labels) != self.stored_label_checksums[stored_indices]
        if has_changed[_is_labelled(labels)].any():
            runner.write_scores(scores, mask=~_is_labelled(labels), input_labels=labels)
        return scores

    def _stored_indices(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """Each example's index in `self.stored_examples`, or None if `graph` is not the training graph."""
        if self.stored_examples is None or len(self.stored_examples.digests) != graph.num_examples:
            return None
        examples = self.stored_examples.indices_in(graph, signature)
        return None if examples is None else examples.argsort()  # the inverse permutation

    def training_graph_scores(self, fit: BaseFit, graph: Graph) -> Scores:
        """The scores at the end of training: the stored ones, or the fit's own in an inductive job."""
        if self.stored_examples is None:
            return Scores.of(fit.scores_of(torch.arange(graph.num_examples)).cpu(), fit.offsets)
        return Scores(*self.stored_examples.scores_and_offsets)


class _BlendRunner:
    """Scores one graph with portable blends. It computes the blocks that use no labels only once."""

    def __init__(self, portable_blends: Sequence[PortableBlend], data: InferenceGraph) -> None:
        assert isinstance(data.trained.extractor, CandidateFeatures)
        self.portable_blends = portable_blends
        self.extractor = data.trained.extractor
        self.device = data.device
        self.inputs = Inputs(data.trained.inference_views(data.scaled_graph, Cache()), self.extractor.blocks)
        label_free_blocks = self.extractor.portable_blocks(with_labels=False)
        self.label_free_columns = {name: self.inputs.columns(name) for name in label_free_blocks}

    def signature(self) -> Tensor:
        return self.extractor.signature(self.label_free_columns).cpu()

    def write_scores(self, scores: Scores, mask: Tensor, input_labels: Tensor) -> None:
        """Writes into `scores` where `mask` is true, using the first blend that has enough `input_labels`."""
        examples = mask.nonzero().squeeze(1)
        if not len(examples):
            return
        labelled_share = float(_is_labelled(input_labels).float().mean())
        portable = next(blend for blend in self.portable_blends if labelled_share >= blend.min_labelled_share)
        if portable.note:
            log.info("%s", portable.note)
        labelled_inputs = self.inputs.with_labels(input_labels.to(self.device))
        columns = dict(self.label_free_columns)
        for name in portable.blend.blocks:
            if name not in columns:  # a block that uses labels
                columns[name] = labelled_inputs.columns(name)
        calibrated = portable.blend.to(self.device).scores(self.extractor, columns, examples)
        scores.overwrite(examples, Scores.of(calibrated.cpu(), portable.offsets))


def _is_labelled(labels: Tensor) -> Tensor:
    return ~labels.isnan().all(1)
