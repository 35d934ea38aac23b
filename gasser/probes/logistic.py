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
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Fit, Probe, validation_scores
from gasser.probes.frozen import refit_scorer
from gasser.support.progress import progress

FORMS = ("raw", "normalized")


@dataclass(kw_only=True)
class Logistic(Probe):
    """A grid search over `weight_decays` and `forms`, which are ways to normalise the centred embeddings.

    `raw` divides all rows by one constant, and `normalized` scales each row to length 1.
    """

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
        """Returns each split's best fit. An encoder's channels (column groups) are tried together and one by one."""
        channels = self._channel_choices(encoding)
        fits = []
        for split in progress(splits, "splits", stage="Probe"):
            supervision = split.subsampled(MAX_TRAIN, MAX_VAL)
            channel_fits = [
                self._grid_search(encoding, supervision, metric, settings, normalisations)
                for settings, normalisations in channels
            ]
            fits.append(max(channel_fits, key=lambda fit: fit.validation))
        return fits

    def _channel_choices(self, encoding: Encoding) -> list[tuple[dict[str, Any], list[Normalisation]]]:
        """For each choice of channels: its entry in the result's settings, and a normalisation for each form."""
        embeddings, names = encoding.embeddings, encoding.channels
        if len(names) < 2:
            return [({}, self._normalisations(embeddings))]
        width = embeddings.shape[1] // len(names)
        channels = [({"channel": "all"}, self._normalisations(embeddings))]
        for index, name in enumerate(names):
            normalisations = self._normalisations(embeddings, start=index * width, end=(index + 1) * width)
            channels.append(({"channel": name}, normalisations))
        return channels

    def _normalisations(self, embeddings: Tensor, start: int = 0, end: int | None = None) -> list[Normalisation]:
        return [Normalisation.centred(embeddings, form == "normalized", start, end) for form in self.forms]

    def _grid_search(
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

        scores = []  # the (form, decay) grid, flattened
        for form, normalisation in enumerate(normalisations):
            # The heads of all decays are stacked into one, so that a single pass scores them all.
            stacked_head = Linear.of(weights[form].flatten(0, 1), biases[form].flatten())
            outputs = Scorer(normalisation, stacked_head)(embeddings, supervision.val_nodes)
            outputs = outputs.unflatten(1, (len(decays), -1)).transpose(0, 1)  # (decays, examples, outputs)
            scores += validation_scores(outputs, supervision, metric).tolist()
        best_form, best_decay = divmod(scores.index(max(scores)), len(decays))

        normalisation, weight_decay = normalisations[best_form], decays[best_decay]
        scorer = Scorer(normalisation, Linear.of(weights[best_form, best_decay], biases[best_form, best_decay]))
        settings = settings | {"form": self.forms[best_form], "weight_decay": weight_decay}
        refit = partial(refit_scorer, Linear(weight_decay, self.steps), normalisation)
        return Fit.calibrated(encoding, scorer, supervision, metric, settings, refit)
