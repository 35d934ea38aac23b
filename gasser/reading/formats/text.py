"""Decompresses and decodes a file, and splits it into lines."""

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

_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_BLOCK_BYTES = 1 << 24
# Windows-1252 decodes nearly any bytes, so a wrong guess is detected from the result.
_GARBLED = re.compile(
    r"""\b[À-ÿ]{2,}\b  # a word of only accented letters, which comes from a non-Latin alphabet
    | [^\x00-\x7f]{4}  # four non-ASCII characters in a row, likewise
    | [ÂÃÄÅ][^\x00-\x7fÀ-ÿ]  # an accented letter in UTF-8, such as Ã©
    | â€  # a dash or a curly quote in UTF-8
    | ï»¿  # UTF-8's byte-order mark
    """,
    re.VERBOSE,
)


def inner_suffix(path: Path) -> str:
    """The suffix, ignoring compression: .csv for both edges.csv and edges.csv.gz."""
    inner = path.with_suffix("") if path.suffix.lower() in _COMPRESSED_SUFFIXES else path
    return inner.suffix.lower()


def open_decompressed(path: Path) -> IO[bytes]:
    return fsspec.filesystem("file").open(str(path), compression="infer")


def read_bytes(path: Path, *, document: bool = False) -> bytes:
    """Decompresses the file in blocks, so that an oversized one is refused before it fills the memory.

    `document` selects the lower size limit of formats that are parsed as a whole, such as XML and JSON.
    """
    blocks: list[bytes] = []
    with open_decompressed(path) as stream:
        for block in iter(lambda: stream.read(_BLOCK_BYTES), b""):
            blocks.append(block)
            limits.check_unpacking(path, sum(map(len, blocks)), document=document)
    if not blocks:
        raise GasserError(f"{path} is empty: give it some rows.")
    return b"".join(blocks)


def read_string(path: Path, encoding: str | None, *, document: bool = False) -> str:
    """Decodes the file as `encoding`, or else as UTF-8, UTF-16 or Windows-1252. Raises if the text is garbled."""
    encodings = [encoding] if encoding else ["utf-8", "windows-1252"]  # UTF-16 is found by its byte-order mark
    decoded = UnicodeDammit(read_bytes(path, document=document), user_encodings=encodings)
    text = decoded.unicode_markup or ""
    detected = codecs.lookup(decoded.original_encoding or "ascii").name
    if not detected.startswith("utf-8"):
        log.info("%s is read as %s; dataset.encoding names another.", path, detected)
    has_zero_bytes = "\0" in text
    if _is_garbled(text, detected, encoding) or decoded.contains_replacement_characters or has_zero_bytes:
        example = "cp1251"
        if has_zero_bytes:  # In UTF-16, an ASCII character has a zero byte before it (big-endian) or after it.
            is_big_endian = text[::2].count("\0") > text[1::2].count("\0")
            example = "utf-16-be" if is_big_endian else "utf-16-le"
        raise GasserError(
            f"{path} is not text in {encoding or 'UTF-8, Windows-1252 or UTF-16 with a byte-order mark'}: save it as "
            f"UTF-8, or name its encoding, as in dataset.encoding={example}. Files to be joined need one encoding."
        )
    return text


def _is_garbled(text: str, detected: str, requested: str | None) -> bool:
    if detected.startswith("utf"):  # Text in another encoding is very unlikely to be valid UTF.
        return False
    if requested:
        return detected != codecs.lookup(requested).name
    is_windows_1252 = detected == "cp1252"
    return not is_windows_1252 or bool(_GARBLED.search(text))


@dataclass(frozen=True)
class Text:
    """A file's lines, without the blank ones."""

    name: str
    lines: pa.Array
    line_numbers: np.ndarray  # in the file, counted from 1

    @classmethod
    def of(cls, name: str, content: str) -> "Text":
        if "\r" in content:
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        content = content.replace("\n\ufeff", "\n")  # Concatenated files may each start with a byte-order mark.
        lines = pc.split_pattern(pa.array([content.removesuffix("\n")], pa.large_string()), "\n").flatten()
        line_numbers = np.arange(1, len(lines) + 1, dtype=np.int32)
        return cls(name, lines, line_numbers).where(~blank(lines))

    def where(self, mask: np.ndarray) -> "Text":
        if mask.all():
            return self
        return replace(self, lines=self.lines.filter(mask), line_numbers=self.line_numbers[mask])

    def without_first(self, count: int) -> "Text":
        return replace(self, lines=self.lines[count:], line_numbers=self.line_numbers[count:])

    def comment_mask(self, needs_space: bool) -> np.ndarray:
        """True for the lines that start with # or %. With `needs_space`, a space must follow that character."""
        return matches(self.lines, r"^[#%] " if needs_space else r"^[ \t]*[#%]")

    def error_at(self, index: int | np.integer, problem: str) -> GasserError:
        return GasserError(f"{self.name}, line {self.line_numbers[index]}: {problem}")
