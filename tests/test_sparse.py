from unittest.mock import patch

import torch
from hypothesis import given
from hypothesis import strategies as st

from gasser.support.sparse import SparseMatrix, fastest_form
from tests.helpers import assert_same_with_gradients, generator


@st.composite
def matrices(draw):
    shape, rng = (draw(st.integers(1, 12)), draw(st.integers(1, 12))), generator(draw(st.integers(0, 999)))
    return torch.randn(shape, generator=rng) * (torch.rand(shape, generator=rng) < draw(st.floats(0, 1)))


@given(matrices(), st.sampled_from([-1, 1 << 16]))
def test_the_product_is_the_dense_one(dense, scattered):
    other = torch.randn(dense.shape[1], 3, generator=generator(), requires_grad=True)
    with patch("gasser.support.sparse._SCATTERED_VALUES", scattered):
        assert_same_with_gradients(SparseMatrix.from_dense(dense) @ other, dense @ other, [other])


def test_a_product_in_strips_has_the_same_bits(monkeypatch):
    matrix = SparseMatrix.from_dense(torch.randn(30, 25, generator=generator()))
    other = torch.randn(25, 150, generator=generator(1), requires_grad=True)
    whole = matrix @ other
    monkeypatch.setattr("gasser.support.sparse._CACHED_VALUES", 2000)
    with patch.object(SparseMatrix, "_multiply", autospec=True, side_effect=SparseMatrix._multiply) as times:
        assert torch.equal(matrix @ other, whole) and times.call_count == 3
    assert_same_with_gradients(matrix @ other, matrix.to_dense() @ other, [other], atol=1e-4, rtol=1e-4)


@given(matrices())
def test_rows_sums_and_scaling_are_the_dense_ones(dense):
    sparse, rows = SparseMatrix.from_dense(dense), torch.tensor([len(dense) - 1, 0, 0])
    left, right = torch.arange(1.0, len(dense) + 1), torch.arange(1.0, dense.shape[1] + 1)
    assert torch.equal(sparse[rows].to_dense(), dense[rows]) and torch.equal(sparse.T.to_dense(), dense.T)
    torch.testing.assert_close(sparse.row_sums(), dense.sum(1))
    torch.testing.assert_close(sparse.scaled(left, right).to_dense(), left[:, None] * dense * right)


@given(matrices())
def test_dots_are_entries_of_the_whole_product(dense):
    layout = SparseMatrix.from_dense(dense).layout
    left, right = (torch.randn(size, 4, generator=generator(size)) for size in dense.shape)
    torch.testing.assert_close(layout.sampled_product(left, right), (left @ right.T)[layout.rows, layout.columns])


def test_only_sparse_features_become_csr():
    assert isinstance(fastest_form(torch.eye(10)), SparseMatrix)
    assert isinstance(fastest_form(torch.ones(10, 10)), torch.Tensor)
