"""From a file, packed or not, to its lines of text."""

import codecs
import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.reading.table import blank, matches

log = logging.getLogger(__name__)

_PACKED = (".gz", ".bz2", ".xz", ".zip")
_BLOCK = 1 << 24
# Windows-1252 decodes nearly any bytes. Another alphabet then shows as words of accents alone, and UTF-8 as "Ã©".
_GARBLED = re.compile(r"\b[À-ÿ]{2,}\b|[^\x00-\x7f]{4}|[ÂÃÄÅ][^\x00-\x7fÀ-ÿ]|â€|ï»¿")


def inner_suffix(path: Path) -> str:
    """The suffix without that of the packing: .csv for both edges.csv and edges.csv.gz."""
    inner = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    return inner.suffix.lower()


def unpacked(path: Path) -> IO[bytes]:
    return fsspec.filesystem("file").open(str(path), compression="infer")


def read_bytes(path: Path, *, document: bool = False) -> bytes:
    """Unpacks the file in blocks, so that one that grows past a limit is refused before it fills the memory."""
    blocks: list[bytes] = []
    with unpacked(path) as stream:
        for block in iter(lambda: stream.read(_BLOCK), b""):
            blocks.append(block)
            limits.check_unpacking(path, sum(map(len, blocks)), document=document)
    if not blocks:
        raise GasserError(f"{path} is empty: give it some rows.")
    return b"".join(blocks)


def read_string(path: Path, encoding: str | None, *, document: bool = False) -> str:
    encodings = [encoding] if encoding else ["utf-8", "windows-1252"]
    decoded = UnicodeDammit(read_bytes(path, document=document), user_encodings=encodings)
    text = decoded.unicode_markup or ""
    used = codecs.lookup(decoded.original_encoding or "ascii").name
    if not used.startswith("utf-8"):
        log.info("%s is read as %s; dataset.encoding names another.", path, used)
    is_unexpected = used != codecs.lookup(encodings[-1]).name
    garbled = not used.startswith("utf") and (is_unexpected or (not encoding and _GARBLED.search(text)))
    if garbled or decoded.contains_replacement_characters or "\0" in text:
        example = "cp1251"
        if "\0" in text:  # UTF-16 has a zero byte beside each comma and digit
            example = "utf-16-be" if text[::2].count("\0") > text[1::2].count("\0") else "utf-16-le"
        raise GasserError(
            f"{path} is not text in {encoding or 'UTF-8, Windows-1252 or UTF-16 with a byte-order mark'}: save it as "
            f"UTF-8, or name its encoding, as in dataset.encoding={example}. Files to be joined need one encoding."
        )
    return text


@dataclass(frozen=True)
class Text:
    """A file's lines, without the blank ones."""

    name: str
    lines: pa.Array
    numbers: np.ndarray  # each line's place in the file, from 1

    @classmethod
    def of(cls, name: str, content: str) -> "Text":
        if "\r" in content:
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        content = content.replace("\n\ufeff", "\n")  # each of several joined files may have a byte-order mark
        lines = pc.split_pattern(pa.array([content.removesuffix("\n")], pa.large_string()), "\n").flatten()
        return cls(name, lines, np.arange(1, len(lines) + 1, dtype=np.int32)).where(~blank(lines))

    def where(self, kept: np.ndarray) -> "Text":
        return self if kept.all() else replace(self, lines=self.lines.filter(kept), numbers=self.numbers[kept])

    def after(self, count: int) -> "Text":
        return replace(self, lines=self.lines[count:], numbers=self.numbers[count:])

    def comments(self, any_mark: bool) -> np.ndarray:
        """Marks the lines that start with # or %. Without `any_mark`, a space must follow that."""
        return matches(self.lines, r"^[ \t]*[#%]" if any_mark else r"^[#%] ")

    def fault(self, place: int | np.integer, problem: str) -> GasserError:
        return GasserError(f"{self.name}, line {self.numbers[place]}: {problem}")
