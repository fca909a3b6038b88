"""The stored names and the invariants of each type in a model file, by area."""
