"""The real ogb package, on a small graph in the layout of its ogbn-arxiv archive."""

import io
import os
import pickle
import shutil
import sys
import urllib.request
from urllib.error import URLError

import numpy as np
import pytest

from gasser.errors import GasserError
from tests.helpers import small_graph

ARXIV = ["dataset=pyg", "dataset._target_=ogb.nodeproppred.PygNodePropPredDataset", "dataset.name=ogbn-arxiv"]
QUICK = ["framework=untrained", "encoder.hidden=16"]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def unreachable(url):
        raise URLError("no network")

    monkeypatch.setattr(urllib.request, "urlopen", unreachable)


def write_arxiv(folder):
    graph, nodes = small_graph(), np.arange(120)
    tables = {
        "raw/edge": graph.edges.T,
        "raw/node-feat": graph.features.to_dense(),
        "raw/node-label": graph.labels,
        "raw/node_year": nodes + 1900,
        "raw/num-node-list": [120],
        "raw/num-edge-list": [graph.num_edges],
        "split/time/train": nodes[:30],
        "split/time/valid": nodes[30:70],
        "split/time/test": nodes[70:],
    }
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{name}.csv.gz", np.asarray(table), "%g", ",")
    (folder / "RELEASE_v1.txt").touch()
    return folder


def serve(monkeypatch, content, size):
    class Response(io.BytesIO):
        def info(self):
            return {"Content-Length": size}

    monkeypatch.setattr(urllib.request, "urlopen", lambda url: Response(content))


def test_the_manuals_command_downloads_after_a_failed_try_and_then_runs_with_no_network(train, tmp_path, monkeypatch):
    assert str(train.data / "ogbn_arxiv") in train(*ARXIV, *QUICK, tiny=False, ok=False).err
    shutil.make_archive(tmp_path / "arxiv", "zip", write_arxiv(tmp_path / "archive/arxiv").parent)
    with monkeypatch.context() as online:
        serve(online, content := (tmp_path / "arxiv.zip").read_bytes(), len(content))
        assert "RELEASE" not in train(*ARXIV, *QUICK, tiny=False).err
    (first,) = train.results()
    assert first["graph"]["edges"] == small_graph().num_edges
    assert first["splits"][0]["sizes"] == {"train": 30, "val": 40, "test": 50}
    train(*ARXIV, *QUICK, tiny=False)
    assert [each["metrics"] for each in train.results()] == [first["metrics"]]


def test_ogb_does_not_look_for_a_newer_version(train, tmp_path):
    write_arxiv(train.data / "ogbn_arxiv")
    (tmp_path / "outdated.py").write_text(f"open({str(tmp_path / 'asked')!r}, 'w').close()")
    train.process(*ARXIV, *QUICK, tiny=False, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert len(train.results()) == 1 and not (tmp_path / "asked").exists()


def test_files_without_a_release_file_are_kept_and_used(train):
    (write_arxiv(train.data / "ogbn_arxiv") / "RELEASE_v1.txt").unlink()
    assert "RELEASE" in train(*ARXIV, *QUICK, tiny=False).err
    assert "outdated" not in sys.modules
    assert (train.data / "ogbn_arxiv/raw/edge.csv.gz").exists()


def test_a_large_download_is_refused_and_not_asked_about(train, monkeypatch):
    serve(monkeypatch, b"", 2**31)
    refused = train(*ARXIV, *QUICK, tiny=False, ok=False).err
    assert "2.00GB" in refused and str(train.data / "ogbn_arxiv/raw") in refused


@pytest.mark.parametrize(
    "name", ["processed/geometric_data_processed.pt", "processed/pre_transform.pt", "split/time/split_dict.pt"]
)
def test_a_pickle_that_holds_code_is_not_run(train, tmp_path, monkeypatch, name):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # the usual advice to OGB's users
    (path := write_arxiv(train.data / "ogbn_arxiv") / name).parent.mkdir(exist_ok=True)
    path.write_bytes(pickle.dumps(Code(), protocol=2))
    assert "more than tensors" in train(*ARXIV, *QUICK, tiny=False, ok=False).err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("dataset._target_=ogb.nodeproppred.NodePropPredDataset", "use ogb.nodeproppred.PygNodePropPredDataset"),
        ("dataset.name=arxiv", "ogbn-products"),
    ],
)
def test_a_wrong_class_or_name_is_answered_with_the_right_one(train, change, message):
    others = [line for line in ARXIV if line.partition("=")[0] != change.partition("=")[0]]
    assert message in train(*others, change, *QUICK, tiny=False, ok=False).err


def test_a_missing_package_names_the_extra(monkeypatch):
    from gasser.datasets import ogb

    monkeypatch.setitem(sys.modules, "ogb", None)
    with pytest.raises(GasserError, match=r"gasser\[ogb\]"):
        ogb.import_if_needed(ARXIV[1].partition("=")[2])
