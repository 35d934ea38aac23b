"""Trained models on disk: weights in safetensors, and the settings that rebuild them as JSON."""

import dataclasses
import inspect
import json
import logging
import os
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from safetensors import SafetensorError
from torch import nn

from gasser.augmentations.base import Augmentation
from gasser.augmentations.none import NoAugmentation
from gasser.encoders.base import Encoder
from gasser.encoders.pyg import Pyg
from gasser.errors import GasserError
from gasser.frameworks.base import Framework
from gasser.method import Method, Trained
from gasser.probes.head import Form, Head
from gasser.results import migration
from gasser.results.store import FORMAT, WEIGHTS
from gasser.support.scaling import Scaling
from gasser.support.tensor_files import Bundle
from gasser.tasks.predictor import Predictor
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)

Component = TypeVar("Component")
NO_LABELS = "the graph had no labels"
_HEAD = ("head/centre", "head/weight", "head/bias")  # no weight of a model has a slash in its name


class Stored(NamedTuple):
    trained: Trained
    predictor: Predictor | None
    no_head: str  # why there is no predictor


def save_model(trained: Trained, path: Path, predictor: Predictor | None = None) -> None:
    method, tensors = trained.method, dict(trained.model.state_dict())
    # An augmentation matters after training only if it changes what the encoder sees at inference.
    matters = type(method.augmentation).inference_view is not Augmentation.inference_view
    notes: dict[str, Any] = {
        "format": FORMAT,
        "framework": _describe(method.framework),
        "encoder": _describe(method.encoder),
        "augmentation": _describe(method.augmentation if matters else NoAugmentation()),
        "num_features": trained.num_features,
        "num_classes": trained.num_classes,
        "scaling": dataclasses.asdict(trained.scaling),
        "schema": trained.schema,
        "summary": trained.summary,
    }
    if predictor is not None:
        head = predictor.head
        tensors |= dict(zip(_HEAD, (head.form.centre, head.weight, head.bias), strict=True))
        notes["predictor"] = {"kind": predictor.kind, "names": predictor.names, "top": predictor.top}
        notes["predictor"]["two_kinds"] = predictor.two_kinds
        seen = vars(predictor.seen) if predictor.seen else {}
        tensors |= {f"seen/{name}": tensor for name, tensor in seen.items() if tensor is not None}
        notes["form"] = {"length": head.form.length, "start": head.form.start}
    Bundle(tensors, notes).save(path)


def load_model(path: Path) -> Stored:
    """`path` is a weights file, or the folder of a job that saved one."""
    path = path / WEIGHTS if path.is_dir() else path
    if not path.is_file():
        raise GasserError(f"{path} does not exist. A job stores its weights only with save=true.")
    try:
        stored = Bundle.load(path)
        notes, version = stored.notes, stored.notes["format"]
    except (SafetensorError, KeyError) as error:
        raise GasserError(f"{path} is not a model that gasser saved: give a job's folder.") from error
    if version > FORMAT:
        raise GasserError(f"{path} has format {version}, from a later release: upgrade gasser to read it.")
    notes = migration.model(notes)
    method = Method(
        _rebuild(notes["framework"], Framework),
        _rebuild(notes["encoder"], Encoder),  # type: ignore[type-abstract]
        _rebuild(notes["augmentation"], Augmentation),  # type: ignore[type-abstract]
    )
    model = method.build(notes["num_features"], notes["num_classes"], seed=0)
    tensors, predictor = dict(stored.tensors), None
    if "predictor" in notes:
        centre, weight, bias = map(tensors.pop, _HEAD)
        seen = {name.removeprefix("seen/"): tensors.pop(name) for name in stored.tensors if name.startswith("seen/")}
        head = Head(Form(centre, **notes["form"]), weight, bias)
        predictor = Predictor(head=head, seen=Seen(**seen) if seen else None, **notes["predictor"])
    model.load_state_dict(tensors)
    sizes = notes["num_features"], notes["num_classes"]
    trained = Trained(method, model.eval(), *sizes, Scaling(**notes["scaling"]), notes["schema"], notes["summary"])
    return Stored(trained, predictor, notes.get("no_head", NO_LABELS))


def is_model(path: Path) -> bool:
    try:
        return "framework" in Bundle.load(path).notes
    except (SafetensorError, ValueError):
        return False


def _describe(component: object) -> dict[str, Any]:
    """Settings that JSON cannot hold are listed under `_lost_`, so that loading never takes a default for them."""
    kind = type(component)
    described: dict[str, Any] = {"_target_": f"{kind.__module__}.{kind.__name__}"}
    for name in filter(partial(hasattr, component), inspect.signature(kind).parameters):
        try:
            described[name] = json.loads(json.dumps(getattr(component, name), default=_plain))
        except TypeError:
            described.setdefault("_lost_", []).append(name)
            log.warning("%s's %s is no plain value, so gasser.load cannot rebuild this model.", kind.__name__, name)
    return described


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


def _rebuild(description: dict[str, Any], base: type[Component]) -> Component:
    arguments = dict(description)
    kind = _known_class(arguments.pop("_target_"), base)
    if lost := arguments.pop("_lost_", None):
        raise GasserError(
            f"{kind.__name__}'s {lost[0]} could not be stored: make it text or a number, and train again."
        )
    if issubclass(kind, Pyg) and "." in arguments["model"]:
        _known_class(arguments["model"], nn.Module)
    return kind(**arguments)


def _known_class(path: str, base: type[Component]) -> type[Component]:
    """A file may name gasser's or PyG's own classes, or a user's that is imported already: it can run nothing else."""
    module, _, name = path.rpartition(".")
    if f"{module}.".startswith(
        ("gasser.frameworks.", "gasser.encoders.", "gasser.augmentations.", "torch_geometric.nn.")
    ):
        import_module(module)
    kind = getattr(sys.modules.get(module), name, None)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise GasserError(f"This model was trained with {path}: import {module} before loading it.")
    return kind
