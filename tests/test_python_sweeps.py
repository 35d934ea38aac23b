import os

import pytest
import torch

import gasser
from tests.conftest import TINY


def test_a_sweep_returns_its_own_runs_resumes_and_leaves_the_process_as_it_was(train):
    shared = train.arguments(["method=dgi"], tiny=True)
    environment = dict(os.environ)
    first = gasser.sweep("seed=0,1", *shared)
    stored = {path: path.stat().st_mtime_ns for path in train.output.glob("jobs/*/result.json")}
    second = gasser.sweep("seed=1,2", *shared)

    assert (first["seed"].tolist(), second["seed"].tolist()) == ([0, 1], [1, 2])
    assert all(path.stat().st_mtime_ns == written for path, written in stored.items())
    assert dict(os.environ) == environment
    runs = gasser.read_results(train.output)
    assert sorted(runs["test_accuracy"]) == sorted(result["metrics"]["test_accuracy"] for result in train.results())
    assert runs[["method", "encoder", "framework.epochs"]].drop_duplicates().values.tolist() == [["dgi", "gcn", 3]]


def plug_in(folder, body):
    (folder / "augmentation").mkdir(parents=True, exist_ok=True)
    (folder / "augmentation/edited.yaml").write_text("_target_: edited_views.Views")
    imports = "from gasser.augmentations.random import RandomEdges\nfrom edited_helper import SHARE\n"
    (folder / "edited_views.py").write_text(f"{imports}class Views(RandomEdges):\n    def prepare(*_): {body}\n")


def test_each_sweep_runs_the_users_code_as_it_now_is(train, tmp_path, monkeypatch):
    def raised(folder):
        with pytest.raises(gasser.GasserError) as error:
            gasser.sweep("-cd", str(tmp_path / folder), *train.arguments(["augmentation=edited"], tiny=True))
        return str(error.value).split()[1]

    monkeypatch.syspath_prepend(tmp_path)  # as a notebook's own folder is
    (tmp_path / "edited_helper.py").write_text("SHARE = 1")
    plug_in(tmp_path / "first", "raise ValueError(SHARE)")
    plug_in(tmp_path / "second", "raise ValueError(-SHARE)")
    assert raised("first") == "1"
    (tmp_path / "edited_helper.py").write_text("SHARE = 2")
    assert (raised("first"), raised("second")) == ("2", "-2")
    plug_in(tmp_path / "second", "raise ValueError(5 * SHARE)")
    assert raised("second") == "10"


@pytest.mark.parametrize(
    ("argument", "named"),
    [
        ("framework.lrr=1", "framework.lrr"),
        ("framework.lr=-1", "framework.lr"),
        (["a"], "'a'"),
        ("seeds=0,1", "seed=0,1"),
        ("~seed", "seed"),
        ("attack.budget=0.1,0.2", "attack="),
        ("augmentation._target_=__main__.Views", "module"),
    ],
)
def test_a_sweep_refuses_what_the_command_does(train, argument, named):
    with pytest.raises(gasser.GasserError, match=named):
        gasser.sweep(argument, *train.arguments([], tiny=True))


def test_a_named_graph_is_scaled_and_split_as_in_a_job(train):
    train("method=propagated", "dataset.normalize=rows", "seed=3", *TINY[:2], tiny=False)
    graph = gasser.dataset("synthetic", num_nodes=120, num_features=200, normalize="rows")
    model = gasser.fit(graph, method="propagated", seed=3, device="cpu")
    assert model.metrics == train.results()[0]["metrics"]
    assert gasser.evaluate(torch.as_tensor(model.embed(graph)), graph, seed=3) == model.metrics


@pytest.mark.parametrize(("name", "keys", "named"), [("coar", {}, "cora"), ("synthetic", {"nodes": 5}, "num_nodes")])
def test_an_unknown_graph_or_key_is_refused(name, keys, named):
    with pytest.raises(gasser.GasserError, match=named):
        gasser.dataset(name, **keys)
