"""Applies tuned presets to a job's config, and records what the job must match to be reported as tuned.

A preset is a YAML file of hyperparameters for one dataset. Up to three apply, and a later one overrides an earlier one:

1. `tuned/TUNING/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, which gasser ships;
2. `my_presets/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, the user's, for every method with those components;
3. `my_presets/DATASET/METHOD`, the user's, for one method and those that inherit from it.

Throughout, `choices` maps each config group to its option, as in {"encoder": "gcn"}. `methods` holds the job's method
file and then those that it inherits from, so its last entry is the base method.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gasser.config import files, nested
from gasser.config.composer import Choices, Composer
from gasser.config.files import ConfigFile
from gasser.config.keys import TUNABLE_GROUPS, group_of, key_of
from gasser.config.nested import Config
from gasser.config.overrides import format_value

# A preset describes its source under `presets:`. If it came from a search, that text starts with these words.
VALIDATION_SEARCH = "a validation search"
METHOD_GROUPS = ("framework", "augmentation", "encoder")
# A search is assumed to have used these values where its preset records none.
_DEFAULT_PROTOCOL = {"dataset.train_per_class": None, "task.inductive": False}
_DEFAULT_CHOICES = {"task": "classify", "probe": "logistic"}


@dataclass(frozen=True)
class SearchConditions:
    settings: dict[str, Any]  # by dotted key
    code_digests: list[str]  # of the user's modules
    graph_fingerprint: str | None


@dataclass(frozen=True)
class Tuning:
    presets: dict[str, str] = field(default_factory=dict)  # their names, by folder: `tuned` or `my_presets`
    applied: dict[str, Any] = field(default_factory=dict)  # the values that they set, by dotted key
    pinned: dict[str, str] = field(default_factory=dict)  # keys that presets may not change, each with what sets it
    conditions: SearchConditions | None = None  # what the job must match to count as tuned; None if it cannot
    trials: int | None = None  # the search's budget
    seeds: int | None = None
    inherits: str | None = None  # the method that the settings were tuned for, if it is not the job's
    unused_preset: str | None = None  # another method's tuned preset, which an untuned job warns about


@dataclass(frozen=True)
class _Preset:
    name: str  # its path without .yaml, such as my_presets/cora/grace
    settings: dict[str, Any]  # by dotted key
    searched: dict[str, Any]  # its `searched:` block by dotted key: the choices, settings, code and graph of its search
    is_generated: bool  # by `gasser-preset`, and not written by hand
    method: str | None  # the method that it was tuned for

    @classmethod
    def read(cls, name: str, composer: Composer, method: str | None, default_choices: Choices) -> "_Preset | None":
        """None if there is no such file. `default_choices` stand in for the choices that it does not record."""
        lineage = composer.lineage(name)
        if not lineage:
            return None
        settings: dict[str, Any] = {}
        searched: dict[str, Any] = {}
        for file in reversed(lineage):
            settings |= {key: value for key, value in file.settings.items() if group_of(key) != "searched"}
            searched |= nested.flattened(file.content.get("searched") or {})
        defaults = {f"choices.{group}": option for group, option in default_choices.items()}
        return cls(name, settings, defaults | searched, is_generated=bool(searched), method=method)

    @property
    def folder(self) -> str:
        return self.name.partition("/")[0]

    @property
    def source(self) -> str:
        """Such as "a validation search of 12 settings (80.60 over 2 seeds)"."""
        return str(self.settings.get(f"presets.{self.folder}", ""))

    @property
    def is_from_search(self) -> bool:
        return self.source.startswith(VALIDATION_SEARCH)

    def count_in_source(self, noun: str) -> int | None:
        """The number before "setting" or "seed" in `source`."""
        match = re.search(rf"(\d[\d,]*) {noun}", self.source)
        return int(match[1].replace(",", "")) if match else None

    def matches_choice(self, group: str, choices: Choices) -> bool:
        """Whether the search used the job's option for this group. True if the preset does not record the option."""
        option = choices.get(group)
        return self.searched.get(f"choices.{group}", option) == option


def apply_presets(config: Config, choices: Choices, overrides: Sequence[str], composer: Composer) -> Tuning:
    """Changes `config` in place. Keys that the method's file, the experiment or the command line sets are kept."""
    methods = composer.lineage(f"method/{choices.get('method')}")
    experiments = composer.lineage(f"experiment/{choices.get('experiment')}")
    pinned = _pinned_keys([*methods, *experiments], overrides)
    is_tuning_off = _is_tuning_off(config, choices, methods, pinned)
    candidates = [*_component_presets(methods, choices, composer), _method_preset(methods, choices, composer)]
    presets = _active_presets(candidates, is_tuning_off)

    _restore_variant_settings(config, choices, pinned, composer)
    applied: dict[str, Any] = {}
    for preset in presets:
        applied |= _applicable_settings(preset, config, choices, pinned, composer)
    for key, value in applied.items():
        nested.update(config, key, value)

    names = {preset.folder: preset.name.partition("/")[2] for preset in presets}
    search_presets = [preset for preset in presets if preset.is_from_search]
    if search_presets:
        return _with_search_record(Tuning(names, applied, pinned), search_presets[-1], choices)
    unused_preset = None if is_tuning_off else _unused_preset(methods, choices, composer)
    return Tuning(names, applied, pinned, unused_preset=unused_preset)


def with_tuned_overrides(overrides: list[str], composer: Composer) -> list[str]:
    """Adds an override for each tuned setting, so that Hydra's `--cfg` shows them."""
    composed = composer.compose(overrides)
    tuning = apply_presets(composed.config, composed.choices, overrides, composer)
    return [*overrides, *(f"++{key}={format_value(value)}" for key, value in tuning.applied.items())]


def _pinned_keys(config_files: list[ConfigFile], overrides: Sequence[str]) -> dict[str, str]:
    """Maps each key that presets may not change to the name of the file that sets it, or to "the command line"."""
    pinned = {}
    for file in config_files:
        for key in file.settings:
            if "search" not in key.split("."):
                pinned[key] = f"{file.name}.yaml"
    return pinned | dict.fromkeys(map(key_of, overrides), "the command line")


def _is_pinned(key: str, pinned: Mapping[str, str]) -> bool:
    """`encoder.arguments={K:3}` pins `encoder.arguments.K`, but the choice `encoder=sage` pins nothing."""
    return key in pinned or any("." in parent and key.startswith(f"{parent}.") for parent in pinned)


def _is_tuning_off(config: Config, choices: Choices, methods: list[ConfigFile], pinned: Mapping[str, str]) -> bool:
    """`tuning=none` skips every preset from a search. If only the method's file sets it, the user's still apply."""
    is_set_by_method = any({"override /tuning": "none"} in file.content.get("defaults", []) for file in methods)
    is_set_only_by_method = is_set_by_method and "search" not in config and "tuning" not in pinned
    return choices["tuning"] == "none" and not is_set_only_by_method


def _component_presets(methods: list[ConfigFile], choices: Choices, composer: Composer) -> list[_Preset | None]:
    """The presets that are named after the base method's components (1 and 2 above)."""
    base_method = methods[-1].option if methods else None
    base_choices = composer.compose([f"method={base_method}"]).choices if len(methods) > 1 else choices
    components = {group: base_choices[group] for group in METHOD_GROUPS}
    path = "/".join(map(str, [choices["dataset"], *components.values()]))
    user_preset = _Preset.read(f"my_presets/{path}", composer, base_method, components)
    if methods and not methods[-1].shipped:
        return [user_preset]
    shipped_name = f"tuned/{choices['tuning']}/{path}"
    return [_Preset.read(shipped_name, composer, base_method, components | _DEFAULT_CHOICES), user_preset]


def _method_preset(methods: list[ConfigFile], choices: Choices, composer: Composer) -> _Preset | None:
    """The user's preset for this method, or else for its nearest ancestor (3 above)."""
    components = "/".join(str(choices[group]) for group in METHOD_GROUPS)
    for method in methods:
        # A search whose command line swapped one of the method's components is saved under the longer name.
        for path in (f"{method.option}/{components}", method.option):
            preset = _Preset.read(f"my_presets/{choices['dataset']}/{path}", composer, method.option, {})
            if preset is not None:
                return preset
    return None


def _active_presets(candidates: list[_Preset | None], is_tuning_off: bool) -> list[_Preset]:
    """The presets that apply. A generated one holds all its search's settings, so it replaces earlier tuned ones."""
    presets: list[_Preset] = []
    for preset in candidates:
        if preset is None or (is_tuning_off and preset.is_from_search):
            continue
        if preset.is_generated:
            presets = [earlier for earlier in presets if earlier.folder != "tuned" and not earlier.is_from_search]
        presets.append(preset)
    return presets


def _applicable_settings(
    preset: _Preset, config: Config, choices: Choices, pinned: Mapping[str, str], composer: Composer
) -> dict[str, Any]:
    ablated_keys = _ablated_keys(preset, choices, composer)
    settings = {}
    for key, value in preset.settings.items():
        group, _, name = key.partition(".")
        is_swapped = not preset.matches_choice(group, choices)
        if is_swapped and (name not in config[group] or name in config[group].get("_ignored_", ())):
            continue  # the job's component does not use this key
        if key not in ablated_keys and not _is_pinned(key, pinned):
            settings[key] = value
    return settings


def _ablated_keys(preset: _Preset, choices: Choices, composer: Composer) -> set[str]:
    """The keys in which the job's components differ from the searched ones. Setting them would undo an ablation."""
    keys: set[str] = set()
    for group in TUNABLE_GROUPS:
        if preset.matches_choice(group, choices):
            continue
        job_lineage = composer.lineage(f"{group}/{choices[group]}")
        keys.update(files.variant_settings(job_lineage))
        job_settings = files.merged_settings(job_lineage)
        searched_option = preset.searched[f"choices.{group}"]
        searched_settings = files.merged_settings(composer.lineage(f"{group}/{searched_option}"))
        is_same_class = searched_settings.get(f"{group}._target_") == job_settings.get(f"{group}._target_")
        if is_same_class:
            keys.update(key for key, value in job_settings.items() if value != searched_settings.get(key))
    return keys


def _restore_variant_settings(config: Config, choices: Choices, pinned: Mapping[str, str], composer: Composer) -> None:
    """Restores what a user's variant of a component sets: a file that inherits from another option and changes it.

    Hydra merges the pairing, preset and framework files later, and only the user's own may override the variant.
    """
    later_files = []
    for group in ("pairing", "preset", "framework"):
        later_files += composer.lineage(f"{group}/{choices.get(group)}")
    set_later_by_user = files.merged_settings([file for file in later_files if not file.shipped])
    for group in ("augmentation", "encoder", "probe"):
        lineage = composer.lineage(f"{group}/{choices[group]}")
        for key, value in files.variant_settings(lineage).items():
            if key not in set_later_by_user and not _is_pinned(key, pinned):
                nested.update(config, key, value)


def _with_search_record(tuning: Tuning, preset: _Preset, choices: Choices) -> Tuning:
    """Adds the search's budget, and either the other method that it tuned or the conditions to count as tuned."""
    tuning = replace(tuning, trials=preset.count_in_source("setting"), seeds=preset.count_in_source("seed"))
    has_same_components = all(preset.matches_choice(group, choices) for group in METHOD_GROUPS)
    if preset.method and (preset.method != choices.get("method") or not has_same_components):
        return replace(tuning, inherits=preset.method)
    return replace(tuning, conditions=_search_conditions(preset, choices, [*tuning.applied, *tuning.pinned]))


def _search_conditions(preset: _Preset, choices: Choices, job_keys: list[str]) -> SearchConditions | None:
    """None if the job's choices differ from the search's, or if it sets a hyperparameter that the search did not."""
    if not all(preset.matches_choice(group, choices) for group in choices):
        return None
    not_settings = ("choices", "code", "graph")
    settings = {key: value for key, value in preset.searched.items() if group_of(key) not in not_settings}
    for key in job_keys:
        if key in _DEFAULT_PROTOCOL:
            settings.setdefault(key, _DEFAULT_PROTOCOL[key])
        if group_of(key) in TUNABLE_GROUPS and "." in key:
            if key in preset.settings:
                settings[key] = preset.settings[key]
            elif key not in settings:
                return None
    return SearchConditions(settings, preset.searched.get("code", []), preset.searched.get("graph"))


def _unused_preset(methods: list[ConfigFile], choices: Choices, composer: Composer) -> str | None:
    """The name of another method's tuned preset for the same framework, which the user may have expected to apply."""
    if methods and methods[-1].shipped:
        return None
    dataset = choices["dataset"]
    paths = sorted(path for folder in composer.user_folders for path in folder.glob(f"my_presets/{dataset}/*.yaml"))
    for path in paths:
        preset = _Preset.read(f"my_presets/{dataset}/{path.stem}", composer, path.stem, {})
        if preset and preset.is_from_search and preset.searched.get("choices.framework") == choices["framework"]:
            return preset.name
    shipped_name = "tuned/" + "/".join(str(choices[group]) for group in ("tuning", "dataset", *METHOD_GROUPS))
    return shipped_name if methods and composer.lineage(shipped_name) else None
