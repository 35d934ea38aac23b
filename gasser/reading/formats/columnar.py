"""Reads tables with typed columns: Parquet files and DataFrames."""

from collections import Counter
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
from gasser.reading.columns.numbers import unify_decimal_separator
from gasser.reading.header import TableSpec
from gasser.reading.keys import Keys, folded
from gasser.reading.square_tables import MAX_EDGE_LIST_WIDTH
from gasser.reading.table import Table, as_text
from gasser.support.progress import progress

_SCALAR_TYPES = (pa.float32(), pa.float64(), pa.string(), pa.bool_())
_BATCH_ROWS = 1 << 16

NamedColumn = tuple[str, pa.ChunkedArray]


def read_parquet(path: Path, spec: TableSpec, keys: Keys) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        num_rows = file.metadata.num_rows
        spec.check_size(num_rows, file.schema_arrow.names)
        batches, total_bytes = [], 0
        for batch in progress(file.iter_batches(_BATCH_ROWS), "blocks", 1 + num_rows // _BATCH_ROWS):
            total_bytes += batch.nbytes  # Dictionary-encoded strings can decode to many times the file's size.
            limits.check_bytes(path, total_bytes)
            batches.append(batch)
    # Convert through pandas, which restores a DataFrame's index from the file's metadata.
    frame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas(types_mapper=pd.ArrowDtype)
    table = read_frame(frame, str(path), spec, keys, index_holds_ids=False)
    return replace(table, lines=table.lines + 1)  # Messages count a file's rows from 1.


def read_attributes(frame: pd.DataFrame, ids: Sequence[str] | None, name: str, keys: Keys) -> Table:
    """Builds a node table from the node attributes of a networkx graph or a PyG `Data`.

    The id column holds `ids`, or else the row numbers, unless `dataset.id` names another attribute.
    """
    column_by_folded_name = {folded(column): column for column in frame.columns}
    uses_default_label = keys.label in ("label", None)
    has_label_attribute = "label" in column_by_folded_name
    # PyG calls the label `y`. But if `x` is a scalar rather than a feature vector, then x and y are coordinates.
    has_coordinates = "x" in frame and not isinstance(frame["x"].iloc[0], list)
    if uses_default_label and not has_label_attribute and not has_coordinates:
        frame = frame.rename(columns={"y": "label"})

    has_id_attribute = folded(keys.id) in column_by_folded_name
    user_chose_id_attribute = has_id_attribute and keys.id != "id"
    if not user_chose_id_attribute:
        if has_id_attribute:  # `ids` replace an attribute that happens to be called id.
            frame = frame.drop(columns=column_by_folded_name["id"])
        frame.insert(0, str(keys.id), pd.Series(ids or frame.index, dtype=object))
    table = read_frame(frame, name, TableSpec.nodes(keys), keys)
    if len(table) < len(frame):
        raise GasserError(f"{name} has a node with an empty name: give it one.")
    return replace(table, unit="node")


def read_frame(frame: pd.DataFrame, name: str, spec: TableSpec, keys: Keys, index_holds_ids: bool = True) -> Table:
    """Converts a DataFrame to a `Table`. Named index levels become columns.

    With `index_holds_ids`, a node table that has no id column takes its ids from the index.
    """
    headings = [" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in frame.columns]
    spec.check_size(len(frame), headings)
    decimal = None if keys.decimal == "auto" else keys.decimal
    columns = [(heading, _to_arrow(frame.iloc[:, position], decimal)) for position, heading in enumerate(headings)]
    is_matrix = not spec.is_node_table and _is_adjacency_matrix(frame)
    is_unnamed_pair = not spec.is_node_table and list(frame.columns) == [0, 1]  # as read_csv(header=None) gives
    has_header = _has_header(frame, is_matrix) and not is_unnamed_pair
    expects_default_id = spec.required == ("id",)  # a node table, for which `dataset.id` is not set
    has_id_column = spec.is_named_by([*headings, *frame.index.names])
    ids_from_index = index_holds_ids and expects_default_id and not has_id_column
    if is_matrix and has_header:
        # The row labels go first, under an empty heading, as in a CSV file of a matrix.
        columns.insert(0, ("", _to_arrow(frame.index)))
    elif ids_from_index:
        columns.append(("id", _to_arrow(frame.index.to_flat_index())))
    else:
        columns += _named_index_levels(frame.index, headings)
    flat_headings, flat_columns = _flatten_all(columns, spec)
    spec.check_size(len(frame), flat_headings)
    row_numbers = np.arange(len(frame), dtype=np.int32)  # Messages count from 0, as `iloc` does.
    table = Table.of(name, flat_headings, flat_columns, row_numbers, unit="row", has_header=has_header, decimal=decimal)
    return replace(table, ids_from_index=ids_from_index)


def _is_adjacency_matrix(frame: pd.DataFrame) -> bool:
    """Whether the rows and the columns have the same labels, in any order. A 2 x 2 frame is read as two edges."""
    num_rows, num_columns = frame.shape
    return num_rows == num_columns and num_rows > 2 and Counter(frame.index) == Counter(frame.columns)


def _has_header(frame: pd.DataFrame, is_matrix: bool) -> bool:
    """Whether the column labels carry information. The default labels 0, 1, 2... usually do not."""
    if not isinstance(frame.columns, pd.RangeIndex):
        return True
    may_be_edge_list = len(frame.columns) <= MAX_EDGE_LIST_WIDTH  # An edge list can be square by chance.
    if not is_matrix or may_be_edge_list:
        return False
    # If a matrix's rows are in another order than its columns, the labels are needed to match them up.
    return not frame.index.equals(frame.columns)


def _named_index_levels(index: pd.Index, headings: list[str]) -> Iterator[NamedColumn]:
    """Yields the levels that have a name, unless a column already has that name."""
    used_names = {folded(heading) for heading in headings}
    for level, name in enumerate(index.names):
        if name is not None and folded(name) not in used_names:
            used_names.add(folded(name))
            yield str(name), _to_arrow(index.get_level_values(level))


def _flatten_all(columns: list[NamedColumn], spec: TableSpec) -> tuple[list[str], list[pa.ChunkedArray]]:
    flat: list[NamedColumn] = []
    for name, column in columns:
        is_id_column = folded(name) in spec.required_names  # A node's id may be a tuple, which must stay in one column.
        flat += _flatten(name.strip(), column, expand_vectors=not is_id_column)
    return [name for name, _ in flat], [column for _, column in flat]


def _to_arrow(values: Any, decimal: str | None = None) -> pa.ChunkedArray:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # The column mixes types.
        cells = [None if pd.api.types.is_scalar(value) and pd.isna(value) else value for value in values]
        return _to_strings(unify_decimal_separator(cells, decimal))
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _to_strings(values: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[None if value is None else str(value) for value in values]], pa.string())


def _flatten(name: str, column: pa.ChunkedArray, expand_vectors: bool = True) -> Iterator[NamedColumn]:
    """Yields (name, column) pairs of numbers, booleans or text. With `expand_vectors`, x becomes x[0], x[1], ..."""
    dtype = column.type
    if dtype in _SCALAR_TYPES or pa.types.is_integer(dtype):
        yield name, column
    elif pa.types.is_dictionary(dtype):
        yield from _flatten(name, column.cast(dtype.value_type))
    elif pa.types.is_struct(dtype):
        for field, values in zip(dtype, column.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", values)
    elif expand_vectors and _vector_size(column):
        for index in range(_vector_size(column)):
            yield from _flatten(f"{name}[{index}]", pc.list_element(column, index))
    elif pa.types.is_duration(dtype):
        microseconds = column.cast(pa.duration("us"), safe=False).cast("int64")
        yield name, pc.divide(microseconds.cast("float64", safe=False), 1e6)  # in seconds
    else:
        try:
            yield name, as_text(column)
        except pa.ArrowException:  # such as bytes, a UUID or a list of words
            yield name, _to_strings(column.to_pylist())


def _vector_size(column: pa.ChunkedArray) -> int:
    """The length of the column's lists, if they all have one length and hold no text. Otherwise 0."""
    dtype = column.type
    if not isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return 0
    sizes = pc.list_value_length(column).drop_null().unique().tolist()
    if len(sizes) != 1 or dtype.value_type in (pa.string(), pa.large_string()):
        return 0
    limits.check_shape(nodes=0, features=sizes[0])
    return sizes[0]
