"""What a stored model keeps of a blend."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from gasser.cache import Cache
from gasser.features.base import Inputs
from gasser.features.mixtures import Mixtures
from gasser.graph import Graph
from gasser.heads.scorer import Scorer
from gasser.method import Trained
from gasser.tasks.blending import Blend
from gasser.tasks.known import later_labels
from gasser.tasks.predictor import Columns, Predictor, Scores
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Portable:
    """A blend that serves any graph."""

    blend: Blend
    offsets: Tensor | None  # see `Fit`
    least_share: float  # of the examples, whose labels it needs
    note: str  # what it goes without, and what validation scored that way


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedPredictor(Predictor):
    """It knows the scores of the graph that it was trained on. Other graphs, and new labels, get a portable blend."""

    scorer: Scorer = field(init=False, repr=False)  # each member has its own
    trained: Trained
    portable: Sequence[Portable]  # the first that has its labels is used
    own: Seen | None = None  # of all the examples
    had_labels: Tensor | None = None  # for each of those

    reads_embeddings = False

    def to(self, device: torch.device) -> "BlendedPredictor":
        return self

    def scores(self, embeddings: Tensor, graph: Graph) -> Scores:
        mixtures, device = self.trained.features, embeddings.device
        assert isinstance(mixtures, Mixtures)
        scaled = graph.without_labels().scaled(self.trained.scaling).to(device)
        inputs = Inputs(self.trained.inference_views(scaled, Cache()), mixtures.blocks)
        columns = {name: inputs.columns(name) for name in mixtures.portable(with_labels=False)}
        known = later_labels(graph, self.kind, self.names)
        labelled = ~known.isnan().all(1)
        if self.own is not None and self.had_labels is not None and len(self.had_labels) == len(known):
            examples = self.own.found_in(graph, mixtures.signature(columns).cpu())
            if examples is not None and not (labelled[examples] & ~self.had_labels).any():
                return self._own_scores(examples.argsort())

        for split in graph.splits[:1]:  # a user who scores these would otherwise score the labels on themselves
            labelled[split.test] = False
        scores = Scores.of(torch.zeros_like(known), None)
        # A labelled example may be scored, so it is told only the labels that the model was trained on.
        trained_on = labelled if self.seen is None else labelled & self.seen.among(graph)
        for wanted, told in ((~labelled, labelled), (labelled, trained_on)):
            examples = wanted.nonzero().squeeze(1)
            if len(examples):
                knowing = inputs.knowing(known.masked_fill(~told[:, None], torch.nan).to(device))
                part = self._portable_scores(mixtures, knowing, columns, examples, float(told.float().mean()))
                scores.calibrated[examples], scores.offsets[examples] = part
        return scores

    def _portable_scores(
        self, mixtures: Mixtures, inputs: Inputs, columns: dict[str, Tensor], examples: Tensor, labelled_share: float
    ) -> Scores:
        portable = next(option for option in self.portable if labelled_share >= option.least_share)
        if portable.note:
            log.info("%s", portable.note)
        columns = columns | {name: inputs.columns(name) for name in portable.blend.blocks if name not in columns}
        scores = portable.blend.to(inputs.graph.device).scores(mixtures, columns, examples)
        return Scores.of(scores.cpu(), portable.offsets)

    def own_table(self, embeddings: Tensor, graph: Graph) -> Columns:
        return self._columns(self._own_scores(torch.arange(graph.num_examples)), graph)

    def _own_scores(self, order: Tensor) -> Scores:
        assert self.own is not None
        return Scores(*(values[order] for values in self.own.held_out))
