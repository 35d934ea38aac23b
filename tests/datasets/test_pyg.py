import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.transforms import NormalizeFeatures, RandomNodeSplit

from gasser.datasets.pyg import PygDataset
from gasser.errors import GasserError
from tests.helpers import small_graph

KARATE = "dataset._target_=torch_geometric.datasets.KarateClub"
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
    train("dataset=pyg", KARATE, "framework.epochs=2", tiny=False)
    assert train.results()[0]["graph"]["nodes"] == 34


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dataset._target_=torch_geometric.datasets.Nowhere"], "cannot be imported"),
        (["dataset._target_=torch_geometric.datasets.Planetoid"], "+dataset.NAME=VALUE"),
        ([KARATE, "dataset.name=Cora"], "no key dataset.name with KarateClub, which takes: transform"),
        ([KARATE, "dataset.root=graphs"], "no key dataset.root"),
        ([KARATE, "+dataset.split=full"], "no key dataset.split"),
    ],
)
def test_a_wrong_class_is_refused(train, arguments, message):
    assert message in train("dataset=pyg", *arguments, tiny=False, ok=False).err


@pytest.mark.parametrize("key", ["name", "root", "spilt"])
def test_a_key_that_the_loader_may_swallow_is_warned_of(tmp_path, caplog, key):
    PygDataset(loader=lambda **anything: one_mask(), arguments={key: "x"}).load(tmp_path)
    assert f"dataset.{key} is passed on" in caplog.text


class Stored(InMemoryDataset):
    processed_file_names = "data.pt"

    def __init__(self, root, transform=None, pre_transform=None):
        super().__init__(root, transform, pre_transform)
        self.load(self.processed_paths[0])

    def process(self):
        self.save([data()], self.processed_paths[0])


def test_a_pre_transform_that_an_earlier_load_makes_idle_is_warned_of(tmp_path, caplog):
    PygDataset(loader=Stored).load(tmp_path)
    assert not caplog.text
    PygDataset(loader=Stored, arguments={"pre_transform": NormalizeFeatures()}).load(tmp_path)
    assert "`pre_transform` argument differs" in caplog.text


def test_a_random_transform_gives_every_job_the_same_graph(tmp_path):
    source = PygDataset(loader=Stored, arguments={"transform": RandomNodeSplit(num_val=30, num_test=30)})
    assert torch.equal(source.load(tmp_path).splits[0].test, source.load(tmp_path).splits[0].test)


def test_a_loader_that_asks_a_question_is_refused(tmp_path):
    with pytest.raises(GasserError, match="asks 'Go on\\?', and a job cannot answer"):
        PygDataset(loader=lambda: input("Go on? ")).load(tmp_path)
