"""One table in memory, which knows where each of its rows came from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.keys import Column

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@dataclass(frozen=True)
class Wanted:
    """What a caller looks for in a file."""

    required: Sequence[Column]
    textual: Sequence[Column | None]  # never read as numbers
    advice: str  # for a file without the required columns
    header: bool | None = None
    places: Sequence[int] = ()  # of the required columns, if the file may lack their names
    of_nodes: bool = False

    def check_size(self, rows: int, names: Sequence[str]) -> None:
        if self.of_nodes:
            limits.check_shape(rows, len(names) - len(self.text_places(names)))
        else:
            limits.check_shape(0, len(names), edges=rows)
        limits.check_cells(rows, len(names))

    def not_found(self, name: str, start: str) -> "NoSuchColumns":
        columns = "column" + "s" * (len(self.required) > 1) + " " + " and ".join(map(repr, self.required))
        if not start:
            return NoSuchColumns(f"{name} is empty: give it a header with the {columns}, and rows below.")
        return NoSuchColumns(f"{name} has no {columns}; it starts with {start[:80]!r}. {self.advice}")

    def text_places(self, names: Sequence[str]) -> set[int]:
        found = {folded(key) for key in self.textual if key is not None}
        places = {place for place, name in enumerate(names) if folded(name) in found}
        numbered = [key for key in self.textual if isinstance(key, int) and str(key) not in names]
        return places | {key % len(names) for key in numbered if names}


class NoSuchColumns(GasserError):
    pass


@dataclass(frozen=True)
class Table:
    """Columns go by the names that the file gives them, in its order."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: np.ndarray  # each row's place in the file
    unit: str = "line"
    has_header: bool = True
    from_spreadsheet: bool = False  # and so likely to have a header
    unnamed: frozenset[str] = frozenset()
    decimal: str | None = None  # the mark that the file's numbers use, if that is known

    @classmethod
    def of(cls, name: str, header: Sequence[str], columns: Sequence[Any], lines: np.ndarray, **rest: Any) -> "Table":
        names = [f"column {place}" if _UNNAMED.fullmatch(each) else each for place, each in enumerate(header)]
        last = {folded(each): place for place, each in enumerate(names)}
        if twice := [each for place, each in enumerate(names) if last[folded(each)] != place]:
            raise GasserError(f"{name} has two columns named {listed(twice)}: rename or remove one.")
        unnamed = frozenset(names) - set(header)
        table = cls(name, dict(zip(names, columns, strict=True)), lines, unnamed=unnamed, **rest)
        return table.without(table.empty_rows(names))

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(name): name for name in self.columns}

    def find(self, key: Column | None) -> str | None:
        """The column with that name in any letter case, or else at that position."""
        if key is not None and (name := self._spellings.get(folded(key))) is not None:
            return name
        return (
            list(self.columns)[key] if isinstance(key, int) and -len(self.columns) <= key < len(self.columns) else None
        )

    def asked(self, setting: str, key: Column | None, problems: list[str]) -> list[str]:
        """The column, or those that a list was spread over. One asked for by another name must be there."""
        if key is None:
            return []
        if (name := self.find(key)) is not None:
            return [name]
        start = f"{folded(key)}["
        spread = [name for lower, name in self._spellings.items() if lower.startswith(start)]
        if not spread and folded(key) != setting:
            known = listed(list(self.columns))
            problems.append(f"{self.name} has no column {key!r}: set dataset.{setting} to one of {known}.")
        return spread

    def at(self, row: Any, problem: str, count: int = 1) -> str:
        more = f" Rows like it: {count:,}." if count > 1 else ""
        return f"{self.name}, {self.unit} {self.lines[row]}: {problem}{more}"

    def cell(self, name: str, row: Any) -> str:
        return as_text(self.columns[name].slice(int(row), 1))[0].as_py()

    def empty_rows(self, names: Sequence[str]) -> np.ndarray:
        rows = np.flatnonzero(blank(self.columns[names[0]])) if names else np.arange(len(self))
        for name in names[1:]:
            if len(rows):
                rows = rows[blank(self.columns[name].take(rows))]
        return rows

    def without(self, rows: Any) -> "Table":
        if not len(rows):
            return self
        kept = np.ones(len(self), bool)
        kept[rows] = False
        count, mask = int(kept.sum()), pa.array(kept)
        at_the_end = kept[:count].all()  # a slice copies nothing
        columns = {name: each[:count] if at_the_end else each.filter(mask) for name, each in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[kept])


def folded(name: object) -> str:
    text = str(name).strip().casefold()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def listed(names: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def as_value(text: str) -> str:
    """As the command line takes it, within single quotes."""
    return text if re.fullmatch(r"[\w./:+-]+( [\w./:+-]+)*", text, re.ASCII) else f'"{text}"'


def mask(truths: Any) -> np.ndarray:
    return np.asarray(truths.fill_null(False).to_numpy(zero_copy_only=False), bool)


def blank(column: Any) -> np.ndarray:
    if not pa.types.is_string(column.type):
        return mask(pc.is_null(column, nan_is_null=True))
    return ~mask(pc.and_not(pc.not_equal(column, ""), pc.utf8_is_space(column)))


def as_text(column: Any) -> Any:
    """With no spaces around a cell, and "" for a gap."""
    if pa.types.is_floating(column.type):
        # Whole numbers, such as ids in a column with gaps, must not get an exponent.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(whole, column, 0).cast("int64", safe=False).cast("string")
        column = pc.if_else(whole, digits, pc.if_else(pc.is_nan(column), "", column.cast("string")))
    return pc.utf8_trim_whitespace(column.cast("string").fill_null(""))


def distinct(column: Any) -> tuple[pa.Array, np.ndarray]:
    """A column's different cells as text, and each row's place among them. Only the former are ever cleaned."""
    cells, codes = _encoded(column)
    if (texts := as_text(cells)).equals(cells):
        return cells, codes
    texts, merged = _encoded(texts)
    return texts, merged[codes]


def _encoded(column: Any) -> tuple[pa.Array, np.ndarray]:
    chunks = pc.dictionary_encode(column, null_encoding="encode")
    chunks = chunks.chunks if isinstance(chunks, pa.ChunkedArray) else [chunks]
    if not chunks:
        return pa.array([], pa.string()), np.zeros(0, np.int32)
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def raise_all(problems: Sequence[str], most: int = 20) -> None:
    """One error for all, so that a file need not be fixed one run at a time."""
    if len(problems := list(dict.fromkeys(problems))) > 1:
        shown = [*problems[:most], f"and {len(problems) - most:,} more."] if len(problems) > most else problems
        raise GasserError("\n- ".join([f"The data has {len(problems):,} problems:", *shown]))
    if problems:
        raise GasserError(problems[0])
