import pandas as pd
import pytest

import gasser

GRAPHS = pd.DataFrame({"molecule": [f"m{number}" for number in range(20)], "label": ["a", "b"] * 10})


def read(with_edges, lone_nodes=0):
    targets = ["b"] * with_edges + [None] * lone_nodes
    edges = pd.DataFrame({"molecule": GRAPHS["molecule"][: len(targets)], "source": "a", "target": targets})
    return gasser.read(edges, graph="molecule", graphs=GRAPHS)


def test_a_row_with_no_target_gives_a_graph_of_one_node():
    assert read(18, lone_nodes=2).members.sizes.tolist() == [2] * 18 + [1] * 2


@pytest.mark.parametrize("with_edges", [12, 19])
def test_an_edge_table_that_lacks_a_graph_is_refused(with_edges):
    with pytest.raises(gasser.GasserError, match=rf"'m{with_edges}'.*dataset\.nodes"):
        read(with_edges)
