"""What the nodes or the edges of a set carry, and how that becomes features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import scipy  # its parts load when first used

from gasser.errors import GasserError
from gasser.reading.build import Schema
from gasser.reading.keys import listed
from gasser.reading.shift import Summary, number_summary

log = logging.getLogger(__name__)

# Whole numbers are categories in an array of up to so many columns, in a column of up to so many values.
_MOST_CODED = 32
_MOST_CODES = 200
_MOST_SUMMARISED = 1000


class Columns(Protocol):
    """`learn` gives JSON values, among them the `width` of what `encode` makes with them."""

    def only(self, rows: np.ndarray) -> "Columns": ...

    def learn(self) -> Schema: ...

    def encode(self, learned: Schema) -> "scipy.sparse.csr_array": ...

    def summary(self, learned: Schema) -> dict[str, Summary]: ...


@dataclass(frozen=True, eq=False)
class ArrayColumns:
    """An array's columns. In the features, the amounts come first as they are, and then the `coded` ones, one-hot."""

    name: str
    values: Any  # (rows, d): a NumPy array or a CSR one
    coded: Sequence[int] = ()
    names: Sequence[str] | None = None

    @classmethod
    def typed(cls, name: str, values: Any) -> "ArrayColumns":
        """Takes whole numbers for categories, since PyTorch Geometric and OGB keep an atom's element so."""
        if scipy.sparse.issparse(values) or values.dtype.kind not in "iu" or values.shape[1] > _MOST_CODED:
            return cls(name, values)
        coded = [place for place, column in enumerate(values.T) if len(np.unique(column)) <= _MOST_CODES]
        log.info("The data's %s holds whole numbers, which are read as categories: give floats for amounts.", name)
        return cls(name, values, coded)

    def only(self, rows: np.ndarray) -> "ArrayColumns":
        return replace(self, values=self.values[rows])

    def learn(self) -> Schema:
        codes = [np.unique(self.values[:, place]).tolist() for place in self.coded]
        stored = self.values.shape[1]
        width = stored - len(codes) + sum(map(len, codes))
        return {"stored": stored, "coded": list(self.coded), "codes": codes, "width": width}

    def encode(self, learned: Schema) -> "scipy.sparse.csr_array":
        stored = self.values.shape[1]
        # One-hot already, as PyG's TUDataset is. Such columns have no names.
        if stored == learned["width"] and stored != learned.get("stored") and self.names is None:
            return scipy.sparse.csr_array(self.values, dtype=np.float32)
        if stored != learned.get("stored"):
            raise GasserError(
                f"{self.name} has {stored} columns, unlike what the model was trained on: give the graphs in that form."
            )
        amounts = self.values[:, self._amounts(learned)] if learned["coded"] else self.values
        blocks = [scipy.sparse.csr_array(amounts, dtype=np.float32)]
        blocks += map(self._one_hot, learned["coded"], learned["codes"])
        return scipy.sparse.hstack(blocks, "csr")

    def summary(self, learned: Schema) -> dict[str, Summary]:
        if scipy.sparse.issparse(self.values) or self.values.shape[1] != learned.get("stored"):
            return {}
        columns = {self._name(place): self.values[:, place] for place in self._amounts(learned)[:_MOST_SUMMARISED]}
        measures = {name: column for name, column in columns.items() if not np.isin(column, (0, 1)).all()}
        return {name: {"numbers": number_summary(column.astype(np.float32))} for name, column in measures.items()}

    def _amounts(self, learned: Schema) -> list[int]:
        return [place for place in range(learned["stored"]) if place not in learned["coded"]]

    def _name(self, place: int) -> str:
        return self.names[place] if self.names else f"{self.name}[{place}]"

    def _one_hot(self, place: int, codes: list[int]) -> "scipy.sparse.csr_array":
        column = self.values[:, [place]]
        column = (column.toarray() if scipy.sparse.issparse(column) else column).ravel()
        known = np.isin(column, codes)
        if not known.all():
            unknown = listed(np.unique(column[~known]).tolist())
            log.warning("Column %r holds %s, which the model has never seen.", self._name(place), unknown)
        places = np.flatnonzero(known), np.searchsorted(codes, column[known])
        return scipy.sparse.csr_array((np.ones(known.sum(), np.float32), places), (len(column), len(codes)))
