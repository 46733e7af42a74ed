"""File containers (gzip, zip, workbooks), each opened as a stream of delimited text."""
