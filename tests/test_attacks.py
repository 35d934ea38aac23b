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
from gasser.attacks.file import FromFile
from gasser.attacks.prbcd import Prbcd
from gasser.attacks.random import RandomFlips
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.tasks.classify import Classify
from gasser.tasks.links import Links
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
    with pytest.raises(GasserError, match=r"attack\.budget=2\b.*\b1\.5\b"):
        attacked(RandomFlips(budget=2, mode="add"), path)
    assert attacked(RandomFlips(budget=1.5, mode="add"), path)[0].num_edges == 10


def test_an_attack_keeps_stored_directions_and_adds_both():
    result, *_ = attacked(RandomFlips(budget=0.5, mode="add"), graph_of([(1, 0), (1, 2)]))
    assert result.directions.T.tolist() == [[False, True], [True, True], [True, False]]


def test_an_attack_on_labels_needs_them():
    with pytest.raises(GasserError, match="attack=random"):
        attacked(Dice(), GRAPH.without_labels())


def test_prbcd_keeps_its_budget_reads_train_labels_only_and_hurts_more_than_random_flips():
    graph = small_graph(num_nodes=400, degree=4, num_features=1000)
    (held_out,) = Classify().hold_out(graph, dataset().scored_splits, 0)[1]
    blind = replace(held_out.supervision, val_labels=held_out.supervision.val_labels * 0)
    attack = Prbcd(budget=0.25, steps=40, block=10_000)
    first = attack(graph, np.random.default_rng(0), held_out.supervision)
    second = attack(graph.without_labels(), np.random.default_rng(0), blind)
    assert torch.equal(first.edges, second.edges)
    assert 100 < sum(pairs.shape[1] for pairs in changed_pairs(graph, first).values()) <= 200

    def accuracy(graph):
        return run_job(framework("propagated"), augmentation("none"), graph).summary["metrics"]["val_accuracy"]

    assert accuracy(first) < accuracy(RandomFlips(budget=0.25)(graph, np.random.default_rng(0))) - 2


def test_prbcd_is_solved_again_only_when_something_that_it_reads_differs(monkeypatch, tmp_path):
    monkeypatch.setattr(prbcd, "_SURROGATE_EPOCHS", 1)
    supervision = Classify().hold_out(GRAPH, dataset().scored_splits, 0)[1][0].supervision

    def solved_after(graph=GRAPH, supervision=supervision, seed=0, steps=2, **settings):
        Prbcd(steps=steps, **settings)(graph, np.random.default_rng(seed), supervision, Cache(tmp_path))
        return len(list(tmp_path.glob("*.safetensors")))

    assert solved_after() == solved_after(replace(GRAPH)) == solved_after(stage="pretrain") == 1
    relabelled = replace(supervision, train_labels=supervision.train_labels.flip(0))
    changes = [{"graph": small_graph()}, {"supervision": relabelled}]
    changes += [{"seed": 1}, {"budget": 0.2}, {"steps": 3}, {"block": 999}]
    assert [solved_after(**change) for change in changes] == [2, 3, 4, 5, 6, 7]


def test_a_job_finds_prbcds_attack_in_its_cache(monkeypatch, tmp_path):
    def changes():
        job = run_job(framework("propagated"), augmentation("none"), attack=Prbcd(steps=5), cache=Cache(tmp_path))
        return job.changes

    monkeypatch.setattr(prbcd, "_SURROGATE_EPOCHS", 1)
    solved = changes()
    monkeypatch.delattr(prbcd, "_attacked_edges")
    assert solved["added"].numel()
    torch.testing.assert_close(changes(), solved)


def test_a_file_replaces_the_edges_and_an_edit_to_it_is_another_job(train, tmp_path):
    path = tmp_path / "attacked.csv"
    sweep = ["-m", "attack=file", f"attack.path={path}"]
    for edges in ("0,119\n5,7", "0,119\n5,8"):
        path.write_text(f"source,target\n{edges}\n")
        assert "1 done" in train(*sweep).out
    assert [(job["attack"]["added"], job["attack"]["removed"]) for job in train.results()] == [(2, 360)] * 2
    assert "0,119,added" in next(train.output.glob("jobs/*/attack.csv")).read_text()


def test_a_file_may_bring_neither_held_out_edges_nor_new_nodes(tmp_path):
    path = tmp_path / "attacked.csv"
    path.write_text("source,target\n0,120\n")
    attack = FromFile(path=str(path))
    with pytest.raises(GasserError, match="task=links"):
        run_job(framework("propagated"), augmentation("none"), attack=attack, task=Links())
    with pytest.raises(GasserError, match="'120'"):
        attacked(attack)
