"""Tables of survival times. Each `find_*` function is one rule, which returns an error or None."""
