"""Each loss against its paper's formula, written plainly."""

import math
from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from gasser.encoders.gcn import GCN
from gasser.encoders.layers import dropout
from gasser.frameworks import dgi, grace
from gasser.frameworks.af_gcl import af_gcl_loss
from gasser.frameworks.base import Classifier, network_of
from gasser.method import Method
from gasser.tasks.classify import Classify
from gasser.view import View
from tests import helpers
from tests.helpers import assert_same_with_gradients, dense_adjacency, generator, normalised, small_graph

GRAPH = small_graph()
VIEWS = [helpers.prepared("random", GRAPH).view(index, generator(index)) for index in (0, 1)]
GIVEN = Classify().hold_out(GRAPH, helpers.dataset().scored_splits, 0)[1][0].supervision


def model_of(name, hidden=12, **settings):
    encoder = GCN(hidden=hidden, activation="prelu", activate_last=True)
    features = Method(helpers.framework(name, 10, **settings), encoder, None).build(200, 3, seed=0)
    return network_of(features).train()


def check(model, plain, views=VIEWS):
    """Both sides get the same draws."""
    losses = []
    objective = model.objective(GIVEN, views[0]) if isinstance(model, Classifier) else model
    for loss in (lambda: objective(views), plain):
        torch.manual_seed(0)
        losses.append(loss())
    assert_same_with_gradients(
        *losses, [each for each in model.parameters() if each.requires_grad], atol=2e-4, rtol=1e-3
    )


def test_cca_ssg_is_half_of_equation_7(monkeypatch):
    monkeypatch.setattr("gasser.support.products._GRAM_BLOCK", 5)
    model = model_of("cca_ssg", decorrelation=0.05)

    def plain():
        a, b = ((z - z.mean(0)) / (z.std(0, correction=0) * math.sqrt(len(z))) for z in map(model.network, VIEWS))
        decorrelation = sum((z.T @ z - torch.eye(12)).square().sum() for z in (a, b))
        return ((a - b).square().sum() + 2 * 0.05 * decorrelation) / 2

    check(model, plain)


@pytest.mark.parametrize(("tau", "batch"), [(0.4, None), (0.01, None), (0.4, 50)])
@pytest.mark.parametrize("kept", [0, 1000])
def test_grace_is_infonce(monkeypatch, tau, batch, kept):
    monkeypatch.setattr(grace, "_MAX_ROWS_TO_CACHE", kept)
    monkeypatch.setitem(grace.TILE, "cpu", 70)
    model = model_of("grace", tau=tau, batch=batch)

    def one_way(a, b):
        own, other = (a @ a.T / tau).exp() * (1 - torch.eye(len(a))), (a @ b.T / tau).exp()
        return -(other.diagonal() / (own.sum(1) + other.sum(1))).log().mean()

    def plain():
        nodes = torch.rand(120).topk(batch or 120).indices
        a, b = (functional.normalize(model.head(model.network(view))[nodes].double()) for view in VIEWS)
        return (one_way(a, b) + one_way(b, a)) / 2

    check(model, plain)


def infomax(scorer, network, view, order, summarised):
    shuffled = View(
        replace(GRAPH, features=GRAPH.features.to_dense()[order]), view.weights, feature_mask=view.feature_mask
    )
    rows = torch.cat([network(view), network(shuffled)])
    scores = functional.bilinear(rows, summarised.mean(0).sigmoid().expand_as(rows), scorer.weight[None], scorer.bias)
    return functional.binary_cross_entropy_with_logits(scores[:, 0], (torch.arange(240) < 120).float())


def test_dgi_tells_real_rows_from_shuffled_ones():
    model, view = model_of("dgi"), VIEWS[0]
    check(model, lambda: infomax(model.scorer, model.network, view, dgi.random_order(view), model.network(view)))


def test_mvgrl_scores_each_view_against_the_others_summary():
    model = model_of("mvgrl")

    def plain():
        order, first, second = dgi.random_order(VIEWS[0]), model.first(VIEWS[0]), model.second(VIEWS[1])
        one = infomax(model.scorer, model.first, VIEWS[0], order, second)
        return (one + infomax(model.scorer, model.second, VIEWS[1], order, first)) / 2

    check(model, plain)
    assert torch.equal(model.embed(VIEWS.__getitem__), model.first(VIEWS[0]) + model.second(VIEWS[1]))
    assert model_of("mvgrl", combine="concatenate").embed(VIEWS.__getitem__).shape == (120, 24)


def test_bgrl_is_two_minus_the_cross_view_cosines():
    model = model_of("bgrl")

    def cosine(own, other):
        return functional.cosine_similarity(model.predictor(model.online(own)), model.target(other).detach()).mean()

    check(model, lambda: 2 - cosine(*VIEWS) - cosine(*VIEWS[::-1]))


def test_bgrls_target_and_rate_follow_their_cosines():
    model, schedule = model_of("bgrl"), helpers.framework("bgrl", 100)
    target, online = model.target.dense[0].weight, model.online.dense[0].weight
    wanted = 0.995 * target + 0.005 * online
    with torch.no_grad():
        model.after_step(torch.tensor(5))
    torch.testing.assert_close(target, wanted)
    assert schedule.lr_factor(torch.tensor([0, 9, 10, 55, 100])).tolist() == pytest.approx([0.1, 1, 1, 0.5, 0])


def test_bgrl_embeds_with_the_statistics_of_its_last_step():
    model = helpers.framework("bgrl").build(GCN(hidden=[12], activate_last=True, norm="batch", activation="none"), 200)
    for _ in range(3):
        model([VIEWS[0], VIEWS[0]])
    trained = model.online(VIEWS[0])
    torch.testing.assert_close(model.eval().embed(VIEWS.__getitem__), trained, atol=0.02, rtol=0.01)


def test_af_gcl_pulls_the_most_similar_and_pushes_the_negatives():
    pool = torch.randn(20, 6, generator=generator(), requires_grad=True)
    anchors = functional.normalize(pool)
    terms = [
        -2 * sum(sorted((anchor @ each for each in anchors), reverse=True)[:5]) / 5
        + sum((anchor @ each) ** 2 for each in anchors) * 9 / 20
        for anchor in anchors
    ]
    assert_same_with_gradients(af_gcl_loss(anchors, 5, 9), sum(terms) / 20, [pool])


def test_af_gcl_drops_after_each_layer_and_never_the_features():
    model = helpers.framework("af_gcl").build(GCN(hidden=12, activation="prelu", activate_last=True, dropout=0.4), 200)

    def plain():
        hidden, adjacency = VIEWS[0].dense_features(), VIEWS[0].adjacency(self_loops=True).to_dense()
        for depth, (dense, after) in enumerate(zip(model.network.dense, model.network.after, strict=True)):
            hidden = after(adjacency @ dropout(hidden, 0.4 * depth) @ dense.weight + dense.bias)
        pool = dropout(hidden[model.draw_pool(VIEWS[0])], 0.4)
        return af_gcl_loss(functional.normalize(model.head(pool.relu())), 5, 100)

    check(model, plain)


def test_af_gcls_pool_lies_within_its_hops():
    path = View(helpers.graph_of([(node, node + 1) for node in range(99)]))
    torch.manual_seed(1)
    pool = model_of("af_gcl", seeds=1, pool=3, hops=2).draw_pool(path)
    assert pool.max() - pool.min() <= 4 and len(pool.unique()) == 3


@pytest.mark.parametrize(("name", "hops"), [("gcn", (1, 1)), ("gcn_star", (0, 3)), ("mlp", (0, 0))])
def test_the_supervised_losses_are_cross_entropy_on_the_train_nodes(name, hops):
    model = model_of(name, **{"depth": 3} if name == "gcn_star" else {})
    layers = model.network if name == "gcn" else model.mlp
    adjacency = normalised(dense_adjacency(GRAPH) + torch.eye(120)).float()

    def plain():
        (first, second), (inner, outer) = layers.dense, (adjacency.matrix_power(each) for each in hops)
        hidden = layers.after[0](inner @ GRAPH.features.to_dense() @ first.weight + first.bias)
        scores = (
            outer @ hidden @ second.weight + second.bias
            if name == "gcn"
            else outer @ (hidden @ second.weight + second.bias)
        )
        return functional.cross_entropy(scores[GIVEN.train_nodes], GIVEN.train_labels)

    check(model, plain, [View(GRAPH)])


@pytest.mark.parametrize("base", ["mlp", "logistic", "svm"])
def test_mcgl_trains_its_base_on_the_ends_of_walks(base):
    from gasser.frameworks.mcgl import Walker

    model, view = model_of("mcgl", base=base), VIEWS[0]
    assert len(model.base.dense) == (2 if base == "mlp" else 1)

    def plain():
        roots = torch.randint(len(GIVEN.train_nodes), (50,))
        ends, labels = Walker(view).walk(GIVEN.train_nodes[roots], 2), GIVEN.train_labels[roots]
        scores = model.base(GRAPH.features.to_dense()[ends] * view.feature_mask)
        if base != "svm":
            return functional.cross_entropy(scores, labels)
        hinges = (1 - scores.gather(1, labels[:, None]) + scores).relu() * (1 - functional.one_hot(labels, 3))
        return hinges.mean()

    check(model, plain)
