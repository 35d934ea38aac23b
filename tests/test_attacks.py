from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gasser.attacks import prbcd
from gasser.attacks.base import changed_pairs, noise_rate
from gasser.attacks.denoise import Denoise
from gasser.attacks.dice import Dice
from gasser.attacks.prbcd import Prbcd
from gasser.attacks.random import RandomFlips
from gasser.errors import GasserError
from gasser.tasks.classify import Classify
from tests.helpers import augmentation, dataset, framework, graph_of, run_job, small_graph

GRAPH = small_graph(homophily=0.6)


def attacked(attack, graph=GRAPH, seed=0):
    result = attack(graph, np.random.default_rng(seed))
    assert (result.edges[0] < result.edges[1]).all() and (result.edge_keys.diff() > 0).all()
    changes = changed_pairs(graph, result)
    return result, changes["added"], changes["removed"]


@given(st.floats(0, 1), st.sampled_from(["flip", "add", "remove"]), st.integers(0, 99))
def test_random_changes_exactly_its_budget(budget, mode, seed):
    _, added, removed = attacked(RandomFlips(budget=budget, mode=mode), seed=seed)
    assert added.shape[1] + removed.shape[1] == int(budget * GRAPH.num_edges + 1e-7)
    assert not {"add": removed, "remove": added}.get(mode, torch.empty(0)).numel()


@given(st.floats(0, 3), st.integers(0, 99))
def test_dice_changes_exactly_its_budget_and_only_the_right_kinds(budget, seed):
    graph = replace(GRAPH, labels=GRAPH.labels.index_fill(0, torch.arange(10), -1))
    _, added, removed = attacked(Dice(budget=budget), graph, seed)
    assert added.shape[1] + removed.shape[1] == int(budget * graph.num_edges + 1e-7)
    assert (graph.labels[added].diff(dim=0) != 0).all() and (graph.labels[removed].diff(dim=0) == 0).all()
    assert (torch.cat([added, removed], 1) >= 10).all()


def test_dice_tosses_a_fair_coin():
    assert np.mean([attacked(Dice(budget=0.25), seed=seed)[1].shape[1] for seed in range(30)]) == pytest.approx(
        45, abs=3
    )


@given(st.floats(0, 1))
def test_denoise_removes_the_fewest_edges_between_classes(rate):
    result, added, removed = attacked(Denoise(noise_rate=rate))
    assert noise_rate(result) <= rate + 1e-6 and not added.numel()
    assert (GRAPH.labels[removed].diff(dim=0) != 0).all()
    if removed.numel():
        assert noise_rate(result.edited(torch.empty(0, dtype=torch.long), removed[:, :1])) > rate


def test_a_budget_that_cannot_be_met_gives_the_largest_that_can():
    path = graph_of([(0, 1), (1, 2), (2, 3), (3, 4)])
    with pytest.raises(GasserError, match=r"largest budget that can be met is 1\.5"):
        attacked(RandomFlips(budget=2, mode="add"), path)
    assert attacked(RandomFlips(budget=1.5, mode="add"), path)[0].num_edges == 10


def test_an_attack_keeps_stored_directions_and_adds_both():
    result, *_ = attacked(RandomFlips(budget=0.5, mode="add"), graph_of([(1, 0), (1, 2)]))
    assert result.directions.T.tolist() == [[False, True], [True, True], [True, False]]


def test_an_attack_on_labels_needs_them():
    with pytest.raises(GasserError, match="attack=random"):
        attacked(Dice(), GRAPH.without_labels())


def test_prbcd_keeps_its_budget_reads_train_labels_only_and_hurts_more_than_random_flips(monkeypatch):
    graph = small_graph(num_nodes=400, degree=4, num_features=1000)
    (held_out,) = Classify().hold_out(graph, dataset().scored_splits, 0)[1]
    blind = replace(held_out.supervision, val_labels=held_out.supervision.val_labels * 0)
    attack = Prbcd(budget=0.25, steps=40, block=10_000)
    first = attack(graph, np.random.default_rng(0), held_out.supervision)
    monkeypatch.setattr(prbcd, "_remembered", {})
    second = attack(graph.without_labels(), np.random.default_rng(0), blind)
    assert torch.equal(first.edges, second.edges)
    assert 100 < sum(each.shape[1] for each in changed_pairs(graph, first).values()) <= 200

    def accuracy(each):
        return run_job(framework("propagated"), augmentation("none"), each).summary["metrics"]["val_accuracy"]

    assert accuracy(first) < accuracy(RandomFlips(budget=0.25)(graph, np.random.default_rng(0))) - 2


def test_prbcd_is_solved_again_only_when_something_that_it_reads_differs(monkeypatch):
    solved = []
    monkeypatch.setattr(prbcd, "_remembered", {})
    monkeypatch.setattr(Prbcd, "_attacked_edges", lambda self, graph, *rest: solved.append(1) or graph.edges)
    given = Classify().hold_out(GRAPH, dataset().scored_splits, 0)[1][0].supervision

    def attack(graph=GRAPH, given=given, seed=0, **settings):
        Prbcd(**settings)(graph, np.random.default_rng(seed), given)
        return len(solved)

    assert attack() == attack() == attack(stage="pretrain") == 1
    changes = [{"graph": small_graph()}, {"given": replace(given, train_labels=given.train_labels.flip(0))}]
    changes += [{"seed": 1}, {"budget": 0.2}, {"steps": 9}, {"block": 999}]
    assert [attack(**each) for each in changes] == [2, 3, 4, 5, 6, 7]


def test_a_file_replaces_the_edges_and_an_edit_to_it_is_another_job(train, tmp_path):
    path = tmp_path / "attacked.csv"
    sweep = ["-m", "attack=file", f"attack.path={path}"]
    for edges in ("0,119\n5,7", "0,119\n5,8"):
        path.write_text(f"source,target\n{edges}\n")
        assert "1 done" in train(*sweep).out
    assert all((each["attack"]["added"], each["attack"]["removed"]) == (2, 360) for each in train.results())
    assert "0,119,added" in next(train.output.glob("jobs/*/attack.csv")).read_text()
    assert "holds out" in train(*sweep, "task=links", ok=False).out
    path.write_text("source,target\n0,120\n")
    assert "'120', which the graph lacks" in train(*sweep, ok=False).out
