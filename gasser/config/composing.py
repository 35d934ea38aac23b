"""The config groups and their folders, and composition by Hydra itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hydra import compose, initialize_config_dir, version
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from gasser.config import borrowed
from gasser.errors import GasserError
from gasser.support.paths import CONF

COMPONENTS = ("dataset", "augmentation", "framework", "encoder", "attack", "task", "probe", "batches")
GROUPS = (*COMPONENTS, "logger", "method", "tuning", "schedule", "analysis", "experiment")
# Folders of hyperparameters. Defaults are in pairing/FRAMEWORK/AUGMENTATION.yaml and preset/DATASET/FRAMEWORK.yaml.
# `tuned` holds the results of gasser's searches, and `my_presets` those of the user's.
PRESET_GROUPS = ("pairing", "preset", "tuned", "my_presets")


def options(group: str, user_folders: Sequence[Path] = ()) -> list[str]:
    return sorted({path.stem for folder in (CONF, *user_folders) for path in folder.glob(f"{group}/*.yaml")})


def check_user_folders(folders: Sequence[Path]) -> None:
    """Refuses two config files with the same name, since Hydra would silently ignore the later one."""
    earlier_folders = [CONF]
    for folder in folders:
        if not folder.is_dir():
            raise GasserError(f"-cd {folder} is not a folder: give the one that holds your augmentation/ and so on.")
        if folder.resolve() in earlier_folders:
            continue
        for group in (*GROUPS, *PRESET_GROUPS):
            for path in folder.glob(f"{group}/**/*.yaml"):
                _check_unique(path, path.relative_to(folder), earlier_folders)
        earlier_folders.append(folder.resolve())


def _check_unique(path: Path, name: Path, earlier_folders: list[Path]) -> None:
    # A borrowed preset is a built-in one that has no file, only an entry in conf/borrowed_presets.yaml.
    if (CONF / name).exists() or name.as_posix() in borrowed.borrowed_presets():
        advice = "put it under my_presets/" if name.parts[0] in PRESET_GROUPS else "give it another name"
        raise GasserError(f"{path} is named like a file that gasser ships, which would win: {advice}.")
    for folder in earlier_folders:
        if (folder / name).exists():
            raise GasserError(f"{path} is named like {folder / name}, which would win: keep one of them.")


def search_path_overrides(user_folders: Sequence[Path]) -> list[str]:
    """The override that adds these folders to Hydra's search path, since its own -cd takes just one."""
    urls = [QuotedString(f"file://{folder.resolve()}", Quote.double).with_quotes() for folder in user_folders]
    return [f"hydra.searchpath=[{','.join(urls)}]"] if urls else []


@contextmanager
def isolated_hydra() -> Iterator[None]:
    """Clears Hydra's global state and restores it afterwards, since the caller may be a Hydra application too."""
    callers_hydra = GlobalHydra.instance().hydra
    callers_version = version.getbase()
    GlobalHydra.instance().clear()
    version.setbase("1.3")
    try:
        with borrowed.visible_to_hydra():
            yield
    finally:
        GlobalHydra.instance().hydra = callers_hydra
        version.VersionBase.instance().version_base = callers_version


@contextmanager
def hydra_loader() -> Iterator[ConfigLoader]:
    with isolated_hydra(), initialize_config_dir(str(CONF), job_name="gasser", version_base="1.3"):
        yield GlobalHydra.instance().config_loader()


def composed(overrides: Sequence[str], user_folders: Sequence[Path] = ()) -> DictConfig:
    """The config as Hydra itself composes it, with the `hydra` node. Where that is not needed, `Composer` is faster."""
    with hydra_loader():
        return compose("config", [*overrides, *search_path_overrides(user_folders)], return_hydra_config=True)
