"""Builds a job's components from their `_target_`."""

import dataclasses
import inspect
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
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
from gasser.support.memory import keep_freed_memory
from gasser.support.ranks import Ranks
from gasser.support.runtime import Runtime
from gasser.tasks.base import Task

# A worker runs many jobs, and `threads` must not carry over from one to the next.
_DEFAULT_THREADS = torch.get_num_threads()
# Presets and frameworks set these for every option of a group; a user's class may do without.
_SHARED = {"augmentation": ("drop", "add", "mask"), "dataset": ("train_per_class", "directed")}


def build(job: Job, group: str, *bases: type, **more: Any) -> Any:
    arguments = job.component(group)
    target, option = arguments.pop("_target_"), job.choices.get(group)
    named = f"{group}={option}" if option else group
    ogb.require(target)
    try:
        kind = resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise GasserError(
            f"{named} names {target}, which cannot be imported ({error}). Fix its _target_, or put the "
            "module in the folder that you give to -cd."
        ) from error

    if group == "dataset" and not (isinstance(kind, type) and issubclass(kind, Dataset)):
        kind, arguments = PygDataset, _as_pyg_dataset(kind, arguments)

    if clash := set(arguments) & set(more):
        raise GasserError(f"There is no key {group}.{min(clash)}: write {min(clash)}=VALUE.")
    parameters = inspect.signature(kind).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for name in set(arguments) - set(parameters):
            if name not in _SHARED.get(group, ()) or job.given(f"{group}.{name}"):
                raise GasserError(
                    f"There is no key {group}.{name} with {named}. {suggestion(name, set(parameters) - set(more))}"
                )
            del arguments[name]
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise GasserError(f"{named} is {error}: add it to the YAML file.") from error
    with _keyed_errors(group):
        component = kind(**{name: _nested(value) for name, value in arguments.items()}, **more)
    if bases and not isinstance(component, bases):
        names = " or ".join(f"{base.__module__}.{base.__name__}" for base in bases)
        raise GasserError(f"{target} must be a subclass of {names}.")
    return component


def build_method(job: Job) -> Method:
    framework, encoder = build(job, "framework", Framework), build(job, "encoder", Encoder)
    return Method(framework, encoder, build(job, "augmentation", Augmentation))


def build_task(job: Job) -> Task:
    return build(job, "task", Task, probe=as_probe(build(job, "probe", Probe, Head)), metric=job.config["metric"])


def runtime_of(job: Job) -> Runtime:
    """Also sets up the process: its threads and its allocator."""
    config, ranks = job.config, Ranks.from_environment()
    # The number that ends a parallel worker's name, such as LokyProcess-3.
    number = multiprocessing.current_process().name.rpartition("-")[2]
    worker = int(number) if number.isdigit() else ranks.local
    runtime = Runtime.choose(config["device"], config["precision"], config["cuda_graphs"], worker)
    torch.set_num_threads(config["threads"] or _DEFAULT_THREADS)
    keep_freed_memory(large_blocks=False)
    return runtime.shared_by(ranks, config["device"])


def by_name(choices: dict[str, str]) -> tuple[Method, Task, int | None]:
    """The method, the task and the folds that `dataset=file` would have with these options."""
    for group, name in choices.items():
        if name not in (known := options(group)):
            raise GasserError(f"There is no {group}={name}. {suggestion(name, known)}")
    job = Job.composed(["dataset=file", "dataset.path=none", *map("=".join, choices.items())])
    return build_method(job), build_task(job), job.config["dataset"].get("folds")


def _as_pyg_dataset(loader: object, arguments: dict[str, Any]) -> dict[str, Any]:
    """Parts gasser's own dataset keys from those of another library's class."""
    own = {each.name for each in dataclasses.fields(Dataset)}
    theirs = {name: _nested(value) for name, value in arguments.items() if name not in own}
    theirs = {name: value for name, value in theirs.items() if value is not None or name not in ("name", "root")}
    return {name: arguments[name] for name in own & set(arguments)} | {"loader": loader, "arguments": theirs}


def _nested(value: Any) -> Any:
    if not (isinstance(value, dict) and isinstance(value.get("_target_"), str)):
        return value
    try:
        return instantiate(value, _convert_="all")
    except InstantiationException as error:
        raise GasserError(f"Could not build {value['_target_']}: {error.__cause__ or error}") from error


@contextmanager
def _keyed_errors(group: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise GasserError(f"{group}.{error}") from error
