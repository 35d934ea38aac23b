"""Measures and limits the memory that is available to a job, and tunes glibc's allocator."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

from gasser.errors import GasserError

# glibc's numbers for the parameters of `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_DEFAULT_MMAP_MAX = 65536
_CUDA_CONTEXT_BYTES = 6e8  # the GPU memory that a process uses before its first tensor, roughly


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        is_shared = torch.cuda.get_per_process_memory_fraction(device) < 1  # see `share_gpu`
        if is_shared:
            # Report the whole GPU, so that the batch size, and hence the scores, do not depend on the other jobs.
            # A job that needs more than its share fails when it allocates.
            return total
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return free + reusable
    # What earlier jobs freed stays resident in this process (see `keep_freed_memory`), and this job can reuse it.
    on_machine = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([on_machine, *cgroup_limits()])


def share_gpu(device: torch.device, processes: int) -> None:
    """Limits this process to an equal share of GPU memory, so that a job that needs more cannot crash the others."""
    if processes == 1:
        return
    _, total = torch.cuda.mem_get_info(device)
    share_bytes = total / processes - _CUDA_CONTEXT_BYTES
    if share_bytes <= 0:
        raise GasserError(
            f"{processes} jobs do not fit in the {total / 1e9:,.0f} GB of {device}: lower hydra.launcher.n_jobs."
        )
    torch.cuda.set_per_process_memory_fraction(share_bytes / total, device)


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits in bytes of a container or a Slurm job, from cgroups v1 or v2. psutil does not see them."""
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return []
    files = []
    for line in membership.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        levels = [group, *group.parents]
        if not controllers:  # cgroups v2
            files += [root / "sys/fs/cgroup" / level / "memory.max" for level in levels]
        elif "memory" in controllers.split(","):
            files += [root / "sys/fs/cgroup/memory" / level / "memory.limit_in_bytes" for level in levels]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit.isdigit()]


def require(needed_bytes: float, device: torch.device, work: str, advice: str) -> None:
    """Raises a GasserError that ends with `advice` if the work would not fit in memory."""
    available = available_bytes(device)
    if needed_bytes > available:
        needs = f"{work} needs about {needed_bytes / 1e9:,.1f} GB on {device}"
        raise GasserError(f"{needs}, and {available / 1e9:,.1f} GB is available. {advice}.")


@contextmanager
def explain_out_of_memory(device: torch.device, advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise GasserError(f"The work ran out of memory on {device}. {advice}.") from error


def keep_freed_memory(large_allocations: bool = True) -> None:
    """Stops glibc from handing freed tensors back to the system, for the rest of the process.

    Otherwise every epoch page-faults on its activations again, which costs more than its sparse products.
    With `large_allocations=False`, allocations over 48 MB still go back: on a huge graph they would fragment the heap.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0 if large_allocations else _DEFAULT_MMAP_MAX)  # memory from mmap always goes back
        if not libc.mallopt(_M_MMAP_THRESHOLD, 48 * 2**20):
            libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the maximum that an older glibc accepts
        libc.mallopt(_M_TRIM_THRESHOLD, -1)  # never shrink the heap


@contextmanager
def keeping_large_allocations() -> Iterator[None]:
    """Makes glibc keep large freed allocations too, inside this context.

    Use it only after `keep_freed_memory(large_allocations=False)`. It sets that on exit, since glibc's earlier setting
    cannot be read back.
    """
    keep_freed_memory()
    try:
        yield
    finally:
        keep_freed_memory(large_allocations=False)


def return_freed_memory() -> None:
    """Returns freed memory to the system. Call it after a stage that fragments the heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
