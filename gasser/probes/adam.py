"""The probe of CCA-SSG's authors: a linear layer on the raw embeddings, trained with Adam."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.metrics import signed_score
from gasser.evaluation.supervision import RegressionSupervision, Supervision
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Fit, Probe
from gasser.support.adam import Adam as AdamOptimizer
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.seeds import torch_stream


@dataclass(kw_only=True)
class Adam(Probe):
    """Keeps the weights of the step with the best validation `metric`, which by default is the task's."""

    lr: float = 0.01
    weight_decay: float = 1e-4
    steps: int = 2000

    def __post_init__(self) -> None:
        checks.positive("lr", self.lr)
        checks.number("weight_decay", self.weight_decay)
        checks.whole("steps", self.steps)

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        return [self._fit(encoding, split.subsampled(MAX_TRAIN, MAX_VAL), metric) for split in splits]

    def _fit(self, encoding: Encoding, supervision: Supervision, metric: str | None) -> Fit:
        identity = Normalisation.unchanged(encoding.embeddings)
        val_rows = identity(encoding.embeddings, supervision.val_nodes)
        selection_metric = metric or supervision.default_metric
        heads = islice(self._training_steps(encoding.embeddings, supervision, encoding.seed), self.steps)
        best_score, best_step, best_head = -math.inf, 0, None
        for step, head in enumerate(progress(heads, "steps", total=self.steps, stage="Probe"), start=1):
            outputs = head.scores(val_rows)
            if isinstance(supervision, RegressionSupervision):
                outputs = supervision.unstandardised(outputs)
            score = float(signed_score(selection_metric, outputs, supervision.val_labels, supervision.positive))
            if best_head is None or score > best_score:
                best_score, best_step, best_head = score, step, head
        assert best_head is not None
        refit = partial(self._refit, best_step, encoding.seed)
        return Fit.calibrated(encoding, Scorer(identity, best_head), supervision, metric, {"step": best_step}, refit)

    def _refit(self, steps: int, seed: int, embeddings: Tensor, supervision: Supervision) -> Scorer:
        heads = self._training_steps(embeddings, supervision.subsampled(MAX_TRAIN, MAX_VAL), seed)
        head = next(islice(heads, steps - 1, None))  # the head after `steps` steps
        return Scorer(Normalisation.unchanged(embeddings), head)

    def _training_steps(self, embeddings: Tensor, supervision: Supervision, seed: int) -> Iterator[Linear]:
        """Yields the head after each step, starting from Xavier initialisation."""
        identity = Normalisation.unchanged(embeddings)
        rows = identity(embeddings, supervision.train_nodes)
        weight: Tensor = torch.empty(supervision.num_classes, rows.shape[1], device=CPU)
        torch.nn.init.xavier_uniform_(weight, generator=torch_stream(seed, "probe", CPU))
        weight = weight.to(rows.device).requires_grad_()
        bias = rows.new_zeros(supervision.num_classes, requires_grad=True)
        optimizer = AdamOptimizer([weight, bias], self.weight_decay)
        while True:
            loss = supervision.loss(torch.addmm(bias, rows, weight.T), supervision.train_labels)
            loss.backward()
            optimizer.step(self.lr)  # also clears the gradients
            yield Linear.of(weight.detach().clone(), bias.detach().clone())
