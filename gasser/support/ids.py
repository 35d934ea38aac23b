"""Nodes' ids, whatever the order of their rows."""

import hashlib
from collections.abc import Sequence

import numpy as np


def id_ranks(ids: Sequence[str]) -> np.ndarray:
    """Each id's place with the shorter ones first, which puts whole numbers in their own order."""
    order = sorted(range(len(ids)), key=lambda place: (len(ids[place]), ids[place]))
    return np.argsort(order)


def id_digests(ids: Sequence[str]) -> np.ndarray:
    """A 64-bit number for each, by which a stored model knows an id without holding its text."""
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<i8").copy()


def id_draws(digests: np.ndarray, count: int, stream: int = 0) -> np.ndarray:
    """(n, count) uniform numbers that depend on each id's digest alone, by the SplitMix64 generator."""
    places = np.arange(stream * count + 1, (stream + 1) * count + 1, dtype=np.uint64)
    bits = digests.astype(np.uint64)[:, None] + places * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >> np.uint64(40)).astype(np.float32) / 2**24
