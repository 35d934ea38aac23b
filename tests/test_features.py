"""Features reach the model with what they tell."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gasser
from gasser.datasets.synthetic import Synthetic
from gasser.frameworks.supervised import EndToEnd
from gasser.support.scaling import Scaling
from gasser.support.sparse import SparseMatrix
from tests.helpers import generator, small_graph


def random_edges(n):
    return pd.DataFrame(np.random.default_rng(0).integers(n, size=(3 * n, 2)), columns=["source", "target"])


@pytest.mark.parametrize(("columns", "whole"), [(40, False), (60, False), (60, True), (500, False)])
def test_sparse_amounts_are_no_words(columns, whole):
    rng = np.random.default_rng(0)
    rows, filled = (300, 2) if columns < 100 else (1200, 12)
    chosen = rng.random((rows, columns)).argsort(1) < filled
    spending = chosen * rng.uniform(1, 500, (rows, columns)).round(0 if whole else 2)
    nodes = pd.DataFrame(spending).add_prefix("shop").assign(label=spending.sum(1))
    assert (
        gasser.fit(gasser.read(random_edges(rows), nodes=nodes), method="auto", task="regress").metrics["test_r2"] > 90
    )


def test_constant_columns_are_left_out():
    edges = pd.DataFrame(small_graph(homophily=1).edges.T.numpy(), columns=["source", "target"])
    bare = gasser.read(edges)
    assert gasser.read(edges, nodes=pd.DataFrame({"id": range(120), "a": 1, "b": 2.5})).fingerprint == bare.fingerprint
    ones = gasser.read({"edge_index": edges.to_numpy().T, "x": np.ones((120, 1))})
    assert ones.fingerprint == bare.fingerprint


@pytest.mark.parametrize("beside", [0, 3])
def test_text_keeps_its_rarer_words_and_stays_sparse(beside):
    rng, labels = np.random.default_rng(0), np.arange(600) % 4
    common = rng.integers(300, size=(600, 40))
    telling = 300 + 150 * labels[:, None] + rng.integers(150, size=(600, 6))
    texts = [" ".join(f"w{word}" for word in row) for row in np.hstack([common, telling])]
    nodes = pd.DataFrame(rng.normal(size=(600, beside))).add_prefix("noise").assign(abstract=texts, label=labels)
    graph = gasser.read(random_edges(600), nodes=nodes, train_share=0.6)
    assert isinstance(graph.features, SparseMatrix) and graph.num_features > 800
    assert gasser.fit(graph, method="auto").metrics["test_accuracy"] > 85


def test_a_gcn_learns_from_a_large_vocabulary_on_a_dense_graph():
    graph = Synthetic(num_nodes=2000, degree=40, homophily=0.25, num_classes=9, num_features=12_000, signal=0.3)
    model = gasser.fit(graph.read(None), framework=EndToEnd(epochs=150), device="cpu")
    assert model.metrics["val_accuracy"] > 30  # chance is 11


@given(st.integers(0, 1000), st.lists(st.integers(0, 19), max_size=8, unique=True))
def test_sparse_columns_are_standardised_as_dense_ones(seed, measures):
    dense = torch.randn(30, 20, generator=generator(seed)) * (torch.rand(30, 20, generator=generator(seed + 1)) < 0.2)
    sparse, plain = SparseMatrix.from_dense(dense), dense.clone()
    deviations, means = torch.std_mean(dense, 0, correction=0)
    plain[:, measures] = ((dense - means) / deviations).nan_to_num()[:, measures]
    scaled = Scaling.fit("auto", sparse, {"measures": measures})(sparse)
    torch.testing.assert_close(scaled.to_dense(), plain, atol=1e-4, rtol=1e-4)
