"""One random stream for each purpose, so that drawing from one never changes another."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from gasser.support.files import digest


def stream_seed(seed: int, purpose: str) -> int:
    return int(digest(int(seed), purpose), 16) >> 1  # the digest has 64 bits, and 63 fit in an int64


def numpy_stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(stream_seed(seed, purpose))


def torch_stream(seed: int, purpose: str, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(stream_seed(seed, purpose))


def global_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        torch.cuda.init()
        return torch.cuda.default_generators[device.index or 0]
    return torch.default_generator


@contextmanager
def global_stream(seed: int, purpose: str, device: torch.device) -> Iterator[None]:
    """Seeds the generator that layers and dropout use, and restores its previous state afterwards."""
    generator = global_generator(device)
    previous_state = generator.get_state()
    generator.manual_seed(stream_seed(seed, purpose))
    try:
        yield
    finally:
        generator.set_state(previous_state)
