"""How long a command waits beyond its own work, beside the time that Python takes to import torch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tables import TRAIN, header, row
from gasser.results.store import RESULT, read_result

_STORED = 1000
_NEW = 40
_TINY = ["method=propagated", "dataset.num_nodes=60", "dataset.num_features=20", "logger=none"]


def waiting(device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def train(name: str, *overrides: str) -> list[str]:
            return [*TRAIN, f"output_root={Path(folder, name)}", f"device={device}", *overrides]

        exact = train("exact", "dataset=cora", "method=exact")
        stored = train("stored", "-m", *_TINY, f"seed=range({_STORED})")
        commands = [[sys.executable, "-c", "import torch"], exact, stored]
        for command in commands:  # fills the caches, and stores the sweep
            _seconds(command)
        rounds = [[_seconds(command) for command in commands] for _ in range(7)]
        torch, whole, skipping = map(statistics.median, zip(*rounds, strict=True))

        sweep = ["-m", "dataset=cora", "method=exact"]
        one = _seconds(train("one", *sweep, "seed=0")) - _work(Path(folder, "one"))
        many = _seconds(train("many", *sweep, f"seed=range({_NEW + 1})")) - _work(Path(folder, "many"))

    header("command", "seconds", "imports of torch")
    for title, seconds in {
        '`python -c "import torch"`': torch,
        "`method=exact` on Cora, the second time": whole,
        f"A sweep that skips {_STORED:,} stored jobs": skipping,
        "A new job in a sweep on Cora, beyond its own work": (many - one) / _NEW,
    }.items():
        row(title, f"{seconds:.2f}", f"{seconds / torch:.2f}")


def _seconds(command: list[str]) -> float:
    """With W&B offline, as for a user who has not logged in, and with Python's usual cache of bytecode."""
    environment = os.environ | {"WANDB_MODE": "offline", "PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def _work(output_root: Path) -> float:
    return sum(sum(read_result(path)["seconds"].values()) for path in output_root.glob(f"jobs/*/{RESULT}"))
