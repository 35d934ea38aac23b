from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from gasser.evaluation import metrics as ours
from gasser.evaluation.metrics import compute_metrics
from tests.helpers import generator

SEEDS = st.integers(0, 999)


def assert_percent(scores, labels, **wanted):
    assert compute_metrics(wanted, scores, labels) == pytest.approx({name: 100 * each for name, each in wanted.items()})


@given(st.integers(2, 5), SEEDS)
def test_the_metrics_of_classes_are_scikit_learns(classes, seed):
    scores = torch.randint(3, (12, classes), generator=generator(seed)).float()
    labels, predicted = torch.randint(classes, (12,), generator=generator(seed + 1)), scores.argmax(1)
    assert_percent(
        scores,
        labels,
        accuracy=metrics.accuracy_score(labels, predicted),
        macro_f1=metrics.f1_score(labels, predicted, average="macro"),
        nmi=metrics.normalized_mutual_info_score(labels, predicted),
        ari=metrics.adjusted_rand_score(labels, predicted),
    )


@given(SEEDS)
def test_the_metrics_of_rankings_are_scikit_learns_with_ties(seed):
    scores, labels = torch.randint(4, (14, 2), generator=generator(seed)).float(), torch.arange(14) % 2
    margins = scores[:, 1] - scores[:, 0]
    auc, precision = metrics.roc_auc_score(labels, margins), metrics.average_precision_score(labels, margins)
    assert_percent(scores, labels, roc_auc=auc, average_precision=precision)


def test_mrr_is_the_mean_over_every_draw_of_non_edges(monkeypatch):
    monkeypatch.setattr(ours, "MRR_NON_EDGES", 3)
    scores, labels = torch.randn(10, 2, generator=generator()), torch.arange(10) % 2
    scores[1] = torch.tensor([0, 9])
    margins = (scores[:, 1] - scores[:, 0]).tolist()
    ranks = [
        1 + sum(each > edge for each in drawn) for edge in margins[1::2] for drawn in product(margins[::2], repeat=3)
    ]
    assert_percent(scores, labels, mrr=np.mean(1 / np.array(ranks)))


@given(SEEDS)
def test_the_metrics_of_several_labels_and_of_numbers_are_scikit_learns(seed):
    scores, numbers = torch.randn(2, 20, 3, generator=generator(seed)).double()
    several = (numbers > 0).float()
    f1 = {f"{mean}_f1": metrics.f1_score(several, scores > 0, average=mean) for mean in ("micro", "macro")}
    assert_percent(scores, several, **f1)
    assert_percent(
        scores,
        numbers,
        r2=metrics.r2_score(numbers.numpy(), scores.numpy()),
        rmse=metrics.mean_squared_error(numbers.numpy(), scores.numpy()) ** 0.5 / 100,
    )


def test_a_gap_among_several_labels_is_not_scored():
    scores, numbers, chances = torch.randn(3, 60, 3, generator=generator()).double()
    several = (numbers > 0).float().masked_fill(chances > 0.5, torch.nan)
    several[:, 2] *= 0  # a label that nothing has
    known = ~several.isnan()
    areas = [metrics.roc_auc_score(several[known[:, k], k], scores[known[:, k], k]) for k in range(2)]
    assert_percent(
        scores, several, roc_auc=np.mean(areas), micro_f1=metrics.f1_score(several[known], scores[known] > 0)
    )
