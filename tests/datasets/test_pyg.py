import pytest
import torch
from torch_geometric.data import Data

from gasser.datasets.pyg import PygDataset
from tests.helpers import small_graph

PARTS = {"train": range(30), "val": range(30, 60), "test": range(60, 120)}


def data(**more):
    graph = small_graph()
    return Data(graph.features.to_dense(), graph.edges, **{"y": graph.labels} | more)


def mask(part):
    return torch.isin(torch.arange(120), torch.tensor(PARTS[part]))


def one_mask():
    return [data(**{f"{part}_mask": mask(part) for part in PARTS})]


def like_wikics():
    several = {f"{part}_mask": mask(part)[:, None].repeat(1, 3) for part in ("train", "val")}
    return [data(**several, test_mask=mask("test"))]


class LikeOgb(list):
    def __init__(self, root):
        super().__init__([data(y=small_graph().labels[:, None])])

    def get_idx_split(self):
        return {part.replace("val", "valid"): torch.tensor(nodes) for part, nodes in PARTS.items()}


@pytest.mark.parametrize(("loader", "count"), [(one_mask, 1), (like_wikics, 3), (LikeOgb, 1)])
def test_every_kind_of_split_is_read(tmp_path, loader, count):
    graph = PygDataset(loader=loader).load(tmp_path)
    assert len(graph.splits) == count and torch.equal(graph.labels, small_graph().labels)
    assert all(getattr(graph.splits[-1], part).tolist() == list(nodes) for part, nodes in PARTS.items())


def test_a_class_is_named_on_the_command_line(train):
    train("dataset=pyg", "dataset._target_=torch_geometric.datasets.KarateClub", "framework.epochs=2", tiny=False)
    assert train.results()[0]["graph"]["nodes"] == 34


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dataset._target_=torch_geometric.datasets.Nowhere"], "cannot be imported"),
        (["dataset._target_=torch_geometric.datasets.Planetoid"], "+dataset.NAME=VALUE"),
        (["dataset._target_=torch_geometric.datasets.FakeDataset", "+dataset.num_graphs=2"], "holds 2 graphs"),
    ],
)
def test_a_wrong_class_is_refused(train, arguments, message):
    assert message in train("dataset=pyg", *arguments, tiny=False, ok=False).err
