"""Stores named tensors and JSON metadata in safetensors files, and digests tensors. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from gasser.support.files import atomic


@dataclass
class Bundle:
    """The content of one safetensors file. `notes` is its JSON metadata."""

    tensors: Mapping[str, Tensor]
    notes: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in self.tensors.items()}
        storages: set[int] = set()
        for name, tensor in tensors.items():
            if tensor.untyped_storage().data_ptr() in storages:
                tensors[name] = tensor.clone()  # safetensors refuses tied weights
            storages.add(tensor.untyped_storage().data_ptr())
        content = safetensors.torch.save(tensors, {"notes": json.dumps(self.notes)})
        with atomic(path) as scratch:
            scratch.write_bytes(content)

    @classmethod
    def load(cls, path: Path) -> "Bundle":
        with safetensors.safe_open(path, "pt") as stored:
            # The tensors are copied out of the memory map, since BLAS rounds differently on unaligned memory.
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
            return cls(tensors, json.loads((stored.metadata() or {}).get("notes", "{}")))


def tensor_digest(*tensors: Tensor) -> str:
    content = hashlib.sha256()
    for tensor in tensors:
        content.update(f"{tuple(tensor.shape)}".encode())
        content.update(tensor.cpu().contiguous().numpy().reshape(-1).data)
    return content.hexdigest()[:16]
