"""Lets validation choose among the candidates that a method offers."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor

from gasser.evaluation import names
from gasser.evaluation.metrics import measure
from gasser.evaluation.supervision import Supervision
from gasser.features.base import InferenceViews
from gasser.features.mixtures import Candidate, Mixtures
from gasser.graph import Graph
from gasser.heads.blend import simplest_good
from gasser.method import Trained
from gasser.probes.base import Encoding, Fit, Probe
from gasser.probes.frozen import Frozen
from gasser.tasks.base import Task, renumbered
from gasser.tasks.quick import QUICK_TRAIN, QUICK_VAL, quick_probe
from gasser.training.trainer import Trainer

log = logging.getLogger(__name__)

# Enough to rank a few candidates. The job's own probe then runs on the winner alone.
_QUICK_DECAYS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


def chosen_fits(
    task: Task, trained: Trained, graph: Graph, trainer: Trainer, splits: Sequence[Supervision]
) -> list[Fit]:
    """A fit for each split. Each chooses for itself, since one split's validation nodes are another's test nodes."""
    mixtures = trained.features
    assert isinstance(mixtures, Mixtures)
    choices = _choices(task, mixtures, trained.inference_views(graph, trainer.cache), splits)
    fits = {}
    # The splits that chose one candidate share its embeddings.
    for name, candidate in {choice.name: choice for choice in choices}.items():
        encoding = Encoding.of(replace(trained, features=mixtures.choosing(candidate)), graph, trainer)
        places = [place for place, choice in enumerate(choices) if choice.name == name]
        fitted = _with_head(task, candidate, task.probe).fit(encoding, [splits[place] for place in places])
        for place, fit in zip(places, fitted, strict=True):
            fits[place] = replace(fit, settings={"channels": name} | fit.settings)
    return [fits[place] for place in range(len(splits))]


def _with_head(task: Task, candidate: Candidate, otherwise: Probe) -> Task:
    return replace(task, probe=otherwise if candidate.head is None else Frozen(head=candidate.head))


def _choices(task: Task, mixtures: Mixtures, views: InferenceViews, splits: Sequence[Supervision]) -> list[Candidate]:
    splits = [split.thinned(QUICK_TRAIN, QUICK_VAL) for split in splits]
    # Only the splits' own nodes are embedded, so that a large graph costs no more.
    nodes = torch.cat([part.flatten() for split in splits for part in (split.train_nodes, split.val_nodes)]).unique()
    splits = [renumbered(split, nodes) for split in splits]
    quick = quick_probe(splits[0], _QUICK_DECAYS)
    candidates: dict[str, Candidate] = {}
    scores: list[dict[str, Tensor]] = [{} for _ in splits]  # of each split's validation examples, by candidate
    with torch.no_grad():
        for candidate, rows in mixtures.candidates(views, nodes):
            candidates[candidate.name] = candidate
            fits = _with_head(task, candidate, quick).fit(Encoding(rows), splits)
            for place, fit in enumerate(fits):
                scores[place][candidate.name] = fit.scores_of(splits[place].val_nodes)

    choices = []
    for split, by_name in zip(splits, scores, strict=True):
        losses = {name: task.losses(outputs, split) for name, outputs in by_name.items()}
        choices.append(candidates[simplest_good(losses)])
    _tell(choices, scores, splits, task.metric or splits[0].usual_metric)
    return choices


def _tell(choices: list[Candidate], scores: list[dict[str, Tensor]], splits: list[Supervision], metric: str) -> None:
    chosen = [choice.name for choice in choices]
    for name, count in Counter(chosen).most_common():
        share = f" in {count} of {len(splits)} splits" if len(splits) > 1 else ""
        log.info("Validation chose %r%s: %s.", name, share, choices[chosen.index(name)].meaning)

    def mean_score(candidates: list[str]) -> str:
        values = [
            measure(metric, scores[place][name], splits[place].val_labels) for place, name in enumerate(candidates)
        ]
        return names.shown(metric, fmean(map(float, values)))

    if "own" in scores[0]:
        message = "Under a quick probe, validation %s is %s from the features alone, and %s as chosen."
        log.info(message, names.title(metric), mean_score(["own"] * len(splits)), mean_score(chosen))
