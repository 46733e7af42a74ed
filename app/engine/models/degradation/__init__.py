"""When will it wear out? Remaining life from inspection readings, with the gamma process."""
