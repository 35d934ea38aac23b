"""Headers, footers and joined files: each gives the clean file's graph, or stops with advice that works."""

import gzip

import pytest

from tests.reading.helpers import advised, pairs, read, refusal

EDGES = "source,target\nann,bob\nbob,cy\ncy,dee\ndee,ann\n"
WEIGHTED = "source,target,weight\nann,bob,1\nbob,cy,2\ncy,dee,3\ndee,ann,4\n"
RING = "source,target\nn0,n1\nn1,n2\nn2,n3\nn3,n0\n"
NODES = "id,v,label\nn0,10,a\nn1,7,b\nn2,41,a\nn3,22,b\n"


def same(graph, clean):
    return (graph.node_ids, graph.fingerprint) == (clean.node_ids, clean.fingerprint)


def below_the_header(table, row):
    return table.replace("\n", f"\n{row}\n", 1)


@pytest.mark.parametrize(
    ("header", "ids"),
    [("gene1,gene2", "TP53 MDM2 CDK4"), ("person1,person2", "P01 P02 P03"), ("V1,V2", "C001 C002 C003")],
)
def test_a_header_with_digits_is_no_edge(tmp_path, header, ids):
    edges = "{0}\n{1},{2}\n{2},{3}\n".format(header, *ids.split())
    assert ("header", True) in advised(refusal(read, tmp_path, edges))
    assert set(read(tmp_path, edges, header=True).node_ids) == set(ids.split())


@pytest.mark.parametrize("edges", ["u1,u2\nu10,u11\nu11,u12\n", "3fa85f64,9b1deb4d\nc9bf9e57,1b9d6bcd\n"])
def test_a_first_edge_that_is_numbered_like_the_others_loads(tmp_path, edges):
    assert read(tmp_path, edges).num_edges == edges.count("\n")


@pytest.mark.parametrize("header", ["name,city,team", "name,2023,2024"])
def test_a_header_is_no_node_when_the_ids_are_named_by_position(tmp_path, header):
    nodes = f"{header}\nn0,Rome,a\nn1,Oslo,b\nn2,Rome,a\nn3,Oslo,b\n"
    assert ("nodes_header", True) in advised(refusal(read, tmp_path, RING, nodes, id=0))
    assert read(tmp_path, RING, nodes, id=0, nodes_header=True).num_nodes == 4
    assert read(tmp_path, RING, nodes, id=0, nodes_header=False).num_nodes == 5
    assert read(tmp_path, RING, nodes.replace(header, "alone,Rome,b"), id=0).num_nodes == 5


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        (EDGES + "target,source\nann,cy\n", None),
        (EDGES + "from,to\nann,cy\n", None),
        ("source,target,weight,year\na,b,1,2023\nsource,target,year,weight\nc,d,2024,3\n", None),
        ("source,target,weight,year\na,b,1,2023\nyear,weight,source,target\n2024,3,c,d\n", None),
        (RING, "id,age,pay\nn0,30,5000\nn1,41,7000\nid,pay,age\nn2,6000,25\nn3,8000,60\n"),
    ],
)
def test_a_second_header_that_differs_stops(tmp_path, edges, nodes):
    assert ("comments", False) in advised(refusal(read, tmp_path, edges, nodes))


def test_a_row_like_a_header_is_an_edge_by_the_key(tmp_path):
    assert frozenset({"head", "tail"}) in pairs(read(tmp_path, EDGES + "head,tail\n", comments=False))


@pytest.mark.parametrize("header", ["", '"source","target"\n'])
def test_each_joined_file_may_have_a_byte_order_mark(tmp_path, header):
    assert read(tmp_path, f"\ufeff{header}a,b\nb,c\n\ufeff{header}a,c\n").node_ids == ("a", "b", "c")


@pytest.mark.parametrize("name", ["Weiß", "Özil", "O’Neil", "Šime"])
def test_files_joined_in_two_encodings_stop(tmp_path, name):
    assert "UTF-8" in refusal(read, tmp_path, f"{name},b\n".encode() + f"{name},c\n".encode("cp1252"))
    assert name in read(tmp_path, f"{name},b\n{name},c\n".encode("cp1252")).node_ids


@pytest.mark.parametrize(
    ("clean", "edges"),
    [
        (EDGES, EDGES + "Total edges,4\n"),
        (WEIGHTED, WEIGHTED + "All,All,10\n"),
        (WEIGHTED, below_the_header(WEIGHTED, "Total,4,10")),
    ],
)
def test_totals_at_either_end_are_no_edges(tmp_path, clean, edges):
    assert same(read(tmp_path, edges), read(tmp_path, clean))


@pytest.mark.parametrize(
    ("clean", "edges"),
    [
        (EDGES, EDGES + "Exported on Jan 31, 2024\n"),
        (EDGES, EDGES + "# exported Jan 31, 2024\n"),
        (EDGES, EDGES + "Source:,CRM export\nRows:,4\n"),
        (EDGES, below_the_header(EDGES, "Sender,Receiver")),
        (EDGES, f"Links, January\n{EDGES}Links, February\n{EDGES}"),
        (WEIGHTED, WEIGHTED.replace("cy,dee", "# cy,ann,9\ncy,dee")),
    ],
)
def test_a_row_unlike_the_other_edges_is_settled_by_the_key(tmp_path, clean, edges):
    assert set(advised(refusal(read, tmp_path, edges))) == {("comments", True), ("comments", False)}
    assert same(read(tmp_path, edges, comments=True), read(tmp_path, clean))
    assert read(tmp_path, edges, comments=False).num_edges > 4


@pytest.mark.parametrize(
    "nodes",
    [
        NODES + "Min,7,\nMax,41,\n",
        NODES + "Confidential,,\n",
        NODES + "Total,80,\nAverage,20,\nStd dev,15.4,\n",
        NODES + "Prepared by,,J. Smith\n",
        below_the_header(NODES, "Customer,,Segment"),
    ],
)
def test_a_row_unlike_the_other_nodes_is_settled_by_the_key(tmp_path, nodes):
    assert ("comments", True) in advised(refusal(read, tmp_path, RING, nodes))
    assert same(read(tmp_path, RING, nodes, comments=True), read(tmp_path, RING, NODES))
    assert read(tmp_path, RING, nodes, comments=False).num_nodes > 4


@pytest.mark.parametrize(("row", "count"), [("Total customers,4,", 4), ("n9,,", 5), ("Head office,3,a", 5)])
def test_a_last_row_that_is_beyond_doubt_needs_no_key(tmp_path, row, count):
    assert read(tmp_path, RING, f"{NODES}{row}\n").num_nodes == count


@pytest.mark.parametrize(("name", "corner"), [("Total", "4"), ("Total", ""), ("All", "4")])
def test_a_matrixs_totals_are_no_node(tmp_path, name, corner):
    graph = read(tmp_path, f",a,b,c,{name}\na,0,1,1,2\nb,1,0,0,1\nc,1,0,0,1\n{name},2,1,1,{corner}\n")
    assert (graph.node_ids, pairs(graph)) == (tuple("abc"), {frozenset("ab"), frozenset("ac")})


@pytest.mark.parametrize("gap", ["\\N", "-"])
def test_a_missing_end_is_no_hub(tmp_path, gap):
    assert advised(refusal(read, tmp_path, f"{EDGES}eve,{gap}\nfay,{gap}\nann,cy\n")) == [("exact_ids", True)]


def test_a_period_above_the_header_is_no_header(tmp_path):
    edges = "From,2024-01-01,To,2024-01-31\ncaller,callee,minutes,day\na,b,1,Mon\nb,c,2,Tue\n"
    assert "dataset.source" in refusal(read, tmp_path, edges)
    assert read(tmp_path, edges, source="caller", target="callee").node_ids == ("a", "b", "c")


def test_a_title_with_the_word_id_is_no_header(tmp_path):
    nodes = "Customers by id\n" + NODES.replace("id,", "Customer ID,")
    assert "dataset.id" in refusal(read, tmp_path, RING, nodes)
    assert same(read(tmp_path, RING, nodes, id="Customer ID"), read(tmp_path, RING, NODES))


def test_an_address_of_two_lines_is_one_cell(tmp_path):
    assert read(tmp_path, "0,1\n", 'id,address\n0,"1 High St\nLeeds, UK"\n1,Rome\n').node_ids == ("0", "1")


@pytest.mark.parametrize("content", [gzip.compress(EDGES.encode(), mtime=0), b"PK\x03\x04\0\0", "1::2::3\n2::3::4\n"])
def test_no_key_is_advised_where_none_helps(tmp_path, content):
    assert advised(refusal(read, tmp_path, content)) == []


def test_a_pivot_tables_subtotals_are_left_out_if_they_add_up_and_else_settled_by_the_key(tmp_path):
    table = "source,target,weight\nann,bob,1\nann,cy,2\n{}bob,cy,4\nbob,dee,1\n{}"
    clean = read(tmp_path, table.format("", ""))
    assert same(read(tmp_path, table.format("ann,Total,3\n", "bob,Total,5\n")), clean)
    assert same(read(tmp_path, table.format("ann,Total,3\n", "")), clean)
    pivot = table.format("ann,Total,7\n", "bob,Total,2\n")
    assert ("comments", True) in advised(refusal(read, tmp_path, pivot))
    assert same(read(tmp_path, pivot, comments=True), clean)
    assert "Total" in read(tmp_path, pivot, comments=False).node_ids
    assert "Total" in read(tmp_path, table.format("ann,Total,7\n", "")).node_ids


LONG_RING = "source,target\n" + "".join(f"P{node:02},P{node % 12 + 1:02}\n" for node in range(1, 13))
PEOPLE = "id,city,label\nann,Rome,a\nbob,Oslo,b\ncy,Rome,a\ndee,Oslo,b\n"


@pytest.mark.parametrize("rows", ["P01,P02\nP02,P03\n", "".join(f"P{row},P{row + 1}\n" for row in range(3, 20))])
def test_a_header_that_is_numbered_like_the_ids_needs_the_key(tmp_path, rows):
    assert ("header", True) in advised(refusal(read, tmp_path, f"P1,P2\n{rows}"))
    assert "P1" not in read(tmp_path, f"P1,P2\n{rows}", header=True).node_ids


@pytest.mark.parametrize(
    ("edges", "nodes", "place", "row"),
    [
        (EDGES, None, 3, "#ann,cy"),
        (EDGES + EDGES[14:], None, 5, "Sender,Receiver"),
        (LONG_RING, None, 7, "payer,payee"),
        (EDGES, PEOPLE, 3, "#eve,Rome,a"),
        (EDGES, PEOPLE, 3, "name,town,team"),
        (EDGES, PEOPLE, 5, "Confidential,,"),
    ],
)
def test_a_note_or_another_header_amid_the_rows_needs_the_key(tmp_path, edges, nodes, place, row):
    lines = (nodes or edges).splitlines()
    changed = "\n".join([*lines[:place], row, *lines[place:]])
    files = (edges, changed) if nodes else (changed, None)
    clean = read(tmp_path, edges, nodes)
    assert set(advised(refusal(read, tmp_path, *files))) == {("comments", True), ("comments", False)}
    assert same(read(tmp_path, *files, comments=True), clean)
    assert read(tmp_path, *files, comments=False).num_nodes > clean.num_nodes


@pytest.mark.parametrize("rows", ["#a,ann\n#b,ann\nbob,cy\n", "ann,#a\n#a,bob\nbob,cy\n"])
def test_hashtags_are_nodes(tmp_path, rows):
    assert "#a" in read(tmp_path, f"source,target\n{rows}").node_ids
