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
    axes: list[list[str]]  # for each key, its overrides. A setting takes one from each.
    sweep: bool
    seeds: int  # in each setting
    swept: tuple[str, ...]  # the keys that differ between jobs
    report: ReportBlock
    max_tasks: int | None  # the most that a launcher of Hydra's is given. None where the command needs no launcher.
    searches: str = ""  # what each of its searches varies, in words
    workers: int = 1  # that run side by side on this machine

    @property
    def jobs(self) -> int:
        """As Hydra counts them: a setting with several seeds is one."""
        return math.prod(map(len, self.axes))

    def overrides_of(self, number: int) -> list[str]:
        """In Hydra's order, where the last key changes fastest."""
        overrides = []
        for axis in reversed(self.axes):
            number, place = divmod(number, len(axis))
            overrides.append(axis[place])
        return overrides[::-1]

    def job(self, overrides: list[str]) -> Job:
        """With the digests of the user's modules beside those of their config files."""
        job = Job.composed(overrides, self.composer)
        return replace(job, sources=job.sources | self.identities.users_modules(job))

    @property
    def size(self) -> str:
        trials = f": {counted(self.jobs, 'setting')} with {self.seeds} seeds each" if self.seeds > 1 else ""
        return counted(self.jobs * self.seeds, "job") + trials

    def command(self, overrides: list[str]) -> str:
        return shlex.join([*self.program, *overrides])
