"""Wide tables, which have a cell for each observation and feature, and lists, which have one for each feature.

The cells are parsed into a `Grid`. Each rule in this package then returns a `Finding`: the rows or columns that are
not data, and those about which the sender must be asked. `cleaning` applies the rules in order.
"""

from app.readers.survey.wide.readers import list_value_vectors, read_list, read_wide

__all__ = ["list_value_vectors", "read_list", "read_wide"]
