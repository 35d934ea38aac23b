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
    # Appended to the user's WANDB_RUN_ID when each job of a launch gets its own W&B run, so that their ids differ.
    # None for a run that stands for the whole launch: its only job, or the mean over its seeds.
    id_suffix: str | None = None
