"""Files that are easy to misread give the right graph, or stop with advice that works."""

import json

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import gasser
from gasser.tasks.nodes import check_classes
from tests.reading.helpers import advised, pairs, read, refusal, with_columns

TRIANGLE = {frozenset("ab"), frozenset("ac"), frozenset("bc")}
PATH = "source,target\na,b\nb,c\n"


@pytest.mark.parametrize(
    "content",
    [
        "a pp b\na pp c\nc pp b\n",
        "a\tpp\tb\nb\tpd\tc\nc\tpp\ta\n",
        "a,knows,b,2001\na,likes,c,2002\nc,knows,b,2003\n",
    ],
)
def test_triples_ask_for_their_columns(tmp_path, content):
    for keys in ({}, {"weight": None}, {"header": False}):
        assert ("target", 2) in advised(refusal(read, tmp_path, content, name="e.txt", **keys))
    assert pairs(read(tmp_path, content, name="e.txt", target=2, weight=None)) == TRIANGLE


def test_an_id_after_the_named_ends_is_no_weight(tmp_path):
    routes = "2B,410,a,29,b,90,,0,CR2\n2B,410,a,29,c,62,,0,CR2\n5N,41,c,62,b,90,Y,1,737\n"
    assert "dataset.source" in refusal(read, tmp_path, routes)
    graph = read(tmp_path, routes, source=2, target=4)
    assert pairs(graph) == TRIANGLE and graph.weights.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("~id,~from,~to", "e{0}{1},{0},{1}"),
        ("subject,predicate,object", "{0},knows,{1}"),
        ("From,To", "{0},{1}"),
        ("Our links\n\nday,src,dst", "1,{0},{1}"),
        (":START_ID(Person),:TYPE,:END_ID(Person)", "{0},KNOWS,{1}"),
        ("#node1\tnode2\tnode1_id\tnode2_id\tcombined_score", "{0}\t{1}\t9606\t9607\t0.9"),
        ("# from\tto\tfrom_id\tto_id", "{0}\t{1}\t9606\t9607"),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"header": True}])
def test_other_programs_headers_name_the_ends(tmp_path, header, row, keys):
    graph = read(tmp_path, "\n".join([header, *(row.format(*pair) for pair in ("ab", "ac", "cb"))]), **keys)
    assert pairs(graph) == TRIANGLE and graph.weights.tolist() == [1, 1, 1]


def test_from_and_to_are_not_the_ends_where_they_are_dates(tmp_path):
    assert "dataset.source" in refusal(read, tmp_path, "who,firm,from,to\na,x,2001,2004\nb,x,2002,2009\n")


@pytest.mark.parametrize("keys", [{}, {"layout": "adjacency_list"}, {"header": True}])
def test_metis_lists_only_the_neighbours(tmp_path, keys):
    graph = read(tmp_path, "% a comment\n5 4\n2 3\n1 3\n1 2 5\n\n3\n", name="g.graph", **keys)
    assert graph.node_ids == tuple("12345") and graph.edges.T.tolist() == [[0, 1], [0, 2], [1, 2], [2, 4]]
    assert read(tmp_path, "3 2 1\n2 7\n1 7 3 9\n2 9\n", name="g.txt", **keys).weights.tolist() == [7, 9]


@pytest.mark.parametrize(("key", "ends"), [("id", "abc"), ("name", "abc"), ("name", (0, 1, 2))])
def test_d3s_json_is_read(tmp_path, key, ends):
    nodes = [{key: name, "group": group} for name, group in zip("abc", "xyx", strict=True)]
    links = [{"source": ends[0], "target": ends[1], "value": 2}, {"source": ends[1], "target": ends[2], "value": 3}]
    content = json.dumps({"nodes": nodes, "links": links})
    graph = read(tmp_path, content, name="g.json", label="group", weight="value")
    assert graph.edges.T.tolist() == [[0, 1], [1, 2]]
    assert (graph.weights.tolist(), graph.labels.tolist()) == ([2, 3], [0, 1, 0])


def test_a_node_file_without_ids_is_not_told_to_take_its_first_column(tmp_path):
    for nodes in ("age,city\n30,u\n30,v\n41,u\n", "0.5,1\n0.7,2\n0.1,3\n"):
        assert advised(refusal(read, tmp_path, PATH, nodes)) == []


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        ("user,friend\na,b\nb,c\n", None),
        ("4 3\n1 2\n2 3\n3 4\n", None),
        ("#a,b\na,c\nb,c\n", None),
        ("1 2 1999\n2 3 2004\n2 4 2001\n", None),
        ("a b 1 5 7\na c 2 6 8\n", None),
        ("source,target,edge_weight\na,b,2\nb,c,3\n", None),
        pytest.param("source,target,weight\na,b,-2\n" + "b,c,3\n" * 100, None, id="a lone negative weight"),
        ("source;target;weight\na;b;1,250\nb;c;3\n", None),
        ("source,target\n1,2.0\n2,3.0\n", None),
        ("source,target\nann,bo\nAnn,cy\n", None),
        ("source,target\nAnn Lee,Bo\nAnn\u00a0Lee,Cy\n", None),
        ("source,target\nAnn,Bo\nBo.,Cy\n", None),
        ("source,target\nИван,b\n".encode("cp1251"), None),
        (PATH.encode("utf-16-le"), None),
        (PATH.encode("utf-16-be"), None),
        ("source,target\nИван,Ян\n".encode("utf-16-be"), None),
        ("source,target\n007,a\n7,b\n", None),
        (PATH, "name,age\na,1\nb,2\nc,4\n"),
        (PATH, "id,x\na,1\nb,high\nc,4\n"),
        (PATH, 'id,x\na,1\nb,"n.d., (?)"\nc,4\n'),
        (PATH, "id,when\na,01/02/2024\nb,03/02/2024\nc,04/02/2024\n"),
        (PATH, "id,label\na,x\nb,y\nc,NA\n"),
        (PATH, "id,label\na,x/y\nb,y\nc,z\n"),
        (PATH, "id,label,set\na,x,train\nb,y,val\nc,x,test\n"),
        (PATH, "id,split\na,train\nb,later\nc,test\n"),
    ],
)
def test_each_piece_of_advice_settles_its_error(tmp_path, edges, nodes):
    settings = advised(refusal(read, tmp_path, edges, nodes))
    assert settings
    for key, value in settings:
        assert read(tmp_path, edges, nodes, **{key: value}).num_edges


def test_a_hash_in_a_networkx_edge_list_is_part_of_a_name(tmp_path):
    network = nx.DiGraph([("#tag", "C#"), ("C#", "F#"), ("go", "#tag")])
    nx.write_edgelist(network, tmp_path / "g.txt")
    assert pairs(gasser.read(tmp_path / "g.txt")) == set(map(frozenset, network.edges))


@pytest.mark.parametrize("separator", "\t,")
def test_a_stray_quotation_mark_swallows_no_rows(tmp_path, separator):
    content = 'source target note\na b "big\nb c x\nc d 12"\nd e y\n'.replace(" ", separator)
    assert "line 2" in refusal(read, tmp_path, content)


@pytest.mark.parametrize(
    "inner",
    ['<node id="b"><graph><node id="c"/></graph></node>', '</graph><graph edgedefault="directed"><node id="b"/>'],
)
def test_graphml_with_several_graphs_stops(tmp_path, inner):
    content = f'<graphml><graph edgedefault="directed"><node id="a"/>{inner}</graph></graphml>'
    assert "g.graphml" in refusal(read, tmp_path, content, name="g.graphml")


def test_an_exponent_in_gml_counts(tmp_path):
    nodes = 'node [ id 0 label "run 1e5" ] node [ id 1 label "b" ] node [ id 2 label "c" ]'
    edges = "edge [ source 0 target 1 weight 1e-05 ] edge [ source 1 target 2 weight 2e+06 ]"
    graph = read(tmp_path, f"graph [ {nodes} {edges} ]", name="g.gml")
    assert graph.node_ids[0] == "run 1e5" and graph.weights.tolist() == pytest.approx([1e-5, 2e6])


@pytest.mark.parametrize("namespace", ["http://www.gexf.net/1.3", "http://gexf.net/1.2", "http://gexf.net/1.3"])
def test_gexf_in_any_namespace(tmp_path, namespace):
    body = '<nodes><node id="a"/><node id="b"/></nodes><edges><edge id="0" source="a" target="b"/></edges>'
    content = f'<gexf xmlns="{namespace}"><graph>{body}</graph></gexf>'
    assert pairs(read(tmp_path, content, name="g.gexf")) == {frozenset("ab")}


@pytest.mark.parametrize("rows", ["c,3,x\nd,7", "d,7\nc,3,x\n"])
def test_a_row_that_is_cut_short_stops(tmp_path, rows):
    line = 4 + rows.splitlines().index("d,7")
    assert f"line {line}:" in refusal(read, tmp_path, PATH, "id,age,label\na,1,x\nb,2,y\n" + rows)


@pytest.mark.parametrize(("row", "count"), [("Total,5,x", 4), ("Mean,9,y", 4), ("Total,7,", 3), ("Average,2.33,", 3)])
def test_a_row_named_total_is_a_node_unless_it_holds_the_sums(tmp_path, row, count):
    assert read(tmp_path, PATH, f"id,age,label\na,1,x\nb,2,y\nc,4,x\n{row}\n").num_nodes == count


@pytest.mark.parametrize(("word", "encoding"), [("Да", "cp1251"), ("Ян", "koi8-r"), ("東京", "shift_jis")])
def test_another_alphabet_stops_and_names_the_encoding(tmp_path, word, encoding):
    content = f"source,target\n{word},b\n".encode(encoding)
    assert "dataset.encoding" in refusal(read, tmp_path, content)
    assert word in read(tmp_path, content, encoding=encoding).node_ids


def test_a_long_cell_of_several_lines_is_read(tmp_path):
    nodes = 'id,note,age\na,"' + "some words, and\n\n# more\n" * 8000 + '",1\nb,other words,2\nc,,x\n'
    assert "line 24004" in refusal(read, tmp_path, PATH, nodes)
    (tmp_path / "nodes.csv").write_text(nodes.replace(",x", ",3"))
    table = gasser.read(tmp_path / "edges.csv", nodes=tmp_path / "nodes.csv").contents.nodes
    assert len(table) == 3 and table.cell("note", 0).count("# more") == 8000


def test_a_graph_serves_another_model_without_its_files_and_with_its_own_id_column(tmp_path):
    schema = read(tmp_path, PATH, "name,age,city\na,1,u\nb,2,v\nc,4,u\n", id="name").schema
    (tmp_path / "nodes.csv").write_text("city,id,age\nv,a,7\nv,b,7\nw,c,7\n")
    later = gasser.read(tmp_path / "edges.csv", nodes=tmp_path / "nodes.csv")
    (tmp_path / "nodes.csv").unlink()
    assert isinstance(later, gasser.Graph)
    assert later.encoded_with(schema).features.to_dense().tolist() == [[7, 0, 1], [7, 0, 1], [7, 0, 0]]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    book = openpyxl.Workbook()
    for name, row in (("Old", ["x", "y"]), ("New", ["a", "b"])):
        sheet = book.create_sheet(name)
        sheet.append(["source", "target"])
        sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "book.xlsx")
    assert gasser.read(tmp_path / "book.xlsx").node_ids == ("a", "b")
    assert gasser.read(tmp_path / "book.xlsx", sheet="old").node_ids == ("x", "y")


def test_the_attributes_that_from_networkx_keeps_are_columns():
    network = nx.path_graph(4)
    for node in network:
        network.nodes[node].update(age=[30, 41, 30, 25][node], city="uv"[node % 2], label="xxyy"[node])
    graph = gasser.read(from_networkx(network))
    assert graph.features.to_dense().tolist() == [[30, 1, 0], [41, 0, 1], [30, 1, 0], [25, 0, 1]]
    assert (graph.class_names, graph.labels.tolist()) == (("x", "y"), [0, 0, 1, 1])
    assert gasser.read(from_networkx(network, group_node_attrs=["age"])).class_names == ("x", "y")


def test_many_categories_stay_sparse():
    codes = np.random.default_rng(0).integers(100, size=(1000, 20))
    nodes = pd.DataFrame(codes).add_prefix("c").map("v{}".format)
    graph = gasser.read(pd.DataFrame({"source": [0], "target": [1]}), nodes=nodes)
    assert graph.num_features == 2000 and len(graph.features.values) == 1000 * 20


def test_a_large_offset_loses_no_digits(tmp_path):
    graph = with_columns(tmp_path, {"a": ["1000000000.25", "1000000000.5", "1000000000.75"]})
    assert graph.features.flatten().tolist() == [-0.25, 0, 0.25]
    later = with_columns(tmp_path, {"a": ["1000000001", "1000000000"]}, like=graph.schema)
    assert later.features.flatten().tolist() == [0.5, -0.5]
    assert "'label'" in refusal(with_columns, tmp_path, {"label": ["10000000.25", "10000003.5", "10000001"]})
    x = 1e9 + torch.tensor([[0.25], [0.5]], dtype=torch.float64)
    assert "x[0]" in refusal(gasser.read, Data(x, torch.tensor([[0], [1]])))


RING = [(node, node % 30 + 1) for node in range(1, 31)]
RING_ROWS = "".join(f"{source},{target}\n" for source, target in RING)
RING_PAIRS = {frozenset(map(str, edge)) for edge in RING}


@pytest.mark.parametrize("footer", ["Total,,30", "Total,465,30", "Count,30,30", "Avg,15.5,", "Median,15.5,"])
def test_a_row_that_counts_or_averages_the_nodes_is_no_node(tmp_path, footer):
    nodes = "id,size,label\n" + "".join(f"{node},{node},{'ab'[node % 2]}\n" for node in range(1, 31))
    clean = read(tmp_path, "source,target\n" + RING_ROWS, nodes)
    graph = read(tmp_path, "source,target\n" + RING_ROWS, f"{nodes}{footer}\n")
    assert graph.node_ids == clean.node_ids
    assert torch.equal(graph.labels, clean.labels)


@pytest.mark.parametrize(
    "last_row", ["Total,30", "Count,30", "Grand Total,-", "Total,Total", "\ufeffsource,target", "Source,Target"]
)
def test_totals_and_second_headers_are_no_edges(tmp_path, last_row):
    assert pairs(read(tmp_path, f"source,target\n{RING_ROWS}{last_row}\n")) == RING_PAIRS


def test_a_count_that_a_database_prints_is_no_edge(tmp_path):
    assert pairs(read(tmp_path, f"source,target\n{RING_ROWS}(30 rows)\n".replace(",", " "))) == RING_PAIRS


def test_a_last_edge_from_a_node_named_total_stays(tmp_path):
    assert frozenset({"Total", "b"}) in pairs(read(tmp_path, PATH + "Total,b\n"))


@pytest.mark.parametrize("keys", [{}, {"header": True}])
@pytest.mark.parametrize(("header", "weight"), [("from,to", ""), ("from,to,weight", ",1")])
def test_a_header_below_a_title_of_two_cells_is_never_an_edge(tmp_path, keys, header, weight):
    edges = f"Report,2024\n{header}\n" + RING_ROWS.replace("\n", f"{weight}\n")
    assert pairs(read(tmp_path, edges, **keys)) == RING_PAIRS


def test_words_that_name_ends_are_nodes_where_other_rows_have_them(tmp_path):
    assert read(tmp_path, "at,by\nfrom,to\nto,at\n").num_edges == 3


@pytest.mark.parametrize("title", ["Links", "Our links,", "Who knows whom\n\nMarch"])
@pytest.mark.parametrize("separator", ",\t ")
def test_a_title_above_edges_with_no_header_is_no_edge(tmp_path, title, separator):
    edges = f"{title}\n{RING_ROWS}".replace(",", separator)
    if title.startswith("Our") and separator == " ":  # two words, like a header
        assert ("header", True) in advised(refusal(read, tmp_path, edges))
    else:
        assert pairs(read(tmp_path, edges)) == RING_PAIRS


def test_ids_from_savetxt_match_a_node_table_with_the_advised_key(tmp_path):
    np.savetxt(tmp_path / "edges.csv", RING)
    nodes = "id,size\n" + "".join(f"{node},{node % 3}\n" for node in range(1, 31))
    assert pairs(read(tmp_path, None, nodes, **dict(advised(refusal(read, tmp_path, None, nodes))))) == RING_PAIRS


@pytest.mark.parametrize("stray", ["about 7", "#DIV/0!", "-", "7.0E+00"])
def test_a_word_among_numbered_ids_is_a_node_only_by_the_key(tmp_path, stray):
    edges = f"source,target\n1,2\n{stray},1\n{RING_ROWS}"
    assert stray in read(tmp_path, edges, **dict(advised(refusal(read, tmp_path, edges)))).node_ids


def test_a_header_that_comes_again_does_not_pass_for_an_edge(tmp_path):
    edges = "citing,cited\na,b\nb,c\nciting,cited\nc,a\n"
    assert ("header", True) in advised(refusal(read, tmp_path, edges))
    assert pairs(read(tmp_path, edges, header=True)) == TRIANGLE


def test_counts_are_classes_only_by_the_key():
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(400, size=(800, 2)), columns=["source", "target"])
    counts = pd.DataFrame({"size": rng.normal(size=400), "label": rng.poisson(5, 400)})
    with pytest.raises(gasser.GasserError, match=r"task=regress.*dataset\.categories"):
        check_classes(gasser.read(edges, nodes=counts))
    check_classes(gasser.read(edges, nodes=counts, categories="label"))
    check_classes(gasser.read(edges, nodes=counts.assign(label=rng.integers(14, size=400))))


def test_pandas_numbered_header_is_not_taken_for_an_edge(tmp_path):
    edges = pd.DataFrame(RING).to_csv(index=False)
    assert ("header", True) in advised(refusal(read, tmp_path, edges))
    assert pairs(read(tmp_path, edges, header=True)) == RING_PAIRS


@pytest.mark.parametrize("cells", [("1.016", "850", "2.400"), ("1.254", "850", "12.345"), ("1.254 €", "2.345 €")])
def test_points_that_may_part_thousands_are_asked_about(tmp_path, cells):
    edges = "source\ttarget\tweight\n" + "".join(f"a\t{row}\t{cell}\n" for row, cell in enumerate(cells))
    assert "dataset.decimal" in refusal(read, tmp_path, edges)
    assert read(tmp_path, edges, decimal="comma").weights.tolist() == [
        int(cell.strip("€").replace(".", "")) for cell in cells
    ]


@pytest.mark.parametrize("form", ["%b-%y", "%b%y", "%B %Y", "%a %b %d %H:%M:%S %Y"])
def test_a_month_has_its_year(tmp_path, form):
    months = pd.to_datetime(["1999-12-01", "2024-01-01", "2021-06-01"])
    clean = with_columns(tmp_path, {"joined": months.strftime("%Y-%m-%d")})
    assert with_columns(tmp_path, {"joined": months.strftime(form)}).schema == clean.schema


def test_a_column_of_dates_has_one_order(tmp_path):
    for keys in ({}, {"day_first": True}):
        assert "03/14/2024" in refusal(with_columns, tmp_path, {"when": ["25/01/2024", "03/14/2024"]}, **keys)
    columns = {"when": ["01/02/2024", "01/14/2024"]}
    assert advised(refusal(with_columns, tmp_path, columns, day_first=True)) == [("day_first", False)]
    assert with_columns(tmp_path, columns, day_first=False).features[:, 0].tolist() == [-6, 6]


@pytest.mark.parametrize("form", ["R$ {}.50", "{}.50 zł", "SEK {}.50", "{}円"])
def test_amounts_in_any_currency_are_not_taken_for_words(tmp_path, form):
    assert "dataset.ignore=[price]" in refusal(
        with_columns, tmp_path, {"price": [form.format(7 * row) for row in range(40)]}
    )


@pytest.mark.parametrize("form", ["%d. %m. %Y", "%Y. %m. %d.", "%Y年%m月%d日", "%d.%m.%Y."])
def test_dates_with_spaces_or_signs_are_dates(tmp_path, form):
    days = pd.date_range("2024-01-01", periods=40, freq="5D")
    clean = with_columns(tmp_path, {"joined": days.strftime("%Y-%m-%d")})
    assert torch.equal(with_columns(tmp_path, {"joined": days.strftime(form)}).features, clean.features)


@pytest.mark.parametrize("separator", [",", ";"])
def test_row_names_from_r_need_no_heading(tmp_path, separator):
    nodes = '"id","size"\n"1","a",4\n"2","b",9\n"3","c",5\n'.replace(",", separator)
    assert list(read(tmp_path, PATH, nodes).node_ids) == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["start_date", "paid"])
def test_excels_counts_of_days_are_dates_by_their_name_or_the_key(tmp_path, name):
    days = pd.date_range("2024-01-01", periods=40, freq="5D")
    clean = with_columns(tmp_path, {name: days.strftime("%Y-%m-%d")})
    serials = {name: [str(45292 + 5 * row) for row in range(40)]}
    keys = dict(advised(refusal(with_columns, tmp_path, serials))[:1]) if name == "paid" else {}
    assert torch.equal(with_columns(tmp_path, serials, **keys).features, clean.features)
    assert torch.equal(with_columns(tmp_path, serials, like=clean.schema).features, clean.features)
    assert with_columns(tmp_path, serials, keep=name).features[0].tolist() == [45292]


@pytest.mark.parametrize(
    ("name", "first"), [("born", ""), ("born", "NA"), ("born", 9000), ("paid", ""), ("paid", "NA")]
)
def test_excels_dates_are_found_whatever_the_first_rows_hold(tmp_path, name, first):
    cells = [first] * 6 + [45292 + 5 * row for row in range(40)]
    days = [pd.Timestamp("1899-12-30") + pd.Timedelta(days=cell) if isinstance(cell, int) else None for cell in cells]
    clean = with_columns(tmp_path, {name: [f"{day:%Y-%m-%d}" if day else "" for day in days]})
    serials = {name: list(map(str, cells))}
    keys = dict(advised(refusal(with_columns, tmp_path, serials))[:1]) if name == "paid" else {}
    assert torch.equal(with_columns(tmp_path, serials, **keys).features, clean.features)
    assert torch.equal(with_columns(tmp_path, serials, like=clean.schema).features, clean.features)


def test_years_under_a_dates_name_stay_numbers(tmp_path):
    assert with_columns(tmp_path, {"born": ["1950", "1987", "1962"] * 9}).features[0].tolist() == [1950]


@pytest.mark.parametrize("form", ["number", "one-hot", "amount", "logarithm"])
def test_a_copy_of_the_label_in_x_stops(form):
    noise = torch.randn(60, 3, generator=torch.Generator().manual_seed(0))
    y = torch.linspace(0, 1, 60) if form in ("amount", "logarithm") else torch.arange(60) % 3
    copy = torch.nn.functional.one_hot(y) if form == "one-hot" else 7 - 2 * y[:, None]
    copy = copy.log() if form == "logarithm" else copy
    data = Data(torch.cat([noise, copy], 1), torch.tensor([[0], [1]]), y=y)
    ((key, value),) = advised(refusal(gasser.read, data))
    assert gasser.read(data, **{key: value}).num_features == data.num_features
    assert gasser.read(Data(noise, data.edge_index, y=y)).num_features == 3


@pytest.mark.parametrize("stray", ["NULL", "(null)", "[NULL]", "(blank)", "7.0", "7\t8"])
@pytest.mark.parametrize("keys", [{}, {"bipartite": True}])
def test_ids_are_checked_in_each_kind_and_in_a_later_file(tmp_path, stray, keys):
    edges = f"source,target\n{RING_ROWS}"
    faulty = edges.replace("3,4\n", f"3,{stray}\n3,4\n", 1)
    for like in (None, read(tmp_path, edges, **keys).schema):
        assert ("exact_ids", True) in advised(refusal(read, tmp_path, faulty, like=like, **keys))
        assert read(tmp_path, faulty, like=like, exact_ids=True, **keys).num_edges == 31


@pytest.mark.parametrize("joined", [";".join, ", ".join, "|".join, list])
def test_a_cell_that_lists_neighbours_is_no_node(tmp_path, joined):
    edges = pd.DataFrame([*RING, *(pair[::-1] for pair in RING)], columns=["source", "target"]).map("n{}".format)
    assert advised(refusal(read, tmp_path, edges.groupby("source").agg(joined).to_csv())) == [("exact_ids", True)]


@pytest.mark.parametrize("name", ["Lee, A{}", "sp|P{}|HUMAN", "({}, 0)", "{},000"])
def test_a_name_may_have_a_lists_marks(tmp_path, name):
    edges = pd.DataFrame(RING, columns=["source", "target"]).map(name.format)
    assert read(tmp_path, edges.to_csv(index=False)).num_nodes == 30


@pytest.mark.parametrize("ruler", ["-------+------", "--|---", "|:--|---:|"])
def test_a_ruler_below_the_header_is_no_row(tmp_path, ruler):
    edges = f"source|target\n{ruler}\n{RING_ROWS.replace(',', ' | ')}"
    nodes = f"id|size\n{ruler}\n{RING_ROWS.replace(',', ' | ')}"
    graph = read(tmp_path, edges, nodes)
    assert (pairs(graph), graph.num_nodes) == (RING_PAIRS, 30)


def test_a_matrix_with_ids_on_one_side_is_no_list_of_edges(tmp_path):
    matrix = nx.to_pandas_adjacency(nx.Graph(RING), dtype=int)
    for content in (matrix.to_csv(index=False), matrix.to_csv(header=False)):
        assert "matrix" in refusal(read, tmp_path, content, weight=None)


def test_a_header_of_several_rows_loses_no_features(tmp_path):
    sums = pd.DataFrame({"id": list("aabbc"), "paid": [1, 2, 4, 8, 16]}).groupby("id").agg(["sum", "max"])
    assert "nodes.csv" in refusal(read, tmp_path, PATH, sums.to_csv())
    assert read(tmp_path, PATH, sums["paid"].to_csv()).num_features == 2


@pytest.mark.parametrize(("name", "count"), [("node_id", 6), ("customer", 50)])
def test_an_index_does_not_stand_in_for_a_column_of_ids(name, count):
    edges = pd.DataFrame({"source": range(count - 1), "target": range(1, count)})
    nodes = pd.DataFrame({name: range(count), "size": np.arange(count) / 4})
    shuffled = nodes.sample(frac=1, random_state=0, ignore_index=True)
    assert ("id", name) in advised(refusal(gasser.read, edges, nodes=shuffled))
    assert gasser.read(edges, nodes=nodes).num_features == 1


@pytest.mark.parametrize("form", ["[{}, -1.5e-05, 2.0]", "[ {}  0.25]", "{};0.5", "{}, -0.12"])
def test_a_vector_that_was_saved_as_text_is_not_taken_for_words(tmp_path, form):
    cells = [form.format(row / 8) for row in range(40)]
    assert "dataset.ignore=[place]" in refusal(with_columns, tmp_path, {"place": cells})


@pytest.mark.parametrize("other", [{"customer_id": [1, 2, 3]}, {"old_id": [2, 0, 1]}])
def test_a_column_named_id_is_trusted_beside_other_ids(tmp_path, other):
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2]})
    nodes = pd.DataFrame({"id": range(3), "size": [0.5, 4, 2]} | other)
    assert gasser.read(edges, nodes=nodes).node_ids == ("0", "1", "2")
    assert read(tmp_path, edges.to_csv(index=False), nodes.to_csv(index=False)).node_ids == ("0", "1", "2")


def test_rs_row_names_may_be_the_ids_but_an_unnamed_weight_is_none(tmp_path):
    graph = read(tmp_path, PATH, "size\tlabel\na\t4\tx\nb\t9\ty\nc\t5\tx\n", id=0)
    assert (graph.node_ids, graph.features.flatten().tolist()) == (tuple("abc"), [4, 9, 5])
    assert "line 2" in refusal(read, tmp_path, '"source","target"\n"a","b",3\n"b","c",4\n')


def test_a_city_with_its_state_is_no_list_of_nodes(tmp_path):
    cities = ["Austin, Texas", "Dallas, Texas", "Albany, New York", "New York, New York", "Reno, Nevada"]
    edges = pd.DataFrame({"source": cities, "target": [city.split(", ")[1] for city in cities]})
    assert read(tmp_path, edges.to_csv(index=False)).num_nodes == 8


@pytest.mark.parametrize("form", ['="{}"', '"=""{}"""'])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_cells_that_are_guarded_against_excel_are_read_as_plain_ones(tmp_path, form, separator):
    edges = [["", "", ""], ["source", "target", "weight"], ["007", "008", "1.5"], ["008", "009", "2"]]
    nodes = [["id", "size", "label"], ["007", "1.5", "01"], ["008", "", "02"], ["009", "4", "01"]]

    def written(rows, form):
        return "".join(separator.join(map(form.format, row)) + "\n" for row in rows)

    plain = read(tmp_path, written(edges, "{}"), written(nodes, "{}"))
    guarded = read(tmp_path, written(edges, form), written(nodes, form))
    assert guarded.node_ids == ("007", "008", "009")
    assert (guarded.fingerprint, guarded.named_fingerprint) == (plain.fingerprint, plain.named_fingerprint)


def test_a_class_is_named_by_its_commonest_spelling_in_any_unicode_form(tmp_path):
    labels = ["Caf\u00e9"] * 2 + ["Cafe\u0301"] * 2 + ["caf\u00e9"] * 3 + ["bar"] * 3
    assert with_columns(tmp_path, {"label": labels}).class_names == ("bar", "Caf\u00e9")


@pytest.mark.parametrize("name", [int, "n{}".format], ids=["numbers", "words"])
@pytest.mark.parametrize("keys", [{}, {"layout": "matrix"}, {"header": True}])
def test_a_matrixs_columns_are_matched_with_its_rows_by_id(tmp_path, name, keys):
    matrix = nx.to_pandas_adjacency(nx.relabel_nodes(nx.Graph(RING), name))
    expected = pairs(gasser.read(matrix))
    shuffled = matrix.sample(frac=1, axis="columns", random_state=0)
    assert pairs(read(tmp_path, shuffled.to_csv(), **keys)) == expected
    assert pairs(gasser.read(shuffled, **keys)) == expected
    unlabelled = pd.DataFrame(matrix.to_numpy())
    assert pairs(gasser.read(unlabelled.sample(frac=1, random_state=0), **keys)) == pairs(gasser.read(unlabelled))


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        ("┌────────┬────────┐\n│ source │ target │\n├────────┼────────┤\n│ a      │ b      │\n", None),
        (" source │ target │ weight\n────────┼────────┼───────\n a      │ b      │      2\n", None),
        (pd.DataFrame(RING, columns=["source", "target"]).to_string(), None),
        (PATH, "id  city\n--  --------\na   New York\nb   Rome\nc   Oslo\n"),
    ],
    ids=["box", "psql", "pandas", "columns"],
)
def test_a_table_printed_for_the_screen_asks_for_csv(tmp_path, edges, nodes):
    assert "export it as CSV" in refusal(read, tmp_path, edges, nodes)
