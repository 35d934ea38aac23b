import logging
from dataclasses import replace

import pytest
import torch
from torch_geometric.data import Data

from gasser import GASSER
from gasser.spectrum.smoothness import feature_smoothness
from tests.helpers import dense_adjacency, generator, graph_of, normalised, prepared, small_graph


@pytest.mark.parametrize("place", [-2, 60, 0])
def test_an_eigenvector_is_as_smooth_as_its_eigenvalue(place):
    ring = torch.arange(120)
    graph = graph_of(torch.stack([ring, ring.roll(1)], 1))
    values, vectors = torch.linalg.eigh(normalised(dense_adjacency(graph)))
    # The large constant keeps the rows' lengths equal, so that scaling them changes nothing.
    features = torch.stack([vectors[:, place].float(), torch.full((120,), 10.0)], 1)
    assert feature_smoothness(replace(graph, features=features)) == pytest.approx(float(values[place]), abs=1e-3)


def test_sparse_features_measure_as_dense_ones_do():
    graph = small_graph()
    dense = replace(graph, features=graph.features.to_dense())
    assert feature_smoothness(graph) == pytest.approx(feature_smoothness(dense), abs=1e-4)


@pytest.mark.parametrize(("homophily", "band"), [(0.95, "low"), (0.1, "uniform")])
def test_auto_follows_homophily_without_labels_and_says_why(homophily, band, caplog):
    graph = small_graph(num_nodes=400, homophily=homophily, signal=0.6, num_classes=6).without_labels()
    with caplog.at_level(logging.INFO, "gasser"):
        automatic = prepared("gasser", graph, band="auto")
    report = automatic.report()
    assert report["band"] == band
    assert band in caplog.text and f"{report['smoothness']:.3f}" in caplog.text
    fixed = prepared("gasser", graph, band=band)
    assert torch.equal(automatic.view(0, generator()).weights, fixed.view(0, generator()).weights)

    data = Data(graph.features.to_dense(), graph.edges)
    assert torch.equal(*(GASSER(each, seed=0)(data).edge_index for each in ("auto", band)))


def test_auto_leaves_a_low_band_that_is_flat():
    triangles = [(3 * each + a, 3 * each + b) for each in range(30) for a, b in ((0, 1), (1, 2), (0, 2))]
    features = torch.randn(47, 4, generator=generator())[[*torch.arange(90) // 3, *(30 + torch.arange(30) // 2)]]
    graph = graph_of([*triangles, *((90 + 2 * each, 91 + 2 * each) for each in range(15))], features=features)
    report = prepared("gasser", graph, band="auto", size=40, skip=0).report()
    assert report["smoothness"] > 0.9 and report["band"] == "uniform"


def test_constant_features_are_no_evidence():
    graph = small_graph()
    assert prepared("gasser", replace(graph, features=torch.ones(120, 3)), band="auto").report()["smoothness"] == 0
