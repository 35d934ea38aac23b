"""Logistic and ridge regression for many weight decays at once."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from gasser.support.progress import progress

_GRADIENT_TOLERANCE = 1e-7  # on the squared, preconditioned gradient: about the loss still to be gained
_CURVATURE = 0.05  # a typical p(1 - p) near the optimum, for the preconditioner


def fit_logistic(inputs: Tensor, labels: Tensor, classes: int, decays: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Minimises mean cross-entropy + decay/2 ‖W‖² for each decay, on each of several forms of the inputs.

    `inputs` is (forms, nodes, width). `labels` holds a class for each node, or (nodes, classes) a 0 or 1 for each
    of several labels. Returns W (forms, decays, classes, width) and b (forms, decays, classes).
    The method is nonlinear conjugate gradients along the inputs' principal axes, where a diagonal
    preconditioner is nearly exact.
    """
    forms, n, _ = inputs.shape
    means = inputs.mean(1, keepdim=True)
    axes, variances = _principal_axes(inputs - means)
    ones = inputs.new_ones(forms, n, 1)
    design = torch.cat([(inputs - means) @ axes, ones], 2)  # the bias is the last weight, and has no decay
    penalty = decays[:, None, None] * torch.cat([torch.ones_like(variances[0]), ones[0, 0] * 0])
    curvature = _CURVATURE * torch.cat([variances, ones[:, 0]], 1)[:, None, None]
    # The floor keeps a fit with no decay from stretching the axes along which the inputs hardly vary.
    preconditioner = 1 / (curvature + penalty + 1e-7)
    several = labels.dim() == 2
    targets = labels.T if several else inputs.new_zeros(classes, n).scatter_(0, labels[None], 1)

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum((2, 3), keepdim=True)

    def objective(logits: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        size = dot(penalty * weights, weights) / 2
        if several:
            return size + (softplus(logits) - logits * targets).sum((2, 3), keepdim=True) / n, logits.sigmoid()
        log_probabilities = logits.log_softmax(2)
        return size - dot(log_probabilities, targets) / n, log_probabilities.exp_()

    weights = inputs.new_zeros(forms, len(decays), classes, design.shape[2])
    logits = inputs.new_zeros(forms, len(decays), classes, n)
    loss, probabilities = objective(logits, weights)
    direction, last_scaled = torch.zeros_like(weights), torch.zeros_like(weights)
    last_size, trust = torch.ones_like(loss), torch.ones_like(loss)
    solved, active = torch.zeros_like(weights), torch.arange(len(decays), device=inputs.device)
    for step in progress(range(steps), "steps", steps, "Probe"):
        errors = (probabilities - targets).flatten(1, 2)
        gradient = (errors @ design).view_as(weights).div_(n).addcmul_(penalty, weights)
        scaled = gradient * preconditioner
        size = dot(gradient, scaled)
        if step % 5 == 0 and bool((done := ((size < _GRADIENT_TOLERANCE) | (trust < 1e-3)).all(0).flatten()).any()):
            # The large decays converge in a few steps, and then leave the products.
            solved[:, active] = weights
            active, penalty = active[~done], penalty[~done]
            state = (weights, logits, loss, probabilities, direction, last_scaled, last_size, trust, preconditioner)
            weights, logits, loss, probabilities, direction, last_scaled, last_size, trust, preconditioner = (
                each[:, ~done] for each in state
            )
            gradient, scaled, size = gradient[:, ~done], scaled[:, ~done], size[:, ~done]
            if not len(active):
                break
        carried = ((size - dot(gradient, last_scaled)) / last_size.clamp_min(1e-30)).clamp_min(0)
        direction = direction.mul_(carried).sub_(scaled)
        last_scaled, last_size = scaled, size

        # One Newton step along the direction; it is shortened, and tried again, if the loss would rise.
        change = (direction.flatten(1, 2) @ design.mT).view_as(logits)
        weighted = probabilities * change
        shared = weighted if several else weighted.sum(2, keepdim=True)
        bend = (dot(weighted, change) - dot(shared, shared)) / n
        length = -trust * dot(gradient, direction) / (bend + dot(penalty * direction, direction)).clamp_min(1e-30)
        tried = logits.addcmul(change, length), weights.addcmul(direction, length)
        tried_loss, tried_probabilities = objective(*tried)
        better = tried_loss <= loss
        logits, weights = tried[0].where(better, logits), tried[1].where(better, weights)
        loss, probabilities = tried_loss.where(better, loss), tried_probabilities.where(better, probabilities)
        trust = torch.where(better, (2 * trust).clamp_max(1), trust / 4)

    solved[:, active] = weights
    coefficients = (solved[..., :-1].flatten(1, 2) @ axes.mT).unflatten(1, (len(decays), classes))
    return coefficients, solved[..., -1] - (coefficients * means[:, None]).sum(3)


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
        variances, axes = torch.linalg.eigh((centred.mT @ centred).double() / n)
        return axes.float(), variances.float().clamp_min(0)
    precise = centred.double()
    variances, vectors = torch.linalg.eigh(precise @ precise.mT / n)
    scale = torch.where(variances > 1e-12, (n * variances).rsqrt(), 0)
    return (precise.mT @ vectors * scale[:, None]).float(), variances.float().clamp_min(0)
