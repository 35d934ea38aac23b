"""The fast products against `@`. Every machine that can takes OpenBLAS's path here, at sizes that it would not."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gasser.support import openblas, products
from gasser.support.adam import Adam
from gasser.support.products import Linear, gram, product

SIZES = st.integers(1, 40)
LAYOUTS = {
    "rows": lambda rows, columns: torch.randn(rows, columns),
    "columns": lambda rows, columns: torch.randn(columns, rows).T,
    "strided": lambda rows, columns: torch.randn(2 * rows, 3 * columns)[::2, ::3],
    "expanded": lambda rows, columns: torch.randn(1, columns).expand(rows, columns),
}


@pytest.fixture(scope="module", params=["torch", "openblas", "padded"])
def library(request):
    if request.param == "openblas" and not openblas.available():
        pytest.skip("NumPy has no OpenBLAS here, or torch no OpenMP")
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "openblas_is_faster", lambda: request.param != "torch")
        patch.setattr(products, "_GRAM_BLOCK", 7)
        patch.setattr(products, "_MIN_ENTRIES_TO_PAD", 1)
        if request.param == "openblas":
            patch.setattr(openblas, "WORK_PER_THREAD", 1)
        yield request.param
    torch.set_num_threads(threads)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SIZES, SIZES, SIZES, st.sampled_from(list(LAYOUTS)), st.sampled_from(list(LAYOUTS)))
def test_a_product_and_its_gradients_are_the_plain_ones(library, rows, inner, columns, first, second):
    torch.manual_seed(0)
    left, right = LAYOUTS[first](rows, inner).requires_grad_(), LAYOUTS[second](inner, columns).requires_grad_()
    upstream = torch.randn(rows, columns)
    fast, plain = product(left, right), left @ right
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(result, (left, right), upstream) for result in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(gram(left), left.T @ left, atol=1e-4, rtol=1e-4)
    assert torch.equal(fast, product(left, right))


def test_stacks_and_second_derivatives(library):
    left = torch.randn(2, 5, 4, dtype=torch.float64, requires_grad=True)
    right = torch.randn(2, 4, 3, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(product(left, right), left @ right)
    assert torch.autograd.gradgradcheck(product, (left, right))


@pytest.mark.parametrize("bias", [True, False])
def test_linear_is_torchs(library, bias):
    layer, inputs = Linear(6, 4, bias=bias), torch.randn(9, 6)
    results = [layer(inputs), torch.nn.Linear.forward(layer, inputs)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*[torch.autograd.grad(result.sum(), layer.parameters()) for result in results])


def test_autocast_and_infinities_pass_through(library):
    with torch.autocast("cpu", torch.bfloat16):
        assert product(torch.ones(4, 4), torch.ones(4, 4)).dtype == torch.bfloat16
    assert product(torch.full((4, 4), 1e30), torch.full((4, 4), 1e30)).isinf().all()


@pytest.mark.skipif(not openblas.available(), reason="NumPy has no OpenBLAS here, or torch no OpenMP")
def test_ctrl_c_inside_a_product_is_not_lost(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(openblas, "_multiply_into", interrupted)
    with pytest.raises(KeyboardInterrupt):
        openblas.multiply(torch.ones(4, 4), torch.ones(4, 4))


@pytest.mark.parametrize("decoupled", [False, True])
def test_adam_is_torchs_and_passes_over_unused_weights(decoupled):
    ours = [torch.linspace(-1, 1, 5).requires_grad_() for _ in range(2)]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    fast = Adam(ours, weight_decay=0.1, decoupled=decoupled)
    plain = (torch.optim.AdamW if decoupled else torch.optim.Adam)(theirs, 0.05, weight_decay=0.1)
    for step in range(6):
        plain.zero_grad()
        for weights in (ours, theirs):
            sum(weight.sin().sum() for weight in weights[: 1 + step % 2]).backward()
        fast.step(0.05)
        plain.step()
    torch.testing.assert_close(ours, theirs)
