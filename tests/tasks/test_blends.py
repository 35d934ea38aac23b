"""What `method=auto` does with labels: its blend, its stored model, its thresholds and its explanations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score

import gasser
from gasser.cli import apply
from gasser.frameworks.auto import Auto
from gasser.graph import UNLABELLED, Graph, Split
from gasser.heads.blend import blend_shares
from gasser.reports import main as report
from gasser.tasks.classify import Classify
from tests.helpers import augmentation, dataset, generator, run_job, small_graph

NODES = 600


def tables(seed, prefix="a", homophily=0.9):
    """The label is a node's community. `income` tells it a little, and `noise` not at all."""
    graph, rng = small_graph(num_nodes=NODES, num_classes=2, degree=8, homophily=homophily, seed=seed), rng_of(seed)
    ids, labels = np.array([f"{prefix}{node}" for node in range(NODES)]), graph.labels.numpy()
    edges = pd.DataFrame({"source": ids[graph.edges[0]], "target": ids[graph.edges[1]]})
    columns = {"income": np.exp(0.3 * labels + rng.normal(size=NODES)), "noise": rng.normal(size=NODES)}
    nodes = pd.DataFrame({"id": ids, **columns, "label": np.array(["no", "yes"])[labels]})
    return edges, nodes.assign(split=rng.choice(["train", "train", "val", "test"], NODES))


def rng_of(seed):
    return np.random.default_rng(seed)


def fitted(edges, nodes, **settings):
    return gasser.fit(gasser.read(edges, nodes=nodes), **{"method": "auto", "device": "cpu"} | settings)


@pytest.fixture(scope="module")
def model():
    return fitted(*tables(0))


def test_heads_whose_errors_differ_are_blended_and_noise_is_not():
    first, second, noise = torch.randn(3, 2000, generator=generator())
    shares = blend_shares({"first": first, "second": second, "noise": 5 * noise}, torch.square)
    assert shares == {"first": 0.5, "second": 0.5}
    assert blend_shares({"simple": first, "twin": first + 0.01 * noise}, torch.square) == {"simple": 1}


def test_identical_candidates_share_a_fit_and_keep_their_own_names():
    fit = run_job(Auto(), augmentation("none")).fits[0]
    candidate = fit.blend.members[0].candidate
    first, _ = fit.blender.fit_candidate(candidate, quick=True)
    twin, _ = fit.blender.fit_candidate(replace(candidate, name="twin"), quick=True)
    assert twin.scorer is first.scorer
    assert (first.candidate.name, twin.candidate.name) == (candidate.name, "twin")


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_labels_with_no_signal_score_chance(task):
    graph = small_graph(num_nodes=1500, degree=10)
    labels = torch.randint(2, (1500,), generator=generator(1))
    given = {"labels": labels} if task == "classify" else {"targets": torch.randn(1500, generator=generator(1))}
    split = Split(*torch.arange(1500).split([600, 300, 600]))
    graph = Graph.build(torch.randn(1500, 3, generator=generator(2)), graph.edges, splits=(split,), **given)
    metrics = gasser.fit(graph, method="auto", task=task, device="cpu").metrics
    assert abs(metrics["test_accuracy"] - 50) < 6 if task == "classify" else -5 < metrics["test_r2"] < 2


def test_test_labels_change_no_scored_prediction_and_no_label_changes_the_embeddings(model):
    edges, nodes = tables(0)
    flipped = nodes["label"].mask(nodes["split"] == "test", nodes["label"].map({"no": "yes", "yes": "no"}))
    lied = nodes.assign(label=flipped)
    other = fitted(edges, lied)
    graph = gasser.read(edges, nodes=nodes)
    assert other.predict(gasser.read(edges, nodes=lied)).equals(model.predict(graph))
    assert other.metrics["test_accuracy"] == pytest.approx(100 - model.metrics["test_accuracy"])
    assert torch.equal(fitted(edges, nodes.drop(columns=["label", "split"])).embed(graph), model.embed(graph))


def test_a_random_column_costs_nothing_on_a_graph_without_features():
    edges, nodes = tables(0)
    bare, noisy = (fitted(edges, nodes[["id", "label", "split", *more]]).metrics for more in ([], ["noise"]))
    assert noisy["val_accuracy"] > max(90, bare["val_accuracy"] - 2)


def test_the_own_graph_is_known_in_any_order_and_without_its_labels(model):
    edges, nodes = tables(0)
    wanted = model.predict(gasser.read(edges, nodes=nodes)).set_index("id")
    tested = nodes[nodes["split"] == "test"].set_index("id")["label"]
    assert 100 * (wanted["predicted"][tested.index] == tested).mean() == pytest.approx(model.metrics["test_accuracy"])
    shuffled = gasser.read(edges[::-1], nodes=nodes[::-1].drop(columns=["label", "split"]))
    assert model.predict(shuffled).set_index("id").loc[wanted.index].equals(wanted)
    richer = nodes.assign(income=nodes["income"].mask(nodes.index == 0, 50))
    assert not model.predict(gasser.read(edges, nodes=richer)).set_index("id").equals(wanted)


def test_labels_that_the_own_graph_has_gained_are_used():
    edges, nodes = tables(0)
    nodes = nodes.drop(columns="split")
    earlier, later = (nodes.assign(label=nodes["label"].where(nodes.index % 4 == part)) for part in (0, 1))
    later["label"] = later["label"].map({"no": "yes", "yes": "no"})
    model = fitted(edges, earlier.assign(split=np.where(nodes.index < 400, "train", "val")))
    first, second = (model.predict(gasser.read(edges, nodes=table))["predicted"] for table in (earlier, later))
    assert (first != second).mean() > 0.5


def test_labels_that_come_later_score_the_stored_predictions_and_changed_ones_are_used():
    edges, nodes = tables(0, homophily=0.8)
    nodes, early = nodes.drop(columns="split"), nodes.index < 300
    at_first = nodes.assign(label=nodes["label"].where(early), split=np.where(nodes.index < 200, "train", "val"))
    model = fitted(edges, at_first)

    def predicted(labels):
        return model.predict(gasser.read(edges, nodes=nodes.assign(label=labels)))

    stored = predicted(at_first["label"])
    assert predicted(nodes["label"]).equals(stored)
    flipped = predicted(at_first["label"].map({"no": "yes", "yes": "no"}))
    assert flipped[early].equals(stored[early])
    assert (flipped["predicted"] != stored["predicted"])[~early].mean() > 0.5


def test_a_later_graph_is_served_by_the_labels_known_by_then(model, tmp_path, caplog):
    caplog.set_level("INFO")
    edges, nodes = tables(1, prefix="b")
    truth, nodes = nodes["label"], nodes.drop(columns="split")
    unknown = nodes.index % 2 == 0
    model.save(tmp_path / "model.safetensors")
    loaded = gasser.load(tmp_path / "model.safetensors")

    def accuracy(later):
        graph = gasser.read(edges, nodes=later)
        table = loaded.predict(graph)
        assert table.equals(model.predict(graph))
        return (table.set_index("id")["predicted"][nodes["id"]].to_numpy() == truth)[unknown].mean()

    assert accuracy(nodes.assign(label=truth.mask(unknown))) > 0.9
    assert 0.55 < accuracy(nodes.drop(columns="label")) < 0.85
    assert f"against {model.metrics['val_accuracy']:.1f}" in caplog.text
    assert "The first split's validation accuracy was" in caplog.text
    # The labels that are scored are not among the inputs.
    assert loaded.score(gasser.read(edges, nodes=nodes))["new"]["accuracy"] < 85


@pytest.mark.parametrize("inductive", [False, True])
def test_a_blend_with_trees_labels_and_a_threshold_runs_on_a_gpu(pretend_gpu, inductive, tmp_path):
    edges, nodes = tables(0)
    model = fitted(edges, nodes, device="cuda", task=Classify(metric="macro_f1", refit=True, inductive=inductive))
    model.save(tmp_path / "model.safetensors")
    edges, nodes = tables(1, prefix="b")
    table = gasser.load(tmp_path / "model.safetensors", "cuda").predict(gasser.read(edges, nodes=nodes)).merge(nodes)
    table = table[table["split"] == "test"]
    assert (table["predicted"] == table["label"]).mean() > 0.9 and model.metrics["test_accuracy"] > 90


def test_a_model_without_features_is_applied_to_another_graph_and_reported(train, tmp_path):
    for name, (edges, nodes) in {"now": tables(0), "later": tables(1, prefix="b")}.items():
        edges.to_csv(tmp_path / f"{name}_edges.csv", index=False)
        told = nodes["label"].mask((nodes["split"] == "test") & (name == "later"))
        nodes.assign(label=told)[["id", "label", "split"]].to_csv(tmp_path / f"{name}.csv", index=False)
    files = [f"dataset.path={tmp_path / 'now_edges.csv'}", f"dataset.nodes={tmp_path / 'now.csv'}"]
    train("method=auto", "dataset=file", *files, tiny=False)
    later = tmp_path / "later_edges.csv", tmp_path / "later.csv", "--out", tmp_path / "out"
    assert train.main(apply.main, train.folder(), *later).code == 0
    predicted = pd.read_csv(tmp_path / "out/predictions.csv").merge(nodes[nodes["split"] == "test"], on="id")
    assert (predicted["predicted"] == predicted["label"]).mean() > 0.9
    assert not (tmp_path / "out/embeddings.npy").exists()

    assert train.main(report.main, train.output).code == 0
    (importance,) = train.output.glob("report/importance-*.csv")
    assert pd.read_csv(importance)["input"].tolist() == gasser.load(train.folder()).explain(later[0])["input"].tolist()
    assert "Not a linear evaluation" in (train.output / "report/report.md").read_text()


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_explain_finds_the_column_that_the_label_follows(method):
    edges, nodes = tables(0, homophily=0.5)
    nodes["label"] = np.where(nodes["income"] > 1, "yes", "no")
    nodes["income"] = np.log(nodes["income"]) + 0.3 * rng_of(5).normal(size=NODES)
    importance = fitted(edges, nodes, method=method).explain(gasser.read(edges, nodes=nodes))
    assert list(importance) == ["input", "importance"] and importance["importance"].is_monotonic_decreasing
    by_input = importance.set_index("input")["importance"]
    assert by_input["income"] > 0.1 > 3 * abs(by_input["noise"])


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_threshold_finds_a_rare_class_and_leaves_the_probabilities_alone(method, tmp_path):
    labels = (torch.rand(3000, generator=generator()) < 0.05).long()
    features = torch.randn(3000, 2, generator=generator(1)) + labels[:, None]
    split = Split(*torch.arange(3000).split(1000))
    graph = Graph.build(features, torch.tensor([[0], [1]]), labels=labels, splits=(split,))
    plain, tuned = (
        gasser.fit(graph, method=method, task=Classify(metric=metric), device="cpu")
        for metric in ("roc_auc", "average_precision")
    )
    assert tuned.metrics["test_macro_f1"] > plain.metrics["test_macro_f1"] + 3
    assert tuned.metrics["test_average_precision"] > 15
    tuned.save(tmp_path / "model.safetensors")
    later = replace(graph, features=features + 0.1, labels=torch.full_like(labels, UNLABELLED), splits=())
    for table in map(gasser.load(tmp_path / "model.safetensors").predict, (graph, later)):
        assert table["probability_1"].mean() == pytest.approx(0.05, abs=0.025)
        assert table.loc[table["predicted"] == "1", "probability_1"].min() < 0.4


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_the_threshold_follows_the_leading_metric_though_none_is_named(method):
    labels = torch.tensor([0.9, 0.05, 0.05]).multinomial(900, replacement=True, generator=generator())
    features = torch.randn(900, 3, generator=generator(1)) + torch.eye(3)[labels] * torch.tensor([0, 1, 1])
    graph = Graph.build(
        features, torch.tensor([[0], [1]]), labels=labels, splits=(Split(*torch.arange(900).split(300)),)
    )
    model, plain = (gasser.fit(graph, method=method, task=Classify(metric=metric)) for metric in (None, "accuracy"))
    assert model.metrics["val_macro_f1"] > plain.metrics["val_macro_f1"] + 3
    table = model.predict(replace(graph, features=features + 0.1, splits=()))
    assert table.loc[table["predicted"] != "0", "probability"].min() < 1 / 3


def test_a_few_gaps_give_every_seed_the_same_metric():
    targets = (torch.rand(120, 2, generator=generator()) < 0.5).float()
    targets[:3, 0] = torch.nan
    graph = replace(small_graph(), labels=None, targets=targets)
    splits = [Classify().hold_out(graph, dataset().scored_splits, seed)[1] for seed in range(8)]
    assert {bool(split.supervision.train_labels.isnan().any()) for (split,) in splits} == {False, True}
    assert {Classify().ranking_metric(held_out) for held_out in splits} == {"roc_auc"}


@pytest.mark.parametrize("names", [("fraud", "ok"), ("fraud", "normal"), ("0", "1"), ("True", "False")])
def test_average_precision_finds_the_rarer_class_whatever_its_name(names, tmp_path):
    edges, nodes = tables(0)
    is_rare = nodes["noise"] + rng_of(1).normal(size=NODES) > 1.8
    graph = gasser.read(edges, nodes=nodes.assign(label=np.where(is_rare, *names)))
    model = gasser.fit(graph, method="exact", task=Classify(metric="average_precision"), device="cpu")
    tested = nodes["split"] == "test"
    wanted = 100 * average_precision_score(is_rare[tested], model.predict(graph)[f"probability_{names[0]}"][tested])
    model.save(tmp_path / "model.safetensors")
    assert model.metrics["test_average_precision"] == pytest.approx(wanted)
    assert gasser.load(tmp_path / "model.safetensors").score(graph)["new"]["average_precision"] == pytest.approx(wanted)


def test_average_precision_needs_two_classes():
    with pytest.raises(gasser.GasserError, match="metric=average_precision"):
        gasser.fit(small_graph(), method="exact", task=Classify(metric="average_precision"))
