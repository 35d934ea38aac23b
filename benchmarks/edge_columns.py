"""Loading payments with an amount, a category and a date, of which half come from one hub."""

import resource
import time
from pathlib import Path

from benchmarks import in_fresh_process
from benchmarks.tables import header, row

_ROWS = (200_000, 2_000_000)


def edge_columns() -> None:
    header("from a DataFrame of payments to scaled features", "CPU seconds", "peak GB")
    small, large = (in_fresh_process("benchmarks.edge_columns.payments", rows) for rows in _ROWS)
    for rows, job in zip(_ROWS, (small, large), strict=True):
        row(f"{rows:,} rows", f"{job['seconds']:.2f}", f"{job['gigabytes']:.2f}")
    row("ratio", *(f"{large[key] / small[key]:.1f}×" for key in ("seconds", "gigabytes")))


def payments(rows: int) -> dict[str, float]:
    import numpy as np
    import pandas as pd

    from gasser.datasets.file import File

    rng, accounts = np.random.default_rng(0), rows // 10
    edges = pd.DataFrame(rng.integers(accounts, size=(rows, 2)), columns=["source", "target"])
    edges.loc[::2, "source"] = 0
    edges["amount"] = rng.lognormal(3, 1, rows)
    edges["channel"] = rng.choice(["web", "card", "wire"], rows)
    edges["paid"] = pd.to_datetime(rng.integers(10**7, size=rows), unit="s")
    nodes = pd.DataFrame({"id": range(accounts), "age": rng.normal(40, 10, accounts)})
    File(path=edges[:100], nodes=nodes).load(Path())  # imports the readers
    started = time.process_time()
    File(path=edges, nodes=nodes).load(Path())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"seconds": time.process_time() - started, "gigabytes": peak}
