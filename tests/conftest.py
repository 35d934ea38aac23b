import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Before torch loads: test workers run side by side, and exact repeats need one thread count.
os.environ |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "WANDB_ERROR_REPORTING": "false"}
os.environ |= {"WANDB_MODE": "offline", "WANDB__DISABLE_META": "true", "WANDB__DISABLE_STATS": "true"}

import pytest
import torch
from hydra.core.global_hydra import GlobalHydra
from hypothesis import HealthCheck, settings

from tests.helpers import ROOT

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

TINY = ["dataset.num_nodes=120", "dataset.num_features=200", "encoder.hidden=16", "framework.epochs=3"]


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Command:
    """Runs the command line with its own output and data folders, in this process or in a new one."""

    def __init__(self, folder, capsys, monkeypatch):
        self.output, self.data = folder / "outputs", folder / "data"
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def arguments(self, arguments, tiny):
        given = {each.partition("=")[0] for each in arguments}
        usual = [
            f"output_root={self.output}",
            f"data_root={self.data}",
            "logger=none",
            "device=cpu",
        ] + TINY * tiny
        return [*arguments, *(each for each in usual if each.partition("=")[0] not in given)]

    def main(self, entry, *arguments):
        GlobalHydra.instance().clear()
        self._monkeypatch.setattr(sys, "argv", ["train.py", *map(str, arguments)])
        self._monkeypatch.setattr(sys, "path", list(sys.path))
        self._capsys.readouterr()
        try:
            code = entry()
        except SystemExit as stop:
            code = stop.code
        finally:
            logging.getLogger("gasser").setLevel(logging.NOTSET)  # a command sets it for its whole process
        out, err = self._capsys.readouterr()
        return Finished(1, out, err + code) if isinstance(code, str) else Finished(code or 0, out, err)

    def __call__(self, *arguments, tiny=True, ok=True):
        from gasser.cli.main import main

        finished = self.main(main, *self.arguments(arguments, tiny))
        assert (finished.code == 0) == ok, finished.out + finished.err
        return finished

    def start(self, *arguments, tiny=True, **options):
        command = [sys.executable, str(ROOT / "train.py"), *self.arguments(arguments, tiny)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(command, text=True, **pipes | options)

    def process(self, *arguments, ok=True, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=600)
        assert (process.returncode == 0) == ok, f"{out}{err}"
        return Finished(process.returncode, out, err)

    def results(self):
        return [json.loads(path.read_text()) for path in sorted(self.output.glob("jobs/*/result.json"))]

    def folder(self):
        (only,) = self.output.glob("jobs/*/result.json")
        return only.parent


@pytest.fixture(autouse=True)
def seeded_weights():
    """A network that a test builds by itself takes its weights from torch's global generator."""
    torch.manual_seed(0)


@pytest.fixture
def train(tmp_path, capsys, monkeypatch):
    return Command(tmp_path, capsys, monkeypatch)


@pytest.fixture
def other_train(tmp_path, capsys, monkeypatch):
    return Command(tmp_path / "other", capsys, monkeypatch)


@pytest.fixture
def pretend_gpu(monkeypatch):
    from tests.pretend_gpu import install

    with install(monkeypatch) as mode:
        yield mode


@pytest.fixture
def real_data():
    """Gives the data root if it holds that benchmark's folder, and skips the test otherwise."""

    def root_with(folder):
        root = os.environ.get("GASSER_DATA")
        if not root or not any(Path(root, folder).glob("**/raw/*")):
            pytest.skip(f"GASSER_DATA does not hold {folder}")
        return Path(root)

    return root_with
