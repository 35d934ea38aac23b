"""gasser inside someone else's process, and over someone else's torch."""

import random
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch

import gasser
from gasser.config import composing
from gasser.encoders.gcn import GCN
from gasser.support import sources
from gasser.support.runtime import torch_defaults
from gasser.view import View
from tests.helpers import ROOT, framework, small_graph

_NEW_SETTINGS = hasattr(torch.backends, "fp32_precision")
SETTINGS = [
    "torch.set_float32_matmul_precision('medium')",
    "torch.set_float32_matmul_precision('high')",
    "torch.backends.cuda.matmul.allow_tf32 = True",
    "torch.set_default_dtype(torch.float64)",
    "torch.set_grad_enabled(False)",
    *["torch.backends.cuda.matmul.fp32_precision = 'tf32'"] * _NEW_SETTINGS,
    *["torch.backends.mkldnn.matmul.fp32_precision = 'bf16'"] * _NEW_SETTINGS,
    *["torch.backends.fp32_precision = 'tf32'"] * _NEW_SETTINGS,
]


@pytest.fixture
def reset():
    yield
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.set_float32_matmul_precision("highest")
    for backend in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul) if _NEW_SETTINGS else ():
        backend.fp32_precision = "none"


def process_state():
    readings = ["get_float32_matmul_precision()", "backends.cuda.matmul.allow_tf32", "get_default_dtype()"]
    readings += [f"backends{each}.fp32_precision" for each in ("", ".cuda.matmul", ".mkldnn.matmul")]
    state = [torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()]
    for reading in readings:
        try:
            state.append(eval(f"torch.{reading}"))
        except (RuntimeError, AttributeError):
            state.append("unreadable")
    return [*state, random.getstate(), np.random.get_state()[1].tolist()]


def everything(data, folder):
    model = gasser.fit(data, framework=framework("cca_ssg"), encoder=GCN(hidden=8, dropout=0.2), precision="float32")
    model.save(folder / "model.safetensors")
    return gasser.load(folder / "model.safetensors").embed(data), gasser.GASSER(seed=0)(data).edge_weight


@pytest.mark.parametrize("setting", [*SETTINGS, "autocast", "inference_mode"])
def test_any_setting_of_torchs_changes_no_number_and_is_left_as_it_was(tmp_path, reset, setting):
    data = View(small_graph()).to_data()
    wanted = everything(data, tmp_path)
    context = {"autocast": torch.autocast("cpu"), "inference_mode": torch.inference_mode()}.get(setting)
    if context is None:
        exec(setting)
    with context or nullcontext():
        before = process_state()
        assert all(map(torch.equal, everything(data, tmp_path), wanted))
        assert process_state() == before


@pytest.mark.skipif(not _NEW_SETTINGS, reason="needs torch 2.9")
def test_a_precision_that_was_inherited_stays_so(reset):
    torch.backends.fp32_precision = "tf32"
    gasser.GASSER(seed=0)(View(small_graph()).to_data())
    torch.backends.fp32_precision = "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "ieee"


def test_fit_takes_cuda_graphs_and_leaves_a_users_hydra_alone(caplog):
    from hydra import compose, initialize_config_dir

    with initialize_config_dir(str(composing.CONF / "attack"), version_base="1.2"):
        data = View(small_graph()).to_data()
        gasser.fit(data, method="dgi", framework=framework("dgi"), device="cpu", cuda_graphs=True)
        assert compose("dice").budget == 0.1 and "cuda_graphs=true" in caplog.text


@pytest.mark.parametrize("folder", ["modules/lib/python3.11/site-packages", "target"])
def test_a_library_is_not_the_users_code_wherever_it_lives(tmp_path, monkeypatch, folder):
    (library := tmp_path / folder / "far_library").mkdir(parents=True)
    (record := library.with_name("far-1.0.dist-info") / "RECORD").parent.mkdir()
    record.write_text("far_library/__init__.py,,\n" * (folder == "target"))
    (tmp_path / "near_plugin.py").write_text("import far_library, near_helper")
    for path in (tmp_path, library.parent):
        monkeypatch.syspath_prepend(path)

    def digest_with(library_code, helper_code):
        (library / "__init__.py").write_text(library_code)
        (tmp_path / "near_helper.py").write_text(helper_code)
        sources._cached_digest_and_imports.cache_clear()
        return sources.source_digest("near_plugin")

    too_deep = "x = " + " + ".join(["1"] * 600)
    assert digest_with("x = 1", "y = 1") == digest_with(too_deep, "y = 1") != digest_with("x = 1", too_deep)


def test_the_digest_passes_over_a_guarded_import_from_above_the_top_package(tmp_path, monkeypatch):
    (tmp_path / "guarded").mkdir()
    (tmp_path / "guarded/__init__.py").write_text("try:\n    from .. import parent\nexcept ImportError:\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [source.module for source in sources.sources_of("guarded")] == ["guarded"]


def test_the_digest_reads_only_gassers_files_in_an_environment_that_holds_no_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    code = (
        f"import sys; sys.path += {[str(ROOT), *sys.path]!r}; from gasser.support import sources; "
        "sources.source_digest('gasser.run'); print(sources._cached_digest_and_imports.cache_info().currsize)"
    )
    read = int(subprocess.check_output([tmp_path / "env/bin/python", "-c", code]))
    assert 10 < read < len(list(ROOT.glob("gasser/**/*.py")))


def test_the_jobs_device_is_current_only_while_it_works(monkeypatch):
    current = [0]

    @contextmanager
    def device(chosen):
        current.append(chosen.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", device)
    with torch_defaults(torch.device("cuda", 1)):
        assert current[-1] == 1
    assert current == [0]
