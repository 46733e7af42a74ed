"""The cells of a wide table as a sparse matrix whose rows and columns ("vectors") can be excluded."""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from app.core.arrays import Array, Bools, Floats, Ints
from app.core.cancellation import checkpoint
from app.core.chunks import iterate_chunks
from app.core.errors import LimitExceededError, TableParseError
from app.readers.delimited.column import Column
from app.readers.delimited.rows import RowBatch
from app.readers.delimited.table import Table
from app.readers.errors import truncate_text
from app.readers.limits import MAX_COLUMNS, MAX_LISTED, MAX_PRESENCES, PREVIEW_LENGTH
from app.readers.survey.amounts import Amounts, CellKind, parse_amounts
from app.readers.survey.options import SurveyOptions
from app.readers.survey.source_formats import IN_ROWS
from app.readers.survey.wide.axis import Axis
from app.readers.values.names import join_names, normalize_name, normalize_to_list

_CHUNK_CELL_COUNT = 400_000
# A row takes as much memory as this many cells.
_ROW_COST = 3
_MAX_ROW_LABEL_LENGTH = 200


def get_dense_row(matrix: Any, index: int) -> Floats:
    """Return one row of a CSR array, whose own indexing builds a new array each time."""
    stored = slice(*matrix.indptr[index : index + 2])
    row = np.zeros(matrix.shape[1])
    row[matrix.indices[stored]] = matrix.data[stored]
    return row


class Grid:
    """The candidate data cells of a wide table.

    Attributes:
        matrix: A CSR array in the file's orientation. It omits zeros, and blanks unless they are missing values.
        cells: The value and kind of each stored cell, in the order of `matrix.data`.
        is_present: For each stored cell, whether it records a presence.
        observations: `rows` or `columns`, according to the layout; `features` is the other.
        row_widths: The number of cells in each row of the file.
        left_out: The entries of `source.left_out`.
    """

    def __init__(self, table: Table, options: SurveyOptions, name_columns: list[int], data_columns: Ints) -> None:
        self.table = table
        self.options = options
        self.name_columns = name_columns
        self.left_out: list[dict[str, str]] = []
        self.warnings: list[str] = []

        stored_chunks, name_chunks, number_chunks, width_chunks, row_count_chunks = [], [], [], [], []
        column_counts = np.zeros((3, data_columns.size), np.int64)
        cost = 0
        for batch in table.iterate_batches():
            # Rows may be far shorter than the header, so only a few at a time are made dense.
            for chunk in iterate_chunks(len(batch), _CHUNK_CELL_COUNT / data_columns.size):
                rows = batch[chunk]
                stored, masks = self._parse_rows(rows, data_columns)
                stored_chunks.append(stored)
                row_count_chunks.append(masks.sum(axis=2, dtype=np.int32))
                column_counts += masks.sum(axis=1, dtype=np.int32)
                padding_count = np.maximum(data_columns[-1] - rows.widths, 0).sum()
                cost += stored[0].size + _ROW_COST * len(rows) + padding_count // 4
                if cost > MAX_PRESENCES:
                    limit = f"{MAX_PRESENCES:,} cells that are not zero, with {_ROW_COST} more for each row"
                    raise LimitExceededError("/file", f"The limit is {limit}. Send a subset of the table.")
            # With no name column, an index beyond every row gives blank names.
            name_chunks.append(join_names([batch.get_cells(index) for index in name_columns or [MAX_COLUMNS]]))
            number_chunks.append(batch.row_numbers)
            width_chunks.append(batch.widths)

        self.row_widths = np.concatenate(width_chunks)
        self.rows = Axis(
            "row", pa.concat_arrays(name_chunks), np.concatenate(number_chunks), *np.hstack(row_count_chunks)
        )
        self.columns = Axis("column", table.header.cells.take(data_columns), data_columns, *column_counts)
        values, kinds, indices = map(np.concatenate, zip(*stored_chunks, strict=True))
        del stored_chunks
        row_pointers = np.append(0, np.cumsum(self.rows.stored_counts)).astype(np.int32)
        self.matrix: Any = csr_array((values, indices, row_pointers), (self.row_widths.size, data_columns.size))
        self.cells = Amounts(self.matrix.data, kinds)
        self.is_present = self.cells.is_present
        self.observations = self.rows if options.layout == IN_ROWS else self.columns
        if options.keep:
            for axis in (self.rows, self.columns):
                axis.is_unconfirmed &= ~axis.select_by_label(options.keep)

    @property
    def features(self) -> Axis:
        """The axis across `observations`."""
        return self.get_other_axis(self.observations)

    @property
    def outline(self) -> dict[str, list[str]]:
        """Previews of the active names, for the `table` member of a problem document."""
        outline = {}
        for key, axis in (("first_observations", self.observations), ("first_features", self.features)):
            names = normalize_to_list(axis.names.filter(axis.is_active)[:PREVIEW_LENGTH])
            outline[key] = [truncate_text(name) for name in names if name]
        return outline

    @property
    def corner_index(self) -> int:
        """The column that holds the row names, or else the first."""
        return self.name_columns[0] if self.name_columns else self.table.header.first_column

    def get_other_axis(self, axis: Axis) -> Axis:
        """Return the columns for the rows, and the rows for the columns."""
        return self.columns if axis is self.rows else self.rows

    def is_kind(self, *kinds: CellKind) -> Bools:
        """Test which stored cells are of one of these kinds."""
        return np.asarray(reduce(operator.or_, (self.cells.kinds == kind.value for kind in kinds)))

    def index_cells(self, axis: Axis) -> Ints:
        """Return the index of the vector in which each stored cell lies."""
        if axis is self.columns:
            return np.asarray(self.matrix.indices)
        return np.repeat(np.arange(len(axis.positions), dtype=np.int32), np.diff(self.matrix.indptr))

    def select_active_cells(self) -> Bools:
        """Test which stored cells lie in an active row and an active column."""
        is_in_active_row = np.repeat(self.rows.is_active, np.diff(self.matrix.indptr))
        return np.asarray(is_in_active_row & self.columns.is_active[self.matrix.indices])

    def sum_by_vector(self, axis: Axis, values: Array) -> Floats:
        """Sum `values`, one for each stored cell, within each vector of `axis`, over the active vectors across it."""
        checkpoint()
        is_summed = self.get_other_axis(axis).is_active
        is_mask = values.dtype == bool
        if is_mask and (not values.any() or (values.all() and is_summed.all())):
            return np.asarray(axis.stored_counts * values.any(), float)
        matrix = csr_array((values, self.matrix.indices, self.matrix.indptr), self.matrix.shape)
        weights = is_summed.astype(np.int32 if is_mask else float)
        return np.asarray((matrix if axis is self.rows else matrix.T) @ weights, float)

    def get_leading_cells(self, axis: Axis, count: int) -> Any:
        """Return the first `count` cells of each vector as the rows of a CSR array, which may share memory."""
        if axis is self.columns:
            return (self.matrix[:count] if count < self.matrix.shape[0] else self.matrix).T.tocsr()
        return self.matrix[:, :count] if count < self.matrix.shape[1] else self.matrix

    def get_vector(self, axis: Axis, index: int) -> Floats:
        """Return the values of one vector."""
        checkpoint()
        if axis is self.rows:
            return get_dense_row(self.matrix, index)
        return np.asarray(self.matrix[:, index : index + 1].toarray().ravel())

    def get_label(self, axis: Axis, index: int) -> str:
        """Return the text by which `ignore` or `keep` finds a vector."""
        position = int(axis.positions[index])
        if axis is self.columns:
            return self.table.header.get_label(position)
        name = normalize_name(axis.names[int(index)].as_py())
        is_usable = 0 < len(name) < _MAX_ROW_LABEL_LENGTH and not self.table.has_column(name)
        return name if is_usable else f"row {position}"

    def get_active_names(self, axis: Axis) -> Column:
        """Return the names of the active vectors, with their positions in the file."""
        header = self.table.header
        position = (axis.positions, self.corner_index) if axis is self.rows else (header.row_number, axis.positions)
        row_numbers, column_indices = np.broadcast_arrays(*position)
        names = Column(axis.noun, axis.names, row_numbers, column_indices, header, self.table.number_parser)
        return names[axis.is_active]

    def locate_cell(self, stored_index: int) -> tuple[int, int]:
        """Return the row and column, in the grid, of a stored cell."""
        row = int(np.searchsorted(self.matrix.indptr, stored_index, "right")) - 1
        return row, int(self.matrix.indices[stored_index])

    def read_cell(self, row: int, column: int) -> Column:
        """Read the text of one cell from the file again."""
        row_number = self.rows.positions[row]
        rows = next(rows for rows in self.table.iterate_batches() if rows.row_numbers[-1] >= row_number)
        return self.table.get_batch_column(rows[rows.row_numbers == row_number], int(self.columns.positions[column]))

    def exclude(self, axis: Axis, mask: Bools, reason: str | None = None) -> None:
        """Deactivate vectors, and list them in `source` if a `reason` is given."""
        if reason:
            for index in np.flatnonzero(mask & axis.is_active)[:MAX_LISTED].tolist():
                self.left_out.append({"name": self.get_label(axis, index), "reason": reason})
                if axis is self.rows and reason != "rank":
                    self.table.scanner.record_skipped_row(axis.positions[index], axis.names[int(index)].as_py())
        axis.is_active &= ~mask
        axis.is_unconfirmed &= ~mask

    def make_error(self, axis: Axis, index: int, detail: str, field: str = "/file") -> TableParseError:
        """Return an error that locates the name of one vector."""
        header = self.table.header
        if axis is self.rows:
            return header.make_error(axis.positions[index], self.corner_index, detail, field)
        return header.make_error(header.row_number, axis.positions[index], detail, field)

    def _parse_rows(self, rows: RowBatch, columns: Ints) -> tuple[tuple[Floats, Array, Array], Array]:
        """Return the stored values, kinds and column indices, and the masks of zero, fractional and stored cells."""
        cells = rows.get_cells(columns)
        numbers = self.table.number_parser.parse_cells(cells, partial(self._make_cell_error, rows.row_numbers, columns))
        amounts = parse_amounts(cells, numbers, self.options)
        if self.options.is_numeric_matrix and "NA" in self.options.absence_mark:
            amounts.mark_absent(amounts.is_missing)
        is_zero = amounts.is_zero
        is_stored = ~is_zero
        if not self.options.is_numeric_matrix:
            is_stored &= amounts.kinds != CellKind.BLANK.value
        masks = np.array([is_zero, amounts.values != np.floor(amounts.values), is_stored]).reshape(3, -1, columns.size)
        indices = np.broadcast_to(np.arange(columns.size, dtype=np.int32), masks.shape[1:])
        return (amounts.values[is_stored], amounts.kinds[is_stored], indices[masks[2]]), masks

    def _make_cell_error(
        self, row_numbers: Ints, columns: Ints, index: int, detail: str, field: str
    ) -> TableParseError:
        row, column = divmod(index, columns.size)
        return self.table.header.make_error(row_numbers[row], columns[column], detail, field)
