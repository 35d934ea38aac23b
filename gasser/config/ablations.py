"""Keeps tuned presets from undoing an ablation, in which a job swaps one component of a tuned method.

A variant is a user's config file that inherits from another option and changes some of its values. For example,
augmentation/no_mask.yaml inherits from `random` and sets `mask: 0`.
"""

from gasser.config.composer import Choices, Composer
from gasser.config.files import ConfigFile, merged_settings
from gasser.config.keys import TUNABLE_GROUPS
from gasser.config.nested import Config
from gasser.config.presets import Preset

# Hydra merges these groups' files after a variant, so they may overwrite its values.
_GROUPS_MERGED_AFTER_VARIANTS = (
    "pairing",  # defaults for one framework with one augmentation, such as pairing/mvgrl/span.yaml
    "preset",  # defaults for one dataset with one framework, such as preset/cora/grace.yaml; not a tuned `Preset`
    "framework",
)


def variant_settings_to_restore(choices: Choices, composer: Composer) -> Config:
    """The values that the job's variants set, by dotted key.

    A value that a built-in file overwrote must be restored. A value that a user's file overwrote is left out.
    """
    later_files = []
    for group in _GROUPS_MERGED_AFTER_VARIANTS:
        later_files += composer.lineage(f"{group}/{choices.get(group)}")
    overwritten_by_user = merged_settings([file for file in later_files if not file.is_builtin])
    settings: Config = {}
    for group in ("augmentation", "encoder", "probe"):  # the tunable groups that are merged before `later_files`
        settings |= _variant_settings(composer.lineage(f"{group}/{choices[group]}"))
    return {key: value for key, value in settings.items() if key not in overwritten_by_user}


def ablated_keys(preset: Preset, choices: Choices, composer: Composer) -> set[str]:
    """The keys that the preset must not set, because the job swapped a component in order to change them."""
    keys: set[str] = set()
    for group in preset.swapped_groups(choices) & set(TUNABLE_GROUPS):
        job_files = composer.lineage(f"{group}/{choices[group]}")
        tuned_files = composer.lineage(f"{group}/{preset.choices[group]}")
        keys.update(_variant_settings(job_files))  # such as `augmentation.mask`, for no_mask
        keys.update(_differing_arguments(group, job_files, tuned_files))  # such as `encoder.model`, for sage and gat
    return keys


def _variant_settings(lineage: list[ConfigFile]) -> Config:
    """Empty if the option is not a variant."""
    inheriting_files = lineage[:-1]  # the last file is the base option
    return merged_settings([file for file in inheriting_files if not file.is_builtin])


def _differing_arguments(group: str, job_files: list[ConfigFile], tuned_files: list[ConfigFile]) -> list[str]:
    """The keys in which two options of the same class differ. Options of different classes are not compared."""
    job_settings = merged_settings(job_files)
    tuned_settings = merged_settings(tuned_files)
    class_key = f"{group}._target_"
    if job_settings.get(class_key) != tuned_settings.get(class_key):
        return []
    return [key for key, value in job_settings.items() if value != tuned_settings.get(key)]
