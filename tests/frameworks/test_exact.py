from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_circles

import gasser
from gasser.features import smooth
from gasser.features.features import Features
from gasser.features.own import FeaturePCA
from gasser.frameworks import auto
from gasser.frameworks.cca_exact import CcaExact
from gasser.graph import Graph
from gasser.heads.blend import one_standard_error_choice
from gasser.support.principal import principal_axes
from gasser.support.sparse import SparseMatrix
from gasser.tasks.cluster import Cluster
from gasser.view import View
from tests.helpers import (
    augmentation,
    dense_adjacency,
    framework,
    generator,
    normalised,
    prepared,
    run_job,
    small_graph,
)


def weighted_graph():
    graph = small_graph(num_features=30)
    return replace(graph, weights=0.2 + torch.rand(graph.num_edges, generator=generator()))


def smoothing(adjacency, steps=10, restart=0.1):
    operator = identity = torch.eye(len(adjacency)).double()
    for _ in range(steps):
        operator = (1 - restart) * normalised(adjacency.double() + identity) @ operator + restart * identity
    return operator


def standardised(graph):
    features = graph.features.to_dense().double()
    return (features - features.mean(0)) / features.std(0, correction=0)


def centred(rows):
    return rows - rows.mean(0)


def solved(graph, views=None, **settings):
    features = Features(CcaExact(**settings).blocks())
    features.fit(graph, views and (lambda: views))
    return features


def test_the_analytic_form_is_the_plain_formula_with_edge_weights():
    graph = weighted_graph()
    features = standardised(graph)
    heard, noise = smoothing(dense_adjacency(graph)) @ features, features.T @ features
    noise += 2 * noise.diagonal().mean() * torch.eye(30)
    ratios, directions = scipy.linalg.eigh(centred(heard).T @ centred(heard), noise, subset_by_index=[25, 29])
    plain = heard @ torch.from_numpy(directions * (ratios / ratios[-1]) ** 0.5)
    ours = solved(graph, width=5).embed(lambda index: View(graph)).detach()
    torch.testing.assert_close(ours @ ours.T, (plain @ plain.T).float(), atol=1e-5, rtol=1e-3)


def test_gradient_descent_comes_to_the_solution_and_does_not_beat_it():
    graph = weighted_graph()
    views = [prepared("random", graph).view(index, generator(index)) for index in (0, 1)]
    model = solved(graph, views, width=4, pairs=1)
    first, second = (
        centred(smoothing(view.matrix(False).to_dense()) @ (standardised(graph) * view.feature_mask)) for view in views
    )
    ridge = 2 * (first - second).square().sum(0).mean()

    def objective(weight):
        """CCA-SSG's invariance term with weight decay, on embeddings that are made uncorrelated."""
        one, other = first @ weight, second @ weight
        whitening = torch.linalg.inv(torch.linalg.cholesky((one.T @ other + other.T @ one) / 2)).T
        return ((one - other) @ whitening).square().sum() + ridge * (weight @ whitening).square().sum()

    best = float(objective((model.blocks["own"].axes @ model.blocks["smooth"].weight).double()))
    weight = torch.randn(30, 4, generator=generator(), dtype=torch.float64, requires_grad=True)
    optimizer, losses = torch.optim.Adam([weight], 0.05), []
    for _ in range(600):
        optimizer.zero_grad()
        (loss := objective(weight)).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[0] > 2 * best and best * (1 - 1e-5) < min(losses) < best * 1.001


@given(st.integers(2, 60), st.integers(1, 40), st.integers(0, 99))
def test_the_principal_axes_of_sparse_and_dense_features_are_the_svds(nodes, width, seed):
    rows = torch.randn(nodes, 3, generator=generator(seed)) @ torch.randn(3, width, generator=generator(seed + 1)) + 1
    squares = torch.linalg.svdvals(centred(rows)).square()
    for features in (rows, SparseMatrix.from_dense(rows)):
        axes, ours = principal_axes(features, rows.mean(0), 4)
        torch.testing.assert_close(ours, squares[: len(ours)], rtol=1e-2, atol=1e-3 * float(squares[0]))
        torch.testing.assert_close((centred(rows) @ axes).square().sum(), squares.sum(), rtol=1e-2, atol=1e-4)


def test_word_counts_are_compressed_alike_however_they_come():
    counts = small_graph().features
    lengths = []
    for features in (counts, counts.to_dense(), counts.scaled(1 / counts.row_sums())):
        graph, own = replace(small_graph(), features=features), Features({"own": FeaturePCA(200)})
        own.fit(graph)
        lengths.append(own.embed(lambda index, graph=graph: View(graph)).square().sum(1))
    dense = counts.to_dense()
    plain = torch.nn.functional.normalize(dense * (120 / (1 + dense.sum(0))).log().clamp_min(0.01).sqrt())
    for each in lengths:
        torch.testing.assert_close(each, centred(plain).square().sum(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["cca_exact", "auto"])
@pytest.mark.parametrize(
    "features", [torch.zeros(120, 3), torch.ones(120, 1), torch.eye(120)], ids=["zero", "constant", "one-hot"]
)
@pytest.mark.parametrize("degree", [0, 4])
def test_degenerate_graphs_give_finite_embeddings(name, features, degree):
    graph = small_graph(degree=degree)
    graph = Graph.build(features, graph.edges, labels=graph.labels)
    assert run_job(framework(name), augmentation("none"), graph).embeddings.isfinite().all()


@pytest.mark.parametrize("mixture", auto.CANDIDATES[:7], ids=lambda candidate: candidate.name)
def test_each_mixture_is_stored_loaded_and_follows_a_renumbering_of_the_nodes(tmp_path, mixture):
    graph = weighted_graph()
    data = View(graph).to_data()
    one_way = graph.edges.where(torch.rand(graph.num_edges, generator=generator()) < 0.5, graph.edges.flip(0))
    data.edge_index, data.edge_weight, data.y = one_way, graph.weights, graph.labels
    model = gasser.fit(data, framework=auto.Auto())
    model.trained.extractor.embedding_candidate = mixture
    model.predictor = None  # it was fitted to another
    model.save(tmp_path / "model.safetensors")
    order = torch.randperm(120, generator=generator())
    moved = gasser.load(tmp_path / "model.safetensors").embed(data.subgraph(order))
    torch.testing.assert_close(moved, model.embed(data)[order], atol=1e-3, rtol=0)


def test_a_large_graph_is_smoothed_once_and_to_the_same_embeddings(monkeypatch):
    graph = weighted_graph()
    wanted = run_job(framework("cca_exact"), augmentation("none"), graph).embeddings
    calls, plain = [], smooth.smoothed
    monkeypatch.setattr(smooth, "LARGE_GRAPH_NODES", 10)
    monkeypatch.setattr(smooth, "smoothed", lambda *arguments: calls.append(1) or plain(*arguments))
    torch.testing.assert_close(run_job(framework("cca_exact"), augmentation("none"), graph).embeddings, wanted)
    assert len(calls) == 1


def chosen(graph, **more):
    outcome = run_job(framework("auto"), augmentation("none"), graph, **more)
    blends = [row["probe"]["blend"] for row in outcome.summary["splits"] if "blend" in row["probe"]]
    name = next(iter(blends[0])) if blends else outcome.trained.extractor.embedding_candidate.name
    return name, outcome.summary["metrics"].get("val_accuracy")


def test_auto_takes_what_each_graph_has_to_offer(caplog):
    caplog.set_level("INFO")
    name, _ = chosen(small_graph(num_nodes=600, homophily=0.9, signal=0.1))
    assert name not in ("own", "curved own", "profile") and repr(name) in caplog.text
    useless = small_graph(num_nodes=600, homophily=1 / 3, signal=0.3)
    assert chosen(useless)[0] == "own"
    points, rings = map(torch.from_numpy, make_circles(600, noise=0.05, factor=0.5, random_state=0))
    name, accuracy = chosen(Graph.build(points, useless.edges, labels=rings))
    assert name.startswith("curved") and accuracy > 95
    # Only the direction of the edges tells the classes apart.
    arcs = torch.from_numpy(np.random.default_rng(0).integers(300, size=(2, 1500))) + torch.tensor([[0], [300]])
    name, accuracy = chosen(
        replace(Graph.build(useless.features, arcs, labels=torch.arange(600) // 300), user_directed=True)
    )
    assert name in ("profile", "all") and accuracy > 95


def test_without_labels_the_features_smoothness_decides():
    smooth, rough = (small_graph(num_nodes=600, homophily=each, signal=0.5) for each in (0.9, 0.3))
    assert (chosen(smooth.without_labels())[0], chosen(rough.without_labels())[0]) == ("smooth", "all")
    assert chosen(rough, task=Cluster())[0] == "all"


def test_a_candidate_has_to_win_by_more_than_its_standard_error():
    noise = torch.tensor([1.0, -1.0] * 50)
    assert one_standard_error_choice({"simple": noise * 0, "other": noise - 0.09}) == "simple"
    assert one_standard_error_choice({"simple": noise * 0, "other": noise - 0.11}) == "other"


def test_the_propagated_control_is_two_steps_and_no_weights():
    graph = weighted_graph()
    outcome = run_job(framework("propagated"), augmentation("none"), graph)
    plain = smoothing(dense_adjacency(graph), 2, 0) @ graph.features.to_dense().double()
    torch.testing.assert_close(outcome.embeddings, plain.float())
    assert not outcome.trained.extractor.state().tensors


@pytest.mark.parametrize(
    ("name", "folder", "floor"),
    [("cora", "Cora", 82), ("citeseer", "CiteSeer", 72.5), ("chameleon_filtered", "chameleon_filtered", 46.5)],
)
def test_auto_reaches_its_floors_on_validation(train, real_data, name, folder, floor):
    train("method=auto", f"dataset={name}", f"data_root={real_data(folder)}", "save=false", tiny=False)
    assert train.results()[0]["metrics"]["val_accuracy"] >= floor
