"""Applies presets, which are YAML files of tuned hyperparameters, to a job's config.

A key is explicit if the method's file, the experiment's file or the command line sets it. No preset changes such a key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gasser.config import nested
from gasser.config.ablations import ablated_keys, variant_settings_to_restore
from gasser.config.composer import Choices, Composer
from gasser.config.files import ConfigFile
from gasser.config.keys import METHOD_GROUPS, is_within, key_of
from gasser.config.nested import Config
from gasser.config.overrides import format_value
from gasser.config.presets import Preset, PresetFinder
from gasser.config.search_conditions import SearchConditions, conditions_for

_COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class Tuning:
    """What the presets did to one job."""

    preset_choices: dict[str, str] = field(default_factory=dict)  # such as {"my_presets": "cora/grace"}
    applied: dict[str, Any] = field(default_factory=dict)  # the values that the presets set, by dotted key
    # Each explicit key maps to what sets it: a file's name, or "the command line".
    explicit_keys: dict[str, str] = field(default_factory=dict)
    # The settings, code and graph that the preset was searched with. The job is reported as tuned only if it has the
    # same. None if no searched preset applies, if the search was for another method or component, or if the job sets
    # a hyperparameter that the search did not.
    conditions: SearchConditions | None = None
    num_trials: int | None = None  # of the preset's search
    num_seeds: int | None = None  # of each trial
    inherited_from: str | None = None  # the method that the settings were tuned for, if it is not the job's
    # A preset that was tuned for another method with the same framework. It is not applied, only named in a warning.
    unapplied_similar_preset: str | None = None

    def is_set_on_command_line(self, key: str) -> bool:
        return self.explicit_keys.get(key) == _COMMAND_LINE

    @property
    def keys_set_by_method(self) -> list[str]:
        return [key for key, set_by in self.explicit_keys.items() if set_by.startswith("method/")]


def apply_presets(config: Config, choices: Choices, overrides: Sequence[str], composer: Composer) -> Tuning:
    """Changes `config` in place. `choices` maps each config group to the job's option, as in {"encoder": "gcn"}."""
    method_files = composer.lineage(f"method/{choices.get('method')}")
    experiment_files = composer.lineage(f"experiment/{choices.get('experiment')}")
    explicit_keys = _explicit_keys([*method_files, *experiment_files], overrides)
    untuned = _must_run_untuned(config, choices, method_files, explicit_keys)
    finder = PresetFinder(choices, composer)
    presets = finder.active_presets(untuned)

    # Hydra may have merged built-in files over the values of a user's file, such as augmentation/no_mask.yaml.
    # Put the user's values back.
    _set_unless_explicit(config, variant_settings_to_restore(choices, composer), explicit_keys)

    preset_settings: Config = {}
    for preset in presets:
        preset_settings |= _applicable_settings(preset, config, choices, composer)
    applied = _set_unless_explicit(config, preset_settings, explicit_keys)

    preset_choices = {preset.folder: preset.name.removeprefix(f"{preset.folder}/") for preset in presets}
    tuning = Tuning(preset_choices=preset_choices, applied=applied, explicit_keys=explicit_keys)
    if untuned:
        return tuning
    searched_presets = [preset for preset in presets if preset.is_from_search]
    if not searched_presets:
        return replace(tuning, unapplied_similar_preset=finder.unapplied_similar_preset())

    preset = searched_presets[-1]  # it overrides the others
    tuning = replace(tuning, num_trials=preset.num_trials, num_seeds=preset.num_seeds)
    if _is_tuned_for_another_method(preset, choices):
        return replace(tuning, inherited_from=preset.method)
    return replace(tuning, conditions=conditions_for(preset, choices, configured_keys=[*applied, *explicit_keys]))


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
    return set_by | dict.fromkeys(map(key_of, overrides), _COMMAND_LINE)


def _set_unless_explicit(config: Config, settings: Config, explicit_keys: Mapping[str, str]) -> Config:
    """Returns the settings that were set."""
    # `encoder.arguments={K:3}` sets `encoder.arguments.K` too, but the choice `encoder=sage` sets no key below it.
    explicit_dotted_keys = [key for key in explicit_keys if "." in key]
    applied = {}
    for key, value in settings.items():
        is_explicit = key in explicit_keys or any(is_within(key, parent) for parent in explicit_dotted_keys)
        if not is_explicit:
            nested.update(config, key, value)
            applied[key] = value
    return applied


def _must_run_untuned(
    config: Config, choices: Choices, method_files: list[ConfigFile], explicit_keys: Mapping[str, str]
) -> bool:
    """Whether to skip every preset that came from a search, even the user's.

    `tuning=none` always skips the built-in presets. It skips the user's searched presets too, unless only the method's
    file chose `tuning=none`.
    """
    if choices["tuning"] != "none":
        return False
    is_search_trial = "search" in config
    is_overridden = "tuning" in explicit_keys
    if is_search_trial or is_overridden:
        return True
    method_defaults = [entry for file in method_files for entry in file.content.get("defaults", [])]
    is_chosen_by_method = {"override /tuning": "none"} in method_defaults  # an entry of Hydra's `defaults:` list
    return not is_chosen_by_method


def _applicable_settings(preset: Preset, config: Config, choices: Choices, composer: Composer) -> Config:
    """The preset's settings, without those that would undo an ablation or that a swapped component does not use.

    A component is swapped if the preset was tuned with another one, such as encoder=gcn for a job with encoder=sage.
    """
    ablated = ablated_keys(preset, choices, composer)
    swapped_groups = preset.swapped_groups(choices)
    settings = {}
    for key, value in preset.settings.items():
        group, _, name = key.partition(".")
        is_unused = group in swapped_groups and not _uses_argument(config[group], name)
        if key not in ablated and not is_unused:
            settings[key] = value
    return settings


def _uses_argument(component: Config, name: str) -> bool:
    """A component's file lists under `_ignored_` the arguments that it accepts but does not use."""
    return name in component and name not in component.get("_ignored_", ())


def _is_tuned_for_another_method(preset: Preset, choices: Choices) -> bool:
    """A method with a swapped framework, augmentation or encoder counts as another method."""
    if not preset.method:
        return False
    has_swapped_component = any(group in METHOD_GROUPS for group in preset.swapped_groups(choices))
    return preset.method != choices.get("method") or has_swapped_component
