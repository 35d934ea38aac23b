"""Random payments between accounts, for the tests of the edges' columns and times."""

from pathlib import Path

import numpy as np
import pandas as pd

from gasser.datasets.file import File

START = pd.Timestamp("2024-01-01")


def payments(nodes=200, rows=2000, seed=0, start=START):
    """Edges and nodes that say nothing of each other, nor of the labels."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(nodes, size=rows)
    edges = {
        "source": sources,
        "target": (sources + rng.integers(1, nodes, size=rows)) % nodes,
        "amount": rng.lognormal(3, 1, rows).round(2),
        "channel": rng.choice(["web", "card", "wire"], rows),
        "paid": start + pd.to_timedelta(rng.integers(30 * 24, size=rows), "h"),
    }
    accounts = {"id": np.arange(nodes), "age": rng.normal(40, 10, nodes), "label": rng.integers(2, size=nodes)}
    return pd.DataFrame(edges), pd.DataFrame(accounts)


def loaded(edges, nodes=None, **keys):
    return File(path=edges, nodes=nodes, **keys).load(Path())
