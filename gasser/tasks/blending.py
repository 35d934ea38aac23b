"""Fits a method's candidates to one split, and blends those that validation finds good."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.features.mixtures import Candidate, Mixtures
from gasser.heads.blend import blend_shares
from gasser.heads.scorer import ROWS_AT_ONCE, Scorer
from gasser.probes.base import MOST_TRAIN, MOST_VAL, Encoding, Probe, Refit
from gasser.probes.frozen import Frozen
from gasser.tasks.quick import quick_probe

Columns = Mapping[str, Tensor]  # of each block, with a row for each example

# A quick probe with these settings is enough to rank the candidates.
_QUICK_DECAYS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_QUICK_TRAIN = 15_000
_LEADING = 3 / 8  # a linear member with this share of the blend is fitted again, by the job's own, slower probe


@dataclass(frozen=True, eq=False)
class Member:
    candidate: Candidate
    scorer: Scorer  # calibrated
    share: float = 1.0
    refit: Refit | None = None


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of several heads' scores, times `gain`."""

    members: list[Member]
    gain: float = 1.0

    @property
    def blocks(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.candidate.weights))

    def scores(self, mixtures: Mixtures, columns: Columns, examples: Tensor) -> Tensor:
        """(examples, outputs)"""
        parts = []
        for part in examples.split(ROWS_AT_ONCE):
            rows = rows_of(columns, self.blocks, part)
            terms = [member.share * member.scorer(mixtures.mixed(member.candidate, rows)) for member in self.members]
            parts.append(self.gain * torch.stack(terms).sum(0))
        return torch.cat(parts)

    def to(self, device: torch.device) -> "Blend":
        return replace(self, members=[replace(member, scorer=member.scorer.to(device)) for member in self.members])


class Blender:
    """Makes one split's blends. It caches the fitted heads, since a stored model's blends share most of them."""

    def __init__(
        self, mixtures: Mixtures, columns: Columns, supervision: Supervision, probe: Probe, metric: str | None
    ) -> None:
        self.mixtures = mixtures
        self.columns = columns
        self.supervision = supervision.thinned(MOST_TRAIN, MOST_VAL)
        self._probe = probe
        self.metric = metric
        self._fitted: dict[str, tuple[Member, Tensor]] = {}

    def blend(self, blocks: Collection[str]) -> Blend:
        """Blends the candidates, each restricted to `blocks`: first with quick fits, then with the leaders refitted."""
        supervision = self.supervision
        labels_per_output = len(supervision.train_nodes) / supervision.num_classes
        offered = self.mixtures.offered(blocks)
        candidates = [candidate for candidate in offered if candidate.least_labels <= labels_per_output]
        members, scores = {}, {}
        for candidate in candidates:
            members[candidate.name], scores[candidate.name] = self.fitted(candidate, quickly=True)
        losses = partial(supervision.losses, labels=supervision.val_labels)
        shares = blend_shares(scores, losses)
        for name, share in shares.items():
            if share >= _LEADING or members[name].candidate.head is not None:
                members[name], scores[name] = self.fitted(members[name].candidate, quickly=False)
        shares = blend_shares(scores, losses)
        blend = Blend([replace(members[name], share=share) for name, share in shares.items()])
        if supervision.kind == "numbers":
            return blend
        blended = torch.stack([share * scores[name] for name, share in shares.items()]).sum(0)
        gain, _ = supervision.calibration(blended)
        return replace(blend, gain=float(gain))

    def fitted(self, candidate: Candidate, quickly: bool) -> tuple[Member, Tensor]:
        """The fitted candidate, and its scores of the validation examples."""
        supervision, probe = self.supervision, self._probe
        if quickly:
            supervision = supervision.thinned(_QUICK_TRAIN, MOST_VAL)
            probe = quick_probe(supervision, _QUICK_DECAYS)
        if candidate.head is not None:
            probe = Frozen(head=candidate.head)
        anonymous = replace(candidate, name="", meaning="", least_labels=0)  # two names may share one fit
        key = repr([anonymous, probe, len(supervision.train_nodes)])
        if key not in self._fitted:
            rows, supervision = _split_rows(self.mixtures, candidate, self.columns, supervision)
            (fit,) = probe.apply(Encoding(rows), [supervision], self.metric)
            self._fitted[key] = Member(candidate, fit.scorer, refit=fit.refit), fit.scores_of(supervision.val_nodes)
        return self._fitted[key]

    def refitter(self, columns: Columns, supervision: Supervision) -> Callable[[Blend], Blend]:
        """A function that refits a blend to other train labels. It keeps the shares, settings and calibration."""
        scorers: dict[Scorer, Scorer] = {}

        def refitted(member: Member) -> Member:
            if member.scorer not in scorers:
                assert member.refit is not None
                rows, labels = _split_rows(self.mixtures, member.candidate, columns, supervision)
                scorer = member.refit(rows, labels)
                scorers[member.scorer] = scorer.calibrated(member.scorer.gain, member.scorer.shift)
            return replace(member, scorer=scorers[member.scorer], refit=None)

        return lambda blend: replace(blend, members=list(map(refitted, blend.members)))


def rows_of(columns: Columns, blocks: Collection[str], examples: Tensor) -> dict[str, Tensor]:
    return {name: columns[name][examples.to(columns[name].device)] for name in blocks}


def _split_rows(
    mixtures: Mixtures, candidate: Candidate, columns: Columns, supervision: Supervision
) -> tuple[Tensor, Supervision]:
    """Only the train and validation rows, which keeps a large graph cheap, and the supervision renumbered to match."""
    supervision = supervision.thinned(MOST_TRAIN, MOST_VAL)
    examples = torch.cat([supervision.train_nodes, supervision.val_nodes])
    rows = mixtures.mixed(candidate, rows_of(columns, candidate.weights, examples))
    places = torch.arange(len(examples), device=rows.device)
    train, val = places.split([len(supervision.train_nodes), len(supervision.val_nodes)])
    return rows, replace(supervision, train_nodes=train, val_nodes=val)
