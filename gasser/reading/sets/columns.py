"""The attributes of a set's nodes or edges, and their encoding as features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import scipy  # SciPy imports its submodules lazily.

from gasser.errors import GasserError
from gasser.reading.build import Schema
from gasser.reading.keys import listed
from gasser.reading.shift import Summary, number_summary

log = logging.getLogger(__name__)

_MAX_CATEGORICAL_COLUMNS = 32  # In a wider array of integers, no column is categorical.
_MAX_CATEGORIES = 200  # An integer column with more distinct values is not categorical.
_MAX_SUMMARISED_COLUMNS = 1000

# The keys of an array's schema, as stored models spell them. A model that was trained on a table has none of them.
_NUM_INPUT_COLUMNS = "stored"
_CATEGORICAL_INDICES = "coded"
_CATEGORIES = "codes"  # a list for each categorical column


class Columns(Protocol):
    """Attributes with one row per node or edge. `fit` returns a JSON schema, which `encode` applies to any rows.

    The schema's "width" is the number of features. `summary` gives the column statistics that detect a distribution
    shift in later data.
    """

    def take_rows(self, rows: np.ndarray) -> "Columns": ...

    def fit(self) -> Schema: ...

    def encode(self, schema: Schema) -> "scipy.sparse.csr_array": ...

    def summary(self, schema: Schema) -> dict[str, Summary]: ...


@dataclass(frozen=True, eq=False)
class ArrayColumns:
    """`Columns` in an array. The features are the numeric columns unchanged, then the categorical ones, one-hot."""

    name: str
    values: Any  # (rows, d): a NumPy array or a CSR one
    categorical: Sequence[int] = ()  # column indices
    names: Sequence[str] | None = None

    @classmethod
    def with_inferred_types(cls, name: str, values: Any) -> "ArrayColumns":
        """Treats integer columns as categorical, since PyG and OGB store atom and bond types as integers."""
        if scipy.sparse.issparse(values) or values.dtype.kind not in "iu" or values.shape[1] > _MAX_CATEGORICAL_COLUMNS:
            return cls(name, values)
        categorical = [index for index, column in enumerate(values.T) if len(np.unique(column)) <= _MAX_CATEGORIES]
        log.info("The data's %s holds whole numbers, which are read as categories: give floats for amounts.", name)
        return cls(name, values, categorical)

    def take_rows(self, rows: np.ndarray) -> "ArrayColumns":
        return replace(self, values=self.values[rows])

    def fit(self) -> Schema:
        categories = [np.unique(self.values[:, index]).tolist() for index in self.categorical]
        num_columns = self.values.shape[1]
        width = num_columns - len(categories) + sum(map(len, categories))
        return {
            _NUM_INPUT_COLUMNS: num_columns,
            _CATEGORICAL_INDICES: list(self.categorical),
            _CATEGORIES: categories,
            "width": width,
        }

    def encode(self, schema: Schema) -> "scipy.sparse.csr_array":
        num_columns = self.values.shape[1]
        if num_columns != schema.get(_NUM_INPUT_COLUMNS):
            is_already_one_hot = self.names is None and num_columns == schema["width"]  # as in PyG's TUDataset
            if is_already_one_hot:
                return scipy.sparse.csr_array(self.values, dtype=np.float32)
            advice = "give the graphs in that form"
            raise GasserError(f"{self.name} has {num_columns} columns, unlike what the model was trained on: {advice}.")
        numeric = self.values[:, self._numeric_indices(schema)] if schema[_CATEGORICAL_INDICES] else self.values
        blocks = [scipy.sparse.csr_array(numeric, dtype=np.float32)]
        for index, categories in zip(schema[_CATEGORICAL_INDICES], schema[_CATEGORIES], strict=True):
            blocks.append(self._one_hot(index, categories))
        return scipy.sparse.hstack(blocks, "csr")

    def summary(self, schema: Schema) -> dict[str, Summary]:
        if scipy.sparse.issparse(self.values) or self.values.shape[1] != schema.get(_NUM_INPUT_COLUMNS):
            return {}
        indices = self._numeric_indices(schema)[:_MAX_SUMMARISED_COLUMNS]
        columns = {self._column_name(index): self.values[:, index] for index in indices}
        non_binary = {name: column for name, column in columns.items() if not np.isin(column, (0, 1)).all()}
        return {name: {"numbers": number_summary(column.astype(np.float32))} for name, column in non_binary.items()}

    def _numeric_indices(self, schema: Schema) -> list[int]:
        return [index for index in range(schema[_NUM_INPUT_COLUMNS]) if index not in schema[_CATEGORICAL_INDICES]]

    def _column_name(self, index: int) -> str:
        return self.names[index] if self.names else f"{self.name}[{index}]"

    def _one_hot(self, index: int, categories: list[int]) -> "scipy.sparse.csr_array":
        column = self.values[:, [index]]
        column = (column.toarray() if scipy.sparse.issparse(column) else column).ravel()
        is_seen = np.isin(column, categories)
        if not is_seen.all():
            unseen = listed(np.unique(column[~is_seen]).tolist())
            log.warning("Column %r holds %s, which the model has never seen.", self._column_name(index), unseen)
        rows = np.flatnonzero(is_seen)  # An unseen category gets a row of zeros.
        category_indices = np.searchsorted(categories, column[is_seen])
        ones = np.ones(len(rows), np.float32)
        return scipy.sparse.csr_array((ones, (rows, category_indices)), (len(column), len(categories)))
