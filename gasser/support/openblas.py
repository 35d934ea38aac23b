"""NumPy's matrix product, run on torch's threads.

OpenBLAS's threads and torch's both busy-wait when idle, so alternating between the libraries halves their speed.
Here each of torch's OpenMP threads multiplies one block, and OpenBLAS is limited to a single thread.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

WORK_PER_THREAD = 1 << 25  # multiplications; less is not worth a call from Python
_MAX_THREADS = 32  # OpenBLAS has a fixed number of buffers


def available() -> bool:
    return sys.platform == "linux" and hasattr(_loaded_symbols(), "GOMP_parallel") and len(_openblas_pools()) > 0


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, with the longest of the three dimensions divided among the threads."""
    rows, inner = left.shape
    columns = right.shape[1]
    worthwhile_threads = max(1, rows * inner * columns // WORK_PER_THREAD)
    num_blocks = min(torch.get_num_threads(), _MAX_THREADS, worthwhile_threads)
    left, right = _with_unit_stride(left), _with_unit_stride(right)
    if inner > max(rows, columns):
        partial_products = left.new_empty(num_blocks, rows, columns)
        left_blocks = left.tensor_split(num_blocks, dim=1)
        right_blocks = right.tensor_split(num_blocks, dim=0)
        _multiply_each(left_blocks, right_blocks, partial_products.unbind())
        return partial_products.sum(0)
    result = left.new_empty(rows, columns)
    if rows >= columns:
        left_blocks = left.tensor_split(num_blocks, dim=0)
        _multiply_each(left_blocks, (right,) * num_blocks, result.tensor_split(num_blocks, dim=0))
    else:
        right_blocks = right.tensor_split(num_blocks, dim=1)
        _multiply_each((left,) * num_blocks, right_blocks, result.tensor_split(num_blocks, dim=1))
    return result


def _with_unit_stride(matrix: Tensor) -> Tensor:
    """Copies a matrix that BLAS cannot read, such as the gradient of a sum. NumPy would use a slow loop for it."""
    min_stride, max_stride = sorted(matrix.stride())
    is_row_or_column_major = min_stride == 1 and max_stride > 1
    return matrix if is_row_or_column_major else matrix.contiguous()


def _multiply_each(lefts: tuple[Tensor, ...], rights: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
    tasks = []
    for left, right, result in zip(lefts, rights, results, strict=True):
        tasks.append(partial(_multiply_into, left.numpy(), right.numpy(), result.numpy()))
    with _openblas_pools().limit(limits=1):
        _on_torch_threads(tasks)


def _multiply_into(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    with np.errstate(all="ignore"):  # like torch, do not warn about overflow or NaN
        np.matmul(left, right, out=result)


def _on_torch_threads(tasks: list[partial[None]]) -> None:
    """Starts an OpenMP parallel region in which each thread takes tasks from a shared iterator."""
    waiting = iter(tasks)
    finished: list[Callable[[], None]] = []
    errors: list[BaseException] = []

    def work(_: None) -> None:
        try:
            for task in waiting:
                task()
                finished.append(task)
        except BaseException as error:  # such as Ctrl-C, which cannot pass through OpenMP
            errors.append(error)

    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(work)
    _loaded_symbols().GOMP_parallel(callback, None, torch.get_num_threads(), 0)  # function, data, threads, flags
    if errors:
        raise errors[0]
    if len(finished) < len(tasks):  # Ctrl-C came before `work` could catch it
        raise KeyboardInterrupt


@cache
def _loaded_symbols() -> ctypes.CDLL:
    """The symbols of all globally loaded libraries, which include torch's OpenMP runtime."""
    return ctypes.CDLL(None)


@cache
def _openblas_pools() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
