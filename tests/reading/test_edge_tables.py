"""Edge tables that are not what they seem."""

import gzip

import numpy as np
import pytest

from gasser.errors import GasserError
from gasser.reading.formats import splitting
from tests.reading.helpers import pairs, read, refusal, warnings_of

RING = [(node, (node + step) % 90) for node in range(90) for step in (1, 2, 5)]
RING_PAIRS = {frozenset(map(str, pair)) for pair in RING}


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("e.csv", "user,friend"),
        ("e.csv.gz", "user,friend"),
        ("e.txt", "user,friend"),
        ("e.txt", "citing;cited"),
        ("e.txt", "user friend"),
        ("e.tsv.gz", "citing\tcited"),
        ("e.csv", "0,1"),
    ],
)
def test_a_header_with_other_names_is_no_edge(tmp_path, name, header):
    separator = next(each for each in ",;\t " if each in header)
    content = (header + "\n" + lines(["ab", "bc"], separator)).encode()
    content = gzip.compress(content) if name.endswith(".gz") else content
    with pytest.raises(GasserError, match=r"dataset.source=NAME.*dataset.header=true"):
        read(tmp_path, content, name=name)
    assert read(tmp_path, content, name=name, header=True).node_ids == ("a", "b", "c")
    assert read(tmp_path, content, name=name, header=False).num_edges == 3


def test_a_first_edge_that_stands_apart_loads_where_it_can_be_no_header(tmp_path):
    assert "dataset.header=false" in refusal(read, tmp_path, "ann bo\nc d\nd e\n", name="e.txt")
    assert read(tmp_path, "n 1,n 2,5\nn 3,n 4,6\n", name="e.txt").weights.tolist() == [5, 6]
    assert read(tmp_path, "ann,bo\nc,d\n", "id\nann\nbo\nc\nd\n").num_edges == 2


NEIGHBOURS = [(node, *(other for one, other in RING if one == node)) for node in range(90)]
DOUBTS = {
    "counts": ("90 270\n" + lines(RING), "dataset.header=true", {"header": True}),
    "counts of a matrix": ("90 90 270\n" + lines((*e, 1) for e in RING), "dataset.header=true", {"header": True}),
    "equal rows of neighbours": (lines(NEIGHBOURS), "layout=adjacency_list", {"layout": "adjacency_list"}),
    "an index": (lines(((i, *e) for i, e in enumerate(RING)), ","), "source=1", {"source": 1, "target": 2}),
    "ids with .0": (lines(((a, float(b)) for a, b in RING), ","), "numeric_ids=true", {"numeric_ids": True}),
    "padded ids": (lines((a, f"{b:03}") for a, b in RING), "numeric_ids=true", {"numeric_ids": True}),
    "Unix times": (lines((*e, 1082040961 + e[0]) for e in RING), "dataset.weight=null", {"weight": None}),
    "years": (lines((*e, 1930 + e[0]) for e in RING), "dataset.weight=null", {"weight": None}),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubtful_reading_names_the_key_that_settles_it(tmp_path, caplog, doubt):
    content, named, keys = DOUBTS[doubt]
    assert named in refusal(read, tmp_path, content, name="e.txt")
    graph = read(tmp_path, content, name="e.txt", **keys)
    assert (pairs(graph), graph.num_nodes, graph.weights.max(), warnings_of(caplog)) == (RING_PAIRS, 90, 1, "")


@pytest.mark.parametrize("content", [lines(RING), lines((*e, 1 + e[1] % 3) for e in RING), "# from to\n1 2\n"])
def test_an_ordinary_list_gets_no_warning(tmp_path, caplog, content):
    assert read(tmp_path, content, name="e.txt").num_edges in (1, 270) and warnings_of(caplog) == ""


@pytest.mark.parametrize("content", ["a b c d\nb a c d\n", "a b c d\nb c d\nd\n", "a b\nb c d\na c d\n"])
def test_an_adjacency_list_of_names_is_named_as_one(tmp_path, content):
    with pytest.raises(GasserError, match=r"dataset.layout=adjacency_list"):
        read(tmp_path, content, name="e.txt")
    assert read(tmp_path, content, name="e.txt", layout="adjacency_list").num_edges == 5


@pytest.mark.parametrize("content", ["a: b, c\nb: c\nd:\n", "a,b,c\nb,c,\nd,,\n"])
def test_adjacency_lists_in_other_styles(tmp_path, content):
    graph = read(tmp_path, content, layout="adjacency_list")
    assert (graph.node_ids, graph.num_edges) == (tuple("abcd"), 3)


@pytest.mark.parametrize("mark", "#%")
def test_a_row_that_starts_like_a_comment_is_named(tmp_path, caplog, mark):
    content = f"{mark} a real comment\n{mark}red,u2\nu1,u2\nu2,u3\n"
    assert "dataset.comments=false" in refusal(read, tmp_path, content)
    assert read(tmp_path, content, comments=True).num_edges == 2
    assert f"{mark}red" in read(tmp_path, content, comments=False).node_ids


@pytest.mark.parametrize(("separator", "scale"), [(" ", 1), (",", 1), ("\t", 0.5)])
@pytest.mark.parametrize("named", [False, True])
def test_a_square_matrix_is_the_graph(tmp_path, separator, scale, named):
    matrix = np.zeros((90, 90), type(scale))
    matrix[tuple(np.array(RING).T)] = scale
    rows = [['""', *range(90)], *([i, *row] for i, row in enumerate(matrix))] if named else matrix
    graph = read(tmp_path, lines(rows, separator), name="e.txt")
    assert pairs(graph) == RING_PAIRS and set(graph.weights.tolist()) == {scale}


@pytest.mark.parametrize(
    ("header", "keys"), [("user,item", {"source": "user", "target": "item"}), ("source,target", {})]
)
def test_two_kinds_of_node_that_both_count_from_one(tmp_path, caplog, header, keys):
    content = header + "\n" + lines(((user, (user + step) % 30 + 1) for user in range(1, 21) for step in (-1, 9)), ",")
    assert "dataset.bipartite=true" in refusal(read, tmp_path, content, **keys)
    assert read(tmp_path, content, bipartite=False, **keys).num_nodes == 30
    graph = read(tmp_path, content, bipartite=True, **keys)
    kinds = header.split(",")
    assert graph.num_nodes == 50 and frozenset(f"{kind}:1" for kind in kinds) in pairs(graph)
    nodes = "id,a\n" + "".join(f"{name},1\n" for name in graph.node_ids)
    assert pairs(read(tmp_path, content, nodes, bipartite=True, **keys)) == pairs(graph)


@pytest.mark.parametrize("separator", ";| \t")
def test_a_decimal_comma_is_no_separator(tmp_path, separator):
    graph = read(tmp_path, lines([(1, 2, "0,5"), (2, 3, 2)], separator))
    assert (graph.node_ids, graph.weights.tolist()) == (("1", "2", "3"), [0.5, 2])


@pytest.mark.parametrize("last", ["Total,,3", ",,3", "Grand total,,", "Exported from the shop", "source,target,weight"])
def test_a_closing_row_is_no_edge(tmp_path, caplog, last):
    graph = read(tmp_path, f"source,target,weight\na,b,1\nb,c,1\nc,d,1\n{last}\n")
    assert graph.node_ids == tuple("abcd") and "line 5" in warnings_of(caplog)


@pytest.mark.parametrize(
    "content",
    [
        "| source | target |\n|---|---|\n| 1 | 2 |\n| 2 | 3 |\n",
        '"source" "target"\n"1" 1 2\n"2" 2 3\n',
        "%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n",
    ],
    ids=["Markdown", "R", "Network Repository"],
)
def test_tables_as_other_programs_write_them(tmp_path, content):
    assert pairs(read(tmp_path, content)) == {frozenset("12"), frozenset("23")}


@pytest.mark.parametrize("name", ["edge_weight", "Weights", "w"])
def test_a_weight_under_another_name_needs_the_key_in_a_first_file(tmp_path, name):
    content = f'source,target,{name}\na,b,"$1,200.50"\n'
    assert f"dataset.weight={name}" in refusal(read, tmp_path, content)
    assert read(tmp_path, content, weight=name).weights.tolist() == [1200.5]
    assert read(tmp_path, content, weight=None).weights.tolist() == [1]
    unweighted = read(tmp_path, f"source,target,{name}\na,b,good\n")
    assert read(tmp_path, content, like=unweighted.schema).weights.tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,a,1\nb,b,1\n", "dataset.target"),
        ("a,b,0\nb,c,0\n", "dataset.weight=null"),
        ("a,b,1e38\nb,c,1\n", "1e\\+38.*dataset.weight=null"),
        ("1,2,1\n2,NA,1\n", "'NA'.*dataset.exact_ids=true"),
        ("ann,bo,1\nAnn,cy,1\n", "'ann'.*'Ann'.*dataset.exact_ids=true"),
        ("007,a,1\n7,b,1\n", "'007'.*'7'.*dataset.numeric_ids=true"),
        ("1.23E+15,1,1\n1,2,1\n", "dataset.exact_ids=true"),
        ("a,b,1e39\n", "line 2.*dataset.weight=null"),
    ],
)
def test_edges_that_nothing_can_learn_from_are_refused(tmp_path, rows, message):
    with pytest.raises(GasserError, match=message):
        read(tmp_path, "source,target,weight\n" + rows)


@pytest.mark.parametrize("content", ["José,b\n".encode() + b"b,\xe9\n", "Иван,b\n".encode("cp1251")])
def test_text_that_would_be_garbled_needs_its_encoding(tmp_path, content):
    assert "dataset.encoding" in refusal(read, tmp_path, b"source,target\n" + content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF8", "cp1251", "utf-16", "utf_16_be", "koi8-r", "shift_jis"])
def test_any_codecs_name_works(tmp_path, encoding):
    graph = read(tmp_path, "source,target\nИван,b\n".encode(encoding), encoding=encoding)
    assert graph.node_ids == ("b", "Иван")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_blocks_join_up_whatever_lies_across_them(tmp_path, monkeypatch, encoding):
    edges = "source,target,weight\n" + lines(((*e, 0.5) for e in RING), ",") + '# a note\n"two\nlines",é,"1,250.5"\n'
    keys = {"exact_ids": True, "comments": False}
    whole = read(tmp_path, edges.encode(encoding), **keys)
    monkeypatch.setattr(splitting, "_BLOCK_BYTES", 1)
    assert read(tmp_path, edges.encode(encoding), **keys).fingerprint == whole.fingerprint
    assert whole.node_ids[-1] == "two\nlines" and "é" in whole.node_ids and whole.weights.max() == 1250.5
    with pytest.raises(GasserError, match=r"line 275:.*-1"):
        read(tmp_path, edges + "1,2,-1\n", **keys)
