"""A job is reported as tuned only if it runs with the settings, code and graph that its preset was searched with."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gasser.config import nested
from gasser.config.composer import Choices
from gasser.config.keys import is_hyperparameter
from gasser.config.nested import Config
from gasser.config.presets import Preset

# A search is assumed to have used these defaults if its preset records no other value.
_ASSUMED_DEFAULTS = {"dataset.train_per_class": None, "task.inductive": False}
# Apart from these entries, a preset's search record lists the settings that the search held fixed.
_RECORD_METADATA = ("choices", "code", "graph")


@dataclass(frozen=True)
class SearchConditions:
    settings: dict[str, Any]  # by dotted key
    code_digests: list[str]  # of the user's modules
    graph_fingerprint: str | None  # None accepts any graph

    def are_met(self, config: Config, file_digests: Iterable[str], graph_fingerprint: str) -> bool:
        same_settings = all(nested.select(config, key) == value for key, value in self.settings.items())
        same_code = set(self.code_digests) <= set(file_digests)
        same_graph = self.graph_fingerprint in (None, graph_fingerprint)
        return same_settings and same_code and same_graph


def conditions_for(preset: Preset, choices: Choices, configured_keys: list[str]) -> SearchConditions | None:
    """The conditions under which the preset was searched.

    Returns None if the job swaps a component, or sets a hyperparameter that the search did not.
    `configured_keys` are the keys that the job's presets, method, experiment or command line set.
    """
    if preset.swapped_groups(choices):
        return None
    # A key that is not configured still has its default, and needs no check.
    required = {key: value for key, value in _ASSUMED_DEFAULTS.items() if key in configured_keys}
    for key, value in preset.search_record.items():
        if key.partition(".")[0] not in _RECORD_METADATA:
            required[key] = value
    for key in filter(is_hyperparameter, configured_keys):
        if key in preset.settings:
            required[key] = preset.settings[key]  # the value that the search chose
        elif key not in required:
            return None  # the search never set this hyperparameter
    return SearchConditions(required, preset.search_record.get("code", []), preset.search_record.get("graph"))
