"""Runs a launch's settings: each is one job, one for each of `seeds`, or a trial of a search."""

from collections.abc import Iterable

from gasser.config.job import Job
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import Receipt
from gasser.jobs.resuming import Attempt
from gasser.jobs.search.running import run_search_trial
from gasser.jobs.tracking import log_mean_for_agent


def run_settings(launch: Launch, numbers: Iterable[int]) -> None:
    """In a sweep, a setting that fails leaves a receipt, and the others still run."""
    for number in numbers:
        overrides = launch.overrides_of(number)
        try:
            _run(launch.job(overrides), launch, number)
        except GasserError as error:
            if not launch.sweep:
                raise
            Receipt(overrides, number, error=str(error)).write(launch.folder)


def _run(job: Job, launch: Launch, number: int) -> None:
    if job.search:
        run_search_trial(job, launch, number)
        return
    seed_jobs = job.per_seed()
    with log_mean_for_agent(seed_jobs, launch):
        for seed_job in seed_jobs:
            Attempt(seed_job, launch, number).run()


def skip_stored(launch: Launch) -> list[int]:
    """Writes receipts for the stored settings, so that they need no worker. Returns the other settings' numbers."""
    pending = []
    for number in range(launch.num_settings):
        if _is_stored(launch, number):
            run_settings(launch, [number])
        else:
            pending.append(number)
    return pending


def _is_stored(launch: Launch, number: int) -> bool:
    try:
        job = launch.job(launch.overrides_of(number))
        return not job.search and all(Attempt(seed_job, launch, number).is_stored() for seed_job in job.per_seed())
    except GasserError:
        return False  # the worker that runs this setting reports the error
