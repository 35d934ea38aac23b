"""Composes configs as Hydra does, in a fraction of a millisecond each.

Hydra resolves the defaults list: which files to merge, and in what order. Each file is then read once, and merged and
overridden as plain dicts.
"""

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

from gasser.config import composing, files, nested
from gasser.config.nested import Config
from gasser.config.overrides import parse_override, suggestion
from gasser.errors import GasserError
from gasser.support.paths import CONF

Choices = dict[str, str | None]  # each config group's option, as in {"encoder": "gcn"}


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
        self._cached_lineage = cache(partial(files.lineage, user_folders=user_folders))
        self._cached_merge = cache(self._merge)
        self._cached_read = cache(self._read)
        self._resolved_cache: dict[str, Any] = {}
        setup_globals()  # Hydra's resolvers, such as `now`

    def __reduce__(self) -> tuple[type, tuple[Sequence[Path]]]:
        """Pickles without the caches."""
        return Composer, (self.user_folders,)

    def lineage(self, name: str) -> list[files.ConfigFile]:
        """The file with this name, such as "method/grace", followed by the files that it inherits from."""
        return self._cached_lineage(name)

    def is_builtin(self, group: str, option: str | None) -> bool:
        lineage = self.lineage(f"{group}/{option}")
        return bool(lineage) and lineage[0].is_builtin

    def compose(self, overrides: Sequence[str]) -> Composed:
        """Composes the config with these overrides. Sweep overrides are skipped, so a swept key keeps its default."""
        group_overrides, value_overrides = [], []
        for text in overrides:
            override = parse_override(text)
            if override.is_sweep_override():
                continue
            # `encoder=sage` chooses an option of a group, but `encoder={hidden:8}` sets values.
            if self._repository.group_exists(override.key_or_group) and not isinstance(override.value(), dict):
                group_overrides.append(text)
            else:
                value_overrides.append(override)
        merged, choices = self._cached_merge(tuple(group_overrides))
        config = nested.copied(merged)
        for override in value_overrides:
            if override.is_hydra_override():
                nested.update(config, override.key_or_group, override.value())  # Hydra checks these at the launch
            else:
                nested.apply(config, override)
        hydra = config.pop("hydra", {})
        return Composed(config, dict(choices), hydra)

    def resolve(self, config: Config, overrides: Sequence[str]) -> None:
        """Resolves the interpolations in place. OmegaConf is slow, so it gets only the part that it needs."""
        interpolations = _interpolations(config)
        expressions = " ".join(map(str, nested.flattened(interpolations).values()))
        needed_config = {key: nested.copied(config[key]) for key in _keys_needed_by(expressions, config)}
        nested.merge(needed_config, interpolations)

        needs_hydra_config = "${hydra:" in expressions  # its values depend on the overrides
        cache_key = repr([needed_config, overrides] if needs_hydra_config else needed_config)
        if cache_key not in self._resolved_cache:
            hydra_config = composing.composed(overrides, self.user_folders) if needs_hydra_config else None
            self._resolved_cache[cache_key] = _resolve_by_omegaconf(needed_config, hydra_config)
        nested.merge(config, self._resolved_cache[cache_key])

    def _merge(self, group_overrides: tuple[str, ...]) -> tuple[Config, Choices]:
        """Merges the files in Hydra's defaults list for these choices."""
        parsed = [parse_override(override) for override in group_overrides]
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
                if not file.is_builtin:
                    self._check_top_level(file, config)
        return config, choices

    def _check_top_level(self, file: files.ConfigFile, config: Config) -> None:
        """Refuses a top-level key that nothing reads, which Hydra would silently accept."""
        if file.settings and not file.is_global:
            raise GasserError(f"{file.path} must start with the line: # @package _global_")
        valid_keys = {*self._cached_read("config"), *composing.GROUPS, "defaults", "search", "hydra"}
        # A key of the user's own is allowed if an interpolation reads it, as `${width}` or `${sizes.small}` does.
        referenced_keys = re.findall(r"\$\{([\w-]+)", str(_interpolations(config)))
        for key, value in file.content.items():
            if key in composing.GROUPS and not isinstance(value, dict):
                raise GasserError(f"{file.path}: to choose {key}, write defaults: [override /{key}: {value}]")
            if key not in valid_keys and str(key) not in referenced_keys:
                raise GasserError(f"{file.path}: there is no key {key}. {suggestion(str(key), valid_keys)}")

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


def _keys_needed_by(expressions: str, config: Config) -> list[str]:
    """The top-level keys that these interpolations may read, such as `encoder` for "${encoder.hidden}"."""
    if "${." in expressions:  # a relative interpolation, such as ${.lr}, does not name its top-level key
        return list(config)
    words = set(re.findall(r"[\w-]+", expressions))
    return [key for key in config if key in words]


def _resolve_by_omegaconf(config: Config, hydra_config: DictConfig | None) -> Any:
    """`${hydra:...}` reads a global, which holds `hydra_config` during this call."""
    hydra = HydraConfig.instance()
    original_cfg = hydra.cfg
    try:
        if hydra_config is not None:
            hydra.set_config(hydra_config)
        return OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    finally:
        hydra.cfg = original_cfg
