"""The linear probe: logistic or ridge regression on frozen embeddings, with its settings chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.supervision import Supervision
from gasser.heads.linear import Linear, fit_many
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import MOST_TRAIN, MOST_VAL, Encoding, Fit, Probe, validation_scores
from gasser.probes.frozen import fitted_scorer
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
            values = getattr(self, name)
            if not checks.is_list(values) or not values:
                raise checks.refuse(name, values, f"a list such as {example}")
        for decay in self.weight_decays:
            checks.number("weight_decays", decay)
        for form in self.forms:
            checks.choice("forms", form, FORMS)
        checks.whole("steps", self.steps)
        self.weight_decays, self.forms = tuple(self.weight_decays), tuple(self.forms)

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        """The best fit on validation for each split. It may use all the encoder's channels, or one alone."""
        channels = self._channels(encoding)
        fits = []
        for split in progress(splits, "splits", stage="Probe"):
            supervision = split.thinned(MOST_TRAIN, MOST_VAL)
            tried = [self._best(encoding, supervision, metric, settings, forms) for settings, forms in channels]
            fits.append(max(tried, key=lambda fit: fit.validation))
        return fits

    def _channels(self, encoding: Encoding) -> list[tuple[dict[str, Any], list[Normalisation]]]:
        """For each choice of channels: its entry in the result's settings, and a normalisation for each form."""
        embeddings, names = encoding.embeddings, encoding.channels
        if len(names) < 2:
            return [({}, self._normalisations(embeddings))]
        width = embeddings.shape[1] // len(names)
        channels = [({"channel": "all"}, self._normalisations(embeddings))]
        for place, name in enumerate(names):
            channels.append(({"channel": name}, self._normalisations(embeddings, place * width, (place + 1) * width)))
        return channels

    def _normalisations(self, embeddings: Tensor, start: int = 0, end: int | None = None) -> list[Normalisation]:
        return [Normalisation.centred(embeddings, form == "normalized", start, end) for form in self.forms]

    def _best(
        self,
        encoding: Encoding,
        supervision: Supervision,
        metric: str | None,
        settings: dict[str, Any],
        normalisations: list[Normalisation],
    ) -> Fit:
        embeddings, decays = encoding.embeddings, self.weight_decays
        inputs = torch.stack([normalise(embeddings, supervision.train_nodes) for normalise in normalisations])
        weights, biases = fit_many(inputs, supervision, decays, self.steps)

        scores = []  # form by form, and decay by decay within a form
        for form, normalisation in enumerate(normalisations):
            all_decays = Linear.of(weights[form].flatten(0, 1), biases[form].flatten())  # one wide head scores them all
            outputs = Scorer(normalisation, all_decays)(embeddings, supervision.val_nodes)
            outputs = outputs.unflatten(1, (len(decays), -1)).transpose(0, 1)
            scores += validation_scores(outputs, supervision, metric).tolist()
        form, decay = divmod(scores.index(max(scores)), len(decays))

        scorer = Scorer(normalisations[form], Linear.of(weights[form, decay], biases[form, decay]))
        settings = settings | {"form": self.forms[form], "weight_decay": decays[decay]}
        refit = partial(fitted_scorer, Linear(decays[decay], self.steps), normalisations[form])
        return Fit.calibrated(encoding, scorer, supervision, metric, settings, refit)
