"""Statistical tests for related rows, drift and identifiers. None of them reads a column's name."""
