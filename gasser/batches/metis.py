"""Runs METIS as a program: in the job's own process it would hold up the progress bar and Ctrl-C."""

import sys
from pathlib import Path

import numpy as np
import pymetis

if __name__ == "__main__":
    path = Path(sys.argv[1])
    count = int(sys.argv[2])
    with np.load(path) as graph:
        adjacency = pymetis.CSRAdjacency(graph["starts"], graph["ends"])
    # Bisection with one pass of refinement cuts no more edges than the defaults, in a third of their time.
    _, parts = pymetis.part_graph(count, adjacency, recursive=True, options=pymetis.Options(seed=0, niter=1))
    np.save(path.with_suffix(".npy"), np.asarray(parts, np.int64))
