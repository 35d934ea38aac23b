"""Batched logistic and ridge regression: one fit for each version of the inputs and each weight decay.

In the shapes, `batch` counts the versions of the inputs, such as several normalisations of the same embeddings.
`terms` counts the columns of the design matrix: the principal axes of the inputs, and a column of ones for the bias.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from gasser.support.products import gram, product
from gasser.support.progress import progress

_GRADIENT_TOLERANCE = 1e-7  # on the squared preconditioned gradient norm, which estimates the remaining loss decrease
_TYPICAL_CURVATURE = 0.05  # a typical p(1 - p) near the optimum, used in the preconditioner
_MIN_STEP_SCALE = 1e-3  # a fit has stalled once its step is below this fraction of a Newton step
_CHECK_EVERY = 5  # steps between convergence checks, each of which synchronises with the GPU
# Added to denominators, to prevent huge weights along near-constant axes when the decay is 0.
_LOGISTIC_DAMPING, _RIDGE_DAMPING = 1e-7, 1e-8
_MIN_VARIANCE = 1e-12  # a smaller eigenvalue is taken for rounding error, and its axis is dropped
_TINY = 1e-30  # prevents division by 0


def fit_logistic(inputs: Tensor, labels: Tensor, num_classes: int, decays: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Minimises mean cross-entropy + decay/2 ‖W‖², for each decay and each version of the inputs.

    `inputs` is (batch, nodes, width). `labels` is (nodes,) with a class each, or (nodes, classes) with 0, 1 or NaN.
    Returns W (batch, decays, classes, width) and b (batch, decays, classes).
    The method is nonlinear conjugate gradients along the inputs' principal axes, where a diagonal
    preconditioner is nearly exact.
    """
    means = inputs.mean(1, keepdim=True)
    axes, variances = _principal_axes(inputs - means)
    # The bias is the last weight. Its input is a column of ones, and it has no decay.
    design = pad(product(inputs - means, axes), (0, 1), value=1)
    penalty, preconditioner = _penalty_and_preconditioner(variances, decays)
    is_multilabel = labels.dim() == 2
    if is_multilabel:
        targets = labels.T
    else:
        classes = torch.arange(num_classes, device=labels.device)
        targets = (labels == classes[:, None]).to(inputs.dtype)  # one-hot, (classes, nodes)

    solution = _ConjugateGradients(design, targets, is_multilabel, penalty, preconditioner).solve(steps)
    # Undo the rotation and the centring.
    rotated_weights, centred_biases = solution[..., :-1], solution[..., -1]
    weights = (rotated_weights.flatten(1, 2) @ axes.mT).unflatten(1, (len(decays), num_classes))
    biases = centred_biases - (weights * means[:, None]).sum(3)
    return weights, biases


def _penalty_and_preconditioner(variances: Tensor, decays: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each weight's L2 coefficient, and the inverse of an estimate of the Hessian's diagonal."""
    has_decay = pad(torch.ones_like(variances[0]), (0, 1), value=0)
    penalty = decays[:, None, None] * has_decay  # (decays, 1, terms)
    mean_squares = pad(variances, (0, 1), value=1)  # of the design matrix's columns, (batch, terms)
    curvature = _TYPICAL_CURVATURE * mean_squares[:, None, None]  # (batch, 1, 1, terms)
    return penalty, 1 / (curvature + penalty + _LOGISTIC_DAMPING)


@dataclass
class _ConjugateGradients:
    """Runs many fits at once. State tensors are (batch, decays, ...), and hold only the unconverged decays."""

    design: Tensor  # (batch, nodes, terms)
    targets: Tensor  # (classes, nodes)
    is_multilabel: bool
    penalty: Tensor  # (decays, 1, terms)
    preconditioner: Tensor  # (batch, decays, 1, terms)

    def __post_init__(self) -> None:
        batch_size, self.num_nodes, num_terms = self.design.shape
        self.is_observed = ~self.targets.isnan()
        self.targets = self.targets.nan_to_num()
        shape = (batch_size, len(self.penalty), len(self.targets))
        self.weights = self.design.new_zeros(*shape, num_terms)
        # A label with missing values starts with its bias at the logit of its positive rate, and not at 0. Otherwise
        # a fit with little decay can memorise the observed rows and leave the bias near 0, and so predict 50% for the
        # other rows however rare the label is.
        positive_rates = (self.targets.sum(1) + 1) / (self.is_observed.sum(1) + 2)  # with Laplace smoothing
        self.weights[..., -1] = torch.where(self.is_observed.all(1), 0, positive_rates.logit())
        self.logits = self.weights[..., -1:].repeat(1, 1, 1, self.num_nodes)
        self.loss, self.probabilities = self._objective(self.logits, self.weights)
        self.direction = torch.zeros_like(self.weights)
        self.last_preconditioned = torch.zeros_like(self.weights)
        self.last_squared_norm = torch.ones_like(self.loss)
        self.step_scale = torch.ones_like(self.loss)  # the next step's size, as a fraction of a Newton step

    def solve(self, steps: int) -> Tensor:
        """Returns the weights (batch, decays, classes, terms)."""
        solution = torch.zeros_like(self.weights)
        active = torch.arange(len(self.penalty), device=solution.device)
        for step in progress(range(steps), unit="steps", stage="Probe"):
            gradient = self._gradient()
            preconditioned = gradient * self.preconditioner
            squared_norm = _dot(gradient, preconditioned)
            if step % _CHECK_EVERY == 0:
                has_stopped = (squared_norm < _GRADIENT_TOLERANCE) | (self.step_scale < _MIN_STEP_SCALE)
                done = has_stopped.all(0).flatten()  # (decays,)
                if done.any():
                    # The large decays converge in a few steps, and are then dropped from the state.
                    solution[:, active] = self.weights
                    active = active[~done]
                    if not len(active):
                        return solution
                    self._keep_decays(~done)
                    gradient, preconditioned = gradient[:, ~done], preconditioned[:, ~done]
                    squared_norm = squared_norm[:, ~done]
            self._update_direction(gradient, preconditioned, squared_norm)
            self._take_step(gradient)
        solution[:, active] = self.weights
        return solution

    def _objective(self, logits: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the loss and the probabilities. A missing label gets probability 0, so it adds no gradient."""
        l2_term = _dot(self.penalty * weights, weights) / 2
        if self.is_multilabel:
            cross_entropy = _dot(softplus(logits) - logits * self.targets, self.is_observed)
            return l2_term + cross_entropy / self.num_nodes, logits.sigmoid() * self.is_observed
        log_probabilities = logits.log_softmax(2)
        return l2_term - _dot(log_probabilities, self.targets) / self.num_nodes, log_probabilities.exp_()

    def _gradient(self) -> Tensor:
        errors = (self.probabilities - self.targets).flatten(1, 2)
        gradient = product(errors, self.design).view_as(self.weights)
        return gradient.div_(self.num_nodes).addcmul_(self.penalty, self.weights)

    def _keep_decays(self, mask: Tensor) -> None:
        self.penalty = self.penalty[mask]
        self.preconditioner = self.preconditioner[:, mask]
        self.weights = self.weights[:, mask]
        self.logits = self.logits[:, mask]
        self.loss = self.loss[:, mask]
        self.probabilities = self.probabilities[:, mask]
        self.direction = self.direction[:, mask]
        self.last_preconditioned = self.last_preconditioned[:, mask]
        self.last_squared_norm = self.last_squared_norm[:, mask]
        self.step_scale = self.step_scale[:, mask]

    def _update_direction(self, gradient: Tensor, preconditioned: Tensor, squared_norm: Tensor) -> None:
        """Updates the search direction by the Polak-Ribière rule."""
        beta = (squared_norm - _dot(gradient, self.last_preconditioned)) / self.last_squared_norm.clamp_min(_TINY)
        self.direction.mul_(beta.clamp_min(0)).sub_(preconditioned)
        self.last_preconditioned = preconditioned
        self.last_squared_norm = squared_norm

    def _take_step(self, gradient: Tensor) -> None:
        """Takes one Newton step along the direction. A fit whose loss would rise stays put, and shrinks its step."""
        logit_direction = product(self.direction.flatten(1, 2), self.design.mT).view_as(self.logits)
        step_size = -self.step_scale * _dot(gradient, self.direction) / self._curvature(logit_direction)
        logits = self.logits.addcmul(logit_direction, step_size)
        weights = self.weights.addcmul(self.direction, step_size)
        loss, probabilities = self._objective(logits, weights)
        is_better = loss <= self.loss
        self.logits = logits.where(is_better, self.logits)
        self.weights = weights.where(is_better, self.weights)
        self.loss = loss.where(is_better, self.loss)
        self.probabilities = probabilities.where(is_better, self.probabilities)
        # A success doubles the next step, up to a full Newton step, and a failure quarters it.
        self.step_scale = torch.where(is_better, (2 * self.step_scale).clamp_max(1), self.step_scale / 4)

    def _curvature(self, logit_direction: Tensor) -> Tensor:
        """The loss's second derivative along the search direction, which changes the logits by d = `logit_direction`.

        With probabilities p, a node adds Σ p d² - (Σ p d)² for a softmax, and Σ p d² - Σ (p d)² for sigmoids.
        """
        p_d = self.probabilities * logit_direction
        expected_d = p_d if self.is_multilabel else p_d.sum(2, keepdim=True)
        cross_entropy_term = (_dot(p_d, logit_direction) - _dot(expected_d, expected_d)) / self.num_nodes
        l2_term = _dot(self.penalty * self.direction, self.direction)
        return (cross_entropy_term + l2_term).clamp_min(_TINY)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """One inner product for each fit, with shape (batch, decays, 1, 1)."""
    return (first * second).sum((2, 3), keepdim=True)


def fit_ridge(inputs: Tensor, targets: Tensor, decays: Tensor) -> tuple[Tensor, Tensor]:
    """Minimises half the mean squared error + decay/2 ‖W‖², in closed form.

    `targets` is (nodes, outputs). The other shapes are those of `fit_logistic`.
    """
    means = inputs.mean(1, keepdim=True)
    axes, variances = _principal_axes(inputs - means)
    covariances = (targets - targets.mean(0)).T @ (inputs - means) @ axes / len(targets)
    rotated_weights = covariances[:, None] / (variances[:, None, None] + decays[:, None, None] + _RIDGE_DAMPING)
    weights = rotated_weights @ axes.mT[:, None]
    biases = targets.mean(0) - (weights * means[:, None]).sum(3)
    return weights, biases


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the principal axes (batch, width, r) and the variances (batch, r), where r = min(nodes, width)."""
    _, n, width = centred.shape
    if n >= width:
        covariances = torch.stack([gram(rows) for rows in centred]).double() / n
        variances, axes = torch.linalg.eigh(covariances)
        return axes.float(), variances.float().clamp_min(0)
    # With fewer rows than columns, X Xᵀ is the smaller matrix. Each of its eigenvectors u gives an axis Xᵀu / ‖Xᵀu‖.
    precise = centred.double()
    variances, vectors = torch.linalg.eigh(precise @ precise.mT / n)
    scale = torch.where(variances > _MIN_VARIANCE, (n * variances).rsqrt(), 0)
    return (precise.mT @ vectors * scale[:, None]).float(), variances.float().clamp_min(0)
