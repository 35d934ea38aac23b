import subprocess
import sys

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import Compose, NormalizeFeatures

import gasser
from gasser import GASSER, GasserError
from gasser.encoders.gcn import GCN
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
    with pytest.raises(GasserError, match="a share from 0 to 1"):
        GASSER(drop=2)


@pytest.mark.parametrize("name", ["cca_ssg", "bgrl", "mvgrl", "gcn"])
def test_a_saved_model_embeds_as_before_and_embeds_other_graphs(tmp_path, name):
    model = gasser.fit(data(), framework=framework(name), encoder=GCN(hidden=8, norm="batch"), normalize="columns")
    model.save(tmp_path / "model.safetensors")
    loaded = gasser.load(tmp_path / "model.safetensors")
    assert torch.equal(loaded.embed(data()), model.embed(data()))
    assert len(loaded.embed(data(num_nodes=50))) == 50
    with pytest.raises(GasserError, match="trained on 200"):
        loaded.embed(data(num_features=10))


@pytest.mark.parametrize("choice", ["method=gasser", "method=mvgrl", "method=mcgl", "encoder=channels"])
def test_it_loads_what_a_command_line_job_stored(train, choice):
    train(choice, "dataset.num_classes=3", "dataset.normalize=rows")
    embeddings = gasser.load(train.folder(), device="cpu").embed(data())
    assert np.array_equal(embeddings.numpy(), np.load(train.folder() / "embeddings.npy"))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    torch.save({"weights": torch.ones(3)}, tmp_path / "model.pt")
    with pytest.raises(GasserError, match="not a model that gasser saved"):
        gasser.load(tmp_path / "model.pt")


def test_the_manuals_example_runs_with_neither_hydra_nor_wandb(tmp_path):
    example = (ROOT / "docs/own-graph.md").read_text().partition("```python\n")[2].partition("```")[0]
    check = "import sys; assert not {'hydra', 'omegaconf', 'wandb'} & set(sys.modules); print(len(embeddings))"
    ran = subprocess.run([sys.executable, "-c", f"{example}\n{check}"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.strip() == "34", ran.stderr
