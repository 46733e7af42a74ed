"""Draws as NumPy arrays, from a response in the format `arrow_lists`."""

import copy
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pandas as pd
lazy from scipy.sparse import coo_array

from levy_client.arrow_stream import read_arrow_stream


@dataclass(frozen=True, eq=False)
class Ragged(Sequence[Any]):
    """An array for each draw. They are concatenated in `values`, and draw i has `offsets[i]:offsets[i + 1]`."""

    values: NDArray[Any]
    offsets: NDArray[np.int64]

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, draw: Any) -> Any:
        if isinstance(draw, slice):
            return [self[index] for index in range(len(self))[draw]]
        index = range(len(self))[operator.index(draw)]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def padded(self, fill: float = 0) -> NDArray[Any]:
        """Return an array of shape (draws, maximum atom count, ...), with `fill` after each draw's last atom."""
        if (self.counts == self.counts[0]).all():
            return self.values.reshape(len(self), self.counts[0], *self.values.shape[1:])
        is_present = np.arange(self.counts.max()) < self.counts[:, None]
        matrix = np.full(is_present.shape + self.values.shape[1:], fill, np.result_type(self.values, fill))
        matrix[is_present] = self.values
        return matrix


class Draws:
    """Draws of a process. Each field is an attribute, with the draw on its first axis and any atoms on its second.

    A field of atoms is a matrix where the truncation gives `atom_count`, and otherwise `Ragged`.
    """

    def __init__(self, stream: bytes | bytearray, first_draw: int = 0) -> None:
        self.table, metadata = read_arrow_stream(stream)
        self.seed: int = metadata["seed"]
        self.version: str = metadata["version"]
        self.diagnostics: dict[str, Any] = metadata.get("diagnostics", {})
        self.labels: list[str] = metadata.get("labels", [])
        self.first_draw = first_draw

    def __len__(self) -> int:
        return len(self.table)

    def __getattr__(self, name: str) -> Any:
        # Looked up in vars(), because unpickling requests attributes before there is a table.
        fields = vars(self)["table"].column_names if "table" in vars(self) else []
        if name not in fields:
            raise AttributeError(f"These draws have no {name}. They have {', '.join(fields)}.")
        field = _convert_column(self.table[name])
        if isinstance(field, Ragged) and self.diagnostics.get("atom_count"):
            field = field.padded()
        setattr(self, name, field)
        return field

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.table.column_names]

    def __repr__(self) -> str:
        return f"<{len(self):,} draws from seed {self.seed}: {', '.join(self.table.column_names)}>"

    def to_frame(self, rows: Literal["atoms", "draws"] | None = None) -> Any:
        """Return a pandas data frame with a row for each atom, or for each draw if `rows="draws"` or there are none."""
        fields = {name: _convert_column(self.table[name]) for name in self.table.column_names}
        lists = {name: field for name, field in fields.items() if isinstance(field, Ragged)}
        if rows == "draws" or not lists:
            return self._build_frame(1, {name: field for name, field in fields.items() if name not in lists})
        first_list = next(iter(lists.values()))
        frame = self._build_frame(first_list.counts, {name: field.values for name, field in lists.items()})
        atom_indices = np.arange(len(frame)) - first_list.offsets[:-1].repeat(first_list.counts)
        return self._add_labels(frame, atom_indices)

    def _build_frame(self, rows_per_draw: Any, fields: dict[str, Any]) -> Any:
        columns = {"draw": (self.first_draw + np.arange(len(self))).repeat(rows_per_draw)}
        for name, field in fields.items():
            columns |= {"_".join(map(str, (name, *index))): field[:, *index] for index in np.ndindex(field.shape[1:])}
        return pd.DataFrame(columns)

    def _add_labels(self, frame: Any, atom_indices: NDArray[Any]) -> Any:
        """Add the column `label`. Fixed atoms, which have the labels, come first in each draw."""
        if self.labels:
            frame["label"] = np.array([*(label or None for label in self.labels), None]).take(atom_indices, mode="clip")
        return frame


class FeatureMatrices(Draws, Sequence[Any]):
    """A sequence of sparse observation-by-feature matrices. Fields such as `weights` describe their columns."""

    def __getitem__(self, draw: Any) -> Any:
        if isinstance(draw, slice):
            return [self[index] for index in range(len(self))[draw]]
        coordinates = self.row[draw], self.column[draw]
        values = self.value[draw] if hasattr(self, "value") else np.ones_like(coordinates[0])
        # COO is the only format whose memory does not grow with the number of rows.
        return coo_array((values, coordinates), shape=tuple(self.shape[draw]))

    def to_frame(self, rows: Literal["atoms", "draws"] | None = None) -> Any:
        """Return a pandas data frame with a row for each non-zero entry, or for each of `rows`."""
        entries = [name for name in ("row", "column", "value") if hasattr(self, name)]
        if rows:
            atoms = copy.copy(self)
            atoms.table = self.table.drop_columns(entries)
            return Draws.to_frame(atoms, rows)
        frame = self._build_frame(self.row.counts, {name: getattr(self, name).values for name in entries})
        return self._add_labels(frame, self.column.values)


def _convert_column(column: Any) -> Any:
    if not pa.types.is_large_list(column.type):
        return _concatenate_chunks(column.chunks)
    counts = np.concatenate([[0], *(np.diff(_view_as_numpy(chunk.offsets)) for chunk in column.chunks)])
    return Ragged(_concatenate_chunks([chunk.values for chunk in column.chunks]), counts.cumsum())


def _concatenate_chunks(chunks: list[Any]) -> NDArray[Any]:
    """Return a new, writable array. Fixed-size lists become further axes, and null becomes NaN."""
    shape = [sum(map(len, chunks))]
    while pa.types.is_fixed_size_list(chunks[0].type):
        shape.append(chunks[0].type.list_size)
        chunks = [chunk.values for chunk in chunks]
    return np.concatenate([_view_as_numpy(chunk) for chunk in chunks]).reshape(shape)


def _view_as_numpy(array: Any) -> Any:
    """Convert through DLPack where it applies, because `to_numpy` imports pandas if that is installed."""
    if array.null_count or not len(array) or pa.types.is_boolean(array.type):
        return array.to_numpy(zero_copy_only=False)
    return np.from_dlpack(array)
