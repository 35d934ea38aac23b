"""Applies tuned presets to a job's config, and records what the job must match to be reported as tuned.

A preset is a YAML file of hyperparameters for one dataset. Up to three apply, and a later one overrides an earlier one:

1. `tuned/TUNING/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, which is built in;
2. `my_presets/DATASET/FRAMEWORK/AUGMENTATION/ENCODER`, the user's, for every method with those components;
3. `my_presets/DATASET/METHOD`, the user's, for one method and those that inherit from it.

A preset's `presets:` block says in a sentence where its values came from. A preset that `gasser-preset` wrote also has
a search record: a `searched:` block with the choices, settings, code and graph that its search ran with.

Throughout, `choices` maps each config group to its option, as in {"encoder": "gcn"}. `method_files` holds the job's
method file and then those that it inherits from, so its last entry is the base method. It is empty without `method=`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gasser.config import files, nested
from gasser.config.composer import Choices, Composer
from gasser.config.files import ConfigFile
from gasser.config.keys import TUNABLE_GROUPS, group_of, is_hyperparameter, is_within, key_of
from gasser.config.nested import Config
from gasser.config.overrides import format_value

# If a preset came from a search, the sentence about its source starts with these words.
VALIDATION_SEARCH = "a validation search"
METHOD_GROUPS = ("framework", "augmentation", "encoder")
# A search is assumed to have used these values where its preset records none.
_ASSUMED_SETTINGS = {"dataset.train_per_class": None, "task.inductive": False}
_ASSUMED_CHOICES = {"task": "classify", "probe": "logistic"}


@dataclass(frozen=True)
class SearchConditions:
    settings: dict[str, Any]  # by dotted key
    code_digests: list[str]  # of the user's modules
    graph_fingerprint: str | None


@dataclass(frozen=True)
class Tuning:
    """What the presets did to one job."""

    preset_choices: dict[str, str] = field(default_factory=dict)  # such as {"my_presets": "cora/grace"}
    applied: dict[str, Any] = field(default_factory=dict)  # the values that the presets set, by dotted key
    # Presets may not change these keys. Each maps to what sets it: a file's name, or "the command line".
    explicit_keys: dict[str, str] = field(default_factory=dict)
    conditions: SearchConditions | None = None  # what the job must match to count as tuned; None if it cannot
    trials: int | None = None  # the search's budget
    seeds: int | None = None
    inherited_from: str | None = None  # the method that the settings were tuned for, if it is not the job's
    # A preset that was tuned for another method with the same framework. It is not applied, only named in a warning.
    other_methods_preset: str | None = None


@dataclass(frozen=True)
class _Preset:
    name: str  # its path without .yaml, such as my_presets/cora/grace
    settings: dict[str, Any]  # the values that it sets, by dotted key
    search_record: dict[str, Any]  # by dotted key; empty if it has none
    method: str | None  # the method that it was tuned for
    assumed_choices: Choices  # the options that it is taken to be tuned with, where `search_record` names none

    @classmethod
    def read(cls, name: str, composer: Composer, method: str | None, assumed_choices: Choices) -> "_Preset | None":
        """None if there is no such file."""
        lineage = composer.lineage(name)
        if not lineage:
            return None
        settings: dict[str, Any] = {}
        search_record: dict[str, Any] = {}
        for file in reversed(lineage):
            settings |= {key: value for key, value in file.settings.items() if group_of(key) != "searched"}
            search_record |= nested.flattened(file.content.get("searched") or {})
        return cls(name, settings, search_record, method, assumed_choices)

    @property
    def folder(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_builtin(self) -> bool:
        return self.folder == "tuned"

    @property
    def source(self) -> str:
        """Such as "a validation search of 12 settings (80.60 over 2 seeds)"."""
        return str(self.settings.get(f"presets.{self.folder}", ""))

    @property
    def is_from_search(self) -> bool:
        """Can be true without a `search_record`, which only `gasser-preset` writes."""
        return self.source.startswith(VALIDATION_SEARCH)

    @property
    def is_hand_written(self) -> bool:
        """Whether it is a user's preset that did not come from a search."""
        return not self.is_builtin and not self.is_from_search

    @property
    def search_budget(self) -> tuple[int | None, int | None]:
        """The numbers of trials and of seeds. A preset's file states them only in its `source`."""
        return _number_before("setting", self.source), _number_before("seed", self.source)

    def option_tuned_for(self, group: str, choices: Choices) -> str | None:
        """The group's option in the preset's search. If that is unknown, it is taken to be the job's."""
        assumed_option = self.assumed_choices.get(group, choices.get(group))
        return self.search_record.get(f"choices.{group}", assumed_option)

    def matches_choice(self, group: str, choices: Choices) -> bool:
        return self.option_tuned_for(group, choices) == choices.get(group)


def _number_before(noun: str, text: str) -> int | None:
    match = re.search(rf"(\d[\d,]*) {noun}", text)
    return int(match[1].replace(",", "")) if match else None


def apply_presets(config: Config, choices: Choices, overrides: Sequence[str], composer: Composer) -> Tuning:
    """Changes `config` in place. Keys that the method's file, the experiment or the command line sets are kept."""
    method_files = composer.lineage(f"method/{choices.get('method')}")
    experiment_files = composer.lineage(f"experiment/{choices.get('experiment')}")
    explicit_keys = _explicit_keys([*method_files, *experiment_files], overrides)
    skips_searched_presets = _skips_searched_presets(config, choices, method_files, explicit_keys)
    candidates = [*_component_presets(method_files, choices, composer), _method_preset(method_files, choices, composer)]
    presets = _active_presets(candidates, skips_searched_presets)

    _restore_variant_settings(config, choices, explicit_keys, composer)
    applied: dict[str, Any] = {}
    for preset in presets:
        applied |= _applicable_settings(preset, config, choices, explicit_keys, composer)
    for key, value in applied.items():
        nested.update(config, key, value)

    preset_choices = {preset.folder: preset.name.removeprefix(f"{preset.folder}/") for preset in presets}
    tuning = Tuning(preset_choices, applied, explicit_keys)
    search_presets = [preset for preset in presets if preset.is_from_search]
    if search_presets:
        return _with_search_details(tuning, search_presets[-1], choices)
    if skips_searched_presets:
        return tuning
    return replace(tuning, other_methods_preset=_other_methods_preset(method_files, choices, composer))


def with_tuned_overrides(overrides: list[str], composer: Composer) -> list[str]:
    """Adds an override for each tuned setting, so that Hydra's `--cfg` shows them."""
    composed = composer.compose(overrides)
    tuning = apply_presets(composed.config, composed.choices, overrides, composer)
    return [*overrides, *(f"++{key}={format_value(value)}" for key, value in tuning.applied.items())]


def _explicit_keys(config_files: list[ConfigFile], overrides: Sequence[str]) -> dict[str, str]:
    """Maps each key that these files or overrides set to the file's name, or to "the command line"."""
    set_by = {}
    for file in config_files:
        for key in file.settings:
            if "search" not in key.split("."):  # `framework.search.lr` lists values to try, and sets none
                set_by[key] = f"{file.name}.yaml"
    return set_by | dict.fromkeys(map(key_of, overrides), "the command line")


def _is_explicit(key: str, explicit_keys: Mapping[str, str]) -> bool:
    """`encoder.arguments={K:3}` sets `encoder.arguments.K` too, but the choice `encoder=sage` sets no key below it."""
    dotted_keys = [explicit_key for explicit_key in explicit_keys if "." in explicit_key]
    return key in explicit_keys or any(is_within(key, parent) for parent in dotted_keys)


def _skips_searched_presets(
    config: Config, choices: Choices, method_files: list[ConfigFile], explicit_keys: Mapping[str, str]
) -> bool:
    """Whether to skip every preset that came from a search, even the user's."""
    if choices["tuning"] != "none":
        return False
    if "tuning" in explicit_keys or "search" in config:
        return True  # the user asked for tuning=none, or the job is a trial, which must start untuned
    # A method's file that chooses tuning=none only opts out of the built-in presets.
    method_defaults = [entry for file in method_files for entry in file.content.get("defaults", [])]
    is_chosen_by_method = {"override /tuning": "none"} in method_defaults
    return not is_chosen_by_method


def _component_presets(method_files: list[ConfigFile], choices: Choices, composer: Composer) -> list[_Preset | None]:
    """The presets that are named after the base method's components (1 and 2 above).

    A preset with no search record is assumed to have been tuned with the components in its path.
    """
    base_method = method_files[-1].option if method_files else None
    inherits_from_base = len(method_files) > 1
    base_choices = composer.compose([f"method={base_method}"]).choices if inherits_from_base else choices
    components = {group: base_choices[group] for group in METHOD_GROUPS}
    path = "/".join(map(str, [choices["dataset"], *components.values()]))
    user_preset = _Preset.read(f"my_presets/{path}", composer, base_method, assumed_choices=components)
    is_base_user_defined = bool(method_files) and not method_files[-1].is_builtin
    if is_base_user_defined:
        return [user_preset]  # the built-in presets were tuned for other methods
    builtin_name = f"tuned/{choices['tuning']}/{path}"
    builtin_preset = _Preset.read(builtin_name, composer, base_method, assumed_choices=components | _ASSUMED_CHOICES)
    return [builtin_preset, user_preset]


def _method_preset(method_files: list[ConfigFile], choices: Choices, composer: Composer) -> _Preset | None:
    """The user's preset for this method, or else for its nearest ancestor (3 above)."""
    components = "/".join(str(choices[group]) for group in METHOD_GROUPS)
    for method in (file.option for file in method_files):
        # A search whose command line swapped one of the method's components is saved under the longer name.
        for path in (f"{method}/{components}", method):
            preset = _Preset.read(f"my_presets/{choices['dataset']}/{path}", composer, method, assumed_choices={})
            if preset is not None:
                return preset
    return None


def _active_presets(candidates: list[_Preset | None], skips_searched_presets: bool) -> list[_Preset]:
    presets: list[_Preset] = []
    for preset in candidates:
        if preset is None or (skips_searched_presets and preset.is_from_search):
            continue
        if preset.search_record:
            # A preset that `gasser-preset` wrote is complete, so only hand-written presets still apply before it.
            presets = [earlier for earlier in presets if earlier.is_hand_written]
        presets.append(preset)
    return presets


def _applicable_settings(
    preset: _Preset, config: Config, choices: Choices, explicit_keys: Mapping[str, str], composer: Composer
) -> dict[str, Any]:
    """The preset's settings that apply to the job. Ablated keys and explicit keys are skipped.

    If the job has another component than the preset was tuned with, such as another encoder, that component takes only
    the arguments that it uses.
    """
    ablated_keys = _ablated_keys(preset, choices, composer)
    settings = {}
    for key, value in preset.settings.items():
        group, _, name = key.partition(".")
        has_other_component = not preset.matches_choice(group, choices)
        if has_other_component and not _uses_argument(config[group], name):
            continue
        if key not in ablated_keys and not _is_explicit(key, explicit_keys):
            settings[key] = value
    return settings


def _uses_argument(component: Config, name: str) -> bool:
    """A component's file lists under `_ignored_` the arguments that it accepts but does not use."""
    return name in component and name not in component.get("_ignored_", ())


def _ablated_keys(preset: _Preset, choices: Choices, composer: Composer) -> set[str]:
    """The keys in which the job's components differ from the searched ones. Setting them would undo an ablation."""
    keys: set[str] = set()
    for group in TUNABLE_GROUPS:
        if preset.matches_choice(group, choices):
            continue
        job_lineage = composer.lineage(f"{group}/{choices[group]}")
        keys.update(files.variant_settings(job_lineage))
        job_settings = files.merged_settings(job_lineage)
        searched_option = preset.option_tuned_for(group, choices)
        searched_settings = files.merged_settings(composer.lineage(f"{group}/{searched_option}"))
        is_same_class = searched_settings.get(f"{group}._target_") == job_settings.get(f"{group}._target_")
        if is_same_class:
            keys.update(key for key, value in job_settings.items() if value != searched_settings.get(key))
    return keys


def _restore_variant_settings(
    config: Config, choices: Choices, explicit_keys: Mapping[str, str], composer: Composer
) -> None:
    """Restores the values of a variant: a user's file that inherits from another option and changes it.

    For example, augmentation/no_mask.yaml inherits from `random` and sets `mask: 0`. Hydra merges the files in
    framework/, pairing/ and preset/ after the variant, so they may overwrite `mask`. This function undoes such a change
    by a built-in file, and keeps a change by a user's file.
    """
    later_files = []
    for group in ("pairing", "preset", "framework"):
        later_files += composer.lineage(f"{group}/{choices.get(group)}")
    set_later_by_user = files.merged_settings([file for file in later_files if not file.is_builtin])
    for group in ("augmentation", "encoder", "probe"):
        lineage = composer.lineage(f"{group}/{choices[group]}")
        for key, value in files.variant_settings(lineage).items():
            if key not in set_later_by_user and not _is_explicit(key, explicit_keys):
                nested.update(config, key, value)


def _with_search_details(tuning: Tuning, preset: _Preset, choices: Choices) -> Tuning:
    """Adds the search's budget. Then sets `inherited_from` if the search tuned another method, else `conditions`."""
    trials, seeds = preset.search_budget
    tuning = replace(tuning, trials=trials, seeds=seeds)
    has_same_components = all(preset.matches_choice(group, choices) for group in METHOD_GROUPS)
    is_same_method = preset.method == choices.get("method") and has_same_components
    if preset.method and not is_same_method:
        return replace(tuning, inherited_from=preset.method)
    return replace(tuning, conditions=_search_conditions(preset, choices, [*tuning.applied, *tuning.explicit_keys]))


def _search_conditions(preset: _Preset, choices: Choices, job_keys: list[str]) -> SearchConditions | None:
    """What the job must match to be reported as tuned. `job_keys` are the keys that presets, files or overrides set.

    None if the job can never match: its choices differ from the search's, or it sets a hyperparameter that the search
    did not set.
    """
    if not all(preset.matches_choice(group, choices) for group in choices):
        return None
    record = preset.search_record
    hyperparameters = [key for key in job_keys if is_hyperparameter(key)]
    if not all(key in preset.settings or key in record for key in hyperparameters):
        return None
    # A key that the job does not set still has its default, and needs no check.
    assumed = {key: value for key, value in _ASSUMED_SETTINGS.items() if key in job_keys}
    # The settings that the search ran with.
    recorded = {key: value for key, value in record.items() if group_of(key) not in ("choices", "code", "graph")}
    # The hyperparameters that the search chose.
    tuned = {key: value for key, value in preset.settings.items() if key in hyperparameters}
    return SearchConditions(
        settings=assumed | recorded | tuned, code_digests=record.get("code", []), graph_fingerprint=record.get("graph")
    )


def _other_methods_preset(method_files: list[ConfigFile], choices: Choices, composer: Composer) -> str | None:
    """The name of another method's tuned preset for the same framework, which the user may have expected to apply."""
    if method_files and method_files[-1].is_builtin:
        return None  # a built-in method is not mistaken for another one
    dataset = choices["dataset"]
    paths = sorted(path for folder in composer.user_folders for path in folder.glob(f"my_presets/{dataset}/*.yaml"))
    for path in paths:
        preset = _Preset.read(f"my_presets/{dataset}/{path.stem}", composer, method=path.stem, assumed_choices={})
        if preset and preset.is_from_search and preset.search_record.get("choices.framework") == choices["framework"]:
            return preset.name
    if not method_files:
        return None  # without `method=`, any built-in preset for these components has applied
    builtin_name = "tuned/" + "/".join(str(choices[group]) for group in ("tuning", "dataset", *METHOD_GROUPS))
    return builtin_name if composer.lineage(builtin_name) else None
