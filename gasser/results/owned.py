"""Writes into a folder that may hold the user's own files, and replaces only what the same command wrote."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gasser.errors import GasserError
from gasser.support.files import file_digest, read_json, write_json


class _Entry(NamedTuple):
    digest: str  # of the file as it was written
    origin: str  # the command or the source that the file came from, such as "apply"


_MANIFEST = ".gasser-files.json"  # has an entry for each file that gasser wrote, by the file's name
NO_ORIGIN = ""  # the origin of a file that is not in the manifest
_NO_ENTRY = _Entry(digest="", origin=NO_ORIGIN)  # its digest matches no file


@dataclass(frozen=True)
class OwnedFolder:
    path: Path
    flag: str  # the command line's flag for this folder, for messages
    inputs: Iterable[Path] = ()  # the command's input files, which are never replaced
    # Older releases kept no manifest. In a folder without one, this says whether gasser wrote the file of that name.
    is_legacy_file: Callable[[str], bool] = lambda name: False

    def check(self, names: Iterable[str]) -> None:
        """Raises if writing these files would replace one that gasser did not write."""
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name):
                raise GasserError(
                    f"{self.path / name} would be replaced, and it is an input, a file of yours or one that you have "
                    f"changed. Move it away, or give {self.flag} another folder."
                )

    @contextmanager
    def writing(self, origin: str, is_stale: Callable[[str], bool]) -> Iterator[Path]:
        """Yields a temporary folder, then moves its files into this folder and records them under `origin`.

        Also deletes each file that gasser wrote earlier, if that file's own recorded origin satisfies `is_stale`.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gasser-", dir=self.path) as scratch:
            yield Path(scratch)
            written = {path.name: _Entry(file_digest(path), origin) for path in Path(scratch).iterdir()}
            self.check(written)
            manifest = self._read_manifest() or {}
            for path in self.path.iterdir():
                older = _Entry(*manifest.get(path.name, _NO_ENTRY))
                if path.name not in written and is_stale(older.origin) and self._is_ours(path.name):
                    path.unlink()
            for name in written:
                Path(scratch, name).replace(self.path / name)
            remaining = {name: entry for name, entry in manifest.items() if (self.path / name).exists()}
            write_json(self.path / _MANIFEST, remaining | written)

    def _read_manifest(self) -> dict[str, Sequence[str]] | None:
        """Each file's `_Entry` as a list, or None if there is no readable manifest."""
        try:
            return dict(read_json(self.path / _MANIFEST))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _is_ours(self, name: str) -> bool:
        """Whether gasser wrote the file, it is unchanged since, and it is not an input."""
        path = self.path / name
        if not path.is_file() or any(source.exists() and path.samefile(source) for source in self.inputs):
            return False
        manifest = self._read_manifest()
        if manifest is None:
            return self.is_legacy_file(name)
        recorded = _Entry(*manifest.get(name, _NO_ENTRY))
        return recorded.digest == file_digest(path)
