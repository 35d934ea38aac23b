"""How features and edge weights are scaled. A trained model keeps this, to treat other graphs alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gasser.support.sparse import Matrix, SparseMatrix, column_moments, reciprocal
from gasser.support.words import like_words

KINDS = ("auto", "none", "rows", "lengths", "columns")
_VALUES_AT_ONCE = 1 << 25
_MOST_CENTRED = 250_000_000  # a sparse matrix with more cells is not centred, which would make it dense


@dataclass(frozen=True)
class Scaling:
    """`rows` makes each row's magnitudes sum to 1, and `lengths` gives it the same length as every other.

    `columns` gives each column mean 0 and deviation 1.
    """

    kind: str = "none"
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()
    weight_unit: float = 1.0  # the edge weight that counts as 1, as a self-loop does
    activity: dict[str, Any] | None = None  # how the edges' rows become further features: see `gasser.activity`

    @property
    def activity_names(self) -> list[str]:
        return [] if self.activity is None else list(self.activity["scales"])

    @classmethod
    def fit(cls, kind: str, features: Matrix, schema: Mapping[str, Any] | None = None) -> "Scaling":
        """`auto` takes `lengths` for words, and `columns` for anything else.

        Where `schema` tells of a table with categories, dates or text, `auto` standardises only the measurements.
        A rare category or word would otherwise outweigh them all.
        """
        if kind not in ("auto", "columns"):
            return cls(kind)
        n, d = features.shape
        schema = schema or {}
        measures = schema.get("measures") if kind == "auto" else None
        if kind == "auto" and measures is None and isinstance(features, SparseMatrix):
            if like_words(features, named="columns" in schema):
                return cls("lengths")
            if n * d > _MOST_CENTRED:
                deviations, _ = column_moments(features)
                return cls("columns", means=(0.0,) * d, deviations=tuple(deviations.tolist()))
        means = torch.zeros(d, dtype=torch.float64)
        deviations = torch.ones(d, dtype=torch.float64)
        places = torch.arange(d) if measures is None else torch.tensor(measures, dtype=torch.long)
        step = max(1, _VALUES_AT_ONCE // n)
        for start in range(0, len(places), step):
            columns = places[start : start + step]
            values = dense_columns(features, columns.to(features.device)).double().cpu()
            means[columns] = values.mean(0)
            deviations[columns] = values.std(0, correction=0)
        return cls("columns", tuple(means.tolist()), tuple(deviations.tolist()))

    def __call__(self, features: Matrix) -> Matrix:
        if self.kind == "none":
            return features
        if self.kind == "columns":
            return self._standardised(features)
        power = 2 if self.kind == "lengths" else 1  # of the norm
        length = 1.0
        if self.kind == "lengths":
            # Each of many words is rare, and at length 1 weight decay erases its weights faster than they are learnt.
            length = max(1.0, features.shape[1] / 1000) ** 0.5
        if isinstance(features, Tensor):
            return features * (length * reciprocal(features.abs().pow(power).sum(1, keepdim=True), 1 / power))
        sums = features.with_values(features.values.abs().pow(power)).row_sums()
        return features.scaled(length * reciprocal(sums, 1 / power))

    def _standardised(self, features: Matrix) -> Matrix:
        """A sparse matrix stays sparse if at most a quarter of its columns are centred."""
        means = torch.tensor(self.means, dtype=torch.float32, device=features.device)
        factors = reciprocal(means.new_tensor(self.deviations))
        centred = means.nonzero().squeeze(1)
        if isinstance(features, Tensor) or 4 * len(centred) > len(means):
            return (features.to_dense() - means).mul_(factors)
        moved = SparseMatrix.from_dense(dense_columns(features, centred) - means[centred])
        kept = means[features.layout.columns] == 0
        rows = torch.cat([features.layout.rows[kept], moved.layout.rows])
        columns = torch.cat([features.layout.columns[kept], centred[moved.layout.columns]])
        values = torch.cat([features.values[kept], moved.values]) * factors[columns]
        return SparseMatrix.from_entries(rows, columns, values, features.shape)


def typical_weight(weights: Tensor) -> float:
    return float(weights.median()) if len(weights) else 1.0


def dense_columns(features: Matrix, columns: Tensor) -> Tensor:
    if isinstance(features, Tensor):
        return features[:, columns]
    places = columns.new_full((features.shape[1],), -1)
    places[columns] = torch.arange(len(columns), device=columns.device)
    wanted = places[features.layout.columns] >= 0
    entries = features.layout.rows[wanted], places[features.layout.columns[wanted]]
    return features.values.new_zeros(features.shape[0], len(columns)).index_put_(entries, features.values[wanted])
