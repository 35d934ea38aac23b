"""A GraphCL epoch on NCI1, against plain PyTorch Geometric, whose DataLoader augments graph by graph."""

import resource
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, global_add_pool

from benchmarks.cases import Case
from gasser.frameworks.graphcl import nt_xent
from gasser.support.memory import keep_freed_memory
from gasser.view import View

_DROP = 0.2
# Only nodes are dropped: growing subgraphs in Python would slow the plain side much further.
_JOB = ["dataset=nci1", "method=graphcl", "augmentation.subgraph=0", f"augmentation.drop={_DROP}"]


def measure(side: str, device: str) -> dict[str, float]:
    """The least of three epochs after a first. Both sides have gasser's malloc settings."""
    keep_freed_memory()
    case = Case([*_JOB, f"device={device}"])
    epoch = plain_epoch(case) if side == "plain" else case.next_epoch()
    seconds = []
    for _ in range(4):
        started = time.process_time()
        epoch()
        case.runtime.wait()
        seconds.append(time.process_time() - started)
    return {"seconds": min(seconds[1:]), "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


class TwoViews(torch.utils.data.Dataset[tuple[Data, Data]]):
    def __init__(self, graphs: list[Data]) -> None:
        self.graphs = graphs

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, index: int) -> tuple[Data, Data]:
        graph = self.graphs[index]
        dropped = int(_DROP * graph.num_nodes)
        first, second = (graph.subgraph(torch.randperm(graph.num_nodes)[dropped:]) for _ in range(2))
        return first, second


class PlainGraphCL(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(GINConv(_perceptron(inputs, 32)) for inputs in (features, 32, 32))
        self.norms = nn.ModuleList(nn.BatchNorm1d(32) for _ in range(3))
        self.head = _perceptron(96, 96)

    def forward(self, batch: Batch) -> Tensor:
        hidden, pooled = batch.x, []
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            hidden = norm(convolution(hidden, batch.edge_index).relu())
            pooled.append(global_add_pool(hidden, batch.batch, batch.num_graphs))
        return self.head(torch.cat(pooled, 1))


def _perceptron(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


def plain_epoch(case: Case) -> Callable[[], None]:
    graph, device = case.graph, case.runtime.device
    graphs = []
    for number in torch.arange(graph.num_examples).split(1):
        data = View(graph.subgraph(number)).to_data()
        graphs.append(Data(data.x, data.edge_index))
    loader = DataLoader(TwoViews(graphs), batch_size=128, shuffle=True)
    model = PlainGraphCL(graph.num_features).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def epoch() -> None:
        for first, second in loader:
            optimizer.zero_grad()
            nt_xent(model(first.to(device)), model(second.to(device)), tau=0.2).backward()
            optimizer.step()

    return epoch
