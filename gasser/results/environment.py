"""The package versions and the hardware that a job ran with, which are needed to reproduce its result exactly."""

import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

import gasser
from gasser.support.runtime import Runtime, cpu_name

_PACKAGES = ("torch", "torch-geometric", "numpy", "scipy", "hydra-core")


def environment(runtime: Runtime) -> dict[str, Any]:
    device = runtime.device
    return {
        "versions": _versions(),
        "commit": _commit(),
        "device": str(device),
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "precision": runtime.precision,
        "threads": torch.get_num_threads(),
        "ranks": runtime.ranks.size,
    }


@cache
def _versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in _PACKAGES}
    return {"gasser": gasser.__version__, "python": platform.python_version(), **packages}


@cache
def _commit() -> str | None:
    """The git commit of gasser's own checkout, or None for an installed copy."""
    checkout = Path(gasser.__file__).parent.parent
    if not (checkout / ".git").exists():
        return None
    # `--exclude=*` ignores tags, so that the result is always a hash.
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--exclude=*", "--abbrev=12"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None
