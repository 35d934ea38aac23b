import pandas as pd
import pytest

import gasser

GRAPHS = pd.DataFrame({"molecule": [f"m{number}" for number in range(20)], "label": ["a", "b"] * 10})


def read(with_edges):
    edges = pd.DataFrame({"molecule": GRAPHS["molecule"][:with_edges], "source": 0, "target": 1})
    return gasser.read(edges, graph="molecule", graphs=GRAPHS)


def test_a_few_graphs_without_edges_are_single_nodes():
    assert read(18).members.sizes.tolist() == [2] * 18 + [1] * 2


def test_an_edge_table_that_was_cut_short_is_refused():
    with pytest.raises(gasser.GasserError, match=r"dataset\.nodes"):
        read(12)
