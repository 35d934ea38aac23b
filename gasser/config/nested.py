"""Settings as nested dicts, merged and changed by Hydra's rules. OmegaConf's containers are far slower."""

from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.types import Override

from gasser.errors import GasserError

MISSING = "???"  # OmegaConf's placeholder for a required value

Config = dict[str, Any]


def flattened(config: Mapping[str, Any], prefix: str = "") -> Config:
    """The config's values by dotted key."""
    flat: Config = {}
    for name, value in config.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def copied(value: Any) -> Any:
    """A deep copy of dicts and lists, faster than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {name: copied(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [copied(inner) for inner in value]
    return value


def select(config: Config, key: str, default: Any = None) -> Any:
    value: Any = config
    for name in key.split("."):
        if not isinstance(value, dict) or name not in value:
            return default
        value = value[name]
    return value


def has(config: Config, key: str) -> bool:
    absent = object()
    return select(config, key, absent) is not absent


def merge(config: Config, other: Config) -> None:
    """Merges `other` into `config` in place. Dicts merge, and any other value but MISSING replaces the old one."""
    for name, value in other.items():
        if isinstance(value, dict) and isinstance(config.get(name), dict):
            merge(config[name], value)
        elif value != MISSING or name not in config:
            config[name] = copied(value)


def update(config: Config, key: str, value: Any) -> None:
    """Merges the value into `config` at a dotted key."""
    for name in reversed(key.split(".")):
        value = {name: value}
    merge(config, value)


def apply(config: Config, override: Override) -> None:
    """Applies `key=value`, `+key=value`, `++key=value` or `~key` to the config."""
    key, value, text = override.key_or_group, override.value(), override.input_line
    if override.package is not None:
        raise GasserError(f"{text} chooses from a group, and there is no group {key}.")
    current = select(config, key, MISSING)
    is_set = current not in (None, MISSING)
    if override.is_delete():
        is_other_value = value is not None and value != current  # `~key=value` deletes only that value
        if not is_set or is_other_value:
            raise GasserError(f"{text} cannot delete {key}, which has no such value.")
        parent, _, name = key.rpartition(".")
        node = select(config, parent) if parent else config
        del node[name]
        return
    if override.is_add():
        if is_set and not isinstance(value, dict | list):
            raise GasserError(f"{text} cannot add {key}, which is there already: leave out the +.")
    elif not override.is_force_add():  # a plain `key=value`, whose key must exist
        # A dict is merged into the old one, so `encoder={hidden:8}` needs `encoder.hidden` to exist.
        is_merge = isinstance(value, dict) and isinstance(current, dict)
        changed_keys = list(flattened({key: value})) if is_merge else [key]
        for changed_key in changed_keys:
            if not has(config, changed_key):
                raise GasserError(
                    f"Some job of this command has no key {changed_key}. Sweep only the options that have it, or leave "
                    "it out."
                )
    update(config, key, value)
