"""Dense products through the library that is fastest on this machine.

That is torch's own, except on AMD's CPUs. On them, torch's MKL uses only AVX2, whereas NumPy's OpenBLAS uses AVX-512.
The choice depends on the hardware and the shapes, never on a timing, so a seed gives the same numbers every time.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gasser.support import openblas
from gasser.support.runtime import cpu_name
from gasser.support.sparse import Matrix

_GRAM_BLOCK = 128
_FAST_COLUMNS = 16  # with fewer, as a classifier's last layer has, MKL takes three times as long on AMD
_MIN_ENTRIES_TO_PAD = 1 << 15  # padding to `_FAST_COLUMNS` pays once the left matrix has this many entries


def product(left: Matrix, right: Tensor) -> Tensor:
    """`left @ right`, with its gradients. Both may be batches of matrices."""
    if isinstance(left, Tensor):
        if _suits_openblas(left, right):
            return _Product.apply(left, right)
        if _suits_padding(left, right):
            padded = nn.functional.pad(right, (0, _FAST_COLUMNS - right.shape[1]))
            return (left @ padded)[:, : right.shape[1]].contiguous()
        is_batched = left.dim() == right.dim() == 3 and len(left) == len(right)
        if is_batched and _suits_openblas(left[0], right[0]):
            return torch.stack([_Product.apply(*pair) for pair in zip(left, right, strict=True)])
    return left @ right


def gram(matrix: Tensor) -> Tensor:
    """matrixᵀ matrix, without gradients. On the CPU only the part on and above the diagonal is multiplied."""
    matrix = matrix.detach()
    if not matrix.is_cpu or _suits_openblas(matrix.T, matrix):  # NumPy exploits the symmetry by itself
        return product(matrix.T, matrix)
    width = matrix.shape[1]
    upper = matrix.new_empty(width, width)
    for start, end in pairwise([*range(0, width, _GRAM_BLOCK), width]):
        upper[start:end, start:] = matrix[:, start:end].T @ matrix[:, start:]
    return upper.triu() + upper.triu(1).T


class Linear(nn.Linear):
    """`nn.Linear`, through OpenBLAS where that is faster."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not _suits_openblas(inputs, self.weight.T):
            return super().forward(inputs)
        outputs = product(inputs, self.weight.T)
        return outputs if self.bias is None else outputs.add_(self.bias)


def _suits_openblas(left: Tensor, right: Tensor) -> bool:
    if not (left.is_cpu and right.is_cpu and left.dim() == right.dim() == 2):
        return False
    if left.shape[1] != right.shape[0]:
        return False  # let torch raise its usual shape error
    num_multiplications = left.numel() * right.shape[1]
    if num_multiplications < 2 * openblas.WORK_PER_THREAD:  # too few for two threads to share
        return False
    is_full_precision = left.dtype == right.dtype and left.dtype in (torch.float32, torch.float64)
    return is_full_precision and not torch.is_autocast_enabled("cpu") and openblas_is_faster()


def _suits_padding(left: Tensor, right: Tensor) -> bool:
    if not (left.is_cpu and left.dim() == right.dim() == 2 and left.numel() >= _MIN_ENTRIES_TO_PAD):
        return False
    return 1 < right.shape[1] < _FAST_COLUMNS and left.dtype == torch.float32 and openblas_is_faster()


@cache
def openblas_is_faster() -> bool:
    return "AMD" in cpu_name() and torch.backends.mkl.is_available() and openblas.available()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return openblas.multiply(left.detach(), right.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        left_gradient = product(gradient, right.T) if ctx.needs_input_grad[0] else None
        right_gradient = product(left.T, gradient) if ctx.needs_input_grad[1] else None
        return left_gradient, right_gradient
