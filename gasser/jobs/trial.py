"""What Hydra runs for each setting: one job, one for each of `seeds`, or a trial of a search."""

import math
from statistics import fmean

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from gasser.config.composing import make_importable
from gasser.config.job import Job
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import Receipt
from gasser.jobs.resuming import Attempt
from gasser.jobs.search.running import run_search_trial
from gasser.jobs.tracking import mean_for_agent

# Not 0, which would beat a negative score, such as an R² can be.
_WORST = -math.inf


def run_trial(launch: Launch, config: DictConfig) -> float:
    """Returns the mean validation score, or the worst after a failure: an exception would end the whole sweep."""
    make_importable(launch.user_folders)
    number = OmegaConf.select(HydraConfig.get(), "job.num", default=0)  # type: ignore[arg-type]
    try:
        job = Job.from_hydra(config, launch.user_folders)
        if job.search:
            return _mean(run_search_trial(job, launch, number))
    except GasserError as error:
        if not launch.sweep:
            raise
        Receipt(list(HydraConfig.get().overrides.task), number, error=str(error)).write(launch.folder)
        return _WORST
    jobs = job.per_seed()
    with mean_for_agent(jobs, launch):
        return _mean([Attempt(seed_job, launch, number).run() for seed_job in jobs])


def _mean(receipts: list[Receipt]) -> float:
    return fmean(_WORST if receipt.score is None else receipt.score for receipt in receipts)
