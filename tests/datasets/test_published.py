import functools
import http.server
import json
import os
import re
import shlex
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from hydra.utils import instantiate

from gasser.attacks.base import changed_pairs, noise_rate
from gasser.attacks.dice import Dice
from gasser.config.composing import composed
from gasser.datasets.download import fetch_missing
from gasser.datasets.file import as_graph
from gasser.errors import GasserError
from gasser.spectrum.solver import Spectrum
from gasser.tasks.classify import Classify

# folder, nodes, edges, features, classes, homophily, splits, the first split's sizes
GRAPHS = {
    "cora": ("Cora", 2708, 5278, 1433, 7, 0.81, 1, (140, 500, 1000)),
    "citeseer": ("CiteSeer", 3327, 4552, 3703, 6, 0.74, 1, (120, 500, 1000)),
    "pubmed": ("PubMed", 19717, 44324, 500, 3, 0.80, 1, (60, 500, 1000)),
    "computers": ("Computers", 13752, 245861, 767, 10, 0.78, 1, (1375, 1375, 11002)),
    "photo": ("Photo", 7650, 119081, 745, 8, 0.83, 1, (765, 765, 6120)),
    "ms_academic": ("CS", 18333, 81894, 6805, 15, 0.81, 1, (300, 500, 17533)),
    "chameleon": ("chameleon", 2277, 31371, 2325, 5, 0.23, 10, (1092, 729, 456)),
    "squirrel": ("squirrel", 5201, 198353, 2089, 5, 0.22, 10, (2496, 1664, 1041)),
    "actor": ("Actor", 7600, 26659, 932, 5, 0.22, 10, (3648, 2432, 1520)),
    "chameleon_filtered": ("chameleon_filtered", 890, 8854, 2325, 5, 0.24, 10, (409, 287, 194)),
    "squirrel_filtered": ("squirrel_filtered", 2223, 46998, 2089, 5, 0.21, 10, (1053, 718, 452)),
    "minesweeper": ("minesweeper", 10000, 39402, 7, 2, 0.68, 10, (5000, 2500, 2500)),
    "tolokers": ("tolokers", 11758, 519000, 10, 2, 0.59, 10, (5879, 2939, 2940)),
}
WITHOUT_A_DIGEST = ["roman_empire", "amazon_ratings", "questions", "wiki_cs", "physics"]


def dataset(name, *overrides):
    return instantiate(composed([f"dataset={name}", *overrides]).dataset)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_benchmark_has_its_published_shape(real_data, name):
    folder, *shape, homophily, count, sizes = GRAPHS[name]
    source = dataset(name)
    graph = source.load(real_data(folder))
    assert [graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes] == shape
    assert 1 - noise_rate(graph) == pytest.approx(homophily, abs=0.006)
    splits = source.scored_splits(graph, seed=0)
    assert len(splits) == count and tuple(splits[0].sizes.values()) == pytest.approx(sizes, abs=3)


@pytest.mark.parametrize("name", ["minesweeper", "tolokers"])
def test_a_two_class_benchmark_is_ranked_by_auc(real_data, name):
    source, task = dataset(name), Classify()
    _, held_out = task.hold_out(source.load(real_data(name)), source.scored_splits, seed=0)
    assert task.ranking_metric(held_out) == "roc_auc"


def test_dice_changes_527_pairs_of_cora_each_of_the_right_kind(real_data):
    graph = dataset("cora").load(real_data("Cora"))
    changes = changed_pairs(graph, Dice(budget=0.1)(graph, np.random.default_rng(0)))
    added, removed = graph.labels[changes["added"]], graph.labels[changes["removed"]]
    assert added.shape[1] + removed.shape[1] == 527
    assert (added[0] != added[1]).all() and (removed[0] == removed[1]).all()


def test_eigenvalue_one_comes_once_for_each_of_coras_components(real_data):
    spectrum = Spectrum(dataset("cora").load(real_data("Cora")), skip_trivial=False)
    assert int((spectrum.select(np.arange(100)).values > 1 - 1e-6).sum()) == 78


def test_a_changed_pickle_is_never_opened(real_data, tmp_path):
    raw = shutil.copytree(real_data("Cora") / "Cora/raw", tmp_path / "Cora/raw")
    (raw / "ind.cora.y").unlink()
    (raw / "ind.cora.y").write_bytes(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with pytest.raises(GasserError, match="checksum differs"):
        dataset("cora").load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_another_graph_under_a_benchmarks_name_is_refused(real_data, tmp_path):
    stored = dict(np.load(next(real_data("chameleon_filtered").glob("chameleon_filtered/raw/*"))))
    (tmp_path / "chameleon_filtered/raw").mkdir(parents=True)
    np.savez(tmp_path / "chameleon_filtered/raw/chameleon_filtered.npz", **stored | {"edges": stored["edges"][1:]})
    with pytest.raises(GasserError, match="another graph"):
        dataset("chameleon_filtered").load(tmp_path)


def write_small_graph(source, root):
    """In the layout of Shchur et al.'s files, under a benchmark's name."""
    arrays = {"labels": np.arange(60) % 3}
    for name, columns in (("adj", 60), ("attr", 8)):
        matrix = scipy.sparse.csr_matrix(np.random.default_rng(0).random((60, columns)) < 0.2, dtype=np.float32)
        arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    (path,) = source.files(root)
    path.parent.mkdir(parents=True)
    np.savez(path, **arrays)


@pytest.mark.parametrize("name", ["computers", "photo", "ms_academic"])
def test_a_digest_that_comes_from_a_copy_names_the_key_that_accepts_another(name, tmp_path):
    assert dataset(name, accepting(name, tmp_path)).load(tmp_path).num_nodes == 60


def accepting(name, root):
    write_small_graph(dataset(name), root)
    with pytest.raises(GasserError, match="of 60 nodes") as refused:
        dataset(name).load(root)
    return shlex.split(re.search(r"(dataset\.content=\S+)\. ", str(refused.value))[1])[0]


def write_small_graph_with_splits(source, root):
    """In the layout of Wiki-CS or of Platonov et al.'s files, with two splits."""
    nodes = np.arange(60)
    features, labels = np.random.default_rng(0).random((60, 8), np.float32), nodes % 3
    early, late, test = nodes < 20, (nodes >= 20) & (nodes < 40), nodes >= 45
    masks = {"train_masks": np.stack([early, late]), "val_masks": np.stack([late, early])}
    (path,) = source.files(root)
    path.parent.mkdir(parents=True)
    if path.suffix == ".npz":
        edges = np.stack([nodes, (nodes + 1) % 60], 1)
        np.savez(path, node_features=features, node_labels=labels, edges=edges, test_masks=[test, test], **masks)
        return
    stopping = np.stack([~(early | late | test)] * 2)
    links = (nodes[:, None] + 1) % 60
    arrays = masks | {"features": features, "labels": labels, "links": links, "test_mask": test}
    path.write_text(json.dumps(arrays | {"stopping_masks": stopping}, default=np.ndarray.tolist))


@pytest.mark.parametrize("name", WITHOUT_A_DIGEST)
def test_a_benchmark_without_a_digest_loads_as_pyg_does_and_must_have_its_published_shape(name, tmp_path):
    from torch_geometric import datasets

    write = write_small_graph if name == "physics" else write_small_graph_with_splits
    write(dataset(name), tmp_path)
    with pytest.raises(GasserError, match=r"dataset\.shape=null"):
        dataset(name).load(tmp_path)
    graph = dataset(name, "dataset.shape=[60,8,3]").load(tmp_path)
    if name == "physics":
        theirs = datasets.Coauthor(tmp_path, "Physics")
    elif name == "wiki_cs":
        theirs = datasets.WikiCS(tmp_path / "WikiCS", is_undirected=True)
    else:
        theirs = datasets.HeterophilousGraphDataset(tmp_path, name)
    assert graph.fingerprint == as_graph(theirs[0]).fingerprint
    assert not graph.directed and len(graph.splits) == (0 if name == "physics" else 2)


def test_a_benchmark_loads_where_symbolic_links_are_refused(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    assert dataset("photo", accepting("photo", tmp_path)).load(tmp_path).num_nodes == 60
    assert [path.name for path in (tmp_path / "Photo").iterdir()] == ["raw"]


@pytest.fixture
def server(tmp_path):
    (served := tmp_path / "served").mkdir()
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path != "/cut":
                return super().do_GET()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\nhalf")

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield served, f"http://127.0.0.1:{running.server_port}", asked
        running.shutdown()


def test_two_jobs_on_an_empty_cache_download_once(real_data, server, tmp_path):
    served, url, asked = server
    shutil.copy(next(real_data("chameleon_filtered").glob("chameleon_filtered/raw/*")), served)
    source = dataset("chameleon_filtered", f"dataset.url='{url}'")
    with ThreadPoolExecutor(2) as jobs:
        first, second = jobs.map(source.load, [tmp_path / "data"] * 2)
    assert first.fingerprint == second.fingerprint and len(asked) == 1


def test_a_cut_download_leaves_no_file(server, tmp_path):
    with pytest.raises(GasserError, match="Could not download"):
        fetch_missing(tmp_path / "graph/raw", {"file": f"{server[1]}/cut"})
    assert not list((tmp_path / "graph/raw").iterdir())


def test_with_no_network_the_error_says_which_files_go_where(train):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        refused = train("dataset=cora", f"dataset.url='{url}'", tiny=False, ok=False)
    assert str(train.data / "Cora/raw") in refused.err and f"{url}/ind.cora.test.index" in refused.err


@pytest.mark.parametrize("name", [*GRAPHS, *WITHOUT_A_DIGEST])
def test_downloads_use_tls(name):
    assert dataset(name).url.startswith("https://")
