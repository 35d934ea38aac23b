"""From a file, packed or not, to its lines of text."""

import codecs
import logging
import re
import zipfile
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
from gasser.reading.table import mask, matches

log = logging.getLogger(__name__)

_PACKED = (".gz", ".bz2", ".xz", ".zip")
_BLOCK = 1 << 24
# Windows-1252 decodes nearly any bytes. Another alphabet then shows as words of accents alone, and UTF-8 as "Ã©".
_GARBLED = re.compile(r"\b[À-ÿ]{2,}\b|[^\x00-\x7f]{4}|Ã[\xa0-\xbf]")


def inner_suffix(path: Path) -> str:
    """.csv, of edges.csv.gz too."""
    inner = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    return inner.suffix.lower()


def unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return fsspec.filesystem("file").open(str(path), compression="infer")
    limits.check_archive(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise GasserError(f"{path} holds {len(names)} files: unpack it, and name one.")
        return archive.open(names[0])


def read_bytes(path: Path, *, document: bool = False) -> bytes:
    """In blocks, so that a file that unpacks past a limit is refused before it fills the memory."""
    blocks, size = [], 0
    with unpacked(path) as stream:
        while block := stream.read(_BLOCK):
            size += len(block)
            limits.check_bytes(path, size, document=document)
            limits.check_packing(path, size)
            blocks.append(block)
    return b"".join(blocks)


def read_string(path: Path, encoding: str | None, *, document: bool = False) -> str:
    content = read_bytes(path, document=document)
    if not content:
        raise GasserError(f"{path} is empty: give it some rows.")
    decoded = UnicodeDammit(content, user_encodings=[encoding] if encoding else ["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup or "", codecs.lookup(decoded.original_encoding or "ascii").name
    if not used.startswith("utf-8"):
        log.info("%s is read as %s; dataset.encoding names another.", path, used)
    expected = codecs.lookup(encoding or "windows-1252").name
    garbled = not used.startswith("utf") and (used != expected or (not encoding and _GARBLED.search(text)))
    if garbled or decoded.contains_replacement_characters or "\0" in text:
        raise GasserError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}: save it as UTF-8, or name its "
            "encoding, as in dataset.encoding=cp1251."
        )
    return text


@dataclass(frozen=True)
class Text:
    """The lines that are not blank."""

    name: str
    lines: pa.Array
    numbers: np.ndarray  # each line's place in the file, from 1

    @classmethod
    def of(cls, name: str, content: str) -> "Text":
        content = content.replace("\r\n", "\n").replace("\r", "\n")
        lines = pc.split_pattern(pa.array([content], pa.large_string()), "\n").flatten()
        filled = mask(pc.and_not(pc.not_equal(lines, ""), pc.utf8_is_space(lines)))
        return cls(name, lines, np.arange(1, len(lines) + 1, dtype=np.int32)).where(filled)

    def where(self, kept: np.ndarray) -> "Text":
        if kept.all():
            return self
        return replace(self, lines=self.lines.filter(kept), numbers=self.numbers[kept])

    def after(self, count: int) -> "Text":
        return replace(self, lines=self.lines[count:], numbers=self.numbers[count:])

    def comments(self, any_mark: bool) -> np.ndarray:
        """Without `any_mark`, a space must follow the # or %."""
        return matches(self.lines, r"^[ \t]*[#%]" if any_mark else r"^[#%] ")
