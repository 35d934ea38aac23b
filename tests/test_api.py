import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import Compose, NormalizeFeatures

import gasser
from gasser import GASSER, GasserError
from gasser.augmentations.random import RandomEdges
from gasser.encoders.gcn import GCN
from gasser.frameworks.cca_ssg import CcaSsg
from tests.helpers import ROOT, framework, small_graph


def data(**settings):
    graph = small_graph(**settings)
    return Data(graph.features.to_dense(), torch.cat([graph.edges, graph.edges.flip(0)], 1), y=graph.labels)


def test_the_transform_draws_a_new_symmetric_view_at_each_call():
    given, transform = data(), Compose([NormalizeFeatures(), GASSER(band="low", drop=0.3)])
    first, second = transform(given), transform(given)
    assert given.num_edges == 720 and "edge_weight" not in given
    assert first.num_edges == 2 * (360 - 108) == len(first.edge_weight) and first.is_undirected()
    assert not torch.equal(first.edge_index, second.edge_index)


def test_the_transform_repeats_with_a_seed_and_follows_the_graph():
    first, second = (GASSER(seed=1, add=0.1, mask=0.5) for _ in range(2))
    assert torch.equal(first(data()).edge_weight, second(data()).edge_weight)
    other = first(data(num_nodes=200))
    assert other.edge_index.max() > 120 and (other.x.sum(0) == 0).sum() >= 100
    with pytest.raises(GasserError, match="drop=2"):
        GASSER(drop=2)


@pytest.mark.parametrize("name", ["cca_ssg", "bgrl", "mvgrl", "gcn"])
def test_a_saved_model_embeds_as_before_and_embeds_other_graphs(tmp_path, name):
    model = gasser.fit(data(), framework=framework(name), encoder=GCN(hidden=8, norm="batch"), normalize="columns")
    model.save(tmp_path / "model.safetensors")
    loaded = gasser.load(tmp_path / "model.safetensors")
    assert torch.equal(loaded.embed(data()), model.embed(data()))
    assert len(loaded.embed(data(num_nodes=50))) == 50
    with pytest.raises(GasserError, match=r"\b10\b.*\b200\b"):
        loaded.embed(data(num_features=10))


@pytest.mark.parametrize("choice", ["method=gasser", "method=mvgrl", "method=mcgl", "encoder=channels"])
def test_it_loads_what_a_command_line_job_stored(train, choice):
    train(choice, "dataset.num_classes=3", "dataset.normalize=rows")
    embeddings = gasser.load(train.folder(), device="cpu").embed(data())
    assert np.array_equal(embeddings.numpy(), np.load(train.folder() / "embeddings.npy"))


def test_a_method_that_is_no_name_is_refused():
    with pytest.raises(GasserError, match="framework="):
        gasser.fit(data(), method=CcaSsg(epochs=1))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    torch.save({"weights": torch.ones(3)}, tmp_path / "model.pt")
    with pytest.raises(GasserError, match=r"model\.pt"):
        gasser.load(tmp_path / "model.pt")


def test_the_manuals_example_runs_with_neither_hydra_nor_wandb(tmp_path):
    example = (ROOT / "docs/own-graph.md").read_text().rpartition("```python\n")[2].partition("```")[0]
    check = "import sys; assert not {'hydra', 'omegaconf', 'wandb'} & set(sys.modules); print(len(embeddings))"
    ran = subprocess.run([sys.executable, "-c", f"{example}\n{check}"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.strip() == "34", ran.stderr


def test_a_model_with_tied_weights_is_saved_shared_and_loaded(train, tmp_path):
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder/tied.yaml").write_text("_target_: tied_plugin.Tied\nlayers: 3\nhidden: 8")
    (tmp_path / "tied_plugin.py").write_text(
        "from gasser.encoders.gcn import GCN\nclass Tied(GCN):\n    def build(self, *sizes):\n"
        "        network = super().build(*sizes)\n        network.dense[2].weight = network.dense[1].weight\n"
        "        return network\n"
    )
    train("-m", "-cd", str(tmp_path), "encoder=tied", "save=true", "checkpoint_seconds=0", "dataset.num_classes=3")
    assert np.array_equal(gasser.load(train.folder()).embed(data()), np.load(train.folder() / "embeddings.npy"))


@dataclass(kw_only=True)
class Odd(GCN):
    extra: object = None


def test_a_setting_that_is_no_plain_value_does_not_crash_saving_and_is_never_replaced_in_silence(tmp_path, caplog):
    path = tmp_path / "model.safetensors"
    gasser.fit(data(), framework=framework("cca_ssg"), encoder=Odd(hidden=np.int64(4), extra=tmp_path)).save(path)
    assert gasser.load(path).embed(data()).shape == (120, 4)
    gasser.fit(data(), framework=framework("cca_ssg"), encoder=Odd(hidden=4, extra=torch.tanh)).save(path)
    with pytest.raises(GasserError, match="extra"):
        gasser.load(path)
    assert "extra" in caplog.text


def test_fit_gives_a_framework_its_authors_encoder_and_the_numbers_of_the_command_line(train):
    train(
        "method=bgrl",
        "dataset.num_classes=3",
        "dataset.num_nodes=120",
        "dataset.num_features=200",
        "framework.epochs=3",
        tiny=False,
    )
    model = gasser.fit(data(), framework=framework("bgrl"), augmentation=RandomEdges(), normalize="none", device="cpu")
    assert model.trained.method.encoder.norm == "batch"
    assert np.array_equal(model.embed(data()), np.load(train.folder() / "embeddings.npy"))


@pytest.mark.parametrize(
    ("choices", "table"),
    [
        (["task=classify"], "predictions"),
        (["task=classify", "probe=finetune", "encoder=channels"], "predictions"),
        (["task=regress", "framework=gcn"], "predictions"),
        (["task=cluster"], "clusters"),
    ],
)
def test_a_stored_model_predicts_what_its_job_stored(train, choices, table):
    train(*choices, "dataset.num_classes=3")
    predicted, stored = (
        gasser.load(train.folder()).predict(data()),
        pd.read_parquet(train.folder() / f"{table}.parquet"),
    )
    pd.testing.assert_frame_equal(predicted, stored[predicted.columns])


def test_predictions_come_with_a_probability_for_each_class():
    table = gasser.fit(data(), framework=framework("cca_ssg"), encoder=GCN(hidden=8)).predict(data(num_nodes=50))
    each = table[["probability_0", "probability_1", "probability_2"]]
    assert np.allclose(each.sum(axis=1), 1) and each.max(axis=1).equals(table["probability"])
    assert each.idxmax(axis=1).equals("probability_" + table["predicted"]) and len(table) == 50


def test_labels_that_cannot_be_classified_name_the_task():
    given = data()
    given.y = torch.linspace(0, 1, 120)
    with pytest.raises(GasserError, match="task=regress"):
        gasser.fit(given, framework=framework("cca_ssg"), encoder=GCN(hidden=8))
    given.y = data().y / 3
    assert gasser.fit(given, method="propagated", task="regress", probe="adam").metrics["val_r2"] > 20
    with pytest.raises(GasserError, match=r"method=gaser.*gasser"):
        gasser.fit(given, method="gaser")


def test_similar_nodes_are_those_of_the_largest_cosine():
    model = gasser.fit(data(), framework=framework("cca_ssg"), encoder=GCN(hidden=8))
    rows = model.embed(data()) - model.embed(data()).mean(0)
    wanted = torch.cosine_similarity(rows, rows[7:8]).topk(4)
    table = model.similar(data(), 7, k=3)
    assert list(table["id"]) == list(map(str, wanted.indices[1:].tolist()))
    assert np.allclose(table["similarity"], wanted.values[1:], atol=1e-5)
    with pytest.raises(GasserError, match="'nobody'"):
        model.similar(data(), "nobody")


@pytest.mark.parametrize("task", ["classify", "regress", "cluster"])
def test_anyones_embeddings_get_the_scores_of_a_job(task):
    model = gasser.fit(data(), framework=framework("cca_ssg"), encoder=GCN(hidden=8), task=task, device="cpu", seed=2)
    embeddings = model.embed(data()).numpy()
    by_id = pd.DataFrame(embeddings).sample(frac=1, random_state=0)
    assert (
        gasser.evaluate(embeddings, data(), task, seed=2)
        == gasser.evaluate(by_id, data(), task, seed=2)
        == model.metrics
    )
    with pytest.raises(GasserError, match=r"\b120\b"):
        gasser.evaluate(embeddings[:5], data(), task)


def test_links_are_scored_on_embeddings_of_the_graph_without_the_held_out_edges():
    model = gasser.fit(data(), framework=framework("cca_ssg"), encoder=GCN(hidden=8), task="links", device="cpu")
    assert gasser.evaluate(model.embed, data(), "links") == model.metrics
    with pytest.raises(GasserError, match="task=links"):
        gasser.evaluate(model.embed(data()), data(), "links")
