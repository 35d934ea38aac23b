import json
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
import torch
import yaml
from hydra.core.config_store import ConfigStore

from gasser.config import composing
from gasser.config.borrowed import borrowed_presets
from gasser.config.job import Job
from tests.helpers import ROOT


def test_a_run_stores_its_result_as_documented(train):
    finished = train("seed=3", "attack=dice")
    (result,), folder = train.results(), train.folder()
    assert result["format"] == 3 and folder.name.endswith(result["id"]) and "seed=3" in result["overrides"]
    assert result["graph"]["nodes"] == 120 and result["graph"]["edges"] == 360
    assert result["attack"]["added"] + result["attack"]["removed"] == 36
    assert len((folder / "attack.csv").read_text().splitlines()) == 37
    assert result["epochs"] == 3 and set(result["seconds"]) == {"prepare", "train", "evaluate"}
    assert sum(result["splits"][0]["sizes"].values()) == 120
    assert {"versions", "commit", "device", "precision", "threads"} <= set(result["environment"])
    embeddings = np.load(folder / "embeddings.npy")
    assert embeddings.shape == (120, 16) and embeddings.dtype == np.float32
    assert f"accuracy {result['metrics']['test_accuracy']:.1f}" in finished.out and str(folder) in finished.out
    assert "Graph synthetic" in (folder / "log.txt").read_text() and (folder / "config.yaml").exists()


@pytest.mark.parametrize(
    ("task", "values", "labels"),
    [
        ("regress", range(1000, 1060), "1 label column"),
        ("regress", range(60), "1 label column"),
        ("regress", [1, 2, 5] * 20, "1 label column"),
        ("classify", [1, 2, 5] * 20, "3 classes"),
    ],
)
def test_the_log_describes_whole_numbers_as_the_task_reads_them(train, tmp_path, task, values, labels):
    edges, nodes = tmp_path / "edges.csv", tmp_path / "nodes.csv"
    edges.write_text("source,target\n" + "".join(f"n{node},n{(node + 1) % 60}\n" for node in range(60)))
    rng = np.random.default_rng(0)
    rows = [f"n{node},{rng.random()},{value}\n" for node, value in enumerate(rng.permutation(values))]
    nodes.write_text("id,x,label\n" + "".join(rows))
    files = ["dataset=file", f"dataset.path={edges}", f"dataset.nodes={nodes}"]
    train(*files, f"task={task}", "framework=untrained", "augmentation=none", tiny=False)
    assert f"60 nodes, 60 edges, 1 feature, {labels}." in (train.folder() / "log.txt").read_text()


def test_pretraining_helps_on_the_default_graph(train):
    train("-m", "framework=cca_ssg,untrained", "encoder.hidden=64", "precision=float32", tiny=False)
    trained, untrained = (result["metrics"]["val_accuracy"] for result in train.results())
    assert trained > untrained + 5


def test_a_cold_and_a_warm_cache_give_the_same_embeddings(train):
    train()
    cached = {path: path.stat().st_ino for path in train.data.glob("cache/**/*.safetensors")}
    cold = (train.folder() / "embeddings.npy").read_bytes()
    train()
    assert cached and cached == {path: path.stat().st_ino for path in cached}
    assert (train.folder() / "embeddings.npy").read_bytes() == cold


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["framework.epohcs=3"], "Did you mean epochs?"),
        (["+framework.tua=1"], "framework.tua"),
        (["sede=1"], "Did you mean seed?"),
        (["+sede=1"], "Did you mean seed?"),
        (["dataset=Cora"], "Did you mean cora?"),
        (["augmentation.drop=1.5"], "augmentation.drop"),
        (["augmentation.drop=[0.1,0.2,0.3]"], "augmentation.drop"),
        (["augmentation.band=lwo"], "low, middle, high, uniform"),
        (["augmentation.size=500"], "augmentation.size"),
        (["augmentation.band=[3,5000]"], "augmentation.band"),
        (["seed=0,1"], " -m "),
        (["seed=-1"], "seed"),
        (["framework.lr=fast"], "framework.lr"),
        (["cora"], "key=value"),
        (["--seed=1"], "key=value"),
        (["dataset.splits=[4]"], "dataset.splits"),
        (["attack=random", "attack.mode=remove", "attack.budget=2"], "attack.budget"),
        (["metric=roc_auc"], "roc_auc"),
        (["dataset=file"], "dataset.path="),
        (["dataset=file", "dataset.path=edges (1).csv"], """'dataset.path="edges (1).csv"'"""),
        (["experiment=table2", "framework=grace"], "method="),
        (["-m", "seed=range(1000001)"], "max_jobs=1000001"),
        (["experiment=search", "search.trials=2,3"], "search.trials"),
        (["dataset.num_nodes=2000000000"], "dataset.num_nodes"),
        (["encoder.hidden=3000000"], "encoder.hidden"),
        (["framework.lr=1e30"], "framework.lr"),
        (["task=links", "framework=mcgl"], "task=links"),
        (["task=cluster", "framework=gcn"], "self-supervised"),
        (["task=regress", "framework=mcgl"], "learns one class"),
        (["task=links", "metric=accuracy"], "roc_auc, average_precision, mrr"),
        (["task=links", "dataset.degree=0.1"], "task.val_share"),
        (["task=cluster", "task.clusters=121"], "task.clusters"),
        (["+task.probe=adam"], "probe=VALUE"),
        (["dataset.train_per_class=0"], "dataset.train_per_class"),
        (["encoder=pyg", "encoder.model=Sage"], "GraphSAGE"),
        (["encoder=pyg", "encoder.model=ChebConv"], "+encoder.arguments.NAME=VALUE"),
        (["+schedule.epochs=3"], "schedule.epochs"),
        (["seed=1", "seeds=[2,3]"], "seeds"),
        (["experiment=search", "+search.space.framework.tua=[1,2]"], "search.space.framework.tua"),
        (["-cd", "nowhere"], "-cd nowhere"),
    ],
)
def test_bad_input_is_refused_with_its_fix(train, arguments, fix):
    refused = train(*arguments, ok=False, tiny="dataset=file" not in arguments)
    assert fix in refused.err and "Traceback" not in refused.err
    assert not train.results()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA")
@pytest.mark.parametrize("sweep", [[], ["-m", "seed=0,1"]])
def test_cuda_is_refused_where_there_is_none(train, sweep):
    refused = train(*sweep, "device=cuda", ok=False)
    assert "device=cpu" in refused.err + refused.out


def test_help_lists_the_groups_without_loading_torch():
    command = [sys.executable, "-X", "importtime", ROOT / "train.py", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"{group}: " in shown.stdout for group in composing.GROUPS) and "cca_ssg" in shown.stdout
    assert " torch\n" not in shown.stderr and " wandb\n" not in shown.stderr


def test_only_a_terminal_gets_a_progress_bar(train):
    assert "epoch/s" not in train().err
    ours, theirs = pty.openpty()
    train.process(stderr=theirs, env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"})
    assert b"epoch/s" in os.read(ours, 100_000)


def test_presets_layer_and_the_command_line_wins():
    shared = composing.composed(["dataset=citeseer", "augmentation=centrality"])
    assert (shared.framework.epochs, shared.encoder.layers, shared.augmentation.drop) == (20, 1, 0.4)
    assert composing.composed(["dataset=citeseer", "framework.epochs=7"]).framework.epochs == 7


@pytest.mark.parametrize(
    ("arguments", "framework", "augmentation"),
    [
        (["framework=bgrl"], "bgrl", "gasser"),
        (["framework=dgi"], "dgi", "none"),
        (["framework=dgi", "augmentation=span"], "dgi", "span"),
        (["method=gca"], "grace", "centrality"),
    ],
)
def test_a_framework_or_a_method_brings_its_augmentation(arguments, framework, augmentation):
    choices = composing.composed(arguments).hydra.runtime.choices
    assert (choices["framework"], choices["augmentation"]) == (framework, augmentation)


def preset_files():
    paths = [*composing.CONF.glob("preset/**/*.yaml"), *composing.CONF.glob("tuned/**/*.yaml")]
    return {path.relative_to(composing.CONF).as_posix(): yaml.safe_load(path.read_bytes()) for path in paths}


def test_every_preset_belongs_to_real_options_and_names_its_source():
    options = [composing.options(group) for group in ("dataset", "framework", "augmentation", "encoder")]
    files = preset_files()
    for path, preset in (borrowed_presets() | files).items():
        group, *choices = re.sub(r"^tuned/\w+", "tuned", path).removesuffix(".yaml").split("/")
        if choices[0] != "shared":
            assert all(choice in known for choice, known in zip(choices, options, strict=False)), path
            assert preset["presets"][group], path
        lenders = [name for name in preset.get("defaults", []) if name != "_self_"]
        assert all(f"{lender[1:]}.yaml" in files for lender in lenders), path


def test_every_preset_file_holds_a_setting():
    assert [path for path, preset in preset_files().items() if set(preset) <= {"presets", "defaults"}] == []


def test_a_borrowed_preset_has_its_lenders_settings_and_its_own_source():
    lender = Job.from_overrides(["dataset=chameleon", "method=dgi"])
    borrower = Job.from_overrides(["dataset=squirrel", "method=dgi"])
    assert all(borrower.config[group] == lender.config[group] for group in ("framework", "encoder"))
    assert "chameleon" in borrower.preset_sources["tuned/searched/squirrel/dgi/none/gcn"]
    assert lender.counts_as_tuned("") and not borrower.counts_as_tuned("")
    assert "preset" not in ConfigStore.instance().list("")


def test_a_users_preset_can_build_on_a_borrowed_one_but_not_take_its_name(train, tmp_path):
    mine = tmp_path / "my_presets/synthetic/bgrl/gasser/gcn.yaml"
    mine.parent.mkdir(parents=True)
    mine.write_text("# @package _global_\ndefaults: [/preset/squirrel/bgrl, _self_]\naugmentation: {drop: 0.2}")
    config = yaml.safe_load(train("-cd", str(tmp_path), "framework=bgrl", "--cfg", "job").out)
    assert (config["augmentation"]["drop"], config["augmentation"]["mask"]) == (0.2, 0.5)
    assert not config["encoder"]["self_loops"]
    (tmp_path / "preset/squirrel").mkdir(parents=True)
    mine.rename(tmp_path / "preset/squirrel/bgrl.yaml")
    assert "my_presets" in train("-cd", str(tmp_path), ok=False).err


@pytest.mark.parametrize("group", ["framework", "augmentation"])
def test_every_option_runs_from_its_yaml_file(train, group):
    """tests/test_run.py runs every pair of the two, without Hydra."""
    for_sets = ["graphcl", "infograph"]  # which experiment=whole_graphs runs
    train("-m", f"{group}=glob(*, exclude=[{','.join(for_sets)}])", "framework.epochs=2")
    expected = [name for name in composing.options(group) if name not in for_sets]
    assert sorted(result["choices"][group] for result in train.results()) == expected


def test_a_users_augmentation_plugs_in_from_outside(train, tmp_path):
    train.process("-cd", str(ROOT / "examples/own_augmentation"), "augmentation=hub_dropping", cwd=tmp_path)
    result = json.loads((train.folder() / "result.json").read_text())
    assert result["settings"]["augmentation"] == {"_target_": "hub_dropping.HubDropping", "drop": 0.3, "power": 0.5}
    assert {path.name for path in tmp_path.iterdir()} <= {"outputs", "data"}


def test_a_users_file_named_like_a_shipped_one_is_refused(train, tmp_path):
    (tmp_path / "mine/augmentation").mkdir(parents=True)
    (tmp_path / "mine/augmentation/random.yaml").write_text("_target_: mine.Random")
    assert "mine/augmentation/random.yaml" in train("-cd", str(tmp_path / "mine"), ok=False).err


def test_a_job_on_a_checked_benchmark_loads_no_library_that_it_does_not_use(train, real_data):
    job = ["dataset=cora", "method=exact", f"data_root={real_data('Cora')}"]
    train(*job, tiny=False)
    command = [sys.executable, "-X", "importtime", ROOT / "train.py", *train.arguments(job, tiny=False)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "torch" in loaded
    assert not loaded & {"torch_geometric", "pandas", "scipy.sparse._csr", "sklearn", "lightgbm"}


def test_a_workers_error_with_no_message_gets_no_traceback(train, monkeypatch):
    def die(*_):
        raise BrokenExecutor

    monkeypatch.setattr("gasser.cli.main.run_settings", die)
    assert "worker" in train(ok=False).err
