"""Every format gives the graph that was written, and a damaged file gives a graph or a GasserError."""

import gzip
import pickle
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from gasser.datasets.file import File, as_graph
from gasser.errors import GasserError
from gasser.graph import Graph
from gasser.reading import limits
from tests.helpers import ROOT
from tests.reading.helpers import pairs, read, refusal

TABLES = ["csv", "tsv", "csv.gz", "csv.bz2", "csv.xz", "csv.zip", "parquet", "xlsx"]
NETWORKS = ["graphml", "graphml.gz", "gml", "gexf"]
ARRAYS = ["npz gnn-benchmark", "npz heterophilous", "npz pyg", "pt", "pt data", "mat"]
FORMS = [*TABLES, *NETWORKS, *ARRAYS, "mtx", "mtx.gz", "npz scipy", "npy", "adjlist", "edgelist"]


def sample(ids, seed=0, share=0.4):
    rng, n = np.random.default_rng(seed), len(ids)
    keys = np.union1d(rng.choice(n * n, int(share * n * n), replace=False), [1, n + 2])
    features = rng.standard_normal((n, 3)).astype(np.float32) * (rng.random((n, 3)) < share)
    features[0] = 5  # no column is constant
    return ids, np.stack([keys // n, keys % n]), rng.random(len(keys), np.float32) + 0.1, features, np.arange(n) % 3


NAMES = st.text(st.sampled_from('07NAé ,;"#=-x'), min_size=1, max_size=5).filter(lambda text: text == text.strip())
IDS = st.lists(NAMES.filter(lambda text: not text.startswith(("=", "# ", "---"))), min_size=3, max_size=10, unique=True)
GRAPHS = st.builds(sample, IDS, st.integers(0, 10_000), st.floats(0.1, 1))
SAMPLE = sample(list("abcdefgh"))


def write(form, folder, ids, edges, weights, features, labels):
    suffix = form.partition(" ")[0]
    path, n = folder / f"graph.{suffix}", len(ids)
    nodes = pd.DataFrame(features.astype(float), columns=list("abc")).assign(id=ids, label=labels)
    adjacency = scipy.sparse.csr_array((weights, tuple(edges)), (n, n))
    network = nx.DiGraph()
    if form in TABLES:
        names = np.array(ids)
        table = pd.DataFrame({"source": names[edges[0]], "target": names[edges[1]], "weight": weights.astype(float)})
        for file, frame in ((path, table), (folder / f"nodes.{suffix}", nodes)):
            writer = {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(form, frame.to_csv)
            writer(file, index=False, **{"sep": "\t"} if form == "tsv" else {})
        return File(path=path, nodes=folder / f"nodes.{suffix}")
    if form in NETWORKS:
        network.add_nodes_from(nodes.rename(columns={"label": "kind"}).set_index("id").to_dict("index").items())
        network.add_weighted_edges_from((ids[a], ids[b], float(w)) for a, b, w in zip(*edges, weights, strict=True))
        getattr(nx, f"write_{suffix.removesuffix('.gz')}")(network, path)
        return File(path=path, label="kind")
    arrays = {"x": features, "edge_index": edges, "edge_weight": weights, "y": labels}
    if form == "npz gnn-benchmark":
        matrices, parts = {"adj": adjacency, "attr": scipy.sparse.csr_array(features)}, "data indices indptr shape"
        np.savez(path, labels=labels, **{f"{k}_{p}": getattr(v, p) for k, v in matrices.items() for p in parts.split()})
    elif form == "npz heterophilous":
        np.savez(path, edges=edges.T, node_features=features, node_labels=labels)
    elif form == "npz pyg":
        np.savez_compressed(path, **arrays)
    elif suffix == "pt":
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        torch.save(Data(**tensors) if form == "pt data" else tensors, path)
    elif form == "mat":
        stored = {"Network": adjacency.astype(float), "Attributes": scipy.sparse.csc_array(features.astype(float))}
        scipy.io.savemat(path, stored | {"Label": labels}, do_compression=True)
    elif suffix.startswith("mtx"):
        with gzip.open(path, "wb") if form == "mtx.gz" else path.open("wb") as file:
            scipy.io.mmwrite(file, adjacency.astype(float))
    elif suffix in ("npz", "npy"):
        scipy.sparse.save_npz(path, adjacency) if suffix == "npz" else np.save(path, adjacency.toarray())
    else:
        getattr(nx, f"write_{form}")(nx.from_scipy_sparse_array(adjacency.astype(float), create_using=network), path)
    if form in ARRAYS:
        return File(path=path)
    nodes.assign(id=np.arange(n) + suffix.startswith("mtx")).to_csv(folder / "nodes.csv", index=False)
    return File(path=path, nodes=folder / "nodes.csv")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0.1, 1], ids=["sparse", "full"])
def test_a_graph_comes_back_from_each_format(tmp_path, form, share):
    check_round_trip(tmp_path, form, sample(["007", "7", "NA", "é x", 'a,"b";', "#c", "-"], share=share))


@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx", "gml"])
@settings(max_examples=6)
@given(GRAPHS)
def test_any_ids_come_back(form, drawn):
    with tempfile.TemporaryDirectory() as folder:
        check_round_trip(Path(folder), form, drawn, comments=False)


def check_round_trip(folder, form, drawn, **keys):
    ids, (edges, weights, features, labels) = drawn[0], map(torch.from_numpy, drawn[1:])
    if form == "npz heterophilous":
        edges = torch.cat([edges, edges.flip(0)], 1)
    weights = None if form in ("npz heterophilous", "adjlist") else weights
    graph = replace(write(form, folder, *drawn), **keys).read(folder)
    assert graph.fingerprint == Graph.build(features, edges, weights, labels=labels).fingerprint
    assert form not in TABLES + NETWORKS or graph.node_ids == tuple(ids)


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_gives_a_graph_or_an_error_that_names_a_file(tmp_path, form):
    file, rng, refused = write(form, tmp_path, *SAMPLE), np.random.default_rng(0), 0
    for path in file.files(tmp_path):
        whole = path.read_bytes()
        for _ in range(2 if form == "mat" else 8):  # each of those starts a process
            start = int(rng.integers(len(whole)))
            end = len(whole) if rng.random() < 0.25 else start + int(rng.integers(4))
            patch = bytes(rng.choice(list(b'\xff\x00"\n,9-e.x'), rng.integers(4)).tolist())
            path.write_bytes(whole[:start] + patch + whole[end:])
            try:
                assert file.read(tmp_path).num_nodes
            except GasserError as error:
                refused += 1
                assert str(tmp_path) in str(error)
        path.write_bytes(whole)
    assert refused


@pytest.mark.parametrize("form", FORMS)
def test_the_limits_hold_for_each_format(tmp_path, monkeypatch, form):
    file = write(form, tmp_path, *SAMPLE)
    for limit, value in (("MAX_NODES", 7), ("MAX_EDGES", 9), ("MAX_FILE_BYTES", 50)):
        with monkeypatch.context() as patch, pytest.raises(GasserError, match="limit"):
            patch.setattr(limits, limit, value)
            file.read(tmp_path)


@pytest.mark.parametrize("form", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "xlsx", "graphml.gz", "npz pyg", "mat"])
def test_the_unpacked_size_counts(tmp_path, monkeypatch, form):
    ids, edges, weights, features, labels = sample([f"node number {number}" for number in range(40)], share=1)
    file = write(form, tmp_path, ids, edges, np.ones_like(weights), features, labels)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", max(path.stat().st_size for path in file.files(tmp_path)))
    with pytest.raises(GasserError, match="limit"):
        file.read(tmp_path)


def test_a_graph_as_large_as_ogbn_products_is_within_the_limits():
    assert limits.MAX_NODES >= 2_500_000 and limits.MAX_EDGES >= 2 * 62_000_000
    assert limits.MAX_CELLS >= 2_500_000 * 100 and limits.MAX_FILE_BYTES >= 2_500_000 * 100 * 21


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.json", b'{"nodes": []}', "read_json"),
        ("g.txt", b'[{"source": 1, "target": 2}]', "read_json"),
        ("g.bin", pickle.dumps([1]), "gasser.read"),
        ("g.net", b"*Vertices 2\n", "gasser.read"),
        ("g.dot", b"digraph G {\na -> b\n}", "gasser.read"),
        ("g.h5ad", b"\x89HDF\r\n", "gasser.read"),
        ("g.mat", b"MATLAB 7.3 MAT-file".ljust(128), "-v7"),
        ("g.tar.gz", gzip.compress(b"x"), "gasser.read"),
        ("g.mtx", b"%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", "dataset.bipartite=true"),
        ("g.mtx", b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n", "dataset.weight=null"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_not_read_is_named_with_a_way_out(tmp_path, name, content, message):
    with pytest.raises(GasserError, match=message):
        read(tmp_path, content, name=name)


def test_damage_that_crashes_scipy_is_an_error_too(tmp_path):
    scipy.io.savemat(path := tmp_path / "g.mat", {"A": np.eye(3)})
    content = bytearray(path.read_bytes())
    content[176] = 0  # the type of the matrix's values
    with pytest.raises(GasserError, match=r"g\.mat"):
        read(tmp_path, bytes(content), name="g.mat")
    with pytest.raises(GasserError, match=r"g\.mtx"):
        read(tmp_path, b"%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\0\n", name="g.mtx")


def test_a_matlab_variable_with_a_row_for_each_node_needs_its_key(tmp_path):
    stored = {"A": 1 - np.eye(3), "words": np.arange(6.0).reshape(3, 2), "topic": [0, 1, 1], "version": 2}
    scipy.io.savemat(tmp_path / "g.mat", stored)
    assert "dataset.ignore=[words,topic]" in refusal(read, tmp_path, None, name="g.mat")
    graph = read(tmp_path, None, name="g.mat", keep="words", label="topic")
    assert (graph.num_features, graph.labels.tolist()) == (2, [0, 1, 1])
    assert read(tmp_path, None, name="g.mat", ignore=["words", "topic"]).labels is None


def test_a_zip_file_holds_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("e.csv", "1,2\n")
        archive.writestr("__MACOSX/._e.csv", "\0")
    assert read(tmp_path, None, name="e.zip").num_edges == 1
    with zipfile.ZipFile(tmp_path / "e.zip", "a") as archive:
        archive.writestr("more.csv", "2,3\n")
    assert "e.zip" in refusal(read, tmp_path, None, name="e.zip")


def test_one_workbook_may_hold_both_tables_below_titles(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheets = {
        "Links": [["source", "target"], [1, 2], [2, 3]],
        "People": [["Our people"], [], ["ID", "pay"], [1, 3.953], [2, 1], [3, 2], ["Total", 6.953]],
    }
    for name, rows in sheets.items():
        list(map(book.create_sheet(name).append, rows))
    book.save(path := tmp_path / "book.xlsx")
    graph = File(path=path, nodes=path).read(tmp_path)
    assert graph.node_ids == ("1", "2", "3") and graph.features.flatten().tolist() == pytest.approx([3.953, 1, 2])
    book["People"]["XFD1048576"] = "stray"
    book.save(path)
    with pytest.raises(GasserError, match="limit"):
        File(path=path, nodes=path).read(tmp_path)


def test_a_csv_needs_no_other_formats_library(tmp_path):
    (tmp_path / "e.csv").write_text("1,2\n")
    code = "import sys; from gasser.datasets.file import File; File(path=sys.argv[1]).read(None); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "e.csv"], cwd=ROOT, text=True).split()
    assert not {"networkx", "sklearn", "torch_geometric", "scipy.io"} & set(loaded)


def test_a_networkx_graph_keeps_its_names_attributes_and_weights():
    network = nx.Graph([((0, 1), "bo", {"weight": 2}), ("bo", 3.5)])
    for number, node in enumerate(network):
        network.nodes[node].update(x=np.array([number, 7 + number]), city="ab"[number % 2], y=number % 2)
    graph = as_graph(network)
    assert (graph.node_ids, graph.weights.tolist(), graph.directed) == (("(0, 1)", "bo", "3.5"), [2, 1], False)
    assert graph.features.to_dense().tolist() == [[0, 7, 1, 0], [1, 8, 0, 1], [2, 9, 1, 0]]
    assert graph.labels.tolist() == [0, 1, 0] and as_graph(network, labelled=False).num_features == 4
    later = nx.Graph([("new", "bo")])
    nx.set_node_attributes(later, {"new": {"city": "b", "x": [5, 6]}, "bo": {"city": "c", "x": [1, 7]}})
    assert as_graph(later, schema=graph.schema).features.to_dense().tolist() == [[5, 6, 0, 1], [1, 7, 0, 0]]


def test_dataframes_of_any_types():
    edges = pd.DataFrame({"from": [10, 20], "to": [20.0, 30.0], "weight": [1, 3]})
    columns = {
        "kind": pd.Categorical(["u", "v", "u"]),
        "age": pd.array([1, None, 3], "Int64"),
        "ok": [True, False, True],
        "mixed": [1, "2", 3.0],
        "when": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"], utc=True),
        "label": [["a", "b"], ["b"], None],
    }
    graph = File(path=edges, nodes=pd.DataFrame(columns, index=[30, 20, 10])).read(Path())
    assert (
        graph.node_ids == ("30", "20", "10") and graph.weights.tolist() == [3, 1] and graph.target_names == ("a", "b")
    )
    assert graph.features.to_dense()[2, :7].tolist() == [1, 0, 3, 0, 1, 3, 1]
    assert pairs(as_graph(edges)) == pairs(graph) and as_graph(graph) is graph


def test_dataframes_of_edges_in_other_shapes():
    network = nx.Graph([("a", "b", {"weight": 2}), ("b", "c", {"weight": 3})])
    rows = [("a", "b", 2), ("b", "c", 3)]
    for frame in (nx.to_pandas_adjacency(network), pd.DataFrame(rows)):
        assert (pairs(graph := as_graph(frame)), graph.weights.tolist()) == (pairs(as_graph(network)), [2, 3])
    payments = pd.DataFrame(rows, columns=["payer", "payee", "amount"])[["amount", "payer", "payee"]]
    assert File(path=payments, weight="amount").read(Path()).node_ids == ("a", "b", "c")
    assert as_graph(nx.to_pandas_edgelist(nx.grid_2d_graph(2, 2))).num_edges == 4


def test_weights_and_edges_under_pygs_other_names(caplog):
    network = nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {"weight": 3.0})])
    data, matrix = from_networkx(network), nx.to_scipy_sparse_array(network)
    attribute = Data(edge_index=data.edge_index, edge_attr=data.weight[:, None], num_nodes=3)
    transposed = Data(adj_t=torch.tensor(matrix.toarray()).to_sparse_csr())
    assert {as_graph(each).fingerprint for each in (data, matrix, attribute, transposed)} == {
        as_graph(network).fingerprint
    }
    assert as_graph(Data(adj_t=torch.tensor([[0.0, 0], [1, 0]]).to_sparse())).directions.tolist() == [[True], [False]]
    attribute.edge_attr = -attribute.edge_attr
    assert as_graph(attribute).weights.tolist() == [1, 1]
    data.weight = -data.weight
    assert as_graph(data).weights.tolist() == [1, 1]
    with pytest.raises(GasserError, match="edge_index"):
        as_graph([1, 2])


@pytest.mark.parametrize("comment", ["# a line of the licence\r\n", "# see #1 and #2\n"])
def test_many_comments_above_the_edges_do_not_hang_the_choice_of_format(tmp_path, comment):
    for rows in ("a b\nb c\n", "a b {}\nb c {}\n"):
        assert pairs(read(tmp_path, 60 * comment + rows, name="edges.txt")) == {frozenset("ab"), frozenset("bc")}
