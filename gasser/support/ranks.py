"""Distributed training under torchrun. It imports torch only if there are several processes."""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from gasser.errors import GasserError

if TYPE_CHECKING:
    import torch

Value = TypeVar("Value")
RANK_DIED = (
    "Another process of this job has ended early, for the reason that it printed or for lack of memory. "
    "Run the same command again to go on from the last checkpoint."
)


@dataclass(frozen=True)
class Ranks:
    """This process's rank among `size` processes. Only rank 0 evaluates, stores results and logs."""

    rank: int = 0
    size: int = 1
    local: int = 0  # the rank on this machine
    local_size: int = 1  # the number of processes on this machine

    @classmethod
    def from_environment(cls) -> "Ranks":
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
        if not all(name in os.environ for name in names):
            return cls()
        rank, size, local = (int(os.environ[name]) for name in names)
        return cls(rank, size, local, int(os.environ.get("LOCAL_WORLD_SIZE", local + 1)))

    @contextmanager
    def process_group(self, device: "torch.device") -> Iterator[None]:
        """Joins the process group, and turns its failures into errors that a user can read."""
        if self.size == 1:
            yield
            return
        from torch import distributed

        try:
            if not distributed.is_initialized():
                # The timeout is long since a rank may be partitioning a large graph. A crash is still noticed at once.
                backend = "nccl" if device.type == "cuda" else "gloo"
                distributed.init_process_group(backend, timeout=timedelta(hours=12))
                atexit.register(distributed.destroy_process_group)
            yield
        except RuntimeError as error:
            if not isinstance(error, distributed.DistError) and "gloo" not in str(error):
                raise
            cause = " ".join(str(error).split())[:1000]  # on one line, and truncated
            if re.search(r"closed by peer|reset by peer|remote process exited|broken pipe", cause, re.IGNORECASE):
                raise GasserError(f"{RANK_DIED} ({cause})") from error
            raise GasserError(f"The processes of this job cannot work together: {cause}") from error

    def mean(self, values: "torch.Tensor") -> "torch.Tensor":
        if self.size > 1:
            from torch import distributed

            values = values / self.size
            distributed.all_reduce(values)
        return values

    def broadcast(self, value: Value) -> Value:
        """Rank 0's value, on every rank."""
        if self.size > 1:
            from torch import distributed

            objects = [value]
            distributed.broadcast_object_list(objects)
            return objects[0]
        return value
