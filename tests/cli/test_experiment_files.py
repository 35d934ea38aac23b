"""An experiment's file does what it says, or is refused by name."""

import shutil

import pandas as pd
import pytest

from gasser.jobs.plan import plan
from gasser.reports.main import main as report
from tests.helpers import ROOT

GLOBAL = "# @package _global_\n"


def sweeping(params, mode="MULTIRUN"):
    return f"{GLOBAL}hydra: {{mode: {mode}, sweeper: {{params: {params}}}}}\n"


def write(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / f"{name}.yaml").write_text(text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (sweeping("{method: [dgi, grace]}"), "mine.yaml"),
        (sweeping("{method: 'dgi,grase'}"), "grace"),
        (sweeping("{framework.lrr: '1,2'}"), "framework.lrr"),
        (sweeping("{method: dgi}").removeprefix(GLOBAL), "@package _global_"),
        (GLOBAL + "see: 1\nencoder: {hidden: '${seed}'}", "no key see."),
        (GLOBAL + "method: dgi", "override /method"),
        (GLOBAL + "encoder: sage", "override /encoder"),
        (GLOBAL + "reprot: {}", "report"),
        (GLOBAL + "report: {tables: {main: {rows: '${nothing}'}}}", "mine.yaml: report.tables.main.rows"),
        (GLOBAL + "defaults: [search]\nframework: {search: {lr: ['${nothing}']}}", "mine.yaml: framework.search.lr"),
        (GLOBAL + "hydra: {mode: MULTIRUN, sweeper: {param: {seed: '0,1'}}}", "param"),
    ],
)
def test_a_mistake_stops_the_launch(train, tmp_path, text, named):
    write(tmp_path, "experiment/mine", text)
    assert named in train("-cd", str(tmp_path), "experiment=mine", ok=False).err
    assert not train.results()


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (sweeping("{seed: 3, method: dgi}", "RUN"), ["seed=3 method=dgi"]),
        (sweeping("{method: 'glob(gcn*)'}"), ["method=gcn", "method=gcn_star"]),
        (sweeping("{seed: 'range(${repeats})'}") + "repeats: 2", ["seed=0", "seed=1"]),
        (sweeping("{framework.lr: 'range(0.1,0.4,0.1)'}"), [f"framework.lr={lr}" for lr in (0.1, 0.2, 0.3)]),
        (
            sweeping("{seed: '5,6'}") + "defaults: [search]\nsearch: {trials: 1}",
            ["search.trial=0 seeds=[5,6]"],
        ),
    ],
)
def test_its_settings_count_as_if_they_were_typed(tmp_path, text, settings):
    write(tmp_path, "experiment/mine", text)
    launch, _ = plan(["experiment=mine"], False, [tmp_path], ["gasser"])
    assert [" ".join(launch.overrides_of(number)[:-1]) for number in range(launch.num_settings)] == settings


def test_a_methods_own_split_is_not_ranked_with_the_others(train, tmp_path):
    write(tmp_path, "method/rich", GLOBAL + "defaults: [random]\ndataset: {train_share: 0.5}")
    assert train("-cd", str(tmp_path), "-m", "method=random,rich", "seed=0,1").out.count("Best by") == 2
    train.main(report, train.output)
    assert sorted(pd.read_csv(train.output / "report/sweep-method.csv")["dataset.train_share"].unique()) == [0.05, 0.5]
    assert not (train.output / "report/sweep-method_paired.csv").exists()


def test_runs_from_before_an_edit_never_stand_beside_later_ones(train, tmp_path):
    def methods_in_the_table(*overrides):
        train("-cd", str(mine), "experiment=mine", *overrides)
        train.main(report, train.output)
        return set(pd.read_csv(train.output / "report/main.csv")["method"])

    mine = shutil.copytree(ROOT / "examples/own_method", tmp_path / "mine")
    write(mine, "method/whole", GLOBAL + "defaults: [{override /framework: barlow}, {override /augmentation: random}]")
    write(mine, "method/part", GLOBAL + "defaults: [whole]\naugmentation: {drop: 0}")
    write(mine, "experiment/mine", sweeping("{method: 'whole,part,dgi'}") + "report: {tables: {main: {rows: method}}}")
    assert methods_in_the_table() == {"whole", "part", "DGI"}
    (mine / "barlow.py").write_text((mine / "barlow.py").read_text() + "EDITED = True\n")
    assert methods_in_the_table("method=whole") == {"whole", "DGI"}
    assert "Out of date" in (train.output / "report/mine_others.md").read_text()
    assert methods_in_the_table() == {"whole", "part", "DGI"}
    assert not (train.output / "report/mine_others.md").exists()
