"""Parses formatted numbers, such as 1,234.5 and 1.234,5 and 12% and ($5).

A decimal separator is named "point" or "comma", and is None where it is unknown. `matches` ignores letter case.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.table import matches

# Spellings of a missing value. Among categories or ids they may be real, as NA is for North America.
_NA_WORDS = ("NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "None")
_PIVOT_TABLE_BLANKS = ("(blank)", "(Leer)", "(vide)", "(en blanco)", "(vazio)", "(vuoto)", "(leeg)")
_NULLS = ("null", "NULL", "\\N", "(null)", "(NULL)", "<null>", "[NULL]")
_EXCEL_ERRORS = (
    "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    # Excel writes them to a CSV file in its user's language.
    "#NV", "#N/D", "#N/D!", "#N/B", "#I/T", "#SAKNAS!", "#Н/Д", "#¡DIV/0!", "#DEEL/0!",
    "#WERT!", "#VALEUR!", "#VALOR!", "#¡VALOR!", "#VALORE!", "#WAARDE!", "#BEZUG!", "#¡REF!", "#RIF!", "#VERW!",
    "#NOM?", "#NOME?", "#¿NOMBRE?", "#NAAM?", "#ZAHL!", "#NOMBRE!", "#¡NUM!", "#NÚM!", "#GETAL!",
)  # fmt: skip
EXPORTED_MISSING_WORDS = ("", *_NA_WORDS, *_PIVOT_TABLE_BLANKS, *_NULLS, *_EXCEL_ERRORS)  # as programs write them
MISSING_VALUE_WORDS = (*EXPORTED_MISSING_WORDS, "?", "-", "--", ".", "–", "—")
BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "on", "ja", "wahr", "oui", "vrai", "1", "1.0"), 1.0)
BOOLEANS |= dict.fromkeys(("false", "no", "n", "f", "off", "nein", "falsch", "non", "faux", "0", "0.0"), 0.0)

_GROUPING_MARKS = r" \x{a0}\x{202f}\x{2009}'’"  # spaces and apostrophes, which may separate thousands
_SEPARATORS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the patterns for (decimal, thousands)
_CURRENCY = r"\p{Sc}|USD|EUR|GBP|CHF"
_INDIAN_GROUPING = r"[1-9]\d?(,\d\d)+,\d{3}"  # 12,34,567
_EXPONENT = r"e[+-]?\d+"
_IP_ADDRESS = r"^((1?\d?\d|2[0-4]\d|25[0-5])(\.|$)){4}$"
_SAMPLED_CELLS = 50_000
_MIN_SAMPLED_ROWS = 5
_PARSED_CELLS = 5000  # of the sampled cells that contain a point or a comma


class ParsedNumbers(NamedTuple):
    values: np.ndarray  # float64, NaN where a cell is not a number
    ambiguous_cell: str | None  # a cell such as 1,250, if the decimal separator could not be inferred
    decimal: str  # the decimal separator that was used


def table_decimal(columns: Sequence[pa.ChunkedArray], stated: str, decimal_comma_is_likely: bool = False) -> str | None:
    """Returns the `stated` decimal separator, or for "auto" infers it from unambiguous cells such as 0,5.

    Without such cells, the default is "point". The result is None (unknown) instead if a cell such as 1,250 may be
    grouping thousands, or if `decimal_comma_is_likely`, as it is in a file whose cells are separated by semicolons.
    """
    if stated != "auto":
        return stated
    samples = _sample_text_columns(columns)
    cells = pa.chunked_array([chunk for column in samples for chunk in column.chunks], pa.string()).combine_chunks()
    cells = cells.filter(matches(cells, "[.,]"))
    step = 1 + len(cells) // _PARSED_CELLS
    is_valid = _valid_by_separator(_strip_symbols(cells[::step]))
    separator = _likelier_separator(is_valid)
    if separator is not None:
        return separator
    commas_may_separate_thousands = matches(cells, r"\d,\d{3}").any()
    if decimal_comma_is_likely or commas_may_separate_thousands:
        return None
    has_three_decimals = matches(cells, r"\d\.\d{3}").any()
    if has_three_decimals and any(_points_may_separate_thousands(column) for column in samples):
        return None
    return "point"


def _sample_text_columns(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    text_columns = [column for column in columns if pa.types.is_string(column.type)]
    num_rows = max(_MIN_SAMPLED_ROWS, _SAMPLED_CELLS // max(len(text_columns), 1))
    return [column[:num_rows] for column in text_columns]


def _points_may_separate_thousands(column: pa.ChunkedArray) -> bool:
    """Whether 1.254 may mean 1254, because the column also holds a currency or small integers such as 850."""
    stripped = _strip_symbols(column)
    has_three_decimals = matches(stripped, r"^-?[1-9]\d{0,2}\.\d{3}$")
    if not has_three_decimals.any():
        return False
    has_currency = matches(column, _CURRENCY).any()
    has_small_integers = matches(stripped, r"^-?[1-9]\d{0,2}$").any()
    return bool(has_currency or has_small_integers)


def unify_decimal_separator(cells: list[Any], decimal: str | None) -> list[Any]:
    """In a column that mixes text and floats, rewrites the floats as text with the same decimal separator."""
    if not any(map(_is_fractional, cells)):
        return cells
    texts = pa.array([cell for cell in cells if isinstance(cell, str)], pa.string())
    parsed = parse_numbers(texts, decimal)
    if parsed.ambiguous_cell:
        raise GasserError(f"In a column of both numbers and text, {ambiguous_separator_message(parsed.ambiguous_cell)}")
    separator = "," if parsed.decimal == "comma" else "."
    return [str(cell).replace(".", separator) if _is_fractional(cell) else cell for cell in cells]


def _is_fractional(cell: Any) -> bool:
    return isinstance(cell, float) and not cell.is_integer()


def plain_numbers(column: pa.ChunkedArray, decimal: str | None) -> np.ndarray | None:
    """The fast path: casts a column of only unformatted numbers and missing values. Returns None for any other."""
    if decimal != "point" and pc.any(pc.match_substring(column, ".")).as_py():
        return None  # The point may separate thousands, and a cast would misread it.
    if decimal == "comma":
        column = pc.replace_substring(column, ",", ".")
    numbers = _try_cast(column)
    if numbers is not None:
        return numbers
    is_missing = pc.is_in(column, pa.array(MISSING_VALUE_WORDS))
    return _try_cast(pc.if_else(is_missing, None, column))


def _try_cast(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        column[:100].cast("float64")  # fails quickly for most text columns
        return column.cast("float64").to_numpy()
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, file_decimal: str | None) -> ParsedNumbers:
    """Parses the cells with the decimal separator that they imply, or else with the file's.

    12% becomes 0.12, and true and false become 1 and 0.
    """
    stripped = _strip_symbols(cells)
    is_valid = _valid_by_separator(stripped)
    ambiguous_rows = np.flatnonzero(is_valid["point"] & is_valid["comma"] & matches(stripped, "[.,]"))
    known_decimal = _likelier_separator(is_valid) or file_decimal
    ambiguous_cell = cells[ambiguous_rows[0]].as_py() if known_decimal is None and len(ambiguous_rows) else None
    decimal = known_decimal or "point"
    _, thousands_pattern = _SEPARATORS[decimal]
    plus_or_thousands_separator = f"[+{_GROUPING_MARKS}{thousands_pattern}]"
    ungrouped = pc.replace_substring_regex(stripped, plus_or_thousands_separator, "")
    with_decimal_point = pc.replace_substring(ungrouped, ",", ".")
    valid_or_null = pc.if_else(pa.array(is_valid[decimal]), with_decimal_point, None)
    values = valid_or_null.cast("float64").to_numpy(zero_copy_only=False)
    values = values / np.where(matches(cells, "%$"), 100, 1)
    values[matches(cells, "^true$")] = 1
    values[matches(cells, "^false$")] = 0
    return ParsedNumbers(values, ambiguous_cell, decimal)


def ambiguous_separator_message(cell: str) -> str:
    advice = "Set the file's decimal separator: dataset.decimal=point or dataset.decimal=comma."
    return f"the separator in {cell!r} could be for decimals or thousands. {advice}"


def _strip_symbols(cells: pa.Array) -> pa.Array:
    """Removes currency and percent signs, and the apostrophe with which Excel marks text. Unifies minus signs."""
    currency_or_percent = f"[{_GROUPING_MARKS}]*({_CURRENCY}|%$)[{_GROUPING_MARKS}]*"
    excel_text_mark = "^'"
    stripped = pc.replace_substring_regex(cells, f"{currency_or_percent}|{excel_text_mark}", "")
    stripped = pc.utf8_trim_whitespace(stripped)
    in_parentheses = r"^\((.*)\)$"  # (5), as in accounting
    trailing_minus = r"^(.*\d)-$"  # 5-
    unicode_minus = r"^[−–](.*)$"
    # Only the group of the alternative that matches is non-empty.
    return pc.replace_substring_regex(stripped, f"{in_parentheses}|{trailing_minus}|{unicode_minus}", r"-\1\2\3")


def _valid_by_separator(stripped: pa.Array) -> dict[str, np.ndarray]:
    """Maps "point" and "comma" to a mask of the cells that are valid numbers with that decimal separator."""
    is_valid = {}
    for decimal, (decimal_pattern, thousands_pattern) in _SEPARATORS.items():
        thousands_group = rf"[{_GROUPING_MARKS}{thousands_pattern}]\d\d\d"
        integer = rf"\d+|[1-9]\d?\d?({thousands_group})+"  # 1234 or 1,234
        if decimal == "point":
            integer += f"|{_INDIAN_GROUPING}"
        mantissa = rf"({integer})({decimal_pattern}\d*)?|{decimal_pattern}\d+"  # 12, 12.5 or .5
        is_valid[decimal] = matches(stripped, f"^[+-]?({mantissa})({_EXPONENT})?$")
    # The IP address 192.168.145.180 also parses as a number with points between its thousands. If all the cells that
    # are valid only with a decimal comma look like IP addresses, they are treated as text.
    is_comma_only = is_valid["comma"] & ~is_valid["point"]
    if matches(stripped.filter(is_comma_only), _IP_ADDRESS).all():
        is_valid["comma"] &= ~is_comma_only
    return is_valid


def _likelier_separator(is_valid: dict[str, np.ndarray]) -> str | None:
    """Returns the separator with which more cells are valid numbers. None if no cell depends on the choice."""
    num_point_only = np.count_nonzero(is_valid["point"] & ~is_valid["comma"])
    num_comma_only = np.count_nonzero(is_valid["comma"] & ~is_valid["point"])
    if num_comma_only > num_point_only:
        return "comma"
    return "point" if num_point_only else None
