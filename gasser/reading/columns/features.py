"""Encodes a node table's columns as one feature matrix, and records the encoding in a schema for new data."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import dates, kinds
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys, as_values, listed
from gasser.reading.labels import Labels
from gasser.reading.shift import Summary, number_summary
from gasser.reading.table import Table
from gasser.support.progress import progress
from gasser.support.sparse import Matrix, SparseMatrix

log = logging.getLogger(__name__)

_MAX_REPORTED_ERRORS = 20
# `Cells.check` fills in {missing}.
MISSING_VALUE_ADVICE = "Fix the cell, or declare it a missing value with 'dataset.missing=[{missing}]'."


class EncodedColumn(NamedTuple):
    entry: kinds.SchemaEntry  # how the column is encoded
    block: Any = None  # (rows, width): a NumPy or CSR array, or None if the column is left out
    summary: Summary | None = None


def learn_features(table: Table, names: Sequence[str], keys: Keys, labels: Labels) -> Nodes:
    """Fits an encoding of the columns `names` and applies it. The features are None if every column is left out."""
    categories = set(table.find_all(*keys.categories))
    kept = set(table.find_all(*keys.keep))

    def learn(name: str) -> EncodedColumn:
        ignore = as_values(*keys.ignore, name)
        table.check_no_uncomputed_formulas(name, f"dataset.ignore=[{ignore}]")
        cells = Cells(table, name, keys.missing)
        entry = {"name": name} | kinds.learn(
            cells, is_category=name in categories, keep_as_is=name in kept, day_first=keys.day_first, labels=labels
        )
        if entry["kind"] == "left out":
            return EncodedColumn(entry)
        with_category = as_values(*keys.categories, name)
        advice = f"{MISSING_VALUE_ADVICE} Or set 'dataset.ignore=[{ignore}]' or 'dataset.categories=[{with_category}]'."
        return _encode_column(cells, entry, advice)

    columns = _for_each_column(learn, names)
    names_by_kind = defaultdict(list)
    for column in columns:
        names_by_kind[kinds.describe(column.entry)].append(column.entry["name"])
    for kind, column_names in names_by_kind.items():
        log.info("%s: %s: %s.", table.name, kind, listed(column_names, limit=60))
    columns = [column for column in columns if column.block is not None]
    if not columns:
        return Nodes()
    schema: Schema = {"features": "columns", "columns": [column.entry for column in columns]}
    schema["widths"] = [column.block.shape[1] for column in columns]
    # With categories, text or dates, record which features are continuous, so that only those are standardised.
    # An all-numeric table may be a bag of words, so it is scaled like any other matrix.
    is_all_numeric = all(column.entry["kind"] in ("number", "boolean") for column in columns)
    if not is_all_numeric:
        schema |= _feature_indices(columns)
    return _assemble_nodes(columns, schema)


def encode_features(table: Table, schema: Schema, keys: Keys) -> Nodes:
    """Encodes new data with a trained model's `schema`, so that the features match those in training."""
    trained = {entry["name"]: entry for entry in schema["columns"]}
    absent = [name for name in trained if table.find(name) is None]
    if absent:
        names = listed(absent, limit=100)
        raise GasserError(f"{table.name} lacks columns that the model was trained on: {names}. Add them.")

    def encode(name: str) -> EncodedColumn:
        entry = trained[name]
        mean_magnitude = entry.get("size")  # only a number column has one
        cells = Cells(table, table.find_all(name)[0], keys.missing, trained_magnitude=mean_magnitude)
        table.check_no_uncomputed_formulas(cells.name)
        if entry["kind"] == "date":
            entry = entry | {"day_first": dates.infer_day_first(cells, keys.day_first, entry["day_first"])}
        return _encode_column(cells, entry, MISSING_VALUE_ADVICE)

    return _assemble_nodes(_for_each_column(encode, list(trained)), schema)


def _for_each_column(encode: Callable[[str], EncodedColumn], names: Sequence[str]) -> list[EncodedColumn]:
    """Calls `encode` on each column, and raises one error that lists the problems of all the columns."""
    columns, errors = [], []
    for name in progress(names, "columns"):
        try:
            columns.append(encode(name))
        except GasserError as error:
            errors.append(str(error))
    if errors:
        heading = [f"The data has {len(errors):,} problems:"] if len(errors) > 1 else []
        raise GasserError("\n- ".join([*heading, *errors[:_MAX_REPORTED_ERRORS]]))
    return columns


def _encode_column(cells: Cells, entry: kinds.SchemaEntry, advice: str) -> EncodedColumn:
    """Encodes the column, and summarises it so that new data can be checked for distribution shift."""
    block = kinds.encode(cells, entry, advice)
    summary: Summary = {"gaps": float(cells.is_missing.mean())}  # the share of missing values
    if entry["kind"] == "number":
        summary["numbers"] = number_summary(cells.numbers)
        summary["currency"] = next(iter(cells.currencies), None)
    elif entry["kind"] in ("category", "text"):
        is_zero_row = np.diff(block.indptr) == 0  # a category that was not learnt, or a text with no known word
        summary["unknown"] = float(np.mean(is_zero_row & ~cells.is_missing))
    return EncodedColumn(entry, block, summary)


def _assemble_nodes(columns: list[EncodedColumn], schema: Schema) -> Nodes:
    summaries = {column.entry["name"]: column.summary for column in columns}
    return Nodes(_concatenate([column.block for column in columns]), schema=schema, summary={"columns": summaries})


def _concatenate(blocks: list[Any]) -> Matrix:
    """Concatenates the blocks side by side. The result is sparse if under a quarter of its entries are stored."""
    num_rows = blocks[0].shape[0]
    width = sum(block.shape[1] for block in blocks)
    limits.check_shape(num_rows, width)
    num_stored = sum(block.size for block in blocks)  # a sparse block's size is its number of stored entries
    if num_stored < num_rows * width / 4:
        sparse = [scipy.sparse.csr_array(block) for block in blocks]
        return SparseMatrix.from_scipy(scipy.sparse.hstack(sparse, "csr"))
    limits.check_cells(num_rows, width)
    dense = [block.toarray() if scipy.sparse.issparse(block) else block for block in blocks]
    return torch.cat([torch.from_numpy(block) for block in dense], 1)


def _feature_indices(columns: list[EncodedColumn]) -> Schema:
    """Returns the indices of continuous features ("measures"), and each text column's [start, stop) ("texts")."""
    continuous, text_ranges = [], []
    start = 0
    for entry, block, _ in columns:
        if entry["kind"] in ("number", "date"):
            # The block's first column is the value. Any others are a missing-value indicator, sines and cosines.
            is_binary = np.isin(block[:, 0], (0, 1)).all()
            if not is_binary:
                continuous.append(start)
        elif entry["kind"] == "text":
            text_ranges.append([start, start + block.shape[1]])
        start += block.shape[1]
    return {"measures": continuous, "texts": text_ranges}
