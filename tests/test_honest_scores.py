"""With no signal a job scores chance, and with one its score does not depend on how the files are written."""

import logging

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import gasser
from gasser import GasserError
from gasser.augmentations.gasser import Gasser
from gasser.config.components import build
from gasser.config.job import Job
from gasser.datasets.synthetic import Synthetic
from gasser.encoders.channels import Channels
from gasser.encoders.gcn import GCN
from gasser.frameworks.auto import Auto
from gasser.frameworks.cca_exact import CcaExact
from gasser.frameworks.cca_ssg import CcaSsg
from gasser.frameworks.mcgl import Mcgl
from gasser.frameworks.supervised import EndToEnd
from gasser.probes.logistic import Logistic
from gasser.tasks.classify import Classify
from gasser.tasks.cluster import Cluster
from gasser.tasks.links import Links
from gasser.tasks.regress import Regress

N = 400
METHODS = {
    "auto": lambda: {"framework": Auto()},
    "exact": lambda: {"framework": CcaExact()},
    "gasser": lambda: {"framework": CcaSsg(epochs=8), "encoder": GCN(hidden=16), "augmentation": Gasser(size=20)},
    "recipe": lambda: {"framework": CcaSsg(epochs=8), "encoder": Channels(hidden=8), "augmentation": Gasser(size=20)},
    "gcn": lambda: {"framework": EndToEnd(epochs=40)},
    "mcgl": lambda: {"framework": Mcgl(epochs=60)},
}
TASKS = {"classify": Classify, "several": Classify, "regress": Regress, "cluster": Cluster, "links": Links}
# The metric, and the range that chance gives on so many nodes.
CHANCE = {
    "classify": ("accuracy", 36, 64),
    "several": ("macro_f1", 33, 78),
    "regress": ("r2", -150, 8),
    "cluster": ("nmi", 0, 4),
    "links": ("roc_auc", 40, 60),
}
JOBS = [(method, task) for method in ("auto", "gasser") for task in TASKS]
JOBS += [("exact", "classify"), ("recipe", "classify"), ("gcn", "classify"), ("gcn", "regress"), ("mcgl", "classify")]


def random_edges(seed=0):
    return nx.to_pandas_edgelist(nx.gnm_random_graph(N, 2000, seed=seed))


def purchases(seed=0):
    users, items = np.random.default_rng(seed).integers(N // 2, size=(2, 2000))
    return pd.DataFrame({"source": 2 * users, "target": 2 * items + 1})


def with_strays(edges):
    return pd.concat([edges, pd.DataFrame({"source": [0, 4, 9], "target": [2, 6, 11]})])


def both_ways(edges):
    return pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])


def noise(task="classify", columns=6):
    """Sorted by the label."""
    nodes = pd.DataFrame(np.random.default_rng(1).normal(size=(N, columns))).add_prefix("f").assign(id=range(N))
    halves = np.arange(N) * 2 // N
    labels = {"regress": np.arange(N) / 7, "several": np.array(["a;b", "b;c"])[halves]}
    return nodes.assign(label=labels.get(task, halves))


def own_split(nodes):
    return nodes.assign(split=np.random.default_rng(2).choice(["train", "val", "test"], len(nodes), p=[0.4, 0.2, 0.4]))


def scores(edges, nodes, method="auto", task="classify", **keys):
    graph = gasser.read(edges, nodes=nodes, **keys)
    chosen = TASKS[task](probe=Logistic(weight_decays=[1e-4, 1e-2], forms=["raw"], steps=20))
    return gasser.fit(graph, task=chosen, device="cpu", **METHODS[method]()).metrics


FORMS = {
    "each edge once": lambda nodes: (random_edges(), nodes, {"train_share": 0.4, "val_share": 0.2}),
    "each edge twice, own split": lambda nodes: (both_ways(random_edges()), own_split(nodes), {}),
    "two kinds, folds": lambda nodes: (purchases(), nodes, {"folds": 3, "bipartite": True}),
    "nearly two kinds, twice": lambda nodes: (both_ways(with_strays(purchases())), own_split(nodes), {}),
    "two kinds unsaid, twice": lambda nodes: (both_ways(purchases()), own_split(nodes), {}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("method", "task"), JOBS)
def test_no_signal_scores_chance(method, task, form):
    edges, nodes, keys = FORMS[form](noise(task))
    metric, least, most = CHANCE[task]
    assert least <= scores(edges, nodes, method, task, **keys)[f"test_{metric}"] <= most


def test_neither_stray_edges_nor_nodes_with_no_edge_make_links_easy():
    assert scores(with_strays(purchases()), None, "auto", "links")["test_roc_auc"] < 60
    more_nodes = pd.concat([noise(), noise().assign(id=range(N, 2 * N))])
    assert scores(random_edges(), more_nodes.drop(columns="label"), "auto", "links")["test_roc_auc"] < 60


def test_only_the_other_kind_is_recommended():
    edges = purchases().set_axis(["user", "item"], axis=1) // 2
    graph = gasser.read(edges, source="user", target="item", bipartite=True)
    model = gasser.fit(graph, method="auto", task="links")
    links = model.predict(graph)
    assert model.metrics["test_roc_auc"] < 60 and (links["id"].str[:4] != links["other"].str[:4]).all()


def test_directions_count_only_with_a_directed_cycle_or_the_key():
    once, rng = random_edges(), np.random.default_rng(0)
    flipped = rng.random(len(once)) < 0.5
    assert gasser.read(once.where(np.c_[flipped, flipped], once.to_numpy()[:, ::-1])).directed
    assert gasser.read(once, directed=True).directed
    renamed = once.map(rng.permutation(N).__getitem__)
    stray = pd.DataFrame({"source": [N - 1], "target": [0]})
    appended = pd.concat([once, pd.DataFrame(rng.integers(N, size=(300, 2)), columns=once.columns)])
    closed = pd.concat([once, stray]).map(rng.permutation(N).__getitem__)
    for edges in (once, renamed, appended, closed, pd.concat([renamed, both_ways(renamed[:50])])):
        assert not gasser.read(edges, nodes=noise().sample(frac=1, random_state=0)).directed


@pytest.fixture(scope="module")
def signal():
    graph = Synthetic(num_nodes=N, num_classes=2, num_features=2, homophily=0.9).read(None)
    rng = np.random.default_rng(0)
    edges = pd.DataFrame({"source": graph.edges[0], "target": graph.edges[1]})
    nodes = pd.DataFrame(rng.normal(size=(N, 4)) + 0.5 * graph.labels[:, None].numpy()).add_prefix("f")
    nodes = own_split(nodes.assign(id=range(N), label=graph.labels.numpy()))
    return edges.assign(weight=rng.integers(10, 100, len(edges))), nodes


def shuffled(table):
    return table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)


@pytest.mark.parametrize(
    ("method", "task"), [("auto", "classify"), ("exact", "cluster"), ("gasser", "classify"), ("gcn", "classify")]
)
def test_no_score_moves_with_an_order_or_a_unit(signal, method, task):
    edges, nodes = signal
    metric = f"test_{CHANCE[task][0]}"
    plain = scores(edges, nodes, method, task)[metric]
    assert plain > CHANCE[task][2] + 10
    for same in (
        (edges.assign(weight=edges["weight"] / 100_000), nodes.assign(f0=nodes["f0"] * 1000 + 50)),
        (shuffled(edges).rename(columns={"source": "target", "target": "source"}), nodes),
    ):
        assert scores(*same, method, task)[metric] == pytest.approx(plain, abs=1.5)
    assert scores(edges, shuffled(nodes), method, task)[metric] == pytest.approx(plain, abs=6)


@pytest.mark.parametrize("split", [True, False])
def test_no_stored_prediction_has_seen_its_label(train, tmp_path, split):
    nodes = noise(columns=150).assign(label=np.random.default_rng(3).integers(2, size=N))
    random_edges().to_csv(tmp_path / "edges.csv", index=False)
    (own_split(nodes) if split else nodes).to_csv(tmp_path / "nodes.csv", index=False)
    files = [f"dataset.path={tmp_path}/edges.csv", f"dataset.nodes={tmp_path}/nodes.csv"]
    train("dataset=file", *files, "method=auto", "framework.width=64", "probe.weight_decays=[0]", tiny=False)
    table = pd.read_csv(train.folder() / "predictions.csv")
    tested = table[table["split"] == "test"]
    accuracy = 100 * (tested["predicted"] == tested["label"]).mean()
    assert accuracy == pytest.approx(train.results()[0]["metrics"]["test_accuracy"]) and accuracy < 60
    assert "held_out" not in table and (split or len(tested) == N)
    again = gasser.load(train.folder()).predict(gasser.read(random_edges(), nodes=shuffled(nodes)))
    again = again.astype({"id": int}).sort_values("id")
    np.testing.assert_allclose(again["probability_1"], table["probability_1"], atol=1e-3)


@pytest.mark.parametrize("split", [False, True])
def test_clusters_are_scored_on_most_nodes(split):
    nodes = noise().assign(label=np.arange(N) % 10)
    model = gasser.fit(
        gasser.read(random_edges(), nodes=own_split(nodes) if split else nodes), method="auto", task="cluster"
    )
    assert model.metrics["test_nmi"] < 10


@pytest.mark.parametrize("task", ["classify", "cluster"])
@pytest.mark.parametrize("prices", [np.arange(N) * 1.5, np.arange(N) % 60 * 50 + 100, np.arange(N) % 50 + 18])
def test_amounts_are_no_classes(task, prices):
    with pytest.raises(GasserError, match="task=regress"):
        scores(random_edges(), noise().assign(label=prices), task=task)


def test_codes_are_classes_once_the_key_says_so():
    nodes = noise().assign(label=np.arange(N) % 12 * 100)
    assert scores(random_edges(), nodes, "exact", categories=["label"])["test_accuracy"] < 15


CLASSES = np.arange(N) % 3


@pytest.mark.parametrize(
    ("label", "copies"),
    [
        (np.array(["cat", "dog", "fox"])[CLASSES], {"label": CLASSES}),
        (CLASSES, {"name": np.where(np.arange(N) < 40, "", np.array(["cat", "dog", "fox"])[CLASSES])}),
        (CLASSES, {"code": np.where(np.arange(N) == 5, 0, CLASSES)}),
        (np.arange(N) ** 2 / 7, {"thousands": (np.arange(N) ** 2 / 7000).round()}),
        (CLASSES, {"is_cat": CLASSES == 0, "is_dog": CLASSES == 1}),
        (np.arange(N) ** 2 / 7, {"log_price": np.log1p(np.arange(N) ** 2 / 7)}),
    ],
)
def test_a_column_that_repeats_the_label_stops_the_job(label, copies):
    nodes = noise().drop(columns="label").assign(truth=label, **copies)
    with pytest.raises(GasserError, match=rf"dataset.ignore=\[{','.join(copies)}\]"):
        gasser.read(random_edges(), nodes=nodes, label="truth")
    assert gasser.read(random_edges(), nodes=nodes, label="truth", ignore=list(copies)).num_features == 6
    assert gasser.read(random_edges(), nodes=nodes, label="truth", keep=list(copies)).num_features > 6


def test_a_row_number_does_not_tell_a_sorted_label():
    assert (
        scores(random_edges(), noise().assign(position=np.delete(np.arange(N + 1), 7)), "exact", train_share=0.4)[
            "test_accuracy"
        ]
        < 60
    )


def test_embeddings_are_matched_by_id():
    graph = gasser.read(random_edges(), nodes=shuffled(noise()))
    perfect = pd.DataFrame({"id": range(N), "z": noise()["label"]})
    assert gasser.evaluate(perfect, graph)["test_accuracy"] == 100
    assert gasser.evaluate(perfect.rename(columns={"id": "customer"}), graph)["test_accuracy"] == 100
    with pytest.raises(GasserError, match="column named id"):
        gasser.evaluate(perfect[["z"]], graph)


def data(**more):
    edges = torch.tensor(random_edges().to_numpy().T)
    return Data(torch.tensor(noise().iloc[:, :6].to_numpy()), edges, **{"y": torch.arange(N) % 2} | more)


@pytest.mark.parametrize("parts", [("train", "test"), ("test",), ("train",), ("train", "val")])
def test_a_users_split_is_completed_and_never_drawn_again(parts):
    nodes = torch.arange(N)
    masks = {"train": nodes < 200, "val": (nodes >= 200) & (nodes < 300), "test": nodes >= 300}
    graph = gasser.read(data(**{f"{part}_mask": masks[part] for part in parts}))
    (split,) = Synthetic().scored_splits(graph, 0).values()
    assert min(split.sizes.values()) >= 30
    if "test" in parts:
        assert torch.equal(split.test, nodes[300:])
    if "train" in parts:
        assert split.train.max() < 200 <= split.test.min()


def test_a_split_column_with_no_validation_is_scored():
    nodes = noise().assign(split=["train", "test"] * (N // 2))
    assert 36 < gasser.fit(gasser.read(random_edges(), nodes=nodes), framework=CcaExact()).metrics["test_accuracy"] < 64


def test_labels_are_never_dropped_in_silence():
    everyone = torch.ones(N, dtype=torch.bool)
    for given, cause in (
        (data(train_mask=everyone, val_mask=everyone, test_mask=everyone), "two of train, val and test"),
        (data(y=torch.arange(N - 1) % 2), "y has shape"),
    ):
        with pytest.raises(GasserError, match=cause):
            gasser.fit(given, framework=CcaExact())


def test_a_rare_class_changes_the_leading_metric_and_the_log_gives_its_share(caplog):
    caplog.set_level(logging.INFO)
    metrics = scores(random_edges(), noise().assign(label=(np.arange(N) % 25 == 0)), "exact", val_share=0.25)
    assert next(iter(metrics)) == "val_roc_auc"
    assert any("'false'" in message and "96.0%" in message for message in caplog.messages)


def test_links_on_a_few_edges_are_called_rough(caplog):
    scores(random_edges()[:40], None, "exact", "links")
    assert any(record.levelname == "WARNING" and "task.test_share" in record.getMessage() for record in caplog.records)


@pytest.mark.parametrize(("name", "folder"), [("chameleon", "chameleon"), ("actor", "Actor")])
def test_the_directed_benchmarks_count_as_directed(real_data, name, folder):
    assert build(Job.from_overrides([f"dataset={name}"]), "dataset").load(real_data(folder)).directed
