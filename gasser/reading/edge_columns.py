"""Reads an edge table's attribute columns: all but source, target and weight.

An `EdgeColumn` has one of four kinds: "number", "category", "date" (a calendar date, converted to days) or "time"
(a plain number that serves as a timestamp, such as a step or Unix seconds). Its schema entry has the same kind, except
that a "number" column of yes and no has a "boolean" entry.

"The time column" is the column that `dataset.time` names. Its kind is "date" or "time".
"""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gasser.edge_aggregation import MIN_CATEGORY_ROWS
from gasser.edge_rows import EdgeColumn
from gasser.errors import GasserError
from gasser.reading.build import EdgeColumns, Schema
from gasser.reading.columns import dates, kinds, leaks, serials, words
from gasser.reading.columns.cells import Cells
from gasser.reading.columns.features import MISSING_VALUE_ADVICE
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.summary_boxes import check_no_summary_box
from gasser.reading.table import Table, as_text, matches

log = logging.getLogger(__name__)

TIME_COLUMN_NAME = re.compile(r"(edge_)?(t|ts|time|date|datetime|step|day|week|month|year)|.*timestamp.*|.*_(at|date)")
_NUMBER_WITH_YEAR_LAST = r"^((\d\d?\.|[0-3]?\d[0-3]\d)(19|20)\d\d)?$"  # 01.2024, 31012024, or a missing value
_DATE_COLUMN_NAME = re.compile(r"(^|[_ ])(date|day)$")
_SAMPLE_ROWS = 100
_CODE_COLUMN_NAME = re.compile(r"(.*[_ ])?(id|type|code)")
# The parts of a `kinds.learn_numeric` entry that say how to parse a column. The other parts impute and centre node
# features, which edge columns do not need. "size" is the mean magnitude, which tells whether 1,234 is 1234 or 1.234.
_PARSING_KEYS = ("kind", "day_first", "size")


class _Attribute(NamedTuple):
    column: EdgeColumn
    entry: kinds.SchemaEntry  # how the column is read, which the model stores for new data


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
    table: Table | None, names: Sequence[str], ends: np.ndarray, labels: Labels, keys: Keys, schema: Schema | None
) -> EdgeColumns:
    """Reads the attribute columns `names` and the time column, and raises if one leaks the nodes' `labels`.

    `ends` is (2, rows): each row's node indices. With a trained model's `schema`, reads the model's columns instead.
    """
    if schema is not None:
        return _read_as_trained(table, schema, keys)
    time_name = None if table is None else table.find(keys.time)
    if time_name is None and keys.time is not None:
        choice = f"one of {listed(names)}" if names else "null"
        raise GasserError(f"The edges have no column {keys.time!r}: set dataset.time to {choice}.")
    if table is None:
        return EdgeColumns()
    ignored_names = table.find_all(*keys.ignore)
    feature_names = [name for name in names if name not in ignored_names] if keys.edge_features else []
    check_no_summary_box(table, feature_names, keys)  # totals that a user typed beside the table
    table = serials.convert_serial_dates(table, feature_names, keys)

    time = None if time_name is None else _read_time(table, time_name, keys)
    # The time column may be a feature too, and is then not read again.
    attributes = [time if name == time_name else _read_feature(table, name, keys) for name in feature_names]
    features = [attribute for attribute in attributes if attribute is not None]
    columns = tuple(feature.column for feature in features)
    leaks.check_edges(table, [column.name for column in columns], ends, labels, keys)
    _log_columns(table, columns, feature_names, keys)
    times = None if time is None else time.column.values
    return EdgeColumns(columns, [feature.entry for feature in features], times)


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
        mean_magnitude = entry.get("size")
        cells = Cells(table, table.find_all(entry["name"])[0], keys.missing, trained_magnitude=mean_magnitude)
        table.check_no_uncomputed_formulas(cells.name)
        columns.append(_encode_column(cells, entry, keys))
    return EdgeColumns(tuple(columns))


def _read_time(table: Table, name: str, keys: Keys) -> _Attribute:
    table.check_no_uncomputed_formulas(name, "dataset.time=null")
    cells = Cells(table, name, keys.missing)
    entry = _infer_numeric_entry(cells, keys, keep_as_is=True)
    if entry is None or entry["kind"] not in ("number", "date"):
        raise GasserError(f"{cells.where} holds neither dates nor numbers: fix it, or name another in dataset.time.")
    if entry["kind"] == "number":
        if matches(cells.distinct_texts, _NUMBER_WITH_YEAR_LAST).all():
            raise GasserError(
                f"{cells.where} seems to hold dates with the year last, and as numbers they are out of order: write "
                "them as in 2024-01-31, or name another column in dataset.time."
            )
        entry["kind"] = "time"  # a numeric timestamp
    return _checked_attribute(cells, entry, keys)


def _read_feature(table: Table, name: str, keys: Keys) -> _Attribute | None:
    """Returns None if the column carries no information."""
    table.check_no_uncomputed_formulas(name, _ignore_override(name, keys))
    cells = Cells(table, name, keys.missing)
    entry = _infer_feature_entry(cells, keys)
    if entry is None:
        return None
    return _checked_attribute(cells, entry, keys)


def _checked_attribute(cells: Cells, entry: kinds.SchemaEntry, keys: Keys) -> _Attribute:
    column = _encode_column(cells, entry, keys, f"Or set '{_ignore_override(cells.name, keys)}'.")
    is_kept_by_user = cells.name in cells.table.find_all(*keys.keep)
    if entry["kind"] == "date" and not is_kept_by_user:
        dates.check_no_placeholders(cells, column.values)
    return _Attribute(column, entry)


def _ignore_override(name: str, keys: Keys) -> str:
    return f"dataset.ignore=[{as_values(*keys.ignore, name)}]"


def _infer_feature_entry(cells: Cells, keys: Keys) -> kinds.SchemaEntry | None:
    table, name = cells.table, cells.name
    is_kept_by_user = name in table.find_all(*keys.keep)
    is_named_like_a_code = bool(_CODE_COLUMN_NAME.fullmatch(folded(name)))
    is_named_like_a_time = bool(TIME_COLUMN_NAME.fullmatch(folded(name)))
    if name in table.find_all(*keys.categories) or (is_named_like_a_code and not is_kept_by_user):
        return _infer_category_entry(cells)
    entry = _infer_numeric_entry(cells, keys, keep_as_is=is_kept_by_user)
    if entry is None:  # the column holds text
        # Clock times such as 14:30 are refused, except in a table of events with separate date and time columns.
        accompanies_date_column = is_named_like_a_time and _has_date_column(table)
        if not accompanies_date_column:
            kinds.check_no_clock_times(cells)
        category_entry = _infer_category_entry(cells)
        if category_entry is not None:
            cells.check_no_ditto_marks()
        return category_entry
    if entry["kind"] == "left out":  # `kinds` found the column empty or constant
        return None
    if entry["kind"] == "date":
        return entry
    if entry["kind"] == "number" and is_named_like_a_time:
        return entry | {"kind": "time"}
    if not is_kept_by_user and leaks.is_row_number_column(table, name):
        return None
    return entry


def _has_date_column(table: Table) -> bool:
    if any(_DATE_COLUMN_NAME.search(folded(name)) for name in table.columns):
        return True
    return any(dates.looks_like_date(as_text(cells[:_SAMPLE_ROWS])).any() for cells in table.columns.values())


def _infer_numeric_entry(cells: Cells, keys: Keys, keep_as_is: bool) -> kinds.SchemaEntry | None:
    """Returns the entry of a column of numbers, booleans or dates, or None for text.

    With `keep_as_is`, a constant column is kept, and a date such as 9999-12-31 is not suspected of being missing.
    """
    if dates.iso_days(cells) is not None:
        return {"name": cells.name, "kind": "date", "day_first": None}
    # The labels are those of nodes, so they do not apply to this table's rows.
    entry = kinds.learn_numeric(cells, keep_as_is=keep_as_is, day_first=keys.day_first, labels=Labels())
    if entry is None:
        return None
    return {"name": cells.name} | {key: entry[key] for key in _PARSING_KEYS if key in entry}


def _infer_category_entry(cells: Cells) -> kinds.SchemaEntry | None:
    largest_count = np.bincount(cells.codes).max()
    is_constant = largest_count == len(cells.codes)
    if is_constant or largest_count < MIN_CATEGORY_ROWS:
        return None
    return {"name": cells.name, "kind": "category", "missing": words.missing_spellings(words.normalised_texts(cells))}


def _encode_column(cells: Cells, entry: kinds.SchemaEntry, keys: Keys, extra_advice: str = "") -> EdgeColumn:
    name, kind = entry["name"], entry["kind"]
    advice = f"{MISSING_VALUE_ADVICE} {extra_advice}".strip()
    if kind == "category":
        return _encode_category(cells, entry)
    if kind == "date":
        return EdgeColumn(name, kind, _parse_days(cells, entry, keys, advice))
    if kind == "time":
        return EdgeColumn(name, kind, cells.checked_numbers(advice).astype(np.float64))
    numbers = kinds.numeric_values(cells, kind, advice)  # booleans become 0 and 1
    return EdgeColumn(name, "number", numbers.astype(np.float32))


def _parse_days(cells: Cells, entry: kinds.SchemaEntry, keys: Keys, advice: str) -> np.ndarray:
    days = dates.iso_days(cells)
    if days is None:
        day_first = dates.infer_day_first(cells, keys.day_first, entry["day_first"])
        days = dates.parse_days(cells.distinct_texts, day_first)
        days = dates.resolve_century(cells.distinct_texts, days)[cells.codes]
        cells.check(days, "a date", advice)
    return days


def _encode_category(cells: Cells, entry: kinds.SchemaEntry) -> EdgeColumn:
    texts = words.respell_missing(words.normalised_texts(cells), entry.get("missing", []))
    categories, category_ids = np.unique(texts, return_inverse=True)
    return EdgeColumn(entry["name"], "category", category_ids.astype(np.float32)[cells.codes], tuple(categories))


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
