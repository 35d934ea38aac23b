import pytest
import torch

import gasser
from gasser.evaluation.supervision import MultiLabelSupervision, RegressionSupervision, Supervision
from gasser.heads.trees import Trees
from tests.helpers import generator, small_graph

ROWS = torch.randn(900, 3, generator=generator())
XOR = (ROWS[:, 0] * ROWS[:, 1] > 0).long()
TRAIN, VAL, TEST = torch.arange(900).split([500, 200, 200])


def tuned(kind, labels, outputs):
    supervision = kind(TRAIN, labels[TRAIN], VAL, labels[VAL], outputs)
    head = Trees(rate=0.3)
    head.tune(ROWS[TRAIN], ROWS[VAL], supervision)
    return head, supervision


@pytest.mark.parametrize("classes", [2, 4])
def test_trees_learn_classes_that_no_line_separates(classes):
    labels = XOR if classes == 2 else XOR + 2 * (ROWS[:, 2] > 0)
    head, _ = tuned(Supervision, labels, classes)
    assert (head.scores(ROWS[TEST]).argmax(1) == labels[TEST]).float().mean() > 0.9


def test_a_gap_is_not_an_absent_label():
    truth = torch.stack([XOR, ROWS[:, 2] > 0], 1).float()
    gaps = torch.rand(900, 2, generator=generator(1)) < 0.6
    head, _ = tuned(MultiLabelSupervision, truth.masked_fill(gaps, torch.nan), 2)
    assert ((head.scores(ROWS[TEST]) > 0) == truth[TEST]).float().mean() > 0.9


def test_numbers_are_learnt_standardised():
    numbers = 1000 + 50 * ROWS[:, :2].abs()
    head, supervision = tuned(RegressionSupervision, numbers, 2)
    assert (supervision.unstandardised(head.scores(ROWS[TEST])) - numbers[TEST]).abs().mean() < 5


def test_validation_stops_the_trees_and_a_later_fit_keeps_to_that():
    head, supervision = tuned(Supervision, torch.randint(2, (900,), generator=generator(2)), 2)
    scores = head.scores(ROWS)
    assert scores.abs().max() < 1
    head.fit(ROWS[TRAIN], supervision)
    assert torch.equal(head.scores(ROWS), scores)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_trees_stop_once_the_classes_are_apart(classes):
    labels = torch.arange(900) % classes
    rows = ROWS + 20 * labels[:, None]
    supervision = Supervision(TRAIN, labels[TRAIN], VAL, labels[VAL], classes)
    head = Trees()
    head.tune(rows[TRAIN], rows[VAL], supervision)
    assert torch.equal(head.scores(rows[TEST]).argmax(1), labels[TEST])
    assert head._best_rounds[0] < 100


def test_the_probe_repeats_and_is_stored(tmp_path):
    graph = small_graph()
    model, again = (gasser.fit(graph, method="exact", probe="trees", device="cpu") for _ in range(2))
    model.save(tmp_path / "model.safetensors")
    assert gasser.load(tmp_path / "model.safetensors").predict(graph).equals(again.predict(graph))
