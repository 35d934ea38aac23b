import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from gasser.evaluation.logistic import fit_logistic
from gasser.evaluation.metrics import all_metrics
from gasser.evaluation.probe import Probe
from gasser.frameworks.base import Supervision
from tests.helpers import generator


def problem(nodes, width, classes=4):
    chance = generator()
    labels = torch.arange(nodes) % classes
    rows = 0.4 * torch.randn(classes, width, generator=chance)[labels] + torch.randn(nodes, width, generator=chance)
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
        (fit,) = probe.fit(rows, [given_labels(labels)], metric)
        return all_metrics(fit.scores[40:120], labels[40:120])[metric], fit.settings

    alone = {
        (form, decay): score(Probe(forms=[form], weight_decays=[decay]))[0]
        for form in Probe().forms
        for decay in (1e-4, 1e-2, 10)
    }
    best, chosen = score(Probe(weight_decays=[1e-4, 1e-2, 10]))
    assert best == max(alone.values()) == alone[chosen["form"], chosen["weight_decay"]] > min(alone.values())


def test_the_probe_leaves_out_a_channel_that_only_hurts():
    (rows, labels), names = problem(200, 30), ["own", "hop1"]
    noise = 10 * torch.randn(200, 30, generator=generator(1))
    (alone,) = Probe().fit(rows, [given_labels(labels)], "accuracy")
    (chosen,) = Probe().fit(torch.cat([noise, rows], 1), [given_labels(labels)], "accuracy", names)
    assert chosen.settings == alone.settings | {"channel": "hop1"}
    torch.testing.assert_close(chosen.scores, alone.scores)


def test_the_probe_does_not_mind_the_embeddings_scale_or_their_collapse():
    (rows, labels), probe = problem(200, 30), Probe(weight_decays=[1e-3, 1e-1])
    small, large, collapsed = (
        probe.fit(rows * scale, [given_labels(labels)], "accuracy")[0].scores for scale in (1e-4, 1e4, 0)
    )
    torch.testing.assert_close(small, large, atol=1e-2, rtol=0)
    assert collapsed.isfinite().all()


@given(st.integers(2, 5), st.integers(0, 999))
def test_the_metrics_are_scikit_learns(classes, seed):
    chance = generator(seed)
    scores, labels = (
        torch.randint(3, (12, classes), generator=chance).float(),
        torch.randint(classes, (12,), generator=chance),
    )
    wanted = {
        "accuracy": metrics.accuracy_score(labels, scores.argmax(1)),
        "macro_f1": metrics.f1_score(labels, scores.argmax(1), average="macro"),
    }
    if classes == 2 and len(labels.unique()) == 2:
        wanted["roc_auc"] = metrics.roc_auc_score(labels, scores[:, 1] - scores[:, 0])
    assert all_metrics(scores, labels) == pytest.approx({name: 100 * value for name, value in wanted.items()})
