"""What Optuna makes of a study's trials: the next settings, and which settings mattered."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from gasser.jobs.search.space import Dimension
from gasser.jobs.search.study import Trial
from gasser.support.files import digest

_RANDOM_TRIALS = 10
_REDRAWS = 50
_TPE_REDRAWS = 10  # later ones are at random


def draw(dimensions: dict[str, Dimension], trials: Sequence[Trial], seed: Sequence[int]) -> dict[str, Any]:
    """The next trial's settings, by TPE. A draw that was tried already is repeated, so that it wastes no trial."""
    sampler_seed = int(digest(seed), 16) % 2**32
    distributions = {key: _distribution(dimension) for key, dimension in dimensions.items()}
    tried = [trial.settings for trial in trials]
    with _quiet():
        sampler = optuna.samplers.TPESampler(seed=sampler_seed, n_startup_trials=_RANDOM_TRIALS, constant_liar=True)
        study = _study(dimensions, trials, sampler)
        at_random = optuna.samplers.RandomSampler(seed=sampler_seed)
        for redraw in range(_REDRAWS):
            drawn = study.ask(distributions).params
            settings = {key: _value(dimensions[key], value) for key, value in drawn.items()}
            if settings not in tried:
                break
            if redraw >= _TPE_REDRAWS:
                study.sampler = at_random
    return settings


def importances(dimensions: dict[str, Dimension], trials: Sequence[Trial]) -> dict[str, float]:
    """Shares that sum to 1, by PED-ANOVA: how far the best quarter's values differ from those of all trials."""
    with _quiet():
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(_study(dimensions, trials), evaluator=evaluator)


def _study(
    dimensions: dict[str, Dimension], trials: Sequence[Trial], sampler: optuna.samplers.BaseSampler | None = None
) -> optuna.Study:
    """A trial's value is its rank, since a pruned one has no score to set beside a finished one's."""
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {key: _distribution(dimension) for key, dimension in dimensions.items()}
    worst_first = sorted(trial.sort_key for trial in trials)
    for trial in trials:
        if trial.settings.keys() != dimensions.keys():
            continue  # the untuned one, which may lie outside the space
        params = {key: _param(dimensions[key], value) for key, value in trial.settings.items()}
        running = trial.state == "running"
        state = TrialState.RUNNING if running else TrialState.COMPLETE
        rank = None if running else worst_first.index(trial.sort_key)
        study.add_trial(optuna.trial.create_trial(state=state, value=rank, params=params, distributions=distributions))
    return study


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Optuna gets the indices of the choices, since a choice may be a list."""
    if dimension.choices:
        return CategoricalDistribution(range(len(dimension.choices)))
    if dimension.whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _param(dimension: Dimension, value: Any) -> Any:
    return dimension.choices.index(value) if dimension.choices else value


def _value(dimension: Dimension, param: Any) -> Any:
    if dimension.choices:
        return dimension.choices[param]
    if dimension.whole:
        return param
    rounded = float(f"{param:.3g}")  # as a paper would print it
    return rounded if dimension.low <= rounded <= dimension.high else param


@contextmanager
def _quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
