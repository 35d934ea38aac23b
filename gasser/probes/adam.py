"""The probe of CCA-SSG's authors: a linear layer on the raw embeddings, trained with Adam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.metrics import merit
from gasser.evaluation.supervision import Numbers, Supervision
from gasser.probes.base import MOST_TRAIN, MOST_VAL, Encoding, Fit, Probe
from gasser.probes.head import Form, Head
from gasser.support.progress import progress
from gasser.support.runtime import CPU
from gasser.support.seeds import torch_stream


@dataclass(kw_only=True)
class Adam(Probe):
    """Keeps the first step that is best on validation, by `metric` or the task's usual one."""

    lr: float = 0.01
    weight_decay: float = 1e-4
    steps: int = 2000

    def __post_init__(self) -> None:
        checks.positive("lr", self.lr)
        checks.number("weight_decay", self.weight_decay)
        checks.whole("steps", self.steps)

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        return [self._fit(encoding, given.thinned(MOST_TRAIN, MOST_VAL), metric) for given in splits]

    def _fit(self, encoding: Encoding, given: Supervision, metric: str | None) -> Fit:
        rows = Form.unchanged(encoding.embeddings)(encoding.embeddings, given.val_nodes)
        heads, best = islice(self._heads(encoding, given), self.steps), None
        chosen_by = metric or given.usual_metric
        for step, head in enumerate(progress(heads, "steps", self.steps, "Probe"), 1):
            scores = torch.addmm(head.bias, rows, head.weight.T)
            if isinstance(given, Numbers):
                scores = given.unstandardised(scores)
            quality = float(merit(chosen_by, scores, given.val_labels))
            if best is None or quality > best[0]:
                best = quality, step, head
        assert best is not None
        _, step, head = best
        return Fit.calibrated(encoding, head, given, metric, {"step": step}, partial(self._after, step, encoding))

    def _after(self, steps: int, encoding: Encoding, given: Supervision) -> Head:
        return next(islice(self._heads(encoding, given.thinned(MOST_TRAIN, MOST_VAL)), steps - 1, None))

    def _heads(self, encoding: Encoding, given: Supervision) -> Iterator[Head]:
        """The head after each step, from Xavier's weights."""
        form = Form.unchanged(encoding.embeddings)
        rows = form(encoding.embeddings, given.train_nodes)
        generator = torch_stream(encoding.seed, "probe", CPU)
        weight: Tensor = torch.empty(given.num_classes, rows.shape[1], device=CPU)
        weight = torch.nn.init.xavier_uniform_(weight, generator=generator).to(rows.device).requires_grad_()
        bias = rows.new_zeros(given.num_classes, requires_grad=True)
        optimizer = torch.optim.Adam([weight, bias], self.lr, weight_decay=self.weight_decay, fused=True)
        while True:
            optimizer.zero_grad()
            given.loss(torch.addmm(bias, rows, weight.T), given.train_labels).backward()
            optimizer.step()
            yield Head(form, weight.detach().clone(), bias.detach().clone())
