"""A blend for each split, of the candidates that a method offers."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.evaluation import names
from gasser.evaluation.metrics import measure
from gasser.evaluation.supervision import Supervision
from gasser.evaluation.thresholds import best_offsets
from gasser.features.base import Inputs
from gasser.features.mixtures import Mixtures
from gasser.graph import Graph
from gasser.probes.base import Encoding, Fitted
from gasser.probes.importance import block_importance, column_importance, column_spans, ranked
from gasser.tasks.base import Task
from gasser.tasks.blended_predictor import BlendedPredictor, Portable
from gasser.tasks.blending import Blend, Blender, Columns, rows_of
from gasser.tasks.folds import Folds, all_labels
from gasser.tasks.known import label_checksums, later_labels, train_labels
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)

_MOST_LOGGED = 5  # candidates, or inputs
_MOST_OUTPUTS = 100  # beyond this, the blocks that use labels are left out: they grow with the number of outputs
_SHUFFLED_EXAMPLES = 3_000  # the most on which importance is measured
_SHUFFLED_WORK = 2e7  # the most columns times (nodes + edges): each column's importance takes a pass over the graph


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedFit(Fitted):
    """One split's blend. Its heads read the blocks' columns, and not the embeddings."""

    blend: Blend
    columns: Columns  # of the graph that is scored
    # These are of the graph that it learnt from, which is smaller in an inductive job.
    blender: Blender
    inputs: Inputs
    supervision: Supervision

    @property
    def mixtures(self) -> Mixtures:
        return self.blender.mixtures

    def scores_of(self, examples: Tensor) -> Tensor:
        return self.blend.scores(self.mixtures, self.columns, examples)

    def extended(self, encoding: Encoding, known_nodes: Tensor) -> Self:
        assert encoding.graph is not None and encoding.trained is not None
        graph = encoding.graph
        labels = train_labels(self.supervision, len(known_nodes))
        known = labels.new_full((graph.num_examples, labels.shape[1]), torch.nan)
        known.index_copy_(0, known_nodes, labels)
        inputs = Inputs(encoding.trained.inference_views(graph, Cache()), self.mixtures.blocks).knowing(known)
        columns = {
            name: inputs.columns(name).index_copy(0, known_nodes, self.columns[name]) for name in self.blend.blocks
        }
        return replace(self, encoding=encoding, columns=columns)

    def predictor(self, folds: Folds, refit: bool, inductive: bool) -> BlendedPredictor:
        """What a stored model keeps of the first split's fit. An inductive one keeps nothing of its test nodes."""
        graph, supervision = folds.graph, self.supervision
        portable = self._portable_blends()
        columns = self.columns
        if refit:
            labels = all_labels(supervision, None if inductive else folds.held_out[0])
            columns = {**self.blender.columns, **_label_columns(self.inputs, labels)}
            refitted = self.blender.refitter(columns, labels)
            portable = [replace(option, blend=refitted(option.blend)) for option in portable]
        saw_the_test = not inductive and (refit or len(folds.tested) > 1)
        predictor = BlendedPredictor(
            supervision.kind,
            names=folds.output_names,
            seen=Seen.of(graph, folds.scored if saw_the_test else folds.labelled),
            importance=self.importance,
            positive=supervision.positive,
            portable=portable,
        )
        if inductive:
            return predictor

        scores = folds.with_held_out()
        examples = torch.arange(graph.num_examples)
        unlabelled = examples[~torch.isin(examples, folds.scored)]
        if len(unlabelled):
            own_blend = refitted(self.blend) if refit else self.blend
            scores.calibrated[unlabelled] = own_blend.scores(self.mixtures, columns, unlabelled).cpu()
        blocks = self.mixtures.portable(with_labels=False)
        signature = self.mixtures.signature({name: self.columns[name] for name in blocks}).cpu()
        checksums = label_checksums(later_labels(graph, predictor.kind, predictor.names))
        own = Seen.with_scores(graph, examples, signature, scores.calibrated, scores.offsets)
        return replace(predictor, own=own, own_checksums=checksums)

    def _portable_blends(self) -> list[Portable]:
        """The blends for other graphs: one that uses their labels, if labels helped, and one that needs none."""
        train_share = len(self.supervision.train_nodes) / self.inputs.graph.num_examples
        best = self._portable(self.mixtures.portable(with_labels=True), least_share=train_share / 2)
        if not any(self.mixtures.blocks[name].uses_labels for name in best.blend.blocks):
            return [replace(best, least_share=0)]
        return [best, self._portable(self.mixtures.portable(with_labels=False), least_share=0)]

    def _portable(self, blocks: Sequence[str], least_share: float) -> Portable:
        """This fit's blend if it needs only `blocks`, and otherwise a new blend of those."""
        if set(self.blend.blocks) <= set(blocks):
            return Portable(self.blend, self.offsets, least_share, note="")
        blend = self.blender.blend([name for name in blocks if name in self.blender.columns])
        validation = self.blender.supervision
        scores = blend.scores(self.mixtures, self.blender.columns, validation.val_nodes)
        metric = self.blender.metric or self.supervision.usual_metric
        offsets = best_offsets(scores, validation, metric)
        full_scores = self.blend.scores(self.mixtures, self.blender.columns, validation.val_nodes)
        dropped = [self._title(name) for name in self.blend.blocks if name not in blocks]
        lacking = "" if least_share else " that has few labels"
        note = (
            f"On another graph{lacking}, the model predicts without {', '.join(dropped)}. Validation "
            f"{names.title(metric)} was {_shown(metric, scores, offsets, validation)} that way, against "
            f"{_shown(metric, full_scores, self.offsets, validation)}."
        )
        log.info("%s", note)
        return Portable(blend, offsets, least_share, note)

    def _title(self, block: str) -> str:
        return self.mixtures.blocks[block].title(self.inputs.graph, block)

    @cached_property
    def importance(self) -> dict[str, float]:
        validation = self.supervision.thinned(len(self.supervision.train_nodes), _SHUFFLED_EXAMPLES)
        examples = validation.val_nodes
        graph = self.inputs.graph
        blocks = self.mixtures.blocks
        rows = rows_of(self.blender.columns, self.blend.blocks, examples)

        def loss(rows: Mapping[str, Tensor]) -> float:
            scores = self.blend.scores(self.mixtures, rows, torch.arange(len(examples)))
            return float(validation.losses(scores, validation.val_labels).mean())

        def loss_on(shuffled: Graph) -> float:
            inputs = Inputs(lambda index: self.inputs.views(index).with_features(shuffled.features), blocks)
            return loss(rows | {name: inputs.columns(name)[examples] for name in rows if blocks[name].reads_features})

        by_block = block_importance(rows, loss)
        importance = {f"{self._title(name)} (block)": value for name, value in by_block.items()}
        spans = column_spans(graph)
        has_named_columns = bool(spans.keys() - {"features", "structure"})
        if has_named_columns and len(spans) * (graph.num_nodes + graph.num_edges) <= _SHUFFLED_WORK:
            importance |= column_importance(graph, loss_on)
        importance = ranked(importance)
        log.info("What mattered most on validation: %s.", ", ".join(list(importance)[:_MOST_LOGGED]))
        return importance


def blended_fits(task: Task, encoding: Encoding, splits: Sequence[Supervision]) -> list[BlendedFit]:
    """Each split chooses for itself, since one split's validation nodes are another's test nodes."""
    trained, graph, trainer = encoding.trained, encoding.graph, encoding.trainer
    assert trained is not None and graph is not None and trainer is not None
    mixtures = trained.features
    assert isinstance(mixtures, Mixtures)
    inputs = Inputs(trained.inference_views(graph, trainer.cache), mixtures.blocks)
    label_free = [name for name, block in mixtures.blocks.items() if not block.uses_labels]
    offered = mixtures.portable(with_labels=False) if task.inductive else label_free
    shared = {name: _checked_columns(inputs, name) for name in offered}
    fits = []
    for split in splits:
        columns = shared | _label_columns(inputs, split)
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
    _log_choices(fits, task.metric or splits[0].usual_metric)
    return fits


def _checked_columns(inputs: Inputs, name: str) -> Tensor:
    """Unchecked, a set's node rows would pass for its graphs' rows, and a NaN would spoil the stored signature."""
    columns = inputs.columns(name)
    graph = inputs.graph
    if columns.dim() != 2 or len(columns) != graph.num_examples or not columns.sum().isfinite():
        raise GasserError(f"The block {name!r} must give a row of finite numbers for each {graph.noun}.")
    return columns


def _label_columns(inputs: Inputs, supervision: Supervision) -> dict[str, Tensor]:
    if supervision.num_classes > _MOST_OUTPUTS:
        return {}
    knowing = inputs.knowing(train_labels(supervision, inputs.graph.num_examples))
    return {name: knowing.columns(name) for name, block in inputs.blocks.items() if block.uses_labels}


def _log_choices(fits: Sequence[BlendedFit], metric: str) -> None:
    shares: dict[str, float] = defaultdict(float)
    meanings = {}
    for fit in fits:
        for member in fit.blend.members:
            shares[member.candidate.name] += member.share / len(fits)
            meanings[member.candidate.name] = member.candidate.meaning
    for name, share in list(ranked(shares).items())[:_MOST_LOGGED]:
        log.info("Validation chose %r for %.0f%% of the blend: %s.", name, 100 * share, meanings[name])
    baselines = []
    for fit in fits:
        validation = fit.blender.supervision
        for candidate in fit.mixtures.offered(fit.columns):
            if candidate.name == "own":
                _, scores = fit.blender.fitted(candidate, quickly=True)
                baselines.append(float(measure(metric, scores, validation.val_labels, validation.positive)))
    if baselines:
        message = "From the features alone, under a quick linear probe, validation %s is %s."
        log.info(message, names.title(metric), names.shown(metric, fmean(baselines)))


def _shown(metric: str, scores: Tensor, offsets: Tensor | None, validation: Supervision) -> str:
    decisive = scores.cpu() if offsets is None else scores.cpu() + offsets
    return names.shown(metric, float(measure(metric, decisive, validation.val_labels.cpu(), validation.positive)))
