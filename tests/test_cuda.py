"""What only a GPU can show. `test_pretend_gpu.py` looks for stray tensors on any machine."""

import json

import pytest
import torch

import gasser
from gasser.attacks.dice import Dice
from gasser.batches.full import WholeGraph
from gasser.batches.graphs import Graphs
from gasser.cache import Cache
from gasser.encoders.gcn import GCN
from gasser.encoders.gin import GIN
from gasser.frameworks.base import Model, network_of
from gasser.method import Method
from gasser.spectrum import solver
from gasser.spectrum.solver import Spectrum
from gasser.support.runtime import Runtime
from gasser.training.checkpoints import Checkpoints
from gasser.training.epoch import EpochRunner
from gasser.training.step import Step
from gasser.training.trainer import Trainer
from gasser.view import View
from tests import helpers
from tests.helpers import AUGMENTATIONS, FRAMEWORKS, TRAINED, augmentation, framework, run_job, small_graph
from tests.kinds.helpers import library, read
from tests.whole_graphs import helpers as sets

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
GPU = torch.device("cuda", 0)


def on_gpu(name, views, precision="float32", graphs=False, epochs=14, settings=None, **trainer):
    trainer = Trainer(Runtime(GPU, precision, graphs), 0, **trainer)
    graph, encoder = small_graph(num_features=2000), GCN(hidden=16, dropout=0.2)
    views = augmentation(views, **settings or {})
    return run_job(framework(name, epochs), views, graph, encoder, Dice(), trainer)


@pytest.mark.parametrize("views", AUGMENTATIONS)
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_captured_epoch_repeats_the_eager_one_exactly(name, views):
    replayed, plain = on_gpu(name, views, graphs=True), on_gpu(name, views)
    assert torch.equal(replayed.embeddings, plain.embeddings)
    assert replayed.summary["cuda_graphs"] == (name in TRAINED and framework(name).capturable)


@pytest.mark.parametrize("name", ["cca_exact", "auto"])
def test_the_exact_solver_matches_the_cpu(name):
    graph = small_graph(num_nodes=600)
    cpu, gpu = (
        run_job(framework(name), augmentation("none"), graph, trainer=Trainer(Runtime(device), 0)).embeddings
        for device in (torch.device("cpu"), GPU)
    )
    torch.testing.assert_close(cpu @ cpu.T, gpu @ gpu.T, atol=1e-2, rtol=1e-2)


def test_a_blend_repeats_on_the_gpu():
    graph = small_graph(num_nodes=600, num_features=20)
    first, second = (
        run_job(framework("auto"), augmentation("none"), graph, trainer=Trainer(Runtime(GPU), 0)).fits[0]
        for _ in range(2)
    )
    assert torch.equal(first.scores, second.scores)
    assert all(torch.equal(first.columns[name], second.columns[name]) for name in first.columns)


def test_clusters_train_on_the_gpu(train):
    train("device=cuda", "batches=clusters", "batches.size=60")
    assert train.results()[0]["batches"] == "clusters"


def test_a_capture_that_fails_leaves_the_job_as_a_plain_one(monkeypatch, caplog):
    plain = on_gpu("bgrl", "random")
    monkeypatch.setattr(Model, "stopping_loss", lambda self, loss: loss + 0 * loss.item())
    assert torch.equal(on_gpu("bgrl", "random", graphs=True).embeddings, plain.embeddings)
    assert "capture failed" in caplog.text


def test_the_learnt_scorer_of_links_repeats_and_is_near_the_cpus():
    import gasser

    data = View(small_graph(num_nodes=2000)).to_data()
    cpu, gpu, again = (gasser.fit(data, method="auto", task="links", device=name) for name in ("cpu", "cuda", "cuda"))
    assert gpu.predict(data).equals(again.predict(data))
    assert gpu.metrics["val_roc_auc"] == pytest.approx(cpu.metrics["val_roc_auc"], abs=2)


@pytest.mark.parametrize("probe", ["logistic", "adam", "finetune"])
@pytest.mark.parametrize("task", ["classify", "regress", "cluster", "links"])
def test_every_task_and_probe_runs_and_stores_its_tables(train, task, probe):
    train("device=cuda", f"task={task}", f"probe={probe}", "encoder=sage")
    assert train.results()[0]["metrics"] and len(list(train.folder().glob("*.parquet"))) == 2


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_fit_works_on_another_gpu_and_leaves_the_current_one():
    import gasser

    model = gasser.fit(
        View(small_graph()).to_data(), framework=framework("cca_ssg", 12), device="cuda:1", cuda_graphs=True
    )
    assert next(network_of(model.trained.extractor).parameters()).device.index == 1 and torch.cuda.current_device() == 0


@pytest.mark.parametrize(
    ("views", "settings"),
    [
        ("gasser", {"add": 0.2, "band": "uniform", "size": 30}),
        ("gasser", {"refresh": 3}),
        ("random", {"add": 0.2}),
    ],
)
def test_added_and_kept_edges_repeat_too(views, settings):
    first, second = (on_gpu("cca_ssg", views, graphs=graphs, settings=settings) for graphs in (True, False))
    assert torch.equal(first.embeddings, second.embeddings)


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
@pytest.mark.parametrize("name", TRAINED)
def test_lower_precision_stays_near_float32(name, precision):
    curves = {precision: [], "float32": []}
    for each, curve in curves.items():
        on_gpu(name, "random", each, log_epoch=curve.append)
    assert curves[precision][-1]["loss"] == pytest.approx(curves["float32"][-1]["loss"], rel=0.1, abs=0.05)


def test_training_matches_the_cpu():
    graph = small_graph()
    cpu, gpu = (
        run_job(framework("cca_ssg", 12), augmentation("none"), graph, trainer=Trainer(Runtime(device), 0))
        for device in (torch.device("cpu"), GPU)
    )
    centred = [each.embeddings - each.embeddings.mean(0) for each in (cpu, gpu)]
    torch.testing.assert_close(*centred, atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize("views", AUGMENTATIONS)
def test_an_epoch_never_waits_for_the_host(views):
    graph = small_graph().without_labels().to(GPU)
    settings = {"add": 0.1} if views in ("gasser", "random") else {}
    method = Method(framework("cca_ssg", 5), GCN(hidden=16), helpers.prepared(views, graph, **settings))
    model = network_of(method.build(graph.num_features, 0, 0)).train().to(GPU)
    feed = WholeGraph(method, graph, Cache())
    epochs = EpochRunner(Step(model, method.framework, Runtime(GPU)), feed, helpers.generator(0, GPU))
    epochs()
    torch.cuda.set_sync_debug_mode("error")
    try:
        epochs()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert epochs.losses[1, 0] > 0


@pytest.mark.parametrize("views", sets.AUGMENTATIONS)
@pytest.mark.parametrize("name", ["graphcl", "infograph", "mvgrl", "gcn"])
def test_a_set_of_graphs_repeats_exactly(name, views):
    def embeddings():
        trainer = Trainer(Runtime(GPU), 0, batches=Graphs(graphs=16))
        settings = {"add": 0.2} if views in ("gasser", "random") else {}
        return sets.run_job(sets.framework(name), sets.augmentation(views, **settings), trainer=trainer).embeddings

    assert torch.equal(embeddings(), embeddings())


@pytest.mark.parametrize("name", ["graphcl", "infograph"])
def test_only_an_epochs_first_batch_of_graphs_waits_for_the_host(name):
    graph = sets.small_set().without_labels().to(GPU)
    method = Method(sets.framework(name), GIN(), sets.augmentation("subgraph"))
    step = Step(network_of(method.build(graph.num_features, 0, 0)).train().to(GPU), method.framework, Runtime(GPU))
    feed = Graphs(graphs=10).feed(method, graph, Cache(), Runtime(GPU).ranks, 0, "")
    epoch = torch.zeros((), dtype=torch.long, device=GPU)
    batches = feed.batches(epoch, helpers.generator(0, GPU))
    step(next(batches), epoch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [step(views, epoch) for views in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(losses) == 3


@pytest.mark.parametrize("first", [0, 400])
@pytest.mark.parametrize("dense", [True, False])
def test_the_spectrum_matches_the_cpu(monkeypatch, dense, first):
    monkeypatch.setattr(solver, "MAX_NODES_ALWAYS_DENSE", 4000 if dense else 0)
    monkeypatch.setattr(solver, "DENSE_LIMIT", 4000 if dense else 0)
    graph, indexes = small_graph(num_nodes=900), torch.arange(first, first + 40).numpy()
    cpu, gpu = (Spectrum(each, Cache()).select(indexes) for each in (graph, graph.to(GPU)))
    torch.testing.assert_close(gpu.values.cpu(), cpu.values, atol=1e-4, rtol=0)
    if not cpu.approximate:
        assert (gpu.vectors.cpu() * cpu.vectors).sum(1).min() > 0.99


def test_edge_scores_match_the_cpu():
    graph, vectors = small_graph(), torch.randn(120, 8)
    cpu, gpu = (View(each).adjacency(True).layout for each in (graph, graph.to(GPU)))
    torch.testing.assert_close(
        gpu.sampled_product(vectors.to(GPU), vectors.to(GPU)).cpu(), cpu.sampled_product(vectors, vectors)
    )


@pytest.mark.parametrize("name", ["cca_ssg", "bgrl", "mcgl"])
def test_a_resumed_job_ends_the_same(name, tmp_path):
    seen = []

    def stop_late(row):
        seen.append(row)
        if len(seen) == 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on_gpu(name, "gasser", epochs=40, checkpoints=Checkpoints(tmp_path, 0), log_epoch=stop_late)
    resumed = on_gpu(name, "gasser", epochs=40, checkpoints=Checkpoints(tmp_path, 0))
    assert torch.equal(resumed.embeddings, on_gpu(name, "gasser", epochs=40).embeddings)


def test_the_command_line_takes_the_gpu_by_itself(train):
    train("device=auto", "framework.epochs=20")
    assert json.loads((train.folder() / "result.json").read_text())["environment"]["device"] == "cuda:0"


def test_running_out_of_memory_names_the_setting_to_lower(train):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.002)
    try:
        refused = train(
            "device=cuda", "dataset.num_nodes=20000", "encoder.hidden=4096", "augmentation=random", ok=False
        )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "GB" in refused.err and "Lower encoder.hidden" in refused.err


def test_the_transform_stays_on_the_gpu():
    from torch_geometric.data import Data

    from gasser import GASSER

    graph = small_graph()
    view = GASSER(add=0.1, mask=0.2)(Data(graph.features.to_dense(), graph.edges).to(GPU))
    assert view.edge_index.is_cuda and view.edge_weight.is_cuda and view.is_undirected()


@pytest.mark.parametrize("name", ["auto", "cca_ssg"])
def test_several_kinds_repeat_their_numbers(name):
    graph = read(*library())
    first, second = (gasser.fit(graph, framework=framework(name), device="cuda") for _ in range(2))
    assert torch.equal(first.embed(graph), second.embed(graph)) and first.metrics["test_accuracy"] > 80
