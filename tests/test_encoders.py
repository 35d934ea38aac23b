from functools import partial

import pytest
import torch
from torch_geometric.nn import GCNConv

from gasser.encoders import base
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.encoders.layers import PReLU, dropout
from gasser.encoders.pyg import Pyg, Residual
from gasser.errors import GasserError
from gasser.view import View
from tests.helpers import assert_same_with_gradients, generator, small_graph


@pytest.mark.parametrize("self_loops", [True, False])
@pytest.mark.parametrize("num_features", [10, 200], ids=["dense", "sparse"])
def test_the_encoder_is_gcnconv(num_features, self_loops):
    graph, rng = small_graph(num_features=num_features, degree=2), generator()
    weights = torch.rand(graph.num_edges, generator=rng) * (torch.rand(graph.num_edges, generator=rng) > 0.3)
    mask = torch.rand(num_features, generator=rng) > 0.2
    view = View(graph, weights, added=torch.tensor([[0], [7]]), added_weights=torch.tensor([0.5]), feature_mask=mask)
    network = GCN(hidden=[8, 5], self_loops=self_loops).build(num_features)

    hidden, edges = graph.features.to_dense() * mask, torch.cat([view.edges, view.edges.flip(0)], 1)
    for depth, dense in enumerate(network.dense):
        torch.nn.init.normal_(dense.bias, generator=rng)
        layer = GCNConv(*dense.weight.shape, add_self_loops=self_loops)
        inputs = (hidden.relu() if depth else hidden, edges, view.weights.repeat(2))
        hidden = torch.func.functional_call(layer, {"lin.weight": dense.weight.T, "bias": dense.bias}, inputs)
    assert_same_with_gradients(network(view), hidden, list(network.parameters()), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("num_features", [10, 200], ids=["dense", "sparse"])
def test_a_residual_layer_adds_a_linear_map_of_its_input_before_the_norm(num_features):
    view = View(small_graph(num_features=num_features))
    network = GCN(hidden=[8, 6, 5], residual=True, norm="layer").build(num_features)
    hidden, adjacency = view.dense_features(), view.adjacency(True).to_dense()
    for depth, dense in enumerate(network.dense):
        if depth:
            hidden = network.after[depth - 1][0](hidden).relu()
        weight, own_weight = dense.weight.chunk(2, 1)
        hidden = adjacency @ hidden @ weight + hidden @ own_weight + dense.bias
    assert_same_with_gradients(network(view), hidden, list(network.parameters()), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("model", ["GCN", "GCNConv"])
def test_a_residual_pyg_encoder_is_the_same_network(model):
    view = View(small_graph(num_features=10))
    ours = GCN(hidden=[8, 8, 5], residual=True).build(10)
    theirs = Pyg(model=model, hidden=[8, 8, 5], residual=True).build(10)
    layers = [layer for layer in theirs.modules() if isinstance(layer, Residual)]
    for dense, layer in zip(ours.dense, layers, strict=True):
        dense.weight.data = torch.cat([layer.layer.lin.weight, layer.own.weight]).T
        dense.bias.data = layer.layer.bias + layer.own.bias
    torch.testing.assert_close(theirs(view), ours(view), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "make",
    [GCN, *(partial(Pyg, model=model) for model in ("GraphSAGE", "GAT", "GIN"))],
    ids=["gcn", "sage", "gat", "gin"],
)
def test_a_residual_encoder_gives_the_same_rows_block_by_block(make, monkeypatch):
    view = View(small_graph())
    network = make(hidden=8, layers=3, residual=True, norm="batch").build(200, num_classes=3).eval()
    monkeypatch.setattr(base, "ROWS_AT_ONCE", 50)
    whole = network(view)
    with torch.no_grad():
        torch.testing.assert_close(network(view), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("make", [Channels, partial(Pyg, model="LINKX")], ids=["channels", "whole model"])
def test_an_encoder_with_no_residual_form_refuses_it(make):
    with pytest.raises(GasserError, match=r"encoder\.residual"):
        make(residual=True)


@pytest.mark.parametrize("make", [GCN, partial(Pyg, model="GCNConv")], ids=["gcn", "pyg"])
def test_the_features_have_a_dropout_of_their_own(make):
    view = View(small_graph())
    for settings, is_random in [
        ({"layers": 1, "dropout": 0.5, "input_dropout": 0}, False),
        ({"layers": 2, "dropout": 0.5, "input_dropout": 0}, True),
        ({"layers": 1, "input_dropout": 0.5}, True),
    ]:
        network = make(hidden=8, **settings).build(200)
        assert torch.equal(network(view), network(view)) != is_random


@pytest.mark.parametrize("slope", [0.25, 0.0, -0.5, 2.0])
def test_prelu_is_torchs(slope):
    layer, inputs = PReLU(init=slope), torch.randn(40, 7, generator=generator()).round(decimals=1).requires_grad_()
    assert_same_with_gradients(layer(inputs), torch.prelu(inputs, layer.weight), [inputs, layer.weight])


@pytest.mark.parametrize("rate", [0.0, 0.3, 0.99])
def test_dropout_keeps_what_a_uniform_draw_spares_and_scales_it_up(rate):
    inputs = torch.randn(700, 200, generator=generator(), requires_grad=True)
    torch.manual_seed(0)
    kept = torch.rand(200, 700, dtype=torch.float64) < 1 - rate
    torch.manual_seed(0)
    assert_same_with_gradients(dropout(inputs.T, rate), inputs.T * kept / (1 - rate), [inputs])


def test_dropout_acts_only_in_training():
    view, network = View(small_graph()), GCN(hidden=8, dropout=0.5).build(200)
    assert not torch.equal(network(view), network(view))
    assert torch.equal(network.eval()(view), network(view))


def test_widths_must_match_the_layers():
    assert GCN(hidden=[4, 3, 2]).widths == [4, 3, 2] and GCN(hidden=4, layers=3).widths == [4, 4, 4]
    with pytest.raises(GasserError, match=r"encoder\.layers=2"):
        GCN(hidden=[4, 3], layers=1)
