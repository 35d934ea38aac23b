"""Infers a column's kind (number, boolean, date, category or text), and encodes the column as features.

`learn` returns the column's schema entry, a JSON-compatible dict that holds all the state that `encode` needs.
For speed, only a column's distinct cells are parsed. Indexing the result with `cells.codes` gives one value per row.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.columns import dates, times, unparsable, words
from gasser.reading.columns.cells import Cells
from gasser.reading.keys import as_values
from gasser.reading.labels import Labels
from gasser.reading.table import matches

SchemaEntry = dict[str, Any]

_FEW_DISTINCT = 30  # a column with at most this many distinct cells may be categories, however few rows it has
_MAX_PLACEHOLDERS = 3  # distinct words, such as "unknown", that may stand for a missing number or date
_MIN_MATCHES_PER_MISMATCH = 9  # that is, 90% of the rows
_MIN_WORDS = 4  # per cell on average, for a column to be text
_MIN_WORDS_IF_MANY_VALUES = 1.5  # the same, for a column with too many distinct cells to be categories
_MIN_VECTOR_LENGTH = 5  # a cell with fewer numbers may be a telephone number or a card's
_LARGE_MEAN = 1000
_MIN_RELATIVE_STD = 1e-4
# A column of numbers is refused if this share of its rows have a unit, such as the K in $1.5K.
# A column of house numbers, with an occasional 12a, stays below this share.
_MIN_SHARE_WITH_UNIT = 1 / 3


def learn(cells: Cells, is_category: bool, keep_as_is: bool, day_first: bool | None, labels: Labels) -> SchemaEntry:
    """Returns the column's schema entry. A column that gives no features gets the kind "left out" and a reason.

    Args:
        cells: The column.
        is_category: Whether the user declared the column categorical.
        keep_as_is: Do not centre a numeric column, keep it even if it is constant, and take 9999-12-31 for a real date.
        day_first: Whether 01/02/2024 is in February, if the user has said.
        labels: Used only to record whether a date column correlates with the labels.
    """
    if is_category and not cells.is_missing.all():
        return _category_entry(cells)
    entry = learn_numeric(cells, keep_as_is, day_first, labels)
    if entry is not None:
        return entry
    check_no_clock_times(cells)
    entry = _learn_text_or_category(cells)
    if entry["kind"] == "category":
        cells.check_no_ditto_marks()
    return entry


def check_no_clock_times(cells: Cells) -> None:
    problem = "looks like times or durations. Give each cell a number, or a date such as 2024-01-31 14:00+01:00"
    _raise_if_mostly(cells, _rows_matching(cells, unparsable.CLOCK_TIMES), problem)


def learn_numeric(cells: Cells, keep_as_is: bool, day_first: bool | None, labels: Labels) -> SchemaEntry | None:
    """Returns the schema entry of an empty, number, boolean or date column, or None for text and categories."""
    if cells.is_missing.all():
        return _left_out("it is empty")
    has_only_plain_numbers = cells.cast_numbers is not None
    if has_only_plain_numbers:
        kind = "boolean" if pa.types.is_boolean(cells.column.type) else "number"
        return _numeric_entry(kind, cells.numbers, keep_as_is)
    has_few_values = len(cells.distinct_texts) <= _FEW_DISTINCT
    if has_few_values and not np.isnan(cells.booleans[~cells.is_missing]).any():
        return _numeric_entry("boolean", cells.booleans, keep_as_is)
    if _enough_rows_match(cells, ~np.isnan(cells.numbers)):
        return _numeric_entry("number", cells.numbers, keep_as_is)
    date_entry = _date_entry(cells, keep_as_is, day_first, labels)
    if date_entry is not None:
        return date_entry
    _check_no_unparsable_quantities(cells)
    return None


def _date_entry(cells: Cells, keep_as_is: bool, day_first: bool | None, labels: Labels) -> SchemaEntry | None:
    """Returns None if the column does not hold dates."""
    texts = cells.distinct_texts
    if not _enough_rows_match(cells, dates.looks_like_date(texts)[cells.codes]):
        return None
    if dates.are_seasons_or_terms(texts.take(np.unique(cells.codes[~cells.is_missing]))):
        return None
    day_first = dates.infer_day_first(cells, day_first)
    distinct_days = dates.resolve_century(texts, dates.parse_days(texts, day_first))
    days = distinct_days[cells.codes]
    if not _enough_rows_match(cells, ~np.isnan(days)):
        return None
    if not keep_as_is:
        dates.check_no_placeholders(cells, days)
    entry = _numeric_entry("date", days)
    entry["day_first"] = day_first
    return entry | times.learn(days, labels)


def _check_no_unparsable_quantities(cells: Cells) -> None:
    problem = "holds formulas as text. Open the file in a spreadsheet and save their values"
    _raise_if_mostly(cells, _rows_matching(cells, unparsable.FORMULAS), problem)

    problem = "has quotation marks inside its cells, around numbers or dates. Remove them"
    _raise_if_mostly(cells, _rows_matching(cells, unparsable.QUOTED_VALUES), problem)

    problem = "looks like dates, in a form that is not read. Write them as in 2024-01-31"
    _raise_if_mostly(cells, _rows_matching(cells, unparsable.DATES), problem)
    has_month_name = _rows_matching(cells, unparsable.DATES_WITH_MONTH_NAME)
    if _num_distinct_words(cells, has_month_name) > 1:  # "Market 1" to "Market 45" are no dates in March
        _raise_if_mostly(cells, has_month_name, problem)

    problem = "holds vectors as text. Give each entry a column, or save the table as Parquet"
    _raise_if_mostly(cells, _rows_of_vectors(cells), problem)

    has_unit = _rows_matching(cells, unparsable.NUMBERS)
    if has_unit[~cells.is_missing].mean() >= _MIN_SHARE_WITH_UNIT:
        problem = "looks like numbers with a unit, or several in a cell. Give each cell one bare number"
        _raise_if_mostly(cells, has_unit | ~np.isnan(cells.numbers), problem)


def _rows_of_vectors(cells: Cells) -> np.ndarray:
    """True for each row that lists numbers, if all such lists have one length. Lists of tags vary, and are text."""
    is_list = matches(cells.distinct_texts, unparsable.NUMBER_LIST)
    is_list &= ~matches(cells.distinct_texts, unparsable.DIGIT_GROUPS)
    lists = cells.distinct_texts.filter(is_list)
    lengths = pc.count_substring_regex(lists, unparsable.LISTED_NUMBER).to_numpy()
    distinct_lengths = np.unique(lengths[lengths > 0])  # a missing value such as "-" has no number
    are_vectors = len(distinct_lengths) == 1 and distinct_lengths[0] >= _MIN_VECTOR_LENGTH
    return is_list[cells.codes] & are_vectors


def _num_distinct_words(cells: Cells, is_counted: np.ndarray) -> int:
    texts = cells.distinct_texts.take(np.unique(cells.codes[is_counted]))
    letters = pc.replace_substring_regex(texts, r"\PL", "")
    return len(letters.unique())


def _rows_matching(cells: Cells, patterns: tuple[str, ...]) -> np.ndarray:
    return matches(cells.distinct_texts, "|".join(patterns))[cells.codes]


def _raise_if_mostly(cells: Cells, is_unparsable: np.ndarray, problem: str) -> None:
    """Raises if most rows are unparsable, unless the column has so few values that they serve as categories."""
    if len(cells.distinct_texts) > _FEW_DISTINCT and _enough_rows_match(cells, is_unparsable):
        name = as_values(cells.name)
        raise GasserError(
            f"{cells.where} {problem}, or set 'dataset.categories=[{name}]' or 'dataset.ignore=[{name}]'."
        )


def _learn_text_or_category(cells: Cells) -> SchemaEntry:
    """Treats the column as text if its cells have enough words on average, and otherwise as categories."""
    num_distinct = len(cells.distinct_texts)
    is_mostly_unique = num_distinct > _FEW_DISTINCT and num_distinct > np.count_nonzero(~cells.is_missing) / 2
    mean_words = pc.count_substring_regex(cells.distinct_texts, r"[\pL\pN]+").to_numpy().mean()
    min_words = _MIN_WORDS_IF_MANY_VALUES if is_mostly_unique or num_distinct > words.MAX_CATEGORIES else _MIN_WORDS
    text_entry = words.learn_text(cells) if mean_words >= min_words else None
    if text_entry is not None:
        return text_entry
    return _left_out("nearly every row differs") if is_mostly_unique else _category_entry(cells)


def encode(cells: Cells, entry: SchemaEntry, advice: str) -> Any:
    """Returns (rows, width) features: one-hot for categories, TF-IDF for text (both sparse), and otherwise dense.

    Each row's features depend only on its own cell. `advice` is added to the error for an invalid cell.
    """
    if entry["kind"] == "category":
        return words.encode_categories(cells, entry)
    if entry["kind"] == "text":
        return words.encode_text(cells, entry)
    if entry["kind"] == "date":
        return times.encode(cells, entry, advice)
    values = numeric_values(cells, entry["kind"], advice)
    is_missing = np.isnan(values)
    values = np.where(is_missing, entry["mean"], values) - entry.get("offset", 0)
    had_missing_values = entry["gaps"]
    columns = [values, is_missing] if had_missing_values else [values]
    return np.array(columns, np.float32).T


def numeric_values(cells: Cells, kind: str, advice: str) -> np.ndarray:
    """Returns a number or boolean column as floats, with NaN for a missing value. Raises at an invalid cell."""
    if kind == "number":
        return cells.checked_numbers(advice)
    cells.check(cells.booleans, "yes or no", advice)
    return cells.booleans


def describe(entry: SchemaEntry) -> str:
    if entry["kind"] == "left out":
        return f"left out, as {entry['reason']}"
    if "values" in entry:
        rarer = f", not the {entry['rarer']:,} rarer ones" if entry.get("rarer") else ""
        return f"{entry['kind']} of {len(entry['values']):,} values{rarer}"
    imputation = ", whose missing values get the mean and an indicator" if entry["gaps"] else ""
    return f"{entry['kind']}s{imputation}"


def _left_out(reason: str) -> SchemaEntry:
    return {"kind": "left out", "reason": reason}


def _enough_rows_match(cells: Cells, is_match: np.ndarray) -> bool:
    """Whether the column is of some kind, such as dates. `is_match` is True for each row that parses as that kind.

    If so, the rows that do not parse are bad cells. If not, the column is of another kind, such as categories.
    """
    is_mismatch = ~is_match & ~cells.is_missing
    num_matches, num_mismatches = int(is_match.sum()), int(is_mismatch.sum())
    mismatches_are_placeholders = len(np.unique(cells.codes[is_mismatch])) <= _MAX_PLACEHOLDERS
    if not mismatches_are_placeholders:
        return num_matches >= _MIN_MATCHES_PER_MISMATCH * num_mismatches
    # Placeholders may even fill most of the column, provided that the matches are too varied to be categories.
    return num_matches >= num_mismatches or len(np.unique(cells.codes[is_match])) > _FEW_DISTINCT


def _numeric_entry(kind: str, values: np.ndarray, keep_as_is: bool = False) -> SchemaEntry:
    """Returns the schema entry of a number, boolean or date column.

    - "mean": replaces a missing value.
    - "gaps": whether any value is missing, which adds an indicator feature.
    - "size": the mean magnitude of the non-zero values.
    - "offset": is subtracted from every value.
    """
    observed = values[~np.isnan(values)]
    has_missing = len(observed) < len(values)
    if not has_missing and not keep_as_is and observed.min() == observed.max():
        return _left_out("every row is the same")
    mean = float(observed.sum(dtype=np.float64)) / max(len(observed), 1)
    entry = {"kind": kind, "mean": mean, "gaps": has_missing}
    if kind == "number":
        num_nonzero = max(int(np.count_nonzero(observed)), 1)
        entry["size"] = float(np.abs(observed).sum(dtype=np.float64)) / num_nonzero
        if not keep_as_is and _needs_centring(observed, mean):
            entry["offset"] = mean
    return entry


def _needs_centring(values: np.ndarray, mean: float) -> bool:
    """Whether the values vary so little around a large mean that float32 would round their differences away."""
    return abs(mean) > _LARGE_MEAN and 0 < values.std(dtype=np.float64) < _MIN_RELATIVE_STD * abs(mean)


def _category_entry(cells: Cells) -> SchemaEntry:
    entry = words.learn_categories(cells)
    return _left_out("every row is the same") if len(entry["values"]) == 1 else entry
