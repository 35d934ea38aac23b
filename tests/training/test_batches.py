from dataclasses import replace

import pytest
import torch

from gasser.batches import partition
from gasser.batches.clusters import Automatic, Clusters
from gasser.cache import Cache
from gasser.encoders import base
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.encoders.pyg import Pyg
from gasser.errors import GasserError
from gasser.graph import Graph, Split
from gasser.method import Method
from gasser.support import memory
from gasser.support.ranks import Ranks
from gasser.tasks.regress import Regress
from gasser.training.checkpoints import Checkpoints
from gasser.view import View
from tests.helpers import (
    AUGMENTATIONS,
    ROOT,
    TRAINED,
    augmentation,
    framework,
    generator,
    interrupting_at,
    run_job,
    small_graph,
)

EXAMPLE = ROOT / "examples/own_graph"


def directed_graph():
    graph = small_graph(num_nodes=240, degree=10)
    flipped = torch.rand(graph.num_edges, generator=generator()) < 0.5
    weights = 0.5 + torch.rand(graph.num_edges, generator=generator(1))
    return Graph.build(graph.features, graph.edges.where(flipped, graph.edges.flip(0)), weights)


def epoch_of(graph, views, number=0, ranks=Ranks(), cache=Cache()):  # noqa: B008
    feed = Clusters(size=80).feed(Method(framework("cca_ssg"), GCN(), views), graph, cache, ranks, 0, "test")
    return list(feed.batches(torch.tensor(number), generator()))


def nodes_of(views):
    return views[0].graph.batch_examples


def test_an_epoch_holds_each_node_once_and_a_batch_is_the_subgraph_of_its_nodes():
    graph = directed_graph()
    batches, whole = epoch_of(graph, augmentation("none")), View(graph)
    assert len(batches) == 3
    assert torch.cat([nodes_of(views) for views in batches]).sort().values.tolist() == list(range(240))
    for view, _ in batches:
        nodes = view.graph.batch_examples
        assert torch.equal(view.matrix(False).to_dense(), whole.matrix(False).to_dense()[nodes][:, nodes])
        assert torch.equal(
            view.directed_mean(True).to_dense() > 0, whole.directed_mean(True).to_dense()[nodes][:, nodes] > 0
        )
        assert torch.equal(view.dense_features(), whole.dense_features()[nodes])
        assert (view.graph.edge_keys.diff() > 0).all()
    later = [nodes_of(epoch_of(graph, augmentation("none"), epoch)[0]) for epoch in (1, 2)]
    assert any(not torch.equal(nodes_of(batches[0]), nodes) for nodes in later)


def test_edges_between_parts_are_dropped_as_often_as_the_others():
    batches = epoch_of(directed_graph(), augmentation("random", drop=0.4, add=0.1))
    dropped = torch.cat([view.weights[: view.graph.num_edges] == 0 for views in batches for view in views])
    assert dropped.float().mean() == pytest.approx(0.4, abs=0.03)
    assert all(len(view.weights) > view.graph.num_edges for views in batches for view in views)


def test_the_parts_and_their_spectra_are_cached(tmp_path, monkeypatch):
    cold = epoch_of(directed_graph(), augmentation("gasser"), cache=Cache(tmp_path))
    assert (len(list(tmp_path.glob("parts-*"))), len(list(tmp_path.glob("spectrum-*")))) == (1, 6)
    monkeypatch.setattr(partition, "estimated", None)
    warm = epoch_of(directed_graph(), augmentation("gasser"), cache=Cache(tmp_path))
    assert all(torch.equal(one[0].weights, other[0].weights) for one, other in zip(cold, warm, strict=True))


@pytest.mark.parametrize("views", AUGMENTATIONS)
@pytest.mark.parametrize("name", [name for name in TRAINED if name != "mcgl"])
def test_every_framework_trains_in_batches_with_every_augmentation(name, views):
    graph, views = small_graph(), augmentation(views, **({"steps": 2} if views == "span" else {}))
    outcome = run_job(framework(name, 2), views, graph, batches=Clusters(size=60))
    assert outcome.summary["batches"] == "clusters" and len(outcome.summary["curve"]) == 2


def test_a_gcn_learns_in_batches_some_of_which_have_no_train_node():
    graph = small_graph(num_nodes=300, signal=0.6)
    nodes = torch.arange(300)
    few = replace(graph, splits=(Split(nodes[:9], nodes[9:150], nodes[150:]),))
    assert (
        run_job(framework("gcn", 30), augmentation("none"), few, batches=Clusters(size=30)).summary["metrics"][
            "val_accuracy"
        ]
        > 60
    )
    numbers = replace(graph, labels=None, targets=graph.labels[:, None] * 100.0)
    outcome = run_job(framework("gcn", 30), augmentation("none"), numbers, task=Regress(), batches=Clusters(size=60))
    assert outcome.summary["metrics"]["val_r2"] > 40
    with pytest.raises(GasserError, match="batches=full"):
        run_job(framework("mcgl"), augmentation("none"), batches=Clusters(size=60))


@pytest.mark.parametrize("refresh", [1, 2])
def test_a_resumed_job_in_batches_ends_as_one_that_never_stopped(tmp_path, refresh):
    def job(**more):
        views, encoder = augmentation("random", refresh=refresh), GCN(hidden=8, dropout=0.2)
        return run_job(framework("grace", 6), views, encoder=encoder, batches=Clusters(size=40), **more).embeddings

    with pytest.raises(KeyboardInterrupt):
        job(checkpoints=Checkpoints(tmp_path, 0), log_epoch=interrupting_at(4))
    assert torch.equal(job(checkpoints=Checkpoints(tmp_path, 0)), job())


def test_auto_stays_with_the_whole_graph_while_it_fits_and_says_when_it_does_not(monkeypatch, caplog):
    graph, method = small_graph(num_nodes=2000), Method(framework("cca_ssg"), GCN(hidden=512), augmentation("random"))
    job = (method.framework, method.augmentation, graph, method.encoder)
    fitting = run_job(*job, batches=Automatic(size=200))
    assert fitting.summary["batches"] == "full" and torch.equal(fitting.embeddings, run_job(*job).embeddings)
    monkeypatch.setattr(memory, "available_bytes", lambda device: method.estimated_bytes(graph) - 1)
    assert (
        run_job(*job, batches=Automatic(size=200)).summary["batches"] == "clusters"
        and "batches=clusters" in caplog.text
    )
    with pytest.raises(GasserError, match="batches=clusters"):
        run_job(*job)


@pytest.mark.parametrize(
    "encoder",
    [
        GCN(hidden=[8, 6, 4], norm="batch", activate_last=True),
        Channels(hidden=4, directed=True),
        Pyg(model="GraphSAGE", hidden=8, norm="layer", activate_last=True),
        Pyg(model="GAT", hidden=8, arguments={"heads": 2}),
        Pyg(model="GIN", hidden=8),
        Pyg(model="GCN", hidden=8),
    ],
)
def test_inference_layer_by_layer_is_the_full_pass(monkeypatch, encoder):
    view, network = View(directed_graph()), encoder.build(200).eval()
    whole = network(view)
    monkeypatch.setattr(base, "ROWS_AT_ONCE", 50)
    with torch.no_grad():
        torch.testing.assert_close(network(view), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("method", ["gasser", "exact"])
def test_ctrl_c_loses_no_stage_that_has_ended(train, other_train, monkeypatch, method):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gasser.jobs.loading._SLOW_SECONDS", 0)
    job = [
        "dataset=file",
        f"dataset.path={EXAMPLE}/edges.csv",
        f"dataset.nodes={EXAMPLE}/nodes.csv",
        f"method={method}",
    ]
    with monkeypatch.context() as patch:
        patch.setattr("gasser.tasks.base.Task.fit", interrupt)
        train(*job, "framework.epochs=3", tiny=False, ok=False)
    other_train(*job, "framework.epochs=3", tiny=False)
    for stage in (
        "gasser.datasets.file.File.read",
        "gasser.training.step.Step.__call__",
        "gasser.features.smooth.Smooth.fit",
    ):
        monkeypatch.setattr(stage, interrupt)
    train(*job, "framework.epochs=3", tiny=False)
    for name in ("embeddings.csv", "predictions.csv", "weights.safetensors"):
        assert (train.folder() / name).read_bytes() == (other_train.folder() / name).read_bytes()
    assert train.results()[0]["warnings"] == other_train.results()[0]["warnings"]
