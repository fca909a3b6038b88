"""The detection of a table's seasonalities."""
