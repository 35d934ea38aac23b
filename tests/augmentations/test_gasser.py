import pytest
import torch

from gasser.augmentations import gasser
from gasser.augmentations.gasser import perturb, reconstruct
from gasser.spectrum.solver import Spectrum
from tests.helpers import dense_adjacency, generator, graph_of, normalised, prepared, small_graph

GRAPH = small_graph(num_nodes=80, degree=8)
A = normalised(dense_adjacency(GRAPH))
BAND = {"skip": 4, "size": 20}


def gram_schmidt(vectors):
    done = []
    for vector in vectors.T:
        for earlier in done:
            vector = vector - (vector @ earlier) * earlier
        done.append(vector / vector.norm())
    return torch.stack(done, 1)


def change(seed=0, **settings):
    changed, vectors = prepared("gasser", GRAPH, **BAND | settings).draw_change(generator(seed))
    return (changed @ vectors.T).double()


@pytest.mark.parametrize("pivot", [0.05, 0.7])
def test_the_sparse_reconstruction_is_the_dense_equation_3(pivot):
    rng = generator()
    mixing, signs = perturb(20, pivot, rng), torch.where(torch.rand(20, generator=rng) < 0.5, -1, 1)
    pairs = Spectrum(GRAPH, skip_trivial=False).solve_all()
    values, vectors = pairs.values.double(), pairs.vectors.T.double()
    vectors[:, 5:25] = gram_schmidt((vectors[:, 5:25] * signs) @ mixing.T)  # Eq. 2
    torch.testing.assert_close(A + change(pivot=pivot), (vectors * values) @ vectors.T, atol=1e-5, rtol=0)


def test_eigenpairs_outside_the_band_are_unchanged_and_those_inside_turn():
    values, vectors = (each.flip(-1) for each in torch.linalg.eigh(A))
    errors = ((A + change()) @ vectors - vectors * values).norm(dim=0)
    assert errors[:5].max() < 1e-5 and errors[25:].max() < 1e-5 and errors[5:25].min() > 1e-3


def test_the_mixing_weights_follow_equation_2():
    mixing = perturb(30, 0.7, generator())
    assert (mixing.diagonal() == 0.7).all() and (mixing > 0).all()
    torch.testing.assert_close(mixing.sum(1), torch.ones(30).double())


def test_the_diagonal_reconstruction_is_equation_5():
    values, mixing = torch.linspace(0.9, 0.2, 6).double(), perturb(6, 0.5, generator())
    printed = [sum(values[j] * mixing[j, i] ** 2 for j in range(6)) - values[i] for i in range(6)]
    torch.testing.assert_close(reconstruct(values, mixing, "diagonal"), torch.diag(torch.stack(printed)))


@pytest.mark.parametrize("weights", ["relative", "paper"])
def test_flips_and_weights_follow_section_4_3(weights):
    view = prepared("gasser", GRAPH, **BAND, drop=0.25, add=0.1, pool=100, weights=weights).view(0, generator())
    perturbed, m = A + change(), GRAPH.num_edges
    old, new = A[*GRAPH.edges], perturbed[*GRAPH.edges]
    dropped = view.weights[:m] == 0
    assert set(dropped.nonzero().flatten().tolist()) == set(((new - old).abs() / old).topk(m // 4).indices.tolist())

    degrees, added = GRAPH.degrees.double(), view.edges[:, m:]
    psi_minus = perturbed * (degrees[:, None] * degrees).sqrt()
    assert added.shape[1] == m // 10 and not A[*added].any()
    assert psi_minus[*added].min() > psi_minus[A == 0].quantile(0.95)
    if weights == "relative":
        wanted = torch.cat([(new / old).clamp(0, 1) * ~dropped, psi_minus[*added] / psi_minus[*added].max()])
    else:
        wanted = torch.cat([new * ~dropped, perturbed[*added]])
        wanted /= wanted.max()
    torch.testing.assert_close(view.weights.double(), wanted, atol=1e-4, rtol=0)


def test_ties_are_broken_at_random():
    lone_edges = [(80 + 2 * k, 81 + 2 * k) for k in range(400)]
    graph, rng = graph_of(GRAPH.edges.T.tolist() + lone_edges), generator()
    augmentation = prepared("gasser", graph, **BAND, drop=0.7)
    first, second = (augmentation.view(0, rng).weights[-400:] == 0 for _ in range(2))
    assert 0.3 < (first & second).sum() / first.sum() < 0.7


def test_scores_never_use_tf32(monkeypatch):
    asked = []
    monkeypatch.setattr(gasser, "tf32", lambda allowed: asked.append(allowed) or torch.no_grad())
    change()
    assert asked == [False]
