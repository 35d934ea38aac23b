import errno
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest
import yaml

from gasser.jobs.receipts import read_receipts
from gasser.reports.runs import read_stored
from gasser.support import files, sources
from tests.conftest import TINY
from tests.helpers import ROOT


def outcomes(command):
    """Each job's scores and, where they were saved, its embeddings."""
    saved = {path.parent.name[-16:]: path.read_bytes() for path in command.output.glob("jobs/*/embeddings.npy")}
    return {result["id"]: (result["splits"], saved.get(result["id"])) for result in command.results()}


def wait_for(process, found):
    while not found():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def test_a_second_launch_skips_what_is_stored(train):
    first = train("-m", "seed=0,1")
    assert "This sweep has 2 jobs" in first.out and not list(train.output.glob("jobs/*/embeddings.npy"))
    assert "1 done, 2 skipped" in train("-m", "seed=0,1,2").out
    assert "2 done, 0 skipped" in train("-m", "seed=0,1", "force=true").out
    assert "1 done, 0 skipped" in train("-m", "seed=0", "save=true").out


def test_a_file_called_none_changes_no_id(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train("-m", "seed=0")
    (tmp_path / "None").write_text("unrelated")
    assert "1 skipped" in train("-m", "seed=0").out


def test_a_sweep_replaces_a_damaged_result_but_not_a_later_releases(train):
    train("-m", "seed=0")
    path = train.folder() / "result.json"
    path.write_text("{")
    assert "1 done" in train("-m", "seed=0").out
    path.write_text('{"format": 99}')
    assert "format 99" in train("-m", "seed=0", ok=False).out
    assert path.read_text() == '{"format": 99}'


def test_a_skipped_job_loads_no_torch(train):
    train("-m", "seed=0")
    again = train.process("-m", "seed=0", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "1 skipped" in again.out and " torch\n" not in again.err


def test_equal_settings_are_one_job(train):
    assert "1 done, 1 skipped" in train("-m", "augmentation.add=0,0.0").out
    assert "2 done, 2 skipped" in train("-m", "attack=none,random", "attack.budget=0.1,0.2").out


def test_editing_the_data_or_a_component_runs_the_job_again(train, tmp_path):
    graph = shutil.copytree(ROOT / "examples/own_graph", tmp_path / "graph")
    mine = shutil.copytree(ROOT / "examples/own_augmentation", tmp_path / "mine")
    sweep = ["-m", "-cd", str(mine), "augmentation=hub_dropping", "framework.epochs=2", "dataset=file"]
    sweep += [f"dataset.path={graph}/edges.csv", f"dataset.nodes={graph}/nodes.csv"]

    def after(path, old, new):
        path.write_text(path.read_text().replace(old, new, 1))
        return train(*sweep, tiny=False).out

    train(*sweep, tiny=False)
    assert "1 skipped" in after(mine / "hub_dropping.py", "A preset may", "Presets may")
    assert "1 done" in after(mine / "hub_dropping.py", ".sum(0)", ".prod(0)")
    assert "1 done" in after(graph / "edges.csv", "001,087,2", "001,087,3")
    assert "1 done" in after(graph / "nodes.csv", "001,biology", "001,history")
    (graph / "nodes.csv").write_text((graph / "nodes.csv").read_text().replace("biology", "botanic"))
    assert "1 done" in train(*sweep, tiny=False).out


def test_a_digest_that_is_kept_with_the_bytecode_follows_its_source(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for source in ("rate = 1", "rate = 1", "rate  =  1", "rate = 2"):
        (tmp_path / "digested.py").write_text(source)
        sources._cached_digest_and_imports.cache_clear()  # as in a new process
        digests.append(sources.source_digest("digested"))
    assert digests[0] == digests[1] == digests[2] != digests[3]
    assert list(tmp_path.glob("__pycache__/digested.*.json"))


def test_a_failed_job_is_listed_with_its_command_and_the_rest_go_on(train):
    finished = train("-m", "augmentation.size=20,5000,500,30", "seed=0,1", ok=False)
    assert "4 done, 0 skipped (stored already), 4 failed" in finished.out
    assert finished.out.index("Best by validation") < finished.out.index("Failed, each")
    best = finished.out.partition("Best by validation accuracy")[2].splitlines()[1]
    means = {
        size: sum(
            result["metrics"]["val_accuracy"] for result in train.results() if result["augmentation"]["size"] == size
        )
        for size in (20, 30)
    }
    assert f"{max(means.values()) / 2:.2f}" in best and "(2 seeds)" in best
    repeat = shlex.split([line for line in finished.out.splitlines() if "python train.py" in line][-1])[2:]
    assert "augmentation.size" in train(*repeat, ok=False).err
    assert any("augmentation.size" in path.read_text() for path in train.output.glob("jobs/*/log.txt"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_ends_as_one_that_never_stopped(train, other_train, stop):
    sweep = ["-m", "seed=0,1,2", "framework.epochs=60", "save=true", "augmentation.size=20"]
    restore_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process = train.start(*sweep, "checkpoint_seconds=0", **restore_ctrl_c)
    wait_for(process, lambda: list(train.output.glob("jobs/*seed1*/checkpoint/*.safetensors")))
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1] and process.returncode
    assert len(train.results()) == 1

    assert "2 done, 1 skipped" in train(*sweep).out
    assert "Going on from the checkpoint" in next(train.output.glob("jobs/*seed1*/log.txt")).read_text()
    other_train(*sweep)
    assert outcomes(train) == outcomes(other_train)
    assert not list(train.output.glob("jobs/*/checkpoint"))


@pytest.mark.parametrize("megabytes", [0.02, 0.2, 0.7])
def test_a_disk_that_fills_in_the_middle_of_any_file_is_called_full(train, megabytes):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(megabytes * 1e6),) * 2)

    finished = train.process("encoder.hidden=400", "method=untrained", preexec_fn=limit, ok=False)
    assert "The disk is full" in finished.err and "Traceback" not in finished.err and not train.results()


def test_a_full_disk_leaves_no_result_and_names_the_fix(train, monkeypatch):
    train("-m", "seed=0")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", full)
        finished = train("-m", "seed=0,1", ok=False)
    assert "The disk is full" in finished.out + finished.err
    assert len(train.results()) == 1 and not list(train.output.rglob("*.part"))
    assert "1 done, 1 skipped" in train("-m", "seed=0,1").out


@pytest.mark.parametrize(
    "launcher",
    [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]],
    ids=["joblib", "submitit"],
)
def test_a_parallel_sweep_on_a_cold_cache_equals_a_serial_one(train, other_train, launcher):
    sweep = ["-m", "seed=0,1", "save=true", "threads=1"]
    assert "2 done" in train.process(*sweep, *launcher).out
    other_train(*sweep)
    assert outcomes(train) == outcomes(other_train)


def test_an_array_holds_only_the_jobs_that_are_not_stored_and_at_most_max_tasks(train):
    train("-m", "seed=1,2")
    sweep = ["-m", "seed=range(5)", "hydra/launcher=submitit_local", "max_tasks=1"]
    assert "3 done, 2 skipped" in train.process(*sweep).out
    assert "0 done, 5 skipped" in train(*sweep).out
    assert [json.loads(path.read_text()) for path in train.output.glob("launches/*/tasks.json")] == [[[0, 3, 4]]]


@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_hydras_own_settings_still_reach_a_job(train, sweep):
    train(*sweep, "+hydra.job.env_set.LR='0.125'", "framework.lr='${oc.decode:${oc.env:LR,1}}'")
    assert [result["config"]["framework"]["lr"] for result in train.results()] == [0.125]
    assert "hydra.nothing" in train(*sweep, "hydra.nothing=1", ok=False).err


def test_jobs_that_differ_after_pretraining_share_their_encoder(train, other_train):
    sweep = ["-m", "attack=none,dice", "probe.steps=50,100", "save=true"]
    train(*sweep)
    assert sum(not result["reused_encoder"] for result in train.results()) == 1
    other_train(*sweep, "encoder_cache_gb=0")
    assert outcomes(train) == outcomes(other_train) and not list(other_train.output.glob("encoders/*.safetensors"))
    train("-m", "attack=dice", "attack.stage=pretrain")
    assert sum(not result["reused_encoder"] for result in train.results()) == 2


def test_the_grid_can_be_narrowed_and_widened(train):
    finished = train("experiment=grid", "augmentation.size=20", "augmentation.skip=10", "seed=0,1")
    assert "This sweep has 6 jobs" in finished.out
    assert {result["config"]["augmentation"]["pivot"] for result in train.results()} == {0.5, 0.7, 0.9}


@pytest.mark.parametrize("order", [(False, True), (True, False)])
def test_a_run_is_reported_as_tuned_by_what_was_asked_and_not_by_the_job_that_it_reused(train, tmp_path, order):
    preset = tmp_path / "mine/my_presets/synthetic/cca_ssg/gasser/gcn.yaml"
    preset.parent.mkdir(parents=True)
    preset.write_text("# @package _global_\npresets: {my_presets: a validation search}\naugmentation: {drop: 0.3}\n")
    for tuned in order:
        folder = ["-cd", str(tmp_path / "mine")] if tuned else []
        finished = train("-m", *folder, "seed=0", *TINY[:2], tiny=False)
    assert "1 skipped" in finished.out
    assert tuple(read_stored(train.output).runs["tuned"]) == order


def test_the_short_schedule_caps_a_slow_baseline_and_says_so(train):
    tiny = ["dataset.num_nodes=60", "dataset.num_features=20", "encoder.hidden=4"]
    finished = train("-m", "method=af_gcl,cca_ssg", "schedule=short", *tiny, tiny=False)
    assert [(result["schedule"], result["epochs"]) for result in train.results()] == [("short", 140), ("paper", 50)]
    assert "(short schedule)" in finished.out
    assert [receipt.shortened for receipt in read_receipts(next(train.output.glob("launches/*")))] == [True, False]


def test_the_command_of_wandbs_agent_runs(train):
    sweep = yaml.safe_load((ROOT / "examples/wandb_sweep.yaml").read_text())
    values = {key: axis.get("values", [axis.get("max")])[0] for key, axis in sweep["parameters"].items()}
    settings = [f"{key}={value}" for key, value in (values | {"dataset": "synthetic"}).items()]
    macros = {"${env}": ["/usr/bin/env"], "${interpreter}": [sys.executable], "${program}": [sweep["program"]]}
    macros["${args_no_hyphens}"] = train.arguments(settings, tiny=True)
    subprocess.run([word for part in sweep["command"] for word in macros.get(part, [part])], cwd=ROOT, check=True)
    (result,) = train.results()
    assert sweep["metric"]["name"] in result["metrics"] and result["config"]["augmentation"]["drop"] == 0.4
