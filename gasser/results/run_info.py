"""What a logger is told about a job."""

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
    launch: Path | None = None  # a folder that the jobs of one command share
    part: str | None = None  # a short id among its command's runs; None for the only run, or for their mean
