"""Logistic and ridge regression for many weight decays at once."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from gasser.support.products import gram, product
from gasser.support.progress import progress

_GRADIENT_TOLERANCE = 1e-7  # on the squared, preconditioned gradient: about the loss still to be gained
_CURVATURE = 0.05  # a typical p(1 - p) near the optimum, for the preconditioner
_SHORTEST_STEP = 1e-3  # as a share of a Newton step: a fit that needs shorter ones has stalled


def fit_logistic(inputs: Tensor, labels: Tensor, classes: int, decays: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Minimises mean cross-entropy + decay/2 ‖W‖² for each decay, on each of several forms of the inputs.

    `inputs` is (forms, nodes, width). `labels` is (nodes,) with a class each, or (nodes, classes) with 0, 1 or NaN.
    Returns W (forms, decays, classes, width) and b (forms, decays, classes).
    The method is nonlinear conjugate gradients along the inputs' principal axes, where a diagonal
    preconditioner is nearly exact.
    """
    forms, n, _ = inputs.shape
    means = inputs.mean(1, keepdim=True)
    axes, variances = _principal_axes(inputs - means)
    ones = inputs.new_ones(forms, n, 1)
    design = torch.cat([product(inputs - means, axes), ones], 2)  # the bias is the last weight, and has no decay
    penalty = decays[:, None, None] * torch.cat([torch.ones_like(variances[0]), variances.new_zeros(1)])
    curvature = _CURVATURE * torch.cat([variances, ones[:, 0]], 1)[:, None, None]
    # The floor keeps a fit with no decay from stretching the axes along which the inputs hardly vary.
    preconditioner = 1 / (curvature + penalty + 1e-7)
    multilabel = labels.dim() == 2
    targets = labels.T if multilabel else inputs.new_zeros(classes, n).scatter_(0, labels[None], 1)

    solved = _ConjugateGradients(design, targets, multilabel, penalty, preconditioner).solve(steps)
    along_axes, biases = solved[..., :-1], solved[..., -1]
    coefficients = (along_axes.flatten(1, 2) @ axes.mT).unflatten(1, (len(decays), classes))
    return coefficients, biases - (coefficients * means[:, None]).sum(3)


@dataclass
class _ConjugateGradients:
    """Runs many fits side by side. Each tensor of their state is (forms, decays, ...), for the unconverged decays."""

    design: Tensor  # (forms, nodes, width)
    targets: Tensor  # (classes, nodes)
    multilabel: bool
    penalty: Tensor  # (decays, 1, width)
    preconditioner: Tensor  # (forms, decays, 1, width)

    def __post_init__(self) -> None:
        forms, self.num_nodes, width = self.design.shape
        self.known = ~self.targets.isnan()
        self.targets = self.targets.nan_to_num()
        shape = (forms, len(self.penalty), len(self.targets))
        self.weights = self.design.new_zeros(*shape, width)
        # A label with gaps starts from its rate, since a fit with hardly any decay leaves a gap's logit where it was.
        rates = (self.targets.sum(1) + 1) / (self.known.sum(1) + 2)
        self.weights[..., -1] = torch.where(self.known.all(1), 0, rates.logit())
        self.logits = self.weights[..., -1:].repeat(1, 1, 1, self.num_nodes)
        self.loss, self.probabilities = self._objective(self.logits, self.weights)
        self.direction = torch.zeros_like(self.weights)
        self.last_preconditioned = torch.zeros_like(self.weights)
        self.last_size = torch.ones_like(self.loss)
        self.trust = torch.ones_like(self.loss)  # the share of a Newton step that is tried next

    def solve(self, steps: int) -> Tensor:
        """The weights, (forms, decays, classes, width)."""
        solved = torch.zeros_like(self.weights)
        active = torch.arange(len(self.penalty), device=solved.device)
        for step in progress(range(steps), "steps", steps, "Probe"):
            gradient = self._gradient()
            preconditioned = gradient * self.preconditioner
            size = _dot(gradient, preconditioned)
            if step % 5 == 0:  # reading the result makes a GPU wait
                done = ((size < _GRADIENT_TOLERANCE) | (self.trust < _SHORTEST_STEP)).all(0).flatten()
                if done.any():
                    # The large decays converge in a few steps, and are then dropped from the batch.
                    solved[:, active] = self.weights
                    active = active[~done]
                    if not len(active):
                        return solved
                    self._keep(~done)
                    gradient, preconditioned, size = gradient[:, ~done], preconditioned[:, ~done], size[:, ~done]
            self._turn(gradient, preconditioned, size)
            self._advance(gradient)
        solved[:, active] = self.weights
        return solved

    def _objective(self, logits: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and the probabilities. At a gap they are 0, which leaves it no gradient and no curvature."""
        decay = _dot(self.penalty * weights, weights) / 2
        if self.multilabel:
            cross_entropy = _dot(softplus(logits) - logits * self.targets, self.known)
            return decay + cross_entropy / self.num_nodes, logits.sigmoid() * self.known
        log_probabilities = logits.log_softmax(2)
        return decay - _dot(log_probabilities, self.targets) / self.num_nodes, log_probabilities.exp_()

    def _gradient(self) -> Tensor:
        errors = (self.probabilities - self.targets).flatten(1, 2)
        gradient = product(errors, self.design).view_as(self.weights)
        return gradient.div_(self.num_nodes).addcmul_(self.penalty, self.weights)

    def _keep(self, decays: Tensor) -> None:
        self.penalty = self.penalty[decays]
        self.preconditioner = self.preconditioner[:, decays]
        self.weights = self.weights[:, decays]
        self.logits = self.logits[:, decays]
        self.loss = self.loss[:, decays]
        self.probabilities = self.probabilities[:, decays]
        self.direction = self.direction[:, decays]
        self.last_preconditioned = self.last_preconditioned[:, decays]
        self.last_size = self.last_size[:, decays]
        self.trust = self.trust[:, decays]

    def _turn(self, gradient: Tensor, preconditioned: Tensor, size: Tensor) -> None:
        """The next direction, by Polak and Ribière's rule."""
        beta = (size - _dot(gradient, self.last_preconditioned)) / self.last_size.clamp_min(1e-30)
        self.direction.mul_(beta.clamp_min(0)).sub_(preconditioned)
        self.last_preconditioned = preconditioned
        self.last_size = size

    def _advance(self, gradient: Tensor) -> None:
        """One Newton step along the direction. Where the loss would rise, it is not taken and the next is shorter."""
        change = product(self.direction.flatten(1, 2), self.design.mT).view_as(self.logits)
        weighted = self.probabilities * change
        shared = weighted if self.multilabel else weighted.sum(2, keepdim=True)
        curvature = (_dot(weighted, change) - _dot(shared, shared)) / self.num_nodes
        curvature = curvature + _dot(self.penalty * self.direction, self.direction)
        length = -self.trust * _dot(gradient, self.direction) / curvature.clamp_min(1e-30)

        logits = self.logits.addcmul(change, length)
        weights = self.weights.addcmul(self.direction, length)
        loss, probabilities = self._objective(logits, weights)
        better = loss <= self.loss
        self.logits = logits.where(better, self.logits)
        self.weights = weights.where(better, self.weights)
        self.loss = loss.where(better, self.loss)
        self.probabilities = probabilities.where(better, self.probabilities)
        self.trust = torch.where(better, (2 * self.trust).clamp_max(1), self.trust / 4)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum((2, 3), keepdim=True)


def fit_ridge(inputs: Tensor, targets: Tensor, decays: Tensor) -> tuple[Tensor, Tensor]:
    """Minimises half the mean squared error + decay/2 ‖W‖², for `targets` (nodes, outputs). Shapes are as above."""
    means = inputs.mean(1, keepdim=True)
    axes, variances = _principal_axes(inputs - means)
    covariances = (targets - targets.mean(0)).T @ (inputs - means) @ axes / len(targets)
    # The floor keeps a fit with no decay from stretching the axes along which the inputs hardly vary.
    along_axes = covariances[:, None] / (variances[:, None, None] + decays[:, None, None] + 1e-8)
    coefficients = along_axes @ axes.mT[:, None]
    return coefficients, targets.mean(0) - (coefficients * means[:, None]).sum(3)


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """Axes (forms, width, r) and the variance along each, from the smaller of the two Gram matrices."""
    _, n, width = centred.shape
    if n >= width:
        variances, axes = torch.linalg.eigh(torch.stack([gram(form) for form in centred]).double() / n)
        return axes.float(), variances.float().clamp_min(0)
    precise = centred.double()
    variances, vectors = torch.linalg.eigh(precise @ precise.mT / n)
    scale = torch.where(variances > 1e-12, (n * variances).rsqrt(), 0)
    return (precise.mT @ vectors * scale[:, None]).float(), variances.float().clamp_min(0)
