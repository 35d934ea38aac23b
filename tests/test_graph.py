from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gasser.augmentations.centrality import pagerank
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.support.sampling import PairSpace, share_of
from gasser.support.scaling import Scaling
from gasser.support.sparse import fastest_form
from gasser.view import View
from tests.helpers import graph_of, small_graph


def test_repeats_reverses_and_loops_are_merged_and_directions_kept():
    graph = graph_of([(2, 0), (0, 1), (1, 0), (0, 1), (3, 3), (1, 2)], weights=torch.tensor([1, 2, 5, 3, 1, 0.0]))
    assert graph.edges.tolist() == [[0, 0], [1, 2]] and graph.weights.tolist() == [5, 1]
    assert graph.directions.tolist() == [[True, False], [True, True]]
    assert graph.degrees.tolist() == [6, 5, 1, 0]


def test_the_fingerprint_follows_the_content_alone():
    graph = small_graph()
    assert graph_of([(0, 1), (1, 2)]).fingerprint == graph_of([(1, 2), (0, 1), (0, 1)]).fingerprint
    assert graph_of([(0, 1), (1, 2)]).fingerprint != graph_of([(1, 0), (1, 2)]).fingerprint
    assert replace(graph, features=graph.features.to_dense()).fingerprint == graph.fingerprint
    for change in ({"labels": graph.labels.roll(1)}, {"weights": graph.weights * 2}):
        assert replace(graph, **change).fingerprint != graph.fingerprint


@pytest.mark.parametrize(
    ("features", "edges", "message"),
    [
        (torch.eye(2), [[0], [2]], "node 2"),
        (torch.eye(2) / 0, [[0], [1]], "NaN"),
        (torch.eye(2), [[0]], "edge_index"),
    ],
)
def test_a_malformed_graph_is_refused(features, edges, message):
    with pytest.raises(GasserError, match=message):
        Graph.build(features, torch.tensor(edges))


def test_a_view_of_the_wrong_size_is_refused():
    with pytest.raises(GasserError, match=r"weights.*\b2\b"):
        View(graph_of([(0, 1), (1, 2)]), torch.ones(4))


@given(st.integers(2, 9), st.integers(0, 999))
def test_a_pair_space_holds_exactly_its_pairs(n, seed):
    rng = np.random.default_rng(seed)
    labels, pairs = np.sort(rng.integers(3, size=n)), np.stack(np.triu_indices(n, 1))
    excluded = rng.random(pairs.shape[1]) < 0.3
    across = labels[pairs[0]] != labels[pairs[1]]
    for space, wanted in (
        (PairSpace.all_pairs(n, pairs[:, excluded]), ~excluded),
        (PairSpace.within_classes(labels), ~across),
        (PairSpace.across_classes(labels, pairs[::-1, excluded]), across & ~excluded),
    ):
        assert space.sample(space.size, rng).tolist() == pairs[:, wanted].tolist()


def test_a_share_is_not_lost_to_rounding():
    assert (share_of(0.29, 100), share_of(0.1, 5278)) == (29, 527)


def test_auto_scaling_tells_word_counts_from_measurements():
    words = fastest_form(torch.eye(60) * 3)
    with_prices = fastest_form(torch.cat([torch.eye(20), torch.eye(20), torch.arange(1e3, 21e3, 1e3)[:, None]], 1))
    torch.testing.assert_close(Scaling.fit("auto", words)(words).to_dense(), torch.eye(60))
    scaled = Scaling.fit("auto", with_prices)(with_prices)
    torch.testing.assert_close(scaled.std(0, correction=0), torch.ones(41))


@pytest.mark.parametrize("weight, unit", [(1e-44, 1000), (1e-36, 1000), (1e-40, 1)])
def test_a_tiny_weight_keeps_a_finite_logarithm_and_reciprocal(weight, unit):
    built = graph_of([(0, 1), (1, 2), (2, 3)], weights=torch.tensor([unit, unit, weight]))
    for graph in (built, built.scaled(Scaling(weight_unit=unit))):
        assert graph.degrees.log().isfinite().all() and pagerank(graph).isfinite().all()
