"""Every shipped option under the stand-in GPU. The lists come from `conf`, so a new option joins by itself."""

import pandas as pd
import pytest
import torch

import gasser
from gasser.cli import apply
from gasser.config import composing
from gasser.config.components import set_up_runtime
from gasser.config.job import Job
from gasser.encoders.gcn import GCN, GCNNetwork
from gasser.errors import GasserError
from gasser.method import Method, Trained
from gasser.spectrum import solver
from gasser.view import View
from tests.helpers import ROOT, augmentation, framework, small_graph
from tests.pretend_gpu import CPU, GPU, DeviceError

# What an option needs beside its name, or to be quick.
SETTINGS = {
    "augmentation=gasser": ["augmentation.add=0.1"],
    "augmentation=random": ["augmentation.add=0.1"],
    "augmentation=span": ["augmentation.steps=2"],
    "attack=prbcd": ["attack.steps=3"],
    "attack=file": ["attack.path=edges.csv"],
    "batches=clusters": ["batches.size=60"],
    "encoder=pyg": ["encoder.model=GCNConv"],
    "probe=adam": ["probe.steps=3"],
    "probe=finetune": ["probe.epochs=2"],
    "probe=logistic": ["probe.steps=5"],
    "probe=trees": ["probe.rounds=2"],
}


def options(group):
    return [f"{group}={name}" for name in composing.options(group)]


def job(train, *choices):
    settings = [line for choice in choices for line in SETTINGS.get(choice, [])]
    quick = [] if any(choice.startswith("probe") for choice in choices) else ["probe.steps=5"]
    train("device=auto", "dataset.num_features=2000", *choices, *settings, *quick)
    (result,) = train.results()
    assert result["environment"]["device"] == "cuda:0" and result["metrics"]


CHOICES = [
    choice for group in ("framework", "augmentation", "encoder", "attack", "batches") for choice in options(group)
]
FOR_SETS = ("framework=graphcl", "framework=infograph")  # see whole_graphs/


@pytest.mark.parametrize("choice", [choice for choice in CHOICES if choice not in FOR_SETS])
def test_every_option_trains_stores_and_predicts(pretend_gpu, train, tmp_path, monkeypatch, choice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    job(train, choice)
    assert len(gasser.load(train.folder()).predict(View(small_graph(num_features=2000)).to_data())) == 120


@pytest.mark.parametrize("probe", options("probe"))
@pytest.mark.parametrize("task", options("task"))
def test_every_task_and_probe_stores_its_table(pretend_gpu, train, task, probe):
    job(train, task, probe)
    assert len(list(train.folder().glob("*.parquet"))) == 2


@pytest.mark.parametrize("band", ["low", "uniform"])
def test_the_large_graph_solvers(pretend_gpu, train, monkeypatch, band):
    monkeypatch.setattr(solver, "MAX_NODES_ALWAYS_DENSE", 0)
    monkeypatch.setattr(solver, "DENSE_LIMIT", 0)
    job(train, "dataset.num_nodes=400", f"augmentation.band={band}", "augmentation.size=20", "augmentation.skip=5")


@pytest.mark.parametrize("task", options("task"))
def test_a_users_tables_and_next_months(pretend_gpu, train, tmp_path, task):
    example = ROOT / "examples/customers"
    files = [f"dataset.path={example}/edges.csv", f"dataset.nodes={example}/customers.xlsx"]
    label = ["dataset.label=age", "dataset.ignore=[segment]"] if task == "task=regress" else ["dataset.label=segment"]
    train("device=auto", "dataset=file", *files, *label, "method=auto", task, tiny=False)
    later = [example / "next_month_edges.csv", example / "next_month_customers.xlsx"]
    finished = train.main(apply.main, train.folder(), *later, "--out", tmp_path / "later")
    assert finished.code == 0 and len(pd.read_csv(tmp_path / "later/embeddings.csv")) == 500


def test_two_kinds_of_node(pretend_gpu):
    edges = pd.DataFrame([(f"u{user}", f"i{(user * step) % 23}") for user in range(40) for step in (1, 2, 5)])
    links = gasser.fit(edges, method="auto", task="links").predict(edges)
    assert (links["id"].str[0] != links["other"].str[0]).all()


def test_a_planted_cpu_call_fails(pretend_gpu, train, monkeypatch):
    project = GCNNetwork.project
    monkeypatch.setattr(GCNNetwork, "project", lambda network, view: project(network, view).cpu())
    with pytest.raises(DeviceError, match="same device"):
        job(train)


def test_features_that_a_gpu_makes_dense_are_budgeted_as_dense():
    graph = small_graph(num_nodes=3000, num_features=600)  # 3% of them are set
    method = Method(framework("auto"), GCN(), augmentation("none"))
    sparse, dense = 4 * 12 * len(graph.features.values), 4 * 2 * 3000 * 600
    assert method.estimated_bytes(graph, device=GPU) - method.estimated_bytes(graph, device=CPU) == dense - sparse


def test_the_advice_on_memory_names_keys_that_work(pretend_gpu, train):
    pretend_gpu.free_bytes = 1000
    refused = train("device=auto", "method=auto", tiny=False, ok=False).err
    assert "framework.components" in refused and "device=cpu" in refused and "encoder.hidden" not in refused


@pytest.mark.parametrize(("gpus", "device", "on_a_card"), [(1, "auto", 4), (2, "auto", 2), (2, "cuda:0", 4)])
def test_workers_on_one_card_get_equal_parts_that_fit_in_it(pretend_gpu, monkeypatch, gpus, device, on_a_card):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    pretend_gpu.free_bytes = 80e9
    job = Job.from_overrides([f"device={device}"])
    set_up_runtime(job, workers=4)
    assert 0.9 < pretend_gpu.fraction * on_a_card < 1
    with pytest.raises(GasserError, match=r"hydra\.launcher\.n_jobs"):
        set_up_runtime(job, workers=400)


def test_a_stored_model_that_runs_out_of_memory_says_so(pretend_gpu, monkeypatch):
    def exhausted(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    model = gasser.fit(small_graph(), method="exact")
    monkeypatch.setattr(Trained, "embed_graph", exhausted)
    with pytest.raises(GasserError, match="device=cpu"):
        model.embed(small_graph())
