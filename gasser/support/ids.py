"""Ranks, hashes and random numbers that depend only on the node ids, not on the order of the rows."""

import hashlib
from collections.abc import Sequence

import numpy as np

_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)


def id_ranks(ids: Sequence[str]) -> np.ndarray:
    """Each id's rank when shorter ids sort first, so that 9 comes before 10."""
    order = sorted(range(len(ids)), key=lambda index: (len(ids[index]), ids[index]))
    return np.argsort(order)  # the inverse permutation


def id_digests(ids: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each id, so that a stored model can recognise ids without storing their text."""
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<i8").copy()


def id_draws(digests: np.ndarray, count: int, stream: int = 0) -> np.ndarray:
    """(n, count) uniform numbers in [0, 1). Each digest seeds a SplitMix64 sequence; `stream` picks a block of it."""
    steps = np.arange(stream * count, (stream + 1) * count, dtype=np.uint64)
    bits = splitmix64(digests.astype(np.uint64)[:, None] + steps * _SPLITMIX_STEP)
    return (bits >> np.uint64(40)).astype(np.float32) / 2**24  # the top 24 bits, which float32 holds exactly


def splitmix64(values: np.ndarray) -> np.ndarray:
    """SplitMix64 (Steele et al. 2014), a hash that is one to one on uint64."""
    values = values + _SPLITMIX_STEP
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
