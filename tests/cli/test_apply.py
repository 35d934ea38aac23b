"""From a user's files to predictions on next month's."""

import shlex

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import gasser
from gasser.cli.apply import main
from tests.helpers import ROOT, small_graph

EXAMPLE = ROOT / "examples/customers"
LATER = [EXAMPLE / "next_month_edges.csv", EXAMPLE / "next_month_customers.xlsx"]


@pytest.fixture(scope="module")
def model():
    graph = gasser.read(EXAMPLE / "edges.csv", nodes=EXAMPLE / "customers.xlsx", label="segment")
    return gasser.fit(graph, method="auto", device="cpu")


def test_the_readmes_two_commands_predict_next_months_segments(train, monkeypatch, tmp_path, model):
    first, second = (
        line
        for line in (ROOT / "README.md").read_text().replace("\\\n", "").splitlines()
        if "examples/customers/" in line
    )
    monkeypatch.chdir(ROOT)
    assert "Validation chose" in train(*shlex.split(first)[2:], tiny=False).err
    (result,), own = train.results(), pd.read_csv(train.folder() / "predictions.csv")
    assert len(result["splits"]) == 5 and result["metrics"] == model.metrics and "fold" in own
    finished = train.main(main, train.folder(), *shlex.split(second)[2:-1], tmp_path / "later")
    assert finished.code == 0, finished.err

    predicted = pd.read_csv(tmp_path / "later/predictions.csv", dtype={"id": str})
    truth = pd.read_csv(EXAMPLE / "next_month_segments.csv", dtype={"id": str}).merge(predicted, on="id")
    new = truth[truth["new"].astype(bool)]
    assert len(truth) == len(predicted) == len(np.load(tmp_path / "later/embeddings.npy")) and len(new) > 20
    assert (new["predicted"] == new["segment"]).mean() > 0.8
    assert list(model.predict(gasser.read(LATER[0], nodes=LATER[1]))["predicted"]) == list(predicted["predicted"])


def test_shuffling_rows_and_columns_changes_no_embedding(model):
    def by_id(edges, nodes):
        graph = gasser.read(edges, nodes=nodes)
        return pd.DataFrame(model.embed(graph).numpy(), graph.node_ids).sort_index()

    tables = (
        pd.read_csv(LATER[0], dtype={"source": str, "target": str}),
        pd.read_excel(LATER[1], dtype={"id": str}, engine="calamine"),
    )
    shuffled = (each.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1) for each in tables)
    pd.testing.assert_frame_equal(by_id(*shuffled), by_id(*tables), atol=1e-4)


def test_bad_input_is_named(train, tmp_path, model):
    model.save(stored := tmp_path / "model.safetensors")
    nodes = pd.read_excel(LATER[1], dtype={"id": str}, engine="calamine")
    missing = next(name for name in nodes if name != "id")
    nodes.drop(columns=missing).to_csv(tmp_path / "nodes.csv", index=False)
    (tmp_path / "result.json").touch()
    for arguments, cause in [
        ([stored, LATER[0], tmp_path / "nodes.csv"], missing),
        ([tmp_path / "nowhere", *LATER], "does not exist"),
        ([stored, *LATER, "--set", "decimals=comma"], "There is no key decimals"),
        ([stored, *LATER, "--out", tmp_path], "a job's folder"),
    ]:
        refused = train.main(main, "--out", tmp_path / "out", *arguments)
        assert refused.code and cause in refused.err and not (tmp_path / "out").exists()


def test_a_format_1_model_embeds_and_says_why_it_cannot_predict(train, tmp_path):
    release = ROOT / "tests/released/format1"
    folder = next(release.glob("outputs/jobs/file-dgi-*"))
    finished = train.main(main, folder, release / "graph/edges.csv", release / "graph/nodes.csv", "--out", tmp_path)
    assert "format 1 stored the encoder alone" in finished.out
    np.testing.assert_allclose(np.load(tmp_path / "embeddings.npy"), np.load(folder / "embeddings.npy"), atol=1e-4)


def test_a_model_whose_features_describe_only_its_own_graph_says_so(caplog):
    own, other = networkx.karate_club_graph(), networkx.les_miserables_graph()
    model = gasser.fit(gasser.read(own, label="club", ignore=[]), method="auto")
    assert len(model.predict(gasser.read(own, label="club"))) == 34 and "that graph only" not in caplog.text
    assert len(model.predict(other)) == len(other)
    with pytest.raises(gasser.GasserError, match="describe that graph only"):
        model.embed(other)


def test_ids_stay_with_their_rows_in_every_kind_of_input():
    edges, names = small_graph(homophily=1).edges.numpy(), np.array([f"user {number}" for number in range(120)])
    frame = pd.DataFrame({"source": names[edges[0]], "target": names[edges[1]]})
    matrix = scipy.sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), (120, 120))
    classes = dict(zip(names, small_graph(homophily=1).labels.tolist(), strict=True))
    for data, name in ((frame, str), (networkx.from_pandas_edgelist(frame), str), (matrix, "user {}".format)):
        model = gasser.fit(data, method="exact")
        similar = model.similar(data, 7 if data is matrix else "user 7", k=5)
        assert {classes[name(each)] for each in similar["id"]} == {classes["user 7"]} and torch.is_tensor(
            model.embed(data)
        )


def test_the_manuals_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    exec((ROOT / "docs/own-graph.md").read_text().partition("```python\n")[2].partition("```")[0], names := {})
    assert len(names["predictions"]) == len(names["embeddings"]) and len(names["alike"]) == 10
    assert names["scores"]["val_accuracy"] > 70
