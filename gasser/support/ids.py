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
