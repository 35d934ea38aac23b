"""A head, or a block for `auto`, takes one module and one entry in a YAML file or a list."""

import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import gasser
from gasser.features.base import Block
from gasser.features.candidates import Candidate
from gasser.frameworks import auto, auto_pairs, auto_sets
from gasser.frameworks.cca_exact import CcaExact
from gasser.heads.base import Head
from gasser.heads.linear import Linear
from gasser.tasks.links import Links
from gasser.view import View
from tests.helpers import ROOT, generator, small_graph

EXAMPLE = ROOT / "examples/own_head"


@pytest.fixture
def naive_bayes(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    yield __import__("naive_bayes").NaiveBayes
    del sys.modules["naive_bayes"]


def test_a_head_of_scikit_learns_trains_is_stored_and_predicts(train, naive_bayes):
    train("-cd", str(EXAMPLE), "probe=naive_bayes", "method=exact", "dataset.num_classes=3", "dataset.train_share=0.3")
    assert train.results()[0]["metrics"]["val_accuracy"] > 60
    model = gasser.load(train.folder())
    assert isinstance(model.predictor.scorer.head, naive_bayes)
    predicted, stored = (
        model.predict(View(small_graph()).to_data()),
        pd.read_parquet(train.folder() / "predictions.parquet"),
    )
    pd.testing.assert_frame_equal(predicted, stored[predicted.columns])


class InNumpy(Head):
    def __init__(self):
        self.weight = np.zeros((8, 3))

    def fit(self, rows, supervision):
        self.weight = np.linalg.lstsq(rows, np.eye(3)[supervision.train_targets])[0]

    def scores(self, rows):
        return rows @ rows.new_tensor(self.weight)


class OneColumn(InNumpy):
    def scores(self, rows):
        return super().scores(rows)[:, :1]


def test_a_head_that_could_not_be_loaded_whole_is_scored_but_not_stored(tmp_path):
    model = gasser.fit(small_graph(), framework=CcaExact(width=8), probe=InNumpy())
    assert model.metrics["val_accuracy"] > 100 / 3
    with pytest.raises(gasser.GasserError, match="tensors"):
        model.save(tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_head_must_score_every_class():
    with pytest.raises(gasser.GasserError, match="3 columns"):
        gasser.fit(small_graph(), framework=CcaExact(width=8), probe=OneColumn())


class Vector(Head):
    def fit(self, rows, supervision):
        pass

    def scores(self, rows):
        return rows[:, 0]


def test_a_head_must_score_one_target_as_a_column():
    with pytest.raises(gasser.GasserError, match="a matrix with 1 column:"):
        gasser.fit(small_graph(), framework=CcaExact(width=8), task="regress", probe=Vector())


def test_the_manuals_head_refuses_regression(naive_bayes):
    with pytest.raises(gasser.GasserError, match="predicts one class"):
        gasser.fit(small_graph(), framework=CcaExact(width=8), task="regress", probe=naive_bayes())


def test_any_head_ranks_links_as_it_scores_pairs(naive_bayes):
    rows = torch.randn(9, 4, generator=generator())
    linear = Linear.of(torch.randn(2, 4, generator=generator(1)), torch.tensor([0.5, -1]))
    torch.testing.assert_close(linear.pair_margins(rows[:3], rows), Head.pair_margins(linear, rows[:3], rows))
    graph = small_graph(num_nodes=400, homophily=1)
    model = gasser.fit(graph, framework=CcaExact(width=8), task=Links(), probe=naive_bayes())
    assert model.metrics["val_roc_auc"] > 65


class Triangles(Block):
    def fit(self, inputs):
        self.mean = self.counts(inputs).mean()

    def transform(self, inputs):
        return self.counts(inputs) - self.mean

    def counts(self, inputs):
        adjacency = inputs.view.matrix(self_loops=False).to_dense()
        return (adjacency @ adjacency * adjacency).sum(1, keepdim=True).sign()


@pytest.mark.parametrize("own_head", [False, True])
def test_a_new_block_is_chosen_stored_and_loaded(tmp_path, monkeypatch, naive_bayes, own_head):
    candidate = Candidate(
        "triangles", "whether a node is in a triangle", {"triangles": 1}, head=naive_bayes() if own_head else None
    )
    monkeypatch.setitem(auto.BLOCKS, "triangles", Triangles())
    monkeypatch.setattr(auto, "CANDIDATES", [*auto.CANDIDATES, candidate])
    data = View(small_graph(num_nodes=300, degree=8)).to_data()
    adjacency = View(small_graph(num_nodes=300, degree=8)).matrix(self_loops=False).to_dense()
    data.y = (adjacency.matrix_power(3).diagonal() > 0).long()
    model = gasser.fit(data, framework=auto.Auto())
    leader = model.predictor.portable_blends[0].blend.members[0]
    assert leader.candidate.name == "triangles" and model.metrics["test_accuracy"] == 100
    assert isinstance(leader.scorer.head, naive_bayes if own_head else Linear)
    model.save(tmp_path / "model.safetensors")
    assert np.array_equal(gasser.load(tmp_path / "model.safetensors").predict(data)["predicted"].astype(int), data.y)
    monkeypatch.undo()
    with pytest.raises(gasser.GasserError, match=r"naive_bayes|triangles"):
        gasser.load(tmp_path / "model.safetensors")


class Hubs(Block):
    def __init__(self, finish):
        self.finish = finish

    def transform(self, inputs):
        return self.finish(inputs.view, (inputs.graph.degrees[:, None] > 4).float())


def with_hubs(monkeypatch, finish):
    monkeypatch.setitem(auto_sets.BLOCKS, "hubs", Hubs(finish))
    graphs = [nx.star_graph(size) for size in [3, 4, 5, 6] * 10]
    for graph in graphs:
        graph.graph["label"] = int(len(graph) > 5)
    return graphs


def test_a_new_block_serves_a_set_of_graphs(tmp_path, monkeypatch):
    graphs = with_hubs(monkeypatch, lambda view, rows: view.readout(rows))
    monkeypatch.setattr(auto_sets, "CANDIDATES", [Candidate("kernel", "how many hubs a graph has", {"hubs": 1})])
    gasser.fit(graphs, method="auto").save(tmp_path / "model.safetensors")
    predicted = gasser.load(tmp_path / "model.safetensors").predict([nx.star_graph(7), nx.path_graph(9)])
    assert predicted["predicted"].tolist() == ["1", "0"]


@pytest.mark.parametrize("finish", [lambda view, rows: rows, lambda view, rows: view.readout(rows).log()])
def test_a_block_must_give_a_finite_row_for_each_example(monkeypatch, finish):
    with pytest.raises(gasser.GasserError, match=r"'hubs'.*each graph"):
        gasser.fit(with_hubs(monkeypatch, finish), method="auto")


class Parity(Block):
    def transform(self, inputs):
        return (torch.arange(inputs.graph.num_nodes)[:, None] % 2).float()


def random_edges(num_nodes, count):
    return torch.randint(num_nodes, (2, count), generator=generator())


def test_a_new_block_serves_links(tmp_path, monkeypatch):
    edges = random_edges(3000, 6000)
    # Edges join only nodes of equal parity, which a graph this sparse hardly shows.
    data = Data(edge_index=edges[:, edges[0] % 2 == edges[1] % 2], x=torch.randn(3000, 4, generator=generator(1)))
    without_block = gasser.fit(data, method="auto", task="links")
    monkeypatch.setitem(auto_pairs.BLOCKS, "parity", Parity())
    model = gasser.fit(data, method="auto", task="links")
    assert next(iter(model.predictor.importance)) == "parity"
    assert model.metrics["val_roc_auc"] > without_block.metrics["val_roc_auc"] + 5
    model.save(tmp_path / "model.safetensors")
    pd.testing.assert_frame_equal(gasser.load(tmp_path / "model.safetensors").predict(data), model.predict(data))


def test_a_new_block_sees_no_edge_that_is_to_be_predicted(monkeypatch):
    monkeypatch.setitem(auto_pairs.BLOCKS, "triangles", Triangles())
    data = Data(edge_index=random_edges(600, 4000), x=torch.randn(600, 4, generator=generator(1)))
    assert abs(gasser.fit(data, method="auto", task="links").metrics["test_roc_auc"] - 50) < 6


class InPython(Triangles):
    mean = 0.0

    def fit(self, inputs):
        self.mean = self.counts(inputs).mean().item()


def test_a_block_must_learn_tensors(monkeypatch):
    monkeypatch.setitem(auto.BLOCKS, "triangles", InPython())
    with pytest.raises(gasser.GasserError, match=r"InPython.*mean"):
        gasser.fit(small_graph(), method="auto")
