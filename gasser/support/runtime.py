"""The device, the precision and the threads."""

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
    # Whether gasser has set the allocator to hand large freed blocks back. It never does so in a caller's process.
    returns_large_blocks: bool = False

    @classmethod
    def choose(
        cls, device: str = "auto", precision: str = "auto", cuda_graphs: bool = False, worker: int = 0
    ) -> "Runtime":
        """With no GPU named, parallel workers take the GPUs in turn."""
        checks.choice("precision", precision, PRECISIONS)
        checks.flag("cuda_graphs", cuda_graphs)
        chosen = _device(device, worker)
        if precision == "auto":
            precision = "float32"  # no lower precision has been shown to train as well
        if precision == "tf32" and chosen.type != "cuda":
            raise GasserError("precision=tf32 needs CUDA: use precision=float32 on the CPU.")
        return cls(chosen, precision, cuda_graphs)

    def shared_by(self, ranks: Ranks, named: str) -> "Runtime":
        """`named` is the `device` setting. NCCL cannot put two ranks on one GPU."""
        gpus = 1 if ":" in named else torch.cuda.device_count()
        if self.device.type == "cuda" and ranks.local_size > gpus:
            raise GasserError(
                f"torchrun started {ranks.local_size} processes on this machine, and device={named} gives them "
                f"{counted(gpus, 'GPU')}. Start one for each GPU with --nproc-per-node, or use device=cpu."
            )
        return replace(self, ranks=ranks)

    def autocast(self) -> AbstractContextManager[object]:
        enabled = self.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)

    @property
    def lacks_kernels(self) -> bool:
        """Whether bfloat16 is slow here: without oneDNN's kernels, torch multiplies in a plain loop."""
        return self.device.type == "cpu" and self.precision == "bfloat16" and not _has_bfloat16_kernels()

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def _device(name: str, worker: int) -> torch.device:
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise checks.refuse("device", name, "auto, cpu, cuda or a GPU such as cuda:1")
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if not count and name in ("cpu", "auto"):
        return CPU
    if not count:
        raise GasserError(
            f"device={name}, but torch {torch.__version__} finds no CUDA device. "
            "Use device=cpu, or install a torch built for your CUDA."
        )
    index = int(name.removeprefix("cuda:")) if ":" in name else worker % count
    if index >= count:
        raise GasserError(f"device={name} does not exist: the last GPU here is cuda:{count - 1}.")
    if _has_kernels(index):
        return torch.device("cuda", index)
    cause = f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)}"
    if name != "auto":
        raise GasserError(f"device={name}, but {cause}. Use device=cpu, or install a torch built for that GPU.")
    log.warning("Running on the CPU, since %s. Install a torch built for that GPU to use it.", cause)
    return CPU


def _has_kernels(index: int) -> bool:
    """Whether torch was built for this GPU. `sm` serves later GPUs of its generation, and `compute` all later."""
    capability = torch.cuda.get_device_capability(index)
    fitting = []
    for name in torch.cuda.get_arch_list():
        match = re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", name)
        if match:
            kind, major, minor = match[1], int(match[2]), int(match[3])
            fitting.append((major, minor) <= capability and (kind == "compute" or major == capability[0]))
    return any(fitting) or not fitting


def _has_bfloat16_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def cpu_name() -> str:
    # Older versions of torch do not tell.
    known = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return str(known.get("cpu_name") or platform.machine())


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Float32 products at full precision, or in TF32 on CUDA, whatever the caller has set.

    From 2.9 torch has a setting for each backend beside its overall one, and refuses to read a mix of the two.
    """
    backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)]
    before = [(backend, backend.fp32_precision) for backend in backends if hasattr(backend, "fp32_precision")]
    for backend, _ in before:
        backend.fp32_precision = "ieee"
    overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in before:
            backend.fp32_precision = "none"  # a setting that was inherited stays so
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision


@contextmanager
def as_guest(device: torch.device) -> Iterator[None]:
    """Gives gasser torch's default settings with `device` current, and the caller's back afterwards."""
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        settings: list[Any] = [tf32(False), torch.inference_mode(False), torch.enable_grad()]
        settings += [torch.autocast(kind, enabled=False) for kind in {"cpu", device.type}]
        if torch.get_default_device() != CPU:
            settings.append(CPU)
        if device.type == "cuda":
            settings.append(torch.cuda.device(device))
        for setting in settings:
            stack.enter_context(setting)
        yield
