"""A probe that fits any `Head` to frozen embeddings."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from gasser.errors import GasserError
from gasser.evaluation.supervision import Supervision
from gasser.heads.base import Head
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Fit, Probe


@dataclass(kw_only=True)
class Frozen(Probe):
    """Fits a copy of `head` to the frozen, centred embeddings, and calibrates it on validation."""

    head: Head

    def apply(self, encoding: Encoding, splits: Sequence[Supervision], metric: str | None) -> list[Fit]:
        normalisation = Normalisation.centred(encoding.embeddings, unit_rows=False)
        return [self._fit(encoding, normalisation, split.subsampled(MAX_TRAIN, MAX_VAL), metric) for split in splits]

    def _fit(self, encoding: Encoding, normalisation: Normalisation, split: Supervision, metric: str | None) -> Fit:
        head = copy.deepcopy(self.head)
        train_rows = normalisation(encoding.embeddings, split.train_nodes)
        val_rows = normalisation(encoding.embeddings, split.val_nodes)
        head.tune(train_rows, val_rows, split)
        if head.scores(train_rows[:1]).shape != (1, split.num_classes):
            columns = "1 column" if split.num_classes == 1 else f"{split.num_classes} columns"
            raise GasserError(
                f"{type(head).__name__}.scores must give a matrix with {columns}: one per class (two for a binary "
                "task), or one per label column."
            )
        refit = partial(refit_scorer, head, normalisation)
        return Fit.calibrated(encoding, Scorer(normalisation, head), split, metric, settings={}, refit=refit)


def refit_scorer(head: Head, normalisation: Normalisation, embeddings: Tensor, supervision: Supervision) -> Scorer:
    """Fits a copy of `head` without tuning it again, and returns it uncalibrated."""
    supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
    head = copy.deepcopy(head)
    head.fit(normalisation(embeddings, supervision.train_nodes), supervision)
    return Scorer(normalisation, head)


def as_probe(probe: Probe | Head) -> Probe:
    return Frozen(head=probe) if isinstance(probe, Head) else probe
