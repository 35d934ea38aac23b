"""Whose tuned settings a job takes, and when it is called tuned."""

import pytest
import yaml

from gasser.cli.presets import _describe_source
from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.jobs.receipts import Receipt, Setting

PRESET = """# @package _global_
presets: {my_presets: a validation search of 20 settings (80.00 over 2 seeds)}
searched:
  choices: {framework: grace, encoder: gcn, augmentation: centrality, probe: logistic, task: classify}
  dataset: {name: Cora}
framework: {tau: 0.75, lr: 0.003}
augmentation: {measure: pagerank, drop: 0.15}
"""
PARTS = "defaults: [{override /framework: grace}, {override /augmentation: centrality}]"
METHODS = {
    "mine": PARTS,
    "twin": PARTS,
    "cold": "defaults: [mine]\nframework: {tau: 0.1}",
    "plain_views": "defaults: [mine, {override /augmentation: random}]",
    "colder": "defaults: [cold]\nreport: {name: Colder}",
    "gasser_random": "defaults: [gasser, {override /augmentation: random}]",
}


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "method").mkdir()
    for name, text in METHODS.items():
        (tmp_path / f"method/{name}.yaml").write_text(f"# @package _global_\n{text}\n")
    (tmp_path / "my_presets/cora").mkdir(parents=True)
    (tmp_path / "my_presets/cora/mine.yaml").write_text(PRESET)
    return tmp_path


@pytest.mark.parametrize(
    ("overrides", "tau", "tuned", "inherits"),
    [
        ("method=mine", 0.75, True, None),
        ("method=mine framework.tau=0.75 attack=random", 0.75, True, None),
        ("method=mine framework.tau=0.2", 0.2, False, None),
        ("method=mine framework.epochs=9", 0.75, False, None),
        ("method=mine dataset.train_per_class=5", 0.75, False, None),
        ("method=mine task=links", 0.75, False, None),
        ("method=mine encoder=sage", 0.75, False, "mine"),
        ("method=cold", 0.1, False, "mine"),
        ("method=colder", 0.1, False, "mine"),
        ("method=plain_views", 0.75, False, "mine"),
    ],
)
def test_only_what_runs_as_it_was_searched_is_tuned(mine, overrides, tau, tuned, inherits):
    job = Job.from_overrides(["dataset=cora", *overrides.split()], Composer([mine]))
    assert (job.config["framework"]["tau"], job.config["framework"]["lr"]) == (tau, 0.003)
    assert (job.counts_as_tuned(""), job.tuning.inherited_from) == (tuned, inherits)
    assert (job.tuning.num_trials, job.tuning.num_seeds) == (20, 2)


@pytest.mark.parametrize("overrides", ["method=twin", "method=gca", "method=mine tuning=none"])
def test_tuned_settings_reach_no_other_method(mine, overrides):
    job = Job.from_overrides(["dataset=cora", *overrides.split()], Composer([mine]))
    assert job.config["framework"]["tau"] != 0.75 and "my_presets" not in job.tuning.preset_choices
    assert job.tuning.unapplied_similar_preset == ("my_presets/cora/mine" if overrides == "method=twin" else None)


@pytest.mark.parametrize(("metric", "score", "text"), [("accuracy", 80.6, "80.60"), ("rmse", 0.001234, "0.001234")])
def test_a_preset_states_its_score_with_the_digits_that_the_metric_needs(metric, score, text):
    best = Setting(Receipt([], metric=metric), scores={0: score})
    assert f"({text} over 1 seed)" in _describe_source(best, num_tried=2)


def test_a_swapped_component_takes_the_tuned_keys_that_it_has(mine):
    augmentation = Job.from_overrides(["dataset=cora", "method=plain_views"], Composer([mine])).config["augmentation"]
    assert augmentation["drop"] == 0.15 and "measure" not in augmentation


@pytest.mark.parametrize("parent", ["mine", "grace"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("augmentation/variant", "defaults: [random]\ndrop: 0"),
        ("augmentation/variant", "defaults: [centrality]\ndrop: 0"),
        ("encoder/variant", "defaults: [gcn]\nhidden: 7"),
    ],
)
def test_no_preset_undoes_an_ablation_in_a_components_file(mine, parent, name, text):
    group, (key, value) = name.partition("/")[0], text.splitlines()[1].split(": ")
    (mine / group).mkdir()
    (mine / f"{name}.yaml").write_text(text)
    method = f"# @package _global_\ndefaults: [{parent}, {{override /{group}: variant}}]"
    (mine / "method/ablation.yaml").write_text(method)
    assert Job.from_overrides(["dataset=cora", "method=ablation"], Composer([mine])).config[group][key] == int(value)
    typed = Job.from_overrides(["dataset=cora", "method=ablation", f"{group}.{key}=1"], Composer([mine]))
    assert typed.config[group][key] == 1


def test_an_ablation_of_a_shipped_method_takes_its_settings_but_not_its_name(mine):
    parent = Job.from_overrides(["dataset=cora", "method=gasser"])
    heir = Job.from_overrides(["dataset=cora", "method=gasser_random"], Composer([mine]))
    assert (heir.config["framework"], heir.config["encoder"]) == (parent.config["framework"], parent.config["encoder"])
    assert heir.config["augmentation"]["add"] == parent.config["augmentation"]["add"]
    assert (heir.report_value("name"), heir.report_value("control"), heir.tuning.inherited_from) == (
        None,
        "gasser",
        "gasser",
    )


def test_the_shown_config_has_the_tuned_settings(train, mine):
    shown = train("-cd", str(mine), "dataset=cora", "method=cold", "--cfg", "job", tiny=False)
    framework = yaml.safe_load(shown.out)["framework"]
    assert (framework["tau"], framework["lr"]) == (0.1, 0.003)
