"""A launch is one use of the command. A setting is one combination of its swept values, and runs as a job per seed."""

import math
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.config.report_block import ReportBlock
from gasser.jobs.identity import Identities
from gasser.support.text import counted


@dataclass(frozen=True)
class Launch:
    """What all the jobs of a launch share."""

    folder: Path
    output_root: Path
    program: tuple[str, ...]  # the start of its command, such as ("python", "train.py", "-cd", "my_conf")
    composer: Composer
    identities: Identities  # computes the jobs' ids
    axes: list[list[str]]  # such as [["dataset=cora", "dataset=actor"], ["seed=0"]]; a setting takes one of each list
    is_sweep: bool
    num_seeds: int  # how many seeds each setting runs with
    swept_keys: tuple[str, ...]  # the keys that differ between jobs
    report: ReportBlock  # the tables and figures that the experiment declares
    uses_launcher: bool  # whether the jobs go through one of Hydra's launchers, such as joblib or Slurm
    max_hydra_tasks: int  # the launcher divides the settings among at most this many tasks
    search_description: str = ""  # what each search varies, for the console
    num_workers: int = 1  # the number of jobs that run in parallel on this machine

    @property
    def num_settings(self) -> int:
        """The number of combinations of the axes."""
        return math.prod(map(len, self.axes))

    def overrides_of(self, setting_index: int) -> list[str]:
        """As in Hydra, the last key changes fastest from one setting to the next."""
        overrides = []
        quotient = setting_index
        for axis in reversed(self.axes):
            quotient, value_index = divmod(quotient, len(axis))
            overrides.append(axis[value_index])
        return overrides[::-1]

    def job(self, overrides: list[str]) -> Job:
        """Composes a job, and adds the digests of the user's modules to its `file_digests`."""
        job = Job.from_overrides(overrides, self.composer)
        return replace(job, file_digests=job.file_digests | self.identities.user_module_digests(job))

    @property
    def size_description(self) -> str:
        jobs = counted(self.num_settings * self.num_seeds, "job")
        if self.num_seeds == 1:
            return jobs
        return f"{jobs}: {counted(self.num_settings, 'setting')} with {self.num_seeds} seeds each"

    def command(self, overrides: list[str]) -> str:
        return shlex.join([*self.program, *overrides])
