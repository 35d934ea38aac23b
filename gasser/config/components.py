"""Builds a job's components from their `_target_`."""

import dataclasses
import inspect
import math
import multiprocessing
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from gasser.augmentations.base import Augmentation
from gasser.config.composing import options
from gasser.config.job import Job
from gasser.config.overrides import suggestion
from gasser.datasets import ogb
from gasser.datasets.base import Dataset
from gasser.datasets.pyg import PygDataset
from gasser.encoders.base import Encoder
from gasser.errors import GasserError, SettingError
from gasser.frameworks.base import Framework
from gasser.heads.base import Head
from gasser.method import Method
from gasser.probes.base import Probe
from gasser.probes.frozen import as_probe
from gasser.support.memory import keep_freed_memory, share_gpu
from gasser.support.ranks import Ranks
from gasser.support.runtime import Runtime
from gasser.tasks.base import Task

# Read once, so that one job's `threads` does not carry over to the next job in the same process.
_DEFAULT_THREADS = torch.get_num_threads()
_PYG_KEYS = ("scaffolds", "kind", "paths")  # keys of dataset=pyg that gasser reads and PyG's class does not
# Presets and frameworks set these keys for every option of a group. They are dropped if a user's class lacks them.
_OPTIONAL_KEYS = {"augmentation": ("drop", "add", "mask"), "dataset": ("train_per_class", "directed", *_PYG_KEYS)}


def build(job: Job, group: str, *bases: type, **extra_arguments: Any) -> Any:
    """Builds the group's component, which must be an instance of one of `bases`, if any are listed."""
    arguments = job.component(group)
    target = arguments.pop("_target_")
    constructor = _constructor(job, group)
    if group == "dataset" and not (isinstance(constructor, type) and issubclass(constructor, Dataset)):
        arguments = _pyg_dataset_arguments(constructor, arguments)
        constructor = PygDataset

    arguments = _accepted_arguments(job, group, inspect.signature(constructor), arguments, set(extra_arguments))
    try:
        arguments = {name: _instantiated(value) for name, value in arguments.items()}
        component = constructor(**arguments, **extra_arguments)
    except SettingError as error:
        raise GasserError(f"{group}.{error}") from error
    if bases and not isinstance(component, bases):
        names = " or ".join(f"{base.__module__}.{base.__name__}" for base in bases)
        raise GasserError(f"{target} must be a subclass of {names}.")
    return component


def argument_names(job: Job, group: str) -> list[str]:
    parameters = inspect.signature(_constructor(job, group)).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]


def _constructor(job: Job, group: str) -> Any:
    target = job.component(group)["_target_"]
    ogb.import_if_needed(target)
    try:
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise GasserError(
            f"{_choice_text(job, group)} names {target}, which cannot be imported ({error}). Fix its _target_, or put "
            "the module in the folder that you give to -cd."
        ) from error


def _choice_text(job: Job, group: str) -> str:
    option = job.choices.get(group)
    return f"{group}={option}" if option else group


def _accepted_arguments(
    job: Job, group: str, signature: inspect.Signature, arguments: dict[str, Any], extra_names: set[str]
) -> dict[str, Any]:
    """Drops the `_OPTIONAL_KEYS` that the class does not take, and refuses any other unknown or missing key."""
    clashing = set(arguments) & extra_names
    if clashing:
        name = sorted(clashing)[0]
        raise GasserError(f"There is no key {group}.{name}, since {name} is a top-level key: write {name}=VALUE.")
    parameters = signature.parameters
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    accepted = {}
    for name, value in arguments.items():
        is_droppable = name in _OPTIONAL_KEYS.get(group, ()) and not job.has_override(f"{group}.{name}")
        if has_kwargs or name in parameters:
            accepted[name] = value
        elif not is_droppable:
            hint = suggestion(name, set(parameters) - extra_names)
            raise GasserError(f"There is no key {group}.{name} with {_choice_text(job, group)}. {hint}")
    try:
        signature.bind(**accepted)
    except TypeError as error:  # its text is "missing a required argument: 'NAME'"
        raise GasserError(f"{_choice_text(job, group)} is {error}: add it to the YAML file.") from error
    return accepted


def build_method(job: Job) -> Method:
    framework = build(job, "framework", Framework)
    encoder = build(job, "encoder", Encoder)
    augmentation = build(job, "augmentation", Augmentation)
    return Method(framework, encoder, augmentation)


def build_task(job: Job) -> Task:
    probe = as_probe(build(job, "probe", Probe, Head))
    return build(job, "task", Task, probe=probe, metric=job.config["metric"])


def set_up_runtime(job: Job, workers: int = 1) -> Runtime:
    """Chooses the device and the precision, and sets this process's threads, allocator and share of a GPU."""
    config = job.config
    ranks = Ranks.from_environment()
    # A joblib worker's name ends with its number, as in LokyProcess-3.
    worker_suffix = multiprocessing.current_process().name.rpartition("-")[2]
    worker = int(worker_suffix) if worker_suffix.isdigit() else ranks.local
    runtime = Runtime.choose(config["device"], config["precision"], config["cuda_graphs"], worker)
    if runtime.device.type == "cuda" and workers > 1:
        names_one_gpu = ":" in config["device"]  # as in cuda:1
        num_gpus = 1 if names_one_gpu else torch.cuda.device_count()
        share_gpu(runtime.device, math.ceil(workers / num_gpus))
    torch.set_num_threads(config["threads"] or _DEFAULT_THREADS)
    runtime = runtime.shared_by(ranks, config["device"])
    return set_up_allocator(runtime, releases_large_allocations=True)  # safe for a graph of any size


def set_up_allocator(runtime: Runtime, releases_large_allocations: bool) -> Runtime:
    """Makes malloc keep freed memory for reuse. With `releases_large_allocations`, large ones go back to the OS."""
    keep_freed_memory(large_allocations=not releases_large_allocations)
    return dataclasses.replace(runtime, releases_large_allocations=releases_large_allocations)


def method_and_task_by_name(choices: dict[str, str]) -> tuple[Method, Task, int | None]:
    """Returns the method, the task and the number of folds, with the defaults that `dataset=file` gives them."""
    overrides = [_checked_choice(group, name) for group, name in choices.items()]
    # `dataset=file` requires a path. It is never opened, since the dataset is not built.
    job = Job.from_overrides(["dataset=file", "dataset.path=none", *overrides])
    return build_method(job), build_task(job), job.config["dataset"].get("folds")


def dataset_by_name(name: str, keys: dict[str, Any]) -> tuple[Dataset, Path]:
    """Builds `dataset=name` with these keys changed. Returns it with the default `data_root`."""
    overrides = [_checked_choice("dataset", name)]
    if "_target_" in keys:  # `dataset=pyg` has no default class, so it cannot be composed without one
        overrides.append(f"dataset._target_={keys['_target_']}")
    job = Job.from_overrides(overrides)
    job.config["dataset"].update(keys)
    return build(job, "dataset", Dataset), job.data_root


def _checked_choice(group: str, name: str) -> str:
    available = options(group)
    if name not in available:
        raise GasserError(f"There is no {group}={name}. {suggestion(str(name), available)}")
    return f"{group}={name}"


def _pyg_dataset_arguments(loader: object, arguments: dict[str, Any]) -> dict[str, Any]:
    """Arguments for a `PygDataset` that wraps `loader`, another library's class. Keys unknown to gasser go to it."""
    gasser_keys = {field.name for field in dataclasses.fields(Dataset)} | set(_PYG_KEYS)
    for_gasser, for_loader = {}, {}
    for name, value in arguments.items():
        is_unset = name in ("name", "root") and value is None  # pyg.yaml lists these, but not every class takes them
        if name in gasser_keys:
            for_gasser[name] = value
        elif not is_unset:
            for_loader[name] = _instantiated(value)
    return for_gasser | {"loader": loader, "arguments": for_loader}


def _instantiated(value: Any) -> Any:
    """Builds an argument that has a `_target_` of its own. Any other is returned as it is."""
    if not (isinstance(value, dict) and isinstance(value.get("_target_"), str)):
        return value
    try:
        return instantiate(value, _convert_="all")
    except InstantiationException as error:
        raise GasserError(f"Could not build {value['_target_']}: {error.__cause__ or error}") from error
