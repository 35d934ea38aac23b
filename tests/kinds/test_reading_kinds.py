import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import gasser
from gasser.features.path_graphs import WALKS_PER_NODE, path_graph
from gasser.hetero import MAX_METAPATHS
from tests.kinds.helpers import hetero_data, library, read
from tests.reading.helpers import advised, refusal


def path_names(graph):
    return [path.name for path in graph.paths]


def sizes(graph):
    return {kind: len(graph.hetero.nodes_of(kind)) for kind in graph.hetero.kinds}


def test_the_same_id_in_two_kinds_is_two_nodes():
    edges, nodes = library()
    graph = read(edges, nodes)
    assert sizes(graph) == {"paper": 300, "author": 90, "venue": 9}
    assert graph.ids == [str(paper) for paper in range(300)] and graph.num_features == 1
    assert path_names(graph) == ["paper-author", "paper-venue"]
    unlabelled = read(edges, None)
    assert unlabelled.num_nodes == 399 and {"paper:1", "author:1", "venue:1"} < set(unlabelled.ids)
    assert read(edges, None, kind="venue").ids == [str(venue) for venue in range(9)]


def test_hetero_data_gives_the_graph_that_its_tables_do(tmp_path):
    edges, nodes = library()
    expected, data = read(edges, nodes), ToUndirected()(hetero_data(edges, nodes))
    torch.save(data, tmp_path / "graph.pt")
    for graph in (gasser.read(data), gasser.read(tmp_path / "graph.pt")):
        assert list(graph.hetero.relations) == ["writes", "appears"]
        assert torch.equal(graph.edges, expected.edges) and torch.equal(graph.labels, expected.labels)
        assert torch.equal(graph.splits[0].val, expected.splits[0].val)


def test_of_a_relation_and_its_reverse_the_one_with_columns_stays():
    edges, nodes = library()
    paid = edges["writes"].iloc[:, ::-1].assign(fee=np.random.default_rng(0).random(len(edges["writes"])))
    assert list(read(edges | {"pays": paid}, nodes).hetero.relations) == ["appears", "pays"]


def test_a_relation_in_the_other_direction_with_other_edges_is_kept():
    data = HeteroData()
    data["paper"].num_nodes, data["author"].num_nodes = 12, 14
    data["author", "writes", "paper"].edge_index = torch.tensor([[13], [0]])
    data["paper", "cites", "author"].edge_index = torch.tensor([[1], [0]])
    assert list(gasser.read(data).hetero.relations) == ["writes", "cites"]


def test_a_column_names_the_relations():
    edges, nodes = library()
    rows = []
    for name, table in edges.items():
        source, target = (kind[0] + table[kind].astype(str) for kind in table)
        rows.append(pd.DataFrame({"source": source, "type": name, "target": target}))
    named = {kind: table.assign(id=kind[0] + table["id"].astype(str)) for kind, table in nodes.items()}
    assert sorted(sizes(read(pd.concat(rows), named, relation="type")).values()) == [9, 90, 300]
    one_kind = read(pd.concat(rows), None, relation="type")
    assert one_kind.num_nodes == 399 and path_names(one_kind) == ["node-writes", "node-appears"]

    numbered = pd.concat(
        table.set_axis(["source", "target"], axis=1).assign(type=name) for name, table in edges.items()
    )
    assert "dataset.ends" in refusal(read, numbered, nodes, relation="type")
    ends = {name: list(table) for name, table in edges.items()}
    assert torch.equal(read(numbered, nodes, relation="type", ends=ends).edges, read(edges, nodes).edges)


@pytest.mark.parametrize("header", ["paper,paper", "citing_paper,cited_paper", "PaperID1,PaperID2"])
def test_a_relation_within_one_kind(tmp_path, header):
    edges, nodes = library()
    (tmp_path / "cites.csv").write_text(f"{header}\n0,1\n1,2\n")
    graph = read([edges["writes"], tmp_path / "cites.csv"], nodes)
    assert path_names(graph) == ["paper-author", "paper-cites"]
    assert path_graph(graph, graph.paths[1]).edges.tolist() == [[0, 1], [1, 2]]


def test_a_node_table_is_found_by_its_plural_or_by_its_ids():
    edges, nodes = library()
    assert sizes(read(edges, {"papers": nodes["paper"]})) == {"papers": 300, "author": 90, "venue": 9}
    papers = nodes["paper"].assign(id=[f"p{paper}" for paper in range(300)])
    cites = pd.DataFrame({"paper": ["p0", "p1"], "inspiration": ["p1", "p2"]})
    assert sizes(read({"cites": cites}, {"paper": papers})) == {"paper": 300}
    assert sizes(read({"cites": cites}, {"paper": papers}, ends={"cites": ["paper", "idea"]}))["idea"] == 2


@pytest.mark.parametrize("kinds", [["type1", "type2"], ["parent_company", "child_company"]])
def test_two_stated_kinds_with_similar_names_stay_apart(kinds):
    pairs = pd.DataFrame({"source": [0, 1, 2], "target": [1, 0, 0]})
    graph = read({"links": pairs}, None, ends={"links": kinds})
    assert sorted(node.partition(":")[0] for node in graph.ids) == sorted([kinds[0]] * 3 + [kinds[1]] * 2)


def test_a_date_an_amount_or_a_rows_own_id_is_no_end():
    edges, nodes = library()
    writes, papers = edges["writes"], {"paper": nodes["paper"]}
    dated = writes.assign(date="2024-01-31", fee=writes["paper"] / 4)[["date", "fee", "paper", "author"]]
    assert sizes(read({"writes": dated}, papers)) == {"paper": 300, "author": 90}
    numbered = writes.assign(contract=range(len(writes)))[["contract", "paper", "author"]]
    assert "dataset.ignore=[contract]" in refusal(read, {"writes": numbered}, papers)
    assert sizes(read({"writes": numbered}, papers, ignore=["contract"])) == {"paper": 300, "author": 90}


def test_letter_case_makes_no_second_relation():
    edges, nodes = library()
    roles = np.array(["wrote", "Wrote", "wrote", "edited"])[np.arange(len(edges["writes"])) % 4]
    graph = read(edges["writes"].assign(role=roles), nodes, relation="role")
    assert list(graph.hetero.relations) == ["edited", "wrote"]


def test_a_relation_that_repeats_the_label_stops_the_job():
    edges, nodes = library()
    edges["about"] = pd.DataFrame({"paper": nodes["paper"]["id"], "topic": 2 - nodes["paper"]["label"]})
    assert "'about'" in refusal(read, edges, nodes)
    assert "'about'" in refusal(gasser.read, hetero_data(edges, nodes))
    assert "'about'" in refusal(read, edges | {"about": edges["about"][::3]}, nodes)
    assert path_names(read(edges, nodes, paths=["topic"])) == ["paper-topic"]


@pytest.mark.parametrize("by_kind", [True, False])
def test_relations_that_are_named_after_the_classes_stop_the_job(by_kind):
    papers = library()[1]["paper"]
    nodes = {"paper": papers} if by_kind else papers
    rng = np.random.default_rng(0)
    cites = pd.DataFrame(rng.integers(len(papers), size=(900, 2)), columns=["source", "target"])
    keys = {"relation": "type", "ends": {name: ["paper", "paper"] for name in "abc"}}
    assert len(read(cites.assign(type=rng.choice(list("abc"), 900)), nodes, **keys).paths) == 3
    cites["type"] = np.array(list("abc"))[papers["label"][cites["source"]]]
    ((key, paths),) = advised(refusal(read, cites, nodes, **keys))
    assert len(read(cites, nodes, **keys, **{key: paths}).paths) == 3


def test_a_relation_or_a_column_that_repeats_several_labels_stops_the_job():
    edges, nodes = library()
    tags = np.random.default_rng(0).choice(["a", "a;b", "b;c", "c"], len(nodes["paper"]))
    papers = nodes["paper"].assign(label=tags)
    assert read(edges, nodes | {"paper": papers}).targets.shape[1] == 3
    about = pd.DataFrame({"paper": papers["id"], "topic": papers["label"].str.split(";")}).explode("topic")
    assert "'about'" in refusal(read, edges | {"about": about}, nodes | {"paper": papers})
    assert "'tags'" in refusal(read, edges, nodes | {"paper": papers.assign(tags=tags)})


def test_what_is_wrong_is_named():
    edges, nodes = library()
    message = refusal(read, edges, nodes | {"author": nodes["author"].drop(index=17)})
    assert "'17'" in message and "author" in message
    apart = pd.DataFrame({"city": ["Oslo", "Bern"], "country": ["Norway", "Switzerland"]})
    message = refusal(read, edges | {"lies": apart}, nodes)
    assert "'city'" in message and "dataset.paths" in message
    assert path_names(read(edges | {"lies": apart}, nodes, paths=["venue"])) == ["paper-venue"]
    assert "'article'" in refusal(read, edges, {"article": nodes["paper"]})
    assert "dataset.id" in refusal(read, edges, nodes, id="doi")
    assert "dataset.kind" in refusal(read, edges, nodes | {"author": nodes["author"].assign(label=[0, 1] * 45)})
    assert "dataset.nodes" in refusal(read, edges, nodes["paper"])
    assert "dataset.paths" in refusal(read, edges, nodes, paths=["paper-publisher"])
    assert "dataset.label" in refusal(read, edges, nodes, label="topic")
    data = hetero_data(edges, nodes)
    data["author"].x = data["author"].x[:80]
    assert "'author'" in refusal(gasser.read, data)


def test_paths_stay_within_their_limit_and_a_key_overrides_them():
    edges, nodes = library()
    employs = pd.DataFrame({"author": range(90), "school": np.arange(90) % 7})
    lies = pd.DataFrame({"school": range(7), "city": np.arange(7) % 2})
    edges |= {"employs": employs, "lies": lies}
    assert path_names(read(edges, nodes))[2:] == ["paper-author-school", "paper-author-school-city"]
    assert path_names(read(edges, nodes, paths=["writes-employs", "paper-venue-paper"])) == [
        "paper-author-school",
        "paper-venue-paper",
    ]
    reviews = {f"reviews{number}": edges["writes"][number::7] for number in range(6)}
    assert len(read(edges | reviews, nodes).paths) == MAX_METAPATHS


def test_a_paths_graph_is_a_sparse_sample_of_its_product_whatever_the_order_of_the_rows():
    edges, nodes = library()
    graph = read(edges, nodes)
    for path in graph.paths:
        (step,) = graph.hetero.transition_matrices(path)
        lower, higher = path_graph(graph, path).edges.numpy()
        assert 300 < len(lower) <= WALKS_PER_NODE * 300 and (step @ step.T).toarray()[lower, higher].all()
    shuffled = read(
        *({name: table.sample(frac=1, random_state=0) for name, table in tables.items()} for tables in library())
    )
    pairs = [set(map(frozenset, np.array(each.ids)[each.edges.T])) for each in (graph, shuffled)]
    assert pairs[0] == pairs[1]


@pytest.mark.parametrize(("name", "pairs"), [("aminer", ["pa", "pr"]), ("freebase", ["ma", "md", "mw"])])
def test_hecos_layout_on_made_up_files(tmp_path, name, pairs):
    folder, rng = tmp_path / f"heco_{name}" / "raw", np.random.default_rng(0)
    folder.mkdir(parents=True)
    np.save(folder / "labels.npy", np.arange(300) % 3)
    for pair in pairs:
        np.savetxt(folder / f"{pair}.txt", np.c_[np.arange(300), rng.integers(30, size=300)], "%d", "\t")
    for part, nodes in zip(("train", "val", "test"), np.split(np.arange(300), [120, 200]), strict=True):
        np.save(folder / f"{part}_40.npy", nodes)
    graph = gasser.dataset(f"heco_{name}", tmp_path, labelled=300, train_per_class=40)
    assert len(graph.paths) == len(pairs) and graph.splits[0].sizes == {"train": 120, "val": 80, "test": 100}
    assert "dataset.labelled" in refusal(gasser.dataset, f"heco_{name}", tmp_path, train_per_class=40)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heco_acm", {"paper": 4019, "author": 7167, "subject": 60}),
        ("heco_dblp", {"author": 4057, "paper": 14328, "conference": 20, "term": 7723}),
    ],
)
def test_hecos_graphs(real_data, name, expected):
    graph = gasser.dataset(name, real_data(name))
    assert sizes(graph) == expected and len(graph.splits[0].train) == 20 * graph.num_classes


def test_a_kind_with_no_table_gets_no_node_from_a_tab_or_a_point():
    edges, nodes = library()
    venues = edges["appears"]["venue"].astype(str)
    with_tab = edges["appears"].assign(venue=("hall " + venues).mask(venues.index == 5, "hall\t1"))
    assert "dataset.exact_ids" in refusal(read, edges | {"appears": with_tab}, nodes)
    with_points = edges["appears"].assign(venue=venues + ".0")
    assert read(edges | {"appears": with_points}, nodes).hetero.ids == read(edges, nodes).hetero.ids


def test_a_numbered_relation_does_not_replace_a_file_of_that_name(tmp_path):
    paths = [tmp_path / "cites_3.csv", tmp_path / "may" / "cites.csv", tmp_path / "june" / "cites.csv"]
    for target, path in enumerate(paths, 1):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"source,target\n0,{target}\n")
    graph = gasser.read(paths)
    assert list(graph.hetero.relations) == ["cites_3", "cites", "cites_3_2"]
    assert graph.edges.tolist() == [[0, 0, 0], [1, 2, 3]]


def test_a_prefixed_relation_does_not_replace_a_table_of_that_name():
    tables = {
        "june_cites": pd.DataFrame({"source": [0], "target": [1]}),
        "may": pd.DataFrame({"source": [0], "target": [2], "type": "cites"}),
        "june": pd.DataFrame({"source": [0], "target": [3], "type": "cites"}),
    }
    graph = gasser.read(tables, relation="type")
    assert list(graph.hetero.relations) == ["june_cites", "cites", "june_cites_2"]
    assert graph.edges.tolist() == [[0, 0, 0], [1, 2, 3]]
