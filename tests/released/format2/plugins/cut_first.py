import torch

from gasser.attacks.base import Attack


class CutFirst(Attack):
    def __call__(self, graph, generator):
        return graph.edited(torch.tensor([0]), graph.edges[:, :0])
