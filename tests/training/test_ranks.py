"""Two ranks under torchrun, on loopback."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch
from safetensors.torch import load_file

from gasser.batches.clusters import Clusters
from gasser.cache import Cache
from gasser.encoders.gcn import GCN
from gasser.frameworks.base import network_of
from gasser.method import Method
from gasser.support.ranks import RANK_DIED, Ranks
from tests.helpers import ROOT, augmentation, framework, generator, small_graph

RANK = """
import sys
from safetensors.torch import save_file
from gasser.batches.clusters import Clusters
from gasser.support.ranks import Ranks
from gasser.support.runtime import Runtime
from gasser.training.trainer import Trainer
from tests.helpers import small_graph
from tests.training.test_ranks import method

ranks = Ranks.from_environment()
for epochs in (1, 4):
    trainer = Trainer(Runtime(ranks=ranks), 0, batches=Clusters(size=60))
    trained, _ = trainer.pretrain(method(epochs), small_graph().without_labels())
    save_file(trained.extractor.blocks["encoder"].state(), f"{sys.argv[1]}/{epochs}-{ranks.rank}.safetensors")
"""


def method(epochs):
    return Method(framework("grace", epochs, weight_decay=1.0), GCN(hidden=8, dropout=0.2), augmentation("gasser"))


def torchrun(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += ["--local-addr=127.0.0.1", f"--master-port={port}", *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | loopback, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_the_ranks_stay_equal_and_a_step_is_one_processs_on_the_same_two_batches(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    process = torchrun(tmp_path / "rank.py", tmp_path)
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0, printed
    first, second = (load_file(tmp_path / f"4-{rank}.safetensors") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)

    graph, alone = small_graph().without_labels(), method(1)
    model = network_of(alone.build(graph.num_features, 0, seed=0)).train()
    optimizer = torch.optim.Adam(model.parameters(), alone.framework.lr, weight_decay=1.0)
    feed = Clusters(size=60).feed(alone, graph, Cache(), Ranks(), 0, "pretraining")
    with torch.random.fork_rng():
        losses = [model(views) for views in feed.batches(torch.tensor(0), generator())]
    (sum(losses) / 2).backward()
    optimizer.step()
    assert len(losses) == 2
    torch.testing.assert_close(load_file(tmp_path / "1-1.safetensors"), dict(model.state_dict()), atol=1e-5, rtol=0)


def test_one_rank_writes_the_job_and_the_same_command_resumes_after_another_dies(train):
    command = [
        ROOT / "train.py",
        *train.arguments(["framework.epochs=150", "checkpoint_seconds=0", "augmentation=random"], True),
    ]
    process = torchrun(*command)
    while not list(train.output.glob("jobs/*/checkpoint/*.safetensors")):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.02)
    next(each for each in psutil.Process(process.pid).children() if each.environ()["RANK"] == "1").kill()
    printed = process.communicate(timeout=120)[0]
    assert process.returncode and RANK_DIED in printed and not train.results()

    process = torchrun(*command)
    printed = process.communicate(timeout=300)[0]
    assert (
        process.returncode == 0 and printed.count("Going on from the checkpoint") == printed.count("Stored in") == 1
    ), printed
    (result,) = train.results()
    assert (result["epochs"], result["batches"], result["environment"]["ranks"]) == (150, "clusters", 2)


def test_every_rank_trains_on_the_same_folds_of_a_users_set(train, tmp_path):
    edges = [f"g{graph},{node},{node + 1}" for graph in range(40) for node in range(2 + graph % 5)]
    (tmp_path / "edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    labels = [f"g{graph},{'ab'[graph % 2]}" for graph in range(40)]
    (tmp_path / "graphs.csv").write_text("\n".join(["graph,label", *labels]))
    files = [f"dataset.path={tmp_path / 'edges.csv'}", f"dataset.graphs={tmp_path / 'graphs.csv'}"]
    settings = ["dataset=file", *files, "dataset.graph=graph", "framework=gcn", "framework.epochs=2"]
    process = torchrun(ROOT / "train.py", *train.arguments(settings, False))
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0, printed
    (result,) = train.results()
    assert len(result["splits"]) == 10


@pytest.mark.parametrize(
    ("arguments", "fix"), [(["-m", "seed=0,1"], "hydra/launcher=joblib"), (["batches=full"], "batches=clusters")]
)
def test_what_ranks_cannot_share_is_refused(train, monkeypatch, arguments, fix):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", "LOCAL_RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    assert fix in train(*arguments, ok=False).err
