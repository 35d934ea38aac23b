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
    launch_folder: Path | None = None  # shared by the jobs of one launch
    # Tells apart the tracker's runs, if a launch has one for each of several jobs. None for the launch's main run,
    # which logs the launch's only job, or the mean over its seeds.
    id_suffix: str | None = None
