"""Finds the tuned presets that apply to a job.

A preset is a YAML file of hyperparameters for one dataset. Up to three apply, and a later one overrides an earlier one:

1. `tuned/TUNING/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, which is built in;
2. `my_presets/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, the user's, for every method with those components;
3. `my_presets/DATASET/METHOD`, the user's, for one method and those that inherit from it. If its search swapped one
   of the method's components, the path is `my_presets/DATASET/METHOD/FRAMEWORK/AUGMENTATION/ENCODER`.

A preset says where its values came from in a sentence under its folder's name: `presets: {tuned: a validation ...}`.

A preset that `gasser-preset` wrote also has a search record: a `searched:` block with the choices, settings, code and
graph that its search ran with. Such a preset replaces the earlier presets, except those that the user wrote by hand.

`Choices` maps each config group to its option, as in {"encoder": "gcn"}.
"""

import re
from dataclasses import dataclass
from typing import Any

from gasser.config import nested
from gasser.config.composer import Choices, Composer
from gasser.config.keys import METHOD_GROUPS, group_of

# If a preset came from a search, the sentence about its source starts with these words.
VALIDATION_SEARCH = "a validation search"
_BUILTIN_SEARCH_CHOICES = {"task": "classify", "probe": "logistic"}  # assumed where a built-in preset records none


@dataclass(frozen=True)
class Preset:
    name: str  # its path without .yaml, such as my_presets/cora/grace
    settings: dict[str, Any]  # the values that it sets, by dotted key
    search_record: dict[str, Any]  # by dotted key; empty if it has none
    method: str | None  # the method that it was tuned for
    choices: Choices  # the options that it was tuned with, for the groups where they are known

    @property
    def folder(self) -> str:
        return self.name.partition("/")[0]

    @property
    def source(self) -> str:
        """Such as "a validation search of 12 settings (80.60 over 2 seeds)"."""
        return str(self.settings.get(f"presets.{self.folder}", ""))

    @property
    def is_from_search(self) -> bool:
        """Can be true without a `search_record`, which only `gasser-preset` writes."""
        return self.source.startswith(VALIDATION_SEARCH)

    @property
    def is_written_by_user(self) -> bool:
        return self.folder == "my_presets" and not self.is_from_search

    @property
    def num_trials(self) -> int | None:
        return _number_before("setting", self.source)

    @property
    def num_seeds(self) -> int | None:
        return _number_before("seed", self.source)

    def swapped_groups(self, job_choices: Choices) -> set[str]:
        """Such as {"encoder"}, if the preset was tuned with encoder=gcn and the job has encoder=sage."""
        known_groups = self.choices.keys() & job_choices.keys()
        return {group for group in known_groups if job_choices[group] != self.choices[group]}


def _number_before(noun: str, text: str) -> int | None:
    match = re.search(rf"(\d[\d,]*) {noun}", text)
    return int(match[1].replace(",", "")) if match else None


class PresetFinder:
    """Looks up the presets for one job's choices."""

    def __init__(self, choices: Choices, composer: Composer) -> None:
        self._choices = choices
        self._dataset = choices["dataset"]
        self._composer = composer
        # The job's method, then those that it inherits from. The last is the base method. Empty without `method=`.
        method_files = composer.lineage(f"method/{choices.get('method')}")
        self._methods = [file.option for file in method_files]
        self._base_method = self._methods[-1] if method_files else None
        self._is_base_user_defined = bool(method_files) and not method_files[-1].is_builtin

    def active_presets(self, untuned: bool) -> list[Preset]:
        """The presets in the order in which they apply. With `untuned`, those from a search are left out."""
        presets: list[Preset] = []
        for preset in [*self._component_presets(), self._method_preset()]:
            if preset is None or (untuned and preset.is_from_search):
                continue
            if preset.search_record:
                # It lists all tuned values that its search used, so built-in or searched presets must not add others.
                presets = [earlier for earlier in presets if earlier.is_written_by_user]
            presets.append(preset)
        return presets

    def unapplied_similar_preset(self) -> str | None:
        """The name of another method's preset, which the user may have expected to apply to this untuned job."""
        if self._base_method is None:  # the job has no `method=`, so a matching built-in preset would have applied
            return self._user_preset_for_framework()
        if self._is_base_user_defined:
            return self._user_preset_for_framework() or self._builtin_preset_for_components()
        return None  # nobody expects a built-in method to take another method's preset

    def _user_preset_for_framework(self) -> str | None:
        pattern = f"my_presets/{self._dataset}/*.yaml"
        for path in sorted(path for folder in self._composer.user_folders for path in folder.glob(pattern)):
            preset = self._read(f"my_presets/{self._dataset}/{path.stem}", method=path.stem, assumed_choices={})
            if preset and preset.is_from_search and preset.choices.get("framework") == self._choices["framework"]:
                return preset.name
        return None

    def _builtin_preset_for_components(self) -> str | None:
        name = f"tuned/{self._choices['tuning']}/{self._dataset}/{components_path(self._choices)}"
        return name if self._composer.lineage(name) else None

    def _component_presets(self) -> list[Preset | None]:
        """The presets that are named after the base method's components (1 and 2 above)."""
        base_choices = self._choices
        if len(self._methods) > 1:
            base_choices = self._composer.compose([f"method={self._base_method}"]).choices
        components = {group: base_choices[group] for group in METHOD_GROUPS}
        path = f"{self._dataset}/{components_path(components)}"
        user_preset = self._read(f"my_presets/{path}", self._base_method, assumed_choices=components)
        if self._is_base_user_defined:
            return [user_preset]  # the built-in presets were tuned for other methods
        builtin_name = f"tuned/{self._choices['tuning']}/{path}"
        builtin_choices = components | _BUILTIN_SEARCH_CHOICES
        builtin_preset = self._read(builtin_name, self._base_method, assumed_choices=builtin_choices)
        return [builtin_preset, user_preset]

    def _method_preset(self) -> Preset | None:
        """The user's preset for the job's method or, failing that, for its nearest ancestor (3 above)."""
        for method in self._methods:
            for path in (f"{method}/{components_path(self._choices)}", method):
                preset = self._read(f"my_presets/{self._dataset}/{path}", method, assumed_choices={})
                if preset is not None:
                    return preset
        return None

    def _read(self, name: str, method: str | None, assumed_choices: Choices) -> Preset | None:
        """None if there is no such file. The choices in its search record override `assumed_choices`."""
        lineage = self._composer.lineage(name)
        if not lineage:
            return None
        settings: dict[str, Any] = {}
        search_record: dict[str, Any] = {}
        for file in reversed(lineage):
            settings |= {key: value for key, value in file.settings.items() if group_of(key) != "searched"}
            search_record |= nested.flattened(file.content.get("searched") or {})
        choices = dict(assumed_choices)
        for key, option in search_record.items():
            if key.startswith("choices."):
                choices[key.removeprefix("choices.")] = option
        return Preset(name, settings, search_record, method, choices)


def components_path(choices: Choices) -> str:
    """FRAMEWORK/AUGMENTATION/ENCODER, such as `grace/random/gcn`."""
    return "/".join(str(choices[group]) for group in METHOD_GROUPS)
