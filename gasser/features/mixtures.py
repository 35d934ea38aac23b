"""Many blocks, and the mixtures of them that heads learn from. One mixture is the embeddings."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gasser.encoders.base import by_blocks
from gasser.features.base import Block, DrawViews, InferenceViews, Inputs, narrow_width
from gasser.features.features import Features
from gasser.graph import Graph
from gasser.heads.base import Head
from gasser.support.state import below, prefixed
from gasser.support.tensor_files import Bundle
from gasser.view import View

log = logging.getLogger(__name__)

# Names, for a graph, the candidate that counts as the simplest, and the one that gives the embeddings.
Preference = Callable[[Graph], tuple[str, str]]


@dataclass(frozen=True)
class Candidate:
    """Some blocks and a head, for validation to choose or pass over."""

    name: str
    meaning: str  # in plain words, for the log
    weights: Mapping[str, float] = field(default_factory=dict)  # of blocks whose typical row has length 1
    narrow: bool = False  # takes only each block's first columns
    curved: bool = False  # adds random Fourier features, with which a linear head can draw curved boundaries
    head: Head | None = None  # None: the job's probe
    widths: Mapping[str, int] = field(default_factory=dict)  # takes only so many of these blocks' first columns
    least_labels: int = 0  # it is not tried with fewer train examples than this for each output

    def notes(self) -> dict[str, Any]:
        """Its settings as JSON values. A stored model holds the fitted head separately."""
        return asdict(replace(self, head=None))

    def among(self, blocks: Collection[str]) -> "Candidate":
        return replace(self, weights={name: weight for name, weight in self.weights.items() if name in blocks})


class Mixtures(Features):
    choice: Candidate  # the mixture that `embed` gives

    follows_paths = True

    def __init__(self, blocks: Mapping[str, Block], candidates: Sequence[Candidate], preference: Preference) -> None:
        super().__init__(blocks)
        self._candidates = {candidate.name: candidate for candidate in candidates}
        self._preference = preference
        self._simplest = ""
        self.local: list[str] = []  # the blocks that describe one graph only
        self._lengths: dict[str, Tensor] = {}  # each block's `typical_length`
        self._frequencies = torch.zeros(0, 0)  # of the Fourier features: a square of twice the narrow width

    def fit(self, graph: Graph, draw_views: DrawViews | None = None) -> None:
        self._simplest, embedded = self._preference(graph)
        self.choice = self._candidates[embedded]
        log.info("The embeddings are %s.", self.choice.meaning)
        applying: dict[str, Block] = {}
        for name, block in self.blocks.items():
            if block.applies_to(graph) and all(read in applying for read in block.reads):
                applying[name] = block
        self.blocks = applying
        super().fit(graph, draw_views)
        inputs = Inputs(lambda index: View(graph), self.blocks)
        for name, block in self.blocks.items():
            self._lengths[name] = block.typical_length(inputs, name).clamp_min(1e-20)
        self.local = [name for name, block in self.blocks.items() if block.is_local(inputs)]
        size = 2 * narrow_width(graph)
        frequencies = np.random.default_rng(0).standard_normal((size, size), np.float32)
        self._frequencies = torch.from_numpy(frequencies).to(graph.device)

    def embed(self, views: InferenceViews) -> Tensor:
        inputs = Inputs(views, self.blocks)
        columns = {name: inputs.columns(name) for name in self.choice.weights if name in self.blocks}

        def rows(start: int, end: int) -> Tensor:
            return self.mixed(self.choice, {name: block[start:end] for name, block in columns.items()})

        return by_blocks(inputs.graph.num_examples, rows)

    def portable(self, with_labels: bool) -> list[str]:
        """The blocks that serve any graph."""
        names = [name for name in self.blocks if name not in self.local]
        return [name for name in names if with_labels or not self.blocks[name].uses_labels]

    def signature(self, columns: Mapping[str, Tensor]) -> Tensor:
        """A number for each example that changes with its features and its surroundings."""
        sums = [block.sum(1) / self._lengths[name].clamp_min(1e-3) for name, block in columns.items()]
        return torch.stack(sums).sum(0)

    def offered(self, blocks: Collection[str]) -> list[Candidate]:
        """The candidates that have any of these blocks, without their others, the simplest first."""
        names = dict.fromkeys([self._simplest, *self._candidates])
        candidates = [self._candidates[name].among(blocks) for name in names]
        return [candidate for candidate in candidates if candidate.weights]

    def mixed(self, candidate: Candidate, columns: Mapping[str, Tensor]) -> Tensor:
        """The rows that the candidate's head takes: its blocks' columns, scaled and side by side."""
        width = len(self._frequencies) // 2 if candidate.narrow else None
        parts, factors = [], []
        for name, weight in candidate.weights.items():
            if name in columns:
                parts.append(columns[name][:, : candidate.widths.get(name, width)])
                factors.append((weight / self._lengths[name]).expand(parts[-1].shape[1]))
        rows = torch.cat(parts, 1).mul_(torch.cat(factors))
        if not candidate.curved:
            return rows
        phases = rows[:, : len(self._frequencies)] @ self._frequencies[: rows.shape[1]]
        scale = phases.shape[1] ** -0.5
        return torch.cat([rows / 2, phases.cos() * scale, phases.sin() * scale], 1)

    def state(self) -> Bundle:
        """The chosen candidate is stored whole, so that a later change to the list of candidates cannot alter it."""
        state = super().state()
        tensors = {**state.tensors, **prefixed("lengths", self._lengths), "frequencies": self._frequencies}
        notes = {"choice": self.choice.notes(), "simplest": self._simplest, "local": self.local}
        return Bundle(tensors, state.notes | notes)

    def load_state(self, state: Bundle) -> None:
        super().load_state(state)
        self.choice = Candidate(**state.notes["choice"])
        self._simplest = state.notes["simplest"]
        self.local = state.notes["local"]
        self._lengths = below("lengths", state.tensors)
        self._frequencies = state.tensors["frequencies"]

    def move_to(self, device: torch.device) -> None:
        super().move_to(device)
        self._lengths = {name: length.to(device) for name, length in self._lengths.items()}
        self._frequencies = self._frequencies.to(device)
