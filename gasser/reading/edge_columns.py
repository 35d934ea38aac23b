"""Reads an edge table's attribute columns, which are neither end nor weight, as numbers, categories or times."""

import logging
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from gasser.activity import LEAST_ROWS
from gasser.edge_rows import EdgeColumn
from gasser.errors import GasserError
from gasser.reading.build import EdgeColumns, Schema
from gasser.reading.columns import dates, kinds, leaks, serials
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import MISSING_VALUE_ADVICE
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.table import Table, matches

log = logging.getLogger(__name__)

TIME_COLUMN_NAME = re.compile(r"(edge_)?(t|ts|time|date|datetime|step|day|week|month|year)|.*timestamp.*|.*_(at|date)")
_YEAR_LAST = r"^((\d\d?\.|[0-3]?\d[0-3]\d)(19|20)\d\d)?$"  # 01.2024, 31012024, or a missing value
_CODE_COLUMN_NAME = re.compile(r"(.*[_ ])?(id|type|code)")


def table_of_attributes(name: str, attributes: Mapping[str, np.ndarray]) -> Table | None:
    """Builds a table from arrays of equal length. A 2-D array `x` gives the columns x[0], x[1] and so on."""
    columns = {}
    for key, values in attributes.items():
        matrix = values.reshape(len(values), math.prod(values.shape[1:]))  # -1 would fail if there are no rows
        for index, column in enumerate(matrix.T):
            column_name = f"{key}[{index}]" if matrix.shape[1] > 1 else key
            columns[column_name] = pa.chunked_array([column])
    if not columns:
        return None
    first_column, *_ = columns.values()
    return Table(name, columns, np.arange(len(first_column)), unit="edge")


def read_edge_columns(
    table: Table | None, names: Sequence[str], ends: np.ndarray, labels: Labels, keys: Keys, trained: Schema | None
) -> EdgeColumns:
    """Reads the attribute columns `names`, and the time column. `ends` is (2, rows): each row's node indices.

    With a `trained` model's schema, reads the columns that the model was trained on instead.
    """
    if trained is not None:
        return _read_as_trained(table, trained, keys)
    time_column = None if table is None else table.find(keys.time)
    if time_column is None and keys.time is not None:
        choice = f"one of {listed(names)}" if names else "null"
        raise GasserError(f"The edges have no column {keys.time!r}: set dataset.time to {choice}.")
    if table is None:
        return EdgeColumns()
    ignored = table.named(*keys.ignore)
    names = [name for name in names if name not in ignored] if keys.edge_features else []
    table = serials.convert_serial_dates(table, names, keys)
    encoded: dict[str, EdgeColumn] = {}
    schema = []
    for name in dict.fromkeys([*names, *table.named(keys.time)]):  # the time is read even if it is not a feature
        ignore = f"dataset.ignore=[{as_values(*keys.ignore, name)}]"
        table.check_no_uncomputed_formulas(name, "dataset.time=null" if name == time_column else ignore)
        cells = Cells(table, name, keys.missing)
        entry = _learn(cells, keys, is_time=name == time_column)
        if entry is not None:
            encoded[name] = _encode_column(cells, entry, keys, f"Or set '{ignore}'.")
            schema.append(entry)
    columns = tuple(encoded[name] for name in names if name in encoded)
    leaks.check_edges(table, [column.name for column in columns], ends, labels, keys)
    _log_columns(table, columns, names, keys)
    schema = [entry for entry in schema if entry["name"] in names]
    return EdgeColumns(columns, schema, None if time_column is None else encoded[time_column].values)


def _read_as_trained(table: Table | None, schema: Schema, keys: Keys) -> EdgeColumns:
    entries = schema.get("edge_columns", [])
    absent = [entry["name"] for entry in entries if table is None or table.find(entry["name"]) is None]
    if absent:
        raise GasserError(f"The edges lack columns that the model was trained on: {listed(absent, 100)}. Add them.")
    if table is None:
        return EdgeColumns()
    table = serials.convert_as_trained(table, entries, keys)
    columns = []
    for entry in entries:
        cells = Cells(table, table.matching(entry["name"])[0], keys.missing, trained_magnitude=entry.get("size"))
        table.check_no_uncomputed_formulas(cells.name)
        columns.append(_encode_column(cells, entry, keys))
    return EdgeColumns(tuple(columns))


def _learn(cells: Cells, keys: Keys, is_time: bool) -> kinds.SchemaEntry | None:
    """Returns the column's schema entry, or None if it is left out. A time given as a number has the kind "time"."""
    table, name = cells.table, cells.name
    is_kept = name in table.named(*keys.keep)
    is_code = name in table.named(*keys.categories) or (_CODE_COLUMN_NAME.fullmatch(folded(name)) and not is_kept)
    if is_code and not is_time:
        return _learn_category(cells)
    if dates.iso_days(cells.column) is not None:
        return {"name": name, "kind": "date", "day_first": None}
    numeric = kinds.learn_numeric(cells, keep_constant=is_kept or is_time, day_first=keys.day_first, labels=Labels())
    if is_time and (numeric is None or numeric["kind"] not in ("number", "date")):
        raise GasserError(f"{cells.where} holds neither dates nor numbers: fix it, or name another in dataset.time.")
    if is_time and matches(cells.texts, _YEAR_LAST).all():
        raise GasserError(
            f"{cells.where} seems to hold dates with the year last, and as numbers they are out of order: write them "
            "as in 2024-01-31, or name another column in dataset.time."
        )
    if numeric is None:
        return _learn_category(cells)
    entry = {"name": name} | {key: numeric[key] for key in ("kind", "day_first", "size") if key in numeric}
    if numeric["kind"] == "number" and (is_time or TIME_COLUMN_NAME.fullmatch(folded(name))):
        return entry | {"kind": "time"}
    if numeric["kind"] == "left out" or (not is_kept and leaks.is_row_number_column(table, name)):
        return None
    return entry


def _learn_category(cells: Cells) -> kinds.SchemaEntry | None:
    """Returns None if the column is constant, or if no value occurs in at least `LEAST_ROWS` rows."""
    largest_count = np.bincount(cells.codes).max()
    return {"name": cells.name, "kind": "category"} if LEAST_ROWS <= largest_count < len(cells.codes) else None


def _encode_column(cells: Cells, entry: kinds.SchemaEntry, keys: Keys, extra_advice: str = "") -> EdgeColumn:
    name, kind = entry["name"], entry["kind"]
    advice = f"{MISSING_VALUE_ADVICE} {extra_advice}".strip()
    if kind == "category":
        return _encode_category(cells, name)
    if kind == "date":
        return EdgeColumn(name, kind, _parse_days(cells, entry, keys, advice))
    if kind == "time":
        return EdgeColumn(name, kind, cells.checked_numbers(advice).astype(np.float64))
    return EdgeColumn(name, "number", kinds.numeric_values(cells, kind, advice).astype(np.float32))


def _parse_days(cells: Cells, entry: kinds.SchemaEntry, keys: Keys, advice: str) -> np.ndarray:
    days = dates.iso_days(cells.column)
    if days is None:
        day_first = dates.is_day_first(cells, keys.day_first, entry["day_first"])
        days = dates.parse_days(cells.texts, day_first)
        days = dates.resolve_century(cells.texts, days)[cells.codes]
        cells.check(days, "a date", advice)
    return days


def _encode_category(cells: Cells, name: str) -> EdgeColumn:
    categories, category_ids = np.unique(kinds.normalised_texts(cells), return_inverse=True)
    return EdgeColumn(name, "category", category_ids.astype(np.float32)[cells.codes], tuple(categories))


def _log_columns(table: Table, columns: Sequence[EdgeColumn], names: Sequence[str], keys: Keys) -> None:
    for kind in ("number", "category", "date", "time"):
        column_names = [column.name for column in columns if column.kind == kind]
        if column_names:
            log.info("%s: summed up at each node, as a %s: %s.", table.name, kind, listed(column_names))
    used = {column.name for column in columns}
    unused = [name for name in names if name not in used]
    if unused:
        log.info("%s: left out %s, in which all rows are alike or all differ.", table.name, listed(unused))
    time_columns = [column.name for column in columns if column.kind in ("date", "time")]
    if time_columns and keys.time is None:
        log.info("With 'dataset.time=%s', task=links holds out the latest edges.", as_values(time_columns[0]))
