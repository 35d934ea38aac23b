"""The same work as a competent user would write it with PyTorch Geometric, SciPy and scikit-learn."""

import random
from collections.abc import Callable

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import eigsh
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.utils import add_self_loops, degree, dropout_edge, mask_feature, to_scipy_sparse_matrix


class Encoder(nn.Module):
    def __init__(self, features: int, hidden: int, width: int) -> None:
        super().__init__()
        self.first = GCNConv(features, hidden)
        self.second = GCNConv(hidden, width)

    def forward(self, data: Data, drop: float, mask: float) -> Tensor:
        edges = dropout_edge(data.edge_index, drop, force_undirected=True)[0]
        return self.second(self.first(mask_feature(data.x, mask)[0], edges).relu(), edges)


def cca_ssg_epoch(data: Data, drop: float, mask: float) -> Callable[[], object]:
    encoder = Encoder(data.num_features, 512, 512).to(data.x.device)
    optimizer = torch.optim.Adam(encoder.parameters(), lr=1e-3)
    identity = torch.eye(512, device=data.x.device)
    n = data.num_nodes

    def epoch() -> None:
        optimizer.zero_grad()
        a, b = ((z - z.mean(0)) / z.std(0) for z in (encoder(data, drop, mask), encoder(data, drop, mask)))
        decorrelation = (a.T @ a / n - identity).square().sum() + (b.T @ b / n - identity).square().sum()
        (-(a.T @ b / n).diagonal().sum() + 1e-3 * decorrelation).backward()
        optimizer.step()

    return epoch


def grace_epoch(data: Data, drop: tuple[float, float], mask: tuple[float, float], tau: float) -> Callable[[], object]:
    encoder = Encoder(data.num_features, 512, 256).to(data.x.device)
    head = nn.Sequential(nn.Linear(256, 256), nn.ELU(), nn.Linear(256, 256)).to(data.x.device)
    optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=1e-3, weight_decay=1e-5)

    def one_way(a: Tensor, b: Tensor) -> Tensor:
        within = (a @ a.T / tau).exp()
        between = (a @ b.T / tau).exp()
        return -(between.diagonal() / (within.sum(1) + between.sum(1) - within.diagonal())).log().mean()

    def epoch() -> None:
        optimizer.zero_grad()
        a, b = (functional.normalize(head(encoder(data, *rates).relu())) for rates in zip(drop, mask, strict=True))
        ((one_way(a, b) + one_way(b, a)) / 2).backward()
        optimizer.step()

    return epoch


def top_eigenpairs(data: Data, count: int, residual: float) -> tuple[np.ndarray, np.ndarray]:
    adjacency = to_scipy_sparse_matrix(data.edge_index, num_nodes=data.num_nodes).tocsr().astype(np.float64)
    scale = scipy.sparse.diags(np.asarray(adjacency.sum(1)).ravel() ** -0.5)
    return eigsh(scale @ adjacency @ scale, count, which="LA", tol=residual)


def probe(forms: np.ndarray, labels: np.ndarray, train: np.ndarray, val: np.ndarray, decays: list[float]) -> float:
    """The best validation accuracy among the candidates, each fitted with scikit-learn's default limits."""
    best = 0.0
    for inputs in forms:
        for decay in decays:
            model = LogisticRegression(C=1 / (decay * len(train)) if decay else np.inf)
            best = max(best, model.fit(inputs[train], labels[train]).score(inputs[val], labels[val]))
    return 100 * best


def mcgl_run(data: Data, steps: int) -> None:
    """Cora's preset, with a validation pass after each step."""
    n = data.num_nodes
    edges = add_self_loops(data.edge_index, num_nodes=n)[0]
    neighbours: list[list[int]] = [[] for _ in range(n)]
    for source, target in edges.T.tolist():
        neighbours[source].append(target)
    mean = torch.sparse_coo_tensor(edges, 1 / degree(edges[0], n)[edges[0]], (n, n)).coalesce()
    layers = [nn.Dropout(0.5), nn.Linear(data.num_features, 32), nn.ReLU(), nn.Dropout(0.5)]
    model = nn.Sequential(*layers, nn.Linear(32, int(data.y.max()) + 1), nn.LogSoftmax(1)).to(data.x.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=1e-3)
    train = data.train_mask.nonzero().flatten().tolist()
    best = float("inf")
    for _ in range(steps):
        roots = random.choices(train, k=50)
        ends = [random.choice(neighbours[random.choice(neighbours[root])]) for root in roots]
        optimizer.zero_grad()
        functional.nll_loss(model.train()(data.x[ends]), data.y[roots]).backward()
        optimizer.step()
        with torch.no_grad():
            scores = mean @ (mean @ model.eval()(data.x))
            loss = functional.nll_loss(scores[data.val_mask], data.y[data.val_mask]).item()
        if loss < best:
            best = loss
            weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    model.load_state_dict(weights)
