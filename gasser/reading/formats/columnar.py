"""Tables whose columns have types: Parquet and DataFrames."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from gasser.reading import limits
from gasser.reading.header import Wanted
from gasser.reading.table import Table, as_text, folded
from gasser.support.progress import progress

_PLAIN = (pa.float32(), pa.float64(), pa.string(), pa.bool_())


def read_parquet(path: Path, wanted: Wanted) -> Table:
    with pyarrow.parquet.ParquetFile(path) as stored:
        schema, rows = stored.schema_arrow, stored.metadata.num_rows
        wanted.check_size(rows, schema.names)
        groups = map(stored.metadata.row_group, range(stored.num_row_groups))
        limits.check_bytes(path, sum(group.total_byte_size for group in groups))
        batches, size = [], 0
        for batch in progress(stored.iter_batches(1 << 16), "blocks", 1 + (rows >> 16)):
            size += batch.nbytes  # a dictionary's words unpack to many times its size
            limits.check_bytes(path, size)
            batches.append(batch)
    table = pa.Table.from_batches(batches, schema)
    names, columns = list(table.column_names), list(table.columns)
    pandas_notes = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
    for index in pandas_notes.get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None and index["name"] not in names:  # a named range
            names.append(index["name"])
            columns.append(pa.chunked_array([index["start"] + index["step"] * np.arange(rows)]))
    return _table(str(path), names, columns, rows, wanted)


def read_frame(frame: pd.DataFrame, name: str, wanted: Wanted) -> Table:
    """The index is a column if it has a name. It holds the ids of nodes that have no others."""
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.columns]
    wanted.check_size(len(frame), names)
    columns = [_arrow(series) for _, series in frame.items()]
    numbered = isinstance(frame.columns, pd.RangeIndex)  # the columns were never named
    is_matrix = not wanted.of_nodes and not numbered and len(frame) > 2 and frame.index.equals(frame.columns)
    if is_matrix:
        names, columns = ["", *names], [_arrow(frame.index), *columns]
    else:
        for level, key in enumerate(frame.index.names):
            if key is not None and folded(key) not in map(folded, names):
                names.append(str(key))
                columns.append(_arrow(frame.index.get_level_values(level)))
    if wanted.required == ("id",) and not wanted.is_named_by(names):
        if frame.index.nlevels == 1 and len(names) > frame.shape[1]:
            names[-1] = "id"
        else:
            names.append("id")
            columns.append(_arrow(frame.index.to_flat_index()))
    table = _table(name, names, columns, len(frame), wanted)
    return replace(table, lines=table.lines - 1, has_header=not numbered)  # as `iloc` counts


def _arrow(values: Any) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # objects of several types
        return _printed([None if pd.api.types.is_scalar(value) and pd.isna(value) else value for value in values])
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _printed(values: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[None if value is None else str(value) for value in values]], pa.string())


def _table(name: str, names: list[str], columns: list[Any], rows: int, wanted: Wanted) -> Table:
    plain: list[tuple[str, pa.ChunkedArray]] = []
    for key, column in zip(names, columns, strict=True):
        plain += _plain(key.strip(), column, spread=folded(key) not in wanted.names)  # a tuple may be a node's name
    header = [key for key, _ in plain]
    wanted.check_size(rows, header)
    lines = np.arange(1, rows + 1, dtype=np.int32)
    return Table.of(name, header, [column for _, column in plain], lines, unit="row")


def _plain(name: str, column: pa.ChunkedArray, spread: bool = True) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Columns of numbers, truths or text. With `spread`, a vector gets a column for each entry."""
    kind = column.type
    if kind in _PLAIN or pa.types.is_integer(kind):
        yield name, column
    elif pa.types.is_dictionary(kind):
        yield from _plain(name, column.cast(kind.value_type))
    elif pa.types.is_struct(kind):
        for field, values in zip(kind, column.flatten(), strict=True):
            yield from _plain(f"{name}.{field.name}", values)
    elif spread and _vector_size(column):
        for place in range(_vector_size(column)):
            yield from _plain(f"{name}[{place}]", pc.list_element(column, place))
    elif pa.types.is_duration(kind):
        microseconds = column.cast(pa.duration("us"), safe=False).cast("int64")
        yield name, pc.divide(microseconds.cast("float64", safe=False), 1e6)
    elif pa.types.is_floating(kind):
        yield name, column.cast("float32")
    else:
        try:
            yield name, as_text(column)
        except pa.ArrowException:  # such as bytes, a UUID or a list of words
            yield name, _printed(column.to_pylist())


def _vector_size(column: pa.ChunkedArray) -> int:
    """0 unless the column holds lists of numbers that all have one length."""
    kind = column.type
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return 0
    sizes = pc.list_value_length(column).drop_null().unique().tolist()
    if len(sizes) != 1 or kind.value_type in (pa.string(), pa.large_string()):
        return 0
    limits.check_shape(0, sizes[0])
    return sizes[0]
