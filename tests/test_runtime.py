"""What a job makes of the machine that it is on."""

import tomllib

import hydra
import pytest
import torch
from packaging.requirements import Requirement

from gasser.errors import GasserError
from gasser.support import memory
from gasser.support.files import describe_error
from gasser.support.principal import principal_axes
from gasser.support.ranks import Ranks
from gasser.support.runtime import CPU, Runtime
from tests.helpers import ROOT, generator


def test_auto_is_float32_even_where_bfloat16_is_faster(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: True)
    assert Runtime.choose("cpu").precision == "float32"


@pytest.mark.parametrize(
    ("capability", "usable"), [((7, 0), False), ((7, 5), True), ((8, 9), True), ((10, 0), True), ((6, 1), False)]
)
def test_a_gpu_with_no_kernels_is_passed_over_with_the_reason(pretend_gpu, monkeypatch, caplog, capability, usable):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90", "compute_90"])
    assert (Runtime.choose().device.type == "cuda") == usable == ("no kernels" not in caplog.text)
    if not usable:
        with pytest.raises(GasserError, match=r"no kernels.*device=cpu"):
            Runtime.choose("cuda")


def test_two_ranks_cannot_share_a_gpu(pretend_gpu, train, monkeypatch):
    for name, value in {"RANK": 0, "WORLD_SIZE": 2, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 2}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    assert "--nproc-per-node" in train("device=auto", "batches=clusters", "train=true", ok=False).err


def test_a_distributed_error_keeps_its_cause(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    with pytest.raises(GasserError, match="Duplicate GPU detected") as caught, Ranks(0, 2).process_group(CPU):
        raise torch.distributed.DistBackendError("NCCL error: Duplicate GPU detected")
    assert "ended early" not in str(caught.value)


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("7:cpu,cpuacct:/\n4:memory:/slurm/job_1/step_0\n1:name=systemd:/", "memory/slurm/job_1/memory.limit_in_bytes"),
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
    ],
)
def test_a_slurm_jobs_memory_limit_is_seen_under_either_version_of_cgroups(tmp_path, membership, file):
    for name, text in {"proc/self/cgroup": membership, f"sys/fs/cgroup/{file}": "4000000000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_limits(tmp_path) == [4_000_000_000]


@pytest.mark.parametrize("distinct", [2, 20])
def test_many_features_with_few_distinct_rows_are_solved_however_a_sum_is_ordered(monkeypatch, distinct):
    def row_by_row(matrix):
        return sum(rows.T @ rows for rows in matrix.split(2))

    monkeypatch.setattr("gasser.support.principal.gram", row_by_row)
    features = (torch.rand(distinct, 1100, generator=generator()) < 0.3).float().repeat(600 // distinct, 1)
    _, squares = principal_axes(features, features.mean(0), 512)
    assert float(squares.sum()) == pytest.approx(float((features - features.mean(0)).square().sum()), rel=0.01)


@pytest.mark.parametrize(
    ("system", "machine", "wanted"), [("linux", "x86_64", True), ("linux", "aarch64", False), ("win32", "AMD64", False)]
)
def test_pymetis_is_required_only_where_it_has_wheels(system, machine, wanted):
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (marker,) = (requirement.marker for requirement in declared if requirement.name == "pymetis")
    assert marker.evaluate({"sys_platform": system, "platform_machine": machine}) == wanted


def test_clusters_without_pymetis_say_how_to_get_it(train, monkeypatch):
    monkeypatch.setattr("gasser.batches.partition.find_spec", lambda name: None)
    assert "conda-forge" in train("batches=clusters", "batches.size=60", ok=False).err


def test_the_command_line_never_builds_hydras_parser_which_python_3_14_refuses(train, monkeypatch):
    def refuse():
        raise ValueError("badly formed help string")

    monkeypatch.setitem(hydra.main.__globals__, "get_args_parser", refuse)
    assert "Stored in" in train().out


def test_a_file_error_is_not_assumed_to_come_from_writing():
    message = describe_error(PermissionError(13, "Permission denied", "edges.csv"), "--out")
    assert "edges.csv" in message and "read" in message and "--out" in message
