"""The linear probe: logistic or ridge regression on frozen embeddings, with its settings chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.supervision import Numbers, Supervision
from gasser.probes.base import MOST_TRAIN, MOST_VAL, Encoding, Fit, Probe, merits
from gasser.probes.head import Form, Head
from gasser.probes.solvers import fit_logistic, fit_ridge
from gasser.support.progress import progress

FORMS = ("raw", "normalized")


@dataclass(kw_only=True)
class Logistic(Probe):
    """Tries every weight decay on every form: `raw`, or `normalized` (centred, with rows of length 1)."""

    weight_decays: Sequence[float] = (0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
    forms: Sequence[str] = FORMS
    steps: int = 100

    def __post_init__(self) -> None:
        for name, example in (("weight_decays", "[0,1e-3]"), ("forms", "[raw,normalized]")):
            if not checks.is_list(values := getattr(self, name)) or not values:
                raise checks.refuse(name, values, f"a list such as {example}")
        for decay in self.weight_decays:
            checks.number("weight_decays", decay)
        for form in self.forms:
            checks.choice("forms", form, FORMS)
        checks.whole("steps", self.steps)
        self.weight_decays, self.forms = tuple(self.weight_decays), tuple(self.forms)

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        fits = self.fit(encoding.embeddings, splits, metric, encoding.channels)
        return [replace(fit, encoding=encoding) for fit in fits]

    def fit(
        self, embeddings: Tensor, splits: Sequence[Supervision], metric: str | None, channels: Sequence[str] = ()
    ) -> list[Fit]:
        """For each split, the candidate that is best on validation. It may use all `channels`, or one alone."""
        blocks: list[tuple[dict[str, Any], list[Form]]] = [({}, self._forms(embeddings))]
        if len(channels) > 1:
            width, blocks[0][0]["channel"] = embeddings.shape[1] // len(channels), "all"
            for place, name in enumerate(channels):
                blocks.append(({"channel": name}, self._forms(embeddings, place * width, (place + 1) * width)))
        return [
            max((self._best(embeddings, given, metric, *block) for block in blocks), key=lambda fit: fit.merit)
            for given in progress(splits, "splits", stage="Probe")
        ]

    def _forms(self, embeddings: Tensor, start: int = 0, end: int | None = None) -> list[Form]:
        return [Form.centred(embeddings, form == "normalized", start, end) for form in self.forms]

    def _best(
        self, embeddings: Tensor, given: Supervision, metric: str | None, named: dict[str, Any], forms: list[Form]
    ) -> Fit:
        given = given.thinned(MOST_TRAIN, MOST_VAL)
        heads = self._heads(embeddings, forms, self.weight_decays, given)
        ranks = []
        for own in heads:  # a form's heads share one product
            weights, biases = torch.cat([head.weight for head in own]), torch.cat([head.bias for head in own])
            outputs = Head(own[0].form, weights, biases)(embeddings, given.val_nodes)
            ranks += merits(outputs.unflatten(1, (len(own), -1)).transpose(0, 1), given, metric).tolist()
        form, decay = divmod(ranks.index(max(ranks)), len(self.weight_decays))
        settings = named | {"form": self.forms[form], "weight_decay": self.weight_decays[decay]}
        refit = partial(self._refit, embeddings, forms[form], self.weight_decays[decay])
        return Fit.calibrated(Encoding(embeddings), heads[form][decay], given, metric, settings, refit)

    def _refit(self, embeddings: Tensor, form: Form, decay: float, given: Supervision) -> Head:
        return self._heads(embeddings, [form], [decay], given.thinned(MOST_TRAIN, MOST_VAL))[0][0]

    def _heads(
        self, embeddings: Tensor, forms: list[Form], decays: Sequence[float], given: Supervision
    ) -> list[list[Head]]:
        inputs = torch.stack([form(embeddings, given.train_nodes) for form in forms])
        penalties = inputs.new_tensor(list(decays))
        if isinstance(given, Numbers):
            weights, biases = fit_ridge(inputs, given.standardised(given.train_labels), penalties)
        else:
            weights, biases = fit_logistic(inputs, given.train_labels, given.num_classes, penalties, self.steps)
        return [
            [Head(form, *pair) for pair in zip(weights[at], biases[at], strict=True)] for at, form in enumerate(forms)
        ]
