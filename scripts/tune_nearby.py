"""The small search that every baseline gets. It writes the winner on validation below conf/tuned/searched.

The four settings are the preset, its learning rate times and over four, and one layer in place of two or two for one.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from gasser.config.components import build
from gasser.config.job import Job

PROJECT = Path(__file__).resolve().parent.parent


def sweeps(job: Job) -> list[list[str]]:
    rate = job.config["framework"]["lr"]
    widths = build(job, "encoder").widths
    return [
        [f"framework.lr={rate},{rate * 4},{rate / 4}"],
        [f"encoder.hidden={widths[-1]}", f"encoder.layers={2 if len(widths) == 1 else 1}"],
    ]


def python(*command: str | Path) -> None:
    code = subprocess.call([sys.executable, *command], cwd=PROJECT)
    if code:
        sys.exit(code)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/tune_nearby.py", description=__doc__)
    parser.add_argument("method")
    parser.add_argument("dataset")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    root = PROJECT / "outputs" / "tune" / arguments.method / arguments.dataset
    job = [f"method={arguments.method}", f"dataset={arguments.dataset}", "seed=100", "tuning=none", "logger=none"]
    job += [f"output_root={root}", *arguments.overrides]

    shutil.rmtree(root / "launches", ignore_errors=True)  # stored jobs stay, so a stopped search goes on
    for sweep in sweeps(Job.composed(job)):
        python("train.py", "-m", *job, *sweep)
    launches = sorted(root.glob("launches/*"))
    python("-m", "gasser.cli.presets", *launches, "--to", "conf", "--group", "tuned/searched", "--force")


if __name__ == "__main__":
    main()
