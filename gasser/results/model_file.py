"""Trained models on disk: weights in safetensors, and the settings that rebuild them as JSON."""

import dataclasses
import inspect
import json
import logging
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from gasser.augmentations.base import Augmentation
from gasser.augmentations.none import NoAugmentation
from gasser.encoders.base import Encoder
from gasser.encoders.pyg import Pyg
from gasser.errors import GasserError
from gasser.features.mixtures import Candidate
from gasser.frameworks.base import Framework
from gasser.heads.base import Head
from gasser.heads.scorer import Normalisation, Scorer
from gasser.method import Method, Trained
from gasser.results import migration
from gasser.results.store import FORMAT, WEIGHTS
from gasser.support.runtime import CPU
from gasser.support.scaling import Scaling
from gasser.support.state import below, prefixed
from gasser.support.tensor_files import Bundle
from gasser.tasks.blended_predictor import BlendedPredictor, Portable
from gasser.tasks.blending import Blend, Member
from gasser.tasks.link_tables import LinkPredictor
from gasser.tasks.predictor import BasePredictor, Predictor
from gasser.tasks.seen import Seen

log = logging.getLogger(__name__)

_IMPORTABLE = (
    "gasser.frameworks.",
    "gasser.encoders.",
    "gasser.augmentations.",
    "gasser.heads.",
    "torch_geometric.nn.",
)
NO_LABELS = "the graph had no labels"


class StoredModel(NamedTuple):
    trained: Trained
    predictor: BasePredictor | None
    no_head: str  # why there is no predictor


def save_model(trained: Trained, path: Path, predictor: BasePredictor | None = None) -> None:
    method, state = trained.method, trained.features.state()
    # An augmentation matters after training only if it changes what the encoder sees at inference.
    matters = type(method.augmentation).inference_view is not Augmentation.inference_view
    tensors = prefixed("features", state.tensors)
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
        "features": state.notes,
    }
    if predictor is not None:
        stored = _predictor_bundle(predictor)
        tensors |= stored.tensors
        notes |= stored.notes
    Bundle(tensors, notes).save(path)


def load_model(path: Path) -> StoredModel:
    """`path` is a weights file, or the folder of a job that saved one."""
    stored = _read(path / WEIGHTS if path.is_dir() else path)
    notes = stored.notes
    method = Method(
        _rebuild(notes["framework"], Framework),
        _rebuild(notes["encoder"], Encoder),
        _rebuild(notes["augmentation"], Augmentation),
    )
    num_features, num_classes = notes["num_features"], notes["num_classes"]
    widths = notes["features"].get("widths")  # of each path's graph
    if widths is None:
        features = method.build(num_features, num_classes, seed=0)
    else:
        features = method.joined([method.build(width, num_classes, seed=0) for width in widths], widths)
    features.load_state(Bundle(below("features", stored.tensors), notes["features"]))
    scaling = Scaling(**notes["scaling"])
    trained = Trained(method, features, num_features, num_classes, scaling, notes["schema"], notes["summary"])
    predictor = _predictor(stored) if "predictor" in notes else None
    return StoredModel(trained, predictor, notes.get("no_head", NO_LABELS))


def _read(path: Path) -> Bundle:
    """Reads a weights file, and migrates it to the current format."""
    if not path.is_file():
        raise GasserError(f"{path} does not exist. A job stores its weights only with save=true.")
    try:
        stored = Bundle.load(path)
        version = stored.notes["format"]
    except (SafetensorError, KeyError) as error:
        raise GasserError(f"{path} is not a model that gasser saved: give a job's folder.") from error
    if version > FORMAT:
        raise GasserError(f"{path} has format {version}, from a later release: upgrade gasser to read it.")
    tensors, notes = migration.model(dict(stored.tensors), stored.notes)
    return Bundle(tensors, notes)


def _predictor_bundle(predictor: BasePredictor) -> Bundle:
    names = ("kind", "names", "top", "two_kinds", "importance", "positive")
    notes = {"predictor": {name: getattr(predictor, name) for name in names if hasattr(predictor, name)}}
    tensors = _tensors("seen", predictor.seen) | _tensors("predictor", predictor)
    if isinstance(predictor, Predictor):
        scorer = _scorer_bundle(predictor.scorer)
        return Bundle({**tensors, **scorer.tensors}, notes | scorer.notes)
    assert isinstance(predictor, BlendedPredictor)
    blends = []
    for place, portable in enumerate(predictor.portable):
        members = []
        for number, member in enumerate(portable.blend.members):
            scorer = _scorer_bundle(member.scorer)
            tensors |= prefixed(f"blend {place}/member {number}", scorer.tensors)
            members.append({"candidate": member.candidate.notes(), "share": member.share, **scorer.notes})
        tensors |= _tensors(f"offsets {place}", portable)
        blends.append(
            {
                "members": members,
                "gain": portable.blend.gain,
                "least_share": portable.least_share,
                "note": portable.note,
            }
        )
    return Bundle(tensors | _tensors("own", predictor.own), notes | {"blends": blends})


def _tensors(prefix: str, holder: object) -> dict[str, Tensor]:
    """The attributes of `holder` that are tensors, named below the prefix."""
    fields = {} if holder is None else vars(holder)
    return prefixed(prefix, {name: value for name, value in fields.items() if isinstance(value, Tensor)})


def _scorer_bundle(scorer: Scorer) -> Bundle:
    normalisation = scorer.normalisation
    if not type(scorer.head).__module__.startswith("gasser."):
        _check_restorable(scorer.to(CPU).head, len(normalisation.centre))
    tensors = prefixed("head", scorer.head.state())
    tensors |= prefixed("scorer", {"centre": normalisation.centre, "gain": scorer.gain, "shift": scorer.shift})
    settings = {"length": normalisation.length, "start": normalisation.start}
    return Bundle(tensors, {"normalisation": settings, "head": _describe(scorer.head)})


def _check_restorable(head: Head, width: int) -> None:
    """Refuses a head that keeps some of what it learnt outside its tensors: once loaded, it would predict wrongly."""
    arguments = _describe(head)
    name = arguments.pop("_target_")
    if "_lost_" in arguments:
        return  # loading refuses it
    refusal = GasserError(
        f"{name} cannot be stored, since not all that it learns is in attributes that are tensors. Put it there, or "
        "score it with save=false."
    )
    rows = torch.randn(8, width, generator=torch.Generator().manual_seed(0)) / width**0.5
    try:
        restored = type(head)(**arguments)
        restored.load_state(head.state())
        same = torch.allclose(restored.scores(rows), head.scores(rows), equal_nan=True)
    except Exception as error:
        raise refusal from error
    if not same:
        raise refusal


def _predictor(stored: Bundle) -> BasePredictor:
    seen, own = below("seen", stored.tensors), below("own", stored.tensors)
    fields = stored.notes["predictor"] | below("predictor", stored.tensors) | {"seen": Seen(**seen) if seen else None}
    if "blends" not in stored.notes:
        kind = LinkPredictor if fields["kind"] == "links" else Predictor
        return kind(scorer=_scorer(stored), **fields)
    portable = []
    for place, blend in enumerate(stored.notes["blends"]):
        members = []
        for number, member in enumerate(blend["members"]):
            scorer = _scorer(Bundle(below(f"blend {place}/member {number}", stored.tensors), member))
            members.append(Member(Candidate(**member["candidate"]), scorer, member["share"]))
        offsets = stored.tensors.get(f"offsets {place}/offsets")
        portable.append(Portable(Blend(members, blend["gain"]), offsets, blend["least_share"], blend["note"]))
    return BlendedPredictor(portable=portable, own=Seen(**own) if own else None, **fields)


def _scorer(stored: Bundle) -> Scorer:
    head = _rebuild(stored.notes["head"], Head)
    head.load_state(below("head", stored.tensors))
    tensors = below("scorer", stored.tensors)
    normalisation = Normalisation(tensors["centre"], **stored.notes["normalisation"])
    return Scorer(normalisation, head, tensors["gain"], tensors["shift"])


def is_model(path: Path) -> bool:
    try:
        return "framework" in Bundle.load(path).notes
    except (SafetensorError, ValueError):
        return False


def _describe(component: object) -> dict[str, Any]:
    """Its class and arguments. Those that JSON cannot hold are listed under `_lost_`, so that loading can refuse."""
    kind = type(component)
    described: dict[str, Any] = {"_target_": f"{kind.__module__}.{kind.__name__}"}
    for name in inspect.signature(kind).parameters:
        if not hasattr(component, name):
            continue
        try:
            described[name] = json.loads(json.dumps(getattr(component, name), default=_plain))
        except TypeError:
            described.setdefault("_lost_", []).append(name)
            log.warning("%s's %s is no plain value, so gasser.load cannot rebuild this model.", kind.__name__, name)
    return described


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


def _rebuild(description: dict[str, Any], base: type) -> Any:
    arguments = dict(description)
    kind = _known_class(arguments.pop("_target_"), base)
    lost = arguments.pop("_lost_", None)
    if lost:
        raise GasserError(
            f"{kind.__name__}'s {lost[0]} could not be stored: make it text or a number, and train again."
        )
    if issubclass(kind, Pyg) and "." in arguments["model"]:
        _known_class(arguments["model"], nn.Module)
    return kind(**arguments)


def _known_class(path: str, base: type) -> type:
    """A file may name gasser's or PyG's own classes, or a user's that is imported already: it can run nothing else."""
    module, _, name = path.rpartition(".")
    if f"{module}.".startswith(_IMPORTABLE):
        import_module(module)
    kind = getattr(sys.modules.get(module), name, None)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise GasserError(f"This model was trained with {path}. In Python, import {module} before gasser.load.")
    return kind
