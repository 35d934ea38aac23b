"""A node table's columns as one matrix of features, and the schema that tells how."""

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

_NAMED_FAULTS = 20
GAP_ADVICE = "Fix the cell, or call it a gap with 'dataset.missing=[{missing}]'."


class Encoded(NamedTuple):
    learned: kinds.Learned  # the column's entry in the schema
    block: Any = None  # (rows, width): a NumPy array, or a CSR one
    summary: Summary | None = None


def learn_features(table: Table, names: Sequence[str], keys: Keys, labels: Labels) -> Nodes:
    """Learns how to encode these columns, and encodes them. The nodes have no features if no column gives one."""
    categories = set(table.named(*keys.categories))
    kept = set(table.named(*keys.keep))

    def learn(name: str) -> Encoded:
        ignore = as_values(*keys.ignore, name)
        table.check_computed(name, f"dataset.ignore=[{ignore}]")
        cells = Cells(table, name, keys.missing)
        learned = {"name": name} | kinds.learn(cells, name in categories, name in kept, keys.day_first, labels)
        if learned["kind"] == "left out":
            return Encoded(learned)
        codes = as_values(*keys.categories, name)
        fix = f"{GAP_ADVICE} Or set 'dataset.ignore=[{ignore}]' or 'dataset.categories=[{codes}]'."
        return _encoded(cells, learned, fix)

    columns = _for_each_column(learn, names)
    names_by_kind = defaultdict(list)
    for column in columns:
        names_by_kind[kinds.described(column.learned)].append(column.learned["name"])
    for kind, alike in names_by_kind.items():
        log.info("%s: %s: %s.", table.name, kind, listed(alike, 60))
    columns = [column for column in columns if column.block is not None]
    if not columns:
        return Nodes()
    schema: Schema = {"features": "columns", "columns": [column.learned for column in columns]}
    schema["widths"] = [column.block.shape[1] for column in columns]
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
        table.check_computed(cells.name)
        if learned["kind"] == "date":
            learned = learned | {"day_first": dates.is_day_first(cells, keys.day_first, learned["day_first"])}
        return _encoded(cells, learned, GAP_ADVICE)

    return _nodes(_for_each_column(encode, list(trained)), schema)


def _for_each_column(encode: Callable[[str], Encoded], names: Sequence[str]) -> list[Encoded]:
    """Encodes each column. One error names all the faulty ones, so that a file need not be fixed a run at a time."""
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
    elif learned["kind"] in ("category", "text"):
        has_no_entry = np.diff(block.indptr) == 0
        summary["unknown"] = float(np.mean(has_no_entry & ~cells.gaps))
    return Encoded(learned, block, summary)


def _nodes(columns: list[Encoded], schema: Schema) -> Nodes:
    summaries = {column.learned["name"]: column.summary for column in columns}
    return Nodes(_joined([column.block for column in columns]), schema=schema, summary={"columns": summaries})


def _joined(blocks: list[Any]) -> Matrix:
    rows = blocks[0].shape[0]
    width = sum(block.shape[1] for block in blocks)
    limits.check_shape(rows, width)
    filled = sum(block.size for block in blocks)  # a sparse block counts its entries
    if filled < rows * width / 4:
        return SparseMatrix.from_scipy(scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], "csr"))
    limits.check_cells(rows, width)
    dense = [block.toarray() if scipy.sparse.issparse(block) else block for block in blocks]
    return torch.cat([torch.from_numpy(block) for block in dense], 1)


def _places(columns: list[Encoded]) -> Schema:
    """Which features are measures with a unit of their own, unlike 0 or 1, and where each text's words lie."""
    measures, texts = [], []
    start = 0
    for learned, block, _ in columns:
        if learned["kind"] in ("number", "date") and not np.isin(block[:, 0], (0, 1)).all():
            measures.append(start)
        if learned["kind"] == "text":
            texts.append([start, start + block.shape[1]])
        start += block.shape[1]
    return {"measures": measures, "texts": texts}
