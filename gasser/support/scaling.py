"""The scaling of features and edge weights. A trained model stores it, and applies it to new graphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gasser.support.sparse import Matrix, SparseMatrix, column_moments, reciprocal
from gasser.support.words import looks_like_words

KINDS = ("auto", "none", "rows", "lengths", "columns")
_VALUES_AT_ONCE = 1 << 25
_MAX_CENTRED_CELLS = 250_000_000  # a sparse matrix with more cells is not centred, which would make it dense


@dataclass(frozen=True)
class Scaling:
    """A fitted scaling of one `kind`.

    `rows` is L1 normalisation of each row, and `lengths` is L2 normalisation to a common length. `columns`
    standardises each column with `means` and `deviations`.
    """

    kind: str = "none"
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()
    weight_unit: float = 1.0  # edge weights are divided by this, so that they compare with a self-loop's 1
    activity: dict[str, Any] | None = None  # how edge columns are aggregated into node features: see `gasser.activity`

    @property
    def activity_names(self) -> list[str]:
        return [] if self.activity is None else list(self.activity["scales"])

    @classmethod
    def fit(cls, kind: str, features: Matrix, schema: Mapping[str, Any] | None = None) -> "Scaling":
        """`auto` chooses `lengths` for a bag of words, and `columns` for anything else.

        For a table with categories, dates or text, `auto` standardises only the numeric columns, which
        `schema["measures"]` lists. A standardised rare category or word would outweigh them all.
        """
        if kind not in ("auto", "columns"):
            return cls(kind)
        n, d = features.shape
        schema = schema or {}
        numeric_columns = schema.get("measures") if kind == "auto" else None
        if kind == "auto" and numeric_columns is None and isinstance(features, SparseMatrix):
            if looks_like_words(features, from_table="columns" in schema):
                return cls("lengths")
            if n * d > _MAX_CENTRED_CELLS:
                deviations, _ = column_moments(features)
                return cls("columns", means=(0.0,) * d, deviations=tuple(deviations.tolist()))
        means = torch.zeros(d, dtype=torch.float64)
        deviations = torch.ones(d, dtype=torch.float64)
        scaled_columns = torch.arange(d) if numeric_columns is None else torch.tensor(numeric_columns, dtype=torch.long)
        columns_at_once = max(1, _VALUES_AT_ONCE // n)
        for start in range(0, len(scaled_columns), columns_at_once):
            columns = scaled_columns[start : start + columns_at_once]
            values = dense_columns(features, columns.to(features.device)).double().cpu()
            means[columns] = values.mean(0)
            deviations[columns] = values.std(0, correction=0)
        return cls("columns", tuple(means.tolist()), tuple(deviations.tolist()))

    def __call__(self, features: Matrix) -> Matrix:
        if self.kind == "none":
            return features
        if self.kind == "columns":
            return self._standardised(features)
        power = 2 if self.kind == "lengths" else 1  # the p of the Lp norm
        length = 1.0
        if self.kind == "lengths":
            # Rows are longer for a large vocabulary. At length 1, weight decay would erase a rare word's weights.
            length = max(1.0, features.shape[1] / 1000) ** 0.5
        if isinstance(features, Tensor):
            sums = features.abs().pow(power).sum(1, keepdim=True)
            return features * (length * reciprocal(sums, 1 / power))
        sums = features.with_values(features.values.abs().pow(power)).row_sums()
        return features.scaled(length * reciprocal(sums, 1 / power))

    def _standardised(self, features: Matrix) -> Matrix:
        """A sparse matrix stays sparse if at most a quarter of its columns are centred."""
        means = torch.tensor(self.means, dtype=torch.float32, device=features.device)
        factors = reciprocal(means.new_tensor(self.deviations))
        centred_columns = means.nonzero().squeeze(1)
        if isinstance(features, Tensor) or 4 * len(centred_columns) > len(means):
            return (features.to_dense() - means).mul_(factors)
        # Only the columns with a nonzero mean are made dense. Their entries are then merged with the other columns'.
        centred = SparseMatrix.from_dense(dense_columns(features, centred_columns) - means[centred_columns])
        is_unchanged = means[features.layout.columns] == 0
        rows = torch.cat([features.layout.rows[is_unchanged], centred.layout.rows])
        columns = torch.cat([features.layout.columns[is_unchanged], centred_columns[centred.layout.columns]])
        values = torch.cat([features.values[is_unchanged], centred.values]) * factors[columns]
        return SparseMatrix.from_entries(rows, columns, values, features.shape)


def typical_weight(weights: Tensor) -> float:
    return float(weights.median()) if len(weights) else 1.0


def dense_columns(features: Matrix, columns: Tensor) -> Tensor:
    if isinstance(features, Tensor):
        return features[:, columns]
    new_columns = columns.new_full((features.shape[1],), -1)  # -1 for a column that is not selected
    new_columns[columns] = torch.arange(len(columns), device=columns.device)
    is_selected = new_columns[features.layout.columns] >= 0
    indices = features.layout.rows[is_selected], new_columns[features.layout.columns[is_selected]]
    dense = features.values.new_zeros(features.shape[0], len(columns))
    return dense.index_put_(indices, features.values[is_selected])
