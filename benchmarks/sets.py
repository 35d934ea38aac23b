"""`method=auto` embeds many graphs of a molecule's size."""

import resource
import time

import numpy as np

import gasser
from gasser.reading.keys import Keys
from gasser.reading.sets.columns import ArrayColumns
from gasser.reading.sets.union import GraphSet

_ELEMENT_SHARES = (0.7, 0.12, 0.11, 0.02, 0.02, 0.01, 0.01, 0.01)


def molecule_like(count: int) -> GraphSet:
    """Trees of 15 to 35 atoms, in which about one atom in ten closes a ring, with three types of bond."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(15, 36, count)
    nodes = np.arange(sizes.sum())
    places = nodes - (sizes.cumsum() - sizes).repeat(sizes)  # within their graphs
    parents = nodes - np.minimum(places, rng.geometric(0.75, len(nodes)))
    closing = nodes[(places >= 5) & (rng.random(len(nodes)) < 0.12)]
    ends = np.hstack([np.stack([parents, nodes])[:, places > 0], np.stack([closing - 5, closing])])
    elements = rng.choice(len(_ELEMENT_SHARES), (len(nodes), 1), p=_ELEMENT_SHARES)
    bonds = rng.choice(3, (ends.shape[1], 1), p=(0.7, 0.25, 0.05))
    atom_columns, bond_columns = ArrayColumns("atoms", elements, [0]), ArrayColumns("bonds", bonds, [0])
    return GraphSet(
        name="", keys=Keys(), sizes=sizes, edge_index=ends, node_columns=atom_columns, edge_columns=bond_columns
    )


def measure(count: int) -> dict[str, float]:
    """From the stored arrays to the embeddings, after a small set has done the imports."""
    gasser.fit(molecule_like(10).graph(), method="auto", device="cpu")
    stored = molecule_like(count)
    started = time.process_time()
    graphs = stored.graph()
    gasser.fit(graphs, method="auto", device="cpu").embed(graphs)
    seconds = time.process_time() - started
    return {"seconds": seconds, "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}
