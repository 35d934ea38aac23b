import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gasser.cache import Cache
from gasser.errors import GasserError
from gasser.spectrum import solver
from gasser.spectrum.bands import FlatBandError, choose_band
from gasser.spectrum.interior import interior_eigenpairs
from gasser.spectrum.operator import Operator
from gasser.spectrum.solver import Spectrum
from gasser.spectrum.subspace import end_eigenpairs
from tests.helpers import dense_adjacency, generator, graph_of, normalised, prepared, small_graph


def many_components():
    triangles = [(3 * k + a, 3 * k + b) for k in range(30) for a, b in ((0, 1), (1, 2), (0, 2))]
    paths = [(90 + 5 * k + step, 91 + 5 * k + step) for k in range(40) for step in range(4)]
    return graph_of(triangles + paths, nodes=295)


GRAPHS = {
    "star": lambda: graph_of([(0, leaf) for leaf in range(1, 200)]),
    "bipartite": lambda: graph_of(np.random.default_rng(0).integers(100, size=(300, 2)) + np.array([0, 100])),
    "many components": many_components,
    "cycle": lambda: graph_of([(node, (node + 1) % 300) for node in range(300)]),
    "random": lambda: small_graph(num_nodes=400, degree=3),
}


def plain(graph, skip_trivial):
    matrix = normalised(dense_adjacency(graph))
    active = matrix.any(1)
    matrix = matrix[active][:, active]
    values = torch.linalg.eigvalsh(matrix).flip(0)
    return matrix, values[values < 1 - 1e-9] if skip_trivial else values


def assert_eigenpairs(matrix, wanted, values, vectors):
    values, vectors = values.double(), vectors.double()
    torch.testing.assert_close(values, wanted, atol=2e-5, rtol=0)
    assert (matrix @ vectors - vectors * values).norm(dim=0).max() < 3e-5
    torch.testing.assert_close(vectors.T @ vectors, torch.eye(len(values)).double(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("skip_trivial", [True, False])
@pytest.mark.parametrize("top", [True, False])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_iterative_solver_agrees_with_eigh(name, top, skip_trivial):
    graph = GRAPHS[name]()
    matrix, wanted = plain(graph, skip_trivial)
    values, vectors = end_eigenpairs(Operator.of(graph), 45, top=top, skip_trivial=skip_trivial)
    wanted = wanted if top else wanted.flip(0)
    assert len(values) >= 45 and (len(values) == len(wanted) or abs(wanted[len(values)] - wanted[44]) > 1e-6)
    assert_eigenpairs(matrix, wanted[: len(values)], values, vectors)


@given(st.integers(60, 200), st.floats(1, 12), st.floats(0, 1), st.booleans())
def test_the_iterative_solver_agrees_on_random_graphs(nodes, degree, homophily, top):
    graph = small_graph(num_nodes=nodes, degree=degree, homophily=homophily)
    matrix, wanted = plain(graph, True)
    values, vectors = end_eigenpairs(Operator.of(graph), len(wanted) // 4, top=top, skip_trivial=True)
    assert_eigenpairs(matrix, (wanted if top else wanted.flip(0))[: len(values)], values, vectors)


@pytest.mark.parametrize("skip_trivial", [True, False])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_dense_solver_agrees_with_eigh(name, skip_trivial):
    graph = GRAPHS[name]()
    pairs, active = Spectrum(graph, skip_trivial=skip_trivial).solve_all(), graph.degrees > 0
    assert_eigenpairs(*plain(graph, skip_trivial), pairs.values, pairs.vectors[:, active].T)
    assert not pairs.vectors[:, ~active].any()


@pytest.mark.parametrize("band", ["low", "high"])
@pytest.mark.parametrize("name", ["many components", "random"])
def test_two_different_solvers_give_the_same_views(monkeypatch, name, band):
    def dropped():
        augmentation = prepared("gasser", GRAPHS[name](), band=band, size=45, skip=5)
        return augmentation.view(0, generator()).weights == 0

    dense = dropped()
    monkeypatch.setattr(solver, "MAX_NODES_ALWAYS_DENSE", 0)
    assert (dense & dropped()).sum() >= 0.98 * dense.sum()


def test_interior_pairs_are_orthonormal_and_lie_where_asked():
    graph, quantiles = small_graph(num_nodes=1500, degree=10), np.linspace(0.05, 0.95, 30)
    matrix, exact = plain(graph, True)
    values, vectors = interior_eigenpairs(Operator.of(graph), quantiles, skip_trivial=True)
    assert (values - exact[(quantiles * len(exact)).astype(int)]).abs().max() < 0.03
    assert (matrix.float() @ vectors - vectors * values).norm(dim=0).max() < 0.04
    torch.testing.assert_close(vectors.T @ vectors, torch.eye(30), atol=1e-4, rtol=0)


def test_the_cache_goes_by_content_and_settings_and_survives_damage(tmp_path):
    cache, graph = Cache(tmp_path), small_graph()
    first = Spectrum(graph, cache).solve_all()
    Spectrum(small_graph(signal=0.9), cache).solve_all()  # other features, the same edges
    (entry,) = tmp_path.glob("*.safetensors")
    entry.write_bytes(entry.read_bytes()[:100])
    assert torch.equal(Spectrum(graph, cache).solve_all().vectors, first.vectors)
    Spectrum(graph, cache, skip_trivial=False).solve_all()
    Spectrum(small_graph(seed=1), cache).solve_all()
    assert len(list(tmp_path.glob("*.safetensors"))) == 3


@pytest.mark.parametrize(("band", "first"), [("low", 5), ("middle", 54), ("high", 109), (list(range(7, 17)), 7)])
def test_each_band_lies_where_it_says(band, first):
    spectrum = Spectrum(small_graph(degree=12))
    assert torch.equal(choose_band(spectrum, band, 10, 5).pool.values, spectrum.solve_all().values[first : first + 10])


def test_the_uniform_band_is_drawn_anew_from_the_whole_spectrum():
    band, rng = choose_band(Spectrum(small_graph(degree=12)), "uniform", 10, None), generator()
    draws = [band.draw(rng)[0] for _ in range(100)]
    assert all((values.diff() < 0).all() for values in draws) and len(torch.cat(draws).unique()) == 119


def test_defaults_shrink_to_a_small_graph_and_given_values_do_not():
    spectrum = Spectrum(small_graph(degree=12))
    band = choose_band(spectrum, "low", None, None)
    assert band.skip + band.size == 119
    for band, size, skip in (("low", 200, None), ("low", 100, 20), ("high", 120, None), ([0, 119], None, None)):
        with pytest.raises(GasserError, match=r"augmentation\.(size|band)"):
            choose_band(spectrum, band, size, skip)


def test_a_band_of_equal_eigenvalues_names_one_that_works():
    spectrum = Spectrum(many_components())
    with pytest.raises(FlatBandError, match="band=uniform"):
        choose_band(spectrum, "low", 10, 0)
    assert not choose_band(spectrum, "uniform", 10, None).pool.all_equal
    with pytest.raises(GasserError, match="augmentation=random"):
        choose_band(Spectrum(graph_of(list(itertools.combinations(range(20), 2)))), "low", None, None)


def test_the_dense_solver_converges_on_hundreds_of_repeated_eigenvalues():
    legs = [edge for leg in range(700) for edge in ((0, 2 * leg + 1), (2 * leg + 1, 2 * leg + 2))]
    pairs = Spectrum(graph_of(legs)).solve_all()
    assert len(pairs.values) == 1400 and pairs.residual < 1e-5
