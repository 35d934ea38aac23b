"""Numbers as people write them: 1,234.5 and 1.234,5 and 12% and ($5)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading.table import matches

# What programs write for a missing number or date. In a category or an id they are text like any other.
_GAP_WORDS = ("NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "None", "(blank)")
_NULLS = ("null", "NULL", "\\N", "(null)", "(NULL)", "<null>", "[NULL]")
_EXCELS_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?")
GAPS = ("", "?", "-", "--", ".", "–", "—", *_GAP_WORDS, *_NULLS, *_EXCELS_ERRORS)

_SPACES = r" \x{a0}\x{202f}\x{2009}'’"  # and apostrophes, which may all part thousands
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # of decimals, and of thousands
_CURRENCY = r"\p{Sc}|USD|EUR|GBP|CHF"
_SAMPLED_CELLS = 50_000
_PARSED_CELLS = 5000  # of the sampled ones that have a mark


class Parsed(NamedTuple):
    values: np.ndarray  # float64, NaN where a cell is no number
    doubtful: str | None  # a cell such as 1,250, if nothing tells what its mark means
    decimal: str  # the mark that they were read with


def table_decimal(columns: Sequence[pa.ChunkedArray], stated: str, commas_are_usual: bool = False) -> str | None:
    """A table's decimal mark: the one that most cells show beyond doubt, as 0,5 does. None if it cannot be told."""
    if stated != "auto":
        return stated
    texts = [column for column in columns if pa.types.is_string(column.type)]
    rows = max(5, _SAMPLED_CELLS // max(len(texts), 1))
    cells = pa.chunked_array([chunk for column in texts for chunk in column[:rows].chunks], pa.string())
    cells = cells.combine_chunks().filter(matches(cells, "[.,]"))
    sample = cells[:: 1 + len(cells) // _PARSED_CELLS]
    mark = _likelier_mark(_fits(_bare(sample)))
    if mark is not None or commas_are_usual or matches(cells, r"\d,\d{3}").any():
        return mark
    if matches(cells, r"\d\.\d{3}").any() and any(_points_like_thousands(column[:rows]) for column in texts):
        return None
    return "point"


def _points_like_thousands(column: pa.ChunkedArray) -> bool:
    """Whether 1.254 may mean 1254: three decimals are unusual for money, and beside whole numbers such as 850."""
    bare = _bare(column)
    pointed = matches(bare, r"^-?[1-9]\d{0,2}\.\d{3}$")
    if not pointed.any():
        return False
    has_currency = matches(column, _CURRENCY).any()
    has_small_whole_numbers = matches(bare, r"^-?[1-9]\d{0,2}$").any()
    return bool(has_currency or has_small_whole_numbers)


def with_one_mark(cells: list[Any], decimal: str | None) -> list[Any]:
    """In a column of both text and floats, writes the floats with the text's decimal mark, so that all parse alike."""
    fractions = [isinstance(cell, float) and not cell.is_integer() for cell in cells]
    if not any(fractions):
        return cells
    parsed = parse_numbers(pa.array([cell for cell in cells if isinstance(cell, str)], pa.string()), decimal)
    if parsed.doubtful:
        raise GasserError(f"In a column of both numbers and text, {doubtful_mark(parsed.doubtful)}")
    mark = "," if parsed.decimal == "comma" else "."
    return [str(cell).replace(".", mark) if fraction else cell for cell, fraction in zip(cells, fractions, strict=True)]


def plain_numbers(column: pa.ChunkedArray, decimal: str | None) -> np.ndarray | None:
    """Casts a column that has nothing but bare numbers and gaps, which is fast. None for any other."""
    if decimal != "point" and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    if decimal == "comma":
        column = pc.replace_substring(column, ",", ".")
    numbers = _cast(column)
    if numbers is not None:
        return numbers
    return _cast(pc.if_else(pc.is_in(column, pa.array(GAPS)), None, column))


def _cast(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        column[:100].cast("float64")  # most columns of text fail here, at once
        return column.cast("float64").to_numpy()
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str | None) -> Parsed:
    """Parses the cells with the decimal mark that they show, or else with the file's, `decimal`."""
    bare = _bare(cells)
    fits = _fits(bare)
    either = np.flatnonzero(fits["point"] & fits["comma"] & matches(bare, "[.,]"))
    decimal = _likelier_mark(fits) or decimal
    doubtful = cells[either[0]].as_py() if decimal is None and len(either) else None
    decimal = decimal or "point"
    _, thousands = _MARKS[decimal]
    digits = pc.replace_substring_regex(bare, f"[+{_SPACES}{thousands}]", "")
    digits = pc.if_else(pa.array(fits[decimal]), pc.replace_substring(digits, ",", "."), None)
    values = digits.cast("float64").to_numpy(zero_copy_only=False) / np.where(matches(cells, "%$"), 100, 1)
    values[matches(cells, "^true$")] = 1
    values[matches(cells, "^false$")] = 0
    return Parsed(values, doubtful, decimal)


def doubtful_mark(cell: str) -> str:
    return (
        f"the mark in {cell!r} could part decimals or thousands. Say which mark the file's decimals have: "
        "dataset.decimal=point or dataset.decimal=comma."
    )


def _bare(cells: pa.Array) -> pa.Array:
    """The cells without a currency or a percent sign, and with an accountant's (5) or 5- as -5."""
    bare = pc.replace_substring_regex(cells, rf"[{_SPACES}]*({_CURRENCY}|%$)[{_SPACES}]*|^'", "")
    bare = pc.utf8_trim_whitespace(bare)
    return pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*\d)-$|^[−–](.*)$", r"-\1\2\3")


def _fits(bare: pa.Array) -> dict[str, np.ndarray]:
    """For each decimal mark, the cells that are numbers with it."""
    fits = {}
    for name, (point, thousands) in _MARKS.items():
        whole = rf"\d+|[1-9]\d{{0,2}}([{_SPACES}{thousands}]\d{{3}})+"
        if name == "point":
            whole += r"|[1-9]\d?(,\d\d)+,\d{3}"  # lakhs and crores
        fits[name] = matches(bare, rf"^[+-]?(({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?$")
    return fits


def _likelier_mark(fits: dict[str, np.ndarray]) -> str | None:
    """The mark that more cells need to be numbers. None if no cell needs either."""
    points = np.count_nonzero(fits["point"] & ~fits["comma"])
    commas = np.count_nonzero(fits["comma"] & ~fits["point"])
    if commas > points:
        return "comma"
    return "point" if points else None
