"""Runs a launch's settings.

A setting is one combination of the swept values. It runs as one job per seed, or as one trial of a search.
"""

from collections.abc import Iterable

from gasser.config.job import Job
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import Receipt
from gasser.jobs.resuming import Attempt
from gasser.jobs.search.running import run_search_trial
from gasser.jobs.tracking import log_mean_for_wandb_agent


def run_settings(launch: Launch, setting_indices: Iterable[int]) -> None:
    """In a sweep, a setting that fails leaves a receipt, and the others still run."""
    for index in setting_indices:
        overrides = launch.overrides_of(index)
        try:
            _run(launch.job(overrides), launch, index)
        except GasserError as error:
            if not launch.is_sweep:
                raise
            Receipt(overrides, index, error=str(error)).write(launch.folder)


def _run(job: Job, launch: Launch, index: int) -> None:
    if job.search:
        run_search_trial(job, launch, index)
        return
    seed_jobs = job.per_seed()
    with log_mean_for_wandb_agent(seed_jobs, launch):
        for seed_job in seed_jobs:
            Attempt(seed_job, launch, index).run()


def skip_stored(launch: Launch) -> list[int]:
    """Skips the settings whose results are stored, so that they need no worker. Returns the other settings' indices."""
    pending = []
    for index in range(launch.num_settings):
        if _is_stored(launch, index):
            run_settings(launch, [index])  # a stored job only writes its receipt
        else:
            pending.append(index)
    return pending


def _is_stored(launch: Launch, index: int) -> bool:
    try:
        job = launch.job(launch.overrides_of(index))
        return not job.search and all(Attempt(seed_job, launch, index).is_stored() for seed_job in job.per_seed())
    except GasserError:
        return False  # the worker that runs this setting reports the error
