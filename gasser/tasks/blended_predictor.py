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
    """A blend that can be applied to graphs other than the one that it was trained on."""

    blend: Blend
    offsets: Tensor | None  # see `Fitted`
    least_share: float  # it needs the labels of at least this share of a graph's examples
    note: str  # for the log: the blocks that it lacks, and its validation score without them


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedPredictor(BasePredictor):
    """Holds the scores of the graph that it was trained on, and scores any other graph with a portable blend.

    Once a label of its own graph is new or has changed, a portable blend scores the unlabelled examples there too.
    """

    portable: Sequence[Portable]  # the first for which a graph has enough labels is used
    own: Seen | None = None  # all the examples of the graph that it was trained on
    own_checksums: Tensor | None = None  # of their labels

    reads_labels = True

    def scores(self, later: LaterGraph) -> Scores:
        graph, device = later.graph, later.device
        mixtures = later.trained.features
        assert isinstance(mixtures, Mixtures)
        inputs = Inputs(later.trained.inference_views(later.scaled, Cache()), mixtures.blocks)
        columns = {name: inputs.columns(name) for name in mixtures.portable(with_labels=False)}
        known = later_labels(graph, self.kind, self.names)
        if graph.splits:  # test labels must not feed their own predictions
            known = known.index_fill(0, graph.splits[0].test, torch.nan)
        labelled = ~known.isnan().all(1)

        places = self._own_places(graph, mixtures.signature(columns).cpu())
        if places is None:
            scores = Scores.of(torch.zeros_like(known), None)
            # The user may score the labelled examples, so their predictions use only the labels seen in training.
            assert self.seen is not None
            trained_on = known.masked_fill(~self.seen.among(graph)[:, None], torch.nan)
            self._predict(scores, labelled, mixtures, inputs.knowing(trained_on.to(device)), columns)
        else:
            assert self.own is not None and self.own_checksums is not None
            calibrated, offsets = self.own.held_out
            scores = Scores(calibrated[places], offsets[places])
            unchanged = label_checksums(known) == self.own_checksums[places]
            if unchanged[labelled].all():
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
        scores.put(examples, Scores.of(calibrated.cpu(), portable.offsets))

    def own_scores(self, fit: Fitted, graph: Graph) -> Scores:
        if self.own is None:
            return Scores.of(fit.scores_of(torch.arange(graph.num_examples)).cpu(), fit.offsets)
        calibrated, offsets = self.own.held_out
        return Scores(calibrated, offsets)
