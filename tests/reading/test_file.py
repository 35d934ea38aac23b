import gzip
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from gasser.datasets.file import File
from gasser.errors import GasserError
from gasser.reading import limits
from tests.helpers import ROOT

EDGES = "source,target,weight\n007,7,1.5\n7,NA,2\nNA,é,1\né,007,0.25\n"
NODES = "id,label,split,a,b\n007,x,train,1.5,0\n7,NA,val,2,1\nNA,x,test,0,-3.25\né,NA,train,1,1\nalone,,,0,0\n"


def read(folder, edges=EDGES, nodes=NODES, name="edges.csv", **settings):
    for file, content in ((name, edges), ("nodes.csv", nodes)):
        if content is not None:
            (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    return File(path=folder / name, nodes=nodes and folder / "nodes.csv", unlabelled=[], **settings).read(folder)


def test_ids_and_labels_are_text(tmp_path):
    graph = read(tmp_path)
    assert graph.node_ids == ("007", "7", "NA", "é", "alone") and graph.class_names == ("x", "NA")
    assert graph.edges.T.tolist() == [[0, 1], [0, 3], [1, 2], [2, 3]]
    assert graph.weights.tolist() == [1.5, 0.25, 2, 1] and graph.labels.tolist() == [0, 1, 0, 1, -1]
    assert graph.features.to_dense()[2].tolist() == [0, -3.25] and graph.splits[0].train.tolist() == [0, 3]


def test_a_label_is_one_class_however_its_accents_are_stored(tmp_path):
    nodes = NODES.replace("007,x", "007,\u00e9").replace("NA,x", "NA,e\u0301")
    assert read(tmp_path, nodes=nodes).labels.tolist() == [0, 1, 0, 1, -1]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


FORMS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons with decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "capitals in the header": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "capitals in the split": lambda text: text.replace("train", "Train"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "a title": lambda text: "My graph by id, exported today\n\n" + text,
    "Excel's separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "quotes": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "spaces round cells": lambda text: text.replace(",", " , "),
    "empty last columns": each_line(lambda line: line + ",,"),
    "no last line end": str.strip,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_same_graph(tmp_path, form):
    clean, saved = read(tmp_path), read(tmp_path, FORMS[form](EDGES), FORMS[form](NODES))
    assert (saved.fingerprint, saved.node_ids) == (clean.fingerprint, clean.node_ids)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    assert set(read(tmp_path, "source,target\nAéA,b\n", None).node_ids) == {"AéA", "b"}


def test_keys_name_other_columns(tmp_path):
    edges, nodes = EDGES.replace("source,target", "From,To"), NODES.replace("id,label", "Name,Kind")
    renamed = read(tmp_path, edges, nodes, source="from", target="to", id="name", label="Kind")
    assert renamed.fingerprint == read(tmp_path).fingerprint
    assert read(tmp_path, ignore=["b"]).num_features == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_plain_list_gets_structural_features_and_tells_what_was_merged(tmp_path, caplog, pack):
    caplog.set_level(logging.INFO)
    content = pack(b"# a comment\n% another\n1 2\n2  1\n2\t10\n# more\n10 10\n1 2\n")
    graph = read(tmp_path, content, None, "edges.txt" + ".gz" * (pack is not bytes))
    assert graph.node_ids == ("1", "2", "10") and graph.num_edges == 2 and graph.labels is None
    assert graph.schema["features"] == "structural"
    assert (5, 2, 1) in [record.args for record in caplog.records]  # stored, merged, left out


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        (EDGES + "7,07,1\n", NODES, r"edges.csv, line 6:.*'07'.*nodes.csv.*dataset.numeric_ids"),
        (EDGES, NODES + "7,x,,1,1\n", r"nodes.csv, line 7:.*'7'.*line 3"),
        (EDGES, NODES.replace("-3.25", "high"), r"nodes.csv, line 4:.*'b'.*'high'.*dataset.ignore=\[b\]"),
        (EDGES, "Title\n\n" + NODES.replace("-3.25", "inf"), r"nodes.csv, line 6:.*'b'.*'inf'"),
        (EDGES.replace("0.25", "-1") + "7,NA,1\n" * 100, NODES, r"edges.csv, line 5:.*-1.*dataset.weight=null"),
        (EDGES + "7,,1\n", NODES, r"edges.csv, line 6:.*'target'"),
        (EDGES + "7,NA,1,2\n", NODES, r"edges.csv, line 6:"),
        (EDGES + '"7,NA,1\n', NODES, r"edges.csv, line 6:"),
        (EDGES, NODES.replace("val", "later"), r"line 3:.*'later'.*dataset.split=null"),
        (EDGES.replace("source,target", "citing,cited"), NODES, r"dataset.source=NAME"),
        (EDGES, NODES.replace("id,", "name,"), r"dataset.id=NAME"),
        ("source;target;weight\n7;NA;1,250\n", NODES, r"dataset.decimal"),
        ("source,target\n", NODES, r"edges.csv"),
        (b"", NODES, r"edges.csv"),
        (b"\x00\x01\x02\xff", NODES, r"dataset.encoding"),
    ],
    ids=lambda each: "" if isinstance(each, bytes) or "\n" in each else each,
)
def test_a_fault_is_named_with_its_file_place_and_fix(tmp_path, edges, nodes, message):
    with pytest.raises(GasserError, match=message):
        read(tmp_path, edges, nodes)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_NODES", "MAX_EDGES", "MAX_CELLS", "MAX_FEATURES"])
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(GasserError, match="limit"):
        read(tmp_path)


def test_a_class_with_no_train_node_gets_a_warning(tmp_path, caplog):
    File(path="unread").scored_splits(read(tmp_path, nodes=NODES.replace("é,NA,train", "é,NA,test")), 0)
    assert "no train node of 1 class, which cannot be learnt: 'NA'" in caplog.text


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("suffix", [".pt", ".npz"])
def test_a_pickle_is_never_run(tmp_path, suffix):
    path, payload = tmp_path / f"graph{suffix}", Payload(tmp_path / "ran")
    torch.save({"edge_index": payload}, path) if suffix == ".pt" else np.savez(path, edges=np.array([payload]))
    with pytest.raises(GasserError, match="Save it"):
        File(path=path).read(tmp_path)
    assert not payload.path.exists()


def test_the_example_graphs_tables_keep_its_ids(train):
    folder = ROOT / "examples/own_graph"
    train("dataset=file", f"dataset.path={folder}/edges.csv", f"dataset.nodes={folder}/nodes.csv", tiny=False)
    predictions, embeddings = (
        pd.read_csv(train.folder() / f"{name}.csv", dtype={"id": str}) for name in ("predictions", "embeddings")
    )
    assert predictions["id"][0] == embeddings["id"][0] == "001"
    assert np.array_equal(embeddings.iloc[:, 1:].to_numpy(np.float32), np.load(train.folder() / "embeddings.npy"))
    tested = predictions[predictions["split"] == "test"]
    accuracy = 100 * (tested["predicted"] == tested["label"]).mean()
    assert accuracy == pytest.approx(train.results()[0]["metrics"]["test_accuracy"]) and accuracy > 60


def test_an_unlabelled_graph_at_an_awkward_path_is_embedded_with_its_ids_kept_as_text(train, tmp_path):
    path = tmp_path / "mes données.csv"
    path.write_text("source,target\n" + "".join(f"={node},={(node * 7 + 1) % 30}\n={node},=0\n" for node in range(30)))
    finished = train("dataset=file", f'dataset.path="{path}"', "framework.epochs=2", tiny=False)
    assert "nothing was scored" in finished.out and train.results()[0]["metrics"] == {}
    assert pd.read_csv(train.folder() / "embeddings.csv")["id"][0] == "'=0"
    assert pd.read_parquet(train.folder() / "embeddings.parquet")["id"][0] == "=0"


def test_cora_as_two_tables_scores_as_cora_does(train, other_train, real_data, tmp_path):
    from torch_geometric.io import read_planetoid_data

    data = read_planetoid_data(str(real_data("Cora") / "Cora/raw"), "cora")
    split = np.select(
        [data.train_mask.numpy(), data.val_mask.numpy(), data.test_mask.numpy()], ["train", "val", "test"], ""
    )
    nodes = pd.DataFrame(data.x.int().numpy()).add_prefix("word").assign(label=data.y.numpy(), split=split)
    nodes.to_csv(tmp_path / "nodes.csv", index_label="id")
    pd.DataFrame(data.edge_index.T.numpy(), columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    same = ["framework.epochs=2", "encoder=gcn", "encoder.hidden=32", "augmentation=random", "tuning=none"]
    same += ["augmentation.drop=0.4", "augmentation.mask=0.1", "framework.decorrelation=1e-3", "dataset.normalize=rows"]
    train("dataset=cora", f"data_root={real_data('Cora')}", *same, tiny=False)
    same.append("dataset.keep=[word444]")  # no paper has it
    other_train(
        "dataset=file", f"dataset.path={tmp_path}/edges.csv", f"dataset.nodes={tmp_path}/nodes.csv", *same, tiny=False
    )
    assert other_train.results()[0]["metrics"] == train.results()[0]["metrics"]
