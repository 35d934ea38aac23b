"""Tables whose columns have types: Parquet and DataFrames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.columns.numbers import with_one_mark
from gasser.reading.header import Wanted
from gasser.reading.keys import Keys, folded
from gasser.reading.table import Table, as_text
from gasser.support.progress import progress

_PLAIN = (pa.float32(), pa.float64(), pa.string(), pa.bool_())


def read_parquet(path: Path, wanted: Wanted, keys: Keys) -> Table:
    with pyarrow.parquet.ParquetFile(path) as stored:
        rows = stored.metadata.num_rows
        wanted.check_size(rows, stored.schema_arrow.names)
        batches, size = [], 0
        for batch in progress(stored.iter_batches(1 << 16), "blocks", 1 + (rows >> 16)):
            size += batch.nbytes  # a dictionary's words unpack to many times its size
            limits.check_bytes(path, size)
            batches.append(batch)
    # pandas knows how it stored an index.
    frame = pa.Table.from_batches(batches, stored.schema_arrow).to_pandas(types_mapper=pd.ArrowDtype)
    table = read_frame(frame, str(path), wanted, keys, index_holds_ids=False)
    return replace(table, lines=table.lines + 1)


def read_attributes(frame: pd.DataFrame, ids: Sequence[str] | None, name: str, keys: Keys) -> Table:
    """Reads the node attributes of a networkx graph or a `Data`. One holds the ids only if the key `id` names it."""
    spellings = {folded(column): column for column in frame.columns}
    in_a_drawing = "x" in frame and not isinstance(frame["x"].iloc[0], list)
    if keys.label in ("label", None) and "label" not in spellings and not in_a_drawing:
        frame = frame.rename(columns={"y": "label"})  # PyTorch Geometric's name for it
    if keys.id == "id" or folded(keys.id) not in spellings:
        frame = frame.drop(columns=spellings.get(folded(keys.id), []))
        frame.insert(0, str(keys.id), pd.Series(ids or frame.index, dtype=object))
    table = read_frame(frame, name, Wanted.nodes(keys), keys)
    if len(table) < len(frame):
        raise GasserError(f"{name} has a node with an empty name: give it one.")
    return replace(table, unit="node")


def read_frame(frame: pd.DataFrame, name: str, wanted: Wanted, keys: Keys, index_holds_ids: bool = True) -> Table:
    """Reads a DataFrame, whose index is a column if it has a name. With `index_holds_ids`, it may be the ids too."""
    names = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.columns]
    wanted.check_size(len(frame), names)
    decimal = None if keys.decimal == "auto" else keys.decimal
    columns = [_arrow(series, decimal) for _, series in frame.items()]
    numbered = isinstance(frame.columns, pd.RangeIndex)  # the columns were never named
    if not wanted.of_nodes and not numbered and len(frame) > 2 and frame.index.equals(frame.columns):  # a matrix
        names.insert(0, "")
        columns.insert(0, _arrow(frame.index))
    elif index_holds_ids and wanted.required == ("id",) and not wanted.is_named_by([*names, *frame.index.names]):
        names.append("id")
        columns.append(_arrow(frame.index.to_flat_index()))
    else:
        for level, key in enumerate(frame.index.names):
            if key is not None and folded(key) not in map(folded, names):
                names.append(str(key))
                columns.append(_arrow(frame.index.get_level_values(level)))
    plain: list[tuple[str, pa.ChunkedArray]] = []
    for key, column in zip(names, columns, strict=True):
        plain += _plain(key.strip(), column, spread=folded(key) not in wanted.names)  # a tuple may be a node's name
    header = [key for key, _ in plain]
    wanted.check_size(len(frame), header)
    places = np.arange(len(frame), dtype=np.int32)  # as `iloc` counts
    columns = [column for _, column in plain]
    return Table.of(name, header, columns, places, unit="row", has_header=not numbered, decimal=decimal)


def _arrow(values: Any, decimal: str | None = None) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # objects of several types
        cells = [None if pd.api.types.is_scalar(value) and pd.isna(value) else value for value in values]
        return _printed(with_one_mark(cells, decimal))
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _printed(values: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[None if value is None else str(value) for value in values]], pa.string())


def _plain(name: str, column: pa.ChunkedArray, spread: bool = True) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """The column as columns of numbers, booleans or text. With `spread`, a vector gets one for each entry."""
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
    else:
        try:
            yield name, as_text(column)
        except pa.ArrowException:  # such as bytes, a UUID or a list of words
            yield name, _printed(column.to_pylist())


def _vector_size(column: pa.ChunkedArray) -> int:
    """The length of the column's lists, if they all have one length and hold no text. Otherwise 0."""
    kind = column.type
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return 0
    sizes = pc.list_value_length(column).drop_null().unique().tolist()
    if len(sizes) != 1 or kind.value_type in (pa.string(), pa.large_string()):
        return 0
    limits.check_shape(0, sizes[0])
    return sizes[0]
