"""A node table's columns as one matrix of features, and the schema that tells how."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from gasser.errors import GasserError
from gasser.graph import UNLABELLED
from gasser.reading import limits
from gasser.reading.build import Nodes, Schema
from gasser.reading.columns import kinds, times
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.shift import Summary, number_summary
from gasser.reading.table import Table, as_values, listed
from gasser.support.progress import progress
from gasser.support.sparse import Layout, Matrix, SparseMatrix
from gasser.support.text import counted

log = logging.getLogger(__name__)

_LOGGED_COLUMNS, _NAMED_FAULTS = 60, 20
_ROWS_AT_ONCE = 1 << 14  # which stay in the cache
_GAP_ADVICE = "Fix the cell, or call it a gap with 'dataset.missing=[{missing}]'."


class Encoded(NamedTuple):
    learned: kinds.Learned  # the column's entry in the schema
    block: Any = None  # (rows, width): a NumPy array, or a CSR one
    summary: Summary | None = None


def learn_features(table: Table, names: Sequence[str], keys: Keys, keep_constant: bool = False) -> Nodes:
    """No features, if no column gives one."""
    categories = {name for key in keys.categories for name in table.matching(key)}
    if not keep_constant:
        table.asked("categories", *keys.categories)
    kept = set(names if keep_constant else table.asked("keep", *keys.keep))

    def learn(name: str) -> Encoded:
        cells = Cells(table, name, keys.missing)
        learned = {"name": name} | kinds.learn(cells, name in categories, keys.day_first, name in kept)
        if learned["kind"] == "left out":
            return Encoded(learned)
        value = as_values(name)
        advice = f" Or set 'dataset.ignore=[{as_values(*map(str, keys.ignore), name)}]'"
        return _encoded(cells, learned, f"{_GAP_ADVICE}{advice} or 'dataset.categories=[{value}]'.")

    columns = _for_each_column(learn, names)
    _log_kinds(table, [column.learned for column in columns])
    columns = [column for column in columns if column.block is not None]
    if not columns:
        return Nodes()
    schema: Schema = {"features": "columns", "columns": [column.learned for column in columns]}
    if any(column.learned["kind"] in ("category", "text", "date") for column in columns):
        schema |= _places(columns)
    return _nodes(columns, schema)


def features_like(table: Table, schema: Schema, keys: Keys) -> Nodes:
    """The features that the schema's graph had."""
    trained = {learned["name"]: learned for learned in schema["columns"]}
    absent = [name for name in trained if table.find(name) is None]
    if absent:
        raise GasserError(f"{table.name} lacks columns that the model was trained on: {listed(absent, 100)}. Add them.")

    def encode(name: str) -> Encoded:
        learned = trained[name]
        cells = Cells(table, table.matching(name)[0], keys.missing, usual_size=learned.get("size"))
        if learned["kind"] == "date":
            learned = learned | {"day_first": times.later_order(cells, learned, keys.day_first)}
        return _encoded(cells, learned, _GAP_ADVICE)

    return _nodes(_for_each_column(encode, list(trained)), schema)


def _for_each_column(encode: Callable[[str], Encoded], names: Sequence[str]) -> list[Encoded]:
    """One error names all the faulty columns, so that a file need not be fixed one run at a time."""
    columns, faults = [], []
    for name in progress(names, "columns"):
        try:
            columns.append(encode(name))
        except GasserError as error:
            faults.append(str(error))
    if faults:
        heading = [f"The data has {len(faults):,} problems:"] if len(faults) > 1 else []
        raise GasserError("\n- ".join([*heading, *faults[:_NAMED_FAULTS]]))
    return columns


def _encoded(cells: Cells, learned: kinds.Learned, fix: str) -> Encoded:
    block = kinds.encode(cells, learned, fix)
    summary: Summary = {"gaps": float(cells.gaps.mean())}
    if learned["kind"] == "number":
        summary["numbers"] = number_summary(cells.numbers)
        summary["currency"] = next(iter(cells.currencies), None)
    elif learned["kind"] == "date":
        summary["outside"] = times.outside_share(cells, learned)
        summary["taken_as"] = "the nearest of those" if learned.get("tells_labels") else "their mean"
    elif learned["kind"] in ("category", "text"):
        summary["unknown"] = float(np.mean((np.diff(block.indptr) == 0) & ~cells.gaps))
    return Encoded(learned, block, summary)


def note_telling_dates(table: Table, columns: list[kinds.Learned], labels: Labels, keys: Keys) -> None:
    """It decides only what becomes of a later file's dates past the trained ones, so no score rests on it."""
    dates = [learned for learned in columns if learned["kind"] == "date"]
    if dates and labels.targets is not None:
        targets = labels.targets.numpy()
    elif dates and labels.labels is not None:
        classes = labels.labels.numpy()[:, None]
        one_hot = classes == np.arange(min(classes.max() + 1, 50))
        targets = np.where(classes == UNLABELLED, np.nan, one_hot)
    else:
        return
    for learned in dates:
        learned["tells_labels"] = times.tells_labels(Cells(table, learned["name"], keys.missing), learned, targets)


def _nodes(columns: list[Encoded], schema: Schema) -> Nodes:
    summaries = {column.learned["name"]: column.summary for column in columns}
    return Nodes(_joined([column.block for column in columns]), schema=schema, summary={"columns": summaries})


def _joined(blocks: list[Any]) -> Matrix:
    rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    limits.check_shape(rows, width)
    filled = sum(block.size for block in blocks)  # a sparse block counts its entries
    if 4 * filled < rows * width:
        entries = scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], "csr").tocoo()
        layout = Layout(torch.from_numpy(entries.row).long(), torch.from_numpy(entries.col).long(), (rows, width))
        return SparseMatrix(layout, torch.from_numpy(entries.data))
    limits.check_cells(rows, width)
    features = np.empty((rows, width), np.float32)
    for start in range(0, rows, _ROWS_AT_ONCE):
        parts = [block[start : start + _ROWS_AT_ONCE] for block in blocks]
        parts = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
        np.concatenate(parts, 1, out=features[start : start + _ROWS_AT_ONCE])
    return torch.from_numpy(features)


def _places(columns: list[Encoded]) -> Schema:
    """Of the features that have a unit of their own, unlike 0 or 1, and of the words of each text."""
    measures, texts, start = [], [], 0
    for learned, block, _ in columns:
        if learned["kind"] in ("number", "date") and not np.isin(block[:, 0], (0, 1)).all():
            measures.append(start)
        if learned["kind"] == "text":
            texts.append([start, start + block.shape[1]])
        start += block.shape[1]
    return {"measures": measures, "texts": texts}


def _log_kinds(table: Table, columns: list[kinds.Learned]) -> None:
    numbers = [learned["name"] for learned in columns if learned["kind"] == "number"]
    if numbers and len(columns) > _LOGGED_COLUMNS:
        log.info("%s: these columns are numbers: %s.", table.name, listed(numbers))
        columns = [learned for learned in columns if learned["kind"] != "number"]
    for learned in columns:
        if learned["kind"] == "left out":
            kind = f"left out: {learned['reason']}"
        elif learned["kind"] == "text":
            kind = f"text, of which {counted(len(learned['values']), 'word')} are kept"
        elif learned["kind"] == "category":
            kind = f"a category of {len(learned['values'])} values"
        else:
            kind = f"a {learned['kind']}"
        if learned.get("rarer"):
            kind += f", beside {learned['rarer']:,} rarer ones that give no feature"
        if learned.get("gaps"):
            kind += ", whose gaps get the mean and a mark"
        log.info("%s: column %r is %s.", table.name, learned["name"], kind)
