"""What Hydra runs for each setting: one job, or one for each of `seeds`."""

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
from gasser.jobs.tracking import mean_for_agent

# Not 0, which would beat a negative score, such as an R² can be.
_WORST = -math.inf


def run_trial(launch: Launch, config: DictConfig) -> float:
    """Returns the mean validation score, or the worst after a failure: an exception would end the whole sweep."""
    make_importable(launch.user_folders)
    number = OmegaConf.select(HydraConfig.get(), "job.num", default=0)  # type: ignore[arg-type]
    try:
        jobs = Job.from_hydra(config).per_seed()
    except GasserError as error:
        if not launch.sweep:
            raise
        Receipt(list(HydraConfig.get().overrides.task), number, error=str(error)).write(launch.folder)
        return _WORST
    with mean_for_agent(jobs, launch):
        scores = [Attempt(job, launch, number).run() for job in jobs]
    return fmean(_WORST if score is None else score for score in scores)
