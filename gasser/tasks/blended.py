"""Fits a blend (an ensemble of heads) for each split, where a method offers several candidates.

A candidate is a head and the feature blocks that it reads. A block or blend is "portable" if it also applies to graphs
other than the training graph.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Self

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.evaluation import names
from gasser.evaluation.metrics import compute_metric
from gasser.evaluation.supervision import Supervision
from gasser.evaluation.thresholds import best_offsets
from gasser.features.base import Inputs
from gasser.features.candidates import CandidateFeatures
from gasser.graph import Graph
from gasser.probes.base import MAX_TRAIN, BaseFit, Encoding
from gasser.probes.importance import (
    block_importance,
    column_importance,
    column_spans,
    has_separate_columns,
    sorted_descending,
)
from gasser.tasks.base import Task
from gasser.tasks.blended_predictor import BlendedPredictor, PortableBlend
from gasser.tasks.blending import Blend, Blender, BlockColumns, Refitter, select_rows
from gasser.tasks.folds import Folds, output_names, with_test_in_train, with_val_in_train
from gasser.tasks.label_matrix import train_label_matrix
from gasser.tasks.predictor import Scores
from gasser.tasks.seen import StoredExamples
from gasser.view import View

log = logging.getLogger(__name__)

_FEATURES_ONLY_CANDIDATE = "own"  # the name of the candidate that uses the node features and no edges
_MAX_LOGGED = 5  # how many candidates or inputs the log names
_MAX_OUTPUTS_FOR_LABEL_BLOCKS = 100  # with more outputs, the blocks that use labels would be too wide, and are skipped
_MAX_IMPORTANCE_EXAMPLES = 3_000
# Importance per column needs a pass over the graph for each, so it is skipped if columns * (nodes + edges) is larger.
_MAX_IMPORTANCE_COST = 2e7


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedFit(BaseFit):
    """One split's blend. Its heads read the blocks' columns, and not the embeddings."""

    blend: Blend
    columns: BlockColumns  # each block's columns for the evaluated graph
    # The next three refer to the training graph. In an inductive job, that graph lacks the test nodes.
    blender: Blender  # selected the blend, on a subsample of `supervision` if that is large
    inputs: Inputs  # computes the blocks' columns
    supervision: Supervision

    @property
    def extractor(self) -> CandidateFeatures:
        return self.blender.extractor

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.blend.scores(self.extractor, self.columns, examples)

    def on_larger_graph(self, encoding: Encoding, known_nodes: Tensor) -> Self:
        """Computes the blocks' columns on a graph that contains the training graph.

        `known_nodes` are the indices of the training graph's nodes in the larger graph. Those nodes keep the values
        that were computed in training, so only the new nodes get new values.
        """
        assert encoding.graph is not None and encoding.trained is not None
        graph = encoding.graph
        known_labels = train_label_matrix(self.supervision, len(known_nodes))
        labels = known_labels.new_full((graph.num_examples, known_labels.shape[1]), torch.nan)
        labels.index_copy_(0, known_nodes, known_labels)
        views = encoding.trained.inference_views(graph, Cache())
        inputs = Inputs(views, self.extractor.blocks).with_labels(labels)
        columns = {}
        for name in self.blend.blocks:
            columns[name] = inputs.columns(name).index_copy(0, known_nodes, self.columns[name])
        return replace(self, encoding=encoding, columns=columns)

    def predictor(self, folds: Folds, refit: bool, inductive: bool) -> BlendedPredictor:
        """Builds the predictor to store, from this fit of the first split.

        The job's metrics do not come from this predictor, so `refit` trains it on all labels. Those include the test
        labels, unless `inductive`.
        """
        portable_blends = self._portable_blends()
        refitter = None
        if refit:
            supervision = with_val_in_train(self.supervision)
            if not inductive:
                supervision = with_test_in_train(supervision, folds.held_out[0])
            refitter = self._refitter(supervision)
            portable_blends = [replace(portable, blend=refitter.refit(portable.blend)) for portable in portable_blends]
        # Under cross-validation, the other splits' test examples are the first split's train and validation examples.
        has_seen_test_examples = not inductive and (refit or folds.is_cross_validation)
        seen_examples = folds.labelled_examples if has_seen_test_examples else folds.train_and_val
        predictor = BlendedPredictor(
            self.supervision.kind,
            names=output_names(folds.graph, self.supervision),
            seen=StoredExamples.of(folds.graph, seen_examples),
            importance=self.importance,
            positive=self.supervision.positive,
            portable_blends=portable_blends,
        )
        if inductive:
            return predictor
        scores = self._scores_on_training_graph(folds, refitter)
        return predictor.with_stored_scores(folds.graph, self._signature(), scores)

    def _refitter(self, supervision: Supervision) -> Refitter:
        columns = {**self.blender.columns, **_label_columns(self.inputs, supervision)}
        return Refitter(self.extractor, columns, supervision)

    def _scores_on_training_graph(self, folds: Folds, refitter: Refitter | None) -> Scores:
        """Scores every example of the training graph.

        The labelled examples are scored by the splits' fits, so the test examples' scores are out-of-fold. The
        unlabelled examples are scored by this blend, after any refit.
        """
        scores = folds.out_of_fold_scores()
        examples = torch.arange(folds.graph.num_examples)
        unlabelled = examples[~torch.isin(examples, folds.labelled_examples)]
        if len(unlabelled):
            blend = self.blend if refitter is None else refitter.refit(self.blend)
            columns = self.columns if refitter is None else refitter.columns
            unlabelled_scores = blend.scores(self.extractor, columns, unlabelled).cpu()
            scores.overwrite(unlabelled, Scores.of(unlabelled_scores, self.offsets))
        return scores

    def _signature(self) -> Tensor:
        """A checksum of each example's label-free columns, by which the predictor recognises the training graph."""
        blocks = self.extractor.portable_blocks(with_labels=False)
        return self.extractor.signature({name: self.columns[name] for name in blocks}).cpu()

    def _portable_blends(self) -> list[PortableBlend]:
        """The best portable blend. If it takes labels as input, a fallback that needs no labels follows it."""
        best = self._portable_blend(with_labels=True)
        if not any(self.extractor.blocks[name].uses_labels for name in best.blend.blocks):
            return [best]
        # The blend that uses labels is only for graphs whose labelled fraction is at least half the training graph's.
        train_share = len(self.supervision.train_nodes) / self.inputs.graph.num_examples
        return [replace(best, min_labelled_share=train_share / 2), self._portable_blend(with_labels=False)]

    def _portable_blend(self, with_labels: bool) -> PortableBlend:
        """This fit's blend if all its blocks are portable, and otherwise a new blend of the portable blocks."""
        blocks = self.extractor.portable_blocks(with_labels)
        dropped = [self._title(name) for name in self.blend.blocks if name not in blocks]
        if not dropped:
            return PortableBlend(self.blend, self.offsets)
        blend = self.blender.select_blend([name for name in blocks if name in self.blender.columns])
        subsample = self.blender.supervision
        metric = self.blender.metric or self.supervision.default_metric
        scores = blend.scores(self.extractor, self.blender.columns, subsample.val_nodes)
        offsets = best_offsets(scores, subsample, metric)  # decision thresholds, as amounts added to the scores
        scores_with_all_blocks = self.blend.scores(self.extractor, self.blender.columns, subsample.val_nodes)
        which_graph = "another graph" if with_labels else "another graph that has few labels"
        note = (
            f"On {which_graph}, the model predicts without {', '.join(dropped)}. The first split's validation "
            f"{names.title(metric)} was {_format_metric(metric, scores, offsets, subsample)} that way, against "
            f"{_format_metric(metric, scores_with_all_blocks, self.offsets, subsample)}."
        )
        log.info("%s", note)
        return PortableBlend(blend, offsets, note=note)

    def _title(self, block: str) -> str:
        return self.extractor.blocks[block].title(self.inputs.graph, block)

    @cached_property
    def importance(self) -> dict[str, float]:
        """The permutation importance of each block and, where affordable, of each column of the user's features."""
        graph = self.inputs.graph
        subsample = self.supervision.subsampled(MAX_TRAIN, _MAX_IMPORTANCE_EXAMPLES)
        val_rows = select_rows(self.blender.columns, self.blend.blocks, subsample.val_nodes)
        by_block = block_importance(val_rows, partial(self._val_loss, subsample))
        importance = {f"{self._title(name)} (block)": value for name, value in by_block.items()}
        cost = len(column_spans(graph)) * (graph.num_nodes + graph.num_edges)
        if has_separate_columns(graph) and cost <= _MAX_IMPORTANCE_COST:
            importance |= column_importance(graph, partial(self._shuffled_val_loss, subsample, val_rows))
        importance = sorted_descending(importance)
        log.info("What mattered most on validation: %s.", ", ".join(list(importance)[:_MAX_LOGGED]))
        return importance

    def _val_loss(self, supervision: Supervision, val_rows: Mapping[str, Tensor]) -> float:
        """`val_rows` holds each block's rows for the validation examples only."""
        all_rows = torch.arange(len(supervision.val_nodes))
        scores = self.blend.scores(self.extractor, val_rows, all_rows)
        return float(supervision.per_example_losses(scores, supervision.val_labels).mean())

    def _shuffled_val_loss(self, supervision: Supervision, val_rows: Mapping[str, Tensor], shuffled: Graph) -> float:
        """Recomputes the blocks that read features, from a graph in which `column_importance` has shuffled a column."""

        def shuffled_view(view_index: int) -> View:
            return self.inputs.views(view_index).with_features(shuffled.features)

        inputs = Inputs(shuffled_view, self.extractor.blocks)
        new_rows = dict(val_rows)
        for name in val_rows:
            if self.extractor.blocks[name].reads_features:
                new_rows[name] = inputs.columns(name)[supervision.val_nodes]
        return self._val_loss(supervision, new_rows)


def blended_fits(task: Task, encoding: Encoding, supervisions: Sequence[Supervision]) -> list[BlendedFit]:
    """Selects a blend separately for each split, since one split's validation nodes are another's test nodes."""
    assert encoding.trained is not None and encoding.graph is not None and encoding.trainer is not None
    extractor = encoding.trained.extractor
    assert isinstance(extractor, CandidateFeatures)
    inputs = Inputs(encoding.trained.inference_views(encoding.graph, encoding.trainer.cache), extractor.blocks)
    shared_columns = _label_free_columns(inputs, extractor, only_portable=task.inductive)
    fits = []
    for supervision in supervisions:
        columns = shared_columns | _label_columns(inputs, supervision)
        blender = Blender(extractor, columns, supervision, task.probe, task.metric)
        blend = blender.select_blend(list(columns))
        fit = BlendedFit(
            encoding=encoding,
            settings={"blend": {member.candidate.name: member.share for member in blend.members}},
            blend=blend,
            columns=columns,
            blender=blender,
            inputs=inputs,
            supervision=supervision,
        )
        fits.append(fit)
    _log_blend(fits)
    _log_baseline(fits, task.metric or supervisions[0].default_metric)
    return fits


def _label_free_columns(inputs: Inputs, extractor: CandidateFeatures, only_portable: bool) -> dict[str, Tensor]:
    """The columns of the blocks that use no labels, which all splits share."""
    if only_portable:
        blocks = extractor.portable_blocks(with_labels=False)
    else:
        blocks = [name for name, block in extractor.blocks.items() if not block.uses_labels]
    return {name: inputs.checked_columns(name) for name in blocks}


def _label_columns(inputs: Inputs, supervision: Supervision) -> dict[str, Tensor]:
    """The columns of the blocks that use labels, computed from the train labels."""
    if supervision.num_classes > _MAX_OUTPUTS_FOR_LABEL_BLOCKS:
        return {}
    labelled_inputs = inputs.with_labels(train_label_matrix(supervision, inputs.graph.num_examples))
    return {name: labelled_inputs.columns(name) for name, block in inputs.blocks.items() if block.uses_labels}


def _log_blend(fits: Sequence[BlendedFit]) -> None:
    mean_shares: dict[str, float] = defaultdict(float)
    descriptions = {}
    for fit in fits:
        for member in fit.blend.members:
            mean_shares[member.candidate.name] += member.share / len(fits)
            descriptions[member.candidate.name] = member.candidate.description
    for name in list(sorted_descending(mean_shares))[:_MAX_LOGGED]:
        log.info("Validation chose %r for %.0f%% of the blend: %s.", name, 100 * mean_shares[name], descriptions[name])


def _log_baseline(fits: Sequence[BlendedFit], metric: str) -> None:
    baselines = []
    for fit in fits:
        supervision = fit.blender.supervision
        for candidate in fit.extractor.candidates_for(fit.columns):
            if candidate.name == _FEATURES_ONLY_CANDIDATE:
                _, scores = fit.blender.fit_candidate(candidate, quick=True)
                baselines.append(float(compute_metric(metric, scores, supervision.val_labels, supervision.positive)))
    if baselines:
        message = "From the features alone, under a quick linear probe, validation %s is %s."
        log.info(message, names.title(metric), names.format_value(metric, fmean(baselines)))


def _format_metric(metric: str, val_scores: Tensor, offsets: Tensor | None, supervision: Supervision) -> str:
    decision_scores = val_scores.cpu() if offsets is None else val_scores.cpu() + offsets
    value = compute_metric(metric, decision_scores, supervision.val_labels.cpu(), supervision.positive)
    return names.format_value(metric, float(value))
