"""Finds a job's tuned settings, lays them over its config, and says whether it runs as it was searched."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gasser.config import files, nested
from gasser.config.composer import Choices, Composer
from gasser.config.keys import TUNABLE_GROUPS, group_of, key_of
from gasser.config.nested import Config
from gasser.config.overrides import written

# A preset states its source under `presets:`. If it came from tuning, the source starts with these words.
SEARCHED = "a validation search"
# A method's parts. A preset that is shared between methods is named after the dataset and these.
PARTS = ("framework", "augmentation", "encoder")
# The settings that a search is assumed to have run with, where its preset does not say.
_USUAL_PROTOCOL = {"dataset.train_per_class": None, "task.inductive": False}
_USUAL_CHOICES = {"task": "classify", "probe": "logistic"}
_NOT_SETTINGS = ("choices", "code", "graph")


@dataclass(frozen=True)
class Searched:
    """What a job must share with a search to be called tuned."""

    settings: dict[str, Any]  # by dotted key
    code: list[str]  # digests of the user's modules
    graph: str | None  # its fingerprint


@dataclass(frozen=True)
class Tuning:
    """Which presets a job got, and what they changed."""

    presets: dict[str, str] = field(default_factory=dict)  # the names of those that applied, by their folder
    applied: dict[str, Any] = field(default_factory=dict)  # what they set, by dotted key
    pinned: dict[str, str] = field(default_factory=dict)  # the keys that win over presets, with what sets each
    searched: Searched | None = None  # None where its choices or its keys already differ from the search's
    trials: int | None = None  # the search's budget
    seeds: int | None = None
    inherits: str | None = None  # the method whose tuned settings these are, if not the job's own
    passed_over: str | None = None  # a tuned preset for the same framework, which belongs to another method


@dataclass(frozen=True)
class _Preset:
    name: str
    settings: dict[str, Any]
    searched: dict[str, Any]  # the choices, the other settings, the code and the graph that it was found with
    complete: bool  # `gasser-preset` wrote it, so it includes what its search took from other tuned presets

    @classmethod
    def read(cls, name: str, composer: Composer) -> "_Preset | None":
        lineage = composer.lineage(name)
        if not lineage:
            return None
        settings: dict[str, Any] = {}
        searched: dict[str, Any] = {}
        for file in reversed(lineage):
            settings |= {key: value for key, value in file.settings.items() if group_of(key) != "searched"}
            searched |= nested.flattened(file.content.get("searched") or {})
        return cls(name, settings, searched, complete=bool(searched))

    @property
    def folder(self) -> str:
        return self.name.partition("/")[0]

    @property
    def source(self) -> str:
        return str(self.settings.get(f"presets.{self.folder}", ""))

    @property
    def from_search(self) -> bool:
        return self.source.startswith(SEARCHED)

    def count(self, noun: str) -> int | None:
        """How many of `setting` or `seed` the search tried, as the source states it."""
        found = re.search(rf"(\d[\d,]*) {noun}", self.source)
        return int(found[1].replace(",", "")) if found and self.from_search else None


def tune(config: Config, choices: Choices, overrides: Sequence[str], composer: Composer) -> Tuning:
    """Lays the job's presets over `config`, but not over keys that its method, experiment or command line sets."""
    methods = composer.lineage(f"method/{choices.get('method')}")
    pinned = _pinned([*methods, *composer.lineage(f"experiment/{choices.get('experiment')}")], overrides)
    # `tuning=none` turns off all tuned presets. If only the method's file says so, the user's presets still apply.
    by_method = any({"override /tuning": "none"} in file.content.get("defaults", []) for file in methods)
    only_by_method = by_method and "search" not in config and "tuning" not in pinned
    untuned = choices["tuning"] == "none" and not only_by_method

    shared, base_method = _shared_presets(methods, choices, composer)
    own, owner = _methods_preset(methods, choices, composer)
    presets = _in_force([*shared, own], untuned)

    _restore_variants(config, choices, pinned, composer)
    applied = {}
    for preset in presets:
        kept = _variants_keys(preset, choices, composer)
        for key, value in preset.settings.items():
            if _fits(key, preset, config, choices) and key not in kept and not _is_pinned(key, pinned):
                applied[key] = value
    for key, value in applied.items():
        nested.update(config, key, value)

    names = {preset.folder: preset.name.partition("/")[2] for preset in presets}
    searched = [preset for preset in presets if preset.from_search]
    if not searched:
        passed_over = None if untuned else _passed_over(methods, choices, composer)
        return Tuning(names, applied, pinned, passed_over=passed_over)
    winner = searched[-1]
    tuned_for = owner if winner is own else base_method
    same_parts = all(winner.searched.get(f"choices.{group}", choices[group]) == choices[group] for group in PARTS)
    inherits = None if same_parts and tuned_for == choices.get("method") else tuned_for
    as_searched = None if inherits else _as_searched(winner, choices, [*applied, *pinned])
    trials, seeds = winner.count("setting"), winner.count("seed")
    return Tuning(names, applied, pinned, as_searched, trials, seeds, inherits)


def with_tuned(overrides: list[str], composer: Composer) -> list[str]:
    """Adds an override for each tuned setting, so that Hydra's own display of the config shows them."""
    composed = composer.compose(overrides)
    tuning = tune(composed.config, composed.choices, overrides, composer)
    return [*overrides, *(f"++{key}={written(value)}" for key, value in tuning.applied.items())]


def _pinned(setters: list[files.ConfigFile], overrides: Sequence[str]) -> dict[str, str]:
    """The keys that presets may not change, each with the file or the command line that sets it."""
    pinned = {}
    for file in setters:
        for key in file.settings:
            if "search" not in key.split("."):
                pinned[key] = f"{file.name}.yaml"
    return pinned | dict.fromkeys(map(key_of, overrides), "the command line")


def _is_pinned(key: str, pinned: Mapping[str, str]) -> bool:
    """`encoder.arguments={K:3}` pins `encoder.arguments.K`, but the choice `encoder=sage` pins nothing."""
    return key in pinned or any("." in other and key.startswith(f"{other}.") for other in pinned)


def _shared_presets(
    methods: list[files.ConfigFile], choices: Choices, composer: Composer
) -> tuple[list[_Preset | None], str | None]:
    """The presets named after the base method's parts, and that method. The base is the one that inherits from none."""
    root = methods[-1] if methods else None
    parts = choices
    if root is not None and len(methods) > 1:
        parts = composer.compose([f"method={root.option}"]).choices
    name = "/".join([str(choices["dataset"]), *(str(parts[group]) for group in PARTS)])
    names = [f"my_presets/{name}"]
    if root is None or root.shipped:
        names.insert(0, f"tuned/{choices['tuning']}/{name}")
    presets = [_Preset.read(name, composer) for name in names]
    for preset in filter(None, presets):
        for group in PARTS:
            preset.searched.setdefault(f"choices.{group}", parts[group])
        if preset.folder == "tuned":
            for group, option in _USUAL_CHOICES.items():
                preset.searched.setdefault(f"choices.{group}", option)
    return presets, root.option if root else None


def _methods_preset(
    methods: list[files.ConfigFile], choices: Choices, composer: Composer
) -> tuple[_Preset | None, str | None]:
    """The user's preset for this method or else its nearest ancestor, and the method that it belongs to."""
    parts = "/".join(str(choices[group]) for group in PARTS)
    for method in methods:
        name = f"my_presets/{choices['dataset']}/{method.option}"
        # The longer name is for a search whose command swapped one of the method's parts.
        preset = _Preset.read(f"{name}/{parts}", composer) or _Preset.read(name, composer)
        if preset is not None:
            return preset, method.option
    return None, None


def _in_force(found: list[_Preset | None], untuned: bool) -> list[_Preset]:
    """The presets that apply. A complete one replaces earlier tuned presets, and one written by hand adds to them."""
    presets: list[_Preset] = []
    for preset in filter(None, found):
        if untuned and preset.from_search:
            continue
        if preset.complete:
            presets = [earlier for earlier in presets if earlier.folder != "tuned" and not earlier.from_search]
        presets.append(preset)
    return presets


def _fits(key: str, preset: _Preset, config: Config, choices: Choices) -> bool:
    """Whether the preset's key applies. If the job has swapped the component, the new one must have that key too."""
    group, _, name = key.partition(".")
    if preset.searched.get(f"choices.{group}", choices.get(group)) == choices.get(group):
        return True
    return name in config[group] and name not in config[group].get("_ignored_", ())


def _variants_keys(preset: _Preset, choices: Choices, composer: Composer) -> set[str]:
    """The keys in which the job's components differ from the searched ones. To tune them would undo an ablation."""
    keys: set[str] = set()
    for group in TUNABLE_GROUPS:
        searched = preset.searched.get(f"choices.{group}", choices[group])
        if searched == choices[group]:
            continue
        lineage = composer.lineage(f"{group}/{choices[group]}")
        keys.update(files.variant_settings(lineage))
        old = files.combined(composer.lineage(f"{group}/{searched}"))
        new = files.combined(lineage)
        if old.get(f"{group}._target_") == new.get(f"{group}._target_"):
            keys.update(key for key in new if new[key] != old.get(key))
    return keys


def _restore_variants(config: Config, choices: Choices, pinned: Mapping[str, str], composer: Composer) -> None:
    """Puts back what a user's variant of a component sets, since Hydra merges shipped presets over it."""
    later = [file for group in ("pairing", "preset") for file in composer.lineage(f"{group}/{choices.get(group)}")]
    later += composer.lineage(f"framework/{choices['framework']}")
    users_later_settings = files.combined([file for file in later if not file.shipped])
    for group in ("augmentation", "encoder", "probe"):
        for key, value in files.variant_settings(composer.lineage(f"{group}/{choices[group]}")).items():
            if key not in users_later_settings and not _is_pinned(key, pinned):
                nested.update(config, key, value)


def _as_searched(preset: _Preset, choices: Choices, keys: list[str]) -> Searched | None:
    """What the job must match to be called tuned. None if its choices differ, or it sets a key the search did not."""
    if any(preset.searched.get(f"choices.{group}", option) != option for group, option in choices.items()):
        return None
    settings = {key: value for key, value in preset.searched.items() if group_of(key) not in _NOT_SETTINGS}
    for key in keys:
        if key in _USUAL_PROTOCOL:
            settings.setdefault(key, _USUAL_PROTOCOL[key])
        if group_of(key) in TUNABLE_GROUPS and "." in key:
            if key not in preset.settings and key not in settings:
                return None
            settings[key] = preset.settings.get(key, settings.get(key))
    return Searched(settings, preset.searched.get("code", []), preset.searched.get("graph"))


def _passed_over(methods: list[files.ConfigFile], choices: Choices, composer: Composer) -> str | None:
    """Another method's tuned preset that the user may have expected this untuned job to take, for a warning."""
    if methods and methods[-1].shipped:
        return None
    dataset = choices["dataset"]
    paths = sorted(path for folder in composer.user_folders for path in folder.glob(f"my_presets/{dataset}/*.yaml"))
    for path in paths:
        preset = _Preset.read(f"my_presets/{dataset}/{path.stem}", composer)
        if preset and preset.from_search and preset.searched.get("choices.framework") == choices["framework"]:
            return preset.name
    shipped = "/".join(str(choices[group]) for group in ("tuning", "dataset", *PARTS))
    return f"tuned/{shipped}" if methods and composer.lineage(f"tuned/{shipped}") else None
