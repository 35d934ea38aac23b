"""Writes into a folder that may hold the user's own files, and replaces only what the same command wrote."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gasser.errors import GasserError
from gasser.support.files import file_digest, read_json, write_json

_LIST = ".gasser-files.json"  # for each file that gasser wrote: its digest, and its origin (what it was written for)
NO_ORIGIN = ""  # of a file that is not on the list


@dataclass(frozen=True)
class OwnedFolder:
    path: Path
    flag: str  # the command line's flag for this folder, for messages
    inputs: Iterable[Path] = ()  # the command's input files, which are never replaced
    unlisted: Callable[[str], bool] = lambda name: False  # whether a file is ours, in a folder that has no list

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name):
                raise GasserError(
                    f"{self.path / name} would be replaced, and it is an input, a file of yours or one that you have "
                    f"changed. Move it away, or give {self.flag} another folder."
                )

    @contextmanager
    def writing(self, origin: str, stale: Callable[[str], bool]) -> Iterator[Path]:
        """Yields a scratch folder, whose files then move in. Our older files are deleted if their origin is `stale`."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gasser-", dir=self.path) as scratch:
            yield Path(scratch)
            written = {path.name: [file_digest(path), origin] for path in Path(scratch).iterdir()}
            self.check(written)
            listed = self._listed() or {}
            for path in self.path.iterdir():
                _, older_origin = listed.get(path.name, ["", NO_ORIGIN])
                if path.name not in written and stale(older_origin) and self._is_ours(path.name):
                    path.unlink()
            for name in written:
                Path(scratch, name).replace(self.path / name)
            remaining = {name: entry for name, entry in listed.items() if (self.path / name).exists()}
            write_json(self.path / _LIST, remaining | written)

    def _listed(self) -> dict[str, list[str]] | None:
        """Each file's digest and origin."""
        try:
            return dict(read_json(self.path / _LIST))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        if not path.is_file() or any(source.exists() and path.samefile(source) for source in self.inputs):
            return False
        listed = self._listed()
        if listed is None:
            return self.unlisted(name)
        listed_digest, _ = listed.get(name, ["", NO_ORIGIN])
        return listed_digest == file_digest(path)
