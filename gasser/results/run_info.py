"""Describes a job to an experiment tracker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class RunInfo:
    name: str
    group: str | None
    config: dict[str, Any]
    folder: Path
    output_root: Path
    launch_folder: Path | None = None  # shared by the jobs of one command
    # Tells apart the runs of a command with several jobs. None if the run stands for the whole command: it logs the
    # command's only job, or the mean over the command's seeds.
    id_suffix: str | None = None
