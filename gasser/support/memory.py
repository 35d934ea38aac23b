"""The memory that a job can have, and what becomes of the memory that it frees."""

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
_CUDA_CONTEXT_BYTES = 6e8  # about what a process holds on a GPU before its first tensor


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        if torch.cuda.get_per_process_memory_fraction(device) < 1:
            # What the card's other jobs hold at this moment must not decide how this one trains.
            return total
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return free + reusable
    # Memory that this process holds from an earlier job is its own to use again.
    on_machine = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([on_machine, *cgroup_limits()])


def share_gpu(device: torch.device, processes: int) -> None:
    """Holds this process to an equal part of the card, so that a job that needs more fails alone."""
    if processes == 1:
        return
    _, total = torch.cuda.mem_get_info(device)
    part = total / processes - _CUDA_CONTEXT_BYTES
    if part <= 0:
        raise GasserError(
            f"{processes} jobs do not fit in the {total / 1e9:,.0f} GB of {device}: lower hydra.launcher.n_jobs."
        )
    torch.cuda.set_per_process_memory_fraction(part / total, device)


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """What a container or a Slurm job allows, under either version of cgroups. psutil sees only the machine."""
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return []
    files = []
    for line in membership.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        levels = [group, *group.parents]
        if not controllers:
            files += [root / "sys/fs/cgroup" / level / "memory.max" for level in levels]
        elif "memory" in controllers.split(","):
            files += [root / "sys/fs/cgroup/memory" / level / "memory.limit_in_bytes" for level in levels]
    limits = [file.read_text().strip() for file in files if file.exists()]
    return [int(limit) for limit in limits if limit.isdigit()]


def require(needed: float, device: torch.device, work: str, fix: str) -> None:
    available = available_bytes(device)
    if needed > available:
        raise GasserError(
            f"{work} needs about {needed / 1e9:,.1f} GB on {device}, and {available / 1e9:,.1f} GB is available. {fix}."
        )


@contextmanager
def readable_errors(device: torch.device, fix: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise GasserError(f"The work ran out of memory on {device}. {fix}.") from error


def keep_freed_memory(large_blocks: bool = True) -> None:
    """Stops glibc from handing freed tensors back to the system, for the rest of the process.

    Otherwise every epoch faults its activations in again, which costs more than its sparse products.
    On a very large graph the gaps between kept blocks would raise the peak, so there `large_blocks` do go back.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0 if large_blocks else 65536)  # glibc's default
        if not libc.mallopt(_M_MMAP_THRESHOLD, 48 << 20):
            libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that an older glibc takes
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


@contextmanager
def reusing_large_blocks(enabled: bool) -> Iterator[None]:
    """Keeps freed blocks while a large graph trains in batches, whose small tensors come again at every step.

    Large blocks go back again afterwards, so enable it only where `Runtime.returns_large_blocks` holds.
    """
    if not enabled:
        yield
        return
    keep_freed_memory()
    try:
        yield
    finally:
        keep_freed_memory(large_blocks=False)


def return_freed_memory() -> None:
    """Hands freed memory back to the system. Call it after a stage that leaves gaps which training cannot reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
