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
from gasser.reading.table import Table, Wanted, as_text, folded
from gasser.support.progress import progress

_PLAIN = (pa.float32(), pa.float64(), pa.string(), pa.bool_())


def read_parquet(path: Path, wanted: Wanted) -> Table:
    with pyarrow.parquet.ParquetFile(path) as stored:
        schema, notes = stored.schema_arrow, stored.metadata
        wanted.check_size(notes.num_rows, schema.names)
        limits.check_bytes(path, sum(notes.row_group(each).total_byte_size for each in range(notes.num_row_groups)))
        # Features end as float32, so halving them at once keeps the peak low.
        textual = wanted.text_places(schema.names) | set(wanted.places)
        halved = [each.type == pa.float64() and place not in textual for place, each in enumerate(schema)]
        lean = pa.schema(
            [each.with_type(pa.float32()) if half else each for each, half in zip(schema, halved, strict=True)]
        )
        batches, size = [], 0
        with progress(None, "rows", notes.num_rows) as bar:
            for batch in stored.iter_batches(1 << 16):
                limits.check_bytes(
                    path, size := size + batch.nbytes
                )  # a dictionary's words unpack to many times its size
                batches.append(
                    pa.Table.from_batches([batch]).cast(lean, safe=False) if any(halved) else pa.table(batch)
                )
                bar.update(len(batch))
        table = pa.concat_tables(batches) if batches else lean.empty_table()
    names, columns = list(table.column_names), list(table.columns)
    for index in json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] is not None and index["name"] not in names:  # a named range
            names.append(index["name"])
            columns.append(pa.chunked_array([index["start"] + index["step"] * np.arange(len(table))]))
    by_place = wanted.header or all(isinstance(key, int) for key in wanted.required)
    if not by_place and not {folded(key) for key in wanted.required} <= set(map(folded, names)):
        raise wanted.not_found(str(path), ", ".join(names))
    return _table(str(path), names, columns, len(table), wanted)


def read_frame(frame: pd.DataFrame, name: str, wanted: Wanted) -> Table:
    """The index is a column if it has a name. It holds the ids of nodes that have no others."""
    names = [" ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame.columns]
    wanted.check_size(len(frame), names)
    columns = [_arrow(series) for _, series in frame.items()]
    for level, each in enumerate(frame.index.names):
        if each is not None and folded(each) not in map(folded, names):
            names.append(str(each))
            columns.append(_arrow(frame.index.get_level_values(level)))
    numbered = isinstance(frame.columns, pd.RangeIndex)  # the columns were never named
    if not wanted.of_nodes and not numbered and len(frame) > 2 and frame.index.equals(frame.columns):
        names, columns = ["", *names[: len(frame)]], [_arrow(frame.index), *columns[: len(frame)]]  # a matrix
    if wanted.of_nodes and wanted.required[0] == "id" and "id" not in map(folded, names):
        if frame.index.nlevels == 1 and len(names) > frame.shape[1]:
            names[-1] = "id"
        else:
            names, columns = [*names, "id"], [*columns, _arrow(frame.index.to_flat_index())]
    table = _table(name, names, columns, len(frame), wanted)
    return replace(table, lines=table.lines - 1, has_header=not numbered)  # as `iloc` counts


def _arrow(values: Any) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # objects of several types
        texts = [None if pd.api.types.is_scalar(each) and pd.isna(each) else str(each) for each in values]
        column = pa.array(texts, pa.string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _table(name: str, names: list[str], columns: list[Any], rows: int, wanted: Wanted) -> Table:
    ids = set(map(folded, wanted.required))  # a tuple may be a node's name
    pairs = zip(names, columns, strict=True)
    plain = [pair for each, column in pairs for pair in _plain(str(each).strip(), column, folded(each) not in ids)]
    header, lines = [each for each, _ in plain], np.arange(1, rows + 1, dtype=np.int32)
    wanted.check_size(rows, header)
    return Table.of(name, header, [column for _, column in plain], lines, unit="row")


def _plain(name: str, column: pa.ChunkedArray, spread: bool = True) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Columns of numbers, truths or text. With `spread`, a vector gets a column for each entry."""
    kind = column.type
    if kind in _PLAIN or pa.types.is_integer(kind):
        yield name, column
    elif pa.types.is_dictionary(kind):
        yield from _plain(name, column.cast(kind.value_type))
    elif pa.types.is_struct(kind):
        for inner, values in zip(kind, column.flatten(), strict=True):
            yield from _plain(f"{name}.{inner.name}", values)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        sizes = pc.list_value_length(column).drop_null().unique().tolist()
        if (
            spread
            and len(sizes) == 1
            and sizes[0]
            and not (pa.types.is_string(kind.value_type) or kind.value_type == "large_string")
        ):
            limits.check_shape(0, sizes[0])
            for place in range(sizes[0]):
                yield from _plain(f"{name}[{place}]", pc.list_element(column, place))
        else:
            lists = column.to_pylist()
            yield name, pa.chunked_array([[None if each is None else str(each) for each in lists]], pa.string())
    elif pa.types.is_duration(kind):
        yield name, pc.divide(column.cast(pa.duration("us"), safe=False).cast("int64").cast("float64", safe=False), 1e6)
    elif pa.types.is_floating(kind):
        yield name, column.cast("float32")
    else:
        try:
            yield name, as_text(column)
        except pa.ArrowException:  # such as bytes, or a UUID
            yield name, pa.chunked_array([[each and str(each) for each in column.to_pylist()]], pa.string())
