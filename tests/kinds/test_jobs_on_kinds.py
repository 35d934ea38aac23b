import json
import logging

import numpy as np
import pandas as pd
import pytest
import torch

import gasser
from gasser.augmentations.gasser import Gasser
from gasser.cli import apply
from gasser.encoders.gcn import GCN
from gasser.features.along_paths import MetapathPageRank
from gasser.features.base import Inputs
from gasser.features.own import FeaturePCA
from gasser.frameworks.auto import Auto
from gasser.probes.finetune import Finetune
from gasser.probes.logistic import Logistic
from gasser.tasks.classify import Classify
from gasser.tasks.links import Links
from gasser.view import View
from tests.helpers import FRAMEWORKS, augmentation, framework
from tests.kinds.helpers import hetero_data, library, read, written
from tests.reading.helpers import refusal

QUICK = Logistic(weight_decays=[1e-3], forms=["raw"], steps=20)


def fitted(graph, name="auto", task=None, views=None, epochs=3):
    parts = {"framework": framework(name, epochs), "encoder": GCN(hidden=16), "augmentation": views}
    if name == "cca_ssg" and views is None:
        parts["augmentation"] = Gasser(size=10, skip=0)
    return gasser.fit(graph, task=task or Classify(probe=QUICK), device="cpu", **parts)


@pytest.mark.parametrize("name", ["auto", "cca_ssg", "gcn"])
def test_no_signal_scores_chance(name):
    assert fitted(read(*library(signal=())), name, epochs=10).metrics["test_accuracy"] < 48


@pytest.mark.parametrize("kind", ["author", "venue"])
def test_auto_finds_the_path_that_matters_and_names_it(kind, caplog):
    caplog.set_level(logging.INFO, "gasser")
    graph = read(*library(signal=[kind]))
    model = fitted(graph)
    assert model.metrics["test_accuracy"] > 90
    assert f"paper-{kind}:" in caplog.text
    assert gasser.evaluate(model.embed(graph), graph, probe=QUICK)["test_accuracy"] > 90


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_framework_runs_and_its_stored_model_repeats_it(tmp_path, name):
    data = hetero_data(*library(papers=120))
    model = fitted(data, name, views=augmentation("random") if name in ("grace", "bgrl", "mvgrl") else None)
    model.save(tmp_path / "model")
    embeddings = model.embed(data)
    assert len(embeddings) == 120
    torch.testing.assert_close(gasser.load(tmp_path / "model", "cpu").embed(data), embeddings)


def test_each_path_has_its_own_encoder_and_all_are_fine_tuned():
    graph = read(*library())
    frozen = fitted(graph, "cca_ssg").embed(graph)
    tuned = fitted(graph, "cca_ssg", Classify(probe=Finetune(epochs=2, lr=0.01))).embed(graph)
    assert frozen.shape == (300, 2 * 16)
    assert all(not torch.allclose(one, other) for one, other in zip(frozen.chunk(2, 1), tuned.chunk(2, 1), strict=True))


@pytest.mark.parametrize("name", ["auto", "cca_ssg"])
def test_a_path_that_joins_no_two_nodes(name):
    edges, nodes = library(papers=120)
    edges["has"] = pd.DataFrame({"paper": range(120), "file": range(120)})
    assert fitted(read(edges, nodes), name).metrics["test_accuracy"] > 80


def test_metapath_pagerank_is_smoothing_over_the_dense_product():
    graph = read(*library(papers=60))
    blocks = {"own": FeaturePCA(8), "pagerank": MetapathPageRank(0)}
    inputs = Inputs(lambda index: View(graph), blocks)
    for block in blocks.values():
        block.fit(inputs)
    (step,) = graph.hetero.transition_matrices(graph.paths[0])
    chances = torch.tensor(step.toarray())
    there_and_back = chances @ (chances / chances.sum(0)).nan_to_num().T
    own = expected = inputs.columns("own")
    for _ in range(4):
        expected = 0.9 * there_and_back @ expected + 0.1 * own
    torch.testing.assert_close(inputs.columns("pagerank"), expected)


@pytest.mark.parametrize("method", ["auto", "gasser"])
@pytest.mark.parametrize("has_columns", [True, False])
def test_next_months_tables(train, tmp_path, method, has_columns):
    months = [library(), library(seed=1, first=1000)]
    if not has_columns:
        months = [(edges, {"paper": nodes["paper"].drop(columns="pages")}) for edges, nodes in months]
    path, nodes = written(tmp_path / "now", *months[0])
    small = ["encoder.hidden=16", "framework.epochs=3", "augmentation.size=10"] if method == "gasser" else []
    train("dataset=file", f"dataset.path={path}", f"dataset.nodes={nodes}", f"method={method}", *small, tiny=False)
    edges, tables = months[1]
    edges = {name: table.iloc[:, ::-1] for name, table in reversed(edges.items())}
    later = written(tmp_path / "later", edges, tables, suffix="_march")
    assert train.main(apply.main, train.folder(), *later, "--out", tmp_path / "out").code == 0
    assert pd.read_csv(tmp_path / "out" / "predictions.csv")["id"].tolist() == list(range(1000, 1300))
    assert json.loads((tmp_path / "out" / "scores.json").read_text())["new"]["accuracy"] > 85


def test_a_kind_with_no_columns_gets_the_same_features_in_any_order_of_the_rows():
    edges, nodes = library()
    nodes["paper"] = nodes["paper"].drop(columns="pages")
    reordered = read(edges, nodes | {"author": nodes["author"][::-1]})
    assert torch.equal(reordered.features.to_dense(), read(edges, nodes).features.to_dense())


def test_a_later_graph_must_have_the_models_tables():
    edges, nodes = library(papers=120)
    model = fitted(read(edges, nodes), "untrained")
    assert "'appears'" in refusal(model.embed, read({"writes": edges["writes"]}, nodes))
    assert "'age'" in refusal(model.embed, read(edges, {"paper": nodes["paper"]}))
    older = nodes | {"author": nodes["author"].assign(age=nodes["author"]["age"] * 365)}
    assert "age" in refusal(model.predict, read(edges, older))


def test_later_tables_are_not_taken_for_each_other():
    edges, nodes = library(papers=120)
    writes, reviews = edges["writes"], library(seed=1, papers=120)[0]["writes"]
    graph = read({"writes_april": writes, "reviews_april": reviews}, nodes)
    model = fitted(graph, "untrained")
    for later in (
        {"reviews_may": reviews, "writes_may": writes},
        {"writes_april": writes.iloc[:, ::-1].add_suffix("_id"), "reviews_april": reviews},
    ):
        assert torch.equal(model.embed(read(later, nodes)), model.embed(graph))
    assert torch.equal(
        model.embed(read(later, {"Papers": nodes["paper"], "author": nodes["author"]})), model.embed(graph)
    )
    assert "'writes_april'" in refusal(model.embed, read({"one": reviews, "two": writes}, nodes))


def test_a_later_table_may_be_empty(train, tmp_path):
    edges, nodes = library(papers=120)
    fitted(read(edges, nodes), "untrained").save(tmp_path / "model")
    later = written(tmp_path / "later", edges | {"appears": edges["appears"][:0]}, nodes, suffix="_may")
    assert train.main(apply.main, tmp_path / "model", *later, "--out", tmp_path / "out").code == 0
    assert len(pd.read_csv(tmp_path / "out" / "predictions.csv")) == 120


def test_pairs_may_be_written_as_the_relations_table_is():
    edges, nodes = library(papers=120)
    edges["cites"] = pd.DataFrame(np.random.default_rng(0).integers(120, size=(300, 2)), columns=["source", "target"])
    edges["writes"] = edges["writes"].add_suffix("_id")
    graph = read(edges, nodes, ends={"cites": ["paper", "paper"]})
    for name, kinds in (("cites", ["paper", "paper"]), ("writes", ["author", "paper"])):
        model = fitted(graph, "untrained", Links(relation=name, probe=QUICK))
        first = model.predict(graph, pairs=edges[name][:1]).iloc[0].tolist()
        assert first[:2] == [f"{kind}:{node}" for kind, node in zip(kinds, edges[name].iloc[0], strict=True)]


@pytest.mark.parametrize("name", ["auto", "cca_ssg"])
def test_links_of_one_relation(tmp_path, name):
    edges, nodes = library(signal=("author", "venue"))
    assert "task.relation" in refusal(fitted, read(edges, nodes), name, Links())
    model = fitted(read(edges, nodes), name, Links(relation="writes", val_share=0.2, test_share=0.2, probe=QUICK))
    assert model.metrics["test_roc_auc"] > 65
    model.save(tmp_path / "model")
    links = gasser.load(tmp_path / "model", "cpu").predict(read(edges, nodes))
    kinds = {frozenset([one.split(":")[0], other.split(":")[0]]) for one, other in links[["id", "other"]].to_numpy()}
    known = {(f"author:{author}", f"paper:{paper}") for author, paper in edges["writes"].to_numpy()}
    assert kinds == {frozenset(["author", "paper"])} and not known & set(zip(links["id"], links["other"], strict=True))


def test_a_relations_reverse_gives_no_link_away():
    edges, nodes = library(signal=())
    pairs = np.random.default_rng(0).integers([90, 300], size=(2000, 2))  # equal degrees would tell of a missing edge
    edges["writes"] = pd.DataFrame(pairs, columns=["author", "paper"]).drop_duplicates()
    edges["written_by"] = edges["writes"].iloc[:, ::-1]
    task = Links(relation="writes", val_share=0.2, test_share=0.2, probe=QUICK)
    assert fitted(read(edges, nodes), task=task).metrics["test_roc_auc"] < 60


def test_no_other_relation_tells_of_the_time_after_the_cut():
    rng = np.random.default_rng(0)
    buys = pd.DataFrame({"user": rng.integers(50, size=600), "item": rng.integers(50, size=600), "day": range(600)})
    views = pd.DataFrame({"user": rng.integers(50, size=600), "item": rng.integers(50, size=600), "day": range(600)})
    returns = buys[520:].assign(day=700)
    seen = []
    for other in (views, pd.concat([views, returns])):
        graph = read({"buys": buys, "views": other}, None, time="day")
        seen.append(Links(relation="buys").hold_out(graph, None, 0)[0].features.to_dense())
    assert torch.equal(*seen)


@pytest.mark.parametrize("time, columns", [(None, 2), ("day", 2), ("day", 3)])
def test_a_relation_that_echoes_the_links_tells_nothing(time, columns):
    rng = np.random.default_rng(0)
    pairs = rng.integers([300, 200], size=(2000, 2))
    buys = pd.DataFrame(pairs, columns=["user", "item"]).assign(day=range(2000))
    reviews = pd.concat([buys[::2], buys[:300].assign(item=rng.integers(200, size=300))])  # some, of other purchases
    graph = read({"buys": buys, "reviews": reviews.iloc[:, :columns]}, None, time=time)
    task = Links(relation="buys", val_share=0.2, test_share=0.2, probe=QUICK)
    assert fitted(graph, task=task).metrics["test_roc_auc"] < 57


def test_every_relation_is_cut_by_one_clock():
    rng = np.random.default_rng(0)
    buys = pd.DataFrame({"user": rng.integers(50, size=600), "item": rng.integers(50, size=600), "day": range(600)})

    def held_out(views, relation="buys", **keys):
        return Links(relation=relation).hold_out(
            read({"buys": buys, "views": views}, None, time="day", **keys), None, 0
        )

    named_apart = buys.rename(columns={"day": "viewed_at"})
    assert "dataset.ignore=[viewed_at]" in refusal(held_out, named_apart)
    assert held_out(named_apart, ignore=["viewed_at"])
    assert "dataset.time" in refusal(held_out, buys[["user", "item"]], "views")
    assert "dataset.time" in refusal(held_out, buys.assign(day=pd.date_range("2024-01-01", periods=600)))


class Library:
    """A dataset of PyG's, in which two kinds have labels."""

    def __len__(self):
        return 1

    def __getitem__(self, place):
        data = hetero_data(*library(papers=120))
        data["author"].y = torch.arange(90) % 2
        return data


def test_a_pyg_dataset_takes_the_kind_and_the_paths(train):
    settings = ["dataset=pyg", f"dataset._target_={__name__}.Library", "method=untrained"]
    assert "dataset.kind" in train(*settings, tiny=False, ok=False).err
    train(*settings, "dataset.kind=author", "dataset.paths=[paper-venue]", tiny=False)
    assert len(np.load(train.folder() / "embeddings.npy")) == 90


def test_what_cannot_follow_paths_is_refused_by_name(train, tmp_path):
    path, nodes = written(tmp_path / "now", *library(papers=120))
    files = ["dataset=file", f"dataset.path={path}", f"dataset.nodes={nodes}"]
    for setting in ("attack=random", "task.inductive=true", "analysis=statistics"):
        assert setting.split("=")[0] in train(*files, setting, tiny=False, ok=False).err


def test_on_a_gpu(pretend_gpu):
    graph = read(*library(papers=120))
    for parts in ({"framework": Auto()}, {"framework": framework("cca_ssg"), "encoder": GCN(hidden=8)}):
        assert len(gasser.fit(graph, device="cuda", probe=QUICK, **parts).embed(graph)) == 120


def test_a_relation_that_comes_back_under_another_name_is_refused():
    rng = np.random.default_rng(0)
    ends = {side: rng.integers(60, size=300) for side in ("source", "target")}
    edges = pd.DataFrame(ends | {"type": ["calls", "pays", "meets"] * 100})
    nodes = pd.DataFrame({"id": range(60), "age": rng.normal(size=60), "label": ["a", "b"] * 30})
    model = fitted(gasser.read(edges, nodes=nodes, relation="type"), "cca_ssg")
    without = gasser.read(edges[edges["type"] != "pays"], nodes=nodes, relation="type")
    assert len(model.embed(without)) == 60
    renamed = gasser.read(edges.replace({"type": {"pays": "wires"}}), nodes=nodes, relation="type")
    with pytest.raises(gasser.GasserError, match=r"dataset\.relation"):
        model.embed(renamed)
