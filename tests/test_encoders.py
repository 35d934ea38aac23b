import pytest
import torch
from torch_geometric.nn import GCNConv

from gasser.encoders.gcn import GCN
from gasser.encoders.layers import PReLU, dropout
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
