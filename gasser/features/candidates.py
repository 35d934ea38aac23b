"""The candidate models of `method=auto`. Each is a head whose input is a weighted concatenation of feature blocks."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gasser.encoders.base import compute_in_chunks
from gasser.features.base import Block, DrawViews, InferenceViews, Inputs, max_block_width
from gasser.features.features import Features
from gasser.graph import Graph
from gasser.heads.base import Head
from gasser.support.state import prefixed, unprefixed
from gasser.support.tensor_files import Bundle
from gasser.view import View

log = logging.getLogger(__name__)

# Fourier features are computed from the first `_FOURIER_BLOCKS * max_block_width` columns of a head's input.
_FOURIER_BLOCKS = 2

# The key under which stored models hold each of these fields of a `Candidate`.
_STORED_KEYS = {
    "description": "meaning",
    "truncate_blocks": "narrow",
    "fourier_features": "curved",
    "min_train_per_class": "least_labels",
}


class DefaultCandidates(NamedTuple):
    """The names of two candidates that are chosen without labels."""

    baseline: str  # validation keeps it unless another candidate is significantly better
    for_embeddings: str  # the input of this candidate's head serves as the embeddings


@dataclass(frozen=True)
class Candidate:
    """Some weighted blocks and a head. Candidates are selected and blended by their validation scores."""

    name: str
    description: str  # for the log
    weights: Mapping[str, float] = field(default_factory=dict)  # each block's weight, after scaling to an RMS norm of 1
    truncate_blocks: bool = False  # whether only the first `max_block_width` columns of each block are used
    fourier_features: bool = False  # whether random Fourier features are appended, for a non-linear fit
    head: Head | None = None  # None uses the job's probe
    widths: Mapping[str, int] = field(default_factory=dict)  # the maximum number of columns, for some blocks
    min_train_per_class: int = 0  # the candidate is skipped if there are fewer train examples per class or output

    def to_metadata(self) -> dict[str, Any]:
        """The settings, for a stored model's JSON. The fitted head is stored separately."""
        settings = asdict(replace(self, head=None))
        return {_STORED_KEYS.get(name, name): value for name, value in settings.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> "Candidate":
        field_names = {key: name for name, key in _STORED_KEYS.items()}
        return cls(**{field_names.get(key, key): value for key, value in metadata.items()})

    def restricted_to(self, blocks: Collection[str]) -> "Candidate":
        return replace(self, weights={name: weight for name, weight in self.weights.items() if name in blocks})


class CandidateFeatures(Features):
    """Lists the candidates and builds the inputs of their heads. All candidates share one fit of each block."""

    embedding_candidate: Candidate  # the input of its head serves as the embeddings

    handles_metapaths = True

    def __init__(
        self,
        blocks: Mapping[str, Block],
        candidates: Sequence[Candidate],
        choose_defaults: Callable[[Graph], DefaultCandidates],
    ) -> None:
        super().__init__(blocks)
        self._candidates = {candidate.name: candidate for candidate in candidates}
        self._choose_defaults = choose_defaults
        self._baseline = ""
        self._transductive_blocks: list[str] = []  # the blocks that do not transfer to another graph
        self._rms_norms: dict[str, Tensor] = {}  # by block
        self._frequencies = torch.zeros(0, 0)  # random Fourier frequencies, a square matrix (inputs, frequencies)

    def fit(self, graph: Graph, draw_views: DrawViews | None = None) -> None:
        defaults = self._choose_defaults(graph)
        self._baseline = defaults.baseline
        self.embedding_candidate = self._candidates[defaults.for_embeddings]
        log.info("The embeddings are %s.", self.embedding_candidate.description)
        applicable: dict[str, Block] = {}
        for name, block in self.blocks.items():
            if block.applies_to(graph) and all(source in applicable for source in block.reads):
                applicable[name] = block
        self.blocks = applicable
        super().fit(graph, draw_views)
        inputs = Inputs(lambda index: View(graph), self.blocks)  # every view is the unchanged graph
        for name, block in self.blocks.items():
            self._rms_norms[name] = block.rms_norm(inputs, name).clamp_min(1e-20)
        self._transductive_blocks = [name for name, block in self.blocks.items() if block.is_transductive(inputs)]
        fourier_width = _FOURIER_BLOCKS * max_block_width(graph)
        frequencies = np.random.default_rng(0).standard_normal((fourier_width, fourier_width), np.float32)
        self._frequencies = torch.from_numpy(frequencies).to(graph.device)

    @property
    def _truncated_width(self) -> int:
        """The training graph's `max_block_width`. A stored model records it only in the shape of `_frequencies`."""
        return len(self._frequencies) // _FOURIER_BLOCKS

    def embed(self, views: InferenceViews) -> Tensor:
        candidate = self.embedding_candidate
        inputs = Inputs(views, self.blocks)
        columns = {name: inputs.columns(name) for name in candidate.weights if name in self.blocks}

        def embed_chunk(start: int, end: int) -> Tensor:
            return self.head_inputs(candidate, {name: block[start:end] for name, block in columns.items()})

        return compute_in_chunks(inputs.graph.num_examples, embed_chunk)

    def portable_blocks(self, with_labels: bool) -> list[str]:
        """The names of the blocks that transfer to another graph."""
        names = [name for name in self.blocks if name not in self._transductive_blocks]
        return [name for name in names if with_labels or not self.blocks[name].uses_labels]

    def signature(self, columns: Mapping[str, Tensor]) -> Tensor:
        """A checksum of each example's columns, which changes if its features or its neighbourhood change."""
        sums = [block.sum(1) / self._rms_norms[name].clamp_min(1e-3) for name, block in columns.items()]
        return torch.stack(sums).sum(0)

    def candidates_for(self, blocks: Collection[str]) -> list[Candidate]:
        """The candidates restricted to these blocks, with the baseline first. Empty candidates are dropped."""
        names = dict.fromkeys([self._baseline, *self._candidates])
        candidates = [self._candidates[name].restricted_to(blocks) for name in names]
        return [candidate for candidate in candidates if candidate.weights]

    def head_inputs(self, candidate: Candidate, columns: Mapping[str, Tensor]) -> Tensor:
        """The input of the candidate's head: its blocks' columns, scaled and concatenated."""
        default_width = self._truncated_width if candidate.truncate_blocks else None
        blocks, column_scales = [], []
        for name, weight in candidate.weights.items():
            if name in columns:
                block = columns[name][:, : candidate.widths.get(name, default_width)]
                blocks.append(block)
                column_scales.append((weight / self._rms_norms[name]).expand(block.shape[1]))
        rows = torch.cat(blocks, 1).mul_(torch.cat(column_scales))
        return self._with_fourier_features(rows) if candidate.fourier_features else rows

    def _with_fourier_features(self, rows: Tensor) -> Tensor:
        """Appends a cosine and a sine for each random frequency (Rahimi and Recht 2007)."""
        max_inputs, num_frequencies = self._frequencies.shape
        num_inputs = min(rows.shape[1], max_inputs)  # any later columns get no Fourier features
        phases = rows[:, :num_inputs] @ self._frequencies[:num_inputs]  # (examples, frequencies)
        scale = num_frequencies**-0.5
        # The Fourier features have norm 1. Halving the linear columns gives them less weight.
        return torch.cat([rows / 2, phases.cos() * scale, phases.sin() * scale], 1)

    def state(self) -> Bundle:
        """Includes the embedding candidate's settings, so that changing the candidates cannot alter a stored model."""
        state = super().state()
        # The keys "lengths", "choice", "simplest" and "local" are fixed by the format of stored models.
        tensors = {**state.tensors, **prefixed("lengths", self._rms_norms), "frequencies": self._frequencies}
        notes = {
            "choice": self.embedding_candidate.to_metadata(),
            "simplest": self._baseline,
            "local": self._transductive_blocks,
        }
        return Bundle(tensors, state.notes | notes)

    def load_state(self, state: Bundle) -> None:
        super().load_state(state)
        self.embedding_candidate = Candidate.from_metadata(state.notes["choice"])
        self._baseline = state.notes["simplest"]
        self._transductive_blocks = state.notes["local"]
        self._rms_norms = unprefixed("lengths", state.tensors)
        self._frequencies = state.tensors["frequencies"]

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self._rms_norms = {name: norm.to(device) for name, norm in self._rms_norms.items()}
        self._frequencies = self._frequencies.to(device)
