import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge

from gasser.evaluation.metrics import compute_metrics
from gasser.evaluation.supervision import MultiLabelSupervision, Supervision
from gasser.heads.solvers import fit_logistic, fit_ridge
from gasser.probes.base import Encoding
from gasser.probes.logistic import Logistic as Probe
from tests.helpers import generator


def problem(nodes, width, classes=4):
    rng = generator()
    labels = torch.arange(nodes) % classes
    rows = 0.4 * torch.randn(classes, width, generator=rng)[labels] + torch.randn(nodes, width, generator=rng)
    return (rows * torch.logspace(0, -2, width) + 1) / 2, labels


@pytest.mark.parametrize(("nodes", "width"), [(300, 20), (40, 100)])
def test_each_candidate_is_scikit_learns_optimum(nodes, width):
    (rows, labels), decays = problem(nodes, width), [1e-4, 1e-2, 1.0]
    weights, biases = fit_logistic(rows[None], labels, 4, torch.tensor(decays), 100)
    for decay, weight, bias in zip(decays, weights[0], biases[0], strict=True):
        plain = LogisticRegression(C=1 / (decay * nodes), tol=1e-9, max_iter=5000).fit(rows.double(), labels)
        np.testing.assert_allclose((rows @ weight.T + bias).softmax(1), plain.predict_proba(rows.double()), atol=5e-3)


def given_labels(labels):
    nodes = torch.arange(len(labels))
    return Supervision(nodes[:40], labels[:40], nodes[40:120], labels[40:120], 4)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_the_probe_takes_the_candidate_that_is_best_on_validation(metric):
    rows, labels = problem(200, 30)

    def score(probe):
        (fit,) = probe.apply(Encoding(rows), [given_labels(labels)], metric)
        return compute_metrics([metric], fit.scores_of(torch.arange(40, 120)), labels[40:120])[metric], fit.settings

    alone = {
        (form, decay): score(Probe(forms=[form], weight_decays=[decay]))[0]
        for form in Probe().forms
        for decay in (1e-4, 1e-2, 10)
    }
    best, chosen = score(Probe(weight_decays=[1e-4, 1e-2, 10]))
    assert best == max(alone.values()) == alone[chosen["form"], chosen["weight_decay"]] > min(alone.values())


def test_the_probe_leaves_out_a_channel_that_only_hurts(monkeypatch):
    (rows, labels), names = problem(200, 30), ["own", "hop1"]
    noise = 10 * torch.randn(200, 30, generator=generator(1))
    (alone,) = Probe().apply(Encoding(rows), [given_labels(labels)], "accuracy")
    monkeypatch.setattr(Encoding, "channels", names)
    (chosen,) = Probe().apply(Encoding(torch.cat([noise, rows], 1)), [given_labels(labels)], "accuracy")
    assert chosen.settings == alone.settings | {"channel": "hop1"}
    torch.testing.assert_close(chosen.scores_of(torch.arange(200)), alone.scores_of(torch.arange(200)))


def test_the_probe_does_not_mind_the_embeddings_scale_or_their_collapse():
    (rows, labels), probe = problem(200, 30), Probe(weight_decays=[1e-3, 1e-1])
    small, large, collapsed = (
        probe.apply(Encoding(rows * scale), [given_labels(labels)], "accuracy")[0].scorer(rows * scale)
        for scale in (1e-4, 1e4, 0)
    )
    torch.testing.assert_close(small, large, atol=1e-2, rtol=0)
    assert collapsed.isfinite().all()


def test_several_labels_are_each_scikit_learns_optimum():
    rows, labels = problem(300, 20)
    several = torch.stack([labels < 2, labels == 1, labels % 2 == 0], 1).float()
    several[::2, 0] = torch.nan  # gaps
    weights, biases = fit_logistic(rows[None], several, 3, torch.tensor([1e-3]), 200)
    for place, ours in enumerate((rows @ weights[0, 0].T + biases[0, 0]).sigmoid().T):
        known = ~several[:, place].isnan()
        plain = LogisticRegression(C=1 / 0.3, tol=1e-9, max_iter=5000).fit(rows[known].double(), several[known, place])
        np.testing.assert_allclose(ours, plain.predict_proba(rows.double())[:, 1], atol=5e-3)


@pytest.mark.parametrize(("nodes", "width"), [(300, 20), (40, 100)])
def test_ridge_is_scikit_learns(nodes, width):
    rows, targets = problem(nodes, width)[0], torch.randn(nodes, 2, generator=generator(3))
    weights, biases = fit_ridge(rows[None], targets, torch.tensor([1e-3, 1.0]))
    for decay, weight, bias in zip([1e-3, 1.0], weights[0], biases[0], strict=True):
        plain = Ridge(decay * nodes).fit(rows.double(), targets.double())
        np.testing.assert_allclose(rows @ weight.T + bias, plain.predict(rows.double()), atol=2e-3)


def least_loss(scores, labels):
    """Over a fine grid of temperatures."""
    gains = torch.logspace(-2, 2, 801)
    return min(float(torch.nn.functional.cross_entropy(scores * gain, labels)) for gain in gains)


def test_with_no_metric_the_probe_takes_the_least_calibrated_loss():
    (rows, labels), decays = problem(200, 30), [0, 1e-4, 1e-2, 10]

    def loss(probe):
        (fit,) = probe.apply(Encoding(rows), [given_labels(labels)], None)
        scores = fit.scores_of(torch.arange(40, 120))
        assert torch.nn.functional.cross_entropy(scores, labels[40:120]) < least_loss(scores, labels[40:120]) + 2e-3
        return least_loss(scores, labels[40:120]), fit.settings

    alone = {
        (form, each): loss(Probe(forms=[form], weight_decays=[each]))[0] for form in Probe().forms for each in decays
    }
    _, chosen = loss(Probe(weight_decays=decays))
    assert (chosen["form"], chosen["weight_decay"]) == min(alone, key=alone.get)


@pytest.mark.parametrize("kind", [Supervision, MultiLabelSupervision])
def test_a_few_nodes_that_are_all_right_do_not_make_the_probe_certain(kind):
    labels = torch.arange(8) % 2
    outputs = torch.eye(2)[labels] * 2 - 1
    labels = labels if kind is Supervision else torch.eye(2)[labels]
    given = kind(labels, labels, labels, labels, 2)
    assert given.probabilities(outputs * given.calibration(outputs)[0]).max() == pytest.approx(0.95, abs=0.005)
