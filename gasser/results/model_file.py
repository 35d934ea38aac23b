"""Saves and loads trained models. A file is a `Bundle` of named tensors, with JSON metadata as its `notes`."""

import dataclasses
import inspect
import json
import logging
import os
import sys
from collections.abc import Sequence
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
from gasser.features.candidates import Candidate
from gasser.frameworks.base import Framework
from gasser.heads.base import Head
from gasser.heads.scorer import Normalisation, Scorer
from gasser.method import Method, Trained
from gasser.results import migration
from gasser.results.store import FORMAT, WEIGHTS
from gasser.support.runtime import CPU
from gasser.support.scaling import Scaling
from gasser.support.state import prefixed, unprefixed
from gasser.support.tensor_files import Bundle
from gasser.tasks.blended_predictor import BlendedPredictor, PortableBlend
from gasser.tasks.blending import Blend, Member
from gasser.tasks.link_tables import LinkPredictor
from gasser.tasks.predictor import BasePredictor, Predictor
from gasser.tasks.seen import StoredExamples

log = logging.getLogger(__name__)

_IMPORTABLE_PREFIXES = (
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
    no_predictor_reason: str


def save_model(trained: Trained, path: Path, predictor: BasePredictor | None = None) -> None:
    method, state = trained.method, trained.extractor.state()
    # The augmentation is stored only if it is needed at inference: if its class overrides `inference_view`.
    affects_inference = type(method.augmentation).inference_view is not Augmentation.inference_view
    tensors = prefixed("features", state.tensors)
    metadata: dict[str, Any] = {
        "format": FORMAT,
        "framework": _describe(method.framework),
        "encoder": _describe(method.encoder),
        "augmentation": _describe(method.augmentation if affects_inference else NoAugmentation()),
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
        metadata |= stored.notes
    Bundle(tensors, metadata).save(path)


def load_model(path: Path) -> StoredModel:
    """`path` is a weights file, or the folder of a job that saved one."""
    stored = _read(path / WEIGHTS if path.is_dir() else path)
    metadata = stored.notes
    method = Method(
        _rebuild(metadata["framework"], Framework),
        _rebuild(metadata["encoder"], Encoder),
        _rebuild(metadata["augmentation"], Augmentation),
    )
    num_features, num_classes = metadata["num_features"], metadata["num_classes"]
    widths = metadata["features"].get("widths")  # with metapaths, the number of features on each metapath
    if widths is None:
        extractor = method.build(num_features, num_classes, seed=0)
    else:
        extractor = method.metapath_ensemble([method.build(width, num_classes, seed=0) for width in widths], widths)
    extractor.load_state(Bundle(unprefixed("features", stored.tensors), metadata["features"]))
    scaling = Scaling(**metadata["scaling"])
    trained = Trained(method, extractor, num_features, num_classes, scaling, metadata["schema"], metadata["summary"])
    predictor = _load_predictor(stored) if "predictor" in metadata else None
    no_predictor_reason = metadata.get("no_predictor_reason", NO_LABELS)  # only a file of an old format states one
    return StoredModel(trained, predictor, no_predictor_reason)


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
    tensors, metadata = migration.upgrade_model(dict(stored.tensors), stored.notes)
    return Bundle(tensors, metadata)


def _predictor_bundle(predictor: BasePredictor) -> Bundle:
    fields = {name: getattr(predictor, name) for name in ("kind", "names", "importance", "positive")}
    if isinstance(predictor, LinkPredictor):
        # How many links it lists for each node, and whether the training graph was bipartite.
        fields |= {"top": predictor.top, "two_kinds": predictor.two_kinds}
    tensors = _examples_tensors("seen", predictor.seen)  # the examples whose labels fitted the predictor
    if isinstance(predictor, Predictor):
        heads = _scorer_bundle(predictor.scorer)
        if predictor.offsets is not None:
            tensors["predictor/offsets"] = predictor.offsets
    else:
        assert isinstance(predictor, BlendedPredictor)
        heads = _blends_bundle(predictor.portable_blends)
        # Every example of the training graph, labelled or not, with its scores.
        tensors |= _examples_tensors("training", predictor.stored_examples)
        if predictor.stored_label_checksums is not None:
            tensors["predictor/training_checksums"] = predictor.stored_label_checksums
    return Bundle({**tensors, **heads.tensors}, {"predictor": fields, **heads.notes})


def _examples_tensors(prefix: str, examples: StoredExamples | None) -> dict[str, Tensor]:
    if examples is None:
        return {}
    return prefixed(prefix, {name: tensor for name, tensor in vars(examples).items() if tensor is not None})


def _blends_bundle(portable_blends: Sequence[PortableBlend]) -> Bundle:
    tensors: dict[str, Tensor] = {}
    blends_metadata = []
    for blend_index, portable_blend in enumerate(portable_blends):
        members_metadata = []
        for member_index, member in enumerate(portable_blend.blend.members):
            scorer = _scorer_bundle(member.scorer)
            tensors |= prefixed(f"blend {blend_index}/member {member_index}", scorer.tensors)
            members_metadata.append(
                {"candidate": member.candidate.to_metadata(), "share": member.share, **scorer.notes}
            )
        if portable_blend.offsets is not None:
            tensors[f"offsets {blend_index}/offsets"] = portable_blend.offsets
        blends_metadata.append(
            {
                "members": members_metadata,
                "gain": portable_blend.blend.inverse_temperature,  # the file format fixes this key
                "min_labelled_share": portable_blend.min_labelled_share,
                "note": portable_blend.note,
            }
        )
    return Bundle(tensors, {"blends": blends_metadata})


def _scorer_bundle(scorer: Scorer) -> Bundle:
    normalisation = scorer.normalisation
    if not type(scorer.head).__module__.startswith("gasser."):
        _check_restorable(scorer.to(CPU).head, len(normalisation.centre))
    tensors = prefixed("head", scorer.head.state())
    tensors |= prefixed("scorer", {"centre": normalisation.centre, "gain": scorer.gain, "shift": scorer.shift})
    settings = {"length": normalisation.length, "start": normalisation.start}
    return Bundle(tensors, {"normalisation": settings, "head": _describe(scorer.head)})


def _check_restorable(head: Head, width: int) -> None:
    """Refuses a user's head that keeps learnt state outside its tensors, since it would predict wrongly once loaded."""
    arguments = _describe(head)
    name = arguments.pop("_target_")
    if "_lost_" in arguments:
        return  # one of its arguments cannot be stored, so `_rebuild` refuses this head at loading
    refusal = GasserError(
        f"{name} cannot be stored, since not all that it learns is in attributes that are tensors. Put it there, or "
        "score it with save=false."
    )
    # A few random rows, each with a norm of about 1.
    test_rows = torch.randn(8, width, generator=torch.Generator().manual_seed(0)) / width**0.5
    try:
        restored = type(head)(**arguments)
        restored.load_state(head.state())
        has_same_scores = torch.allclose(restored.scores(test_rows), head.scores(test_rows), equal_nan=True)
    except Exception as error:
        raise refusal from error
    if not has_same_scores:
        raise refusal


def _load_predictor(stored: Bundle) -> BasePredictor:
    fields = stored.notes["predictor"] | {"seen": _load_examples("seen", stored)}
    if "blends" in stored.notes:
        blends = [_load_blend(stored, index) for index in range(len(stored.notes["blends"]))]
        examples = _load_examples("training", stored)
        checksums = stored.tensors.get("predictor/training_checksums")
        return BlendedPredictor(
            portable_blends=blends, stored_examples=examples, stored_label_checksums=checksums, **fields
        )
    cls = LinkPredictor if fields["kind"] == "links" else Predictor
    return cls(scorer=_load_scorer(stored), offsets=stored.tensors.get("predictor/offsets"), **fields)


def _load_examples(prefix: str, stored: Bundle) -> StoredExamples | None:
    tensors = unprefixed(prefix, stored.tensors)
    return StoredExamples(**tensors) if tensors else None


def _load_blend(stored: Bundle, blend_index: int) -> PortableBlend:
    metadata = stored.notes["blends"][blend_index]
    members = []
    for member_index, member_metadata in enumerate(metadata["members"]):
        tensors = unprefixed(f"blend {blend_index}/member {member_index}", stored.tensors)
        scorer = _load_scorer(Bundle(tensors, member_metadata))
        members.append(Member(Candidate.from_metadata(member_metadata["candidate"]), scorer, member_metadata["share"]))
    blend = Blend(members, inverse_temperature=metadata["gain"])
    offsets = stored.tensors.get(f"offsets {blend_index}/offsets")
    return PortableBlend(blend, offsets, metadata["min_labelled_share"], metadata["note"])


def _load_scorer(stored: Bundle) -> Scorer:
    head = _rebuild(stored.notes["head"], Head)
    head.load_state(unprefixed("head", stored.tensors))
    tensors = unprefixed("scorer", stored.tensors)
    normalisation = Normalisation(tensors["centre"], **stored.notes["normalisation"])
    return Scorer(normalisation, head, tensors["gain"], tensors["shift"])


def is_model(path: Path) -> bool:
    try:
        return "framework" in Bundle.load(path).notes
    except (SafetensorError, ValueError):
        return False


def _describe(component: object) -> dict[str, Any]:
    """The component's class and constructor arguments. Any that JSON cannot hold are named under `_lost_`."""
    cls = type(component)
    description: dict[str, Any] = {"_target_": f"{cls.__module__}.{cls.__name__}"}
    for name in inspect.signature(cls).parameters:
        if not hasattr(component, name):
            continue
        try:
            # The round trip converts NumPy values and paths, and raises for any other value that JSON cannot hold.
            description[name] = json.loads(json.dumps(getattr(component, name), default=_to_json_value))
        except TypeError:
            description.setdefault("_lost_", []).append(name)
            log.warning("%s's %s is no plain value, so gasser.load cannot rebuild this model.", cls.__name__, name)
    return description


def _to_json_value(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}.")


def _rebuild(description: dict[str, Any], base: type) -> Any:
    """Builds the component that `_describe` described. It must be a subclass of `base`."""
    arguments = dict(description)
    cls = _trusted_class(arguments.pop("_target_"), base)
    lost = arguments.pop("_lost_", None)
    if lost:
        raise GasserError(f"{cls.__name__}'s {lost[0]} could not be stored: make it text or a number, and train again.")
    if issubclass(cls, Pyg) and "." in arguments["model"]:
        # A dotted name is an import path. This refuses an untrusted one before `Pyg` would import it.
        _trusted_class(arguments["model"], nn.Module)
    return cls(**arguments)


def _trusted_class(path: str, base: type) -> type:
    """Looks up a class. Only gasser's and PyG's modules are imported, so that a model file cannot run other code."""
    module, _, name = path.rpartition(".")
    if f"{module}.".startswith(_IMPORTABLE_PREFIXES):
        import_module(module)
    cls = getattr(sys.modules.get(module), name, None)
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise GasserError(f"This model was trained with {path}. In Python, import {module} before gasser.load.")
    return cls
