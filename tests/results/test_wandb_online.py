"""W&B's real client, against a stand-in for its server."""

import json
import os
import shlex
import socket
import subprocess
import sys
from statistics import fmean

import psutil
import pytest
import wandb
import yaml

from gasser.results.loggers import RunInfo, WandbLogger
from tests.results.wandb_stand_in import StandIn

JOB = ["logger=wandb", "augmentation=random", "probe.weight_decays=[0.01]", "probe.steps=5"]


@pytest.fixture
def variables(monkeypatch):
    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"WANDB_{name}", str(value))

    return set_variables


@pytest.fixture
def server(tmp_path, monkeypatch, variables):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with StandIn() as running:
        variables(BASE_URL=running.url, API_KEY="0" * 40, ERROR_REPORTING="false", CACHE_DIR=tmp_path / "cache")
        # W&B's look at the machine can include a cloud's metadata address.
        variables(_DISABLE_META="true", _DISABLE_STATS="true", _STATS_COREWEAVE_METADATA_BASE_URL=running.url)
        yield running
        wandb.teardown()
        running.shutdown()


@pytest.fixture
def agent(tmp_path, variables):
    """What `wandb agent` sets for the command that it starts."""
    parameters = {"dataset": {"value": "synthetic"}, "framework.lr": {"value": 0.01}}
    path = tmp_path / "parameters.yaml"
    path.write_text(yaml.safe_dump({"wandb_version": 1} | parameters))
    variables(SWEEP_ID="search", RUN_ID="trial", SWEEP_PARAM_PATH=path, PROJECT="theirs")
    return ["dataset=synthetic", "framework.lr=0.01"]


def log_job(folder, losses, interrupt=False, **settings):
    """As a job does: from the first epoch, also after a resume."""
    folder.mkdir(exist_ok=True)
    with WandbLogger(**settings).run(RunInfo("job", None, {}, folder, folder)) as run:
        for loss in losses:
            run.log_epoch({"loss": loss})
        if interrupt:
            raise KeyboardInterrupt
        run.log_summary({"score": losses[-1]})


def warnings(caplog):
    return [record.message for record in caplog.records if record.name.startswith("gasser.")]


def described(run):
    return [run.fields.get(name) for name in ("project", "entity", "displayName", "groupName", "tags")]


def test_the_environments_variables_hold_and_a_key_wins_over_them(train, server, variables, tmp_path):
    variables(PROJECT="p", ENTITY="e", NAME="n", RUN_GROUP="g", TAGS="a,b", NOTES="why", JOB_TYPE="t")
    variables(RUN_ID="mine", DIR=tmp_path / "runs")
    train(*JOB)
    run, (result,) = server.runs["mine"], train.results()
    assert described(run) == ["p", "e", "n", "g", ["a", "b"]]
    assert (run.fields["notes"], run.fields["jobType"], run.exit_code) == ("why", "t", 0)
    assert len(run.losses) == 3 and result["metrics"].items() <= run.summary.items()
    assert list(tmp_path.glob("runs/wandb/run-*-mine")) and not (train.folder() / "wandb").exists()

    variables(RUN_ID="other", MODE="offline")
    keys = ["project=gasser", "entity=E", "name=N", "group=G", "tags=[c]", "mode=online"]
    train(*JOB, *(f"logger.{key}" for key in keys))
    assert described(server.runs["other"]) == ["gasser", "E", "N", "G", ["c"]]


@pytest.mark.parametrize(("mode", "folders"), [("offline", 1), ("dryrun", 1), ("disabled", 0), ("of", 0)])
def test_a_mode_that_is_not_online_reaches_no_server(server, variables, tmp_path, caplog, mode, folders):
    variables(MODE=mode)
    log_job(tmp_path, [1])
    assert not server.requests and len(list(tmp_path.glob("wandb/offline-*"))) == folders
    assert ("could not start" in caplog.text) == (mode == "of")


@pytest.mark.parametrize("key", ["logger.project=a/b", "logger.tags=one", "logger.mode=of"])
def test_a_bad_key_is_refused_before_the_job(train, server, key):
    assert key.partition("=")[0] in train(*JOB, key, ok=False).err and not server.requests


def test_a_sweep_is_one_group_of_runs_with_short_names_and_ids_of_their_own(train, server, variables):
    variables(RUN_ID="mine")
    axes = ["framework.lr=0.00123456789,0.00123456788", "augmentation.drop=choice(0.123456789)", "seed=1"]
    axes += [f"{key}=choice({value})" for key, value in (("encoder", "gcn"), ("dataset.num_features", 200))]
    train("-m", *axes, *JOB)
    names = {run.fields["displayName"] for run in server.runs.values()}
    assert names == {
        f"lr=0.00123 drop=0.123 seed=1 gcn num_features=200 {result['id'][:6]}" for result in train.results()
    }
    (group,) = {run.fields["groupName"] for run in server.runs.values()}
    assert group.startswith("sweep-") and [len(run.losses) for run in server.runs.values()] == [3, 3]


@pytest.mark.parametrize("fault", ["closed", "silent", 401])
def test_a_failing_server_costs_a_sweep_one_try(train, server, variables, monkeypatch, fault):
    modes, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **arguments: modes.append(arguments.get("mode")) or init(**arguments))
    variables(INIT_TIMEOUT=0.5)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if fault == "silent":
            port.listen()
        if fault == 401:
            server.status = fault
        else:
            variables(BASE_URL=f"http://127.0.0.1:{port.getsockname()[1]}")
        finished = train("-m", "seed=0,1", *JOB)
    assert "stays offline" in finished.err and modes == [None, "offline", "offline"]
    assert len(train.results()) == len(list(train.output.glob("jobs/*/wandb/offline-*/*.wandb"))) == 2


def test_the_waits_are_short_and_the_environment_is_left_as_it_was(server, tmp_path):
    before = dict(os.environ)
    with WandbLogger().run(RunInfo("job", None, {}, tmp_path, tmp_path)):
        assert (wandb.run.settings.init_timeout, wandb.run.settings.finish_timeout) == (10, 30)
    assert dict(os.environ) == before


def wandb_command(*arguments):
    subprocess.run([sys.executable, "-m", "wandb", *map(str, arguments)], check=True, stdin=subprocess.DEVNULL)


def test_what_a_lost_server_missed_is_uploaded_by_the_command_in_the_warning(server, variables, tmp_path, caplog):
    variables(FINISH_TIMEOUT=0.5)
    with WandbLogger().run(RunInfo("job", None, {}, tmp_path, tmp_path)) as run:
        server.status = 503
        run.log_epoch({"loss": 1})
    (warning,), (stored,) = warnings(caplog), server.runs.values()
    assert stored.losses == []
    server.status = 200
    wandb_command(*shlex.split(warning.partition("To upload the rest: wandb ")[2]))
    assert stored.losses == [1]


def test_the_death_of_wandbs_service_harms_neither_the_job_nor_the_next(server, tmp_path, caplog):
    before = psutil.Process().children()
    with WandbLogger().run(RunInfo("job", None, {}, tmp_path, tmp_path)) as run:
        (service,) = set(psutil.Process().children()) - set(before)
        service.kill()
        service.wait()
        for loss in range(50):
            run.log_epoch({"loss": loss})
        run.log_summary({"score": 1})
    assert 1 <= len(warnings(caplog)) <= 2
    log_job(tmp_path / "next", [2])
    assert list(server.runs.values())[-1].losses == [2]


@pytest.mark.parametrize("modes", ["online online", "offline online", "online offline", "offline offline"])
def test_a_resumed_job_is_one_run_with_each_epoch_once(server, tmp_path, modes):
    first, second = modes.split()
    with pytest.raises(KeyboardInterrupt):
        log_job(tmp_path, [5, 4], interrupt=True, mode=first)
    log_job(tmp_path, [5, 4, 3, 2], mode=second)
    offline = list(tmp_path.glob("wandb/offline-*"))
    if offline:
        wandb_command("sync", "--yes", *offline)
    (run,) = server.runs.values()
    assert (run.losses, run.summary["score"], run.exit_code) == ([5, 4, 3, 2], 2, 0)


def test_a_job_that_goes_on_from_its_checkpoint_is_one_run(train, server, monkeypatch):
    log = wandb.Run.log

    def interrupting(run, row, **options):
        log(run, row, **options)
        if list(train.output.glob("jobs/*/checkpoint/*.safetensors")) and options.get("step", 1) == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(wandb.Run, "log", interrupting)
        train(*JOB, "checkpoint_seconds=0", ok=False)
    assert "from the checkpoint" in train(*JOB, "checkpoint_seconds=0").err
    train(*JOB)
    resumed, repeated = server.runs.values()
    assert resumed.losses == repeated.losses and len(resumed.losses) == 3 and resumed.exit_code == 0


@pytest.mark.parametrize("run_id", ["", "mine"])
def test_a_finished_run_is_left_alone(server, variables, tmp_path, run_id):
    if run_id:
        variables(RUN_ID=run_id)
    for loss, folder in enumerate(["job", "job", "job", "another job"]):
        log_job(tmp_path / folder, [loss])
    assert [(run.losses, run.summary["score"]) for run in server.runs.values()] == [([n], n) for n in range(4)]


def test_the_user_can_ask_to_resume_a_run(server, variables, tmp_path):
    variables(RUN_ID="mine", RESUME="allow")
    log_job(tmp_path / "job", [2])
    log_job(tmp_path / "longer job", [2, 1])
    assert {name: run.losses for name, run in server.runs.items()} == {"mine": [2, 1]}


def test_an_agents_parameter_and_the_settings_that_it_chose_are_both_kept(train, server, agent):
    assert "logger.project" in train(*JOB, *agent, "logger.project=mine").err
    (run,), (result,) = server.runs.values(), train.results()
    assert [run.fields[name] for name in ("name", "sweep", "project")] == ["trial", "search", "theirs"]
    assert run.config["dataset"] == "synthetic" and run.config["framework.lr"] == run.config["framework"]["lr"]
    assert run.config["settings"] == {"dataset": result["config"]["dataset"]} and len(run.losses) == 3


def test_an_agent_gets_the_mean_over_seeds_also_when_they_are_stored(train, server, agent, variables):
    train(*JOB, *agent, "seeds=[0,1]")
    variables(RUN_ID="again")
    train("-m", *JOB, *agent, "seeds=[0,1]")
    results, means = train.results(), [server.runs.pop(name) for name in ("trial", "again")]
    for mean in means:
        assert (mean.fields["sweep"], mean.config["framework.lr"], mean.exit_code) == ("search", 0.01, 0)
        for name in results[0]["metrics"]:
            assert mean.summary[name] == pytest.approx(fmean(result["metrics"][name] for result in results))
        assert mean.summary["seconds"]["train"] == pytest.approx(
            fmean(result["seconds"]["train"] for result in results)
        )
    for run, result in zip(server.runs.values(), results, strict=True):
        assert "sweep" not in run.fields and run.fields["groupName"] == means[0].fields["groupName"]
        assert run.config["dataset"] == result["config"]["dataset"] and result["metrics"].items() <= run.summary.items()


def test_an_agent_gets_a_failed_run_and_no_mean_when_a_seed_fails(train, server, agent):
    assert "splits" in train(*JOB, *agent, "seeds=[0,1]", "dataset.splits=[7]", ok=False).err
    assert server.runs["trial"].exit_code == 1 and "val_" not in json.dumps(server.runs["trial"].summary)
