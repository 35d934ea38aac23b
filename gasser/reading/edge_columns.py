"""An edge table's further columns: amounts, categories and times."""

import logging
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
from gasser.reading.columns.features import GAP_ADVICE
from gasser.reading.keys import Keys, as_values, folded, listed
from gasser.reading.labels import Labels
from gasser.reading.table import Table, matches

log = logging.getLogger(__name__)

LIKE_A_TIME = re.compile(r"(edge_)?(t|ts|time|date|datetime|step|day|week|month|year)|.*timestamp.*|.*_(at|date)")
_YEAR_LAST = r"^((\d\d?\.|[0-3]?\d[0-3]\d)(19|20)\d\d)?$"  # 01.2024, 31012024, or a gap
_LIKE_A_CODE = re.compile(r"(.*[_ ])?(id|type|code)")


def table_of_attributes(name: str, attributes: Mapping[str, np.ndarray]) -> Table | None:
    """Makes a table of arrays that have a row for each edge. A vector gets a column for each entry."""
    columns = {}
    for key, values in attributes.items():
        vectors = values.reshape(len(values), -1).T
        for place, column in enumerate(vectors):
            columns[f"{key}[{place}]" if len(vectors) > 1 else key] = pa.chunked_array([column])
    return Table(name, columns, np.arange(len(column)), unit="edge") if columns else None


def read_edge_columns(
    table: Table | None, names: Sequence[str], ends: np.ndarray, labels: Labels, keys: Keys, trained: Schema | None
) -> EdgeColumns:
    """Reads the columns `names`, which hold neither an end nor the weight. `ends` are the nodes of the table's rows.

    Of a later file, it reads the columns that the `trained` model's graph had.
    """
    if trained is not None:
        return _columns_like(table, trained, keys)
    time = None if table is None else table.find(keys.time)
    if time is None and keys.time is not None:
        choice = f"one of {listed(names)}" if names else "null"
        raise GasserError(f"The edges have no column {keys.time!r}: set dataset.time to {choice}.")
    if table is None:
        return EdgeColumns()
    ignored = table.named(*keys.ignore)
    names = [name for name in names if name not in ignored and keys.edge_features]
    table = serials.with_dates(table, names, keys)
    read: dict[str, EdgeColumn] = {}
    schema = []
    for name in dict.fromkeys([*names, *table.named(keys.time)]):  # the time may be no feature
        ignore = f"dataset.ignore=[{as_values(*keys.ignore, name)}]"
        table.check_computed(name, "dataset.time=null" if name == time else ignore)
        cells = Cells(table, name, keys.missing)
        learned = _learn(cells, keys, is_time=name == time)
        if learned is not None:
            read[name] = _encoded(cells, learned, keys, f"Or set '{ignore}'.")
            schema.append(learned)
    columns = tuple(read[name] for name in names if name in read)
    leaks.check_edges(table, [column.name for column in columns], ends, labels, keys)
    _log_columns(table, columns, names, keys)
    schema = [learned for learned in schema if learned["name"] in names]
    return EdgeColumns(columns, schema, None if time is None else read[time].values)


def _columns_like(table: Table | None, schema: Schema, keys: Keys) -> EdgeColumns:
    trained = schema.get("edge_columns", [])
    absent = [learned["name"] for learned in trained if table is None or table.find(learned["name"]) is None]
    if absent:
        raise GasserError(f"The edges lack columns that the model was trained on: {listed(absent, 100)}. Add them.")
    if table is None:
        return EdgeColumns()
    table = serials.as_trained(table, trained, keys)
    columns = []
    for learned in trained:
        cells = Cells(table, table.matching(learned["name"])[0], keys.missing, usual_size=learned.get("size"))
        table.check_computed(cells.name)
        columns.append(_encoded(cells, learned, keys))
    return EdgeColumns(tuple(columns))


def _learn(cells: Cells, keys: Keys, is_time: bool) -> kinds.Learned | None:
    """The column's entry in the schema. None for one that is left out."""
    table, name = cells.table, cells.name
    is_kept = name in table.named(*keys.keep)
    is_code = name in table.named(*keys.categories) or (_LIKE_A_CODE.fullmatch(folded(name)) and not is_kept)
    if is_code and not is_time:
        return _learn_category(cells)
    if dates.iso_days(cells.column) is not None:
        return {"name": name, "kind": "date", "day_first": None}
    measure = kinds.learn_measure(cells, keep_constant=is_kept or is_time, day_first=keys.day_first, labels=Labels())
    if is_time and (measure is None or measure["kind"] not in ("number", "date")):
        raise GasserError(f"{cells.where} holds neither dates nor numbers: fix it, or name another in dataset.time.")
    if is_time and matches(cells.texts, _YEAR_LAST).all():
        raise GasserError(
            f"{cells.where} seems to hold dates with the year last, and as numbers they are out of order: write them "
            "as in 2024-01-31, or name another column in dataset.time."
        )
    if measure is None:
        return _learn_category(cells)
    learned = {"name": name} | {key: measure[key] for key in ("kind", "day_first", "size") if key in measure}
    if measure["kind"] == "number" and (is_time or LIKE_A_TIME.fullmatch(folded(name))):
        return learned | {"kind": "time"}
    if measure["kind"] == "left out" or (not is_kept and leaks.numbers_rows(table, name)):
        return None
    return learned


def _learn_category(cells: Cells) -> kinds.Learned | None:
    """None for a column in which all the rows are alike, or no value is common."""
    commonest = np.bincount(cells.codes).max()
    return {"name": cells.name, "kind": "category"} if LEAST_ROWS <= commonest < len(cells.codes) else None


def _encoded(cells: Cells, learned: kinds.Learned, keys: Keys, other_fix: str = "") -> EdgeColumn:
    name, kind = learned["name"], learned["kind"]
    fix = f"{GAP_ADVICE} {other_fix}".strip()
    if kind == "category":
        return _category(cells, name)
    if kind == "date":
        return EdgeColumn(name, kind, _days(cells, learned, keys, fix))
    if kind == "time":
        return EdgeColumn(name, kind, cells.checked_numbers(fix).astype(np.float64))
    return EdgeColumn(name, "number", kinds.measured(cells, kind, fix).astype(np.float32))


def _days(cells: Cells, learned: kinds.Learned, keys: Keys, fix: str) -> np.ndarray:
    days = dates.iso_days(cells.column)
    if days is None:
        day_first = dates.is_day_first(cells, keys.day_first, learned["day_first"])
        days = dates.in_century(cells.texts, dates.parse_days(cells.texts, day_first))[cells.codes]
        cells.check(days, "a date", fix)
    return days


def _category(cells: Cells, name: str) -> EdgeColumn:
    categories, places = np.unique(kinds.folded_texts(cells), return_inverse=True)
    return EdgeColumn(name, "category", places.astype(np.float32)[cells.codes], tuple(categories))


def _log_columns(table: Table, columns: Sequence[EdgeColumn], names: Sequence[str], keys: Keys) -> None:
    for kind in ("number", "category", "date", "time"):
        alike = [column.name for column in columns if column.kind == kind]
        if alike:
            log.info("%s: summed up at each node, as a %s: %s.", table.name, kind, listed(alike))
    used = {column.name for column in columns}
    unused = [name for name in names if name not in used]
    if unused:
        log.info("%s: left out %s, in which all rows are alike or all differ.", table.name, listed(unused))
    dated = [column.name for column in columns if column.kind in ("date", "time")]
    if dated and keys.time is None:
        log.info("With 'dataset.time=%s', task=links holds out the latest edges.", as_values(dated[0]))
