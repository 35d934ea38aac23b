"""Fits a method's candidates (each a head on some feature blocks) to one split, and ensembles the best of them.

An ensemble is called a blend, and a member's weight in it is its share. `extractor` is the method's feature extractor:
it lists the candidates, and builds each head's input from the blocks' columns.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from gasser.evaluation.supervision import REGRESSION, Supervision
from gasser.features.candidates import Candidate, CandidateFeatures
from gasser.heads.blend import blend_shares
from gasser.heads.scorer import CHUNK_ROWS, Scorer
from gasser.probes.base import MAX_TRAIN, MAX_VAL, Encoding, Probe, Refit
from gasser.probes.frozen import Frozen
from gasser.tasks.quick import quick_probe

BlockColumns = Mapping[str, Tensor]  # maps a block's name to its columns, (examples, width)

# The weight decays and the maximum train size of the cheap linear probe that first ranks the candidates.
_QUICK_DECAYS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_MAX_QUICK_TRAIN = 15_000
_FULL_FIT_SHARE = 3 / 8  # a linear member with at least this share is fitted again with the job's full probe


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted candidate in a blend."""

    candidate: Candidate
    scorer: Scorer  # calibrated
    share: float = 1.0
    refit: Refit | None = None  # fits the head again to other labels


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted mean of several heads' scores, times the inverse temperature that calibrates it."""

    members: list[Member]
    inverse_temperature: float = 1.0

    @property
    def blocks(self) -> list[str]:
        """The names of the blocks that any member reads."""
        return list(dict.fromkeys(name for member in self.members for name in _block_names(member.candidate)))

    def scores(self, extractor: CandidateFeatures, columns: BlockColumns, examples: Tensor) -> Tensor:
        """Returns (examples, outputs)."""
        chunk_scores = []
        for chunk in examples.split(CHUNK_ROWS):
            rows = select_rows(columns, self.blocks, chunk)
            terms = []
            for member in self.members:
                head_inputs = extractor.head_inputs(member.candidate, rows)  # its blocks, scaled and concatenated
                terms.append(member.share * member.scorer(head_inputs))
            chunk_scores.append(self.inverse_temperature * torch.stack(terms).sum(0))
        return torch.cat(chunk_scores)

    def to(self, device: torch.device) -> "Blend":
        return replace(self, members=[replace(member, scorer=member.scorer.to(device)) for member in self.members])


class Blender:
    """Selects blends for one split. It caches the fitted heads, since blends of different blocks share most of them."""

    def __init__(
        self,
        extractor: CandidateFeatures,
        columns: BlockColumns,
        supervision: Supervision,
        probe: Probe,
        metric: str | None,
    ) -> None:
        self.extractor = extractor
        self.columns = columns
        self.supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
        self._probe = probe
        self.metric = metric
        # Maps (candidate, probe, number of train examples) to the fitted member and its validation scores.
        self._cache: dict[tuple[str, str, int], tuple[Member, Tensor]] = {}

    def select_blend(self, blocks: Collection[str]) -> Blend:
        """Selects a blend of the candidates, each restricted to `blocks`.

        It selects among quick fits, replaces some of the selected ones by full fits, and then selects again.
        """
        supervision = self.supervision
        labels_per_class = len(supervision.train_nodes) / supervision.num_classes
        members, val_scores = {}, {}
        for candidate in self.extractor.candidates_for(blocks):
            has_enough_labels = labels_per_class >= candidate.min_train_per_class
            if has_enough_labels:
                members[candidate.name], val_scores[candidate.name] = self.fit_candidate(candidate, quick=True)
        loss_function = partial(supervision.per_example_losses, labels=supervision.val_labels)
        for name, share in blend_shares(val_scores, loss_function).items():
            candidate = members[name].candidate
            # A candidate with its own head, such as trees, always gets a full fit, to learn from all train examples.
            if share >= _FULL_FIT_SHARE or candidate.head is not None:
                members[name], val_scores[name] = self.fit_candidate(candidate, quick=False)
        shares = blend_shares(val_scores, loss_function)
        blend = Blend([replace(members[name], share=share) for name, share in shares.items()])
        if supervision.kind == REGRESSION:
            return blend
        blended_scores = torch.stack([share * val_scores[name] for name, share in shares.items()]).sum(0)
        inverse_temperature, _ = supervision.calibration(blended_scores)
        return replace(blend, inverse_temperature=float(inverse_temperature))

    def fit_candidate(self, candidate: Candidate, quick: bool) -> tuple[Member, Tensor]:
        """Returns the fitted candidate and its validation scores.

        A `quick` fit uses fewer train examples and a cheap probe. A candidate with its own head uses that as the probe.
        """
        supervision, probe = self.supervision, self._probe
        if quick:
            supervision = supervision.subsampled(_MAX_QUICK_TRAIN, MAX_VAL)
            probe = quick_probe(supervision, _QUICK_DECAYS)
        if candidate.head is not None:
            probe = Frozen(head=candidate.head)
        # The key leaves out the fields that do not affect the fit, so that equivalent candidates share a fit.
        fit_settings = replace(candidate, name="", description="", min_train_per_class=0)
        key = repr(fit_settings), repr(probe), len(supervision.train_nodes)
        if key not in self._cache:
            rows, supervision = _train_and_val_rows(self.extractor, candidate, self.columns, supervision)
            (fit,) = probe.apply(Encoding(rows), [supervision], self.metric)
            member = Member(candidate, fit.scorer, refit=fit.refit)
            self._cache[key] = member, fit.scores_of(supervision.val_nodes)
        member, scores = self._cache[key]
        return replace(member, candidate=candidate), scores


class Refitter:
    """Refits blends to other train labels. It keeps their shares, hyperparameters and calibration."""

    def __init__(self, extractor: CandidateFeatures, columns: BlockColumns, supervision: Supervision) -> None:
        self.extractor = extractor
        self.columns = columns
        self.supervision = supervision
        self._refitted: dict[Scorer, Scorer] = {}  # by original scorer, so that a shared member is refitted once

    def refit(self, blend: Blend) -> Blend:
        return replace(blend, members=[self._refit_member(member) for member in blend.members])

    def _refit_member(self, member: Member) -> Member:
        original = member.scorer
        if original not in self._refitted:
            assert member.refit is not None
            rows, supervision = _train_and_val_rows(self.extractor, member.candidate, self.columns, self.supervision)
            self._refitted[original] = member.refit(rows, supervision).calibrated(original.gain, original.shift)
        return replace(member, scorer=self._refitted[original], refit=None)


def select_rows(columns: BlockColumns, blocks: Collection[str], examples: Tensor) -> dict[str, Tensor]:
    return {name: columns[name][examples.to(columns[name].device)] for name in blocks}


def _block_names(candidate: Candidate) -> list[str]:
    return list(candidate.weights)  # it maps each block's name to the scale of its columns


def _train_and_val_rows(
    extractor: CandidateFeatures, candidate: Candidate, columns: BlockColumns, supervision: Supervision
) -> tuple[Tensor, Supervision]:
    """Returns the candidate's train and validation rows only, and the supervision renumbered to index them."""
    supervision = supervision.subsampled(MAX_TRAIN, MAX_VAL)
    examples = torch.cat([supervision.train_nodes, supervision.val_nodes])
    rows = extractor.head_inputs(candidate, select_rows(columns, _block_names(candidate), examples))
    positions = torch.arange(len(examples), device=rows.device)
    train, val = positions.split([len(supervision.train_nodes), len(supervision.val_nodes)])
    return rows, replace(supervision, train_nodes=train, val_nodes=val)
