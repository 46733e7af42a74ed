"""Readers of uploaded files.

`containers` opens a file as a stream of text, `delimited` parses that into named columns, and `values` parses the
cells. Each remaining module or package reads one kind of data from those columns.
"""

from app.readers.containers.uploads import estimate_peak_memory
from app.readers.delimited.column import Column
from app.readers.delimited.table import Table, read_table
from app.readers.survey import Presences, read_presences

__all__ = ["Column", "Presences", "Table", "estimate_peak_memory", "read_presences", "read_table"]
