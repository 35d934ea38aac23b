"""CSR matrices whose products are fast, deterministic and need no host synchronisation."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_GATHERED_VALUES = 1 << 25  # the most values that `Layout.sampled_product` gathers at once on a GPU
_SCATTERED_VALUES = 1 << 16  # up to this many terms, the backward pass uses `index_add_`, not the transpose
_CACHED_VALUES = 1 << 22  # about how many values fit in the CPU's cache
_STRIP_WIDTH = 64  # a dense matrix that exceeds the cache is multiplied in strips of this many columns


@dataclass(frozen=True, eq=False)
class Layout:
    """A sparsity pattern: each entry's row and column, sorted by row. Matrices with the same pattern share one."""

    rows: Tensor
    columns: Tensor
    shape: tuple[int, int]

    @classmethod
    def from_unsorted(cls, rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple["Layout", Tensor]:
        """Sorts entries by row. Returns their layout, and the permutation to apply to their values."""
        order = rows.int().argsort(stable=True)
        return cls(rows.index_select(0, order).long(), columns.index_select(0, order).long(), shape), order

    @cached_property
    def pointers(self) -> Tensor:
        """The CSR row pointers: row i has the entries from `pointers[i]` up to `pointers[i + 1]`."""
        return torch.searchsorted(self.rows, torch.arange(self.shape[0] + 1, device=self.rows.device))

    @cached_property
    def transposed(self) -> tuple["Layout", Tensor]:
        """The transposed layout, and the permutation to apply to the values."""
        return Layout.from_unsorted(self.columns, self.rows, (self.shape[1], self.shape[0]))

    @cached_property
    def longest_row(self) -> int:
        return int(self.pointers.diff().max())

    def sampled_product(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of `left @ right.T` at this layout's positions, without the full product (SDDMM)."""
        if left.is_cpu:
            with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors a beta feature
                zeros = left.new_zeros(len(self.rows))
                pattern = torch.sparse_csr_tensor(
                    self.pointers, self.columns, zeros, self.shape, device=left.device, check_invariants=False
                )
                return torch.sparse.sampled_addmm(pattern, left, right.T, beta=0).values()
        chunk_size = max(1, _GATHERED_VALUES // left.shape[1])
        chunks = zip(self.rows.split(chunk_size), self.columns.split(chunk_size), strict=True)
        return torch.cat([(left[rows] * right[columns]).sum(1) for rows, columns in chunks])


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A constant CSR matrix: `matrix @ dense` carries gradients to `dense` only."""

    layout: Layout
    values: Tensor
    symmetric: bool = False

    @classmethod
    def from_entries(cls, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> "SparseMatrix":
        layout, order = Layout.from_unsorted(rows, columns, shape)
        return cls(layout, values[order])

    @classmethod
    def from_dense(cls, dense: Tensor) -> "SparseMatrix":
        rows, columns = (index.contiguous() for index in dense.nonzero(as_tuple=True))
        return cls(Layout(rows, columns, (dense.shape[0], dense.shape[1])), dense[rows, columns])

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseMatrix":
        entries = matrix.tocsr().tocoo()
        layout = Layout(torch.from_numpy(entries.row).long(), torch.from_numpy(entries.col).long(), entries.shape)
        return cls(layout, torch.from_numpy(entries.data).float())

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.shape

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def T(self) -> "SparseMatrix":
        return self if self.symmetric else self._transposed

    @cached_property
    def _transposed(self) -> "SparseMatrix":
        layout, order = self.layout.transposed
        return SparseMatrix(layout, self.values.index_select(0, order))

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(self, dense)
        dense = dense.detach()
        reuses_dense_rows = len(self.values) > 20 * len(dense)  # each row is read over 20 times on average
        only_strip_fits_cache = len(dense) * _STRIP_WIDTH <= _CACHED_VALUES < dense.numel()
        if not (dense.is_cpu and reuses_dense_rows and only_strip_fits_cache):
            return self._multiply(dense)
        product = self.values.new_empty(self.shape[0], dense.shape[1])
        for product_strip, strip in zip(product.split(_STRIP_WIDTH, 1), dense.split(_STRIP_WIDTH, 1), strict=True):
            product_strip.copy_(self._multiply(strip))
        return product

    def _multiply(self, dense: Tensor) -> Tensor:
        # `embedding_bag` with weights computes a CSR product. It is two to three times as fast as
        # torch.sparse.mm on the CPU, and sums in a fixed order on CUDA.
        return embedding_bag(
            self.layout.columns,
            dense.to(self.values.dtype).contiguous(),
            self.layout.pointers,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )

    def with_values(self, values: Tensor) -> "SparseMatrix":
        return SparseMatrix(self.layout, values)

    def row_sums(self) -> Tensor:
        if not len(self.values):
            return self.values.new_zeros(self.shape[0])
        return torch.segment_reduce(self.values, "sum", offsets=self.layout.pointers, unsafe=True)

    def scaled(self, row_factors: Tensor, column_factors: Tensor | None = None) -> "SparseMatrix":
        """diag(row_factors) @ self @ diag(column_factors)"""
        factors = row_factors.index_select(0, self.layout.rows)
        if column_factors is not None:
            factors *= column_factors.index_select(0, self.layout.columns)
        stays_symmetric = self.symmetric and row_factors is column_factors
        return SparseMatrix(self.layout, factors.mul_(self.values), symmetric=stays_symmetric)

    def without_zeros(self) -> "SparseMatrix":
        """Drops stored zeros. On CUDA they are kept, since counting them would synchronise with the host."""
        if not self.values.is_cpu:
            return self
        if self.values.count_nonzero() >= 0.9 * len(self.values):  # a few zeros cost less than a second layout
            return self
        kept = self.values.nonzero().squeeze(1)
        layout = Layout(self.layout.rows.index_select(0, kept), self.layout.columns.index_select(0, kept), self.shape)
        return SparseMatrix(layout, self.values.index_select(0, kept), self.symmetric)

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        """Selects rows, each padded with stored zeros to the matrix's longest row, so that the size is fixed."""
        pointers = self.layout.pointers
        width = self.layout.longest_row
        entry_indices = pointers[rows, None] + torch.arange(width, device=self.device)
        is_in_row = entry_indices < pointers[rows + 1, None]
        entry_indices = (entry_indices * is_in_row).flatten()  # padding reads entry 0, and gets the value 0 below
        new_rows = torch.arange(len(rows), device=self.device)[:, None].expand(-1, width).flatten()
        layout = Layout(new_rows, self.layout.columns[entry_indices], (len(rows), self.shape[1]))
        return SparseMatrix(layout, self.values[entry_indices] * is_in_row.flatten())

    def row_range(self, start: int, end: int) -> "SparseMatrix":
        entries = slice(int(self.layout.pointers[start]), int(self.layout.pointers[end]))
        layout = Layout(self.layout.rows[entries] - start, self.layout.columns[entries], (end - start, self.shape[1]))
        return SparseMatrix(layout, self.values[entries])

    def to(self, device: torch.device) -> "SparseMatrix":
        layout = Layout(self.layout.rows.to(device), self.layout.columns.to(device), self.shape)
        return SparseMatrix(layout, self.values.to(device), self.symmetric)

    def to_dense(self) -> Tensor:
        indices = (self.layout.rows, self.layout.columns)
        return self.values.new_zeros(self.shape).index_put_(indices, self.values, accumulate=True)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        matrix = ctx.matrix
        width = gradient.shape[1]
        if not gradient.is_cpu or len(matrix.values) * width > _SCATTERED_VALUES:
            return None, matrix.T @ gradient
        # For a small batch of rows, sorting the transpose costs more than the product.
        terms = gradient.index_select(0, matrix.layout.rows) * matrix.values[:, None]
        return None, terms.new_zeros(matrix.shape[1], width).index_add_(0, matrix.layout.columns, terms)


Matrix = Tensor | SparseMatrix


def as_sparse(matrix: Matrix) -> SparseMatrix:
    return SparseMatrix.from_dense(matrix) if isinstance(matrix, Tensor) else matrix


def stored_values(matrix: Matrix) -> Tensor:
    return matrix if isinstance(matrix, Tensor) else matrix.values


def matrix_tensors(matrix: Matrix) -> dict[str, Tensor]:
    """The matrix as named tensors, for a file or a digest. `matrix_of` is the inverse."""
    if isinstance(matrix, Tensor):
        return {"dense": matrix}
    return {"rows": matrix.layout.rows, "columns": matrix.layout.columns, "values": matrix.values}


def matrix_of(tensors: Mapping[str, Tensor], shape: Sequence[int]) -> Matrix:
    if "dense" in tensors:
        return tensors["dense"]
    layout = Layout(tensors["rows"], tensors["columns"], (shape[0], shape[1]))
    return SparseMatrix(layout, tensors["values"])


def entries_per_row(matrix: Matrix) -> Tensor:
    return matrix.count_nonzero(1) if isinstance(matrix, Tensor) else matrix.layout.pointers.diff()


def count_entries(matrix: Matrix) -> int:
    return int(matrix.count_nonzero()) if isinstance(matrix, Tensor) else len(matrix.values)


def stays_sparse(matrix: Matrix, device: torch.device) -> bool:
    """Whether the matrix is sparse enough for the CSR product to be faster than the dense one on that device."""
    density_limit = 0.25 if device.type == "cpu" else 0.02
    return 0 < count_entries(matrix) <= density_limit * matrix.shape[0] * matrix.shape[1]


def fastest_form(matrix: Matrix) -> Matrix:
    if not stays_sparse(matrix, matrix.device):
        return matrix.to_dense().contiguous()
    return as_sparse(matrix)


def take_rows(matrix: Matrix, rows: Tensor) -> Matrix:
    """Selects rows, without the padding that `matrix[rows]` adds to a sparse matrix."""
    if isinstance(matrix, Tensor):
        return matrix[rows]
    pointers = matrix.layout.pointers
    lengths = pointers[rows + 1] - pointers[rows]
    new_rows = torch.repeat_interleave(lengths)  # each entry's row: lengths [2, 1] give [0, 0, 1]
    new_starts = lengths.cumsum(0) - lengths
    shifts = pointers[rows] - new_starts  # for each row, from an entry's new index to its old one
    entry_indices = torch.arange(len(new_rows), device=rows.device) + shifts[new_rows]
    layout = Layout(new_rows, matrix.layout.columns[entry_indices], (len(rows), matrix.shape[1]))
    return SparseMatrix(layout, matrix.values[entry_indices])


def column_range(matrix: Matrix, start: int, end: int) -> Matrix:
    if (start, end) == (0, matrix.shape[1]):
        return matrix
    if isinstance(matrix, Tensor):
        return fastest_form(matrix[:, start:end])
    rows, columns = matrix.layout.rows, matrix.layout.columns
    is_kept = (columns >= start) & (columns < end)
    layout = Layout(rows[is_kept], columns[is_kept] - start, (matrix.shape[0], end - start))
    return fastest_form(SparseMatrix(layout, matrix.values[is_kept]))


def side_by_side(left: Matrix, right: Tensor) -> Matrix:
    if isinstance(left, Tensor):
        return torch.cat([left, right], 1)
    added = SparseMatrix.from_dense(right)
    rows = torch.cat([left.layout.rows, added.layout.rows])
    columns = torch.cat([left.layout.columns, added.layout.columns + left.shape[1]])
    shape = left.shape[0], left.shape[1] + right.shape[1]
    return fastest_form(SparseMatrix.from_entries(rows, columns, torch.cat([left.values, added.values]), shape))


def reciprocal(values: Tensor, power: float = 1.0) -> Tensor:
    """values ** -power, and 0 where a value is 0, as for an isolated node."""
    return torch.where(values > 0, values.pow(-power), 0)


def column_sums(matrix: SparseMatrix, values: Tensor) -> Tensor:
    """Sums `values`, one for each entry, by column. It uses float64 on the CPU, so that the result is deterministic."""
    return matrix.layout.columns.cpu().bincount(values.cpu().double(), matrix.shape[1]).to(values.device)


def column_moments(matrix: SparseMatrix) -> tuple[Tensor, Tensor]:
    """Each column's standard deviation and mean."""
    values = matrix.values.double()
    mean = column_sums(matrix, values) / matrix.shape[0]
    mean_square = column_sums(matrix, values.square()) / matrix.shape[0]
    return (mean_square - mean.square()).clamp_min(0).sqrt().float(), mean.float()
