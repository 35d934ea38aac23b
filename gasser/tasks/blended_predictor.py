"""What a stored model keeps of a blend."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.features.base import Inputs
from gasser.features.mixtures import Mixtures
from gasser.graph import Graph
from gasser.probes.base import Fitted
from gasser.tasks.blending import Blend
from gasser.tasks.known import label_checksums, later_labels
from gasser.tasks.later_graph import LaterGraph
from gasser.tasks.predictor import BasePredictor, Scores
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Portable:
    """A blend that serves any graph."""

    blend: Blend
    offsets: Tensor | None  # see `Fitted`
    least_share: float  # of the examples, whose labels it needs
    note: str  # what it goes without, and what validation scored that way


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedPredictor(BasePredictor):
    """It knows the scores of the graph that it was trained on. Other graphs get a portable blend.

    So do its own graph's unlabelled examples, once a label there is new or has changed.
    """

    portable: Sequence[Portable]  # the first that has its labels is used
    own: Seen | None = None  # of all the examples
    own_checksums: Tensor | None = None  # of their labels

    reads_labels = True

    def scores(self, later: LaterGraph) -> Scores:
        graph, device, mixtures = later.graph, later.device, later.trained.features
        assert isinstance(mixtures, Mixtures)
        inputs = Inputs(later.trained.inference_views(later.scaled, Cache()), mixtures.blocks)
        columns = {name: inputs.columns(name) for name in mixtures.portable(with_labels=False)}
        known = later_labels(graph, self.kind, self.names)
        for split in graph.splits[:1]:  # a user who scores these would otherwise score the labels on themselves
            known = known.index_fill(0, split.test, torch.nan)
        labelled = ~known.isnan().all(1)

        places = self._own_places(graph, mixtures.signature(columns).cpu())
        if places is None:
            scores = Scores.of(torch.zeros_like(known), None)
            # A labelled example may be scored, so it is told only the labels of those that the model was trained on.
            assert self.seen is not None
            trained_on = known.masked_fill(~self.seen.among(graph)[:, None], torch.nan)
            self._predict(scores, labelled, mixtures, inputs.knowing(trained_on.to(device)), columns)
        else:
            assert self.own is not None and self.own_checksums is not None
            scores = Scores(*(values[places] for values in self.own.held_out))
            if (label_checksums(known) == self.own_checksums[places])[labelled].all():
                return scores
        self._predict(scores, ~labelled, mixtures, inputs.knowing(known.to(device)), columns)
        return scores

    def _own_places(self, graph: Graph, signature: Tensor) -> Tensor | None:
        """Each example's place in `own`, if this is the graph that it was trained on."""
        if self.own is None or len(self.own.digests) != graph.num_examples:
            return None
        examples = self.own.found_in(graph, signature)
        return None if examples is None else examples.argsort()

    def _predict(
        self, scores: Scores, wanted: Tensor, mixtures: Mixtures, inputs: Inputs, columns: dict[str, Tensor]
    ) -> None:
        """Fills in the scores of the `wanted` examples, by the first portable blend that has enough labels."""
        examples = wanted.nonzero().squeeze(1)
        assert inputs.known is not None
        if not len(examples):
            return
        labelled_share = float((~inputs.known.isnan().all(1)).float().mean())
        portable = next(option for option in self.portable if labelled_share >= option.least_share)
        if portable.note:
            log.info("%s", portable.note)
        columns = columns | {name: inputs.columns(name) for name in portable.blend.blocks if name not in columns}
        calibrated = portable.blend.to(inputs.graph.device).scores(mixtures, columns, examples)
        scores.calibrated[examples], scores.offsets[examples] = Scores.of(calibrated.cpu(), portable.offsets)

    def own_scores(self, fit: Fitted, graph: Graph) -> Scores:
        if self.own is None:
            return Scores.of(fit.scores_of(torch.arange(graph.num_examples)).cpu(), fit.offsets)
        return Scores(*self.own.held_out)
