"""Composes configs as Hydra does, in a fraction of a millisecond each.

Hydra resolves the defaults list: which files to merge, and in what order. Each file is then read once, and merged and
overridden as plain dicts.
"""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from omegaconf import DictConfig, OmegaConf

from gasser.config import composing, files, nested, overrides
from gasser.config.nested import Config
from gasser.errors import GasserError
from gasser.support.paths import CONF

Choices = dict[str, str | None]  # each config group's option, as in {"encoder": "gcn"}
_REFERENCED_KEY = re.compile(r"\$\{([\w-]+)")  # finds `encoder` in `${encoder.hidden}`


@dataclass(frozen=True)
class Composed:
    config: Config  # its interpolations are not resolved yet
    choices: Choices
    hydra: Config  # the `hydra.*` keys that the files and the overrides set

    @cached_property
    def dict_config(self) -> DictConfig:
        """As Hydra would return it: the choices are in `hydra.runtime`, and interpolations resolve when read."""
        return OmegaConf.create(self.config | {"hydra": self.hydra | {"runtime": {"choices": self.choices}}})


class _Repository(ConfigRepository):
    """Hydra's repository, with its look-ups cached."""

    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        for name in ("load_config", "config_exists", "group_exists"):
            setattr(self, name, cache(getattr(self, name)))


class Composer:
    """Composes configs, and caches the files that it reads. Each command makes a new one, so that edits are seen."""

    def __init__(self, user_folders: Sequence[Path] = ()) -> None:
        self.user_folders = user_folders
        search_path = create_config_search_path(str(CONF))
        for folder in user_folders:
            search_path.append("user", f"file://{folder.resolve()}")
        self._repository = _Repository(search_path)
        # `lineage("method/grace")` lists that file and then those that it inherits from.
        self.lineage = cache(partial(files.lineage, user_folders=user_folders))
        self._cached_merge = cache(self._merge)
        self._cached_read = cache(self._read)
        self._resolved_cache: dict[str, Any] = {}
        setup_globals()  # Hydra's resolvers, such as `now`

    def __reduce__(self) -> tuple[type, tuple[Sequence[Path]]]:
        """Pickles without the caches."""
        return Composer, (self.user_folders,)

    def is_shipped(self, group: str, option: str | None) -> bool:
        lineage = self.lineage(f"{group}/{option}")
        return bool(lineage) and lineage[0].shipped

    def compose(self, lines: Sequence[str]) -> Composed:
        """Composes the config with these overrides. Sweep overrides are skipped, so a swept key keeps its default."""
        group_lines, value_overrides = [], []
        for line in lines:
            override = overrides.parse(line)
            if override.is_sweep_override():
                continue
            if self._repository.group_exists(override.key_or_group) and not isinstance(override.value(), dict):
                group_lines.append(line)
            else:
                value_overrides.append(override)
        merged, choices = self._cached_merge(tuple(group_lines))
        config = nested.copied(merged)
        for override in value_overrides:
            if override.is_hydra_override():
                nested.update(config, override.key_or_group, override.value())  # Hydra checks these at the launch
            else:
                nested.apply(config, override)
        hydra = config.pop("hydra", {})
        return Composed(config, dict(choices), hydra)

    def resolve(self, config: Config, lines: Sequence[str]) -> None:
        """Resolves interpolations in place. For speed, OmegaConf gets only those and the groups that they mention."""
        interpolations = _interpolations(config)
        text = str(list(nested.flattened(interpolations).values()))
        mentioned = set(re.findall(r"[\w-]+", text))
        if "${." in text:  # a relative interpolation does not name its group
            mentioned.update(config)
        partial_config = {name: nested.copied(value) for name, value in config.items() if name in mentioned}
        nested.merge(partial_config, interpolations)

        lines_for_hydra = lines if "${hydra:" in text else None
        cache_key = repr([partial_config, lines_for_hydra])
        if cache_key not in self._resolved_cache:
            self._resolved_cache[cache_key] = self._resolve_by_omegaconf(partial_config, lines_for_hydra)
        nested.merge(config, self._resolved_cache[cache_key])

    def _resolve_by_omegaconf(self, partial_config: Config, lines: Sequence[str] | None) -> Any:
        """If `lines` is not None, Hydra's own config is composed from them first, so that `${hydra:...}` resolves."""
        hydra = HydraConfig.instance()
        original_cfg = hydra.cfg
        try:
            if lines is not None:
                hydra.set_config(composing.composed(lines, self.user_folders))
            return OmegaConf.to_container(OmegaConf.create(partial_config), resolve=True)
        finally:
            hydra.cfg = original_cfg

    def _merge(self, group_lines: tuple[str, ...]) -> tuple[Config, Choices]:
        """Merges the files in Hydra's defaults list for these choices."""
        parsed = [copy.copy(overrides.parse(line)) for line in group_lines]
        config: Config = {}
        with composing.isolated_hydra():
            defaults_list = create_defaults_list(
                self._repository, "config", parsed, prepend_hydra=True, skip_missing=False
            )
            for default in defaults_list.defaults:
                if str(default.config_path).startswith("hydra/"):
                    continue
                content = self._cached_read(default.config_path)
                if default.package:
                    nested.update(config, default.package, content)
                else:
                    nested.merge(config, content)
        choices = defaults_list.overrides.known_choices
        for group in ("method", "experiment"):
            for file in self.lineage(f"{group}/{choices.get(group)}"):
                if not file.shipped:
                    self._check_top_level(file, config)
        return config, choices

    def _check_top_level(self, file: files.ConfigFile, config: Config) -> None:
        """Refuses a top-level key that nothing reads, which Hydra would silently accept."""
        if file.in_group and file.settings:
            raise GasserError(f"{file.path} must start with the line: # @package _global_")
        valid_keys = {*self._cached_read("config"), *composing.GROUPS, "defaults", "search", "hydra"}
        referenced_keys = _REFERENCED_KEY.findall(str(config))
        for key, value in file.content.items():
            if key in composing.GROUPS and not isinstance(value, dict):
                raise GasserError(f"{file.path}: to choose {key}, write defaults: [override /{key}: {value}]")
            if key not in valid_keys and str(key) not in referenced_keys:
                raise GasserError(f"{file.path}: there is no key {key}. {overrides.suggestion(str(key), valid_keys)}")

    def _read(self, name: str) -> Config:
        loaded = self._repository.load_config(name)
        assert loaded is not None
        content = files.as_dict(loaded.config, f"{name}.yaml")
        content.pop("defaults", None)
        return content


def _interpolations(config: Config) -> Config:
    """The config with only the values that hold a `${...}`."""
    interpolations = {}
    for name, value in config.items():
        if "${" in str(value):
            interpolations[name] = _interpolations(value) if isinstance(value, dict) else value
    return interpolations
