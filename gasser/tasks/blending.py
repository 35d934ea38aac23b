"""Fits a method's candidates (each a head on some feature blocks) to one split, and ensembles the best of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from gasser.evaluation.supervision import Supervision
from gasser.features.mixtures import Candidate, Mixtures
from gasser.heads.blend import blend_shares
from gasser.heads.scorer import CHUNK_ROWS, Scorer
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Probe, Refit
from gasser.probes.frozen import Frozen
from gasser.tasks.quick import quick_probe

BlockColumns = Mapping[str, Tensor]  # maps a block's name to its columns, (examples, width)

# The settings of the cheap linear probe that first ranks the candidates.
_QUICK_DECAYS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_QUICK_TRAIN = 15_000
_FULL_FIT_SHARE = 3 / 8  # a linear member with at least this weight is fitted again with the job's full probe


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted candidate in a blend."""

    candidate: Candidate
    scorer: Scorer  # calibrated
    share: float = 1.0  # its weight in the blend
    refit: Refit | None = None


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of several heads' scores, times the inverse temperature `gain`."""

    members: list[Member]
    gain: float = 1.0

    @property
    def blocks(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.candidate.weights))

    def scores(self, mixtures: Mixtures, columns: BlockColumns, examples: Tensor) -> Tensor:
        """Returns (examples, outputs). `mixtures` concatenates the blocks that each member reads."""
        chunk_scores = []
        for chunk in examples.split(CHUNK_ROWS):
            rows = select_rows(columns, self.blocks, chunk)
            terms = [member.share * member.scorer(mixtures.mixed(member.candidate, rows)) for member in self.members]
            chunk_scores.append(self.gain * torch.stack(terms).sum(0))
        return torch.cat(chunk_scores)

    def to(self, device: torch.device) -> "Blend":
        return replace(self, members=[replace(member, scorer=member.scorer.to(device)) for member in self.members])


class Blender:
    """Selects blends for one split. It caches the fitted heads, since blends of different blocks share most of them."""

    def __init__(
        self, mixtures: Mixtures, columns: BlockColumns, supervision: Supervision, probe: Probe, metric: str | None
    ) -> None:
        self.mixtures = mixtures
        self.columns = columns
        self.supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
        self._probe = probe
        self.metric = metric
        self._cache: dict[str, tuple[Member, Tensor]] = {}

    def blend(self, blocks: Collection[str]) -> Blend:
        """Selects a blend of the candidates, each restricted to `blocks`.

        It selects among quick fits, fits the main members again with the full probe, and then selects again.
        """
        supervision = self.supervision
        labels_per_output = len(supervision.train_nodes) / supervision.num_classes
        applicable = self.mixtures.candidates_for(blocks)
        candidates = [candidate for candidate in applicable if candidate.least_labels <= labels_per_output]
        members, scores = {}, {}
        for candidate in candidates:
            members[candidate.name], scores[candidate.name] = self.fitted(candidate, quickly=True)
        loss_function = partial(supervision.losses, labels=supervision.val_labels)
        shares = blend_shares(scores, loss_function)
        for name, share in shares.items():
            if share >= _FULL_FIT_SHARE or members[name].candidate.head is not None:
                members[name], scores[name] = self.fitted(members[name].candidate, quickly=False)
        shares = blend_shares(scores, loss_function)
        blend = Blend([replace(members[name], share=share) for name, share in shares.items()])
        if supervision.kind == "numbers":
            return blend
        blended_scores = torch.stack([share * scores[name] for name, share in shares.items()]).sum(0)
        gain, _ = supervision.calibration(blended_scores)
        return replace(blend, gain=float(gain))

    def fitted(self, candidate: Candidate, quickly: bool) -> tuple[Member, Tensor]:
        """Returns the fitted candidate and its validation scores. A candidate with its own head ignores the probe."""
        supervision, probe = self.supervision, self._probe
        if quickly:
            supervision = supervision.subsampled(_QUICK_TRAIN, MAX_VAL)
            probe = quick_probe(supervision, _QUICK_DECAYS)
        if candidate.head is not None:
            probe = Frozen(head=candidate.head)
        # The cache key omits the name, so that identical candidates share one fit.
        anonymous = replace(candidate, name="", meaning="", least_labels=0)
        key = repr([anonymous, probe, len(supervision.train_nodes)])
        if key not in self._cache:
            rows, supervision = _train_and_val_rows(self.mixtures, candidate, self.columns, supervision)
            (fit,) = probe.apply(Encoding(rows), [supervision], self.metric)
            member = Member(candidate, fit.scorer, refit=fit.refit)
            self._cache[key] = member, fit.scores_of(supervision.val_nodes)
        member, scores = self._cache[key]
        return replace(member, candidate=candidate), scores

    def refitter(self, columns: BlockColumns, supervision: Supervision) -> Callable[[Blend], Blend]:
        """A function that refits a blend to other train labels. It keeps the shares, settings and calibration."""
        scorers: dict[Scorer, Scorer] = {}  # maps old to refitted, so that blends with a common member fit it once

        def refit_member(member: Member) -> Member:
            if member.scorer not in scorers:
                assert member.refit is not None
                rows, row_supervision = _train_and_val_rows(self.mixtures, member.candidate, columns, supervision)
                scorer = member.refit(rows, row_supervision)
                scorers[member.scorer] = scorer.calibrated(member.scorer.gain, member.scorer.shift)
            return replace(member, scorer=scorers[member.scorer], refit=None)

        return lambda blend: replace(blend, members=list(map(refit_member, blend.members)))


def select_rows(columns: BlockColumns, blocks: Collection[str], examples: Tensor) -> dict[str, Tensor]:
    return {name: columns[name][examples.to(columns[name].device)] for name in blocks}


def _train_and_val_rows(
    mixtures: Mixtures, candidate: Candidate, columns: BlockColumns, supervision: Supervision
) -> tuple[Tensor, Supervision]:
    """Returns the candidate's train and validation rows only, and the supervision renumbered to index them."""
    supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
    examples = torch.cat([supervision.train_nodes, supervision.val_nodes])
    rows = mixtures.mixed(candidate, select_rows(columns, candidate.weights, examples))
    positions = torch.arange(len(examples), device=rows.device)
    train, val = positions.split([len(supervision.train_nodes), len(supervision.val_nodes)])
    return rows, replace(supervision, train_nodes=train, val_nodes=val)
