"""Boosted trees, by LightGBM (Ke et al. 2017). They run on the CPU, whatever the device."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation.supervision import MULTICLASS, REGRESSION, RegressionSupervision, Supervision
from gasser.heads.base import Head
from gasser.support.imports import pause_gc

_SEPARATOR = "\0"  # separates the models' texts when they are serialised together
_TREE_BUDGET_FACTOR = 3  # tuning grows at most this many times `rounds` trees, over all classes
_SOLVED_LOSS_RATIO = 0.005  # boosting stops when the validation loss falls to this fraction of the first round's


@dataclass(kw_only=True)
class Trees(Head):
    """Fits one LightGBM model for classes, or one for each column of multi-label or regression targets.

    Args:
        rounds: The maximum number of boosting rounds. Tuning uses fewer with over three classes, since each round
            grows one tree per class.
        patience: Stops after this many rounds without a lower validation loss.
        rate: The learning rate.
        leaves: The maximum number of leaves in a tree.
        column_share: The fraction of the columns that is sampled for each tree.
        seed: The seed for sampling the columns.

    >>> gasser.fit(data, method="exact", probe=Trees(leaves=31)).metrics
    """

    rounds: int = 1000
    patience: int = 20
    rate: float = 0.08
    leaves: int = 15
    column_share: float = 0.3
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole("rounds", self.rounds)
        checks.whole("patience", self.patience)
        checks.number("rate", self.rate, 1e-4, 1)
        checks.whole("leaves", self.leaves, 2, 4096)
        checks.number("column_share", self.column_share, 0.001, 1)
        checks.whole("seed", self.seed, 0, 2**31 - 1)
        self._best_rounds: list[int] = []  # each model's best round in `tune`

    def tune(self, rows: Tensor, val_rows: Tensor, supervision: Supervision) -> None:
        lightgbm = _import_lightgbm()
        val_targets = supervision.val_labels
        if isinstance(supervision, RegressionSupervision):
            val_targets = supervision.standardised(val_targets)
        settings = self._settings(rows, supervision)
        max_trees = _TREE_BUDGET_FACTOR * self.rounds
        rounds = max(1, min(self.rounds, max_trees // settings["num_class"]))
        train_sets = _datasets(rows, supervision.train_targets)
        val_sets = _datasets(val_rows, val_targets)
        models = []
        for train, val in zip(train_sets, val_sets, strict=True):
            callbacks = [lightgbm.early_stopping(self.patience, verbose=False, min_delta=1e-5)]
            if supervision.kind != REGRESSION:
                callbacks.append(_StopWhenSolved())
            models.append(lightgbm.train(settings, train, rounds, valid_sets=[val], callbacks=callbacks))
        self._best_rounds = [max(1, model.best_iteration) for model in models]
        self._store_models(models, supervision)

    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        lightgbm = _import_lightgbm()
        settings = self._settings(rows, supervision)
        models = []
        for index, train in enumerate(_datasets(rows, supervision.train_targets)):
            rounds = self._best_rounds[index] if self._best_rounds else self.rounds
            models.append(lightgbm.train(settings, train, rounds))
        self._store_models(models, supervision)

    def scores(self, rows: Tensor) -> Tensor:
        table = _to_numpy(rows)
        columns = []
        for model in self._load_models():
            columns.append(model.predict(table, raw_score=True, num_threads=torch.get_num_threads()))
        scores = torch.from_numpy(np.column_stack(columns)).float().to(rows.device)
        if self.two_classes:  # a head gives a logit for each class, so LightGBM's one logit z becomes (-z/2, z/2)
            return torch.cat([-scores, scores], 1) / 2
        return scores

    def _settings(self, rows: Tensor, supervision: Supervision) -> dict[str, Any]:
        is_multiclass = supervision.kind == MULTICLASS and supervision.num_classes > 2
        objective = "regression" if supervision.kind == REGRESSION else "binary"
        min_column_share = min(1, 4 / rows.shape[1])  # each tree gets at least four columns
        return {
            "objective": "multiclass" if is_multiclass else objective,
            "num_class": supervision.num_classes if is_multiclass else 1,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "feature_fraction": max(self.column_share, min_column_share),
            "min_data_in_leaf": min(20, max(2, len(rows) // 20)),  # LightGBM's 20, lowered for small train sets
            "lambda_l2": 1.0,
            "max_bin": 63,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }

    def _store_models(self, models: list[Any], supervision: Supervision) -> None:
        """Serialises the models in LightGBM's text format, as the byte tensor `self.models` (a stored key)."""
        text = _SEPARATOR.join(model.model_to_string() for model in models)
        self.models = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
        self.two_classes = torch.tensor(supervision.kind == MULTICLASS and supervision.num_classes == 2)

    def _load_models(self) -> Iterator[Any]:
        serialised = self.models.cpu().numpy().tobytes()
        for text in serialised.decode().split(_SEPARATOR):
            yield _import_lightgbm().Booster(model_str=text)


class _StopWhenSolved:
    """A LightGBM callback that stops once the loss is tiny. On separable classes, early stopping would not trigger."""

    def __call__(self, state: Any) -> None:
        _dataset_name, _metric_name, loss, *_ = state.evaluation_result_list[0]
        if state.iteration == 0:
            self.first_loss = loss
        if loss < _SOLVED_LOSS_RATIO * self.first_loss:
            raise _import_lightgbm().callback.EarlyStopException(state.iteration, state.evaluation_result_list)


@cache
def _import_lightgbm() -> Any:
    try:
        with pause_gc():
            import lightgbm  # imported late, since it takes a second
    except OSError as error:
        raise GasserError(
            "LightGBM cannot load, as it needs OpenMP: run `brew install libomp` on macOS, or install libgomp1."
        ) from error
    return lightgbm


def _datasets(rows: Tensor, targets: Tensor) -> Iterator[Any]:
    """A LightGBM dataset for each column of the targets. A missing label gets a weight of 0."""
    lightgbm = _import_lightgbm()
    table = _to_numpy(rows)
    target_columns = targets.reshape(len(targets), -1).T
    for column in target_columns.float().cpu().numpy():
        is_observed = ~np.isnan(column)
        # If the label is missing in every row, the rows are left unweighted and it is learnt as 0.
        weights = is_observed if is_observed.any() and not is_observed.all() else None
        yield lightgbm.Dataset(table, np.nan_to_num(column), weight=weights)


def _to_numpy(rows: Tensor) -> np.ndarray:
    return rows.detach().float().cpu().contiguous().numpy()
