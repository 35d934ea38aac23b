"""The wrapper's own decisions, with stand-ins for CUDA's capture. `test_cuda.py` has the real one."""

import pytest
import torch

from gasser.augmentations.none import NoAugmentation
from gasser.augmentations.random import RandomEdges
from gasser.config import composing
from gasser.encoders.gcn import GCN
from gasser.frameworks.cca_ssg import CcaSsg
from gasser.method import Method
from gasser.support.runtime import Runtime
from gasser.training import capture
from gasser.training.trainer import Trainer
from tests.helpers import augmentation, framework, run_job


def faithful(epoch):
    return lambda: epoch()


def failing(epoch):
    epoch()  # what a failed capture leaves must not count
    raise RuntimeError("operation not permitted when stream is capturing\nmore lines")


def with_frozen_draws(epoch):
    state = epoch.generators["views"].get_state()

    def replay():
        epoch.generators["views"].set_state(state)
        epoch()

    return replay


@pytest.mark.parametrize(
    ("record", "warning"), [(faithful, None), (failing, "not permitted"), (with_frozen_draws, "cuda_graphs=false")]
)
@pytest.mark.parametrize("name", ["bgrl", "gcn"])
def test_a_job_ends_as_a_plain_one_however_capture_goes(monkeypatch, caplog, name, record, warning):
    def job():
        return run_job(framework(name, 8), augmentation("random"), encoder=GCN(hidden=8, dropout=0.3, norm="batch"))

    plain = job()
    monkeypatch.setattr(Trainer, "_uses_cuda_graphs", lambda self, method: True)
    monkeypatch.setattr(capture, "warm_up", lambda epoch: epoch())
    monkeypatch.setattr(capture, "record", record)
    wrapped = job()
    assert torch.equal(wrapped.embeddings, plain.embeddings) and wrapped.summary["curve"] == plain.summary["curve"]
    assert wrapped.summary["cuda_graphs"] == (warning is None) and not plain.summary["cuda_graphs"]
    assert warning in caplog.text if warning else "CUDA" not in caplog.text


def test_a_subclass_has_to_say_for_itself_that_it_can_be_captured():
    def mine(base, **said):
        return type(f"My{base.__name__}", (base,), said | {"__module__": "gasser.looks_shipped"})()

    assert not Method(CcaSsg(), GCN(), RandomEdges()).uncapturable_components
    assert Method(CcaSsg(), GCN(), RandomEdges(refresh=2)).uncapturable_components == ["RandomEdges"]
    assert Method(*map(mine, (CcaSsg, GCN, NoAugmentation))).uncapturable_components == [
        "MyCcaSsg",
        "MyGCN",
        "MyNoAugmentation",
    ]
    assert not Method(*(mine(base, capturable=True) for base in (CcaSsg, GCN, RandomEdges))).uncapturable_components


def test_cuda_graphs_are_off_by_default_and_asking_for_them_is_another_job(train):
    assert not composing.composed([]).cuda_graphs and not Runtime.choose("cpu").cuda_graphs
    finished = train("-m", "cuda_graphs=false,true")
    assert "2 done" in finished.out and "cuda_graphs=true" in finished.err
    assert [each["cuda_graphs"] for each in train.results()] == [False, False]
