"""Under task.inductive, nothing that is learnt or chosen depends on the test nodes."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import gasser
from gasser import GasserError
from gasser.attacks.dice import Dice
from gasser.attacks.none import NoAttack
from gasser.attacks.random import RandomFlips
from gasser.batches.clusters import Clusters
from gasser.cache import Cache
from gasser.datasets.base import Dataset
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.graph import Graph, Split
from gasser.method import Method
from gasser.probes.finetune import Finetune
from gasser.probes.logistic import Logistic
from gasser.run import run
from gasser.support.runtime import Runtime
from gasser.support.state import prefixed
from gasser.tasks.blended import BlendedFit
from gasser.tasks.classify import Classify
from gasser.tasks.regress import Regress
from gasser.training.checkpoints import Checkpoints
from gasser.training.trainer import Trainer
from tests.helpers import FRAMEWORKS, augmentation, framework, generator

N = 90
NODES = torch.arange(N)
FOLDS = tuple(Split(*(NODES[(NODES + fold) % 3 == part] for part in range(3))) for fold in range(2))
QUICK = Logistic(weight_decays=[1e-3], forms=["raw"], steps=5)


@dataclass(kw_only=True)
class Given(Dataset):
    graph: Graph
    normalize: str = "auto"

    def read(self, root):
        return self.graph


def graph_with(changed=None, splits=FOLDS[:1]):
    """The `changed` nodes have other features, and other edges, which are heavy and run one way."""
    rng = generator()
    labels = NODES * 3 // N
    features = torch.randn(N, 12, generator=rng) + torch.eye(12)[labels]
    edges = torch.randint(N, (2, 500), generator=rng)
    edges = torch.cat([edges, edges.flip(0)], 1)
    weights = torch.ones(edges.shape[1])
    if changed is not None:
        features[changed] = 9 * torch.rand(len(changed), 12, generator=rng)
        kept = ~torch.isin(edges, changed).any(0)
        new = torch.stack([changed.repeat(20), torch.randint(N, (20 * len(changed),), generator=rng)])
        edges = torch.cat([edges[:, kept], new], 1)
        weights = torch.cat([weights[kept], torch.full([new.shape[1]], 7.0)])
    return Graph.build(features, edges, weights, labels=labels, splits=splits)


def job(graph, name="cca_ssg", views="none", encoder=None, task=None, attack=None, splits=None, **trainer):
    dataset = Given(graph=graph, splits=splits)
    method = Method(framework(name, epochs=2), encoder or GCN(hidden=8, norm="batch"), augmentation(views))
    task = task or Classify(probe=QUICK, inductive=True)
    parts = (method, task, attack or NoAttack(), Trainer(Runtime(), 0, **trainer))
    return run(dataset.load(Path()), dataset.scored_splits, *parts, partial(dataset.load_inductive, Path()))


def learnt(outcome, place=0):
    fit = outcome.fits[place]
    trained = fit.encoding.trained
    scorers = [member.scorer for member in fit.blend.members] if isinstance(fit, BlendedFit) else [fit.scorer]
    tensors = dict(trained.extractor.state().tensors)
    for number, scorer in enumerate(scorers):
        tensors |= prefixed(f"head {number}", scorer.head.state())
        tensors |= prefixed(f"scorer {number}", {"centre": scorer.normalisation.centre, "gain": scorer.gain})
    validation = {name: value for name, value in outcome.summary["splits"][place].items() if "test" not in name}
    return {name: tensor.tolist() for name, tensor in tensors.items()}, trained.scaling, trained.summary, validation


JOBS = {name: {"name": name} for name in FRAMEWORKS} | {
    "spectrum": {"views": "gasser"},
    "diffusion": {"name": "mvgrl", "views": "diffusion"},
    "directions": {"encoder": Channels(hidden=4)},
    "batches": {"batches": Clusters(size=30, parts=1)},
    "attack": {"attack": Dice(budget=0.3)},
    "finetune": {"task": Classify(probe=Finetune(epochs=2), inductive=True)},
    "regress": {"task": Regress(probe=QUICK, inductive=True)},
}


@pytest.mark.parametrize("name", JOBS)
def test_the_test_nodes_change_no_weight_and_no_validation_score(name):
    test = FOLDS[0].test
    first, second = job(graph_with(), **JOBS[name]), job(graph_with(test), **JOBS[name])
    assert learnt(first) == learnt(second)
    assert not torch.equal(first.fits[0].scores_of(test), second.fits[0].scores_of(test))


def test_they_do_by_default():
    first, second = (job(graph_with(nodes), task=Classify(probe=QUICK)) for nodes in (None, FOLDS[0].test))
    assert learnt(first)[0] != learnt(second)[0]


@pytest.mark.parametrize(("name", "views"), [("cca_ssg", "gasser"), ("cca_exact", "none"), ("gcn", "none")])
def test_each_split_hides_its_own_test_nodes_whatever_is_cached(name, views, tmp_path):
    def stores(folder):
        shared = {"cache": Cache(tmp_path / "cache"), "encoder_cache": Cache(tmp_path / "encoders")}
        return shared | {"checkpoints": Checkpoints(tmp_path / folder, every_seconds=0)}

    job(graph_with(splits=FOLDS), name, views, task=Classify(probe=QUICK), **stores("transductive"))
    both = job(graph_with(splits=FOLDS), name, views, **stores("inductive"))
    alone = job(graph_with(FOLDS[1].test, FOLDS), name, views, splits=[1])
    assert learnt(both, 1) == learnt(alone)


def test_splits_with_the_same_test_nodes_pretrain_once():
    swapped = Split(FOLDS[0].val, FOLDS[0].train, FOLDS[0].test)
    epochs = []
    outcome = job(graph_with(splits=(FOLDS[0], swapped, FOLDS[1])), log_epoch=epochs.append)
    assert len(epochs) == 2 * 2 and [row["index"] for row in outcome.summary["splits"]] == [0, 1, 2]


def test_a_test_node_without_a_label_is_hidden_too():
    unlabelled = FOLDS[0].test[:5]
    graphs = [graph_with(nodes) for nodes in (None, unlabelled)]
    first, second = (job(replace(graph, labels=graph.labels.index_fill(0, unlabelled, -1))) for graph in graphs)
    assert learnt(first) == learnt(second)


def test_an_attack_reaches_the_test_alone():
    clean, attacked = job(graph_with()), job(graph_with(), attack=RandomFlips(budget=0.5))
    assert learnt(clean) == learnt(attacked) and attacked.summary["attack"]["added"] > 0
    assert not torch.equal(clean.embeddings, attacked.embeddings)


def tables(changed=False, n=N):
    """Only the test rows differ."""
    rng = np.random.default_rng(0)
    labels = np.arange(n) * 2 // n
    nodes = pd.DataFrame({"id": range(n), "label": labels, "split": rng.choice(["train", "val", "test"], n)})
    nodes["size"] = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n))
    nodes["colour"] = rng.choice(["red", "green", "blue"], n)
    nodes["about"] = [" ".join(rng.choice([f"word{number}" for number in range(30)], 6)) for _ in range(n)]
    nodes["joined"] = [f"2020-03-{day:02}" for day in rng.integers(1, 29, n)]
    if changed:
        other = {"size": 50.0, "colour": "pink", "about": "quite another text word1", "joined": "2023-01-01"}
        for name, value in other.items():
            nodes.loc[nodes["split"] == "test", name] = value
    return nx.to_pandas_edgelist(nx.gnm_random_graph(n, 5 * n, seed=0)), nodes


def test_a_stored_model_holds_nothing_of_a_tables_test_rows(train, other_train, tmp_path):
    for command, changed in ((train, False), (other_train, True)):
        edges, nodes = tables(changed)
        edges.to_csv(tmp_path / "edges.csv", index=False)
        nodes.to_csv(tmp_path / "nodes.csv", index=False)
        files = [f"dataset.path={tmp_path}/edges.csv", f"dataset.nodes={tmp_path}/nodes.csv"]
        command("dataset=file", *files, "method=auto", "task.inductive=true", "task.refit=true", tiny=False)
    first, second = (load_file(command.folder() / "weights.safetensors") for command in (train, other_train))
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    model = gasser.load(other_train.folder())
    assert model.trained.schema == gasser.load(train.folder()).trained.schema
    stored = np.load(other_train.folder() / "embeddings.npy")
    np.testing.assert_allclose(model.embed(gasser.read(edges, nodes=nodes)), stored, atol=1e-4)
    table = pd.read_csv(other_train.folder() / "predictions.csv")
    accuracies = 100 * (table["predicted"] == table["label"]).groupby(table["split"]).mean()
    metrics = other_train.results()[0]["metrics"]
    assert [metrics["val_accuracy"], metrics["test_accuracy"]] == pytest.approx(accuracies[["val", "test"]].tolist())


@pytest.mark.parametrize("name", ["auto", "gcn"])
@pytest.mark.parametrize("signal", [False, True])
def test_no_signal_scores_chance_and_the_test_nodes_edges_are_used(name, signal):
    edges, nodes = tables(n=400)
    nodes = nodes[["id", "label", "size"]]
    if signal:  # a weak feature, which only a node's neighbours make clear
        edges = nx.to_pandas_edgelist(nx.planted_partition_graph(2, 200, 0.15, 0, seed=0))
        nodes = nodes.assign(size=nodes["size"] + nodes["label"])
    graph = gasser.read(edges, nodes=nodes, folds=3)
    model = gasser.fit(graph, framework=framework(name, 30), task=Classify(probe=QUICK, inductive=True), device="cpu")
    least, most = (90, 100) if signal else (42, 58)
    assert least <= model.metrics["test_accuracy"] <= most


def test_what_cannot_be_inductive_is_refused():
    edges, nodes = tables()
    task = Classify(inductive=True)
    encoded = gasser.read(edges, nodes=nodes)
    without_its_table = Graph(**{name: getattr(encoded, name) for name in Graph.__dataclass_fields__})
    no_features = gasser.read(edges, nodes=nodes[["id", "label"]])
    no_labels = gasser.read(edges, nodes=nodes[["id", "size"]])
    for graph in (without_its_table, no_features, no_labels):
        with pytest.raises(GasserError, match=r"task\.inductive"):
            gasser.fit(graph, task=task, device="cpu")
    with pytest.raises(GasserError, match=r"task\.inductive"):
        gasser.evaluate(torch.eye(N), encoded, task)
    with pytest.raises(GasserError, match=r"attack\.stage"):
        job(graph_with(), attack=RandomFlips(stage="pretrain"))


@pytest.mark.parametrize("task", ["links", "cluster"])
def test_a_task_without_test_nodes_refuses_the_key(train, task):
    assert "task.inductive" in train(f"task={task}", "task.inductive=true", ok=False).err
