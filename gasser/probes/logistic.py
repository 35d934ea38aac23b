"""The linear probe: logistic or ridge regression on frozen embeddings, with its settings chosen on validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from gasser import checks
from gasser.evaluation.supervision import Supervision
from gasser.heads.linear import Linear, fit_many
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Fit, Probe, selection_keys
from gasser.probes.frozen import refit_scorer
from gasser.support.progress import progress

_NORMALISATION_NAMES = ("raw", "normalized")


@dataclass(kw_only=True)
class Logistic(Probe):
    """A grid search over the weight decay and the normalisation of the centred embeddings.

    Args:
        weight_decays: The L2 coefficients to try.
        forms: The normalisations to try. `raw` divides all rows by one constant, and `normalized` scales each row to
            length 1.
        steps: The maximum number of solver iterations.
    """

    weight_decays: Sequence[float] = (0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
    forms: Sequence[str] = _NORMALISATION_NAMES
    steps: int = 100

    def __post_init__(self) -> None:
        for name, example in (("weight_decays", "[0,1e-3]"), ("forms", "[raw,normalized]")):
            values = getattr(self, name)
            if not checks.is_list(values) or not values:
                raise checks.refuse(name, values, f"a list such as {example}")
        for decay in self.weight_decays:
            checks.number("weight_decays", decay)
        for name in self.forms:
            checks.choice("forms", name, _NORMALISATION_NAMES)
        checks.whole("steps", self.steps)
        self.weight_decays, self.forms = tuple(self.weight_decays), tuple(self.forms)

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        """Returns each split's best fit. An encoder's channels (column groups) are tried together and one by one."""
        embeddings = encoding.embeddings
        column_ranges = _column_ranges(encoding)
        normalisations = {name: self._normalisations(embeddings, *columns) for name, columns in column_ranges.items()}
        best_fits = []
        for split in progress(splits, "splits", stage="Probe"):
            supervision = split.subsampled(MAX_TRAIN, MAX_VAL)
            fits = []
            for channel in column_ranges:
                fit = self._grid_search(encoding, supervision, metric, normalisations[channel])
                if len(column_ranges) > 1:
                    fit = replace(fit, settings={"channel": channel} | fit.settings)
                fits.append(fit)
            best_fits.append(max(fits, key=lambda fit: fit.selection_key))
        return best_fits

    def _normalisations(self, embeddings: Tensor, start: int, end: int) -> list[Normalisation]:
        """The normalisations to try. Each one also selects the columns `start:end`."""
        return [
            Normalisation.centred(embeddings, unit_rows=name == "normalized", start=start, end=end)
            for name in self.forms
        ]

    def _grid_search(
        self, encoding: Encoding, supervision: Supervision, metric: str | None, normalisations: list[Normalisation]
    ) -> Fit:
        embeddings = encoding.embeddings
        inputs = torch.stack([normalise(embeddings, supervision.train_nodes) for normalise in normalisations])
        # `weights` is (normalisations, decays, outputs, width), and `biases` is (normalisations, decays, outputs).
        weights, biases = fit_many(inputs, supervision, self.weight_decays, self.steps)

        keys = {}  # maps (normalisation index, decay index) to [metric, tie-break], which `max` compares in order
        for index, normalisation in enumerate(normalisations):
            outputs = _outputs_by_decay(normalisation, weights[index], biases[index], embeddings, supervision.val_nodes)
            for decay_index, key in enumerate(selection_keys(outputs, supervision, metric).tolist()):
                keys[index, decay_index] = key
        best = max(keys, key=lambda indices: keys[indices])

        normalisation_index, decay_index = best
        normalisation, weight_decay = normalisations[normalisation_index], self.weight_decays[decay_index]
        scorer = Scorer(normalisation, Linear.of(weights[best], biases[best]))
        settings = {"form": self.forms[normalisation_index], "weight_decay": weight_decay}
        refit = partial(refit_scorer, Linear(weight_decay, self.steps), normalisation)
        return Fit.calibrated(encoding, scorer, supervision, metric, settings, refit)


def _column_ranges(encoding: Encoding) -> dict[str, tuple[int, int]]:
    """The ranges (start, end) of columns to try: all columns, and each channel's if there are several channels."""
    width = encoding.embeddings.shape[1]
    ranges = {"all": (0, width)}
    if len(encoding.channels) > 1:
        channel_width = width // len(encoding.channels)
        for index, name in enumerate(encoding.channels):
            ranges[name] = index * channel_width, (index + 1) * channel_width
    return ranges


def _outputs_by_decay(
    normalisation: Normalisation, weights: Tensor, biases: Tensor, embeddings: Tensor, examples: Tensor
) -> Tensor:
    """Returns (decays, examples, outputs). The decays' heads are stacked into one, so that one pass scores them all."""
    num_decays, num_outputs = biases.shape
    stacked_head = Linear.of(weights.flatten(0, 1), biases.flatten())
    outputs = Scorer(normalisation, stacked_head)(embeddings, examples)
    return outputs.unflatten(1, (num_decays, num_outputs)).transpose(0, 1)
