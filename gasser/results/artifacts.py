"""What a job keeps beside its result: weights, embeddings and tables, keyed by the user's ids."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet
from torch import Tensor

from gasser.graph import Graph
from gasser.results.model_file import save_model
from gasser.results.store import EMBEDDINGS, WEIGHTS
from gasser.run import Outcome
from gasser.support.files import atomic
from gasser.support.progress import progress
from gasser.support.text import spreadsheet_text
from gasser.tasks.predictor import Columns

# Above this many numbers the embeddings' table is Parquet only: as text it would take minutes and gigabytes.
_MAX_CSV_VALUES = 2_000_000
_BLOCK_ROWS = 1 << 16
_ARROW_TYPES = (pyarrow.Array, pyarrow.ChunkedArray)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def save_artifacts(folder: Path, outcome: Outcome) -> None:
    save_embeddings(folder, outcome.embeddings, outcome.graph)
    for name, columns in outcome.tables().items():
        write_table(folder / name, columns)
    save_model(outcome.trained, folder / WEIGHTS, outcome.predictor)


def save_embeddings(folder: Path, embeddings: Tensor, graph: Graph) -> None:
    rows = embeddings.numpy()
    with atomic(folder / EMBEDDINGS) as temporary, temporary.open("wb") as file:
        # Written by hand, since np.save's error on a full disk does not name the cause.
        header = {"descr": rows.dtype.str, "fortran_order": False, "shape": rows.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(rows), _BLOCK_ROWS):
            file.write(rows[start : start + _BLOCK_ROWS].tobytes())
    embedding_columns = {f"z{index}": column for index, column in enumerate(rows.T)}
    columns = {"id": graph.ids} | embedding_columns
    write_table(folder / "embeddings", columns, as_csv=rows.size <= _MAX_CSV_VALUES)


def save_attack_edges(folder: Path, outcome: Outcome) -> None:
    """Writes the edges that the attack added and removed to attack.csv."""
    ids = outcome.graph.node_ids
    columns: Columns = {"source": [], "target": [], "change": []}
    for change, pairs in outcome.changes.items():
        for side, nodes in zip(("source", "target"), pairs.tolist(), strict=True):
            columns[side] += [ids[node] if ids else str(node) for node in nodes]
        columns["change"] += [change] * pairs.shape[1]
    if columns["change"]:
        _write_csv(folder / "attack.csv", columns)


def write_table(stem: Path, columns: Columns, as_csv: bool = True) -> None:
    """Writes a Parquet file and a CSV file, a block of rows at a time."""
    columns = {name: _convert_if_large_text(column) for name, column in columns.items()}
    schema = next(_blocks(columns)).schema
    with (
        atomic(stem.with_suffix(".parquet")) as temporary,
        pyarrow.parquet.ParquetWriter(temporary, schema, use_dictionary=False) as writer,
    ):
        for block in _blocks(columns):
            writer.write_table(block)
    if as_csv:
        _write_csv(stem.with_suffix(".csv"), columns)


def _convert_if_large_text(column: Any) -> Any:
    """Many rows of text are slow to convert to Arrow, so that is done once for both files. Others pass unchanged."""
    if len(column) >= _BLOCK_ROWS and _is_text_column(column):
        return pyarrow.array(column)
    return column


def _blocks(columns: Columns) -> Iterator[pyarrow.Table]:
    num_rows = len(next(iter(columns.values())))
    starts = range(0, max(num_rows, 1), _BLOCK_ROWS)  # an empty table still needs a block, for its schema
    for start in progress(starts, "blocks", stage="Writing"):
        block = {name: column[start : start + _BLOCK_ROWS] for name, column in columns.items()}
        yield pyarrow.table({name: _to_arrow(column) for name, column in block.items()})


def _to_arrow(column: Any) -> pyarrow.Array:
    """Builds the array from raw bytes where it can: `pyarrow.array` imports pandas, which would slow a short job."""
    if isinstance(column, _ARROW_TYPES):
        return column
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
        return _numbers_to_arrow(column)
    if _is_text_column(column):
        return _texts_to_arrow(column)
    return pyarrow.array(column)


def _numbers_to_arrow(numbers: np.ndarray) -> pyarrow.Array:
    arrow_type = pyarrow.from_numpy_dtype(numbers.dtype)
    validity_bitmap = None  # no value is missing
    data = pyarrow.py_buffer(np.ascontiguousarray(numbers))
    return pyarrow.Array.from_buffers(arrow_type, len(numbers), [validity_bitmap, data])


def _texts_to_arrow(texts: Sequence[str]) -> pyarrow.Array:
    cells = [text.encode() for text in texts]
    lengths = [len(cell) for cell in cells]
    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    data = b"".join(cells)
    return pyarrow.StringArray.from_buffers(len(cells), pyarrow.py_buffer(offsets), pyarrow.py_buffer(data))


def _write_csv(path: Path, columns: Columns) -> None:
    escaped = {}  # the columns with a cell that a spreadsheet would run as a formula
    needs_quotes = False  # Arrow can only quote all strings or none
    for name, column in columns.items():
        distinct_texts = _distinct_texts(column)  # fewer to check, since a table of links repeats its ids
        if any(spreadsheet_text(text) != text for text in distinct_texts):
            texts = column.to_pylist() if isinstance(column, _ARROW_TYPES) else column
            escaped[name] = [spreadsheet_text(text) for text in texts]
        if _NEEDS_QUOTES.search("".join(distinct_texts)):
            needs_quotes = True
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    headings = [spreadsheet_text(name) for name in columns]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(headings)
    with atomic(path) as temporary, temporary.open("wb") as file:
        file.write(header.getvalue().encode())
        for block in _blocks(columns | escaped):
            pyarrow.csv.write_csv(block, file, options)


def _distinct_texts(column: Any) -> list[str]:
    """Returns [] for a column of numbers."""
    if isinstance(column, _ARROW_TYPES):  # only text is converted to Arrow in advance
        return column.unique().to_pylist()
    return list(set(column)) if _is_text_column(column) else []


def _is_text_column(column: Any) -> bool:
    return len(column) > 0 and all(isinstance(cell, str) for cell in column)
