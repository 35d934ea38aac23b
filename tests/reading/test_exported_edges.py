"""Edge lists as pandas, networkx, R and a few lines of Python write them."""

import networkx as nx
import pandas as pd
import pytest

import gasser
from tests.reading.helpers import advised, read, refusal

NETWORK = nx.karate_club_graph()
EDGES = nx.to_pandas_edgelist(NETWORK)


def assert_is_the_network(graph):
    assert graph.num_edges == NETWORK.number_of_edges()
    for (source, target), weight in zip(graph.edges.T.tolist(), graph.weights.tolist(), strict=True):
        assert NETWORK.edges[int(graph.ids[source]), int(graph.ids[target])]["weight"] == weight


@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ";"])
def test_networkx_may_write_any_delimiter(tmp_path, delimiter):
    network = NETWORK.copy()
    nx.set_edge_attributes(network, "met, once", "how")
    nx.write_edgelist(network, tmp_path / "edges.txt", delimiter=delimiter)
    assert_is_the_network(gasser.read(tmp_path / "edges.txt"))


@pytest.mark.parametrize(("writer", "name"), [("to_csv", "edges.csv"), ("to_excel", "edges.xlsx")])
def test_weights_below_a_header_of_several_rows_are_not_lost(tmp_path, writer, name):
    sums = EDGES.groupby(["source", "target"]).agg({"weight": ["sum"]})
    getattr(sums, writer)(tmp_path / name)
    as_weights, _ = advised(refusal(gasser.read, tmp_path / name))
    assert_is_the_network(gasser.read(tmp_path / name, **dict([as_weights])))


def with_names(frame):
    return frame.map(lambda node: f"{chr(65 + node % 26)}{'ey' if node < 26 else 'ob'}")


def test_the_heading_0_above_counts_does_not_make_the_header_an_edge(tmp_path):
    sales = with_names(EDGES[["source", "target"]]).set_axis(["buyer", "seller"], axis=1)
    counts = sales.groupby(["buyer", "seller"]).size().reset_index().to_csv(index=False)
    assert "dataset.source" in refusal(read, tmp_path, counts)
    assert read(tmp_path, counts, source="buyer", target="seller").num_nodes == len(NETWORK)


def test_a_node_table_below_the_edges_gives_no_edges(tmp_path):
    edges = with_names(EDGES[["source", "target"]])
    nodes = "id,label\n" + "".join(f"{name},red\n" for name in edges["source"].unique())
    assert "id, label" in refusal(read, tmp_path, edges.to_csv(index=False) + "\n" + nodes)


def test_the_index_that_pandas_stores_last_is_no_weight(tmp_path):
    EDGES[["source", "target"]].sample(frac=1, random_state=0).to_parquet(tmp_path / "edges.parquet")
    assert gasser.read(tmp_path / "edges.parquet").weights.unique().tolist() == [1]


def test_row_names_with_no_heading_get_advice_that_works(tmp_path):
    rows = EDGES.set_axis(EDGES.index + 1).to_csv(sep="\t", header=False)
    assert "row names" in refusal(read, tmp_path, "source\ttarget\tweight\n" + rows)
    assert_is_the_network(read(tmp_path, "row\tsource\ttarget\tweight\n" + rows))


@pytest.mark.parametrize(
    "lines",
    [
        [str(edge) for edge in NETWORK.edges],
        [str(list(edge)) for edge in NETWORK.edges],
        ["source,target", *(f'{node},"{set(NETWORK[node])}"' for node in NETWORK)],
        ["source,target", *(f'{1000 + source},"{1000 + target:,}"' for source, target in NETWORK.edges)],
        [f"{source}: {target}" for source, target in NETWORK.edges],
        ["source,target", *(f"n{source}\N{ZERO WIDTH SPACE},n{target}" for source, target in NETWORK.edges)],
    ],
    ids=["tuples", "lists", "sets of neighbours", "thousands", "colons", "invisible"],
)
def test_punctuation_makes_no_new_nodes(tmp_path, lines):
    assert "dataset.exact_ids" in refusal(read, tmp_path, "\n".join(lines), name="edges.txt")


def test_a_multiline_adjacency_list_is_refused(tmp_path):
    nx.write_multiline_adjlist(NETWORK, tmp_path / "edges.adjlist")
    assert "bracket" in refusal(gasser.read, tmp_path / "edges.adjlist")
    nx.write_multiline_adjlist(nx.relabel_nodes(nx.cycle_graph(20), "n{}".format), tmp_path / "edges.adjlist")
    assert "{}" in refusal(gasser.read, tmp_path / "edges.adjlist")


@pytest.mark.parametrize("pairs_of", [lambda pairs: pairs, lambda pairs: pairs[pairs["from"] < pairs["to"]]])
def test_a_matrix_in_long_form_is_not_the_complete_graph(tmp_path, pairs_of):
    entries = nx.to_pandas_adjacency(NETWORK).stack().rename_axis(["from", "to"]).rename("Freq").reset_index()
    table = pairs_of(entries).to_csv(index=False)
    as_weights, _ = advised(refusal(read, tmp_path, table))
    assert_is_the_network(read(tmp_path, table, **dict([as_weights])))


@pytest.mark.parametrize("nodes", [None, "id\n" + "\n".join(map(str, NETWORK))])
@pytest.mark.parametrize("width", [2, 3])
def test_a_first_row_0_1_is_a_header_or_an_edge_as_the_user_says(tmp_path, width, nodes):
    without_first_edge = EDGES.iloc[1:, :width]
    table = without_first_edge.set_axis(range(width), axis=1).to_csv(index=False)
    as_header, as_edge = advised(refusal(read, tmp_path, table, nodes))
    assert read(tmp_path, table, nodes, **dict([as_header])).num_edges == len(EDGES) - 1
    assert read(tmp_path, table, nodes, **dict([as_edge])).num_edges == len(EDGES)


def test_a_first_row_0_1_needs_no_key_if_that_edge_recurs_or_pandas_would_not_write_it(tmp_path):
    ends = EDGES[["source", "target"]]
    assert read(tmp_path, ends.set_axis([0, 1], axis=1).to_csv(index=False)).num_edges == len(EDGES)
    assert read(tmp_path, ends.to_csv(index=False, header=False, sep=" "), name="edges.txt").num_edges == len(EDGES)


def test_times_of_day_under_from_and_to_are_no_nodes(tmp_path):
    calls = "caller,callee,from,to\nann,bob,9:00,9:30\nbob,cy,9:30,10:15\n"
    assert "dataset.source" in refusal(read, tmp_path, calls)
    assert read(tmp_path, calls, source="caller", target="callee").node_ids == ("cy", "ann", "bob")


def test_a_matrix_in_long_form_may_cover_two_years_but_a_column_of_years_is_no_weight():
    entries = nx.to_pandas_adjacency(NETWORK).stack().rename_axis(["source", "target"]).rename("value").reset_index()
    years = pd.concat([entries.assign(year=2023), entries.assign(year=2024)])[1:]
    assert ("weight", "value") in advised(refusal(gasser.read, years))
    assert gasser.read(years.drop(columns="value")).num_edges == 34 * 33 // 2


def test_rs_missing_target_is_no_hub_among_names(tmp_path):
    assert "'NA'" in refusal(read, tmp_path, with_names(EDGES[["source", "target"]]).to_csv(index=False) + "Aey,NA\n")


@pytest.mark.parametrize("separator", [" ", " / "])
def test_several_targets_in_a_cell_are_not_one_node(tmp_path, separator):
    rows = [f"{node},{separator.join(map(str, NETWORK[node]))}\n" for node in NETWORK]
    assert "several nodes" in refusal(read, tmp_path, "source,target\n" + "".join(rows))


@pytest.mark.parametrize("heading", ["", "target2"])
def test_further_targets_in_later_columns_are_not_lost(tmp_path, heading):
    table = f"source,target,{heading}\nann,bob,cy\nbob,cy,\ncy,dee,ann\n"
    (leaving_out,) = advised(refusal(read, tmp_path, table))
    assert read(tmp_path, table, **dict([leaving_out])).num_edges == 3


def test_an_index_that_pandas_saved_twice_is_left_out(tmp_path):
    nodes = pd.DataFrame({"id": list(NETWORK), "age": [node % 7 for node in NETWORK]}).sample(frac=1, random_state=0)
    saved_twice = nodes.rename_axis("Unnamed: 0").reset_index().to_csv()
    assert read(tmp_path, EDGES.to_csv(index=False), saved_twice).num_features == 1


def with_negative_samples(heading, yes, no):
    non_edges = pd.DataFrame(list(nx.non_edges(NETWORK))[:78], columns=["source", "target"])
    return pd.concat([EDGES[["source", "target"]].assign(**{heading: yes}), non_edges.assign(**{heading: no})])


@pytest.mark.parametrize(("heading", "yes", "no"), [("label", 1, 0), ("Is edge", True, False), ("y", 1.0, 0.0)])
def test_negative_samples_are_no_edges(tmp_path, heading, yes, no):
    table = with_negative_samples(heading, yes, no).to_csv(index=False)
    as_weights, as_attribute = advised(refusal(read, tmp_path, table))
    assert read(tmp_path, table, **dict([as_weights])).num_edges == 78
    assert read(tmp_path, table, **dict([as_attribute])).num_edges == 2 * 78


def test_a_matrix_of_yes_and_no_in_long_form_is_no_complete_graph():
    is_edge = nx.to_pandas_adjacency(NETWORK).stack().rename_axis(["source", "target"]) > 0
    entries = is_edge.map({True: "yes", False: "no"}).rename("knows").reset_index()
    assert "remove those rows" in refusal(gasser.read, entries)
    assert gasser.read(entries[entries["knows"] == "yes"]).num_edges == 78


def test_other_booleans_and_a_graphs_own_labels_are_attributes_of_real_edges():
    assert gasser.read(with_negative_samples("paid", 1, 0)).num_edges == 2 * 78
    network = nx.from_pandas_edgelist(with_negative_samples("label", 1, 0), edge_attr=True)
    assert gasser.read(network).num_edges == 2 * 78


@pytest.mark.parametrize("mark", ["〃", "''", "ditto", '-"-'])
def test_a_ditto_mark_is_no_hub(mark):
    edges = with_names(EDGES[["source", "target"]])
    edges.loc[edges["source"].duplicated(), "source"] = mark
    assert repr(mark) in refusal(gasser.read, edges)


@pytest.mark.parametrize("line", ["- {},{}\n", "• {},{}\n", "* {} {}\n"])
def test_a_bullet_is_neither_a_node_nor_part_of_one(tmp_path, line):
    rows = [line.format(*ends) for ends in with_names(EDGES[["source", "target"]]).to_numpy()]
    assert "dataset." in refusal(read, tmp_path, "".join(rows), header=False)


def test_a_ditto_mark_is_no_category_of_edges():
    assert "ditto mark" in refusal(gasser.read, EDGES.assign(how=["met", '"', "wrote"] * 26))


def without_header(*columns):
    return "".join(" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


CODES = EDGES.index % 3 + 1
SECONDS = 1_246_262_420 + 20 * EDGES.index


@pytest.mark.parametrize(
    "columns",
    [
        (SECONDS, EDGES["source"], EDGES["target"]),
        (CODES + 100, EDGES["source"], EDGES["target"]),
        (EDGES["source"], CODES, EDGES["target"]),
    ],
    ids=["time first", "type first", "triples"],
)
def test_the_ends_may_be_later_among_three_columns_of_integers(tmp_path, columns):
    table = without_header(*columns)
    source, target, *_ = advised(refusal(read, tmp_path, table))
    assert read(tmp_path, table, **dict([source, target])).num_edges == 78


def test_weights_that_equal_some_ids_are_still_weights(tmp_path):
    weights = EDGES.index % 30 + 1
    graph = read(tmp_path, without_header(EDGES["source"], EDGES["target"], weights))
    assert graph.weights.sum() == sum(weights)


@pytest.mark.parametrize("third", [CODES - 1, 500 + 7 * EDGES.index], ids=["codes from 0", "seconds since a start"])
def test_codes_and_times_after_the_ends_are_no_weights(tmp_path, third):
    table = without_header(EDGES["source"], EDGES["target"], third)
    _, unweighted = advised(refusal(read, tmp_path, table))
    assert read(tmp_path, table, **dict([unweighted])).num_edges == 78


@pytest.mark.parametrize(("heading", "yes", "no"), [("label", "positive", "negative"), ("outcome", 1, -1)])
def test_negative_samples_may_be_marked_otherwise_than_by_0(heading, yes, no):
    message = refusal(gasser.read, with_negative_samples(heading, yes, no))
    assert advised(message) == [("layout", "edges")]


def test_a_column_named_target_may_mark_negative_samples():
    pairs = with_negative_samples("mark", 1, 0).set_axis(["src", "dst", "target"], axis=1)
    as_weights, _ = advised(refusal(gasser.read, pairs))
    assert gasser.read(pairs, **dict([as_weights])).num_edges == 78


def test_a_last_column_named_source_may_say_where_a_row_came_from():
    pairs = nx.to_pandas_edgelist(nx.cycle_graph(78))
    genes = pairs.map("gene{}".format).set_axis(["factor", "target"], axis=1)
    genes["source"] = ["ENCODE", "ChEA"] * 39
    as_provenance, as_nodes = advised(refusal(gasser.read, genes))
    assert gasser.read(genes, **dict([as_provenance])).num_edges == 78
    assert "ENCODE" in gasser.read(genes, **dict([as_nodes])).node_ids
    assert_is_the_network(gasser.read(EDGES[["weight", "target", "source"]]))


@pytest.mark.parametrize("heading", ["index", "idx", "Unnamed: 0"])
def test_a_shuffled_frames_former_index_may_hold_the_ids(heading):
    clubs = pd.DataFrame({"label": nx.get_node_attributes(NETWORK, "club")})
    nodes = clubs.sample(frac=1, random_state=0).reset_index(names=heading)
    assert "do the edges name the nodes by" in refusal(gasser.read, EDGES, nodes=nodes)
    graph = gasser.read(EDGES, nodes=nodes.rename(columns={heading: "id"}))
    assert [graph.class_names[label] for label in graph.labels] == list(clubs["label"][map(int, graph.node_ids)])
    assert gasser.read(EDGES, nodes=clubs.reset_index(names=heading)).num_nodes == 34


@pytest.mark.parametrize("headings", [["user_id", "anime_id"], ["studentId", "schoolId"], ["drug", "disease"]])
def test_equal_ids_under_two_nouns_may_be_two_nodes(headings):
    pairs = EDGES[["source", "target"]].set_axis(headings, axis=1)
    two_kinds, one_kind = advised(refusal(gasser.read, pairs))
    assert gasser.read(pairs, **dict([two_kinds])).num_nodes == pairs.nunique().sum()
    assert gasser.read(pairs, **dict([one_kind])).num_nodes == 34


@pytest.mark.parametrize(
    "headings", [["user_id", "friend_id"], ["parentId", "childId"], ["drug1", "drug2"], ["userId", "ratedUserId"]]
)
def test_equal_ids_under_two_roles_are_one_node(headings):
    assert gasser.read(EDGES[["source", "target"]].set_axis(headings, axis=1)).num_nodes == 34


@pytest.mark.parametrize(
    ("heading", "yes", "no"), [("labels", 1, 0), ("y_true", 1, 0), ("is_negative", 0, 1), ("sample", "pos", "neg")]
)
def test_the_error_names_the_first_negative_sample(heading, yes, no):
    assert f"row 78: does '{no}' under" in refusal(gasser.read, with_negative_samples(heading, yes, no))


def test_a_later_file_may_not_add_negative_samples(tmp_path):
    nodes = "id,age\n" + "".join(f"{node},{node % 7}\n" for node in NETWORK)
    trained = read(tmp_path, EDGES[["source", "target"]].assign(y=1).to_csv(index=False), nodes)
    later = with_negative_samples("y", 1, 0).to_csv(index=False)
    assert "no edge" in refusal(read, tmp_path, later, nodes, like=trained.schema)


def test_a_column_that_marks_no_negative_samples_may_still_be_a_leak():
    edges = nx.to_pandas_edgelist(nx.cycle_graph(200, nx.DiGraph))
    nodes = pd.DataFrame({"id": range(200), "label": [int(node % 5 == 0) for node in range(200)]})
    edges["label"] = edges["source"].map(nodes["label"])
    _, all_are_edges = advised(refusal(gasser.read, edges, nodes=nodes))
    assert "repeats the label" in refusal(gasser.read, edges, nodes=nodes, **dict([all_are_edges]))


def test_an_edge_index_is_not_two_edges(tmp_path):
    edge_index = pd.DataFrame(EDGES[["source", "target"]].to_numpy().T)
    assert "transpose" in refusal(gasser.read, edge_index, weight=None)
    assert "transpose" in refusal(read, tmp_path, edge_index.to_csv(index=False, header=False), weight=None)


def test_a_column_named_target_may_be_a_label_beside_the_destination():
    payments = EDGES[["source", "target"]].set_axis(["source", "destination"], axis=1)
    payments = pd.concat([payments, payments + 34]).assign(target=[0, 1, 2] * 52)
    as_label, _ = advised(refusal(gasser.read, payments))
    assert gasser.read(payments, **dict([as_label])).num_edges == 2 * 78


def test_minus_one_for_no_parent_is_no_hub():
    tree = pd.DataFrame({"source": range(20), "target": [-1, -1, *range(18)]})
    assert "'-1'" in refusal(gasser.read, tree)


def test_the_first_edge_is_not_lost_to_pandass_header(tmp_path):
    (EDGES[["source", "target"]] + 1).to_csv(tmp_path / "edges.csv", header=False, index=False)
    assert "with no header" in refusal(gasser.read, pd.read_csv(tmp_path / "edges.csv"))
    assert gasser.read(pd.read_csv(tmp_path / "edges.csv", header=None)).num_edges == 78


def test_items_numbered_with_gaps_are_not_the_users_of_the_same_number(tmp_path):
    users, items = EDGES["source"].rank(method="dense").astype(int), 3 * (34 - EDGES["target"])
    table = without_header(users, items)
    two_kinds, _ = advised(refusal(read, tmp_path, table))
    assert read(tmp_path, table, **dict([two_kinds])).num_nodes == users.nunique() + items.nunique()


def test_a_later_file_has_one_kind_of_node_if_the_trained_one_had(tmp_path):
    nodes = "id,age\n" + "".join(f"{node},{node % 7}\n" for node in range(100))
    trained = read(tmp_path, EDGES[["source", "target"]].to_csv(index=False), nodes)
    later = without_header(range(1, 21), range(57, -1, -3))
    assert "dataset.bipartite" in refusal(read, tmp_path, later, nodes)
    assert read(tmp_path, later, nodes, like=trained.schema).num_nodes == 100


def test_negative_samples_are_asked_about_though_the_nodes_have_a_label_too():
    nodes = pd.DataFrame({"id": list(NETWORK), "label": [node % 2 for node in NETWORK]})
    pairs = with_negative_samples("label", 1, 0)
    as_weights, _ = advised(refusal(gasser.read, pairs, nodes=nodes))
    assert gasser.read(pairs, nodes=nodes, **dict([as_weights])).num_edges == 78


def test_a_reordered_frames_stale_index_does_not_replace_its_ids():
    nodes = pd.DataFrame({"node_id": range(33, -1, -1), "age": range(34)}).sort_values("node_id")
    assert ("id", "node_id") in advised(refusal(gasser.read, EDGES, nodes=nodes))


def test_a_parquet_node_table_without_an_id_column_names_the_key(tmp_path):
    pd.DataFrame({"node_id": list(NETWORK), "age": 1.5}).to_parquet(tmp_path / "nodes.parquet")
    assert "dataset.id" in refusal(gasser.read, EDGES, nodes=tmp_path / "nodes.parquet")
