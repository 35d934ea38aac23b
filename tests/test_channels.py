import pytest
import torch
from torch.nn.functional import elu

import gasser
from gasser.encoders.channels import Channels
from gasser.frameworks.cca_ssg import CcaSsg, cca_loss
from gasser.graph import Graph
from gasser.results.model_file import save_model
from gasser.view import View
from tests.helpers import (
    TRAINED,
    assert_same_with_gradients,
    augmentation,
    framework,
    generator,
    normalised,
    run_job,
    small_graph,
)


def directed_graph():
    graph = small_graph()
    arcs = torch.randint(graph.num_nodes, (2, 400), generator=generator())
    arcs = arcs[:, arcs[0] != arcs[1]]
    stored = torch.zeros(graph.num_nodes, graph.num_nodes).index_put_(tuple(arcs), torch.ones(()))
    return Graph.build(graph.features, arcs, labels=graph.labels), stored


def test_each_channel_is_its_plain_formula():
    (graph, stored), rng = directed_graph(), generator(1)
    weights = torch.rand(graph.num_edges, generator=rng) * (torch.rand(graph.num_edges, generator=rng) > 0.3)
    added = (stored + stored.T == 0).triu(1).nonzero()[:1].T
    mask = torch.rand(graph.num_features, generator=rng) > 0.2
    view = View(graph, weights, added=added, added_weights=torch.tensor([0.5]), feature_mask=mask)
    encoder = Channels(hidden=4).suited_to(graph)
    assert encoder.channel_names == ["own", "hop1", "hop2", "out1", "out2", "in1", "in2", "smooth2"]

    both = torch.zeros_like(stored).index_put_(tuple(view.edges), view.weights)
    both, stored = both + both.T, stored.index_put_(tuple(torch.cat([added, added.flip(0)], 1)), torch.ones(()))
    outwards, inwards = (torch.nn.functional.normalize(both * each, p=1) for each in (stored, stored.T))
    steps = [torch.eye(len(both))] + [
        each.matrix_power(k) for each in (normalised(both), outwards, inwards) for k in (1, 2)
    ]
    steps.append(normalised(both + torch.eye(len(both))).matrix_power(2))
    network, features = encoder.build(graph.num_features), graph.features.to_dense() * mask
    layers = [part.dense[0] for part in network.parts]
    plain = torch.cat([step @ features @ each.weight + each.bias for step, each in zip(steps, layers, strict=True)], 1)
    for fast in (network(view), network.propagate(view, network.project(view))):
        assert_same_with_gradients(fast, elu(plain), list(network.parameters()), atol=1e-4, rtol=1e-4)


def test_an_undirected_graph_gets_no_channels_for_direction():
    assert Channels(hops=1).suited_to(small_graph()).channel_names == ["own", "hop1", "smooth1"]
    assert Channels(hops=1, directed=False).suited_to(directed_graph()[0]).channel_names == ["own", "hop1", "smooth1"]


def test_cca_ssg_trains_each_channel_by_itself():
    graph = small_graph()
    views = [View(graph), View(graph, torch.rand(graph.num_edges, generator=generator()))]
    model = CcaSsg(decorrelation=0.1).build(Channels(hidden=4), graph.num_features)
    first, second = ((each - each.mean(0)).chunk(4, 1) for each in map(model.network, views))
    plain = sum(cca_loss(*pair, 0.1) for pair in zip(first, second, strict=True))
    assert_same_with_gradients(model(views), plain, list(model.parameters()), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", [*TRAINED, "untrained"])
def test_every_framework_runs_with_channels(name):
    graph, views = directed_graph()[0], augmentation("gasser", band="auto", add=0.1)
    outcome = run_job(framework(name), views, graph, Channels(hidden=8))
    assert outcome.embeddings.shape[1] == (3 if name in ("mcgl", "gcn", "gcn_star", "mlp") else 8 * 8)
    assert outcome.embeddings.isfinite().all()


def test_a_saved_model_keeps_its_channels_on_an_undirected_graph(tmp_path):
    from torch_geometric.data import Data

    graph, stored = directed_graph()
    outcome = run_job(framework("cca_ssg"), augmentation("random"), graph, Channels(hidden=8))
    save_model(outcome.trained, tmp_path / "model.safetensors")
    model, features = gasser.load(tmp_path / "model.safetensors", "cpu"), graph.features.to_dense()
    torch.testing.assert_close(model.embed(Data(features, stored.nonzero().T)), outcome.embeddings)
    assert model.embed(Data(features, (stored + stored.T).nonzero().T)).shape == outcome.embeddings.shape


def test_the_recipe_takes_no_preset_and_beats_the_mixing_encoder_on_a_heterophilic_graph(train):
    job = ["dataset.homophily=0.2", "dataset.num_nodes=600", "dataset.signal=0.6", "encoder.hidden=32"]
    train(*job, "method=recipe", "framework.epochs=20", tiny=False)
    assert train.results()[0]["presets"] == []
    train(*job, "framework.epochs=20", tiny=False)
    scores = {each["choices"]["encoder"]: each["metrics"]["val_accuracy"] for each in train.results()}
    assert scores["channels"] > scores["gcn"] + 10
