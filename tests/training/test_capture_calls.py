"""Whole jobs on a pretended GPU: the tensors stay on the CPU, and torch's CUDA calls are stand-ins."""

from contextlib import nullcontext
from unittest.mock import MagicMock

import pytest
import torch

from gasser.frameworks.cca_ssg import CcaSsg
from gasser.support.runtime import Runtime
from gasser.training.trainer import Trainer
from tests.helpers import augmentation, run_job


class PretendedGpu(str):
    """torch reads it as the CPU's name, and gasser asks for its type."""

    type, index = "cuda", 0


class CopyableGenerator(torch.Generator):
    def graphsafe_set_state(self, other):
        self.set_state(other.get_state())


class Annealed(CcaSsg):
    """Keeps its state in Python, which a replay would freeze."""

    factor = 1.0

    def lr_factor(self, epoch):
        self.factor *= 0.5
        return torch.tensor(self.factor)


@pytest.fixture
def capture(monkeypatch):
    """The stand-in for `torch.cuda.graph`. Its replays do nothing."""
    for name in ("init", "synchronize", "current_stream", "Stream", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", graph := MagicMock(return_value=nullcontext()))
    monkeypatch.setattr(torch, "Generator", CopyableGenerator)
    monkeypatch.setattr(torch.cuda, "default_generators", [CopyableGenerator()])
    monkeypatch.setattr("gasser.support.memory.available_bytes", lambda device: 1 << 40)
    return graph


def job(framework, cuda_graphs):
    runtime = Runtime(PretendedGpu("cpu"), "float32", cuda_graphs)
    return run_job(framework(epochs=12), augmentation("random"), trainer=Trainer(runtime, 0))


def test_a_users_subclass_is_not_captured(capture, caplog):
    plain, asked = job(Annealed, False), job(Annealed, True)
    assert not capture.called
    assert torch.equal(asked.embeddings, plain.embeddings) and "Annealed" in caplog.text


def test_a_failed_capture_does_not_end_the_job(capture, caplog):
    capture.side_effect = RuntimeError("operation not permitted when stream is capturing")
    assert torch.equal(job(CcaSsg, True).embeddings, job(CcaSsg, False).embeddings)
    assert capture.call_count == 1 and "not permitted" in caplog.text


def test_a_wrong_replay_does_not_change_the_result(capture, caplog):
    assert torch.equal(job(CcaSsg, True).embeddings, job(CcaSsg, False).embeddings)
    assert capture.call_count == 1 and "cuda_graphs=false" in caplog.text


def test_the_result_says_whether_epochs_were_replayed(capture):
    assert job(CcaSsg, True).summary["cuda_graphs"] is False
