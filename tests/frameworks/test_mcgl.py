import pytest
import torch

from gasser.encoders.gcn import GCN
from gasser.frameworks.base import Supervision, network_of
from gasser.frameworks.mcgl import Walker
from gasser.method import Method
from gasser.support.runtime import Runtime
from gasser.training.trainer import Trainer
from gasser.view import View
from tests.helpers import dense_adjacency, framework, graph_of, prepared

WEIGHTED = graph_of([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)], nodes=6, weights=torch.tensor([3, 1, 0.5, 2, 1]))


def transitions(graph):
    matrix = dense_adjacency(graph).float() + torch.eye(graph.num_nodes)
    return matrix / matrix.sum(1, keepdim=True)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_walks_match_the_transition_probabilities(steps):
    torch.manual_seed(0)
    ends = Walker(View(WEIGHTED)).walk(torch.arange(6).repeat_interleave(20_000), steps)
    shares = torch.nn.functional.one_hot(ends).view(6, -1, 6).float().mean(1)
    torch.testing.assert_close(shares, transitions(WEIGHTED).matrix_power(steps), atol=0.012, rtol=0)


def test_walks_never_cross_a_dropped_edge():
    view = View(WEIGHTED, torch.tensor([3, 1, 0.5, 0, 1]))
    assert set(Walker(view).walk(torch.zeros(5000, dtype=torch.long), 5).tolist()) == {0, 1, 2}


def test_inference_averages_log_probabilities_over_neighbours():
    model = network_of(Method(framework("mcgl"), GCN(hidden=4), None).build(6, 2, seed=0)).eval()
    wanted = transitions(WEIGHTED).matrix_power(2) @ model.base(torch.eye(6)).log_softmax(1)
    torch.testing.assert_close(model.scores(View(WEIGHTED)), wanted)


def test_mcgl_solves_graph_xor_which_one_convolution_collapses():
    corners, labels = torch.tensor([[0.0, 0], [1, 1], [0, 1], [1, 0]]), torch.tensor([0, 0, 1, 1])
    graph = graph_of([(0, 1), (2, 3)], features=corners)
    torch.testing.assert_close(View(graph).adjacency(True) @ corners, torch.full((4, 2), 0.5))

    def accuracy(name, train):
        method = Method(framework(name, 400, lr=0.02), GCN(hidden=16), prepared("none", graph))
        supervision = Supervision(train, labels[train], train, labels[train], 2)
        model = network_of(method.build(2, 2, seed=0))
        Trainer(Runtime(), 0).train(model.objective(supervision, View(graph)), method, graph, "xor")
        alone = View(graph_of([], features=corners)) if name == "mcgl" else View(graph)
        return (model.scores(alone).argmax(1) == labels).float().mean()

    assert accuracy("mcgl", torch.tensor([0, 2])) == 1
    assert accuracy("gcn", torch.arange(4)) == 0.5


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_the_stopping_loss_is_that_of_the_averaged_scores_without_dropout(depth):
    model = network_of(
        Method(framework("mcgl", inference_depth=depth), GCN(hidden=4, dropout=0.5), None).build(6, 2, seed=0)
    )
    nodes, labels = torch.tensor([0, 3, 5]), torch.tensor([1, 0, 1])
    fast = (
        model.objective(Supervision(nodes, labels, nodes, labels, 2), View(WEIGHTED))
        .train()
        .stopping_loss(torch.zeros(()))
    )
    assert all(part.training for part in model.modules())
    torch.testing.assert_close(fast, torch.nn.functional.nll_loss(model.eval().scores(View(WEIGHTED))[nodes], labels))
