"""Fits a blend (an ensemble of heads) for each split, where a method offers several candidates.

A candidate is a head and the feature blocks that it reads. A block or blend is "portable" if it also applies to graphs
other than the training graph.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.evaluation import names
from gasser.evaluation.metrics import measure
from gasser.evaluation.supervision import Supervision
from gasser.evaluation.thresholds import best_offsets
from gasser.features.base import Inputs
from gasser.features.mixtures import Mixtures
from gasser.graph import Graph
from gasser.probes.base import Encoding, Fitted
from gasser.probes.importance import block_importance, column_importance, column_spans, sorted_descending
from gasser.tasks.base import Task
from gasser.tasks.blended_predictor import BlendedPredictor, PortableBlend
from gasser.tasks.blending import Blend, Blender, BlockColumns, select_rows
from gasser.tasks.folds import Folds, merged_for_refit
from gasser.tasks.label_matrix import train_label_matrix
from gasser.tasks.seen import StoredExamples

log = logging.getLogger(__name__)

_MAX_LOGGED = 5  # how many candidates or inputs the log names
_MAX_OUTPUTS_FOR_LABEL_BLOCKS = 100  # with more outputs, the blocks that use labels would be too wide, and are skipped
_MAX_IMPORTANCE_EXAMPLES = 3_000
# Importance per column needs a pass over the graph for each, so it is skipped if columns * (nodes + edges) is larger.
_MAX_IMPORTANCE_COST = 2e7


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedFit(Fitted):
    """One split's blend. Its heads read the blocks' columns, and not the embeddings."""

    blend: Blend
    columns: BlockColumns  # each block's columns for the evaluated graph
    # The next three refer to the training graph. In an inductive job, that graph lacks the test nodes.
    blender: Blender
    inputs: Inputs
    supervision: Supervision

    @property
    def mixtures(self) -> Mixtures:
        return self.blender.mixtures

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.blend.scores(self.mixtures, self.columns, examples)

    def extended(self, encoding: Encoding, known_nodes: Tensor) -> Self:
        """Computes the blocks on the larger graph. The training graph's nodes keep their existing rows."""
        assert encoding.graph is not None and encoding.trained is not None
        graph = encoding.graph
        known_labels = train_label_matrix(self.supervision, len(known_nodes))
        labels = known_labels.new_full((graph.num_examples, known_labels.shape[1]), torch.nan)
        labels.index_copy_(0, known_nodes, known_labels)
        views = encoding.trained.inference_views(graph, Cache())
        inputs = Inputs(views, self.mixtures.blocks).with_labels(labels)
        columns = {
            name: inputs.columns(name).index_copy(0, known_nodes, self.columns[name]) for name in self.blend.blocks
        }
        return replace(self, encoding=encoding, columns=columns)

    def predictor(self, folds: Folds, refit: bool, inductive: bool) -> BlendedPredictor:
        """Builds the predictor to store, from this fit of the first split. If `inductive`, it uses no test labels."""
        portable = self._portable_blends()
        columns, refit_blend = self.columns, None
        if refit:
            supervision = merged_for_refit(self.supervision, None if inductive else folds.held_out[0])
            columns = {**self.blender.columns, **_label_columns(self.inputs, supervision)}
            refit_blend = self.blender.refitter(columns, supervision)
            portable = [replace(option, blend=refit_blend(option.blend)) for option in portable]
        # Test labels are used by a refit, and by the other folds of a cross-validation.
        uses_test_labels = not inductive and (refit or len(folds.tested) > 1)
        predictor = BlendedPredictor(
            self.supervision.kind,
            names=folds.output_names,
            seen=StoredExamples.of(folds.graph, folds.scored if uses_test_labels else folds.train_and_val),
            importance=self.importance,
            positive=self.supervision.positive,
            portable=portable,
        )
        if inductive:
            return predictor
        scores = folds.out_of_fold_scores()
        examples = torch.arange(folds.graph.num_examples)
        unlabelled = examples[~torch.isin(examples, folds.scored)]
        if len(unlabelled):
            blend = self.blend if refit_blend is None else refit_blend(self.blend)
            scores.calibrated[unlabelled] = blend.scores(self.mixtures, columns, unlabelled).cpu()
        blocks = self.mixtures.portable(with_labels=False)
        signature = self.mixtures.signature({name: self.columns[name] for name in blocks}).cpu()
        return predictor.with_training_scores(folds.graph, signature, scores)

    def _portable_blends(self) -> list[PortableBlend]:
        """The blends for other graphs: one that uses their labels, if labels helped, and one that needs none."""
        best = self._portable_blend(with_labels=True)
        if not any(self.mixtures.blocks[name].uses_labels for name in best.blend.blocks):
            return [best]
        # A blend that uses labels needs at least half as large a labelled fraction as it had in training.
        train_share = len(self.supervision.train_nodes) / self.inputs.graph.num_examples
        return [replace(best, min_labelled_share=train_share / 2), self._portable_blend(with_labels=False)]

    def _portable_blend(self, with_labels: bool) -> PortableBlend:
        """This fit's blend if all its blocks are portable, and otherwise a new blend of the portable blocks."""
        blocks = self.mixtures.portable(with_labels)
        dropped = [self._title(name) for name in self.blend.blocks if name not in blocks]
        if not dropped:
            return PortableBlend(self.blend, self.offsets)
        blend = self.blender.blend([name for name in blocks if name in self.blender.columns])
        validation = self.blender.supervision
        scores = blend.scores(self.mixtures, self.blender.columns, validation.val_nodes)
        metric = self.blender.metric or self.supervision.default_metric
        offsets = best_offsets(scores, validation, metric)
        full_scores = self.blend.scores(self.mixtures, self.blender.columns, validation.val_nodes)
        which_graph = "another graph" if with_labels else "another graph that has few labels"
        note = (
            f"On {which_graph}, the model predicts without {', '.join(dropped)}. Validation "
            f"{names.title(metric)} was {_format_metric(metric, scores, offsets, validation)} that way, against "
            f"{_format_metric(metric, full_scores, self.offsets, validation)}."
        )
        log.info("%s", note)
        return PortableBlend(blend, offsets, note=note)

    def _title(self, block: str) -> str:
        return self.mixtures.blocks[block].title(self.inputs.graph, block)

    @cached_property
    def importance(self) -> dict[str, float]:
        """The permutation importance of each block and, where affordable, of each of the user's columns."""
        validation = self.supervision.subsampled(len(self.supervision.train_nodes), _MAX_IMPORTANCE_EXAMPLES)
        examples = validation.val_nodes
        graph = self.inputs.graph
        blocks = self.mixtures.blocks
        rows = select_rows(self.blender.columns, self.blend.blocks, examples)

        def loss(rows: Mapping[str, Tensor]) -> float:
            scores = self.blend.scores(self.mixtures, rows, torch.arange(len(examples)))
            return float(validation.losses(scores, validation.val_labels).mean())

        def loss_on_graph(shuffled: Graph) -> float:
            inputs = Inputs(lambda index: self.inputs.views(index).with_features(shuffled.features), blocks)
            recomputed = {name: inputs.columns(name)[examples] for name in rows if blocks[name].reads_features}
            return loss(rows | recomputed)

        by_block = block_importance(rows, loss)
        importance = {f"{self._title(name)} (block)": value for name, value in by_block.items()}
        spans = column_spans(graph)
        has_named_columns = bool(spans.keys() - {"features", "structure"})  # those two name all features as one group
        cost = len(spans) * (graph.num_nodes + graph.num_edges)
        if has_named_columns and cost <= _MAX_IMPORTANCE_COST:
            importance |= column_importance(graph, loss_on_graph)
        importance = sorted_descending(importance)
        log.info("What mattered most on validation: %s.", ", ".join(list(importance)[:_MAX_LOGGED]))
        return importance


def blended_fits(task: Task, encoding: Encoding, splits: Sequence[Supervision]) -> list[BlendedFit]:
    """Selects a blend separately for each split, since one split's validation nodes are another's test nodes."""
    trained, graph, trainer = encoding.trained, encoding.graph, encoding.trainer
    assert trained is not None and graph is not None and trainer is not None
    mixtures = trained.features
    assert isinstance(mixtures, Mixtures)
    inputs = Inputs(trained.inference_views(graph, trainer.cache), mixtures.blocks)
    label_free = [name for name, block in mixtures.blocks.items() if not block.uses_labels]
    shared_blocks = mixtures.portable(with_labels=False) if task.inductive else label_free
    shared_columns = {name: inputs.checked_columns(name) for name in shared_blocks}
    fits = []
    for split in splits:
        columns = shared_columns | _label_columns(inputs, split)
        blender = Blender(mixtures, columns, split, task.probe, task.metric)
        blend = blender.blend(columns)
        settings = {"blend": {member.candidate.name: member.share for member in blend.members}}
        fit = BlendedFit(
            encoding=encoding,
            settings=settings,
            blend=blend,
            columns=columns,
            blender=blender,
            inputs=inputs,
            supervision=split,
        )
        fits.append(fit)
    _log_blend(fits)
    _log_baseline(fits, task.metric or splits[0].default_metric)
    return fits


def _label_columns(inputs: Inputs, supervision: Supervision) -> dict[str, Tensor]:
    if supervision.num_classes > _MAX_OUTPUTS_FOR_LABEL_BLOCKS:
        return {}
    labelled_inputs = inputs.with_labels(train_label_matrix(supervision, inputs.graph.num_examples))
    return {name: labelled_inputs.columns(name) for name, block in inputs.blocks.items() if block.uses_labels}


def _log_blend(fits: Sequence[BlendedFit]) -> None:
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for fit in fits:
        for member in fit.blend.members:
            shares[member.candidate.name, member.candidate.meaning] += member.share / len(fits)
    for (name, meaning), share in Counter(shares).most_common(_MAX_LOGGED):
        log.info("Validation chose %r for %.0f%% of the blend: %s.", name, 100 * share, meaning)


def _log_baseline(fits: Sequence[BlendedFit], metric: str) -> None:
    baselines = []
    for fit in fits:
        validation = fit.blender.supervision
        for candidate in fit.mixtures.candidates_for(fit.columns):
            if candidate.name == "own":  # the candidate that uses the node features and no edges
                _, scores = fit.blender.fitted(candidate, quickly=True)
                baselines.append(float(measure(metric, scores, validation.val_labels, validation.positive)))
    if baselines:
        message = "From the features alone, under a quick linear probe, validation %s is %s."
        log.info(message, names.title(metric), names.shown(metric, fmean(baselines)))


def _format_metric(metric: str, scores: Tensor, offsets: Tensor | None, validation: Supervision) -> str:
    scores = scores.cpu() if offsets is None else scores.cpu() + offsets
    value = measure(metric, scores, validation.val_labels.cpu(), validation.positive)
    return names.shown(metric, float(value))
