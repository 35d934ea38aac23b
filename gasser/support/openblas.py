"""NumPy's matrix product, run on torch's threads.

OpenBLAS's own threads and torch's each spin while they wait for work, so taking turns halves the speed of both.
Here each of torch's OpenMP threads multiplies a part, and OpenBLAS starts none.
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
_MOST_THREADS = 32  # OpenBLAS has a fixed number of buffers


def available() -> bool:
    return sys.platform == "linux" and hasattr(_process(), "GOMP_parallel") and len(_libraries()) > 0


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """Divides the longest of the three dimensions among the threads."""
    rows, inner = left.shape
    columns = right.shape[1]
    parts = min(torch.get_num_threads(), _MOST_THREADS, max(1, rows * inner * columns // WORK_PER_THREAD))
    left, right = _with_unit_stride(left), _with_unit_stride(right)
    if inner > max(rows, columns):
        terms = left.new_empty(parts, rows, columns)
        _multiply_each(left.tensor_split(parts, 1), right.tensor_split(parts), terms.unbind())
        return terms.sum(0)
    result = left.new_empty(rows, columns)
    if rows >= columns:
        _multiply_each(left.tensor_split(parts), (right,) * parts, result.tensor_split(parts))
    else:
        _multiply_each((left,) * parts, right.tensor_split(parts, 1), result.tensor_split(parts, 1))
    return result


def _with_unit_stride(matrix: Tensor) -> Tensor:
    """Copies a matrix that BLAS cannot read, such as the gradient of a sum. NumPy would use a slow loop for it."""
    shorter, longer = sorted(matrix.stride())
    return matrix if shorter == 1 and longer > 1 else matrix.contiguous()


def _multiply_each(lefts: tuple[Tensor, ...], rights: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
    tasks = []
    for left, right, result in zip(lefts, rights, results, strict=True):
        tasks.append(partial(_multiply_into, left.numpy(), right.numpy(), result.numpy()))
    with _libraries().limit(limits=1):
        _on_torch_threads(tasks)


def _multiply_into(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    with np.errstate(all="ignore"):  # torch too passes on infinities in silence
        np.matmul(left, right, out=result)


def _on_torch_threads(tasks: list[partial[None]]) -> None:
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
    _process().GOMP_parallel(callback, None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
    if len(finished) < len(tasks):  # Ctrl-C came before `work` could catch it
        raise KeyboardInterrupt


@cache
def _process() -> ctypes.CDLL:
    """The functions of all that is loaded globally, as torch's OpenMP is."""
    return ctypes.CDLL(None)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
