from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch

from gasser.augmentations import gasser as gasser_module
from gasser.augmentations.gasser import perturb, reconstruct
from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.spectrum import each_graph
from gasser.spectrum.each_graph import ScaledBand
from gasser.support.sampling import is_topk_in_group
from tests.helpers import dense_adjacency, generator, normalised
from tests.whole_graphs.helpers import AUGMENTATIONS, AWKWARD, RANDOM, augmentation, set_of, small_set

SET = small_set()
GRAPH_OF = SET.members.graph_of
EDGES = GRAPH_OF[SET.edges[0]].bincount(minlength=SET.num_examples)


def prepared(name, graph=SET, cache=None, **settings):
    made = augmentation(name, **settings)
    made.prepare(graph.without_labels(), cache or Cache())
    return made


def changes(graph=SET, **settings):
    """Each graph's A and Ã - A."""
    changed, vectors = prepared("gasser", graph, **settings).draw_change(generator())
    adjacency = normalised(dense_adjacency(graph))
    for nodes in torch.arange(graph.num_nodes).split(graph.members.sizes.tolist()):
        yield adjacency[nodes][:, nodes], (changed[nodes] @ vectors[nodes].T).double()


def test_the_largest_in_each_group_are_those_of_topk():
    sizes, counts = torch.tensor([5, 0, 1, 9, 3]), torch.tensor([2, 1, 0, 4, 7])
    scores = torch.randn(18, generator=generator())
    chosen = is_topk_in_group(scores, torch.repeat_interleave(sizes), counts)
    for own, picked, count in zip(scores.split(sizes.tolist()), chosen.split(sizes.tolist()), counts, strict=True):
        assert sorted(own[picked]) == sorted(own.topk(min(count, len(own))).values)


@pytest.mark.parametrize("graph", [SET, set_of([nx.empty_graph(3)] * 4)], ids=["mixed", "edgeless"])
@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_no_view_joins_two_graphs(name, graph):
    settings = {"gasser": {"add": 0.5}, "random": {"add": 0.5}, "span": {"steps": 3}}.get(name, {})
    views = prepared(name, graph, **settings)
    for index in (0, 1):
        view = views.view(index, generator())
        assert torch.equal(*graph.members.graph_of[view.edges]) and view.weights.isfinite().all()


@pytest.mark.parametrize("name", ["gasser", "random"])
def test_each_graph_loses_and_gains_its_own_share_of_edges(name):
    view = prepared(name, drop=0.3, add=0.2).view(0, generator())
    owners, m = GRAPH_OF[view.edges[0]], SET.num_edges
    dropped = owners[:m][view.weights[:m] == 0].bincount(minlength=len(EDGES))
    assert torch.equal(dropped, EDGES * 3 // 10)

    new = view.weights[m:] > 0
    added = owners[m:][new].bincount(minlength=len(EDGES))
    room = (EDGES // 5).minimum(SET.members.sizes * (SET.members.sizes - 1) // 2 - EDGES)
    assert (added <= room).all() and added.sum() > 0.7 * room.sum()
    assert name == "gasser" or torch.equal(added, room)
    assert not dense_adjacency(SET)[tuple(view.edges[:, m:][:, new])].any()


def test_each_graphs_change_is_equation_3_on_its_own_spectrum(monkeypatch):
    mixing = perturb(5, 0.7, generator())
    monkeypatch.setattr(gasser_module, "perturb", lambda size, pivot, generator, stack: mixing.expand(*stack, 5, 5))
    graphs = [nx.gnm_random_graph(size, 3 * size, size) for size in (14, 20, 20, 25)]
    rotation = torch.linalg.qr(mixing.T).Q
    for adjacency, change in changes(set_of(graphs), size=5, skip=2, share=1):
        values, vectors = (part.flip(-1)[..., 3:8] for part in torch.linalg.eigh(adjacency))
        plain = (rotation * values) @ rotation.T - values.diag()
        # The eigenvectors' signs are drawn, and with them those of the entries.
        in_band = vectors.T @ change @ vectors
        torch.testing.assert_close(in_band.abs(), plain.abs(), atol=1e-5, rtol=0)
        torch.testing.assert_close(vectors @ in_band @ vectors.T, change, atol=1e-5, rtol=0)


@pytest.mark.parametrize("band", ["low", "middle", "high", "uniform"])
@pytest.mark.parametrize("pivot", [0.5, 0.7])
def test_every_graph_keeps_its_eigenvalues_and_the_eigenvectors_of_its_components(band, pivot):
    for adjacency, change in changes(band=band, pivot=pivot):
        values, vectors = torch.linalg.eigh(adjacency)
        torch.testing.assert_close(torch.linalg.eigvalsh(adjacency + change), values, atol=1e-5, rtol=0)
        assert (change @ vectors[:, values > 1 - 1e-9]).abs().sum() < 1e-5
        assert not change[adjacency.sum(1) == 0].any()


def test_a_graph_with_no_band_to_mix_is_unchanged_counted_and_loses_edges_at_random():
    graph = set_of(AWKWARD)
    assert [bool(change.any()) for _, change in changes(graph)] == [False] * 3 + [True] + [False] * 2 + [True] * 2
    assert prepared("gasser", graph).report()["unperturbed_graphs"] == 5
    cliques = prepared("gasser", set_of([nx.complete_graph(5)] * 400), drop=0.3)
    kept = cliques.view(0, generator()).weights.view(400, 10)
    assert set(kept.unique().tolist()) == {0, 1} and (kept.mean(0) - 0.7).abs().max() < 0.08


def test_gasser_drops_each_graphs_edges_of_largest_relative_change():
    graph = set_of(RANDOM)
    weights = prepared("gasser", graph, drop=0.2, mask=0).view(0, generator()).weights.view(-1, 30)
    for kept, (adjacency, change) in zip(weights, changes(graph), strict=True):
        scores = (change / adjacency).abs()[adjacency.triu() > 0]
        assert scores[kept == 0].min() >= scores[kept > 0].max() - 1e-3 * scores.mean()


def test_the_band_scales_with_the_spectrum():
    band = ScaledBand("low", 64, 16, 0.25, True)
    indexes = [band.indexes_in(total).tolist() for total in (1, 2, 32, 5000)]
    assert indexes == [[], [0, 1], list(range(2, 10)), list(range(16, 80))]


def test_a_band_that_cuts_a_repeated_eigenvalue_does_not_depend_on_the_solvers_basis(monkeypatch):
    graph = set_of([nx.cycle_graph(16), nx.petersen_graph(), nx.balanced_tree(3, 2)])
    before = [change for _, change in changes(graph, size=6, skip=1, share=0.7)]
    eigh = np.linalg.eigh

    def from_the_last_node(blocks):
        values, vectors = eigh(blocks[:, ::-1, ::-1])
        return values, -vectors[:, ::-1]

    monkeypatch.setattr(np.linalg, "eigh", from_the_last_node)
    after = [change for _, change in changes(graph, size=6, skip=1, share=0.7)]
    assert all(change.any() for change in before)
    torch.testing.assert_close(after, before, atol=1e-5, rtol=0)


def test_a_large_graphs_band_is_the_dense_one(monkeypatch):
    graph = set_of([nx.path_graph(5), nx.gnm_random_graph(150, 450, 0)])
    band = ScaledBand("low", 8, 2, 0.25, True)
    dense = each_graph._solve(graph, graph.members, band).tensors
    monkeypatch.setattr(each_graph, "_MAX_DENSE_NODES_LOW_OR_HIGH", 100)
    iterated = each_graph._solve(graph, graph.members, band).tensors
    torch.testing.assert_close(iterated["values"], dense["values"], atol=1e-5, rtol=0)
    torch.testing.assert_close(iterated["vectors"].abs(), dense["vectors"].abs(), atol=1e-3, rtol=0)


def test_the_spectra_are_solved_once(tmp_path, monkeypatch):
    first = prepared("gasser", cache=Cache(tmp_path)).view(0, generator())
    monkeypatch.setattr(each_graph, "_solve", None)
    assert torch.equal(prepared("gasser", cache=Cache(tmp_path)).view(0, generator()).weights, first.weights)


def test_a_singular_mixture_gives_an_orthogonal_one():
    values = torch.tensor([0.8, 0.2])
    change = reconstruct(values, perturb(2, 0.5, generator()), "exact")
    torch.testing.assert_close(change.float(), torch.tensor([[-0.3, 0.3], [0.3, 0.3]]))


def test_listed_eigenpairs_are_refused():
    with pytest.raises(GasserError, match=r"augmentation\.band"):
        prepared("gasser", band=[0, 1])


@pytest.mark.parametrize("name", ["nodes", "subgraph"])
@pytest.mark.parametrize("drop", [0.3, 1.0])
def test_each_graph_loses_its_share_of_nodes_with_their_edges_but_never_all(name, drop):
    view, sizes = prepared(name, drop=drop).view(0, generator()), SET.members.sizes
    assert torch.equal(GRAPH_OF[view.kept_nodes].bincount(), (sizes - sizes * round(10 * drop) // 10).clamp_min(1))
    assert torch.equal(view.weights > 0, view.kept_nodes[SET.edges].all(0))


def test_subgraphs_are_as_likely_as_when_one_neighbour_is_added_at_a_time():
    shape = nx.lollipop_graph(3, 3)
    chances = Counter({frozenset([node]): 1 / 6 for node in shape})
    for _ in range(2):
        pieces, chances = chances, Counter()
        for piece, chance in pieces.items():
            neighbours = nx.node_boundary(shape, piece)
            for node in neighbours:
                chances[piece | {node}] += chance / len(neighbours)

    kept = prepared("subgraph", set_of([shape] * 3000), drop=0.5).view(0, generator()).kept_nodes.view(-1, 6)
    drawn = Counter(frozenset(np.flatnonzero(row)) for row in kept.numpy())
    assert {piece: count / 3000 for piece, count in drawn.items()} == pytest.approx(dict(chances), abs=0.025)


def test_a_sets_diffusion_is_each_graphs_own():
    diffused = prepared("diffusion").view(1, generator()).matrix(self_loops=True).to_dense().double()
    identity = torch.eye(SET.num_nodes).double()
    plain = 0.2 * torch.linalg.inv(identity - 0.8 * normalised(dense_adjacency(SET) + identity))
    torch.testing.assert_close(diffused, plain, atol=1e-4, rtol=0)
