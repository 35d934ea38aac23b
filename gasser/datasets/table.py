"""Reads one table, from text or Parquet, as people save it."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from gasser.datasets import limits
from gasser.errors import GasserError

log = logging.getLogger(__name__)

_SEPARATORS = ("\t", ",", ";", "|", " ")
_HEADER_WITHIN = 100  # lines
_COMMENT = re.compile(r"^[ \t]*[#%].*$", re.MULTILINE)
_COMMA_NUMBER = r"[+-]?\d*,\d+([eE][+-]?\d+)?"
_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Table:
    """Columns go by their names in lower case. The index is each row's line in the file."""

    path: Path
    frame: pd.DataFrame
    names: dict[str, str]  # as the file spells them
    has_header: bool = True
    unit: str = "line"

    def error(self, row: object, problem: str) -> GasserError:
        return GasserError(f"{self.path}, {self.unit} {row}: {problem}")

    def text(self, column: str) -> pd.Series:
        return self.frame[column].fillna("").str.strip()

    def numbers(self, columns: list[str], mend: str) -> np.ndarray:
        """(rows, columns) in float32. Text or a gap is an error that ends in `mend`."""
        block = self.frame[columns]
        parsed = {column: _as_numbers(block[column]) for column in _non_numeric(block)}
        with np.errstate(over="ignore"):
            values = (block.assign(**parsed) if parsed else block).to_numpy(np.float32, copy=True, na_value=np.nan)
        if not (finite := np.isfinite(values)).all():
            row, place = np.unravel_index(finite.argmin(), finite.shape)
            cell, name = block.iat[row, place], self.names[columns[place]]
            empty = pd.api.types.is_scalar(cell) and (pd.isna(cell) or not str(cell).strip())
            found = "is empty" if empty else f"holds {str(cell)[:40]!r}, which is not a finite number"
            raise self.error(block.index[row], f"column {name!r} {found}. {mend.replace('NAME', name)}")
        return values


@dataclass(frozen=True)
class Reader:
    encoding: str | None = None
    decimal: str = "auto"

    def read(
        self, path: Path, required: Sequence[str], textual: Sequence[str], plain: Sequence[str] = ()
    ) -> Table | None:
        """The table whose header has the `required` names, or None. `textual` columns are never read as numbers.

        With `plain` the file has no header, and its columns get those names.
        """
        limits.check_file(path)
        if path.suffix.lower() in (".parquet", ".pq"):
            table = _parquet(path, textual)
            return table if set(required) <= set(table.names) else None
        text = self._decoded(path)
        if plain:
            text = _COMMENT.sub("", text)
        if (found := _plain_layout(text, plain) if plain else _header(text, required)) is None:
            return None
        layout = _Layout(path, text, *found, has_header=not plain)
        table = layout.parse(textual, "," if self.decimal == "comma" else ".")
        if self.decimal == "auto" and _has_decimal_commas(table, textual):
            table = layout.parse(textual, ",")
        return table

    def first_line(self, path: Path) -> str:
        if path.suffix.lower() in (".parquet", ".pq"):
            return ", ".join(pyarrow.parquet.read_schema(path).names)[:80]
        return self._decoded(path).lstrip().partition("\n")[0][:80]

    def _decoded(self, path: Path) -> str:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip"):
            raise GasserError(f"{path} is not a text table: save or unpack it as CSV.")
        try:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                content = file.read(limits.MAX_FILE_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise GasserError(f"{path} is not a whole gzip file ({error}): fetch or pack it again.") from error
        limits.check_bytes(path, len(content))
        encodings = [self.encoding] if self.encoding else ["utf_8", "utf_16", "cp1252"]
        matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=10)
        # Valid UTF-8 is UTF-8, however odd its words look to the library.
        match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
        if match is None or "\0" in (text := str(match)):
            raise GasserError(
                f"{path} is not text in {' or '.join(encodings)}: save it as UTF-8, or set dataset.encoding."
            )
        if match.encoding == "cp1252" and not content.isascii():
            log.info("%s is read as Windows-1252; dataset.encoding names another encoding.", path)
        return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass(frozen=True)
class _Layout:
    path: Path
    text: str
    skipped: int  # lines before the first row of data
    separator: str
    header: list[str]
    has_header: bool

    def parse(self, textual: Sequence[str], decimal: str) -> Table:
        keys = [name.casefold() for name in self.header]
        # One spare column shows a row that is too long, which pandas would otherwise shift into an index.
        places = range(len(keys) + 1)
        body = self.text.split("\n", self.skipped)[self.skipped :] or [""]
        try:
            frame = pd.read_csv(
                io.StringIO("\n" + body[0]),
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                names=places,
                dtype={place: str for place, key in enumerate(keys) if key in textual},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=self.separator != "\t",
                decimal=decimal,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise self._malformed(str(error)) from error
        frame.index += self.skipped
        frame = frame[~_without_data(frame)]
        if len(too_long := frame.index[frame[len(keys)].notna()]):
            raise self._too_long(too_long[0])
        return replace(_named(self.path, frame.iloc[:, :-1], self.header), has_header=self.has_header)

    def _too_long(self, line: int) -> GasserError:
        return GasserError(
            f"{self.path}, line {line}: more than the {len(self.header)} columns that the file starts with. "
            "Quote a value that holds the separator, or remove a title from a file that has no header."
        )

    def _malformed(self, cause: str) -> GasserError:
        if found := re.search(r"fields in line (\d+)", cause):
            return self._too_long(int(found[1]) + self.skipped - 1)
        row = re.search(r"starting at row (\d+)", cause)
        place = f", line {int(row[1]) + self.skipped}" if row else ""
        return GasserError(f"{self.path}{place}: a quotation mark is never closed. Close it, or double it.")


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _header(text: str, required: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The first line that has the required names as cells, which may be below a title."""
    lines = [line.rstrip("\n") for line in islice(io.StringIO(text), _HEADER_WITHIN)]
    # A title such as "Nodes by id" splits on spaces too, so spaces are tried last.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1:]):
        for number, line in enumerate(lines, 1):
            for separator in sorted(separators, key=line.count, reverse=True):
                cells = _cells(line, separator)
                if set(required) <= {cell.casefold() for cell in cells} and not line.startswith(("# ", "% ")):
                    return number, separator, cells
    return None


def _plain_layout(text: str, names: Sequence[str]) -> tuple[int, str, list[str]] | None:
    if (first := re.search(r"^.*[^\s,;|].*$", text, re.MULTILINE)) is None:
        return None
    separator = next((each for each in _SEPARATORS if each in first[0].strip()), " ")
    width = max(2, len(_cells(first[0], separator)))
    return 0, separator, [*names, *(f"column {place + 1}" for place in range(len(names), width))][:width]


def _without_data(frame: pd.DataFrame) -> pd.Series:
    """Empty rows, and comments: a lone first cell that starts with # or %."""
    sparse = frame[frame.iloc[:, 1:2].isna().all(axis=1) | frame.iloc[:, 0].isna()]
    blank = sparse.isna() | sparse.astype(str).apply(lambda column: column.str.strip() == "")
    comment = sparse.iloc[:, 0].astype(str).str.match(r"[#%] ")
    return (blank.iloc[:, 1:].all(axis=1) & (blank.iloc[:, 0] | comment)).reindex(frame.index, fill_value=False)


def _named(path: Path, frame: pd.DataFrame, header: list[str]) -> Table:
    names: dict[str, str] = {}
    kept = []
    for place, name in enumerate(header):
        if not name or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            if frame.iloc[:, place].notna().any():
                log.info("%s: column %d has no name, and is left out.", path, place + 1)
        elif name.casefold() in names:
            raise GasserError(f"{path} has two columns named {name!r}: rename or remove one.")
        else:
            names[name.casefold()] = name
            kept.append(place)
    return Table(path, frame.iloc[:, kept].set_axis(list(names), axis=1), names)


def _parquet(path: Path, textual: Sequence[str]) -> Table:
    try:
        stored = pyarrow.parquet.ParquetFile(path)
        limits.check_bytes(path, stored.metadata.num_rows * stored.metadata.num_columns)
        frame = stored.read().to_pandas(integer_object_nulls=True)
        frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame)
        header = [str(name).strip() for name in frame.columns]
        for name, spelt in zip(frame.columns, header, strict=True):
            if spelt.casefold() in textual:
                frame[name] = pyarrow.array(frame[name], from_pandas=True).cast("string").to_pandas()
    except pyarrow.ArrowException as error:
        raise GasserError(f"{path} cannot be read as Parquet ({error}): save it again.") from error
    frame.index += 1
    return replace(_named(path, frame.dropna(how="all"), header), unit="row")


def _non_numeric(frame: pd.DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]


def _as_numbers(column: pd.Series) -> pd.Series:
    words = column.astype(str).str.strip().str.lower()
    return pd.to_numeric(words.replace({"true": "1", "false": "0"}), errors="coerce")


def _has_decimal_commas(table: Table, textual: Sequence[str]) -> bool:
    columns = [table.frame[name].astype(str).str.strip() for name in _non_numeric(table.frame) if name not in textual]
    numbers = [column[column.str.fullmatch(_COMMA_NUMBER, na=False)] for column in columns]
    if not (numbers := [column for column in numbers if len(column)]):
        return False
    if all(column.str.fullmatch(_THOUSANDS).all() for column in numbers):
        raise table.error(
            numbers[0].index[0],
            f"the comma in {numbers[0].iloc[0]!r} could mark decimals or thousands. Set dataset.decimal=comma, "
            "or save the numbers without thousands separators.",
        )
    return True
