"""Numbers as people write them: 1,234.5 and 1.234,5 and 12% and ($5)."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.reading.table import mask

# What programs write for a missing number or date. In a category or an id they are text like any other.
GAPS = (
    *(
        "",
        "NA",
        "N/A",
        "n/a",
        "NaN",
        "nan",
        "NaT",
        "<NA>",
        "null",
        "NULL",
        "None",
        "\\N",
        "?",
        "-",
        "--",
        ".",
        "–",
        "—",
    ),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
)

_SPACES = r" \x{a0}\x{202f}\x{2009}'’"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # of decimals, and of thousands


class Parsed(NamedTuple):
    values: np.ndarray  # float64, NaN where a cell is no number
    doubtful: str | None  # a cell such as 1,250, if nothing tells what its mark means


def plain_pattern(decimal: str) -> str:
    """A number that pyarrow parses."""
    return rf"^\s*[+-]?(\d+({_MARKS[decimal][0]}\d*)?|{_MARKS[decimal][0]}\d+)([eE][+-]?\d+)?\s*$"


def matches(cells: Any, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, pattern, ignore_case=True))


def decimal_mark(cells: pa.Array) -> str | None:
    """The mark that most of these cells show beyond doubt, as 0,5 and 1,234,567 do."""
    return _shown(_fits(_bare(cells.filter(matches(cells, "[.,]")))))


def parse_numbers(cells: pa.Array, decimal: str | None) -> Parsed:
    """A column's own evidence comes first. `decimal`, the file's mark, settles the rest."""
    bare = _bare(cells)
    fits = _fits(bare)
    either = np.flatnonzero(fits["point"] & fits["comma"] & matches(bare, "[.,]"))
    decimal = _shown(fits) or decimal
    doubtful = cells[either[0]].as_py() if decimal is None and len(either) else None
    digits = pc.replace_substring_regex(bare, f"[+{_SPACES}{_MARKS[decimal or 'point'][1]}]", "")
    digits = pc.if_else(pa.array(fits[decimal or "point"]), pc.replace_substring(digits, ",", "."), None)
    values = digits.cast("float64").to_numpy(zero_copy_only=False) / np.where(matches(cells, "%$"), 100, 1)
    values[matches(cells, "^true$")], values[matches(cells, "^false$")] = 1, 0
    return Parsed(values, doubtful)


def doubtful_mark(cell: str) -> str:
    return (
        f"the mark in {cell!r} could part decimals or thousands. Say which mark the file's decimals have: "
        "dataset.decimal=point or dataset.decimal=comma."
    )


def _bare(cells: pa.Array) -> pa.Array:
    """Without a currency or a percent sign, and with an accountant's minus as a plain one."""
    bare = pc.replace_substring_regex(cells, rf"[{_SPACES}]*(\p{{Sc}}|USD|EUR|GBP|CHF|%$)[{_SPACES}]*|^'", "")
    bare = pc.utf8_trim_whitespace(bare)
    return pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*\d)-$|^[−–](.*)$", r"-\1\2\3")


def _fits(bare: pa.Array) -> dict[str, np.ndarray]:
    fits = {}
    for name, (point, thousands) in _MARKS.items():
        whole = rf"\d+|[1-9]\d{{0,2}}([{_SPACES}{thousands}]\d{{3}})+"
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}" * (name == "point")  # lakhs and crores
        fits[name] = matches(bare, rf"^[+-]?(({whole})({point}\d*)?|{point}\d+)(e[+-]?\d+)?$")
    return fits


def _shown(fits: dict[str, np.ndarray]) -> str | None:
    points, commas = int((fits["point"] & ~fits["comma"]).sum()), int((fits["comma"] & ~fits["point"]).sum())
    return "comma" if commas > points else "point" if points else None
