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
from gasser.evaluation.supervision import Numbers, Supervision
from gasser.heads.base import Head
from gasser.support.imports import uncollected

_SEPARATOR = "\0"  # between the models' texts
_SOLVED = 0.005  # boosting stops when the loss falls to this share of the first round's


@dataclass(kw_only=True)
class Trees(Head):
    """One model for all classes, or one for each label or number. It is stored in LightGBM's text format.

    Args:
        rounds: The most boosting rounds. With many classes there are fewer, as each round grows a tree for every class.
        patience: Stops after this many rounds without a lower validation loss.
        rate: The learning rate.
        leaves: The most leaves in a tree.
        column_share: The share of the columns that each tree sees.
        seed: Draws the columns.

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
        self._stopped_at: list[int] = []  # each model's best round in `tune`

    def tune(self, rows: Tensor, val_rows: Tensor, supervision: Supervision) -> None:
        lightgbm = _library()
        targets = supervision.val_labels
        if isinstance(supervision, Numbers):
            targets = supervision.standardised(targets)
        settings = self._settings(rows, supervision)
        most_trees = 3 * self.rounds
        rounds = max(1, min(self.rounds, most_trees // settings["num_class"]))
        trains = _datasets(rows, supervision.train_targets)
        models = []
        for train, val in zip(trains, _datasets(val_rows, targets), strict=True):
            stops = [lightgbm.early_stopping(self.patience, verbose=False, min_delta=1e-5)]
            if supervision.kind != "numbers":
                stops.append(_StopWhenSolved())
            models.append(lightgbm.train(settings, train, rounds, valid_sets=[val], callbacks=stops))
        self._stopped_at = [max(1, model.best_iteration) for model in models]
        self._keep(models, supervision)

    def fit(self, rows: Tensor, supervision: Supervision) -> None:
        lightgbm = _library()
        settings = self._settings(rows, supervision)
        models = []
        for place, train in enumerate(_datasets(rows, supervision.train_targets)):
            rounds = self._stopped_at[place] if self._stopped_at else self.rounds
            models.append(lightgbm.train(settings, train, rounds))
        self._keep(models, supervision)

    def scores(self, rows: Tensor) -> Tensor:
        lightgbm = _library()
        table = _table(rows)
        columns = []
        for text in self.models.cpu().numpy().tobytes().decode().split(_SEPARATOR):
            model = lightgbm.Booster(model_str=text)
            columns.append(model.predict(table, raw_score=True, num_threads=torch.get_num_threads()))
        scores = torch.from_numpy(np.column_stack(columns)).float().to(rows.device)
        if self.two_classes:  # LightGBM gives one logit, and a head gives one for each class
            return torch.cat([-scores, scores], 1) / 2
        return scores

    def _settings(self, rows: Tensor, supervision: Supervision) -> dict[str, Any]:
        many_classes = supervision.kind == "classes" and supervision.num_classes > 2
        objective = "regression" if supervision.kind == "numbers" else "binary"
        return {
            "objective": "multiclass" if many_classes else objective,
            "num_class": supervision.num_classes if many_classes else 1,
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "feature_fraction": max(self.column_share, min(1, 4 / rows.shape[1])),  # a narrow table needs them all
            "min_data_in_leaf": min(20, max(2, len(rows) // 20)),
            "lambda_l2": 1.0,
            "max_bin": 63,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }

    def _keep(self, models: list[Any], supervision: Supervision) -> None:
        text = _SEPARATOR.join(model.model_to_string() for model in models)
        self.models = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
        self.two_classes = torch.tensor(supervision.kind == "classes" and supervision.num_classes == 2)


class _StopWhenSolved:
    """A callback. Where classes separate, the loss would go on falling for hundreds of rounds that change nothing."""

    def __call__(self, state: Any) -> None:
        _, _, loss, *_ = state.evaluation_result_list[0]
        if state.iteration == 0:
            self.first_loss = loss
        if loss < _SOLVED * self.first_loss:
            raise _library().callback.EarlyStopException(state.iteration, state.evaluation_result_list)


@cache
def _library() -> Any:
    try:
        with uncollected():
            import lightgbm  # a second to import
    except OSError as error:
        raise GasserError(
            "LightGBM cannot load, as it needs OpenMP: run `brew install libomp` on macOS, or install libgomp1."
        ) from error
    return lightgbm


def _datasets(rows: Tensor, targets: Tensor) -> Iterator[Any]:
    """A LightGBM dataset for each column of the targets. A missing label gets a weight of 0."""
    lightgbm = _library()
    table = _table(rows)
    for column in targets.reshape(len(targets), -1).T.float().cpu().numpy():
        known = ~np.isnan(column)
        # A label that is missing everywhere counts as 0.
        weights = known if known.any() and not known.all() else None
        yield lightgbm.Dataset(table, np.nan_to_num(column), weight=weights)


def _table(rows: Tensor) -> np.ndarray:
    return rows.detach().float().cpu().contiguous().numpy()
