"""Lets Hydra find the presets of `conf/borrowed_presets.yaml` as if each had a file.

A borrowed preset has no settings of its own: it reuses those of other presets, such as a similar dataset's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import yaml
from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf import DictConfig, OmegaConf

from gasser.support.paths import CONF


@cache
def borrowed_presets() -> dict[str, dict[str, Any]]:
    """For each borrowed preset, the content that its file would have, by that file's path below conf/."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the faster one, if it is installed
    table = yaml.load((CONF / "borrowed_presets.yaml").read_bytes(), loader)
    presets = {}
    # The table is {folder: {where the settings came from: {preset: [the presets that it reuses]}}}.
    for folder, sources in table.items():
        group = folder.partition("/")[0]
        for source, parents_by_name in sources.items():
            for name, parents in parents_by_name.items():
                defaults = [f"/{folder}/{parent}" for parent in parents]
                # As in any preset's file, the `presets:` block tells the log where the settings came from.
                presets[f"{folder}/{name}.yaml"] = {"defaults": [*defaults, "_self_"], "presets": {group: source}}
    return presets


@contextmanager
def visible_to_hydra() -> Iterator[None]:
    """Adds the presets to Hydra's ConfigStore, and restores it afterwards: a user's own application may share it."""
    store = ConfigStore.instance()
    original_repo = store.repo
    store.repo = original_repo | _as_config_tree()
    try:
        yield
    finally:
        store.repo = original_repo


@cache
def _as_config_tree() -> dict[str, Any]:
    """The presets as ConfigStore holds configs, with a dict for each folder."""
    tree: dict[str, Any] = {}
    for path in borrowed_presets():
        *folders, name = path.split("/")
        folder = tree
        for folder_name in folders:
            folder = folder.setdefault(folder_name, {})
        folder[name] = _LazyPreset(path)
    return tree


class _LazyPreset(ConfigNode):
    """Its config is built only when Hydra reads it, since a command needs just one or two presets."""

    def __init__(self, path: str) -> None:
        self.group, _, self.name = path.rpartition("/")
        self.package = "_global_"
        self.provider = "gasser"

    @cached_property
    def node(self) -> DictConfig:  # type: ignore[override]
        return OmegaConf.create(borrowed_presets()[f"{self.group}/{self.name}"])
