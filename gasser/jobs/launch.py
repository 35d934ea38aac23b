"""One use of the command: what all its jobs share."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gasser.config.report_block import ReportBlock
from gasser.support.text import counted


@dataclass(frozen=True)
class Launch:
    folder: Path
    output_root: Path
    program: tuple[str, ...]  # how the user starts it, with their -cd
    user_folders: Sequence[Path]
    sweep: bool
    jobs: int  # as Hydra counts them: a trial of several seeds is one
    seeds: int  # in each of those
    swept: tuple[str, ...]  # the keys that differ between jobs
    report: ReportBlock
    searches: str = ""  # what each of its searches varies, in words

    @property
    def size(self) -> str:
        trials = f": {counted(self.jobs, 'setting')} with {self.seeds} seeds each" if self.seeds > 1 else ""
        return counted(self.jobs * self.seeds, "job") + trials

    def command(self, overrides: list[str]) -> str:
        return shlex.join([*self.program, *overrides])
