"""Reads config files without Hydra, to find out which file sets which key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from omegaconf import OmegaConf

from gasser.config.borrowed import borrowed_presets
from gasser.config.nested import Config, flattened
from gasser.errors import GasserError
from gasser.support.files import digest
from gasser.support.paths import CONF


@dataclass(frozen=True)
class ConfigFile:
    name: str  # such as method/grace
    path: Path
    content: dict[str, Any]

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def option(self) -> str:
        return self.name.rpartition("/")[2]

    @cached_property
    def is_builtin(self) -> bool:
        return self.path.is_relative_to(CONF)

    @cached_property
    def is_global(self) -> bool:
        """Whether it has the header `# @package _global_`. Without it, Hydra nests its keys under its group's name."""
        return bool(re.search(r"^#\s*@package\s+_global_", self.path.read_text(encoding="utf-8"), re.MULTILINE))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its values by dotted key, without the defaults list."""
        return flattened({name: value for name, value in self.content.items() if name != "defaults"})

    @cached_property
    def digest(self) -> str:
        """A digest of the file's settings that can change a job's result."""
        ignored_sections = {"search", "report", "presets", "searched"}
        settings = {key: value for key, value in self.settings.items() if not ignored_sections & set(key.split("."))}
        return digest(str(self.content.get("defaults")), str(sorted(settings.items())))


def as_dict(loaded: object, file: str) -> Config:
    content: Any = OmegaConf.to_container(loaded)
    if not isinstance(content, dict):
        raise GasserError(f"{file} must hold keys and their values, as in `framework: {{lr: 0.01}}`.")
    return content


def find(name: str, user_folders: Sequence[Path]) -> ConfigFile | None:
    for folder in (CONF, *user_folders):
        path = folder / f"{name}.yaml"
        if path.is_file():
            return ConfigFile(name, path, as_dict(OmegaConf.load(path), str(path)))
    # A preset that only reuses other presets has no file, just an entry in a table.
    borrowed = borrowed_presets().get(f"{name}.yaml")
    return None if borrowed is None else ConfigFile(name, CONF / "borrowed_presets.yaml", borrowed)


def lineage(name: str, user_folders: Sequence[Path], visited: Sequence[str] = ()) -> list[ConfigFile]:
    """The file, then those that its `defaults` list inherits from, by falling priority. Empty if it does not exist."""
    file = find(name, user_folders)
    if file is None:
        return []
    files = [file]
    for entry in reversed(file.content.get("defaults") or []):
        if not isinstance(entry, str) or entry == "_self_":
            continue
        # An entry is relative to the file's folder unless it starts with /, and may name a package: `base@encoder`.
        relative = entry.partition("@")[0].removesuffix(".yaml")
        parent = str(PurePosixPath(name).parent / relative).lstrip("/")
        is_cycle = parent == name or parent in visited
        inherited = [] if is_cycle else lineage(parent, user_folders, [name, *visited])
        if not inherited:
            raise GasserError(f"{file.path} cannot build on {entry}: name another file in its defaults.")
        files += inherited
    return files


def merged_settings(lineage: Sequence[ConfigFile]) -> Config:
    """The files' merged settings, by the dotted keys that they have in a job's config."""
    settings: Config = {}
    for file in reversed(lineage):
        prefix = "" if file.is_global else f"{file.group}."
        settings |= {prefix + key: value for key, value in file.settings.items()}
    return settings
