import io
import zipfile

import networkx as nx
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.utils import from_networkx, from_smiles

import gasser
from gasser.datasets import download
from gasser.datasets.tu import TuDataset
from gasser.errors import GasserError
from tests.sets.forms import FORMS, as_data, as_tables, chains, read, write_tu

GRAPHS = chains(12)


def lone_node(label=0):
    graph = nx.Graph(label=label)
    graph.add_node(0, element="N")
    return graph


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_set(form, tmp_path):
    edgeless = nx.Graph(nx.create_empty_copy(GRAPHS[0]))
    graphs = [lone_node(1), *GRAPHS, edgeless, lone_node()]
    union = read(form, graphs, tmp_path)
    assert union.members.sizes.tolist() == [len(graph) for graph in graphs]
    lower, higher = union.members.graph_of[union.edges]
    assert torch.equal(lower, higher)
    assert lower.bincount(minlength=len(graphs)).tolist() == [graph.number_of_edges() for graph in graphs]
    assert union.labels.tolist() == [graph.graph["label"] for graph in graphs] and len(set(union.ids)) == len(graphs)
    elements = union.members.sum(union.features.to_dense()[:, :3])
    expected = [[[*dict(graph.nodes(data="element")).values()].count(name) for name in "CNS"] for graph in graphs]
    assert elements.tolist() == expected


def test_an_edge_counts_once_at_each_end_however_it_is_stored():
    once = Data(torch.rand(3, 1), torch.tensor([[0, 1], [1, 2]]), torch.tensor([[0.5], [2.0]]))
    twice = Data(once.x, torch.tensor([[0, 1, 1, 2, 2], [1, 2, 0, 1, 2]]), torch.tensor([0.5, 2, 0.5, 2, 9]))
    assert gasser.read([once, twice]).features[:, 1].tolist() == [0.5, 2.5, 2.0] * 2


def test_an_edge_table_alone_may_hold_the_labels_which_are_then_no_features():
    rows = ["g,source,target,bond,label", "b,1,2,single,x", "a,1,2,double,y", "b,2,3,double,x", "c,7,,,y"]
    union = gasser.read(pd.read_csv(io.StringIO("\n".join(rows))), graph="g")
    assert union.ids == ["b", "a", "c"] and union.members.sizes.tolist() == [3, 2, 1]
    assert union.labels.tolist() == [0, 1, 1]
    assert [column["name"] for column in union.schema["set"]["edges"]["columns"]] == ["bond"]


def test_the_rows_of_the_tables_may_come_in_any_order():
    edges, nodes, graphs = as_tables(GRAPHS)
    ordered = gasser.read(edges, nodes=nodes, graphs=graphs, graph="molecule")
    edges, nodes = (table.sample(frac=1, random_state=0) for table in (edges, nodes))
    shuffled = gasser.read(edges, nodes=nodes, graphs=graphs[::-1], graph="molecule")
    assert shuffled.ids == ordered.ids[::-1] and torch.equal(shuffled.labels, ordered.labels.flip(0))
    assert torch.equal(shuffled.members.digests, ordered.members.digests.flip(0))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda edges, nodes, graphs: (edges, nodes, graphs[1:]), "row 0: the graph 'g0'"),
        (lambda edges, nodes, graphs: (edges, nodes[1:], graphs), "node '0' is not"),
        (lambda edges, nodes, graphs: (edges, pd.concat([nodes, nodes[:1]]), graphs), "'0' repeats"),
        (lambda edges, nodes, graphs: (edges, nodes, pd.concat([graphs, graphs[:1]])), "'g0'"),
        (lambda edges, nodes, graphs: (edges.drop(columns="molecule"), nodes, graphs), "dataset.graph"),
        (lambda edges, nodes, graphs: (edges, nodes.merge(graphs.rename(columns={"label": "z"})), graphs), "'z'"),
    ],
)
def test_a_fault_in_the_tables_is_named(change, named):
    edges, nodes, graphs = change(*as_tables(GRAPHS))
    with pytest.raises(GasserError, match=named):
        gasser.read(edges, nodes=nodes, graphs=graphs, graph="molecule")


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"edge_index": torch.tensor([[0], [40]])}, "Graph 1 has an edge"),
        ({"x": None}, "Graph 1 needs"),
        ({"x": torch.ones(40, 2)}, "Graph 1 has another width"),
        ({"y": torch.ones(3)}, "one row of labels"),
    ],
)
def test_a_faulty_data_is_named(fault, named):
    graphs = list(map(as_data, GRAPHS))
    graphs[1] = Data(**graphs[1].to_dict() | fault)
    with pytest.raises(GasserError, match=named):
        gasser.read(graphs)


def test_a_saved_list_of_data_is_a_set(tmp_path):
    graphs = list(map(as_data, GRAPHS))
    torch.save(graphs, tmp_path / "graphs.pt")
    assert gasser.read(tmp_path / "graphs.pt").fingerprint == gasser.read(graphs).fingerprint


def test_a_batch_is_a_set_unless_its_labels_are_its_nodes():
    batch = Batch.from_data_list(list(map(as_data, GRAPHS)))
    assert gasser.read(batch).num_examples == len(GRAPHS)
    batch.y = batch.batch % 2
    assert gasser.read(batch).members is None
    bare = Batch.from_data_list([Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2)] * 3)
    assert gasser.read(bare).num_nodes == 6


def test_a_batch_of_heterogeneous_graphs_with_node_labels_is_one_graph():
    data = HeteroData()
    data["paper"].x = torch.arange(4.0)[:, None]
    data["paper"].y = torch.tensor([0, 1, 1, 0])
    data["author"].num_nodes = 2
    data["author", "writes", "paper"].edge_index = torch.tensor([[0, 0, 1, 1], [0, 1, 2, 3]])
    graph = gasser.read(Batch.from_data_list([data, data]))
    assert graph.members is None
    assert graph.labels.tolist() == [0, 1, 1, 0] * 2


def test_a_smiles_that_does_not_parse_is_named_and_shifts_no_label(tmp_path, caplog):
    rows = ["smiles,label", "CCO,a", "C1CC,b", "CCN,c", ",d", "CC O,e", "[Na+].[Cl-],a", "CCO,c", "CC\tO,f", "CCÖ,g"]
    (tmp_path / "molecules.csv").write_text("\n".join(rows), "utf-8")
    union = gasser.read(tmp_path / "molecules.csv", smiles="smiles", scaffolds=False)
    labels = [union.class_names[label] for label in union.labels]
    assert dict(zip(union.ids, labels, strict=True)) == {"CCO": "a", "CCN": "c", "[Na+].[Cl-]": "a", "CCO (2)": "c"}
    assert "lines 3, 5, 6, 9, 10," in caplog.text


def test_no_scaffold_is_in_two_parts_even_of_a_file_sorted_by_label():
    rings = [f"C1{'C' * size}{atom}1" for size in range(1, 16) for atom in "NOS"]
    table = pd.DataFrame({"smiles": [f"{'C' * side}{ring}" for ring in rings for side in (1, 2)]})
    union = gasser.read(table.assign(label=table.index >= 45), smiles="smiles")
    parts = vars(union.splits[0]).values()
    assert [len(part) for part in parts] == [72, 8, 10]
    assert sum(len((part // 2).unique()) for part in parts) == len(rings)
    assert all(len(union.labels[part].unique()) == 2 for part in parts)
    with pytest.raises(GasserError, match=r"dataset\.scaffolds"):
        gasser.read(pd.DataFrame({"smiles": ["CC", "CCC", "CO"], "label": [0, 1, 1]}), smiles="smiles")


def test_a_set_of_tudataset_is_downloaded_and_counted(tmp_path, monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for path in write_tu(GRAPHS, tmp_path / "files").iterdir():
            packed.write(path, f"TOY/{path.name}")
    monkeypatch.setattr(download, "urlopen", lambda url, timeout: io.BytesIO(archive.getvalue()))
    with pytest.raises(GasserError, match="hold 12 graphs"):
        TuDataset(name="TOY", graphs=13).read(tmp_path)


def molecules_of_pyg():
    rings = [f"{'C' * side}C1{'C' * size}{atom}1" for size in range(1, 11) for atom in "NOS" for side in (1, 2)]
    return [from_smiles(smiles).update({"y": torch.tensor([place % 2])}) for place, smiles in enumerate(rings)]


def test_pygs_molecules_are_split_by_scaffold_as_their_smiles_are(train):
    molecules = molecules_of_pyg()
    table = pd.DataFrame([(data.smiles, int(data.y)) for data in molecules], columns=["smiles", "label"])
    assert torch.equal(gasser.read(molecules).splits[0].test, gasser.read(table, smiles="smiles").splits[0].test)
    job = ["dataset=pyg", f"dataset._target_={__name__}.molecules_of_pyg", "method=propagated"]
    train(*job, tiny=False)
    train(*job, "dataset.scaffolds=false", tiny=False)
    assert sorted(len(result["splits"]) for result in train.results()) == [1, 10]
    molecules[3].smiles = "C1C"
    with pytest.raises(GasserError, match=r"dataset\.scaffolds"):
        gasser.read(molecules)


def test_data_without_x_is_read_as_the_networkx_graphs_that_it_came_from():
    graphs = [*chains(12), lone_node()]
    for place, graph in enumerate(graphs):
        graph.graph |= {"name": f"m{place}", "split": "train" if place < 9 else "test"}
        for source, _, attributes in graph.edges(data=True):
            attributes |= {"bond": "sd"[source % 2], "weight": 1 + source % 3}
    union, expected = gasser.read(list(map(from_networkx, graphs)), id="name"), gasser.read(graphs, id="name")
    assert union.num_features == 5 and torch.equal(union.features.to_dense(), expected.features.to_dense())
    assert torch.equal(union.weights, expected.weights) and union.ids == expected.ids
    assert union.splits[0].test.tolist() == [9, 10, 11, 12]


def test_datas_labels_are_never_lost_cut_or_copied_unnoticed():
    graphs = list(map(as_data, chains(40)))
    with pytest.raises(GasserError, match=r"dataset\.label"):
        gasser.read(graphs, label="activity")
    with pytest.raises(GasserError, match="one word"):
        gasser.read([data.clone().update({"y": ["get", "name"]}) for data in graphs])
    for data in graphs:
        data.x = torch.cat([data.x, data.y.expand(data.num_nodes, 1)], 1)
    with pytest.raises(GasserError, match=r"dataset\.keep"):
        gasser.read(graphs)
    assert gasser.read(graphs, keep="x").num_examples == 40


def test_a_word_for_a_gap_is_no_node():
    edges = pd.DataFrame({"g": list("aabc"), "source": list("1211"), "target": ["2", "3", "2", "NA"]})
    with pytest.raises(GasserError, match="'NA'"):
        gasser.read(edges, graph="g")


def test_a_set_is_not_taken_for_one_graph(tmp_path):
    edges = as_tables(GRAPHS)[0].rename(columns={"molecule": "graph_id"})
    with pytest.raises(GasserError, match=r"dataset\.graph=graph_id"):
        gasser.read(edges)
    assert gasser.read(edges, ignore="graph_id").members is None
    (tmp_path / "molecules.smi").write_text("CCO ethanol\nc1ccccc1 benzene\n")
    assert gasser.read(tmp_path / "molecules.smi").ids == ["CCO", "c1ccccc1"]
