import pytest
import torch
from torch_geometric import nn

import gasser
from gasser.encoders.pyg import Pyg
from gasser.frameworks.base import network_of
from gasser.graph import Graph
from gasser.view import View
from tests.helpers import (
    assert_same_with_gradients,
    augmentation,
    framework,
    generator,
    run_job,
    small_graph,
)


def thinned_view():
    graph = small_graph()
    kept = torch.rand(graph.num_edges, generator=generator()) > 0.4
    added, mask = torch.tensor([[0, 1], [7, 9]]), torch.arange(200) % 3 > 0
    return View(graph, graph.weights * kept, added=added, added_weights=torch.tensor([1.0, 0]), feature_mask=mask), kept


def test_a_view_as_data_has_dense_masked_features_and_only_the_kept_edges():
    view, kept = thinned_view()
    data = view.to_data()
    assert torch.equal(data.x, view.graph.features.to_dense() * view.feature_mask)
    assert data.is_undirected() and data.is_coalesced() and data.num_edges == 2 * (kept.sum() + 1)
    dense = torch.zeros(120, 120).index_put_(tuple(data.edge_index), data.edge_weight)
    assert torch.equal(dense, view.matrix(self_loops=False).to_dense())


def test_changing_a_views_data_leaves_the_graph_alone():
    graph = small_graph(num_features=10)
    View(graph).to_data().x.zero_()
    assert graph.features.any()


def test_other_features_take_the_place_of_the_masked_ones_and_get_gradients():
    (view, _), features = thinned_view(), torch.ones(120, 200, requires_grad=True)
    other = view.with_features(features)
    Pyg(model="GCN", hidden=4).build(200)(other).sum().backward()
    assert features.grad[:, 0].any() and other.weights is view.weights and view.feature_mask is not None


@pytest.mark.parametrize("model", ["GraphSAGE", "GAT", "GIN", "GCN"])
def test_the_adapter_is_the_model_itself_on_the_graph_without_the_dropped_edges(model):
    view, kept = thinned_view()
    network, plain = Pyg(model=model, hidden=[8, 4]).build(200), getattr(nn, model)(200, 8, 2, 4)
    plain.load_state_dict(network.blocks[0].state_dict())
    edges = torch.cat([view.graph.edges[:, kept], torch.tensor([[0], [7]])], 1)
    inputs = (view.graph.features.to_dense() * view.feature_mask, torch.cat([edges, edges.flip(0)], 1))
    wanted = torch.func.functional_call(plain, dict(network.blocks[0].named_parameters()), inputs)
    assert_same_with_gradients(network(view), wanted, list(network.parameters()), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("model", "weighted"), [("GraphSAGE", False), ("GATConv", False), ("GCN", True), ("TAGConv", True)]
)
def test_weights_reach_a_model_that_takes_them_and_otherwise_the_job_warns(caplog, model, weighted):
    graph, network = small_graph(), Pyg(model=model, hidden=4).build(200)
    plain = network(View(graph))
    assert not caplog.text
    other = network(View(graph, 0.1 + torch.rand(graph.num_edges, generator=generator())))
    assert torch.equal(plain, other) != weighted and (model in caplog.text) != weighted


@pytest.mark.parametrize(
    ("model", "arguments"), [("TransformerConv", {"heads": 2}), ("GraphUNet", {"depth": 1}), (nn.SGConv, {"K": 2})]
)
def test_other_models_train_on_labels_and_load_again(tmp_path, model, arguments):
    data = View(graph := small_graph()).to_data()
    data.y, encoder = graph.labels, Pyg(model=model, arguments=arguments, hidden=8, norm="layer")
    fitted = gasser.fit(data, framework=framework("gcn"), encoder=encoder, precision="float32")
    fitted.save(tmp_path / "model.safetensors")
    loaded = gasser.load(tmp_path / "model.safetensors").embed(data)
    assert loaded.shape == (120, 3) and torch.equal(loaded, fitted.embed(data))


@pytest.mark.parametrize("model", ["GATConv", "TransformerConv", "GAT"])
@pytest.mark.parametrize("concat", [True, False])
def test_a_classifier_has_a_score_for_each_class_whatever_its_attention_heads(model, concat):
    network = Pyg(model=model, arguments={"heads": 2, "concat": concat}, hidden=8).build(200, num_classes=3)
    assert network(View(small_graph())).shape == (120, 3)


def test_arguments_cannot_change_the_number_of_a_classifiers_scores():
    with pytest.raises(gasser.GasserError, match=r"encoder\.arguments\.out_channels"):
        Pyg(model="GCN", arguments={"out_channels": 5}).build(200, num_classes=3)


@pytest.mark.parametrize(
    ("model", "arguments", "width"), [("GATConv", {"heads": 3, "concat": True}, 24), ("GCN", {"out_channels": 5}, 5)]
)
def test_arguments_can_change_an_encoders_width_as_in_stored_models(model, arguments, width):
    network = Pyg(model=model, arguments=arguments, hidden=8, layers=1, activation="relu").build(200)
    assert network(View(small_graph())).shape == (120, width)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize(
    ("model", "arguments", "width"),
    [
        ("GATConv", {"heads": 3, "concat": True}, 24),
        ("SAGEConv", {"out_channels": 5}, 5),
        ("GCN", {"out_channels": 5}, 5),
    ],
)
def test_later_layers_and_norms_follow_a_width_that_arguments_change(model, arguments, width, residual):
    network = Pyg(model=model, arguments=arguments, hidden=8, layers=2, norm="batch", residual=residual).build(200)
    assert network(View(small_graph())).shape == (120, width) == (120, network.width)


def test_self_loops_can_be_turned_off():
    pair = View(Graph.build(torch.eye(2), torch.tensor([[0], [1]])))
    looped, bare = (Pyg(model="GAT", hidden=4, layers=1, self_loops=each).build(2) for each in (True, False))
    assert (
        torch.equal(bare(pair), bare.blocks[0].convs[0].lin.weight.T.flip(0))
        and looped.blocks[0].convs[0].add_self_loops
    )


@pytest.mark.parametrize("encoder", ["sage", "gat", "gin"])
def test_the_shipped_ones_run_in_bfloat16_under_gassers_views(train, encoder):
    train(f"encoder={encoder}", "precision=bfloat16", "framework=grace")
    assert any("edge weights" in warning for warning in train.results()[0]["warnings"])


@pytest.mark.parametrize("standardise", [True, False])
def test_graphmae_is_the_plain_formula_and_its_loss_falls(standardise):
    graph = small_graph()
    outcome = run_job(
        framework("graphmae", 40, replace=0, lr=0.01, standardise=standardise), augmentation("none"), graph
    )
    model, view, features = network_of(outcome.trained.extractor), View(graph), graph.features.to_dense()
    assert outcome.summary["curve"][-1]["loss"] < 0.9 * outcome.summary["curve"][0]["loss"]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        loss = model([view])
        torch.manual_seed(0)
        masked = torch.isin(torch.arange(120), torch.randperm(120)[:60])[:, None]
    hidden = model.network.propagate(view, torch.where(masked, model.token, features @ model.network.dense[0].weight))
    decoded = model.decoder(view.adjacency(True).to_dense() @ (model.bridge(hidden) * ~masked))
    truth = (features - features[masked[:, 0]].mean(0)) / features[masked[:, 0]].std(0, correction=0)
    truth = truth.nan_to_num(0, 0, 0) if standardise else features
    plain = ((1 - torch.cosine_similarity(decoded, truth)) ** 3)[masked[:, 0]].mean()
    assert_same_with_gradients(loss, plain, list(model.parameters()), atol=1e-5, rtol=1e-3)
