"""No setting is ignored in silence, each has one default, and what a job warns of is kept."""

import dataclasses
import json
import shutil
from collections import Counter
from pkgutil import resolve_name

import pytest
import yaml

from gasser.config import composing
from gasser.config.components import build
from gasser.config.job import Job
from tests.helpers import ROOT

FILE = ["dataset=file", f"dataset.path={ROOT}/examples/own_graph/edges.csv", "framework.epochs=1", "encoder.hidden=4"]


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(ROOT / "tests/plugins", tmp_path / "mine")


@pytest.mark.parametrize(
    ("group", "option"),
    [
        (group, option)
        for group in ("framework", "augmentation", "attack", "task", "probe", "batches")
        for option in composing.options(group)
        if option != "file"
    ]
    + [("encoder", "gcn"), ("encoder", "channels"), ("encoder", "gin_jk")],
)
def test_a_class_has_the_defaults_of_its_yaml_file(group, option):
    job = Job.from_overrides([f"{group}={option}", "tuning=none"])
    built = build(job, group)
    if dataclasses.is_dataclass(built):
        assert built == resolve_name(job.config[group]["_target_"])()
    if group == "framework":
        assert build(job, "encoder") == built.encoder_class(**built.encoder_defaults)


@pytest.mark.parametrize(
    ("override", "widths"),
    [("encoder.hidden=[8,4]", [8, 4]), ("encoder.layers=2", [512, 512]), ("encoder.hidden=8", [8])],
)
@pytest.mark.parametrize("method", ["dgi", "gcl_span", "gasser"])
def test_the_command_line_can_change_a_presets_depth(method, override, widths):
    assert build(Job.from_overrides(["dataset=citeseer", f"method={method}", override]), "encoder").widths == widths


def test_no_two_presets_spell_out_the_same_settings():
    presets = [yaml.safe_load(path.read_text()) for path in composing.CONF.glob("preset/*/*.yaml")]
    counts = Counter(json.dumps(preset | {"presets": None, "defaults": None}, sort_keys=True) for preset in presets)
    assert sum(counts.values()) - len(counts) <= 2  # where two frameworks' authors happen to agree
    shared = composing.composed(["dataset=squirrel", "framework=bgrl"])
    assert (shared.augmentation.mask, shared.encoder.self_loops) == (0.5, False) and "nearest" in shared.presets.preset


@pytest.mark.parametrize("key", ["dataset.train_share=0.01", "dataset.val_share=0.3", "dataset.folds=3"])
def test_a_split_that_cannot_be_had_is_refused(train, tmp_path, key):
    rows = (f"{node:03},{node % 2},{('train', 'val', 'test')[node % 3]},{node}" for node in range(1, 91))
    (tmp_path / "nodes.csv").write_text("\n".join(["id,label,split,size", *rows]))
    refused = train(*FILE, f"dataset.nodes={tmp_path}/nodes.csv", key, tiny=False, ok=False)
    assert key.partition("=")[0] in refused.err and not train.results()


def test_coras_public_split_takes_no_share(train, real_data):
    refused = train("dataset=cora", "+dataset.train_share=0.01", f"data_root={real_data('Cora')}", tiny=False, ok=False)
    assert "dataset.train_per_class" in refused.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["framework=gcn", "probe.steps=5"],
        ["framework=gcn", "attack=dice", "attack.stage=pretrain"],
        ["framework=mlp", "encoder=channels"],
        ["framework=mlp", "encoder.self_loops=false"],
        ["framework=mcgl", "framework.base=svm", "encoder.norm=batch"],
        ["framework=untrained", "augmentation=gasser"],
        ["augmentation.band=uniform", "augmentation.skip=3"],
        ["augmentation.pool=3"],
        ["task=cluster", "probe=adam"],
        ["task=links", "dataset.train_per_class=3"],
    ],
)
def test_a_key_without_effect_is_warned_of(train, arguments):
    warning = f"{arguments[-1].partition('=')[0]} has no effect"
    assert f"Warning: {warning}" in train(*arguments).err
    assert any(stored.startswith(warning) for stored in train.results()[0]["warnings"])


def test_a_users_yaml_file_need_not_list_every_key(train, mine):
    train("-cd", str(mine), "framework=agreement", "framework.lr=0.01")
    assert train.results()[0]["settings"]["framework"]["lr"] == 0.01
    assert "Did you mean spread?" in train("-cd", str(mine), "framework=agreement", "framework.sprad=1", ok=False).err


@pytest.mark.parametrize("flag", [["--cfg", "job"], ["-c", "job", "--resolve"], ["--cfg=job", "-p", "framework"]])
def test_settings_may_stand_on_both_sides_of_a_flag(train, flag):
    assert "epochs: 7" in train("dataset=cora", *flag, "framework.epochs=7", tiny=False).out
    assert not train.output.exists()


@pytest.mark.parametrize("quoted", [["method='gasser'"], ['framework="cca_ssg"'], ["-m", "method='gasser',\"random\""]])
def test_an_option_may_be_quoted(train, quoted):
    train(*quoted)
    assert train.results()[0]["choices"]["framework"] == "cca_ssg"


def test_warnings_are_printed_once_stored_and_counted(train, mine):
    with (mine / "noisy.py").open("w") as module:
        module.write(
            "import logging, warnings\nfrom gasser.augmentations.random import RandomEdges\n"
            "class Noisy(RandomEdges):\n    def view(self, index, generator):\n"
            "        warnings.warn('raised'); logging.getLogger('mine').warning('logged')\n"
            "        return super().view(index, generator)\n"
        )
    (mine / "augmentation/noisy.yaml").write_text("_target_: noisy.Noisy")
    sweep = ["-m", "-cd", str(mine), "augmentation=noisy", "seed=0,1", "probe.steps=5,6"]
    finished = train(*sweep)
    assert finished.err.count("raised") == finished.err.count("logged") == 1
    assert [sorted(result["warnings"]) for result in train.results()] == [["UserWarning: raised", "logged"]] * 4
    assert "8 warnings in 4 jobs, 2 different" in finished.out and "8 warnings" in train(*sweep).out


def test_the_log_ends_with_the_split_sizes_and_the_scores(train):
    train()
    (result,), lines = train.results(), (train.folder() / "log.txt").read_text().splitlines()
    assert result["warnings"] == [] and lines[-3].endswith("5 train, 30 val, 85 test.")
    assert f"Validation: accuracy {result['metrics']['val_accuracy']:.1f}" in lines[-2]
    assert f"Test: accuracy {result['metrics']['test_accuracy']:.1f}" in lines[-1]
