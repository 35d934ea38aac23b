"""Searches: what they vary, how they resume and stop trials, and what they refuse."""

import json
import shutil
from dataclasses import replace

import pytest
import yaml

from gasser.cli import presets
from gasser.config import composing
from gasser.config.components import build
from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.jobs.execution import Execution
from gasser.jobs.receipts import read_receipts
from gasser.jobs.search.sampling import draw
from gasser.jobs.search.space import Dimension, space_of
from gasser.jobs.search.study import Study, Trial
from gasser.reports.searches import search_items
from gasser.tasks.classify import Classify
from tests.helpers import ROOT

BARLOW = "_target_: barlow.BarlowTwins\nepochs: 50\n"


@pytest.fixture
def mine(tmp_path):
    folder = shutil.copytree(ROOT / "examples/own_method", tmp_path / "mine")
    (folder / "method/barlow.yaml").write_text(
        "# @package _global_\ndefaults: [{override /framework: barlow}, {override /augmentation: random}]\n"
    )
    return folder


def trials_of(train):
    studies = [Study.read(path.parent) for path in train.output.glob("searches/*/search.json")]
    return {study.label.split()[1]: study.trials() for study in studies}


def test_each_method_gets_its_own_search_and_preset_with_one_budget(train, mine):
    search = ["-cd", str(mine), "experiment=search", "method=barlow,grace", "seed=4,5"]
    finished = train(*search, "search.trials=2")
    plan = finished.out.partition("[1/4]")[0]
    assert "varies framework.lr" in plan and "framework.tau" in plan
    kept = [line for line in plan.splitlines() if "framework/barlow.yaml" in line]
    assert len(kept) == 1 and "framework.weight_decay" in kept[0] and "framework.lr" not in kept[0]

    trials = trials_of(train)
    assert {method: len(found) for method, found in trials.items()} == {"method=barlow": 2, "method=grace": 2}
    untuned, drawn = trials["method=barlow"]
    assert untuned.settings == {} and 1e-4 <= drawn.settings["framework.lr"] <= 1e-2
    assert "encoder.hidden" not in drawn.settings  # which the command line sets
    results = [result for result in train.results() if result["choices"]["framework"] == "barlow"]
    assert {result["config"]["framework"].get("lr") for result in results} == {None, drawn.settings["framework.lr"]}
    assert all("search" not in result["settings"]["framework"] for result in results)

    assert train.main(presets.main, train.output, "--to", mine).code == 0
    assert "--force" in train.main(presets.main, train.output, "--to", mine).err
    source = yaml.safe_load((mine / "my_presets/synthetic/barlow.yaml").read_text())["presets"]["my_presets"]
    assert f"{max(untuned.score, drawn.score):.2f}" in source
    assert "2 skipped" in train("-cd", str(mine), "-m", "method=barlow,grace", "seed=4").out
    receipts = read_receipts(max(train.output.glob("launches/*")))
    assert [(receipt.tuned, receipt.tuned_trials, receipt.tuned_seeds) for receipt in receipts] == [(True, 2, 2)] * 2
    assert "8 skipped" in train(*search, "search.trials=2").out  # the winners do not shift their own search


def test_an_interrupted_search_ends_as_a_whole_one_and_a_probe_changes_no_number(train, other_train, monkeypatch):
    search = ["experiment=search", "method=bgrl", "search.trials=5", "seed=0", "framework.predictor=8"]
    search += ["search.space.encoder.dropout=[0.3]"]
    train(*search)
    (trials,) = trials_of(train).values()
    finished = [trial for trial in trials if trial.state == "finished"]
    assert 3 <= len(finished) < 5 and len(train.results()) == len(finished)
    assert all(trial.score is None for trial in trials if trial.state == "pruned")
    table, _ = search_items(train.output)
    assert table.data["val_score"].tolist() == [max(trial.score for trial in finished)]

    stored = Study.store

    def interrupted(study, trial):
        stored(study, trial)
        if trial.number == 1 and trial.intermediate_scores:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Study, "store", interrupted)
        other_train(*search, ok=False)
    other_train(*search)
    assert trials_of(other_train) == trials_of(train)

    probed = train.results()[0]
    shutil.rmtree(other_train.output)
    other_train(*(line for line in probed["overrides"] if not line.startswith("output_root")))
    (plain,) = other_train.results()
    assert [plain[key] for key in ("id", "curve", "metrics")] == [probed[key] for key in ("id", "curve", "metrics")]


def test_a_search_scores_clusters_whose_train_nodes_joined_the_test(train):
    train("experiment=search", "method=dgi", "task=cluster", "search.trials=1", "seed=0")
    (result,) = train.results()
    assert result["splits"][0]["sizes"]["train"] == 0


def test_test_labels_reach_no_choice_of_a_search(train, other_train, monkeypatch):
    search = ["experiment=search", "method=gcn,dgi", "search.trials=1", "seed=0"]
    train(*search)
    hold_out = Classify.hold_out

    def scrambled(*arguments):
        graph, splits = hold_out(*arguments)
        return graph, [replace(split, test_labels=split.test_labels.roll(1)) for split in splits]

    monkeypatch.setattr(Classify, "hold_out", scrambled)
    other_train(*search)
    assert trials_of(other_train) == trials_of(train)


def test_a_failed_trial_runs_again(train, monkeypatch):
    search = ["experiment=search", "method=propagated", "search.trials=1", "seed=0"]
    with monkeypatch.context() as patch:
        patch.setattr(Execution, "run_and_store", lambda *arguments: 1 / 0)
        assert "1 failed" in train(*search, ok=False).out
    assert "1 done" in train(*search).out


@pytest.mark.parametrize(
    ("block", "key"),
    [
        ("search: [lr]", "search"),
        ("search: {lr: 'intervall(0, 1)'}", "search.lr"),
        ("search: {lr: 'interval(0.1, 0.01)'}", "search.lr"),
        ("search: {lr: 'tag(log, interval(0, 1))'}", "search.lr"),
        ("search: {lr: [0.1, fast]}", "search.lr"),
        ("search: {lamda: [1, 2]}", "search.lamda"),
    ],
)
def test_a_bad_block_is_refused_at_the_start_by_file_and_key(train, mine, block, key):
    path = mine / "framework/barlow.yaml"
    path.write_text(BARLOW + block)
    refused = train("-cd", str(mine), "experiment=search", "method=barlow", ok=False, tiny=False)
    assert f"{path}: {key} " in refused.err and not train.output.exists()


def test_a_block_at_the_top_of_a_global_file_is_refused(train, mine):
    path = mine / "method/barlow.yaml"
    path.write_text(path.read_text() + "search: {lr: [0.1]}")
    assert f"{path}: search " in train("-cd", str(mine), "experiment=search", "method=barlow", ok=False).err


def test_the_command_line_changes_the_space(train):
    space = ["search.space.framework.lr=interval(0.02,0.03)", "augmentation.mask=0.15,0.25"]
    train("experiment=search", "method=random", "search.trials=1", "seed=0", *space)
    (config,) = [result["config"] for result in train.results()]
    assert 0.02 <= config["framework"]["lr"] <= 0.03 and config["augmentation"]["mask"] in (0.15, 0.25)


@pytest.mark.parametrize("framework", composing.options("framework"))
def test_every_shipped_space_holds_valid_values_and_the_learning_rate(framework):
    job = Job.from_overrides(["experiment=search", f"framework={framework}"])
    dimensions = space_of(job, Composer()).dimensions
    assert ("framework.lr" in dimensions) == ("lr" in job.component("framework")) and dimensions
    job.config["encoder"]["hidden"] = 8
    for key, dimension in dimensions.items():
        group, _, name = key.partition(".")
        for value in dimension.values_to_check:
            job.config[group][name] = value
            build(job, group)


@pytest.mark.parametrize(("declared", "choices"), [("range(0.1,0.4,0.1)", [0.1, 0.2, 0.3]), ("range(2)", [0, 1])])
def test_a_range_in_a_space_holds_what_it_does_in_a_sweep(declared, choices):
    job = Job.from_overrides(["experiment=search", "method=random", f"++search.space.augmentation.mask='{declared}'"])
    assert list(space_of(job, Composer()).dimensions["augmentation.mask"].choices) == choices


def test_gasser_keeps_its_papers_space():
    dimensions = space_of(Job.from_overrides(["experiment=search", "method=gasser"]), Composer()).dimensions
    names = {"size", "skip", "pivot", "drop", "add", "mask", "decorrelation", "hidden", "layers", "dropout"}
    assert {key.partition(".")[2] for key in dimensions} == names


def test_the_sampler_finds_the_setting_that_matters_and_repeats_none(tmp_path):
    dimensions = {"matters": Dimension(low=0.0, high=1.0), "idle": Dimension(choices=[[1, 2], "b", None])}
    trials = []
    for number in range(30):
        settings = draw(dimensions, trials, [0, number])
        trials.append(Trial(number, settings, "finished", score=-abs(settings["matters"] - 0.3)))
    assert len({json.dumps(trial.settings) for trial in trials}) == 30
    assert sum(trial.score for trial in trials[20:]) > sum(trial.score for trial in trials[:10]) * 0.75

    study = Study(tmp_path / "searches/one", "dataset=cora method=mine", dimensions, [0], metric="r2")
    study.write()
    for trial in trials:
        study.store(trial)
    (axes,) = search_items(tmp_path)[-1].drawing.axes
    assert axes.get_yticklabels()[0].get_text() == "matters" and axes.patches[0].get_width() > 0.6


def test_a_run_is_tuned_only_with_the_settings_code_and_graph_of_its_search(train, mine):
    def tuned(*overrides):
        train("-cd", str(mine), "method=barlow", *overrides)
        (receipt,) = read_receipts(max(train.output.glob("launches/*")))
        return receipt.tuned

    def tuned_after(name, old, new):
        before = (mine / name).read_text()
        assert old in before
        (mine / name).write_text(before.replace(old, new))
        found = tuned()
        (mine / name).write_text(before)
        return found

    search = ["-cd", str(mine), "experiment=search", "method=barlow", "seed=4"]
    train(*search, "search.trials=1", "encoder=gcn")
    train.main(presets.main, train.output, "--to", mine)
    assert "--group" in train.main(presets.main, train.output, "--to", mine, "--group", "unread").err
    assert not (mine / "unread").exists()
    train(*search, "search.trials=2")
    assert "--force" in train.main(presets.main, train.output, "--to", mine).err
    train.main(presets.main, train.output, "--to", mine, "--force")
    assert [path.name for path in mine.glob("my_presets/**/*.yaml")] == ["barlow.yaml"]

    assert tuned() and tuned("attack=random", "seed=9")
    for other in ("dataset.homophily=0.1", "dataset.train_per_class=2", "task.inductive=true", "metric=macro_f1"):
        assert not tuned(other), other
    assert not tuned_after("barlow.py", "import torch", "import torch; EDITED = True")
    assert not tuned_after("method/barlow.yaml", "defaults:", "probe: {steps: 7}\ndefaults:")


def test_searches_of_two_tasks_are_both_reported(train):
    for task in ("classify", "links"):
        train("experiment=search", "method=dgi", "search.trials=1", "seed=0", f"task={task}")
    assert len(search_items(train.output)[0].rows) == 2
