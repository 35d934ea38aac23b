import torch

from gasser import Augmentation, View


class HubDropping(Augmentation):
    """Drops edges with a probability that grows with the degrees of their ends."""

    def __init__(self, drop: float | list[float], power: float) -> None:
        # A preset may give a rate for each view.
        self.drop = drop if isinstance(drop, list) else [drop, drop]
        self.power = power

    def view(self, index: int, generator: torch.Generator) -> View:
        graph = self.graph
        size = graph.degrees[graph.edges].sum(0) ** self.power
        draws = torch.rand(graph.num_edges, generator=generator, device=graph.device)
        return View(graph, graph.weights * (draws >= self.drop[index] * size / size.mean()))
