from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch.nn.functional import one_hot

import gasser
from gasser.cli import apply
from gasser.errors import GasserError
from gasser.evaluation.supervision import MultiLabelSupervision, RegressionSupervision, Supervision
from gasser.features.base import Inputs
from gasser.features.subtrees import SubtreeKernel
from gasser.frameworks import auto_sets
from gasser.heads.forest import Forest
from gasser.heads.solvers import fit_logistic
from gasser.tasks.classify import Classify
from gasser.view import View
from tests.helpers import generator, small_graph
from tests.sets.forms import FORMS, as_data, as_smiles, as_tables, chains, in_form, read

GRAPHS = chains()
QUICK = {"folds": 3, "splits": [0]}


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    kernel, forest, trees = auto_sets.CANDIDATES
    monkeypatch.setattr(auto_sets, "CANDIDATES", [kernel, replace(forest, head=Forest(trees=8)), trees])


def renumbered(graph, rng):
    shuffled = nx.Graph(**graph.graph)
    shuffled.add_nodes_from((node, graph.nodes[node]) for node in rng.permutation(list(graph)).tolist())
    shuffled.add_edges_from(pair[::-1] for pair in graph.edges)
    return shuffled


@pytest.mark.parametrize("form", FORMS)
def test_a_stored_model_gives_a_new_graph_one_embedding_in_any_order_and_company(form, tmp_path):
    fitted = gasser.fit(read(form, GRAPHS, tmp_path / "first", **QUICK), method="auto")
    assert fitted.metrics["val_accuracy"] > 90
    fitted.save(tmp_path / "model.safetensors")
    model = gasser.load(tmp_path / "model.safetensors")

    def given(graphs, name):
        return read(form, graphs, tmp_path) if form == "tables" else in_form(form, graphs, tmp_path / name)

    later = chains(8, seed=1)
    later[0].nodes[1]["element"] = "P"  # never seen
    later[2] = nx.Graph(later[2].subgraph([0]))
    later[4] = nx.create_empty_copy(later[4])
    together = model.embed(given(later, "together"))
    assert torch.equal(together, fitted.embed(given(later, "together"))) and len(together) == 8
    rng = np.random.default_rng(0)
    for places in ([5, 0], [4, 2, 1]):
        apart = model.embed(given([renumbered(later[place], rng) for place in places], "apart"))
        torch.testing.assert_close(apart, together[places])
    assert model.predict(given(later, "together"))["predicted"].tolist()[1::2] == ["1"] * 4


@pytest.mark.parametrize("form", FORMS)
def test_labels_without_signal_score_chance(form, tmp_path):
    graphs = read(form, chains(240, signal=False), tmp_path, folds=3)
    assert abs(gasser.fit(graphs, method="auto").metrics["test_roc_auc"] - 50) < 12


def test_one_graph_is_a_set_of_one_and_a_copy_of_a_trained_one_is_scored_apart():
    graphs = list(map(as_data, GRAPHS))
    model = gasser.fit(gasser.read(graphs, **QUICK), method="auto")
    torch.testing.assert_close(model.embed(graphs[3]), model.embed(graphs)[3:4])
    ring = nx.cycle_graph(12)
    nx.set_node_attributes(ring, "C", "element")
    ring.graph["label"] = 1
    scores = model.score([as_data(ring), *graphs])
    assert scores["new"]["nodes"] + scores["seen"]["nodes"] == 61 and scores["seen"]["nodes"] >= 40
    assert model.score([as_data(ring)]).keys() == {"new"}
    trained = model.score(graphs)["seen"]["nodes"]
    assert model.score(graphs * 2)["seen"]["nodes"] == 2 * trained
    assert model.similar([*graphs, graphs[7]], 7, k=1)["id"].tolist() == ["60"]
    assert gasser.evaluate(model.embed(graphs), graphs)["val_accuracy"] > 90
    with pytest.raises(GasserError, match="set of graphs"):
        model.embed(small_graph())
    with pytest.raises(GasserError, match="set of graphs"):
        gasser.fit(small_graph(), method="exact").embed(graphs)


def test_classes_that_pyg_numbers_afresh_are_not_scored_as_others(tmp_path):
    from_one = [nx.Graph(graph, label=graph.graph["label"] + 1) for graph in GRAPHS]
    model = gasser.fit(read("tu", from_one, tmp_path, **QUICK), method="propagated")
    assert model.score(list(map(as_data, from_one)))
    with pytest.raises(GasserError, match="no labels"):
        model.score(list(map(as_data, GRAPHS)))


def test_renumbered_classes_are_neither_scored_nor_explained_if_the_last_class_is_absent(tmp_path):
    from_one = [nx.Graph(graph, label=1 + index % 3) for index, graph in enumerate(GRAPHS)]
    model = gasser.fit(read("tu", from_one, tmp_path, **QUICK), method="propagated")
    assert len(model.explain(list(map(as_data, from_one))))
    for use in (model.score, model.explain):
        with pytest.raises(GasserError, match="no labels"):
            use(list(map(as_data, GRAPHS)))


def test_embeddings_are_never_shifted_by_a_smiles_that_does_not_parse(tmp_path):
    table = in_form("smiles", GRAPHS, tmp_path).rename(columns={"smiles": "structure"}).reset_index(names="number")
    model = gasser.fit(gasser.read(table, smiles="structure", id="number", scaffolds=False, **QUICK), method="auto")
    later = ["CCCN", "C1CC", "", "C1CCN1"]
    assert model.predict(later)[["id", "predicted"]].to_numpy().tolist() == [["CCCN", "0"], ["C1CCN1", "1"]]
    with pytest.raises(GasserError, match="SMILES"):
        model.embed(later)


def test_regression_clustering_and_several_labels_with_gaps():
    table = pd.DataFrame({"smiles": map(as_smiles, GRAPHS), "atoms": [len(graph) + 0.5 for graph in GRAPHS]})
    table["ring"] = [graph.graph["label"] if place % 3 else None for place, graph in enumerate(GRAPHS)]
    table["large"] = (table["atoms"] > 7).astype(float).where(table.index % 3 != 1)

    def fitted(label, task):
        graphs = gasser.read(table, smiles="smiles", label=label, scaffolds=False, **QUICK)
        return gasser.fit(graphs, method="auto", task=task).metrics

    assert fitted("atoms", "regress")["val_r2"] > 60
    assert fitted("ring", "cluster")["val_nmi"] > 50
    several = fitted(["ring", "large"], "classify")
    assert next(iter(several)) == "val_roc_auc" and several["val_roc_auc"] > 90
    assert fitted("ring", Classify(inductive=True))["val_accuracy"] > 80


def test_a_job_has_ten_folds_with_every_method_and_its_model_serves_new_files(train, tmp_path, pretend_gpu):
    for prefix, graphs in (("", GRAPHS), ("new_", chains(9, seed=1))):
        for name, table in zip(("edges", "nodes", "graphs"), as_tables(graphs), strict=True):
            table.to_csv(tmp_path / f"{prefix}{name}.csv", index=False)
    files = [
        f"dataset.path={tmp_path}/edges.csv",
        *(f"dataset.{key}={tmp_path}/{key}.csv" for key in ("nodes", "graphs")),
    ]
    job = ["dataset=file", *files, "dataset.graph=molecule", "method=auto"]
    train(*job, "device=cuda", tiny=False)
    assert [split["sizes"] for split in train.results()[0]["splits"]] == [{"train": 48, "val": 6, "test": 6}] * 10
    assert pd.read_csv(train.folder() / "predictions.csv")["fold"].value_counts().tolist() == [6] * 10

    new = [tmp_path / "new_edges.csv", tmp_path / "new_nodes.csv", "--set", f"graphs={tmp_path}/new_graphs.csv"]
    assert train.main(apply.main, train.folder(), *new, "--out", tmp_path / "new").code == 0
    predictions = pd.read_csv(tmp_path / "new" / "predictions.csv")
    assert predictions["id"].tolist() == [f"g{place}" for place in range(9)]
    assert predictions["predicted"].tolist() == [place % 2 for place in range(9)]
    for refused, fix in (
        ("task=links", "task="),
        ("attack=random", "attack=none"),
        ("analysis=statistics", "analysis"),
    ):
        error = train(*job, refused, tiny=False, ok=False).err
        assert "set of graphs" in error and fix in error


def test_the_kernel_is_the_share_of_subtrees_in_common():
    graphs = chains(20)
    bags = []
    for graph in graphs:
        hashes = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="element", iterations=2)
        bags.append(Counter([*dict(graph.nodes(data="element")).values(), *np.ravel([*hashes.values()])]))
    plain = torch.tensor([[(first & second).total() / (first | second).total() for first in bags] for second in bags])
    block = SubtreeKernel(depth=2)
    inputs = Inputs(lambda index: View(gasser.read(graphs)), {})
    block.fit(inputs)
    rows = block.transform(inputs)
    torch.testing.assert_close(rows @ rows.T, plain, atol=1e-4, rtol=0)


def test_the_forest_is_scikit_learns_and_skips_gaps():
    rows, later = torch.randn(2, 80, 9, generator=generator())
    examples, classes = torch.arange(80), (rows[:, 0] > 0).long()

    def scores(kind, labels, outputs):
        supervision, forest = kind(examples, labels, examples, labels, outputs), Forest(trees=10)
        forest.fit(rows, supervision)
        return forest.scores(later), supervision

    ours, numbers = scores(RegressionSupervision, rows[:, :2].square(), 2)
    plain = ExtraTreesRegressor(10, max_features="sqrt", random_state=0).fit(rows, numbers.train_targets)
    np.testing.assert_allclose(ours, plain.predict(later), atol=1e-5)
    votes = scores(Supervision, classes, 2)[0].exp() - 0.01
    np.testing.assert_allclose(votes, plain.fit(rows, one_hot(classes)).predict(later), atol=1e-5)
    only_ones = one_hot(classes).float().masked_fill(classes[:, None] == 0, torch.nan)
    assert scores(MultiLabelSupervision, only_ones, 2)[0][:, 1].sigmoid().min() > 0.98


def test_a_gap_in_a_rare_label_is_not_filled_with_an_even_chance():
    rows = torch.randn(1, 60, 100, generator=generator())
    labels = (torch.arange(60) % 10 == 0).float()[:, None]
    labels[41:] = torch.nan
    weights, biases = fit_logistic(rows, labels, 1, torch.tensor([1e-9]), 100)
    assert (rows[0, 41:] @ weights[0, 0, 0] + biases[0, 0]).sigmoid().mean() < 0.25
