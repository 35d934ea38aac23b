import pytest
import torch

from gasser.attacks.dice import Dice
from gasser.attacks.random import RandomFlips
from gasser.cache import Cache
from gasser.encoders.gcn import GCN
from gasser.errors import GasserError
from gasser.frameworks.base import network_of
from gasser.frameworks.cca_ssg import CcaSsg
from gasser.method import Method
from gasser.spectrum import solver
from gasser.support.runtime import Runtime
from gasser.training.trainer import Trainer
from tests.helpers import AUGMENTATIONS, FRAMEWORKS, TRAINED, augmentation, framework, run_job, small_graph


@pytest.mark.parametrize("views", AUGMENTATIONS)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_pair_runs_under_an_attack(name, views):
    graph, settings = small_graph(), {"add": 0.1} if views in ("gasser", "random") else {}
    outcome = run_job(framework(name), augmentation(views, **settings), graph, attack=Dice(stage="pretrain"))
    assert outcome.embeddings.device.type == "cpu" and outcome.embeddings.isfinite().all()
    assert outcome.summary["attack"]["added"] + outcome.summary["attack"]["removed"] == graph.num_edges // 10
    (held_out,) = outcome.held_out
    supervision = held_out.supervision
    right = outcome.fits[0].scores_of(supervision.val_nodes).argmax(1) == supervision.val_labels
    assert outcome.summary["metrics"]["val_accuracy"] == pytest.approx(100 * float(right.float().mean()), abs=0.01)
    assert outcome.embeddings.std(0).max() > 0


@pytest.mark.parametrize("band", ["low", "high", "uniform", "middle"])
def test_the_large_graph_solvers_serve_every_band(monkeypatch, band):
    monkeypatch.setattr(solver, "MAX_NODES_ALWAYS_DENSE", 0)
    monkeypatch.setattr(solver, "DENSE_LIMIT", 0)
    graph = small_graph(num_nodes=400)
    outcome = run_job(framework("cca_ssg"), augmentation("gasser", band=band, size=20, skip=5), graph)
    assert outcome.summary["augmentation"]["approximate"] == (band in ("uniform", "middle"))


def test_a_seed_gives_the_same_embeddings_on_a_cold_cache_and_a_warm_one(tmp_path):
    def embeddings(seed):
        views = augmentation("gasser", add=0.1)
        return run_job(framework("cca_ssg"), views, seed=seed, cache=Cache(tmp_path)).embeddings

    cold, warm = embeddings(0), embeddings(0)
    assert len(list(tmp_path.glob("spectrum-*"))) == 1
    assert torch.equal(cold, warm) and not torch.equal(cold, embeddings(1))


def test_an_augmentation_is_never_handed_labels():
    views = augmentation("random")
    run_job(framework("gcn"), views)
    assert views.graph.labels is None and not views.graph.splits


def test_only_a_pretraining_attack_changes_the_encoder():
    def weights(attack):
        outcome = run_job(framework("cca_ssg"), augmentation("gasser"), attack=attack)
        return network_of(outcome.trained.extractor).state_dict()["network.dense.0.weight"], outcome.embeddings

    clean, downstream, poisoned = map(weights, (None, RandomFlips(), RandomFlips(stage="pretrain")))
    assert torch.equal(clean[0], downstream[0]) and not torch.equal(clean[1], downstream[1])
    assert not torch.equal(clean[0], poisoned[0])


def test_pretraining_helps_on_the_synthetic_graph():
    graph = small_graph(num_nodes=900, num_features=1000, num_classes=5)
    trained, untrained = (
        run_job(framework(name, 40), augmentation("gasser"), graph, GCN(hidden=64)).summary["metrics"]
        for name in ("cca_ssg", "untrained")
    )
    assert trained["val_accuracy"] > untrained["val_accuracy"] + 5


@pytest.mark.parametrize("key", ["dropout", "input_dropout"])
def test_an_untrained_encoder_names_the_dropout_that_has_no_effect(key):
    plain = run_job(framework("untrained"), augmentation("none"))
    dropped = run_job(framework("untrained"), augmentation("none"), encoder=GCN(hidden=16, **{key: 0.5}))
    assert torch.equal(dropped.embeddings, plain.embeddings) and f"encoder.{key}" in framework("untrained").unused()


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(GasserError, match=r"framework\.lr"):
        run_job(framework("cca_ssg", 10, lr=1e30), augmentation("random"))


@pytest.mark.parametrize(
    ("precision", "kernels", "warned"),
    [("bfloat16", False, True), ("bfloat16", True, False), ("float32", False, False)],
)
def test_bfloat16_warns_on_a_cpu_without_its_kernels(monkeypatch, caplog, precision, kernels, warned):
    monkeypatch.setattr("gasser.support.runtime._has_bfloat16_kernels", lambda: kernels)
    run_job(framework("cca_ssg", 1), augmentation("random"), trainer=Trainer(Runtime(precision=precision), 0))
    assert ("bfloat16" in caplog.text) == warned


@pytest.mark.parametrize("name", TRAINED)
def test_bfloat16_stays_near_float32(name):
    curves = {"bfloat16": [], "float32": []}
    for precision, curve in curves.items():
        trainer = Trainer(Runtime(precision=precision), 0, log_epoch=curve.append)
        assert run_job(framework(name), augmentation("gasser"), trainer=trainer).embeddings.dtype == torch.float32
    assert curves["bfloat16"] != curves["float32"]
    assert curves["bfloat16"][-1]["loss"] == pytest.approx(curves["float32"][-1]["loss"], rel=0.05, abs=0.02)


@pytest.mark.parametrize("views", ["random", "none", "diffusion", "centrality", "span"])
def test_a_graph_without_edges_trains(views):
    assert run_job(framework("cca_ssg"), augmentation(views), small_graph(degree=0)).embeddings.isfinite().all()


def test_a_job_that_cannot_fit_is_refused_with_its_estimate():
    with pytest.raises(GasserError, match=r"\d GB.*encoder\.hidden"):
        run_job(framework("cca_ssg"), augmentation("none"), encoder=GCN(hidden=2_000_000))


def test_a_frameworks_memory_advice_keeps_its_letter_case():
    class OwnFramework(CcaSsg):
        def memory_advice(self, batch):
            return ["lower framework.K"]

    method = Method(OwnFramework(), GCN(), augmentation("none"))
    assert method.memory_advice(torch.device("cpu")) == "Lower framework.K"
