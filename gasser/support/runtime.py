"""Chooses the device and the precision, and isolates gasser from a caller's global torch settings."""

import logging
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from gasser import checks
from gasser.errors import GasserError
from gasser.support.ranks import Ranks
from gasser.support.text import counted

log = logging.getLogger(__name__)

CPU = torch.device("cpu")
PRECISIONS = ("auto", "float32", "bfloat16", "tf32")


@dataclass(frozen=True)
class Runtime:
    device: torch.device = CPU
    precision: str = "float32"
    cuda_graphs: bool = False
    ranks: Ranks = Ranks()  # noqa: RUF009
    # Whether malloc was set to give large freed allocations back to the OS. False when gasser is used as a library.
    releases_large_allocations: bool = False

    @classmethod
    def choose(
        cls, device: str = "auto", precision: str = "auto", cuda_graphs: bool = False, worker: int = 0
    ) -> "Runtime":
        """Checks the settings. If `device` has no index, parallel workers are assigned to the GPUs round-robin."""
        checks.choice("precision", precision, PRECISIONS)
        checks.flag("cuda_graphs", cuda_graphs)
        chosen = _device(device, worker)
        if precision == "auto":
            precision = "float32"  # no lower precision has been shown to train as well
        if precision == "tf32" and chosen.type != "cuda":
            raise GasserError("precision=tf32 needs CUDA: use precision=float32 on the CPU.")
        return cls(chosen, precision, cuda_graphs)

    def shared_by(self, ranks: Ranks, device_setting: str) -> "Runtime":
        """Returns a copy with `ranks`, after checking that each rank gets its own GPU, as NCCL requires."""
        num_gpus = 1 if ":" in device_setting else torch.cuda.device_count()
        if self.device.type == "cuda" and ranks.local_size > num_gpus:
            raise GasserError(
                f"torchrun started {ranks.local_size} processes on this machine, and device={device_setting} gives "
                f"them {counted(num_gpus, 'GPU')}. Start one for each GPU with --nproc-per-node, or use device=cpu."
            )
        return replace(self, ranks=ranks)

    def autocast(self) -> AbstractContextManager[object]:
        enabled = self.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)

    @property
    def is_bfloat16_slow(self) -> bool:
        """Whether bfloat16 is used on a CPU without oneDNN's kernels, where torch multiplies in a plain loop."""
        return self.device.type == "cpu" and self.precision == "bfloat16" and not _has_bfloat16_kernels()

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def _device(name: str, worker: int) -> torch.device:
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise checks.refuse("device", name, "auto, cpu, cuda or a GPU such as cuda:1")
    num_gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if not num_gpus and name in ("cpu", "auto"):
        return CPU
    if not num_gpus:
        raise GasserError(
            f"device={name}, but torch {torch.__version__} finds no CUDA device. "
            "Use device=cpu, or install a torch built for your CUDA."
        )
    index = int(name.removeprefix("cuda:")) if ":" in name else worker % num_gpus
    if index >= num_gpus:
        raise GasserError(f"device={name} does not exist: the last GPU here is cuda:{num_gpus - 1}.")
    if _is_built_for_gpu(index):
        return torch.device("cuda", index)
    cause = f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)}"
    if name != "auto":
        raise GasserError(f"device={name}, but {cause}. Use device=cpu, or install a torch built for that GPU.")
    log.warning("Running on the CPU, since %s. Install a torch built for that GPU to use it.", cause)
    return CPU


def _is_built_for_gpu(index: int) -> bool:
    """Whether torch was built for this GPU.

    An `sm_XY` build runs on capability X.Y and later minor versions, and a `compute_XY` build on all later versions.
    """
    capability = torch.cuda.get_device_capability(index)
    gpu_major, _ = capability
    runs_on_gpu = []  # for each architecture that torch was built for
    for name in torch.cuda.get_arch_list():
        match = re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", name)
        if match:
            kind, major, minor = match[1], int(match[2]), int(match[3])
            is_gpu_new_enough = capability >= (major, minor)
            suits_major = kind == "compute" or major == gpu_major
            runs_on_gpu.append(is_gpu_new_enough and suits_major)
    return any(runs_on_gpu) or not runs_on_gpu  # a build that lists no architecture is assumed to work


def _has_bfloat16_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def cpu_name() -> str:
    # Older versions of torch have no `get_capabilities`.
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return str(capabilities.get("cpu_name") or platform.machine())


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Runs float32 products in TF32 on CUDA if `allowed`, and else at full precision. Restores the caller's settings.

    Since 2.9, torch has per-backend settings as well as a global one. Reading the global one raises if they disagree.
    """
    backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)]
    backends = [backend for backend in backends if hasattr(backend, "fp32_precision")]
    backend_precisions = [(backend, backend.fp32_precision) for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"  # so that the global setting can be read
    global_precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(global_precision)
        for backend, precision in backend_precisions:
            # "none" makes the backend inherit torch's general setting, and reading it back gives the inherited value.
            # If that value differs from the saved one, the caller had set this backend explicitly.
            backend.fp32_precision = "none"
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision


@contextmanager
def torch_defaults(device: torch.device) -> Iterator[None]:
    """Runs the block with torch's default settings and `device` as the current GPU, then restores the caller's."""
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        contexts: list[Any] = [tf32(False), torch.inference_mode(False), torch.enable_grad()]
        contexts += [torch.autocast(kind, enabled=False) for kind in {"cpu", device.type}]
        if torch.get_default_device() != CPU:
            contexts.append(CPU)  # as a context manager, a device makes itself the default
        if device.type == "cuda":
            contexts.append(torch.cuda.device(device))
        for context in contexts:
            stack.enter_context(context)
        yield
