"""Uses Optuna to sample a search's next settings, and to estimate each hyperparameter's importance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from gasser.jobs.search.space import Dimension
from gasser.jobs.search.study import Trial
from gasser.support.files import digest

_RANDOM_TRIALS = 10  # a search samples this many trials at random before it uses TPE
_MAX_DRAWS = 50  # attempts to find settings that no trial has had
_TPE_DRAWS = 11  # of those attempts, this many use TPE, and the rest sample at random


def draw(dimensions: dict[str, Dimension], trials: Sequence[Trial], seed: Sequence[int]) -> dict[str, Any]:
    """Samples the next trial's settings by TPE. Draws again if an earlier trial had the same settings."""
    sampler_seed = int(digest(seed), 16) % 2**32
    distributions = {key: _distribution(dimension) for key, dimension in dimensions.items()}
    tried = [trial.settings for trial in trials]
    with _quiet():
        sampler = optuna.samplers.TPESampler(seed=sampler_seed, n_startup_trials=_RANDOM_TRIALS, constant_liar=True)
        study = _optuna_study(dimensions, trials, sampler)
        for attempt in range(_MAX_DRAWS):
            if attempt == _TPE_DRAWS:
                study.sampler = optuna.samplers.RandomSampler(seed=sampler_seed)
            params = study.ask(distributions).params
            settings = {key: _from_optuna(dimensions[key], value) for key, value in params.items()}
            if settings not in tried:
                break
    return settings


def importances(dimensions: dict[str, Dimension], trials: Sequence[Trial]) -> dict[str, float]:
    """Shares that sum to 1, by PED-ANOVA: how far the best quarter's values differ from those of all trials."""
    with _quiet():
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(_optuna_study(dimensions, trials), evaluator=evaluator)


def _optuna_study(
    dimensions: dict[str, Dimension], trials: Sequence[Trial], sampler: optuna.samplers.BaseSampler | None = None
) -> optuna.Study:
    """Builds an in-memory study of the trials. Their objective is their rank, since pruned ones have no final score."""
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {key: _distribution(dimension) for key, dimension in dimensions.items()}
    ascending_keys = sorted(trial.sort_key for trial in trials)
    for trial in trials:
        if trial.settings.keys() != dimensions.keys():
            continue  # the first trial runs untuned, so it lacks sampled values
        params = {key: _to_optuna(dimensions[key], value) for key, value in trial.settings.items()}
        is_running = trial.state == "running"
        state = TrialState.RUNNING if is_running else TrialState.COMPLETE
        rank = None if is_running else ascending_keys.index(trial.sort_key)
        study.add_trial(optuna.trial.create_trial(state=state, value=rank, params=params, distributions=distributions))
    return study


def _distribution(dimension: Dimension) -> BaseDistribution:
    """Optuna gets the indices of the choices, since a choice may be a list."""
    if dimension.choices:
        return CategoricalDistribution(range(len(dimension.choices)))
    if dimension.whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _to_optuna(dimension: Dimension, value: Any) -> Any:
    return dimension.choices.index(value) if dimension.choices else value


def _from_optuna(dimension: Dimension, param: Any) -> Any:
    if dimension.choices:
        return dimension.choices[param]
    if dimension.whole:
        return param
    rounded = float(f"{param:.3g}")  # to three significant digits
    return rounded if dimension.low <= rounded <= dimension.high else param


@contextmanager
def _quiet() -> Iterator[None]:
    original_verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(original_verbosity)
