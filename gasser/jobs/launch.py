"""One use of the command: what all its jobs share."""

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
    folder: Path
    output_root: Path
    program: tuple[str, ...]  # how the user starts it, with their -cd
    composer: Composer
    identities: Identities
    axes: list[list[str]]  # for each key, its overrides; a setting takes one from each list
    sweep: bool
    seeds: int  # how many each setting runs
    swept: tuple[str, ...]  # the keys that differ between jobs
    report: ReportBlock
    max_tasks: int | None  # the most tasks to give Hydra's launcher; None if the command needs no launcher
    searches: str = ""  # what each of its searches varies, in words
    workers: int = 1  # how many run side by side on this machine

    @property
    def jobs(self) -> int:
        """How many jobs Hydra would count: a setting with several `seeds` is one."""
        return math.prod(map(len, self.axes))

    def overrides_of(self, number: int) -> list[str]:
        """The overrides of the setting with that number. As in Hydra, the last key changes fastest."""
        overrides = []
        for axis in reversed(self.axes):
            number, place = divmod(number, len(axis))
            overrides.append(axis[place])
        return overrides[::-1]

    def job(self, overrides: list[str]) -> Job:
        """Composes a job, and adds the digests of the user's modules to its `sources`."""
        job = Job.composed(overrides, self.composer)
        return replace(job, sources=job.sources | self.identities.users_modules(job))

    @property
    def size(self) -> str:
        detail = f": {counted(self.jobs, 'setting')} with {self.seeds} seeds each" if self.seeds > 1 else ""
        return counted(self.jobs * self.seeds, "job") + detail

    def command(self, overrides: list[str]) -> str:
        return shlex.join([*self.program, *overrides])
