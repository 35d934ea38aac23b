"""A file's text in blocks of whole lines, unpacked and decoded as it is read."""

import bz2
import gzip
import io
import logging
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from gasser.errors import GasserError
from gasser.reading import limits
from gasser.support.progress import progress

log = logging.getLogger(__name__)

_GARBLED = re.compile(rb"[\x80-\xff]{4}|\xc3[\x80-\xbf]")  # four accented letters in a row, or some UTF-8
_BLOCK = 1 << 24
_UNPACKERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BOMB_BYTES, _BOMB_RATIO = 1_000_000_000, 100  # no real table shrinks so much


def inner_suffix(path: Path) -> str:
    """.csv, of edges.csv.gz too."""
    return (path.with_suffix("") if path.suffix.lower() in (*_UNPACKERS, ".zip") else path).suffix.lower()


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    if path.suffix.lower() != ".zip":
        with _UNPACKERS.get(path.suffix.lower(), partial(open, mode="rb"))(path) as stream:
            yield stream
        return
    limits.check_archive(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise GasserError(f"{path} holds {len(names)} files: unpack it, and name one.")
        with archive.open(names[0]) as stream:
            yield stream


def measure(path: Path, *, document: bool = False) -> tuple[int, bytes]:
    """The number of lines, and the first block that is not plain ASCII. Refuses a file past the limits."""
    size, lines, sample = 0, 0, b"\n"
    with unpacked(path) as stream, progress(None, "bytes") as bar:
        while block := stream.read(_BLOCK):
            if sample.isascii() and not block.isascii():
                # It must not end within a character, of one byte or of two.
                while not block[-2:].isascii() and len(block) < _BLOCK + 1000 and (more := stream.read(2)):
                    block += more
                sample = block
            size, lines = size + len(block), lines + block.count(b"\n")
            limits.check_bytes(path, size, document=document)
            if size > max(_BOMB_BYTES, _BOMB_RATIO * path.stat().st_size):
                raise GasserError(f"{path} unpacks past the limit of {_BOMB_RATIO} times its size: unpack it yourself.")
            bar.update(len(block))
    return lines, sample


@dataclass(frozen=True)
class Text:
    name: str
    opened: Callable[[], Any]  # gives a stream of bytes
    encoding: str
    lines: int
    from_spreadsheet: bool = False
    separator: str | None = None  # where it is known

    @classmethod
    def of_file(cls, path: Path, encoding: str | None, *, document: bool = False) -> "Text":
        lines, sample = measure(path, document=document)
        used = encoding or UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"
        if not used.lower().replace("_", "-").startswith(("utf-8", "utf8")):
            log.info("%s is read as %s; dataset.encoding names another.", path, used.title())
        if not encoding and not used.startswith("utf") and _GARBLED.search(sample):
            raise GasserError(
                f"{path} is neither UTF-8 nor western text: save it as UTF-8, or name its encoding, as in "
                "dataset.encoding=cp1251."
            )
        return cls(str(path), partial(unpacked, path), used, lines, inner_suffix(path) in (".csv", ".tsv"))

    def blocks(self) -> Iterator[str]:
        """None ends within a quoted cell."""
        advice = f"{self.name} is not text in {self.encoding}: save it as UTF-8, or set dataset.encoding."
        with self.opened() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            try:
                while block := text.read(_BLOCK):
                    parts = [block.removeprefix("\ufeff"), text.readline(4 * _BLOCK)]
                    quotes = sum(part.count('"') for part in parts if '"' in part)
                    while quotes % 2 and len(parts) < 1000:
                        parts.append(text.readline(_BLOCK))
                        quotes += parts[-1].count('"')
                    if "\0" in (block := "".join(parts)):
                        raise GasserError(advice)
                    yield block
            except UnicodeError as error:
                raise GasserError(advice) from error
