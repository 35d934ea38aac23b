"""The blocks that serve heads, each beside its plain formula."""

import networkx
import pytest
import torch
from torch.nn.functional import normalize, one_hot

from gasser.features import role
from gasser.features.base import Inputs, quantile_indices
from gasser.features.labels import Labels
from gasser.features.positional import SpectralEncoding
from gasser.features.table import NeighbourMaxMinSum, QuantileTransform
from gasser.graph import Graph
from gasser.view import View
from tests.helpers import dense_adjacency, generator, graph_of, small_graph


def inputs_of(graph, **blocks):
    inputs = Inputs(lambda index: View(graph), blocks)
    for block in blocks.values():
        block.fit(inputs)
    return inputs


def test_a_columns_skew_and_unit_do_not_matter():
    values = torch.randn(500, 1, generator=generator())
    graph = graph_of([[0, 1]], features=torch.cat([values, 1000 * (3 * values).exp(), (values > 1).float()], 1))
    columns = inputs_of(graph, quantiles=QuantileTransform()).columns("quantiles")
    assert torch.equal(columns[:, 0], columns[:, 1]) and len(columns[:, 2].unique()) == 2
    assert (columns[:, :1] - values).abs().mean() < 0.1
    assert not QuantileTransform().applies_to(small_graph())


def test_quantiles_stay_within_more_nodes_than_float32_can_count():
    size = 2**24 + 4
    ranks = quantile_indices(size, 8, torch.device("cpu"))
    assert (ranks[0], ranks[-1]) == (0, size - 1)


def test_the_spread_is_over_the_neighbours_alone():
    graph = graph_of([[0, 1], [0, 2]], features=torch.tensor([[9.0], [1.0], [2.0], [5.0]]))
    inputs = inputs_of(graph, quantiles=QuantileTransform(), max_min_sum=NeighbourMaxMinSum(source="quantiles"))
    hub, low, high, _ = inputs.columns("quantiles").flatten()
    wanted = [[high, low, (low + high).asinh()], [hub, hub, hub.asinh()], [hub, hub, hub.asinh()], [0, 0, 0]]
    torch.testing.assert_close(inputs.columns("max_min_sum"), torch.tensor(wanted))


@pytest.mark.parametrize("paths_at_once", [50, 1 << 24])
def test_the_role_has_networkxs_clustering_and_pagerank(monkeypatch, paths_at_once):
    monkeypatch.setattr(role, "_PATHS_AT_ONCE", paths_at_once)
    network = networkx.powerlaw_cluster_graph(80, 3, 0.5, seed=0)
    columns = inputs_of(graph_of(list(network.edges)), role=role.Role()).columns("role")
    clustering, ranks = (torch.tensor(list(of(network).values())) for of in (networkx.clustering, networkx.pagerank))
    torch.testing.assert_close(columns[:, 1] / 4, clustering)
    torch.testing.assert_close(columns[:, 2].exp() / 80, ranks, atol=1e-4, rtol=0)


def test_the_place_has_the_cosines_of_the_svd():
    graph = small_graph()
    adjacency = dense_adjacency(graph)
    scale = (adjacency.sum(1) + adjacency.sum(1).mean()).rsqrt()
    vectors, values, _ = torch.linalg.svd(adjacency * scale * scale[:, None])
    plain, ours = normalize(vectors * values).float(), inputs_of(graph, spectral=SpectralEncoding()).columns("spectral")
    torch.testing.assert_close(ours @ ours.T, plain @ plain.T, atol=0.05, rtol=0)


@pytest.mark.parametrize("numbers", [False, True])
def test_a_label_reaches_the_neighbours_and_never_its_own_node(numbers):
    graph = small_graph(degree=8)
    inputs = inputs_of(Graph.build(graph.features, graph.edges), labels=Labels())
    known = torch.randn(120, 1, generator=generator()) if numbers else one_hot(graph.labels).float()
    known[60:] = torch.nan
    before = inputs.with_labels(known).columns("labels")
    for node in range(0, 60, 7):
        changed = known.clone()
        changed[node] = known[node] + 5 if numbers else known[node].roll(1)
        after = inputs.with_labels(changed).columns("labels")
        assert torch.equal(before[node], after[node])
        assert (before - after)[dense_adjacency(graph)[node] > 0].abs().max() > 0.1
