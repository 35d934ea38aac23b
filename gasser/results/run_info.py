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
    # Set if each of the command's jobs gets its own run in the tracker. None for a lone job, or for a mean over seeds.
    job_id: str | None = None
