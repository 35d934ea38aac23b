"""A node table's columns as one matrix of features, and the part of the schema that tells how."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import torch

from gasser.graph import UNLABELLED
from gasser.reading import limits
from gasser.reading.columns import kinds
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import Keys
from gasser.reading.labels import Labels
from gasser.reading.shift import number_summary
from gasser.reading.table import Table, as_value, listed
from gasser.support.progress import progress
from gasser.support.sparse import Layout, Matrix, SparseMatrix
from gasser.support.text import counted

log = logging.getLogger(__name__)

_LOGGED_COLUMNS = 60
_ROWS_AT_ONCE = 1 << 14  # which stay in the cache
_LIKE_A_LABEL = re.compile(r"(.*[ _])?(target|class|classes|labels?|outcome)|y|category|group|community", re.IGNORECASE)

Record = dict[str, Any]


def learn_features(
    table: Table, names: Sequence[str], keys: Keys, problems: list[str], keep_constant: bool = False
) -> tuple[Matrix | None, Record, Record | None]:
    """The features, the schema and the columns' summary. No features, if no column gives one."""
    categories = {name for key in keys.categories for name in table.asked("categories", key, problems)}
    kept = {name for key in keys.keep for name in table.asked("keep", key, problems)}
    columns, blocks, lines, summaries = [], [], [], {}
    rows, total, dense = len(table), 0, 0
    for name in progress(names, "columns"):
        cells = Cells(table, name, keys.missing)
        learned = {"name": name} | kinds.learn(
            cells, name in categories, keys.day_first, keep_constant or name in kept, problems
        )
        lines.append(learned)
        if learned["kind"] == "left out":
            continue
        total += kinds.width(learned)
        dense += 1 if learned["kind"] in ("category", "text") else kinds.width(learned)
        limits.check_shape(rows, total)
        limits.check_cells(rows, dense)
        columns.append(learned)
        blocks.append(kinds.encode(cells, learned, problems))
        summaries[name] = _summary(cells, learned, blocks[-1])
    _tell(table, lines)
    if not columns:
        return None, {}, None
    _warn_of_a_label(table, columns, blocks, keys)
    schema: Record = {"features": "columns", "columns": columns}
    if any(learned["kind"] in ("category", "text", "date") for learned in columns):
        schema |= _places(columns, blocks)
    return _joined(blocks), schema, {"columns": summaries}


def note_telling_dates(table: Table, schema: Record, labels: Labels, keys: Keys) -> None:
    """It decides only what becomes of a later file's dates past the trained ones, so no score rests on it."""
    dates = [learned for learned in schema.get("columns", ()) if learned["kind"] == "date"]
    if not dates or not labels:
        return
    if labels.targets is not None:
        columns = labels.targets.numpy()
    else:
        assert labels.labels is not None
        classes = labels.labels.numpy()[:, None]
        columns = np.where(classes == UNLABELLED, np.nan, classes == np.arange(min(classes.max() + 1, 50)))
    for learned in dates:
        learned["tells_labels"] = kinds.tells_labels(Cells(table, learned["name"], keys.missing), learned, columns)


def features_like(table: Table, schema: Record, keys: Keys, problems: list[str]) -> tuple[Matrix | None, Record]:
    """The features that the schema's graph had, and the columns' summary."""
    columns, before = schema["columns"], len(problems)
    if absent := [learned["name"] for learned in columns if table.find(learned["name"]) is None]:
        problems.append(f"{table.name} lacks columns that the model was trained on: {listed(absent, 100)}. Add them.")
    blocks, summaries = [], {}
    for learned in progress(columns, "columns"):
        if (name := table.find(learned["name"])) is None:
            continue
        cells = Cells(table, name, keys.missing, usual_size=learned.get("size"))
        if learned["kind"] == "date":
            problems += kinds.year_first_problem(cells, keys.day_first)
            learned = learned | {"day_first": kinds.later_order(cells, learned, keys.day_first)}
        blocks.append(kinds.encode(cells, learned, problems))
        summaries[learned["name"]] = _summary(cells, learned, blocks[-1])
    return None if len(problems) > before else _joined(blocks), {"columns": summaries}


def _summary(cells: Cells, learned: kinds.Learned, block: kinds.Block) -> Record:
    summary: Record = {"gaps": float(cells.gaps.mean())}
    if learned["kind"] == "number":
        summary |= {"numbers": number_summary(cells.numbers), "currency": next(iter(cells.currencies), None)}
    elif learned["kind"] == "date":
        summary["outside"] = kinds.outside_share(cells, learned)
        summary["taken_as"] = "the nearest of those" if learned.get("tells_labels") else "their mean"
    elif not isinstance(block, np.ndarray):
        summary["unknown"] = float(np.mean((np.diff(block.indptr) == 0) & ~cells.gaps))
    return summary


def _joined(blocks: list[kinds.Block]) -> Matrix:
    rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    filled = sum(block.size for block in blocks)  # a sparse block counts its entries
    if 4 * filled < rows * width:
        entries = scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], "csr").tocoo()
        places = (torch.from_numpy(indexes).long() for indexes in (entries.row, entries.col))
        return SparseMatrix(Layout(next(places), next(places), (rows, width)), torch.from_numpy(entries.data))
    limits.check_cells(rows, width)
    features = np.empty((rows, width), np.float32)
    for start in range(0, rows, _ROWS_AT_ONCE):
        parts = [block[start : start + _ROWS_AT_ONCE] for block in blocks]
        parts = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
        np.concatenate(parts, 1, out=features[start : start + _ROWS_AT_ONCE])
    return torch.from_numpy(features)


def _places(columns: list[kinds.Learned], blocks: list[kinds.Block]) -> Record:
    """Of the features that have a unit of their own, unlike 0 or 1, and of the words of each text."""
    measures, texts, start = [], [], 0
    for learned, block in zip(columns, blocks, strict=True):
        if learned["kind"] in ("number", "date") and not np.isin(block[:, 0], (0, 1)).all():
            measures.append(start)
        if learned["kind"] == "text":
            texts.append([start, start + block.shape[1]])
        start += block.shape[1]
    return {"measures": measures, "texts": texts}


def _tell(table: Table, columns: list[kinds.Learned]) -> None:
    if len(columns) > _LOGGED_COLUMNS:
        plain = [each["name"] for each in columns if each["kind"] == "number"]
        columns = [each for each in columns if each["kind"] != "number"]
        if plain:
            log.info("%s: these columns are numbers: %s.", table.name, listed(plain))
    for learned in columns:
        if learned["kind"] == "left out":
            told = f"is left out: {learned['reason']}"
        elif learned["kind"] == "category":
            told = f"is a category of {len(learned['values'])} values"
            told += f", beside {learned['rarer']:,} rarer ones that give no feature" * bool(learned["rarer"])
        elif learned["kind"] == "text":
            told = f"is text, of which {counted(len(learned['values']), 'word')} are kept"
        else:
            told = f"is a {learned['kind']}" + ", whose gaps get the mean and a mark" * learned["gaps"]
        log.info("%s: column %r %s.", table.name, learned["name"], told)


def _warn_of_a_label(table: Table, columns: list[kinds.Learned], blocks: list[kinds.Block], keys: Keys) -> None:
    """With no labels nothing is scored on them, and a real feature may have such a name."""
    names = [learned["name"] for learned in columns]
    if keys.label == "label" and table.find("label") is None:
        kind = columns[0]["kind"]
        alone = len(columns) == 1 and (kind == "category" or (kind == "number" and np.isin(blocks[0], range(50)).all()))
        if suspects := names if alone else [name for name in names if _LIKE_A_LABEL.fullmatch(name)]:
            message = "%s has no labels, and %r is a feature. If it is the label, set 'dataset.label=%s'."
            log.warning(message, table.name, suspects[0], as_value(suspects[0]))
