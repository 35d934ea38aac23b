import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gasser.encoders.gcn import GCN
from gasser.errors import GasserError
from gasser.frameworks.base import Model, network_of
from gasser.method import Method
from gasser.support.runtime import Runtime
from gasser.support.tensor_files import Bundle
from gasser.training.checkpoints import Checkpoints
from gasser.training.stopping import EarlyStopping
from gasser.training.trainer import Trainer
from gasser.view import View
from tests.helpers import augmentation, framework, interrupting_at, run_job, small_graph


@pytest.mark.parametrize("name", ["cca_ssg", "bgrl"])
def test_an_epoch_is_the_plain_loop_of_forward_backward_and_step(name):
    graph, method = small_graph().without_labels(), Method(framework(name, 5), GCN(hidden=8), augmentation("none"))
    trained, history = Trainer(Runtime(), 0).pretrain(method, graph)
    model, settings = network_of(method.build(graph.num_features, 0, seed=0)).train(), method.framework
    kind = torch.optim.AdamW if settings.decoupled_decay else torch.optim.Adam
    optimizer = kind(model.parameters(), settings.lr, weight_decay=settings.weight_decay)
    for epoch, row in zip(torch.arange(5), history.curve, strict=True):
        optimizer.param_groups[0]["lr"] = settings.lr * float(settings.lr_factor(epoch) or 1)
        optimizer.zero_grad()
        (loss := model([View(graph)] * 2)).backward()
        optimizer.step()
        with torch.no_grad():
            model.after_step(epoch)
        assert row["loss"] == pytest.approx(loss.item(), rel=1e-3, abs=1e-5)
    assert all(each.grad is None for each in network_of(trained.extractor).parameters())


def test_a_model_with_no_forward_is_told_to_have_one():
    class Silent(Model):
        def embed(self, views):
            return views(0).dense_features()

    with pytest.raises(GasserError, match=r"Silent.*forward"):
        Silent()([])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(1, 5))
def test_early_stopping_is_the_plain_loop_however_late_the_host_reads(losses, patience):
    best, stopped = 0, None
    for epoch, loss in enumerate(losses):
        best = epoch if loss < losses[best] else best
        if epoch - best == patience:
            stopped = epoch + 1
            break
    weight = torch.zeros(())
    stopping = EarlyStopping([weight], patience)
    for epoch, loss in enumerate(losses):
        weight.fill_(epoch)
        stopping.update(torch.tensor(float(loss)))
    stopping.restore_best()
    assert (int(weight), stopping.stopped_after()) == (best, stopped)


@pytest.mark.parametrize(
    ("name", "views", "settings"),
    [
        ("cca_ssg", "gasser", {}),
        ("cca_ssg", "random", {"refresh": 4}),
        ("bgrl", "random", {}),
        ("dgi", "none", {}),
        ("mcgl", "span", {}),
    ],
)
def test_a_resumed_job_ends_as_one_that_never_stopped(tmp_path, caplog, name, views, settings):
    def job(**trainer):
        curve = []
        trainer = Trainer(Runtime(), 0, **{"log_epoch": curve.append} | trainer)
        encoder = GCN(hidden=8, dropout=0.2, norm="batch")
        return run_job(framework(name, 12), augmentation(views, **settings), encoder=encoder, trainer=trainer), curve

    with pytest.raises(KeyboardInterrupt):
        job(checkpoints=Checkpoints(tmp_path, 0), log_epoch=interrupting_at(7))
    with caplog.at_level("INFO"):
        (resumed, resumed_curve), (whole, curve) = job(checkpoints=Checkpoints(tmp_path, 0)), job()
    assert "at epoch 6" in caplog.text
    assert torch.equal(resumed.embeddings, whole.embeddings) and resumed_curve == curve


def test_a_short_job_writes_no_checkpoint_and_leaves_the_global_generator_alone(tmp_path):
    before = torch.get_rng_state()
    run_job(framework("gcn"), augmentation("none"), trainer=Trainer(Runtime(), 0, Checkpoints(tmp_path, 600)))
    assert not list(tmp_path.iterdir()) and torch.equal(torch.get_rng_state(), before)


def test_the_parts_of_a_job_share_one_checkpoint_timer(tmp_path, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    checkpoints = Checkpoints(tmp_path, 600)
    monkeypatch.setattr("time.monotonic", lambda: 700)
    for part in ("first", "second"):
        checkpoints.within(part).save_if_due("stage", Bundle({}))
    assert [path.name for path in tmp_path.iterdir()] == ["first-stage.safetensors"]


def test_training_stops_after_its_patience():
    curve = []
    trainer = Trainer(Runtime(), 0, log_epoch=curve.append)
    outcome = run_job(framework("mlp", 3000, patience=5, lr=0.05), augmentation("none"), trainer=trainer)
    losses = [row["val_loss"] for row in curve]
    assert outcome.summary["epochs"] == len(losses) == losses.index(min(losses)) + 6
