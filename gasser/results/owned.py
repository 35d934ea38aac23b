"""Writes into a folder that may hold the user's own files, and replaces only what the same command wrote."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gasser.errors import GasserError
from gasser.support.files import file_digest, read_json, write_json

# Maps each file that gasser wrote to its digest and its origin, which labels the command or source that it came from.
_MANIFEST = ".gasser-files.json"
NO_ORIGIN = ""  # the origin of a file that is not in the manifest
_NO_ENTRY = ("", NO_ORIGIN)  # its digest matches no file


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
        """Yields a temporary folder, then moves its files in. Deletes gasser's older files if `is_stale(origin)`."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gasser-", dir=self.path) as scratch:
            yield Path(scratch)
            written = {path.name: [file_digest(path), origin] for path in Path(scratch).iterdir()}
            self.check(written)
            manifest = self._read_manifest() or {}
            for path in self.path.iterdir():
                _, older_origin = manifest.get(path.name, _NO_ENTRY)
                if path.name not in written and is_stale(older_origin) and self._is_ours(path.name):
                    path.unlink()
            for name in written:
                Path(scratch, name).replace(self.path / name)
            remaining = {name: entry for name, entry in manifest.items() if (self.path / name).exists()}
            write_json(self.path / _MANIFEST, remaining | written)

    def _read_manifest(self) -> dict[str, list[str]] | None:
        """Each file's digest and origin, or None if there is no readable manifest."""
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
        recorded_digest, _ = manifest.get(name, _NO_ENTRY)
        return recorded_digest == file_digest(path)
