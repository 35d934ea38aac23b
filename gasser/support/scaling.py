"""The scaling of features and edge weights. A trained model stores it, and applies it to new graphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gasser.support.sparse import Matrix, SparseMatrix, column_moments, reciprocal
from gasser.support.words import looks_like_words

KINDS = ("auto", "none", "rows", "lengths", "columns")  # the values of the setting `dataset.normalize`
_REFERENCE_VOCABULARY = 1000  # L2-normalised rows get the norm max(1, sqrt(columns / this))
_VALUES_AT_ONCE = 2**25  # how many feature values are made dense at a time
_MAX_CENTRED_CELLS = 250_000_000  # a sparse matrix with more cells is not centred, which would make it dense
_MAX_CENTRED_SHARE = 0.25  # a sparse matrix stays sparse if at most this share of its columns is centred


@dataclass(frozen=True)
class Scaling:
    """A fitted scaling of one `kind`.

    - `rows`: L1 normalisation of each row.
    - `lengths`: L2 normalisation of each row.
    - `columns`: standardisation of each column, with `means` and standard `deviations`.
    """

    kind: str = "none"
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()
    weight_unit: float = 1.0  # edge weights are divided by this, so that they compare with a self-loop's 1
    # The fitted aggregation of edge columns into extra node features: see `gasser.edge_aggregation`.
    edge_aggregation: dict[str, Any] | None = None

    @property
    def aggregate_names(self) -> list[str]:
        """The names of the extra node features, each of which has an entry in `edge_aggregation["scales"]`."""
        return [] if self.edge_aggregation is None else list(self.edge_aggregation["scales"])

    @classmethod
    def fit(cls, kind: str, features: Matrix, schema: Mapping[str, Any] | None = None) -> "Scaling":
        """`auto` chooses `lengths` for a bag of words, and `columns` for anything else.

        For a table with categories, dates or text, `auto` standardises only the numeric columns, which
        `schema["measures"]` lists. A standardised rare category or word would outweigh the numeric columns.
        """
        if kind not in ("auto", "columns"):
            return cls(kind)
        n, d = features.shape
        schema = schema or {}
        numeric_columns = schema.get("measures")
        if kind == "auto" and numeric_columns is not None:
            return cls._fit_standardisation(features, torch.tensor(numeric_columns, dtype=torch.long))
        if kind == "auto" and isinstance(features, SparseMatrix):
            is_from_table = "columns" in schema  # only a table's schema lists its columns
            if looks_like_words(features, from_table=is_from_table):
                return cls("lengths")
            if n * d > _MAX_CENTRED_CELLS:
                deviations, _means = column_moments(features)
                return cls("columns", means=(0.0,) * d, deviations=tuple(deviations.tolist()))
        return cls._fit_standardisation(features, torch.arange(d))

    @classmethod
    def _fit_standardisation(cls, features: Matrix, columns: Tensor) -> "Scaling":
        """Standardises these columns. The others get mean 0 and deviation 1, which leaves them unchanged."""
        n, d = features.shape
        means = torch.zeros(d, dtype=torch.float64)
        deviations = torch.ones(d, dtype=torch.float64)
        chunk_size = max(1, _VALUES_AT_ONCE // n)
        for start in range(0, len(columns), chunk_size):
            chunk = columns[start : start + chunk_size]
            values = dense_columns(features, chunk.to(features.device)).double().cpu()
            means[chunk] = values.mean(0)
            deviations[chunk] = values.std(0, correction=0)
        return cls("columns", tuple(means.tolist()), tuple(deviations.tolist()))

    def __call__(self, features: Matrix) -> Matrix:
        if self.kind == "none":
            return features
        if self.kind == "rows":
            return _normalise_rows(features, p=1, norm=1.0)
        if self.kind == "lengths":
            # The norm grows with a large vocabulary. At norm 1, weight decay would erase a rare word's weights.
            norm = max(1.0, features.shape[1] / _REFERENCE_VOCABULARY) ** 0.5
            return _normalise_rows(features, p=2, norm=norm)
        return self._standardise(features)

    def _standardise(self, features: Matrix) -> Matrix:
        means = torch.tensor(self.means, dtype=torch.float32, device=features.device)
        factors = reciprocal(means.new_tensor(self.deviations))
        centred_columns = means.nonzero().squeeze(1)
        if isinstance(features, Tensor) or len(centred_columns) > _MAX_CENTRED_SHARE * len(means):
            return (features.to_dense() - means).mul_(factors)
        # Only the columns with a nonzero mean are made dense. Their entries are then merged with the other columns'.
        centred = SparseMatrix.from_dense(dense_columns(features, centred_columns) - means[centred_columns])
        is_unchanged = means[features.layout.columns] == 0
        rows = torch.cat([features.layout.rows[is_unchanged], centred.layout.rows])
        columns = torch.cat([features.layout.columns[is_unchanged], centred_columns[centred.layout.columns]])
        values = torch.cat([features.values[is_unchanged], centred.values]) * factors[columns]
        return SparseMatrix.from_entries(rows, columns, values, features.shape)


def _normalise_rows(features: Matrix, p: int, norm: float) -> Matrix:
    """Scales each row so that its Lp norm is `norm`. A row of zeros is left as it is."""
    if isinstance(features, Tensor):
        sums = features.abs().pow(p).sum(1, keepdim=True)
        return features * (norm * reciprocal(sums, power=1 / p))
    sums = features.with_values(features.values.abs().pow(p)).row_sums()
    return features.scaled(norm * reciprocal(sums, power=1 / p))


def typical_weight(weights: Tensor) -> float:
    return float(weights.median()) if len(weights) else 1.0


def dense_columns(features: Matrix, columns: Tensor) -> Tensor:
    if isinstance(features, Tensor):
        return features[:, columns]
    new_columns = columns.new_full((features.shape[1],), -1)  # -1 for a column that is not selected
    new_columns[columns] = torch.arange(len(columns), device=columns.device)
    is_selected = new_columns[features.layout.columns] >= 0
    entry_rows = features.layout.rows[is_selected]
    entry_columns = new_columns[features.layout.columns[is_selected]]
    dense = features.values.new_zeros(features.shape[0], len(columns))
    return dense.index_put_((entry_rows, entry_columns), features.values[is_selected])
